"""Methods that change a tree, and functions that make one tree from another."""

from typing import Any

import numpy as np

from revpy.builtins.registry import function, mutator
from revpy.builtins.trees.queries import ancestor_index, fossils, parent, tips_named
from revpy.builtins.trees.taxa import TAXA, Taxa, taxa_in
from revpy.builtins.trees.types import ages_of, node_numbered
from revpy.errors import RevError
from revpy.kernels.operands import Untraceable, as_operand, is_symbolic, size_of
from revpy.kernels.steps import array_step
from revpy.language.interpreter import Interpreter
from revpy.phylo import tree_edits
from revpy.phylo.live_pruning import can_prune, remaining_nodes, tree_of_remaining
from revpy.phylo.live_queries import scaled_ages, without_stem
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Floats, Tree
from revpy.phylo.tree_shapes import regular_tree, renumbered_like, resolved


@mutator(f"Tree.dropTip|removeTaxa(node/taxa: Natural|{TAXA})")
def drop_tips(tree: Tree, which: int | Taxa) -> Tree:
    """Remove tips, given by name or by number. The other nodes keep their ages, and are numbered afresh.

    > tree.dropTip(["A", "C"])
    """
    if not isinstance(which, int):
        return tree_edits.without_tips(tree, [tree.tip_named(taxon.name) for taxon in taxa_in(which)])
    if node_numbered(tree, which) >= tree.tip_count:
        raise RevError(f"node {which} is not a tip: the tips are numbered from 1 to {tree.tip_count}")
    return tree_edits.without_tips(tree, [which - 1])


@function("fnExtantTree(tree: TimeTree) -> TimeTree", traceable=True)
@mutator("Tree.dropFossils()")
def drop_fossils(tree: Tree) -> Any:
    """The tree without the tips that are older than the present.

    > fossil_tree.dropFossils()
    > living := fnExtantTree(fossil_tree)
    """
    return pruned(tree, None, True, None)


def _lasting_fossils(tree: Tree | LiveTree) -> list[Taxon]:
    """No move brings a fossil to the present, but fnTreeScale() gives the tips ages that only its values show."""
    if not isinstance(tree, LiveTree):
        return fossils(tree)
    if (step := getattr(tree.times, "step", None)) and step.kernel is scaled_ages:
        raise Untraceable
    return fossils(tree.frame.example)


@function(
    f"fnPruneTree(tree: Tree, prune/pruneTaxa: {TAXA} = NULL, pruneFossils: Bool = FALSE, "
    f"retain/retainTaxa: {TAXA} = NULL) -> Tree",
    traceable=True,
)
def pruned(tree: Any, prune: Taxa | None, without_fossils: bool, retain: Taxa | None) -> Any:
    """The tree without the taxa in `prune`, or with only those in `retain`.

    `pruneFossils` also drops the tips that are older than the present.

    > fnPruneTree(tree, retain=["A", "C", "D"])
    """
    if prune is not None and retain is not None:
        raise RevError("fnPruneTree() takes prune or retain, but not both")
    dropped = taxa_in(prune or []) + (_lasting_fossils(tree) if without_fossils else [])
    if retain is not None:
        kept = set(tips_named(tree, retain))
        dropped += [taxon for tip, taxon in enumerate(tree.taxa) if tip not in kept]
    if not isinstance(tree, LiveTree):
        return drop_tips(tree, [*dropped])
    if not can_prune(tree):
        raise Untraceable
    return tree_of_remaining(tree, *remaining_nodes(tree, [tree.tip_named(taxon.name) for taxon in dropped]))


@function("fnCollapseSA(tree: Tree) -> Tree")
def collapse_ancestors(tree: Tree) -> Tree:
    """The tree with each sampled ancestor as a named node with one child, and not as a tip on a branch of length 0.

    > fnCollapseSA(readTrees(text="((A:1,Fossil:0):1,B:2);")[1])
    """
    draft = tree_edits.Draft(tree)
    for tip in range(tree.tip_count):
        node = int(tree.parents[tip])
        if tree.lengths[tip] == 0 and len(draft.children[node]) == 2 and (tree.ages is None or tree.ages[tip] > 0):
            draft.children[node].remove(tip)
            draft.labels[node] = draft.taxa.pop(tip).name
    return draft.finish()


