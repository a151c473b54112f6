"""Moves on trees that use the data or the rates, or that need no step size for each branch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import bactrian
from revpy.builtins.moves.targets import reals
from revpy.builtins.tree_moves.targets import Target
from revpy.builtins.tree_moves.times import TREE
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, ancestors
from revpy.kernels.maths import exp, log, random_index, sqrt
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import IntMatrix, Matrix, Rng, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.proposals import guided
from revpy.phylo.proposals.walking import Moving, inner_node

PENALTY = 0.3
_NUDGES, _NUDGE = 16, 1 + 7e-16


def _characters(target: Target) -> Iterator[tuple[Matrix, IntMatrix]]:
    for variable in target.context.lowering.densities:
        data = variable.value if variable.clamped else None
        if isinstance(data, DiscreteData) and target.variable in ancestors([variable]):
            with suppress(RevError):  # they may be data for only some of the tips
                yield tip_codes(target.state.frame.example, data, len(data.alphabet.states), False)


def guided_proposal(context: MoveContext, tree: Node, penalty: float, keeps_lengths: bool = False) -> Proposal:
    target = Target(context, tree)
    state = target.state
    tips, words = guided.packed_sites(list(_characters(target)), state.tip_count)
    rows = np.pad(tips, ((0, 2 * state.node_count + 2 - len(tips)), (0, 0)))
    keeps_lengths |= not target.family.has_times
    mode = guided.DRAW_AGE if target.timed else guided.KEEP_LENGTHS if keeps_lengths else guided.SHARE_LENGTHS
    writes = [state.parents] + [state.times] * (mode != guided.KEEP_LENGTHS)
    operands = Scratch(rows.shape, rows, "int64"), words, penalty, mode, Scratch(state.node_count)
    return target.at_inner_node(target.proposal(guided.guided_regraft, writes, *operands))


@move(f"mvGuidedSPR(tree: Tree<stochastic>, penalty: RealPos = {PENALTY})")
def guided_spr(context: MoveContext, tree: Node, penalty: float) -> Proposal:
    """Cut off a subtree and join it to another branch, which is chosen with weight exp(-penalty x parsimony score).

    The score is that of the discrete characters clamped on the tree. The joint gets a uniform place on the branch, so
    the tree keeps its length or, with a clock, its other ages. The root stays, so add mvNNI.

    > moves.append(mvGuidedSPR(psi, weight=5))
    """
    if not penalty < math.inf:
        raise RevError("mvGuidedSPR needs a finite penalty")
    return guided_proposal(context, tree, penalty)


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


def _constant_distance(tree: Moving, rng: Rng, sigma: float, values: Vector) -> float:
    """`values` are the ages and then the rates."""
    node, ages, rates = inner_node(tree, rng), tree.root_age, values[tree.times.size :]
    left, right = tree.children[node, 0], tree.children[node, 1]
    old, top, bottom = ages[node], ages[tree.parents[node]], max(ages[left], ages[right])
    new = bottom + (top - bottom) / (1 + (top - old) / (old - bottom) * exp(sigma * bactrian(rng)))
    if not (bottom < new < top and bottom < old < top):
        return -math.inf
    own = rates[node] * (top - old)
    first, second = rates[left] * (old - ages[left]), rates[right] * (old - ages[right])
    # If the products are kept to the last bit, no likelihood is computed. Some age within rounding usually keeps them.
    for _ in range(_NUDGES):
        new *= _NUDGE
        up, down, across = top - new, new - ages[left], new - ages[right]
        rates[node], rates[left], rates[right] = own / up, first / down, second / across
        if rates[node] * up == own and rates[left] * down == first and rates[right] * across == second:
            break
    values[node] = new
    stretch = (old - ages[left]) / (new - ages[left]) * (old - ages[right]) / (new - ages[right])
    return log(stretch * (new - bottom) / (old - bottom)) if new < top else -math.inf


def constant_distance_proposal(context: MoveContext, tree: Node, rates: Sequence[Node], sigma: float) -> Proposal:
    """`rates` are the parts of one vector."""
    target, step = Target(context, tree), Tuning("sigma", sigma, highest=5)
    own, branches = context.block([v for node in rates for v in reals(context, node)]), target.state.root
    if (size := sum(slot.size for slot in own.slots)) != branches:
        raise target.refusal(f"it has {branches} branches, but there are {size} rates")
    block = Block([target.state.times, *own.slots], own.guards)
    operands = (target.moving, CHAIN_RNG, step.cell, block.operand)
    return target.at_inner_node(Proposal(_constant_distance, operands, block, step))


@move(f"mvConstantDistance({TREE}, rates: RealPos[]<node>, sigma: RealPos = 1.0)", target_rate=0.3, learns=True)
def constant_distance(context: MoveContext, tree: Node, rates: Node, sigma: float) -> Proposal:
    """Move a node between its older child and its parent, by a step of about sigma on the logit scale.

    Its three branches get rates that keep rate x time (Zhang and Drummond 2020). If these are the branchRates of
    dnPhyloCTMC themselves, the likelihood is rarely computed again, and so the move is cheap.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > moves.append(mvConstantDistance(psi, branch_rates, weight=10))
    """
    return constant_distance_proposal(context, tree, [rates], sigma)
