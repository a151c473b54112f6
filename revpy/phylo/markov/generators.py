"""Rate matrices: Q[i, j] is the rate from state i to state j, and each row sums to 0."""

import math

from revpy.kernels.maths import divide
from revpy.kernels.types import IntMatrix, Matrix, Vector

_HUGE = 1e100


def clear(q: Matrix) -> None:
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            q[i, j] = 0.0


def balance_rows(q: Matrix) -> None:
    """Set the diagonal from the other elements. A negative rate makes its row's diagonal NaN."""
    for i in range(q.shape[0]):
        total = 0.0
        for j in range(q.shape[0]):
            if j != i:
                total += q[i, j] if q[i, j] >= 0 else math.nan
        q[i, i] = 0.0 - total


def from_design(q: Matrix, design: IntMatrix, rates: Vector) -> None:
    """design[i, j] numbers the rate from i to j, from 1; 0 forbids the change."""
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            q[i, j] = rates[design[i, j] - 1] if design[i, j] > 0 else 0.0
    balance_rows(q)


def stationary(out: Vector, q: Matrix, work: Matrix) -> None:
    """The distribution that the chain settles in; if that depends on the start, from equal frequencies.

    States are eliminated one by one (Grassmann, Taksar and Heyman), which never subtracts. One state of each
    closed class is left with no way out. `work` has three rows more than `q`.
    """
    n = out.size
    exits, mass, shares = work[n], work[n + 1], work[n + 2]
    for i in range(n):
        out[i], exits[i], mass[i] = 0.0, 0.0, 1 / n
        for j in range(n):
            work[i, j] = q[i, j]
    for k in range(n - 1, -1, -1):
        total = 0.0
        for j in range(n):
            if j != k and exits[j] == 0:
                total += work[k, j]
        exits[k] = total
        for j in range(n if total > 0 else 0):
            if exits[j] == 0:
                onward = work[k, j] / total
                mass[j] += mass[k] * onward
                for i in range(n):
                    if exits[i] == 0:
                        work[i, j] += work[i, k] * onward
    for kept in range(n):
        if exits[kept] == 0:
            total = _class_shares(shares, kept, work, exits)
            for k in range(n):
                out[k] += mass[kept] * shares[k] / total


def _class_shares(shares: Vector, kept: int, eliminated: Matrix, exits: Vector) -> float:
    """The stationary weights of the closed class of one kept state, and their sum."""
    for k in range(shares.size):
        shares[k] = 1.0 if k == kept else 0.0
    total = 1.0
    for k in range(shares.size):
        if exits[k] != 0:
            inflow = 0.0
            for i in range(shares.size):
                if i < k or i == kept:
                    inflow += shares[i] * eliminated[i, k]
            shares[k] = inflow / exits[k]
            total += shares[k]
            if total > _HUGE:
                for i in range(shares.size):
                    shares[i] /= total
                total = 1.0
    return total


def rescale(out: Matrix, q: Matrix, frequencies: Vector) -> None:
    """Scale to one expected change per unit of time at these frequencies; NaN if none is expected."""
    changes = 0.0
    for i in range(q.shape[0]):
        changes -= frequencies[i] * q[i, i]
    factor = divide(1.0, changes) if changes > 0 else math.nan
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            out[i, j] = q[i, j] * factor


def fastest_exit(q: Matrix) -> float:
    """The greatest rate of leaving a state; NaN if any is not finite."""
    fastest = 0.0
    for i in range(q.shape[0]):
        if not -math.inf < q[i, i] <= 0:
            return math.nan
        fastest = max(fastest, -q[i, i])
    return fastest


def multiply(out: Matrix, a: Matrix, b: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = 0.0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(out.shape[1]):
                out[i, j] += factor * b[k, j]
