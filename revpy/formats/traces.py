"""The logs that chains write: a header, then one row of numbers for each sample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from revpy.formats.tables import Table, is_missing, read_table

_TRUTH = {"true": 1.0, "false": 0.0}


def read_trace_columns(path: str, separator: str, warn: Callable[[str], None]) -> list[tuple[str, NDArray[np.float64]]]:
    """The name and samples of each column. One that holds text, such as trees, keeps its place and is all NaN."""
    table = read_table(path, separator).with_header()
    header = table.header
    assert header
    if all(table.as_number(cell) is not None for cell in header.cells):
        raise table.error("a trace starts with the names of its columns, but this row holds numbers", header)
    table = _without_cut_line(table, len(header.cells), warn).rectangular(header.extent)
    if not table.rows:
        raise table.error("there are no samples below this header", header)
    return [(name, _column(table, index, warn)) for index, name in enumerate(header.cells[: header.extent])]


def _without_cut_line(table: Table, width: int, warn: Callable[[str], None]) -> Table:
    """A chain that is stopped, or still running, can leave part of a row."""
    if not table.rows:
        return table
    last = table.rows[-1]
    is_cut = len(last.cells) < width
    if not (is_cut or table.ends_with_newline):
        is_cut = table.as_number(last.cells[-1]) is None and table.as_number(table.rows[0].cells[-1]) is not None
        if not is_cut:
            warn(f"{table.path}, line {last.line}: the last line has no line end, so its last number may be cut short")
    if is_cut:
        warn(f"{table.path}, line {last.line}: the last line is cut short, and is left out")
    return replace(table, rows=table.rows[:-1]) if is_cut else table


def _column(table: Table, index: int, warn: Callable[[str], None]) -> NDArray[np.float64]:
    cells = [row.cells[index] for row in table.rows]
    try:
        return np.array(cells, np.float64)
    except ValueError:
        pass
    if all(cell.lower() in _TRUTH for cell in cells):
        return np.array([_TRUTH[cell.lower()] for cell in cells])
    if not any(is_missing(cell) or cell.lstrip("+-.\u2212")[:1].isdigit() for cell in cells):
        warn(f"{table.path}: {table.column_name(index)} holds text, so its samples are NaN")
        return np.full(len(cells), np.nan)
    return np.array([table.number(row, index) for row in table.rows])
