"""The one way that text enters and leaves revpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from revpy.errors import RevError, did_you_mean
from revpy.formats.rehearsal import Rehearsal


@contextmanager
def reading(path: str | Path) -> Iterator[TextIO]:
    """A UTF-8 file, without its byte-order mark and with \\n for every kind of line end."""
    file = path_to_read(path)
    try:
        with file.open(encoding="utf-8-sig") as stream:
            yield stream
    except FileNotFoundError:
        neighbours = [str(file.with_name(other.name)) for other in file.parent.glob("*")]
        message = f"there is no file '{path}' (looked for {file.absolute()}; the working folder is {Path.cwd()})"
        if {"\t", "\n", "\r"} & set(str(path)):  # data\tree.nex
            raise RevError(f"there is no file {str(path)!r}; write / between folders, as \\ starts an escape") from None
        raise RevError(message + did_you_mean(str(file), neighbours)) from None
    except UnicodeDecodeError:
        with file.open(encoding="utf-8", errors="replace") as stream:
            line = next((number for number, text in enumerate(stream, 1) if "\ufffd" in text), 1)
        raise RevError(f"{path}, line {line}: the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise RevError(f"cannot read '{path}': {error.strerror}") from None


def path_to_read(path: str | Path) -> Path:
    file = expanded(path)
    return Rehearsal.current.to_read(file) if Rehearsal.current else file


def path_to_write(path: str | Path) -> Path:
    file = expanded(path)
    return Rehearsal.current.to_write(file) if Rehearsal.current else file


def read_text(path: str | Path) -> str:
    with reading(path) as stream:
        return stream.read()


def files_at(path: str) -> list[str]:
    """The visible files of a folder in the order of their names, or else just this path."""
    if not (path and expanded(path).is_dir()):
        return [path]
    return [str(file) for file in sorted(expanded(path).iterdir()) if file.is_file() and file.name[0] != "."]


@contextmanager
def about_to_write(path: str | Path) -> Iterator[Path]:
    """Where to write, with its folders made. A failure to do so is explained."""
    file = path_to_write(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        yield file
    except OSError as error:
        raise RevError(f"cannot write '{path}': {error.strerror}") from None


def open_for_writing(path: str | Path, append: bool = False) -> TextIO:
    with about_to_write(path) as file:
        return file.open("a" if append else "w", encoding="utf-8", newline="\n")


def expanded(path: str | Path) -> Path:
    """A name that only starts with a tilde, such as Excel's ~$traits.csv, is taken as it is."""
    return Path(path).expanduser() if Path(path).parts[:1] == ("~",) else Path(path)
