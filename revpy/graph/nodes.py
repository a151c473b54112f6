"""Constant, deterministic and stochastic nodes.

A node holds its parents strongly and its children weakly, so it lives as long as a variable or another
node needs it. Values are immutable: a change to a tree or a vector is a new value in the same node.
Assigning to a variable changes its node in place (`become`), which reconnects everything that holds it.
"""

import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, Self

from revpy.errors import Position, RevError
from revpy.graph.distribution import Distribution
from revpy.graph.types import NOTHING, Type, caster, fits, join_all, narrowest, vector_of
from revpy.kernels.operands import is_symbolic
from revpy.kernels.steps import gather
from revpy.kernels.types import Rng

_RANKS = itertools.count()


class Operation(Protocol):
    """What a deterministic node computes from its parents."""

    @property
    def name(self) -> str: ...

    def compute(self, values: Sequence[Any]) -> Any: ...

    def lower(self, operands: Sequence[Any]) -> Any:
        """`compute` on operands of which some are symbolic. Raises Untraceable if only Python can do it."""

    def rebind(self, parents: Sequence["Node"]) -> tuple["Operation", Type]:
        """The operation and its result type, after a parent was replaced."""


class Cut(NamedTuple):
    """An assignment that stored the value of random nodes, and so cut the variable off from them."""

    name: str
    operator: str
    position: Position
    sources: tuple["Node", ...]


class Node:
    """A constant, and the base of the other kinds.

    The interpreter makes one for every intermediate result, so the defaults live on the class.
    """

    name = ""
    position: Position | None = None
    parents: Sequence["Node"] = ()
    random = False  # is stochastic, or depends on a node that is
    frozen = False  # was assigned with `=`, and so enters a model as a fixed value
    dirty = False
    cut: Cut | None = None
    passes = 1  # how often in a row one statement has defined it
    _children: Mapping["weakref.ref[Node]", None] = MappingProxyType({})  # an ordered set, which the dead leave
    _rank = 0  # among nodes that have children, never below a parent's; this keeps the search for a cycle short

    def __init__(self, value: Any, type_: Type) -> None:
        self.value = value
        self.type = type_

    @property
    def children(self) -> list["Node"]:
        return [child for reference in list(self._children) if (child := reference()) is not None]

    def describe(self) -> str:
        return f"'{self.name}'" if self.name else "an unnamed variable"

    def narrowest_type(self) -> Type:
        """Constants convert by value, random nodes only by type."""
        return self.type if self.random else narrowest(self.value, self.type)

    def _adopt(self, child: "Node") -> None:
        references = self.__dict__.setdefault("_children", {})
        if not references:
            self._rank = next(_RANKS)
        references[weakref.ref(child, references.pop)] = None
        if child._children:
            for node in child._possible_descendants([self]):
                node._rank = child._rank

    def _disown(self, child: "Node") -> None:
        del self.__dict__["_children"][weakref.ref(child)]

    def _possible_descendants(self, nodes: Iterable["Node"]) -> list["Node"]:
        """Those of the nodes and their ancestors that do not rank below this one."""
        return list(ancestors(nodes, stop=lambda node: node._rank < self._rank))

    def _feeds(self, other: "Node") -> bool:
        return bool(self._children) and self in self._possible_descendants(other.parents)

    def copied(self, copies: Mapping["Node", "Node"]) -> Self:
        """The same node, on the copies of its parents and without children."""
        twin = object.__new__(type(self))
        twin._redefine(type(self), self.__dict__ | {"_children": {}, "parents": [copies[p] for p in self.parents]})
        return twin

    def assign(self, value: Any, type_: Type) -> None:
        """Become a constant."""
        if self.__class__ is Node and not self._children:
            self.value, self.type = value, type_
        else:
            self.become(Node(value, type_))

    def become(self, other: "Node") -> None:
        """Take over the definition of `other`, a node that nothing else holds."""
        if self._feeds(other):
            raise RevError(f"{self.describe()} cannot be defined in terms of itself; use <- to store a new value")
        old_class, old_fields = self.__class__, self.__dict__
        own = {key: old_fields[key] for key in ("name", "frozen", "_children", "_rank") if key in old_fields}
        self._redefine(other.__class__, other.__dict__ | own)
        try:
            self._changed(old_fields["type"])
        except RevError:
            new_type = self.type
            self._redefine(old_class, old_fields)
            self._changed(new_type)
            raise

    def _redefine(self, kind: type["Node"], fields: dict[str, Any]) -> None:
        for parent in dict.fromkeys(self.parents):
            parent._disown(self)
        self.__class__, self.__dict__ = kind, fields
        for parent in dict.fromkeys(self.parents):
            parent._adopt(self)

    def _changed(self, old_type: Type) -> None:
        """Tell the descendants that this node has another value, and maybe another type."""
        self._touch_children()
        pending: list[tuple[Node, Type]] = [(self, old_type)]
        while pending:
            parent, was = pending.pop()
            for child in parent.children:
                before = child.type, child.random
                child._parent_redefined(parent, was)
                if (child.type, child.random) != before:
                    pending.append((child, before[0]))

    def _touch_children(self) -> None:
        pending = self.children
        while pending:
            node = pending.pop()
            if not node.dirty and node._follows_parents():
                node.dirty = True
                pending += node.children

    def _follows_parents(self) -> bool:
        return True

    def _parent_redefined(self, parent: "Node", old_type: Type) -> None:
        raise NotImplementedError


