"""The likelihood of an alignment as one step, which computes again only the paths from what changed to the root."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.crew import CREW, NO_CREW, share
from revpy.kernels.lanes import padded
from revpy.kernels.operands import Bound, Scratch, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Draw, IntMatrix, Ints, Kernel, Matrix, Vector, heavy
from revpy.phylo.alignments.blocks import NO_CHILD, Cache, Data, Job, pruner
from revpy.phylo.alignments.branches import Branches, Rates, fill_four, fill_many, find_stale, new_branches, note_change
from revpy.phylo.alignments.messages import LONGEST_RUN
from revpy.phylo.alignments.powers import width_for
from revpy.phylo.alignments.repeats import MOST_PAIRS
from revpy.phylo.alignments.shapes import LEFT, RIGHT, SLOT, joins_of, slot_count
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.markov.patterns import Patterns

_LARGEST_BLOCK = 2048  # patterns of up to four states
_WORK_FOR_A_THREAD = 1_000_000  # products; fewer take no longer than waking it


class Roots(NamedTuple):
    weights: Vector  # of the kinds of site
    frequencies: Matrix  # a row for each kind, or for each group of successive kinds
    invariable: Vector  # by state: the probability that a site is an invariable one in that state


class Frame(NamedTuple):
    table: Vector  # code x state, flattened
    constant_sets: Matrix  # set x state
    rows: Matrix  # the cache's, which start with the table
    seen_table: Vector
    seen_children: IntMatrix
    stale: Ints
    crew: Ints
    tips: int
    observed: int  # the number of patterns before those that are only for conditioning


def _list_tasks(frame: Frame, job: Job, blank: int) -> None:
    """Every join is written down, and counted only if it is stale. Unsigned indices need no check of their sign."""
    stale, seen, tasks, count = frame.stale, frame.seen_children, job.tasks, np.uint64(0)
    all_tips = note_change(frame.seen_table, frame.table, 0, frame.table.size)
    for tip in range(frame.tips + 1):
        slot = np.uint64(tip if tip < frame.tips else blank)
        if all_tips | stale[slot]:
            tasks[count, SLOT], tasks[count, LEFT], tasks[count, RIGHT], stale[slot] = slot, NO_CHILD, NO_CHILD, 1
            count += np.uint64(1)
    for row in range(job.joins.shape[0] - 1):
        slot, left, right = np.uint64(job.joins[row, SLOT]), job.joins[row, LEFT], job.joins[row, RIGHT]
        is_relinked = (seen[slot, 0] != left) | (seen[slot, 1] != right)
        stale[slot] |= is_relinked | stale[np.uint64(left)] | stale[np.uint64(right)]
        tasks[count, SLOT], tasks[count, LEFT], tasks[count, RIGHT] = slot, left, right
        seen[slot, 0], seen[slot, 1], count = left, right, count + np.uint64(stale[slot])
    job.counters[0], job.counters[1] = 0, count


def _prune(out: Vector, frame: Frame, rates: Rates, roots: Roots, job: Job, prune: Draw) -> None:
    n, kinds, size = rates.states, roots.weights.size, job.sites.shape[1]
    _list_tasks(frame, job, rates.sources.shape[1])
    for code in range(frame.table.size // n):
        for i in range(n):
            frame.rows[code, i] = frame.table[code * n + i]
    for kind in range(kinds):
        frequencies = roots.frequencies[kind * roots.frequencies.shape[0] // kinds]
        for i in range(n):
            job.tops[kind, i] = roots.weights[kind] * frequencies[i]
    for which in range(job.still.size):
        job.still[which] = 0.0
        for i in range(n):
            job.still[which] += frame.constant_sets[which, i] * roots.invariable[i]
    work = (job.counters[1] + 1) * kinds * job.sites.size * n * job.tops.shape[1]
    share(prune, frame.crew, min(work // _WORK_FOR_A_THREAD, job.totals.size - 1))
    out[0] = 0.0
    for block in range(job.totals.size):
        out[0] += job.totals[block]
    for place in range(1, out.size):
        pattern = frame.observed + place - 1
        out[place] = job.sites[pattern // size, pattern % size]


@cache
def _evaluator(has_few_states: bool) -> Kernel:
    fill = fill_four if has_few_states else fill_many

    @heavy
    def evaluate(out: Vector, frame: Frame, rates: Rates, roots: Roots, b: Branches, job: Job, prune: Draw) -> None:
        find_stale(frame.stale, b, rates)
        fill(frame.stale, b, rates)
        _prune(out, frame, rates, roots, job, prune)

    return evaluate


def _in_blocks(values: Any, blocks: int, size: int, fill: float) -> Any:
    """The first axis becomes block x pattern."""
    filled = np.full((blocks * size, *values.shape[1:]), fill, values.dtype)
    filled[: len(values)] = values
    return filled.reshape(blocks, size, *values.shape[1:])


def _run_ends(counts: Matrix) -> IntMatrix:
    ends = np.zeros(counts.shape, np.int64)
    for own, row in zip(ends, counts):
        starts = np.union1d(np.flatnonzero(np.diff(row)) + 1, np.arange(0, row.size, LONGEST_RUN))
        own[starts] = [*starts[1:], row.size]
    return ends


def _arrange(patterns: Patterns, slots: int, blank: int, has_invariable: bool) -> tuple[Data, Matrix]:
    (count, tips), (codes, n) = patterns.codes.shape, patterns.table.shape
    blocks = -(-count // (_LARGEST_BLOCK if n <= 4 else _LARGEST_BLOCK // 4))
    size = -(-max(codes, -(-count // blocks)) // 4) * 4  # the root takes four patterns at a time
    by_tip = np.full((blocks, tips + 1, size), n, np.uint16)
    by_tip[:, :tips] = _in_blocks(patterns.codes, blocks, size, n).transpose(0, 2, 1)
    sets, constant = patterns.constant_sets() if has_invariable else (np.zeros((1, n)), np.zeros(count, int))
    counts = _in_blocks(patterns.counts, blocks, size, 0)
    heights = np.full(slots, padded(size))
    heights[:tips] = heights[blank] = padded(codes)
    starts = np.cumsum([padded(codes), *heights])  # the table comes first
    arrays = by_tip.reshape(-1, size), _run_ends(counts), counts, _in_blocks(constant, blocks, size, 0), starts
    marks = np.random.default_rng(0).integers(1 << 63, size=tips + 1)
    return Data(*arrays, marks, n, codes), sets


def _new_cache(data: Data, kinds: int) -> Any:
    (blocks, size), slots, width = data.counts.shape, data.starts.size - 1, width_for(data.states)
    copies = 2 * blocks * kinds
    rows = copies * int(data.starts[-1])
    return Cache._make(
        [
            Scratch((blocks, slots), dtype="int64", restored=True),
            Scratch((rows, width)),
            Scratch(rows, dtype="uint16"),
            Scratch(copies * slots + 1, dtype="int64"),
            Scratch((blocks * slots * 4, size), dtype="uint16"),
            *(Scratch((2 * blocks, slots), dtype="int64") for _ in range(2)),
            Scratch((blocks, min(MOST_PAIRS, size**2)), dtype="uint16"),
            Scratch((4 * blocks, width)),
            Scratch((blocks, size), dtype="int64"),
            Scratch((blocks, size)),
        ]
    )


def summed_sites(tree: LiveTree, patterns: Patterns, table: Any, rates: Rates, roots: Roots) -> Any:
    """The log likelihood of the observed patterns, and then the probability of each of the others, as a step.

    `table` stands in for that of the patterns, and may change.
    """
    slots, kinds, blank, n = slot_count(tree), size_of(roots.weights), tree.node_count - 1, rates.states
    has_invariable = not isinstance(roots.invariable, np.ndarray) or bool(roots.invariable.any())
    data, sets = _arrange(patterns, slots, blank, has_invariable)
    blocks, observed = len(data.counts), patterns.counts.size
    seen = Scratch(size_of(table), math.nan, restored=True), Scratch((slots, 2), -1, "int64", True)
    branches, kept = new_branches(rates, slots), _new_cache(data, kinds)
    crew = CREW if blocks > 1 else NO_CREW
    frame = Frame._make([table, sets, kept.rows, *seen, Scratch(slots, dtype="int64"), crew, tree.tip_count, observed])
    lists = Scratch((slots, 3), dtype="int64"), Scratch(2, dtype="int64"), joins_of(tree)
    job = Job._make([*lists, *map(Scratch, [(kinds, width_for(n)), (len(sets),), (blocks,), data.counts.shape])])
    prune = Bound(pruner(n <= 4), (data, job, kept, branches.transitions))
    shape = (1 + len(patterns.codes) - observed,)
    return array_step(shape, _evaluator(n <= 4), frame, rates, roots, branches, job, prune)
