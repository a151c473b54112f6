"""The tables of builtins. Given an index of where they are declared, a module is imported when it is first needed."""

import importlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from revpy.errors import Position, RevError, did_you_mean
from revpy.graph.nodes import Collection, Node, Stochastic
from revpy.graph.types import Type
from revpy.language.callables import Builtin, Overloads
from revpy.language.lacking import not_yet
from revpy.language.signature import declared_names

FUNCTIONS = ""  # the owner of what is not a method


class Index(NamedTuple):
    modules: dict[str, dict[str, list[str]]]  # by the receiver's type, then by name
    changing: list[str]  # the methods that change their receiver


class Library:
    def __init__(self) -> None:
        self.index = Index({FUNCTIONS: {}}, [])
        self.constants: dict[str, Node] = {}
        self.builtins: list[Builtin] = []  # those imported so far
        self._declared: dict[tuple[str, str], list[Builtin]] = defaultdict(list)
        self._methods: dict[tuple[Type, str], Overloads] = {}

    def add(self, builtin: Builtin) -> None:
        receivers, names = declared_names(builtin.declaration)
        self.builtins.append(builtin)
        builtin.module = _declaring_module()
        for name in names:
            if builtin.mutates and name not in self.index.changing:
                self.index.changing.append(name)
            for owner in receivers or [FUNCTIONS]:
                self._declared[owner, name].append(builtin)
                if builtin.module not in (modules := self.index.modules.setdefault(owner, {}).setdefault(name, [])):
                    modules.append(builtin.module)

    def named(self, name: str, owner: str = FUNCTIONS) -> list[Builtin]:
        """In an order that does not depend on what was imported first, since it breaks ties between overloads."""
        modules = self.index.modules.get(owner, {}).get(name, [])
        for module in modules:
            importlib.import_module(module)
        return sorted(self._declared.get((owner, name), []), key=lambda builtin: modules.index(builtin.module))

    def function_names(self) -> list[str]:
        return list(self.index.modules[FUNCTIONS])

    def may_change_receiver(self, name: str) -> bool:
        return name in self.index.changing

    def _owners(self, type_: Type | None) -> Iterator[str]:
        """The types whose methods this one has; for None, all types."""
        if type_ is None:
            yield from filter(None, self.index.modules)
        while type_:
            yield type_.name
            if type_.element:
                yield "Any[]"
            type_ = type_.parent

    def method_names(self, type_: Type | None = None) -> list[str]:
        return sorted({name for owner in self._owners(type_) for name in self.index.modules.get(owner, {})})

    def methods_named(self, name: str, type_: Type | None = None) -> list[Builtin]:
        return list(
            dict.fromkeys(builtin for owner in list(self._owners(type_)) for builtin in self.named(name, owner))
        )

    def available(self, type_: Type, receiver: Node | None) -> list[Builtin]:
        """A type's methods, without those of stochastic variables if the receiver is known not to be one."""
        found = dict.fromkeys(b for name in self.method_names(type_) for b in self.methods_named(name, type_))
        is_plain = receiver is not None and not isinstance(receiver, Stochastic)
        return [b for b in found if not (is_plain and b.signature.parameters[0].marker == "stochastic")]

    def method(self, receiver: Node, name: str, position: Position) -> Overloads:
        type_ = receiver.type
        if (type_, name) not in self._methods:
            if not (builtins := self.methods_named(name, type_)):
                raise RevError(self._explain(receiver, name), position)
            self._methods[type_, name] = Overloads(name, builtins)
        return self._methods[type_, name]

    def _explain(self, receiver: Node, name: str) -> str:
        type_, variable = receiver.type, receiver.name or "x"
        message = f"{receiver.describe() if receiver.name else 'this'} is a {type_}, which has no method '{name}'"
        if type_.element and name in self.method_names(type_.element):
            items = receiver.elements if isinstance(receiver, Collection) else receiver.value
            what = "a vector of one element" if isinstance(items, list) and len(items) == 1 else "a vector"
            return f"{message}; it is {what}, so choose an element first: {variable}[1].{name}()"
        return not_yet(f".{name}") or message + did_you_mean(name, self.method_names(type_))


def _declaring_module() -> str:
    """The one being imported. A builtin's function is often a closure from a declaring helper, and cannot tell."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals["__name__"])
