"""The density at one point, estimated from samples."""

import math
from typing import NamedTuple

import numpy as np

from revpy.phylo.trace_statistics import Samples

FEWEST_NEAR = 20
_REACH = 8.0  # of the kernel, in bandwidths


class Estimate(NamedTuple):
    density: float
    samples_near: int  # within two bandwidths
    window: float  # the length of that interval


def density_at(samples: Samples, point: float, lower: float, upper: float) -> Estimate:
    """Loader's local likelihood: near the point the log density is taken for a parabola.

    A plain kernel estimate flattens peaks, fattens tails, and halves the density at a bound. It is used only
    where too few samples are near to fit a parabola.
    """
    quartiles = np.quantile(samples, [0.25, 0.75])
    spread = min(samples.std(), (quartiles[1] - quartiles[0]) / 1.349 or math.inf)
    bandwidth = float(spread) * len(samples) ** (-1 / 7)
    distances = (samples - point) / bandwidth
    start, end = max((lower - point) / bandwidth, -_REACH), min((upper - point) / bandwidth, _REACH)
    nodes, weights = np.polynomial.legendre.leggauss(200)
    grid = (start + end) / 2 + (end - start) / 2 * nodes
    kernel_on_grid = weights * (end - start) / 2 * np.exp(-(grid**2) / 2)
    within = distances[np.abs(distances) < _REACH]
    moments = np.vander(within, 3, True).T @ np.exp(-(within**2) / 2) / len(samples)
    near = int((np.abs(distances) < 2).sum())
    density = moments[0] / kernel_on_grid.sum()
    if near >= FEWEST_NEAR:
        density = _fitted_height(np.vander(grid, 3, True), kernel_on_grid, moments)
    return Estimate(float(density) / bandwidth, near, (min(end, 2) - max(start, -2)) * bandwidth)


def _fitted_height(powers: Samples, kernel: Samples, moments: Samples) -> float:
    """exp(a), for the curve exp(a + b u + c u^2) whose moments under the kernel are those of the samples."""
    from scipy.optimize import minimize

    def loss(coefficients: Samples) -> tuple[float, Samples]:
        curve = kernel * np.exp(np.minimum(powers @ coefficients, 200))
        return curve.sum() - coefficients @ target, curve @ powers - target

    target = moments / moments[0]
    best = minimize(loss, np.array([-math.log(kernel.sum()), 0, 0]), jac=True)
    return float(moments[0] * math.exp(best.x[0]))
