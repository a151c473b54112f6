"""Prune one block of patterns. Blocks share nothing that they write, so threads may take them in any order."""

from functools import cache
from typing import NamedTuple

import numpy as np

from revpy.kernels.crew import claim
from revpy.kernels.types import IntMatrix, Ints, Kernel, Matrix, ShortMatrix, Shorts, Vector
from revpy.phylo.alignments import messages
from revpy.phylo.alignments.branches import Transitions, transition_row
from revpy.phylo.alignments.messages import Child, Join
from revpy.phylo.alignments.repeats import classify
from revpy.phylo.alignments.shapes import LEFT, RIGHT, SLOT

NO_CHILD = -1  # in the task of a tip
# Bits of `live`: which copy of a slot's messages is live, and which of its classes.
_MESSAGES, _CLASSES = 1, 2
_OF_PATTERNS, _FIRSTS, _ONES = range(3)  # the last lies in a tip's spare copy


class Data(NamedTuple):
    """Every block has the same size; the last is filled up with missing data."""

    codes: ShortMatrix  # (block, tip) x pattern; the last tip is the blank
    runs: IntMatrix  # block x pattern: at the first of a run of patterns with the same count, its end
    counts: Matrix  # block x pattern
    constant: ShortMatrix  # block x pattern: which set of states every tip allows
    starts: Ints  # of each slot's rows within a copy, and then the size of a copy
    marks: Ints  # random bits for each tip, whose exclusive or stands for a set of tips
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
    is_lifted: Ints  # by (block, kind, copy, slot), and then a 0 for the table
    classes: ShortMatrix  # (block, slot, copy, part) x pattern
    sizes: IntMatrix  # (block, copy) x slot: the number of classes
    marks: IntMatrix  # (block, copy) x slot: the tips that the classes are for
    pairs: ShortMatrix  # block x pair of classes
    products: Matrix  # (block, 4) x state
    site_lifts: IntMatrix
    terms: Matrix  # block x pattern


class Place(NamedTuple):
    """Where a slot's live messages lie, for the first kind of site."""

    start: int
    classes: int
    flag: int  # in `is_lifted`
    by_kind: int  # 0 for the table, which serves every kind


def _classes_row(live: IntMatrix, block: int, slot: int) -> int:
    return int(2 * (2 * (block * live.shape[1] + slot) + (live[block, slot] >> 1)))


def _live_in(table: IntMatrix, live: IntMatrix, block: int, slot: int) -> int:
    return int(table[2 * block + (live[block, slot] >> 1), slot])


def _load_tip(data: Data, cache: Cache, block: int, slot: int) -> None:
    """A tip's class is its code. It joins that row of the table and the row of ones, which its spare copy lists."""
    tips = data.marks.size - 1
    row, source = _classes_row(cache.live, block, slot), block * (tips + 1) + min(slot, tips)
    cache.sizes[2 * block, slot], cache.marks[2 * block, slot] = data.code_count, data.marks[min(slot, tips)]
    for place in range(data.codes.shape[1]):
        cache.classes[row + _OF_PATTERNS, place] = data.codes[source, place]
        cache.classes[row + _FIRSTS, place], cache.classes[row + _ONES, place] = place, data.states


def _regroup(data: Data, cache: Cache, block: int, slot: int, left: int, right: int) -> None:
    live, classes = cache.live, cache.classes
    mark = _live_in(cache.marks, live, block, left) ^ _live_in(cache.marks, live, block, right)
    if mark != _live_in(cache.marks, live, block, slot) or not _live_in(cache.sizes, live, block, slot):
        lefts, rights = _live_in(cache.sizes, live, block, left), _live_in(cache.sizes, live, block, right)
        live[block, slot] ^= _CLASSES
        row, copy = _classes_row(live, block, slot), 2 * block + (live[block, slot] >> 1)
        cache.marks[copy, slot] = mark
        cache.sizes[copy, slot] = classify(
            classes[row + _OF_PATTERNS],
            classes[row + _FIRSTS],
            classes[_classes_row(live, block, left)],
            classes[_classes_row(live, block, right)],
            rights * ((lefts * rights <= cache.pairs.shape[1]) & (max(lefts, rights) < classes.shape[1])),
            cache.pairs[block],
        )


