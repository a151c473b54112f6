"""mcmc(), mcmcmc() and their methods."""

import itertools
from pathlib import Path
from typing import Any

from revpy.builtins.core.diagnoses import about_analysis, about_run, starting_densities, without_outdated_moves
from revpy.builtins.core.models import show_value
from revpy.builtins.registry import procedure
from revpy.builtins.runs.convergence import convergence_monitor, report_convergence
from revpy.engine.analysis import Analysis, independent_runs
from revpy.engine.monitors import Monitor
from revpy.engine.moves import Move
from revpy.engine.replicates import Tempering
from revpy.engine.rounds import Request, Rule
from revpy.engine.sampler import Recipe, Sampler
from revpy.engine.team import Team
from revpy.errors import RevError, listing
from revpy.formats.rehearsal import Rehearsal
from revpy.formats.text import expanded, path_to_read
from revpy.graph.model import Model
from revpy.graph.nodes import Stochastic
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter

declare_class(Analysis, declare_type("MCMC"))

_COMMON = (
    "model: Model, monitors: Monitor[], moves: Move[] = NULL"
    ', moveschedule: String = "random" {sequential|random|single}'
    ', nruns: Natural = 1, combine: String = "none" {sequential|mixed|none}, ntries: Natural = 1000'
)
_MOST_CHAINS = 1000


def team_of(interpreter: Interpreter) -> Team:
    return Team(interpreter.options["cores"], interpreter.ranks)


def _clamped_late(model: Model) -> list[tuple[Stochastic, Stochastic]]:
    """With their copies. What a later model() took in does not count: a script may build several, then run them."""
    return [
        (original, node)
        for original, node in model.originals()
        if isinstance(original, Stochastic) and isinstance(node, Stochastic) and original.unmodelled
    ]


def checked_recipe(model: Model, monitors: list[Monitor], moves: list[Move] | None, *settings: Any) -> Recipe:
    if late := listing(original.name for original, node in _clamped_late(model) if original.clamped != node.clamped):
        raise RevError(f"{late} was clamped or unclamped after model() made its copy; call model() again")
    return Recipe(model, moves or [], monitors, show_value, *settings)


def started(
    interpreter: Interpreter,
    recipe: Recipe,
    runs: int = 1,
    combine: str = "none",
    heats: tuple[float, float] = (1, 1),
    tempering: Tempering = Tempering(),  # noqa: B008 (immutable)
) -> Analysis:
    if interpreter.options["autoMoves"] or not recipe.moves:
        from revpy.builtins.automatic.choosing import automatic_moves

        recipe = recipe._replace(choose_more=automatic_moves)
    position, (moves, advice) = interpreter.position, without_outdated_moves(recipe.model, recipe.moves)
    interpreter.advise(advice)
    sampler = Sampler(recipe._replace(moves=moves))
    replicates = independent_runs(sampler, interpreter.rng, runs, heats, tempering)
    analysis = Analysis(replicates, team_of(interpreter), interpreter.notify, combine)
    interpreter.advise(about_analysis(sampler, position))
    if late := listing(original.name for original, _ in _clamped_late(recipe.model) if original.clamped):
        interpreter.warn(f"{late} was clamped again after model(), whose copy keeps the earlier data", position)
    if Rehearsal.skips_analyses():
        interpreter.write(starting_densities(analysis))
    return analysis


def _analysis(interpreter: Interpreter, common: tuple[Any, ...], **options: Any) -> Analysis:
    model, monitors, moves, schedule, runs, combine, tries = common
    if not 1 <= runs <= _MOST_CHAINS or tries < 1:
        raise RevError(f"nruns must be between 1 and {_MOST_CHAINS}, and ntries at least 1")
    recipe = checked_recipe(model, [*monitors, *convergence_monitor(monitors)], moves, schedule, tries)
    return started(interpreter, recipe, runs, combine, **options)


@procedure(f"mcmc({_COMMON}, priorHeat: RealPos = 1, likelihoodHeat: RealPos = 1, posteriorHeat: RealPos = 1) -> MCMC")
def mcmc(interpreter: Interpreter, *arguments: Any) -> Analysis:
    """An analysis that samples a model's posterior.

    Without moves, it chooses some for every variable that is not clamped, and they tune themselves.

    A generation is as many proposals as the weights sum to: drawn by weight ("random") or in the order given
    ("sequential"); or it is one proposal ("single"). The first run starts from the variables' values and the
    others from the prior. A start with a finite posterior is searched for until `ntries` tries in a row bring no
    progress. The heats are powers of the prior, the likelihood and both.

    Each of `nruns` runs has its own files; `combine` also merges them, end to end ("sequential") or in turns ("mixed").

    > analysis = mcmc(model(y), [mnModel(filename="output/model.log")], nruns=2)
    """
    prior_heat, likelihood_heat, heat = arguments[-3:]
    return _analysis(interpreter, arguments[:-3], heats=(prior_heat * heat, likelihood_heat * heat))


