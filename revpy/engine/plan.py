"""Flatten lowered densities, proposals and recordings into the tables that the loop reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from revpy.engine import loop
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Recording
from revpy.engine.moves import Move, Proposal
from revpy.kernels.memory import Layout
from revpy.kernels.operands import Callback, Scratch, Slot, leaves
from revpy.kernels.types import IntMatrix, Ints, Matrix, returns_value

_BUFFERED_NUMBERS = 1 << 16
_COST_OF_A_CALL, _COST_OF_PYTHON = 20, 20_000
_CACHED_CELLS = 16  # that count as one: a cache has spare copies, and the loops over it are vectorised


def _sources(operand: Any) -> Iterator[Slot]:
    """The steps and variables that an operand reads directly."""
    pending = [leaf for leaf in leaves(operand) if isinstance(leaf, Slot)]
    while pending:
        slot = pending.pop()
        if slot.parts:
            pending += [part for part in slot.parts if isinstance(part, Slot)]
        else:
            yield slot


def _needed(operands: Any, known: Iterable[Slot] = ()) -> list[Slot]:
    """All that the operands depend on, apart from what is `known`, in an order that can be computed."""
    seen, found, pending = set(known), [], list(_sources(operands))
    while pending:
        slot = pending.pop()
        if slot not in seen:
            seen.add(slot)
            found.append(slot)
            pending += _sources(slot.step.operands) if slot.step else ()
    return sorted(found, key=lambda slot: slot.serial)


def _cost(slot: Slot) -> tuple[int, int]:
    """The work that a step counts as: the cells of its output and changing inputs, and those of its scratch memory."""
    kernel, operands = slot.step or (None, ())
    found = list(leaves(operands))
    cells = slot.size + sum(leaf.size for leaf in found if isinstance(leaf, Slot))
    call = _COST_OF_PYTHON if isinstance(kernel, Callback) else _COST_OF_A_CALL
    return cells + call, sum(leaf.initial.size for leaf in found if isinstance(leaf, Scratch)) // _CACHED_CELLS


def _alias_table(weights: Sequence[float]) -> tuple[list[float], list[int]]:
    """Walker's method: column i gives i with probability threshold[i], else alias[i]."""
    heights = [weight * len(weights) / sum(weights) for weight in weights]
    thresholds, aliases = [1.0] * len(weights), list(range(len(weights)))
    short, tall = [i for i in aliases if heights[i] < 1], [i for i in aliases if heights[i] >= 1]
    while short and tall:
        low, high = short.pop(), tall[-1]
        thresholds[low], aliases[low] = heights[low], high
        heights[high] -= 1 - heights[low]
        if heights[high] < 1:
            short.append(tall.pop())
    return thresholds, aliases


