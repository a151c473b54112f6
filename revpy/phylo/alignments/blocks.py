"""Prune one block of patterns. Blocks share nothing that they write, so threads may take them in any order."""

from functools import cache
from typing import NamedTuple

import numpy as np

from revpy.kernels.crew import claim
from revpy.kernels.types import IntMatrix, Ints, Kernel, Matrix, ShortMatrix, Shorts, Vector
from revpy.phylo.alignments import messages
from revpy.phylo.alignments.branches import Branches, transition_row
from revpy.phylo.alignments.messages import Child
from revpy.phylo.alignments.repeats import classify, differ
from revpy.phylo.alignments.shapes import LEFT, RIGHT, SLOT

# A task is a join, and whether its children are others than before. A tip's children are NO_CHILD.
RELINKED, NO_CHILD = 3, -1
# Bits of `live`: which copy of a slot's messages is live, and which of its classes.
_MESSAGES, _CLASSES = 1, 2
_OF_PATTERNS, _LEFTS, _RIGHTS = range(3)


class Data(NamedTuple):
    """Every block has the same size; the last is filled up with missing data."""

    codes: ShortMatrix  # (block, tip) x pattern; the last tip is the blank
    runs: IntMatrix  # block x pattern: at the first of a run of patterns with the same count, its end
    counts: Matrix  # block x pattern
    constant: ShortMatrix  # block x pattern: which set of states every tip allows
    tip_pairs: ShortMatrix  # a tip's class is its code's row of the table, times the row of ones
    starts: Ints  # of each slot's rows within a copy, and then the size of a copy
    states: int


class Job(NamedTuple):
    """What the blocks are to do, and what they return."""

    tasks: IntMatrix
    counters: Ints  # the next block, and the number of tasks
    joins: IntMatrix
    tops: Matrix  # kind x state: the root's frequencies, times the kind's probability
    still: Vector  # by set of states: the probability of being an invariable site in one of them
    totals: Vector  # by block
    sites: Matrix  # block x pattern; afterwards, the probability of each pattern whose count is 0


class Cache(NamedTuple):
    live: IntMatrix  # block x slot
    rows: Matrix  # the table, then (block, kind, copy, slot, class) x state
    lifts: Shorts  # for each row
    is_lifted: IntMatrix  # (block, kind, copy) x slot
    classes: ShortMatrix  # (block, slot, copy, part) x pattern
    sizes: IntMatrix  # (block, copy) x slot: the number of classes
    moved: IntMatrix  # block x slot: whether its classes have just changed
    pairs: ShortMatrix  # block x pair of classes
    products: Matrix  # (block, 4) x state
    site_lifts: IntMatrix


def _classes_row(cache: Cache, block: int, slot: int) -> int:
    return int(3 * (2 * (block * cache.live.shape[1] + slot) + (cache.live[block, slot] >> 1)))


def _classes_of(data: Data, cache: Cache, block: int, slot: int, blank: int) -> Shorts:
    tips = data.codes.shape[0] // cache.live.shape[0] - 1
    if slot < tips or slot == blank:
        return data.codes[block * (tips + 1) + min(slot, tips)]  # type: ignore[no-any-return]
    return cache.classes[_classes_row(cache, block, slot) + _OF_PATTERNS]  # type: ignore[no-any-return]


def _size_of(cache: Cache, block: int, slot: int) -> int:
    return int(cache.sizes[2 * block + (cache.live[block, slot] >> 1), slot])


def _regroup(data: Data, job: Job, cache: Cache, block: int, blank: int) -> None:
    for task in range(job.counters[1]):
        slot, left, right = job.tasks[task, SLOT], job.tasks[task, LEFT], job.tasks[task, RIGHT]
        if left == NO_CHILD:
            cache.sizes[2 * block, slot] = data.tip_pairs.shape[1]
        elif job.tasks[task, RELINKED] or cache.moved[block, left] or cache.moved[block, right]:
            old, size = _classes_row(cache, block, slot), data.codes.shape[1]
            cache.live[block, slot] ^= _CLASSES
            new, lefts, rights = (
                _classes_row(cache, block, slot),
                _size_of(cache, block, left),
                _size_of(cache, block, right),
            )
            cache.sizes[2 * block + (cache.live[block, slot] >> 1), slot] = classify(
                cache.classes[new + _OF_PATTERNS],
                cache.classes[new + _LEFTS],
                cache.classes[new + _RIGHTS],
                _classes_of(data, cache, block, left, blank),
                _classes_of(data, cache, block, right, blank),
                rights if lefts * rights <= cache.pairs.shape[1] and size != lefts and size != rights else 0,
                cache.pairs[block],
            )
            cache.moved[block, slot] = differ(cache.classes[new + _OF_PATTERNS], cache.classes[old + _OF_PATTERNS])
    for task in range(job.counters[1]):
        slot = job.tasks[task, SLOT]
        cache.moved[block, slot] = 0
        cache.live[block, slot] ^= _MESSAGES


