"""Probabilities of change at speciation, for dnPhyloCTMCClado."""

from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import guarded
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.ranges.generators import OLDEST_FIRST, check_epochs
from revpy.builtins.registry import function
from revpy.builtins.sse.events import EVENT_MAP, EventMap, chromosome_map, event_map
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.markov.cladogenesis import Cladogenesis, EpochCladogenesis, on_common_events

CLADO_PROBS = "CladogeneticProbabilityMatrix"
_TYPE = declare_type(CLADO_PROBS)
declare_class(Cladogenesis, _TYPE)
declare_class(EpochCladogenesis, _TYPE)


@function(f"{EVENT_MAP}.getCladogeneticProbabilityMatrix() -> {CLADO_PROBS}", traceable=True)
def probabilities_of(speciation: EventMap) -> Cladogenesis:
    """Each event's share of the speciation rate of its parent's state.

    > event_map.getCladogeneticProbabilityMatrix()
    """
    return Cladogenesis.in_proportion(*speciation)


@function(
    "fnCladogeneticProbabilityMatrix(cladogenetic_events: Integer[][], probabilities: RealPos[], num_states: Natural)"
    f" -> {CLADO_PROBS}",
    traceable=True,
)
def listed_probabilities(events: list[list[int]], weights: Any, states: int) -> Cladogenesis:
    """Events at speciation, each [parent's state, one daughter's, the other's] counted from 0, with probabilities.

    Those of each parent's state are scaled to sum to 1. A state that has no event cannot split. [0, 0, 1] and
    [0, 1, 0] are the same event seen both ways, so their probabilities add up.

    > fnCladogeneticProbabilityMatrix([[0, 0, 0], [1, 1, 1], [1, 0, 1]], [1, 0.8, 0.2], 2)
    """
    if length(weights) != length(events):
        raise RevError(f"there are {length(events)} cladogenetic events, but {length(weights)} probabilities")
    return probabilities_of(event_map(events, weights, states))


@function(f"fnChromosomesCladoProbs(eventProbs: Simplex, maxChromosomes: Natural) -> {CLADO_PROBS}", traceable=True)
def chromosome_probabilities(chances: Any, most: int) -> Cladogenesis:
    """Events at speciation for chromosome counts from 0 to maxChromosomes, in which one daughter's count may change.

    The five probabilities are those of no change, fission (+1), fusion (-1), polyploidy (x 2) and demi-polyploidy
    (x 1.5, rounded either way). Those that are possible from a count are scaled to sum to 1.

    > fnChromosomesCladoProbs(simplex(10, 1, 1, 1, 0), 3)
    """
    if length(chances) != 5 or fixed(most, "'maxChromosomes'") < 1:
        raise RevError("fnChromosomesCladoProbs() needs five probabilities, and maxChromosomes of 1 or more")
    return probabilities_of(chromosome_map(chances, None, most))


def check_layers(name: str, layers: list[Any]) -> None:
    if any(isinstance(layer, EpochCladogenesis) for layer in layers):
        raise RevError(f"{name}() cannot take a vector of results of fnEpochCladoProbs()")
    if len({layer.states for layer in layers}) != 1:
        raise RevError(f"{name}() needs one set of cladogenetic probabilities or more, all for one number of states")


def _mix(out: Vector, chances: Matrix, weights: Vector) -> None:
    for event in range(out.size):
        out[event] = 0.0
        for layer in range(weights.size):
            out[event] += weights[layer] * chances[layer, event]


@function(
    f"fnMixtureCladoProbs(cladogeneticProbabilities: {CLADO_PROBS}[], mixtureWeights: Simplex) -> {CLADO_PROBS}",
    traceable=True,
)
def mixed_probabilities(layers: list[Cladogenesis], weights: Any) -> Cladogenesis:
    """The weighted mean of several sets of probabilities: each split picks one of the sets for itself.

    > fnMixtureCladoProbs([clado_probs, fnDECCladoProbs(simplex(1), 2, eventTypes=["f"])], simplex(3, 1))
    """
    check_layers("fnMixtureCladoProbs", layers)
    if length(weights) != len(layers):
        raise RevError(f"there are {len(layers)} sets of probabilities, but {length(weights)} 'mixtureWeights'")
    events, chances = on_common_events(layers, ordered=True)
    return Cladogenesis(events, array_step((len(events),), _mix, chances, weights), layers[0].states)


@guarded(
    f"fnEpochCladoProbs(cladogeneticProbabilities: {CLADO_PROBS}[], times: RealPos[]) -> {CLADO_PROBS}", [OLDEST_FIRST]
)
def epoch_probabilities(layers: list[Cladogenesis], ends: Any) -> EpochCladogenesis:
    """Probabilities that depend on the age of the split. As in fnEpoch(), times[i] is the age at which epoch i ends.

    > fnEpochCladoProbs([clado_probs, fnDECCladoProbs(simplex(1), 2, eventTypes=["f"])], [1.5, 0])
    """
    check_layers("fnEpochCladoProbs", layers)
    check_epochs("fnEpochCladoProbs", len(layers), ends)
    return EpochCladogenesis(layers, ends)
