"""What a function takes and gives, and the notation in which builtins declare it.

    name|alias(label/synonym: Type|OtherType<marker> = default {option|option}, ...: Type) -> Type
    Type<marker>.method(...) -> Type

A parameter marked <node> or <stochastic> receives the node itself and not its value.
"""

import ast
import re
from typing import Any, NamedTuple

from revpy.graph.types import VOID, Type, type_named

REQUIRED: Any = object()
ELLIPSIS = "..."

_DECLARATION = re.compile(
    r"(?:(?P<receiver>[\w\[\]|<>]+)\.(?=\w|\[\]))?(?P<names>[^(]+)\((?P<list>.*)\)(?: [-~]>? (?P<returns>\S+))?"
)
_PARAMETER = re.compile(
    r"(?P<labels>[\w./]+): (?P<types>[\w\[\]|]+)(?:<(?P<marker>node|stochastic)>)?"
    r'(?: = (?P<default>"[^"]*"|\[[^\]]*\]|[^ ,]+))?(?: \{(?P<options>[^}]*)\})?(?:, |$)'
)
_DEFAULTS = {"TRUE": True, "FALSE": False, "NULL": None, "Inf": float("inf"), "-Inf": -float("inf")}


class Parameter(NamedTuple):
    labels: tuple[str, ...]
    types: tuple[Type, ...]
    marker: str = ""
    default: Any = REQUIRED
    options: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.labels[0]

    @property
    def type_text(self) -> str:
        return " or ".join(map(str, self.types))


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: Type


def declared_names(declaration: str) -> tuple[list[str], list[str]]:
    """The receiver's types, if it is a method, and the names. Cheap enough to call for every builtin at start-up."""
    head = declaration[: declaration.index("(")]
    receiver, dot, names = head.rpartition(".") if head != "[...]" else ("", "", head)
    receivers = receiver.partition("<")[0].split("|") if dot else []
    return receivers, names.split("|") if names != "||" else [names]


def parse_signature(declaration: str) -> Signature:
    parts = _DECLARATION.fullmatch(declaration)
    if not parts:
        raise ValueError(f"malformed declaration: {declaration}")
    text = ", ".join(filter(None, [parts["receiver"] and f"self: {parts['receiver']}", parts["list"]]))
    matches = list(_PARAMETER.finditer(text))
    if "".join(match[0] for match in matches) != text:
        raise ValueError(f"malformed parameters: {declaration}")
    return Signature(tuple(map(_parameter, matches)), _type(parts["returns"]) if parts["returns"] else VOID)


def _parameter(match: re.Match[str]) -> Parameter:
    default = match["default"]
    return Parameter(
        tuple(match["labels"].split("/")),
        tuple(map(_type, match["types"].split("|"))),
        match["marker"] or "",
        REQUIRED if default is None else _DEFAULTS[default] if default in _DEFAULTS else ast.literal_eval(default),
        tuple(match["options"].split("|")) if match["options"] else (),
    )


def _type(name: str) -> Type:
    found = type_named(name)
    if found is None:
        raise ValueError(f"no type is called {name}")
    return found
