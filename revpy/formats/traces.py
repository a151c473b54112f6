"""The logs that chains write: a header, then one row of numbers for each sample."""

import array
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.formats.nexus import is_nexus
from revpy.formats.ragged_rows import folding
from revpy.formats.tables import Commas, Row, Table, is_missing, looks_like_number, parse_table
from revpy.formats.text import reading
from revpy.phylo.trace_statistics import RUN_COLUMN, Trace, taking_turns

Block = NDArray[np.float64]  # samples x columns
Warn = Callable[[str], None]

_TRUTH = {"true": 1.0, "false": 0.0}
_COMMENT = re.compile(r"#(?![Nn]/[Aa])")
_HEAD_LINES = 50
_BLOCK_LETTERS = 1 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class TextTrace(Trace):
    """Its samples are strings. Only a model can say what they mean."""

    path: str
    lines: NDArray[np.intp]  # of each sample


def read_traces(path: str, separator: str, thinning: int, warn: Warn) -> list[Trace]:
    """One for each column. One that holds text, such as trees, keeps its place and is all NaN.

    A first column without a name holds R's row numbers, and is left out.
    """
    with reading(path) as file:
        names, samples = _Reader(path, separator, warn).read(file)
    labels = samples[:, names.index(RUN_COLUMN)] if RUN_COLUMN in names else np.zeros(len(samples))
    runs = np.unique(labels, return_inverse=True)[1]
    order = taking_turns(runs, thinning)
    if not np.array_equal(order, np.arange(len(runs))):
        samples, runs = samples[order], runs[order]
    return [Trace(name, samples[:, column], runs) for column, name in enumerate(names) if column or name]


def read_text_traces(path: str, separator: str, warn: Warn) -> list[TextTrace]:
    """One for each column, with its cells as they are written, so that they can hold vectors and trees."""
    with reading(path) as file:
        written = list(_uncommented(file.readlines()))
    text = "".join(folding(written)(written))
    table = _with_names(path, text, separator)
    names, rows = table.head.cells[: table.head.extent], table.rows
    if rows and not text.endswith("\n") and (rows[-1].extent < len(names) or _is_unclosed(rows[-1].cells[-1])):
        warn(f"{path}, line {rows[-1].line}: the last line is cut short, and is left out")
        table = replace(table, rows=rows[:-1])
    _refuse_repeated_header(table)
    rows = table.under_header("samples").rows
    labels = [row.cells[names.index(RUN_COLUMN)] if RUN_COLUMN in names else "" for row in rows]
    runs = np.unique(labels, return_inverse=True)[1]
    order = taking_turns(runs)
    cells = np.array([_with_points(table, row) for row in rows], object)[order]
    lines = np.array([row.line for row in rows])[order]
    return [TextTrace(name, cells[:, i], runs[order], path=path, lines=lines) for i, name in enumerate(names) if name]


def _with_points(table: Table, row: Row) -> list[str]:
    """The cells, after a spreadsheet may have given the numbers decimal commas."""
    if table.commas is Commas.ABSENT:
        return row.cells
    return [repr(table.number(row, i)) if looks_like_number(cell) else cell for i, cell in enumerate(row.cells)]


def _is_unclosed(cell: str) -> bool:
    return cell.count("[") > cell.count("]") or (cell.startswith("(") and not cell.endswith(";"))


def _with_names(path: str, text: str, separator: str) -> Table:
    if is_nexus(text) or text.lstrip().startswith(("(", "[&")):
        raise RevError(f"{path} is NEXUS or Newick, not a table of samples; read trees with readTreeTrace()")
    table = parse_table(path, text, separator).with_header()
    if all(table.as_number(cell) is not None for cell in table.head.cells[: table.head.extent]):
        raise table.error("a trace starts with the names of its columns, but this row holds numbers", table.head)
    return table


def _refuse_repeated_header(table: Table) -> None:
    width = table.head.extent
    if again := next((row for row in table.rows if row.cells[:width] == table.head.cells[:width]), None):
        raise table.error("the header is repeated here; keep each run in a file of its own", again)


