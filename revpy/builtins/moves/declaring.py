"""Declare a move. Each also gets the parameters `tune`, `weight` and `tuneTarget`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from revpy.builtins.moves.targets import Choose, reals, signed
from revpy.builtins.registry import F, declare
from revpy.engine.moves import Elements, Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import parameter_kinds
from revpy.language.interpreter import Interpreter
from revpy.language.signature import parse_signature

MOVE = declare_type("Move")
declare_class(Move, MOVE)
MOVE_NAMES: list[str] = []
_CONSTRUCTORS: dict[str, tuple[str, Callable[..., Move]]] = {}
_WEIGHT = "It is tried `weight` times a generation"
_TUNED = f"{_WEIGHT}; `tune` adapts its step to the acceptance rate `tuneTarget`."
_LEARNS = f"{_WEIGHT}; `tune` adapts its step to the acceptance rate `tuneTarget`, with or without a tuningInterval."
_NOTHING_TO_TUNE = f"{_WEIGHT}. It has no step size, so tune and tuneTarget change nothing."
declare("VectorMoves() -> Move[]", list, doc="An empty vector of moves.\n> moves = VectorMoves()")


def move(declaration: str, *, target_rate: float | None = None, flag: str = "", **fields: Any) -> Callable[[F], F]:
    """Declare `mvName(parameters)` by a function `build(context, *arguments) -> Proposal`, which mcmc() calls.

    Give the acceptance rate to aim for if the proposal has a Tuning. `flag` names a Bool parameter that follows `tune`,
    is FALSE by default, and is the last that `build` gets. `fields` are those of Move.
    """
    name = declaration.partition("(")[0].split("|")[0]
    flags = "tune: Bool = TRUE" + (f", {flag}: Bool = FALSE" if flag else "")
    common = f"{flags}, weight: RealPos = 1.0, tuneTarget: Probability = {target_rate or 0.44}"

    def register(build: F) -> F:
        def construct(interpreter: Interpreter | None, *arguments: Any) -> Move:
            *own, weight, target = arguments
            tune = own.pop(-2 if flag else -1)
            if not 0 < target < 1 or not weight < 1e9:
                raise RevError(f"{name}() needs a tuneTarget between 0 and 1, and a weight below 1e9")
            position = interpreter.position if interpreter else None
            subjects = tuple(argument for argument in own if isinstance(argument, Stochastic))
            settings = weight, tune, target, position, subjects
            return Move(name, lambda context: build(context, *own), *settings, arguments=tuple(own), **fields)

        full = f"{declaration[:-1]}{'' if declaration.endswith('()') else ', '}{common}) -> Move"
        tuned = _LEARNS if fields.get("learns") else _TUNED
        remark = "" if "tuneTarget" in (build.__doc__ or "") else tuned if target_rate else _NOTHING_TO_TUNE
        doc = f"{build.__doc__}\n\n{remark}"
        declare(full, construct, doc=doc, pure=False, takes_context=True, live=True)
        MOVE_NAMES.append(name)
        _CONSTRUCTORS[name] = full, construct
        return build

    return register


@cache
def _defaults(name: str) -> list[Any]:
    return [parameter.default for parameter in parse_signature(_CONSTRUCTORS[name][0]).parameters]


def move_named(name: str, *arguments: Any, **fields: Any) -> Move:
    """What a script gets from `name(*arguments)`, with other values for these fields. Its module must be imported."""
    return replace(_CONSTRUCTORS[name][1](None, *arguments, *_defaults(name)[len(arguments) :]), **fields)


def kernel_move(
    declaration: str, choose: Choose = reals, *, target_rate: float = 0.44, keeps_sign: bool = False, **tuning: Any
) -> Callable[[F], F]:
    """Declare `mvName(x: Type<node>, step: RealPos, ...)` by its kernel `(x, rng, step, ...) -> log Hastings ratio`.

    `choose` checks that the move suits x, which the kernel takes as an array or as Elements. The second parameter,
    if there is one, is tuned; `tuning` holds options of Tuning.
    """
    parameters = declaration.partition("(")[2].split(", ")
    step_name = parameters[1].partition(":")[0].partition("/")[0] if len(parameters) > 1 else None

    def register(kernel: F) -> F:
        def build(context: MoveContext, x: Node, *arguments: Any) -> Proposal:
            variables = choose(context, x)
            if parameter_kinds(kernel)[0] is Elements:
                block, values = context.elements(variables)
            else:
                block = context.block(variables)
                values = block.operand
            if step_name is None:
                return Proposal(kernel, (values, CHAIN_RNG), block)
            step = Tuning(step_name, arguments[0], **tuning)
            operands = (values, CHAIN_RNG, step.cell, *arguments[1:])
            return Proposal(kernel, operands, block, step, keeps_sign=keeps_sign and signed(context, variables))

        build.__doc__ = kernel.__doc__
        move(declaration, target_rate=target_rate if step_name else None)(build)
        return kernel

    return register
