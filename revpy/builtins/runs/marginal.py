"""Marginal likelihoods from the samples of a power posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from revpy.builtins.registry import function, procedure
from revpy.errors import RevError, did_you_mean
from revpy.formats.tables import write_table
from revpy.formats.traces import read_traces
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Rng
from revpy.language.interpreter import Interpreter
from revpy.phylo.trace_statistics import Samples, effective_size

_SOURCE = 'filename: String, powerColumnName: String, likelihoodColumnName: String, separator/delimiter: String = ""'

# From the rising powers, a stone's number and its log-likelihoods: its term of the estimate, and values whose mean
# errs as the term does.
Term = Callable[[Samples, int, Samples], tuple[float, Samples]]


def _step(powers: Samples, stone: int, samples: Samples) -> tuple[float, Samples]:
    """The ratio of the next stone's normalising constant to this one's, by importance sampling."""
    gap = powers[min(stone + 1, len(powers) - 1)] - powers[stone]
    weights = np.exp(gap * (samples - samples.max()))
    return gap * samples.max() + math.log(weights.mean()), weights / weights.mean()


def _trapezoid(powers: Samples, stone: int, samples: Samples) -> tuple[float, Samples]:
    width = (powers[min(stone + 1, len(powers) - 1)] - powers[max(stone - 1, 0)]) / 2
    return width * samples.mean(), width * samples


@dataclass(frozen=True)
class Estimator:
    name: str
    term: Term
    file: str
    powers: Samples
    stones: list[Samples]

    def __str__(self) -> str:
        return f"{self.name} over {len(self.stones)} stones"

    def estimate(self, stones: list[Samples]) -> float:
        return sum(self.term(self.powers, stone, samples)[0] for stone, samples in enumerate(stones))


declare_class(Estimator, declare_type("MarginalLikelihood"))


def _estimator(
    interpreter: Interpreter, name: str, term: Term, file: str, power: str, likelihood: str, separator: str
) -> Estimator:
    columns = {trace.name: trace.samples for trace in read_traces(file, separator, 1, interpreter.warn)}
    for wanted in power, likelihood:
        if wanted not in columns:
            raise RevError(f"{file} has no column '{wanted}'{did_you_mean(wanted, columns)}")
        if not np.isfinite(columns[wanted]).all():
            raise RevError(f"the column '{wanted}' of {file} holds values that are not finite numbers")
    powers = np.unique(columns[power])
    if powers[0] > 1e-9 or abs(powers[-1] - 1) > 1e-9:
        span = f"{powers[0]:g} to {powers[-1]:g}"
        raise RevError(f"a marginal likelihood needs powers from 0 to 1, but those in {file} run from {span}")
    return Estimator(name, term, file, powers, [columns[likelihood][columns[power] == p] for p in powers])


@procedure(f"steppingStoneSampler({_SOURCE}) -> MarginalLikelihood")
def stepping_stones(interpreter: Interpreter, *source: str) -> Estimator:
    """Estimates a marginal likelihood as a product of ratios between neighbouring powers. Prefer it to pathSampler.

    > stones.run(generations=1000)
    > steppingStoneSampler("output/stones.out", "power", "likelihood").marginal()
    """
    return _estimator(interpreter, "stepping stones", _step, *source)


@procedure(f"pathSampler({_SOURCE}) -> MarginalLikelihood")
def path_sampling(interpreter: Interpreter, *source: str) -> Estimator:
    """Estimates a marginal likelihood by the trapezoid rule over the mean log-likelihoods; few stones bias it low.

    > stones.run(generations=1000)
    > pathSampler("output/stones.out", "power", "likelihood").marginal()
    """
    return _estimator(interpreter, "path sampling", _trapezoid, *source)


@function("MarginalLikelihood.marginal() -> Real")
def marginal(estimator: Estimator) -> float:
    """The logarithm of the marginal likelihood.

    > estimator.marginal()
    """
    return estimator.estimate(estimator.stones)


def _resampled(rng: Rng, samples: Samples, block: float) -> Samples:
    """The stationary bootstrap: blocks of geometric length, which wrap around."""
    size = len(samples)
    place = np.arange(size)
    start = np.maximum.accumulate(np.where(rng.random(size) * max(1, block * size) < 1, place, 0))
    resampled: Samples = samples[(rng.integers(size, size=size)[start] + place - start) % size]
    return resampled


@procedure(
    "MarginalLikelihood.stdError(bootstrap: Bool = FALSE, replicates: Natural = 100, blockLength: Probability = 0.1"
    ", printFiles: Bool = FALSE, verbose: Bool = TRUE) -> Real"
)
def standard_error(
    interpreter: Interpreter, estimator: Estimator, bootstrap: bool, count: int, block: float, save: bool, verbose: bool
) -> float:
    """The Monte Carlo standard error of marginal(), from each stone's effective size or by a block bootstrap.

    It has `replicates` resamples, in blocks whose mean length is `blockLength` of a stone. `printFiles` saves them,
    and `verbose` prints their 95% interval.

    > estimator.stdError()
    """
    if not bootstrap:
        terms = [estimator.term(estimator.powers, stone, samples)[1] for stone, samples in enumerate(estimator.stones)]
        return math.sqrt(sum(term.var(ddof=1) / effective_size([term]) for term in terms if np.ptp(term) > 0))
    if count < 2:
        raise RevError("a bootstrap needs at least 2 replicates")
    estimates, path = [], Path(estimator.file)
    for number in range(1, count + 1):
        stones = [_resampled(interpreter.rng, samples, block) for samples in estimator.stones]
        estimates.append(estimator.estimate(stones))
        if save:
            rows = [
                [repr(p), repr(x)] for p, samples in zip(estimator.powers.tolist(), stones) for x in samples.tolist()
            ]
            write_table(str(path.with_stem(f"{path.stem}_bootstrap_{number}")), [["power", "likelihood"], *rows], "\t")
    if verbose:
        low, high = np.quantile(estimates, [0.025, 0.975])
        interpreter.write(f"95% of {count} bootstrap estimates lie between {low:.7g} and {high:.7g}\n")
    return float(np.std(estimates, ddof=1))
