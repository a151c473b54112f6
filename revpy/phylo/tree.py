"""Trees as arrays. Nothing here recurses, so a tree may be as deep as it is large."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError, did_you_mean
from revpy.phylo.taxon import Taxon, name_key

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
# By node, then by key. A value is the text that stands after "=" in a file, quotes and braces included.
Annotations = Mapping[int, Mapping[str, str]]


@dataclass(frozen=True, eq=False)
class Tree:
    """An immutable tree. Nodes are numbered from 0: the tips first, the root last.

    A node may have any number of children. Walk by `postorder`: other internal nodes are in no promised order.
    """

    taxa: tuple[Taxon, ...]  # of the tips
    child_lists: tuple[tuple[int, ...], ...]  # of every node
    lengths: Floats  # of the branch above each node; the root's is its stem, usually 0
    ages: Floats | None = None  # None for a tree without a clock
    rooted: bool = True
    labels: Mapping[int, str] = field(default_factory=dict)  # of internal nodes
    node_annotations: Annotations = field(default_factory=dict)
    branch_annotations: Annotations = field(default_factory=dict)

    @property
    def tip_count(self) -> int:
        return len(self.taxa)

    @property
    def node_count(self) -> int:
        return len(self.child_lists)

    @property
    def root(self) -> int:
        return self.node_count - 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([taxon.name for taxon in self.taxa])

    def children(self, node: int) -> tuple[int, ...]:
        return self.child_lists[node]

    @cached_property
    def parents(self) -> Indices:
        """-1 for the root."""
        parents = [-1] * self.node_count
        for node, children in enumerate(self.child_lists):
            for child in children:
                parents[child] = node
        return np.array(parents, np.int64)

    @cached_property
    def postorder(self) -> Indices:
        """Every node, from left to right, each after its children."""
        return np.array(subtree(self.child_lists, self.root), np.int64)

    @cached_property
    def tips_by_key(self) -> dict[str, int]:
        """In the order of the tips."""
        keys = map(name_key, self.names) if " " in "".join(self.names) else self.names
        return dict(zip(keys, range(self.tip_count)))

    def tip_named(self, name: str) -> int:
        if name_key(name) not in self.tips_by_key:
            raise RevError(f"the tree has no tip called '{name}'{did_you_mean(name, self.names)}")
        return self.tips_by_key[name_key(name)]

    def name_of(self, node: int) -> str:
        return self.names[node] if node < self.tip_count else self.labels.get(node, "")

    def tips_below(self, node: int) -> list[int]:
        return [below for below in subtree(self.child_lists, node) if below < self.tip_count]

    def depths(self) -> Floats:
        """The distance of each node from the root."""
        found, parents = self.lengths.tolist(), self.parents.tolist()
        found[self.root] = 0.0
        for node in self.postorder[-2::-1].tolist():
            found[node] += found[parents[node]]
        return np.array(found)

    @property
    def total_length(self) -> float:
        """Without the root's stem."""
        return float(self.lengths[:-1].sum())

    def same_shape(self, **changes: Any) -> "Tree":
        """A copy with other taxa, lengths, ages or annotations, which need not find its walks again."""
        tree = replace(self, **changes)
        known = ("parents", "postorder", *(("names", "tips_by_key") if tree.taxa is self.taxa else ()))
        vars(tree).update((name, vars(self)[name]) for name in known if name in vars(self))
        return tree

    def knowing(self, parents: Indices, postorder: Indices) -> "Tree":
        """The tree itself, spared from finding these."""
        vars(self).update(parents=parents, postorder=postorder)
        return self

    def _contents(self) -> tuple[Any, ...]:
        ages = None if self.ages is None else self.ages.tobytes()
        return self.taxa, self.child_lists, self.lengths.tobytes(), ages, self.rooted

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(self._contents())


def subtree(child_lists: Sequence[Sequence[int]], top: int) -> list[int]:
    """`top` and the nodes below it, in left-to-right postorder."""
    order, waiting = [], [top]
    while waiting:
        order.append(waiting.pop())
        waiting.extend(child_lists[order[-1]])
    return order[::-1]
