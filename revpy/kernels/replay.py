"""Run kernels on the cells that a chain sampled, for results whose size has no bound and so no place in a chain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revpy.kernels.memory import Layout, Memory
from revpy.kernels.operands import Bound, Scratch, Slot
from revpy.kernels.types import Vector


class Replay:
    """The calls are laid out once, which costs more than most of them. Threads may share it."""

    def __init__(self, slots: Sequence[Slot], calls: Sequence[Bound], out: Scratch) -> None:
        """`slots` are all those among the operands. The last call returns how many rows of `out` it needs."""
        self._layout, self._out = Layout(), out
        self._records = [self._layout.record(call.kernel, call.operands) for call in calls]
        self._cells = np.concatenate([self._layout.offset(slot) + np.arange(slot.size) for slot in slots])
        self._idle: list[tuple[Memory, Any]] = []

    def __call__(self, cells: Vector, seed: int) -> tuple[int, NDArray[Any]]:
        """The number of rows needed, and as many of them as there is room for. CHAIN_RNG starts from the seed."""
        try:
            memory, state = self._idle.pop()
        except IndexError:
            rng = np.random.default_rng(0)
            memory, state = self._layout.instantiate(rng), rng.bit_generator.state
        assert memory.rng is not None
        state["state"]["state"] = seed * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128  # spread over the whole state
        memory.rng.bit_generator.state, memory.arena[self._cells] = state, cells
        for record in self._records:
            needed = int(memory.call(record))
        rows = memory.view(self._out)[: max(needed, 0)].copy()
        self._idle.append((memory, state))
        return needed, rows
