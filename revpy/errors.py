"""Errors that are the user's to fix, and the places in a script that they point to."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class Source(NamedTuple):
    name: str
    text: str
    first_line: int = 1


class Position(NamedTuple):
    """A line and column of `source.text`, both counted from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line + self.source.first_line - 1}:{self.column}"

    def excerpt(self, width: int = 160) -> str:
        """The line, cut to a window if it is long, above a caret."""
        lines = self.source.text.split("\n")
        line = lines[min(self.line, len(lines)) - 1].replace("\t", " ")
        start = max(0, self.column - width // 2) if len(line) > width else 0
        return f"    {line[start : start + width]}\n    {' ' * (self.column - 1 - start)}^"


class RevError(Exception):
    """Shown as a message with its place in the script, never as a traceback."""

    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position
        self.callers: list[Position] = []

    def passing(self, position: Position) -> "RevError":
        """Note a call that the error leaves: as its place if it has none yet, else as a caller."""
        if self.position is None:
            self.position = position
        else:
            self.callers.append(position)
        return self

    def __str__(self) -> str:
        return self.report() if self.position else self.message

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [self.report()]

    def report(self) -> str:
        if self.position is None:
            return f"error: {self.message}"
        lines = [f"{self.position}: error: {self.message}", self.position.excerpt()]
        lines += [f"  called from {caller}" for caller in dict.fromkeys(self.callers)][:5]
        return "\n".join(lines)


class Interrupted(KeyboardInterrupt):
    """A run ended early, with whole files, because of this signal."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def located(error: Exception, position: Position | None) -> RevError:
    """Any failure as a RevError, placed at `position` unless it already has a place."""
    if isinstance(error, RevError):
        error.position = error.position or position
        return error
    if isinstance(error, RecursionError):
        return RevError("calls or brackets are nested too deeply; does a function call itself forever?", position)
    if isinstance(error, MemoryError):
        return RevError("this needs more memory than the machine has", position)
    if isinstance(error, OverflowError):
        return RevError("a number is too large", position)
    if isinstance(error, OSError):
        return RevError(f"{error.strerror}: {error.filename}" if error.filename else str(error), position)
    return RevError(f"internal error, which is a bug in revpy ({type(error).__name__}: {error})", position)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def listing(names: Iterable[str], most: int = 5) -> str:
    """The first few distinct names, for a message."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")
