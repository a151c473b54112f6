"""The Rev types of trees."""

from revpy.errors import RevError
from revpy.formats.newick import newick
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import as_text
from revpy.phylo.tree import Floats, Tree

TREE = declare_type("Tree", abstract=True)
TIME_TREE = declare_type("TimeTree", TREE)
BRANCH_LENGTH_TREE = declare_type("BranchLengthTree", TREE)
declare_class(Tree, lambda tree: BRANCH_LENGTH_TREE if tree.ages is None else TIME_TREE)
as_text.register(Tree, lambda tree, _: newick(tree))


def node_numbered(tree: Tree, number: int) -> int:
    """Rev numbers nodes from 1."""
    if not 1 <= number <= tree.node_count:
        raise RevError(f"the tree has no node {number}: its nodes are numbered from 1 to {tree.node_count}")
    return number - 1


def ages_of(tree: Tree) -> Floats:
    if tree.ages is None:
        raise RevError('the tree has branch lengths but no ages; read it with treetype="clock"')
    return tree.ages
