"""Rev's types, and the conversions between them."""

import importlib
import math
import sys
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Any

import numpy as np

from revpy.errors import RevError


class Type:
    """There is one object for each type, so types are compared by identity."""

    __slots__ = ("abstract", "as_declared", "draws", "element", "follows", "label", "name", "parent")

    def __init__(self, name: str, parent: "Type | None", label: str = "") -> None:
        self.name, self.parent, self.label = name, parent, label or name
        self.abstract = parent is None  # a result declared with this type gets its value's own type
        self.element: Type | None = None  # of a vector
        self.draws: Type | None = None  # of a distribution
        self.follows = False  # a value goes on following its parameters, however it is assigned
        self.as_declared = self  # what its name means in a script's function, where RevBayes lets it cover more

    def __repr__(self) -> str:
        return self.label


_DEEPEST_VECTOR = 16
ANY = Type("Any", None)
_named = {"Any": ANY}
TYPE_MODULES: dict[str, str] = {}  # where each is declared; that module is imported when the type is first named
_by_class: dict[type, Callable[[Any], Type]] = {}


def declare_type(name: str, parent: Type = ANY, label: str = "", abstract: bool = False, follows: bool = False) -> Type:
    _named[name] = Type(name, parent, label)
    _named[name].abstract, _named[name].follows = abstract, follows
    TYPE_MODULES[name] = sys._getframe(1).f_globals["__name__"]
    return _named[name]


def declare_class(python_class: type, rev_type: Type | Callable[[Any], Type]) -> None:
    """Say which Rev type the instances of a class have, or how to tell it from an instance."""
    _by_class[python_class] = (lambda _: rev_type) if isinstance(rev_type, Type) else rev_type


@cache
def vector_of(element: Type) -> Type:
    if element.name.count("[]") == _DEEPEST_VECTOR:
        raise RevError(f"vectors can be nested at most {_DEEPEST_VECTOR} deep")
    vector = Type(f"{element.name}[]", ANY, f"{element.label}[]")
    vector.element, vector.abstract = element, element.abstract
    return vector


@cache
def distribution_of(value: Type) -> Type:
    distribution = Type(f"Distribution__{value.name}", ANY)
    distribution.draws, distribution.follows = value, True
    return distribution


def type_named(name: str) -> Type | None:
    if name.endswith("[]"):
        element = type_named(name[:-2])
        return element and vector_of(element)
    if name.startswith("Distribution__"):
        value = type_named(name.removeprefix("Distribution__"))
        return value and distribution_of(value)
    if name not in _named and name in TYPE_MODULES:
        importlib.import_module(TYPE_MODULES[name])
    return ANY if name == "RevObject" else _named.get(name)


def type_names() -> Iterable[str]:
    return [ANY.name, *TYPE_MODULES]


VOID = declare_type("NULL")
BOOL = declare_type("Bool")
STRING = declare_type("String")
REAL = declare_type("Real")
REAL_POS = declare_type("RealPos", REAL)
PROBABILITY = declare_type("Probability", REAL_POS)
INTEGER = declare_type("Integer")
NATURAL = declare_type("Natural", INTEGER)
SIMPLEX = declare_type("Simplex", vector_of(PROBABILITY))
SIMPLEX.element = PROBABILITY
MATRIX = declare_type("MatrixReal")
SYMMETRIC_MATRIX = declare_type("MatrixRealSymmetric", MATRIX)
# These two describe values in `narrowest`: no node has them, except an empty vector.
NOTHING = declare_type("Nothing", label="RevObject")
ZERO_OR_ONE = declare_type("ZeroOrOne", NATURAL, label="Natural")

_CONVERSIONS = {
    BOOL: [NATURAL],
    ZERO_OR_ONE: [PROBABILITY],
    NATURAL: [REAL_POS],
    INTEGER: [REAL],
    MATRIX: [vector_of(vector_of(REAL))],
}
_CONVERSION_COST = 10


@cache
def distance(source: Type, target: Type) -> float:
    """How far every value of `source` has to be widened to be a `target`; infinite if some cannot be."""
    if source is target or source is NOTHING:
        return 0
    if target is ANY:
        return 100
    routes = [_CONVERSION_COST + distance(wider, target) for wider in _CONVERSIONS.get(source, [])]
    if source.parent:
        routes.append(1 + distance(source.parent, target))
    if source.parent is ANY and source.element and target.element and target is not SIMPLEX:
        routes.append(distance(source.element, target.element))
    if target is MATRIX and source.element:
        routes.append(_CONVERSION_COST + distance(source, _CONVERSIONS[MATRIX][0]))
    if source.draws and target.draws:
        routes.append(distance(source.draws, target.draws))
    return min(routes, default=math.inf)


