"""Scopes, and the places in them that a script can assign to."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from revpy.errors import RevError, did_you_mean
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic
from revpy.graph.types import INTEGER, REAL, Type, fits, hopeful, is_matrix, narrowest, scalar_type, type_of, vector_of
from revpy.kernels.operands import Slot, Untraceable, is_symbolic
from revpy.language.display import brief

MAX_VECTOR_SIZE = 100_000_000


class Scope(dict[str, Node]):
    """Variables by name. A function's scope reads through to the `workspace`, and that to the constants."""

    __slots__ = ("interpreter", "outer", "workspace")
    interpreter: Any
    outer: dict[str, Node]
    workspace: "Scope"

    @classmethod
    def new_workspace(cls, constants: dict[str, Node], interpreter: Any) -> "Scope":
        scope = cls()
        scope.outer, scope.workspace, scope.interpreter = constants, scope, interpreter
        return scope

    def __missing__(self, name: str) -> Node:
        node = self.workspace.get(name) or self.workspace.outer.get(name)
        if node is None:
            raise RevError(f"there is no variable '{name}'{did_you_mean(name, [*self, *self.workspace])}")
        return node

    def owner(self, name: str) -> "Scope":
        """Where an assignment to this name goes."""
        return self if name in self or name not in self.workspace else self.workspace


class SealedScope(Scope):
    """For a function of the standard library, which must not overwrite a variable that shares a name with its own."""

    __slots__ = ()

    def owner(self, name: str) -> Scope:
        return self


class Follow(NamedTuple):
    """An operation that keeps the type of its node, given as a function of operands."""

    name: str
    function: Callable[..., Any]
    type_rule: Callable[..., Type]

    @property
    def takes_varying(self) -> bool:
        return self is ALIAS

    def compute(self, values: Sequence[Any]) -> Any:
        return self.function(*values)

    def lower(self, operands: Sequence[Any]) -> Any:
        return self.function(*operands)

    def rebind(self, parents: Sequence[Node]) -> tuple["Follow", Type]:
        return self, self.type_rule(*(parent.type for parent in parents))

    def node(self, *parents: Node, value: Any = None) -> Deterministic:
        value = self.compute([parent.value for parent in parents]) if value is None else value
        return Deterministic(self, parents, value, self.rebind(parents)[1])


ALIAS = Follow("", lambda value: value, lambda type_: type_)


def _give_up(*_: Any) -> Any:
    raise Untraceable


def watching(traced: Node, sources: Sequence[Node]) -> Node:
    """The result of a trace, until one of its sources changes. Reading it after that leaves the function to Python."""
    type_, parents = traced.type, [node for node in sources if (node.name or node.parents) and not node.frozen]
    return Deterministic(Follow("", _give_up, lambda *_: type_), parents, traced.value, type_)


def snapshot(node: Node) -> Node:
    """A new node with the present value. A distribution goes on following its parameters."""
    if scalar_type(node.type).follows:
        if isinstance(node, Collection):
            return Collection(map(snapshot, node.complete()))
        if isinstance(node, Deterministic):
            return Deterministic(node.operation, node.parents, node.value, node.type)
    copy = Node(node.value, node.type)
    if node.cut:
        copy.cut = node.cut
    return copy


def present_type(node: Node) -> Type:
    """The narrowest type of the node's present value. A symbolic value is taken to fit: only a run could tell."""
    if isinstance(node, Collection) and len(node.parents) < len(node.elements):
        return node.type
    return hopeful(node.type) if is_symbolic(node.value) else narrowest(node.value, node.type)


def element_type(container: Type, value: Any) -> Type:
    element = vector_of(REAL) if is_matrix(container) else container.element
    assert element
    return type_of(value) if element.abstract and not is_symbolic(value) else element


def whole_index(node: Node, owner: str) -> int:
    """A subscript as a number that counts from 0."""
    value = node.value
    if isinstance(value, Slot):
        raise Untraceable
    if not fits(present_type(node), INTEGER):
        raise RevError(f"an index must be a whole number, not {brief(value)}")
    if value < 1:
        raise RevError(f"the index {brief(value)} is out of range for {owner}: indices start at 1")
    return int(value) - 1


def expand(node: Node) -> Collection:
    """Turn a vector into one whose elements are nodes of their own."""
    if not isinstance(node, Collection):
        if not (node.type.element or is_matrix(node.type)):
            raise RevError(f"{node.describe()} is a {node.type}, not a vector, so it has no elements to change")
        if isinstance(node, Stochastic):
            raise RevError(f"{node.describe()} is drawn as a whole, so its elements cannot be assigned")
        if isinstance(node.value, Slot):
            raise Untraceable
        items = node.value if isinstance(node.value, list) else node.value.tolist()
        elements = _followers(node, items) if node.parents else [Node(i, element_type(node.type, i)) for i in items]
        for index, element in enumerate(elements, 1):
            element.name, element.frozen = f"{node.name}[{index}]", node.frozen
        declared = node.type
        node.become(Collection(elements))
        node.type = node.type if items else declared
    assert isinstance(node, Collection)
    return node


def _followers(node: Node, items: list[Any]) -> list[Node]:
    """Elements that go on following the old definition of a deterministic vector."""
    assert isinstance(node, Deterministic)
    whole = Deterministic(node.operation, node.parents, node.value, node.type)

    def follower(index: int) -> Node:
        def pick(vector: Any) -> Any:
            if isinstance(vector, Slot):
                raise Untraceable
            return list(vector[index]) if is_matrix(whole.type) else vector[index]

        return Follow("[]", pick, lambda type_: element_type(type_, items[index])).node(whole)

    return [follower(index) for index in range(len(items))]


class Place(NamedTuple):
    """A variable, or an element of one, which need not exist yet."""

    container: Scope | Collection
    key: Any

    @property
    def name(self) -> str:
        return self.key if isinstance(self.container, Scope) else f"{self.container.name}[{self.key + 1}]"

    def find(self) -> Node | None:
        if isinstance(self.container, Scope):
            return self.container.get(self.key)
        elements = self.container.elements
        return elements[self.key] if self.key < len(elements) else None

    def element(self, subscript: Node, frozen: bool) -> "Place":
        """The place of an element, making this place a vector if it is not one yet."""
        index = whole_index(subscript, f"'{self.name}'")
        check_size(index + 1)
        vector = expand(self.find() or self.store(Collection(), frozen))
        vector.frozen = vector.frozen and frozen
        return Place(vector, index)

    def store(self, node: Node, frozen: bool) -> Node:
        """Put a new node here. What depended on the old one follows the new one."""
        existing = self.find()
        if existing is not None:
            existing.become(node)
        elif isinstance(self.container, Scope):
            self.container[self.key] = node
        else:
            self.container.fill(self.key, node)
        stored = existing or node
        stored.frozen = frozen
        if not stored.name:
            stored.name = self.name
        if isinstance(stored, Collection):
            _name_elements(stored)
        return stored


def _name_elements(vector: Collection) -> None:
    for index, element in enumerate(vector.parents, 1):
        element.name, element.frozen = f"{vector.name}[{index}]", vector.frozen


def check_size(size: float) -> None:
    if not size <= MAX_VECTOR_SIZE:
        raise RevError(f"a vector can have at most {MAX_VECTOR_SIZE:,} elements, not {size:,.0f}")
