"""mcmc() and its methods."""

from pathlib import Path
from typing import Any

from revpy.builtins.core.diagnoses import about_analysis, about_run, starting_densities
from revpy.builtins.core.models import show_value
from revpy.builtins.registry import procedure
from revpy.engine import loop
from revpy.engine.analysis import Analysis, BuiltMove, Settings
from revpy.engine.monitors import Monitor
from revpy.engine.moves import Move
from revpy.errors import RevError, listing
from revpy.formats.rehearsal import Rehearsal
from revpy.graph.model import Model
from revpy.graph.nodes import Stochastic
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter

declare_class(Analysis, declare_type("MCMC"))


def check_unchanged(model: Model) -> None:
    late = [
        original.name
        for original, node in model.originals()
        if isinstance(original, Stochastic) and isinstance(node, Stochastic) and original.clamped != node.clamped
    ]
    if late:
        raise RevError(f"{listing(late)} was clamped or unclamped after model() made its copy; call model() again")


@procedure(
    'mcmc(model: Model, monitors: Monitor[], moves: Move[], moveschedule: String = "random" {sequential|random|single}'
    ', nruns: Natural = 1, combine: String = "none" {sequential|mixed|none}, ntries: Natural = 1000'
    ", priorHeat: RealPos = 1, likelihoodHeat: RealPos = 1, posteriorHeat: RealPos = 1) -> MCMC"
)
def mcmc(
    interpreter: Interpreter, model: Model, monitors: list[Monitor], moves: list[Move], schedule: str, *rest: Any
) -> Analysis:
    """An analysis that samples a model's posterior.

    A generation is as many proposals as the weights sum to: drawn by weight ("random") or in the order given
    ("sequential"); or it is one proposal ("single"). The first run starts from the variables' values and the
    others from the prior, and a start with a finite posterior is searched for until `ntries` tries in a row
    bring no progress.
    """
    runs, combine, tries, prior_heat, likelihood_heat, heat = rest
    if not 1 <= runs <= 1000 or tries < 1:
        raise RevError("nruns must be between 1 and 1000, and ntries at least 1")
    settings = Settings(schedule, runs, combine, tries, prior_heat * heat, likelihood_heat * heat)
    position = interpreter.position
    analysis = Analysis(model, moves, monitors, settings, interpreter.rng, show_value)
    check_unchanged(model)
    interpreter.advise(about_analysis(analysis, position))
    if Rehearsal.current:
        interpreter.write(starting_densities(analysis))
    return analysis


def _sample(interpreter: Interpreter, analysis: Analysis, generations: int, interval: int, **options: Any) -> None:
    position = interpreter.position
    if Rehearsal.current:
        # The name for one run is also that of the combined file.
        paths = [path for r in analysis.recordings for runs in (1, len(analysis.chains)) for path in r.paths(runs)]
        Rehearsal.current.unwritten.update(Path(path).resolve() for path in paths)
        return
    analysis.sample(generations, interval, inspect=interpreter.options["debugMCMC"] > 0, **options)
    interpreter.advise(about_run(analysis, position, tuned=interval > 0))


@procedure("MCMC.burnin(generations: Natural, tuningInterval: Natural, verbose: Natural = 1, underPrior: Bool = FALSE)")
def burn_in(
    interpreter: Interpreter, analysis: Analysis, generations: int, interval: int, verbose: int, prior: bool
) -> None:
    """Run without logging, tuning the moves every `tuningInterval` generations. verbose=0 hides the progress bar."""
    _sample(interpreter, analysis, generations, interval, log=False, under_prior=prior, verbose=verbose > 0)


@procedure(
    "MCMC.run(generations: Natural, tuningInterval: Natural = 0, verbose: Natural = 1, underPrior: Bool = FALSE)"
)
def run(
    interpreter: Interpreter, analysis: Analysis, generations: int, interval: int, verbose: int, prior: bool
) -> None:
    """Sample for this many more generations. With `underPrior`, the data are ignored."""
    _sample(interpreter, analysis, generations, interval, log=True, under_prior=prior, verbose=verbose > 0)


def _variables(built: BuiltMove) -> str:
    return listing([variable.name for variable in built.variables], most=3)


@procedure("MCMC.operatorSummary(currentPeriod: Bool = FALSE)")
def operator_summary(interpreter: Interpreter, analysis: Analysis, current_period: bool) -> None:
    """Print how often each move of the first run was tried and accepted in the last burnin() or run().

    With `currentPeriod`, the counts are those since the move was last tuned.
    """
    chain = analysis.chains[0]
    rows = [("Name", "Param", "Weight", "Tried", "Accepted", "Acc. Ratio", "Parameters")]
    for built, counts in zip(analysis.moves, chain.counts):
        tried, accepted = counts[loop.PERIOD_TRIED], counts[loop.PERIOD_ACCEPTED]
        if not current_period:
            tried, accepted = tried + counts[loop.TRIED], accepted + counts[loop.ACCEPTED]
        tuning = built.proposal.tuning
        setting = f"{tuning.name} = {chain.memory.view(tuning.cell)[0]:.4g}" if tuning else ""
        numbers = f"{built.move.weight:.4f}", str(tried), str(accepted), f"{accepted / max(tried, 1):.4f}"
        rows.append((built.move.name, _variables(built), *numbers, setting))
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        " | ".join(
            cell.rjust(width) if 2 <= i <= 5 else cell.ljust(width) for i, (cell, width) in enumerate(zip(row, widths))
        )
        for row in rows
    ]
    interpreter.write("\n".join(["", lines[0], "=" * len(lines[0]), *map(str.rstrip, lines[1:]), "\n"]))
