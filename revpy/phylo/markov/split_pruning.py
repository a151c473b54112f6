"""The likelihood of characters that also change where lineages split, and draws of their states.

The message of a node is the probability of the data below it, given the state in which its branch starts. Only those
on the paths from what changed to the root are computed again, each into the one of its two copies that is not live.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import padded
from revpy.kernels.maths import log, random_category
from revpy.kernels.operands import Scratch, shape_of, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Rng, Vector, heavy
from revpy.phylo.alignments.branches import note_change
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.markov import epochs
from revpy.phylo.markov.cladogenesis import NO_SPLIT, Splits
from revpy.phylo.markov.epochs import Crossing, Timeline
from revpy.phylo.markov.ladders import Ladders, follow
from revpy.phylo.markov.pruning import LOG_TINY, lift


class Problem(NamedTuple):
    postorder: Ints
    children: IntMatrix  # a node has two, or else one
    codes: IntMatrix  # pattern x tip
    table: Matrix  # code x state
    splits: Splits
    root: Vector


class Messages(NamedTuple):
    live: Ints  # by node
    rows: Matrix  # (node, copy, pattern) x state
    lifts: Ints  # of each row: how often it and those below it were divided by TINY
    seen_nodes: IntMatrix  # the two children and the layer of events
    seen_chances: Vector
    seen_spans: Matrix
    new_matrices: Ints
    stale: Ints


def _new_messages(problem: Problem, line: Timeline) -> Any:
    nodes, (patterns, _) = size_of(problem.postorder), problem.codes.shape
    return Messages._make(
        [
            Scratch(nodes, dtype="int64", restored=True),
            Scratch((2 * nodes * patterns, padded(problem.table.shape[1]))),
            Scratch(2 * nodes * patterns, dtype="int64"),
            Scratch((nodes, 3), -2, "int64", restored=True),
            Scratch(size_of(problem.splits.chances), math.nan, restored=True),
            *epochs.trackers(line),
            Scratch(nodes, dtype="int64"),
        ]
    )


def _row(problem: Problem, messages: Messages, node: int, pattern: int) -> int:
    return int((2 * node + messages.live[node]) * problem.codes.shape[0] + pattern)


def _set_below(out: Matrix, problem: Problem, messages: Messages, node: int, pattern: int) -> int:
    """The first row of `out` gets the probability of the data below a node, given its state. Returns its lifts."""
    splits, n, first, second = problem.splits, problem.root.size, problem.children[node, 0], problem.children[node, 1]
    if first == NO_NODE:
        for i in range(n):
            out[0, i] = problem.table[problem.codes[pattern, node], i]
        return 0
    row = _row(problem, messages, first, pattern)
    other = row if second == NO_NODE else _row(problem, messages, second, pattern)
    left, right, layer, largest = messages.rows[row], messages.rows[other], splits.layers[node], 0.0
    for i in range(n):
        if second == NO_NODE:
            total = left[i]
        elif layer == NO_SPLIT:
            total = left[i] * right[i]
        else:
            chances = splits.chances[layer * splits.firsts[n] + splits.firsts[i] :]
            daughters = splits.daughters[splits.firsts[i] :]
            total = 0.0
            for event in range(splits.firsts[i + 1] - splits.firsts[i]):
                j, k = daughters[event, 0], daughters[event, 1]
                total += chances[event] * (left[j] * right[k] + left[k] * right[j])
            total /= 2
        out[0, i], largest = total, max(largest, total)
    return int(lift(out, 0, largest) + messages.lifts[row] + (0 if second == NO_NODE else messages.lifts[other]))


def _update(problem: Problem, line: Timeline, ladders: Ladders, messages: Messages) -> None:
    stale, seen, nodes = messages.stale, messages.seen_nodes, problem.postorder.size
    follow(messages.new_matrices, ladders, line.matrices, line.conditioned)
    new_chances = note_change(messages.seen_chances, problem.splits.chances, 0, messages.seen_chances.size)
    for node in problem.postorder:
        first, second, layer = problem.children[node, 0], problem.children[node, 1], problem.splits.layers[node]
        changed = node < nodes - 1 and epochs.has_changed(messages.seen_spans, line, messages.new_matrices, node)
        if first != NO_NODE:
            changed |= (first != seen[node, 0]) | (second != seen[node, 1]) | (layer != seen[node, 2])
            changed |= new_chances | (stale[first] != 0) | (second != NO_NODE and stale[second] != 0)
            seen[node, 0], seen[node, 1], seen[node, 2] = first, second, layer
        stale[node] = changed
        if not changed:
            continue
        messages.live[node] ^= 1
        for pattern in range(problem.codes.shape[0]):
            row = _row(problem, messages, node, pattern)
            messages.lifts[row] = _set_below(ladders.pairs, problem, messages, node, pattern)
            if node < nodes - 1:
                epochs.carry_up(ladders, line, node, 0)
            for i in range(ladders.states):
                messages.rows[row, i] = ladders.pairs[0, i]


def _log_likelihood(problem: Problem, messages: Messages, pattern: int) -> float:
    row, total = _row(problem, messages, problem.postorder.size - 1, pattern), 0.0
    for i in range(problem.root.size):
        total += problem.root[i] * messages.rows[row, i]
    return log(total) + float(messages.lifts[row]) * LOG_TINY


@heavy
def _prune(out: Vector, problem: Problem, line: Timeline, ladders: Ladders, messages: Messages) -> None:
    _update(problem, line, ladders, messages)
    for pattern in range(out.size):
        out[pattern] = _log_likelihood(problem, messages, pattern)


def pattern_logs(problem: Problem, line: Timeline) -> Any:
    """The log likelihood of each pattern."""
    return array_step(problem.codes.shape[:1], _prune, problem, line, line.ladders(), _new_messages(problem, line))


def _draw_daughters(rng: Rng, splits: Splits, layer: int, state: int, pair: Matrix, work: Vector) -> tuple[int, int]:
    """`pair` has the messages of the two daughters."""
    first, count = splits.firsts[state], splits.firsts[state + 1] - splits.firsts[state]
    for way in range(2 * count):
        event, side = first + way // 2, way % 2
        j, k = splits.daughters[event, side], splits.daughters[event, 1 - side]
        work[way] = splits.chances[layer * splits.firsts[-1] + event] * pair[0, j] * pair[1, k]
    way = random_category(rng, work[: 2 * count])
    return int(splits.daughters[first + way // 2, way % 2]), int(splits.daughters[first + way // 2, 1 - way % 2])


@heavy
def _draw(
    out: Matrix, rng: Rng, of_sites: Ints, problem: Problem, crossing: Crossing, messages: Messages, work: Matrix
) -> None:
    nodes, n, line = problem.postorder.size, problem.root.size, crossing.line
    _update(problem, line, crossing.up, messages)
    epochs.follow_downwards(crossing)
    ends, starts, below = out[:nodes], out[nodes + 1 :], work[0, :n]
    for site in range(of_sites.size):
        pattern = of_sites[site]
        out[nodes, site] = _log_likelihood(problem, messages, pattern)
        for place in range(nodes - 1, -1, -1):
            node = problem.postorder[place]
            if not out[nodes, site] > -math.inf:
                starts[node, site] = ends[node, site] = math.nan
                continue
            _set_below(work, problem, messages, node, pattern)
            if node == nodes - 1:
                for i in range(n):
                    below[i] *= problem.root[i]
                starts[node, site] = random_category(rng, below)
            state = int(starts[node, site])
            for epoch in range(line.speeds.size if node < nodes - 1 else 0):
                state = epochs.draw_across(rng, crossing, node, epoch, state, below)
            ends[node, site], daughters = state, (state, state)
            if problem.children[node, 1] != NO_NODE and problem.splits.layers[node] != NO_SPLIT:
                for side in range(2):
                    row = _row(problem, messages, problem.children[node, side], pattern)
                    for i in range(n):
                        work[1 + side, i] = messages.rows[row, i]
                daughters = _draw_daughters(rng, problem.splits, problem.splits.layers[node], state, work[1:], work[3])
            for side in range(2):
                if problem.children[node, side] != NO_NODE:
                    starts[problem.children[node, side], site] = daughters[side]


def drawn_states(rng: Rng, problem: Problem, line: Timeline, of_sites: Ints) -> Any:
    """For each site a column: the state of each node, the log likelihood, and the state in which each branch starts.

    The states are NaN if the site is impossible.
    """
    width = max(problem.table.shape[1], 2 * shape_of(problem.splits.daughters)[0])
    shape, memory = (2 * size_of(problem.postorder) + 1, of_sites.size), _new_messages(problem, line)
    return array_step(shape, _draw, rng, of_sites, problem, Crossing.of(line), memory, Scratch((4, width)))
