"""Moves that change a tree's ages or branch lengths."""

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import MULTIPLIER
from revpy.builtins.tree_moves.targets import Target
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.phylo.proposals import times


@move("mvBranchLengthScale(tree: BranchLengthTree<stochastic>, delta: RealPos = 1.0)", target_rate=0.234)
def branch_length_scale(context: MoveContext, tree: Node, delta: float) -> Proposal:
    """Multiply the length of one branch by exp(delta (u - 1/2)), with u uniform.

    > moves.append(mvBranchLengthScale(phylogeny, weight=10))
    """
    return Target(context, tree).proposal(times.scale_branch, step=Tuning("delta", delta, **MULTIPLIER))


@move("mvNodeTimeSlideUniform(tree: TimeTree<stochastic>)")
def node_time_uniform(context: MoveContext, tree: Node) -> Proposal:
    """Draw the age of an internal node, not the root, uniformly between its older child and its parent.

    > moves.append(mvNodeTimeSlideUniform(psi, weight=10))
    """
    return Target(context, tree).inner_proposal(times.redraw_age)


@move("mvSubtreeScale(tree: TimeTree<stochastic>)")
def subtree_scale(context: MoveContext, tree: Node) -> Proposal:
    """Draw a node's age uniformly between its oldest tip and its parent, and scale the splits below it in step.

    > moves.append(mvSubtreeScale(psi, weight=2))
    """
    return Target(context, tree).inner_proposal(times.scale_subtree)
