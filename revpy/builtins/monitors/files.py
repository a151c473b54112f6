"""Monitors that write a table with a row for each sample."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from revpy import __version__
from revpy.builtins.monitors.columns import (
    Columns,
    RowFormat,
    model_variables,
    rates_read,
    score_columns,
    variable_columns,
)
from revpy.builtins.monitors.layouts import layout_of
from revpy.builtins.registry import F, declare, mutator
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor, Recording, Run, Sink, tagged
from revpy.engine.outputs import naming_failures
from revpy.errors import RevError
from revpy.formats.text import expanded, open_for_writing
from revpy.graph.nodes import Node
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Matrix
from revpy.language.interpreter import Interpreter

declare_class(Monitor, declare_type("Monitor"))
declare("VectorMonitors() -> Monitor[]", list, doc="An empty vector of monitors.\n> monitors = VectorMonitors()")

SCORES = "posterior: Bool = TRUE, likelihood: Bool = TRUE, prior: Bool = TRUE"
_ROW, _ROWS_AT_ONCE = re.compile("[0-9]"), 256
_FILE = (
    "append: Bool = FALSE, filename: String, printgen: Natural = 1, "
    'separator/delimiter: String = "\\t", version: Bool = FALSE'
)
_ABOUT_FILE = (
    "It writes a row every `printgen` generations. `append` adds to the file, and `version` names revpy in it."
)


@mutator("Monitor.addVariable(x: Any<node>)", live=True)
def add_variable(monitor: Monitor, x: Node) -> Monitor:
    """Monitor one more variable.

    > monitor = mnFile(mu, filename="output/mu.log")
    > monitor.addVariable(rate)
    """
    return dataclasses.replace(monitor, variables=(*monitor.variables, x))


def members(lowering: Lowering, originals: Sequence[Node]) -> list[Node]:
    """The model's copies of a monitor's variables."""
    for original in originals:
        if not original.name:
            raise RevError("a monitor needs a name for each column; define the expression with := first")
    return [lowering.member(original) for original in originals]


def check_interval(interval: int) -> int:
    if interval < 1:
        raise RevError("printgen must be at least 1")
    return interval


@dataclasses.dataclass
class TraceFile(Recording):
    columns: list[Columns]
    append: bool = dataclasses.field()  # without the default of the base class
    filename: str
    interval: int
    separator: str
    version: bool

    def __post_init__(self) -> None:
        self.format = self._own_format = RowFormat(self.columns, self.separator)
        self.operands = self.format.operands
        self._cells: Any = slice(None)

    def path(self, tag: str) -> Path:
        return tagged(expanded(self.filename), tag)

    @contextmanager
    def sink(self, run: Run) -> Iterator[Sink]:
        path = self.path(run.tag)
        with naming_failures(path), open_for_writing(path, append=self.append or run.resumed) as file:
            if not file.seekable() or file.tell() == 0:
                file.write(f"# revpy {__version__}\n" * self.version + self.separator.join(self.format.names) + "\n")

            def write(rows: Matrix) -> None:
                with naming_failures(path):
                    file.write(self.format.text(np.ascontiguousarray(rows[:, self._cells])))
                    file.flush()

            yield write

    def follow(self, paths: Sequence[Path]) -> None:
        own = self._own_format, slice(None)
        self.format, self._cells = layout_of(paths, self.columns, self.separator) if paths else own

    def combine(self, tags: Sequence[str], how: str) -> None:
        with ExitStack() as stack:
            files = [stack.enter_context(self.path(tag).open(encoding="utf-8")) for tag in tags]
            marks = [itertools.repeat(f"{self.separator}{run}") for run in range(len(files))]
            marked = [zip(mark, filter(_ROW.match, file)) for mark, file in zip(marks, files)]
            mixed = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*marked)))
            stack.enter_context(naming_failures(self.path("")))
            output = stack.enter_context(open_for_writing(self.filename))
            output.write(self.separator.join([self.format.names[0], "Replicate_ID", *self.format.names[1:]]) + "\n")
            rows = enumerate(mixed if how == "mixed" else itertools.chain(*marked))
            # A new number and the run's take the place of the generation.
            while lines := [
                f"{n}{mark}{row.lstrip('0123456789')}" for n, (mark, row) in itertools.islice(rows, _ROWS_AT_ONCE)
            ]:
                output.write("".join(lines))


def file_monitor(declaration: str) -> Callable[[F], F]:
    """Declare `mnName(parameters)` by `columns(lowering, variables, digits, *arguments) -> list[Columns]`.

    `variables` are the model's copies of what `...` and addVariable() gave. The file's parameters are added here.
    """
    name = declaration.partition("(")[0]
    own = [parameter for parameter in declaration[len(name) + 1 : -1].split(", ") if parameter]
    listed = next((i for i, parameter in enumerate(own) if parameter.startswith("...")), None)

    def register(columns: F) -> F:
        def construct(interpreter: Interpreter, *arguments: Any) -> Monitor:
            given, (append, filename, interval, separator, version) = list(arguments[:-5]), arguments[-5:]
            variables = () if listed is None else tuple(given.pop(listed))
            if not filename or not separator:
                raise RevError(f"{name}() needs a filename and a separator that are not empty")
            check_interval(interval)

            def attach(lowering: Lowering, originals: tuple[Node, ...]) -> Recording:
                found = columns(lowering, members(lowering, originals), interpreter.options["outputPrecision"], *given)
                return TraceFile(found, append, filename, interval, separator, version)

            return Monitor(name, attach, variables, interpreter.position, interval)

        full = f"{name}({', '.join([*own, _FILE])}) -> Monitor"
        declare(full, construct, doc=f"{columns.__doc__}\n\n{_ABOUT_FILE}", pure=False, takes_context=True, live=True)
        return columns

    return register


@file_monitor(f"mnFile(...: Any<node>, {SCORES})")
def file_columns(lowering: Lowering, variables: list[Node], digits: int, *scores: bool) -> list[Columns]:
    """Log the given variables, in order of name.

    `posterior`, `likelihood` and `prior` each add a column with that log density.
    If only the last variable changes its length, each element has a field, so the rows differ in length.

    > monitors.append(mnFile(mu, filename="output/mu.log", printgen=10))
    """
    columns = score_columns(lowering, scores, digits) + variable_columns(lowering, variables, digits)
    if columns and not any(group.other_layout for group in columns[:-1]):
        columns[-1] = columns[-1].relaid()
    return columns


@file_monitor(f"mnProbability({SCORES})")
def probability_columns(lowering: Lowering, variables: list[Node], digits: int, *scores: bool) -> list[Columns]:
    """Log the posterior, likelihood and prior.

    > monitors.append(mnProbability(filename="output/scores.log", printgen=10))
    """
    return file_columns(lowering, variables, digits, *scores)


# Two declarations, since an optional String would take the file's name in mnModel("model.log").
@file_monitor(f"mnModel({SCORES}, stochasticOnly: Bool = FALSE, exclude: String)")
@file_monitor(f"mnModel({SCORES}, stochasticOnly: Bool = FALSE, exclude: String[] = [])")
def model_columns(lowering: Lowering, added: list[Node], digits: int, *arguments: Any) -> list[Columns]:
    """Log every named number, vector and matrix that is random and not clamped, in order of name.

    Of a rate matrix, only the rates that the model reads as Q[i][j] are logged.
    `stochasticOnly` leaves out those made with :=, and `exclude` those with these names.

    > monitors.append(mnModel(filename="output/model.log", printgen=10))
    """
    *scores, stochastic_only, exclude = arguments
    excluded = [exclude] if isinstance(exclude, str) else exclude
    rates = [] if stochastic_only else rates_read(lowering)
    columns = variable_columns(lowering, [*model_variables(lowering, stochastic_only), *rates, *added], digits)
    of_rates = [group.names for group in variable_columns(lowering, rates, digits)]
    columns = [group._replace(optional=True) if group.names in of_rates else group for group in columns]
    kept = [c for c in columns if c.names and not any(f"{c.names[0]}[".startswith(f"{name}[") for name in excluded)]
    return score_columns(lowering, scores, digits) + kept


@file_monitor("mnStochasticVariable()")
def stochastic_columns(lowering: Lowering, added: list[Node], digits: int) -> list[Columns]:
    """Log every stochastic variable that is not clamped, one column each, as posterior prediction reads them.

    > monitors.append(mnStochasticVariable(filename="output/model.var", printgen=10))
    """
    nodes = [node for node in lowering.states if not node.clamped]
    return variable_columns(lowering, [*nodes, *added], digits, whole=True)
