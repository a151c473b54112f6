"""Compile a kernel to a C entry point that Numba caches on disk. No other module touches Numba.

An entry point takes the address of a record (see `memory`), stores the kernel's result and returns 1.
Numba swallows an exception and returns 0, so a failure can never be mistaken for a result.
"""

import ctypes
import hashlib
import importlib
import itertools
import operator
import re
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, compiler, event
from numba.extending import (
    get_cython_function_address,
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from revpy.folders import cache_folder
from revpy.kernels.lanes import WIDTH
from revpy.kernels.sources import Sources
from revpy.kernels.types import ArrayKind, Kernel, Rng, Role, is_record, parameter_kinds, returns_value


class _NoEnvironments:
    def set_env(self, *_: Any) -> None:
        """Only code that runs needs one."""


class _UnbuiltLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is only ever inlined. Numba would optimise and assemble it at each level of calls."""

    def _optimize_final_module(self) -> None:
        """That is done once, in the entry point."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _NoEnvironments() if self._finalized else self._codegen


class _HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Kernel) -> Any:
        self.state.library = _UnbuiltLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


# None of the fastmath flags assumes finite numbers.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}, "forceinline": True, "no_cfunc_wrapper": True}
_OPTIONS["pipeline_class"] = _HelperCompiler
_WORDS = types.CPointer(types.int64)
_GENERATOR = numba.typeof(np.random.default_rng(0))
_GENERATOR_WORDS = ("state_address", "state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")
_STAMP = hashlib.sha256(
    Path(__file__).read_bytes() + f"{np.__version__} {numba.config.BOUNDSCHECK}".encode()
).hexdigest()[:8]
_lock = threading.RLock()


@intrinsic
def _pointer(_: Any, address: Any, element: Any) -> Any:
    pointer = types.CPointer(element.dtype)
    return pointer(types.int64, element), lambda c, b, s, a: b.inttoptr(a[0], c.get_value_type(pointer))


