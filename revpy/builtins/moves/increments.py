"""The random steps that several moves share."""

import math
from typing import Any

from revpy.kernels.maths import lgamma, log, log1p, random_index
from revpy.kernels.types import Rng, Vector

# Options of Tuning. Beyond these limits a proposal is as wide as it can usefully be.
CONCENTRATION: dict[str, Any] = {"direction": -1, "lowest": 1e-3}
MULTIPLIER: dict[str, Any] = {"highest": 100}

_HUMP = 0.95  # Yang and Rodríguez (2013)
HUMP_WIDTH = math.sqrt(1 - _HUMP**2)


def window(rng: Rng, width: float) -> float:
    return width * (rng.random() - 0.5)


def random_sign(rng: Rng) -> float:
    return 1.0 if rng.random() < 0.5 else -1.0


def hump(rng: Rng) -> float:
    return _HUMP * random_sign(rng)


def bactrian(rng: Rng) -> float:
    """A step of variance 1 from two humps, which wastes few proposals on going nowhere."""
    return hump(rng) + HUMP_WIDTH * rng.standard_normal()


def random_pair(rng: Rng, count: int) -> tuple[int, int]:
    """Two indices, which differ unless there is only one."""
    first, second = random_index(rng, count), random_index(rng, count - 1)
    return first, (first + 1 + second) % count


def rests(rng: Rng) -> bool:
    """Whether a switch between two states sits this turn out.

    If it never did, equally probable states would alternate, and every second generation would show the same one.
    """
    return rng.random() < 0.05


def _log_rising(b: float, a: float) -> float:
    """ln Gamma(b + a) - ln Gamma(b). For a large b that difference would lose every digit, so it is Stirling's."""
    if b < 1e4:
        return lgamma(b + a) - lgamma(b)
    return (b - 0.5) * log1p(a / b) + a * (log(b + a) - 1) - a / (12 * b * (b + a))


def _log_beta_step(start: float, end: float, alpha: float) -> float:
    return _log_rising(1 + alpha / start, 1 + alpha) - alpha * (log1p(1 / end) + log1p(end) / start)


def beta_step(rng: Rng, odds: float, alpha: float) -> tuple[float, float]:
    """Redraw a proportion p from the beta distribution with first shape 1 + alpha whose mode is p.

    It goes in and out as the odds p / (1 - p), which are precise at both ends. The log Hastings ratio, for p,
    comes second.
    """
    new = rng.standard_gamma(1 + alpha) / rng.standard_gamma(1 + alpha / odds)
    return new, _log_beta_step(new, odds, alpha) - _log_beta_step(odds, new, alpha)


def dirichlet_step(rng: Rng, old: Vector, new: Vector, alpha: float, offset: float, last_offset: float) -> float:
    """Fill `new` from the Dirichlet distribution with shapes alpha old + offset. Returns the log Hastings ratio."""
    total, ratio, last = 0.0, 0.0, old.size - 1
    for i in range(old.size):
        new[i] = rng.standard_gamma(alpha * old[i] + (offset if i < last else last_offset))
        total += new[i]
    for i in range(old.size):
        new[i] /= total
        if not new[i] > 0:  # a small shape underflows
            return -math.inf
        own = offset if i < last else last_offset
        forth, back = alpha * old[i] + own, alpha * new[i] + own
        ratio += (back - 1) * log(old[i]) - lgamma(back) - (forth - 1) * log(new[i]) + lgamma(forth)
    return ratio
