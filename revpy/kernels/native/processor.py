"""The compiled forms of what Numba has no word for: atomic counters, locks and a bit scan."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.int64, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.int64))


@intrinsic
def _count_up(_: Any, counter: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", cell, cell.type.pointee(1), "seq_cst")

    return types.int64(counter), build


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, a: b.cttz(a[0], cgutils.true_bit)


def trailing_zeros(bits: Any) -> Any:
    return _trailing_zeros(bits)


def count_up(counter: Any) -> Any:
    return _count_up(counter)


def acquire_lock(lock: Any) -> Any:
    _acquire(lock, 1)


def release_lock(lock: Any) -> Any:
    _release(lock)
