"""Constraints on a tree's topology, with sets of tips as the bits of integers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError, did_you_mean, listing
from revpy.kernels.maths import random_index
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import IntMatrix, Ints, Rng
from revpy.phylo.clade import Clade, common_ancestor, tip_sets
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


def _find_clades(out: Ints, parents: Ints, postorder: Ints, keys: IntMatrix, targets: Ints, below: Ints) -> None:
    """Which of the sorted targets are clades. A set of tips is known by the exclusive or of their random keys."""
    for target in range(out.size):
        out[target] = 0
    for scope in range(keys.shape[0]):
        for node in range(below.size):
            below[node] = keys[scope, node] if node < keys.shape[1] else 0
        for node in postorder:
            place = np.searchsorted(targets, below[node])
            if place < targets.size and targets[place] == below[node]:
                out[place] = 1
            if parents[node] >= 0:
                below[parents[node]] ^= below[node]


def _meet(out: Ints, present: Ints, groups: IntMatrix) -> None:
    """A group's row holds the targets of its two sides, its demand, and whether it is negative."""
    for demand in range(out.size):
        out[demand] = 0
    for row in range(groups.shape[0]):
        out[groups[row, 2]] |= (present[groups[row, 0]] | present[groups[row, 1]]) ^ groups[row, 3]


def _log_indicator(met: Ints, inverse: bool) -> float:
    return 0.0 if (met.sum() < met.size) == inverse else -math.inf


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

    def crown_ages(self, tree: Tree) -> dict[int, float]:
        """The starting ages that clades give to the nodes of a tree that meets the demands."""
        dated = [demand[0] for demand in self.demands if len(demand) == 1 and demand[0].age > 0]
        return {common_ancestor(tree, members(group.tips)): group.age for group in dated if not group.negative}

    def met(self, tree: Tree) -> Any:
        """For each demand, 1 if the tree meets it. The tree's tips must be the taxa, in order."""
        places = [(demand, group) for demand, groups in enumerate(self.demands) for group in groups]
        scopes = {scope: row for row, scope in enumerate(dict.fromkeys(group.scope for _, group in places))}
        keys = np.zeros((len(scopes), len(self.taxa)), np.int64)
        fixed_rng = np.random.default_rng(0)
        for scope, row in scopes.items():
            keys[row, list(members(scope))] = fixed_rng.integers(1, 1 << 62, scope.bit_count())
        wanted = np.zeros((len(places), 2), np.int64)
        for place, (_, group) in enumerate(places):
            row = keys[scopes[group.scope]]
            key = np.bitwise_xor.reduce(row[list(members(group.tips))])
            wanted[place] = key, key if self.rooted else key ^ np.bitwise_xor.reduce(row)
        targets, indices = np.unique(wanted, return_inverse=True)
        table = np.column_stack([indices.reshape(-1, 2), [(demand, group.negative) for demand, group in places]])
        below = Scratch(tree.node_count, dtype="int64")
        present = array_step(targets.shape, _find_clades, tree.parents, tree.postorder, keys, targets, below)
        return array_step((len(self.demands),), _meet, present, table)

    def log_indicator(self, tree: Tree, inverse: bool = False) -> Any:
        """0 if the tree meets all demands, or with `inverse` breaks one, and else minus infinity."""
        return scalar_step(_log_indicator, self.met(tree) if self.demands else np.zeros(0), inverse)

    def broken(self, tree: Tree) -> list[list[Group]]:
        return [demand for demand, met in zip(self.demands, self.met(tree)) if not met] if self.demands else []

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
