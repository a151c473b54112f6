"""Elementary functions of a number, most of which also apply to each element of a vector."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from revpy.builtins.core.operators import narrowest_of
from revpy.builtins.registry import F, function, kernel
from revpy.errors import RevError
from revpy.graph.types import INTEGER, NATURAL, REAL_POS, Type, fits, scalar_type, type_named, vector_of
from revpy.kernels import maths
from revpy.kernels.operands import Slot, shape_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Vector

_gamma = maths.scipy_special("gamma")


def unary(names: str, takes: str, gives: str, rule: Callable[[Type], Type] | None = None) -> Callable[[F], F]:
    """Declare a function of a number, and of each number in a vector, from its kernel."""

    def register(operation: F) -> F:
        def each(out: Vector, x: Vector) -> None:
            for i in range(out.size):
                out[i] = operation(x[i])

        def on_vector(x: Any) -> Any:
            return array_step(shape_of(x), each, x)

        def vector_rule(x: Type) -> Type:
            element = rule(scalar_type(x)) if rule else type_named(gives)
            assert element
            return vector_of(element)

        on_vector.__doc__ = f"{operation.__doc__}\n\nOn a vector it works element by element."
        kernel(f"{names}(x: {takes}) -> {gives}", result_type=rule)(operation)
        function(f"{names}(x: {takes}[]) -> {gives}[]", traceable=True, result_type=vector_rule)(on_vector)
        return operation

    return register


def _rounded_type(x: Type) -> Type:
    return NATURAL if fits(x, REAL_POS) else INTEGER


@unary("abs", "Real", "RealPos", lambda x: NATURAL if fits(x, INTEGER) else REAL_POS)
def absolute(x: float) -> float:
    """The number without its sign.

    > abs(-2.5)
    """
    return abs(x)


@unary("exp", "Real", "RealPos")
def exponential(x: float) -> float:
    """e to the power of x.

    > positive := exp(mu)
    """
    return maths.exp(x)


@unary("ln", "RealPos", "Real")
def natural_log(x: float) -> float:
    """The natural logarithm.

    > ln([1, 10, 100])
    """
    return maths.log(x)


@kernel("log(x: RealPos, base: RealPos) -> Real")
def logarithm(x: float, base: float) -> float:
    """The logarithm to a given base; ln() is the natural one.

    > log(1000, base=10)
    """
    return math.log10(x) if base == 10 and x > 0 else maths.divide(maths.log(x), maths.log(base))


@kernel("log(x: RealPos[], base: RealPos) -> Real[]", shape=lambda x, _: shape_of(x))
def logarithms(out: Vector, x: Vector, base: float) -> None:
    """The logarithm of each element.

    > log([2, 8], base=2)
    """
    for i in range(out.size):
        out[i] = logarithm(x[i], base)


@unary("sqrt", "RealPos", "RealPos")
def square_root(x: float) -> float:
    """The square root.

    > sqrt(2)
    """
    return maths.sqrt(x)


@unary("floor", "Real", "Integer", _rounded_type)
def floor(x: float) -> float:
    """The nearest whole number at or below x.

    > floor(-2.5)
    """
    return float(np.floor(x))


@unary("ceil", "Real", "Integer", _rounded_type)
def ceiling(x: float) -> float:
    """The nearest whole number at or above x.

    > ceil(2.1)
    """
    return float(np.ceil(x))


@unary("trunc", "Real", "Integer", _rounded_type)
def truncate(x: float) -> float:
    """x without its fraction.

    > trunc(-2.7)
    """
    return float(np.trunc(x))


@unary("round", "Real", "Integer", _rounded_type)
def round_half_away(x: float) -> float:
    """The nearest whole number; a half goes away from 0.

    > round([2.4, 2.5, -2.5])
    """
    whole = truncate(x)
    return whole + math.copysign(1.0, x) if abs(x - whole) >= 0.5 else whole


@unary("logistic|invlogit", "Real", "Probability")
def logistic(x: float) -> float:
    """1 / (1 + exp(-x)), the inverse of logit().

    > p := logistic(mu)
    """
    return 1 / (1 + maths.exp(-x))


@unary("logit", "Probability", "Real")
def logit(x: float) -> float:
    """The log odds, ln(x / (1 - x)).

    > logit(0.9)
    """
    return maths.log(x) - maths.log1p(-x)


@unary("sin", "Real", "Real")
def sine(x: float) -> float:
    """The sine of an angle in radians.

    > sin(1.5708)
    """
    return float(np.sin(x))


@unary("cos", "Real", "Real")
def cosine(x: float) -> float:
    """The cosine of an angle in radians.

    > cos(3.1416)
    """
    return float(np.cos(x))


@unary("sinh", "Real", "Real")
def hyperbolic_sine(x: float) -> float:
    """The hyperbolic sine.

    > sinh(1)
    """
    return float(np.sinh(x))


@unary("tanh", "Real", "Real")
def hyperbolic_tangent(x: float) -> float:
    """The hyperbolic tangent.

    > correlation := tanh(mu)
    """
    return math.tanh(x)


@unary("gamma", "Real", "RealPos", narrowest_of(REAL_POS))
def gamma(x: float) -> float:
    """The gamma function: gamma(n) is the factorial of n - 1.

    > gamma(5)
    """
    return _gamma(x)


def _choose(n: int, k: int) -> float:
    ways = 1.0 if k <= n else 0.0
    for i in range(min(k, n - k)):
        ways = ways * (n - i) / (i + 1)
    return round_half_away(ways)


@function("choose(n: Natural, k: Natural) -> Natural", traceable=True)
def choose(n: Any, k: Any) -> Any:
    """The number of ways to pick k things from n.

    > choose(5, 2)
    """
    exact = not isinstance(n, Slot) and not isinstance(k, Slot) and n <= 1000
    return math.comb(n, k) if exact else scalar_step(_choose, n, k)


def _checked_probability(x: float) -> float:
    if not 0 <= x <= 1:
        raise RevError("Probability() was given a value outside 0 to 1 during the run")
    return x


@function("Probability(x: Real) -> Probability", traceable=True)
def probability(x: Any) -> Any:
    """x as a Probability. It is an error if x is, or in a run ever becomes, less than 0 or more than 1.

    > p := Probability(rate / (1 + rate))
    """
    if not isinstance(x, Slot) and not 0 <= x <= 1:
        raise RevError(f"a Probability lies between 0 and 1, but this is {x:.7g}")
    return scalar_step(_checked_probability, x)


@function("int(x: String|Integer) -> Integer")
def integer(x: str | int) -> int:
    """The whole number that a text spells.

    > int("12") + 1
    """
    try:
        return int(x)
    except ValueError:
        raise RevError(f'"{x}" is not a whole number') from None
