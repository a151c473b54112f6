"""Where a tree's splits fall in time.

Given the lineages, they have a density in proportion to lambda(t) D(t), where D(t) is the density of a branch from
age t to the present. Its integral from the present is u(t).
"""

import math
from typing import Any

from revpy.kernels.maths import log, log_add
from revpy.kernels.operands import size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix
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
    log_d, last = 0.0, process.times.size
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
    """The table of these. It leaves out the splits that bursts make."""
    return array_step((size_of(process.times) + 2, 7), _fill_profile, process, start)