@intrinsic
def _call(_: Any, record: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.inttoptr(arguments[0], context.get_value_type(_WORDS))
        entry = builder.inttoptr(builder.load(words), ir.FunctionType(ir.IntType(64), [words.type]).as_pointer())
        return builder.call(entry, [words])

    return types.int64(types.int64), build


@intrinsic
def _generator(_: Any, words: Any) -> Any:
    """A Generator over borrowed state: without an owner, it costs no reference counting."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(context, builder)
        for index, name in enumerate(_GENERATOR_WORDS):
            setattr(bits, name, builder.load(cgutils.gep(builder, arguments[0], index)))
        generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return _GENERATOR(words), build


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, a: b.cttz(a[0], cgutils.true_bit)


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


def trailing_zeros(bits: Any) -> Any:
    return _trailing_zeros(bits)


class _LanesType(types.Type):  # type: ignore[misc]
    """What `lanes` passes around."""

    def __init__(self, width: int) -> None:
        super().__init__(f"lanes{width}")
        self.register = ir.VectorType(ir.DoubleType(), width)


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.register))


def _lanes_address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _LanesType) -> Any:
    matrix, (row, column) = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1:3]
    rows, columns = cgutils.unpack_tuple(builder, matrix.shape)
    if context.enable_boundscheck:
        for index, size in (row, rows), (column, builder.sub(columns, columns.type(kind.register.count - 1))):
            cgutils.do_boundscheck(context, builder, index, size)
    cell = builder.gep(matrix.data, [builder.add(builder.mul(row, columns), column)])
    return builder.bitcast(cell, kind.register.as_pointer())


def _shuffled(builder: Any, lanes: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(cgutils.int32_t, len(places))(places))


def _repeated(builder: Any, x: Any, register: Any) -> Any:
    return _shuffled(builder, builder.insert_element(register(None), x, cgutils.int32_t(0)), [0] * register.count)


def _llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{arguments[-1].type.count}f64")
    return builder.call(function, arguments, fastmath=("reassoc",))


def _sources_of_lanes(kind: _LanesType) -> tuple[Any, Any]:
    def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
        signature = kind(matrix, types.int64, types.int64)
        return signature, lambda c, b, s, a: b.load(_lanes_address(c, b, s, a, kind), align=8)

    def repeat(_: Any, x: Any) -> Any:
        return kind(types.float64), lambda c, b, s, a: _repeated(b, a[0], kind.register)

    return intrinsic(load), intrinsic(repeat)


_load, _repeat = _sources_of_lanes(_LanesType(WIDTH))
_load_four, _repeat_four = _sources_of_lanes(_LanesType(4))


@intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _lanes_address(context, builder, signature, arguments, lanes), align=8)

    return types.void(matrix, types.int64, types.int64, lanes), build


@intrinsic
def _sum(_: Any, lanes: Any) -> Any:
    zero = ir.DoubleType()(-0.0)
    return types.float64(lanes), lambda c, b, s, a: _llvm(b, "vector.reduce.fadd", zero.type, zero, a[0])


@intrinsic
def _any_above(_: Any, lanes: Any, limits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered(">", *arguments)
        return cgutils.is_true(builder, builder.bitcast(mask, ir.IntType(lanes.register.count)))

    return types.boolean(lanes, lanes), build


@intrinsic(prefer_literal=True)
def _swap(_: Any, lanes: Any, distance: Any) -> Any:
    places = [place ^ distance.literal_value for place in range(lanes.register.count)]
    return lanes(lanes, distance), lambda c, b, s, a: _shuffled(b, a[0], places)


def _declare_arithmetic(operation: Any, instruction: str) -> None:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments
        first = first if first.type == second.type else _repeated(builder, first, second.type)
        return getattr(builder, instruction)(first, second, flags=("contract",))

    def result(a: Any, b: Any) -> Any:
        return b if isinstance(b, _LanesType) and a in (b, types.float64) else None

    type_callable(operation)(lambda _: result)
    for first in _LanesType, types.float64:
        lower_builtin(operation, first, _LanesType)(build)


for _name in "add", "sub", "mul":
    _declare_arithmetic(getattr(operator, _name), f"f{_name}")
type_callable(abs)(lambda _: lambda a: a if isinstance(a, _LanesType) else None)
lower_builtin(abs, _LanesType)(lambda c, b, s, a: _llvm(b, "fabs", a[0].type, a[0]))


@intrinsic
def _count_up(_: Any, counter: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", cell, cell.type.pointee(1), "seq_cst")

    return types.int64(counter), build


_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.int64, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.int64))


def count_up(counter: Any) -> Any:
    return _count_up(counter)


def acquire_lock(lock: Any) -> Any:
    _acquire(lock, 1)


def release_lock(lock: Any) -> Any:
    _release(lock)


def load_four_lanes(matrix: Any, row: Any, column: Any) -> Any:
    return _load_four(matrix, row, column)


def repeat_four_lanes(x: Any) -> Any:
    return _repeat_four(x)


def swap_neighbours(lanes: Any) -> Any:
    return _swap(lanes, 1)


def swap_pairs(lanes: Any) -> Any:
    return _swap(lanes, 2)


def load_lanes(matrix: Any, row: Any, column: Any) -> Any:
    return _load(matrix, row, column)


def store_lanes(matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    _store(matrix, row, column, lanes)


def repeat_lanes(x: Any) -> Any:
    return _repeat(x)


def sum_lanes(lanes: Any) -> Any:
    return _sum(lanes)


def compare_lanes(lanes: Any, limits: Any) -> Any:
    return _any_above(lanes, limits)


@cache
def _register(helper: Kernel) -> None:
    """Let compiled code call a plain Python function."""
    twin = helper.__dict__.get("twin", helper)
    if name := helper.__dict__.get("special"):
        twin = _bind_special(name)
    body = globals()[twin] if isinstance(twin, str) else twin
    overload(helper, strict=False, jit_options=_OPTIONS)(lambda *arguments, **labelled: body)


def _bind_special(name: str) -> Kernel:
    """Call SciPy's C function through a named symbol; through ctypes the caller could not be cached."""
    module = importlib.import_module("scipy.special.cython_special")
    for symbol, capsule in module.__pyx_capi__.items():
        on_doubles = re.search(r'"double \(((?:double, )+)int', repr(capsule))
        if on_doubles and re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", symbol):
            count = on_doubles[1].count("double")
            binding.add_symbol(f"scipy_{name}", get_cython_function_address(module.__name__, symbol))
            external = types.ExternalFunction(f"scipy_{name}", types.float64(*[types.float64] * count, types.intc))
            names = ", ".join(f"x{i}" for i in range(count))
            return _define(name, f"({names}): return external({names}, 0)", {"external": external})
    raise LookupError(f"scipy.special has no function of floats called {name}")


def _define(name: str, rest: str, scope: dict[str, Any]) -> Kernel:
    # Numba caches only functions that belong to a real file and an importable module.
    scope = {**globals(), **scope}
    exec(compile(f"def {name}{rest}", __file__, "exec"), scope)
    function: Kernel = scope[name]
    return function


def _unpacking(owner: Kernel, words: Iterator[str], scope: dict[str, Any]) -> str:
    """Source for the arguments of `owner`, read from successive words of a record."""
    arguments = []
    for kind in parameter_kinds(owner):
        if isinstance(kind, ArrayKind):
            start = f"_pointer({next(words)}, np.{kind.dtype})"
            arguments.append(f"numba.carray({start}, ({', '.join(itertools.islice(words, kind.ndim))},))")
        elif isinstance(kind, Role):
            arguments.append(next(words))
        elif kind is Rng:
            arguments.append(f"_generator(_pointer({next(words)}, np.int64))")
        elif is_record(kind):
            scope[kind.__name__] = kind
            arguments.append(f"{kind.__name__}({_unpacking(kind, words, scope)})")
        else:
            arguments.append(f"{kind.__name__}(_pointer({next(words)}, np.float64)[0])")
    return ", ".join(arguments)


@cache
def _announce_compiling() -> None:
    print("Compiling numerical code; later runs will reuse it.", file=sys.stderr, flush=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        _announce_compiling()

    def on_end(self, _: Any) -> None:
        """Only the start is worth a notice."""


@cache
def _entry_point(kernel: Kernel) -> Any:
    sources = Sources(kernel)
    for helper in [kernel, *sources.helpers]:
        _register(helper)
    scope: dict[str, Any] = {"kernel": kernel}
    body = f"kernel({_unpacking(kernel, (f'record[{i}]' for i in itertools.count(2)), scope)})"
    if returns_value(kernel):
        body = f"_pointer(record[1], np.float64)[0] = {body}"
    # The name is the cache key: it gives each version of each kernel its own file and symbol.
    name = re.sub(r"\W", "_", f"{kernel.__name__}_{sources.digest}_{_STAMP}")
    entry = _define(name, f"(record):\n {body}\n return 1", scope)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        with event.install_listener("numba:compile", _Announcer()):
            return numba.cfunc(types.int64(_WORDS), cache=True, error_model="numpy")(entry)
    finally:
        numba.config.CACHE_DIR = users_folder


def entry_address(kernel: Kernel) -> int:
    with _lock:
        return int(_entry_point(kernel).address)


def generator_words(rng: Rng) -> list[int]:
    """What compiled code needs to draw from `rng`, in the order of _GENERATOR_WORDS."""
    interface = rng.bit_generator.ctypes
    functions: list[Callable[..., Any]] = [interface.next_uint64, interface.next_uint32, interface.next_double]
    addresses = [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions]  # type: ignore[arg-type]
    return [interface.state_address, interface.state_address, *addresses]
