"""New trees made from old ones."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, pairwise
from typing import TypeVar

import numpy as np

from revpy.errors import RevError
from revpy.phylo.clade import clade_node, tip_numbers
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Floats, Tree, subtree

T = TypeVar("T")
YOUNGEST_AGE = "youngest_age"  # in a file, a note at the root of a time tree that has no living tip


@lru_cache(maxsize=1 << 16)  # the trees of a trace share their taxa
def taxon_at(name: str, age: float = 0.0, species: str = "") -> Taxon:
    return Taxon(name, species, age, age, age)


def at_age(taxon: Taxon, age: float) -> Taxon:
    """It keeps its range if the age lies in it."""
    if taxon.min_age <= age <= taxon.max_age:
        return dataclasses.replace(taxon, age=age)
    return taxon_at(taxon.name, age, taxon.species)


def rounding_allowance(height: float) -> float:
    """How far from the present a living tip may seem to lie because branch lengths were rounded in a file.

    Six significant digits err by 1e-5 of the height. Six decimals err by more on a short tree.
    """
    return max(1e-5 * height, min(1e-5, 1e-3 * height))


def ages_and_lengths(depths: Floats, lengths: Floats, tip_count: int) -> tuple[Floats, Floats]:
    """Ages are measured from the deepest tip, and are 0 for the tips that nearly reach the present.

    Only a gap below 1e-5 is added to the branch, so that lengths, and with them likelihoods, are RevBayes' own.
    """
    height = depths[:tip_count].max()
    ages, lengths = height - depths, lengths.copy()
    living = np.flatnonzero(ages[:tip_count] <= rounding_allowance(height))
    lengths[living] += np.where(ages[living] < 1e-5, ages[living], 0)
    ages[living] = 0
    return ages, lengths


def dated(tree: Tree) -> Tree:
    """It uses up the note that `with_end_noted` makes, which an edit would make untrue."""
    ages, lengths = ages_and_lengths(tree.depths(), tree.lengths, tree.tip_count)
    if YOUNGEST_AGE in (notes := dict(tree.node_annotations.get(tree.root, {}))):
        ages += youngest_age(notes.pop(YOUNGEST_AGE))
        kept = {node: own for node, own in {**tree.node_annotations, tree.root: notes}.items() if own}
        tree = tree.same_shape(node_annotations=kept)
    return with_ages(tree, ages, lengths)


def youngest_age(note: str) -> float:
    with suppress(ValueError):
        if 0 <= (age := float(note)) < np.inf:
            return age
    raise RevError(f"the tree's annotation {YOUNGEST_AGE} must be an age of 0 or more, not '{note}'")


def ends_in_the_past(tree: Tree) -> bool:
    return tree.ages is not None and bool(tree.ages[: tree.tip_count].min() > 0)


def with_end_noted(tree: Tree, text: Callable[[float], str]) -> Tree:
    """For a file, whose branch lengths say nothing of how long ago the tree ends."""
    if tree.ages is None or not ends_in_the_past(tree):
        return tree
    notes = {**tree.node_annotations.get(tree.root, {}), YOUNGEST_AGE: text(float(tree.ages[: tree.tip_count].min()))}
    return tree.same_shape(node_annotations={**tree.node_annotations, tree.root: notes})


def with_ages(tree: Tree, ages: Floats, lengths: Floats | None = None) -> Tree:
    """Unless they are given, the lengths follow the ages."""
    if lengths is None:
        lengths = np.append(ages[tree.parents[:-1]] - ages[:-1], tree.lengths[-1])
    tip_ages = ages[: tree.tip_count].tolist()
    taxa = tree.taxa
    if tip_ages != [taxon.age for taxon in taxa]:
        taxa = tuple([t if t.age == age else at_age(t, age) for t, age in zip(taxa, tip_ages)])
    return tree.same_shape(taxa=taxa, ages=ages, lengths=lengths, rooted=True)


def rescaled(tree: Tree, factor: float) -> Tree:
    if tree.ages is None:
        return tree.same_shape(lengths=tree.lengths * factor)
    return with_ages(tree, tree.ages * factor, tree.lengths * factor)


def ultrametric(tree: Tree) -> Tree:
    """With each tip's branch stretched to the depth of the deepest."""
    depths = tree.depths()
    ages = depths[: tree.tip_count].max() - depths
    ages[: tree.tip_count] = 0
    return with_ages(tree, ages)


