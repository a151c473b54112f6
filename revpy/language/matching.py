"""Match a call's arguments to a function's parameters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from revpy.errors import did_you_mean
from revpy.graph.types import (
    BOOL,
    INTEGER,
    NATURAL,
    PROBABILITY,
    REAL,
    REAL_POS,
    VOID,
    Type,
    distance,
    fits,
    scalar_type,
)
from revpy.language.signature import ELLIPSIS, REQUIRED, Parameter

_COST_BY_VALUE = 30


class Argument(NamedTuple):
    label: str | None
    type: Type
    narrowest: Type  # what its value converts to


class Match(NamedTuple):
    taken: tuple[tuple[int, ...], ...]  # for each parameter, the arguments that it takes
    targets: tuple[Type, ...]  # for each argument, the type that it is passed as
    cost: float


class Mismatch(Exception):
    """Why a call does not fit. Of several overloads, the one that got furthest explains it."""

    def __init__(self, reason: str, progress: int, argument: int | None = None, wanted: Parameter | None = None):
        super().__init__(reason)
        self.progress, self.argument, self.wanted = progress, argument, wanted


def match(parameters: Sequence[Parameter], arguments: Sequence[Argument], skipping: bool) -> Match:
    """Exact labels match first, then unique prefixes; unlabelled arguments fill what is left, in order.

    With `skipping`, an unlabelled argument passes over parameters that take another kind of value.
    """
    taken: list[list[int]] = [[] for _ in parameters]
    targets = [VOID] * len(arguments)
    costs: list[float] = []
    exact = {label for parameter in parameters for label in parameter.labels}

    def stage(index: int) -> int:
        label = arguments[index].label
        return 2 if label is None else 0 if label in exact else 1

    for index in sorted(range(len(arguments)), key=stage):
        argument = arguments[index]
        if argument.label is None:
            free = [i for i, parameter in enumerate(parameters) if not taken[i] or parameter.label == ELLIPSIS]
        else:
            free = [_labelled(parameters, taken, argument.label, len(costs))]
        if not free:
            raise Mismatch(f"takes at most {len(parameters)} arguments, but got {len(arguments)}", -1)
        for place in free:
            fit = _fit(argument, parameters[place])
            if fit or not skipping or _is_meant_for(argument, parameters[place:]):
                break
        if not fit:
            raise Mismatch("", len(costs), index, parameters[place if place != free[-1] else free[0]])
        taken[place].append(index)
        costs.append(fit[0])
        targets[index] = fit[1]
    for parameter, indices in zip(parameters, taken):
        if not indices and parameter.default is REQUIRED and parameter.label != ELLIPSIS:
            raise Mismatch(f"needs the argument '{parameter.label}' ({parameter.type_text})", len(costs))
    return Match(tuple(map(tuple, taken)), tuple(targets), sum(costs))


def _is_meant_for(argument: Argument, parameters: Sequence[Parameter]) -> bool:
    """A number out of range is a mistake: in dnNormal(0, -1), the -1 must not pass over `sd` to become `min`.

    But a count and a probability that are both required may come in either order, as in dnBinomial(20, 0.3).
    """
    parameter = parameters[0]
    if [p.types for p in parameters[:2] if p.default is REQUIRED] == [(PROBABILITY,), (NATURAL,)]:
        return not fits(argument.narrowest, NATURAL)

    def is_numeric(type_: Type) -> bool:
        return scalar_type(type_) is not BOOL and fits(scalar_type(type_), REAL)

    return is_numeric(argument.type) and any(map(is_numeric, parameter.types))


def _labelled(parameters: Sequence[Parameter], taken: list[list[int]], label: str, progress: int) -> int:
    places = [i for i, parameter in enumerate(parameters) if label in parameter.labels]
    if not places:
        places = [i for i, p in enumerate(parameters) if any(name.startswith(label) for name in p.labels)]
        places = [i for i in places if not taken[i]] or places[:1]
    if len(places) > 1:
        names = " or ".join(f"'{parameters[i].label}'" for i in places)
        raise Mismatch(f"cannot tell whether '{label}' means {names}", progress)
    if not places:
        known = [name for parameter in parameters for name in parameter.labels if name not in (ELLIPSIS, "self")]
        listing = f" (it has {', '.join(known)})" if known else ""
        raise Mismatch(f"has no argument '{label}'{listing}{_likely_label(label, known)}", progress)
    if taken[places[0]]:
        raise Mismatch(f"got the argument '{parameters[places[0]].label}' twice", progress)
    return places[0]


def _likely_label(label: str, known: Sequence[str]) -> str:
    """A near miss, or else the one label that abbreviates this one, as `sd` does `stdev`."""
    short = [
        name for name in known if len(name) > 1 and re.match(".*".join(map(re.escape, name)), label, re.IGNORECASE)
    ]
    return did_you_mean(label, known) or (f"; did you mean '{short[0]}'?" if len(short) == 1 else "")


def _fit(argument: Argument, parameter: Parameter) -> tuple[float, Type] | None:
    if argument.type is VOID and parameter.default is None:
        return 0, VOID
    options = [(distance(argument.type, target), target) for target in parameter.types]
    options += [(_COST_BY_VALUE + distance(argument.narrowest, target), target) for target in parameter.types]
    best = min(options, key=lambda option: option[0])
    return best if best[0] < float("inf") else None


def conversion_hint(given: Type, wanted: Parameter, name: str) -> str:
    """What to do about a random argument whose type is too wide."""
    needs = scalar_type(wanted.types[0])
    if not fits(needs, REAL) or not fits(scalar_type(given), REAL) or fits(needs, INTEGER):
        return ""
    if needs is REAL_POS:
        return f", which can be negative; give it a positive prior, or pass exp({name}) or abs({name})"
    return f"; if it always lies between 0 and 1, pass Probability({name})" if fits(needs, REAL_POS) else ""
