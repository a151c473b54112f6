"""Sums, averages and other summaries of a vector, and simplexes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from revpy.builtins.core.operators import narrowest_of
from revpy.builtins.registry import F, function, kernel
from revpy.errors import RevError
from revpy.graph.types import INTEGER, NATURAL, PROBABILITY, REAL_POS, Type, scalar_type
from revpy.kernels import maths
from revpy.kernels.operands import Slot, shape_of, size_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Vector

_average_type = narrowest_of(PROBABILITY, REAL_POS)


def summary(declaration: str, rule: Callable[..., Type] | None = None, least: int = 1) -> Callable[[F], F]:
    """Declare a kernel whose first argument is a vector of at least `least` numbers."""
    name = declaration.partition("(")[0]

    def register(operation: F) -> F:
        def summarise(x: Any, *rest: Any) -> Any:
            if size_of(x) < least:
                raise RevError(f"{name}() needs at least {least} number{'s' * (least > 1)}, but got {size_of(x)}")
            return scalar_step(operation, x, *rest)

        summarise.__doc__ = operation.__doc__
        function(declaration, traceable=True, result_type=rule and (lambda x, *_: rule(x)))(summarise)
        return operation

    return register


@summary("sum(x: Real[]|MatrixReal) -> Real", narrowest_of(NATURAL, INTEGER, REAL_POS), least=0)
def total(x: Vector) -> float:
    """The sum of the elements.

    > sum([1, 2, 3])
    """
    return float(x.sum())


@summary("mean(x: Real[]) -> Real", _average_type)
def mean(x: Vector) -> float:
    """The arithmetic mean.

    > mean([1, 2, 6])
    """
    return total(x) / x.size


@summary("MatrixReal.min() -> Real")
@summary("min(x: Real[]|MatrixReal) -> Real", scalar_type)
def minimum(x: Vector) -> float:
    """The smallest element.

    > min([3, 1, 2])
    > diagonalMatrix(2).min()
    """
    return float(x.min())


@summary("MatrixReal.max() -> Real")
@summary("max(x: Real[]|MatrixReal) -> Real", scalar_type)
def maximum(x: Vector) -> float:
    """The largest element.

    > max([3, 1, 2])
    > diagonalMatrix(2).max()
    """
    return float(x.max())


@summary("var(x: Real[]) -> RealPos", least=2)
def variance(x: Vector) -> float:
    """The sample variance, which divides by n - 1.

    > var([1, 2, 6])
    """
    centre, squares = mean(x), 0.0
    for number in x:
        squares += (number - centre) ** 2
    return squares / (x.size - 1)


@summary("stdev(x: Real[]) -> RealPos", least=2)
def standard_deviation(x: Vector) -> float:
    """The square root of the sample variance.

    > stdev([1, 2, 6])
    """
    return maths.sqrt(variance(x))


@summary("quantile(x: Real[], k: Probability) -> Real", _average_type)
def quantile(x: Vector, k: float) -> float:
    """The element that lies nearest to the fraction k of the way through the sorted vector.

    > quantile(1:101, 0.25)
    """
    return float(np.sort(x)[min(max(int(k * (x.size - 1) + 0.5), 0), x.size - 1)])


@summary("median(x: Real[]) -> Real", _average_type)
def median(x: Vector) -> float:
    """The middle element, or the mean of the middle two.

    > median([1, 2, 6, 10])
    """
    ordered = np.sort(x)
    return float(ordered[x.size // 2] if x.size % 2 else (ordered[x.size // 2 - 1] + ordered[x.size // 2]) / 2)


@kernel("fnNumUniqueInVector(vector: Real[]) -> Natural")
def count_distinct(x: Vector) -> int:
    """The number of distinct values.

    > fnNumUniqueInVector([0.1, 0.5, 0.1])
    """
    ordered, count = np.sort(x), min(x.size, 1)
    for i in range(1, x.size):
        count += ordered[i] != ordered[i - 1]
    return count


def _rescale(out: Vector, x: Vector, target: float) -> None:
    present = mean(x)
    for i in range(x.size):
        out[i] = x[i] / present * target


@function("normalize(x: RealPos[], sum: RealPos = 1) -> RealPos[]", traceable=True)
def normalize(x: Any, target: Any) -> Any:
    """x, rescaled so that its mean is `sum`, which has that name in RevBayes too. simplex() makes the sum 1.

    > normalize([1, 2, 5])
    """
    if not isinstance(x, Slot) and not 0 < sum(x) < np.inf:
        raise RevError(f"cannot rescale numbers whose sum is {sum(x):g}")
    return array_step(shape_of(x), _rescale, x, target)


@function("Simplex|simplex(x: RealPos[]) -> Simplex", traceable=True)
def simplex(x: Any) -> Any:
    """Proportions that sum to 1, from a vector of weights.

    > simplex(rep(1, 4))
    """
    return normalize(x, 1 / max(size_of(x), 1))


@function("Simplex|simplex(...: RealPos) -> Simplex", traceable=True)
def simplex_of(weights: list[Any]) -> Any:
    """Proportions that sum to 1, from weights.

    > simplex(1, 1, 2)
    """
    return simplex(gather(weights))


@function("Simplex|simplex(x1: RealPos, x2: RealPos, ...: RealPos) -> Simplex", traceable=True)
def simplex_of_labelled(first: Any, second: Any, others: list[Any]) -> Any:
    """The same, with labels for the first two weights.

    > simplex(x1=1, x2=3)
    """
    return simplex_of([first, second, *others])


@function("posteriorPredictiveProbability(v: Real[], x: Real) -> Simplex")
def tail_fractions(values: list[float], x: float) -> Any:
    """The fractions of v that lie below x, at it, and above it.

    > posteriorPredictiveProbability([1.2, 3.4, 2.2, 0.7], 3)
    """
    return simplex([sum(v < x for v in values), sum(v == x for v in values), sum(v > x for v in values)])
