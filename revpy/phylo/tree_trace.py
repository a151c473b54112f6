"""A sample of trees, reduced to arrays that can be counted quickly."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.phylo.clade import Clade, as_split, clade_of, tip_numbers, tip_sets
from revpy.phylo.tree import Floats, Indices, Tree
from revpy.phylo.tree_edits import without_knuckles


class Field(NamedTuple):
    """The name of an annotation."""

    key: str
    of_branch: bool


class Sample(NamedTuple):
    """One tree. Each array has an entry for each node."""

    topology: int
    clades: Indices
    parents: Indices
    lengths: Floats
    ages: Floats | None
    values: Mapping[Field, Floats]  # NaN where a node has no number


class Catalogue:
    """Numbers the clades and the topologies of trees that have the tips of `first`."""

    def __init__(self, first: Tree) -> None:
        self.first = first
        self.rooted = first.rooted
        self.clades = defaultdict[int, int](itertools.count().__next__)  # by their tips, as bits
        self.topologies: dict[bytes, int] = {}

    def add(self, tree: Tree) -> Sample:
        """The tree must be `countable`."""
        self._check_kind(tree)
        clades = np.fromiter(map(self.clades.__getitem__, self.tip_sets(tree)), np.int64, tree.node_count)
        return Sample(
            self.add_topology(clades), clades, tree.parents, tree.lengths, tree.ages, _numeric_annotations(tree)
        )

    def adopt(self, trace: "TreeTrace") -> Iterator[Sample]:
        """The kept samples of a trace that has another catalogue."""
        self._check_kind(trace.catalogue.first)
        theirs = np.array(tip_numbers(self.first, trace.catalogue.first.tips_by_key))
        size = theirs.size // 8 + 1

        def renumbered(tips: int) -> int:
            flags = np.unpackbits(np.frombuffer(tips.to_bytes(size, "little"), np.uint8), bitorder="little")
            return self.add_clade(int.from_bytes(np.packbits(flags[theirs], bitorder="little").tobytes(), "little"))

        numbers = np.array(list(map(renumbered, trace.catalogue.clades)))
        for sample in trace.kept:
            clades = numbers[sample.clades]
            yield sample._replace(topology=self.add_topology(clades), clades=clades)

    def _check_kind(self, tree: Tree) -> None:
        if (tree.rooted, tree.ages is None) != (self.rooted, self.first.ages is None):
            raise RevError("the trees of a trace must be of one kind: all time trees, all rooted or all unrooted")

    def add_topology(self, clades: Indices) -> int:
        return self.topologies.setdefault(_topology_key(clades), len(self.topologies))

    def add_clade(self, tips: int) -> int:
        return self.clades[tips if self.rooted else as_split(tips, self.everything)]

    def tip_sets(self, tree: Tree) -> list[int]:
        return tip_sets(tree, self.first.tips_by_key, self.rooted)

    def clades_of(self, tree: Tree) -> Indices:
        """For each node; -1 if no sample has its clade."""
        return np.array([self.clades.get(tips, -1) for tips in self.tip_sets(tree)])

    def topology_of(self, tree: Tree) -> int:
        """-1 if no sample has it."""
        return self.topologies.get(_topology_key(np.unique(self.clades_of(tree))), -1)

    def number_of(self, clade: Clade) -> int:
        """-1 if no sample has it."""
        tips = sum(1 << tip for tip in clade.tips_in(self.first))
        return self.clades.get(tips if self.rooted else as_split(tips, self.everything), -1)

    @property
    def everything(self) -> int:
        return (1 << self.first.tip_count) - 1

    def clade(self, tips: int) -> Clade:
        """Of the two sides of a split, the smaller."""
        if not self.rooted and (not tips or 2 * tips.bit_count() > self.first.tip_count):
            tips ^= self.everything
        return clade_of(self.first.taxa[tip] for tip in bits(tips))


def bits(number: int) -> list[int]:
    return [place for place, digit in enumerate(reversed(bin(number))) if digit == "1"]


def countable(tree: Tree) -> Tree:
    """With no clade at two nodes. A named node with one child is how some programs write a sampled ancestor."""
    return without_knuckles(tree, keep_named=True)


def _topology_key(clades: Indices) -> bytes:
    return np.sort(clades).astype(np.int32).tobytes()


def _numeric_annotations(tree: Tree) -> dict[Field, Floats]:
    columns: dict[tuple[str, bool], list[float]] = {}
    for of_branch, by_node in ((False, tree.node_annotations), (True, tree.branch_annotations)):
        for node, annotations in by_node.items():
            for key, text in annotations.items():
                try:
                    number = float(text)
                except ValueError:
                    continue
                if (key, of_branch) not in columns:
                    columns[key, of_branch] = [math.nan] * tree.node_count
                columns[key, of_branch][node] = number
    return {Field(*name): np.array(column) for name, column in columns.items()}


@dataclass(frozen=True, eq=False)
class TreeTrace:
    name: str
    catalogue: Catalogue
    samples: Sequence[Sample]
    tree: Callable[[int], Tree]  # makes a sample's whole tree, which would take too much room to keep
    burnin: int = 0
    outgroup: Clade | None = None
    indexed_tree: Callable[[int], Tree] | None = None  # the same, with the file's node numbers as the annotation index

    def __str__(self) -> str:
        return f"{self.name}: {len(self.samples)} trees, of which {self.burnin} are burn-in"

    @cached_property
    def kept(self) -> Sequence[Sample]:
        return self.samples[self.burnin :]

    @cached_property
    def clade_counts(self) -> Indices:
        """By clade number. The extra entry at the end gives 0 for the number -1."""
        clades = np.concatenate([sample.clades for sample in self.kept])
        return np.bincount(clades, minlength=len(self.catalogue.clades) + 1)

    @cached_property
    def topology_counts(self) -> Counter[int]:
        return Counter(sample.topology for sample in self.kept)

    @cached_property
    def first_with_topology(self) -> dict[int, int]:
        """The index in `samples`, after the burn-in."""
        return {self.samples[i].topology: i for i in reversed(range(self.burnin, len(self.samples)))}

    def frequency(self, clades: Iterable[Clade]) -> float:
        """Of the trees that have all of these."""
        numbers = [self.catalogue.number_of(clade) for clade in clades]
        return sum(all(number in sample.clades for number in numbers) for sample in self.kept) / len(self.kept)

    def common_clades(self, least: float) -> list[tuple[int, int]]:
        """The tips and the count of each clade that has at least this frequency, commonest first."""
        counts, tips = self.clade_counts, list(self.catalogue.clades)
        chosen = np.flatnonzero((counts > 0) & (counts / len(self.kept) >= least))
        return [(tips[number], int(counts[number])) for number in chosen[np.argsort(-counts[chosen], kind="stable")]]

    def credible_topologies(self, mass: float, threshold: float = 0.0) -> list[tuple[int, int]]:
        """The commonest topologies, with their counts, that together have `mass`.

        The one that crosses `mass` belongs if the needed share of it exceeds `threshold`. A uniform random threshold
        gives a set whose mass is right on average.
        """
        found: list[tuple[int, int]] = []
        wanted = mass * len(self.kept)
        for topology, count in self.topology_counts.most_common():
            if wanted - 1e-9 <= threshold * count:
                break
            found.append((topology, count))
            wanted -= count
        return found


def trace_of(trees: Sequence[Tree]) -> TreeTrace:
    if not trees:
        raise RevError("a trace needs at least one tree")
    trees = [countable(tree) for tree in trees]
    catalogue = Catalogue(trees[0])
    return TreeTrace("the trace", catalogue, [catalogue.add(tree) for tree in trees], trees.__getitem__)


def pooled(traces: Sequence[TreeTrace]) -> TreeTrace:
    """The trees of several traces, each without its burn-in."""
    if not traces:
        raise RevError("the vector of traces is empty")
    places = [(trace, index) for trace in traces for index in range(trace.burnin, len(trace.samples))]
    catalogue = Catalogue(traces[0].catalogue.first)
    samples = [sample for trace in traces for sample in catalogue.adopt(trace)]
    return TreeTrace("the traces", catalogue, samples, lambda i: places[i][0].tree(places[i][1]), 0, traces[0].outgroup)
