"""The revpy command."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from revpy import __version__
from revpy.errors import RevError, Source

if TYPE_CHECKING:
    from revpy.session import Session

_USAGE = """revpy [options] [script.Rev [args ...]]
       revpy [options] -e EXPR [-e EXPR ...] [args ...]
       revpy check [options] script.Rev [args ...]
       revpy summarize [--burnin N] TRACE ...
       revpy plot KIND FILE ... [-o FIGURE] [options]
       revpy --precompile [script.Rev ...]"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"revpy: {message}\nTry '{self.prog} --help'.\n")


def _add_session_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-s", "--seed", type=_seed, help="seed the random numbers, to repeat a run exactly")
    parser.add_argument(
        "-o", "--setOption", dest="options", metavar="KEY=VALUE", action="append", default=[], help="set an option"
    )


def _cores(text: str) -> str:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"the number of cores is 1 or more, not '{text}'")
    return f"cores={text}"


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"a seed is a whole number, 0 or more, not '{text}'")
    return int(text)


def _session(options: argparse.Namespace, words: Sequence[str]) -> "Session":
    from revpy.session import Session

    session = Session(options.seed, words)
    for setting in options.options:
        key, equals, value = setting.partition("=")
        if not equals:
            raise RevError(f"-o needs KEY=VALUE, not '{setting}'")
        if notice := session.interpreter.options.set(key, value):
            session.interpreter.notify(notice)
    return session


def _run(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="revpy",
        usage=_USAGE,
        description="Run a script in Rev, the language of RevBayes. Without a script or -e, prompt for statements, "
        "or read them from standard input if that is not a terminal.",
        epilog="The exit status is 0 on success, 1 after an error, 130 after Ctrl-C and 143 after SIGTERM.",
    )
    parser.add_argument("-e", dest="expressions", metavar="EXPR", action="append", default=[], help="run this code")
    parser.add_argument("-i", "--interactive", action="store_true", help="prompt after the script, even if it fails")
    parser.add_argument("-c", "--continue", dest="keep_going", action="store_true", help="go on after an error")
    _add_session_options(parser)
    parser.add_argument(
        "--cores", dest="options", metavar="N", action="append", type=_cores, help="use at most N cores"
    )
    parser.add_argument(
        "--auto-moves",
        dest="options",
        action="append_const",
        const="autoMoves=true",
        help="add self-tuning moves to the script's own",
    )
    parser.add_argument("-v", "--version", action="version", version=f"revpy {__version__}")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="args", help="given to the script as `args`")
    options = parser.parse_args(arguments)
    from revpy.formats.text import read_text
    from revpy.language.interpreter import Quit
    from revpy.ranks import on_all_ranks

    words = options.words[1:] if options.words[:1] == ["--"] else options.words
    script = words.pop(0) if words and not options.expressions else None
    session = _session(options, words)
    is_scripted = script is not None or bool(options.expressions)
    try:
        with suppress(Quit), on_all_ranks(session.interpreter, is_scripted and not options.interactive):
            if is_scripted:
                text = "\n".join(options.expressions) if script is None else read_text(script)
                session.interpreter.run(Source(script or "<-e>", text), options.keep_going)
    except (RevError, KeyboardInterrupt) as problem:
        if not options.interactive:
            raise
        _report(problem)
    if options.interactive or not is_scripted:
        with suppress(Quit):
            _converse(session)


def _converse(session: "Session") -> None:
    if sys.stdin.isatty() and sys.stdout.isatty():
        from revpy.repl.prompt import interact

        interact(session)
    else:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines:
            session.run_lines(lines, "<stdin>")


def _check(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="revpy check",
        description="Build a script's models, and report likely mistakes and the starting log probabilities. "
        "Nothing is sampled, and no file is written.",
    )
    _add_session_options(parser)
    parser.add_argument("script")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="args", help="given to the script as `args`")
    options = parser.parse_args(arguments)
    from revpy.checking import check

    check(_session(options, options.words).interpreter, options.script)


def _summarize(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="revpy summarize",
        description="Print the mean, median, 95% HPD interval, effective size and R-hat of each column of a log.",
    )
    parser.add_argument("traces", nargs="+", metavar="TRACE", help="the logs of the runs of one analysis")
    parser.add_argument("-b", "--burnin", type=_burnin, default=0.25, help="a fraction (0.25) or a number of samples")
    options = parser.parse_args(arguments)
    from revpy.formats.trace_summaries import summarize_files

    print(
        summarize_files(options.traces, options.burnin, lambda text: print("warning:", text, file=sys.stderr)), end=""
    )


def _plot(arguments: Sequence[str]) -> None:
    from revpy.plot_command import plot

    description = "Draw a figure from logs or tree files. `revpy plot KIND --help` lists the options."
    plot(_Parser(prog="revpy plot", description=description), arguments)


def _precompile(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="revpy --precompile",
        description="Compile numerical code into this install, for all its users. Nothing else is changed.",
    )
    parser.add_argument("scripts", nargs="*", metavar="script", help="only what these need; by default, every builtin")
    scripts = parser.parse_args(arguments).scripts
    from revpy.precompiling import precompile

    precompile(scripts)


def _burnin(text: str) -> int | float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"a burn-in is a fraction or a whole number, not '{text}'") from None


_COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "check": _check,
    "summarize": _summarize,
    "plot": _plot,
    "--precompile": _precompile,
}


def _report(problem: RevError | KeyboardInterrupt) -> None:
    sys.stdout.flush()
    print(problem.report() if isinstance(problem, RevError) else f"\nInterrupted. {problem}".rstrip(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    command = _COMMANDS[words.pop(0)] if words and words[0] in _COMMANDS else _run
    # Chains use the cores themselves, and starting BLAS threads slows every launch.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nodes are freed by reference counting; at the default rate, collection takes half the time of a large model.
    gc.set_threshold(100_000, 20, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal's encoding may lack a letter in a name
    try:
        try:
            command(words)
        finally:
            sys.stdout.flush()
    except (RevError, KeyboardInterrupt) as problem:
        _report(problem)
        return 1 if isinstance(problem, RevError) else 128 + getattr(problem, "signal", signal.SIGINT)
    except BrokenPipeError:  # the reader has gone, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
