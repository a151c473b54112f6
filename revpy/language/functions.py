"""Functions that scripts define."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from revpy.errors import RevError, did_you_mean
from revpy.graph.nodes import Deterministic, Node
from revpy.graph.types import ANY, VOID, Type, converter, fits, type_named, type_names, vector_of
from revpy.kernels.operands import is_symbolic
from revpy.language import syntax
from revpy.language.callables import Binding, Function, Site
from revpy.language.display import brief
from revpy.language.expressions import ExpressionCompiler, Mode
from revpy.language.matching import Argument, Match
from revpy.language.signature import REQUIRED, Parameter, Signature
from revpy.language.statements import Execute, StatementCompiler
from revpy.language.variables import Scope, SealedScope, present_type, snapshot

if TYPE_CHECKING:
    from revpy.language.interpreter import Interpreter


class UserFunction(Function):
    def __init__(self, definition: syntax.FunctionDefinition, interpreter: "Interpreter") -> None:
        self.name, self.definition, self.interpreter = definition.name, definition, interpreter
        parameters = tuple(self._parameter(formal) for formal in definition.formals)
        self.signature = Signature(parameters, _declared_type(definition))
        self.body = self._compile(Mode.VALUE)
        self.changed_names = set(self._changed_names())
        self.is_standard = definition.position.source.name.startswith("stdlib/")
        self.new_scope = SealedScope if self.is_standard else Scope

    def _parameter(self, formal: syntax.Formal) -> Parameter:
        default = REQUIRED
        if formal.default:
            default = snapshot(
                ExpressionCompiler(self.interpreter, Mode.VALUE).compile(formal.default)(self.interpreter.workspace)
            )
            default = _as_type(default, _declared_type(formal), f"the default of '{formal.name}'")
        return Parameter((formal.name,), (_declared_type(formal),), default=default)

    def _compile(self, mode: Mode) -> Execute:
        return StatementCompiler(self.interpreter, mode, in_function=True).body(_returning(self.definition.body))

    @cached_property
    def traced_body(self) -> Execute:
        return self._compile(Mode.TRACE)

    def _changed_names(self) -> Iterator[str]:
        for part in syntax.walk(self.definition.body):
            target = None
            if isinstance(part, syntax.Assignment | syntax.Increment):
                target = syntax.root_variable(part.target)
            elif isinstance(part, syntax.MethodCall) and self.interpreter.library.may_change_receiver(part.name):
                target = syntax.root_variable(part.arguments[0])
            if target:
                yield target.name

    def free_names(self, seen: set["UserFunction"]) -> Iterator[str]:
        """The names that it, or a function that it calls, may read from the workspace."""
        seen.add(self)
        own = {parameter.label for parameter in self.signature.parameters}
        statements = self.definition.body.statements if isinstance(self.definition.body, syntax.Block) else ()
        for part in syntax.walk(self.definition.body):
            if isinstance(part, syntax.Variable) and part.name not in own:
                yield part.name
            elif isinstance(part, syntax.For):
                own.add(part.name)
            elif isinstance(part, syntax.Assignment) and isinstance(part.target, syntax.Variable):
                if part.operator in syntax.UPDATES and part.target.name not in own:
                    yield part.target.name
                elif any(part is statement for statement in statements):  # set on every path before it is read
                    own.add(part.target.name)
            elif isinstance(part, syntax.Call) and (overloads := self.interpreter.functions.get(part.name)):
                for function in overloads.functions:
                    if isinstance(function, UserFunction) and function not in seen:
                        yield from function.free_names(seen)

    def bind(self, site: Site, arguments: Sequence[Argument], matched: Match) -> Binding:
        return UserBinding(self, site, arguments, matched)


def _declared_type(declared: syntax.Formal | syntax.FunctionDefinition) -> Type:
    found = ANY if declared.type_name in ("", "void") else type_named(declared.type_name)
    if found is None:
        hint = did_you_mean(declared.type_name, type_names())
        raise RevError(f"there is no type '{declared.type_name}'{hint}", declared.position)
    return _widened(found)


def _widened(type_: Type) -> Type:
    return vector_of(_widened(type_.element)) if type_.element and type_.name.endswith("[]") else type_.as_declared


def _returning(statement: syntax.Statement) -> syntax.Statement:
    """The statement, with a last expression taken as its result."""
    if isinstance(statement, syntax.Block) and statement.statements:
        return statement._replace(statements=(*statement.statements[:-1], _returning(statement.statements[-1])))
    if isinstance(statement, syntax.If):
        otherwise = statement.otherwise and _returning(statement.otherwise)
        return statement._replace(then=_returning(statement.then), otherwise=otherwise)
    return syntax.Return(statement.position, statement) if isinstance(statement, syntax.Expression) else statement


def _as_type(node: Node, target: Type, what: str) -> Node:
    """A constant with the node's value and the declared type."""
    value, type_ = node.value, node.type
    if type_ is target or target is ANY:
        return Node(value, type_)
    symbolic = not isinstance(value, float | int) and is_symbolic(value)
    if not fits(type_, target) and not fits(present_type(node), target):
        raise RevError(f"{what} must be a {target}, not " + ("nothing" if type_ is VOID else f"{brief(value)}"))
    convert = converter(type_, target)
    return Node(convert(value) if convert and not symbolic else value, type_ if target.abstract else target)


