"""Functions, their overloads, and calls bound to one of them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from revpy.errors import RevError, did_you_mean
from revpy.graph.nodes import Deterministic, Node, Stochastic
from revpy.graph.types import REAL, Type, caster, converter, is_matrix, join_all, type_of, vector_of
from revpy.kernels.operands import Untraceable, Varying, is_symbolic
from revpy.language.display import advice, brief
from revpy.language.matching import Argument, Match, Mismatch, conversion_hint, match
from revpy.language.signature import ELLIPSIS, Signature, parse_signature
from revpy.language.variables import Scope, present_type

Labels = tuple[str | None, ...]
_ROWS = vector_of(vector_of(REAL))


class Function:
    """Something that a script can call."""

    name: str
    signature: Signature
    live = False  # its arguments are evaluated as under :=
    types_by_value = False  # its result type depends on the values of constant arguments

    def bind(self, site: "Site", arguments: Sequence[Argument], matched: Match) -> "Binding":
        raise NotImplementedError


class Binding:
    """A function matched to the labels and types of a call. Its three methods are the three ways to call it."""

    def call(self, nodes: Sequence[Node], scope: Scope) -> Node:
        """The result now."""
        raise NotImplementedError

    def connect(self, nodes: Sequence[Node], scope: Scope) -> Node:
        """A node that follows the arguments."""
        raise NotImplementedError

    def trace(self, nodes: Sequence[Node], scope: Scope) -> Node:
        """The result as an operand, given nodes whose values are operands."""
        raise NotImplementedError


class Builtin(Function):
    """A function written in Python. It gets its arguments by position, those of `...` as one list."""

    module = ""  # where it is declared

    def __init__(
        self,
        declaration: str,
        name: str,
        function: Callable[..., Any],
        *,
        doc: str | None = None,
        traced: Callable[..., Any] | None = None,
        pure: bool = True,
        live: bool = False,
        mutates: bool = False,
        takes_context: bool = False,
        result_type: Callable[..., Type] | None = None,
        types_by_value: bool = False,
        any_numbers: bool = False,
        takes_varying: bool = False,
    ) -> None:
        self.declaration, self.name, self.function = declaration, name, function
        self.doc = doc or function.__doc__ or ""
        self.traced = traced  # the same on symbolic operands; without it a chain calls back into Python
        self.pure = pure  # depends on its arguments alone, so it can be a node
        self.mutates = mutates  # a method whose result replaces its receiver
        self.takes_context = takes_context  # gets the interpreter first
        self.result_type = result_type  # from the argument types, if the declared type is only an upper bound
        self.any_numbers = any_numbers  # needs no conversions: it takes ints and floats, and gives the right one
        self.takes_varying = takes_varying  # `traced` also takes vectors whose length changes
        self.live, self.types_by_value = live, types_by_value

    @cached_property
    def signature(self) -> Signature:  # type: ignore[override]
        return parse_signature(self.declaration)

    def bind(self, site: "Site", arguments: Sequence[Argument], matched: Match) -> "BuiltinBinding":
        return BuiltinBinding(self, site, arguments, matched)


class BuiltinBinding(Binding):
    """Also the Operation of a deterministic node."""

    def __init__(self, builtin: Builtin, site: "Site", arguments: Sequence[Argument], matched: Match) -> None:
        self.builtin, self.name, self.site = builtin, builtin.name, site
        self.as_called = site.overloads.name  # which of its names the script used
        self.takes_varying = builtin.takes_varying
        self.places = list(zip(builtin.signature.parameters, matched.taken))
        self.wants_node = [False] * len(arguments)
        # A matrix that is passed for a vector of anything is the vector of its rows.
        as_rows = [is_matrix(a.type) and target.element is not None for a, target in zip(arguments, matched.targets)]
        self.converters = [
            None if builtin.any_numbers else converter(a.type, _ROWS if rows else target)
            for a, target, rows in zip(arguments, matched.targets, as_rows)
        ]
        for parameter, indices in self.places:
            for index in indices if parameter.marker else ():
                self.wants_node[index], self.converters[index] = True, None
        types = [a.narrowest if builtin.types_by_value else a.type for a in arguments]
        self.type = self._result_type([_ROWS if rows else type_ for type_, rows in zip(types, as_rows)])
        self.cast = None if self.type.abstract else caster(self.type)
        in_order = all(
            indices == ((place,) if place < len(arguments) else ()) and p.label != ELLIPSIS and not p.options
            for place, (p, indices) in enumerate(self.places)
        )
        # The common case needs no arranging: the values, then the remaining defaults.
        self.tail = [p.default for p, _ in self.places[len(arguments) :]] if in_order else None
        self.plain = not (any(self.wants_node) or builtin.mutates or self.type.abstract)

    def _result_type(self, types: list[Type]) -> Type:
        if self.builtin.result_type is None:
            return self.builtin.signature.returns
        given = [
            join_all(types[i] for i in indices) if indices or p.label == ELLIPSIS else type_of(p.default)
            for p, indices in self.places
        ]
        return self.builtin.result_type(*given)

    def _arrange(self, values: Sequence[Any]) -> list[Any]:
        if any(self.converters):
            values = [c(v) if c and not is_symbolic(v) else v for c, v in zip(self.converters, values)]
        if self.tail is not None:
            return [*values, *self.tail]
        arranged = []
        for parameter, indices in self.places:
            given = [values[index] for index in indices]
            arranged.append(given if parameter.label == ELLIPSIS else given[0] if given else parameter.default)
            if given and parameter.options and given[0] not in parameter.options:
                raise RevError(
                    f"{self.as_called}(): '{parameter.label}' must be one of {', '.join(parameter.options)}, "
                    f"not '{given[0]}'{did_you_mean(str(given[0]), parameter.options)}"
                )
        return arranged

    def _values(self, nodes: Sequence[Node]) -> list[Any]:
        for parameter, indices in self.places:
            for node in (nodes[index] for index in indices if parameter.marker == "stochastic"):
                if not isinstance(node, Stochastic):
                    what = node.describe() if node.name else f"the argument '{parameter.label}'"
                    problem = f"needs a stochastic variable, made with ~, but {what} is not one"
                    raise RevError(f"{self.as_called}() {problem}")
        return [node if wanted else node.value for node, wanted in zip(nodes, self.wants_node)]

    def _node(self, result: Any) -> Node:
        if isinstance(result, Node):
            return result
        return Node(result, type_of(result) if self.type.abstract and not is_symbolic(result) else self.type)

    def _finish(self, result: Any) -> Any:
        return result if self.cast is None or isinstance(result, Node) or is_symbolic(result) else self.cast(result)

    def compute(self, values: Sequence[Any]) -> Any:
        return self._finish(self.builtin.function(*self._arrange(values)))

    def lower(self, operands: Sequence[Any]) -> Any:
        if self.builtin.traced is None:
            raise Untraceable
        return self._finish(self.builtin.traced(*self._arrange(operands)))

    def rebind(self, parents: Sequence[Node]) -> tuple["BuiltinBinding", Type]:
        binding = self.site.resolve(parents)
        if not isinstance(binding, BuiltinBinding):
            raise RevError(f"{self.name}() would now mean another function")
        if binding.type.abstract:
            return binding, type_of(binding.compute([parent.value for parent in parents]))
        return binding, binding.type

    def call(self, nodes: Sequence[Node], scope: Scope) -> Node:
        builtin = self.builtin
        values = self._arrange([node.value for node in nodes] if self.plain else self._values(nodes))
        if builtin.takes_context:
            values.insert(0, scope.workspace.interpreter)
        result = builtin.function(*values)
        if self.plain and not isinstance(result, Node):
            return Node(self.cast(result) if self.cast else result, self.type)
        if not builtin.mutates:
            return self._node(self._finish(result))
        if not self.wants_node[0]:  # else the method has changed the node itself
            _replace_value(nodes[0], result, self.name)
        return Node(None, self.type)

    def connect(self, nodes: Sequence[Node], scope: Scope) -> Node:
        result = self.call(nodes, scope)
        if self.builtin.pure and any(node.name or node.parents or node.cut for node in nodes):
            return Deterministic(self, nodes, result.value, result.type)
        return result

    def trace(self, nodes: Sequence[Node], scope: Scope) -> Node:
        if self.builtin.pure and not any(is_symbolic(node.value) for node in nodes):
            return self.call(nodes, scope)
        result = self.lower(self._values(nodes))
        if isinstance(result, Varying):  # the statements of a function could not index it
            raise Untraceable
        return self._node(result)


def _replace_value(receiver: Node, value: Any, method: str) -> None:
    is_abstract = receiver.type.parent and receiver.type.parent.abstract and receiver.type.parent.parent
    if isinstance(receiver, Stochastic):
        receiver.set_value(value)
    elif receiver.random:
        raise RevError(f"{method}() cannot change {receiver.describe()}, which follows random variables")
    else:
        receiver.assign(value, type_of(value) if is_abstract else receiver.type)


class Overloads:
    """The functions that share a name. It never changes, so what a call resolved to can be remembered."""

    def __init__(self, name: str, functions: Sequence[Function]) -> None:
        self.name, self.functions = name, tuple(functions)
        self.live = any(function.live for function in functions)
        self._sites: dict[Labels, Site] = {}

    def site(self, labels: Labels) -> "Site":
        if labels not in self._sites:
            self._sites[labels] = Site(self, labels)
        return self._sites[labels]


class Site:
    """The calls of one name with one list of labels."""

    def __init__(self, overloads: Overloads, labels: Labels) -> None:
        self.overloads, self.labels = overloads, labels
        self.by_type: dict[tuple[Type, ...], Binding | None] = {}  # None: the values decide
        self._by_value: dict[tuple[Argument, ...], Binding] = {}

    def resolve(self, nodes: Sequence[Node], by_value: bool = False) -> Binding:
        """With `by_value`, for a result that will not follow its arguments, random ones convert by value too."""
        types = tuple([node.type for node in nodes])
        if types not in self.by_type:
            self.by_type[types] = self._by_type_alone(types)
        if binding := self.by_type[types]:
            return binding
        narrowest = [present_type(node) if by_value else node.narrowest_type() for node in nodes]
        arguments = tuple(map(Argument, self.labels, types, narrowest))
        if arguments not in self._by_value:
            self._by_value[arguments] = self._by_type_and_value(arguments, nodes)
        return self._by_value[arguments]

    def _by_type_alone(self, types: tuple[Type, ...]) -> Binding | None:
        arguments = tuple(map(Argument, self.labels, types, types))
        best, _ = self._best(arguments, skipping=False)
        return best[0].bind(self, arguments, best[1]) if best and not best[0].types_by_value else None

    def _by_type_and_value(self, arguments: tuple[Argument, ...], nodes: Sequence[Node]) -> Binding:
        best, mismatches = self._best(arguments, skipping=False)
        if best is None:
            best, skipped = self._best(arguments, skipping=True)
            # A misplaced argument is better explained in order, unless only skipping reaches the real fault.
            mismatches += [mismatch for mismatch in skipped if mismatch.argument is not None or len(nodes) > 2]
        if best is None:
            raise RevError(self._explain(max(mismatches, key=lambda mismatch: mismatch.progress), nodes))
        return best[0].bind(self, arguments, best[1])

    def _best(
        self, arguments: Sequence[Argument], skipping: bool
    ) -> tuple[tuple[Function, Match] | None, list[Mismatch]]:
        matches, mismatches = [], []
        for function in self.overloads.functions:
            try:
                matches.append((function, match(function.signature.parameters, arguments, skipping)))
            except Mismatch as mismatch:
                mismatches.append(mismatch.with_traceback(None))
        return min(matches, key=lambda found: found[1].cost, default=None), mismatches

    def _explain(self, mismatch: Mismatch, nodes: Sequence[Node]) -> str:
        name = self.overloads.name
        if not name.isidentifier():
            given = " and ".join(_described(node) for node in nodes)
            return f"'{name}' cannot be applied to {given}"
        if mismatch.argument is None or mismatch.wanted is None:
            return f"{name}() {mismatch}"
        node, wanted = nodes[mismatch.argument], mismatch.wanted
        which = "each unlabelled argument" if wanted.label == ELLIPSIS else f"the argument '{wanted.label}'"
        hint = conversion_hint(node.type, wanted, node.name or "...") if node.random else ""
        hint += "" if node.random or node.dirty else advice(node.value, wanted.type_text)
        return f"{name}() needs a {wanted.type_text} for {which}, but got {_described(node)}{hint}"


def _described(node: Node) -> str:
    name = f" '{node.name}'" if node.name else ""
    if node.random or node.dirty or is_symbolic(node.value):
        return f"the {'random ' * node.random}{node.type}{name}"
    return f"the {node.type}{name} ({brief(node.value)})" if node.value is not None else "NULL"
