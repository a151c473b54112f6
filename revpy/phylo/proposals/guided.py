"""Changes of topology that go where they are likely to be accepted."""

import math
from collections.abc import Sequence

import numpy as np

from revpy.kernels.maths import exp, log, log_add, random_category, random_index
from revpy.kernels.types import IntMatrix, Matrix, Rng, Vector
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import (
    Moving,
    child_to_exchange,
    current_ages,
    either_child,
    exchange,
    inner_node,
    is_pinned,
    list_subtree,
    regraft,
    sibling,
)

_MOST_SITES = 4096
_PINNING = 0.5  # the share of the joints that are pinned, where they can be
_SHORT = 0.2  # of the mean length of a branch
KEEP_LENGTHS, SHARE_LENGTHS, DRAW_AGE, DRAW_AGE_OR_PIN = range(4)


def packed_sites(matrices: Sequence[tuple[Matrix, IntMatrix]], tips: int) -> tuple[IntMatrix, int]:
    """A row for each tip, with a bit for each state and informative site; and the words that a state takes.

    A matrix is a table of the states that each code allows, and the codes as site x tip.
    """
    states, found = max((table.shape[1] for table, _ in matrices), default=1), []
    for table, codes in matrices:
        shared = sum((codes == state).sum(axis=1) > 1 for state in range(table.shape[1]))
        allowed = np.pad(table > 0, ((0, 0), (0, states - table.shape[1])))
        found.append(allowed[codes[np.greater(shared, 1)]])
    sites = np.concatenate([np.ones((1, tips, states), bool), *found])
    sites = sites[:: math.ceil(len(sites) / _MOST_SITES)]
    sites = np.pad(sites, ((0, -len(sites) % 64), (0, 0), (0, 0)), constant_values=True)
    rows = np.packbits(np.ascontiguousarray(sites.transpose(1, 2, 0)), axis=2).reshape(tips, -1)
    return rows.view(np.int64), len(sites) // 64


def _count_bits(x: int) -> int:
    sign, x = (x >> 63) & 1, x & 0x7FFFFFFFFFFFFFFF  # so that no sum overflows
    x = (x & 0x5555555555555555) + ((x >> 1) & 0x5555555555555555)
    x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F
    x += x >> 8
    x += x >> 16
    return sign + ((x + (x >> 32)) & 127)


def _mark_common(sets: IntMatrix, words: int, a: int, b: int) -> None:
    """In the last row, the sites at which two rows have a state in common."""
    common = sets[-1]
    for word in range(words):
        common[word] = 0
    for start in range(0, sets.shape[1], words):
        left, right = sets[a, start:], sets[b, start:]
        for word in range(words):
            common[word] |= left[word] & right[word]


def _fitch(sets: IntMatrix, words: int, out: int, a: int, b: int) -> None:
    _mark_common(sets, words, a, b)
    common = sets[-1]
    for start in range(0, sets.shape[1], words):
        left, right, into = sets[a, start:], sets[b, start:], sets[out, start:]
        for word in range(words):
            into[word] = (left[word] & right[word]) | ((left[word] | right[word]) & ~common[word])


def _neighbours(tree: Moving, node: int, first: int, without: int, nor: int) -> tuple[int, int]:
    """Two of `first` and a node's children, or the only one twice."""
    second = first
    for child in tree.children[node]:
        if child not in (NO_NODE, without, nor):
            first, second = child if first == NO_NODE else first, child
    return first, second


def score_places(tree: Moving, sets: IntMatrix, words: int, pruned: int, scores: Vector) -> int:
    """List the rest of the tree in `work`, and score each branch by the changes that joining the subtree there adds.

    `sets` has a row for what lies below each node, then one for what lies above it, then two to spare.
    """
    above = tree.parents.size
    for place in range(list_subtree(tree, above - 1, NO_NODE) - 1, 0, -1):
        node = tree.work[place]
        if node >= tree.tip_count:
            first, second = _neighbours(tree, node, NO_NODE, pruned, pruned)
            _fitch(sets, words, node, first, second)
    count = list_subtree(tree, above - 1, pruned)
    for node in tree.work[1:count]:
        parent = tree.parents[node]
        first, second = _neighbours(tree, parent, above + parent if parent < above - 1 else NO_NODE, pruned, node)
        _fitch(sets, words, above + node, first, second)
        _fitch(sets, words, 2 * above, node, above + node)
        _mark_common(sets, words, 2 * above, pruned)
        changes = 0
        for word in range(words):
            changes += _count_bits(~sets[-1, word])
        scores[node] = changes
    return count


