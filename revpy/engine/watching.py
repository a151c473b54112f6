"""Samples that stay in memory."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from revpy.engine.monitors import Recording, Run, Sink
from revpy.kernels.operands import size_of
from revpy.kernels.types import Matrix


class Watch(Recording):
    """Keeps the rows of each run, under its tag. Past `most` rows it keeps every second one, and so on."""

    def __init__(self, operands: list[Any], interval: int, most: float = np.inf) -> None:
        self.operands, self.interval, self.most = operands, interval, most
        self._blocks: dict[str, list[Matrix]] = defaultdict(list)
        self._strides: dict[str, int] = defaultdict(lambda: interval)

    def rows(self, tag: str) -> Matrix:
        """Each holds the generation, then the operands."""
        empty = np.zeros((0, 1 + sum(map(size_of, self.operands))))
        self._blocks[tag] = [np.concatenate([empty, *self._blocks[tag]])]
        return self._blocks[tag][0]

    @property
    def is_thinned(self) -> bool:
        return any(stride > self.interval for stride in self._strides.values())

    def forget(self, tag: str) -> None:
        self._blocks.pop(tag, None)

    @contextmanager
    def sink(self, run: Run) -> Iterator[Sink]:
        tag, count = run.tag, len(self.rows(run.tag))

        def keep(rows: Matrix) -> None:
            nonlocal count
            self._blocks[tag].append(kept := rows[rows[:, 0] % self._strides[tag] == 0])
            count += len(kept)
            while count > self.most:
                self._strides[tag] *= 2
                rows = self.rows(tag)
                self._blocks[tag] = [rows[rows[:, 0] % self._strides[tag] == 0]]
                count = len(self._blocks[tag][0])

        yield keep

    def take(self, tag: str) -> Any:
        return {"rows": self.rows(tag), "stride": self._strides[tag]}

    def restore(self, tag: str, snapshot: Any) -> None:
        if snapshot["rows"].shape[1] == self.rows(tag).shape[1]:  # else what is watched has changed, and starts afresh
            self._blocks[tag], self._strides[tag] = [snapshot["rows"]], snapshot["stride"]
