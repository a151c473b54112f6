"""Linear algebra on small dense matrices, without allocation. A failure is a NaN, never an exception."""

import math

from revpy.kernels.maths import log, sqrt
from revpy.kernels.types import Matrix, Vector

_SAFE_LOW, _SAFE_HIGH = 1e-150, 1e150  # the product of two numbers in this range is a normal number


def cholesky(lower: Matrix, a: Matrix) -> float:
    """Factor a = L L', and return ln det a, or NaN if a is not positive definite.

    Only the lower triangles are read and written, and `lower` may be `a` itself.
    """
    n = a.shape[0]
    log_determinant, product = 0.0, 1.0
    for j in range(n):
        pivot = a[j, j]
        for k in range(j):
            pivot -= lower[j, k] * lower[j, k]
        if not 0 < pivot < math.inf:
            return math.nan
        if _SAFE_LOW < pivot < _SAFE_HIGH and _SAFE_LOW < product < _SAFE_HIGH:
            product *= pivot
        else:
            log_determinant, product = log_determinant + log(product), pivot
        lower[j, j] = root = sqrt(pivot)
        reciprocal = 1 / root
        for i in range(j + 1, n):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = rest * reciprocal
    return log_determinant + log(product)


def solve_lower(x: Vector, lower: Matrix) -> None:
    """Replace x by the solution of L y = x."""
    for i in range(x.size):
        rest = x[i]
        for k in range(i):
            rest -= lower[i, k] * x[k]
        x[i] = rest / lower[i, i]


def solve_transposed(x: Vector, lower: Matrix) -> None:
    """Replace x by the solution of L' y = x."""
    for i in range(x.size - 1, -1, -1):
        rest = x[i]
        for k in range(i + 1, x.size):
            rest -= lower[k, i] * x[k]
        x[i] = rest / lower[i, i]


def invert(out: Matrix, lower: Matrix, a: Matrix) -> float:
    """Invert a positive definite matrix, or fill `out` with NaN. Otherwise like `cholesky`; `out` may be `a`."""
    n = a.shape[0]
    log_determinant = cholesky(lower, a)
    failed = math.isnan(log_determinant)
    for i in range(n):
        for j in range(n):
            out[i, j] = math.nan if failed else 1.0 if i == j else 0.0
        if not failed:
            solve_lower(out[i], lower)
            solve_transposed(out[i], lower)
        for j in range(i):
            out[i, j] = out[j, i]  # symmetric to the last bit
    return log_determinant


def outer_square(out: Matrix, lower: Matrix) -> None:
    """out = L L', from the lower triangle of L."""
    for i in range(out.shape[0]):
        for j in range(i + 1):
            total = 0.0
            for k in range(j + 1):
                total += lower[i, k] * lower[j, k]
            out[i, j] = out[j, i] = total


def is_symmetric(a: Matrix) -> bool:
    """Whether a square matrix equals its transpose, but for rounding."""
    for i in range(a.shape[0]):
        for j in range(i):
            if a[i, j] != a[j, i] and not abs(a[i, j] - a[j, i]) <= 1e-9 * (abs(a[i, i]) + abs(a[j, j])):
                return False
    return True
