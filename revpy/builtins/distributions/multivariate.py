"""The multivariate normal distribution, and those of its covariance matrices."""

import math
from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution, fixed
from revpy.builtins.distributions.gammas import positive_exp, random_log_gamma
from revpy.builtins.functions.matrices import positive_definite, size_text, square_size
from revpy.errors import RevError
from revpy.graph.distribution import Support
from revpy.kernels.linear import cholesky, is_symmetric, outer_square, solve_lower, solve_transposed
from revpy.kernels.maths import LN_2, LN_2PI, LN_PI, lgamma, log, sqrt
from revpy.kernels.operands import Scratch, Shape
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Rng, Vector
from revpy.language.variables import check_size


def _factor(out: Matrix, a: Matrix) -> None:
    """The Cholesky factor, which is all NaN if there is none."""
    failed = math.isnan(cholesky(out, a)) or not is_symmetric(a)
    for i in range(out.shape[0]):
        for j in range(0 if failed else i + 1, out.shape[0]):
            out[i, j] = math.nan if failed else 0.0


def _diagonal_factor(out: Matrix, diagonal: Vector) -> None:
    """The Cholesky factor of a diagonal matrix. One number stands for the whole diagonal."""
    for i in range(out.shape[0]):
        for j in range(out.shape[0]):
            out[i, j] = sqrt(diagonal[i % diagonal.size]) if i == j else 0.0


def _half_log_determinant(lower: Matrix) -> float:
    total = 0.0
    for i in range(lower.shape[0]):
        total += log(lower[i, i])
    return total


@distribution(
    "dnMultivariateNormal(mean: Real[], covariance: MatrixReal = NULL, precision: MatrixReal = NULL, "
    "scale: RealPos = 1) ~ Real[]"
)
class MultivariateNormal(KernelFamily):
    """Correlated normal variables. Give the covariance matrix or its inverse; `scale` multiplies the covariance.

    > x ~ dnMultivariateNormal([0, 1], covariance=matrix([[1, 0.5], [0.5, 2]]))
    """

    requires = positive_definite("covariance", "precision") + positive("scale")

    def check(self, mean: Any, covariance: Any, precision: Any, _: Any) -> None:
        if (covariance is None) == (precision is None):
            raise RevError(f"{self.name}() needs either 'covariance' or 'precision'")
        matrix = precision if covariance is None else covariance
        if square_size(matrix, f"{self.name}()") != length(mean):
            raise RevError(f"{self.name}() got {length(mean)} means, but a {size_text(matrix)} matrix")

    def shape(self, *parameters: Any) -> Shape:
        return (length(parameters[0]),)

    def support(self, *_: Any) -> Support:
        return Support()

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        mean, covariance, precision, scale = parameters
        n, inverse = length(mean), covariance is None
        return mean, array_step((n, n), _factor, precision if inverse else covariance), inverse, scale, Scratch(n)

    @staticmethod
    def constant(mean: Vector, lower: Matrix, inverse: bool, scale: float, _: Vector) -> float:
        return (1 if inverse else -1) * _half_log_determinant(lower) - mean.size * (LN_2PI + log(scale)) / 2

    @staticmethod
    def density(
        x: Vector, constant: float, mean: Vector, lower: Matrix, inverse: bool, scale: float, z: Vector
    ) -> float:
        for i in range(x.size):
            z[i] = x[i] - mean[i]
        if not inverse:
            solve_lower(z, lower)
        squares = 0.0
        for i in range(x.size):
            standard = z[i]
            if inverse:
                standard = 0.0
                for k in range(i, x.size):
                    standard += lower[k, i] * z[k]
            squares += standard * standard
        return constant - squares / (2 * scale)

    @staticmethod
    def sample(out: Vector, rng: Rng, mean: Vector, lower: Matrix, inverse: bool, scale: float, z: Vector) -> None:
        for i in range(out.size):
            z[i] = sqrt(scale) * rng.standard_normal()
        if inverse:
            solve_transposed(z, lower)
        for i in range(out.size):
            out[i] = mean[i] + (z[i] if inverse else 0.0)
            for k in range(0 if inverse else i + 1):
                out[i] += lower[i, k] * z[k]


def _log_wishart_integral(df: float, dim: int) -> float:
    """That of the Wishart's kernel, when the scale matrix is the identity."""
    total = df * dim * LN_2 / 2 + dim * (dim - 1) * LN_PI / 4
    for i in range(dim):
        total += lgamma((df - i) / 2)
    return total if df > dim - 1 else math.nan


def _bartlett_factor(lower: Matrix, rng: Rng, df: float) -> None:
    """The Cholesky factor of a Wishart matrix whose scale matrix is the identity."""
    for i in range(lower.shape[0]):
        lower[i, i] = positive_exp((LN_2 + random_log_gamma(rng, (df - i) / 2)) / 2)
        for j in range(i):
            lower[i, j] = rng.standard_normal()


