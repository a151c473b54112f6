"""The stops of a sweep: the present, the nodes, the changes and the start, in order of age.

Each array here is a step of its own, so a chain works out again only those that a proposal changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.birth_death.nodes import AGE, ANCESTORS, SPLITS, TIPS
from revpy.phylo.birth_death.process import Process

# Rows of the table of stops, besides the counts of nodes. A span leads to the next stop, and is -1 after the last.
SPAN, INTERVAL, IS_CHANGE = 0, 4, 5
# Kinds of stop, besides those of a single node: TIPS, ANCESTORS and SPLITS.
EMPTY, SPECIAL = 0, 4


class Stops(NamedTuple):
    """The rates are those on the older side of each stop."""

    table: Matrix
    kinds: Ints
    birth: Vector
    death: Vector
    sampling: Vector
    removal: Vector


def _fill_table(out: Matrix, counts: Matrix, times: Vector, start: float) -> None:
    """Nodes at a change share its stop, and others have one each. There are no stops if the tree is impossible."""
    for column in range(out.shape[0]):
        for stop in range(out.shape[1]):
            out[column, stop] = -1.0 if column == SPAN else 0.0
    age, k, row, stop, is_change = 0.0, 0, 0, 0, True
    while True:
        change = times[k] if k < times.size and times[k] < start else math.inf
        out[INTERVAL, stop], out[IS_CHANGE, stop] = k, is_change
        if counts[row, AGE] == age and (change > age or stop == 0):
            for column in range(TIPS, SPLITS + 1):
                if is_change:
                    out[column, stop] = counts[row, column]
                    continue
                for _ in range(int(counts[row, column])):
                    out[column, stop], out[INTERVAL, stop], out[SPAN, stop] = 1, k, 0
                    stop += 1
            stop, row = stop - (not is_change), row + 1
        following = max(age, min(change, counts[row, AGE], start))
        out[SPAN, stop] = following - age
        if not (age < start and counts[row, AGE] >= age):
            break
        age, is_change, stop = following, change <= following, stop + 1
        k += is_change
    if not (start >= 0 and counts[row, AGE] == math.inf):
        out[SPAN, 0] = -1


def _intervals(out: Ints, table: Matrix) -> None:
    for stop in range(out.size):
        out[stop] = int(table[INTERVAL, stop])


def _node_kinds(out: Ints, table: Matrix) -> None:
    for stop in range(out.size):
        tips, ancestors, splits = table[TIPS, stop], table[ANCESTORS, stop], table[SPLITS, stop]
        kind = TIPS if tips else ANCESTORS if ancestors else SPLITS if splits else EMPTY
        out[stop] = SPECIAL if tips + ancestors + splits > 1 or table[SPAN, stop] < 0 else kind


def _with_events(out: Ints, kinds: Ints, table: Matrix, probabilities: Vector, first_interval: int) -> None:
    for stop in range(out.size):
        index = int(table[INTERVAL, stop]) - first_interval
        is_event = table[IS_CHANGE, stop] and 0 <= index < probabilities.size and probabilities[index] != 0
        out[stop] = SPECIAL if is_event else kinds[stop]


def _rates(out: Vector, intervals: Ints, rates: Vector) -> None:
    if rates.size == 1:
        for stop in range(out.size):
            out[stop] = rates[0]
    else:
        for stop in range(out.size):
            out[stop] = rates[np.uint64(intervals[stop])]


def stops_of(process: Process, counts: Any, start: Any) -> Stops:
    """From a tally of nodes. A node at the age of a change is in the older interval."""
    shape = (shape_of(counts)[0] + size_of(process.times) + 2,)
    table = array_step((6, *shape), _fill_table, counts, process.times, start)
    if not is_symbolic(table):  # the living tips share one stop, which leaves many unused
        shape = (int((table[SPAN] < 0).argmax()) + 1,)
        table = table[:, : shape[0]].copy()
    kinds, intervals = array_step(shape, _node_kinds, table), array_step(shape, _intervals, table)
    for chances, first_interval in ((process.event_sampling, 0), (process.bursts, 1), (process.mass_extinctions, 1)):
        if size_of(chances):
            kinds = array_step(shape, _with_events, kinds, table, chances, first_interval)
    rates = (process.birth, process.death, process.sampling, process.removal)
    return Stops(table, kinds, *(array_step(shape, _rates, intervals, rate) for rate in rates))
