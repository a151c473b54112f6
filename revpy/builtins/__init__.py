"""Every function, distribution, move, monitor and method of Rev. A module here registers its own on import."""

import importlib
import json
import os
import pkgutil
import zlib
from functools import cache
from pathlib import Path

from revpy.builtins.registry import LIBRARY
from revpy.folders import cache_folder
from revpy.graph.types import TYPE_MODULES
from revpy.language.library import Index, Library


@cache
def load_library() -> Library:
    """With every module imported."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return LIBRARY


@cache
def indexed_library() -> Library:
    """Importing all the modules would double the time to start, so the cache has an index of what each declares."""
    folder = Path(__file__).parent
    path = cache_folder() / f"builtins-{zlib.crc32(bytes(folder)):x}.json"
    stamp = zlib.crc32(repr([(str(f), (s := f.stat()).st_mtime_ns, s.st_size) for f in folder.rglob("*.py")]).encode())
    importlib.import_module(f"{__name__}.core.workspace")  # it has the constants
    try:
        saved_stamp, index, types = json.loads(path.read_bytes())
    except (OSError, ValueError):
        saved_stamp = None
    if saved_stamp == stamp:
        LIBRARY.index = Index(*index)
        TYPE_MODULES.update(types)
    else:
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps([stamp, load_library().index, TYPE_MODULES]))
        draft.replace(path)
    return LIBRARY
