"""Read statements from a terminal and run them, until q() or Ctrl-D."""

import re
from collections.abc import Callable

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from revpy import __version__
from revpy.errors import RevError, Source
from revpy.language.parser import is_incomplete
from revpy.repl.completion import RevCompleter
from revpy.repl.scanning import KEYWORDS, LITERALS, Context, tokens
from revpy.session import Session

# The terminal's own colours suit its background, light or dark.
_STYLE = {
    "comment": "ansibrightblack italic",
    "string": "ansigreen",
    "number": "ansicyan",
    "keyword": "ansimagenta bold",
    "assignment": "bold",
    "function": "ansiblue",
    "bottom-toolbar": "noreverse ansibrightblack",
    "current": "ansidefault bold underline",
}
_INDENT = "    "


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        found = tokens(document.text)
        fragments: StyleAndTextTuples = []
        for (kind, text), following in zip(found, [*(token.text for token in found[1:]), ""]):
            if kind == "name":
                kind = "keyword" if text in KEYWORDS + LITERALS else "function" if following == "(" else kind
            fragments.append((f"class:{kind.removeprefix('open ')}", text))
        return list(split_lines(fragments)).__getitem__


def without_prompts(text: str) -> str:
    """A transcript that was pasted with its `>` and `+` prompts runs too."""
    return re.sub(r"(?m)^[ \t]*[>+] ?", "", text) if re.match(r"\s*> ", text) else text


def _bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_incomplete(Source("", without_prompts(buffer.text))):
            context = Context(buffer.document.text_before_cursor)
            buffer.insert_text("\n" + _INDENT * context.depth * (not context.in_string))
        else:
            buffer.validate_and_handle()

    @bindings.add("}")
    def close_block(event: KeyPressEvent) -> None:
        before = event.current_buffer.document.current_line_before_cursor
        if before.endswith(_INDENT) and not before.strip():
            event.current_buffer.delete_before_cursor(len(_INDENT))
        event.current_buffer.insert_text("}")

    return bindings


def _history() -> History:
    path = platformdirs.user_state_path("revpy") / "history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def interact(session: Session) -> None:
    interpreter, completer = session.interpreter, RevCompleter(session.interpreter)
    prompt: PromptSession[str] = PromptSession(
        "> ",
        prompt_continuation="+ ",
        multiline=True,
        lexer=Highlighter(),
        style=Style.from_dict(_STYLE),
        completer=completer,
        complete_while_typing=False,
        key_bindings=_bindings(),
        history=_history(),
        enable_history_search=True,
        enable_suspend=True,
        bottom_toolbar=lambda: completer.signature(prompt.default_buffer.document.text_before_cursor) or " ",
    )
    interpreter.notify(f"revpy {__version__}. Type help() for help, and q() to quit.")
    line = 1
    while True:
        try:
            text = without_prompts(prompt.prompt())
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            interpreter.run(Source("<prompt>", text, line))
        except RevError as error:
            interpreter.notify(error.report())
        except KeyboardInterrupt as interrupt:
            interpreter.notify(f"\nInterrupted. {interrupt}".rstrip())
        line += text.count("\n") + 1