class _Reader:
    """The first lines show the layout. The rest are taken a block at a time, so only their numbers stay in memory."""

    def __init__(self, path: str, separator: str, warn: Warn) -> None:
        self._path, self._separator, self._warn = path, separator, warn

    def read(self, file: TextIO) -> tuple[list[str], Block]:
        head = _head_lines(file)
        head = (fold := folding(head))(head)
        table = _with_names(self._path, "".join(head), self._separator)
        names = table.head.cells[: table.head.extent]
        # The last line may be cut short, so it says nothing about its columns.
        shown = [row for row in table.rows[:-1] or table.rows if len(row.cells) >= len(names)]
        self._text_columns = {column for column in range(len(names)) if _holds_text(shown, column)}
        for column in sorted(self._text_columns):
            content = "vectors" if all(row.cells[column].startswith("[") for row in shown) else "text"
            self._warn(f"{self._path}: {table.column_name(column)} holds {content}, so its samples are NaN")
        numbers = array.array("d")
        for block in self._blocks(table, head, lambda: fold(file.readlines(_BLOCK_LETTERS))):
            numbers.frombytes(block.tobytes())
        if not numbers:
            raise table.error("there are no samples below this header", table.head)
        return names, np.frombuffer(numbers).reshape(-1, len(names))

    def _blocks(self, table: Table, head: list[str], read: Callable[[], list[str]]) -> Iterator[Block]:
        first = table.rows[0].line if table.rows else len(head) + 1
        lines = head[first - 1 :] + read()
        while lines:
            following = read()
            if not following:
                lines = self._without_cut_line(table, lines, first)
            block = _plain_block(table, lines)
            yield self._block(table.continued(_uncommented(lines), first)) if block is None else block
            first, lines = first + len(lines), following

    def _without_cut_line(self, table: Table, lines: list[str], first: int) -> list[str]:
        """A chain that is stopped, or still running, can leave part of a row."""
        line, width = first + len(lines) - 1, table.head.extent
        if lines[-1].endswith("\n") or not (rows := table.continued(_uncommented(lines[-1:]), line).rows):
            return lines
        if rows[0].extent >= width and _is_sample(table, last := rows[0].cells[width - 1]):
            above = table.continued(_uncommented(lines[-_HEAD_LINES:-1]), line - len(lines[-_HEAD_LINES:-1])).rows
            shortest = min((len(row.cells[width - 1]) for row in above if row.extent >= width), default=0)
            if lines[-1].endswith(last) and len(last) < shortest:
                self._warn(f"{self._path}, line {line}: the file ends at '{last}', which may be a number cut short")
            return lines
        self._warn(f"{self._path}, line {line}: the last line is cut short, and is left out")
        return lines[:-1]

    def _block(self, table: Table) -> Block:
        width = table.head.extent
        _refuse_repeated_header(table)
        filled = [row for row in table.rows if not all(map(is_missing, row.cells))]
        table = replace(table, rows=filled).rectangular(width)
        block = np.full((len(table.rows), width), np.nan)
        for column in set(range(width)) - self._text_columns:
            block[:, column] = [_sample(table, row, column) for row in table.rows]
        return block


def _head_lines(file: TextIO) -> list[str]:
    """With comments blanked. BEAST writes its whole model as one."""
    lines: list[str] = []
    filled = 0
    while filled < _HEAD_LINES and (more := list(_uncommented(list(islice(file, 1))))):
        lines += more
        filled += bool(more[0].strip(" \t\n,;"))
    return lines


def _uncommented(lines: Sequence[str]) -> Iterator[str]:
    return ("\n" if _COMMENT.match(line) else line for line in lines)


def _plain_block(table: Table, lines: list[str]) -> Block | None:
    """Many times faster than going cell by cell, for lines that hold numbers and nothing else."""
    filled = [text for line in lines if (text := line.rstrip(table.separator + " \n"))]
    if filled and not table.margin and table.commas is Commas.ABSENT:
        with suppress(ValueError):
            delimiter = None if table.separator == " " else table.separator
            block = np.loadtxt(filled, delimiter=delimiter, comments=None, ndmin=2)
            return block if block.shape[1] == table.head.extent else None
    return None


def _is_sample(table: Table, cell: str) -> bool:
    return table.as_number(cell) is not None or cell.lower() in _TRUTH or (is_missing(cell) and cell != "-")


def _holds_text(rows: Sequence[Row], column: int) -> bool:
    """A cell that only starts like a number is a fault in a column of numbers."""
    cells = [row.cells[column] for row in rows if not is_missing(row.cells[column])]
    return bool(cells) and not any(re.match(r"[+\u2212-]?(\.?\d|inf)|(true|false)$", cell.lower()) for cell in cells)


def _sample(table: Table, row: Row, column: int) -> float:
    truth = _TRUTH.get(row.cells[column].lower())
    return table.number(row, column) if truth is None else truth
