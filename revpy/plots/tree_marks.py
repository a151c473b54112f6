"""Where a tree's nodes lie, and the marks that are put on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import Normalize, to_rgba
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from revpy.formats.newick import number_or_nan
from revpy.phylo.tree import Floats, Tree
from revpy.plots.canvas import BLUE, INK, PALE, SEQUENTIAL
from revpy.plots.tree_values import Colouring, Intervals, Shares

_SHADES_PER_BRANCH = 12
_SUPPORT_CLASSES = ((0.95, INK), (0.75, "#999999"), (0.0, "white"))


class Places(NamedTuple):
    """x is the age, or the distance from the root if the tree has no ages. y is the row, from the top."""

    tree: Tree
    x: Floats
    y: Floats
    rows: dict[int, int]  # of the names: each tip's, and each sampled ancestor's after those of its descendants

    @classmethod
    def of(cls, tree: Tree) -> "Places":
        y, rows = np.zeros(tree.node_count), dict[int, int]()
        for node in tree.postorder.tolist():
            children = tree.children(node)
            y[node] = (y[children[0]] + y[children[-1]]) / 2 if children else len(rows)
            if len(children) < 2 and tree.name_of(node):
                rows[node] = len(rows)
        return cls(tree, tree.depths() if tree.ages is None else tree.ages, y, rows)

    @property
    def axis_label(self) -> str:
        return "Distance from the root" if self.tree.ages is None else "Time before present"

    def limits(self, beyond: Sequence[float] = ()) -> tuple[float, float]:
        """From the root's side to the tips'."""
        low, high = min([self.x.min(), *beyond]), max([self.x.max(), *beyond])
        margin = 0.02 * (high - low) or 1
        return (low - margin, high) if self.tree.ages is None else (high + margin, low)


def branches(axes: Axes, places: Places, colouring: Colouring | None, scale: Normalize | None, **look: Any) -> None:
    """Each runs from its parent along the connector, round the corner and on to its node."""
    tree, x, y, _ = places
    parents = tree.parents[:-1]
    corners = np.column_stack([x[parents], y[:-1]])
    lines = np.stack([np.column_stack([x[parents], y[parents]]), corners, np.column_stack([x, y])[:-1]], axis=1)
    look |= {"gid": "branches", "capstyle": "projecting", "joinstyle": "miter", "clip_on": False}
    if colouring is None:
        axes.add_collection(LineCollection(list(lines), **look))
        return
    values = colouring.values[:-1]
    if colouring.of_nodes:
        steps = np.linspace(0, 1, _SHADES_PER_BRANCH + 1)
        points = corners[:, None] + steps[:, None] * (lines[:, 2] - corners)[:, None]
        points = np.concatenate([lines[:, :1], points], axis=1)
        lines = np.stack([points[:, :-1], points[:, 1:]], axis=2).reshape(-1, 2, 2)
        starts = colouring.values[parents]
        values = (starts[:, None] + steps * (values - starts)[:, None]).ravel()
    del look["color"]
    colours = SEQUENTIAL.with_extremes(bad=PALE)
    axes.add_collection(LineCollection(list(lines), array=values, cmap=colours, norm=scale, **look))


def age_bars(axes: Axes, places: Places, intervals: Intervals, width: float) -> None:
    lows, highs = zip(*intervals.values())
    axes.hlines(places.y[list(intervals)], lows, highs, color=BLUE, alpha=0.35, lw=width, zorder=1, gid="age bars")


def support_texts(axes: Axes, places: Places, supports: Mapping[int, str], size: float) -> None:
    for node, text in supports.items():
        value = number_or_nan(text)
        text = f"{round(value, 2):g}" if np.isfinite(value) else text
        place = places.x[node], places.y[node]
        axes.annotate(text, place, (-2, 2), textcoords="offset points", ha="right", fontsize=size, gid="support")


def support_dots(axes: Axes, places: Places, supports: Mapping[int, float], size: float) -> dict[str, Line2D]:
    """For where numbers would not fit. Gives the entries of the legend."""
    whole = 100 if max(supports.values()) > 1 else 1
    keys, above = {}, np.inf
    for least, colour in _SUPPORT_CLASSES:
        nodes = [node for node, value in supports.items() if least <= value / whole < above]
        above = least
        label = f"support ≥ {least * whole:g}" if least else "lower"
        look: Any = {"ms": size, "mfc": colour, "mec": INK, "mew": 0.4, "zorder": 4}
        (keys[label],) = axes.plot(places.x[nodes], places.y[nodes], "o", gid=label, **look)
    return keys


def pies(axes: Axes, centres: Floats, shares: Shares, colours: Mapping[str, str], sizes: Floats, name: str) -> None:
    """`centres` and `sizes`, the diameters in points, follow the rows of the shares."""
    rows, columns = np.nonzero(shares.table > 1e-3)
    ends = 90 + 360 * shares.table.cumsum(axis=1)
    wedges = [
        Path.unit_circle() if share > 1 - 1e-3 else Path.wedge(end - 360 * share, end)
        for share, end in zip(shares.table[rows, columns], ends[rows, columns])
    ]
    look: Any = {"offset_transform": axes.transData, "transform": IdentityTransform(), "zorder": 3, "clip_on": False}
    faces = [colours[shares.states[column]] for column in columns]
    drawn = PathCollection(
        wedges, sizes[rows] ** 2 / 4, offsets=centres[rows], facecolors=faces, lw=0, gid=name, **look
    )
    axes.add_collection(drawn, autolim=False)


def tip_boxes(axes: Axes, places: Places, traits: Sequence[Shares], colours: Mapping[str, str], gap: float) -> None:
    """A column for each trait. A box is split among its tip's states, and is paler if they are alternatives."""
    for column, trait in enumerate(traits):
        table = trait.table[: places.tree.tip_count]
        tips, states = np.nonzero(table)
        right = column + 0.12 + 0.88 * table.cumsum(axis=1)[tips, states]
        left = right - 0.88 * table[tips, states]
        top, bottom = places.y[tips] - 0.5 + gap, places.y[tips] + 0.5 - gap
        boxes = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)
        faces = [
            to_rgba(colours[trait.states[s]], 0.4 if tip in trait.uncertain else 1) for tip, s in zip(tips, states)
        ]
        axes.add_collection(PolyCollection(list(boxes), facecolors=faces, lw=0, antialiased=False, gid="tip states"))
        axes.text(column + 0.56, 1, f" {trait.name}", transform=axes.get_xaxis_transform(), rotation=90, ha="center")
    axes.set_xlim(0, len(traits))
    axes.set_axis_off()
