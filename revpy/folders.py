"""Where revpy finds its own files and keeps its cache."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent
PRECOMPILED = _PACKAGE / "precompiled"  # filled by `revpy --precompile`, for all who use this install


def shipped(name: str) -> Path:
    """grammar/ or stdlib/: inside the package when installed, beside it in a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


@cache
def cache_folder() -> Path:
    """$REVPY_CACHE, else the user's cache; a folder for this process alone if that cannot be written."""
    folder = Path(os.environ.get("REVPY_CACHE") or platformdirs.user_cache_path("revpy"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="revpy-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
