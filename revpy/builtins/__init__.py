"""Every function, distribution, move, monitor and method of Rev. A module here registers its own on import."""

import importlib
import pkgutil
from functools import cache

from revpy.language.library import Library


@cache
def load_library() -> Library:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    library: Library = importlib.import_module(f"{__name__}.registry").LIBRARY
    return library
