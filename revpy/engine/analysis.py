"""An analysis: runs side by side, the files that they write, and their checkpoints."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from revpy import __version__
from revpy.engine import checkpoints, loop, outputs, snapshots
from revpy.engine.chain import Chain
from revpy.engine.monitors import Run, run_tags
from revpy.engine.progress import Progress
from revpy.engine.replicates import Replicate, Tempering
from revpy.engine.rounds import Request, Rounds
from revpy.engine.sampler import Sampler
from revpy.engine.signals import deferring_signals
from revpy.engine.team import Team
from revpy.engine.watching import Watch
from revpy.errors import Interrupted, RevError, listing
from revpy.kernels.crew import helping
from revpy.kernels.operands import check_memory
from revpy.kernels.types import Rng


def independent_runs(
    sampler: Sampler, rng: Rng, runs: int, heats: Sequence[float], tempering: Tempering
) -> list[Replicate]:
    """The first starts from the model's values, and the others from the prior."""
    check_memory(sampler.plan.layout.size * runs * len(tempering.heats))
    replicates = []
    for number, (own, tag) in enumerate(zip(rng.spawn(runs), run_tags(runs))):
        swapping, *heated = own.spawn(len(tempering.heats))
        chains = [sampler.start(sampler.chain(r, heats), number > 0 and r is own) for r in (own, *heated)]
        replicates.append(Replicate(sampler, chains, tag, tempering, swapping))
    return replicates


