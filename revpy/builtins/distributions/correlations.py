"""The distribution of correlation matrices of Lewandowski, Kurowicka and Joe (2009)."""

import math
from typing import Any

from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution, fixed
from revpy.builtins.distributions.gammas import random_beta
from revpy.builtins.functions.covariances import partial_to_correlation
from revpy.graph.distribution import Support
from revpy.kernels.linear import cholesky, is_symmetric
from revpy.kernels.maths import LN_2, log, log_beta
from revpy.kernels.operands import Scratch, Shape
from revpy.kernels.types import Matrix, Rng
from revpy.language.variables import check_size

_LARGEST_PARTIAL = 1 - 1e-12  # at a small eta, a draw would round to 1 and make the matrix singular


def _beta_shape(eta: float, dim: int, row: int) -> float:
    """The partial correlations in a row, counted from 0, are independent symmetric betas on (-1, 1)."""
    return eta + (dim - 2 - row) / 2


def _has_unit_diagonal_and_symmetry(x: Matrix) -> bool:
    for i in range(x.shape[0]):
        if not abs(x[i, i] - 1) < 1e-9:
            return False
    return is_symmetric(x)


def _sample_partials(out: Matrix, rng: Rng, eta: float, _: Matrix) -> None:
    dim = out.shape[0]
    for i in range(dim):
        out[i, i], shape = 1.0, _beta_shape(eta, dim, i)
        for j in range(i + 1, dim):
            out[i, j] = out[j, i] = _LARGEST_PARTIAL * (2 * random_beta(rng, shape, shape) - 1)


class _Correlations(KernelFamily):
    requires = positive("eta", "dim")

    def shape(self, *parameters: Any) -> Shape:
        dim = fixed(parameters[1], f"the dimension of {self.name}")
        check_size(dim * dim)
        return dim, dim

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        return parameters[0], Scratch(self.shape(*parameters))

    @staticmethod
    def constant(eta: float, work: Matrix) -> float:
        dim, result = work.shape[0], 0.0
        for row in range(dim - 1):
            shape = _beta_shape(eta, dim, row)
            result -= (dim - 1 - row) * ((2 * shape - 1) * LN_2 + log_beta(shape, shape))
        return result if eta > 0 else math.nan


@distribution("dnLKJ(eta: RealPos, dim: Natural) ~ MatrixRealSymmetric")
class LKJ(_Correlations):
    """A correlation matrix R, with density in proportion to det(R)^(eta - 1).

    At eta = 1 all correlation matrices are as likely; a larger eta favours weak correlations.

    > R ~ dnLKJ(eta=2, dim=3)
    """

    def support(self, *_: Any) -> Support:
        return Support("correlation", -1.0, 1.0)

    @staticmethod
    def density(x: Matrix, constant: float, eta: float, work: Matrix) -> float:
        log_determinant = cholesky(work, x)
        if math.isnan(log_determinant) or not _has_unit_diagonal_and_symmetry(x):
            return -math.inf
        return constant + (eta - 1) * log_determinant

    @staticmethod
    def sample(out: Matrix, rng: Rng, eta: float, work: Matrix) -> None:
        _sample_partials(out, rng, eta, work)
        partial_to_correlation(out, out, work)


@distribution("dnLKJPartial(eta: RealPos, dim: Natural) ~ MatrixRealSymmetric")
class LKJPartial(_Correlations):
    """The partial correlations of a dnLKJ matrix, which are independent. fnPartialToCorr() gives the matrix.

    > partial ~ dnLKJPartial(eta=2, dim=3)
    """

    def support(self, *_: Any) -> Support:
        return Support("partial correlation", -1.0, 1.0)

    @staticmethod
    def density(x: Matrix, constant: float, eta: float, _: Matrix) -> float:
        dim = x.shape[0]
        for i in range(dim - 1):
            exponent, product = _beta_shape(eta, dim, i) - 1, 1.0
            for j in range(i + 1, dim):
                if not abs(x[i, j]) < 1:
                    return -math.inf
                product *= (1 - x[i, j]) * (1 + x[i, j])
                if product < 1e-200 or j == dim - 1:  # one logarithm for the row, unless that would underflow
                    constant, product = constant + exponent * log(product), 1.0
        return constant if _has_unit_diagonal_and_symmetry(x) else -math.inf

    sample = staticmethod(_sample_partials)
