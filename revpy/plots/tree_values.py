"""What can be drawn on a tree, from vectors, annotations, logs and character data. Arrays are by node."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError, did_you_mean, listing
from revpy.formats.newick import number_or_nan
from revpy.formats.traces import Warn
from revpy.phylo.characters import ContinuousData, DiscreteData
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Floats, Indices, Tree
from revpy.plots.logs import Log

Intervals = dict[int, tuple[float, float]]

OTHER = "other"
_AGE_INTERVAL = re.compile(r"(age|height)_[\d.]+%_HPD")
_LOGGED = {
    "avg_lambda": "Speciation rate",
    "avg_mu": "Extinction rate",
    "net_div": "Net diversification rate",
    "num_shifts": "Number of shifts",
}


class Colouring(NamedTuple):
    label: str
    values: Floats  # NaN where there is none
    of_nodes: bool = False  # a branch then shades from its parent's value to its own


class Shares(NamedTuple):
    """How much of each node is in each state. A row of zeros says nothing."""

    states: tuple[str, ...]
    table: Floats
    name: str = ""
    uncertain: frozenset[int] = frozenset()  # tips that have just one of their states


def annotations(tree: Tree, node: int) -> dict[str, str]:
    found = {**tree.node_annotations.get(node, {}), **tree.branch_annotations.get(node, {})}
    return {key: text.strip("\"'") for key, text in found.items()}


def _keys(tree: Tree) -> list[str]:
    return list(dict.fromkeys(key for node in range(tree.node_count) for key in annotations(tree, node)))


def annotated_numbers(tree: Tree, key: str) -> Floats:
    if key not in (keys := _keys(tree)):
        hint = did_you_mean(key, keys) or f"; it has {listing(keys, 12) or 'none'}"
        raise RevError(f"the tree has no annotation '{key}'{hint}")
    values = np.array([number_or_nan(annotations(tree, node).get(key, "")) for node in range(tree.node_count)])
    if not np.isfinite(values).any():
        raise RevError(f"the annotation '{key}' does not hold one number for a node")
    return values


def by_branch(tree: Tree, label: str, values: Sequence[float] | Floats) -> Colouring:
    """The root's value may be left out."""
    if len(values) not in (tree.root, tree.node_count):
        raise RevError(f"the tree has {tree.root} branches, but there are {len(values)} values to colour them by")
    if not np.isfinite(values[: tree.root]).any():
        raise RevError("no branch has a finite value to colour it by")
    return Colouring(label, np.append(values[: tree.root], np.nan))


def from_log(tree: Tree, log: Log, name: str | None, cladogenetic: bool, warn: Warn) -> Colouring:
    """Posterior means. A log of mnStochasticBranchRate gives the speciation rate unless another is named."""
    if name is None and "avg_lambda" not in log.arrays:
        raise RevError(f"say with 'colorBy' which vector in {log.source} to colour by; it has {log.contents()}")
    name = name or "avg_lambda"
    is_net = name == "net_div" and name not in log.arrays
    samples = log.array("avg_lambda") - log.array("avg_mu") if is_net else log.array(name)
    if samples.ndim != 2:
        raise RevError(f"'{name}' is a matrix, but a vector with a value for each branch is needed")
    colouring = by_branch(tree, f"{_LOGGED.get(name, name)} (posterior mean)", samples.mean(axis=0))
    if not cladogenetic and name in _LOGGED and {"avg_lambda", "num_shifts"} <= set(log.arrays):
        _check_numbering(tree, log, warn)
    return colouring


