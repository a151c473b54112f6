"""The dispersal-extinction-cladogenesis model of geographic ranges. A range is a set of areas."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.ranges.events import CLADO_PROBS
from revpy.builtins.registry import function
from revpy.errors import RevError, listing
from revpy.kernels.operands import shape_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.character_recoding import ordered_ranges
from revpy.phylo.markov.cladogenesis import Cladogenesis
from revpy.phylo.markov.epochs import RangeMatrix
from revpy.phylo.markov.generators import balance_rows, clear

Range = frozenset[int]
_MOST_RANGES = 4096
_EVENT_TYPES = {"subset_sympatry": "s", "allopatry": "a", "full_sympatry": "f", "jump_dispersal": "j"}


def listed_ranges(areas: int, largest: int) -> tuple[Range, ...]:
    """In the order of the states, as formatDiscreteCharacterData() has them. A `largest` of 0 is no limit."""
    largest = min(largest or areas, areas)
    count = areas if areas > _MOST_RANGES else sum(math.comb(areas, size) for size in range(largest + 1))
    if count > _MOST_RANGES:
        raise RevError(f"{areas} areas have more than {_MOST_RANGES} ranges of up to {largest}; lower 'maxRangeSize'")
    return tuple(map(frozenset, islice(ordered_ranges(areas, True), count)))


def check_square(label: str, table: Any, areas: int) -> None:
    rows = set(map(length, table)) if isinstance(table, list) else set(shape_of(table)[1:])
    if length(table) != areas or rows != {areas}:
        raise RevError(f"'{label}' must have {areas or 'some'} rows of {areas or 'as many'} numbers, one for each area")


@lru_cache(maxsize=4)
def _changes(ranges: tuple[Range, ...], areas: int, may_vanish: bool) -> IntMatrix:
    """Rows of a range, the next one, the area that is gained or lost, an area of the range, and the range's size."""
    states = {found: state for state, found in enumerate(ranges) if found or may_vanish}
    rows = [
        (state, states[found ^ {area}], area, source, len(found))
        for state, found in enumerate(ranges)
        for area in range(areas)
        if found ^ {area} in states
        for source in found
    ]
    return np.array(rows, np.int64).reshape(-1, 5)


def _range_rates(q: Matrix, changes: IntMatrix, gains: Matrix, losses: Matrix, sizes: Vector) -> None:
    clear(q)
    for row in range(changes.shape[0]):
        old, new, area, source = changes[row, 0], changes[row, 1], changes[row, 2], changes[row, 3]
        factor = sizes[changes[row, 4] - 1] * sizes.size if sizes.size else 1.0
        q[old, new] += factor * (gains[source, area] if new > old else losses[source, area])
    balance_rows(q)


@function(
    "fnDECRateMatrix(dispersalRates: RealPos[][], extirpationRates: RealPos[][], rangeSize: Simplex = NULL"
    ', nullRange: String = "CondSurv" {CondSurv|Exclude|Include}, maxRangeSize: Natural = 0) -> DECRateMatrix',
    traceable=True,
)
def rate_matrix(gains: Any, losses: Any, sizes: Any, null_range: str, largest: int) -> RangeMatrix:
    """The rates at which a range gains and loses areas. They are not rescaled.

    Area j is gained at the sum of dispersalRates[i][j] over the areas i of the range, and lost at the same sum of
    extirpationRates[i][j], which is usually 0 off its diagonal. With rangeSize, all rates out of a range of k of the n
    areas are multiplied by n x rangeSize[k]. The states are the ranges of up to maxRangeSize areas, or all if that is
    0, in the order of formatDiscreteCharacterData(); state 0 is the empty range.

    With nullRange="Include" the last area can be lost like any other, and with "Exclude" it cannot. With "CondSurv"
    it can, but each branch is conditioned on not ending in the empty range; under fnEpoch(), each part of a branch.

    > fnDECRateMatrix([[0, rate], [rate, 0]], [[0.1, 0], [0, 0.1]])
    """
    areas = length(gains)
    check_square("dispersalRates", gains, areas)
    check_square("extirpationRates", losses, areas)
    if sizes is not None and length(sizes) != areas:
        raise RevError(f"'rangeSize' has {length(sizes)} elements, but there are {areas} areas")
    ranges = listed_ranges(areas, fixed(largest, "'maxRangeSize'"))
    changes = _changes(ranges, areas, fixed(null_range, "'nullRange'") != "Exclude")
    q = array_step((len(ranges),) * 2, _range_rates, changes, gains, losses, np.zeros(0) if sizes is None else sizes)
    return RangeMatrix(q, null_range == "CondSurv", areas)


