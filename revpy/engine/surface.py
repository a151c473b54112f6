"""A model's log density as a function of unconstrained coordinates, and the way uphill on it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.engine import loop
from revpy.engine.chain import Chain
from revpy.engine.lowering import Deferred, Lowering
from revpy.engine.transforms import (
    COORDINATE,
    END_COORDINATE,
    END_VALUE,
    VALUE,
    Space,
    constrain,
    fixed_support,
    space_of,
    unconstrain,
)
from revpy.graph.distribution import Movable, Support
from revpy.graph.nodes import Stochastic
from revpy.graph.types import is_number, scalar_type
from revpy.kernels.memory import Layout
from revpy.kernels.operands import Shape, Slot
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector

_MATRICES = ("correlation", "partial correlation", "positive definite")
_FARTHEST = 30.0  # on a log or logit scale, the coordinate of a value that lies on its bound
_DIFFERENCE = 1e-4  # in units of about a standard error
_LEAPS = [sign * size for size in (1.5, 3, 4.5, 6, 8, 10, 13, 16, 20, 25) for sign in (-1, 1)]
_LEAST_GAIN = 1e-6
_TO_THE_EDGE = 7.0  # on a log or logit scale: a thousand times nearer


def continuous_part(lowering: Lowering, node: Stochastic) -> Movable | None:
    """The numbers in a variable that can change smoothly, with a support that does not depend on other variables."""
    distribution = lowering.operand(node.parents[0])
    part = (node.distribution if isinstance(distribution, Deferred) else distribution).movable(lowering.states[node])
    if not isinstance(part.slot, Slot) or part.slot.dtype != "float64" or not is_number(scalar_type(node.type)):
        return None
    support = fixed_support(part.support, node.type)
    return None if support.kind == "integers" else part._replace(support=support)


class _Piece(NamedTuple):
    """Numbers with one support, and where in a slot they go."""

    support: Support
    shape: Shape
    cells: Ints
    mirrors: Ints  # the same cells, or those across a matrix's diagonal


def _pieces(part: Movable) -> Iterator[_Piece]:
    """A matrix is taken element by element, and its prior refuses one that is not positive definite."""
    kind, cells = part.support.kind, np.arange(part.slot.size).reshape(part.slot.shape)
    if kind not in _MATRICES:
        yield _Piece(part.support, part.slot.shape, cells.ravel(), cells.ravel())
        return
    above, is_covariance = np.triu_indices(len(cells), 1), kind == "positive definite"
    support = Support() if is_covariance else Support("interval", -1.0, 1.0)
    yield _Piece(support, above[0].shape, cells[above], cells.T[above])
    if is_covariance:
        yield _Piece(Support("interval", 0.0), (len(cells),), cells.diagonal(), cells.diagonal())


class _Target(NamedTuple):
    """What `loop.refresh` takes, the cells of the densities to sum, and where the variables' values go."""

    control: Ints
    steps: IntMatrix
    arena: Vector
    bits: Ints
    saved_bits: Ints
    counted: Ints
    space: Space
    values: Vector
    cells: Ints
    mirrors: Ints


def _place(t: _Target, piece: int, point: Vector) -> None:
    constrain(t.space, piece, t.values, point)
    for i in range(t.space.pieces[piece, VALUE], t.space.pieces[piece, END_VALUE]):
        t.arena[t.cells[i]] = t.arena[t.mirrors[i]] = t.values[i]


def _height(t: _Target) -> float:
    if loop.refresh(t.control, t.steps, t.arena, t.bits, t.saved_bits) >= 0:
        return -math.inf
    total = 0.0
    for cell in t.counted:
        total += t.arena[cell]
    return total


def _survey(t: _Target, point: Vector, steps: Vector, sides: Matrix) -> float:
    """The height at the point. `sides` gets those a step below and above it, along each axis whose step is not 0."""
    for piece in range(t.space.pieces.shape[0]):
        _place(t, piece, point)
    for piece in range(t.space.pieces.shape[0]):
        for axis in range(t.space.pieces[piece, COORDINATE], t.space.pieces[piece, END_COORDINATE]):
            if steps[axis] != 0:
                centre = point[axis]
                for side in range(3):
                    point[axis] = centre + (2 * side - 1) * steps[axis] if side < 2 else centre
                    _place(t, piece, point)
                    if side < 2:
                        sides[side, axis] = _height(t)
    return _height(t)


