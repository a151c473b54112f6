"""`revpy plot`: the plotting builtins, with an option for each of their arguments."""

import argparse
import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from revpy.builtins.characters.types import CONTINUOUS_DATA, DISCRETE_DATA
from revpy.errors import RevError
from revpy.graph.types import BOOL, REAL, STRING, fits, scalar_type
from revpy.language.signature import Parameter
from revpy.session import Session

# The builtin of each kind of plot, and its argument that takes the files.
_KINDS = {
    "trace": ("plotTrace", "trace"),
    "density": ("plotDensity", "trace"),
    "correlations": ("plotCorrelations", "x"),
    "tree": ("plotTree", "tree"),
    "phenogram": ("phenogram", "tree"),
    "matrix": ("plotRateMatrix", "Q"),
    "rates": ("plotRatesThroughTime", "rates"),
    "estimates": ("plotEstimates", "estimates"),
}


def plot(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    session = Session()
    kinds = parser.add_subparsers(dest="kind", required=True)
    parameters = {}
    for kind, (name, subject) in _KINDS.items():
        builtin = session.interpreter.library.named(name)[0]
        text = inspect.cleandoc(builtin.doc).partition("\n> ")[0]
        own = kinds.add_parser(
            kind,
            help=text.partition("\n")[0].replace("%", "%%"),
            description=f"{name}() on files.\n\n{text}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parameters[kind] = builtin.signature.parameters
        for parameter in parameters[kind]:
            _add_option(own, parameter, subject)
    given = vars(parser.parse_args(arguments))
    name, subject = _KINDS[given["kind"]]
    values = {
        p.label: _value(session, p, given[p.label], p.label == subject)
        for p in parameters[given["kind"]]
        if given[p.label] is not None
    }
    figure = session.function(name)(**values)
    if not values.get("file"):
        from revpy.plots.output import show

        show(figure)


def _takes_data(parameter: Parameter) -> bool:
    return bool({CONTINUOUS_DATA, DISCRETE_DATA} & set(parameter.types))


def _add_option(parser: argparse.ArgumentParser, parameter: Parameter, subject: str) -> None:
    flag, count = f"--{parameter.label}", "+" if any(type_.element for type_ in parameter.types) else 1
    if parameter.label == subject:
        parser.add_argument(subject, nargs=count, metavar="FILE")
    elif parameter.label == "file":
        parser.add_argument("-o", flag, nargs=1, help="a .png, .svg or .pdf; without it, a window opens")
    elif parameter.types == (BOOL,):
        parser.add_argument(flag, action=argparse.BooleanOptionalAction)
    elif _takes_data(parameter):
        parser.add_argument(flag, nargs="+", metavar=("FILE", "COLUMN"), help="a table's columns, or a NEXUS matrix")
    else:
        parser.add_argument(flag, nargs=count)


def _value(session: Session, parameter: Parameter, words: Any, is_subject: bool) -> Any:
    if isinstance(words, bool):
        return words
    if _takes_data(parameter):
        file, *columns = words
        found = [session.function("readTraits")(file, column) for column in columns]
        return found if len(found) > 1 else found[0] if found else session.function("readCharacterData")(file)
    kinds = {scalar_type(type_) for type_ in parameter.types}
    if not is_subject and any(fits(kind, REAL) for kind in kinds):
        with suppress(ValueError):
            numbers = [int(word) if word.isdecimal() else float(word) for word in words]
            return numbers if any(type_.element for type_ in parameter.types) else numbers[0]
    if STRING not in kinds:
        raise RevError(f"--{parameter.label} needs {'numbers' if words[1:] else 'a number'}, not '{' '.join(words)}'")
    return words[0] if len(words) == 1 and STRING in parameter.types else words
