"""What every plot takes, and where its figure goes."""

import functools
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from revpy.builtins.registry import procedure
from revpy.errors import RevError, listing
from revpy.formats.rehearsal import Rehearsal
from revpy.formats.trace_summaries import read_runs
from revpy.language.interpreter import Interpreter
from revpy.phylo.trace_statistics import Trace
from revpy.phylo.tree import Floats

if TYPE_CHECKING:
    from revpy.plots.canvas import Plot
    from revpy.plots.logs import Log

LOG = "String|String[]|Trace|Trace[]|Trace[][]"
BURNIN = "burnin: Integer|Real = NULL"
_PAGE = 'title: String = "", width: RealPos = NULL, height: RealPos = NULL'
_USUAL_BURNIN = 0.25

_ABOUT_PAGE = "The name of `file` chooses PNG, SVG or PDF. `width` and `height` are in inches."
_ABOUT_BURNIN = " `burnin` is a fraction or a number of the samples in a log, by default a quarter."

Drawing = Callable[..., "Plot"]


def plot(head: str, options: str) -> Callable[[Drawing], Drawing]:
    """Declare `name(subjects)`, followed by `file`, the `options`, and the title and size.

    The function gets the interpreter, the Page, the subjects and the options.
    """
    subjects = head.count(": ")

    def register(draw: Drawing) -> Drawing:
        doc = f"{draw.__doc__}\n\n{_ABOUT_PAGE}{_ABOUT_BURNIN * (BURNIN in options)}"

        @procedure(f'{head[:-1]}, file/filename: String = "", {options}, {_PAGE}) -> Any', doc=doc)
        @functools.wraps(draw)
        def deliver(interpreter: Interpreter, *arguments: Any) -> "Plot | None":
            from revpy.plots import canvas, output

            file, from_python = arguments[subjects], interpreter.position is None
            if file:
                output.check_name(file)
            page = canvas.Page(*arguments[-3:])
            with canvas.style(), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                figure = draw(interpreter, page, *arguments[:subjects], *arguments[subjects + 1 : -3])
                if file:
                    output.save(figure, file)
                elif not (from_python or Rehearsal.current):
                    output.show(figure)
            if remarks := [str(warning.message) for warning in caught if warning.category is UserWarning]:
                interpreter.warn(f"Matplotlib says: {listing(remarks, 1)}", interpreter.position)
            return figure if from_python else None

        return draw

    return register


def as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]


def is_log(given: Any) -> bool:
    while isinstance(given, list) and given:
        given = given[0]
    return isinstance(given, str | Trace)


def read_log(interpreter: Interpreter, given: Any, burnin: int | float | None) -> "Log":
    """From files that are runs of one analysis, or from what readTrace() gave, which has a burn-in of its own."""
    from revpy.plots.logs import Log

    items = as_list(given)
    if not items:
        raise RevError("there is no log to plot")
    if isinstance(items[0], str):
        amount = _USUAL_BURNIN if burnin is None else burnin
        return Log(read_runs(items, amount, interpreter.warn), items[0])
    files = items if isinstance(items[0], list) else [items]
    return Log(files if burnin is None else [[t.with_burnin(burnin, "the log") for t in file] for file in files])


def only_for(what: str, **options: Any) -> None:
    """Refuse the options that were given, since they would have no effect."""
    if given := [name for name, value in options.items() if value is not None]:
        raise RevError(f"'{given[0]}' is only for {what}")


def as_matrix(rows: Any) -> Floats:
    if len({len(row) for row in rows}) != 1:
        raise RevError("the rows of a matrix must have the same length, and there must be some")
    return np.array(rows, float)