class UserBinding(Binding):
    def __init__(self, function: UserFunction, site: Site, arguments: Sequence[Argument], matched: Match) -> None:
        self.function, self.site = function, site
        # For each parameter: its name, its argument or default, its type, and whether the body needs its own copy.
        self.places: list[tuple[str, Any, Type, bool]] = []
        for parameter, taken in zip(function.signature.parameters, matched.taken):
            target = parameter.types[0]
            given = arguments[taken[0]].type if taken else target
            copied = parameter.label in function.changed_names or not fits(given, target) or converter(given, target)
            self.places.append((parameter.label, taken[0] if taken else parameter.default, target, bool(copied)))
        self._result_types: dict[Type, Type] = {}  # of the results that need no check or conversion

    def run(self, body: Execute, nodes: Sequence[Node], workspace: Scope) -> Node:
        scope = self.function.new_scope()
        scope.workspace = workspace
        for name, source, target, copied in self.places:
            node = nodes[source] if isinstance(source, int) else source
            if copied:
                node = _as_type(node, target, name)
                node.name = name
            scope[name] = node
        result = body(scope) or Node(None, VOID)
        type_ = self._result_types.get(result.type)
        if type_:
            return Node(result.value, type_)
        declared = self.function.signature.returns
        converted = _as_type(result, declared, f"the result of {self.function.name}()")
        if fits(result.type, declared) and not converter(result.type, declared):
            self._result_types[result.type] = converted.type
        return converted

    def call(self, nodes: Sequence[Node], scope: Scope) -> Node:
        return self.run(self.function.body, nodes, scope.workspace)

    def trace(self, nodes: Sequence[Node], scope: Scope) -> Node:
        return self.run(self.function.traced_body, nodes, scope.workspace)

    def connect(self, nodes: Sequence[Node], scope: Scope) -> Node:
        """One node, whose parents are the arguments and the workspace variables that the body reads."""
        workspace = scope.workspace
        names = [name for name in dict.fromkeys(self.function.free_names(set())) if name in workspace]
        read = [snapshot(workspace[name]) if workspace[name].frozen else workspace[name] for name in names]
        parents = [*nodes, *read]
        operation = UserCall(self, names, [parent.type for parent in parents])
        result = operation.first_result(parents)
        return Deterministic(operation, parents, result.value, result.type)


class UserCall:
    """The operation of a node that calls a user's function. The body sees copies, so it changes no variable."""

    def __init__(self, binding: UserBinding, names: list[str], types: list[Type]) -> None:
        self.binding, self.names, self.types = binding, names, types
        self.name, self.draws = binding.function.name, False

    def first_result(self, parents: Sequence[Node]) -> Node:
        values, generator = [parent.value for parent in parents], self.binding.function.interpreter.rng.bit_generator
        before = generator.state
        result = self.result(self.binding.function.body, values)
        self.draws = generator.state != before
        return result

    def result(self, body: Execute, values: Sequence[Any]) -> Node:
        nodes = [Node(value, type_) for value, type_ in zip(values, self.types)]
        count = len(nodes) - len(self.names)
        interpreter = self.binding.function.interpreter
        workspace = Scope.new_workspace(interpreter.workspace.outer, interpreter)
        for name, node in zip(self.names, nodes[count:]):
            node.name, workspace[name] = name, node
        try:
            return self.binding.run(body, nodes[:count], workspace)
        finally:
            del workspace.workspace  # it refers to itself

    def compute(self, values: Sequence[Any]) -> Any:
        return self.result(self.binding.function.body, values).value

    def lower(self, operands: Sequence[Any]) -> Any:
        if self.draws:
            raise RevError(
                f"{self.name}() draws random numbers, so its result is not determined by the model's variables; "
                "make the draw a variable with ~, outside the function"
            )
        return self.result(self.binding.function.traced_body, operands).value

    def rebind(self, parents: Sequence[Node]) -> tuple["UserCall", Type]:
        binding = self.binding.site.resolve(parents[: len(parents) - len(self.names)])
        if not isinstance(binding, UserBinding):
            raise RevError(f"{self.name}() would now mean another function")
        operation = UserCall(binding, self.names, [parent.type for parent in parents])
        return operation, operation.first_result(parents).type
