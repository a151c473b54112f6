"""A tree that is one of a sample."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import revpy.builtins.trees.traces  # noqa: F401 (declares the types)
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.moves.declaring import move
from revpy.engine.moves import ALWAYS_ACCEPT, Block, MoveContext, Proposal
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.graph.nodes import Node
from revpy.kernels.maths import random_index
from revpy.kernels.operands import CHAIN_RNG, Slot
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Rng, Vector
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_tips_numbered
from revpy.phylo.tree_trace import TreeTrace


class Choice(NamedTuple):
    place: Any  # among the trees after the burn-in, from 0


def _member(trace: TreeTrace, place: int) -> Tree:
    return with_tips_numbered(trace.tree(trace.burnin + place), trace.catalogue.first.tips_by_key)


@lru_cache(maxsize=4)
def _tables(trace: TreeTrace) -> tuple[LiveTree, IntMatrix, Matrix]:
    """The tree with the largest polytomy, which sets the size of a chain's arrays; all the parents; all the times."""
    parents, times, widest = [], [], (0, 0)
    for place in range(len(trace.kept)):
        live = LiveTree.of(_member(trace, place))
        parents.append(live.parents)
        times.append(live.times)
        widest = max(widest, (np.bincount(live.parents[:-1]).max(), -place))
    if len(sizes := sorted(set(map(len, parents)))) > 1:
        raise RevError(
            f"a chain needs trees with equally many nodes, but those of {trace.name} have {sizes[0]} to {sizes[-1]}; "
            "resolve their polytomies"
        )
    return LiveTree.of(_member(trace, -widest[1])), np.array(parents), np.array(times)


def _parents_of(out: Ints, table: IntMatrix, place: int) -> None:
    for node in range(out.size):
        out[node] = table[place, node]


def _times_of(out: Vector, table: Matrix, place: int) -> None:
    for node in range(out.size):
        out[node] = table[place, node]


@distribution("dnEmpiricalTree(trace/TraceTree: TraceTree, density: Trace = NULL) ~ Tree")
class EmpiricalTree(Family):
    """Each tree of a trace after its burn-in, with equal probability. Tips are numbered as in the first tree.

    `density` is refused: the sample already follows the density that it was drawn from.

    > sampled ~ dnEmpiricalTree(treeTrace([tree, tree], burnin=0))
    > moves.append(mvEmpiricalTree(sampled))
    """

    follows_parameters = True
    how_to_move = "; use mvEmpiricalTree"

    def check(self, trace: TreeTrace, density: Any) -> None:
        if density is not None:
            raise RevError("dnEmpiricalTree() gives all trees the same probability; leave out 'density'")
        if not fixed(trace, "the trace").kept:
            raise RevError(f"{trace.name} has no trees after its burn-in")

    def draw(self, rng: Rng, *parameters: Any) -> Choice:
        return Choice(random_index(rng, len(parameters[0].kept)))

    def log_density(self, state: Choice, *parameters: Any) -> float:
        return 0.0 - math.log(len(parameters[0].kept))

    def state_of(self, value: Tree, *parameters: Any) -> Choice:
        trace: TreeTrace = parameters[0]
        topology, lengths = trace.catalogue.topology_of(value), np.sort(value.lengths[:-1])
        for place, sample in enumerate(trace.kept):
            if sample.topology == topology and np.allclose(np.sort(sample.lengths[:-1]), lengths, 1e-9, 0):
                return Choice(place)
        raise RevError(f"the tree is not among those of {trace.name} after its burn-in")

    def value_of(self, state: Choice, *parameters: Any) -> Any:
        if not isinstance(state.place, Slot):
            return _member(parameters[0], int(state.place))
        example, parents, times = _tables(parameters[0])
        shape = (example.node_count,)
        return LiveTree(
            example.frame,
            array_step(shape, _parents_of, parents, state.place),
            array_step(shape, _times_of, times, state.place),
        )


def _choose(place: Vector, rng: Rng, count: int, ratio: float) -> float:
    place[0] = random_index(rng, count)
    return ratio


@move("mvEmpiricalTree(tree: Tree<stochastic>, metropolisHastings: Bool = TRUE)")
def empirical_tree(context: MoveContext, tree: Node, weighs: bool) -> Proposal:
    """Propose any tree of a dnEmpiricalTree. With metropolisHastings=FALSE it is taken whatever the data say.

    The chain then visits the trees evenly, and no longer samples the posterior of the model as written.

    > sampled ~ dnEmpiricalTree(treeTrace([tree, tree], burnin=0))
    > moves.append(mvEmpiricalTree(sampled))
    """
    (variable,) = context.variables(tree)
    family, (trace, *_) = variable.distribution
    if not isinstance(family, EmpiricalTree):
        raise RevError(f"mvEmpiricalTree needs a tree drawn from dnEmpiricalTree, and {variable.describe()} is not")
    place = context.state(variable).place
    return Proposal(_choose, (place, CHAIN_RNG, len(trace.kept), 0.0 if weighs else ALWAYS_ACCEPT), Block([place]))
