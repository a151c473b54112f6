"""What could come next, and the signature of the call being typed. Nothing is evaluated to find out."""

import heapq
from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples

from revpy.builtins.help.entries import Entry, parameter_text
from revpy.builtins.help.topics import method_entries
from revpy.graph.nodes import Collection, Node
from revpy.graph.types import Type
from revpy.language.interpreter import Interpreter
from revpy.language.signature import ELLIPSIS, Parameter
from revpy.repl.scanning import KEYWORDS, LITERALS, Call, Context, Step

_MOST_OFFERED = 300


class RevCompleter(Completer):
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        context = Context(document.text_before_cursor)
        if context.in_comment:
            return []
        if context.in_string:
            options = self._options(context.call)
            if not options:
                return _paths(context.word, complete_event)
            groups = [dict.fromkeys(options, "")]
        elif context.receiver:
            groups = [{name: e.returns for e in self._methods(context.receiver) for name in (e.name, *e.aliases)}]
        else:
            groups = list(self._names(context))
        return [
            Completion(name, -len(context.word), display_meta=group[name].strip())
            for group in groups
            for name in heapq.nsmallest(_MOST_OFFERED, (name for name in group if name.startswith(context.word)))
        ]

    def _names(self, context: Context) -> Iterator[dict[str, str]]:
        word, call = context.word, context.call
        if call and context.starts_argument:
            parameters = [p for entry in self._overloads(call.callee) for p in entry.parameters]
            free = [p for p in parameters if p.label != ELLIPSIS and not set(p.labels) & set(call.labels)]
            yield {f"{parameter.label}=": parameter.type_text for parameter in free}
        yield {name: node.type.label for name, node in self.interpreter.workspace.items() if name.startswith(word)}
        if word:
            yield dict.fromkeys(self.interpreter.function_names(), "function")
            yield dict.fromkeys([*KEYWORDS, *LITERALS], "")

    def _options(self, call: Call | None) -> list[str]:
        entries = self._overloads(call.callee) if call else []
        current = [_current(entry, call) for entry in entries if call]
        return [option for parameter in current if parameter for option in parameter.options]

    def _overloads(self, callee: list[Step]) -> list[Entry]:
        name = callee[-1].name
        if len(callee) > 1:
            return [entry for entry in self._methods(callee[:-1]) if name in (entry.name, *entry.aliases)]
        overloads = self.interpreter.find_function(name)
        return [Entry.of(function) for function in overloads.functions] if overloads else []

    def _methods(self, chain: list[Step]) -> list[Entry]:
        type_, node = self._result(chain)
        return method_entries(self.interpreter, type_, node or Node(None, type_)) if type_ else []

    def _result(self, chain: list[Step]) -> tuple[Type | None, Node | None]:
        """The type of a chain's value, and a node like it if there is one."""
        if chain[-1].kind == "variable":
            node = self.interpreter.workspace.get(chain[-1].name)
            return node.type if node else None, node
        if chain[-1].kind == "index":
            type_, node = self._result(chain[:-1])
            return type_ and type_.element, node.parents[0] if isinstance(node, Collection) and node.parents else None
        return next((entry.function.signature.returns for entry in self._overloads(chain)), None), None

    def signature(self, text: str) -> StyleAndTextTuples:
        """Of the innermost open call, with the parameter being typed picked out."""
        call = Context(text).call
        entries = self._overloads(call.callee) if call else []
        if not call or not entries:
            return []
        entry = next((entry for entry in entries if _current(entry, call)), entries[0])
        fragments: StyleAndTextTuples = [("", f"{entry.name}(")]
        for index, parameter in enumerate(entry.parameters):
            style = "class:current" if parameter is _current(entry, call) else ""
            fragments += [("", ", " * bool(index)), (style, parameter_text(parameter))]
        return [*fragments, ("", f"){entry.returns}")]


def _current(entry: Entry, call: Call) -> Parameter | None:
    def labelled(label: str) -> Parameter | None:
        matches = [p for p in entry.parameters if any(name.startswith(label) for name in p.labels)]
        return next((p for p in matches if label in p.labels), matches[0] if matches else None)

    if label := call.labels[-1]:
        return labelled(label)
    taken = [labelled(label) for label in call.labels if label]
    free = [parameter for parameter in entry.parameters if parameter not in taken]
    reached = free[: call.labels.count(None)]
    return next(
        (p for p in reached if p.label == ELLIPSIS), reached[-1] if len(reached) == call.labels.count(None) else None
    )


def _paths(start: str, event: CompleteEvent) -> Iterator[Completion]:
    for found in PathCompleter(expanduser=True).get_completions(Document(start), event):
        yield Completion(found.text + "/" * found.display_text.endswith("/"), display=found.display)