class Computed(Node):
    """A node whose value is brought up to date when it is read."""

    _value: Any = None

    def _connect(self, parents: Sequence[Node]) -> None:
        self.parents = parents
        for parent in dict.fromkeys(parents):
            parent._adopt(self)

    @property
    def value(self) -> Any:
        pending: list[Node] = [self] if self.dirty else []
        while pending:  # no recursion: chains of nodes can be very long
            node = pending[-1]
            stale = [parent for parent in node.parents if parent.dirty] if node.dirty else []
            if stale:
                pending += stale
            elif pending.pop().dirty:
                assert isinstance(node, Computed)
                node._value, node.dirty = node._compute(), False
        return self._value

    @value.setter
    def value(self, _: Any) -> None:
        raise AttributeError("a computed value cannot be set")

    def _compute(self) -> Any:
        raise NotImplementedError

    @contextmanager
    def supposing(self, value: Any) -> Iterator[None]:
        """For a while, its descendants see this value."""
        actual, self._value = self.value, value
        self._touch_children()
        try:
            yield
        finally:
            self._value = actual
            self._touch_children()


class Deterministic(Computed):
    def __init__(self, operation: Operation, parents: Sequence[Node], value: Any, type_: Type) -> None:
        self.operation, self._value, self.type = operation, value, type_
        self.random = any(parent.random for parent in parents)
        self._connect(parents)

    def _compute(self) -> Any:
        try:
            return self.operation.compute([parent.value for parent in self.parents])
        except RevError as error:
            error.position = error.position or self.position
            raise

    def _parent_redefined(self, parent: Node, old_type: Type) -> None:
        self.random = any(parent.random for parent in self.parents)
        try:
            self.operation, self.type = self.operation.rebind(self.parents)
        except RevError as error:
            where = f" (defined at {self.position})" if self.position else ""
            raise RevError(
                f"the new value does not suit a variable that depends on it{where}: {error.message}"
            ) from None


