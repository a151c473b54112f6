"""Rates through time, from the logs of episodic models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.phylo.tree import Floats
from revpy.plots.canvas import GREY, Page, Plot, distinct_colours

_STEPS = 200


class Episodes(NamedTuple):
    name: str
    rates: Floats  # samples x intervals, from the present backwards
    times: Floats  # the ages at which the rate changes: one row, or a row for each sample

    @classmethod
    def checked(cls, name: str, rates: Floats, times: Floats) -> "Episodes":
        if rates.ndim != 2 or times.ndim != 2:
            raise RevError(f"'{name}' and its times must be vectors")
        if rates.shape[1] == times.shape[1] and not times[:, 0].any():
            times = times[:, 1:]  # the present was listed too
        if rates.shape[1] != times.shape[1] + 1:
            count = rates.shape[1]
            raise RevError(f"'{name}' has {count} rates, so it needs {count - 1} times, but there are {times.shape[1]}")
        if not times.size or not (np.isfinite(times) & (times >= 0)).all() or not times.any():
            raise RevError(f"the times of '{name}' must be ages before the present, and there must be at least one")
        if (times == times[0]).all():
            times = times[:1]
        elif len(times) != len(rates):
            raise RevError(f"there are {len(rates)} samples of '{name}', but {len(times)} of its times")
        # As in the tree priors, rate i holds on the younger side of time i, in whatever order the times come.
        younger = np.take_along_axis(rates[:, :-1], np.argsort(times, kind="stable"), axis=1)
        return cls(name, np.column_stack([younger, rates[:, -1]]), np.sort(times))

    def at(self, ages: Floats) -> Floats:
        """Samples x ages."""
        intervals = np.array([np.searchsorted(times, ages) for times in self.times])
        return np.take_along_axis(self.rates, intervals, axis=1)


def _edges(series: Sequence[Episodes], oldest: float | None) -> Floats:
    """Unless `oldest` is given, the last interval, which has no end, is drawn as long as the average one."""
    oldest = oldest or max(float(np.median(s.times[:, -1])) * (1 + 1 / s.times.shape[1]) for s in series)
    changes = [s.times[0] if len(s.times) == 1 else np.linspace(0, oldest, _STEPS + 1) for s in series]
    return np.unique(np.concatenate([[0, oldest], *changes]).clip(max=oldest))


def draw_episodes(page: Page, series: Sequence[Episodes], oldest: float | None) -> Plot:
    """A panel for each rate, and one for net diversification if there are speciation and extinction."""
    edges = _edges(series, oldest)
    panels = [(found.name, found.at((edges[1:] + edges[:-1]) / 2)) for found in series]
    births, deaths = (
        [rates for name, rates in panels if kind in name.lower()] for kind in ("speciation", "extinction")
    )
    if len(births) == len(deaths) == 1 and len(births[0]) == len(deaths[0]):
        panels.append(("net diversification", births[0] - deaths[0]))
    figure = page.figure(7, 0.8 + 1.9 * len(panels))
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (name, rates), colour in zip(grid, panels, distinct_colours(len(panels))):
        axes.use_sticky_edges = False
        for mass in (0.95, 0.5):
            low, high = np.quantile(rates, [0.5 - mass / 2, 0.5 + mass / 2], axis=0)
            axes.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.22, lw=0, gid=f"{mass:.0%}")
        axes.stairs(np.median(rates, axis=0), edges, baseline=None, color=colour, lw=1.8, gid="median")
        axes.axhline(0, color=GREY, lw=0.6, ls=":")
        axes.set_title(name, loc="left")
        axes.set(xlim=(edges[-1], 0), ylabel="Rate")
    grid[0].set_title("median, with 50% and 95% intervals", loc="right", fontsize=8, color=GREY)
    grid[-1].set_xlabel("Time before present")
    return figure
