"""Distances between the tips of a tree."""

from dataclasses import dataclass

import numpy as np

from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.phylo.tree import Floats, Tree


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    names: tuple[str, ...]
    values: Floats

    def __str__(self) -> str:
        rows = ["\t".join([name, *(f"{x:g}" for x in row)]) for name, row in zip(self.names, self.values.tolist())]
        return "\n".join([f"DistanceMatrix with {len(self.names)} tips", *rows])


declare_class(DistanceMatrix, declare_type("DistanceMatrix"))


def _path_lengths(tree: Tree, lengths: Floats) -> Floats:
    """Lengths are only ever added, so that close tips far from the root keep their digits."""
    values, climbed = np.zeros((tree.tip_count, tree.tip_count)), np.zeros(tree.tip_count)
    below = {tip: [tip] for tip in range(tree.tip_count)}
    for node in tree.postorder[:-1].tolist():
        own, others = below.pop(node), below.setdefault(int(tree.parents[node]), [])
        climbed[own] += lengths[node]
        values[np.ix_(own, others)] = climbed[own, None] + climbed[others]
        others += own
    return values + values.T


@function("fnTreePairwiseDistances(tree: Tree) -> DistanceMatrix")
def patristic_distances(tree: Tree) -> DistanceMatrix:
    """For each two tips, the total length of the branches between them.

    > fnTreePairwiseDistances(tree)
    """
    return DistanceMatrix(tree.names, _path_lengths(tree, tree.lengths))


@function("fnTreePairwiseNodalDistances(tree: Tree) -> DistanceMatrix")
def nodal_distances(tree: Tree) -> DistanceMatrix:
    """For each two tips, the number of nodes between them: 1 for sisters.

    > fnTreePairwiseNodalDistances(tree)
    """
    return DistanceMatrix(tree.names, np.maximum(_path_lengths(tree, np.ones(tree.node_count)) - 1, 0))


@function("DistanceMatrix.names() -> String[]")
def names(distances: DistanceMatrix) -> list[str]:
    """The tips, in the order of the rows and columns.

    > fnTreePairwiseDistances(tree).names()
    """
    return list(distances.names)


@function("DistanceMatrix.size() -> Natural")
def size(distances: DistanceMatrix) -> int:
    """The number of tips.

    > fnTreePairwiseDistances(tree).size()
    """
    return len(distances.names)


@function("DistanceMatrix.matrix() -> MatrixReal")
def matrix(distances: DistanceMatrix) -> Floats:
    """The distances, in the order of names().

    > fnTreePairwiseDistances(tree).matrix()
    """
    return distances.values


@function("DistanceMatrix.getElement(i: Natural, j: Natural) -> Real")
def element(distances: DistanceMatrix, i: int, j: int) -> float:
    """The distance between two tips, numbered from 1 as in names().

    > fnTreePairwiseDistances(tree).getElement(1, 2)
    """
    if not 1 <= min(i, j) <= max(i, j) <= len(distances.names):
        raise RevError(f"there is no element ({i}, {j}): the tips are numbered from 1 to {len(distances.names)}")
    return float(distances.values[i - 1, j - 1])
