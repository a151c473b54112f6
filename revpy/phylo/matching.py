"""Match the tips of a tree with the rows of a data set, by name."""

from collections.abc import Iterator, Sequence

from revpy.errors import RevError, did_you_mean, listing
from revpy.phylo.taxon import name_key

_MOST_NAMED = 20


def _rows(tips: Sequence[str], names: Sequence[str]) -> list[int | None]:
    exact = {name: row for row, name in enumerate(names)}
    loose = {name_key(name): row for row, name in enumerate(names)}
    return [exact.get(tip, loose.get(name_key(tip))) for tip in tips]


def _unused(rows: Sequence[int | None], names: Sequence[str]) -> list[str]:
    used = set(rows)
    return [name for row, name in enumerate(names) if row not in used]


def rows_for_tips(tips: Sequence[str], names: Sequence[str]) -> list[int]:
    """Each tip's row. It is an error if a tip has none, or shares one."""
    rows = _rows(tips, names)
    found = [row for row in rows if row is not None]
    if len(found) < len(rows):
        spare, absent = _unused(rows, names), [tip for tip, row in zip(tips, rows) if row is None]
        lines = [f"  '{tip}' is not in the data{did_you_mean(tip, spare)}" for tip in absent[:_MOST_NAMED]]
        lines += [f"  and {len(absent) - _MOST_NAMED} more"] * (len(absent) > _MOST_NAMED)
        lines += [f"  not in the tree: {listing(spare, _MOST_NAMED)}"] * bool(spare)
        advice = "correct the names, or give those tips missing values with addMissingTaxa()"
        raise RevError("\n".join([f"{len(absent)} of the tree's tips have no data; {advice}", *lines]))
    if len(set(found)) < len(found):
        shared = [tip for tip, row in zip(tips, found) if found.count(row) > 1]
        raise RevError(f"several tips of the tree have the same name: {listing(shared)}")
    return found


def unused_rows(tips: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    """A remark, if the data have taxa that the tree lacks."""
    if spare := _unused(_rows(tips, names), names):
        yield f"{len(spare)} taxa in the data are not in the tree, and are ignored: {listing(spare, _MOST_NAMED)}"
