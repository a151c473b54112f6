"""Moves that change a tree's topology."""

from revpy.builtins.moves.declaring import move
from revpy.builtins.tree_moves.targets import Target
from revpy.engine.moves import MoveContext, Proposal
from revpy.graph.nodes import Node
from revpy.kernels.operands import Scratch
from revpy.phylo.proposals import topology


@move("mvNNI(tree: Tree<stochastic>)")
def nni(context: MoveContext, tree: Node) -> Proposal:
    """Exchange two subtrees across an internal branch. In a time tree the branch's lower node gets a new age.

    > moves.append(mvNNI(psi, weight=5))
    """
    target = Target(context, tree)
    if not target.timed:
        return target.rearranging(topology.interchange)
    return target.at_inner_node(target.proposal(topology.timed_interchange, [target.state.parents, target.state.times]))


@move("mvSPR(tree: BranchLengthTree<stochastic>)")
def spr(context: MoveContext, tree: Node) -> Proposal:
    """Cut off a subtree and join it to any other branch. Each node keeps the length of the branch above it.

    > moves.append(mvSPR(phylogeny, weight=2))
    """
    return Target(context, tree).rearranging(topology.prune_and_regraft)


@move("mvSubtreeSwap(tree: BranchLengthTree<stochastic>)")
def subtree_swap(context: MoveContext, tree: Node) -> Proposal:
    """Exchange any two subtrees, each with the branch above it.

    > moves.append(mvSubtreeSwap(phylogeny))
    """
    return Target(context, tree).rearranging(topology.swap_subtrees)


@move("mvNarrow(tree: TimeTree<stochastic>)")
def narrow(context: MoveContext, tree: Node) -> Proposal:
    """Exchange a node with its parent's sibling, if the ages allow it. No age changes.

    > moves.append(mvNarrow(psi, weight=5))
    """
    return Target(context, tree).rearranging(topology.narrow_exchange)


@move("mvFNPR(tree: TimeTree<stochastic>)")
def fnpr(context: MoveContext, tree: Node) -> Proposal:
    """Cut off a subtree and join it, at the same age, to any other lineage of that time.

    > moves.append(mvFNPR(psi, weight=2))
    """
    return Target(context, tree).rearranging(topology.regraft_at_same_age)


@move("mvGPR(tree: TimeTree<stochastic>)")
def gpr(context: MoveContext, tree: Node) -> Proposal:
    """As mvFNPR, but the lineage is chosen by the posterior that it gives, so a try costs a likelihood for each.

    > moves.append(mvGPR(psi, weight=0.5))
    """
    target = Target(context, tree)
    change = context.log_posterior_change() if target.has_inner_node else None
    return target.rearranging(topology.regraft_by_posterior, change, Scratch(target.state.tip_count))
