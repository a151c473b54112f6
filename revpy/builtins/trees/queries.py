"""What a tree says about its nodes, tips and clades."""

from dataclasses import replace
from typing import Any

from revpy.builtins.registry import function
from revpy.builtins.trees.taxa import TAXA, Taxa, taxa_in
from revpy.builtins.trees.types import ages_of, node_numbered
from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic
from revpy.kernels.steps import scalar_step
from revpy.phylo import live_queries
from revpy.phylo.clade import Clade, clade_node, clade_of, common_ancestor
from revpy.phylo.constraints import Constraints
from revpy.phylo.live_tree import LiveTree, example_of
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree, subtree


def tips_named(tree: Tree, taxa: Taxa) -> list[int]:
    return clade_of(taxa_in(taxa)).tips_in(tree)


def _at(tree: Tree, values: Any, node: Any) -> Any:
    """A node that changes in a chain is checked there."""
    if not is_symbolic(node):
        node_numbered(tree, node)
    return scalar_step(live_queries.at_node, values, node) if is_symbolic((values, node)) else float(values[node - 1])


@function("Tree.ntips() -> Natural", traceable=True)
def tip_count(tree: Tree) -> int:
    """The number of tips, sampled ancestors included.

    > tree.ntips()
    """
    return tree.tip_count


@function("Tree.nnodes() -> Natural", traceable=True)
def node_count(tree: Tree) -> int:
    """The number of nodes, tips and root included.

    > tree.nnodes()
    """
    return tree.node_count


@function("Tree.nbranches() -> Natural", traceable=True)
def branch_count(tree: Tree) -> int:
    """The number of branches. Branch i lies above node i, and the root has none.

    > tree.nbranches()
    """
    return tree.node_count - 1


@function("Tree.names() -> String[]", traceable=True)
def names(tree: Tree) -> list[str]:
    """The names of the tips, in order of node number.

    > tree.names()
    """
    return list(tree.names)


@function("Tree.taxa() -> Taxon[]")
def taxa(tree: Tree) -> list[Taxon]:
    """The taxa at the tips, in order of node number.

    > tree.taxa()
    """
    return list(tree.taxa)


@function("Tree.nodeName(node: Natural) -> String")
def node_name(tree: Tree, node: int) -> str:
    """The name of a tip, or the label of an internal node.

    > tree.nodeName(1)
    """
    return tree.name_of(node_numbered(tree, node))


@function("Tree.tipIndex(name: String|Taxon) -> Natural", traceable=True)
def tip_index(tree: Tree, name: str | Taxon) -> int:
    """The node number of a tip.

    > tree.tipIndex("C")
    """
    return tree.tip_named(str(name)) + 1


@function("Tree.getRootIndex() -> Natural", traceable=True)
def root_index(tree: Tree) -> int:
    """The node number of the root, which is the highest.

    > tree.getRootIndex()
    """
    return tree.node_count


@function("Tree.parent(node: Natural) -> Natural", traceable=True)
def parent(tree: Tree, node: int) -> Any:
    """The number of a node's parent.

    > tree.parent(tree.tipIndex("C"))
    """
    if is_root(tree, node):
        raise RevError(f"node {node} is the root, which has no parent")
    if is_symbolic(tree):
        return scalar_step(live_queries.parent_of, tree.parents, node)
    return int(tree.parents[node - 1]) + 1


@function("Tree.child(node: Natural, index: Natural) -> Natural", traceable=True)
def child(tree: Tree | LiveTree, node: int, index: int) -> Any:
    """The number of a node's first, second, ... child.

    > tree.child(tree.getRootIndex(), 1)
    """
    example = example_of(tree)
    children = example.children(node_numbered(example, node))
    if not 1 <= index <= len(children):
        raise RevError(f"node {node} has no child {index}: it has {len(children)} children")
    if isinstance(tree, LiveTree) and not tree.has_fixed_topology:
        return scalar_step(live_queries.child_of, tree.child_table, node, index)
    return children[index - 1] + 1


@function("Tree.isInternal(node: Natural) -> Bool", traceable=True)
def is_internal(tree: Tree, node: int) -> bool:
    """Whether a node has children.

    > tree.isInternal(5)
    """
    return node_numbered(tree, node) >= tree.tip_count


@function("Tree.isRoot(node: Natural) -> Bool", traceable=True)
def is_root(tree: Tree, node: int) -> bool:
    """Whether a node is the root.

    > tree.isRoot(7)
    """
    return node_numbered(tree, node) == tree.root


@function("Tree.isRooted() -> Bool", traceable=True)
def is_rooted(tree: Tree) -> bool:
    """Whether the root means anything.

    > tree.isRooted()
    """
    return tree.rooted


@function("Tree.isBinary() -> Bool")
def is_binary(tree: Tree) -> bool:
    """Whether each internal node has two children. The base of an unrooted tree may have three.

    > tree.isBinary()
    """
    *inner, base = map(len, tree.child_lists[tree.tip_count :])
    return set(inner) <= {2} and base in ((2,) if tree.rooted else (2, 3))


@function("Tree.branchLength(node: Natural) -> RealPos", traceable=True)
def branch_length(tree: Tree, node: Any) -> Any:
    """The length of the branch above a node.

    > tree.branchLength(tree.tipIndex("C"))
    """
    return _at(tree, tree.lengths, node)


