"""Maps of cladogenetic events to their rates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import element, length
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.language.variables import check_size
from revpy.phylo.sse.process import Speciation, add_up

EVENT_MAP = "CladogeneticSpeciationRateMatrix"
# A parent's state, that of the daughter which may differ, the kind of change, and its share of that kind's rate.
Change = tuple[int, int, int, float]


class EventMap(Speciation):
    def __str__(self) -> str:
        rows = (f"( {i} -> {j}, {k} ) = {rate:g}" for (i, j, k), rate in zip(self.events.tolist(), self.rates))
        return "[ " + ", ".join(rows) + " ]"


declare_class(EventMap, declare_type(EVENT_MAP))


@function(
    "fnCladogeneticSpeciationRateMatrix(cladogenetic_events: Integer[][], speciation_rates: RealPos[]"
    f", num_states: Natural) -> {EVENT_MAP}",
    traceable=True,
)
def event_map(events: list[list[int]], rates: Any, states: int) -> EventMap:
    """Speciation events for dnCDBDP, each [parent's state, one daughter's, the other's] counted from 0, with rates.

    [0, 0, 1] and [0, 1, 0] are the same event seen both ways, so their rates add up.

    > fnCladogeneticSpeciationRateMatrix([[0, 0, 0], [1, 1, 1], [1, 0, 1]], [0.3, 0.4, 0.1], 2)
    """
    events, states = fixed(events, "cladogenetic_events"), fixed(states, "num_states")
    if not events or length(rates) != len(events):
        raise RevError(f"there are {len(events)} cladogenetic events, but {length(rates)} speciation rates")
    for event in events:
        if len(event) != 3 or not all(0 <= state < states for state in event):
            raise RevError(f"a cladogenetic event is three states from 0 to {states - 1}, not {event}")
    for triple, count in Counter(map(tuple, events)).items():
        if count > 1:
            raise RevError(f"the cladogenetic event {list(triple)} is listed {count} times")
    return EventMap(np.array(events, np.int64), rates, states)


def _chromosome_events(most: int, zero: int = 0, polyploid_zero: int = 0) -> Iterator[Change]:
    """`zero` is the state of the parents' count 0, and `polyploid_zero` that of daughters with a multiplied count."""
    for count in range(1, most + 1):
        changes = [(count, 0, 1.0), (count + 1, 1, 1.0), (count - 1, 2, 1.0), (2 * count, 3, 1.0)]
        if count > 1 and 1.5 * count <= most:
            changes += [(count + count // 2, 4, 0.5), (count + (count + 1) // 2, 4, 0.5)]
        for new, kind, share in changes:
            if 1 <= new <= most:
                yield zero + count, (zero if kind < 3 else polyploid_zero) + new, kind, share


def _multiplied(out: Vector, rates: Vector, multipliers: Vector) -> None:
    for event in range(out.size):
        out[event] = rates[event % rates.size] * (1.0 if event < rates.size else multipliers[event // rates.size - 1])


def with_hidden_copies(first: EventMap, multipliers: Any) -> EventMap:
    """Each multiplier adds a copy of the states and events, with all rates scaled by it."""
    if multipliers is None or not length(multipliers):
        return first
    copies = 1 + length(multipliers)
    events = np.concatenate([first.events + copy * first.states for copy in range(copies)])
    return EventMap(events, array_step((len(events),), _multiplied, first.rates, multipliers), copies * first.states)


def _mix_rates(out: Vector, shares: Matrix, rates: Vector) -> None:
    for event in range(out.size):
        out[event] = 0.0
        for kind in range(rates.size):
            out[event] += shares[event, kind] * rates[kind]


def _budding_map(changes: Iterable[Change], rates: Any, states: int) -> EventMap:
    shares: dict[tuple[int, int, int], Vector] = defaultdict(lambda: np.zeros(length(rates)))
    for parent, changed, kind, share in changes:
        for event in (parent, parent, changed), (parent, changed, parent):
            shares[event][kind] += share / 2
    mixed = array_step((len(shares),), _mix_rates, np.array(list(shares.values())), rates)
    return EventMap(np.array(list(shares)), mixed, states)


@function(
    "fnChromosomesCladoEventsBD(speciation_rates: RealPos[], rate_multipliers: RealPos[] = NULL"
    f", max_chromosomes: Natural) -> {EVENT_MAP}",
    traceable=True,
)
def chromosome_map(rates: Any, multipliers: Any, most: int) -> EventMap:
    """Speciation events for chromosome counts from 0 to max_chromosomes, in which one daughter's count may change.

    The five rates are those of no change, fission (+1), fusion (-1), polyploidy (x 2) and demi-polyploidy (x 1.5,
    rounded either way). Each multiplier adds a hidden copy of the states, with all rates scaled by it.

    > fnChromosomesCladoEventsBD([0.3, 0.02, 0.02, 0.01, 0], rate_multipliers=[2], max_chromosomes=3)
    """
    if length(rates) != 5 or fixed(most, "max_chromosomes") < 1:
        raise RevError("fnChromosomesCladoEventsBD() needs five speciation rates, and max_chromosomes of 1 or more")
    check_size(most)
    return with_hidden_copies(_budding_map(_chromosome_events(most), rates, most + 1), multipliers)


@function(
    f"fnChromosomesCladoEventsBD(speciation_rates: RealPos[], max_chromosomes: Natural) -> {EVENT_MAP}", traceable=True
)
def plain_chromosome_map(rates: Any, most: int) -> EventMap:
    """The same without hidden states.

    > fnChromosomesCladoEventsBD([0.3, 0.02, 0.02, 0.01, 0], 4)
    """
    return chromosome_map(rates, None, most)


@function(
    f"fnChromosomesPloidyCladoEventsBD(speciation_rates: RealPos[], max_chromosomes: Natural) -> {EVENT_MAP}",
    traceable=True,
)
def ploidy_map(rates: Any, most: int) -> EventMap:
    """fnChromosomesCladoEventsBD() for the states of fnChromosomesPloidy(): five rates for diploids, then five more.

    The daughter whose count is multiplied is a polyploid. Every other keeps its parent's ploidy.

    > fnChromosomesPloidyCladoEventsBD([0.3, 0, 0, 0.01, 0, 0.2, 0.02, 0.02, 0, 0], 2)
    """
    if length(rates) != 10 or fixed(most, "max_chromosomes") < 1:
        raise RevError("fnChromosomesPloidyCladoEventsBD() needs ten rates, and max_chromosomes of 1 or more")
    check_size(most)
    polyploids = [(i, j, kind + 5, share) for i, j, kind, share in _chromosome_events(most, most + 1, most + 1)]
    return _budding_map([*_chromosome_events(most, 0, most + 1), *polyploids], rates, 2 * (most + 1))


@function(f"{EVENT_MAP}.getEvents() -> Natural[][]", traceable=True)
def listed_events(speciation: EventMap) -> Any:
    """The triples of states, in ascending order.

    > event_map.getEvents()
    """
    return sorted(speciation.events.tolist())


@function(
    f"{EVENT_MAP}.getRate(ancestorState: Natural, childState1: Natural, childState2: Natural) -> RealPos",
    traceable=True,
)
def event_rate(speciation: EventMap, *states: int) -> Any:
    """The rate of one event, or 0 if it is not listed. States count from 0.

    > event_map.getRate(1, 0, 1)
    """
    events, wanted = speciation.events.tolist(), fixed(list(states), "a state")
    if max(wanted) >= speciation.states:
        raise RevError(f"the states are 0 to {speciation.states - 1}, so there is no state {max(wanted)}")
    return element(speciation.rates, events.index(wanted) + 1) if wanted in events else 0.0


@function(f"{EVENT_MAP}.getSpeciationRateSumPerState() -> RealPos[]", traceable=True)
def total_rates(speciation: EventMap) -> Any:
    """The rate of all speciation in each state.

    > event_map.getSpeciationRateSumPerState()
    """
    return array_step((speciation.states,), add_up, speciation.rates, speciation.events[:, 0])
