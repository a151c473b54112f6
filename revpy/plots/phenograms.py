"""A tree drawn into the space of time and a trait."""

import numpy as np
from matplotlib.collections import LineCollection

from revpy.phylo.tree import Floats, Tree
from revpy.plots.canvas import BLUE, GREY, INK, POINTS_PER_INCH, Page, Plot
from revpy.plots.tree_marks import Places

_MOST_LABELLED = 60
_FONT = 8


def draw_phenogram(
    page: Page, tree: Tree, values: Floats, intervals: Floats | None, label: str, labelled: bool | None
) -> Plot:
    """`values` and `intervals` have a row for each node."""
    places, tips = Places.of(tree), tree.tip_count
    labelled = tips <= _MOST_LABELLED if labelled is None else labelled
    figure = page.figure(7, max(5, labelled * (1 + 1.3 * _FONT * tips / POINTS_PER_INCH)))
    axes = figure.subplots()
    points, parents = np.column_stack([places.x, values]), tree.parents[:-1]
    if intervals is not None:
        lows, highs = (np.column_stack([places.x, ends]) for ends in intervals.T)
        bands = np.stack([lows[parents], lows[:-1], highs[:-1], highs[parents]], axis=1)
        axes.fill(*bands.T[:2], color=BLUE, alpha=np.interp(tips, [30, 200], [0.09, 0.03]), lw=0, gid="intervals")
    lines = np.stack([points[parents], points[:-1]], axis=1)
    thickness, opacity = np.interp(tips, [30, 250, 800], [1.2, 0.6, 0.3]), np.interp(tips, [30, 800], [1, 0.6])
    axes.add_collection(LineCollection(list(lines), color=INK, lw=thickness, alpha=opacity, gid="branches"))
    axes.autoscale_view()
    axes.set(
        xlim=places.limits(),
        xlabel=places.axis_label,
        ylabel=label + " (95% intervals shaded)" * (intervals is not None),
    )
    if labelled:
        low, high = axes.get_ylim()
        room = (figure.get_figheight() - 0.9) * POINTS_PER_INCH
        font = min(_FONT, max(room / tips / 1.15, 1))
        heights = _spread((values[:tips] - low) / (high - low), min(1.15 * font / room, 1 / tips))
        link = {"arrowstyle": "-", "color": GREY, "lw": 0.4, "relpos": (0, 0.5), "shrinkA": 0, "shrinkB": 0}
        for name, point, height in zip(tree.names, points, heights):
            look = {"textcoords": "axes fraction", "va": "center", "fontsize": font, "annotation_clip": False}
            axes.annotate(name, tuple(point), (1.06, height), arrowprops=link, gid="tip", **look)  # type: ignore[arg-type]
    return figure


def _spread(wanted: Floats, gap: float) -> Floats:
    """The nearest heights between 0 and 1, in the same order, that are `gap` apart."""
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(wanted), gap * np.arange(len(wanted))
    heights = np.empty(len(wanted))
    heights[order] = isotonic_regression(wanted[order] - steps).x.clip(0, 1 - steps[-1]) + steps
    return heights
