"""Constraints on a tree's topology, with sets of tips as the bits of integers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from revpy.errors import RevError, did_you_mean, listing
from revpy.kernels.maths import random_index
from revpy.kernels.types import Rng
from revpy.phylo.clade import Clade, tip_sets
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree


class Group(NamedTuple):
    """Some tips that are to be a clade once the tree is pruned to the `scope`, or if `negative` are not to be."""

    tips: int
    scope: int
    source: str  # for messages
    negative: bool = False
    age: float = 0.0  # of its crown in a starting tree, if above 0


def members(tips: int) -> Iterator[int]:
    while tips:
        yield (tips & -tips).bit_length() - 1
        tips &= tips - 1


class Constraints:
    """Each demand is a list of groups of which one at least must hold. Without a root, a clade is a split."""

    def __init__(self, taxa: Sequence[Taxon], rooted: bool) -> None:
        self.taxa, self.rooted = tuple(taxa), rooted
        self.numbers = {name_key(taxon.name): number for number, taxon in enumerate(taxa)}
        self.everything = (1 << len(taxa)) - 1
        self.demands: list[list[Group]] = []

    def _bits(self, taxa: Sequence[Taxon], source: str) -> list[int]:
        for name in (taxon.name for taxon in taxa if name_key(taxon.name) not in self.numbers):
            hint = did_you_mean(name, (taxon.name for taxon in self.taxa))
            raise RevError(f"'{name}' is in {source}, but is not one of the tree's taxa{hint}")
        return [1 << self.numbers[name_key(taxon.name)] for taxon in taxa]

    def group(self, clade: Clade, source: str = "the clade") -> Group:
        source = f"{source} '{clade.name}'" if clade.name else source
        return Group(sum(self._bits(clade.taxa, source)), self.everything, source, clade.negative, clade.age)

    def add_clade(self, clade: Clade) -> None:
        self.demands.append([self.group(option) for option in clade.options or [clade]])

    def add_outgroup(self, clade: Clade) -> None:
        group = self.group(clade, "the outgroup")
        if group.tips == self.everything:
            raise RevError("the outgroup holds every taxon, which leaves no ingroup")
        self.demands.append([group])
        if self.rooted:
            self.demands.append([Group(group.tips ^ self.everything, self.everything, "the ingroup")])

    def add_backbone(self, backbone: Tree) -> None:
        bits = self._bits(backbone.taxa, "the backbone")
        below = tip_sets(backbone, backbone.tips_by_key, rooted=True)[backbone.tip_count : -1]
        scope = sum(bits)
        self.demands += [[Group(sum(bits[tip] for tip in members(b)), scope, "the backbone's clade")] for b in below]

    def broken(self, tree: Tree) -> Iterator[list[Group]]:
        """The demands that a tree of these taxa does not meet."""
        below = tip_sets(tree, self.numbers, rooted=True) if self.demands else []
        scopes = {group.scope for demand in self.demands for group in demand}
        clades = {scope: {tips & scope for tips in below} for scope in scopes}

        def holds(group: Group) -> bool:
            present = clades[group.scope]
            return (
                group.tips in present or (not self.rooted and group.tips ^ group.scope in present)
            ) != group.negative

        return (demand for demand in self.demands if not any(map(holds, demand)))

    def chosen(self, rng: Rng) -> list[Group]:
        """Clades to build a tree around: one from each demand, unless it is negative."""
        groups = (demand[random_index(rng, len(demand))] for demand in self.demands)
        return [group for group in groups if not group.negative]

    def describe(self, group: Group) -> str:
        names = listing(sorted(self.taxa[tip].name for tip in members(group.tips)), 8)
        return f"{group.source} {{{names}}}{' (negative)' * group.negative}"

    def clash(self, a: Group, b: Group) -> bool:
        """Whether no tree meets both."""
        if a.negative or b.negative:
            sides = [b.tips] if self.rooted else [b.tips, b.tips ^ b.scope]
            return a.negative != b.negative and a.scope == b.scope and a.tips in sides
        scope = a.scope & b.scope
        quarters = [a.tips & b.tips, a.tips & ~b.tips, b.tips & ~a.tips, -1 if self.rooted else ~(a.tips | b.tips)]
        return all(quarter & scope for quarter in quarters)

    def conflict(self) -> RevError:
        """Why no tree was found."""
        certain = [demand[0] for demand in self.demands if len(demand) == 1]
        for index, a in enumerate(certain):
            for b in (b for b in certain[index + 1 :] if self.clash(a, b)):
                shared = listing(self.taxa[tip].name for tip in members(a.tips & b.tips))
                why = "" if a.negative or b.negative else f": they share {shared}, but neither contains the other"
                return RevError(f"no tree has both {self.describe(a)} and {self.describe(b)}{why}")
        return RevError(
            "found no tree that meets all the constraints together; if there is one, give it as initialTree"
        )
