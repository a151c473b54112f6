"""Moves that change a tree's topology."""

from revpy.builtins.moves.declaring import move
from revpy.builtins.tree_moves.targets import Target
from revpy.engine.moves import MoveContext, Proposal
from revpy.graph.nodes import Node
from revpy.phylo.proposals import topology


@move("mvNNI(tree: Tree<stochastic>)")
def nni(context: MoveContext, tree: Node) -> Proposal:
    """Exchange two subtrees across an internal branch. In a time tree the branch's lower node gets a new age.

    > moves.append(mvNNI(psi, weight=5))
    """
    target = Target(context, tree)
    return target.inner_proposal(topology.timed_interchange if target.timed else topology.interchange, topology=True)


@move("mvSPR(tree: BranchLengthTree<stochastic>)")
def spr(context: MoveContext, tree: Node) -> Proposal:
    """Cut off a subtree and join it to any other branch. Each node keeps the length of the branch above it.

    > moves.append(mvSPR(phylogeny, weight=2))
    """
    return Target(context, tree).inner_proposal(topology.prune_and_regraft, topology=True)


@move("mvNarrow(tree: TimeTree<stochastic>)")
def narrow(context: MoveContext, tree: Node) -> Proposal:
    """Exchange a node with its parent's sibling, if the ages allow it. No age changes.

    > moves.append(mvNarrow(psi, weight=5))
    """
    return Target(context, tree).inner_proposal(topology.narrow_exchange, topology=True)


@move("mvFNPR(tree: TimeTree<stochastic>)")
def fnpr(context: MoveContext, tree: Node) -> Proposal:
    """Cut off a subtree and join it, at the same age, to any other lineage of that time.

    > moves.append(mvFNPR(psi, weight=2))
    """
    return Target(context, tree).inner_proposal(topology.regraft_at_same_age, topology=True)
