"""The density of a sampled tree, in one sweep from the present to the start of the process.

The sweep carries x and z (see `process`) from each stop, which is a node or a change of rates, to the next. Nearly all
steps are short and cost a few multiplications. The others go through logarithms, which neither overflow nor underflow.
"""

import math
from typing import Any

from revpy.kernels.maths import LN_2, exp, log, log_add
from revpy.kernels.operands import Scratch, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.birth_death.nodes import ANCESTORS, SPLITS, TIPS
from revpy.phylo.birth_death.process import Process, cross, events_at, flow, removal_at
from revpy.phylo.birth_death.stops import EMPTY, INTERVAL, IS_CHANGE, SPAN, SPECIAL, Stops, stops_of

DENSITY, SURVIVAL = range(2)
# A short step raises x + z by a factor of 41 at most, and shrinks neither x nor z by more than e. So a stride that
# starts with both above the least stays within the range of floats.
_LEAST_LOG, _LONGEST_STRIDE = -400.0, 64
_MOST_CANCELLATION = 1e10  # of log terms whose difference is to keep six decimals


def _times(count: float, term: float) -> float:
    return count * term if count else 0.0


def _short_steps(series: Matrix, stops: Stops) -> None:
    """cosh(a span) and sinh(a span) / a from each stop, by their series. The first is 0 where the step is not short."""
    spans, births, deaths, samplings = stops.table[SPAN], stops.birth, stops.death, stops.sampling
    coshes, sinhs = series[0], series[1]
    for stop in range(spans.size):
        span, birth, death, sampling = spans[stop], births[stop], deaths[stop], samplings[stop]
        w = 0.5 * (birth - death + sampling) * span
        q = w * w + (death * span) * (sampling * span)
        is_short = (q < 1) & ((death + sampling) * span < 32) & (birth >= 0) & (death >= 0) & (sampling >= 0)
        q = q if is_short else 0.0
        cosh = 1 / 40320 + q * (1 / 3628800 + q * (1 / 479001600 + q * (1 / 87178291200 + q * 4.79e-14)))
        sinh = 1 / 362880 + q * (1 / 39916800 + q * (1 / 6227020800 + q * (7.6472e-13 + q * 2.82e-15)))
        coshes[stop] = 1 + q * (1 / 2 + q * (1 / 24 + q * (1 / 720 + q * cosh))) if is_short else 0.0
        sinhs[stop] = span * (1 + q * (1 / 6 + q * (1 / 120 + q * (1 / 5040 + q * sinh))))


def _short_step(stops: Stops, series: Matrix, stop: int, x: float, z: float) -> tuple[float, float]:
    cosh, sinh, death, sampling = series[0, stop], series[1, stop], stops.death[stop], stops.sampling[stop]
    w = 0.5 * (stops.birth[stop] - death + sampling)
    return (cosh + sinh * w) * x + sinh * sampling * z, (cosh - sinh * w) * z + sinh * death * x


def _stride(
    stops: Stops, series: Matrix, first: int, x: float, z: float, lineages: float
) -> tuple[int, float, float, float, float]:
    """Go on while plain arithmetic will do. Returns the next stop, x, z, the lineages, and the nodes' factors."""
    stop, product, divisor = max(0, first), 1.0, 1.0
    for _ in range(_LONGEST_STRIDE):
        kind, birth, sampling = stops.kinds[stop], stops.birth[stop], stops.sampling[stop]
        if kind == SPECIAL or not series[0, stop] > 0:
            break
        if kind != EMPTY:
            if kind == SPLITS:
                above, below, change = product * birth, divisor * (x + z) * (x + z), -1.0
            elif kind == TIPS:
                above, below, change = product * sampling * (x + z) * (z + stops.removal[stop] * x), divisor, 1.0
            else:
                above, below, change = product * sampling * (1 - stops.removal[stop]), divisor, 0.0
            if not (min(above, below) > 1e-150 and max(above, below) < 1e150):
                break
            product, divisor, lineages = above, below, lineages + change
        x, z = _short_step(stops, series, stop, x, z)
        stop += 1
    return stop, x, z, lineages, product / divisor


def log_tip(log_e: float, removal: float) -> float:
    """The log probability that a sampled lineage is removed or leaves no other sample."""
    return log_add(log(removal), log(1 - removal) + log_e) if removal else log_e


