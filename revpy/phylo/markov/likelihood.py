"""The log likelihood of one character as a function of a model's parameters, with its gradient.

A point x has an element for each rate of the design, and last the log of the gamma shape. A rate is
unit x (exp(x) - 1): a log scale for large rates, but one on which 0 is an ordinary point.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.maths import exp, log
from revpy.kernels.memory import call_compiled
from revpy.kernels.operands import Bound
from revpy.kernels.types import Cube, Draw, IntMatrix, Ints, Matrix, Vector, sample
from revpy.phylo.markov import generators
from revpy.phylo.markov.optimiser import Point
from revpy.phylo.markov.polytomies import pruning_order
from revpy.phylo.markov.pruning import Partials, Walk, descend, prune, root_likelihood
from revpy.phylo.markov.transitions import EdgeRates
from revpy.phylo.tree import Tree

GIVEN, STATIONARY, FITZJOHN = range(3)
_STATIONARY_STEP = 1e-5
_NO_RNG: Any = None  # `sample` is how a kernel calls another whose operands are all bound


class Problem(NamedTuple):
    walk: Walk
    codes: Ints
    table: Matrix
    design: IntMatrix
    unit: float
    root_rule: int


class Workings(NamedTuple):
    """What an evaluation leaves behind."""

    point: Point
    rates: Vector
    shape: Vector  # one number
    q: Matrix
    q_slopes: Matrix
    root: Vector
    transitions: Cube
    slopes: Cube
    partials: Partials
    joint: Matrix
    spare: Matrix


class Calls(NamedTuple):
    """The parts that differ between models. Each is compiled only when a model needs it."""

    transitions: Draw
    q_slopes: Draw  # returns the slope in the log of the shape
    root: Draw
    root_slopes: Draw  # starts the gradient


def _nothing() -> None:
    """For root frequencies that do not follow Q."""


def _set_root(rule: int, work: Workings) -> float:
    """Set the root's frequencies, and the slopes in its partial likelihoods. Returns the scaled likelihood."""
    below, n = work.partials.below[-1], work.root.size
    if rule == FITZJOHN:
        total = 0.0
        for i in range(n):
            total += below[i]
        for i in range(n):
            work.root[i] = below[i] / total
    likelihood = root_likelihood(work.root, work.partials)
    for i in range(n):
        # FitzJohn's likelihood is ΣD²/ΣD.
        work.joint[-1, i] = 2 * below[i] - likelihood if rule == FITZJOHN else work.root[i]
    return likelihood


def _stationary_slopes(problem: Problem, work: Workings) -> None:
    """The part of the gradient that acts through the root's frequencies.

    Elimination is accurate element by element for any Q, so a difference of its results is good to eight digits,
    where the linear system for the derivative can be singular.
    """
    n = work.root.size
    q, frequencies = np.empty((n, n)), np.empty(n)
    for k in range(work.rates.size):
        x, rate, rise = work.point.x[k], work.rates[k], 0.0
        step = _STATIONARY_STEP * min(max(x, 1e-3), 1.0)
        for side in range(2):
            work.rates[k] = problem.unit * math.expm1(x + step if side else max(x - step, 0.0))
            generators.from_design(q, problem.design, work.rates)
            generators.stationary(frequencies, q, work.spare)
            rise = log(root_likelihood(frequencies, work.partials)) - rise
        work.rates[k], work.point.gradient[k] = rate, -rise / (step + min(x, step))


def _objective(ceiling: float, problem: Problem, work: Workings, calls: Calls) -> float:
    """Minus the log likelihood."""
    (x, gradient), rates, design = work.point, work.rates, problem.design
    for k in range(rates.size):
        rates[k] = problem.unit * math.expm1(x[k])
    generators.from_design(work.q, design, rates)
    work.shape[0] = exp(x[-1])
    sample(calls.transitions, _NO_RNG)
    sample(calls.root, _NO_RNG)
    value = -prune(problem.walk, problem.codes, problem.table, work.transitions, work.partials)
    value -= log(_set_root(problem.root_rule, work))
    if not value < math.inf:
        return math.inf
    if value > ceiling:
        return value
    descend(work.slopes, work.joint, problem.walk, work.transitions, work.partials, problem.codes.size)
    gradient[-1] = -sample(calls.q_slopes, _NO_RNG)
    for k in range(rates.size):
        gradient[k] = 0.0
    sample(calls.root_slopes, _NO_RNG)
    for i in range(design.shape[0]):
        for j in range(design.shape[0]):
            if design[i, j]:
                rate = design[i, j] - 1
                gradient[rate] -= (work.q_slopes[i, j] - work.q_slopes[i, i]) * (rates[rate] + problem.unit)
    return value


@dataclass(frozen=True, eq=False)
class Likelihood:
    tree: Tree
    codes: Ints  # of the tips
    table: Matrix
    design: IntMatrix
    root_rule: int
    root: Vector  # the frequencies, if they are given
    edges: EdgeRates

    @cached_property
    def unit(self) -> float:
        """The rate that gives one change in the whole tree."""
        return 1 / self.tree.total_length

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.tree.lengths[:-1], kind="stable")

    def point(self, rates: Vector, shape: float) -> Vector:
        return np.append(np.log1p(rates / self.unit), math.log(shape))

    def objective(self, x: Vector) -> tuple[Workings, Bound]:
        """A function for `minimise`, with memory of its own."""
        nodes, n = self.tree.node_count, len(self.design)
        work = Workings(
            point=Point(x.copy(), np.zeros(x.size)),
            rates=np.zeros(x.size - 1),
            shape=np.zeros(1),
            q=np.zeros((n, n)),
            q_slopes=np.zeros((n, n)),
            root=self.root.copy(),
            transitions=np.zeros((nodes - 1, n, n)),
            slopes=np.zeros((nodes - 1, n, n)),
            partials=Partials.made_by(np.zeros, nodes, n),
            joint=np.zeros((nodes, n)),
            spare=np.zeros((n + 3, n)),
        )
        walk = Walk(self.tree.parents, pruning_order(self.tree))
        problem = Problem(walk, self.codes, self.table, self.design, self.unit, self.root_rule)
        forward, backward, last = self.edges.kernels(work.shape)
        model = (work.q, self.tree.lengths, self.order, *last)
        calls = Bound(forward, (work.transitions, *model)), Bound(backward, (work.q_slopes, work.slopes, *model))
        root = Bound(_nothing, ()), Bound(_nothing, ())
        if self.root_rule == STATIONARY:
            settle = Bound(generators.stationary, (work.root, work.q, work.spare))
            root = settle, Bound(_stationary_slopes, (problem, work))
        return work, Bound(_objective, (problem, work, (*calls, *root)))

    def evaluate(self, x: Vector, with_slopes: bool = True) -> tuple[float, Workings]:
        """The log likelihood, and the workings."""
        work, objective = self.objective(x)
        return -call_compiled(_objective, (math.inf if with_slopes else -math.inf, *objective.operands)), work
