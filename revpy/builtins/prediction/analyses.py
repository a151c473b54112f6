"""posteriorPredictiveAnalysis(): an analysis repeated on each simulated data set."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import Any

from revpy.builtins.prediction.data_files import data_folders, read_value
from revpy.builtins.registry import procedure
from revpy.builtins.runs.mcmc import skipped
from revpy.builtins.tree_priors.family import Observed
from revpy.engine import snapshots
from revpy.engine.analysis import Analysis, independent_runs
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor, Recording
from revpy.engine.replicates import Replicate
from revpy.engine.rounds import Request
from revpy.engine.sampler import Sampler
from revpy.errors import RevError
from revpy.formats.text import expanded, path_to_read
from revpy.graph.model import Model
from revpy.graph.nodes import Node
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Rng
from revpy.language.interpreter import Interpreter


@dataclasses.dataclass(frozen=True)
class Reanalysis:
    template: Analysis
    directory: Path

    def __str__(self) -> str:
        return f"posterior predictive analysis of {self.directory}"


declare_class(Reanalysis, declare_type("PosteriorPredictiveAnalysis"))


@procedure("posteriorPredictiveAnalysis(sampler: MCMC, directory: String) -> PosteriorPredictiveAnalysis")
def reanalysis(_: Interpreter, template: Analysis, directory: str) -> Reanalysis:
    """Repeats an analysis on each data set that posteriorPredictiveSimulation() wrote to the directory.

    A monitor of output/model.log writes output/posterior_predictive_sim_i/model.log for data set i. Each analysis
    starts from the values and the tuning that `sampler` has, so burn that in first.

    > again = posteriorPredictiveAnalysis(analysis, "output/sims")
    """
    if not template.logs():
        raise RevError("the analysis has no monitor that writes a file, so repeating it would leave no results")
    return Reanalysis(template, expanded(directory))


def _with_data(model: Model, folder: Path) -> Model:
    twin = model.duplicate()
    for node in (node for node in twin.stochastic() if node.clamped):
        value = read_value(folder, node)
        try:
            if isinstance(node.state, Observed):  # set_value() would drop the states of the tree's tips
                node.restore(Observed(value), True)
            else:
                node.set_value(value)
        except RevError as error:
            raise RevError(f"the data in {folder} do not suit {node.describe()}: {error.message}") from None
    return twin


def _inside(path: Path, folder: Path) -> Path:
    return path.parent / folder.name / path.name


def _redirected(monitor: Monitor, folder: Path) -> Monitor:
    def attach(lowering: Lowering, variables: tuple[Node, ...]) -> Recording:
        recording: Any = monitor.attach(lowering, variables)
        recording.filename = str(_inside(recording.path(""), folder))
        return recording  # type: ignore[no-any-return]

    return dataclasses.replace(monitor, attach=attach)


def _runs(template: Analysis, folder: Path, rng: Rng) -> list[Replicate]:
    source, recipe = template.replicates[0], template.sampler.recipe
    files = [monitor for monitor, recording in zip(recipe.monitors, template.sampler.recordings) if recording.path("")]
    monitors = [_redirected(monitor, folder) for monitor in files]
    sampler = Sampler(recipe._replace(model=_with_data(recipe.model, folder), monitors=monitors))
    runs = independent_runs(sampler, rng, len(template.replicates), source.chains[0].heats.tolist(), source.tempering)
    for chain, member in zip((chain for run in runs for chain in run.chains), template.members):
        own = snapshots.take(sampler, chain)
        with suppress(RevError):  # the template's values may be impossible for these data
            snapshots.restore(sampler, chain, own | {"parts": snapshots.take(*member)["parts"]})
            continue
        snapshots.restore(sampler, chain, own)
    return runs


@procedure("PosteriorPredictiveAnalysis.run(generations: Natural)")
def run(interpreter: Interpreter, reanalysis: Reanalysis, generations: int) -> None:
    """Analyse each data set for this many generations, several at a time if there are cores to spare.

    > posteriorPredictiveSimulation(mymodel, "output/sims", samples).run(thinning=30)
    > posteriorPredictiveAnalysis(analysis, "output/sims").run(generations=100)
    """
    template, team, options = reanalysis.template, reanalysis.template.team, interpreter.options
    folders = list(data_folders(path_to_read(reanalysis.directory)).values())
    if not folders:
        raise RevError(f"'{reanalysis.directory}' has no data sets; posteriorPredictiveSimulation() writes them")
    if skipped(*(_inside(log, folder) for folder in folders for log in (*template.logs(), *template.combined_logs()))):
        return
    rngs, width = interpreter.rng.spawn(len(folders)), max(1, team.cores * team.size // len(template.members))
    request = Request(generations, inspect=options["debugMCMC"] > 0, keep_previous=options["keepPrevious"])
    for start in range(0, len(folders), width):
        batch = [_runs(template, folder, rng) for folder, rng in zip(folders[start : start + width], rngs[start:])]
        analysis = Analysis([run for runs in batch for run in runs], team, lambda _: None)
        analysis.sample(request._replace(title=f"Data set {start + len(batch)} of {len(folders)}"))
        for runs in batch if template.combine != "none" else ():
            team.lead(lambda: _combine(runs, template.combine))  # noqa: B023
    example = _inside(template.logs()[0], folders[0])
    interpreter.notify(f"Analysed {len(folders):,} simulated data sets, and wrote logs such as {example}.")


def _combine(runs: list[Replicate], how: str) -> None:
    for recording in runs[0].sampler.recordings:
        recording.combine([run.tag for run in runs], how)
