"""The ancestral values that a distribution of tip data integrates out, as a variable and as a monitor."""

from typing import Any

import numpy as np

from revpy.builtins.core.vectors import items
from revpy.builtins.distributions.traits import TraitFamily
from revpy.builtins.monitors.columns import Columns
from revpy.builtins.monitors.files import file_monitor
from revpy.builtins.registry import procedure
from revpy.engine.lowering import Lowering
from revpy.errors import RevError
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import NATURAL, REAL, vector_of
from revpy.kernels.operands import CHAIN_RNG, Slot
from revpy.kernels.steps import array_step
from revpy.kernels.types import Rng, Vector
from revpy.language.interpreter import Interpreter
from revpy.language.variables import Follow
from revpy.phylo.characters import ContinuousData


def _shape(data: ContinuousData, distribution: Distribution) -> tuple[int, int]:
    return len(data.included_characters), _family(distribution).tree_of(*distribution.parameters).node_count


def _family(distribution: Distribution) -> TraitFamily:
    if not isinstance(distribution.family, TraitFamily):
        raise RevError(f"{distribution.family.name} has no ancestral values of continuous traits")
    return distribution.family


def _at_nodes(data: ContinuousData, distribution: Distribution, noise: Any) -> Any:
    return _family(distribution).at_nodes(data, noise, *distribution.parameters)


def _means(data: ContinuousData, distribution: Distribution, site: int) -> Any:
    shape = _shape(data, distribution)
    if not 1 <= site <= shape[0]:
        raise RevError(f"there is no character {site}: the data have {shape[0]}, numbered from 1")
    row = items(_at_nodes(data, distribution, np.zeros(shape)))[site - 1]
    return row if isinstance(row, Slot) else np.ravel(row).tolist()


@procedure("ContinuousCharacterData<stochastic>.ancestralMeans(site: Natural = 1) -> Real[]")
def ancestral_means(_: Interpreter, variable: Stochastic, site: int) -> Node:
    """The mean of one character at each node, given the tips and the parameters: the tips first, the root last.

    Under := it follows the parameters, so that its average over a run is the posterior mean.

    > ancestors := brownian.ancestralMeans()
    """
    operation = Follow("ancestralMeans", _means, lambda *_: vector_of(REAL))
    return operation.node(variable, variable.parents[0], Node(site, NATURAL))


def _standard_normals(out: Vector, rng: Rng) -> None:
    for i in range(out.size):
        out[i] = rng.standard_normal()


@file_monitor("mnAncestralTraits(...: ContinuousCharacterData<stochastic>)")
def ancestral_columns(lowering: Lowering, variables: list[Node], digits: int) -> list[Columns]:
    """Log a joint draw of each character at each node, given the tips and the parameters, as X[character][node].

    > monitors.append(mnAncestralTraits(brownian, filename="output/ancestors.log"))
    """
    if not variables:
        raise RevError("mnAncestralTraits() needs the variable that is clamped to the traits")
    columns = []
    for node in variables:
        source = lowering.operand(node.parents[0]) if isinstance(node, Stochastic) else None
        if not isinstance(source, Distribution) or not isinstance(source.family, TraitFamily):
            raise RevError(f"mnAncestralTraits() needs traits on a fixed tree, and {node.describe()} is not that")
        shape = _shape(node.value, source)
        draws = _at_nodes(node.value, source, array_step(shape, _standard_normals, CHAIN_RNG))
        names = [f"{node.name}[{trait + 1}][{number + 1}]" for trait, number in np.ndindex(shape)]
        columns.append(Columns(names, [draws], f"%.{digits}g"))
    return columns