@mutator(f"Tree.addFossil(fossil: Taxon, clade: {TAXA})")
def add_fossil(tree: Tree, fossil: Taxon, clade: Taxa) -> Tree:
    """Join a taxon to the branch above a clade, halfway along the part of it that is older than the taxon.

    > tree.addFossil(taxon("Fossil", age=1.5), clade("A", "B"))
    """
    node, ages = ancestor_index(tree, clade) - 1, ages_of(tree)
    above = parent(tree, node + 1) - 1
    if fossil.age > ages[above]:
        raise RevError(f"'{fossil}' is older than the branch above that clade, which starts at {ages[above]:g}")
    if name_key(fossil.name) in tree.tips_by_key:
        raise RevError(f"the tree already has a tip called '{fossil}'")
    draft = tree_edits.Draft(tree)
    tip = draft.add_node([], fossil.age)
    draft.taxa[tip] = fossil
    fork = draft.add_node([node, tip], (ages[above] + max(ages[node], fossil.age)) / 2)
    draft.children[above][draft.children[above].index(node)] = fork
    larger = draft.finish()
    return tree_edits.with_ages(larger, ages_of(larger))


@mutator("Tree.setTaxonName(current: String, new: String)")
def rename(tree: Tree, current: str, new: str) -> Tree:
    """Rename a tip.

    > tree.setTaxonName("A", "Homo_sapiens")
    """
    return tree_edits.renamed(tree, tree.tip_named(current), new)


@mutator("Tree.rescale(factor: RealPos)")
def rescale(tree: Tree, factor: float) -> Tree:
    """Multiply every branch length and age.

    > tree.rescale(1 / tree.rootAge())
    """
    return tree_edits.rescaled(tree, factor)


@mutator("Tree.offset(factor: RealPos)")
def offset(tree: Tree, time: float) -> Tree:
    """Make every node older by the same time.

    > tree.offset(66)
    """
    return tree_edits.with_ages(tree, ages_of(tree) + time, tree.lengths)


def _with_ages(tree: Tree, ages: Floats) -> Tree:
    changed = tree_edits.with_ages(tree, ages)
    if (wrong := np.flatnonzero((changed.lengths < 0) & (changed.lengths != tree.lengths))).size:
        raise RevError(f"node {wrong[0] + 1} would be older than its parent, node {tree.parents[wrong[0]] + 1}")
    return changed


@function("fnTreeScale(scale: RealPos, tree: TimeTree, tipAges: RealPos|RealPos[] = 0.0) -> TimeTree", traceable=True)
def scaled(scale: Any, tree: Tree, tip_ages: Any) -> Any:
    """The tree with the ages of its internal nodes multiplied, and its tips at `tipAges`.

    > scaled := fnTreeScale(rate, tree)
    """
    if size_of(tip_ages) not in (1, tree.tip_count):
        raise RevError(f"tipAges needs one age, or one for each of the {tree.tip_count} tips")
    if is_symbolic((scale, tree, tip_ages)):
        operands = tree.parents, ages_of(tree), scale, tip_ages, tree.tip_count
        return as_operand(tree).with_times(array_step((tree.node_count,), scaled_ages, *operands))
    ages = ages_of(tree) * scale
    ages[: tree.tip_count] = tip_ages
    return _with_ages(tree, ages)


@mutator("Tree.setAge(index: Natural, value: RealPos)")
def set_age(tree: Tree, node: int, age: float) -> Tree:
    """Move one node in time.

    > tree.setAge(tree.getRootIndex(), 5)
    """
    ages = ages_of(tree).copy()
    ages[node_numbered(tree, node)] = age
    return _with_ages(tree, ages)


@mutator("Tree.setBranchLength(index: Natural, value: RealPos)")
def set_length(tree: Tree, node: int, length: float) -> Tree:
    """Set the length of the branch above a node. A time tree's ages are then measured from its deepest tip.

    > tree.setBranchLength(1, 0.5)
    """
    lengths = tree.lengths.copy()
    lengths[node_numbered(tree, node)] = length
    changed = tree.same_shape(lengths=lengths)
    return changed if tree.ages is None else tree_edits.dated(changed)


@function("fnTreeAssembly|treeAssembly(topology: Tree, brlens: RealPos[]) -> BranchLengthTree", traceable=True)
def assembled(topology: Tree, lengths: Any) -> Any:
    """A topology with element i of `brlens` as the length of the branch above node i.

    > topology ~ dnUniformTopology(tree.taxa())
    > for (i in 1:5) lengths[i] ~ dnExponential(10)
    > assembled := fnTreeAssembly(topology, lengths)
    """
    if size_of(lengths) != topology.node_count - 1:
        raise RevError(f"the tree has {topology.node_count - 1} branches, but there are {size_of(lengths)} lengths")
    if is_symbolic((topology, lengths)):
        return as_operand(topology).with_times(array_step((topology.node_count,), without_stem, lengths), timed=False)
    return topology.same_shape(lengths=np.array([*lengths, 0.0]), ages=None)


