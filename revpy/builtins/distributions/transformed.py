"""The distribution of a monotonic function of a random number: the tn* builtins, and arithmetic on distributions."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from revpy.builtins.core.maths import exponential, logistic, logit, natural_log
from revpy.builtins.core.operators import add, divide, multiply, narrowest_of, negate, subtract
from revpy.builtins.distributions.conditions import Condition, declare_guarded, each, finite
from revpy.builtins.distributions.declaring import FAMILIES, distribution
from revpy.builtins.distributions.nesting import Nested, require_support
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Support
from revpy.graph.types import INTEGER, NATURAL, PROBABILITY, REAL, REAL_POS, Type, distribution_of, fits
from revpy.kernels.maths import log, log1p
from revpy.kernels.operands import Bound
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Cdf, Density, Draw, Function, Kernel, Quantile, Rng, apply, sample


def _density(y: float, base: Density, inverse: Function, log_slope: Function) -> float:
    x = apply(inverse, y)
    return apply(base, x) - apply(log_slope, y) if math.isfinite(x) else -math.inf


def _sample(rng: Rng, base: Draw, forward: Function) -> float:
    return apply(forward, sample(base, rng))


def _cdf(y: float, base: Cdf, inverse: Function, lowest: float, highest: float, direction: float) -> float:
    p = apply(base, apply(inverse, min(max(y, lowest), highest)))
    return p if direction > 0 else 1 - p


def _quantile(p: float, base: Quantile, forward: Function, direction: float) -> float:
    return apply(forward, apply(base, p if direction > 0 else 1 - p))


def _end(a: float, b: float, forward: Function, upper: bool) -> float:
    a, b = apply(forward, a), apply(forward, b)
    return max(a, b) if upper else min(a, b)


class _Transformed(Nested):
    """y = forward(x, ...), x = inverse(y, ...), and log_slope(y, ...) is ln |dy/dx|. The base comes first."""

    forward: ClassVar[Kernel]
    inverse: ClassVar[Kernel]
    log_slope: ClassVar[Kernel]
    image = (-math.inf, math.inf)

    def direction(self, *_: Any) -> Any:
        return 1.0

    def check(self, base: Distribution, *_: Any) -> None:
        require_support(self, base, "interval")

    def support(self, *parameters: Any) -> Support:
        kind, *ends = parameters[0].support()
        forward = Bound(type(self).forward, parameters[1:])
        return Support(kind, scalar_step(_end, *ends, forward, False), scalar_step(_end, *ends, forward, True))

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        return scalar_step(type(self).forward, parameters[0].draw(rng), *parameters[1:])

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        kind, base, rest = type(self), parameters[0], parameters[1:]
        forward, inverse = Bound(kind.forward, rest), Bound(kind.inverse, rest)
        kernels: dict[str, tuple[Kernel, tuple[Any, ...]]] = {
            "density": (_density, (base, inverse, Bound(kind.log_slope, rest))),
            "draw": (_sample, (base, forward)),
            "cdf": (_cdf, (base, inverse, *self.image, self.direction(*rest))),
            "quantile": (_quantile, (base, forward, self.direction(*rest))),
        }
        return kernels[role]


@distribution("dnLog(logDistribution: Distribution__Real) ~ RealPos")
@distribution("tnExp(baseDistribution: Distribution__Real) ~ RealPos")
class Exponentiated(_Transformed):
    """A number whose logarithm has the given distribution.

    > x ~ tnExp(dnLaplace(0, 1))
    > z ~ dnLog(dnNormal(0, 1))
    """

    forward, inverse, log_slope = exponential, natural_log, natural_log
    image = (0.0, math.inf)


@distribution("tnLog(baseDistribution: Distribution__RealPos) ~ Real")
class Logged(_Transformed):
    """The logarithm of a draw from the base distribution.

    > x ~ tnLog(dnExponential(1))
    """

    forward, inverse, log_slope = natural_log, exponential, negate


@distribution("tnInvlogit(baseDistribution: Distribution__Real) ~ Probability")
class Logistic(_Transformed):
    """A probability whose log odds have the base distribution.

    > p ~ tnInvlogit(dnNormal(0, 1.5))
    """

    forward, inverse = logistic, logit
    image = (0.0, 1.0)

    @staticmethod
    def log_slope(y: float) -> float:
        return log(y) + log1p(-y)


@distribution("tnLogit(baseDistribution: Distribution__Probability) ~ Real")
class LogOdds(_Transformed):
    """The log odds of a draw from the base distribution.

    > x ~ tnLogit(dnBeta(2, 2))
    """

    forward, inverse = logit, logistic

    @staticmethod
    def log_slope(y: float) -> float:
        return abs(y) + 2 * log1p(exponential(-abs(y)))


@distribution("tnShift(baseDistribution: Distribution__Real, delta: Real) ~ Real")
class Shifted(_Transformed):
    """A draw from the base distribution, plus delta. It can also be written with + or -.

    > age ~ tnShift(dnGamma(2, 1), 66)
    """

    requires = finite("delta")
    forward, inverse = add, subtract

    @staticmethod
    def value_type(base: Type, delta: Type) -> Type:
        assert base.draws
        if fits(base.draws, INTEGER) and not fits(delta, INTEGER):
            raise RevError("a distribution of whole numbers can be shifted only by a whole number")
        return narrowest_of(NATURAL, INTEGER, REAL_POS)(base.draws, delta)

    def check(self, base: Distribution, *_: Any) -> None:
        require_support(self, base, "interval", "integers")

    @staticmethod
    def log_slope(y: float, delta: float) -> float:
        return 0.0


def _nonzero(label: str) -> list[Condition]:
    return each("finite and not 0", lambda x: 0 < abs(x) < math.inf, label)


@distribution("tnScale(baseDistribution: Distribution__Real, lambda: Real) ~ Real")
class Scaled(_Transformed):
    """A draw from the base distribution, times lambda. It can also be written with * or /.

    > age ~ tnScale(dnBeta(2, 2), 100)
    """

    requires = _nonzero("lambda")
    forward, inverse = multiply, divide

    @staticmethod
    def value_type(base: Type, factor: Type) -> Type:
        return narrowest_of(PROBABILITY, REAL_POS)(base.draws, factor)

    def direction(self, *factor: Any) -> Any:
        return factor[0]

    @staticmethod
    def log_slope(y: float, factor: float) -> float:
        return log(abs(factor))


def _builder(kind: type[_Transformed]) -> Callable[[Distribution, Any], Distribution]:
    family = next(family for family in FAMILIES if isinstance(family, kind))

    def build(base: Distribution, number: Any) -> Distribution:
        family.check(base)
        return Distribution(family, (base, number))

    return build


_shift, _scale = _builder(Shifted), _builder(Scaled)
_NUMBER, _BASE = "x: Real", "dn: Distribution__Real"


def _operator(
    declaration: str, build: Callable[..., Distribution], rule: Callable[..., Type], conditions: list[Condition]
) -> None:
    operands = declaration[2:-1].replace(_BASE, "dnExponential(1)").replace(_NUMBER, "2").split(", ")
    example = f" {declaration[0]} ".join(operands) if operands[1:] else f"-{operands[0]}"
    declare_guarded(
        f"{declaration} -> Distribution__Real",
        build,
        conditions,
        doc=f"The distribution of the result, when the operand is drawn from its distribution.\n> x ~ {example}",
        traced=build,
        result_type=lambda *types: distribution_of(rule(*types)),
        types_by_value=True,
    )


def _difference_type(dn: Type, x: Type) -> Type:
    return narrowest_of(INTEGER)(Shifted.value_type(dn, x))


def _quotient_type(dn: Type, x: Type) -> Type:
    return narrowest_of(REAL_POS)(dn.draws, x)


_operator(f"+({_BASE}, {_NUMBER})", _shift, Shifted.value_type, finite("x"))
_operator(f"+({_NUMBER}, {_BASE})", lambda x, dn: _shift(dn, x), lambda x, dn: Shifted.value_type(dn, x), finite("x"))
_operator(f"-({_BASE}, {_NUMBER})", lambda dn, x: _shift(dn, scalar_step(negate, x)), _difference_type, finite("x"))
_operator(f"-({_NUMBER}, {_BASE})", lambda x, dn: _shift(_scale(dn, -1.0), x), lambda *_: REAL, finite("x"))
_operator(f"-({_BASE})", lambda dn: _scale(dn, -1.0), lambda _: REAL, [])
_operator(f"*({_BASE}, {_NUMBER})", _scale, Scaled.value_type, _nonzero("x"))
_operator(f"*({_NUMBER}, {_BASE})", lambda x, dn: _scale(dn, x), lambda x, dn: Scaled.value_type(dn, x), _nonzero("x"))
_operator(
    f"/({_BASE}, {_NUMBER})", lambda dn, x: _scale(dn, scalar_step(divide, 1.0, x)), _quotient_type, _nonzero("x")
)
