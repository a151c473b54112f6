"""Lay out kernel calls in memory.

A call is a record of 64-bit words: the entry point, where its result goes, then for each parameter the
address of its value, followed by the dimensions if it is an array. Values that can change live in one
flat array, the arena; constant arrays are shared between all copies of a Layout, and never copied.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revpy.kernels.operands import Bound, Callback, Scratch, Slot
from revpy.kernels.types import ArrayKind, Ints, Kernel, Rng, Role, Vector, is_record, parameter_kinds, returns_value

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_ABSOLUTE, _IN_ARENA, _IN_CODE = range(3)
_Word = tuple[int, int]  # what a word is relative to, and its value (in words, unless absolute)
_running = threading.local()
_CACHE_LINE, _ALIGNED_FROM = 8, 64  # cells


def bound_form(operand: Any, role: Role) -> Bound:
    """The kernel to pass for a parameter with this role: the operand itself, or one of a distribution's."""
    bound: Bound = operand if isinstance(operand, Bound) else operand.bound(role.name)
    return bound


class Layout:
    """Records and arena offsets, from which any number of independent Memory objects can be made."""

    def __init__(self) -> None:
        self.size = 0
        self._offsets: dict[Slot | Scratch, int] = {}
        self._initial: list[tuple[int, NDArray[Any]]] = []
        self._numbers: dict[str, int] = {}
        self._shared: dict[tuple[int, str], tuple[Any, NDArray[Any]]] = {}
        self._words: list[_Word] = []
        self._callbacks: list[tuple[int, Callback, Slot]] = []
        self._generator: Scratch | None = None

    def reserve(self, size: int) -> int:
        self.size += size
        return self.size - size

    def holds(self, holder: Slot | Scratch) -> bool:
        return holder in self._offsets

    def offset(self, holder: Slot | Scratch) -> int:
        """Where a slot or scratch array starts in the arena; it is placed on first use."""
        if holder in self._offsets:
            return self._offsets[holder]
        if isinstance(holder, Scratch):
            if holder.initial.size >= _ALIGNED_FROM and not holder.restored:
                self.reserve(-self.size % _CACHE_LINE)
            offset = self.reserve(-(-holder.initial.nbytes // 8))
            if holder.initial.size < _ALIGNED_FROM or holder.initial.any():  # else its pages stay untouched
                self._initial.append((offset, holder.initial))
        else:
            offset = self.offset(holder.home[0]) + holder.home[1] if holder.home else self.reserve(holder.size)
            if holder.step is None and not holder.parts:
                self._initial.append((offset, np.asarray(holder.initial, holder.dtype)))
            for index, part in enumerate(holder.parts):
                if not isinstance(part, Slot):
                    self._initial.append((offset + index * np.size(part), np.asarray(part, float)))
        self._offsets[holder] = offset
        return offset

    def record(self, kernel: Kernel | Callback, operands: Sequence[Any], out: Slot | None = None) -> int:
        """Write a call, and return its index in the code."""
        from revpy.kernels.native.entries import entry_address

        if isinstance(kernel, Callback):
            out = Slot(()) if out is None else out
            self._callbacks.append((len(self._words), kernel, out))
            words = [(_ABSOLUTE, 0), (_IN_ARENA, self.offset(out)), (_IN_ARENA, self.reserve(1))]
        else:
            result = self.reserve(1) if out is None else self.offset(out)
            words = [(_ABSOLUTE, entry_address(kernel)), (_IN_ARENA, result), *self._pack(kernel, operands)]
        self._words += words
        return len(self._words) - len(words)

    def _pack(self, owner: Kernel, operands: Sequence[Any]) -> list[_Word]:
        words: list[_Word] = []
        for kind, operand in zip(parameter_kinds(owner), operands, strict=True):
            if isinstance(kind, ArrayKind):
                words += self._pack_array(kind, operand)
            elif isinstance(kind, Role):
                kernel, given, out = bound_form(operand, kind)
                is_open = not isinstance(kernel, Callback) and len(given) < len(parameter_kinds(kernel))
                words.append((_IN_CODE, self.record(kernel, (Slot(()), *given) if is_open else given, out)))
            elif kind is Rng:
                self._generator = self._generator or Scratch(5, dtype="int64")
                words.append((_IN_ARENA, self.offset(self._generator)))
            elif is_record(kind):
                words += self._pack(kind, operand)
            elif isinstance(operand, Slot | Scratch):
                words.append((_IN_ARENA, self.offset(operand)))
            else:
                words.append((_IN_ARENA, self._number(float(operand))))
        return words

    def _pack_array(self, kind: ArrayKind, operand: Any) -> list[_Word]:
        if isinstance(operand, Slot | Scratch):
            held = operand if isinstance(operand, Slot) else operand.initial
            if held.dtype != kind.dtype:
                raise TypeError(f"an array of {held.dtype} was passed for one of {kind.dtype}")
            start, shape = (_IN_ARENA, self.offset(operand)), held.shape
        else:
            key = (id(operand), kind.dtype)
            if key not in self._shared:
                self._shared[key] = (operand, np.ascontiguousarray(operand, kind.dtype))
            array = self._shared[key][1]
            start, shape = (_ABSOLUTE, array.ctypes.data), array.shape
        return [start, *((_ABSOLUTE, length) for length in kind.fit(shape))]

    def _number(self, value: float) -> int:
        key = value.hex()
        if key not in self._numbers:
            self._numbers[key] = self.reserve(1)
            self._initial.append((self._numbers[key], np.array(value)))
        return self._numbers[key]

    def instantiate(self, rng: Rng | None = None) -> "Memory":
        from revpy.kernels.native.records import generator_words

        cells = np.zeros(self.size + _CACHE_LINE)
        arena = cells[-cells.ctypes.data // 8 % _CACHE_LINE :][: self.size]
        memory = Memory(self, arena, np.zeros(len(self._words), np.int64), rng)
        for offset, array in self._initial:
            arena[offset:].view(array.dtype)[: array.size] = array.ravel()
        if self._generator and rng:
            memory.view(self._generator)[:] = generator_words(rng)
        bases, values = np.array(self._words, np.int64).reshape(-1, 2).T
        origins = np.array([0, memory.arena.ctypes.data, memory.code.ctypes.data])
        memory.code[:] = origins[bases] + np.where(bases == _ABSOLUTE, values, 8 * values)
        for record, callback, out in self._callbacks:
            memory.code[record] = memory.entry_point(callback, out)
        return memory


class Memory:
    """One arena, and records that point into it."""

    def __init__(self, layout: Layout, arena: Vector, code: Ints, rng: Rng | None) -> None:
        self.layout, self.arena, self.code, self.rng = layout, arena, code, rng
        self._entry_points: list[Any] = []  # kept alive while compiled code may call them

    def view(self, holder: Slot | Scratch) -> NDArray[Any]:
        held = holder if isinstance(holder, Slot) else holder.initial
        start = self.layout.offset(holder)
        return self.arena[start:].view(held.dtype)[: held.size].reshape(held.shape)

    def address(self, record: Any) -> Any:
        return self.code.ctypes.data + 8 * record

    def call(self, record: int, forgive: Callable[[BaseException], bool] | None = None) -> float:
        """Run a record without the GIL, and return its result.

        An exception in any kernel that it calls is offered to `forgive`, and unless forgiven raised here.
        """
        outer = getattr(_running, "call", None)
        call = _running.call = _Call(forgive)
        _listen_for_exceptions()
        try:
            succeeded = _ENTRY(int(self.code[record]))(self.address(record))
        finally:
            _running.call = outer
        if call.error or not succeeded:
            raise call.error or RuntimeError("a compiled kernel failed")
        return float(self.arena[(self.code[record + 1] - self.arena.ctypes.data) // 8])

    def entry_point(self, callback: Callback, out: Slot) -> int:
        target = self.view(out)

        def entry(_: int) -> int:
            try:
                target[...] = callback.function(self.view)
            except BaseException as error:
                _running.call.note(error)
                return 0
            return 1

        self._entry_points.append(_ENTRY(entry))
        return ctypes.cast(self._entry_points[-1], ctypes.c_void_p).value or 0


class _Call:
    def __init__(self, forgive: Callable[[BaseException], bool] | None) -> None:
        self.forgive = forgive
        self.error: BaseException | None = None

    def note(self, error: BaseException) -> None:
        is_echo = error.args == ("an inner kernel failed",)
        if not (self.error or is_echo or (self.forgive and self.forgive(error))):
            self.error = error


class _ExceptionListener:
    """Numba hands an exception raised under a C entry point to sys.unraisablehook."""

    def __init__(self, outer: Callable[[Any], Any]) -> None:
        self.outer = outer

    def __call__(self, unraisable: Any) -> None:
        call = getattr(_running, "call", None)
        if call and isinstance(unraisable.object, str) and "numba" in unraisable.object:
            call.note(unraisable.exc_value)
        else:
            self.outer(unraisable)


def _listen_for_exceptions() -> None:
    if not isinstance(sys.unraisablehook, _ExceptionListener):
        sys.unraisablehook = _ExceptionListener(sys.unraisablehook)


def call_compiled(kernel: Kernel, operands: Sequence[Any]) -> Any:
    """Run the compiled form of a kernel once. It writes to the arrays among the operands in place."""
    rng = next((operand for operand in operands if isinstance(operand, Rng)), None)
    layout = Layout()
    record = layout.record(kernel, operands)
    result = layout.instantiate(rng).call(record)
    return kernel.__annotations__["return"](result) if returns_value(kernel) else None