def fits(source: Type, target: Type) -> bool:
    return distance(source, target) < math.inf


@cache
def join(a: Type, b: Type) -> Type:
    """The narrowest type that holds the values of both."""
    if fits(a, b) or fits(b, a):
        return b if fits(a, b) else a
    if a.element and b.element:
        return vector_of(join(a.element, b.element))
    if a.draws and b.draws:
        return distribution_of(join(a.draws, b.draws))
    if is_number(a) and is_number(b):
        return REAL_POS if fits(a, REAL_POS) and fits(b, REAL_POS) else REAL
    return join(a.parent or ANY, b)


def join_all(types: Iterable[Type]) -> Type:
    return reduce(join, types, NOTHING)


def is_number(type_: Type) -> bool:
    return fits(type_, REAL)


def is_matrix(type_: Type) -> bool:
    return MATRIX in (type_, type_.parent)


def type_of(value: Any) -> Type:
    """The type that a value has as a literal."""
    if isinstance(value, list):
        return vector_of(join_all({type_of(item) for item in value}))
    for kind in type(value).__mro__:
        if kind in _by_class:
            return _by_class[kind](value)
    unseen = [name for name in TYPE_MODULES if name not in _named]
    return type_of(value) if unseen and all(map(type_named, unseen)) else ANY


declare_class(type(None), VOID)
declare_class(bool, BOOL)
declare_class(str, STRING)
declare_class(int, lambda value: NATURAL if value >= 0 else INTEGER)
declare_class(float, lambda value: PROBABILITY if 0 <= value <= 1 else REAL_POS if value > 1 else REAL)
declare_class(np.ndarray, MATRIX)


@cache
def scalar_type(type_: Type) -> Type:
    """The type of the innermost elements."""
    if is_matrix(type_):
        return REAL
    return scalar_type(type_.element) if type_.element else type_


def narrowest(value: Any, type_: Type) -> Type:
    """The narrowest type that this particular value converts to."""
    if isinstance(value, bool):
        return BOOL
    if type_ is SIMPLEX:
        return type_
    if isinstance(value, int | float):
        if isinstance(value, int) or (value.is_integer() and abs(value) < 2**63):  # past that, all floats are whole
            return INTEGER if value < 0 else ZERO_OR_ONE if value <= 1 else NATURAL
        return type_of(value)
    if isinstance(value, list) and type_.element and scalar_type(type_) is not STRING:
        element = join_all({narrowest(item, type_.element) for item in value})
        is_simplex = value and fits(element, PROBABILITY) and element is not ZERO_OR_ONE and abs(sum(value) - 1) < 1e-9
        return SIMPLEX if is_simplex else vector_of(element)
    if type_ is MATRIX and isinstance(value, np.ndarray) and np.array_equal(value, value.T):
        return SYMMETRIC_MATRIX
    return type_of(value) if type_.abstract else type_


def hopeful(type_: Type) -> Type:
    """The narrowest type that a number of this type, not yet known, might convert to."""
    if type_.element:
        return vector_of(hopeful(type_.element))
    return NATURAL if fits(type_, INTEGER) else PROBABILITY if is_number(type_) else type_


@cache
def caster(type_: Type) -> Callable[[Any], Any] | None:
    """What turns a number or array into the Python form of this type, if the type is numeric.

    Whole numbers are ints, vectors are lists, and matrices are arrays.
    """
    if type_ is NOTHING:
        return None
    if is_matrix(type_):
        return _matrix
    if type_.element:
        cast = caster(type_.element)
        if cast is None:
            return None
        return lambda value: [cast(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)]
    if type_ is BOOL:
        return bool
    return _whole if fits(type_, INTEGER) else float if is_number(type_) else None


def _matrix(rows: Any) -> Any:
    if len({len(row) for row in rows}) != 1:
        raise RevError("a matrix needs at least one row, and rows of one length")
    return np.array(rows, float)


def _whole(value: Any) -> int | float:
    """It never rounds: a function that declares no type has that of its first result, and may later give a fraction."""
    return int(value) if isinstance(value, int) or float(value).is_integer() else float(value)


@cache
def converter(source: Type, target: Type) -> Callable[[Any], Any] | None:
    """What a value of type `source` needs to become a `target`, if anything."""

    def python_form(type_: Type) -> Any:
        return (list, python_form(type_.element)) if type_.element else caster(type_)

    return None if python_form(source) == python_form(target) else caster(target)
