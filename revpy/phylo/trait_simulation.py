"""One continuous trait on a tree: draws of it, and the covariances of its values."""

import math

import numpy as np

from revpy.errors import RevError
from revpy.kernels.types import Matrix, Rng
from revpy.phylo.gaussian_branches import Branches, simulate
from revpy.phylo.tree import Tree


def simulate_trait(
    rng: Rng,
    tree: Tree,
    root: float = 0.0,
    trend: float = 0.0,
    sig2: float = 1.0,
    alpha: float = 0.0,
    theta: float | None = None,
    count: int = 1,
) -> Matrix:
    """Nodes x independent traits: Brownian motion with a trend, or pulled towards `theta` (the root, if not given)."""
    if not (tree.lengths[:-1] >= 0).all():
        raise RevError("the tree has a branch of negative length")
    if not math.isfinite(root + trend + sig2 + alpha + (theta or 0.0)):
        raise RevError("the parameters of a simulation must be finite numbers")
    if alpha and trend:
        raise RevError("a trait can have a trend (mu) or be pulled to an optimum (alpha), but not both")
    branches = Branches.pulled(tree, alpha, root if theta is None else theta, math.sqrt(sig2))
    values = simulate(rng, tree, branches, root, np.ones(count))
    return values + trend * tree.depths()[:, None]


def covariances(tree: Tree, with_nodes: bool = True, alpha: float = 0.0) -> Matrix:
    """Between the tips, or between all nodes but the root, at a rate of 1 and given the root."""
    variances, pulls, _ = Branches.pulled(tree, alpha, 0.0, 1.0)
    matrix = np.zeros((tree.node_count, tree.node_count))
    # In preorder, each node met so far is related to this one only through its parent.
    for node in tree.postorder[-2::-1].tolist():
        parent, kept = tree.parents[node], 1 - pulls[node]
        matrix[node] = matrix[:, node] = kept * matrix[parent]
        matrix[node, node] = kept * kept * matrix[parent, parent] + variances[node]
    size = tree.root if with_nodes else tree.tip_count
    return matrix[:size, :size].copy()
