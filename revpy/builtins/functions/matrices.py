"""Making matrices, taking them apart, and multiplying them."""

from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import each, guarded, positive
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.kernels.linear import cholesky, invert, is_symmetric
from revpy.kernels.operands import Scratch, Slot, Untraceable, shape_of
from revpy.kernels.steps import array_step, is_numeric
from revpy.kernels.types import Matrix, Vector
from revpy.language.variables import check_size


def size_text(a: Any) -> str:
    return " x ".join(map(str, shape_of(a)))


def square_size(a: Any, user: str) -> int:
    """The number of rows of a matrix that has to be square."""
    if shape_of(a) != (length(a), length(a)):
        raise RevError(f"{user} needs a square matrix, but this one is {size_text(a)}")
    return length(a)


def is_positive_definite(a: Any) -> bool:
    a = np.asarray(a, float)
    return a.shape == a.T.shape and is_symmetric(a) and not np.isnan(cholesky(np.zeros(a.shape), a))


def positive_definite(*labels: str) -> Any:
    return each("symmetric and positive definite", is_positive_definite, *labels)


@function("matrix(x: Real[][]) -> MatrixReal", traceable=True)
def matrix(rows: Any) -> Any:
    """The matrix with these rows.

    > matrix([[1, 2], [3, 4]])
    """
    if isinstance(rows, list) and (not rows or not length(rows[0]) or len(set(map(length, rows))) > 1):
        raise RevError("a matrix needs at least one row and one column, and rows of one length")
    if not is_numeric(rows):
        raise Untraceable
    return rows


@guarded("diagonalMatrix(n: Natural) -> MatrixRealSymmetric", positive("n"))
def identity_matrix(n: int) -> Any:
    """The n x n identity matrix.

    > diagonalMatrix(3)
    """
    check_size(fixed(n, "the size of diagonalMatrix()") ** 2)
    return np.eye(n)


@function("MatrixReal.nrows|size() -> Natural", traceable=True)
def row_count(a: Any) -> int:
    """The number of rows.

    > R.nrows()
    """
    return length(a)


@function("MatrixReal.ncolumns() -> Natural", traceable=True)
def column_count(a: Any) -> int:
    """The number of columns.

    > R.ncolumns()
    """
    return shape_of(a)[1]


def _column(out: Vector, a: Matrix, index: int) -> None:
    if not 1 <= index <= a.shape[1]:
        raise RevError("a random index left the range of its matrix")
    for i in range(out.size):
        out[i] = a[i, index - 1]


@function("MatrixReal.column(index: Natural) -> Real[]", traceable=True)
def column(a: Any, index: Any) -> Any:
    """One column, counted from 1.

    > R.column(2)
    """
    if not isinstance(index, Slot) and not 1 <= index <= column_count(a):
        raise RevError(f"a {size_text(a)} matrix has no column {index}")
    return array_step((length(a),), _column, a, index)


def _diagonal(out: Vector, a: Matrix) -> None:
    for i in range(out.size):
        out[i] = a[i, i]


@function("MatrixRealSymmetric.diagonal() -> RealPos[]", traceable=True)
@function("MatrixReal.diagonal() -> Real[]", traceable=True)
def diagonal(a: Any) -> Any:
    """The elements on the diagonal.

    > R.diagonal()
    """
    return array_step((square_size(a, "diagonal()"),), _diagonal, a)


def _upper_triangle(out: Vector, a: Matrix) -> None:
    place = 0
    for i in range(a.shape[0]):
        for j in range(i + 1, a.shape[0]):
            out[place] = a[i, j]
            place += 1


@function("fnUpperTriangle(matrix: MatrixReal) -> Real[]", traceable=True)
@function("MatrixReal.upperTriangle() -> Real[]", traceable=True)
def upper_triangle(a: Any) -> Any:
    """The elements above the diagonal, row by row.

    > R.upperTriangle()
    > correlations := fnUpperTriangle(R)
    """
    n = square_size(a, "the upper triangle")
    return array_step((n * (n - 1) // 2,), _upper_triangle, a)


def _inverse(out: Matrix, a: Matrix, work: Matrix) -> None:
    invert(out, work, a)


@guarded("MatrixReal.precision() -> MatrixRealSymmetric", positive_definite("self"))
def precision(a: Any) -> Any:
    """The inverse of a covariance matrix.

    > R.precision()
    """
    n = square_size(a, "precision()")
    return array_step((n, n), _inverse, a, Scratch((n, n)))


def _product(out: Matrix, a: Matrix, b: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@function("*(a: MatrixReal, b: MatrixReal) -> MatrixReal", traceable=True)
def product(a: Any, b: Any) -> Any:
    """The matrix product.

    > matrix([[1, 2], [3, 4]]) * diagonalMatrix(2)
    """
    if column_count(a) != length(b):
        raise RevError(f"a {size_text(a)} matrix cannot be multiplied by a {size_text(b)} one")
    return array_step((length(a), column_count(b)), _product, a, b)
