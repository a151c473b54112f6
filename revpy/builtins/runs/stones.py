"""Power posteriors: samples along the path from the posterior to the prior."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from revpy.builtins.registry import procedure
from revpy.builtins.runs.mcmc import checked_recipe, sample, skipped, started
from revpy.engine import checkpoints, outputs, snapshots
from revpy.engine.analysis import Analysis
from revpy.engine.monitors import Monitor, tagged
from revpy.engine.moves import Move
from revpy.engine.replicates import Replicate, Tempering
from revpy.engine.rounds import Request
from revpy.engine.watching import Watch
from revpy.errors import RevError, listing
from revpy.formats.text import expanded, read_text
from revpy.graph.model import Model
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter

_HEADER = "state\tpower\tlikelihood\n"
_MOST_STONES = 100_000
_LENGTHS = (
    "generations: Natural, burninFraction: Probability = 0.25, preburninGenerations: Natural = NULL"
    ", tuningInterval: Natural = 100"
)


@dataclasses.dataclass
class PowerPosterior:
    """Every stone starts from the state of `base`, with a generator of its own. None thus depends on another."""

    base: Analysis
    likelihoods: Watch
    path: Path
    powers: list[float]
    seeds: Sequence[np.random.SeedSequence]

    def __str__(self) -> str:
        return f"power posterior with {len(self.powers)} stones"

    def file(self, stone: int) -> Path:
        return tagged(self.path, _tag(stone))

    def replicate(self, stone: int) -> Replicate:
        sampler, rng = self.base.sampler, np.random.default_rng(self.seeds[stone])
        chain = sampler.chain(rng, (1, self.powers[stone]))
        start = snapshots.take(sampler, self.base.chains[0])
        snapshots.restore(sampler, chain, start | {"generator": rng.bit_generator.state})
        chain.restart_tuning()
        return Replicate(sampler, [chain], _tag(stone), Tempering(), rng)

    def lines(self, stone: int, states: Sequence[int], likelihoods: Sequence[float]) -> list[str]:
        return [f"{state}\t{self.powers[stone]:.17g}\t{x:.12g}\n" for state, x in zip(states, likelihoods)]

    def witness(self, stone: int) -> Path:
        """The state that a stone started from. Its log densities tell whether the model is still the same."""
        return self.path.with_name(f".{self.file(stone).name}.state")

    def is_own(self, stone: int) -> bool:
        """Whether this model, at this power, made the stone's file."""
        chain = self.base.sampler.chain(np.random.default_rng(0))
        try:
            saved = checkpoints.read(self.witness(stone))
            snapshots.restore(self.base.sampler, chain, saved["chain"])
        except RevError:
            return False
        then = [saved["power"], *saved["chain"]["log densities"]]
        return np.allclose([self.powers[stone], *chain.log_densities()], then, rtol=1e-9, atol=0)

    def is_complete(self, stone: int, states: Sequence[int]) -> bool:
        if not (self.file(stone).is_file() and self.is_own(stone)):
            return False
        found = [line.rpartition("\t")[0] for line in read_text(self.file(stone)).splitlines()[1:]]
        return found == [line.rpartition("\t")[0] for line in self.lines(stone, states, states)]

    def write_stone(self, stone: int, states: range) -> None:
        rows = self.likelihoods.rows(_tag(stone))
        self.likelihoods.forget(_tag(stone))
        start = snapshots.take(self.base.sampler, self.base.chains[0])
        checkpoints.write(self.witness(stone), {"power": self.powers[stone], "chain": start})
        with outputs.replacing(self.file(stone)) as file:
            file.write("".join([_HEADER, *self.lines(stone, states, rows[-len(states) :, 1].tolist())]).encode())


declare_class(PowerPosterior, declare_type("PowerPosterior"))


def _tag(stone: int) -> str:
    return f"_stone_{stone + 1}"


@procedure(
    "powerPosterior(model: Model, moves: Move[] = NULL, monitors: Monitor[], filename: String, powers: RealPos[] = NULL"
    ", cats: Natural = 100, alpha: RealPos = 0.2, sampleFreq: Natural = 100, procPerLikelihood: Natural = 1)"
    " -> PowerPosterior"
)
def power_posterior(
    interpreter: Interpreter, model: Model, moves: list[Move] | None, monitors: list[Monitor], file: str, *rest: Any
) -> PowerPosterior:
    """Samples of the log-likelihood under the prior times powers of the likelihood, for a marginal likelihood.

    Unless `powers` are given, there are `cats` of them, from 1 down to 0 at quantiles of Beta(alpha, 1). Each such
    stone writes its own files, with a sample every sampleFreq generations. The stones share the cores or ranks.

    > stones = powerPosterior(model(y), [mvSlide(mu)], VectorMonitors(), "output/stones.out", cats=20, sampleFreq=5)
    """
    powers, count, alpha, interval, processes = rest
    if powers is None and not (2 <= count <= _MOST_STONES and alpha > 0):
        raise RevError(f"cats must be between 2 and {_MOST_STONES}, and alpha above 0")
    if interval < 1 or not file or powers == []:
        raise RevError("powerPosterior() needs a filename, at least one power, and a sampleFreq of at least 1")
    if processes != 1:
        interpreter.warn("procPerLikelihood changes nothing: each rank takes whole stones", interpreter.position)
    powers = powers or (np.linspace(1, 0, count) ** (1 / alpha)).tolist()
    watch = Monitor("likelihoods", lambda lowering, _: Watch([lowering.likelihood], interval))
    base = started(interpreter, checked_recipe(model, [*monitors, watch], moves))
    likelihoods, seeds = base.sampler.recordings[-1], interpreter.rng.bit_generator.seed_seq
    assert isinstance(likelihoods, Watch)
    assert isinstance(seeds, np.random.SeedSequence)
    return PowerPosterior(base, likelihoods, expanded(file), powers, seeds.spawn(len(powers)))


