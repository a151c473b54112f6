"""`revpy check`: run a script without sampling and without writing, and report what looks wrong."""

from revpy.errors import Source, did_you_mean
from revpy.formats.rehearsal import NeedsResults, rehearsing
from revpy.formats.text import read_text
from revpy.language import syntax
from revpy.language.interpreter import Interpreter, Quit
from revpy.language.lacking import not_yet
from revpy.language.parser import parse


def check(interpreter: Interpreter, script: str) -> None:
    """An error ends the check as it would end the script."""
    source = Source(script, read_text(script))
    with rehearsing():
        try:
            interpreter.run(source)
        except Quit:
            pass
        except NeedsResults as stop:
            interpreter.write(f"Checked as far as {interpreter.position}, which reads the results in {stop}.\n")
            _check_names(interpreter, source)
    count = interpreter.warnings
    interpreter.write(f"{count or 'No'} warning{'s' * (count != 1)}. Nothing was sampled, and no file was written.\n")


def _check_names(interpreter: Interpreter, source: Source) -> None:
    """In the part that could not be run, a misspelt function would show only after the whole analysis."""
    parts = list(syntax.walk(parse(source)))
    known = {*interpreter.function_names(), *(p.name for p in parts if isinstance(p, syntax.FunctionDefinition))}
    methods = set(interpreter.library.method_names())
    for part in parts:
        if isinstance(part, syntax.Call | syntax.MethodCall):
            kind, names = ("function", known) if isinstance(part, syntax.Call) else ("method", methods)
            if part.name not in names:
                typo = f"there is no {kind} '{part.name}'{did_you_mean(part.name, names)}"
                interpreter.warn(not_yet("." * (kind == "method") + part.name) or typo, part.position)
