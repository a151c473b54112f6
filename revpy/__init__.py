"""An interpreter for Rev, the language of RevBayes."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `revpy --version` and the cache keys load nothing.
_HOMES = {"Session": "session", "RevError": "errors", "to_pandas": "frames", "to_arviz": "frames"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'revpy' has no attribute '{name}'")
    return getattr(importlib.import_module(f"revpy.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext revpy` adds the `%%rev` cell magic."""
    importlib.import_module("revpy.notebook").install(shell)
