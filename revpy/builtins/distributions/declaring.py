"""Declare a distribution once, and get its dn*, d*, r*, p* and q* builtins.

A class holds the mathematics. For a `KernelFamily` that is a few static kernels, whose parameters are the
declared ones in order; one that needs stages, or values that are not numeric, derives from `Family`.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, TypeVar

from revpy.builtins.core.maths import exponential
from revpy.builtins.distributions.conditions import Condition, declare_guarded
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.graph.types import ANY, REAL, Type, distribution_of, join, scalar_type, type_named, vector_of
from revpy.kernels.operands import Bound, Shape, Slot, Untraceable, is_symbolic, shape_of
from revpy.kernels.steps import array_step, direct, scalar_step
from revpy.kernels.types import Cdf, Kernel, Rng, apply
from revpy.language.interpreter import Interpreter
from revpy.language.variables import check_size

FamilyT = TypeVar("FamilyT", bound=type[Family])
FAMILIES: list[Family] = []


class KernelFamily(Family):
    """Kernels: `density(x, ...)` is the log density, and `sample(rng, ...)` draws. `cdf(x, ...)` is optional,
    and is inverted numerically unless there is a `quantile(p, ...)`. If values are arrays, `shape` says so,
    and it is `sample(out, rng, ...)`.

    A costly term that does not depend on x goes in `constant(...)`, a step of its own, and the density is
    then `density(x, constant, ...)`.
    """

    density: ClassVar[Kernel]
    sample: ClassVar[Kernel]
    requires: ClassVar[Sequence[Condition]] = ()

    @cached_property
    def _sample(self) -> Kernel:
        return direct(type(self).sample)

    def shape(self, *parameters: Any) -> Shape:
        return ()

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        """What the kernels get after their first parameter, if not the parameters as they are.

        For a distribution of numbers this must make no steps: it may be called after the plan is made.
        """
        return parameters

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        kind, operands = type(self), self.operands(*parameters)
        if role == "density" and hasattr(kind, "constant"):
            return _with_constant(kind.density, kind.constant), operands
        if role == "quantile" and hasattr(kind, "cdf") and not hasattr(kind, "quantile"):
            support = self.support(*parameters)
            return invert_cdf, (Bound(kind.cdf, operands), support.lower, support.upper, support.kind == "integers")
        found = getattr(kind, "sample" if role == "draw" else role, None)
        return found and (found, operands)

    def staged_density(self, *parameters: Any) -> Bound:
        """The density kernel, with its constant as a step."""
        operands, constant = self.operands(*parameters), getattr(self, "constant", None)
        return Bound(type(self).density, (scalar_step(constant, *operands), *operands) if constant else operands)

    def log_density(self, state: Any, *parameters: Any) -> Any:
        self.state_of(state, *parameters)
        return scalar_step(type(self).density, state, *self.staged_density(*parameters).operands)

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        return self.draws(1, rng, parameters)[0]

    def draws(self, n: int, rng: Rng, parameters: tuple[Any, ...]) -> list[Any]:
        operands = self.operands(*parameters)
        if shape := self.shape(*parameters):
            return [array_step(shape, type(self).sample, rng, *operands) for _ in range(n)]
        return [self._sample(rng, *operands)] if n == 1 else [self._sample(rng, *operands) for _ in range(n)]

    def state_of(self, value: Any, *parameters: Any) -> Any:
        check_shape(self, value, self.shape(*parameters))
        return value


def check_shape(family: Family, value: Any, expected: Shape) -> None:
    if (given := shape_of(value)) != expected:
        sizes = [" x ".join(map(str, shape)) or "one number" for shape in (expected, given)]
        raise RevError(f"values of this {family.name} have size {sizes[0]}, not {sizes[1]}")


@cache
def _with_constant(density: Kernel, constant: Kernel) -> Kernel:
    """A staged density as one kernel, for other kernels to call."""

    def whole_density(x: Any, *operands: Any) -> Any:
        return density(x, constant(*operands), *operands)

    whole_density.__annotations__ = {name: kind for name, kind in density.__annotations__.items() if name != "constant"}
    return whole_density


def invert_cdf(p: float, cdf: Cdf, lower: float, upper: float, whole: bool) -> float:
    """The least x between the bounds whose cdf reaches p, by bisection."""
    if math.isnan(p + apply(cdf, 0.0)):
        return math.nan
    if p <= 0 or p >= 1:
        return lower if p <= 0 else upper
    if whole:
        p *= 1 - 1e-14  # so that rounding in the cdf cannot skip a value
    below, above = -1.0, 1.0
    while below > -math.inf and apply(cdf, below) >= p:
        below, above = 2 * below, below
    while above < math.inf and apply(cdf, above) < p:
        below, above = above, 2 * above
    while True:
        middle = below / 2 + above / 2
        if whole:
            middle -= middle % 1
        if not below < middle < above:
            return above
        below, above = (middle, above) if apply(cdf, middle) < p else (below, middle)


def fixed(operand: Any, what: str) -> Any:
    """An argument that sets a size, which a chain cannot change."""
    if is_symbolic(operand):
        raise RevError(f"{what} must be a constant, not a random variable")
    return operand


def distribution(declaration: str) -> Callable[[FamilyT], FamilyT]:
    """Declare `dnName|dnAlias(parameters) ~ Type`.

    The class may list in `requires` the conditions that constant parameters must meet. It may define
    `check(*parameters)`, which raises a RevError on parameters of the wrong size or form (they may be symbolic,
    or the present values of random variables), and a static `value_type(*types)`, which narrows the declared type.
    If it sets `takes_varying`, a vector among its parameters may be a Varying.
    """
    head, _, value_name = declaration.rpartition(" ~ ")
    names, _, parameters = head[:-1].partition("(")

    def register(kind: FamilyT) -> FamilyT:
        family = kind()
        family.name = names.split("|")[0]
        FAMILIES.append(family)
        _Forms(family, names.split("|"), parameters, value_name).declare_all()
        return kind

    return register


class _Forms:
    """The builtins that derive from one family."""

    def __init__(self, family: Family, names: list[str], parameters: str, value_name: str) -> None:
        self.family, self.names, self.parameters, self.value_name = family, names, parameters, value_name
        self.check: Callable[..., None] | None = getattr(family, "check", None)
        self.conditions: Sequence[Condition] = getattr(family, "requires", ())

    def value_type(self, *types: Type) -> Type:
        rule = getattr(self.family, "value_type", None)
        found = rule(*types) if rule else type_named(self.value_name)
        assert isinstance(found, Type)
        return found

    def density_type(self, x: Type, *types: Type) -> Type:
        """Where the parameters decide the type of the values, the declaration cannot check x."""
        wanted = self.value_type(*types[:-1])
        if scalar_type(join(x, wanted)) is ANY and scalar_type(wanted) is not ANY:
            raise RevError(f"values of this {self.family.name} are of type {wanted}, not {x}")
        return REAL

    def declare_form(self, prefix: str, first: str, last: str, returns: str, function: Any, **options: Any) -> None:
        stems = [name[2:] for name in self.names]
        spellings = [prefix + spelled for stem in stems for spelled in (stem.lower(), stem[0].lower() + stem[1:], stem)]
        own = self.parameters.replace("/n: ", ": ") if prefix == "r" else self.parameters  # n counts the draws
        parameters = ", ".join(filter(None, [first, own, last]))
        declaration = f"{'|'.join(dict.fromkeys(spellings))}({parameters}) -> {returns}"
        options["doc"] += self.example(prefix, spellings[2])
        declare_guarded(declaration, function, self.conditions, **options)

    def example(self, prefix: str, form: str) -> str:
        """That of a form, from the line `> x ~ dnName(...)` in the family's own and the lines before it."""
        lines = [line.strip() for line in (self.family.__doc__ or "").splitlines() if line.lstrip().startswith("> ")]
        for count, line in enumerate(lines):
            variable, _, call = line[2:].partition(" ~ ")
            name, _, arguments = call.partition("(")
            if name in self.names:
                first = {"r": "2", "q": "0.975"}.get(prefix, variable)
                return "\n".join(["", *lines[: count + (first == variable)], f"> {form}({first}, {arguments}"])
        return ""

    def declare_all(self) -> None:
        name, value = self.family.name, self.value_name
        declare_guarded(
            f"{'|'.join(self.names)}({self.parameters}) -> Distribution__{value}",
            self.construct,
            self.conditions,
            doc=self.family.__doc__,
            traced=self.construct,
            live=True,
            result_type=lambda *types: distribution_of(self.value_type(*types)),
            types_by_value=hasattr(self.family, "value_type"),
            takes_varying=getattr(self.family, "takes_varying", False),
        )
        if not name.startswith("dn"):
            return
        x = "x: Real" if value in ("RealPos", "Probability") else "x: Integer" if value == "Natural" else f"x: {value}"
        doc = f"The density of {name}, as its logarithm unless log=FALSE."
        typed = {"result_type": self.density_type} if "Any" in value else {}
        self.declare_form("d", x, "log: Bool = TRUE", "Real", self.density, doc=doc, traced=self.density, **typed)
        self.declare_form(
            *("r", "n: Natural = 1", "", f"{value}[]", self.draws),
            doc=f"A vector of n draws from {name}.",
            pure=False,
            takes_context=True,
            result_type=lambda _, *types: vector_of(self.value_type(*types)),
        )
        if hasattr(self.family, "cdf"):
            p = "quantile: Probability" if re.search(r"\bp: ", self.parameters) else "p: Probability"
            for prefix, role, first, returns in ("p", "cdf", "x: Real", "Probability"), ("q", "quantile", p, value):
                function = self.through_kernel(role)
                self.declare_form(prefix, first, "", returns, function, doc=f"The {role} of {name}.", traced=function)

    def construct(self, *parameters: Any) -> Distribution:
        if self.check:
            self.check(*parameters)
        return Distribution(self.family, parameters)

    def density(self, x: Any, *rest: Any) -> Any:
        *parameters, as_log = rest
        given = self.construct(*parameters)
        if isinstance(as_log, Slot) or (self.family.follows_parameters and is_symbolic((x, given))):
            raise Untraceable
        result = given.log_density(given.state_of(x))
        return result if as_log else scalar_step(exponential, result)

    def draws(self, interpreter: Interpreter, n: int, *parameters: Any) -> list[Any]:
        check_size(n)
        if self.check:
            self.check(*parameters)
        family, rng = self.family, interpreter.rng
        if isinstance(family, KernelFamily):
            return family.draws(n, rng, parameters)
        states = [family.faithful_draw(rng, *parameters) for _ in range(n)]
        if any(state is None for state in states):
            interpreter.warn(
                f"{family.name} has no exact draws with these arguments; the values suit the start of a chain, "
                "but need not follow the distribution. To sample it, run mcmc() on it",
                interpreter.position,
            )
        return [family.value_of(family.draw(rng, *parameters) if s is None else s, *parameters) for s in states]

    def through_kernel(self, role: str) -> Callable[..., Any]:
        def function(first: Any, *parameters: Any) -> Any:
            kernel, operands, _ = self.construct(*parameters).bound(role)
            assert callable(kernel)
            return scalar_step(kernel, first, *operands)

        return function