def _is_connected(found: Range, graph: Any) -> bool:
    """Whether all areas of a range can be reached from one of them, within the range."""
    for start in found:
        reached = [start]
        for area in reached:
            reached += [other for other in found if other not in reached and graph[area][other] > 0]
        if len(reached) == len(found):
            return True
    return False


def daughters(parent: Range, areas: int, wide: bool, may_part: bool) -> Iterator[tuple[str, Range, Range]]:
    """Each way to split with its type, in one order of the daughters or in both."""
    yield "s" if len(parent) == 1 else "f", parent, parent
    for area in range(areas):
        if parent != {area}:
            yield "s" if area in parent else "j", parent, frozenset([area])
    for size in range(1, len(parent) if wide else min(2, len(parent))) if may_part else ():
        for part in map(frozenset, combinations(parent, size)):
            yield "a", part, parent - part


@lru_cache(maxsize=4)
def _events(
    ranges: tuple[Range, ...], types: tuple[str, ...], wide: bool, by_class: bool, links: Any, bonds: Any
) -> tuple[IntMatrix, Ints, Vector]:
    """The ordered events; the place of each one's type, and its share of that type's probability."""
    states, areas = {found: state for state, found in enumerate(ranges)}, len(frozenset().union(*ranges))
    kinds = {}
    for parent in ranges[1:]:
        if links and not _is_connected(parent, links):
            continue
        for kind, one, other in daughters(parent, areas, wide, not (bonds and _is_connected(parent, bonds))):
            if kind in types or (len(parent) == 1 and kind == "s"):
                kinds[states[parent], states[one], states[other]] = kind
                kinds[states[parent], states[other], states[one]] = kind
    counts = Counter((event[0], kind) for event, kind in kinds.items())
    shares = [(kind in types) / (counts[event[0], kind] if by_class else 1) for event, kind in kinds.items()]
    places = [types.index(kind) if kind in types else 0 for kind in kinds.values()]
    return np.array(list(kinds), np.int64), np.array(places, np.int64), np.array(shares)


def _weigh(out: Vector, values: Vector, places: Ints, shares: Vector) -> None:
    for i in range(out.size):
        out[i] = values[places[i]] * shares[i]


def _graph(label: str, given: Any, areas: int) -> Any:
    if not fixed(given, f"'{label}'"):
        return None
    check_square(label, given, areas)
    return tuple(map(tuple, given))


@function(
    "fnDECCladoProbs|fnCladoProbs(eventProbs: Simplex, numCharacters: Natural, maxRangeSize: Natural = 0"
    ', probType: String = "pattern" {pattern|class}, widespreadAllopatry: Bool = FALSE, eventTypes: String[]'
    f", connectivityGraph: RealPos[][] = NULL, vicarianceGraph: RealPos[][] = NULL) -> {CLADO_PROBS}",
    traceable=True,
)
def split_probabilities(
    chances: Any, areas: int, largest: int, weighting: str, wide: bool, names: list[str], links: Any, bonds: Any
) -> Cladogenesis:
    """How a range of numCharacters areas is inherited at speciation. Each of the eventTypes has one of the eventProbs.

    In "s" (subset_sympatry) one daughter has the whole range and the other one of its areas; this includes the copying
    of a single area. In "a" (allopatry) they divide it, and one has a single area unless widespreadAllopatry. In "f"
    (full_sympatry) both have the whole of a wide range. In "j" (jump_dispersal) one has it, and the other a new area.

    With probType="pattern" every event weighs as much as its type, and with "class" the events of a type share that
    weight. The weights of each range are then scaled to sum to 1. A single area that has no other event is copied.

    Areas i and j are joined in a graph if element [i][j] is above 0. Only a range that is connected in
    connectivityGraph can split, and only one that is not connected in vicarianceGraph can split in allopatry.

    > fnDECCladoProbs(simplex(1, 1), numCharacters=2, eventTypes=["s", "a"])
    """
    fixed([areas, largest, weighting, wide, names], "each argument but 'eventProbs'")
    types = tuple(_EVENT_TYPES.get(name, name) for name in names)
    if len(set(types) & set(_EVENT_TYPES.values())) != len(types):
        known = ", ".join(f'"{letter}" ({name})' for name, letter in _EVENT_TYPES.items())
        raise RevError(f"'eventTypes' may have each of {known} once, but has {listing(names)}")
    if length(chances) != len(types):
        raise RevError(f"there are {len(types)} 'eventTypes', but {length(chances)} 'eventProbs'")
    if areas < 1:
        raise RevError("'numCharacters' is the number of areas, and must be at least 1")
    ranges = listed_ranges(areas, largest)
    graphs = _graph("connectivityGraph", links, areas), _graph("vicarianceGraph", bonds, areas)
    events, places, shares = _events(ranges, types, wide, weighting == "class", *graphs)
    return Cladogenesis.in_proportion(events, array_step(shares.shape, _weigh, chances, places, shares), len(ranges))


