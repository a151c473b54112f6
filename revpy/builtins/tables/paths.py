"""Which logs a reader is asked for."""

from pathlib import Path

from revpy.engine.monitors import run_tags, tagged
from revpy.errors import RevError
from revpy.formats.text import files_at


def log_paths(files: str | list[str], runs: int) -> list[str]:
    """The files, with those of any folder among them; or the files that several runs made of one name."""
    names = [files] if isinstance(files, str) else files
    if runs < 1 or (runs > 1 and len(names) != 1):
        raise RevError("nruns must be at least 1, and goes with one file name: that which the monitor was given")
    if runs > 1:
        return [str(tagged(Path(names[0]), tag)) for tag in run_tags(runs)]
    if paths := [path for name in names for path in files_at(name)]:
        return paths
    raise RevError("there are no files to read")