class _Covariances(KernelFamily):
    def dimension(self, *parameters: Any) -> Any:
        return parameters[-1]

    def shape(self, *parameters: Any) -> Shape:
        dim = fixed(self.dimension(*parameters), f"the dimension of {self.name}")
        check_size(dim * dim)
        return dim, dim

    def support(self, *_: Any) -> Support:
        return Support("positive definite")

    def check_freedom(self, df: Any, *parameters: Any) -> None:
        dim = self.shape(*parameters)[0]
        if isinstance(df, int | float) and df < dim:
            raise RevError(f"{self.name}() needs 'df' to be at least the dimension, {dim}, but got {df}")


@distribution("dnWishart(df: Natural, kappa: RealPos, dim: Natural) ~ MatrixRealSymmetric")
class Wishart(_Covariances):
    """The sum of the outer products of df normal vectors of length dim, whose elements have variance kappa.

    > precision ~ dnWishart(df=4, kappa=1, dim=3)
    """

    requires = positive("kappa", "dim")

    def check(self, *parameters: Any) -> None:
        self.check_freedom(parameters[0], *parameters)

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        return *parameters[:2], Scratch(self.shape(*parameters))

    @staticmethod
    def constant(df: float, kappa: float, work: Matrix) -> float:
        dim = len(work)
        return -_log_wishart_integral(df, dim) - df * dim * log(kappa) / 2

    @staticmethod
    def density(x: Matrix, constant: float, df: float, kappa: float, work: Matrix) -> float:
        dim, log_determinant, trace = len(x), cholesky(work, x), 0.0
        if math.isnan(log_determinant) or not is_symmetric(x):
            return -math.inf
        for i in range(dim):
            trace += x[i, i]
        return constant + ((df - dim - 1) * log_determinant - trace / kappa) / 2

    @staticmethod
    def sample(out: Matrix, rng: Rng, df: float, kappa: float, work: Matrix) -> None:
        _bartlett_factor(work, rng, df)
        for i in range(out.shape[0]):
            for j in range(i + 1):
                work[i, j] *= sqrt(kappa)
        outer_square(out, work)


@distribution(
    "dnInverseWishart|dnInvWishart(sigma: MatrixReal = NULL, diagonal: RealPos[] = NULL, df: Natural = NULL, "
    "kappa: RealPos = NULL, dim: Natural = NULL) ~ MatrixRealSymmetric"
)
class InverseWishart(_Covariances):
    """The inverse of a Wishart matrix. Its mean is the scale matrix over df - dim - 1.

    The scale matrix is sigma, or has the given diagonal, or is kappa times the identity of size dim.

    > covariance ~ dnInverseWishart(df=5, kappa=1, dim=3)
    """

    requires = positive_definite("sigma") + positive("diagonal", "kappa", "dim")

    def dimension(self, *parameters: Any) -> Any:
        sigma, diagonal, _, _, dim = parameters
        return (
            square_size(sigma, f"{self.name}()") if sigma is not None else dim if diagonal is None else length(diagonal)
        )

    def check(self, *parameters: Any) -> None:
        sigma, diagonal, df, kappa, dim = parameters
        if (
            df is None
            or sum(way is not None for way in (sigma, diagonal, kappa)) != 1
            or (kappa is None) != (dim is None)
        ):
            raise RevError(f"{self.name}() needs 'df', and either 'sigma', or 'diagonal', or 'kappa' and 'dim'")
        self.check_freedom(df, *parameters)

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        sigma, diagonal, df, kappa, _ = parameters
        shape = self.shape(*parameters)
        if sigma is None:
            lower = array_step(shape, _diagonal_factor, kappa if diagonal is None else diagonal)
        else:
            lower = array_step(shape, _factor, sigma)
        return df, lower, Scratch(shape), Scratch(shape)

    @staticmethod
    def constant(df: float, lower: Matrix, work: Matrix, rows: Matrix) -> float:
        return df * _half_log_determinant(lower) - _log_wishart_integral(df, lower.shape[0])

    @staticmethod
    def density(x: Matrix, constant: float, df: float, lower: Matrix, work: Matrix, rows: Matrix) -> float:
        dim, log_determinant, trace = len(x), cholesky(work, x), 0.0
        if math.isnan(log_determinant) or not is_symmetric(x):
            return -math.inf
        column = rows[0]
        for j in range(dim):
            for i in range(dim):
                column[i] = lower[i, j]
            solve_lower(column, work)
            for i in range(dim):
                trace += column[i] * column[i]
        return constant - ((df + dim + 1) * log_determinant + trace) / 2

    @staticmethod
    def sample(out: Matrix, rng: Rng, df: float, lower: Matrix, work: Matrix, rows: Matrix) -> None:
        dim = out.shape[0]
        _bartlett_factor(work, rng, df)
        for i in range(dim):
            for j in range(dim):
                rows[i, j] = lower[i, j]
            solve_lower(rows[i], work)
            for j in range(i + 1):
                total = 0.0
                for k in range(dim):
                    total += rows[i, k] * rows[j, k]
                out[i, j] = out[j, i] = total
