"""A correlation matrix as a grid of colours."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from revpy.errors import RevError
from revpy.phylo.summary_values import shortest_interval
from revpy.phylo.tree import Floats
from revpy.plots.canvas import INK, Page, Plot, text_width
from revpy.plots.logs import Log

_MOST_NUMBERED = 20


def sampled_matrices(log: Log, name: str | None) -> Floats:
    """From a matrix, or from a vector that holds its upper triangle row by row."""
    usual = [candidate for candidate in ("correlations", "R") if candidate in log.arrays][:1]
    name = log.choose(name, usual or list(log.arrays), "the correlations")
    samples = log.array(name)
    if samples.ndim != 2:
        return samples
    size = (1 + math.isqrt(1 + 8 * samples.shape[1])) // 2
    if size * (size - 1) // 2 != samples.shape[1]:
        raise RevError(f"'{name}' has {samples.shape[1]} elements, which is not the upper triangle of a matrix")
    matrices = np.ones((len(samples), size, size))
    rows, columns = np.triu_indices(size, 1)
    matrices[:, rows, columns] = matrices[:, columns, rows] = samples
    return matrices


def _as_correlations(matrices: Floats) -> Floats:
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2] or matrices.shape[1] < 2:
        raise RevError("a matrix of correlations is square, with at least two rows")
    deviations = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
    scaled: Floats = matrices / deviations[:, :, None] / deviations[:, None, :]
    if not (np.allclose(scaled, scaled.transpose(0, 2, 1), atol=1e-4) and (abs(scaled) < 1 + 1e-4).all()):
        raise RevError("these are neither correlations nor covariances: those are symmetric, and scale to [-1, 1]")
    return scaled


def draw_correlations(page: Page, matrices: Floats, names: Sequence[str] | None) -> Plot:
    """The mean of the matrices, below the diagonal."""
    samples = _as_correlations(matrices)
    size = samples.shape[1]
    names = names or [str(trait + 1) for trait in range(size)]
    if len(names) != size:
        raise RevError(f"the matrix has {size} rows, but there are {len(names)} names")
    side = min(max(3.2, 0.55 * size), 11) + text_width(names, 9)
    figure = page.figure(side + 1.2, side + 0.3)
    axes = figure.subplots()
    means = np.ma.masked_where(~np.tri(size, k=-1, dtype=bool), samples.mean(axis=0))
    cells = np.arange(size + 1) - 0.5
    gaps = 1.5 if size <= _MOST_NUMBERED else 0
    mesh = axes.pcolormesh(cells, cells, means, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", lw=gaps)
    for row, column in np.argwhere(~means.mask).tolist():
        low, high = shortest_interval(np.sort(samples[:, row, column]), 0.95)
        is_clear, mean = len(samples) > 1 and (low > 0 or high < 0), means[row, column]
        if text := (f"{mean:.2f}" * (size <= _MOST_NUMBERED) + "*" * is_clear):
            colour = "white" if abs(mean) > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    font = min(9, 600 / size)
    slanted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(size - 1), names[:-1], fontsize=font, **slanted)
    axes.set_yticks(range(1, size), names[1:], fontsize=font)
    axes.set(xlim=(-0.5, size - 1.5), ylim=(size - 0.5, 0.5), aspect="equal", frame_on=False)
    axes.tick_params(length=0)
    axes.set_xlabel("* the 95% HPD interval excludes 0" * (len(samples) > 1), fontsize=8)
    label = "Posterior mean correlation" if len(samples) > 1 else "Correlation"
    figure.colorbar(mesh, label=label, shrink=0.7, ticks=[-1, -0.5, 0, 0.5, 1])
    return figure
