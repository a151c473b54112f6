"""The ages of coalescences, drawn by inverting each piece's intensity."""

import math
from collections.abc import Sequence

from revpy.kernels.maths import exp, log1p
from revpy.kernels.types import Rng
from revpy.phylo.coalescent.demography import Curve, Demography, curve_of, intensity, log_height


def _wait(curve: Curve, now: float, wanted: float) -> float:
    """The time in which the curve's intensity reaches `wanted`. That of a growing exponential may never."""
    if curve.slope == 0:
        return wanted
    height = exp(log_height(curve, now))
    if not curve.is_exponential:
        return height * math.expm1(min(curve.slope * wanted, 700)) / curve.slope
    used = curve.slope * wanted * height
    return -log1p(-used) / curve.slope if used < 1 else math.inf


def coalescence_ages(
    rng: Rng, tip_ages: Sequence[float], demography: Demography, last_events: Sequence[int] = ()
) -> list[float] | None:
    """None if the lineages never meet, or the demography is impossible.

    A piece lasts until its end, or until the number of coalescences reaches its entry in `last_events`.
    """
    ends, levels, curves = demography
    waiting, lineages, now, piece = sorted(tip_ages, reverse=True), 0, 0.0, 0
    ages: list[float] = []
    while waiting or lineages > 1:
        end = ends[piece] if piece < len(ends) else math.inf
        if now >= end or (piece < len(last_events) and len(ages) >= last_events[piece]):
            piece += 1
            continue
        until, curve, level = min(end, waiting[-1] if waiting else math.inf), curve_of(curves, piece), levels[piece]
        age = math.inf
        if lineages > 1:
            if not 0 < level < math.inf or intensity(curve, now, now) != 0:
                return None
            age = now + _wait(curve, now, rng.standard_exponential() * level / math.comb(lineages, 2))
        now = float(min(age, until))
        if not now < math.inf:
            return None
        if age < until:
            ages.append(now)
            lineages -= 1
        elif waiting and now == waiting[-1]:
            waiting.pop()
            lineages += 1
    return ages
