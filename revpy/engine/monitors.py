"""What a monitor is to the engine: cells to sample at an interval, and somewhere to send the rows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from revpy.engine.lowering import Lowering
from revpy.engine.progress import Progress
from revpy.errors import Position
from revpy.graph.nodes import Node
from revpy.kernels.types import Matrix

# Takes rows that hold the generation, then the recording's operands, flattened and end to end.
Sink = Callable[[Matrix], None]


class Run(NamedTuple):
    number: int  # from 0
    total: int
    resumed: bool  # an earlier call of run() has already logged
    progress: Progress


class Recording:
    """A monitor attached to a model."""

    interval: int
    operands: list[Any]  # numeric

    def paths(self, runs: int) -> Iterator[str]:
        """The files that it writes."""
        return iter(())

    def sink(self, run: Run) -> AbstractContextManager[Sink]:
        raise NotImplementedError

    def combine(self, runs: int, how: str) -> None:
        """Merge what the runs wrote: "mixed" or "sequential"."""


@dataclass(frozen=True)
class Monitor:
    """The value of an mn* call."""

    name: str
    attach: Callable[[Lowering, tuple[Node, ...]], Recording]
    variables: tuple[Node, ...] = ()
    position: Position | None = None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(node.name for node in self.variables)})"
