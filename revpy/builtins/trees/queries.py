"""What a tree says about its nodes, tips and clades."""

from dataclasses import replace
from typing import Any

from revpy.builtins.registry import function
from revpy.builtins.trees.taxa import TAXA, Taxa, taxa_in
from revpy.builtins.trees.types import ages_of, node_numbered
from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic
from revpy.kernels.steps import scalar_step
from revpy.phylo.clade import Clade, clade_node, clade_of, common_ancestor
from revpy.phylo.live_tree import total_length
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree, subtree


def tips_named(tree: Tree, taxa: Taxa) -> list[int]:
    return clade_of(taxa_in(taxa)).tips_in(tree)


@function("Tree.ntips() -> Natural")
def tip_count(tree: Tree) -> int:
    """The number of tips, sampled ancestors included."""
    return tree.tip_count


@function("Tree.nnodes() -> Natural")
def node_count(tree: Tree) -> int:
    """The number of nodes, tips and root included."""
    return tree.node_count


@function("Tree.nbranches() -> Natural")
def branch_count(tree: Tree) -> int:
    """The number of branches. Branch i lies above node i, and the root has none."""
    return tree.node_count - 1


@function("Tree.names() -> String[]")
def names(tree: Tree) -> list[str]:
    """The names of the tips, in order of node number."""
    return list(tree.names)


@function("Tree.taxa() -> Taxon[]")
def taxa(tree: Tree) -> list[Taxon]:
    """The taxa at the tips, in order of node number."""
    return list(tree.taxa)


@function("Tree.nodeName(node: Natural) -> String")
def node_name(tree: Tree, node: int) -> str:
    """The name of a tip, or the label of an internal node."""
    return tree.name_of(node_numbered(tree, node))


@function("Tree.tipIndex(name: String|Taxon) -> Natural")
def tip_index(tree: Tree, name: str | Taxon) -> int:
    """The node number of a tip."""
    return tree.tip_named(str(name)) + 1


@function("Tree.getRootIndex() -> Natural")
def root_index(tree: Tree) -> int:
    """The node number of the root, which is the highest."""
    return tree.node_count


@function("Tree.parent(node: Natural) -> Natural")
def parent(tree: Tree, node: int) -> int:
    """The number of a node's parent."""
    if is_root(tree, node):
        raise RevError(f"node {node} is the root, which has no parent")
    return int(tree.parents[node - 1]) + 1


@function("Tree.child(node: Natural, index: Natural) -> Natural")
def child(tree: Tree, node: int, index: int) -> int:
    """The number of a node's first, second, ... child."""
    children = tree.children(node_numbered(tree, node))
    if not 1 <= index <= len(children):
        raise RevError(f"node {node} has no child {index}: it has {len(children)} children")
    return children[index - 1] + 1


@function("Tree.isInternal(node: Natural) -> Bool")
def is_internal(tree: Tree, node: int) -> bool:
    """Whether a node has children."""
    return node_numbered(tree, node) >= tree.tip_count


@function("Tree.isRoot(node: Natural) -> Bool")
def is_root(tree: Tree, node: int) -> bool:
    """Whether a node is the root."""
    return node_numbered(tree, node) == tree.root


@function("Tree.isRooted() -> Bool")
def is_rooted(tree: Tree) -> bool:
    """Whether the root means anything."""
    return tree.rooted


@function("Tree.isBinary() -> Bool")
def is_binary(tree: Tree) -> bool:
    """Whether each internal node has two children. The base of an unrooted tree may have three."""
    *inner, base = map(len, tree.child_lists[tree.tip_count :])
    return set(inner) <= {2} and base in ((2,) if tree.rooted else (2, 3))


@function("Tree.branchLength(node: Natural) -> RealPos")
def branch_length(tree: Tree, node: int) -> float:
    """The length of the branch above a node."""
    return float(tree.lengths[node_numbered(tree, node)])


