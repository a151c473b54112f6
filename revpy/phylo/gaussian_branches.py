"""What happens to a Gaussian trait along each branch: Brownian motion, or an Ornstein-Uhlenbeck process."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.maths import decay, sqrt
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Rng, Vector
from revpy.phylo.tree import Tree


class Branches(NamedTuple):
    """Along a branch, x becomes x + pull (optimum - x) plus noise. Each has one entry per branch, or one for all.

    A last entry of `variance`, for the root, is that of the root about the value given for it.
    """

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


def pull_over(time: float, alpha: float) -> float:
    """The fraction of the way to the optimum that an Ornstein-Uhlenbeck process goes in this time."""
    return decay(alpha * time if alpha >= 0 else math.nan)[1]


def variance_over(time: float, alpha: float, pull: float, sd: float) -> float:
    return (pull * (2 - pull) / (2 * alpha) if pull != 0 else time) * sd * sd


def _pulls(out: Vector, lengths: Vector, alpha: Vector) -> None:
    for i in range(out.size):
        out[i] = at(alpha, i)
    for i in range(out.size):
        out[i] = pull_over(lengths[i], out[i])


def _pulled_variances(out: Vector, lengths: Vector, alpha: Vector, pull: Vector, sd: Vector) -> None:
    if alpha.size == sd.size == 1:
        strength, noise = alpha[0], sd[0]
        for i in range(out.size):
            out[i] = variance_over(lengths[i], strength, pull[i], noise)
    else:
        for i in range(out.size):
            out[i] = variance_over(lengths[i], at(alpha, i), pull[i], at(sd, i))


def simulate(rng: Rng, tree: Tree, branches: Branches, root: Any, factor: Matrix) -> Matrix:
    """Nodes x traits. Per unit of variance, `factor` is the root of their covariance, or their standard deviations."""
    noise = rng.standard_normal((tree.parents.size, len(factor)))
    values = noise @ factor.T if factor.ndim == 2 else noise * factor
    branches = Branches(*map(np.atleast_1d, branches))
    values[-1] = root + sqrt(branches.variance[tree.root :].sum()) * values[-1]
    for node in tree.postorder[-2::-1].tolist():
        start = values[tree.parents[node]]
        drift = at(branches.pull, node) * (at(branches.optimum, node) - start) if branches.pull.size else 0.0
        values[node] = start + drift + sqrt(at(branches.variance, node)) * values[node]
    return values
