"""Traces and posterior densities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from revpy.errors import RevError
from revpy.phylo.summary_values import shortest_interval
from revpy.phylo.trace_statistics import Samples, summarize
from revpy.plots.canvas import BLUE, GREY, INK, Page, Plot, distinct_colours, legend
from revpy.plots.logs import Log

_CELLS = 1024
_MOST_BARS = 60
_ATOM = 0.1  # a value that fills this share of the samples has a probability of its own, as after reversible jumps
_MOST_OVERLAID = 9
_ROWS_PER_COLUMN = 8
_MOST_AS_VECTORS = 20_000


class Density(NamedTuple):
    """The area under the curve and the masses add up to 1."""

    x: Samples
    y: Samples
    atoms: Samples
    masses: Samples


def density(samples: Samples) -> Density:
    """A Gaussian kernel estimate, reflected at the extreme samples so that none of it lies beyond a bound."""
    from scipy.ndimage import gaussian_filter1d

    values, counts = np.unique(samples, return_counts=True)
    is_count = len(values) <= _MOST_BARS and not (values % 1).any()
    is_atom = (counts >= max(_ATOM * len(samples), 5)) | is_count
    is_atom |= (~is_atom).sum() == 1
    atoms, masses = values[is_atom], counts[is_atom] / len(samples)
    rest = samples[~np.isin(samples, atoms)]
    if not rest.size:
        return Density(rest, rest, atoms, masses)
    # In units of the range, in which no cell is too narrow for a float.
    span = np.ptp(rest)
    scaled = (rest - rest.min()) / span
    spread = min(scaled.std(), np.ptp(np.quantile(scaled, [0.25, 0.75])) / 1.349 or math.inf)
    heights, edges = np.histogram(scaled, _CELLS)
    smooth = gaussian_filter1d(heights / len(samples), max(0.9 * spread * len(rest) ** -0.2 * _CELLS, 1))
    return Density(rest.min() + span * (edges[1:] + edges[:-1]) / 2, smooth * _CELLS / span, atoms, masses)


def _finite(log: Log, column: str) -> Samples:
    samples = log.pooled(column)
    if not np.isfinite(samples).any():
        raise RevError(f"the column '{column}' of {log.source} holds no finite numbers")
    return samples[np.isfinite(samples)]


def _top(found: Density) -> float:
    return float(found.y.max() if found.y.size else found.masses.max())


def _draw(axes: Axes, samples: Samples, colour: str, name: str, base: float = 0, top: float | None = None) -> Line2D:
    """With the 95% HPD interval shaded. Given a `top`, the curve is scaled to that height above `base`."""
    found = density(samples)
    factor = 1 if top is None else top / _top(found)
    y = base + factor * found.y
    low, high = shortest_interval(np.sort(samples), 0.95)
    inside = (low <= found.x) & (found.x <= high)
    axes.fill_between(found.x[inside], base, y[inside], color=colour, alpha=0.25, lw=0, gid=f"hpd {name}")
    (line,) = axes.plot(found.x, y, color=colour, lw=1.3, gid=f"density {name}")
    # Beside a curve, a mass has no scale in common with it, and so is written out.
    heights = base + factor * found.masses * (_top(found) if found.y.size else 1)
    axes.vlines(found.atoms, base, heights, color=colour, lw=3, gid=f"masses {name}")
    for atom, mass, height in zip(found.atoms, found.masses, heights) if found.y.size else ():
        text, backing = f"P({atom:.3g}) = {mass:.2f}", {"fc": "white", "lw": 0, "alpha": 0.8, "pad": 1}
        axes.annotate(text, (atom, height), (4, 0), textcoords="offset points", fontsize=7, bbox=backing)
    return line


def _draw_prior(axes: Axes, samples: Samples, colour: str, name: str, base: float = 0, factor: float = 1) -> None:
    found = density(samples)
    axes.plot(found.x, base + factor * found.y, "--", color=colour, lw=1, gid=f"prior {name}")
    if not found.y.size:
        axes.plot(found.atoms, base + factor * found.masses, "o--", color=colour, lw=1, mfc="white")


def draw_densities(page: Page, log: Log, columns: Sequence[str], prior: Log | None) -> Plot:
    """On one axis: a few overlaid, and more as ridges."""
    overlaid = len(columns) <= _MOST_OVERLAID
    figure = page.figure(7, 4 if overlaid else 1 + 0.22 * len(columns))
    axes = figure.subplots()
    colours = distinct_colours(len(columns)) if overlaid else [BLUE] * len(columns)
    lines = []
    for row, (name, colour) in enumerate(zip(columns, colours)):
        samples = _finite(log, name)
        base, top = (0, None) if overlaid else (-row, 0.9)
        lines.append(_draw(axes, samples, colour, name, base, top))
        if prior:
            factor = 1 if top is None else top / _top(density(samples))
            _draw_prior(axes, _finite(prior, prior.columns([name])[0]), colour, name, base, factor)
    labels = list(columns)
    if overlaid:
        axes.set_ylim(bottom=0)
        axes.set_ylabel("Posterior density" if any(np.size(line.get_xdata()) for line in lines) else "Probability")
    else:
        axes.set_yticks(-np.arange(len(columns)), columns, fontsize=8)
        axes.set_ylim(0.7 - len(columns), 1.2)
        lines, labels = [], []
    if prior:
        lines, labels = [*lines, Line2D([], [], ls="--", color=GREY)], [*labels, "prior"]
    if lines:
        legend(figure, lines, labels, loc="outside right center")
    axes.set_xlabel("Value (95% HPD interval shaded)")
    return figure


def draw_traces(page: Page, log: Log, columns: Sequence[str]) -> Plot:
    """For each column, the path of each run beside the density of them all."""
    across = min(math.ceil(len(columns) / _ROWS_PER_COLUMN), 2)
    down = math.ceil(len(columns) / across)
    figure = page.figure(7.5 * across, 0.7 + 1.35 * down)
    grid = figure.add_gridspec(down, 2 * across, width_ratios=[3, 2] * across)
    for place, name in enumerate(columns):
        side, row = divmod(place, down)
        path, spread = figure.add_subplot(grid[row, 2 * side]), figure.add_subplot(grid[row, 2 * side + 1])
        runs = log.runs[name]
        for run, colour in zip(runs, distinct_colours(len(runs))):
            many = len(run) > _MOST_AS_VECTORS
            path.plot(np.arange(1, len(run) + 1), run, color=colour, lw=0.5, alpha=0.8, rasterized=many)
        path.set_title(name, loc="left")
        path.margins(x=0)
        path.locator_params(axis="y", nbins=3)
        path.set_xlabel("Sample after the burn-in" * (row == down - 1 or place == len(columns) - 1))
        _draw(spread, _finite(log, name), INK if len(runs) > 1 else BLUE, name)
        spread.set_title(_figures(runs), loc="left", fontsize=7.5)
        spread.set(yticks=[], ylim=(0, None))
        spread.xaxis.set_major_locator(MaxNLocator(4, integer=not (_finite(log, name) % 1).any()))
        spread.spines["left"].set_visible(False)
    if (count := len(log.runs[columns[0]])) > 1:
        keys = [Line2D([], [], color=colour) for colour in distinct_colours(count)]
        legend(figure, keys, [f"run {run + 1}" for run in range(count)], loc="outside lower center", ncols=8)
    return figure


def _figures(runs: Sequence[Samples]) -> str:
    found = summarize(runs)
    mixing = f"\nESS {found.effective_size:.0f}, R-hat {found.r_hat:.2f}" * math.isfinite(found.effective_size)
    return f"mean {found.mean:.5g}, 95% HPD {found.lower:.5g} to {found.upper:.5g}{mixing}"