def renamed(tree: Tree, tip: int, name: str) -> Tree:
    if not name or tree.tips_by_key.get(name_key(name), tip) != tip:
        raise RevError(f"the tree already has a tip called '{name}'" if name else "a tip needs a name")
    old = tree.taxa[tip]
    new = dataclasses.replace(old, name=name, species=name if old.species == old.name else old.species)
    return tree.same_shape(taxa=(*tree.taxa[:tip], new, *tree.taxa[tip + 1 :]))


def _renumbered(by_node: Mapping[int, T], number_of: Callable[[int], int | None]) -> dict[int, T]:
    return {number: item for node, item in by_node.items() if item and (number := number_of(node)) is not None}


class Draft:
    """A tree that can be changed. Its nodes keep their numbers until `finish`."""

    def __init__(self, tree: Tree) -> None:
        self.taxa = dict(enumerate(tree.taxa))  # in the order that the tips will have
        self.children = [list(children) for children in tree.child_lists]
        self.root, self.rooted = tree.root, tree.rooted
        self.lengths: list[float] = tree.lengths.tolist()
        self.ages: list[float] | None = None if tree.ages is None else tree.ages.tolist()
        self.labels = dict(tree.labels)
        self.node_annotations = dict(tree.node_annotations)
        self.branch_annotations = dict(tree.branch_annotations)

    def add_node(self, children: Iterable[int], age: float = 0.0) -> int:
        self.children.append(list(children))
        self.lengths.append(0.0)
        if self.ages is not None:
            self.ages.append(age)
        return len(self.children) - 1

    def hang_from(self, path: Sequence[int]) -> None:
        """Make the last node of a path down from the root the root. What describes a branch stays with it."""
        for above, below in pairwise(path):
            self.children[above].remove(below)
            self.children[below].append(above)
            self.lengths[above], self.lengths[below] = self.lengths[below], 0.0
            self.branch_annotations[above] = self.branch_annotations.pop(below, {})
            if self.labels.get(below, "")[:1].isdigit():  # a support value, not a name
                self.labels[above] = self.labels.pop(below)
        self.root = path[-1]

    def finish(self, order: list[int] | None = None) -> Tree:
        """Unless their `order` is given, internal nodes are numbered in postorder."""
        order = order or [*self.taxa, *(node for node in subtree(self.children, self.root) if self.children[node])]
        numbers = {old: new for new, old in enumerate(order)}
        return Tree(
            tuple(self.taxa[tip] for tip in order[: len(self.taxa)]),
            tuple(tuple(numbers[child] for child in self.children[node]) for node in order),
            np.array(self.lengths)[order],
            None if self.ages is None else np.array(self.ages)[order],
            self.rooted,
            _renumbered(self.labels, numbers.get),
            _renumbered(self.node_annotations, numbers.get),
            _renumbered(self.branch_annotations, numbers.get),
        )


def _pruned(tree: Tree, tips: Collection[int] = ()) -> Tree:
    """Without the tips and what leads only to them, and with the branches joined around each node of one child.

    Internal nodes are numbered in postorder. Only the nodes that go are visited one by one.
    """
    parents, lengths, walk = tree.parents.copy(), tree.lengths.copy(), tree.postorder
    counts, is_kept = np.bincount(parents[:-1], minlength=parents.size), np.ones(parents.size, bool)
    for node in tips:
        while is_kept[node] and not counts[node]:
            is_kept[node], node = False, parents[node]
            counts[node] -= 1
    standing_for: dict[int, int] = {}
    for node in walk[counts[walk] == 1].tolist():
        heirs = (standing_for.get(child, child) for child in tree.children(node))
        heir = standing_for[node] = next(heir for heir in heirs if is_kept[heir])
        is_kept[node], parents[heir] = False, parents[node]
        lengths[heir] = 0.0 if node == tree.root else lengths[heir] + lengths[node]
    walk, is_tip_kept = walk[is_kept[walk]], is_kept[: tree.tip_count]
    inner = walk[walk >= tree.tip_count]
    order, numbers = np.append(np.flatnonzero(is_tip_kept), inner), np.full(parents.size + 1, -1)
    numbers[order] = np.arange(order.size)
    parents, walk = numbers[parents[order]], numbers[walk]
    by_parent = tuple(walk[np.argsort(parents[walk[:-1]], kind="stable")].tolist())
    families = [by_parent[start:end] for start, end in pairwise([0, *np.cumsum(counts[inner]).tolist()])]

    def number_of(node: int) -> int | None:
        return int(numbers[node]) if is_kept[node] else None

    return Tree(
        tuple(compress(tree.taxa, is_tip_kept.tolist())),
        ((),) * (order.size - inner.size) + tuple(families),
        lengths[order],
        None if tree.ages is None else tree.ages[order],
        tree.rooted,
        _renumbered(tree.labels, number_of),
        _renumbered(tree.node_annotations, number_of),
        _renumbered(tree.branch_annotations, number_of),
    ).knowing(parents, walk)


