"""Declare a distribution once, and get its dn*, d*, r*, p* and q* builtins.

A class holds the mathematics. For a `KernelFamily` that is a few static kernels, whose parameters are the
declared ones in order; one that needs stages, or values that are not numeric, derives from `Family`.
"""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from revpy.builtins.registry import declare
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.graph.types import Type, distribution_of, type_named, vector_of
from revpy.kernels import maths
from revpy.kernels.operands import Shape, Slot, Untraceable, is_symbolic, shape_of
from revpy.kernels.steps import array_step, direct, scalar_step
from revpy.kernels.types import Kernel, Rng
from revpy.language.interpreter import Interpreter
from revpy.language.variables import check_size

FamilyT = TypeVar("FamilyT", bound=type[Family])
FAMILIES: list[Family] = []


class KernelFamily(Family):
    """Kernels: `density(x, ...)` is the log density, `sample(rng, ...)` draws, and `cdf(x, ...)` and
    `quantile(p, ...)` are optional. If values are arrays, `shape` says so, and it is `sample(out, rng, ...)`.
    """

    density: ClassVar[Kernel]
    sample: ClassVar[Kernel]

    def __init__(self) -> None:
        self._sample = direct(type(self).sample)

    def shape(self, *parameters: Any) -> Shape:
        return ()

    def operands(self, *parameters: Any) -> tuple[Any, ...]:
        """What the kernels get after their first parameter, if not the parameters as they are."""
        return parameters

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        found = getattr(type(self), "sample" if role == "draw" else role, None)
        return found and (found, self.operands(*parameters))

    def log_density(self, state: Any, *parameters: Any) -> Any:
        self.state_of(state, *parameters)
        return scalar_step(type(self).density, state, *self.operands(*parameters))

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        if shape := self.shape(*parameters):
            return array_step(shape, type(self).sample, rng, *self.operands(*parameters))
        return self._sample(rng, *self.operands(*parameters))

    def state_of(self, value: Any, *parameters: Any) -> Any:
        expected, given = self.shape(*parameters), shape_of(value)
        if given != expected:
            sizes = [" x ".join(map(str, shape)) or "one number" for shape in (expected, given)]
            raise RevError(f"values of this {self.name} have size {sizes[0]}, not {sizes[1]}")
        return value


def fixed(operand: Any, what: str) -> Any:
    """An argument that sets a size, which a chain cannot change."""
    if is_symbolic(operand):
        raise RevError(f"{what} must be a constant, not a random variable")
    return operand


def distribution(declaration: str) -> Callable[[FamilyT], FamilyT]:
    """Declare `dnName|dnAlias(parameters) ~ Type`.

    The class may define `check(*parameters)`, which raises a RevError on impossible ones (they may be
    symbolic), and a static `value_type(*types)`, which narrows the declared type.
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

    def value_type(self, *types: Type) -> Type:
        rule = getattr(self.family, "value_type", None)
        found = rule(*types) if rule else type_named(self.value_name)
        assert isinstance(found, Type)
        return found

    def declare_form(self, prefix: str, first: str, last: str, returns: str, function: Any, **options: Any) -> None:
        stems = [name.removeprefix("dn") for name in self.names if name.startswith("dn")]
        spellings = [prefix + spelled for stem in stems for spelled in (stem.lower(), stem[0].lower() + stem[1:], stem)]
        if spellings:
            parameters = ", ".join(filter(None, [first, self.parameters, last]))
            declare(f"{'|'.join(dict.fromkeys(spellings))}({parameters}) -> {returns}", function, **options)

    def declare_all(self) -> None:
        name, value = self.family.name, self.value_name
        declare(
            f"{'|'.join(self.names)}({self.parameters}) -> Distribution__{value}",
            self.construct,
            doc=self.family.__doc__,
            traced=self.construct,
            live=True,
            result_type=lambda *types: distribution_of(self.value_type(*types)),
            types_by_value=hasattr(self.family, "value_type"),
        )
        x = "x: Real" if value in ("RealPos", "Probability") else "x: Integer" if value == "Natural" else f"x: {value}"
        doc = f"The density of {name}, as its logarithm unless log=FALSE."
        self.declare_form("d", x, "log: Bool = TRUE", "Real", self.density, doc=doc, traced=self.density)
        self.declare_form(
            *("r", "n: Natural = 1", "", f"{value}[]", self.draws),
            doc=f"A vector of n draws from {name}.",
            pure=False,
            takes_context=True,
            result_type=lambda _, *types: vector_of(self.value_type(*types)),
        )
        for prefix, role, first, returns in ("p", "cdf", x, "Probability"), ("q", "quantile", "p: Probability", value):
            if hasattr(self.family, role):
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
        return result if as_log else scalar_step(_exp, result)

    def draws(self, interpreter: Interpreter, n: int, *parameters: Any) -> list[Any]:
        check_size(n)
        if self.check:
            self.check(*parameters)
        family, rng = self.family, interpreter.rng
        return [family.value_of(family.draw(rng, *parameters), *parameters) for _ in range(n)]

    def through_kernel(self, role: str) -> Callable[..., Any]:
        def function(first: Any, *parameters: Any) -> Any:
            kernel, operands, _ = self.construct(*parameters).bound(role)
            return scalar_step(kernel, first, *operands)

        return function


def _exp(x: float) -> float:
    return maths.exp(x)
