"""mnScreen."""

from collections.abc import Iterator
from contextlib import contextmanager

from revpy.builtins.monitors.columns import RowFormat, score_columns, variable_columns
from revpy.builtins.monitors.files import SCORES, check_interval, members
from revpy.builtins.registry import procedure
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor, Recording, Run, Sink
from revpy.engine.progress import clock_time
from revpy.graph.nodes import Node
from revpy.kernels.types import Matrix
from revpy.language.interpreter import Interpreter

_ROWS_PER_HEADER = 20
_WIDTH, _TIME_WIDTH = 12, 8
_SPLIT = "\x1f"


class Screen(Recording):
    def __init__(self, row_format: RowFormat, interval: int) -> None:
        self.format, self.interval, self.operands = row_format, interval, row_format.operands
        first, *others = [max(_WIDTH, len(name)) for name in row_format.names] + [_TIME_WIDTH] * 2
        self.line = "   |   ".join([f"%-{first - 3}s", *(f"%{width}s" for width in others)]) + "   |\n"
        titles = self.line % (*row_format.names, "elapsed", "ETA")
        self.header = f"\n{titles}{'-' * (len(titles) - 1)}\n"

    @contextmanager
    def sink(self, run: Run) -> Iterator[Sink]:
        count = 0

        def write(rows: Matrix) -> None:
            nonlocal count
            times = clock_time(run.progress.elapsed()), run.progress.time_left(rows[-1, 0])
            text = [self.line % (*line.split(_SPLIT), *times) for line in self.format.lines(rows)]
            for place in range(-count % _ROWS_PER_HEADER, len(text), _ROWS_PER_HEADER):
                text[place] = self.header + text[place]
            count += len(text)
            run.progress.write("".join(text))

        yield write if run.number == 0 else lambda _: None


@procedure(f"mnScreen(...: Any<node>, printgen: Natural = 1, {SCORES}) -> Monitor", live=True)
def screen(interpreter: Interpreter, variables: list[Node], interval: int, *scores: bool) -> Monitor:
    """Show the given variables of the first run on the screen.

    `posterior`, `likelihood` and `prior` each add a column with that log density.

    > monitors.append(mnScreen(mu, printgen=1000))
    """
    check_interval(interval)

    def attach(lowering: Lowering, originals: tuple[Node, ...]) -> Recording:
        digits = interpreter.options["outputPrecision"]
        columns = score_columns(lowering, scores, 6) + variable_columns(lowering, members(lowering, originals), digits)
        return Screen(RowFormat(columns, _SPLIT, "Iter"), interval)

    return Monitor("mnScreen", attach, tuple(variables), interpreter.position)
