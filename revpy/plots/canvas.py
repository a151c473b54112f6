"""The style, colours and scales that all figures share."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from revpy.errors import RevError
from revpy.phylo.tree import Floats

POINTS_PER_INCH = 72
INK, GREY, PALE = "#222222", "#777777", "#cccccc"
# Okabe and Ito's and Paul Tol's palettes, which were made for colour-blind readers.
_FEW = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_SEVERAL = ("#332288", "#88ccee", "#44aa99", "#117733", "#999933", "#ddcc77", "#cc6677", "#882255", "#aa4499")
_MANY = (
    *("#882e72", "#ae76a3", "#1965b0", "#5289c7", "#7bafde", "#4eb265", "#90c987"),
    *("#cae0ab", "#f7f056", "#f6c141", "#f1932d", "#e8601c", "#dc050c", "#72190e", "#222222"),
)
BLUE, ORANGE = _FEW[:2]
# Viridis without its palest end, which vanishes as a thin line on white.
SEQUENTIAL = ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.88, 256)))

_INCHES = (2, 200)
_WIDE_RANGE = 10
_LARGEST = 1e300
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def style() -> AbstractContextManager[None]:
    return mpl.rc_context(_STYLE)


class Plot(Figure):
    """A figure that a notebook shows even if pyplot has not been imported."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style():  # ticks are made, and fonts embedded, only now
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png")
        return stream.getvalue()


@dataclass(frozen=True)
class Page:
    """What the user asked of the figure as a whole. Sizes are in inches."""

    title: str = ""
    width: float | None = None
    height: float | None = None

    def __post_init__(self) -> None:
        if any(size is not None and not _INCHES[0] <= size <= _INCHES[1] for size in (self.width, self.height)):
            raise RevError(f"width and height are in inches, from {_INCHES[0]} to {_INCHES[1]}")

    def figure(self, width: float, height: float, arranged: bool = True) -> Plot:
        """Of this size, unless another was asked for. If not `arranged`, the caller places the axes."""
        size = min(self.width or width, _INCHES[1]), min(self.height or height, _INCHES[1])
        figure = Plot(figsize=size, layout="constrained" if arranged else None)
        if not arranged:
            figure.set_layout_engine("none")  # whatever the user's settings of Matplotlib say
        if self.title:
            figure.suptitle(self.title, fontsize=11, **({} if arranged else {"y": 1 - 0.1 / size[1]}))
        return figure


def distinct_colours(count: int) -> list[str]:
    for palette in (_FEW, _SEVERAL, _MANY):
        if count <= len(palette):
            return list(palette[:count])
    return [to_hex(colour) for colour in mpl.colormaps["viridis"](np.linspace(0, 1, count))]


def text_width(texts: Iterable[str], size: float) -> float:
    """Of the widest, in inches."""
    font = FontProperties(size=size)
    longest = sorted(texts, key=len)[-30:]
    widths = (text_to_path.get_text_width_height_descent(text, font, False)[0] for text in longest)
    return 1.04 * max(widths, default=0) / POINTS_PER_INCH


def legend(owner: Axes | Figure, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    """Matplotlib would leave out a label that starts with an underscore."""
    for text, label in zip(owner.legend(handles, ["x"] * len(labels), **options).get_texts(), labels):
        text.set_text(label)


def is_logarithmic(values: Floats, asked: bool | None) -> bool:
    """Unless asked, only positive values that span a wide range are."""
    if asked and values.min() <= 0:
        raise RevError(f"a log scale needs values above 0, but one is {values.min():g}")
    return bool(values.min() > 0 and values.max() > _WIDE_RANGE * values.min()) if asked is None else asked


def label_logarithmic(axis: Axis, low: float, high: float) -> None:
    """With plain numbers: Matplotlib's own labels are mathtext."""
    decades = math.log10(high) - math.log10(low)
    ticks = (1,) if decades > 3 else (1, 3) if decades > 1.7 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=ticks, numticks=7) if decades > 0.8 else MaxNLocator(4))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def colour_scale(values: Floats, logarithmic: bool | None) -> Normalize:
    known = values[np.isfinite(values)]
    low, high = float(known.min()), float(known.max())
    if max(-low, high) > _LARGEST:
        raise RevError("some of the values are too large to draw")
    if high - low <= 1e-9 * abs(high):
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    return (LogNorm if is_logarithmic(known, logarithmic) else Normalize)(low, high)


def colour_bar(figure: Figure, scale: Normalize, label: str, **options: Any) -> None:
    bar = figure.colorbar(ScalarMappable(scale, SEQUENTIAL), label=label, **options)
    bar.outline.set_visible(False)
    axis = bar.ax.xaxis if bar.orientation == "horizontal" else bar.ax.yaxis
    if isinstance(scale, LogNorm):
        label_logarithmic(axis, *axis.get_view_interval())
    else:
        axis.set_major_locator(MaxNLocator(4))
