"""The tables of builtins that an interpreter starts with."""

import sys
from collections import defaultdict
from collections.abc import Iterator

from revpy.errors import Position, RevError, did_you_mean
from revpy.graph.nodes import Collection, Node, Stochastic
from revpy.graph.types import Type
from revpy.language.callables import Builtin, Overloads
from revpy.language.signature import declared_names


class Methods:
    def __init__(self) -> None:
        self.by_type: dict[str, dict[str, list[Builtin]]] = defaultdict(dict)
        self._changing: set[str] = set()
        self._found: dict[tuple[Type, str], Overloads] = {}

    def add(self, type_name: str, name: str, builtin: Builtin) -> None:
        self.by_type[type_name].setdefault(name, []).append(builtin)
        if builtin.mutates:
            self._changing.add(name)

    def may_change_receiver(self, name: str) -> bool:
        return name in self._changing

    def _tables(self, type_: Type | None) -> Iterator[dict[str, list[Builtin]]]:
        while type_:
            yield self.by_type.get(type_.name, {})
            if type_.element:
                yield self.by_type.get("Any[]", {})
            type_ = type_.parent

    def names(self, type_: Type) -> list[str]:
        return sorted({name for table in self._tables(type_) for name in table})

    def available(self, type_: Type, receiver: Node | None) -> list[Builtin]:
        """Those of a type, without the methods of stochastic variables if the receiver is known not to be one."""
        found = dict.fromkeys(b for table in self._tables(type_) for builtins in table.values() for b in builtins)
        is_plain = receiver is not None and not isinstance(receiver, Stochastic)
        return [b for b in found if not (is_plain and b.signature.parameters[0].marker == "stochastic")]

    def find(self, receiver: Node, name: str, position: Position) -> Overloads:
        type_ = receiver.type
        if (type_, name) not in self._found:
            builtins = [builtin for table in self._tables(type_) for builtin in table.get(name, [])]
            if not builtins:
                raise RevError(self._explain(receiver, name), position)
            self._found[type_, name] = Overloads(name, list(dict.fromkeys(builtins)))
        return self._found[type_, name]

    def _explain(self, receiver: Node, name: str) -> str:
        type_, variable = receiver.type, receiver.name or "x"
        message = f"{receiver.describe() if receiver.name else 'this'} is a {type_}, which has no method '{name}'"
        if type_.element and name in self.names(type_.element):
            items = receiver.elements if isinstance(receiver, Collection) else receiver.value
            what = "a vector of one element" if isinstance(items, list) and len(items) == 1 else "a vector"
            return f"{message}; it is {what}, so choose an element first: {variable}[1].{name}()"
        return message + did_you_mean(name, self.names(type_))


class Library:
    def __init__(self) -> None:
        self.functions: dict[str, list[Builtin]] = {}
        self.methods = Methods()
        self.constants: dict[str, Node] = {}
        self.builtins: list[Builtin] = []

    def add(self, builtin: Builtin) -> None:
        receivers, names = declared_names(builtin.declaration)
        self.builtins.append(builtin)
        builtin.module = _declaring_module()
        for name in names:
            for receiver in receivers:
                self.methods.add(receiver, name, builtin)
            if not receivers:
                self.functions.setdefault(name, []).append(builtin)


def _declaring_module() -> str:
    """The one being imported. A builtin's function is often a closure from a declaring helper, and cannot tell."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals["__name__"])
