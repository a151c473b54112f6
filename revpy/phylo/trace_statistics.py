"""The samples of one quantity from a chain, and what they say about it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    samples: Samples
    burnin: int = 0

    @property
    def kept(self) -> Samples:
        return self.samples[self.burnin :]

    def __str__(self) -> str:
        return f"Trace of {self.name}: {len(self.samples)} samples, of which {self.burnin} are burn-in"


class Summary(NamedTuple):
    mean: float
    median: float
    lower: float
    upper: float
    effective_size: float


def summarize(samples: Samples) -> Summary:
    """With the bounds of the 95% interval of highest density."""
    if np.isnan(samples).any():
        return Summary(*[math.nan] * len(Summary._fields))
    return Summary(
        float(samples.mean()), float(np.median(samples)), *shortest_interval(samples), effective_size(samples)
    )


def shortest_interval(samples: Samples, mass: float = 0.95) -> tuple[float, float]:
    """The narrowest window of floor(mass n) sorted samples."""
    ordered = np.sort(samples)
    count = max(1, int(mass * len(ordered)))
    start = int(np.argmin(ordered[count - 1 :] - ordered[: len(ordered) - count + 1]))
    return float(ordered[start]), float(ordered[start + count - 1])


def effective_size(samples: Samples) -> float:
    """Geyer's initial monotone sequence estimate, at most the number of samples. NaN if they do not vary."""
    count = len(samples)
    if not np.isfinite(samples).all() or samples.min() == samples.max():
        return math.nan
    centred = samples - samples.mean()
    spectrum = np.fft.rfft(centred / np.abs(centred).max(), 2 * count)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: count // 2 * 2]
    pair_sums = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    correlation_time = 2 * np.minimum.accumulate(pair_sums).clip(0).sum() - 1
    return count / max(float(correlation_time), 1)
