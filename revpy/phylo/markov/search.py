"""The maximum of a likelihood, from several starts at once."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.crew import available_cores
from revpy.kernels.memory import call_compiled
from revpy.kernels.types import Rng, Vector
from revpy.phylo.markov.likelihood import Likelihood
from revpy.phylo.markov.optimiser import Box, minimise, steepest_slope

SHAPE_BOUNDS = 1e-3, 1e4
SAME_SUMMIT = 1e-3
_FIRST_STARTS, _ROUNDS = 10, 4
_MANY_PARAMETERS = 8
_MOST_CHANGES_PER_BRANCH = 1e7
_FLAT_ENOUGH = 1e-2  # a slope, in log likelihood per log rate
_NO_WORSE = 1e-4


class Summit(NamedTuple):
    log_likelihood: float
    x: Vector
    converged: bool


def bounds(likelihood: Likelihood, fixed_rates: Vector | None, fixed_shape: float | None) -> Box:
    count = likelihood.design.max()
    fastest = _MOST_CHANGES_PER_BRANCH * likelihood.unit * (likelihood.tree.node_count - 1)
    rates = (np.zeros(count), np.full(count, fastest)) if fixed_rates is None else (fixed_rates, fixed_rates)
    shapes = SHAPE_BOUNDS if fixed_shape is None else (fixed_shape, fixed_shape)
    return Box(*map(likelihood.point, rates, shapes))


def free_parameters(box: Box) -> int:
    return int((box.lower < box.upper).sum())


def maximise(likelihood: Likelihood, box: Box, starts: int | None, first: Vector | None, cores: int) -> list[Summit]:
    """The summit that each start leads to, the highest first. By default more are tried if the first disagree.

    The starts are the same on every run, and on any number of cores.
    """
    rng, parameters = np.random.default_rng(0), free_parameters(box)
    batch = min(2 + 2 * parameters, _FIRST_STARTS)
    points = _starts(rng, likelihood, box, (starts or _ROUNDS * batch) if parameters else 1, first)
    summits = _climb_from(likelihood, box, points[:batch], cores)
    while len(summits) < len(points):
        best, worst = max(summits, key=_height), min(summits, key=_height)
        disagree = not best.log_likelihood - worst.log_likelihood <= SAME_SUMMIT
        if not (starts or disagree):
            break
        more = points[len(summits) :][: max(batch, len(points) // _ROUNDS)]
        if disagree and parameters >= _MANY_PARAMETERS:  # higher summits tend to share most rates with the best
            more[::2] = [np.where(rng.random(x.size) < 0.3, x, best.x) for x in more[::2]]
        summits += _climb_from(likelihood, box, more, cores)
    summits.sort(key=_height, reverse=True)
    if summits[0].log_likelihood == -np.inf:
        raise RevError(
            "these data are impossible under this model: it forbids a change that they need, "
            "or tips in different states are joined by branches of length 0"
        )
    return summits


def _height(summit: Summit) -> float:
    return summit.log_likelihood


def _starts(rng: Rng, likelihood: Likelihood, box: Box, count: int, first: Vector | None) -> list[Vector]:
    """Equal rates, or those in `first`; then others at random."""
    design = likelihood.design
    exits = np.count_nonzero(design) / len(design)
    guess = np.full(design.max(), likelihood.unit * (1 + 0.2 * likelihood.tree.tip_count) / exits)
    found = [likelihood.point(guess if first is None else first, 1.0)]
    for start in range(1, count):
        noise = rng.normal(0, 1) + rng.normal(0, 1 + start % 2, guess.size)
        if start % 3 == 0 and guess.size > 1:  # a state that is left at once often makes a peak of its own
            noise[start // 3 % guess.size] += 5
        found.append(likelihood.point(guess * np.exp(noise), np.exp(rng.normal(0, 1))))
    return [x.clip(box.lower, box.upper) for x in found]


def _climb_from(likelihood: Likelihood, box: Box, points: list[Vector], cores: int) -> list[Summit]:
    interrupted = np.zeros(1, np.int64)

    def climb(x: Vector) -> Summit:
        work, objective = likelihood.objective(x)
        value = call_compiled(minimise, (work.point, objective, box, interrupted))
        return Summit(-value, work.point.x, steepest_slope(work.point, box) < _FLAT_ENOUGH)

    with ThreadPoolExecutor(cores or available_cores()) as pool:
        try:
            return list(pool.map(climb, points))
        finally:
            interrupted[0] = 1


def unbounded_rates(likelihood: Likelihood, summit: Summit) -> list[int]:
    """The largest rates, if they can grow a hundredfold together at no cost in likelihood."""
    by_size = [k for k in np.argsort(-summit.x[:-1], kind="stable").tolist() if summit.x[k] > 1]
    x, found = summit.x.copy(), 0
    for count, k in enumerate(by_size, 1):
        x[k] = np.log1p(100 * np.expm1(x[k]))  # the rates keep their ratios, which the data may still fix
        loss = summit.log_likelihood - likelihood.evaluate(x, with_slopes=False)[0]
        if loss < _NO_WORSE:
            found = count
        if likelihood.unit * np.expm1(summit.x[k]) * likelihood.tree.lengths[:-1].mean() < 1:
            break  # the rest are too slow to be saturated
    return by_size[:found]