def _place(starts: Ints, live: IntMatrix, block: int, kinds: int, slot: int) -> Place:
    copy = 2 * block * kinds + (live[block, slot] & _MESSAGES)
    return Place(copy * starts[-1] + starts[slot], _classes_row(live, block, slot), copy * live.shape[1] + slot, 1)


def _of_kind(place: Place, kind: int, rows: int, slots: int, is_lifted: Ints) -> Child:
    """`rows` and `slots` are how far apart successive kinds lie."""
    step = kind * place.by_kind
    return Child(place.start + step * rows, place.classes, is_lifted[np.uint64(place.flag + step * slots)])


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
        live, is_lifted, width = cache.live, cache.is_lifted, 4 if has_few_states else rows.shape[1]
        apart, slots = 2 * starts[-1], 2 * live.shape[1]
        while True:
            block = claim(job.counters)
            if block >= job.totals.size:
                return
            products = cache.products[4 * block :]
            for task in range(job.counters[1]):
                slot, left, right = job.tasks[task, SLOT], job.tasks[task, LEFT], job.tasks[task, RIGHT]
                live[block, slot] ^= _MESSAGES
                if left == NO_CHILD:
                    if not cache.sizes[2 * block, slot]:
                        _load_tip(data, cache, block, slot)
                    row = _classes_row(live, block, slot)
                    never = is_lifted.size - 1
                    one, two = Place(0, row + _FIRSTS, never, 0), Place(0, row + _ONES, never, 0)
                else:
                    _regroup(data, cache, block, slot, left, right)
                    one, two = _place(starts, live, block, kinds, left), _place(starts, live, block, kinds, right)
                own, size = _place(starts, live, block, kinds, slot), _live_in(cache.sizes, live, block, slot)
                at = transition_row(transitions, slot, 0)
                for kind in range(kinds):
                    a, b = _of_kind(one, kind, apart, slots, is_lifted), _of_kind(two, kind, apart, slots, is_lifted)
                    join = Join(own.start + kind * apart, size, own.classes + _FIRSTS, a, b)
                    is_low = send(rows, classes, join, transitions.rows, at + kind * width, data.states, products)
                    may_be = is_low | a.is_lifted | b.is_lifted
                    is_lifted[np.uint64(own.flag + kind * slots)] = may_be != 0 and messages.lift(
                        rows, cache.lifts, classes, join, is_low
                    )
            sites, site_lifts, are_lifted = job.sites[block], cache.site_lifts[block], False
            for pattern in range(sites.size):
                sites[pattern], site_lifts[pattern] = job.still[0], 0
            for pattern in range(sites.size if job.still.size > 1 else 0):
                sites[pattern] = job.still[data.constant[block, pattern]]
            one, two = (
                _place(starts, live, block, kinds, job.joins[-1, LEFT]),
                _place(starts, live, block, kinds, job.joins[-1, RIGHT]),
            )
            own = _place(starts, live, block, kinds, job.joins[-1, SLOT])
            for kind in range(kinds):
                a, b = _of_kind(one, kind, apart, slots, is_lifted), _of_kind(two, kind, apart, slots, is_lifted)
                c = _of_kind(own, kind, apart, slots, is_lifted)
                are_lifted |= a.is_lifted + b.is_lifted + c.is_lifted > 0
                messages.add_kind(
                    cache.terms if are_lifted else job.sites, block, rows, classes, (a, b, c), job.tops[kind:], width
                )
                if are_lifted:
                    messages.add_lifted(sites, site_lifts, cache.terms[block], cache.lifts, classes, (a, b, c))
            job.totals[block] = _total(data, job, cache, block)

    return prune