def _binary_ranges(areas: int) -> tuple[Range, ...]:
    return tuple(sorted(listed_ranges(areas, 0), key=lambda found: sum(1 << area for area in found)))


def on_diagonal(out: Matrix, values: Vector) -> None:
    for i in range(values.size):
        for j in range(values.size):
            out[i, j] = values[i] if i == j else 0.0


@function(
    "fnDECRates(dispersalRates: RealPos[][], extinctionRates: RealPos[], maxRangeSize: Natural = NULL) -> RealPos[]",
    traceable=True,
)
def listed_rates(gains: Any, losses: Any, largest: int | None) -> Any:
    """The rates between all ranges, row by row without the diagonal, for fnFreeK().

    Here a range's state is its binary number, with the first area as the lowest digit. That is not the order of
    formatDiscreteCharacterData() and fnDECCladoProbs(). A range of maxRangeSize areas or more gains none.

    > fnFreeK(fnDECRates([[0, 1], [2, 0]], [0.1, 0.2]), rescaled=FALSE)
    """
    areas = length(losses)
    check_square("dispersalRates", gains, areas)
    changes, n = _changes(_binary_ranges(areas), areas, True), 2**areas
    if (limit := fixed(largest, "'maxRangeSize'")) is not None:
        changes = changes[(changes[:, 1] < changes[:, 0]) | (changes[:, 4] < limit)]
    q = array_step((n, n), _range_rates, changes, gains, array_step((areas, areas), on_diagonal, losses), np.zeros(0))
    places = np.flatnonzero(~np.eye(n, dtype=bool))
    return array_step(places.shape, _weigh, q, places, np.ones(places.size))


def _by_size(out: Vector, weights: Vector, of_sizes: Vector, sizes: Ints) -> None:
    total = out[0] = 0.0
    for state in range(1, out.size):
        out[state] = weights[state] * of_sizes[sizes[state] - 1]
        total += out[state]
    for state in range(out.size):
        out[state] = out[state] / total if total > 0 else math.nan


@function("fnDECRoot(rootFreqs: RealPos[], rangeSize: Simplex = NULL) -> Simplex", traceable=True)
def root_frequencies(weights: Any, of_sizes: Any) -> Any:
    """Frequencies in proportion to rootFreqs, times rangeSize[k] for a range of k areas, and 0 for the empty range.

    The ranges are in the binary order of fnDECRates().

    > fnDECRoot([1, 1, 1, 1], simplex(3, 1))
    """
    areas = length(weights).bit_length() - 1
    if areas < 1 or length(weights) != 2**areas:
        raise RevError(f"'rootFreqs' needs an element for each range, so 2, 4, 8, ..., but has {length(weights)}")
    if of_sizes is not None and length(of_sizes) != areas:
        raise RevError(f"'rangeSize' has {length(of_sizes)} elements, but there are {areas} areas")
    sizes = np.array(list(map(len, _binary_ranges(areas))))
    return array_step(sizes.shape, _by_size, weights, np.ones(areas) if of_sizes is None else of_sizes, sizes)