@function("Tree.treeLength() -> RealPos", traceable=True)
def tree_length(tree: Tree) -> Any:
    """The sum of the branch lengths, without the root's stem.

    > tree.treeLength()
    """
    return scalar_step(live_queries.total_length, tree.lengths) if is_symbolic(tree) else tree.total_length


@function("Tree.nodeAge(node: Natural) -> RealPos", traceable=True)
def node_age(tree: Tree, node: Any) -> Any:
    """A node's time before the present.

    > tree.nodeAge(5)
    """
    return _at(tree, ages_of(tree), node)


@function("Tree.rootAge() -> RealPos", traceable=True)
def root_age(tree: Tree) -> Any:
    """The root's time before the present.

    > tree.rootAge()
    """
    return node_age(tree, tree.node_count)


@function("Tree.getDescendantTaxa(node: Natural) -> Taxon[]")
def descendant_taxa(tree: Tree, node: int) -> list[Taxon]:
    """The taxa below a node, in order of name.

    > tree.getDescendantTaxa(5)
    """
    return list(clade_of(tree.taxa[tip] for tip in tree.tips_below(node_numbered(tree, node))).taxa)


@function(f"mrcaIndex|getMRCA(tree: Tree, clade: {TAXA}) -> Natural", traceable=True)
def ancestor_index(tree: Tree, clade: Taxa) -> Any:
    """The node number of the most recent common ancestor of some taxa.

    > mrcaIndex(tree, clade("A", "B"))
    """
    tips = tips_named(tree, clade)
    if len(tips) == 1:
        return tips[0] + 1
    return live_queries.ancestor_step(tree, tips) if is_symbolic(tree) else common_ancestor(tree, tips) + 1


@function(f"tmrca(tree: Tree, clade: {TAXA}, stemAge: Bool = FALSE) -> RealPos", traceable=True)
def ancestor_age(tree: Tree, clade: Taxa, stem: bool) -> Any:
    """The age of the most recent common ancestor of some taxa or, with `stemAge`, that of its parent.

    > age := tmrca(psi, clade("A", "B"))
    """
    node = ancestor_index(tree, clade)
    if stem:
        node = scalar_step(live_queries.parent_of, tree.parents, node) if is_symbolic(node) else parent(tree, node)
    return node_age(tree, node)


@function(f"Tree.containsClade(clade: {TAXA}) -> Bool", traceable=True)
def contains_clade(tree: Tree, clade: Taxa) -> Any:
    """Whether one branch separates these taxa from all others.

    > tree.containsClade(clade("A", "B"))
    """
    if not is_symbolic(tree):
        return clade_node(tree, tips_named(tree, clade)) is not None
    constraints = Constraints(tree.taxa, tree.rooted)
    constraints.add_clade(clade_of(taxa_in(clade)))
    return scalar_step(live_queries.is_met, constraints.met(tree))


@function("Tree.isContainedInClade(node: Natural, clade: Clade) -> Bool", traceable=True)
def is_in_clade(tree: Tree, node: int, clade: Clade) -> Any:
    """Whether a node is the most recent common ancestor of a clade, or descends from it.

    > tree.isContainedInClade(1, clade("A", "B"))
    """
    if is_symbolic(tree):
        number = node_numbered(tree, node) + 1
        return scalar_step(live_queries.descends, tree.parents, number, ancestor_index(tree, clade))
    return node_numbered(tree, node) in subtree(tree.child_lists, ancestor_index(tree, clade) - 1)


@function("Tree.getNodeIndex(node: Clade) -> Natural")
def clade_index(tree: Tree, clade: Clade) -> int:
    """The number of the node that has just these taxa below it.

    > tree.getNodeIndex(clade("A", "B"))
    """
    if (node := clade_node(tree, clade.tips_in(tree))) is None:
        raise RevError("the tree has no such clade; mrcaIndex() finds the common ancestor of any taxa")
    return node + 1


@function(f"Tree.getClade(clade: {TAXA}) -> Clade")
def smallest_clade(tree: Tree, taxa: Taxa) -> Clade:
    """The smallest clade of the tree that holds these taxa, with its age.

    > tree.getClade(["A", "C"])
    """
    node = ancestor_index(tree, taxa)
    return replace(clade_of(descendant_taxa(tree, node)), age=0.0 if tree.ages is None else node_age(tree, node))


@function("Tree.getIndices() -> Natural[]", traceable=True)
def indices(tree: Tree) -> list[int]:
    """The numbers of all nodes.

    > tree.getIndices()
    """
    return list(range(1, tree.node_count + 1))


@function("Tree.getFossils() -> Taxon[]")
def fossils(tree: Tree) -> list[Taxon]:
    """The taxa that are older than the present.

    > fossil_tree.getFossils()
    """
    return [taxon for taxon, age in zip(tree.taxa, ages_of(tree).tolist()) if age > 0]


@function("Tree.numSampledAncestors|nSampledAncestors() -> Natural", traceable=True)
def sampled_ancestor_count(tree: Tree) -> Any:
    """The number of fossils on a branch of length 0, and of named nodes with one child.

    > fossil_tree.numSampledAncestors()
    """
    if is_symbolic(tree):
        return scalar_step(live_queries.count_ancestors, tree.lengths, ages_of(tree), tree.tip_count)
    on_tips = (tree.lengths == 0) & (ages_of(tree) > 0)
    return int(on_tips[: tree.tip_count].sum()) + sum(len(tree.children(node)) == 1 for node in tree.labels)
