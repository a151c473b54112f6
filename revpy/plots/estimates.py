"""Estimated values against true ones."""

import numpy as np

from revpy.errors import RevError
from revpy.phylo.tree import Floats
from revpy.plots import canvas
from revpy.plots.canvas import BLUE, GREY, ORANGE, Page, Plot


def draw_estimates(
    page: Page, truth: Floats, estimates: Floats, intervals: Floats | None, logarithmic: bool, labels: tuple[str, str]
) -> Plot:
    """With the line of equality and the least-squares line. `intervals` has a row for each estimate."""
    if len(truth) != len(estimates) or not len(truth):
        raise RevError(f"there are {len(truth)} true values and {len(estimates)} estimates")
    both = np.concatenate([truth, estimates])
    if not np.isfinite(both).all():
        raise RevError("the true values and the estimates must be finite")
    figure = page.figure(4.8, 4.8)
    axes = figure.subplots()
    axes.set(xlabel=labels[0], ylabel=labels[1])
    if canvas.is_logarithmic(both, logarithmic):
        axes.set(xscale="log", yscale="log")
    crowding = np.interp(len(truth), [30, 800], [1, 0.5])
    if intervals is not None:
        axes.vlines(truth, *intervals.T, color=BLUE, lw=0.8, alpha=0.35 * crowding**2, gid="intervals")
        held = ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).sum()
        axes.set_title(f"95% intervals hold {held} of the {len(truth)} true values", fontsize=8, loc="left")
    axes.plot(truth, estimates, "o", color=BLUE, ms=5 * crowding, mew=0, alpha=0.75, gid="estimates")
    # Axes with one range show bias best, but are no use if the estimates cover a sliver of it.
    x, y = (np.log(truth), np.log(estimates)) if logarithmic else (truth, estimates)
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    whole = limits.min(), limits.max()
    if np.ptp(y) > 0.25 * np.ptp([x, y]) or not np.ptp([x, y], axis=1).all():
        limits[:] = whole
    keys = {"1:1": axes.plot(whole, whole, "--", color=GREY, lw=1, gid="equality")[0]}
    if len(x) > 2 and np.ptp(x) and np.ptp(y):
        ends = np.array([x.min(), x.max()])
        line = np.array([ends, np.polynomial.Polynomial.fit(x, y, 1)(ends)])
        label = f"least squares, r = {np.corrcoef(x, y)[0, 1]:.2f}"
        keys[label] = axes.plot(*(np.exp(line) if logarithmic else line), color=ORANGE, lw=1.5, gid="regression")[0]
    axes.set(xlim=limits[0], ylim=limits[1])
    for axis, ends in zip((axes.xaxis, axes.yaxis), limits) if logarithmic else ():
        canvas.label_logarithmic(axis, *ends)
    canvas.legend(axes, list(keys.values()), list(keys), loc="upper left", fontsize=8)
    return figure
