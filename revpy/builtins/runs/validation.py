"""Simulation-based calibration: does an analysis recover the values that its own model simulated data from?"""

import dataclasses
from pathlib import Path

import numpy as np

from revpy.builtins.monitors.columns import model_variables, variable_columns
from revpy.builtins.registry import procedure
from revpy.builtins.runs.mcmc import skipped
from revpy.builtins.runs.summaries import table
from revpy.engine import outputs
from revpy.engine.analysis import Analysis
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor
from revpy.engine.replicates import Replicate
from revpy.engine.rounds import Request
from revpy.engine.sampler import Sampler
from revpy.engine.watching import Watch
from revpy.errors import RevError, listing
from revpy.formats.text import expanded
from revpy.graph.model import Model
from revpy.graph.nodes import Node
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Rng, Vector
from revpy.language.interpreter import Interpreter

_MOST_SAMPLES = 2000
_LEVEL = 0.01


@dataclasses.dataclass
class Validation:
    template: Analysis
    count: int
    path: Path
    burnin: tuple[int, int] = (0, 0)
    names: list[str] = dataclasses.field(default_factory=list)
    ranks: list[Vector] = dataclasses.field(default_factory=list)  # for each simulation, by name

    def __str__(self) -> str:
        return f"validation by {self.count} simulations"


declare_class(Validation, declare_type("Validation"))


class _Estimates(Watch):
    """Every named number that is random, and the likelihood, which tests all of them together."""

    def __init__(self, lowering: Lowering, _: tuple[Node, ...]) -> None:
        every = variable_columns(lowering, model_variables(lowering, False), 7)
        columns = [group for group in every if not (group.text or group.block)]
        self.names = ["Likelihood", *(name for group in columns for name in group.names)]
        super().__init__([lowering.likelihood, *(o for group in columns for o in group.operands)], 1, _MOST_SAMPLES)


def _simulated(model: Model, rng: Rng) -> Model:
    twin = model.duplicate()
    for node in twin.stochastic():
        node.simulate(rng)
    return twin


def _replicate(validation: Validation, rng: Rng, number: int) -> tuple[Replicate, Replicate]:
    """One that holds the true values, and one that starts from the prior."""
    source = validation.template.replicates[0]
    recipe = source.sampler.recipe
    sampler = Sampler(recipe._replace(model=_simulated(recipe.model, rng), monitors=[Monitor("", _Estimates)]))
    truth, *rest = rng.spawn(1 + len(source.chains))
    exact = sampler.chain(truth)
    if exact.refresh() is not None:
        raise RevError(f"the values that simulation {number + 1} drew have no finite density")
    chains = [sampler.start(sampler.chain(own, source.chains[0].heats.tolist()), redraw=True) for own in rest]
    return Replicate(sampler, [exact], "truth", source.tempering._replace(heats=(1,)), rng), Replicate(
        sampler, chains, "", source.tempering, rng
    )


@procedure('validationAnalysis(sampler: MCMC, simulations: Natural, directory: String = "output") -> Validation')
def validation_analysis(_: Interpreter, template: Analysis, count: int, folder: str) -> Validation:
    """Check a model and its moves: draw parameters and data from the model, analyse the data, and rank the truth.

    If all is right, the ranks among the posterior samples are uniform. They are saved as validation.tsv in the
    directory. The analysis' own monitors are not used.

    > validation = validationAnalysis(analysis, 20)
    """
    if count < 2:
        raise RevError("a validation needs at least 2 simulations")
    return Validation(template, count, expanded(folder) / "validation.tsv")


@procedure("Validation.burnin(generations: Natural, tuningInterval: Natural)")
def burn_in(_: Interpreter, validation: Validation, generations: int, interval: int) -> None:
    """Have each simulation's analysis start with this burn-in.

    > validation.burnin(generations=200, tuningInterval=20)
    """
    validation.burnin = generations, interval


def _ranks(truth: Replicate, estimate: Replicate, rng: Rng) -> Vector:
    """The share of samples below the truth. Ties are broken at random, so that it is uniform for whole numbers too."""
    watch = estimate.sampler.recordings[0]
    assert isinstance(watch, Watch)
    samples, exact = watch.rows(estimate.tag)[1:, 1:], watch.rows(truth.tag)[0, 1:]
    below, level = (samples < exact).sum(axis=0), (samples == exact).sum(axis=0)
    ranks: Vector = (below + rng.random(len(exact)) * (level + 1)) / (len(samples) + 1)
    return ranks


@procedure("Validation.run(generations: Natural)")
def run(interpreter: Interpreter, validation: Validation, generations: int) -> None:
    """Analyse each simulated data set for this many generations.

    > validation.run(generations=500)
    """
    if generations < 1:
        raise RevError("a validation needs at least 1 generation")
    if skipped(validation.path):
        return
    team, rngs, ranks = validation.template.team, interpreter.rng.spawn(validation.count), []
    team.lead(lambda: outputs.check_writable([validation.path]))
    for start in range(0, validation.count, width := team.cores * team.size):
        numbers = range(start, min(start + width, validation.count))
        truths, estimates = zip(*(_replicate(validation, rngs[number], number) for number in numbers))
        title = f"Simulation {numbers[-1] + 1} of {validation.count}"
        Analysis(truths, team, interpreter.notify).sample(Request(0))
        analysis = Analysis(estimates, team, interpreter.notify)
        analysis.sample(Request(*validation.burnin, log=False, title=f"{title}, burn-in"))
        analysis.sample(Request(generations, title=title))
        ranks += team.lead(lambda: list(map(_ranks, truths, estimates, rngs[start:])))  # noqa: B023
    watch = estimates[0].sampler.recordings[0]
    assert isinstance(watch, _Estimates)
    validation.names, validation.ranks = watch.names, ranks
    team.lead(lambda: _save(validation, interpreter.options["keepPrevious"]))


def _save(validation: Validation, keep_previous: bool) -> None:
    rows = [[str(number), *(f"{rank:.6f}" for rank in ranks)] for number, ranks in enumerate(validation.ranks, 1)]
    validation.template.clear_away([validation.path], keep_previous)
    with outputs.replacing(validation.path) as file:
        file.write("".join("\t".join(row) + "\n" for row in [["Simulation", *validation.names], *rows]).encode())


@procedure("Validation.summarize(coverageProbability: Probability = 0.9)")
def summarize(interpreter: Interpreter, validation: Validation, mass: float) -> None:
    """Print how often each central interval of coverageProbability held the truth; test that, and the ranks.

    The verdict is at the 1% level for all the tests together.

    > validation.run(generations=500)
    > validation.summarize()
    """
    from scipy import stats

    if skipped():
        return
    if not validation.ranks:
        raise RevError("the validation has not been run")
    rows: list[tuple[str, ...]] = [("Parameter", "Coverage", "P(coverage)", "P(uniform)")]
    failed = []
    for name, ranks in zip(validation.names, np.array(validation.ranks).T):
        covered = int((abs(ranks - 0.5) <= mass / 2).sum())
        tests = stats.binomtest(covered, len(ranks), mass).pvalue, stats.kstest(ranks, "uniform").pvalue
        rows.append((name, f"{covered / len(ranks):.3f}", *(f"{p:.3g}" for p in tests)))
        failed += [name] * bool(min(tests) < _LEVEL / (2 * len(validation.names)))
    verdict = f"FAILED for {listing(failed)}: the chains are too short, or something is wrong" if failed else "passed"
    interpreter.write(f"{table(rows, range(1, 4))}Calibration over {len(validation.ranks)} simulations {verdict}.\n")