def _room(tree: Moving, node: int, target: int, top: int) -> float:
    """The span of ages at which a node could join the branch from `top` down to the target."""
    return float(tree.times[top] - max(tree.times[node], tree.times[target]))


def _pinning(tree: Moving, node: int, target: int, mode: int) -> float:
    """The chance of a joint at the older of the two, which that makes a sampled ancestor."""
    older = node if tree.times[node] > tree.times[target] else target
    can = mode == DRAW_AGE_OR_PIN and older < tree.tip_count and tree.times[node] != tree.times[target]
    return _PINNING if can else 0.0


def _redraw_joint(tree: Moving, rng: Rng, node: int, target: int, mode: int) -> float:
    """Give a node's parent an age on the target's branch. A pinned age has a probability, and any other a density."""
    parent, other, top = tree.parents[node], sibling(tree, node), tree.parents[target]
    back, forth = _pinning(tree, node, other, mode), _pinning(tree, node, target, mode)
    ratio = (
        log(back) if is_pinned(tree, parent) else log(1 - back) - log(_room(tree, node, other, tree.parents[parent]))
    )
    if forth and rng.random() < forth:
        tree.times[parent] = max(tree.times[node], tree.times[target])
        return ratio - log(forth)
    room = _room(tree, node, target, top)
    tree.times[parent] = tree.times[top] - room * rng.random()
    return ratio + log(room / (1 - forth))


def guided_regraft(
    tree: Moving, rng: Rng, sets: IntMatrix, words: int, penalty: float, mode: int, scores: Vector
) -> float:
    parent, times = inner_node(tree, rng), current_ages(tree) if mode >= DRAW_AGE else tree.times
    node = either_child(tree, rng, parent)
    other, count = sibling(tree, node), score_places(tree, sets, words, node, scores)
    # Of the log weights of all places but the present one: `rest` leaves out the chosen one too.
    target, total, rest = NO_NODE, -math.inf, -math.inf
    for place in tree.work[1:count]:
        if place not in (parent, other) and (mode < DRAW_AGE or _room(tree, node, place, tree.parents[place]) > 0):
            weight, before = -penalty * scores[place], total
            total = log_add(total, weight)
            if rng.random() < exp(weight - total):
                target, rest = place, before
            else:
                rest = log_add(rest, weight)
    if target == NO_NODE:
        return -math.inf
    present = -penalty * scores[other]
    ratio = present - log_add(rest, present) + penalty * scores[target] + total
    if mode >= DRAW_AGE:
        ratio += _redraw_joint(tree, rng, node, target, mode)
    elif mode == SHARE_LENGTHS:
        times[other] += times[parent]
        ratio += log(times[target]) - log(times[other])
        times[parent] = times[target] * rng.random()
        times[target] -= times[parent]
    regraft(tree, node, target)
    return float(ratio) if abs(ratio) < math.inf else -math.inf


def _favour_short_branches(tree: Moving, timed: bool, weights: Vector) -> None:
    """Set the probabilities of the internal branches."""
    root, times, total = weights.size - 1, tree.root_age, 0.0
    for node in range(root):
        weights[node] = times[tree.parents[node]] - times[node] if timed else times[node]
        total += weights[node]
    mean, total = total / root, 0.0
    for node in range(root):
        weights[node] = (weights[node] / mean + _SHORT) ** -2 if node >= tree.tip_count else 0.0
        total += weights[node]
    for node in range(root):
        weights[node] /= total


def across_short_branch(tree: Moving, rng: Rng, timed: bool, weights: Vector) -> float:
    _favour_short_branches(tree, timed, weights)
    uncle = parent = random_category(rng, weights)
    while uncle in (parent, NO_NODE):
        uncle = tree.children[tree.parents[parent], random_index(rng, 3)]
    if parent < tree.tip_count or (timed and not tree.times[uncle] < tree.times[parent]):
        return -math.inf
    forth = weights[parent]
    exchange(tree, child_to_exchange(tree, rng, parent), uncle)
    _favour_short_branches(tree, timed, weights)
    return log(weights[parent] / forth)
