"""Values as text. Rev formats a number differently when it is printed, joined to a string or merely shown."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from revpy.language.options import DEFAULTS


@singledispatch
def as_text(value: Any, options: Mapping[str, Any]) -> str:
    """The text of an object. A class whose own `str` will not do registers here."""
    return str(value)


@singledispatch
def advice(value: Any, wanted: str) -> str:
    """What to add to a message that a value is not of the wanted type. A class that can help registers here."""
    return ""


def printed(value: Any, precision: int = 7, options: Mapping[str, Any] = DEFAULTS) -> str:
    """For print and write: vectors are flattened, and their numbers have six digits. A matrix keeps its rows."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return "[ " + " ,".join("[ " + ", ".join(f"{number:.6g}" for number in row) + " ]" for row in value) + " ]"
    if isinstance(value, list | np.ndarray):
        return ",".join([printed(_plain(item), 6, options) for item in value])
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return f"{value:.{precision}g}"
    return "NULL" if value is None else as_text(value, options)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def joined(value: Any) -> str:
    """For `"text" + value`."""
    if isinstance(value, list | np.ndarray):
        return "[ " + ", ".join(map(joined, value)) + "]"
    return str(int(value)) if isinstance(value, bool) else printed(value, 6)


def shown(value: Any, precision: int = 7, options: Mapping[str, Any] = DEFAULTS) -> str:
    """For an expression that stands alone."""
    if isinstance(value, np.ndarray):
        rows = ["[ " + ", ".join(f"{number:.4f}" for number in row) + " ]" for row in value]
        return "[ " + " ,\n  ".join(rows) + " ]"
    if isinstance(value, list):
        items = [f"{item:.3f}" if isinstance(item, float) else shown(item, precision, options) for item in value]
        return f"[ {', '.join(items)} ]" if items else "[ ]"
    return printed(value, precision, options)


def brief(value: Any, width: int = 60) -> str:
    """For messages."""
    if isinstance(value, list | np.ndarray):
        text = "[" + ", ".join(brief(item) for item in value[:width]) + "]"
    else:
        text = f'"{value}"' if isinstance(value, str) else printed(value)
    text = " ".join(text[: 2 * width].split("\n"))
    return text if len(text) <= width else text[: width - 3] + "..."
