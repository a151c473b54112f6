"""Advance all the chains of an analysis in step. Between rounds they swap, are saved, and may be stopped."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from revpy.engine.monitors import Sink
from revpy.engine.progress import ENDLESS, Progress
from revpy.engine.replicates import Replicate
from revpy.engine.team import Team
from revpy.errors import RevError
from revpy.kernels.types import Matrix, Vector

_SECONDS_PER_ROUND = 0.2
_SAMPLING_TIME_PER_SAVING_TIME = 20


@dataclass(frozen=True)
class Rule:
    """The value of an sr* call. A run ends at any limit, or once all the tests pass together."""

    name: str
    last_generation: int = ENDLESS
    seconds: float = math.inf
    frequency: int = 0  # generations between tests
    test: Callable[[Sequence[str]], bool] | None = None  # given the tags of the runs' files
    log: Path | None = None  # what the test reads

    def __str__(self) -> str:
        return f"{self.name}()"


class Request(NamedTuple):
    generations: int  # with rules, 0 sets no limit
    tuning_interval: int = 0
    log: bool = True
    title: str = "Sampling"
    verbose: bool = True
    under_prior: bool = False
    inspect: bool = False
    keep_previous: bool = True
    rules: Sequence[Rule] = ()
    checkpoint: Path | None = None
    checkpoint_interval: int = 0

    def end(self, origin: int) -> int:
        own = origin + self.generations if self.generations or not self.rules else ENDLESS
        return min([own, ENDLESS, *(rule.last_generation for rule in self.rules)])


class _Report(NamedTuple):
    """What the others need to know of a chain after a round."""

    rows: list[tuple[int, Matrix]]  # for the leader to write, by monitor
    densities: tuple[float, float] | None
    variables: Vector | None


def _next_multiple(generation: int, interval: int) -> int:
    return (generation // interval + 1) * interval if interval else ENDLESS


class Rounds:
    def __init__(self, replicates: Sequence[Replicate], team: Team, request: Request, sinks: list[list[Sink]]) -> None:
        """`sinks` are by run, then by monitor; only the leader has any."""
        self.replicates, self.team, self.request, self.sinks = replicates, team, request, sinks
        self.jobs = [(run, chain) for run, replicate in enumerate(replicates) for chain in replicate.chains]
        self.generation = replicates[0].chains[0].generation
        self.signal = 0
        self._swap_intervals = replicates[0].intervals
        self._tests = [rule for rule in request.rules if rule.test]

    def _advance_one(self, job: int, end: int) -> _Report:
        (run, chain), unwritten = self.jobs[job], []
        with np.errstate(all="ignore"):
            while True:
                try:
                    chain.advance(end)
                finally:
                    for monitor, rows in chain.drain():
                        if self.sinks:
                            self.sinks[run][monitor](rows)
                        else:
                            unwritten.append((monitor, rows.copy()))
                if chain.generation == end:
                    break
        if self._swap_intervals:
            return _Report(unwritten, chain.log_densities(), chain.variables)
        return _Report(unwritten, None, None)

    def _advance(self, end: int) -> list[_Report]:
        reports = self.team.map(lambda job: self._advance_one(job, end), len(self.jobs))
        self.generation = end

        def write() -> None:
            for (run, _), report in zip(self.jobs, reports):
                for monitor, rows in report.rows:
                    self.sinks[run][monitor](rows)

        if any(report.rows for report in reports):
            self.team.lead(write)
        return reports

    def log_present_state(self) -> None:
        self._advance(self.generation)

    def _swap(self, reports: list[_Report]) -> None:
        first, tuning = 0, self.request.tuning_interval
        for replicate in self.replicates:
            own: list[Any] = reports[first : first + len(replicate.chains)]
            for rung, source in enumerate(replicate.shuffle(self.generation, [report.densities for report in own])):
                if source != rung and self.team.owns(first + rung):
                    replicate.chains[rung].variables = own[source].variables
                    if replicate.chains[rung].refresh() is not None:
                        raise RevError("a state that one chain holds is impossible in another; this is a bug in revpy")
            if tuning and self.generation % tuning == 0:
                replicate.tune_heats()
            first += len(own)

    def _has_converged(self) -> bool:
        if not any(self.generation % rule.frequency == 0 for rule in self._tests):
            return False
        tags = [replicate.tag for replicate in self.replicates]
        return self.team.lead(lambda: all(rule.test(tags) for rule in self._tests if rule.test))

    def run(self, end: int, progress: Progress, signals: list[int], save: Callable[[bool], None]) -> None:
        """`save` writes a checkpoint, and is told whether the run is complete. The clock sets only when rounds end."""
        request, clock = self.request, time.perf_counter
        deadline = clock() + min([math.inf, *(rule.seconds for rule in request.rules)])
        stops = [*self._swap_intervals, *(rule.frequency for rule in self._tests)]
        stops += [request.tuning_interval] * bool(self._swap_intervals)
        stride, next_save, may_save, is_late, converged = 1, 0.0, request.checkpoint is not None, False, False
        while self.generation < end and not (self.signal or is_late or converged):
            before, started = self.generation, clock()
            intervals = [*stops, request.checkpoint_interval * may_save]
            reports = self._advance(min(end, before + stride, *(_next_multiple(before, n) for n in intervals)))
            if self._swap_intervals:
                self._swap(reports)
            pace = (self.generation - before) / max(clock() - started, 1e-6)
            converged = self._has_converged()
            is_due = may_save and request.checkpoint_interval and self.generation % request.checkpoint_interval == 0
            if is_due and self.generation < end and not converged:
                started = clock()
                save(False)
                next_save = clock() + (clock() - started) * _SAMPLING_TIME_PER_SAVING_TIME
            own = max(1, min(10 * stride, int(pace * _SECONDS_PER_ROUND))), clock() > next_save, clock() > deadline
            views = self.team.everyone(lambda: (*own, max(signals, default=0)))  # noqa: B023
            stride, may_save, is_late, _ = views[0]
            may_save &= request.checkpoint is not None
            self.signal = max(view[3] for view in views)
            progress.show(self.generation)
        if request.checkpoint:
            save(converged or self.generation >= end)