class Surface:
    """Each evaluation writes to the chain's variables. There is no Jacobian, so a peak is one of the density itself."""

    def __init__(self, chain: Chain, parts: Sequence[tuple[Stochastic, Movable]], counted: Ints) -> None:
        """The height is the sum of the `counted` cells of the arena."""
        owned = [(node, chain.memory.layout.offset(part.slot), p) for node, part in parts for p in _pieces(part)]
        cells = np.concatenate([start + piece.cells for _, start, piece in owned])
        mirrors = np.concatenate([start + piece.mirrors for _, start, piece in owned])
        space = space_of([(piece.support, piece.shape) for *_, piece in owned])
        sizes = space.pieces[:, END_COORDINATE] - space.pieces[:, COORDINATE]
        values, self._coordinates = chain.memory.arena[cells], np.zeros(sizes.sum())
        for piece in range(len(sizes)):
            unconstrain(space, piece, values, self._coordinates)
        self.bounded = np.repeat(np.isfinite(space.bounds).any(axis=1), sizes)
        self.point = np.where(self.bounded, np.nan_to_num(self._coordinates).clip(-700, 700), self._coordinates)
        self.point[np.isinf(self._coordinates)] *= _FARTHEST / 700
        owner_of_value = [node for node, _, piece in owned for _ in piece.cells]
        self.owners = [owner_of_value[row[0]] for row, size in zip(space.pieces, sizes) for _ in range(size)]
        self._steps, self._sides = np.zeros(self.point.size), np.zeros((2, self.point.size))
        arena, active, layout = chain.memory.arena, chain.plan.steps[: len(chain.plan.active)], Layout()
        bits = arena.view(np.int64)
        target = _Target(chain.control, active, arena, bits, bits.copy(), counted, space, values, cells, mirrors)
        self._record = layout.record(_survey, (target, self._coordinates, self._steps, self._sides))
        self._memory, self._forgive = layout.instantiate(), chain.forgive

    def __call__(self, point: Vector, steps: Vector | float = 0.0) -> float:
        """With `steps`, it also fills `_sides`."""
        self._coordinates[:], self._steps[:] = point, steps
        return self._memory.call(self._record, self._forgive)

    def _scale(self, axis: int, top: float) -> float:
        """About a standard error along an axis, so that the units of a variable do not matter."""
        step, longest = 1.0, 1.0 if self.bounded[axis] else 1e30
        for _ in range(60):
            self(self.point, step * (np.arange(self.point.size) == axis))
            bend = abs(2 * top - self._sides[:, axis].sum())
            if bend > 10 + 1e-9 * abs(top):
                step = longest = step / 3
            elif bend < 0.1 + 1e-11 * abs(top) and step < longest:
                step *= 3
            else:
                return step
        return 1.0

    def _leap(self) -> None:
        """Try other orders of magnitude, for all bounded numbers at once and then for each.

        Slopes vanish where a rate is so high that it saturates, or so low that it does nothing.
        """
        top, axes = self(self.point), np.arange(self.point.size)
        for direction in itertools.chain([self.bounded], (axes == axis for axis in axes[self.bounded])):
            for point in [self.point + leap * direction for leap in _LEAPS]:
                if (height := self(point)) > top + _LEAST_GAIN:
                    top, self.point = height, point

    def ascend(self) -> None:
        """Move `point` to a peak. Slopes come first, since a leap from a poor start may land on a plateau."""
        self._follow_slopes()
        reached = self.point
        self._leap()
        if self.point is not reached:
            self._follow_slopes()
        self(self.point)

    def _follow_slopes(self) -> None:
        """By L-BFGS, with central differences."""
        from scipy.optimize import minimize

        origin, start = self.point, self(self.point)
        if not origin.size or start == -math.inf:
            return
        scales, best = np.array([self._scale(axis, start) for axis in range(origin.size)]), start

        def depth_and_slopes(steps: Vector) -> tuple[float, Vector]:
            nonlocal best
            point = origin + scales * steps
            if (here := self(point, _DIFFERENCE * scales)) == -math.inf:
                return 1.0, np.zeros(origin.size)  # finite, and worse than the start: the line search backs off
            if here > best:
                best, self.point = here, point
            falls = (self._sides - here) * [[1], [-1]] / _DIFFERENCE
            possible = np.isfinite(falls)  # at the edge of the support, one side has to do
            return start - here, np.where(possible, falls, 0).sum(axis=0) / possible.sum(axis=0).clip(1)

        options: Any = {"ftol": 1e-13, "gtol": 1e-7, "maxiter": 500, "maxcor": 30}
        minimize(depth_and_slopes, np.zeros(origin.size), jac=True, method="L-BFGS-B", options=options)

    def unsettled(self, tolerance: float) -> list[Stochastic]:
        """The variables that could go much nearer to a bound, or anywhere, at no cost."""
        top = self(self.point, np.where(self.bounded, _TO_THE_EDGE, 1e3 * (1 + abs(self.point))))
        flat = self._sides.max(axis=0) > top - tolerance
        return list(dict.fromkeys(node for node, is_flat in zip(self.owners, flat) if is_flat))