@function("Tree.treeLength() -> RealPos", traceable=True)
def tree_length(tree: Tree) -> Any:
    """The sum of the branch lengths, without the root's stem."""
    return scalar_step(total_length, tree.lengths) if is_symbolic(tree) else tree.total_length


@function("Tree.nodeAge(node: Natural) -> RealPos")
def node_age(tree: Tree, node: int) -> float:
    """A node's time before the present."""
    return float(ages_of(tree)[node_numbered(tree, node)])


@function("Tree.rootAge() -> RealPos")
def root_age(tree: Tree) -> float:
    """The root's time before the present."""
    return float(ages_of(tree)[-1])


@function("Tree.getDescendantTaxa(node: Natural) -> Taxon[]")
def descendant_taxa(tree: Tree, node: int) -> list[Taxon]:
    """The taxa below a node, in order of name."""
    return list(clade_of(tree.taxa[tip] for tip in tree.tips_below(node_numbered(tree, node))).taxa)


@function(f"mrcaIndex|getMRCA(tree: Tree, clade: {TAXA}) -> Natural")
def ancestor_index(tree: Tree, clade: Taxa) -> int:
    """The node number of the most recent common ancestor of some taxa."""
    return common_ancestor(tree, tips_named(tree, clade)) + 1


@function(f"tmrca(tree: Tree, clade: {TAXA}, stemAge: Bool = FALSE) -> RealPos")
def ancestor_age(tree: Tree, clade: Taxa, stem: bool) -> float:
    """The age of the most recent common ancestor of some taxa or, with `stemAge`, that of its parent."""
    node = ancestor_index(tree, clade)
    return node_age(tree, parent(tree, node) if stem else node)


@function(f"Tree.containsClade(clade: {TAXA}) -> Bool")
def contains_clade(tree: Tree, clade: Taxa) -> bool:
    """Whether one branch separates these taxa from all others."""
    return clade_node(tree, tips_named(tree, clade)) is not None


@function("Tree.isContainedInClade(node: Natural, clade: Clade) -> Bool")
def is_in_clade(tree: Tree, node: int, clade: Clade) -> bool:
    """Whether a node is the most recent common ancestor of a clade, or descends from it."""
    return node_numbered(tree, node) in subtree(tree.child_lists, ancestor_index(tree, clade) - 1)


@function("Tree.getNodeIndex(node: Clade) -> Natural")
def clade_index(tree: Tree, clade: Clade) -> int:
    """The number of the node that has just these taxa below it."""
    if (node := clade_node(tree, clade.tips_in(tree))) is None:
        raise RevError("the tree has no such clade; mrcaIndex() finds the common ancestor of any taxa")
    return node + 1


@function(f"Tree.getClade(clade: {TAXA}) -> Clade")
def smallest_clade(tree: Tree, taxa: Taxa) -> Clade:
    """The smallest clade of the tree that holds these taxa, with its age."""
    node = ancestor_index(tree, taxa)
    return replace(clade_of(descendant_taxa(tree, node)), age=0.0 if tree.ages is None else node_age(tree, node))


@function("Tree.getIndices() -> Natural[]")
def indices(tree: Tree) -> list[int]:
    """The numbers of all nodes."""
    return list(range(1, tree.node_count + 1))


@function("Tree.getFossils() -> Taxon[]")
def fossils(tree: Tree) -> list[Taxon]:
    """The taxa that are older than the present."""
    return [taxon for taxon, age in zip(tree.taxa, ages_of(tree).tolist()) if age > 0]


@function("Tree.numSampledAncestors() -> Natural")
def sampled_ancestor_count(tree: Tree) -> int:
    """The number of fossils on a branch of length 0, and of named nodes with one child."""
    on_tips = (tree.lengths == 0) & (ages_of(tree) > 0)
    return int(on_tips[: tree.tip_count].sum()) + sum(len(tree.children(node)) == 1 for node in tree.labels)
