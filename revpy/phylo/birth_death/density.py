"""The density of a sampled tree, in one sweep from the present to the start of the process.

The sweep carries x and z (see `process`) from each node or change of rates to the next. Nearly all steps are
short, and cost a few multiplications; the others go through logarithms, which neither overflow nor underflow.
"""

import math

from revpy.kernels.maths import LN_2, exp, log, log_add
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.birth_death.nodes import AGE, ANCESTORS, SPLITS, TIPS
from revpy.phylo.birth_death.process import Process, cross, events_at, flow, in_interval, removal_at, short_flow

DENSITY, SURVIVAL = range(2)
_FAINT = 1e-150  # x or z below this is handled by its logarithm
_LOG_FAINT = math.log(_FAINT)
_LARGE = 1e30


def _times(count: float, term: float) -> float:
    return count * term if count else 0.0


def _logs(x: float, z: float, faint: float) -> tuple[float, float]:
    if faint == -math.inf:
        return log(x), log(z)
    return (faint, log(z)) if x < z else (log(x), faint)


def _plain(log_x: float, log_z: float) -> tuple[float, float, float]:
    """x, z, and the logarithm of the one that is faint, or else minus infinity."""
    least = min(log_x, log_z)
    return exp(log_x), exp(log_z), least if least < _LOG_FAINT else -math.inf


def _multiply(total: float, product: float, factor: float, count: float) -> tuple[float, float]:
    """Factors wait in `product`, so that many share a logarithm."""
    if count != 1:
        return total + count * log(factor), product
    if 1e-200 < product * factor < 1e200:
        return total, product * factor
    return total + log(product) + log(factor), 1.0


def _log_tip(log_size: float, log_z: float, removal: float) -> float:
    """Of a sample that is removed or leaves no other: x + z times its probability."""
    return log_add(log(removal) + log_size, log(1 - removal) + log_z)


def sweep(out: Vector, process: Process, counts: Matrix, start: float) -> None:
    """The log DENSITY of an oriented tree with these counts, and that of the SURVIVAL of a lineage from `start`.

    To survive is to leave any sample. A node at the age of a change has the rates of the older interval.
    """
    out[DENSITY], out[SURVIVAL] = -math.inf, 0.0
    x, z, faint = 0.0, 1.0, -math.inf
    total, product, lineages, age, row = 0.0, 1.0, 0.0, 0.0, 0
    sampled_row = burst_row = -1  # the last rows whose samples, and whose splits, were made by an event
    for k in range(process.times.size + 1):
        birth, death = in_interval(process.birth, k), in_interval(process.death, k)
        sampling, removal = in_interval(process.sampling, k), in_interval(process.removal, k)
        if not (birth >= 0 and death >= 0 and sampling >= 0):
            return
        w = 0.5 * (birth - death + sampling)
        is_last = k == process.times.size or process.times[k] >= start
        end = start if is_last else float(process.times[k])
        sampled, burst, extinction = events_at(process, k)
        if sampled + burst + extinction != 0:
            if sampled * burst + (sampled + burst) * extinction != 0 or not 0 < sampled + burst + extinction <= 1:
                return
            log_x, log_z = _logs(x, z, faint)
            log_size = log(x + z)
            log_s, log_e, passing = cross(log_x - log_size, log_z - log_size, sampled, burst, extinction)
            total -= 2 * lineages * log_size
            unchanged = lineages
            if counts[row, AGE] == age and sampled > 0 and row != sampled_row:
                sampled_row, tips, ancestors = row, counts[row, TIPS], counts[row, ANCESTORS]
                removed = removal_at(process, k)
                total += _times(tips, log(sampled) + _log_tip(0.0, log_z - log_size, removed))
                total += _times(ancestors, log(sampled * (1 - removed)))
                unchanged, lineages = lineages - ancestors, lineages + tips
            elif counts[row, AGE] == age and burst > 0 and row != burst_row:
                burst_row, splits = row, counts[row, SPLITS]
                total += splits * log(burst)
                unchanged, lineages = lineages - 2 * splits, lineages - splits
            total += _times(unchanged, passing)
            x, z, faint = _plain(log_s, log_e)
        while True:
            at_node = counts[row, AGE] < end or (is_last and counts[row, AGE] == end)
            target = float(counts[row, AGE]) if at_node else end
            span, age = target - age, target
            is_plain = (min(x, z) > _FAINT or (min(x, z) == 0 and faint == -math.inf)) and 1 / _LARGE < x + z < _LARGE
            if is_plain and (w * w + death * sampling) * span * span < 1:
                x, z = short_flow(x, z, w, death, sampling, span)
            else:
                log_x, log_z = _logs(x, z, faint)
                log_s, log_e, log_size = flow(log_x, log_z, birth, death, sampling, span)
                total -= 2 * lineages * log_size
                x, z, faint = _plain(log_s, log_e)
            if not at_node:
                break
            size, tips, ancestors, splits = x + z, counts[row, TIPS], counts[row, ANCESTORS], counts[row, SPLITS]
            if splits and row != burst_row:
                total, product = _multiply(total, product, birth / (size * size), splits)
                lineages -= splits
            if tips + ancestors and row != sampled_row:
                if tips and faint > -math.inf:
                    total += tips * (log(sampling * size) + _log_tip(log(size), _logs(x, z, faint)[1], removal))
                elif tips:
                    total, product = _multiply(total, product, sampling * size * (z + removal * x), tips)
                if ancestors:
                    total, product = _multiply(total, product, sampling * (1 - removal), ancestors)
                lineages += tips
            row += 1
        if is_last:
            break
    if counts[row, AGE] == math.inf:
        log_size = log(x + z)
        out[DENSITY] = total + log(product) - 2 * lineages * log_size
        out[SURVIVAL] = _logs(x, z, faint)[0] - log_size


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
    return float(swept[DENSITY] + other_terms - _times(survivors, given[SURVIVAL]))
