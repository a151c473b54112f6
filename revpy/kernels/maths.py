"""Elementary and special functions for kernels.

Python's `math` raises where compiled code gives an infinity or NaN; these give the latter in both.
"""

import importlib
import math
from collections.abc import Callable

import numpy as np

from revpy.kernels.types import Rng, Vector, compiled_as

LN_2 = math.log(2)
LN_PI = math.log(math.pi)
LN_2PI = math.log(2 * math.pi)
_LARGEST_DECAY = 598.0  # what is left can be multiplied without a slow underflow


@compiled_as(lambda x: math.log(x))
def log(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf if x == 0 else math.nan


@compiled_as(lambda x: math.log1p(x))
def log1p(x: float) -> float:
    return math.log1p(x) if x > -1 else -math.inf if x == -1 else math.nan


@compiled_as(lambda x: math.exp(x))
def exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


@compiled_as(lambda x: math.sqrt(x))
def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


@compiled_as(lambda x: math.lgamma(x))
def lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


@compiled_as(lambda a, b: a / b)
def divide(a: float, b: float) -> float:
    return a / b if b != 0 else a * math.copysign(math.inf, b)


@compiled_as(lambda base, exponent: math.pow(base, exponent))
def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        with np.errstate(all="ignore"):
            return float(np.power(float(base), float(exponent)))


def mantissa(x: float) -> float:
    """|x| with its exponent set to 0, so in [1, 2). Unlike frexp, a loop of these vectorises."""
    return float(np.int64(np.float64(x).view(np.int64) & ((1 << 52) - 1) | 1023 << 52).view(np.float64))


def _decay_by_series(x: float) -> tuple[float, float]:
    """exp(-x) is a power of 2 times exp(r), for a small r. The terms are grouped so that few wait for each other."""
    x = _LARGEST_DECAY if x > _LARGEST_DECAY else x
    halvings = np.floor(x * (1 / LN_2) + 0.5)
    r = halvings * LN_2 - x
    q, fourth = r * r, (r * r) * (r * r)
    low = r + q * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + q * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + q * (1 / 3628800 + r * (1 / 39916800))
    growth = low + fourth * (middle + fourth * (high + fourth * (1 / 479001600 + r * (1 / 6227020800))))
    scale = np.int64(np.float64(2.0**52 + 1023 - halvings).view(np.int64) << 52).view(np.float64)
    return float(scale + scale * growth), float(min(1 - scale, 1.0) - scale * growth)  # `min` keeps this order of sums


@compiled_as(_decay_by_series)
def decay(x: float) -> tuple[float, float]:
    """exp(-x), but never below 1e-260, and 1 - exp(-x), for x of 0 or more. A loop of these vectorises."""
    return math.exp(-min(x, _LARGEST_DECAY)), -math.expm1(-x)


def xlogy(x: float, y: float) -> float:
    """x ln y, and 0 when x is 0."""
    return 0.0 if x == 0 else x * log(y)


def log_add(a: float, b: float) -> float:
    """ln(exp(a) + exp(b))."""
    larger, smaller = (a, b) if a > b else (b, a)
    if smaller == -math.inf:
        return larger
    return larger + (log1p(exp(smaller - larger)) if a != b else LN_2)


def log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def random_index(rng: Rng, count: int) -> int:
    """Uniform on 0..count-1. Generator.integers is slow to compile and to call."""
    return int(rng.random() * count)


def random_seed(rng: Rng) -> float:
    """A whole number that a float holds exactly, to start another generator from."""
    return rng.random() * 2.0**53


def random_category(rng: Rng, weights: Vector) -> int:
    """An index from 0, with probability in proportion to its weight."""
    left, chosen = rng.random() * weights.sum(), 0
    for index in range(weights.size):
        if weights[index] > 0 and left >= 0:
            left, chosen = left - weights[index], index
    return chosen


def scipy_special(name: str) -> Callable[..., float]:
    """The function of that name in scipy.special, on floats, for use in kernels."""

    def function(*arguments: float) -> float:
        return float(getattr(importlib.import_module("scipy.special"), name)(*arguments))

    function.__dict__["special"] = name
    return function
