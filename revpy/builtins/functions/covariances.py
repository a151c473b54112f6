"""Covariance and correlation matrices from their parts."""

from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import each, guarded
from revpy.builtins.functions.matrices import size_text, square_size
from revpy.errors import RevError
from revpy.kernels.linear import is_symmetric, outer_square
from revpy.kernels.maths import sqrt
from revpy.kernels.operands import Scratch, shape_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector


def _is_square_and_symmetric(a: Matrix) -> bool:
    return a.shape == a.T.shape and is_symmetric(a)


def partial_to_correlation(out: Matrix, partials: Matrix, lower: Matrix) -> None:
    """Each partial correlation takes its share of what is left of a row of the Cholesky factor."""
    n = out.shape[0]
    for j in range(n):
        left = 1.0
        for i in range(j):
            partial = partials[i, j]
            lower[j, i] = partial * sqrt(left)
            left *= (1 - partial) * (1 + partial)
        lower[j, j] = sqrt(left)
    outer_square(out, lower)
    for j in range(n):
        out[j, j] = 1.0


@guarded(
    "fnPartialToCorr(partialCorrelations: MatrixReal) -> MatrixRealSymmetric",
    each("between -1 and 1", lambda a: (abs(a) <= 1 + 1e-12).all(), "partialCorrelations"),
)
def correlation_of_partials(partials: Any) -> Any:
    """The correlation matrix in which i and j, given all variables before i, have the partial correlation [i][j].

    Only the elements above the diagonal are read.

    > partial ~ dnLKJPartial(1, 3)
    > R := fnPartialToCorr(partial)
    """
    n = square_size(partials, "fnPartialToCorr()")
    return array_step((n, n), partial_to_correlation, partials, Scratch((n, n)))


def _scale_correlations(out: Matrix, sd: Vector, correlations: Matrix) -> None:
    for i in range(sd.size):
        row_sd = sd[i]
        for j in range(i + 1):
            out[i, j] = out[j, i] = row_sd * sd[j] * correlations[i, j]


@guarded(
    "fnDecompVarCovar(standardDeviations: RealPos[], correlationCoefficients: MatrixReal) -> MatrixRealSymmetric",
    each("symmetric", _is_square_and_symmetric, "correlationCoefficients"),
)
def covariance_of_matrix(sd: Any, correlations: Any) -> Any:
    """The covariance matrix with these standard deviations and this correlation matrix.

    > covariance := fnDecompVarCovar([1, 2, 0.5], R)
    """
    n = length(sd)
    if shape_of(correlations) != (n, n):
        raise RevError(
            f"fnDecompVarCovar() got {n} standard deviations, but a {size_text(correlations)} correlation matrix"
        )
    return array_step((n, n), _scale_correlations, sd, correlations)


def _scale_triangle(out: Matrix, sd: Vector, correlations: Vector) -> None:
    place = 0
    for i in range(sd.size):
        out[i, i] = sd[i] * sd[i]
        for j in range(i + 1, sd.size):
            out[i, j] = out[j, i] = sd[i] * sd[j] * correlations[place]
            place += 1


@guarded(
    "fnVarCovar(standardDeviations: RealPos[], correlationCoefficients: Real[]) -> MatrixRealSymmetric",
    each("between -1 and 1", lambda values: all(abs(x) <= 1 for x in values), "correlationCoefficients"),
)
def covariance_of_triangle(sd: Any, correlations: Any) -> Any:
    """The covariance matrix with these standard deviations and correlations, the latter row by row.

    > fnVarCovar([1, 2], [0.5])
    """
    n = length(sd)
    if length(correlations) != n * (n - 1) // 2:
        raise RevError(
            f"fnVarCovar() needs {n * (n - 1) // 2} correlations for {n} standard deviations, "
            f"but got {length(correlations)}"
        )
    return array_step((n, n), _scale_triangle, sd, correlations)
