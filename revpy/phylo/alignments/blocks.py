"""Prune one block of patterns. Blocks share nothing that they write, so threads may take them in any order."""

from functools import cache
from typing import NamedTuple

from revpy.kernels.crew import claim
from revpy.kernels.types import IntMatrix, Ints, Kernel, Matrix, ShortMatrix, Shorts, Vector
from revpy.phylo.alignments import messages
from revpy.phylo.alignments.branches import Transitions, transition_row
from revpy.phylo.alignments.messages import Child, Join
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
    starts: Ints  # of each slot's rows within a copy, and then the size of a copy
    states: int
    code_count: int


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


def _classes_row(live: IntMatrix, block: int, slot: int) -> int:
    return int(3 * (2 * (block * live.shape[1] + slot) + (live[block, slot] >> 1)))


def _size_of(sizes: IntMatrix, live: IntMatrix, block: int, slot: int) -> int:
    return int(sizes[2 * block + (live[block, slot] >> 1), slot])


def _load_tip(data: Data, cache: Cache, block: int, slot: int, tips: int) -> None:
    """A tip's class is its code, and its pair is that row of the table and the row of ones."""
    row, source = _classes_row(cache.live, block, slot), block * (tips + 1) + min(slot, tips)
    cache.sizes[2 * block, slot] = data.code_count
    for place in range(data.codes.shape[1]):
        cache.classes[row + _OF_PATTERNS, place] = data.codes[source, place]
        cache.classes[row + _LEFTS, place], cache.classes[row + _RIGHTS, place] = place, data.states


def _regroup(data: Data, job: Job, cache: Cache, block: int) -> None:
    live, classes, size = cache.live, cache.classes, data.codes.shape[1]
    for task in range(job.counters[1]):
        slot, left, right = job.tasks[task, SLOT], job.tasks[task, LEFT], job.tasks[task, RIGHT]
        if left == NO_CHILD:
            if not cache.sizes[2 * block, slot]:
                _load_tip(data, cache, block, slot, data.codes.shape[0] // live.shape[0] - 1)
        elif job.tasks[task, RELINKED] | cache.moved[block, left] | cache.moved[block, right]:
            old, lefts, rights = (
                _classes_row(live, block, slot),
                _size_of(cache.sizes, live, block, left),
                _size_of(cache.sizes, live, block, right),
            )
            live[block, slot] ^= _CLASSES
            new = _classes_row(live, block, slot)
            cache.sizes[2 * block + (live[block, slot] >> 1), slot] = classify(
                classes[new + _OF_PATTERNS],
                classes[new + _LEFTS],
                classes[new + _RIGHTS],
                classes[_classes_row(live, block, left)],
                classes[_classes_row(live, block, right)],
                rights * ((lefts * rights <= cache.pairs.shape[1]) & (max(lefts, rights) < size)),
                cache.pairs[block],
            )
            cache.moved[block, slot] = differ(classes[new], classes[old])
    for task in range(job.counters[1]):
        slot = job.tasks[task, SLOT]
        cache.moved[block, slot] = 0
        live[block, slot] ^= _MESSAGES


def _child(
    starts: Ints, is_lifted: IntMatrix, live: IntMatrix, block: int, copies: int, slot: int, classes: int
) -> Child:
    """`copies` is the first of the two copies for the block and a kind."""
    if slot == NO_CHILD:
        return Child(0, classes, 0)
    copy = copies + (live[block, slot] & _MESSAGES)
    return Child(copy * starts[-1] + starts[slot], classes, is_lifted[copy, slot])


def _total(data: Data, job: Job, cache: Cache, block: int) -> float:
    sites, lifts, total, start = job.sites[block], cache.site_lifts[block], 0.0, 0
    while start < sites.size and data.counts[block, start]:
        end = data.runs[block, start]
        total += data.counts[block, start] * messages.sum_of_logs(sites[start:end], lifts[start:end])
        start = end
    for pattern in range(start, sites.size):
        sites[pattern] = messages.unlifted(sites[pattern], lifts[pattern])
    return total


@cache
def pruner(has_few_states: bool) -> Kernel:
    """The kernel that every thread of a job calls."""
    send = messages.send_four if has_few_states else messages.send_many

    def prune(data: Data, job: Job, cache: Cache, transitions: Transitions) -> None:
        kinds, rows, classes, starts = job.tops.shape[0], cache.rows, cache.classes, data.starts
        live, width = cache.live, 4 if has_few_states else rows.shape[1]
        a, b, c = job.joins[-1, LEFT], job.joins[-1, RIGHT], job.joins[-1, SLOT]
        while True:
            block = claim(job.counters)
            if block >= job.totals.size:
                return
            _regroup(data, job, cache, block)
            sites, site_lifts, are_lifted = job.sites[block], cache.site_lifts[block], False
            products = cache.products[4 * block :]
            for pattern in range(sites.size):
                sites[pattern], site_lifts[pattern] = job.still[data.constant[block, pattern]], 0
            for kind in range(kinds):
                copies = 2 * (block * kinds + kind)
                for task in range(job.counters[1]):
                    slot = job.tasks[task, SLOT]
                    row, copy = _classes_row(live, block, slot), copies + (live[block, slot] & _MESSAGES)
                    left = _child(starts, cache.is_lifted, live, block, copies, job.tasks[task, LEFT], row + _LEFTS)
                    right = _child(starts, cache.is_lifted, live, block, copies, job.tasks[task, RIGHT], row + _RIGHTS)
                    join = Join(copy * starts[-1] + starts[slot], _size_of(cache.sizes, live, block, slot), left, right)
                    at = transition_row(transitions, slot, kind)
                    is_low = send(rows, classes, join, transitions.rows, at, data.states, products)
                    cache.is_lifted[copy, slot] = is_low | left.is_lifted | right.is_lifted
                    if cache.is_lifted[copy, slot]:
                        messages.lift(rows, cache.lifts, classes, join, is_low)
                one = _child(starts, cache.is_lifted, live, block, copies, a, _classes_row(live, block, a))
                two = _child(starts, cache.is_lifted, live, block, copies, b, _classes_row(live, block, b))
                three = _child(starts, cache.is_lifted, live, block, copies, c, _classes_row(live, block, c))
                are_lifted |= one.is_lifted + two.is_lifted + three.is_lifted > 0
                messages.add_kind(
                    sites, site_lifts, are_lifted, rows, cache.lifts, classes, (one, two, three), job.tops, kind, width
                )
            job.totals[block] = _total(data, job, cache, block)

    return prune
