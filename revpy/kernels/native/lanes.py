"""The compiled forms of `kernels.lanes`: LLVM's vector registers as a Numba type."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from revpy.kernels.lanes import WIDTH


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
def _load_four_after(_: Any, matrix: Any, row: Any, cells: Any) -> Any:
    kind = _LanesType(4)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, (row, cells) = context.make_array(matrix)(context, builder, arguments[0]), arguments[1:]
        start = builder.mul(row, builder.extract_value(array.shape, 1))
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.add(start, cells), builder.sub(array.nitems, row.type(3)))
        cell = builder.gep(builder.gep(array.data, [start]), [cells])
        return builder.load(builder.bitcast(cell, kind.register.as_pointer()), align=8)

    return kind(matrix, types.int64, types.int64), build


@intrinsic
def _totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def add(x: Any, y: Any, *picks: list[int]) -> Any:
            return builder.fadd(*(builder.shuffle_vector(x, y, ir.VectorType(cgutils.int32_t, 4)(p)) for p in picks))

        halves = (add(x, y, [0, 4, 2, 6], [1, 5, 3, 7]) for x, y in (given[:2], given[2:]))
        return add(next(halves), next(halves), [0, 1, 6, 7], [2, 3, 4, 5])

    return a(a, b, c, d), build


@intrinsic
def _lesser(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, builder, s, pair: builder.select(builder.fcmp_ordered("<", *pair), *pair)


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


def load_four(matrix: Any, row: Any, column: Any) -> Any:
    return _load_four(matrix, row, column)


def load_four_after(matrix: Any, row: Any, cells: Any) -> Any:
    return _load_four_after(matrix, row, cells)


def totals(a: Any, b: Any, c: Any, d: Any) -> Any:
    return _totals(a, b, c, d)


def lesser(a: Any, b: Any) -> Any:
    return _lesser(a, b)


def repeat_four(x: Any) -> Any:
    return _repeat_four(x)


def swap_neighbours(lanes: Any) -> Any:
    return _swap(lanes, 1)


def swap_pairs(lanes: Any) -> Any:
    return _swap(lanes, 2)


def load(matrix: Any, row: Any, column: Any) -> Any:
    return _load(matrix, row, column)


def store(matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    _store(matrix, row, column, lanes)


def repeat(x: Any) -> Any:
    return _repeat(x)


def total(lanes: Any) -> Any:
    return _sum(lanes)


def any_above(lanes: Any, limits: Any) -> Any:
    return _any_above(lanes, limits)
