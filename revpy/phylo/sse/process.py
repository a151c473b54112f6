"""The rates of a state-dependent process, laid out for the solver. Rows over states are padded with zeros."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import WIDTH, padded
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector

# Rows of `rates`. BIRTH is speciation that changes no state, and GROWTH is BIRTH - DEATH - FOSSIL.
BIRTH, DEATH, FOSSIL, GROWTH, ALL_BIRTHS, SAMPLING, ROOT = range(7)
# Rows of `shifts`: Q[i, j] = (i == j) * DIAGONAL[i] + EVEN[i] + shifts[COLUMNS + j, i].
DIAGONAL, EVEN, COLUMNS = range(3)
# Entries of `pace`. FASTEST bounds every rate of change. Once survival is below NEGLIGIBLE, the partial likelihoods
# change at rates within SPREAD of CENTRE.
FASTEST, NEGLIGIBLE, CENTRE, SPREAD = range(4)

_NEGLECTED_BIRTHS = 1e-11


class Speciation(NamedTuple):
    """Cladogenetic events: rows of a parent's state and its two daughters', each with a rate."""

    events: IntMatrix
    rates: Any
    states: int

    @classmethod
    def inherited(cls, rates: Any, states: int) -> "Speciation":
        return cls(np.repeat(np.arange(states), 3).reshape(-1, 3), rates, states)


class Process(NamedTuple):
    states: int
    rates: Matrix
    shifts: Matrix
    links: IntMatrix  # for each block of states: how many of the COLUMNS are not zero there, then which
    shift_rate: float  # multiplies Q
    unseen_shift_rate: float  # the same, in lineages that leave no samples
    events: IntMatrix  # those that change a state
    event_rates: Vector
    pace: Vector
    single_events: int  # the first so many are summed one by one, and the rest through `buds`
    buds: Matrix  # like `shifts`: buds[COLUMNS + k, i] is the rate of i -> (i, k)
    bud_links: IntMatrix


def process_of(
    speciation: Speciation, by_state: tuple[Any, Any, Any, Any], q: Any, shift_rates: tuple[Any, Any], age: Any
) -> Process:
    """`by_state` is extinction, fossil sampling, sampling at the present and root frequencies, or one for all."""
    events, event_rates, states = speciation
    width = padded(states)
    rates = array_step((7, width), _rates_by_state, states, events, event_rates, *by_state)
    shifts = array_step((COLUMNS + states, width), _split_generator, q)
    links = array_step((width // WIDTH, 1 + states), _find_links, shifts)
    # An event and its mirror image count as one.
    merged, groups = np.unique(np.column_stack([events[:, 0], np.sort(events[:, 1:])]), axis=0, return_inverse=True)
    order = np.argsort(_is_budding(merged), kind="stable")
    merged, groups = merged[order], np.argsort(order)[groups]
    changing = (merged != merged[:, :1]).any(axis=1)
    places = np.where(changing, changing.cumsum() - 1, -1)[groups.ravel()]
    changes = array_step((int(changing.sum()),), add_up, event_rates, places) if changing.any() else np.zeros(0)
    pace = array_step((4,), _find_pace, states, rates, shifts, shift_rates[0], age)
    singles, buds, bud_links = _buds_of(merged[changing], changes, states)
    return Process(
        states, rates, shifts, links, *shift_rates, merged[changing], changes, pace, singles, buds, bud_links
    )


def _is_budding(events: IntMatrix) -> Any:
    """Whether one daughter keeps the parent's state."""
    return (events[:, 1:] == events[:, :1]).any(axis=1)


