"""HillClimber() and its methods."""

from typing import Any

from revpy.builtins.core.models import show_value
from revpy.builtins.registry import procedure
from revpy.builtins.runs.mcmc import checked_recipe
from revpy.columns import lined_up
from revpy.engine.monitors import Monitor
from revpy.engine.moves import Move
from revpy.engine.optimiser import Maximum, Optimiser
from revpy.errors import RevError, listing
from revpy.graph.model import Model
from revpy.graph.nodes import Node
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import as_text
from revpy.language.interpreter import Interpreter

declare_class(Optimiser, declare_type("HillClimber"))
_VARIABLES_SHOWN = 20


@procedure(
    "HillClimber(model: Model, monitors: Monitor[] = [], moves: Move[] = []"
    ', moveschedule: String = "random" {sequential|random|single}'
    ', maximize: String = "posterior" {posterior|likelihood}) -> HillClimber'
)
def hill_climber(
    interpreter: Interpreter, model: Model, monitors: list[Monitor], moves: list[Move], schedule: str, target: str
) -> Optimiser:
    """A search for the values at which a model's posterior density is greatest.

    With maximize="likelihood" the priors only bound the search. It changes the variables that have moves, or without
    moves all continuous ones. The moves propose, only gains are kept, and a quasi-Newton method finishes the climb.

    > climber = HillClimber(mymodel, maximize="likelihood")
    """
    recipe = checked_recipe(model, monitors, moves, schedule)
    optimiser = Optimiser(recipe, target == "posterior", interpreter.rng, interpreter.notify)
    if stuck := [node.name for node in optimiser.lowering.states if not node.clamped and node not in optimiser.moved]:
        interpreter.warn(f"no move changes {listing(stuck)}, so the search holds that fixed", interpreter.position)
    return optimiser


@procedure("HillClimber.run(epsilon: RealPos = 0.001, starts: Natural = 4)")
def run(interpreter: Interpreter, optimiser: Optimiser, epsilon: float, starts: int) -> None:
    """Climb until a round gains less than epsilon in log density; then each monitor logs the best state.

    The first start is from the variables' values, and the others are from the prior.

    > climber.run(starts=2)
    """
    if epsilon <= 0 or starts < 1:
        raise RevError("epsilon must be above 0, and starts at least 1")
    for note in optimiser.run(epsilon, starts).notes:
        interpreter.warn(note, interpreter.position)


def _maximum(optimiser: Optimiser) -> Maximum:
    if optimiser.maximum is None:
        raise RevError("there is no maximum yet; call run() first")
    return optimiser.maximum


@procedure("HillClimber.variable(name: String) -> Any")
def variable(_: Interpreter, optimiser: Optimiser, name: str) -> Node:
    """The value at the maximum of any named variable of the model.

    > climber.run()
    > climber.variable("mu")
    """
    _maximum(optimiser)
    node = optimiser.node_named(name)
    return Node(node.value, node.type)


@procedure("HillClimber.logLik() -> Real")
def log_likelihood(_: Interpreter, optimiser: Optimiser) -> float:
    """The log likelihood at the maximum.

    > climber.run()
    > climber.logLik()
    """
    return _maximum(optimiser).log_likelihood


@procedure("HillClimber.logPosterior() -> Real")
def log_posterior(_: Interpreter, optimiser: Optimiser) -> float:
    """The log likelihood plus the log prior density at the maximum.

    > climber.run()
    > climber.logPosterior()
    """
    return _maximum(optimiser).log_likelihood + _maximum(optimiser).log_prior


@procedure("HillClimber.df() -> Natural")
def free_numbers(_: Interpreter, optimiser: Optimiser) -> int:
    """How many continuous numbers were fitted. A simplex has one fewer than its elements.

    > climber.run()
    > climber.df()
    """
    return _maximum(optimiser).df


@procedure("HillClimber.AIC() -> Real")
def aic(_: Interpreter, optimiser: Optimiser) -> float:
    """Akaike's information criterion: 2 df - 2 logLik.

    > climber.run()
    > climber.AIC()
    """
    if optimiser.with_prior:
        raise RevError('AIC needs the maximum of the likelihood; use HillClimber(..., maximize="likelihood")')
    return 2 * (_maximum(optimiser).df - _maximum(optimiser).log_likelihood)


@as_text.register
def _report(optimiser: Optimiser, _: Any) -> str:
    found, target = optimiser.maximum, "posterior density" if optimiser.with_prior else "likelihood"
    if found is None:
        return f"A search for the maximum of the {target}, not yet run"
    nodes = [node for node in optimiser.lowering.states if node in optimiser.moved]
    rows = [(node.name, show_value(node)) for node in nodes[:_VARIABLES_SHOWN]]
    rows += [("and others", str(len(nodes) - len(rows)))] * (len(nodes) > len(rows))
    rows += [("log likelihood", f"{found.log_likelihood:.6f}"), ("log prior", f"{found.log_prior:.6f}")]
    rows += [("df", str(found.df)), ("the starts' ends", ", ".join(f"{height:.4f}" for height in found.heights))]
    lines = [f"Maximum of the {target}", "", *(f"  {line}".rstrip() for line in lined_up(rows))]
    return "\n".join([*lines, *(f"\nNote: {note}." for note in found.notes)])
