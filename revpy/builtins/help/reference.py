"""The reference pages of the manual: one for each package of builtins."""

import inspect
import sys
from collections import defaultdict

from revpy.builtins import load_library
from revpy.builtins.help.entries import Entry
from revpy.language.functions import UserFunction
from revpy.language.interpreter import Interpreter

_NOTICE = "<!-- Written by scripts/write_reference.py from the declarations. -->"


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


def _section(entry: Entry, forms: list[Entry]) -> str:
    parts = [f"### `{entry.title}`", f"```\n{entry.usage()}\n```", entry.text]
    parts += [f"Also called {', '.join(f'`{alias}`' for alias in entry.aliases)}."] * bool(entry.aliases)
    parts += [f"Forms: {', '.join(f'`{form.name}`' for form in forms)}."] * bool(forms)
    return "\n\n".join(parts + [f"```r\n{entry.example}\n```"] * bool(entry.example))


def _with_forms(entries: list[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """A distribution's d, p, q and r forms, which are declared right after it, get a line and not a section."""
    grouped: list[tuple[Entry, list[Entry]]] = []
    for entry in entries:
        last = grouped[-1][0].name if grouped else ""
        if last.startswith("dn") and entry.name[0] in "dpqr" and entry.name[1:].lower() == last[2:].lower():
            grouped[-1][1].append(entry)
        else:
            grouped.append((entry, []))
    return grouped


def reference_pages(interpreter: Interpreter) -> dict[str, str]:
    """Markdown by file name."""
    sections: dict[str, list[str]] = defaultdict(list)
    for module, entries in sorted(all_entries(interpreter).items()):
        package = module.rpartition(".")[0] or module
        sections[package] += [f"## {_summary(module)}", *(_section(*item) for item in _with_forms(entries))]
    pages, rows = {}, []
    for package, parts in sections.items():
        name = package.rpartition(".")[2]
        pages[f"{name}.md"] = "\n\n".join([_NOTICE, f"# {_summary(package)}", *parts]) + "\n"
        rows.append(f"| [{name}]({name}.md) | {_summary(package)} |")
    introduction = (
        "`?name` shows the same text, and also the lines that define the variables which an example takes for granted."
    )
    index = [_NOTICE, "", "# Reference", "", introduction, "", "| Page | Contents |", "|---|---|", *rows, ""]
    return pages | {"README.md": "\n".join(index)}
