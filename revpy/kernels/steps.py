"""Call kernels on operands: at once if they are concrete, else as steps for a chain to run.

Code written with `scalar_step` and `array_step` thus serves the interpreter and the engine alike, and
whatever depends on constants alone is computed once, before the chain starts.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from revpy.kernels.memory import bound_form, call_compiled
from revpy.kernels.operands import Callback, Scratch, Shape, Slot, Step, is_symbolic, shape_of
from revpy.kernels.types import ArrayKind, Kernel, Role, Vector, is_record, parameter_kinds

# A kernel is compiled once Python has fed it this many array elements. Counting work, not time,
# keeps a seeded script's results the same to the last bit.
_ELEMENTS_BEFORE_COMPILING = 2_000_000
_elements_fed: Counter[Kernel] = Counter()


def kernels_met() -> list[Kernel]:
    """Those that the interpreter has called, or been made ready to call, so far."""
    return list(_elements_fed)


def scalar_step(kernel: Kernel, *operands: Any) -> Any:
    """The number that `kernel(*operands)` returns."""
    if is_symbolic(operands):
        return Slot((), Step(kernel, operands))
    return run(kernel, *operands)


def array_step(shape: Shape, kernel: Kernel, *operands: Any) -> Any:
    """The array of this shape that `kernel(out, *operands)` fills."""
    dtype = parameter_kinds(kernel)[0].dtype
    if is_symbolic(operands):
        return Slot(shape, Step(kernel, operands), dtype)
    out = np.zeros(shape, dtype)
    run(kernel, out, *operands)
    return out


def python_step(shape: Shape, function: Callable[[Callable[[Slot], Any]], Any], inputs: Any) -> Slot:
    """A step that calls back into Python, for what no kernel does. It reads only the slots in `inputs`."""
    return Slot(shape, Step(Callback(function), (inputs,)))


def gather(parts: Sequence[Any]) -> Any:
    """A vector of operands. Numbers, or arrays of one shape, become one Slot if any is a Slot."""
    if not any(isinstance(part, Slot) for part in parts) or not all(map(is_numeric, parts)):
        return list(parts)
    shapes = {shape_of(part) for part in parts}
    if len(shapes) > 1:
        return list(parts)
    row = Slot((len(parts), *shapes.pop()))
    for index, part in enumerate(parts):
        if isinstance(part, Slot):
            # Each part is computed in its place in the row, but it can live in only one row.
            if part.home is not None:
                part = Slot(part.shape, Step(copy_cells, (part,)) if part.shape else Step(identity, (part,)))
            part.home = (row, index * part.size)
        row.parts.append(part)
    return row


def is_numeric(operand: Any) -> bool:
    """Whether a kernel could take this for a number or an array of floats."""
    if isinstance(operand, list):
        return all(map(is_numeric, operand)) and not is_symbolic(operand) and len(set(map(np.shape, operand))) < 2
    return isinstance(operand, int | float | np.ndarray) or (isinstance(operand, Slot) and operand.dtype == "float64")


def identity(x: float) -> float:
    return x


def copy_cells(out: Vector, source: Vector) -> None:
    for i in range(out.size):
        out[i] = source[i]


def run(kernel: Kernel, *operands: Any) -> Any:
    """Call a kernel on concrete operands: as plain Python, unless that is slow or would differ."""
    arguments = _python_arguments(kernel, operands)
    _elements_fed[kernel] += sum(a.size for a in arguments if isinstance(a, np.ndarray))
    if _elements_fed[kernel] < _ELEMENTS_BEFORE_COMPILING and "heavy" not in kernel.__dict__:
        try:
            result = kernel(*arguments)
            return result.item() if isinstance(result, np.generic) else result
        except (ZeroDivisionError, OverflowError):
            pass  # compiled code gives an infinity or NaN here
    return call_compiled(kernel, [a if isinstance(a, np.ndarray) else o for a, o in zip(arguments, operands)])


def direct(kernel: Kernel) -> Kernel:
    """`run` for one kernel, without the conversions if it takes only numbers and a generator."""
    _elements_fed[kernel] += 0
    if any(isinstance(kind, ArrayKind | Role) or is_record(kind) for kind in parameter_kinds(kernel)):
        return functools.partial(run, kernel)

    def call(*operands: Any) -> Any:
        try:
            return kernel(*operands)
        except (ZeroDivisionError, OverflowError):
            return call_compiled(kernel, operands)

    return call


def _python_arguments(owner: Kernel, operands: Sequence[Any]) -> list[Any]:
    return [_python_argument(kind, operand) for kind, operand in zip(parameter_kinds(owner), operands, strict=True)]


def _python_argument(kind: Any, operand: Any) -> Any:
    if isinstance(kind, ArrayKind):
        array = np.ascontiguousarray(operand.initial if isinstance(operand, Scratch) else operand, kind.dtype)
        return array.reshape(kind.fit(array.shape))
    if isinstance(kind, Role):
        bound = bound_form(operand, kind)
        fixed = bound.operands[1:] if kind.name == "draw" else bound.operands
        assert not isinstance(bound.kernel, Callback)
        call = direct(bound.kernel)
        return lambda first: call(first, *fixed)
    if is_record(kind):
        return kind(*_python_arguments(kind, operand))
    return kind(operand) if kind in (float, int, bool) else operand
