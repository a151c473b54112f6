"""Compile assignments: those that store a value, and those that connect a variable to the graph."""

from collections.abc import Callable
from functools import cache

from revpy.errors import RevError
from revpy.graph.nodes import Collection, Cut, Node, Stochastic
from revpy.graph.types import VOID, Type, scalar_type
from revpy.kernels.operands import Untraceable
from revpy.language import syntax
from revpy.language.expressions import Evaluate, ExpressionCompiler, Mode
from revpy.language.syntax import Expression
from revpy.language.variables import ALIAS, Place, Scope, snapshot, watching

Assign = Callable[[Scope], None]


class AssignmentCompiler:
    def __init__(self, expressions: ExpressionCompiler, in_loop: bool) -> None:
        self.expressions, self.in_loop, self.tracing = expressions, in_loop, expressions.mode is Mode.TRACE

    def compile(self, statement: syntax.Assignment) -> Assign:
        operator, target = statement.operator, statement.target
        if operator in syntax.UPDATES:
            return self._update(statement)
        frozen = operator == "="
        place = self.expressions.place(target, frozen)
        if operator == "<-&":
            return self._reference(statement, place)
        if operator in ("=", "<-") and isinstance(target, syntax.Variable):
            return self._overwrite(statement, target.name, place)
        if operator in ("=", "<-"):
            constant, note = self._constant(statement.value), _origin_noter(statement)

            def run(scope: Scope) -> None:
                node, target = constant(scope), place(scope)
                note(stored := target.store(node, frozen), scope)
                if stored.cut and isinstance(target.container, Collection):
                    target.container.cut = stored.cut

            return run
        return self._connect(statement, place)

    def _update(self, statement: syntax.Assignment) -> Assign:
        """`x += value` and its kin."""
        target, position, note = statement.target, statement.position, _origin_noter(statement)
        update = self.expressions.update(target, statement.operator[0], statement.value, position)
        name = target.name if isinstance(target, syntax.Variable) else ""

        def run(scope: Scope) -> None:
            update(scope)
            if (node := scope.get(name)) is not None and node.position is not position and not node.cut:
                note(node, scope)

        return run

    def _connect(self, statement: syntax.Assignment, place: Callable[[Scope], Place]) -> Assign:
        """`x ~ distribution` and `x := expression`."""
        definition = (self._stochastic if statement.operator == "~" else self._deterministic)(statement.value)
        position, in_loop = statement.position, self.in_loop

        def run(scope: Scope) -> None:
            node, target = definition(scope), place(scope)
            if in_loop and (old := target.find()) and old.position is position:
                node.passes = old.__dict__.get("passes", 0) + 1
            elif in_loop:
                node.passes = 1
            target.store(node, False).position = position

        return run

    def _overwrite(self, statement: syntax.Assignment, name: str, place: Callable[[Scope], Place]) -> Assign:
        """`x <- value` and `x = value`, with a shortcut for a constant that is assigned again."""
        evaluate, copy = self.expressions.compile(statement.value), self._copier(statement.value)
        frozen, position, note = statement.operator == "=", statement.position, _origin_noter(statement)

        def run(scope: Scope) -> None:
            node, existing = evaluate(scope), scope.get(name)
            if existing is not None and existing.frozen is frozen and _is_plain(node.type):
                existing.assign(node.value, node.type)
                if existing.position is not position:
                    note(existing, scope)
            else:
                note(place(scope).store(copy(node, scope), frozen), scope)

        return run

    def _constant(self, value: Expression) -> Evaluate:
        evaluate, copy = self.expressions.compile(value), self._copier(value)
        return lambda scope: copy(evaluate(scope), scope)

    def _copier(self, value: Expression) -> Callable[[Node, Scope], Node]:
        def copy(node: Node, scope: Scope) -> Node:
            if node.type is VOID and not isinstance(value, syntax.Literal | syntax.Variable):
                raise RevError("this gives no value to assign", value.position)
            if scalar_type(node.type).follows and not node.parents and not node.name and not self.tracing:
                node = self.expressions.live.compile(value)(scope)  # a distribution follows its parameters
            return snapshot(node)

        return copy

    def _deterministic(self, value: Expression) -> Evaluate:
        evaluate = self.expressions.live.compile(value)

        def define(scope: Scope) -> Node:
            node = evaluate(scope)
            if node.type is VOID:
                raise RevError("this gives no value to assign", value.position)
            if self.tracing:
                return watching(node, [node])
            if not (node.name or node.parents):
                return Node(node.value, node.type)
            is_held = node.name or isinstance(node, Collection) or isinstance(value, syntax.Variable)
            return ALIAS.node(node) if is_held else node

        return define

    def _stochastic(self, value: Expression) -> Evaluate:
        evaluate = self.expressions.live.compile(value)

        def define(scope: Scope) -> Node:
            if self.tracing:
                raise Untraceable
            source = evaluate(scope)
            if not source.type.draws:
                raise RevError(f"'~' needs a distribution, not a {source.type}; did you mean ':='?", value.position)
            return Stochastic(source, self.expressions.interpreter.rng)

        return define

    def _reference(self, statement: syntax.Assignment, place: Callable[[Scope], Place]) -> Assign:
        source = self.expressions.reference(statement.value)

        def run(scope: Scope) -> None:
            node, target = source(scope), place(scope)
            if not node.name or not isinstance(target.container, Scope):
                raise RevError("'<-&' gives a second name to an existing variable: b <-& a", statement.position)
            target.container[target.key] = node

        return run


def _origin_noter(statement: syntax.Assignment) -> Callable[[Node, Scope], None]:
    """What records where a constant was assigned and which random variables it froze, for later messages."""
    names = [part.name for part in syntax.walk(statement.value) if isinstance(part, syntax.Variable)]

    def note(constant: Node, scope: Scope) -> None:
        constant.position, cut = statement.position, None
        for name in names:
            if (node := scope.get(name)) is not None:
                if node.random and not constant.random:
                    sources = (*cut.sources, node) if cut and cut.position is statement.position else (node,)
                    cut = Cut(constant.name, statement.operator, statement.position, sources)
                cut = cut or node.cut
        if cut and scalar_type(constant.type).name == "Taxon":  # a tree's taxa are the same in every draw
            cut = None
        if cut or constant.cut:
            constant.cut = cut

    return note


@cache
def _is_plain(type_: Type) -> bool:
    """Whether assigning a value of this type is only a copy."""
    return type_ is not VOID and not scalar_type(type_).follows
