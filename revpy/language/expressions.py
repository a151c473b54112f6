"""Compile expressions to closures that take a scope and give a node."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

from revpy.errors import Position, RevError
from revpy.graph.nodes import Collection, Node
from revpy.graph.types import NATURAL, type_of
from revpy.kernels.operands import Untraceable
from revpy.language import syntax
from revpy.language.callables import BuiltinBinding, Overloads, Site
from revpy.language.formulas import Formula
from revpy.language.syntax import Expression
from revpy.language.variables import Place, Scope, expand, snapshot, watching, whole_index

if TYPE_CHECKING:
    from revpy.language.interpreter import Interpreter

Evaluate = Callable[[Scope], Node]


class Mode(Enum):
    VALUE = "results are constants"
    LIVE = "results follow their arguments, as under :="
    TRACE = "values may be symbolic, and results become steps of a plan"


class ExpressionCompiler:
    def __init__(self, interpreter: "Interpreter", mode: Mode, watches: bool = False) -> None:
        """`watches` is for a trace under :=, whose results must notice when a variable that they read changes."""
        self.interpreter, self.mode, self._watches = interpreter, mode, watches
        self._is_immediate, self._is_traced = mode is Mode.VALUE, mode is Mode.TRACE

    @property
    def live(self) -> "ExpressionCompiler":
        if self.mode is Mode.TRACE:
            return ExpressionCompiler(self.interpreter, Mode.TRACE, watches=True)
        return ExpressionCompiler(self.interpreter, Mode.LIVE) if self.mode is Mode.VALUE else self

    @property
    def once(self) -> "ExpressionCompiler":
        return ExpressionCompiler(self.interpreter, Mode.VALUE) if self.mode is Mode.LIVE else self

    def compile(self, expression: Expression) -> Evaluate:
        match expression:
            case syntax.Literal():
                return self._literal(expression.value)
            case syntax.Variable():
                return self._variable(expression)
            case syntax.Index():
                return self._index(expression, self.compile(expression.base))
            case syntax.Increment():
                return self._increment(expression)
            case syntax.MethodCall():
                return self._method_call(expression)
        if self.mode is not Mode.VALUE:
            return self._call(expression)
        formula = Formula(self, expression, self._call(expression))
        return lambda scope: formula.run(scope)

    def _literal(self, value: Any) -> Evaluate:
        type_ = type_of(value)
        if self.mode is Mode.LIVE:  # a shared node would join separate models
            return lambda _: Node(value, type_)
        node = Node(value, type_)
        return lambda _: node

    def _variable(self, variable: syntax.Variable) -> Evaluate:
        name, is_live = variable.name, self.mode is Mode.LIVE

        def read(scope: Scope) -> Node:
            try:
                node = scope[name]
                return snapshot(node) if is_live and node.frozen else node
            except RevError as error:
                raise error.passing(variable.position) from None

        return read

    def apply(self, site: Site, nodes: Sequence[Node], scope: Scope, position: Position) -> Node:
        """Call a function on evaluated arguments, in the way that the mode asks for."""
        self.interpreter.position = position
        try:
            if self._is_traced:
                chosen = site.resolve(nodes, by_value=True)
                follows = self._watches and (not isinstance(chosen, BuiltinBinding) or chosen.builtin.pure)
                return watching(chosen.trace(nodes, scope), nodes) if follows else chosen.trace(nodes, scope)
            if self._is_immediate and not site.overloads.live:
                binding = site.by_type.get(tuple([node.type for node in nodes])) or site.resolve(nodes, by_value=True)
                return binding.call(nodes, scope)
            result = site.resolve(nodes).connect(nodes, scope)
            result.position = result.position or position
            return result
        except RevError as error:
            raise error.passing(position) from None

    def _arguments(self, expressions: Sequence[Expression]) -> Callable[[bool], list[Evaluate]]:
        """The argument closures for a function that is live or not, each compiled when first needed."""
        compiled: dict[bool, list[Evaluate]] = {}

        def closures(live: bool) -> list[Evaluate]:
            if live not in compiled:
                compiled[live] = [(self.live if live else self).compile(argument) for argument in expressions]
            return compiled[live]

        return closures

    def _call(self, call: syntax.Call) -> Evaluate:
        name, position, functions, apply = call.name, call.position, self.interpreter.functions, self.apply
        closures = self._arguments(call.arguments)
        known: tuple[Any, Any, list[Evaluate]] = (None, None, [])

        def run(scope: Scope) -> Node:
            nonlocal known
            overloads, site, arguments = known
            if overloads is None or functions.get(name) is not overloads:
                overloads = self.interpreter.function_named(name, position)
                known = _, site, arguments = overloads, overloads.site(call.labels), closures(overloads.live)
            return apply(site, [argument(scope) for argument in arguments], scope, position)

        return run

    def _method_call(self, call: syntax.MethodCall) -> Evaluate:
        library, closures = self.interpreter.library, self._arguments(call.arguments[1:])
        changes_receiver = library.may_change_receiver(call.name)
        receiver = self.reference(call.arguments[0]) if changes_receiver else self.compile(call.arguments[0])

        def run(scope: Scope) -> Node:
            node = receiver(scope)
            overloads: Overloads = library.method(node, call.name, call.position)
            nodes = [node, *(argument(scope) for argument in closures(overloads.live))]
            return self.apply(overloads.site(call.labels), nodes, scope, call.position)

        return run

    def reference(self, expression: Expression) -> Evaluate:
        """The very node of a variable or element, so that a change to it changes the variable."""
        if self.mode is Mode.TRACE or not isinstance(expression, syntax.Index) or not syntax.root_variable(expression):
            return (self.once if isinstance(expression, syntax.Variable) else self).compile(expression)
        base = self.reference(expression.base)

        def expanded(scope: Scope) -> Node:
            node = base(scope)
            return expand(node) if node.type.element and not node.parents and node.name else node

        return self._index(expression, expanded)

    def _index(self, index: syntax.Index, base: Evaluate) -> Evaluate:
        subscript, is_live, position = self.compile(index.subscript), self.mode is Mode.LIVE, index.position
        site = self.interpreter.function_named(syntax.INDEX, position).site((None, None))

        def run(scope: Scope) -> Node:
            vector, key = base(scope), subscript(scope)
            if isinstance(vector, Collection) and not (is_live and key.random):
                if not self._is_traced or isinstance(key.value, int):
                    element = _element_node(vector, key, position)
                    return snapshot(element) if is_live and element.frozen else element
            elif self._is_immediate and key.type is NATURAL and (type_ := vector.type.element):
                items, number = vector.value, key.value
                if 0 < number <= len(items) and not type_.abstract:
                    return Node(items[number - 1], type_)
            try:
                return self.apply(site, (vector, key), scope, position)
            except OutOfRange as error:
                raise error.naming(vector, position) from None

        return run

    def place(self, target: Expression, frozen: bool) -> Callable[[Scope], Place]:
        if isinstance(target, syntax.Variable):
            name = target.name
            return lambda scope: Place(scope.owner(name), name)
        assert isinstance(target, syntax.Index)
        base, subscript = self.place(target.base, frozen), self.once.compile(target.subscript)
        return lambda scope: base(scope).element(subscript(scope), frozen)

    def update(
        self, target: Expression, operator: str, change: Expression, position: Position, gives_new: bool = False
    ) -> Evaluate:
        """`target += change` and its kin. Gives the old value, unless `gives_new`."""
        once = self.once
        current, amount = once.reference(target), once.compile(change)
        site = self.interpreter.function_named(operator, position).site((None, None))

        def run(scope: Scope) -> Node:
            step, node = amount(scope), current(scope)
            if node.random:
                raise RevError(f"{node.describe()} is random, so '{operator}' cannot change it in place", position)
            if not node.name:
                if self._is_traced:
                    raise Untraceable
                raise RevError("only a variable or an element of a vector can be changed in place", position)
            old, binding = Node(node.value, node.type), site.by_type.get((node.type, step.type))
            if isinstance(binding, BuiltinBinding) and binding.builtin.any_numbers and not self._is_traced:
                node.assign(binding.builtin.function(old.value, step.value), binding.type)
            else:
                new = once.apply(site, (node, step), scope, position)
                node.assign(new.value, new.type)
            return Node(node.value, type_of(node.value)) if gives_new else old

        return run

    def _increment(self, step: syntax.Increment) -> Evaluate:
        one = syntax.Literal(step.position, 1)
        return self.update(step.target, step.operator, one, step.position, gives_new=not step.yields_old_value)


class OutOfRange(RevError):
    """Raised by the indexing builtins, which do not know the name of what they index."""

    def __init__(self, index: int, size: int, owner: str = "the vector") -> None:
        valid = f"indices run from 1 to {size}" if size else "it is empty"
        super().__init__(f"the index {index} is out of range for {owner}: {valid}")
        self.index, self.size = index, size

    def naming(self, vector: Node, position: Position) -> Exception:
        return OutOfRange(self.index, self.size, vector.describe()).passing(position) if vector.name else self


def _element_node(vector: Collection, key: Node, position: Position) -> Node:
    number, elements = key.value, vector.elements
    if type(number) is not int:
        try:
            number = whole_index(key, vector.describe()) + 1
        except RevError as error:
            raise error.passing(position) from None
    if not 0 < number <= len(elements):
        raise OutOfRange(number, len(elements)).naming(vector, position)
    element = elements[number - 1]
    if element is None:
        raise RevError(f"{vector.name}[{number}] has no value yet", position)
    return element
