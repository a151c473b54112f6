"""Logs of ancestral states, and their summaries as annotations under the names that RevGadgets reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.formats.newick import number_or_nan
from revpy.formats.tables import parse_table
from revpy.formats.text import read_text
from revpy.phylo.sampled_states import SampledStates, StateTrace
from revpy.phylo.summary_values import quantiles
from revpy.phylo.trace_statistics import RUN_COLUMN, taking_turns
from revpy.phylo.tree import Tree

States = Sequence[str | None]


def read_state_traces(path: str, separator: str, warn: Callable[[str], None]) -> list[StateTrace]:
    text = read_text(path)
    table = parse_table(path, text, separator).with_header()
    names = table.head.cells[: table.head.extent]
    if table.rows and not text.endswith("\n"):
        last = table.rows[-1]
        if last.extent < len(names) or (last.cells[-1][:1] in ("{", "(") and last.cells[-1][-1] not in "};"):
            warn(f"{path}, line {last.line}: the last line is cut short, and is left out")
            table.rows.pop()
    if not table.rows:
        raise table.error("there are no samples below this header", table.head)
    table = table.rectangular(len(names))
    for row in table.rows:
        if row.cells == names:
            raise table.error("the header is repeated here; keep each run in a file of its own", row)
        table.number(row, 0, may_be_missing=False)
        if "" in row.cells:
            raise table.error(f"{table.column_name(row.cells.index(''))} is empty", row)
    rows = [row.cells for row in table.rows]
    if RUN_COLUMN in names:
        rows = [rows[number] for number in taking_turns([row[names.index(RUN_COLUMN)] for row in rows])]
    return list(map(StateTrace, names, zip(*rows)))


def with_ancestral_states(
    tree: Tree, samples: SampledStates, site: int, starts: bool, conditional: bool, shown: int | None
) -> Tree:
    """With the `shown` commonest states of each node, or else the mean. `site` counts from 0.

    If `conditional`, a node counts only the draws in which its parent has the parent's own commonest state.
    """
    assert samples.numbers is not None
    if starts and not samples.starts:
        raise RevError("the trace has no start states; log them with withStartStates=TRUE")
    present = samples.numbers > 0
    agreeing = {-1: np.ones(len(present), bool)}  # by parent
    annotations = {}
    for node in tree.postorder[::-1].tolist():
        parent = int(tree.parents[node])
        ends = _at_site(samples.cells(node), site)
        counted = _counted(ends, agreeing[parent])
        best = counted.most_common(1)
        agreeing[node] = np.array([end == best[0][0] for end in ends]) if conditional and best else agreeing[-1]
        groups = {"end_" if starts else "": counted}
        if starts:  # a branch starts as its parent splits, so the whole split must be in the draw
            split = present[:, [parent, *tree.children(parent)]].all(axis=1) & (parent >= 0)
            groups["start_"] = _counted(_at_site(samples.cells(node, start=True), site), split & agreeing[parent])
        found = annotations[node] = {"posterior": f"{present[:, node].mean():.6f}"}
        for prefix, counts in groups.items():
            found |= _mean(prefix, counts) if shown is None else _commonest(prefix, counts, shown)
    return tree.same_shape(node_annotations=annotations)


def _at_site(cells: States, site: int) -> States:
    try:
        states = {cell: cell and cell.split(",", site + 1)[site] for cell in set(cells)}
    except IndexError:
        count = min(cell.count(",") + 1 for cell in cells if cell)
        raise RevError(f"the trace has no site {site + 1}: it has {count}") from None
    return list(map(states.__getitem__, cells))


def _counted(states: States, chosen: NDArray[np.bool_]) -> Counter[str]:
    return Counter(filter(None, compress(states, chosen.tolist())))


def _commonest(prefix: str, counts: Counter[str], shown: int) -> dict[str, str]:
    name, total = f"{prefix or 'anc_'}state", counts.total() or 1
    ranked = list(enumerate((counts.most_common(shown) + [("NA", 0)] * shown)[:shown], 1))
    states = [(f"{name}_{rank}", state) for rank, (state, _) in ranked]
    shares = [(f"{name}_{rank}_pp", f"{count / total:.6f}") for rank, (_, count) in ranked]
    other = (counts.total() - sum(count for _, (_, count) in ranked)) / total
    items = states + shares if prefix else [item for pair in zip(states, shares) for item in pair]
    return dict(items) | {f"{name}_other_pp": f"{other:.6f}"}


def _mean(prefix: str, counts: Counter[str]) -> dict[str, str]:
    if not counts:
        return {}
    if wrong := next((state for state in counts if np.isnan(number_or_nan(state))), None):
        raise RevError(f"the state '{wrong}' is not a number, so there is no mean; use summary_statistic=\"MAP\"")
    values = np.repeat(list(map(float, counts)), list(counts.values()))
    low, _, high = quantiles(values, 0.95)
    found = {"mean": values.mean(), "lower_95%_CI": low, "upper_95%_CI": high}
    return {prefix + key: f"{number:.6f}" for key, number in found.items()}
