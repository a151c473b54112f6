"""Keep results safe: check before sampling that files can be written, and never overwrite earlier ones unasked."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from revpy.errors import RevError

PREVIOUS = ".previous"
_MARKED_BYTES = 4096

Mark = tuple[int, str]  # a file's size, and a digest of the bytes that end there


def check_writable(paths: Iterable[Path]) -> None:
    for path in paths:
        nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
        if nearest.is_dir() == (nearest == path):
            raise RevError(f"cannot write '{path}': {nearest} is {'a' if nearest == path else 'not a'} folder")
        if nearest.exists() and not os.access(nearest, os.W_OK):
            raise RevError(f"cannot write '{path}': there is no permission to change {nearest}")
        if (nearest.is_dir() or nearest.is_file()) and shutil.disk_usage(nearest).free == 0:
            raise RevError(f"cannot write '{path}': the disk is full")


def _previous(path: Path) -> Path:
    (path.parent / PREVIOUS).mkdir(exist_ok=True)
    return path.parent / PREVIOUS / path.name


def set_aside(paths: Iterable[Path]) -> list[Path]:
    """Move the files that hold something into a folder beside them, in place of any older copy. Returns those moved."""
    earlier = [path for path in paths if path.is_file() and path.stat().st_size]
    for path in earlier:
        if path.is_symlink():  # the link stays, so that the new results go where it points
            shutil.copyfile(path, _previous(path))
        else:
            path.replace(_previous(path))
    return earlier


def mark(path: Path, size: int | None = None) -> Mark:
    """Of the whole file, once it is safely on the disk, or of its first `size` bytes."""
    with path.open("rb") as file:
        if size is None:
            os.fsync(file.fileno())
            size = file.seek(0, os.SEEK_END)
        start = file.seek(max(0, size - _MARKED_BYTES))
        return size, hashlib.sha256(file.read(size - start)).hexdigest()


def cut_back(path: Path, size: int, keep_copy: bool) -> None:
    if path.stat().st_size > size:
        if keep_copy:
            shutil.copyfile(path, _previous(path))
        os.truncate(path, size)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RevError(f"cannot write '{path}': {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Whenever the process dies, the file is either the old one or the whole new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with naming_failures(path):
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
