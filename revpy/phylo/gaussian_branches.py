"""What happens to a Gaussian trait along each branch: Brownian motion, or an Ornstein-Uhlenbeck process."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.maths import sqrt
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Rng, Vector
from revpy.phylo.tree import Tree


class Branches(NamedTuple):
    """Along a branch, x becomes x + pull (optimum - x) plus noise. Each has one entry per branch, or one for all."""

    variance: Vector
    pull: Vector
    optimum: Vector

    @classmethod
    def brownian(cls, variance: Vector) -> "Branches":
        return cls(variance, np.zeros(0), np.zeros(0))

    @classmethod
    def scaled(cls, tree: Tree, sd: Any) -> "Branches":
        """Of Brownian motion, given an operand."""
        return cls.brownian(array_step((tree.root,), _brownian_variances, tree.lengths, sd))

    @classmethod
    def pulled(cls, tree: Tree, alpha: Any, theta: Any, sd: Any) -> "Branches":
        """Of an Ornstein-Uhlenbeck process, given operands."""
        pull = array_step((tree.root,), _pulls, tree.lengths, alpha)
        return cls(array_step((tree.root,), _pulled_variances, tree.lengths, alpha, pull, sd), pull, theta)


def at(values: Vector, node: int) -> float:
    return float(values[0 if values.size == 1 else node])


def _brownian_variances(out: Vector, lengths: Vector, sd: Vector) -> None:
    if sd.size == 1:
        for i in range(out.size):
            out[i] = lengths[i] * sd[0] * sd[0]
    else:
        for i in range(out.size):
            out[i] = lengths[i] * sd[i] * sd[i]


def _pulls(out: Vector, lengths: Vector, alpha: Vector) -> None:
    """The fraction of the way to the optimum that an Ornstein-Uhlenbeck process goes along each branch."""
    for i in range(out.size):
        out[i] = -math.expm1(-at(alpha, i) * lengths[i]) if at(alpha, i) >= 0 else math.nan


def _pulled_variances(out: Vector, lengths: Vector, alpha: Vector, pull: Vector, sd: Vector) -> None:
    for i in range(out.size):
        time = pull[i] * (2 - pull[i]) / (2 * at(alpha, i)) if pull[i] != 0 else lengths[i]
        out[i] = time * at(sd, i) ** 2


def simulate(rng: Rng, tree: Tree, branches: Branches, root: Any, factor: Matrix) -> Matrix:
    """Nodes x traits. Per unit of variance, `factor` is the root of their covariance, or their standard deviations."""
    noise = rng.standard_normal((tree.parents.size, len(factor)))
    values = noise @ factor.T if factor.ndim == 2 else noise * factor
    values[-1], branches = root, Branches(*map(np.atleast_1d, branches))
    for node in tree.postorder[-2::-1].tolist():
        start = values[tree.parents[node]]
        drift = at(branches.pull, node) * (at(branches.optimum, node) - start) if branches.pull.size else 0.0
        values[node] = start + drift + sqrt(at(branches.variance, node)) * values[node]
    return values
