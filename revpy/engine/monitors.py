"""What a monitor is to the engine: cells to sample at an interval, and somewhere to send the rows."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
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
    tag: str  # what sets its files apart, such as "_run_2"
    resumed: bool  # an earlier call of run() has already logged
    progress: Progress


def run_tags(runs: int) -> list[str]:
    return [f"_run_{number}" for number in range(1, runs + 1)] if runs > 1 else [""]


def tagged(path: Path, tag: str) -> Path:
    return path.parent / f"{path.stem}{tag}{path.suffix}" if tag else path


class Recording:
    """A monitor attached to a model."""

    interval: int
    operands: list[Any]  # numeric
    append = False

    def path(self, tag: str) -> Path | None:
        """The file that it writes for a run."""
        return None

    def sink(self, run: Run) -> AbstractContextManager[Sink]:
        raise NotImplementedError

    def follow(self, paths: Sequence[Path]) -> None:
        """From now on write rows that can follow those in these files, if there are any, or raise a RevError."""

    def combine(self, tags: Sequence[str], how: str) -> None:
        """Merge what the runs wrote: "mixed" or "sequential"."""


@dataclass(frozen=True)
class Monitor:
    """The value of an mn* call."""

    name: str
    attach: Callable[[Lowering, tuple[Node, ...]], Recording]
    variables: tuple[Node, ...] = ()
    position: Position | None = None
    file_interval: int = 0  # if it writes a file

    def __str__(self) -> str:
        return f"{self.name}({', '.join(node.name for node in self.variables)})"
