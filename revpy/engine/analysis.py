"""An MCMC analysis: independent runs of one plan, side by side."""

import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from revpy.engine import loop
from revpy.engine.chain import Chain
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor, Run, Sink
from revpy.engine.moves import Move, MoveContext, Proposal
from revpy.engine.plan import Plan
from revpy.engine.progress import Progress
from revpy.engine.starting import find_start
from revpy.errors import Position, RevError
from revpy.graph.model import Model
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import Scratch
from revpy.kernels.types import Rng

_SECONDS_PER_TURN = 0.1


class Settings(NamedTuple):
    schedule: str = "random"
    runs: int = 1
    combine: str = "none"
    tries: int = 1000
    prior_heat: float = 1.0
    likelihood_heat: float = 1.0


class BuiltMove(NamedTuple):
    move: Move
    proposal: Proposal
    variables: list[Stochastic]


@contextmanager
def _at(position: Position | None) -> Iterator[None]:
    """Point an error at the line that made the move or monitor, not at mcmc()."""
    try:
        yield
    except RevError as error:
        error.position = error.position or position
        raise


class Analysis:
    def __init__(
        self,
        model: Model,
        moves: Sequence[Move],
        monitors: Sequence[Monitor],
        settings: Settings,
        rng: Rng,
        show: Callable[[Node], str],
    ) -> None:
        self.settings, self.lowering = settings, Lowering(model.duplicate())
        self.moves: list[BuiltMove] = []
        mailbox, probes = Scratch(1, dtype="int64"), False
        for move in moves:
            with _at(move.position):
                context = MoveContext(self.lowering, move, mailbox)
                proposal = move.build(context)
            if move.weight > 0:
                self.moves.append(BuiltMove(move, proposal, context.moved))
                probes |= context.probes
        if not self.moves:
            raise RevError("an analysis needs at least one move with a weight above 0")
        self.recordings = []
        for monitor in monitors:
            with _at(monitor.position):
                self.recordings.append(monitor.attach(self.lowering, monitor.variables))
        self._check_paths()
        self.plan = Plan(self.lowering, [built[:2] for built in self.moves], self.recordings)
        heats = (settings.prior_heat, settings.likelihood_heat)
        self.chains = [Chain(self.plan, r, heats, mailbox if probes else None) for r in rng.spawn(settings.runs)]
        self.moved = {variable for built in self.moves for variable in built.variables}
        for number, chain in enumerate(self.chains):
            find_start(chain, self.lowering, self.moved, number > 0, settings.tries, show)
        self._has_logged = False

    def __str__(self) -> str:
        return f"MCMC with {len(self.moves)} moves and {len(self.chains)} run(s)"

    def _check_paths(self) -> None:
        paths = Counter(os.path.realpath(path) for r in self.recordings for path in r.paths(self.settings.runs))
        for path, count in paths.items():
            if count > 1:
                raise RevError(f"{count} monitors would write to the same file, {path}")

    @property
    def proposals_per_generation(self) -> int:
        if self.settings.schedule == "sequential":
            return loop.SEQUENTIAL
        return 1 if self.settings.schedule == "single" else max(1, int(sum(b.move.weight for b in self.moves) + 0.5))

    def sample(
        self, generations: int, tuning_interval: int, *, log: bool, under_prior: bool, verbose: bool, inspect: bool
    ) -> None:
        """Advance every run. Without `log` this is burn-in, which the generation count leaves out."""
        first = self.chains[0].generation
        for chain in self.chains:
            chain.counts[:, : loop.TUNINGS] = 0
            chain.control[loop.STOP] = 0
            settings = [loop.PER_GENERATION, loop.TUNING_INTERVAL, loop.LOG, loop.INSPECT]
            chain.control[settings] = self.proposals_per_generation, tuning_interval, log, inspect
            if chain.control[loop.IGNORE_DATA] != under_prior:
                chain.control[loop.IGNORE_DATA] = under_prior
                if chain.refresh() is not None:
                    raise RevError("the data are impossible at the values where the run under the prior ended")
        progress = Progress("Sampling" if log else "Burn-in", first, first + generations, verbose)
        starts = [chain.generation for chain in self.chains]
        try:
            with self._deferring_interrupts():
                try:
                    self._run_all(progress, [start + generations for start in starts], log)
                finally:
                    progress.write("")
                if log and len(self.chains) > 1 and self.settings.combine != "none":
                    for recording in self.recordings:
                        recording.combine(len(self.chains), self.settings.combine)
        finally:
            for chain, start in zip(self.chains, starts):
                chain.control[loop.GENERATION] = chain.generation if log else start

    def _run_all(self, progress: Progress, ends: list[int], log: bool) -> None:
        with ExitStack() as files:
            sinks = [
                [
                    files.enter_context(r.sink(Run(number, len(ends), self._has_logged, progress)))
                    for r in self.recordings
                ]
                if log
                else []
                for number in range(len(ends))
            ]
            logs_start = log and not self._has_logged
            self._has_logged |= log
            # A thread for each run, even beyond the cores: the runs then keep pace, and an interrupt finds them level.
            with ThreadPoolExecutor(len(self.chains)) as pool:
                jobs = [pool.submit(_run_chain, *job, logs_start) for job in zip(self.chains, ends, sinks)]
                while wait(jobs, _SECONDS_PER_TURN, FIRST_EXCEPTION).not_done:
                    if any(job.done() and job.exception() for job in jobs):
                        self._interrupt()
                    progress.show(sum(chain.generation for chain in self.chains) / len(self.chains))
            for job in jobs:
                job.result()

    def _interrupt(self) -> None:
        for chain in self.chains:
            chain.interrupt()

    @contextmanager
    def _deferring_interrupts(self) -> Iterator[None]:
        """Ctrl-C only sets a flag, and is raised once the files are whole. Inside a callback it would be lost."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, lambda *_: self._interrupt())
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if any(chain.control[loop.STOP] for chain in self.chains):
            raise KeyboardInterrupt(f"Stopped after generation {min(chain.generation for chain in self.chains)}.")


def _run_chain(chain: Chain, end: int, sinks: list[Sink], logs_start: bool) -> None:
    def turn(last_generation: int) -> None:
        try:
            chain.advance(last_generation)
        finally:
            for sink, rows in zip(sinks, chain.drain()):
                if len(rows):
                    sink(rows)

    with np.errstate(all="ignore"):
        if logs_start:
            turn(chain.generation)
        stride = 1
        while chain.generation < end and not chain.control[loop.STOP]:
            before, started = chain.generation, time.perf_counter()
            turn(min(end, before + stride))
            pace = (chain.generation - before) / max(time.perf_counter() - started, 1e-6)
            stride = max(1, min(10 * stride, int(pace * _SECONDS_PER_TURN)))