@procedure("PowerPosterior.burnin(generations: Natural, tuningInterval: Natural)")
def burn_in(interpreter: Interpreter, stones: PowerPosterior, generations: int, interval: int) -> None:
    """Run and tune under the posterior, to find the state that every stone starts from.

    > stones.burnin(generations=1000, tuningInterval=100)
    """
    if not skipped():
        stones.base.team.lead(lambda: outputs.check_writable([stones.path]))
        sample(interpreter, stones.base, Request(generations, interval, log=False, title="Burn-in"))


def _kept_states(stones: PowerPosterior, generations: int, fraction: float) -> range:
    interval = stones.likelihoods.interval
    states = range((int(np.ceil(fraction * generations)) // interval + 1) * interval, generations + 1, interval)
    if not states:
        raise RevError(f"{generations} generations leave no sample after the burn-in, at a sampleFreq of {interval}")
    return states


def _run(interpreter: Interpreter, stones: PowerPosterior, chosen: Sequence[int], lengths: tuple[Any, ...]) -> None:
    generations, fraction, settling, tuning = lengths
    base, team, states = stones.base, stones.base.team, _kept_states(stones, generations, fraction)
    files = [stones.file(stone) for stone in chosen]
    team.lead(lambda: outputs.check_writable([stones.path, *files]))
    logs = [r.path(_tag(stone)) for stone in chosen for r in base.sampler.recordings if not r.append]
    team.lead(lambda: base.clear_away([*files, *filter(None, logs)], interpreter.options["keepPrevious"]))
    width = team.cores * team.size
    for batch in (chosen[start : start + width] for start in range(0, len(chosen), width)):
        analysis = Analysis([stones.replicate(stone) for stone in batch], team, interpreter.notify)
        title = f"Stone {batch[-1] + 1} of {len(stones.powers)}"
        analysis.sample(Request(generations if settling is None else settling, tuning, False, f"{title}, tuning"))
        sample(interpreter, analysis, Request(generations, title=title))
        for stone in batch:
            team.lead(lambda: stones.write_stone(stone, states))  # noqa: B023


@procedure(f"PowerPosterior.run({_LENGTHS}, resume: Bool = FALSE)")
def run(interpreter: Interpreter, stones: PowerPosterior, *arguments: Any) -> None:
    """Run every stone, and gather their samples in one file.

    A stone first tunes for preburninGenerations (by default as many as `generations`), then samples, and discards
    the first burninFraction. With `resume`, stones that were completed for the same model are not run again.

    > stones.run(generations=1000)
    """
    *lengths, resume = arguments
    every, states = range(len(stones.powers)), _kept_states(stones, *lengths[:2])
    if skipped(stones.path, *map(stones.file, every)):
        return
    left = stones.base.team.lead(
        lambda: [stone for stone in every if not (resume and stones.is_complete(stone, states))]
    )
    if len(left) < len(every):
        interpreter.notify(f"Keeping {len(every) - len(left)} stones that were complete.")
    _run(interpreter, stones, left, tuple(lengths))
    summarize(interpreter, stones)


@procedure(f"PowerPosterior.runOneStone(index: Natural, {_LENGTHS})")
def run_one(interpreter: Interpreter, stones: PowerPosterior, index: int, *lengths: Any) -> None:
    """Run one stone, as in a job array. With the same seed it gives what run() would. Call summarize() after the last.

    > stones.runOneStone(3, generations=1000)
    """
    if not 1 <= index <= len(stones.powers):
        raise RevError(f"the stones are numbered from 1 to {len(stones.powers)}, so there is no stone {index}")
    if not skipped(stones.file(index - 1)):
        _run(interpreter, stones, [index - 1], lengths)


@procedure("PowerPosterior.summarize()")
def summarize(interpreter: Interpreter, stones: PowerPosterior) -> None:
    """Gather the files of all the stones into one.

    > for (i in 1:20) stones.runOneStone(i, generations=200)
    > stones.summarize()
    """

    def gather() -> None:
        files = [stones.file(stone) for stone in range(len(stones.powers))]
        if missing := listing(str(number) for number, file in enumerate(files, 1) if not file.is_file()):
            raise RevError(f"stone {missing} has not been run: there is no such file as {files[0]} for it")
        if others := listing(str(stone + 1) for stone in range(len(files)) if not stones.is_own(stone)):
            raise RevError(f"stone {others} was not run with this model, these moves and these powers; run it again")
        text = "".join([_HEADER, *(read_text(file).partition("\n")[2] for file in files)])
        stones.base.clear_away([stones.path], interpreter.options["keepPrevious"])
        with outputs.replacing(stones.path) as file:
            file.write(text.encode())
        interpreter.notify(f"Wrote {stones.path}, from {len(files)} stones.")

    if not skipped(stones.path):
        stones.base.team.lead(gather)
