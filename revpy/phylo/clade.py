"""Sets of taxa, and where they lie in a tree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from revpy.errors import RevError
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree


@dataclass(frozen=True)
class Clade:
    taxa: tuple[Taxon, ...]  # in order of name
    age: float = 0.0
    name: str = ""
    missing: int = 0  # species that belong to it and were not sampled
    negative: bool = False  # as a constraint, it must not be a clade
    options: tuple["Clade", ...] = ()  # as a constraint, any one of these will do

    def __str__(self) -> str:
        return "{" + ", ".join(taxon.name for taxon in self.taxa) + "}"

    def tips_in(self, tree: Tree) -> list[int]:
        return [tree.tip_named(taxon.name) for taxon in self.taxa]


def clade_of(taxa: Iterable[Taxon]) -> Clade:
    distinct = {name_key(taxon.name): taxon for taxon in taxa}
    if not distinct:
        raise RevError("a clade needs at least one taxon")
    return Clade(tuple(sorted(distinct.values(), key=lambda taxon: taxon.name)))


def common_ancestor(tree: Tree, tips: Iterable[int]) -> int:
    """The most recent one."""
    first, *others = tips
    path = [first]
    while path[-1] != tree.root:
        path.append(int(tree.parents[path[-1]]))
    # Each other tip climbs only until it meets a node that was seen before.
    steps = {node: step for step, node in enumerate(path)}
    highest = 0
    for node in others:
        while node not in steps:
            steps[node], node = 0, int(tree.parents[node])
        highest = max(highest, steps[node])
    return path[highest]


def clade_node(tree: Tree, tips: list[int]) -> int | None:
    """The node that has just these tips below it or, in an unrooted tree, just these tips beyond it."""
    sides = [tips] if tree.rooted else [tips, sorted(set(range(tree.tip_count)).difference(tips))]
    for side in sides:
        node = common_ancestor(tree, side)
        if len(tree.tips_below(node)) == len(side):
            return node
    return None


def tip_numbers(tree: Tree, numbers: Mapping[str, int]) -> list[int]:
    """The number that each tip has in another tree, given as its `tips_by_key`. The two must have the same tips."""
    found = [numbers.get(key, -1) for key in tree.tips_by_key]
    if -1 in found:
        raise RevError(f"the trees have different tips: '{tree.names[found.index(-1)]}' is not in all of them")
    if len(found) < len(numbers):
        lacking = min(numbers.keys() - tree.tips_by_key.keys())
        raise RevError(f"the trees have different tips: '{lacking}' is not in all of them")
    return found


def tip_sets(tree: Tree, numbers: Mapping[str, int], rooted: bool) -> list[int]:
    """For each node, the tips below it as the bits of an integer. See `as_split` for trees that are not `rooted`."""
    sets = [1 << number for number in tip_numbers(tree, numbers)] + [0] * (tree.node_count - tree.tip_count)
    child_lists = tree.child_lists
    for node in tree.postorder[tree.postorder >= tree.tip_count].tolist():
        below = 0
        for child in child_lists[node]:
            below |= sets[child]
        sets[node] = below
    return sets if rooted else [as_split(below, sets[-1]) for below in sets]


def as_split(tips: int, everything: int) -> int:
    """Without a root, a branch stands for those tips that it separates from tip 0."""
    return tips ^ everything if tips & 1 else tips


def symmetric_difference(a: Tree, b: Tree) -> int:
    """The Robinson-Foulds distance: between clades if both trees are rooted, else between splits."""
    first, second = (set(tip_sets(tree, a.tips_by_key, a.rooted and b.rooted)) for tree in (a, b))
    return len(first ^ second)
