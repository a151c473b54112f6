"""Values as text. Rev formats a number differently when it is printed, joined to a string or merely shown."""

from typing import Any

import numpy as np


def printed(value: Any, precision: int = 7) -> str:
    """For print and write: vectors are flattened, and their numbers have six digits."""
    if isinstance(value, list | np.ndarray):
        return ",".join([printed(item, 6) for item in value])
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return f"{value:.{precision}g}"
    return "NULL" if value is None else str(value)


def joined(value: Any) -> str:
    """For `"text" + value`."""
    if isinstance(value, list | np.ndarray):
        return "[ " + ", ".join(map(joined, value)) + "]"
    return str(int(value)) if isinstance(value, bool) else printed(value, 6)


def shown(value: Any, precision: int = 7) -> str:
    """For an expression that stands alone."""
    if isinstance(value, np.ndarray):
        rows = ["[ " + ", ".join(f"{number:.4f}" for number in row) + " ]" for row in value]
        return "[ " + " ,\n  ".join(rows) + " ]"
    if isinstance(value, list):
        items = [f"{item:.3f}" if isinstance(item, float) else shown(item) for item in value]
        return f"[ {', '.join(items)} ]" if items else "[ ]"
    return printed(value, precision)


def brief(value: Any, width: int = 60) -> str:
    """For messages."""
    if isinstance(value, list | np.ndarray):
        text = "[" + ", ".join(brief(item) for item in value[:width]) + "]"
    else:
        text = f'"{value}"' if isinstance(value, str) else printed(value)
    text = " ".join(text[: 2 * width].split("\n"))
    return text if len(text) <= width else text[: width - 3] + "..."
