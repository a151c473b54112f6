"""One Markov chain: an arena, a generator and counters, advanced by the compiled loop."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from revpy.engine import loop
from revpy.engine.plan import Plan
from revpy.errors import RevError
from revpy.kernels.memory import Layout
from revpy.kernels.operands import Bound, Callback, Scratch, Slot, as_operand
from revpy.kernels.types import Matrix, Rng, Vector


class Chain:
    def __init__(self, plan: Plan, rng: Rng, heats: Sequence[float], mailbox: Scratch | None) -> None:
        """`heats` are the powers of the prior and the likelihood. Moves find the probe through `mailbox`."""
        self.plan, self.rng = plan, rng
        self.memory = plan.layout.instantiate(rng)
        self.control = np.zeros(10, np.int64)
        self.control[loop.CODE] = self.memory.address(0)
        self.counts = np.zeros((len(plan.moves), 7), np.int64)
        self.monitors, self.samples = plan.monitors.copy(), np.zeros(plan.buffer_size)
        self._twin: Chain | None = None
        arena, saved, words = self.memory.arena, np.zeros(plan.layout.size), len(plan.active) // 64 + 1
        t = loop.Tables(
            control=self.control,
            values=arena,
            bits=arena.view(np.int64),
            saved=saved,
            saved_bits=saved.view(np.int64),
            steps=plan.steps,
            edges=plan.edges,
            pending=np.zeros(words, np.int64),
            groups=np.zeros(words // 64 + 1, np.int64),
            journal=np.zeros(len(plan.active), np.int64),
            lists=plan.lists,
            moves=plan.moves,
            heats=np.array([0, *heats], float),
        )
        self.heats = t.heats[loop.PRIOR :]
        layout = Layout()
        self._refresh = layout.record(
            loop.refresh, (t.control, t.steps[: len(plan.active)], arena, t.bits, t.saved_bits)
        )
        inspect = Bound(Callback(lambda _: self._compare_with_fresh_evaluation()), ())
        self._advance = layout.record(
            loop.advance, (t, plan.rules, self.counts, self.monitors, self.samples, inspect, rng)
        )
        probe = layout.record(loop.probe, (Slot(()), t)) if mailbox else 0
        self._loop = layout.instantiate(rng)
        if mailbox:
            self.memory.view(mailbox)[0] = self._loop.address(probe)

    @property
    def generation(self) -> int:
        return int(self.control[loop.GENERATION])

    @property
    def variables(self) -> Vector:
        """The cells of all the variables. After setting them, `refresh`."""
        return self.memory.arena[self.plan.variable_cells]

    @variables.setter
    def variables(self, cells: Vector) -> None:
        self.memory.arena[self.plan.variable_cells] = cells

    def log_densities(self) -> tuple[float, float]:
        """The prior and the likelihood, unheated."""
        prior, likelihood = (float(self.memory.arena[cells].sum()) for cells in self.plan.density_cells)
        return prior, likelihood

    def reset_counts(self) -> None:
        """Those since a move was last tuned stay, so that tuning does not depend on how a run is divided."""
        self.counts[:, [loop.TRIED, loop.ACCEPTED]] = -self.counts[:, [loop.PERIOD_TRIED, loop.PERIOD_ACCEPTED]]
        self.counts[:, [loop.SKIPPED, loop.FAILED]] = 0

    def restart_tuning(self) -> None:
        """For another target: adjustments are at full strength again."""
        self.counts[:] = 0

    def forgive(self, error: BaseException) -> bool:
        """A numerical failure rejects the proposal; anything else stops the run."""
        if isinstance(error, ArithmeticError | np.linalg.LinAlgError):
            return True
        self.control[loop.STOP] = 1
        return False

    def load(self, slots: Any, state: Any) -> None:
        """Write a variable's state into its slots."""
        if isinstance(slots, Slot):
            self.memory.view(slots)[...] = state
        elif isinstance(slots, tuple):
            for part, value in zip(slots, getattr(slots, "conforming", as_operand)(state)):
                self.load(part, value)

    def refresh(self) -> Slot | None:
        """Compute the whole model. Returns the first step that fails or has no finite density."""
        step = int(self._loop.call(self._refresh, self.forgive))
        return self.plan.active[step] if step >= 0 else None

    def advance(self, last_generation: int) -> None:
        """Run up to that generation, but stop early if a monitor's buffer fills."""
        self.control[loop.LAST_GENERATION] = last_generation
        self._loop.call(self._advance, self.forgive)

    def drain(self) -> Iterator[tuple[int, Matrix]]:
        """The monitors that have buffered rows, and those rows, which are valid until the chain advances."""
        for monitor in self.monitors[:, loop.ROWS].nonzero()[0].tolist():
            row = self.monitors[monitor]
            count, width = row[loop.ROWS], 1 + row[loop.END_CELL] - row[loop.FIRST_CELL]
            row[loop.ROWS] = 0
            yield monitor, self.samples[row[loop.BUFFER] :][: count * width].reshape(count, width)

    def _compare_with_fresh_evaluation(self) -> float:
        """Compute the model from nothing but the variables, and stop if any step of this chain differs."""
        if self._twin is None:
            self._twin = Chain(self.plan, np.random.default_rng(0), (1, 1), None)
            self._untouched = self._twin.memory.arena.copy()
            self._cells = [self.memory.layout.offset(s) + np.arange(s.size) for s in self.plan.active]
            self._step_cells = np.concatenate(self._cells)
        fresh, own = self._twin.memory.arena, self.memory.arena
        fresh[:] = self._untouched
        self._twin.variables = self.variables
        self._twin.control[loop.IGNORE_DATA] = self.control[loop.IGNORE_DATA]
        self._twin.refresh()
        if not _agree(own[self._step_cells], fresh[self._step_cells]):
            slot, cells = next((s, c) for s, c in zip(self.plan.active, self._cells) if not _agree(own[c], fresh[c]))
            kernel = getattr(slot.step and slot.step.kernel, "__name__", "a callback")
            raise RevError(
                f"debugMCMC: in generation {self.generation + 1}, the chain holds {own[cells]} for the step "
                f"'{kernel}', but computing it afresh gives {fresh[cells]}. This is a bug in revpy"
            )
        return 0.0


def _agree(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a, b) or np.allclose(a, b, rtol=1e-9, atol=1e-9, equal_nan=True))
