"""The chances of a number of living species, and of species that the tree lacks.

Without fossils or events, let R(t) be the integral of lambda - mu from the present, and W(t) that of rho lambda exp(R).
A lineage of age t leaves exactly one tip with probability rho exp(R) / (1 + W)^2. If it leaves any, it leaves more
than one with probability u = W / (1 + W).
"""

import math
from typing import Any

import numpy as np

from revpy.kernels.maths import exp, log, log_add
from revpy.kernels.operands import size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.birth_death.process import Process, decayed_span, in_interval

# Columns of a growth table. It has a row for the younger end of each interval, and a last one for the start of the
# process. W at rho = 1 is SCALED_W x exp(PEAK), and PEAK is the highest R so far.
AGE, R, PEAK, SCALED_W, BIRTH, NET = range(6)


def _grown(table: Matrix, k: int, span: float) -> tuple[float, float, float]:
    """R, PEAK and SCALED_W a span into interval k."""
    before, peak, w, net = table[k, R], table[k, PEAK], table[k, SCALED_W], table[k, NET]
    after, gain = before + net * span, table[k, BIRTH] * decayed_span(abs(net), span)
    if after > peak:
        return after, after, w * exp(peak - after) + gain
    return after, peak, w + gain * exp(max(before, after) - peak)


def _fill_growth(out: Matrix, times: Vector, birth: Vector, death: Vector, start: float) -> None:
    out[0, AGE] = out[0, R] = out[0, PEAK] = out[0, SCALED_W] = 0.0
    for k in range(times.size + 1):
        out[k, BIRTH], out[k, NET] = in_interval(birth, k), in_interval(birth, k) - in_interval(death, k)
        out[k + 1, AGE] = min(start, times[k]) if k < times.size else start
        out[k + 1, R], out[k + 1, PEAK], out[k + 1, SCALED_W] = _grown(out, k, out[k + 1, AGE] - out[k, AGE])


def growth(process: Process, start: Any) -> Any:
    """The table that the other functions read."""
    return array_step((size_of(process.times) + 2, 6), _fill_growth, process.times, process.birth, process.death, start)


def _log_u(table: Matrix, age: float) -> float:
    """At rho = 1."""
    k = 0
    while k + 2 < table.shape[0] and table[k + 1, AGE] < age:
        k += 1
    _, peak, w = _grown(table, k, age - table[k, AGE])
    return -log_add(0.0, -peak - log(w))


def given_tip_count(table: Matrix, rho: Vector, count: int) -> float:
    """Minus the log probability that the root's two lineages both leave tips, and so many in all."""
    log_w = log(rho[0]) + table[-1, PEAK] + log(table[-1, SCALED_W])
    log_one = log(rho[0]) + table[-1, R] - 2 * log_add(0.0, log_w)
    return float(-log(count - 1) - 2 * log_one + ((count - 2) * log_add(0.0, -log_w) if count > 2 else 0.0))


def species_count(tip_count: int, fraction: float) -> float:
    """The number of species of which the tips are this fraction."""
    return float(np.floor(tip_count / fraction + 0.5)) if 0 < fraction <= 1 else math.inf


def diversified(table: Matrix, youngest_split: float, tip_count: int, fraction: float) -> float:
    """The log probability that every missing species split off after the youngest split of the tree."""
    missing = species_count(tip_count, fraction) - tip_count
    if missing == math.inf:
        return -math.inf
    return missing * (_log_u(table, youngest_split) - _log_u(table, table[-1, AGE])) if missing else 0.0


def from_clades(table: Matrix, crown_ages: Vector, missing: Vector) -> float:
    total = 0.0
    for clade in range(missing.size):
        total += missing[clade] * _log_u(table, crown_ages[clade])
    return total
