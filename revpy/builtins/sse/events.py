"""Maps of cladogenetic events to their rates."""

from collections import Counter
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import element, length
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Vector
from revpy.phylo.sse.process import Speciation

EVENT_MAP = "CladogeneticSpeciationRateMatrix"


class EventMap(Speciation):
    def __str__(self) -> str:
        rows = (f"( {i} -> {j}, {k} ) = {rate:g}" for (i, j, k), rate in zip(self.events.tolist(), self.rates))
        return "\n".join(rows)


declare_class(EventMap, declare_type(EVENT_MAP))


@function(
    "fnCladogeneticSpeciationRateMatrix(cladogenetic_events: Integer[][], speciation_rates: RealPos[]"
    f", num_states: Natural) -> {EVENT_MAP}",
    traceable=True,
)
def event_map(events: list[list[int]], rates: Any, states: int) -> EventMap:
    """Speciation events for dnCDBDP, each [parent's state, one daughter's, the other's] counted from 0, with rates.

    [0, 0, 1] and [0, 1, 0] are the same event seen both ways, so their rates add up.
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


def _add_up(out: Vector, rates: Vector, sources: Ints, targets: Ints) -> None:
    for i in range(out.size):
        out[i] = 0.0
    for i in range(sources.size):
        out[targets[i]] += rates[sources[i]]


@function(f"{EVENT_MAP}.getEvents() -> Natural[][]", traceable=True)
def listed_events(speciation: EventMap) -> Any:
    """The triples of states, in ascending order."""
    return sorted(speciation.events.tolist())


@function(
    f"{EVENT_MAP}.getRate(ancestorState: Natural, childState1: Natural, childState2: Natural) -> RealPos",
    traceable=True,
)
def event_rate(speciation: EventMap, *states: int) -> Any:
    """The rate of one event, or 0 if it is not listed. States count from 0."""
    events, wanted = speciation.events.tolist(), fixed(list(states), "a state")
    if max(wanted) >= speciation.states:
        raise RevError(f"the states are 0 to {speciation.states - 1}, so there is no state {max(wanted)}")
    return element(speciation.rates, events.index(wanted) + 1) if wanted in events else 0.0


@function(f"{EVENT_MAP}.getSpeciationRateSumPerState() -> RealPos[]", traceable=True)
def total_rates(speciation: EventMap) -> Any:
    """The rate of all speciation in each state."""
    events: IntMatrix = speciation.events
    return array_step((speciation.states,), _add_up, speciation.rates, np.arange(len(events)), events[:, 0])
