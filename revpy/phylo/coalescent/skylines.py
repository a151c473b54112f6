"""Demographies from what scripts give: sizes with change times or group sizes, or a function for each piece."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.maths import log
from revpy.kernels.operands import Scratch, Varying, is_symbolic, size_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.coalescent.demography import IS_EXPONENTIAL, ORIGIN, SLOPE, Demography, density_of_tallies, tally

CONSTANT, LINEAR, EXPONENTIAL = range(3)
NO_CURVES, NO_ENDS = np.zeros((0, 3)), np.zeros(0)


class Piece(NamedTuple):
    """A size that goes from `recent` at age `young` to `ancient` at age `old`."""

    kind: int
    recent: Any
    ancient: Any
    young: Any
    old: Any


class Stretch(NamedTuple):
    """A vector as a kernel sees it, whether or not its length changes. See Varying."""

    cells: Vector
    start: int
    room: int
    used: int
    extra: int


def _stretch(vector: Any) -> Stretch:
    return Stretch(*vector) if isinstance(vector, Varying) else Stretch(vector, 0, size_of(vector), size_of(vector), 0)


def _rank(out: Ints, times: Stretch) -> None:
    """The places of the times from the youngest, then -1. Equal times stay as they were given."""
    count = times.used + times.extra
    for place in range(out.size):
        out[place] = -1
    for last in range(count):
        place = last
        while place and times.cells[times.start + out[place - 1]] > times.cells[times.start + last]:
            out[place] = out[place - 1]
            place -= 1
        out[place] = last


def _ranked_ends(out: Vector, ranks: Ints, times: Stretch) -> None:
    count = times.used + times.extra
    for place in range(count):
        out[place] = times.cells[times.start + ranks[place]]
    for place in range(count, out.size):
        out[place] = math.inf


def _ranked_levels(out: Vector, ranks: Ints, sizes: Stretch, count: int, extra: int) -> None:
    if sizes.used + sizes.extra != count + extra + 1:
        raise RevError("a skyline needs one more element in 'theta' than in 'times' throughout the run")
    out[0] = sizes.cells[sizes.start]
    for place in range(count + extra):
        out[place + 1] = sizes.cells[sizes.start + ranks[place] + 1]
    for place in range(count + extra + 1, out.size):
        out[place] = 0.0


def at_times(sizes: Any, times: Any) -> Demography:
    """Each size but the first starts at its own time, and the times may come in any order."""
    own = _stretch(times)
    ranks = array_step((own.room,), _rank, own)
    ends = array_step((own.room,), _ranked_ends, ranks, own)
    if isinstance(sizes, Varying) or is_symbolic(ranks) or np.any(np.diff(ranks) < 0):
        sizes = array_step((own.room + 1,), _ranked_levels, ranks, _stretch(sizes), own.used, own.extra)
    return Demography(ends, sizes, NO_CURVES)


def _group_ends(out: Vector, ages: Vector, groups: Vector) -> None:
    tips, seen = (ages.size + 1) // 2, 0
    for group in range(out.size):
        seen += int(groups[group])
        out[group] = 0.0 if seen == 0 else ages[tips + seen - 1] if seen < tips - 1 else math.inf


def after_events(sizes: Any, groups: Any, ages: Any) -> Demography:
    """Each size lasts for so many coalescences of a tree with these `sorted_ages`."""
    return Demography(array_step((size_of(sizes) - 1,), _group_ends, ages, groups), sizes, NO_CURVES)


def _joining_lines(out: Matrix, ends: Vector, levels: Vector) -> None:
    start = 0.0
    for piece in range(out.shape[0]):
        end = ends[piece] if piece < ends.size else math.inf
        is_line = start < end < math.inf and levels[piece] > 0
        out[piece, IS_EXPONENTIAL], out[piece, ORIGIN] = 0.0, start
        out[piece, SLOPE] = (levels[piece + 1] / levels[piece] - 1) / (end - start) if is_line else 0.0
        start = end


def interpolated(steps: Demography) -> Demography:
    """Each piece runs in a line to the level of the next. The last stays constant."""
    return steps._replace(curves=array_step((size_of(steps.levels), 3), _joining_lines, steps.ends, steps.levels))


def _used(vector: Stretch) -> Vector:
    return vector.cells[vector.start : vector.start + vector.used + vector.extra]


def _density_of_used(
    ages: Vector, sizes: Stretch, times: Stretch, is_linear: bool, ranks: Ints, work: Demography, tallies: Matrix
) -> float:
    ends, levels, descents = _used(times), _used(sizes), 0
    count = ends.size
    for place in range(count - 1):
        descents += ends[place] > ends[place + 1]
    if descents or levels.size != count + 1:
        ends, levels = work.ends[:count], work.levels[: count + 1]
        _rank(ranks[:count], times)
        _ranked_ends(ends, ranks, times)
        _ranked_levels(levels, ranks, sizes, times.used, times.extra)
    if is_linear:
        _joining_lines(work.curves[: count + 1], ends, levels)
        tally(tallies[: count + 1], ages, ends, work.curves[: count + 1])
    else:  # a call of its own, which is compiled without the tests for curves
        tally(tallies[: count + 1], ages, ends, work.curves[:0])
    return density_of_tallies(tallies, levels)


def varying_density(ages: Any, sizes: Any, times: Varying, is_linear: bool) -> Any:
    """That under `at_times`, as one step. Separate ones would each pass on all the room that the vectors might need."""
    rows = times.room + 1
    work = Demography._make([Scratch(rows), Scratch(rows), Scratch((rows, 3))])
    operands = _stretch(sizes), _stretch(times), is_linear, Scratch(rows, dtype="int64"), work, Scratch((rows, 3))
    return scalar_step(_density_of_used, ages, *operands)


def _curves(out: Matrix, kinds: Ints, recent: Vector, ancient: Vector, young: Vector, old: Vector) -> None:
    for piece in range(kinds.size):
        out[piece, IS_EXPONENTIAL], out[piece, ORIGIN] = kinds[piece] == EXPONENTIAL, young[piece]
        if kinds[piece] == CONSTANT:
            out[piece, SLOPE] = 0.0
        elif young[piece] < old[piece] and 0 < recent[piece] < math.inf and 0 < ancient[piece] < math.inf:
            first, last = recent[piece], ancient[piece]
            rise = last / first - 1 if kinds[piece] == LINEAR else log(last) - log(first)
            out[piece, SLOPE] = rise / (old[piece] - young[piece])
        else:
            out[piece, SLOPE] = math.nan


def of_pieces(pieces: Sequence[Piece], ends: Any) -> Demography:
    kinds, *columns = map(gather, zip(*pieces))
    curves = array_step((len(pieces), 3), _curves, kinds, *columns) if any(kinds) else NO_CURVES
    return Demography(ends, columns[0], curves)
