"""New data for the clamped variables of a model, given values for the free ones."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import TreePrior
from revpy.errors import RevError
from revpy.graph.distribution import Distribution
from revpy.graph.model import Model
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic
from revpy.graph.types import caster
from revpy.kernels.types import Rng
from revpy.phylo.character_recoding import absent_cells
from revpy.phylo.characters import ContinuousData
from revpy.phylo.histories.values import AugmentedData


class Replicator:
    """It works on values alone, so a sample need not be a possible state of its prior after rounding."""

    def __init__(self, model: Model) -> None:
        self.data = [node for node in model.stochastic() if node.clamped]
        if not self.data:
            raise RevError("the model has no clamped variable, so there are no data to simulate")
        needed: set[Node] = set(self.data)
        for node in reversed(model.nodes):
            if node in needed and not _is_free(node):
                needed.update(parent for parent in node.parents if parent.random)
        self.parameters = [node for node in model.stochastic() if node in needed and not node.clamped]
        self._computed = [node for node in model.nodes if node in needed and not _is_free(node)]

    def feeding_data(self) -> list[Stochastic]:
        """The clamped variables on which others directly depend."""
        parents = {parent for node in self._computed for parent in node.parents}
        return [node for node in self.data if node in parents]

    def draw(self, rng: Rng, parameters: Mapping[Node, Any]) -> dict[Stochastic, Any]:
        """Data that depend on other data follow their new values."""
        values = dict(parameters)
        for node in self._computed:
            parents = node.complete() if isinstance(node, Collection) else node.parents
            given = [values[parent] if parent.random else parent.value for parent in parents]
            try:
                if isinstance(node, Deterministic):
                    values[node] = node.operation.compute(given)
                    continue
                value = _replica(rng, node, given[0]) if isinstance(node, Stochastic) else given
            except RevError as error:
                error.position = error.position or node.position
                raise
            cast = caster(node.type)
            values[node] = cast(value) if cast else value
        return {node: values[node] for node in self.data}


def _is_free(node: Node) -> bool:
    return isinstance(node, Stochastic) and not node.clamped


def _replica(rng: Rng, node: Stochastic, distribution: Distribution) -> Any:
    family, parameters = distribution
    if isinstance(innermost(distribution).family, TreePrior):
        if (tree := family.faithful_draw(rng, *parameters)) is None:
            raise RevError(f"there is no exact way to simulate {node.describe()} from this {family.name}")
        return distribution.value_of(tree)
    if isinstance(node.value, ContinuousData):
        return _measurements(rng, node.value, distribution)
    value = distribution.value_of(family.draw_like(rng, node.state, *parameters))
    if isinstance(value, AugmentedData):  # whose draws show the end of every history
        absent = absent_cells(node.value, value.names, value.alphabet)
        return replace(value, cells=value.alphabet.compact(np.where(absent, absent, value.cells)))
    return value


def _measurements(rng: Rng, observed: ContinuousData, distribution: Distribution) -> ContinuousData:
    """As many traits as were observed, missing in the same places.

    Where the parameters leave the number of traits open, these are independent and alike, so draws can be joined.
    """
    cells, first = observed.included_cells(), distribution.value_of(distribution.draw(rng))
    count = cells.shape[1]
    more = (distribution.value_of(distribution.draw(rng)) for _ in range(math.ceil(count / first.cells.shape[1]) - 1))
    values = np.hstack([first.cells, *(data.cells for data in more)])[:, :count]
    for row, name in zip(values, first.names):
        if observed.has_taxon(name):
            row[np.isnan(observed.cells[observed.row_of(name), observed.included_characters])] = np.nan
    return ContinuousData.from_values(first.names, values)