@function("Tree.makeUltrametric() -> TimeTree")
def make_ultrametric(tree: Tree) -> Tree:
    """A time tree in which each tip's branch is stretched until it reaches the present.

    > fossil_tree.makeUltrametric()
    """
    return tree_edits.ultrametric(tree)


@mutator("Tree.collapseNegativeBranches(length: RealPos = 0.0)")
def collapse_negative(tree: Tree, length: float) -> Tree:
    """Make each node that is younger than a child older than it by `length`.

    > tree.collapseNegativeBranches(0.001)
    """
    return tree_edits.without_negative_branches(tree, ages_of(tree), length)


@function("TimeTree.unroot() -> BranchLengthTree")
@mutator("BranchLengthTree.unroot()")
def unroot(tree: Tree) -> Tree:
    """Join the two branches at the root. A time tree stays as it is, and gives an unrooted copy.

    > tree.unroot()
    """
    return tree_edits.unrooted(tree)


@mutator(f"Tree.reroot(outgroup/clade/leaf: {TAXA}, makeBifurcating/make_bifurcating: Bool = FALSE)")
def reroot(tree: Tree, outgroup: Taxa, bifurcating: bool) -> Tree:
    """Hang the tree from the node next to the outgroup, or root it halfway along that branch. Ages are dropped.

    The latter is with `makeBifurcating`.

    > tree.reroot(clade("A"), makeBifurcating=TRUE)
    """
    return tree_edits.rerooted(tree, tips_named(tree, outgroup), bifurcating)


@mutator("Tree.suppressOutdegreeOneNodes(replace: Bool = FALSE)")
def suppress_knuckles(tree: Tree, replace: bool) -> Tree:
    """Remove the nodes that have one child. With `replace`, a named one becomes a tip on a branch of length 0.

    > knuckled <- readTrees(text="((A:1)Fossil:1,B:2);")[1]
    > knuckled.suppressOutdegreeOneNodes(replace=TRUE)
    """
    return tree_edits.without_knuckles(tree, keep_named=replace)


@mutator(f"Tree.makeBifurcating(fossils_only: Bool = FALSE, clade: {TAXA} = NULL)")
def make_bifurcating(tree: Tree, keep_named: bool, outgroup: Taxa | None) -> Tree:
    """suppressOutdegreeOneNodes(replace=fossils_only); then a root with three children is moved onto a branch.

    That is the branch above `clade`, or else above the root's first child.

    > unrooted <- readBranchLengthTrees(newick_file)[1]
    > unrooted.makeBifurcating(clade=clade("C", "D"))
    """
    tree = suppress_knuckles(tree, keep_named)
    if len(children := tree.children(tree.root)) != 3:
        return tree
    return tree_edits.rerooted(tree, tips_named(tree, outgroup) if outgroup else tree.tips_below(children[0]), True)


@mutator("Tree.resolveMultifurcations(resolveRoot: Bool = FALSE)", takes_context=True)
def resolve(interpreter: Interpreter, tree: Tree, resolve_root: bool) -> Tree:
    """Split each node with more than two children at random, by branches of length 0.

    The root is split too with `resolveRoot`.

    > bush <- readTrees(text="((A:1,B:1,C:1):1,D:2);")[1]
    > bush.resolveMultifurcations()
    """
    return resolved(tree, interpreter.rng, resolve_root)


@mutator("Tree.renumberNodes(referenceTree: Tree)")
def renumber(tree: Tree, reference: Tree) -> Tree:
    """Number the nodes as in another tree of the same topology.

    > tree.renumberNodes(readTrees(text="((D:1,C:1):1,(B:1,A:1):1);")[1])
    """
    return renumbered_like(tree, reference)


@function('simTree(num_taxa/numTaxa: Natural, type: String = "balanced" {balanced|caterpillar}) -> TimeTree')
def simple_tree(tip_count: int, shape: str) -> Tree:
    """A time tree of one of two extreme shapes, in which each node is one unit older than its older child.

    > simTree(8, "caterpillar")
    """
    return regular_tree(tip_count, balanced=shape == "balanced")
