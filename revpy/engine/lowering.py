"""Turn the nodes of a model into operands: concrete values, or slots with the steps that compute them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.graph.model import Model
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic, ancestors
from revpy.graph.types import ANY, Type, caster
from revpy.kernels.operands import (
    Slot,
    Step,
    Untraceable,
    Varying,
    as_operand,
    holds_varying,
    is_symbolic,
    replace_slots,
)
from revpy.kernels.steps import gather, identity, python_step, scalar_step
from revpy.kernels.types import Vector

Read = Callable[[Slot], Any]


class Deferred(NamedTuple):
    """A changing value that is not numeric. Python works it out whenever a callback or a monitor needs it."""

    function: Callable[[Sequence[Any]], Any]
    operands: tuple[Any, ...]
    types: tuple[Type, ...]

    def value(self, read: Read) -> Any:
        return self.function([realise(o, type_, read) for o, type_ in zip(self.operands, self.types)])


def realise(operand: Any, type_: Type | None, read: Read) -> Any:
    """The present value of an operand, in the form that the interpreter uses for its type."""
    if isinstance(operand, Deferred):
        return operand.value(read)
    if isinstance(operand, list):
        return [realise(item, type_ and type_.element, read) for item in operand] if is_symbolic(operand) else operand
    value = replace_slots(operand, lambda slot: np.array(read(slot)) if slot.shape else float(read(slot)))
    cast = caster(type_) if type_ and isinstance(operand, Slot) else None
    return cast(value) if cast else value


def _needs_python(operand: Any) -> bool:
    return isinstance(operand, Deferred) or (isinstance(operand, list) and any(map(_needs_python, operand)))


def _variables(state: Any) -> Any:
    """A slot for each numeric part of a state. Other parts cannot move, and stay as they are."""
    state = as_operand(state)
    if isinstance(state, tuple) and hasattr(state, "_make"):
        return state._make(map(_variables, state))
    shape = _numeric_shape(state)
    if shape is None:
        return state
    return Slot.variable(state, "int64" if isinstance(state, np.ndarray) and state.dtype.kind == "i" else "float64")


def _numeric_shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, list):
        shapes = set(map(_numeric_shape, value))
        inner = shapes.pop() if len(shapes) == 1 else None
        return None if inner is None else (len(value), *inner)
    return np.shape(value) if isinstance(value, int | float | np.ndarray) else None


def _at_another_length(node: Deterministic, operands: Sequence[Any]) -> list[Any] | None:
    """A value that a vector could take, if its length follows that of a Varying among its operands."""
    if not (isinstance(node.value, list) and any(isinstance(operand, Varying) for operand in operands)):
        return None
    values = [parent.value for parent in node.parents]
    longer = [[*v, *(v[-1:] or [1.0])] if isinstance(o, Varying) else v for v, o in zip(values, operands)]
    try:
        example: list[Any] = node.operation.compute(longer)
    except RevError:
        return None
    return example if len(example) != len(node.value) else None


def _padded(room: int, vectors: Sequence[list[float]]) -> list[float]:
    """The length, then the elements. One that is too long does not fit, and is reported as having changed its size."""
    return [len(vectors[0]), *vectors[0], *[0.0] * (room - len(vectors[0]))]


def _first(cells: Vector) -> float:
    return float(cells[0])


def total(terms: Vector) -> float:
    result = 0.0
    for term in terms:
        result += term
    return result


def add_terms(prior: float, likelihood: float) -> float:
    return prior + likelihood


def conditional(joint: float, marginal: float) -> float:
    return joint - marginal if marginal > -math.inf else marginal


class Lowering:
    """Moves and monitors are given this, and ask it about the workspace nodes that they hold."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.states: dict[Stochastic, Any] = {}
        self.densities: dict[Stochastic, Slot] = {}
        self.hidden: dict[Stochastic, Slot] = {}  # of a clamped variable's hidden part, given the data: a prior
        self.callbacks: list[Node] = []  # the nodes that a chain has to compute in Python
        self.confining: dict[Stochastic, Callable[[Any], Any]] = {}  # brings a start among the states that moves reach
        self._operands: dict[Node, Any] = {}
        # Each prior is made right after its variable, so a proposal outside its support ends first.
        self._lower(model.stochastic())
        self.prior = self._sum([*(d for node, d in self.densities.items() if not node.clamped), *self.hidden.values()])
        self.likelihood = self._sum(d for node, d in self.densities.items() if node.clamped)
        self.posterior = scalar_step(add_terms, self.prior, self.likelihood)

    @staticmethod
    def _sum(densities: Iterable[Slot]) -> Any:
        return scalar_step(total, gather(list(densities)))

    def member(self, original: Node) -> Node:
        """The model's copy of a workspace node. One made later joins it, unless it brings in new randomness."""
        if self.model.copy_of(original) is None:
            for node in ancestors([original], stop=lambda known: self.model.copy_of(known) is not None):
                if isinstance(node, Stochastic):
                    raise RevError(f"{node.describe()} is not part of the model{self._why_outside(node)}")
            self.model.adopt([original])
        return self.model.copy_of(original) or original

    def _why_outside(self, original: Node) -> str:
        for cut in dict.fromkeys(node.cut for node in self.model.nodes):
            if cut and original in ancestors(cut.sources):
                return (
                    f": the assignment to '{cut.name}' at {cut.position} stored its value and so cut it off; "
                    f"use := there in place of {cut.operator}"
                )
        return ": it was made after model(), or nothing in the model depends on it"

    def operand(self, node: Node) -> Any:
        """The operand of one of the model's nodes."""
        if node not in self._operands:
            self._lower([node])
        return self._operands[node]

    def _lower(self, nodes: Iterable[Node]) -> None:
        for node in ancestors(nodes, stop=lambda known: known in self._operands):
            try:
                self._operands[node] = self._lower_node(node)
            except RevError as error:
                error.position = error.position or node.position
                raise

    def _lower_node(self, node: Node) -> Any:
        if isinstance(node, Stochastic):
            return self._lower_stochastic(node)
        parents = node.complete() if isinstance(node, Collection) else node.parents
        operands = tuple(self._operands[parent] for parent in parents)
        if not node.random or not any(p.random and is_symbolic(o) for p, o in zip(parents, operands)):
            return node.value
        if not isinstance(node, Deterministic):
            return gather(operands)
        changing = [operand for parent, operand in zip(parents, operands) if parent.random]
        takes_varying = getattr(node.operation, "takes_varying", False)
        try:
            if not _needs_python(changing) and (takes_varying or not holds_varying(changing)):
                return node.operation.lower(operands)
        except Untraceable:
            pass
        deferred = Deferred(node.operation.compute, operands, tuple(parent.type for parent in parents))
        if (example := _at_another_length(node, operands)) is None:
            return self._in_python(node, deferred, _numeric_shape(node.value))
        if not all(isinstance(x, float) for x in example):
            return self._in_python(node, deferred, None)
        room = len(example) + sum(operand.room for operand in operands if isinstance(operand, Varying))
        cells = self._in_python(node, Deferred(partial(_padded, room), (deferred,), (node.type,)), (1 + room,))
        return Varying(cells, 1, room, scalar_step(_first, cells), 0)

    def _in_python(self, node: Node, deferred: Deferred, shape: tuple[int, ...] | None) -> Any:
        self.callbacks.append(node)
        if shape is None:
            return deferred

        def compute(read: Read) -> Any:
            value = deferred.value(read)
            if np.shape(value) != shape:
                raise RevError(f"{node.describe()} changed its size during the run", node.position)
            return value

        return python_step(shape, compute, deferred.operands)

    def _lower_stochastic(self, node: Stochastic) -> Any:
        source = node.parents[0]
        distribution = self._operands[source]
        state = self.states[node] = _variables(node.state) if node.can_move else node.state

        def ask(method: str, shape: tuple[int, ...] | None) -> Any:
            try:
                if not isinstance(distribution, Deferred):
                    return getattr(distribution, method)(state)
            except Untraceable:
                pass
            call = Deferred(lambda v: getattr(v[0], method)(v[1]), (distribution, state), (source.type, ANY))
            return self._in_python(node, call, shape)

        is_split = node.clamped and node.can_move
        if is_split:
            observed = ask("observed_density", ())
            self.hidden[node] = scalar_step(conditional, ask("log_density", ()), observed)
        if node not in self.model.ignored:
            # A run under the prior skips the likelihood's own step, so the hidden part must not read that one.
            density = scalar_step(identity, observed) if is_split else ask("log_density", ())
            is_step = isinstance(density, Slot) and density.step  # a constant too has to be checked and summed
            self.densities[node] = density if is_step else Slot((), Step(identity, (density,)))
        if not node.distribution.family.follows_parameters:
            return state if is_symbolic(state) and not node.clamped else node.value
        return ask("value_of", _numeric_shape(node.value))
