"""Run kernels on the cells that a chain sampled, for results whose size has no bound and so no place in a chain."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.memory import Layout, Memory
from revpy.kernels.operands import Bound, Scratch, Slot
from revpy.kernels.types import Ints, Matrix, Vector

_SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835  # takes a seed to anywhere in the generator's 128 bits


class _Machine(NamedTuple):
    memory: Memory
    records: list[int]
    cells: Ints
    out: Matrix
    rng: np.random.Generator
    state: Any


class Replay:
    """The calls are laid out once, since that costs more than most of them. Threads may share it."""

    def __init__(self, slots: Sequence[Slot], calls: Callable[[Any], Sequence[Bound]], room: int, width: int) -> None:
        """`calls(out)` fill a matrix from the `slots`. The last returns how many rows it needs, or -1 if it fails."""
        self._slots, self._calls, self._room, self._width = slots, calls, room, width
        self._idle: list[_Machine] = []

    def _new_machine(self) -> _Machine:
        layout, out, rng = Layout(), Scratch((self._room, self._width)), np.random.default_rng(0)
        records = [layout.record(call.kernel, call.operands) for call in self._calls(out)]
        cells = np.array([layout.offset(slot) + cell for slot in self._slots for cell in range(slot.size)], np.int64)
        memory = layout.instantiate(rng)
        return _Machine(memory, records, cells, memory.view(out), rng, rng.bit_generator.state)

    def __call__(self, cells: Vector, seed: int) -> Matrix | None:
        """The rows. CHAIN_RNG starts from the seed."""
        while True:
            try:
                machine = self._idle.pop()
            except IndexError:
                machine = self._new_machine()
            machine.state["state"]["state"] = seed * _SPREAD % 2**128
            machine.rng.bit_generator.state, machine.memory.arena[machine.cells] = machine.state, cells
            *_, needed = (int(machine.memory.call(record)) for record in machine.records)
            if needed <= len(machine.out):
                rows = machine.out[:needed].copy() if needed >= 0 else None
                self._idle.append(machine)
                return rows
            self._room = max(self._room, 2 * needed)
