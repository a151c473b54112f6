"""The Rev types of trees."""

from revpy.graph.types import declare_class, declare_type
from revpy.phylo.tree import Tree

TREE = declare_type("Tree", abstract=True)
TIME_TREE = declare_type("TimeTree", TREE)
BRANCH_LENGTH_TREE = declare_type("BranchLengthTree", TREE)
declare_class(Tree, lambda tree: BRANCH_LENGTH_TREE if tree.ages is None else TIME_TREE)