def _buds_of(events: IntMatrix, rates: Any, states: int) -> tuple[int, Any, IntMatrix]:
    """The budding events come last. A few are quicker one by one."""
    budding, width = _is_budding(events), padded(states)
    if budding.sum() < WIDTH:
        return len(events), np.zeros((0, width)), np.zeros((0, 1 + states), np.int64)
    shape, parents = (COLUMNS + states, width), events[:, 0]
    places = np.where(budding, (COLUMNS + events[:, 1:].sum(axis=1) - parents) * width + parents, -1)
    links = array_step((width // WIDTH, 1 + states), _find_links, array_step(shape, add_up, budding * 1.0, places))
    return int((~budding).sum()), array_step(shape, add_up, rates, places), links


def _rates_by_state(
    out: Matrix, states: int, events: IntMatrix, births: Vector, death: Vector, fossil: Vector, rho: Vector, pi: Vector
) -> None:
    for i in range(states):
        out[BIRTH, i] = out[ALL_BIRTHS, i] = 0.0
    for event in range(births.size):
        i = events[event, 0]
        out[ALL_BIRTHS, i] += births[event]
        if events[event, 1] == i and events[event, 2] == i:
            out[BIRTH, i] += births[event]
    for i in range(states):
        out[DEATH, i], out[FOSSIL, i] = death[min(i, death.size - 1)], fossil[min(i, fossil.size - 1)]
        out[SAMPLING, i], out[ROOT, i] = rho[min(i, rho.size - 1)], pi[min(i, pi.size - 1)]
        out[GROWTH, i] = out[BIRTH, i] - out[DEATH, i] - out[FOSSIL, i]


def _split_generator(out: Matrix, q: Matrix) -> None:
    """What all shifts have in common costs one sum over the states. Under equal rates nothing else is left."""
    states = q.shape[0]
    even = q[0, 1] if states > 1 else 0.0
    for i in range(states):
        for j in range(states):
            if i != j:
                even = min(even, q[i, j])
    for i in range(states):
        leaving = 0.0
        for j in range(states):
            out[COLUMNS + j, i] = 0.0 if i == j else q[i, j] - even
            leaving += 0.0 if i == j else q[i, j]
        out[DIAGONAL, i], out[EVEN, i] = -leaving - even, even


def _find_links(out: IntMatrix, shifts: Matrix) -> None:
    for block in range(out.shape[0]):
        count = 0
        for j in range(out.shape[1] - 1):
            out[block, 1 + j] = 0
            for i in range(block * WIDTH, (block + 1) * WIDTH):
                if shifts[COLUMNS + j, i] != 0:
                    count += 1
                    out[block, count] = j
                    break
        out[block, 0] = count


def add_up(out: Vector, values: Vector, places: Ints) -> None:
    """Sum the values by their places in `out`, leaving out those with a place below 0."""
    for i in range(out.size):
        out[i] = 0.0
    for i in range(values.size):
        if places[i] >= 0:
            out[places[i]] += values[i]


def _find_pace(out: Vector, states: int, rates: Matrix, shifts: Matrix, shift_rate: float, age: float) -> None:
    fastest = most_births = most_changes = everything = 0.0
    lowest, highest, declining = math.inf, -math.inf, True
    for i in range(states):
        leaving = -shift_rate * (shifts[DIAGONAL, i] + shifts[EVEN, i])
        births, changing = rates[ALL_BIRTHS, i], rates[ALL_BIRTHS, i] - rates[BIRTH, i]
        own = rates[GROWTH, i] - leaving - changing
        lowest, highest = min(lowest, own), max(highest, own)
        bound = births + rates[DEATH, i] + rates[FOSSIL, i] + leaving + changing
        fastest, everything = max(fastest, bound), everything + bound
        most_births, most_changes = max(most_births, births), max(most_changes, leaving + 2 * changing)
        declining = declining and births <= rates[DEATH, i] and rates[FOSSIL, i] == 0
    out[FASTEST] = math.nan if math.isnan(everything) else fastest
    out[NEGLIGIBLE] = _NEGLECTED_BIRTHS / (1 + most_births * age) if declining else -1.0
    out[CENTRE], out[SPREAD] = (lowest + highest) / 2, (highest - lowest) / 2 + most_changes
