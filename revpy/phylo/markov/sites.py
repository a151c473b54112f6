"""The third stage of a likelihood: pruning many patterns at once, with the pattern as the innermost index."""

import math
from typing import Any, NamedTuple

from revpy.kernels.maths import log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, Vector, heavy
from revpy.phylo.live_tree import NO_NODE, LiveTree
from revpy.phylo.markov.patterns import Patterns
from revpy.phylo.markov.pruning import LOG_TINY, TINY, Partials, Walk, prune_each

_FEW_PATTERNS = 3


class SiteCache(NamedTuple):
    """What was last computed, with the inputs that it came from. It is never stale, so never restored."""

    seen: Cube
    seen_parents: Ints
    dirty: Ints
    messages: Cube  # node x state x pattern: the probability of the data below, given the parent's state
    lifts: Matrix  # node x pattern: how often the messages were divided by TINY
    below: Matrix  # state x pattern, for the node at hand
    sums: Vector  # of the columns of `below`
    by_code: Vector


def _has_changed(node: int, transitions: Cube, seen: Cube) -> bool:
    changed = False
    for i in range(seen.shape[1]):
        for j in range(seen.shape[1]):
            changed |= transitions[node, i, j] != seen[node, i, j]
            seen[node, i, j] = transitions[node, i, j]
    return changed


def _send_from_tip(tip: int, codes: IntMatrix, table: Matrix, transitions: Cube, cache: SiteCache) -> None:
    for i in range(table.shape[1]):
        for code in range(table.shape[0]):
            total = 0.0
            for j in range(table.shape[1]):
                total += transitions[tip, i, j] * table[code, j]
            cache.by_code[code] = total
        for pattern in range(codes.shape[1]):
            cache.messages[tip, i, pattern] = cache.by_code[codes[tip, pattern]]


def _gather(node: int, children: IntMatrix, cache: SiteCache) -> None:
    """Multiply the children's messages."""
    below, lifts, sums = cache.below, cache.lifts, cache.sums
    states, patterns = below.shape
    for place in range(children.shape[1]):
        child, is_first = children[node, place], place == 0
        if child == NO_NODE:
            break
        for pattern in range(patterns):
            lifts[node, pattern] = lifts[child, pattern] + (0.0 if is_first else lifts[node, pattern])
            sums[pattern] = 0.0
        for i in range(states):
            for pattern in range(patterns):
                below[i, pattern] = cache.messages[child, i, pattern] * (1.0 if is_first else below[i, pattern])
                sums[pattern] += below[i, pattern]
        for pattern in range(0 if is_first else patterns):
            while 0 < sums[pattern] < TINY:
                sums[pattern] /= TINY
                lifts[node, pattern] += 1
                for i in range(states):
                    below[i, pattern] /= TINY


def _send(node: int, transitions: Cube, cache: SiteCache) -> None:
    below, messages = cache.below, cache.messages
    for i in range(below.shape[0]):
        for j in range(below.shape[0]):
            probability = transitions[node, i, j]
            for pattern in range(below.shape[1]):
                messages[node, i, pattern] = probability * below[j, pattern] + (
                    messages[node, i, pattern] if j else 0.0
                )


@heavy
def _prune_together(
    out: Vector,
    walk: Walk,
    children: IntMatrix,
    codes: IntMatrix,
    table: Matrix,
    transitions: Cube,
    root: Vector,
    cache: SiteCache,
) -> None:
    """`codes` is tip x pattern. Only the paths from changed branches to the root are computed again."""
    last = walk.parents.size - 1
    for node in range(last):
        if walk.parents[node] != cache.seen_parents[node]:
            cache.dirty[walk.parents[node]] = cache.dirty[cache.seen_parents[node]] = 1
            cache.seen_parents[node] = walk.parents[node]
    for node in walk.postorder:
        if node == last or _has_changed(node, transitions, cache.seen) or cache.dirty[node]:
            cache.dirty[node], cache.dirty[walk.parents[node]] = 0, 1
            if node < codes.shape[0]:
                _send_from_tip(node, codes, table, transitions, cache)
            else:
                _gather(node, children, cache)
                if node != last:
                    _send(node, transitions, cache)
    for pattern in range(out.size):
        total = 0.0
        for i in range(root.size):
            total += root[i] * cache.below[i, pattern]
        out[pattern] = log(total) + cache.lifts[-1, pattern] * LOG_TINY


def pattern_likelihoods(tree: LiveTree, patterns: Patterns, transitions: Any, root: Any) -> Any:
    """The log likelihood of each pattern, as a step."""
    count, nodes, states = len(patterns.codes), tree.node_count, patterns.table.shape[1]
    walk, model = Walk(tree.parents, tree.postorder), (patterns.table, transitions, root)
    if count <= _FEW_PATTERNS:
        return array_step((count,), prune_each, walk, patterns.codes, *model, Partials.made_by(Scratch, nodes, states))
    seen = Scratch((nodes - 1, states, states), math.nan), Scratch(nodes, nodes - 1, "int64")
    shapes = (nodes, states, count), (nodes, count), (states, count), (count,), (len(patterns.table),)
    cache = (*seen, Scratch(nodes, 0, "int64"), *map(Scratch, shapes))
    return array_step((count,), _prune_together, walk, tree.child_table, patterns.codes.T, *model, cache)
