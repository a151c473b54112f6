"""Methods of stochastic variables."""

from typing import Any

from revpy.builtins.core.maths import exponential
from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import (
    INTEGER,
    REAL,
    REAL_POS,
    SIMPLEX,
    Type,
    caster,
    converter,
    fits,
    is_matrix,
    scalar_type,
    vector_of,
)
from revpy.kernels.operands import Untraceable, is_symbolic
from revpy.kernels.steps import scalar_step
from revpy.language.display import advice, brief
from revpy.language.interpreter import Interpreter
from revpy.language.variables import Follow, present_type

_SIMPLEX_TOLERANCE = 1e-3  # proportions are often typed with a few decimals


def _widest(type_: Type) -> Type:
    """A value of this type may be set; one outside the support then has density 0."""
    if type_.element:
        return vector_of(_widest(type_.element))
    if is_matrix(type_) or (type_.parent and type_.parent.abstract and type_.parent.parent):
        return type_.parent if type_.parent and type_.parent.parent else type_
    return INTEGER if fits(type_, INTEGER) else REAL if fits(type_, REAL) else type_


def _set(variable: Stochastic, x: Node) -> None:
    value, target = x.value, variable.type
    if not fits(x.type, _widest(target)) and not fits(present_type(x), _widest(target)):
        hint = advice(value, str(target))
        raise RevError(f"{variable.describe()} is a {target}, so it cannot take the {x.type} {brief(value)}{hint}")
    if target is SIMPLEX and x.type is not SIMPLEX:
        if abs(sum(value) - 1) > _SIMPLEX_TOLERANCE:
            raise RevError(f"{variable.describe()} is a Simplex, but these numbers sum to {sum(value):g}")
        value = [number / sum(value) for number in value]
    convert = converter(x.type, target) or (caster(target) if scalar_type(x.type).abstract else None)
    variable.set_value(convert(value) if convert else value)


@procedure("Any<stochastic>.clamp(x: Any<node>)")
def clamp(interpreter: Interpreter, variable: Stochastic, x: Node) -> None:
    """Fix the variable at an observed value; its density becomes part of the likelihood.

    > count ~ dnPoisson(rate)
    > count.clamp(3)
    """
    _set(variable, x)
    variable.clamped, variable.clamped_at, variable.unmodelled = True, interpreter.position, True
    family, parameters = variable.distribution
    for remark in family.remarks(variable.value, *parameters):
        interpreter.warn(remark, interpreter.position)


@procedure("Any<stochastic>.unclamp()")
def unclamp(_: Interpreter, variable: Stochastic) -> None:
    """Free a clamped variable. It keeps its value.

    > y.unclamp()
    """
    variable.clamped, variable.unmodelled = False, True


@procedure("Any<stochastic>.setValue(x: Any<node>)")
def set_value(_: Interpreter, variable: Stochastic, x: Node) -> None:
    """Give the variable a value, which an analysis starts from.

    > rate.setValue(0.1)
    """
    _set(variable, x)


@procedure("Any<stochastic>.redraw()")
def redraw(interpreter: Interpreter, variable: Stochastic) -> None:
    """Draw a new value from the variable's distribution.

    > rate.redraw()
    """
    if variable.clamped:
        raise RevError(f"{variable.describe()} is clamped, and a new value would replace the data; unclamp() it first")
    variable.redraw(interpreter.rng)


def _log_density(value: Any, distribution: Distribution) -> Any:
    if is_symbolic(value) or (distribution.family.follows_parameters and is_symbolic(distribution)):
        if distribution.family.follows_parameters:
            raise Untraceable
        return distribution.log_density(value)
    return distribution.log_density(distribution.family.state_behind(value, *distribution.parameters))


@procedure("fnLnProbability(x: Any<stochastic>) -> Real")
@procedure("Any<stochastic>.lnProbability() -> Real")
def log_probability(_: Interpreter, variable: Stochastic) -> Node:
    """The log density of the variable's value. Under := it follows the variable and its parameters.

    > y.lnProbability()
    > score := fnLnProbability(y)
    """
    operation = Follow("lnProbability", _log_density, lambda *_: REAL)
    return operation.node(variable, variable.parents[0], value=variable.log_density())


@procedure("Any<stochastic>.probability() -> RealPos")
def probability(interpreter: Interpreter, variable: Stochastic) -> Node:
    """The density of the variable's value.

    > y.probability()
    """
    return Follow("exp", lambda x: scalar_step(exponential, x), lambda _: REAL_POS).node(
        log_probability(interpreter, variable)
    )
