"""Compile a kernel to a C entry point that Numba caches on disk.

An entry point takes the address of a record (see `memory`), stores the kernel's result and returns 1.
Numba swallows an exception and returns 0, so a failure can never be mistaken for a result.
"""

import hashlib
import re
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event

from revpy.folders import PRECOMPILED, cache_folder
from revpy.kernels.native.helpers import define, register
from revpy.kernels.native.records import WORDS, argument_reader, set_result
from revpy.kernels.sources import Sources
from revpy.kernels.types import Kernel, returns_value

_OWN_CODE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_STAMP = hashlib.sha256(_OWN_CODE + f"{np.__version__} {numba.config.BOUNDSCHECK}".encode()).hexdigest()[:8]
_lock = threading.RLock()


@cache
def _announce_compiling() -> None:
    print("Compiling numerical code; later runs will reuse it.", file=sys.stderr, flush=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        _announce_compiling()

    def on_end(self, _: Any) -> None:
        """Only the start is worth a notice."""


def _borrow_precompiled(name: str) -> None:
    """Numba reads only a cache that it could write to, so the user's own gets links to the files of the install."""
    for path in PRECOMPILED.glob(f"*/*.{name}-*.nb[ic]"):
        link = cache_folder() / path.relative_to(PRECOMPILED)
        with suppress(OSError):
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(path)


@cache
def _entry_point(kernel: Kernel) -> Any:
    sources = Sources(kernel)
    for helper in [kernel, set_result, *sources.helpers]:
        register(helper)
    call = "kernel(*arguments(record))"
    body = f"set_result(record, {call})" if returns_value(kernel) else call
    # The name is the cache key: it gives each version of each kernel its own file and symbol.
    name = re.sub(r"\W", "_", f"{kernel.__name__}_{sources.digest}_{_STAMP}")
    scope = {"kernel": kernel, "arguments": argument_reader(kernel), "set_result": set_result}
    entry = define(name, f"(record):\n {body}\n return 1", scope)
    _borrow_precompiled(name)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        with event.install_listener("numba:compile", _Announcer()):
            return numba.cfunc(types.int64(WORDS), cache=True, error_model="numpy")(entry)
    finally:
        numba.config.CACHE_DIR = users_folder


def entry_address(kernel: Kernel) -> int:
    with _lock:
        return int(_entry_point(kernel).address)
