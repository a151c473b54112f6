"""A log that is continued keeps its own columns, which an earlier revpy may have chosen and ordered differently."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from revpy.builtins.monitors.columns import Columns, RowFormat
from revpy.errors import RevError
from revpy.kernels.operands import size_of
from revpy.kernels.types import Ints


def _names_in(path: Path, separator: str) -> list[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        return next((line for line in file if not line.startswith("#")), "").removesuffix("\n").split(separator)


def _order(columns: Sequence[Columns], names: list[str], separator: str) -> list[int] | None:
    """The groups that make up these names, or None if they are not all found or one that is needed is left over."""
    own = [separator.join(group.names).split(separator) for group in columns]  # a name may hold the separator
    unused: dict[str, list[int]] = defaultdict(list)
    for number, group in enumerate(columns):
        unused[own[number][0]] += [number] * bool(group.names)
    order, place = [], 1
    while place < len(names):
        if not unused[names[place]]:
            return None
        order.append(unused[names[place]].pop(0))
        wanted = own[order[-1]]
        if names[place : place + len(wanted)] != wanted:
            return None
        place += len(wanted)
    return order if all(columns[number].optional for left in unused.values() for number in left) else None


def layout_of(paths: Sequence[Path], columns: Sequence[Columns], separator: str) -> tuple[RowFormat, Ints]:
    """The format of rows that can follow those in the files, and the cells of a sample that it takes."""
    first = _names_in(paths[0], separator)
    columns = [group.relaid() if group.other_layout and group.names[0] not in first else group for group in columns]
    order = _order(columns, first, separator)
    row_format = RowFormat([columns[number] for number in order or []], separator)
    if order is None or first[0] != row_format.names[0]:
        raise RevError(f"cannot append to {paths[0]}: it has other columns than this monitor")
    for path in paths[1:]:
        if _names_in(path, separator) != first:
            raise RevError(f"cannot append to {path}: it has other columns than {paths[0]}")
    starts = np.cumsum([1, *(sum(map(size_of, group.operands)) for group in columns)])
    return row_format, np.concatenate([[0], *(np.arange(starts[number], starts[number + 1]) for number in order)])
