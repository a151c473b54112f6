"""A rate matrix as states joined by arrows."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.patches import Circle, FancyArrowPatch

from revpy.errors import RevError
from revpy.phylo.tree import Floats, Indices
from revpy.plots import canvas
from revpy.plots.canvas import GREY, SEQUENTIAL, Page, Plot

_MOST_STATES = 64
_MOST_NUMBERED = 30
_LANE = 0.085  # inches between an arrow and the line that joins its states


def _along(labels: Sequence[str]) -> list[int]:
    """Each label's place on one axis, with A+B between A and B."""
    singles = list(dict.fromkeys(part for label in labels for part in label.split("+")))
    order = sorted(dict.fromkeys(labels), key=lambda label: np.mean([singles.index(p) for p in label.split("+")]))
    return [order.index(label) for label in labels]


def _places(states: Sequence[str], changes: Indices) -> Floats:
    """Neighbours are 1 apart. Pairs such as A|0 lie on a grid if no arrow would cross a state, and others on a ring."""
    pairs = [state.split("|") for state in states]
    if all(len(pair) == 2 for pair in pairs):
        first, second = zip(*pairs)
        grid = np.column_stack([_along(first), np.negative(_along(second))]).astype(float)
        if abs(grid[changes[:, 0]] - grid[changes[:, 1]]).max(initial=0) <= 1:
            return grid
    angles = np.pi / 2 + np.pi / len(states) - 2 * np.pi * np.arange(len(states)) / len(states)
    ring: Floats = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * math.sin(math.pi / len(states)))
    return ring


def draw_rate_matrix(page: Page, q: Floats, states: Sequence[str] | None, label: str) -> Plot:
    """An arrow's width and colour show its rate, and a rate of 0 has none. The diagonal is not read."""
    if q.ndim != 2 or q.shape[0] != q.shape[1] or not 2 <= len(q) <= _MOST_STATES:
        raise RevError(f"a rate matrix to draw is square, with 2 to {_MOST_STATES} states")
    states = states or [str(state) for state in range(len(q))]
    if len(states) != len(q):
        raise RevError(f"the matrix has {len(q)} states, but there are {len(states)} names")
    q = np.where(np.eye(len(q), dtype=bool), 0, q)
    if not (np.isfinite(q) & (q >= 0)).all():
        raise RevError("the rates off the diagonal must be finite and not negative")
    changes, rates = np.argwhere(q).astype(np.int64), q[q > 0]
    radius = max(0.22, canvas.text_width(states, 9) / 2 + 0.07)
    # From here on the unit is about an inch.
    places = _places(states, changes) * (2 * radius + np.interp(len(q), [4, 12, 30], [1.5, 0.85, 0.3]))
    low, high = places.min(axis=0) - radius - 0.15, places.max(axis=0) + radius + 0.15
    figure = page.figure(high[0] - low[0] + 1.2, max(high[1] - low[1], 2) + 0.3 * bool(page.title))
    axes = figure.subplots()
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set_axis_off()
    for state, place in zip(states, places):
        axes.add_patch(Circle(place, radius, fc="#f4f4f4", ec=GREY, zorder=3))
        axes.text(place[0], place[1], state, ha="center", va="center", gid="state", zorder=4)
    if not rates.size:
        return figure
    # From 0, so that similar rates look similar.
    scale = canvas.colour_scale(rates if canvas.is_logarithmic(rates, None) else np.append(rates, 0), None)
    for (start, end), rate in zip(changes, rates):
        line = places[end] - places[start]
        ahead = line / np.hypot(*line)
        left = np.array([-ahead[1], ahead[0]])
        tail = places[start] + radius * ahead + _LANE * left
        head = places[end] - radius * ahead + _LANE * left
        level = float(scale(rate))
        width = (0.7 + 3.5 * level) * min(1, _MOST_NUMBERED / len(rates)) ** 0.7
        shape = f"simple,tail_width={width},head_width={4 + 1.6 * width},head_length={6 + width}"
        arrow = FancyArrowPatch(tail, head, arrowstyle=shape, fc=SEQUENTIAL(level), lw=0, zorder=1 + level)
        axes.add_patch(arrow).set_gid(f"{states[start]} -> {states[end]}")
        if len(rates) <= _MOST_NUMBERED:
            # Off the middle of a long arrow, where others cross it.
            x, y = tail + min(0.45 * np.hypot(*(head - tail)), 0.62) * ahead + 0.11 * left
            angle = (np.degrees(np.arctan2(ahead[1], ahead[0])) + 89) % 180 - 89
            axes.text(x, y, f"{rate:.3g}", rotation=angle, ha="center", va="center", fontsize=7.5, gid="rate")
    canvas.colour_bar(figure, scale, label, ax=axes, shrink=min(0.9, 2.6 / figure.get_figheight()))
    return figure
