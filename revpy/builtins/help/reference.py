"""The reference pages of the manual: one for each package of builtins."""

import inspect
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from revpy.builtins import load_library
from revpy.builtins.help.entries import Entry, Topic, topics
from revpy.language.functions import UserFunction
from revpy.language.interpreter import Interpreter

_NOTICE = "<!-- Written by scripts/write_reference.py from the declarations. -->"
_INTRODUCTION = """\
`?name` shows the same text, and also the lines that define the variables which an example takes for granted.

| Notation | Meaning |
|---|---|
| `a/b: Type = 1` | An argument labelled `a` or `b`, with its default |
| `{x\\|y}` | The values that an argument may have |
| `-> Type`, `~ Type` | The type of the result, or of a distribution's values |
| `Type.name()` | A method |
| `> code` | An example |
| Forms | For `dnName`: `dname(x, ...)` is the log density (the density with `log=FALSE`), `pname(x, ...)` the \
cumulative probability, `qname(p, ...)` the quantile, and `rname(n, ...)` a vector of draws |"""


def all_entries(interpreter: Interpreter) -> dict[str, list[Entry]]:
    """By the module that declares them; the functions written in Rev are under "stdlib"."""
    found = defaultdict(list)
    for builtin in load_library().builtins:
        found[builtin.module].append(Entry.of(builtin))
    for name in sorted(interpreter.function_names()):
        overloads = interpreter.find_function(name)
        assert overloads
        found["stdlib"] += [Entry.of(f) for f in overloads.functions if isinstance(f, UserFunction)]
    return found


def _summary(module: str) -> str:
    if module == "stdlib":
        return "Functions written in Rev"
    return (inspect.getdoc(sys.modules[module]) or "").split("\n")[0].split(". ")[0].rstrip(".")


def _sections(entries: list[Entry]) -> Iterator[str]:
    """A distribution's d, p, q and r forms get a line and not a section."""
    families = {entry.name[2:].lower() for entry in entries if entry.name.startswith("dn")}
    forms = [entry for entry in entries if entry.name[0] in "dpqr" and entry.name[1:] in families]
    for topic in topics(entry for entry in entries if entry not in forms):
        family = topic.entries[0].name.lower()
        yield _section(topic, sorted({form.name for form in forms if f"dn{form.name[1:]}" == family}))


def _section(topic: Topic, forms: list[str]) -> str:
    first = topic.entries[0]
    facts = [
        f"{label} {', '.join(f'`{name}`' for name in names)}."
        for label, names in [("Also called", topic.aliases), ("Forms:", forms)]
        if names
    ]
    code = f"```\n{topic.usage(120)}\n\n{textwrap.indent(topic.example, '> ')}\n```"
    text = "\n".join([*topic.paragraphs, *facts])
    return f"### `{'.' * bool(first.receivers)}{first.name}`\n{text}\n{code}"


def reference_pages(interpreter: Interpreter) -> dict[str, str]:
    """Markdown by file name."""
    sections: dict[str, list[str]] = defaultdict(list)
    for module, entries in sorted(all_entries(interpreter).items()):
        package = module.rpartition(".")[0] or module
        sections[package] += [f"## {_summary(module)}", *_sections(entries)]
    pages, rows = {}, []
    for package, parts in sections.items():
        name = package.rpartition(".")[2]
        pages[f"{name}.md"] = "\n\n".join([_NOTICE, f"# {_summary(package)}", *parts]) + "\n"
        rows.append(f"| [{name}]({name}.md) | {_summary(package)} |")
    index = [_NOTICE, "", "# Reference", "", _INTRODUCTION, "", "| Page | Contents |", "|---|---|", *rows, ""]
    return pages | {"README.md": "\n".join(index)}
