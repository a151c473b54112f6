"""During a run, Ctrl-C and SIGTERM only set a flag. Raised inside a callback they would be lost, and cut rows short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_UNTOUCHED: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@contextmanager
def deferring_signals() -> Iterator[list[int]]:
    """Gives the list of those that have arrived. A handler that the embedding program set is left alone."""
    arrived: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    ours = [number for number, usual in _UNTOUCHED.items() if in_main_thread and signal.getsignal(number) is usual]
    for number in ours:
        signal.signal(number, lambda received, _: arrived.append(received))
    try:
        yield arrived
    finally:
        for number in ours:
            signal.signal(number, _UNTOUCHED[number])
