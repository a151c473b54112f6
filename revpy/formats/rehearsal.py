"""Run a script without changing any file: what it writes goes to a temporary folder, where its reads look first."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class NeedsResults(BaseException):
    """The script reads a file that a skipped analysis would have written."""


class Rehearsal:
    current: "Rehearsal | None" = None

    def __init__(self, folder: Path, samples: bool) -> None:
        self.folder, self.samples = folder, samples
        self.stand_ins: dict[Path, Path] = {}
        self.unwritten: set[Path] = set()

    @classmethod
    def skips_analyses(cls) -> "Rehearsal | None":
        return None if cls.current is None or cls.current.samples else cls.current

    def to_read(self, path: Path) -> Path:
        if path.resolve() in self.unwritten:
            raise NeedsResults(path)
        return self.stand_ins.get(path.resolve(), path)

    def to_write(self, path: Path) -> Path:
        key = path.resolve()
        self.unwritten.discard(key)
        if key not in self.stand_ins:
            self.stand_ins[key] = self.folder / f"{len(self.stand_ins)}-{path.name}"
            if key.is_file():  # the script may append to it
                shutil.copyfile(key, self.stand_ins[key])
        return self.stand_ins[key]


@contextmanager
def rehearsing(samples: bool = False) -> Iterator[Rehearsal]:
    """`samples` is for the ranks that run chains but leave the files to the leader."""
    with tempfile.TemporaryDirectory(prefix="revpy-") as folder:
        Rehearsal.current = Rehearsal(Path(folder), samples)
        try:
            yield Rehearsal.current
        finally:
            Rehearsal.current = None
