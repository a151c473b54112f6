"""Spare cores for one chain. A step that has much to do asks the chain's helper threads to call a kernel with it.

The kernel claims pieces of work until none is left, so it gives the same result with any number of helpers.
A helper sleeps on a lock between jobs. The locks are Python's own, which need no GIL and exist on every system.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from revpy.kernels.memory import Layout, Memory, call_compiled
from revpy.kernels.operands import Scratch
from revpy.kernels.types import Draw, Ints, compiled_as

_MOST_HELPERS = 15
_HELPERS, _JOB, _FAILED, _LOCKS = range(4)  # then two locks for each helper: to start, and to say that it is done
CREW = Scratch(_LOCKS + 2 * _MOST_HELPERS, dtype="int64")
NO_CREW = Scratch(CREW.initial.size, dtype="int64")  # for a step too small to be worth starting threads for


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@compiled_as("processor.count_up")
def claim(counter: Ints) -> int:
    """The first element, which is then raised by 1. No two threads get the same number."""
    counter[0] += 1
    return int(counter[0] - 1)


@compiled_as("processor.acquire_lock")
def _acquire(lock: int) -> None:
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(int(lock)), 0)


@compiled_as("processor.release_lock")
def _release(lock: int) -> None:
    ctypes.pythonapi.PyThread_release_lock(ctypes.c_void_p(int(lock)))


@compiled_as("records.call_record")
def _call(job: Any) -> int:
    raise TypeError("only compiled code can call a record")


def share(job: Draw, crew: Ints, most_helpers: int) -> None:
    """Call `job` here and on the helpers, and wait for all of them."""
    helpers = min(crew[_HELPERS], most_helpers)
    crew[_JOB], crew[_FAILED] = job, 0  # type: ignore[call-overload]  # compiled, it is an address
    for helper in range(helpers):
        _release(crew[_LOCKS + 2 * helper])
    succeeded = _call(job)
    for helper in range(helpers):
        _acquire(crew[_LOCKS + 2 * helper + 1])
    if not succeeded:
        raise RuntimeError("an inner kernel failed")
    if crew[_FAILED]:
        raise RuntimeError("a kernel failed on a helper thread")


def _serve(crew: Ints, helper: int) -> None:
    while True:
        _acquire(crew[_LOCKS + 2 * helper])
        if not crew[_JOB]:
            return
        if not _call(crew[_JOB]):
            crew[_FAILED] = 1
        _release(crew[_LOCKS + 2 * helper + 1])


@contextmanager
def helping(memory: Memory, helpers: int) -> Iterator[None]:
    """Lend threads to the steps of this memory, if any can use them."""
    if helpers < 1 or not memory.layout.holds(CREW):
        yield
        return
    crew, helpers = memory.view(CREW), min(helpers, _MOST_HELPERS)
    Layout().record(_serve, (crew, 0))  # compiled here, where a failure cannot leave the chain waiting
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
    locks = crew[_LOCKS : _LOCKS + 2 * helpers]
    locks[:] = [allocate() for _ in locks]
    for lock in locks:
        _acquire(lock)
    threads = [threading.Thread(target=call_compiled, args=(_serve, (crew, i)), daemon=True) for i in range(helpers)]
    for thread in threads:
        thread.start()
    crew[_HELPERS] = helpers
    try:
        yield
    finally:
        crew[[_HELPERS, _JOB]] = 0
        for thread, lock in zip(threads, locks[::2]):
            _release(lock)
            thread.join()
        for lock in locks:
            ctypes.pythonapi.PyThread_free_lock(ctypes.c_void_p(int(lock)))
