"""Declare a move. Each gets `weight`, and one with a step size also `tune` and `tuneTarget`."""

from collections.abc import Callable, Sequence
from typing import Any

from revpy.builtins.registry import F, declare
from revpy.engine.moves import Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import INTEGER, declare_class, declare_type, fits, scalar_type
from revpy.kernels.operands import CHAIN_RNG
from revpy.language.interpreter import Interpreter

MOVE = declare_type("Move")
declare_class(Move, MOVE)
MOVE_NAMES: list[str] = []
declare("VectorMoves() -> Move[]", list, doc="An empty vector of moves.")


def move(declaration: str, *, target_rate: float | None = None) -> Callable[[F], F]:
    """Declare `mvName(parameters)` by a function `build(context, *arguments) -> Proposal`, which mcmc() calls.

    Give the acceptance rate to aim for if the proposal has a Tuning.
    """
    name = declaration.partition("(")[0].split("|")[0]
    common = "weight: RealPos = 1.0"
    if target_rate is not None:
        common = f"tune: Bool = TRUE, {common}, tuneTarget: Probability = {target_rate}"

    def register(build: F) -> F:
        def construct(interpreter: Interpreter, *arguments: Any) -> Move:
            own, (tune, weight, target) = arguments[:-1], (False, arguments[-1], 0.44)
            if target_rate is not None:
                own, (tune, weight, target) = arguments[:-3], arguments[-3:]
            if not 0 < target < 1 or not weight < 1e9:
                raise RevError(f"{name}() needs a tuneTarget between 0 and 1, and a weight below 1e9")
            return Move(name, lambda context: build(context, *own), weight, tune, target, interpreter.position)

        full = f"{declaration[:-1]}{'' if declaration.endswith('()') else ', '}{common}) -> Move"
        declare(full, construct, doc=build.__doc__, pure=False, takes_context=True, live=True)
        MOVE_NAMES.append(name)
        return build

    return register


def kernel_move(
    declaration: str, *, target_rate: float = 0.44, whole_numbers: bool = False, **tuning: Any
) -> Callable[[F], F]:
    """Declare `mvName(x: Type<node>, step: RealPos, ...)` by its kernel `(x, rng, step, ...) -> log Hastings ratio`.

    The second parameter, if there is one, is tuned; `tuning` holds options of Tuning.
    """
    parameters = declaration.partition("(")[2].split(", ")
    step_name = parameters[1].partition(":")[0] if len(parameters) > 1 else None

    def register(kernel: F) -> F:
        def build(context: MoveContext, x: Node, *arguments: Any) -> Proposal:
            block = context.block(numbers(context, x, whole_numbers))
            if step_name is None:
                return Proposal(kernel, (block.operand, CHAIN_RNG), block)
            step = Tuning(step_name, arguments[0], **tuning)
            return Proposal(kernel, (block.operand, CHAIN_RNG, step.cell, *arguments[1:]), block, step)

        build.__doc__ = kernel.__doc__
        move(declaration, target_rate=target_rate if step_name else None)(build)
        return kernel

    return register


def numbers(context: MoveContext, node: Node, whole: bool = False) -> Sequence[Stochastic]:
    """The variables of a node, which must all be continuous, or else all whole numbers."""
    variables = context.variables(node)
    for variable in variables:
        if fits(scalar_type(variable.type), INTEGER) != whole:
            advice = "is continuous; use mvSlide or mvScale" if whole else "is a whole number; use mvRandomIntegerWalk"
            raise RevError(f"{context.move.name} cannot change {variable.describe()}, which {advice}")
    return variables
