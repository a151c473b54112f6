"""The ages of the splits in a tree of living tips.

Given their number, they are independent, with density in proportion to lambda(t) D(t), where D(t) is the density
of a branch from age t to the present. Its integral u(t) gives the chance of a number of tips, and of missing species.
"""

import math
from typing import Any

import numpy as np

from revpy.kernels.maths import log, log_add
from revpy.kernels.operands import size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.birth_death.process import Process, cross, decayed_span, events_at, flow, in_interval, modes

# Columns of a profile. It has a row for the younger end of each interval, and a last one for the start of the
# process. t into an interval, u has grown by lambda D / (1 / H + kappa), where H = (exp(rate t) - 1) / rate.
AGE, LOG_D, LOG_U, LOG_BIRTH, RATE, LOG_KAPPA, LOG_E = range(7)


def log_h(rate: float, span: float) -> float:
    return rate * span + log(decayed_span(rate, span))


def log_gain(table: Matrix, k: int, span: float) -> float:
    """The log of what u gains over a span from the younger end of interval k."""
    return float(table[k, LOG_BIRTH] + table[k, LOG_D] - log_add(-log_h(table[k, RATE], span), table[k, LOG_KAPPA]))


def _fill_profile(out: Matrix, process: Process, start: float) -> None:
    log_s, log_e, log_u, age = -math.inf, 0.0, -math.inf, 0.0
    log_d = log(process.event_sampling[0]) if process.event_sampling[0] > 0 else 0.0
    last = process.times.size
    for k in range(last + 1):
        sampled, burst, extinction = events_at(process, k)
        if age < start and sampled + burst + extinction > 0:
            log_s, log_e, passing = cross(log_s, log_e, sampled, burst, extinction)
            log_d += passing if k else 0.0
        birth, death = in_interval(process.birth, k), in_interval(process.death, k)
        sampling = in_interval(process.sampling, k)
        up, down = modes(birth, death, sampling)
        out[k, AGE], out[k, LOG_D], out[k, LOG_U] = age, log_d, log_u
        out[k, LOG_BIRTH], out[k, RATE], out[k, LOG_E] = log(birth), up + down, log_e
        out[k, LOG_KAPPA] = log_add(log(up + death) + log_s, log(down + sampling) + log_e)
        end = start if k == last else min(start, float(process.times[k]))
        log_u = log_add(log_u, log_gain(out, k, end - age))
        log_s, log_e, log_size = flow(log_s, log_e, birth, death, sampling, end - age)
        log_d, age = log_d - 2 * log_size, end
    out[last + 1, AGE], out[last + 1, LOG_D], out[last + 1, LOG_U] = start, log_d, log_u


def profile(process: Process, start: Any) -> Any:
    """The table that the other functions read. It leaves out the splits that bursts make."""
    return array_step((size_of(process.times) + 2, 7), _fill_profile, process, start)


def log_u_at(table: Matrix, age: float) -> float:
    k = 0
    while k + 2 < table.shape[0] and table[k + 1, AGE] < age:
        k += 1
    return log_add(table[k, LOG_U], log_gain(table, k, age - table[k, AGE]))


def given_tip_count(table: Matrix, count: int) -> float:
    """Minus the log probability that the root's two lineages both leave tips, and so many in all."""
    return float(-log(count - 1) - 2 * table[-1, LOG_D] - ((count - 2) * table[-1, LOG_U] if count > 2 else 0.0))


def species_count(tip_count: int, fraction: float) -> float:
    """The number of species of which the tips are this fraction."""
    return float(np.floor(tip_count / fraction + 0.5)) if 0 < fraction <= 1 else math.inf


def diversified(table: Matrix, youngest_split: float, tip_count: int, fraction: float) -> float:
    """The log probability that every missing species split off after the youngest split of the tree."""
    missing = species_count(tip_count, fraction) - tip_count
    if missing == math.inf:
        return -math.inf
    return float(missing * (log_u_at(table, youngest_split) - table[-1, LOG_U])) if missing else 0.0


def missing_from_clades(table: Matrix, crown_ages: Vector, missing: Vector) -> float:
    total = 0.0
    for clade in range(missing.size):
        total += missing[clade] * log_u_at(table, crown_ages[clade])
    return total