def _pass_stop(
    process: Process, stops: Stops, stop: int, log_s: float, log_e: float, lineages: float
) -> tuple[float, float, float]:
    """The log factor of the event and the nodes at a stop, and ln S and ln E just beyond it."""
    table = stops.table
    k, tips, ancestors, splits = (
        int(table[INTERVAL, stop]),
        table[TIPS, stop],
        table[ANCESTORS, stop],
        table[SPLITS, stop],
    )
    sampled, burst, extinction = events_at(process, k) if table[IS_CHANGE, stop] else (0.0, 0.0, 0.0)
    total, younger_e, chance = 0.0, log_e, sampled + burst + extinction
    if chance != 0:
        if not 0 < chance <= 1 or sampled * burst + (sampled + burst) * extinction != 0:
            return -math.inf, log_s, log_e
        log_s, log_e, passing = cross(log_s, log_e, sampled, burst, extinction)
        total = _times(lineages - (ancestors if sampled else 2 * splits if burst else 0.0), passing)
    if splits:
        total += splits * log(burst if burst else stops.birth[stop])
    if tips + ancestors:
        removal = removal_at(process, k) if sampled else stops.removal[stop]
        total += (tips + ancestors) * log(sampled if sampled else stops.sampling[stop])
        total += _times(tips, log_tip(younger_e if sampled else log_e, removal)) + _times(ancestors, log(1 - removal))
    return total, log_s, log_e


def _sweep(out: Vector, process: Process, stops: Stops, series: Matrix) -> None:
    out[DENSITY], out[SURVIVAL] = -math.inf, 0.0
    _short_steps(series, stops)
    log_s, log_e, total, lineages, stop = -math.inf, 0.0, 0.0, 0.0, 0
    while stops.table[SPAN, stop] >= 0:
        birth, death, sampling = float(stops.birth[stop]), float(stops.death[stop]), float(stops.sampling[stop])
        factor, log_s, log_e = _pass_stop(process, stops, stop, log_s, log_e, lineages)
        if factor == -math.inf or not (min(birth, death, sampling) >= 0 and birth + death + sampling < 1e300):
            return
        lineages += stops.table[TIPS, stop] - stops.table[SPLITS, stop]
        total, (x, z) = total + factor, _short_step(stops, series, stop, exp(log_s), exp(log_e))
        is_short, span, stop = series[0, stop] > 0, float(stops.table[SPAN, stop]), stop + 1
        if not (is_short and min(x, z) > exp(_LEAST_LOG)):
            log_s, log_e, log_size = flow(log_s, log_e, birth, death, sampling, span)
            total -= 2 * lineages * log_size
            if stops.kinds[stop] == SPECIAL or series[0, stop] == 0 or -math.inf < min(log_s, log_e) < _LEAST_LOG:
                continue
            x, z = exp(log_s), exp(log_e)
        is_plain = True
        while is_plain:
            first = stop
            stop, x, z, lineages, product = _stride(stops, series, first, x, z, lineages)
            total += log(product) - 2 * lineages * log(x + z)
            x, z = x / (x + z), z / (x + z)
            is_plain = stop > first and stops.kinds[stop] != SPECIAL and not 0 < min(x, z) < exp(_LEAST_LOG)
        log_s, log_e = log(x), log(z)
    if stop:
        out[DENSITY], out[SURVIVAL] = total, log_s


def sweep(process: Process, counts: Any, start: Any) -> Any:
    """The log DENSITY of an oriented tree, and the log chance of SURVIVAL: that a first lineage leaves a sample."""
    stops = stops_of(process, counts, start)
    return array_step((2,), _sweep, process, stops, Scratch((2, size_of(stops.kinds))))


def log_labellings(tip_count: int, counts: Matrix) -> float:
    """The factor that turns the density of an oriented tree without names into that of a named tree."""
    ancestors = 0.0
    for row in range(counts.shape[0]):
        ancestors += counts[row, ANCESTORS]
    return (tip_count - ancestors - 1) * LN_2 - math.lgamma(tip_count + 1)


def conditioned(swept: Vector, given: Vector, survivors: int, terms: Vector) -> float:
    """The log density, given that each of so many lineages survives as in a second sweep, plus other terms."""
    other_terms = 0.0
    for term in terms:
        other_terms = other_terms + term if term != -math.inf and other_terms != -math.inf else -math.inf
    if swept[DENSITY] == -math.inf or other_terms == -math.inf or (survivors and given[SURVIVAL] == -math.inf):
        return -math.inf
    result = float(swept[DENSITY] + other_terms - _times(survivors, given[SURVIVAL]))
    # At absurd rates the condition cancels the density, and what is left may be mere rounding.
    return math.nan if abs(swept[DENSITY]) > _MOST_CANCELLATION * max(1.0, 1e-3 * abs(result)) else result
