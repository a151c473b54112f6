"""The probabilities of what becomes of a state when its lineage splits."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.operands import Scratch, size_of
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import IntMatrix, Ints, ShortMatrix, Vector
from revpy.phylo.markov.epochs import ages_of
from revpy.phylo.sse.process import add_up

NO_SPLIT = -1


class Cladogenesis(NamedTuple):
    """Rows of a parent's state and its two daughters', each with its probability given the parent's."""

    events: IntMatrix
    chances: Any
    states: int

    @classmethod
    def in_proportion(cls, events: IntMatrix, weights: Any, states: int) -> "Cladogenesis":
        return cls(events, array_step((len(events),), _normalise, events, weights, Scratch(states)), states)

    def __str__(self) -> str:
        rows = sorted(zip(self.events.tolist(), self.chances))
        return "[ " + ", ".join(f"( {i} -> {j}, {k} ) = {chance:g}" for (i, j, k), chance in rows) + " ]"


class EpochCladogenesis(NamedTuple):
    """From the oldest epoch to the youngest."""

    layers: list[Cladogenesis]
    ends: Any

    @property
    def states(self) -> int:
        return self.layers[0].states

    def __str__(self) -> str:
        return "\n".join(f"until age {end:g}: {layer}" for layer, end in zip(self.layers, self.ends))


def _normalise(out: Vector, events: IntMatrix, weights: Vector, totals: Vector) -> None:
    """If none of a state's events has any weight, both daughters inherit it, provided that this is listed."""
    for state in range(totals.size):
        totals[state] = 0.0
    for event in range(out.size):
        totals[events[event, 0]] += weights[event]
    for event in range(out.size):
        total, is_copy = totals[events[event, 0]], events[event, 0] == events[event, 1] == events[event, 2]
        out[event] = weights[event] / total if total != 0 else 1.0 if is_copy else 0.0


def on_common_events(layers: Sequence[Cladogenesis], ordered: bool) -> tuple[IntMatrix, Any]:
    """All the distinct events in ascending order, and layer x event of probabilities.

    Unless `ordered`, an event and its mirror image count as one.
    """
    listed = np.concatenate([layer.events for layer in layers])
    if not ordered:
        listed[:, 1:].sort()
    events, places = np.unique(listed, axis=0, return_inverse=True)
    own = np.split(places.ravel(), np.cumsum([len(layer.events) for layer in layers]))
    return events, gather([array_step((len(events),), add_up, layer.chances, at) for layer, at in zip(layers, own)])


class Splits(NamedTuple):
    """The events of each node of a tree. Either daughter is as likely as the other to get each of the two states."""

    firsts: Ints  # the first event of each parent's state, and then the number of events
    daughters: ShortMatrix
    chances: Vector  # layer x event, flattened
    layers: Ints  # by node; NO_SPLIT where the state is simply inherited


def _epochs_of_nodes(out: Ints, ages: Vector, ends: Vector) -> None:
    for node in range(out.size):
        out[node] = 0
        while out[node] < ends.size - 1 and ages[node] < ends[out[node]]:
            out[node] += 1


def _if_in_order(out: Vector, chances: Vector, ends: Vector) -> None:
    factor = 1.0
    for epoch in range(1, ends.size):
        factor = math.nan if ends[epoch] > ends[epoch - 1] else factor
    for event in range(out.size):
        out[event] = factor * chances[event]


def _skip_sampled_ancestors(out: Ints, layers: Ints, parents: Ints, ages: Vector, tips: int) -> None:
    for node in range(out.size):
        out[node] = layers[node]
    for tip in range(tips):
        if 0 < ages[tip] == ages[parents[tip]]:
            out[parents[tip]] = NO_SPLIT


def splits_on(tree: Any, given: Cladogenesis | EpochCladogenesis | list[Cladogenesis]) -> Splits:
    """A list has an element for each node, or for each that is not a tip."""
    nodes = tree.node_count
    if isinstance(given, EpochCladogenesis):
        parts, layers = given.layers, array_step((nodes,), _epochs_of_nodes, ages_of(tree), given.ends)
    else:
        parts = given if isinstance(given, list) else [given]
        layers = np.maximum(np.arange(nodes) - (nodes - len(parts)), 0)
    if tree.ages is not None:
        layers = array_step((nodes,), _skip_sampled_ancestors, layers, tree.parents, tree.ages, tree.tip_count)
    events, chances = on_common_events(parts, ordered=False)
    if isinstance(given, EpochCladogenesis):
        chances = array_step((size_of(chances),), _if_in_order, chances, given.ends)
    firsts = events[:, 0].searchsorted(np.arange(parts[0].states + 1))
    return Splits(firsts, events[:, 1:].astype(np.uint16), chances, layers)


def without_splits(splits: Splits) -> Splits:
    return splits._replace(layers=np.full(size_of(splits.layers), NO_SPLIT))
