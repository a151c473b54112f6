"""Design matrices: design[i, j] numbers the rate from state i to state j, from 1, and 0 forbids that change."""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from revpy.errors import RevError, did_you_mean
from revpy.kernels.types import IntMatrix

MK_MODELS = ("ER", "SYM", "ARD", "ordered")
POLYMORPHIC_MODELS = ("ER", "SYM", "ARD", "transient")
DEPENDENCES = ("xy", "x", "y", "none")
MOST_STATES = 256

StateSets = Sequence[tuple[int, ...]]


def _numbered(size: int, rate_of: Callable[[int, int], Hashable]) -> IntMatrix:
    """Changes with the same key share a rate, and those with None are forbidden. Rates are numbered row by row."""
    if not 2 <= size <= MOST_STATES:
        raise RevError(f"a model must have between 2 and {MOST_STATES} states, but this one has {size}")
    numbers: dict[Hashable, int] = {None: 0}
    keys = [[None if i == j else rate_of(i, j) for j in range(size)] for i in range(size)]
    return np.array([[numbers.setdefault(key, len(numbers)) for key in row] for row in keys], np.int64)


def check_choice(label: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise RevError(f"'{label}' must be one of {', '.join(choices)}, not '{given}'{did_you_mean(given, choices)}")


def _shared_rate(model: str, i: int, j: int) -> Hashable:
    return (i, j) if model == "ARD" else frozenset((i, j)) if model == "SYM" else "all"


def mk_design(states: int, model: str) -> IntMatrix:
    check_choice("model", model, MK_MODELS)
    return _numbered(states, lambda i, j: None if model == "ordered" and abs(i - j) > 1 else _shared_rate(model, i, j))


def given_design(matrix: ArrayLike, states: int | None = None) -> IntMatrix:
    """A user's design, checked. Its diagonal is ignored, and gaps in its numbering are closed."""
    rows = list(matrix)  # type: ignore[arg-type]
    size = len(rows) if states is None else states
    if len(rows) != size or any(np.shape(row) != (size,) for row in rows):
        raise RevError(f"the design matrix must have {size} rows of {size} elements, one for each state")
    design = np.where(np.eye(size), 0, np.array(rows, float))
    if not ((design >= 0) & (design < math.inf) & (design == design.round())).all() or not design.any():
        raise RevError("a design matrix numbers each rate with a whole number from 1, and has 0 for a forbidden change")
    return np.unique(design, return_inverse=True)[1].reshape(size, size).astype(np.int64)


def state_sets(states: int, ordered: bool, most: int | None = None) -> StateSets:
    """The states of a polymorphic character: by size, or if ordered the runs of neighbours, by their first member."""
    largest = states if most is None else min(most, states)
    if largest < 2:
        raise RevError("a polymorphic model needs two states or more, and 'maxPoly' to be at least 2")
    sizes = range(1, largest + 1)
    counts = (states - size + 1 if ordered else math.comb(states, size) for size in sizes)
    if states > MOST_STATES or sum(counts) > MOST_STATES:
        raise RevError(f"{states} states make more than {MOST_STATES} combinations; lower 'maxPoly', or order them")
    if ordered:
        return [
            tuple(range(first, first + size)) for first in range(states) for size in sizes if first + size <= states
        ]
    return [members for size in sizes for members in combinations(range(states), size)]


def polymorphic_design(sets: StateSets, model: str) -> IntMatrix:
    """A change gains or loses one member. The transient model has a rate of gain, then one of loss."""
    check_choice("model", model, POLYMORPHIC_MODELS)

    def rate_of(i: int, j: int) -> Hashable:
        if len(set(sets[i]) ^ set(sets[j])) != 1:
            return None
        return len(sets[j]) > len(sets[i]) if model == "transient" else _shared_rate(model, i, j)

    return _numbered(len(sets), rate_of)


def joint_design(x: IntMatrix, y: IntMatrix, dependent: str) -> IntMatrix:
    """Two characters, of which one changes at a time. The state of y varies fastest.

    The rates of the characters that `dependent` names differ with the state of the other.
    """
    check_choice("depVar", dependent, DEPENDENCES)

    def rate_of(i: int, j: int) -> Hashable:
        (x_from, y_from), (x_to, y_to) = divmod(i, len(y)), divmod(j, len(y))
        if y_from == y_to and x[x_from, x_to]:
            return "x", x[x_from, x_to], y_from if "x" in dependent else None
        if x_from == x_to and y[y_from, y_to]:
            return "y", y[y_from, y_to], x_from if "y" in dependent else None
        return None

    return _numbered(len(x) * len(y), rate_of)
