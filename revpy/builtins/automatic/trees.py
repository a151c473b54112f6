"""Moves on trees that use the data or the rates, or that need no step size for each branch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from revpy.builtins.automatic.parts import distribution_of
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import bactrian
from revpy.builtins.moves.targets import reals
from revpy.builtins.tree_moves.reach import COLLAPSE, REDRAW_TIP, SLIDE_TIP, reach_of
from revpy.builtins.tree_moves.targets import Target
from revpy.builtins.tree_moves.times import TREE
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import TimeTreePrior
from revpy.engine.lowering import Lowering
from revpy.engine.moves import Block, Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic, ancestors
from revpy.kernels.maths import log, random_index, sqrt
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch
from revpy.kernels.types import IntMatrix, Matrix, Rng, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.proposals import distances, guided
from revpy.phylo.proposals.walking import Moving

_PENALTY = 0.3


def fossil_weights(lowering: Lowering, variable: Stochastic, scripted: Sequence[Move]) -> Iterator[tuple[str, float]]:
    """The moves for a time tree's fossils. Those whose ages a script's own moves leave alone stay fixed."""
    family, parameters = innermost(distribution_of(lowering, variable))
    assert isinstance(family, TimeTreePrior)
    reach = reach_of(lowering, variable, family.arguments(parameters), scripted)
    if reach.ancestors_change:
        yield COLLAPSE, len(reach.fossils) / 2
    if not scripted and reach.uncertain:
        yield from [(REDRAW_TIP, len(reach.uncertain) / 2), (SLIDE_TIP, len(reach.uncertain) / 4)]


def _characters(target: Target) -> Iterator[tuple[Matrix, IntMatrix]]:
    for variable in target.context.lowering.densities:
        data = variable.value if variable.clamped else None
        if isinstance(data, DiscreteData) and target.variable in ancestors([variable]):
            with suppress(RevError):  # they may be data for only some of the tips
                yield tip_codes(target.state.names, data, len(data.alphabet.states), False)


def guided_proposal(
    context: MoveContext, tree: Node, penalty: float = _PENALTY, keeps_lengths: bool = False
) -> Proposal:
    target = Target(context, tree)
    state = target.state
    tips, words = guided.packed_sites(list(_characters(target)), state.tip_count)
    rows = np.pad(tips, ((0, 2 * state.node_count + 2 - len(tips)), (0, 0)))
    keeps_lengths |= not target.family.has_times
    mode = guided.KEEP_LENGTHS if keeps_lengths else guided.SHARE_LENGTHS
    if target.timed:
        mode = guided.DRAW_AGE_OR_PIN if target.reach.ancestors_change else guided.DRAW_AGE
    writes = [state.parents] + [state.times] * (mode != guided.KEEP_LENGTHS)
    operands = Scratch(rows.shape, rows, "int64"), words, penalty, mode, Scratch(state.node_count)
    return target.at_inner_node(target.proposal(guided.guided_regraft, writes, *operands))


@move(f"mvGuidedSPR(tree: Tree<stochastic>, penalty: RealPos = {_PENALTY})")
def guided_spr(context: MoveContext, tree: Node, penalty: float) -> Proposal:
    """Cut off a subtree and join it to another branch, which is chosen with weight exp(-penalty x parsimony score).

    The score is that of the discrete characters clamped on the tree. The joint gets a uniform place on the branch, so
    the tree keeps its length or, with a clock, its other ages. The root stays, so add mvNNI. Beside
    mvCollapseExpandFossilBranch, a fossil at the joint can also become a sampled ancestor, or cease to be one.

    > moves.append(mvGuidedSPR(psi, weight=5))
    """
    if not penalty < math.inf:
        raise RevError("mvGuidedSPR needs a finite penalty")
    return guided_proposal(context, tree, penalty)


def _rates(target: Target, nodes: Sequence[Node]) -> Block:
    """The nodes are the parts of one vector."""
    block = target.context.block([variable for node in nodes for variable in reals(target.context, node)])
    if not target.timed:
        raise target.refusal("it has no ages, and so no use for rates")
    if (size := sum(slot.size for slot in block.slots)) != target.state.root:
        raise target.refusal(f"it has {target.state.root} branches, but there are {size} rates")
    return block


def interchange_proposal(context: MoveContext, tree: Node, rates: Sequence[Node]) -> Proposal:
    target = Target(context, tree)
    target.require_lengths()
    plain = target.rearranging(guided.across_short_branch, target.timed, Scratch(target.state.node_count))
    if not rates:
        return plain
    own = _rates(target, rates)
    block = Block([*own.slots, target.state.parents], own.guards)
    operands = (target.moving, CHAIN_RNG, Bound(plain.kernel, plain.operands), block.operand)
    return Proposal(distances.rearrange, operands, block)


@move("mvGuidedNNI(tree: Tree<stochastic>, rates: RealPos[]<node> = NULL)")
def guided_nni(context: MoveContext, tree: Node, rates: Node | None) -> Proposal:
    """Exchange two subtrees across an internal branch, most often a short one. No age or length changes.

    With `rates`, the stems of the two get rates that keep rate x time.

    > moves.append(mvGuidedNNI(psi, weight=5))
    """
    return interchange_proposal(context, tree, [rates] if rates else [])


def _slide_root_of_length(tree: Moving, rng: Rng, sigma: float) -> float:
    branch = random_index(rng, tree.times.size - 1)
    old = sqrt(tree.times[branch])
    new = abs(old + sigma * bactrian(rng))
    tree.times[branch] = new * new
    return log(new / old) if old > 0 else 0.0


@move("mvBranchLengthBactrian(tree: BranchLengthTree<stochastic>, sigma: RealPos = 0.1)", target_rate=0.3, learns=True)
def branch_length_bactrian(context: MoveContext, tree: Node, sigma: float) -> Proposal:
    """Add a step of about sigma, either way, to the square root of one branch's length.

    On that scale, long and short branches are about equally certain, and one step size suits all.

    > moves.append(mvBranchLengthBactrian(phylogeny, weight=10))
    """
    target = Target(context, tree)
    target.require_lengths()
    return target.proposal(_slide_root_of_length, [target.state.times], step=Tuning("sigma", sigma))


def _slide_node(tree: Moving, rng: Rng, sigma: float, values: Vector) -> float:
    return distances.slide_node(tree, rng, sigma * bactrian(rng), values)


def sliding_proposal(context: MoveContext, tree: Node, rates: Sequence[Node], sigma: float = 1.0) -> Proposal:
    target, step = Target(context, tree), Tuning("sigma", sigma, highest=5)
    own = _rates(target, rates)
    block = Block([target.state.times, *own.slots], own.guards)
    return Proposal(_slide_node, (target.moving, CHAIN_RNG, step.cell, block.operand), block, step)


@move(f"mvConstantDistance({TREE}, rates: RealPos[]<node>, sigma: RealPos = 1.0)", target_rate=0.3, learns=True)
def constant_distance(context: MoveContext, tree: Node, rates: Node, sigma: float) -> Proposal:
    """Move a node between its older child and its parent, by a step of about sigma on the logit scale.

    Its three branches get rates that keep rate x time (Zhang and Drummond 2020). If these are the branchRates of
    dnPhyloCTMC themselves, the likelihood is rarely computed again, and so the move is cheap. The root keeps its
    age, and passes some rate x time from one of its branches to the other.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > moves.append(mvConstantDistance(psi, branch_rates, weight=10))
    """
    return sliding_proposal(context, tree, [rates], sigma)