@procedure(
    f"mcmcmc({_COMMON}, nchains: Natural = NULL, swapInterval: Natural = 10, deltaHeat: RealPos = 0.2"
    ", heats: Probability[] = NULL, tuneHeat: Bool = FALSE, tuneHeatTarget: Probability = 0.23"
    ', swapMethod: String = "neighbor" {neighbor|random|both}, swapInterval2: Natural = NULL'
    ', swapMode: String = "single" {single|multiple}) -> MCMC'
)
def heated_mcmc(interpreter: Interpreter, *arguments: Any) -> Analysis:
    """Like mcmc(), but each run has heated chains, which cross valleys and trade states with the one that is logged.

    There are 4 chains by default. Chain i, from 0, samples the posterior to the power 1 / (1 + i deltaHeat), unless
    `heats` gives the powers. Every swapInterval generations one pair tries to swap, or each pair ("multiple"): pairs
    of neighbours, or any pairs ("random"). With "both", the latter go by swapInterval2. `tuneHeat` adjusts the powers
    at each tuningInterval, until neighbours swap at the rate tuneHeatTarget.

    > analysis = mcmcmc(model(y), [mnModel(filename="output/model.log")], [mvSlide(mu)], nchains=3)
    """
    count, interval, delta, heats, tune, target, method, second_interval, mode = arguments[-9:]
    count = len(heats) if count is None and heats else 4 if count is None else count
    if not 1 <= count <= _MOST_CHAINS or 0 in (interval, second_interval) or not 0 < target < 1:
        raise RevError("nchains and the swap intervals must be at least 1, and tuneHeatTarget between 0 and 1")
    heats = [1 / (1 + delta * rung) for rung in range(count)] if heats is None else heats
    if len(heats) != count or heats[0] != 1 or not all(a > b > 0 for a, b in itertools.pairwise(heats)):
        raise RevError(f"there must be a heat for each of the {count} chains, falling from 1 and all above 0")
    if second_interval and method != "both":
        raise RevError('swapInterval2 applies only with swapMethod="both"')
    intervals = {"neighbor": (interval, 0), "random": (0, interval), "both": (interval, second_interval or interval)}
    tempering = Tempering(heats, *intervals[method], mode == "multiple", target if tune else None)
    return _analysis(interpreter, arguments[:-9], tempering=tempering)


def skipped(*paths: Path) -> bool:
    """Whether analyses are only being checked. If so, these files now count as unwritten."""
    if rehearsal := Rehearsal.skips_analyses():
        rehearsal.unwritten.update(path.resolve() for path in paths)
    return bool(rehearsal)


def sample(interpreter: Interpreter, analysis: Analysis, request: Request) -> None:
    position, options = interpreter.position, interpreter.options
    analysis.sample(request._replace(inspect=options["debugMCMC"] > 0, keep_previous=options["keepPrevious"]))
    interpreter.advise(about_run(analysis, position, tuned=request.tuning_interval > 0))


@procedure("MCMC.burnin(generations: Natural, tuningInterval: Natural, verbose: Natural = 1, underPrior: Bool = FALSE)")
def burn_in(
    interpreter: Interpreter, analysis: Analysis, generations: int, interval: int, verbose: int, prior: bool
) -> None:
    """Run without logging, tuning the moves every `tuningInterval` generations. verbose=0 hides the progress bar.

    > analysis.burnin(generations=1000, tuningInterval=100)
    """
    if not skipped():
        sample(interpreter, analysis, Request(generations, interval, False, "Burn-in", verbose > 0, prior))


def _check_watched_logs(analysis: Analysis, rules: list[Rule]) -> None:
    """A rule that read the log of an earlier analysis would end this one at its first test."""
    logs = [path for recording in analysis.sampler.recordings if (path := recording.path(""))]
    for rule in rules:
        if rule.log and rule.log.resolve() not in map(Path.resolve, logs):
            own = f"; they write {listing(map(str, logs))}" * bool(logs)
            raise RevError(f"{rule} reads '{rule.log}', which no monitor of this analysis writes{own}")


@procedure(
    "MCMC.run(generations: Natural = NULL, rules: StoppingRule[]|StoppingRule = NULL, tuningInterval: Natural = 0"
    ', checkpointFile: String = "", checkpointInterval: Natural = 0, verbose: Natural = 1, underPrior: Bool = FALSE)'
)
def run(
    interpreter: Interpreter, analysis: Analysis, generations: int | None, rules: list[Rule] | Rule | None, *rest: Any
) -> None:
    """Sample for this many more generations, or until the stopping rules are met, and report on convergence.

    A checkpoint is written every checkpointInterval generations (less often if that would slow the run by over 5%),
    at the end, and on Ctrl-C or SIGTERM. With `underPrior`, the data are ignored. verbose=0 hides the progress bar
    and the report, but no warning. With a tuningInterval, the moves are tuned that often.

    > analysis.run(generations=5000, checkpointFile="output/model.state", checkpointInterval=1000)
    """
    tuning, file, interval, verbose, prior = rest
    if generations is None and not rules:
        raise RevError("run() needs a number of generations, or stopping rules")
    if interval and not file:
        raise RevError("checkpointInterval needs a checkpointFile to write to")
    checkpoint = expanded(file) if file else None
    rules = [rules] if isinstance(rules, Rule) else rules or []
    _check_watched_logs(analysis, rules)
    if skipped(*analysis.logs(), *analysis.combined_logs(), *filter(None, [checkpoint])):
        return
    position = interpreter.position
    request = Request(generations or 0, tuning, verbose=verbose > 0, under_prior=prior)
    sample(interpreter, analysis, request._replace(rules=rules, checkpoint=checkpoint, checkpoint_interval=interval))
    if analysis.team.leads:
        report_convergence(interpreter, analysis, position, verbose > 0)


@procedure("MCMC.initializeFromCheckpoint(checkpointFile: String)")
def resume(_: Interpreter, analysis: Analysis, file: str) -> None:
    """Go back to the state in a checkpoint. The next run() continues the logs from there, as if never interrupted.

    If that run() asks for as many generations as the interrupted one did, it completes that run; otherwise, or if
    the run was complete, it adds that many.

    > analysis.run(generations=1000, checkpointFile="output/model.state")
    > analysis.initializeFromCheckpoint("output/model.state")
    """
    analysis.resume(path_to_read(file))
