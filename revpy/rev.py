"""Every builtin as a Python function: `from revpy.rev import fitMk, plotTree, readTrees`."""

from collections.abc import Callable
from typing import Any

from revpy.errors import RevError
from revpy.session import Session

_session = Session()


def __getattr__(name: str) -> Callable[..., Any]:
    try:
        return _session.function(name)
    except RevError as error:
        raise AttributeError(error.message) from None


def __dir__() -> list[str]:
    return [name for name in _session.interpreter.function_names() if name.isidentifier()]
