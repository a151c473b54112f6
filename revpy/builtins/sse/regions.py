"""The rates of geographic state-dependent diversification (GeoSSE). A state is a range of one region or more."""

from functools import lru_cache
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.ranges.dec import check_square, daughters, listed_ranges, on_diagonal, rate_matrix
from revpy.builtins.registry import function
from revpy.builtins.sse.events import EVENT_MAP, EventMap, with_hidden_copies
from revpy.errors import RevError
from revpy.kernels.maths import divide, exp, log
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Matrix, Vector

_WITHIN, _BETWEEN = range(2)
_KINDS = {"s": _WITHIN, "a": _BETWEEN}
# Columns of a split: its kind, and whether the daughters differ. Then, for each region, which daughters have it.
_KIND, _IS_UNEVEN, _REGIONS = range(3)
_FIRST, _SECOND = 1, 2


def _without_first_state(out: Matrix, q: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[0]):
            out[i, j] = q[i + 1, j + 1]


@function(
    "fnBiogeographyRateMatrix(dispersalRates: RealPos[][], extirpationRates: RealPos[], maxRangeSize: Natural = 0)"
    " -> RateMatrix",
    traceable=True,
)
def range_changes(gains: Any, losses: Any, largest: int) -> Any:
    """fnDECRateMatrix() without the empty range, for dnCDBDP(): state 0 is the first region alone.

    A range of several regions loses region j at extirpationRates[j]. The loss of a last region is extinction, so
    give it in the extinctionRates of dnCDBDP().

    > fnBiogeographyRateMatrix([[0, rate], [rate, 0]], [0.1, 0.2])
    """
    regions = length(losses)
    check_square("dispersalRates", gains, regions)
    q = rate_matrix(gains, array_step((regions, regions), on_diagonal, losses), None, "Exclude", largest).q
    return array_step((length(q) - 1,) * 2, _without_first_state, q)


@lru_cache(maxsize=4)
def _splits(regions: int, largest: int, largest_part: int) -> tuple[IntMatrix, IntMatrix, int]:
    """The ordered events, a row of columns for each, and the number of states."""
    states, rows = {found: state for state, found in enumerate(listed_ranges(regions, largest)[1:])}, {}
    for parent, state in states.items():
        for kind, one, other in daughters(parent, regions, True, True):
            if kind in _KINDS and min(len(one), len(other)) <= (largest_part or regions):
                sides = [_FIRST * (region in one) + _SECOND * (region in other) for region in range(regions)]
                row = [_KINDS[kind], one != other, *sides]
                rows[state, states[one], states[other]] = rows[state, states[other], states[one]] = row
    return np.array(list(rows), np.int64), np.array(list(rows.values()), np.int64), len(states)


def _score(splits: IntMatrix, event: int, within: Vector, between: Matrix) -> float:
    resistance = 0.0
    for i in range(within.size):
        if splits[event, _REGIONS + i] == _FIRST + _SECOND:
            return float(within[i])
        for j in range(within.size if splits[event, _REGIONS + i] == _FIRST else 0):
            if splits[event, _REGIONS + j] == _SECOND:
                resistance += divide(2.0, between[i, j] + between[j, i])
    return divide(1.0, resistance)


def _split_rates(out: Vector, splits: IntMatrix, rates: Vector, within: Vector, between: Matrix, scaled: bool) -> None:
    for kind in range(rates.size):
        logs, count = 0.0, 0
        for event in range(out.size):
            if splits[event, _KIND] == kind:
                out[event] = _score(splits, event, within, between)
                if scaled and out[event] > 0:
                    logs, count = logs + log(out[event]), count + 1
        factor = rates[kind] * exp(-logs / max(count, 1))
        for event in range(out.size):
            if splits[event, _KIND] == kind:
                out[event] *= factor / (1 + splits[event, _IS_UNEVEN])


@function(
    "fnBiogeographyCladoEventsBD(speciation_rates: RealPos[], within_region_features: RealPos[] = NULL"
    ", between_region_features: RealPos[][] = NULL, rate_multipliers: RealPos[] = NULL, max_range_size: Natural = 0"
    f", max_subrange_split_size: Natural = 0, normalize_split_score: Bool = FALSE) -> {EVENT_MAP}",
    traceable=True,
)
def region_map(
    rates: Any, within: Any, between: Any, multipliers: Any, largest: int, largest_part: int, scaled: bool
) -> EventMap:
    """Speciation within a region and between regions, at two base rates, for the states of fnBiogeographyRateMatrix().

    Within region i, a new species arises beside its parent at the first rate times within_region_features[i]. A range
    splits in two at the second rate times 1 / sum(1 / b), over the pairs of regions that are parted, where b is the
    mean of the pair's two between_region_features. Features that are left out are 1. With normalize_split_score,
    the factors of each kind are divided by their geometric mean over the events.

    The smaller part of a split has at most max_subrange_split_size regions; 0 is no limit, as for max_range_size.
    Each multiplier adds a hidden copy of the states, with all rates scaled by it.

    > fnBiogeographyCladoEventsBD([0.3, 0.1], [1, 2], [[1, 1], [1, 1]])
    """
    if length(rates) != 2:
        raise RevError(f"'speciation_rates' needs 2 rates, within and between regions, but has {length(rates)}")
    regions = next((length(features) for features in (within, between) if features is not None), 0)
    if not regions:
        raise RevError("fnBiogeographyCladoEventsBD() needs 'within_region_features', with a number for each region")
    within = np.ones(regions) if within is None else within
    between = np.ones((regions, regions)) if between is None else between
    check_square("between_region_features", between, regions)
    events, splits, states = _splits(regions, *fixed([largest, largest_part], "a largest size"))
    split_rates = array_step((len(events),), _split_rates, splits, rates, within, between, scaled)
    return with_hidden_copies(EventMap(events, split_rates, states), multipliers)