class Analysis:
    def __init__(
        self, replicates: Sequence[Replicate], team: Team, notify: Callable[[str], None], combine: str = "none"
    ) -> None:
        self.replicates, self.team, self.notify = replicates, team, notify
        self.combine = combine if len(replicates) > 1 else "none"
        self.members = [(replicate.sampler, chain) for replicate in replicates for chain in replicate.chains]
        self.sampler = replicates[0].sampler
        self.chains = [replicate.chains[0] for replicate in replicates]  # those that are logged
        self._has_logged = False
        self._marks: dict[str, outputs.Mark] = {}  # where the logs ended at the checkpoint that was loaded
        self._unfinished: tuple[int, int] | None = None  # the start and length of the run that it interrupted
        self._own_checkpoints: set[Path] = set()
        if len(set(team.everyone(lambda: self.chains[0].log_densities()))) > 1:
            raise RevError("the ranks built different models; does the script depend on the clock or on the machine?")

    def __str__(self) -> str:
        return f"MCMC with {len(self.sampler.moves)} moves and {len(self.replicates)} run(s)"

    @property
    def generation(self) -> int:
        return self.chains[0].generation

    def logs(self, appended: bool = True) -> list[Path]:
        """The files of the runs; without `appended`, only those that a first run() starts afresh."""
        found = [(r, r.path(replicate.tag)) for replicate in self.replicates for r in replicate.sampler.recordings]
        return [path for recording, path in found if path and (appended or not recording.append)]

    def combined_logs(self) -> list[Path]:
        return [path for r in self.sampler.recordings if self.combine != "none" and (path := r.path(""))]

    def sample(self, request: Request) -> None:
        """Advance every run. Without `request.log` this is burn-in, which the generation count leaves out."""
        first = self.generation
        goes_on = self._unfinished is not None and request.log and self._unfinished[1] == request.generations
        origin = self._unfinished[0] if self._unfinished and goes_on else first
        self.team.everyone(lambda: self._configure(request, goes_on))
        self.team.lead(lambda: self._prepare_files(request))
        end = request.end(origin)
        progress = Progress(request.title, first, end, request.verbose and self.team.leads)
        try:
            with deferring_signals() as signals, ExitStack() as files:
                files.callback(progress.write, "")
                sinks: list[Any] = []
                own = [chain for job, (_, chain) in enumerate(self.members) if self.team.owns(job)]
                for chain in own:
                    files.enter_context(helping(chain.memory, self.team.cores // len(own) - 1))
                self.team.lead(lambda: sinks.extend(self._open(files, progress) if request.log else []))
                rounds = Rounds(self.replicates, self.team, request, sinks)
                if request.log:
                    self._unfinished, is_new, self._has_logged = None, not self._has_logged, True
                    if is_new:
                        rounds.log_present_state()
                rounds.run(end, progress, signals, lambda done: self._save(request, origin, done))
                self._share_chains()
                if request.log:
                    self.team.lead(self._combine)
        finally:
            for _, chain in self.members:
                chain.control[loop.GENERATION] = chain.generation if request.log else first
        if rounds.signal:
            saved = f" The checkpoint is in {request.checkpoint}." * bool(request.checkpoint)
            raise Interrupted(f"Stopped after generation {rounds.generation}.{saved}", rounds.signal)

    def _configure(self, request: Request, goes_on: bool) -> None:
        for replicate in self.replicates:
            replicate.swaps *= goes_on
            for chain in replicate.chains:
                if not goes_on:
                    chain.reset_counts()
                log = request.log and chain is replicate.chains[0]
                settings = [loop.STOP, loop.TUNING_INTERVAL, loop.LOG, loop.INSPECT]
                chain.control[settings] = 0, request.tuning_interval, log, request.inspect
                if chain.control[loop.IGNORE_DATA] != request.under_prior:
                    chain.control[loop.IGNORE_DATA] = request.under_prior
                    if chain.refresh() is not None:
                        raise RevError("the data are impossible at the values where the run under the prior ended")

    def _prepare_files(self, request: Request) -> None:
        """Burn-in checks them too, so that it is not wasted."""
        checkpoint = [request.checkpoint] if request.checkpoint else []
        logs = [*self.logs(), *self.combined_logs()]
        if {path.resolve() for path in checkpoint} & {path.resolve() for path in logs}:
            raise RevError(f"the checkpoint would overwrite the log '{request.checkpoint}'; give it another name")
        outputs.check_writable([*logs, *checkpoint])
        if not self._has_logged:
            self._follow_logs(())
        if not request.log:
            return
        doomed = [path for path in checkpoint if path.resolve() not in self._own_checkpoints]
        self._own_checkpoints.update(path.resolve() for path in checkpoint)
        if not self._has_logged:
            doomed += [*self.logs(appended=False), *self.combined_logs()]
        elif self._marks:
            if fresh := [path for path in self.logs(appended=False) if str(path) not in self._marks]:
                self.notify(f"Starting {listing(map(str, fresh))} afresh, without the samples before the checkpoint.")
                doomed += [*fresh, *self.combined_logs()]  # which may hold the only copy of those samples
            for name, (size, _) in self._marks.items():
                outputs.cut_back(Path(name), size, request.keep_previous)
            self._marks = {}
        self.clear_away(doomed, request.keep_previous)

    def clear_away(self, paths: Sequence[Path], keep: bool) -> None:
        if not keep:
            for path in filter(Path.is_file, paths):
                outputs.cut_back(path, 0, keep_copy=False)
        elif moved := outputs.set_aside(paths):
            folders = listing(f"{path.parent / outputs.PREVIOUS}/" for path in moved)
            self.notify(f"Moved the earlier {listing(path.name for path in moved)} to {folders}")

    def _open(self, files: ExitStack, progress: Progress) -> list[Any]:
        runs = [Run(number, r.tag, self._has_logged, progress) for number, r in enumerate(self.replicates)]
        return [
            [files.enter_context(recording.sink(run)) for recording in replicate.sampler.recordings]
            for run, replicate in zip(runs, self.replicates)
        ]

    def _combine(self) -> None:
        for recording in self.sampler.recordings if self.combine != "none" else []:
            recording.combine([replicate.tag for replicate in self.replicates], self.combine)

    def _snapshots(self) -> list[snapshots.Snapshot]:
        return self.team.map(lambda job: snapshots.take(*self.members[job]), len(self.members))

    def _share_chains(self) -> None:
        """Bring each rank's idle copies of the other ranks' chains up to date."""
        for job, snapshot in enumerate(self._snapshots() if self.team.size > 1 else []):
            if not self.team.owns(job):
                snapshots.restore(*self.members[job], snapshot)

    def _watches(self) -> list[tuple[Watch, str]]:
        return [(w, r.tag) for r in self.replicates for w in r.sampler.recordings if isinstance(w, Watch)]

    def _save(self, request: Request, origin: int, finished: bool) -> None:
        chains = self._snapshots()

        def write() -> None:
            assert request.checkpoint
            contents = {
                "unfinished": None if finished else (origin, request.generations),
                "runs": [replicate.take() for replicate in self.replicates],
                "chains": chains,
                "logs": {str(path): outputs.mark(path) for path in self.logs() if path.is_file()},
                "watched": [watch.take(tag) for watch, tag in self._watches()],
            }
            checkpoints.write(request.checkpoint, contents)

        self.team.lead(write)

    def resume(self, path: Path) -> None:
        """Take the state in a checkpoint, or refuse it and stay as before. No file changes until the next run."""
        saved = checkpoints.read(path)
        before = [snapshots.take(*member) for member in self.members]
        try:
            sizes = len(saved["runs"]), len(saved["chains"])
            if sizes != (len(self.replicates), len(self.members)):
                raise RevError(
                    f"it has {sizes[0]} run(s) of {sizes[1] // sizes[0]} chain(s), and this analysis "
                    f"{len(self.replicates)} of {len(self.replicates[0].chains)}"
                )
            for (sampler, chain), snapshot in zip(self.members, saved["chains"]):
                other_moves = snapshots.restore(sampler, chain, snapshot)
                self._compare_densities(chain, snapshot["log densities"], saved["revpy"])
            marks = self.team.lead(lambda: self._check_logs(saved["logs"]))
        except RevError as error:
            for member, snapshot in zip(self.members, before):
                snapshots.restore(*member, snapshot)
            raise RevError(f"the checkpoint '{path}' does not belong to this analysis: {error.message}") from None
        if other_moves:
            self.notify(f"warning: '{path}' had other automatic moves, so these learn afresh: {other_moves}")
        for replicate, snapshot in zip(self.replicates, saved["runs"]):
            replicate.restore(snapshot)
        for (watch, tag), snapshot in zip(self._watches(), saved["watched"]):
            watch.restore(tag, snapshot)
        self._marks, self._unfinished, self._has_logged = marks, saved["unfinished"], bool(marks)
        self._own_checkpoints.add(path.resolve())

    def _compare_densities(self, chain: Chain, saved: Sequence[float], version: str) -> None:
        for name, now, then in zip(("prior", "likelihood"), chain.log_densities(), saved):
            if not math.isclose(now, then, rel_tol=1e-9, abs_tol=1e-6):
                change = f"its values had the log {name} {then:.10g}, and now have {now:.10g}"
                if version == __version__:
                    raise RevError(f"{change}, so the data or a constant must have changed")
                # A later revpy may compute a density more exactly, and must still open the file.
                self.notify(f"warning: in the checkpoint, from revpy {version}, {change}; has the model changed?")

    def _check_logs(self, saved: dict[str, Any]) -> dict[str, outputs.Mark]:
        """The marks of the logs that go on. One that is absent, or that the checkpoint does not know, starts afresh."""
        marks = {
            str(path): (saved[str(path)][0], saved[str(path)][1])
            for path in self.logs()
            if str(path) in saved and path.is_file()
        }
        for name, mark in marks.items():
            if outputs.mark(Path(name), mark[0]) != mark:
                raise RevError(f"the log '{name}' is not the one that was being written then; move it away first")
        self._follow_logs(marks)
        return marks

    def _follow_logs(self, resumed: Collection[str]) -> None:
        """Tell each monitor which of its files go on: those that are resumed, and any that it appends to."""
        for sampler in dict.fromkeys(replicate.sampler for replicate in self.replicates):
            for recording in sampler.recordings:
                paths = filter(None, (recording.path(r.tag) for r in self.replicates if r.sampler is sampler))
                kept = [path for path in paths if recording.append or str(path) in resumed]
                recording.follow([path for path in kept if path.is_file() and path.stat().st_size])
