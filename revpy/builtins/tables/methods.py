"""What a table of numbers shares with a matrix. It is a vector of rows, so its elements keep their own type."""

from typing import Any

from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import Type

_TABLE = "Real[][]|RealPos[][]|Probability[][]|Integer[][]|Natural[][]"


def _width(rows: list[list[Any]]) -> int:
    if len(widths := set(map(len, rows))) > 1:
        raise RevError(f"a table needs rows of one length, but these have {min(widths)} to {max(widths)} elements")
    return max(widths, default=0)


def _type_of_row(table: Type, *_: Type) -> Type:
    assert table.element
    return table.element


@function(f"{_TABLE}.nrows() -> Natural")
def row_count(rows: list[list[Any]]) -> int:
    """The number of rows of a table.

    > [[1, 2, 3], [4, 5, 6]].nrows()
    """
    return len(rows)


@function(f"{_TABLE}.ncolumns() -> Natural")
def column_count(rows: list[list[Any]]) -> int:
    """The number of columns of a table.

    > [[1, 2, 3], [4, 5, 6]].ncolumns()
    """
    return _width(rows)


@function(f"{_TABLE}.column(index: Natural) -> Any", result_type=_type_of_row)
def column(rows: list[list[Any]], index: int) -> list[Any]:
    """One column of a table, counted from 1.

    > [[1, 2, 3], [4, 5, 6]].column(2)
    """
    if not 1 <= index <= _width(rows):
        raise RevError(f"there is no column {index}: the table has {_width(rows)}, numbered from 1")
    return [row[index - 1] for row in rows]
