import os
import signal

import pytest

# Set before Numba is imported: in tests, an index out of range in a kernel is an error.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# A shell starts background jobs with SIGINT ignored, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