def _check_numbering(tree: Tree, log: Log, warn: Warn) -> None:
    """A log has only the branches' numbers, and the same tree written in another order has other numbers.

    Sisters without a shift have the same rate, unless states change at speciation. Strangers need not.
    """
    rates, is_quiet = log.array("avg_lambda"), log.array("num_shifts") == 0
    pairs = np.array([children[:2] for children in tree.child_lists if len(children) > 1], int).reshape(-1, 2)

    def unlike(first: Indices, second: Indices) -> float:
        both = is_quiet[:, first] & is_quiet[:, second]
        return float((both & ~np.isclose(rates[:, first], rates[:, second], 1e-3, 0)).sum() / max(both.sum(), 1))

    sisters, strangers = unlike(*pairs.T), unlike(pairs[:, 0], np.roll(pairs[:, 1], len(pairs) // 2))
    advice = (
        "give the very tree that the analysis read, not a summary or a copy in another order; "
        "or cladogenetic=TRUE, if the model's states change at speciation"
    )
    if sisters > max(strangers / 2, 1e-3):
        raise RevError(f"the branches in {log.source} are not numbered as this tree's are; {advice}")
    if sisters > 1e-3:
        warn(f"in {log.source}, sister branches differ without a shift; {advice}")


def supports(tree: Tree) -> dict[int, str]:
    """Posterior probabilities, or else the labels of the nodes, which is where bootstrap values are kept."""
    splits = [node for node in range(tree.tip_count, tree.root) if len(tree.children(node)) > 1]
    found = {node: text for node in splits if (text := annotations(tree, node).get("posterior"))}
    return found or {node: tree.labels[node] for node in splits if node in tree.labels}


def age_intervals(tree: Tree) -> Intervals:
    """Only those of ages that varied."""
    found = {}
    for node in range(tree.node_count):
        for key, text in annotations(tree, node).items():
            ends = list(map(number_or_nan, text.strip("{}").split(","))) if _AGE_INTERVAL.fullmatch(key) else []
            if len(ends) == 2 and ends[0] < ends[1]:
                found[node] = ends[0], ends[1]
    return found


def annotated_states(tree: Tree, *prefixes: str) -> Shares | None:
    """As ancestralStateTree() writes them: the likeliest few states of each node, and the share of all the others."""
    ranked = re.compile(rf"(?:{'|'.join(prefixes)})_state_(?:\d+|{OTHER})_pp")
    cells = []
    for node in range(tree.node_count):
        notes = annotations(tree, node)
        for key in filter(ranked.fullmatch, notes):
            if (share := number_or_nan(notes[key])) > 1e-5:
                cells.append((node, notes.get(key.removesuffix("_pp"), OTHER), share))
    states = in_order({state for _, state, _ in cells})
    table = np.zeros((tree.node_count, len(states)))
    for node, state, share in cells:
        table[node, states.index(state)] += share
    return Shares(states, table) if cells else None


def in_order(states: set[str]) -> tuple[str, ...]:
    return tuple(sorted(states, key=lambda state: (state == OTHER, len(state) * state.isdecimal(), state)))


def tip_states(tree: Tree, data: DiscreteData | ContinuousData) -> list[Shares]:
    """One for each included character. A tip with several states has an equal share of each."""
    data = _included(data)
    data = data.as_states() if isinstance(data, ContinuousData) else data
    alphabet, found = data.alphabet, []
    for codes in data.cells[rows_for_tips(tree.names, data.names)].T.tolist():
        table = np.zeros((tree.tip_count, len(alphabet.states)))
        for tip, code in enumerate(codes):
            if states := alphabet.states_of(code):
                table[tip, list(states)] = 1 / len(states)
        unsure = (tip for tip, code in enumerate(codes) if code > alphabet.gap and not alphabet.is_polymorphic(code))
        found.append(Shares(alphabet.states, table, uncertain=frozenset(unsure)))
    return found


def _included(data: DiscreteData | ContinuousData) -> DiscreteData | ContinuousData:
    """An excluded taxon is drawn as missing."""
    cells = data.cells.copy()
    cells[~data.taxon_mask] = data.missing
    return data.with_cells(cells[:, data.character_mask]).with_taxa([taxon.name for taxon in data.all_taxa], True)
