"""help(), and what it finds under a name."""

import shutil
import textwrap

from revpy.builtins.help.entries import Entry, topics
from revpy.builtins.registry import procedure
from revpy.errors import RevError, did_you_mean
from revpy.graph.nodes import Node
from revpy.graph.types import Type, type_named, type_names
from revpy.language.interpreter import Interpreter
from revpy.language.lacking import not_yet

_OVERVIEW = """\
x <- 2.5             a constant
y ~ dnNormal(x, 1)   a random variable; y.clamp(3) makes it an observation
z := exp(y)          a value that follows y

?dnNormal            help on a function, a type, a method (?Tree.rootAge) or a variable's method (?y.clamp)
?dn                  the names that contain "dn"; likewise ?mv, ?mn, ?fn, ?read and ?plot
ls(), structure(y)   the workspace, and one variable's place in the graph
y.methods()          what y can do
source("file.Rev")   run a script
q()                  leave"""


def method_entries(interpreter: Interpreter, type_: Type, node: Node | None = None) -> list[Entry]:
    return [Entry.of(builtin) for builtin in interpreter.library.available(type_, node)]


def _entries(interpreter: Interpreter, topic: str) -> list[Entry]:
    owner, _, name = topic.rpartition(".")
    if not owner:
        overloads = interpreter.find_function(name)
        return [Entry.of(f) for f in (overloads.functions if overloads else interpreter.library.methods_named(name))]
    node = interpreter.workspace.get(owner)
    type_ = node.type if node else type_named(owner)
    if type_ is None:
        raise RevError(f"there is no variable or type '{owner}'{did_you_mean(owner, type_names())}")
    entries = method_entries(interpreter, type_, node)
    if found := [entry for entry in entries if name in (entry.name, *entry.aliases)]:
        return found
    raise RevError(f"a {type_} has no method '{name}'{did_you_mean(name, [entry.name for entry in entries])}")


def _method_list(entries: list[Entry]) -> str:
    return "\n".join(
        sorted({entry.usage(10**6).removeprefix(entry.title.removesuffix(entry.name)) for entry in entries})
    )


def help_text(interpreter: Interpreter, topic: str) -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    if not topic:
        return _OVERVIEW
    pages = [found.page(width) for found in topics(_entries(interpreter, topic))]
    node = interpreter.workspace.get(topic)
    if type_ := type_named(topic) or (node.type if node and not pages else None):
        pages.append(f"A {type_} has these methods:\n{_method_list(method_entries(interpreter, type_, node))}")
    if pages:
        return f"\n\n{'-' * width}\n\n".join(pages)
    if message := not_yet(topic):
        raise RevError(message)
    known = [*interpreter.function_names(), *type_names()]
    related = sorted(name for name in known if topic.lower() in name.lower())
    if starting := [name for name in related if name.startswith(topic) and name[len(topic) :][:1].isupper()]:
        related = starting
    if not related:
        raise RevError(f"there is no help on '{topic}'{did_you_mean(topic, known)}")
    return textwrap.fill(" ".join(related), width)


@procedure('help(topic: String = "")')
def show_help(interpreter: Interpreter, topic: str) -> None:
    """Describe a function, type or method, or list the names that contain some text. `?topic` does the same.

    > help("dnGamma")
    """
    interpreter.write(help_text(interpreter, topic) + "\n")


@procedure("Any<node>.methods()")
def list_methods(interpreter: Interpreter, node: Node) -> None:
    """List the methods of a variable.

    > rate.methods()
    """
    interpreter.write(_method_list(method_entries(interpreter, node.type, node)) + "\n")
