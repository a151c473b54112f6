"""A tree with its time axis and keys. Everything is sized by the room that one tip has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory, offset_copy

from revpy.errors import RevError, listing
from revpy.formats.newick import number_or_nan
from revpy.phylo.tree import Tree
from revpy.plots import canvas, tree_marks
from revpy.plots.canvas import GREY, INK, PALE, POINTS_PER_INCH, Page, Plot, text_width
from revpy.plots.tree_marks import Places
from revpy.plots.tree_values import OTHER, Colouring, Intervals, Shares

_MOST_LABELLED = 300
_LEAST_FONT = 4.5
_MOST_WITH_NUMBERS = 80
_TALL = 12
# In inches.
_MARGIN, _AXIS, _TITLE, _COLOUR_BAR, _KEY_ROW, _TRAIT = 0.25, 0.55, 0.3, 0.65, 0.2, 0.24


@dataclass
class Decoration:
    colouring: Colouring | None = None
    logarithmic: bool | None = None
    supports: Mapping[int, str] = field(default_factory=dict)
    age_intervals: Intervals = field(default_factory=dict)
    traits: Sequence[Shares] = ()
    pies: Shares | None = None
    start_pies: Shares | None = None
    state_labels: Sequence[str] | None = None
    tip_labels: bool | None = None  # None for whenever they can be read


def _state_keys(decoration: Decoration) -> tuple[dict[str, str], list[tuple[str, Artist]]]:
    """The colour of each state that occurs, and the entries of the legend."""
    tables = filter(None, [decoration.pies, decoration.start_pies, *decoration.traits])
    used = dict.fromkeys(
        state for found in tables for state, any_ in zip(found.states, found.table.sum(axis=0)) if any_
    )
    states = [state for state in used if state != OTHER]
    labels = decoration.state_labels or states
    if len(labels) != len(states):
        shown = f"the states {listing(states, 30)}" if states else "no states"
        raise RevError(f"there are {len(labels)} stateLabels, but the plot shows {shown}")
    colours = dict(zip(states, canvas.distinct_colours(len(states)))) | ({OTHER: PALE} if OTHER in used else {})
    return colours, [(label, Patch(color=colour)) for label, colour in zip([*labels, OTHER], colours.values())]


def draw_tree(page: Page, tree: Tree, decoration: Decoration) -> Plot:
    places, traits = Places.of(tree), decoration.traits
    tips, names = len(places.rows), [tree.name_of(node) for node in places.rows]
    colours, keys = _state_keys(decoration)
    numbers = {node: number_or_nan(text) for node, text in decoration.supports.items()}
    has_dots = tips > _MOST_WITH_NUMBERS and bool(numbers) and bool(np.isfinite(list(numbers.values())).all())
    labelled = tips <= _MOST_LABELLED if decoration.tip_labels is None else decoration.tip_labels

    rows_height = max(2, tips * np.interp(tips, [30, 100, 250], [14, 8, 6.2]) / POINTS_PER_INCH)
    rows_height = rows_height if labelled else min(rows_height, 7 if tips <= _MOST_LABELLED else 10.5)
    width = page.width or 6 + _TRAIT * len(traits) + min(max(1, labelled * text_width(names, 8)), 4)
    key_labels = [label for label, _ in keys] + ["support ≥ 0.95"] * 3 * has_dots
    key_columns = max(1, int((width - 2 * _MARGIN) / (text_width(key_labels, 9) + 0.45)))
    keys_top = 0.1 + _TITLE * bool(page.title) + _COLOUR_BAR * bool(decoration.colouring)
    head = keys_top + _KEY_ROW * math.ceil(len(key_labels) / key_columns) + 0.12 + 0.25 * (rows_height > _TALL)
    head += text_width([f" {trait.name}" for trait in traits if trait.name], 9)
    figure = page.figure(width, head + rows_height + _AXIS, arranged=False)
    height = figure.get_figheight()
    pitch = (height - head - _AXIS) * POINTS_PER_INCH / tips
    font = min(9, max(0.88 * pitch, 1))
    labelled = labelled and (font >= _LEAST_FONT or decoration.tip_labels is True)
    tree_width = width - 2 * _MARGIN - _TRAIT * len(traits) - labelled * text_width(names, font)
    if tree_width < 0.5 or height - head - _AXIS < 0.5:
        raise RevError("the labels and keys leave no room for the tree; give a larger width or height")

    def add_axes(left: float, bottom: float, across: float, up: float, sharey: Axes | None = None) -> Axes:
        return figure.add_axes((left / width, bottom / height, across / width, up / height), sharey=sharey)

    axes = last = add_axes(_MARGIN, _AXIS, tree_width, height - head - _AXIS)
    _set_axis(axes, places, decoration, is_tall=rows_height > _TALL)
    scale = None
    if colouring := decoration.colouring:
        scale = canvas.colour_scale(colouring.values, decoration.logarithmic)
        bar = add_axes(_MARGIN + 0.1, height - keys_top + 0.48, min(2.6, width - 0.8), 0.12)
        canvas.colour_bar(figure, scale, colouring.label, cax=bar, orientation="horizontal")
    thickness = min(max(0.55 * pitch, 0.7), 2.4) if colouring else min(max(0.2 * pitch, 0.45), 1.1)
    tree_marks.branches(axes, places, colouring, scale, lw=thickness, color=GREY if colours else INK)
    _draw_nodes(axes, places, decoration, colours, pitch)
    if has_dots:
        keys += tree_marks.support_dots(axes, places, numbers, min(max(0.7 * pitch, 2.5), 5)).items()
    else:
        tree_marks.support_texts(axes, places, decoration.supports, min(font, 7))
    if traits:
        last = add_axes(_MARGIN + tree_width + 0.02, _AXIS, _TRAIT * len(traits), height - head - _AXIS, sharey=axes)
        tree_marks.tip_boxes(last, places, traits, colours, gap=0.08 * (pitch > 5))
        leaders = places.y[: tree.tip_count], places.x[: tree.tip_count], axes.get_xlim()[1]
        axes.hlines(*leaders, color=PALE, lw=0.5, ls=":", zorder=0)
    if labelled:
        _draw_names(axes, last, places, decoration.age_intervals, font)
    if keys:
        corner = (_MARGIN / width, 1 - keys_top / height)
        look = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1.2, "borderpad": 0, "borderaxespad": 0}
        labels, handles = zip(*keys)
        canvas.legend(figure, handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=key_columns, **look)
    return figure


def _set_axis(axes: Axes, places: Places, decoration: Decoration, is_tall: bool) -> None:
    axes.set_xlim(places.limits([end for ends in decoration.age_intervals.values() for end in ends]))
    rows = len(places.rows)
    axes.set(ylim=(rows - 0.3 + 0.004 * rows, -0.7), yticks=[], xlabel=places.axis_label, axisbelow=True)
    axes.spines["left"].set_visible(False)
    axes.spines["top"].set_visible(is_tall)
    axes.tick_params(top=is_tall, labeltop=is_tall)
    axes.grid(axis="x", color="#eeeeee")


def _draw_nodes(axes: Axes, places: Places, decoration: Decoration, colours: Mapping[str, str], pitch: float) -> None:
    tree, x, y, _ = places
    if decoration.age_intervals:
        tree_marks.age_bars(axes, places, decoration.age_intervals, min(max(0.45 * pitch, 1), 6))
    if not (pies := decoration.pies):
        return
    # On a crowded tree, the nodes of large clades have room for larger pies.
    below = np.ones(tree.node_count)
    for node in tree.postorder[tree.postorder >= tree.tip_count].tolist():
        below[node] = below[list(tree.children(node))].sum()
    sizes = np.maximum(1.1 * pitch, 1.5 * np.log2(below)).clip(3, 13)
    if starts := decoration.start_pies:
        corners = np.column_stack([x[tree.parents[:-1]], y[:-1]])
        tree_marks.pies(axes, corners, starts._replace(table=starts.table[:-1]), colours, 0.6 * sizes, "start pies")
    inner = slice(tree.tip_count, None)
    centres = np.column_stack([x, y])[inner]
    tree_marks.pies(axes, centres, pies._replace(table=pies.table[inner]), colours, sizes[inner], "pies")


def _draw_names(axes: Axes, last: Axes, places: Places, intervals: Intervals, font: float) -> None:
    """After each tip and its age bar, or in line after the `last` axes if those hold states."""
    tree, x, y, rows = places
    base = axes.transData if last is axes else blended_transform_factory(last.transAxes, axes.transData)
    shifted = offset_copy(base, axes.get_figure(), x=3, units="points")  # type: ignore[arg-type]
    for node, row in rows.items():
        start = x[node]
        if node >= tree.tip_count:
            axes.plot([start, start], [y[node], row], ":D", color=INK, lw=0.6, ms=0.4 * font, markevery=[0])
        elif node in intervals:
            start = min(start, intervals[node][0])
        across = start if last is axes else 1
        axes.text(across, row, tree.name_of(node), transform=shifted, va="center_baseline", fontsize=font, gid="tip")
