"""The one way that text enters and leaves revpy."""

from pathlib import Path
from typing import TextIO

from revpy.errors import RevError, did_you_mean


def read_text(path: str | Path) -> str:
    """The text of a UTF-8 file, without a byte-order mark and with \\n for every kind of line end."""
    file = Path(path).expanduser()
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        neighbours = [str(file.with_name(other.name)) for other in file.parent.glob("*")]
        message = f"there is no file '{path}' (looked for {file.absolute()})"
        raise RevError(message + did_you_mean(str(file), neighbours)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RevError(f"{path}, line {line}: the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise RevError(f"cannot read '{path}': {error.strerror}") from None


def open_for_writing(path: str | Path, append: bool = False) -> TextIO:
    """Open a file for UTF-8 text, making its folders if need be."""
    file = Path(path).expanduser()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        return file.open("a" if append else "w", encoding="utf-8", newline="\n")
    except OSError as error:
        raise RevError(f"cannot write '{path}': {error.strerror}") from None
