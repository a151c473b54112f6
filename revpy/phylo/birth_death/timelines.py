"""Put parameters that change at their own times, in any order, on one ascending timeline."""

import math

from revpy.kernels.types import Vector


def merge(out: Vector, earlier: Vector, times: Vector) -> None:
    """Ascending times with more of them added. A time that is repeated makes an interval of length 0."""
    for i in range(out.size):
        time, place = earlier[i] if i < earlier.size else max(0.0, times[i - earlier.size]), i
        while place and out[place - 1] > time:
            out[place] = out[place - 1]
            place -= 1
        out[place] = time


def first(out: Vector, values: Vector) -> None:
    out[0] = values[0]


def _place(timeline: Vector, time: float) -> int:
    """The index of the last entry that is not above the time."""
    low, high = 0, timeline.size
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if timeline[middle] <= time else (low, middle)
    return low


def spread_rates(out: Vector, timeline: Vector, times: Vector, rates: Vector) -> None:
    """A rate for each interval. `rates[i]` holds on the younger side of `times[i]`, and the last beyond them all."""
    for k in range(out.size):
        out[k] = math.nan
    for i in range(times.size - 1, -1, -1):
        out[_place(timeline, times[i])] = rates[i]
    out[-1] = rates[-1]
    for k in range(out.size - 2, -1, -1):
        if math.isnan(out[k]):
            out[k] = out[k + 1]


def spread_events(out: Vector, timeline: Vector, times: Vector, probabilities: Vector) -> None:
    """A probability for each time of the timeline, after that of the present if there is one."""
    present = probabilities.size - times.size
    for k in range(out.size):
        out[k] = probabilities[k] if k < present else 0.0
    for i in range(times.size):
        k = present + _place(timeline, times[i])
        out[k] += (1 - out[k]) * probabilities[present + i]
