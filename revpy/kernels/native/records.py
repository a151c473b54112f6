"""Records (see `memory`) as compiled code sees them: reading a kernel's arguments from one, and calling one."""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from revpy.kernels.types import ArrayKind, Kernel, Rng, Role, is_record, parameter_kinds

WORDS = types.CPointer(types.int64)
_GENERATOR = numba.typeof(np.random.default_rng(0))
_GENERATOR_WORDS = ("state_address", "state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")
_FIRST_ARGUMENT = 2


@intrinsic
def _pointer(_: Any, address: Any, element: Any) -> Any:
    pointer = types.CPointer(element.dtype)
    return pointer(types.int64, element), lambda c, b, s, a: b.inttoptr(a[0], c.get_value_type(pointer))


@intrinsic
def _call(_: Any, record: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.inttoptr(arguments[0], context.get_value_type(WORDS))
        entry = builder.inttoptr(builder.load(words), ir.FunctionType(ir.IntType(64), [words.type]).as_pointer())
        return builder.call(entry, [words])

    return types.int64(types.int64), build


def call_record(record: Any) -> Any:
    return _call(record)


def apply_record(function: Any, x: Any) -> Any:
    _pointer(_pointer(function, np.int64)[2], np.float64)[0] = x
    if not _call(function):
        raise RuntimeError("an inner kernel failed")
    return _pointer(_pointer(function, np.int64)[1], np.float64)[0]


def sample_record(draw: Any, rng: Any) -> Any:
    if not _call(draw):
        raise RuntimeError("an inner kernel failed")
    return _pointer(_pointer(draw, np.int64)[1], np.float64)[0]


def set_result(record: Any, result: Any) -> None:
    _pointer(record[1], np.float64)[0] = result


def _type_of(kind: Any) -> Any:
    if isinstance(kind, ArrayKind):
        return types.Array(getattr(types, kind.dtype), kind.ndim, "C")
    if isinstance(kind, Role):
        return types.int64
    if is_record(kind):
        return types.BaseTuple.from_types([_type_of(field) for field in parameter_kinds(kind)], kind)
    return _GENERATOR if kind is Rng else numba.typeof(kind())


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """The next argument. Arrays and generators have no owner, so they cost no reference counting."""
    type_ = _type_of(kind)
    if is_record(kind):
        return context.make_tuple(builder, type_, [_read(context, builder, f, words) for f in parameter_kinds(kind)])
    if isinstance(kind, Role):
        return next(words)
    if isinstance(kind, ArrayKind):
        array, element = context.make_array(type_)(context, builder), context.get_data_type(type_.dtype)
        start, *shape = itertools.islice(words, 1 + kind.ndim)
        item = start.type(context.get_abi_sizeof(element))
        strides = list(itertools.accumulate(shape[:0:-1], builder.mul, initial=item))[::-1]
        return populate_array(
            array, builder.inttoptr(start, element.as_pointer()), shape, strides, item, None
        )._getvalue()
    if kind is Rng:
        state = builder.inttoptr(next(words), context.get_value_type(WORDS))
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(context, builder)
        for index, name in enumerate(_GENERATOR_WORDS):
            setattr(bits, name, builder.load(cgutils.gep(builder, state, index)))
        generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()
    number = builder.load(builder.inttoptr(next(words), ir.DoubleType().as_pointer()))
    return context.cast(builder, number, types.float64, type_)


def argument_reader(kernel: Kernel) -> Any:
    """A compiled function from a record to the tuple of this kernel's arguments."""
    kinds = parameter_kinds(kernel)
    together = types.Tuple([_type_of(kind) for kind in kinds])

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = (builder.load(cgutils.gep(builder, given[0], i)) for i in itertools.count(_FIRST_ARGUMENT))
        return context.make_tuple(builder, together, [_read(context, builder, kind, words) for kind in kinds])

    return intrinsic(lambda _, record: (together(WORDS), build))


def generator_words(rng: Rng) -> list[int]:
    """What compiled code needs to draw from `rng`, in the order of _GENERATOR_WORDS."""
    interface = rng.bit_generator.ctypes
    functions: list[Callable[..., Any]] = [interface.next_uint64, interface.next_uint32, interface.next_double]
    addresses = [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions]  # type: ignore[arg-type]
    return [interface.state_address, interface.state_address, *addresses]