class Plan:
    """Shared by all chains of an analysis, and never changed by them."""

    def __init__(
        self, lowering: Lowering, moves: Sequence[tuple[Move, Proposal]], recordings: Sequence[Recording]
    ) -> None:
        self.layout = Layout()
        self._hastings = Slot(())
        self.layout.offset(self._hastings)  # cell 0, which therefore also stands for "no cell"
        self._lists: list[int] = []
        self._kinds = {d: loop.LIKELIHOOD if node.clamped else loop.PRIOR for node, d in lowering.densities.items()}
        self._kinds |= dict.fromkeys(lowering.hidden.values(), loop.PRIOR)
        read_by_moves = [(p.operands, p.block.slots, p.block.guards, p.cancels) for _, p in moves]
        # What only monitors need comes last, and runs only when they sample.
        self.active = _needed([list(self._kinds), list(lowering.states.values()), read_by_moves])
        sampled = [[o if isinstance(o, Slot) else Slot.variable(o) for o in r.operands] for r in recordings]
        monitored = [[slot for slot in _needed(slots, self.active) if slot.step] for slots in sampled]
        ordered = dict.fromkeys([*self.active, *(slot for slots in monitored for slot in slots)])
        self._numbers = {slot: number for number, slot in enumerate(ordered)}
        self.steps, self.edges = self._step_tables()
        self.moves = _table([self._move_row(proposal) for _, proposal in moves], 9)
        self.rules = self._rules(moves)
        self.monitors, self.buffer_size = self._monitor_table(recordings, sampled, monitored)
        self.lists = np.array(self._lists, np.int64)
        self.variable_cells = self._cells(slot for slot in self.active if not slot.step)
        self.density_cells = [
            self._cells(slot for slot, own in self._kinds.items() if own == kind)
            for kind in (loop.PRIOR, loop.LIKELIHOOD)
        ]

    def _cells(self, slots: Iterable[Slot]) -> Ints:
        return np.array([self.layout.offset(slot) + i for slot in slots for i in range(slot.size)], np.int64)

    def _step_tables(self) -> tuple[IntMatrix, IntMatrix]:
        children: dict[Slot, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for number, slot in enumerate(self.active):
            for source in _sources(slot.step.operands) if slot.step else ():
                children[source][number >> 6] |= 1 << (number & 63)
        rows = []
        edges: list[tuple[int, int]] = []
        for slot in self._numbers:
            first_edge, state = len(edges), self._place_state(slot)
            edges += children.get(slot, {}).items()
            kind, start = self._kinds.get(slot, loop.PLAIN), self.layout.offset(slot)
            rows.append((self._record(slot), kind, start, slot.size, *state, first_edge, len(edges), *_cost(slot)))
        return _table(rows, 10), np.array(edges, np.uint64).reshape(-1, 2).view(np.int64)

    def _place_state(self, slot: Slot) -> tuple[int, int]:
        """Lay a step's restored scratch arrays end to end, so that one copy keeps or undoes them."""
        start = self.layout.size
        for leaf in leaves(slot.step.operands) if slot.step else ():
            if isinstance(leaf, Scratch) and leaf.restored and self.layout.offset(leaf) < start:
                raise ValueError("restored scratch memory belongs to one step")
        return start, self.layout.size - start

    def _record(self, slot: Slot) -> int:
        if slot.step is None:
            return -1
        kernel, operands = slot.step
        if isinstance(kernel, Callback) or returns_value(kernel):
            return 8 * self.layout.record(kernel, operands, slot)
        return 8 * self.layout.record(kernel, (slot, *operands))

    def _list(self, entries: Iterable[int]) -> int:
        """Append to `lists`, and return where the entries start."""
        start = len(self._lists)
        self._lists += entries
        return start

    def _move_row(self, proposal: Proposal) -> tuple[int, ...]:
        block, lesson, offset = proposal.block, proposal.lesson, self.layout.offset
        return (
            8 * self.layout.record(proposal.kernel, proposal.operands, self._hastings),
            self._list(self._numbers[slot] for slot in block.slots),
            self._list(map(offset, block.guards)),
            len(self._lists),
            offset(block.work) if block.work else -1,
            0 if proposal.cancels is None else offset(proposal.cancels),
            offset(lesson.operands[0]) if lesson else 0,
            8 * self.layout.record(lesson.kernel, lesson.operands) if lesson else 0,
            offset(proposal.written) if proposal.written else 0,
        )

    def _rules(self, moves: Sequence[tuple[Move, Proposal]]) -> Matrix:
        rules = np.zeros((len(moves), 8))
        rules[:, loop.WEIGHT] = weights = [move.weight for move, _ in moves]
        rules[:, loop.THRESHOLD], rules[:, loop.ALIAS] = _alias_table(weights)
        for row, (move, proposal) in zip(rules, moves):
            if (tuning := proposal.tuning) and move.tune and not proposal.lesson:
                cell = self.layout.offset(tuning.cell)
                row[loop.TUNING_CELL :] = cell, move.target_rate, tuning.direction, tuning.lowest, tuning.highest
        return rules

    def _monitor_table(
        self, recordings: Sequence[Recording], sampled: list[list[Slot]], monitored: list[list[Slot]]
    ) -> tuple[IntMatrix, int]:
        rows, used = [], 0
        for recording, slots, steps in zip(recordings, sampled, monitored):
            first_step = self._list(self._numbers[slot] for slot in steps)
            first_cell = self._list(self._cells(slots).tolist())
            width = 1 + len(self._lists) - first_cell
            capacity = max(1, _BUFFERED_NUMBERS // width)
            rows.append((recording.interval, first_step, first_cell, len(self._lists), used, capacity, 0))
            used += capacity * width
        return _table(rows, 7), used


def _table(rows: Sequence[Sequence[int]], width: int) -> IntMatrix:
    return np.array(rows, np.int64).reshape(-1, width)
