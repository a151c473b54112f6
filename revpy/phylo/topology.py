"""The shape of a tree as arrays that a kernel can take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.kernels.types import Ints
from revpy.phylo.tree import Tree


class Topology(NamedTuple):
    parents: Ints
    postorder: Ints
    first_child: Ints  # node i's children are children[first_child[i] : first_child[i + 1]]
    children: Ints

    @classmethod
    def of(cls, tree: Tree, under: Sequence[int] = ()) -> "Topology":
        """With a new tip `under` each of some nodes. The new tips are numbered first, and the other numbers move up."""
        branches = np.r_[under, tree.parents[:-1]].astype(np.int64) + len(under)
        postorder = np.r_[np.arange(len(under)), tree.postorder + len(under)]
        counts = np.bincount(branches, minlength=postorder.size)
        return cls(np.r_[branches, -1], postorder, np.r_[0, counts.cumsum()], np.argsort(branches, kind="stable"))
