"""The samples of one quantity from one or more runs, and what they say about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revpy.errors import RevError
from revpy.phylo.summary_values import shortest_interval

Samples = NDArray[np.float64]
RUN_COLUMN = "Replicate_ID"


@dataclass(frozen=True, eq=False)
class Trace:
    """If there are several runs they take turns, so that burn-in comes off the start of each."""

    name: str
    samples: Samples
    run_numbers: NDArray[np.intp]  # of each sample
    burnin: int = 0

    @property
    def kept(self) -> Samples:
        return self.samples[self.burnin :]

    @property
    def kept_runs(self) -> list[Samples]:
        numbers = self.run_numbers[self.burnin :]
        order = np.argsort(numbers, kind="stable")
        return np.split(self.kept[order], np.flatnonzero(np.diff(numbers[order])) + 1)

    def with_burnin(self, burnin: int | float, source: str) -> Self:
        return replace(self, burnin=burnin_count(burnin, len(self.samples), source))

    def __str__(self) -> str:
        return f"Trace of {self.name}: {len(self.samples)} samples, of which {self.burnin} are burn-in"


def taking_turns(labels: ArrayLike, thinning: int = 1, offset: int = 0) -> NDArray[np.intp]:
    """The rows to read, given the run of each, in an order that is the same however the runs were combined.

    Burn-in then comes off the start of every run, and the logs of one analysis still agree row for row.
    """
    runs = np.asarray(labels)
    by_run = np.argsort(runs, kind="stable")
    steps = np.arange(len(runs)) - np.searchsorted(runs[by_run], runs[by_run])
    if offset:
        rest = by_run[np.argsort(steps, kind="stable")][offset:]
        return rest[taking_turns(runs[rest], thinning)]
    is_kept = steps % thinning == 0
    order: NDArray[np.intp] = by_run[is_kept][np.argsort(steps[is_kept], kind="stable")]
    return order


def burnin_count(burnin: int | float, size: int, source: str) -> int:
    """An int counts samples, and a float is a fraction of them."""
    if isinstance(burnin, float) and not 0 <= burnin < 1:
        raise RevError(f"a burn-in is a fraction below 1 or a whole number of samples, not {burnin}")
    count = burnin if isinstance(burnin, int) else math.floor(burnin * size + 1e-9)
    if not 0 <= count < size:
        advice = "burn-in counts samples, not generations, or is a fraction below 1"
        raise RevError(f"{source} has {size:,} samples, so the burn-in cannot be {count:,}; {advice}")
    return count


class Summary(NamedTuple):
    mean: float
    median: float
    lower: float  # of the 95% interval of highest density
    upper: float
    effective_size: float
    r_hat: float


def summarize(runs: Sequence[Samples]) -> Summary:
    ordered = np.sort(np.concatenate(runs))
    if np.isnan(ordered[-1]):
        return Summary(*[math.nan] * len(Summary._fields))
    with np.errstate(invalid="ignore", over="ignore"):  # a log-likelihood can be -inf
        centre = float(ordered.mean()), float(np.median(ordered))
        return Summary(*centre, *shortest_interval(ordered, 0.95), effective_size(runs), split_r_hat(runs))


def _standardised(runs: Sequence[Samples]) -> list[Samples]:
    """Centred on the mean of all, and scaled so that no square overflows. Empty if nothing can be said of them."""
    pooled = np.concatenate(runs)
    if not np.isfinite(pooled).all() or pooled.min() == pooled.max():
        return []
    scale = np.abs(pooled).max()
    mean = (pooled / scale).mean()
    return [run / scale - mean for run in runs]


def effective_size(runs: Sequence[Samples]) -> float:
    """Geyer's initial monotone sequence estimate, at most the number of samples. NaN if they do not vary.

    Covariances are taken about the mean of all runs, so runs that disagree are worth few samples.
    """
    longest = max(map(len, runs))
    if longest < 2 or not (runs := _standardised(runs)):
        return math.nan
    size = 1 << (2 * longest - 1).bit_length()
    power = sum(np.abs(np.fft.rfft(run, size)) ** 2 for run in runs)
    covariance = np.fft.irfft(np.asarray(power))[: longest // 2 * 2]
    pair_sums = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    correlation_time = 2 * np.minimum.accumulate(pair_sums).clip(0).sum() - 1
    return sum(map(len, runs)) / max(float(correlation_time), 1)


def split_r_hat(runs: Sequence[Samples]) -> float:
    """Gelman and Rubin's ratio over the halves of the runs, so that it also shows drift within one."""
    halves = [half for run in _standardised(runs) if (n := len(run) // 2) > 1 for half in (run[:n], run[-n:])]
    if not halves:
        return math.nan
    length = float(np.mean([len(half) for half in halves]))
    within = float(np.mean([(half - half[0]).var(ddof=1) for half in halves]))
    between = float(np.var([half.mean() for half in halves], ddof=1))
    return math.sqrt((length - 1) / length + between / within) if within else math.inf