def without_tips(tree: Tree, tips: Collection[int]) -> Tree:
    """The nodes that remain keep their ages. None of them has just one child."""
    if tree.tip_count - len(set(tips)) < min(2, tree.tip_count):
        raise RevError("a tree must keep at least two tips")
    return _pruned(tree, tips) if tree.rooted else unrooted(_pruned(tree, tips))


def without_knuckles(tree: Tree, keep_named: bool) -> Tree:
    """With `keep_named`, a named node with one child, a sampled ancestor, becomes a tip on a branch of length 0."""
    knuckles = np.flatnonzero(np.bincount(tree.parents[:-1]) == 1).tolist()
    if not knuckles:
        return tree
    draft = Draft(tree)
    for node in knuckles:
        if keep_named and node in tree.labels:
            age = 0.0 if tree.ages is None else float(tree.ages[node])
            tip = draft.add_node([], age)
            draft.taxa[tip] = taxon_at(draft.labels.pop(node), age)
            draft.children[node].append(tip)
    return _pruned(draft.finish())


def unrooted(tree: Tree) -> Tree:
    """Without ages, and with the two branches at the root, if there are two, joined into one."""
    inner = [child for child in tree.children(tree.root) if tree.children(child)]
    if len(tree.children(tree.root)) > 2 or not inner:
        return tree.same_shape(ages=None, rooted=False)
    if len(tree.children(tree.root)) == 1:
        return unrooted(_pruned(tree))
    draft = Draft(tree)
    draft.ages, draft.rooted = None, False
    draft.hang_from([tree.root, inner[0]])
    return unrooted(_pruned(draft.finish()))


def rerooted(tree: Tree, outgroup: list[int], bifurcating: bool) -> Tree:
    """Hung from the node next to the outgroup or, if `bifurcating`, rooted halfway along the outgroup's branch."""
    tree = unrooted(tree)
    node = clade_node(tree, outgroup)
    if node is None or node == tree.root:
        raise RevError("no branch of the tree separates the outgroup from the other tips")
    path = [node]
    while path[-1] != tree.root:
        path.append(int(tree.parents[path[-1]]))
    is_below = node < tree.tip_count or outgroup[0] in tree.tips_below(node)  # a tip cannot be the base
    base, outside = (path[1], node) if is_below else (node, path[1])
    draft = Draft(tree)
    draft.hang_from(path[path.index(base) :][::-1])
    if bifurcating and len(draft.children[base]) > 2:
        draft.children[base].remove(outside)
        draft.lengths[base] = draft.lengths[outside] = draft.lengths[outside] / 2
        draft.root = draft.add_node([base, outside])
    draft.rooted = bifurcating
    return draft.finish()


def order_as_read(tree: Tree) -> list[int]:
    """The nodes in the order of the numbers that they get once the tree is written and read again."""
    walk = tree.postorder
    return [*walk[walk < tree.tip_count][::-1].tolist(), *walk[walk >= tree.tip_count].tolist()]


def with_tips_numbered(tree: Tree, numbers: Mapping[str, int]) -> Tree:
    """With its tips in the order of another tree, given as its `tips_by_key`."""
    draft = Draft(tree)
    draft.taxa = {tip: tree.taxa[tip] for tip in np.argsort(tip_numbers(tree, numbers)).tolist()}
    return draft.finish()


def without_negative_branches(tree: Tree, ages: Floats, length: float) -> Tree:
    """A node that is younger than a child is moved to `length` before it, so that tips keep their ages."""
    raised = ages.copy()
    for node in tree.postorder[:-1].tolist():
        if raised[node] > raised[tree.parents[node]]:
            raised[tree.parents[node]] = raised[node] + length
    return with_ages(tree, raised)
