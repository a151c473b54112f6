"""The random steps that several moves share."""

from revpy.kernels.maths import lgamma, log, log1p
from revpy.kernels.types import Rng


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