def _child(data: Data, cache: Cache, block: int, copies: int, slot: int, classes: Shorts) -> Child:
    """`copies` is the first of the two copies for the block and a kind."""
    if slot == NO_CHILD:
        return Child(0, classes, 0)
    copy = copies + (cache.live[block, slot] & _MESSAGES)
    return Child(copy * data.starts[-1] + data.starts[slot], classes, cache.is_lifted[copy, slot])


def _total(data: Data, job: Job, cache: Cache, block: int) -> float:
    sites, lifts, total, start = job.sites[block], cache.site_lifts[block], 0.0, 0
    while start < sites.size and data.counts[block, start]:
        end = data.runs[block, start]
        run = sites[start:end]
        total += data.counts[block, start] * messages.sum_of_logs(run, run.view(np.int64), lifts[start:end])
        start = end
    for pattern in range(start, sites.size):
        sites[pattern] = messages.unlifted(sites[pattern], lifts[pattern])
    return total


@cache
def pruner(has_few_states: bool) -> Kernel:
    """The kernel that every thread of a job calls."""
    send = messages.send_four if has_few_states else messages.send_many

    def prune(data: Data, job: Job, cache: Cache, branches: Branches, blank: int) -> None:
        kinds, rows, root = job.tops.shape[0], cache.rows, job.joins.shape[0] - 1
        width = 4 if has_few_states else rows.shape[1]
        while True:
            block = claim(job.counters)
            if block >= job.totals.size:
                return
            _regroup(data, job, cache, block, blank)
            sites, site_lifts, are_lifted = job.sites[block], cache.site_lifts[block], False
            for pattern in range(sites.size):
                sites[pattern], site_lifts[pattern] = job.still[data.constant[block, pattern]], 0
            for kind in range(kinds):
                copies = 2 * (block * kinds + kind)
                for task in range(job.counters[1]):
                    slot, first, second = job.tasks[task, SLOT], job.tasks[task, LEFT], job.tasks[task, RIGHT]
                    lefts, rights, row = data.tip_pairs[0], data.tip_pairs[1], _classes_row(cache, block, slot)
                    if first != NO_CHILD:
                        lefts, rights = cache.classes[row + _LEFTS], cache.classes[row + _RIGHTS]
                    left = _child(data, cache, block, copies, first, lefts)
                    right = _child(data, cache, block, copies, second, rights)
                    to, count = _child(data, cache, block, copies, slot, lefts).start, _size_of(cache, block, slot)
                    at, products = transition_row(branches, slot, kind), cache.products[4 * block :]
                    is_low = send(rows, to, count, left, right, branches.transitions, at, data.states, products)
                    is_lifted = is_low | left.is_lifted | right.is_lifted
                    cache.is_lifted[copies + (cache.live[block, slot] & _MESSAGES), slot] = is_lifted
                    if is_lifted:
                        messages.lift(rows, cache.lifts, to, count, left, right, is_low)
                a, b, c = job.joins[root, LEFT], job.joins[root, RIGHT], job.joins[root, SLOT]
                children = (
                    _child(data, cache, block, copies, a, _classes_of(data, cache, block, a, blank)),
                    _child(data, cache, block, copies, b, _classes_of(data, cache, block, b, blank)),
                    _child(data, cache, block, copies, c, _classes_of(data, cache, block, c, blank)),
                )
                are_lifted |= children[0].is_lifted + children[1].is_lifted + children[2].is_lifted > 0
                if are_lifted:
                    messages.add_kind(sites, site_lifts, True, rows, cache.lifts, children, job.tops, kind, width)
                else:
                    messages.add_kind(sites, site_lifts, False, rows, cache.lifts, children, job.tops, kind, width)
            job.totals[block] = _total(data, job, cache, block)

    return prune
