"""Where a figure goes: to a file, into a notebook or into a window."""

import math
import sys
from pathlib import Path

from revpy.errors import RevError
from revpy.formats.text import about_to_write
from revpy.plots.canvas import Plot

_FORMATS = (".png", ".svg", ".pdf")
_DPI, _MOST_PIXELS = 150, 5e7
_WINDOW_PIXELS = 900  # a taller window would not fit on the screen


def check_name(path: str) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise RevError(f"the name of a figure's file must end in .png, .svg or .pdf, but is '{path}'")


def save(figure: Plot, path: str) -> None:
    with about_to_write(path) as file:
        figure.savefig(file, dpi=min(_DPI, math.sqrt(_MOST_PIXELS / figure.get_size_inches().prod())))


def show(figure: Plot) -> None:
    """In a window, this returns when the window is closed."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if shell and hasattr(shell, "kernel"):
        sys.modules["IPython.display"].display(figure)
        return
    from matplotlib import pyplot

    figure.set_dpi(min(figure.dpi, _WINDOW_PIXELS / figure.get_figheight()))
    vars(figure)["_original_dpi"] = figure.dpi  # which a new canvas goes back to
    pyplot.figure(FigureClass=lambda **_: figure)  # type: ignore[arg-type]
    try:
        if not figure.canvas.required_interactive_framework:
            raise RevError(
                "there is no display to show the plot on (a window needs one, and Tk or Qt); "
                'name a file, as with file="plot.png" in Rev or -o plot.png after `revpy plot`'
            )
        pyplot.show(block=True)
    finally:
        pyplot.close(figure)
