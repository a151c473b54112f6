"""The chances of one lineage, from the present backwards.

A lineage leaves a sample with probability S and none with probability E. Under constant rates S : E is x : z, where

    x' = w x + psi z,    z' = mu x - w z,    w = (lambda - mu + psi) / 2,

and a branch of the sampled tree has the density 1 / (x + z)^2 if x + z is 1 at its younger end. This system is
linear and its solution a sum of positive terms, so nothing cancels, not even at lambda = mu.
"""

import math
from typing import NamedTuple

from revpy.kernels.maths import exp, log, log1p, log_add, sqrt
from revpy.kernels.types import Vector


class Process(NamedTuple):
    """Interval k starts at age `times[k - 1]`, and the first at the present. One rate may stand for all intervals."""

    times: Vector  # ascending
    birth: Vector
    death: Vector
    sampling: Vector
    removal: Vector  # the probability that being sampled ends a lineage
    event_sampling: Vector  # at the present, and then perhaps at each time
    # These have a probability for each time, or are empty.
    event_removal: Vector  # if empty, that of the interval before the event
    bursts: Vector
    mass_extinctions: Vector


def in_interval(rates: Vector, interval: int) -> float:
    return float(rates[min(interval, rates.size - 1)])


def _chance(probabilities: Vector, index: int) -> float:
    return float(probabilities[index]) if 0 <= index < probabilities.size else 0.0


def events_at(process: Process, interval: int) -> tuple[float, float, float]:
    """The probabilities of sampling, of a burst and of mass extinction at the younger end of an interval."""
    burst, extinction = _chance(process.bursts, interval - 1), _chance(process.mass_extinctions, interval - 1)
    return _chance(process.event_sampling, interval), burst, extinction


def removal_at(process: Process, interval: int) -> float:
    if interval > 0 and process.event_removal.size:
        return float(process.event_removal[interval - 1])
    return in_interval(process.removal, interval)


def modes(birth: float, death: float, sampling: float) -> tuple[float, float]:
    """a + w and a - w, where the system's eigenvalues are a and -a. Their product is mu psi."""
    w, coupling = 0.5 * (birth - death + sampling), sqrt(death) * sqrt(sampling)
    larger = math.hypot(w, coupling) + abs(w)
    smaller = coupling * (coupling / larger) if larger > 0 else 0.0
    return (larger, smaller) if w >= 0 else (smaller, larger)


def decayed_span(rate: float, span: float) -> float:
    """The integral of exp(-rate t) over the span."""
    return -math.expm1(-rate * span) / rate if rate * span > 1e-17 else span


def flow(
    log_s: float, log_e: float, birth: float, death: float, sampling: float, span: float
) -> tuple[float, float, float]:
    """ln S, ln E and ln(x + z) a span further back, from ln x and ln z. It holds at any rates."""
    up, down = modes(birth, death, sampling)
    decay, h = (up + down) * span, decayed_span(up + down, span)
    left = exp(-decay)
    keep_s = log(left + h * up) if up > 0 else -decay
    keep_e = log(left + h * down) if down > 0 else -decay
    x = log_add(keep_s + log_s, log(h * sampling) + log_e) if sampling > 0 else keep_s + log_s
    z = log_add(keep_e + log_e, log(h * death) + log_s)
    size = log_add(x, z)
    return x - size, z - size, size + 0.5 * decay


def cross(log_s: float, log_e: float, sampled: float, burst: float, extinction: float) -> tuple[float, float, float]:
    """ln S and ln E just before an event of one kind, and the log factor of a branch that passes it unchanged."""
    if sampled > 0:
        passing = log1p(-sampled)
        return log_add(log_s, log(sampled) + log_e), log_e + passing, passing
    if burst > 0:
        e = exp(log_e)
        failing = log_add(log1p(-burst), log(burst) + log_e)
        return log_s + log1p(burst * e), log_e + failing, log_add(failing, log(burst) + log_e)
    passing = log1p(-extinction)
    return log_s + passing, log_add(log_e, log(extinction) + log_s), passing


def losses(out: Vector, death: Vector, sampling: Vector, removal: Vector) -> None:
    """The rates at which lineages end, whether by death or by removal."""
    for k in range(out.size):
        out[k] = in_interval(death, k) + in_interval(sampling, k) * in_interval(removal, k)


def event_losses(out: Vector, process: Process) -> None:
    """The same for the events, of which no two fall together."""
    for k in range(out.size):
        sampled, _, extinction = events_at(process, k + 1)
        out[k] = extinction + sampled * removal_at(process, k + 1)
