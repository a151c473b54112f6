"""The builtins of RevBayes that revpy does not have, so that a script which needs one is not blamed for a typo."""

from collections.abc import Iterable
from pathlib import Path

from revpy.errors import did_you_mean

# A name on each line. A method's starts with a dot, and one that RevBayes 1.4 dropped ends in a star.
LACKING = Path(__file__).with_suffix(".txt")


def lacking_names() -> list[str]:
    return LACKING.read_text(encoding="utf-8").split()


def not_yet(name: str) -> str:
    """The message for a function, or a ".method", that only RevBayes has; else nothing."""
    names = lacking_names()
    if f"{name}*" in names:
        return f"RevBayes had {name}() before version 1.4; revpy does not have it"
    is_form = name[0] in "dpqr" and f"dn{name[1:]}".lower() in map(str.lower, names)
    return f"RevBayes has {name}(), which revpy does not have yet" if name in names or is_form else ""


def no_function(name: str, known: Iterable[str]) -> str:
    return not_yet(name) or f"there is no function '{name}'{did_you_mean(name, known)}"