class Collection(Computed):
    """A vector whose elements are nodes. It may have holes until it is used whole."""

    parents: list[Node]

    def __init__(self, elements: Iterable[Node] = ()) -> None:
        self.elements: list[Node | None] = []
        self.parents = []
        self._types: Counter[Type] = Counter()
        self._random_elements: set[Node] = set()
        self.type, self.dirty = vector_of(NOTHING), True
        for index, element in enumerate(elements):
            self._place(index, element)

    def _place(self, index: int, element: Node) -> None:
        self.elements += [None] * (index + 1 - len(self.elements))
        self.elements[index] = element
        self.parents.append(element)
        element._adopt(self)
        self._types[element.type] += 1
        self.type = vector_of(join_all(self._types))
        self._note_randomness(element)

    def _note_randomness(self, element: Node) -> None:
        (self._random_elements.add if element.random else self._random_elements.discard)(element)
        self.random = bool(self._random_elements)

    def copied(self, copies: Mapping[Node, Node]) -> Self:
        twin = super().copied(copies)
        twin.elements = [element and copies[element] for element in self.elements]
        return twin

    def fill(self, index: int, element: Node) -> None:
        """Put a node in a hole, or past the end. Indices count from 0."""
        if self._feeds(element):
            raise RevError(f"an element of {self.describe()} cannot depend on the whole vector")
        old_type = self.type
        self._place(index, element)
        self.dirty = True
        self._changed(old_type)

    def complete(self) -> list[Node]:
        """The elements, or an error that names a hole."""
        if len(self.parents) < len(self.elements):
            hole = f"{self.name or 'the vector'}[{self.elements.index(None) + 1}]"
            raise RevError(f"{hole} has no value, so {self.describe()} cannot be used as a whole")
        return [element for element in self.elements if element]

    def _compute(self) -> Any:
        values = [element.value for element in self.complete()]
        if is_symbolic(values):  # inside a function that is being traced
            return gather(values)
        if len(self._types) > 1 and (cast := caster(self.type)):
            return cast(values)
        return values

    def _parent_redefined(self, parent: Node, old_type: Type) -> None:
        if parent.type is not old_type:
            self._types.update({old_type: -1, parent.type: 1})
            self._types = +self._types
            self.type = vector_of(join_all(self._types))
        self._note_randomness(parent)

    def narrowest_type(self) -> Type:
        if self.random:
            return vector_of(join_all({element.narrowest_type() for element in self.parents}))
        return super().narrowest_type()


class Stochastic(Computed):
    """Its one parent is the node whose value is its distribution."""

    random = True
    clamped = False
    clamped_at: Position | None = None
    unmodelled = False  # was clamped or unclamped after the last model() that holds it
    chosen = False  # the script set the value, so a run starts from it
    state: Any

    def __init__(self, source: Node, rng: Rng) -> None:
        assert source.type.draws
        self.type = source.type.draws
        self._connect([source])
        self.restore(self.distribution.draw(rng), False)

    @property
    def distribution(self) -> Distribution:
        distribution: Distribution = self.parents[0].value
        return distribution

    @property
    def can_move(self) -> bool:
        return not self.clamped or self.distribution.family.has_hidden_part

    def redraw(self, rng: Rng) -> None:
        family, parameters = self.distribution
        self.restore(family.draw_like(rng, self.state, *parameters), False)

    def simulate(self, rng: Rng) -> None:
        """Draw anew even if clamped; the draw is then the data."""
        self.redraw(rng)
        if self.clamped:
            self.set_value(self.value)

    def set_value(self, value: Any) -> None:
        self.restore(self.distribution.state_of(value), True)

    def restore(self, state: Any, chosen: bool) -> None:
        """Take a state that is known to suit the distribution."""
        self.state, self.chosen, self.dirty = state, chosen, True
        self._touch_children()

    def log_density(self) -> float:
        return float(self.distribution.log_density(self.state))

    def _compute(self) -> Any:
        value, cast = self.distribution.value_of(self.state), caster(self.type)
        return cast(value) if cast else value

    def _follows_parents(self) -> bool:
        source = self.parents[0]
        last: Distribution = source._value if isinstance(source, Computed) else source.value
        return last.family.follows_parameters

    def _parent_redefined(self, parent: Node, old_type: Type) -> None:
        assert parent.type.draws
        if not fits(parent.type.draws, self.type):
            self.type = parent.type.draws


def ancestors(nodes: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False) -> Iterator[Node]:
    """The nodes and all that they depend on, each once, parents first. The walk leaves out what it must `stop` at."""
    seen: set[Node] = set()
    pending: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(nodes))]
    while pending:
        node, parents = pending[-1]
        parent = next((parent for parent in parents if parent not in seen and not stop(parent)), None)
        if parent is not None:
            seen.add(parent)
            pending.append((parent, iter(parent.parents)))
        else:
            pending.pop()
            if node is not None:
                yield node


def reachable(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """The other nodes that steps to neighbours lead to, each once."""
    pending = list(starts)
    seen = set(pending)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
                yield node
