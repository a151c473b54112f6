"""Variables, options, the seed and the clock."""

import math
import time
from datetime import UTC, datetime

from revpy.builtins.registry import LIBRARY, procedure
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.graph.types import type_of
from revpy.language.interpreter import Interpreter, Quit

for _name, _value in {"TAB": "\t", "tab": "\t", "NA": math.nan, "NaN": math.nan}.items():
    LIBRARY.constants[_name] = Node(_value, type_of(_value))
    LIBRARY.constants[_name].frozen = True


@procedure("quit|q()")
def quit_(_: Interpreter) -> None:
    """End the script, successfully.

    > if (!fileExists("data/primates.nex")) quit()
    """
    raise Quit


@procedure('stop(msg: String = "the script called stop()")')
def stop(_: Interpreter, message: str) -> None:
    """End the script with an error that has this message.

    > if (rate < 0) stop("the rate must be positive")
    """
    raise RevError(message)


@procedure("exists(name: String) -> Bool")
def exists(interpreter: Interpreter, name: str) -> bool:
    """Whether the workspace has a variable of this name.

    > if (!exists("n_runs")) n_runs <- 2
    """
    return name in interpreter.workspace


@procedure("clear(...: Any<node>)")
def clear(interpreter: Interpreter, nodes: list[Node]) -> None:
    """Remove these variables, or all variables and functions if none is given.

    > x <- 2
    > clear(x)
    """
    for name, node in list(interpreter.workspace.items()):
        if not nodes or node in nodes:
            del interpreter.workspace[name]
    if not nodes:
        interpreter.forget_functions()


@procedure("type(x: Any<node>, verbose: Bool = FALSE) -> String")
def type_name(_: Interpreter, x: Node, verbose: bool) -> str:
    """The name of a value's type; with `verbose`, also of the types that it derives from.

    > type(rate, verbose=TRUE)
    """
    names, type_ = [str(x.type)], x.type.parent
    while verbose and type_:
        names, type_ = [*names, str(type_)], type_.parent
    return " < ".join(names)


@procedure("seed(x: Natural)")
def set_seed(interpreter: Interpreter, seed: int) -> None:
    """Restart the random numbers, so that all that follows can be repeated exactly.

    > seed(12345)
    """
    interpreter.set_seed(seed)


@procedure("printSeed()")
def print_seed(interpreter: Interpreter) -> None:
    """Print the seed in use.

    > printSeed()
    """
    interpreter.write(f"Current RNG Seed = {interpreter.seed}\n")


@procedure("setOption(key: String, value: String|Natural|Bool, save: Bool = FALSE)")
def set_option(interpreter: Interpreter, key: str, value: str | int, save: bool) -> None:
    """Change a setting for the rest of this session; listOptions() shows them.

    Settings are never saved, so `save` only gives a warning.

    > setOption("outputPrecision", 10)
    """
    if notice := interpreter.options.set(key, str(value)):
        interpreter.notify(notice)
    if save:
        interpreter.warn(
            "options are never saved, so that a script gives the same results anywhere", interpreter.position
        )


@procedure("getOption(key: String) -> String")
def get_option(interpreter: Interpreter, key: str) -> str:
    """The value of a setting.

    > getOption("outputPrecision")
    """
    interpreter.options.check_key(key)
    return str(interpreter.options[key]).lower()


@procedure("listOptions()")
def list_options(interpreter: Interpreter) -> None:
    """Print every setting.

    > listOptions()
    """
    interpreter.write("".join(f"{key} = {get_option(interpreter, key)}\n" for key in interpreter.options))


@procedure(
    'time(option: String = "fromBeginning" {year|day|seconds|milliseconds|nanoseconds|fromBeginning}) -> Natural'
)
def clock(_: Interpreter, option: str) -> int:
    """The year, the day of the year, the time since midnight, or the milliseconds since the start of 1400.

    > start <- time()
    > print("milliseconds:", time() - start)
    """
    now = datetime.now().astimezone()
    since_midnight = (now - now.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()
    return {
        "year": now.year,
        "day": now.timetuple().tm_yday,
        "seconds": int(since_midnight),
        "milliseconds": int(1e3 * since_midnight),
        "nanoseconds": int(since_midnight) * 10**9 + time.time_ns() % 10**9,
        "fromBeginning": int(1e3 * (now - datetime(1400, 1, 1, tzinfo=UTC)).total_seconds()),
    }[option]
