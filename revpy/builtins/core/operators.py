"""Arithmetic, on numbers and element by element."""

from collections.abc import Callable
from typing import Any

from revpy.builtins.registry import F, function, kernel
from revpy.errors import RevError
from revpy.graph.types import (
    INTEGER,
    NATURAL,
    PROBABILITY,
    REAL,
    REAL_POS,
    Type,
    fits,
    scalar_type,
    vector_of,
)
from revpy.kernels import maths
from revpy.kernels.operands import Shape, shape_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Kernel, Vector
from revpy.language.display import joined
from revpy.language.variables import MAX_VECTOR_SIZE

Rule = Callable[[Type, Type], Type]


def narrowest_of(*candidates: Type) -> Callable[..., Type]:
    """The rule that gives the first candidate which all the arguments fit, or else Real."""
    return lambda *types: next((c for c in candidates if all(fits(scalar_type(t), c) for t in types)), REAL)


def common_shape(*operands: Any) -> Shape:
    """The shape of an elementwise result: a single number goes with any size."""
    shapes = {shape for operand in operands if (shape := shape_of(operand))}
    if len(shapes) > 1:
        sizes = " and ".join(" x ".join(map(str, shape_of(operand))) for operand in operands if shape_of(operand))
        raise RevError(f"an operation element by element needs operands of one size, not {sizes}")
    return shapes.pop()


def _elementwise(operation: Callable[[float, float], float]) -> Kernel:
    def elementwise(out: Vector, a: Vector, b: Vector) -> None:
        if b.size == 1:
            number = b[0]
            for i in range(out.size):
                out[i] = operation(a[i], number)
        else:
            for i in range(out.size):
                out[i] = operation(a[0 if a.size == 1 else i], b[i])

    return elementwise


def arithmetic(names: str, rule: Rule, on_matrices: bool = True) -> Callable[[F], F]:
    """Declare an operator on numbers, vectors and matrices, from its kernel on numbers."""

    def register(operation: F) -> F:
        kernel(f"{names}(a: Real, b: Real) -> Real", result_type=rule, any_numbers=True)(operation)
        on_arrays = _elementwise(operation)

        def apply(a: Any, b: Any) -> Any:
            return array_step(common_shape(a, b), on_arrays, a, b)

        def vector_rule(a: Type, b: Type) -> Type:
            return vector_of(rule(scalar_type(a), scalar_type(b)))

        apply.__doc__ = f"{operation.__doc__}\n\nOn vectors and matrices it works element by element."
        for operands in "a: Real[], b: Real[]|Real", "a: Real, b: Real[]":
            function(f"{names}({operands}) -> Real[]", traceable=True, result_type=vector_rule)(apply)
        for operands in f"a: MatrixReal, b: {'MatrixReal|' * on_matrices}Real", "a: Real, b: MatrixReal":
            function(f"{names}({operands}) -> MatrixReal", traceable=True)(apply)
        return operation

    return register


@arithmetic("+", narrowest_of(NATURAL, INTEGER, REAL_POS))
def add(a: float, b: float) -> float:
    """The sum.

    > 1 + 2.5
    > [1, 2] + 10
    """
    return a + b


@arithmetic("-", narrowest_of(INTEGER))
def subtract(a: float, b: float) -> float:
    """The difference.

    > 5 - 7
    > [3, 4] - [1, 2]
    """
    return a - b


@arithmetic("*", narrowest_of(NATURAL, INTEGER, PROBABILITY, REAL_POS), on_matrices=False)
def multiply(a: float, b: float) -> float:
    """The product.

    > 2 * 3.5
    > [1, 2] * [10, 100]
    """
    product = a * b
    return product if -1e300 < product < 1e300 else product * 1.0  # Python's whole numbers would grow without end


@arithmetic("/", narrowest_of(REAL_POS))
def divide(a: float, b: float) -> float:
    """The quotient, which is never rounded to a whole number.

    > 7 / 2
    > [2, 4] / 8
    """
    return maths.divide(a, b)


def _power_type(base: Type, exponent: Type) -> Type:
    """A whole power of a negative number can be negative; any other power of one is not a number."""
    return REAL if fits(exponent, INTEGER) and not fits(base, REAL_POS) else REAL_POS


@arithmetic("^", _power_type, on_matrices=False)
def power(a: float, b: float) -> float:
    """A number raised to a power.

    > 2 ^ 10
    > power(9, 0.5)
    """
    return maths.sqrt(a) if b == 0.5 else float(a) * a if b == 2 else maths.power(a, b)


kernel("power(base: Real, exponent: Real) -> RealPos", result_type=_power_type)(power)


@kernel("%(a: Natural, b: Natural) -> Natural", any_numbers=True)
def remainder(a: int, b: int) -> int:
    """The remainder of a division; that of a division by 0 is the number itself.

    > 7 % 3
    """
    return a % b if b else a


@kernel("-(a: Real) -> Real", result_type=narrowest_of(INTEGER), any_numbers=True)
def negate(a: float) -> float:
    """The number with the opposite sign.

    > -rate
    """
    return 0 - a


@function("-(a: Real[]) -> Real[]", traceable=True, result_type=lambda a: vector_of(narrowest_of(INTEGER)(a)))
@function("-(a: MatrixReal) -> MatrixReal", traceable=True)
def negate_each(a: Any) -> Any:
    """Every element with the opposite sign.

    > -[1, 2]
    """
    return array_step(shape_of(a), _SUBTRACT_EACH, 0.0, a)


_SUBTRACT_EACH = _elementwise(subtract)


@function("+(a: Real|Real[]) -> Real", traceable=True, result_type=lambda a: a)
def unchanged(a: Any) -> Any:
    """The operand itself.

    > +2
    """
    return a


@function("+(a: String, b: Any) -> String", any_numbers=True)
@function("+(a: Any, b: String) -> String", any_numbers=True)
def concatenate(a: Any, b: Any) -> str:
    """Two values joined as text.

    > "output/run_" + 3 + ".log"
    """
    left, right = joined(a), joined(b)
    if len(left) + len(right) > MAX_VECTOR_SIZE:
        raise RevError(f"a text can have at most {MAX_VECTOR_SIZE:,} characters")
    return left + right
