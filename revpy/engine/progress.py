"""A progress bar with the time left, on standard error."""

import shutil
import sys
import threading
import time

ENDLESS = 2**62  # the last generation of a run that only a stopping rule ends
_SECONDS_BEFORE_SHOWING = 0.5
_SECONDS_BETWEEN_LOG_LINES = 30


def clock_time(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{whole_seconds:02d}"


class Progress:
    """A terminal gets one line that is redrawn; a log file gets a new line now and then."""

    def __init__(self, title: str, first: int, last: int, visible: bool) -> None:
        self.title, self.first, self.last, self.visible = title, first, last, visible
        self._started = self._logged = time.monotonic()
        self._drawn = False
        self._lock = threading.Lock()

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def time_left(self, generation: float) -> str:
        if generation <= self.first or self.last == ENDLESS:
            return "--:--:--"
        return clock_time(self.elapsed() * (self.last - generation) / (generation - self.first))

    def show(self, generation: float) -> None:
        if not self.visible or self.elapsed() < _SECONDS_BEFORE_SHOWING:
            return
        done = (generation - self.first) / max(self.last - self.first, 1)
        text = f"{self.title} [{'#' * int(30 * done):-<30}] {done:4.0%}  {self.time_left(generation)} left"
        text = f"{self.title}: generation {generation:,.0f}" if self.last == ENDLESS else text
        with self._lock:
            if sys.stderr.isatty():
                self._drawn = True
                print(f"\r{text[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
            elif time.monotonic() - self._logged > max(_SECONDS_BETWEEN_LOG_LINES, self.elapsed() / 10):
                self._logged = time.monotonic()
                print(text, file=sys.stderr, flush=True)

    def write(self, text: str) -> None:
        """Put text on standard output, clear of the bar."""
        with self._lock:
            if self._drawn:
                self._drawn = False
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            print(text, end="", flush=True)
