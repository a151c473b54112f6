"""Summaries of sampled character histories. A history is written {state,time:state,time}, the youngest part first."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count, pairwise
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.formats.numbers import decimal
from revpy.phylo.sampled_states import Draw, SampledStates
from revpy.phylo.tree import Floats, Indices, Tree

EVENT_COLUMNS = (
    *("iteration", "node_index", "branch_start_time", "branch_end_time", "start_state", "end_state"),
    *("transition_time", "transition_type", "parent_index", "child1_index", "child2_index"),
)
History = list[tuple[str, float]]  # the oldest part first


class BranchMap(NamedTuple):
    """Histories whose states are the commonest state, its percentage, and that of the draws with a change."""

    states: str
    posteriors: str
    shifts: str


def read_history(text: str | None, youngest_first: bool = True) -> History:
    try:
        if text and text[0] == "{" and text[-1] == "}":
            parts = [(state, float(time)) for state, time in [part.split(",") for part in text[1:-1].split(":")]]
            if math.isfinite(sum([time for _, time in parts])):
                return parts[::-1] if youngest_first else parts
    except ValueError:
        pass
    shown = (text or "")[:40]
    raise RevError(f"'{shown}' is not a history, such as {{1,0.5:0,2.5}}; is the trace from mnStochasticCharacterMap?")


def _logged(samples: SampledStates, draw: Draw, node: int, youngest_first: bool) -> History:
    """Of the branch above a node of the drawn tree."""
    column = samples.ends.get(int(draw.numbers[node]))
    return read_history(column[draw.row] if column else None, youngest_first)


def _matched(samples: SampledStates, draw: Draw, node: int, youngest_first: bool = True) -> History:
    """Of the branch above a node of the summary tree, from the end at its parent there."""
    own = int(draw.branches[node])
    history = _logged(samples, draw, own, youngest_first)
    if node == draw.nodes.size - 1 and own != draw.tree.root:  # the base of an unrooted tree lay elsewhere
        return [(history[-1][0], 0.0)]
    return history[::-1] if draw.is_turned(node) else history


def _check_fits(history: History, draw: Draw, node: int) -> None:
    """Node numbers that belong to another tree would give a plausible and wrong map."""
    time, length = sum([time for _, time in history]), draw.tree.lengths[node]
    if node != draw.tree.root and abs(time - length) > 0.02 * length + 1e-3 * draw.tree.lengths.max():
        raise RevError(
            f"the history of branch {draw.numbers[node]} lasts {time:.6g}, but the branch has length {length:.6g}; "
            "give the tree that the histories were drawn on or, if it was sampled too, its tree_trace"
        )


def _on_grid(histories: Sequence[History], shares: Floats) -> tuple[list[str], Indices, Indices]:
    """The states, then by history the state at each share of its length, and how many changes came before it."""
    names: dict[str, int] = {}
    codes, starts = [], []
    for number, history in enumerate(histories):
        elapsed, total = 0.0, sum([time for _, time in history]) or 1.0
        for part, (state, time) in enumerate(history):
            if not part or state != history[part - 1][0]:
                codes.append(names.setdefault(state, len(names)))
                starts.append(2 * number + elapsed / total)  # all histories lie along one line
            elapsed += time
    parts = np.searchsorted(starts, 2 * np.arange(len(histories))[:, None] + shares, side="right") - 1
    return list(names), np.array(codes)[parts], parts - parts[:, :1]


def _commonest_path(
    grid: Indices, size: int, at_first: Indices, draws: Indices, conditional: bool
) -> tuple[list[int], list[int]]:
    """The commonest of `size` states in each column, and its percentage. A row counts as so many `draws`."""
    slices, givens = grid.shape[1], size if conditional else 1
    before, weights = np.zeros_like(grid), np.repeat(draws[:, None], slices, axis=1)
    before[:, 1:], weights[:, 0] = grid[:, :-1] * conditional, at_first
    cells = (np.arange(slices) * givens + before) * size + grid
    counts = np.bincount(cells.ravel(), weights.ravel(), slices * givens * size).reshape(slices, givens, size)
    shares = (100 * counts.max(axis=2) // np.maximum(counts.sum(axis=2), 1)).astype(np.int64)
    best, percentages, given = [], [], 0
    for states, percents in zip(counts.argmax(axis=2).tolist(), shares.tolist()):
        best.append(states[given])
        percentages.append(percents[given])
        given = best[-1] * conditional
    return best, percentages


def summary_maps(tree: Tree, samples: SampledStates, slices: int, conditional: bool) -> list[BranchMap]:
    """For each node. A slice has the state that is commonest at its young end.

    If `conditional`, only the draws count that had the commonest state in the slice before.
    """
    width = tree.depths().max() / slices or 1.0
    everything = np.ones(len(samples.draws), bool)
    agreeing, maps, duration_text = {-1: everything}, {}, cache(decimal)
    is_fixed = all(draw.tree is tree for draw in samples.draws)
    for node in tree.postorder[::-1].tolist():
        present = everything if is_fixed else np.array([draw.nodes[node] >= 0 for draw in samples.draws])
        if not present.any():
            raise RevError(f"no sampled tree has the clade of node {node + 1}, so its branch has no history")
        # On one tree, most of a branch's histories have no change, and so the same text. Each is read once.
        keys: Sequence[object] = samples.cells(node) if is_fixed else np.flatnonzero(present).tolist()
        examples = dict(zip(keys, compress(samples.draws, present.tolist())))
        places = np.fromiter(map(dict(zip(examples, count())).get, keys), np.intp)
        histories = [_matched(samples, draw, node) for draw in examples.values()]
        first = samples.draws[int(present.argmax())]
        _check_fits(_logged(samples, first, first.branches[node], True), first, first.branches[node])
        length = max(float(tree.lengths[node]), 0.0)
        times = np.append(np.arange(max(1, math.ceil(length / width - 1e-9))) * width, length)
        names, states, changes = _on_grid(histories, times / length if length else np.array([0.0, 1.0]))
        chosen = agreeing[int(tree.parents[node])][present]
        draws = np.bincount(places)
        at_first = np.bincount(places[chosen], minlength=draws.size) if conditional and chosen.any() else draws
        best, percentages = _commonest_path(states[:, 1:], len(names), at_first, draws, conditional)
        agreeing[node] = ~everything
        agreeing[node][present] = states[places, -1] == best[-1]
        shifts = 100 * draws @ (np.diff(changes) != 0) // places.size
        durations = list(map(duration_text, np.diff(times).tolist()))
        tracks = ([names[code] for code in best], percentages, shifts.tolist())
        maps[node] = BranchMap(*(branch_text(track, durations) for track in tracks))
    return [maps[node] for node in range(tree.node_count)]


def branch_text(states: Sequence[object], durations: Sequence[str]) -> str:
    """From parts that are given oldest first."""
    return "{" + ":".join([f"{state},{time}" for state, time in zip(states, durations)][::-1]) + "}"


def event_rows(tree: Tree | None, samples: SampledStates, youngest_first: bool) -> Iterator[list[str]]:
    """Rows of EVENT_COLUMNS, by node and then by draw. Nodes are numbered as in `tree` or, without it, as logged."""
    ages = {id(draw.tree): _ages(draw.tree) for draw in samples.draws[: 1 if samples.draws[0].tree is tree else None]}
    for node in range(max(draw.nodes.size for draw in samples.draws)):
        family = _family(tree, node, np.arange(tree.node_count) + 1) if tree else None
        for draw in samples.draws:
            if node >= draw.nodes.size or (own := int(draw.branches[node])) < 0:
                continue
            parts = _matched(samples, draw, node, youngest_first)
            if draw is samples.draws[0]:
                _check_fits(_logged(samples, draw, own, youngest_first), draw, own)
            end = ages[id(draw.tree)][own]
            start = end + float(draw.tree.lengths[own]) * (node < draw.nodes.size - 1 or own == draw.tree.root)
            number, *relatives = family or _family(draw.tree, own, draw.numbers)
            before = [samples.iterations[draw.row], number, f"{start:.7g}", f"{end:.7g}"]
            below = draw.tree.children(int(draw.nodes[node]))
            daughters = [_logged(samples, draw, child, youngest_first)[0][0] for child in below]
            for event in _events(parts, start, end, daughters):
                yield [*before, *event, *relatives]


def _ages(tree: Tree) -> list[float]:
    found: list[float] = (tree.depths().max() - tree.depths() if tree.ages is None else tree.ages).tolist()
    return found


def _family(tree: Tree, node: int, numbers: Indices) -> list[str]:
    """The numbers of a node, its parent and its first two children."""
    members = [node, int(tree.parents[node]), *tree.children(node), -1, -1][:4]
    return [str(numbers[member]) if member >= 0 else "NA" for member in members]


def _events(history: History, start: float, end: float, daughters: list[str]) -> list[tuple[str, str, str, str]]:
    events = []
    for (old, time), (new, _) in pairwise(history):
        start -= time
        if new != old:
            events.append((old, new, f"{start:.7g}", "anagenetic"))
    last = history[-1][0]
    events = events or [(last, last, "NA", "no_change")]
    return events + [(last, state, f"{end:.7g}", "cladogenetic") for state in daughters if state != last]
