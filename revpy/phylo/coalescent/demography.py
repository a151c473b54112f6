"""The density of a genealogy in a population whose size changes piece by piece.

Within a piece the size is a level times a curve. The tree meets the curves in one step, which tallies each piece, and
the tallies meet the levels in another. So a change of a constant piece's size does not walk the tree.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.maths import exp, log, log1p
from revpy.kernels.operands import size_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Matrix, Vector

# Columns of `curves`. At age t, a curve is 1 + slope (t - origin), or if IS_EXPONENTIAL exp(slope (t - origin)).
IS_EXPONENTIAL, ORIGIN, SLOPE = range(3)
# Columns of the tallies: the coalescences, the integral of pairs / curve, and the sum of ln curve at the coalescences.
COALESCENCES, EXPOSURE, LOG_CURVES = range(3)


class Demography(NamedTuple):
    ends: Vector  # the age at which each piece but the last ends, in order. Pieces after an infinite end are unused.
    levels: Vector
    curves: Matrix  # a row for each piece, or none if all are constant


class Curve(NamedTuple):
    is_exponential: bool
    origin: float
    slope: float


def curve_of(curves: Matrix, piece: int) -> Curve:
    if not curves.size:
        return Curve(False, 0.0, 0.0)
    return Curve(curves[piece, IS_EXPONENTIAL] != 0, curves[piece, ORIGIN], curves[piece, SLOPE])


def log_height(curve: Curve, age: float) -> float:
    rise = curve.slope * (age - curve.origin)
    return rise if curve.is_exponential else log1p(rise)


def intensity(curve: Curve, young: float, old: float) -> float:
    """The integral of 1 / curve. It is infinite if a line is not above 0 all the way."""
    if curve.slope == 0:
        return old - young
    rise = curve.slope * (old - young)
    if curve.is_exponential:  # from the end at which the population is smaller, so that nothing overflows needlessly
        return exp(-log_height(curve, young if rise > 0 else old)) * -math.expm1(-abs(rise)) / abs(curve.slope)
    height = 1 + curve.slope * (young - curve.origin)
    return log1p(rise / height) / curve.slope if height > 0 and height + rise > 0 else math.inf


def _exposure(curve: Curve, lineages: int, young: float, old: float) -> float:
    if curve.slope == 0:
        return lineages * (lineages - 1) / 2 * (old - young)
    return lineages * (lineages - 1) / 2 * intensity(curve, young, old) if lineages > 1 and old > young else 0.0


def tally(out: Matrix, ages: Vector, ends: Vector, curves: Matrix) -> None:
    """`ages` are sorted. A coalescence at the very end of a piece belongs to that piece.

    An impossible piece has an infinite exposure even beyond the root, or trees would grow short to avoid it.
    """
    tips = (ages.size + 1) // 2
    tip = tips if ages[tips - 1] == 0 else 0  # most often all the samples are of the present
    splits, split, start, now = ages[tips:], 0, 0.0, 0.0
    for piece in range(out.shape[0]):
        end, curve = ends[piece] if piece < ends.size else math.inf, curve_of(curves, piece)
        first_split, exposure, log_curves = split, 0.0, 0.0
        while split < splits.size and end >= start:
            sampled = ages[tip] if tip < tips else math.inf
            for age in splits[split:]:
                if not (age <= end and age < sampled):
                    break
                exposure += _exposure(curve, tip - split, now, age)
                now, split = age, split + 1
                if curve.slope != 0:
                    log_curves += log_height(curve, now)
            if split < splits.size:
                exposure += _exposure(curve, tip - split, now, min(sampled, end))
                now = min(sampled, end)
            if tip == tips or not sampled <= end:
                break
            tip += 1
        out[piece, COALESCENCES], out[piece, LOG_CURVES] = split - first_split, log_curves
        out[piece, EXPOSURE] = exposure if end >= start and not math.isnan(curve.slope) else math.inf
        start = end


def density_of_tallies(tallies: Matrix, levels: Vector) -> float:
    result = 0.0
    for piece in range(levels.size):
        coalescences, exposure, level = tallies[piece, COALESCENCES], tallies[piece, EXPOSURE], levels[piece]
        if coalescences or exposure:
            if not (0 < level < math.inf and exposure < math.inf):
                return -math.inf
            result -= exposure / level + (coalescences * log(level) + tallies[piece, LOG_CURVES] if coalescences else 0)
    return result


def log_density(ages: Any, demography: Demography) -> Any:
    """Of a tree with these `sorted_ages`."""
    ends, levels, curves = demography
    return scalar_step(density_of_tallies, array_step((size_of(levels), 3), tally, ages, ends, curves), levels)
