import os

import pytest

# Set before Numba is imported: in tests, an index out of range in a kernel is an error.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
