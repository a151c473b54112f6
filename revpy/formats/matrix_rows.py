"""Gather the lines of a character matrix into one row for each taxon, for NEXUS, FASTA and PHYLIP alike."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from revpy.formats.nexus import Document
from revpy.formats.taxa import check_names

Cells = Sequence[str]  # a string, if each cell is one letter


class Line(NamedTuple):
    offset: int  # in the document
    text: str


@dataclass
class MatrixRow:
    name: str
    offset: int
    pieces: list[tuple[int, Cells]] = field(default_factory=list)  # each with the offset of its line
    count: int = 0

    def add(self, offset: int, cells: Cells) -> None:
        self.pieces.append((offset, cells))
        self.count += len(cells)

    def letters(self) -> str:
        return "".join(cells if isinstance(cells, str) else "".join(cells) for _, cells in self.pieces)

    def offset_of(self, column: int) -> int:
        """Of the line that holds a cell."""
        for offset, cells in self.pieces:
            if (column := column - len(cells)) < 0:
                return offset
        return self.offset


class Layout(NamedTuple):
    """How a line is cut into a name and the rest, and the rest into cells."""

    split_name: Callable[[str], tuple[str, str]]
    split_cells: Callable[[str], Cells]

    def start_row(self, line: Line) -> MatrixRow:
        name, rest = self.split_name(line.text)
        row = MatrixRow(name, line.offset)
        row.add(line.offset, self.split_cells(rest))
        return row

    def sequential_rows(self, lines: Iterable[Line], length: int) -> list[MatrixRow]:
        """A line continues the row above only if it fits there, so that a short row does not eat the next name."""
        rows: list[MatrixRow] = []
        for line in lines:
            room = length - rows[-1].count if rows else 0
            cells = self.split_cells(line.text) if room > 0 else ""
            if cells and (len(cells) <= room or room == length):
                rows[-1].add(line.offset, cells)
            else:
                rows.append(self.start_row(line))
        return rows


def filled_lines(text: str, offset: int = 0) -> Iterator[Line]:
    for match in re.finditer(r"\S[^\n]*", text):
        yield Line(offset + match.start(), match[0])


def split_first_word(text: str) -> tuple[str, str]:
    first, *rest = text.split(maxsplit=1)
    return first, "".join(rest)


def check_rows(document: Document, rows: Sequence[MatrixRow], length: int, source_of_length: str) -> None:
    for row in rows:
        if row.count != length:
            raise document.error(f"{row.name} has {row.count} characters, but {source_of_length} {length}", row.offset)
    check_names(document.name, [row.name for row in rows], lambda index: document.line(rows[index].offset))
