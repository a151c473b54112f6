"""The revpy command."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

from revpy import __version__
from revpy.errors import RevError

_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"revpy: {message}\nTry 'revpy --help'.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="revpy",
        usage="revpy [options] script.Rev [args ...]\n       revpy [options] -e EXPR [-e EXPR ...] [args ...]",
        description="Run a script in Rev, the language of RevBayes. Without a script or -e, read standard input.",
        epilog="The exit status is 0 on success, 1 after an error and 130 after Ctrl-C.",
    )
    parser.add_argument("-e", dest="expressions", metavar="EXPR", action="append", default=[], help="run this code")
    parser.add_argument("-s", "--seed", type=_seed, help="seed the random numbers, to repeat a run exactly")
    parser.add_argument(
        "-o", "--setOption", dest="options", metavar="KEY=VALUE", action="append", default=[], help="set an option"
    )
    parser.add_argument("-c", "--continue", dest="keep_going", action="store_true", help="go on after an error")
    parser.add_argument("-v", "--version", action="version", version=f"revpy {__version__}")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="args", help="given to the script as `args`")
    return parser


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"a seed is a whole number, 0 or more, not '{text}'")
    return int(text)


def _run(options: argparse.Namespace) -> None:
    # Chains use the cores themselves, and starting BLAS threads slows every launch.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nodes are freed by reference counting; at the default rate, collection takes half the time of a large model.
    gc.set_threshold(100_000, 20, 100)
    from revpy.language.interpreter import Quit
    from revpy.session import Session

    words = options.words[1:] if options.words[:1] == ["--"] else options.words
    script = words.pop(0) if words and not options.expressions else None
    session = Session(options.seed, words)
    for setting in options.options:
        key, equals, value = setting.partition("=")
        if not equals:
            raise RevError(f"-o needs KEY=VALUE, not '{setting}'")
        if notice := session.interpreter.options.set(key, value):
            session.interpreter.notify(notice)
    try:
        if options.expressions:
            session.run("\n".join(options.expressions), "<-e>", options.keep_going)
        elif script is not None:
            session.run_file(script, options.keep_going)
        else:
            session.run_lines(_standard_input(), "<stdin>")
    except Quit:
        pass


def _standard_input() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
        return
    print(f"revpy {__version__}. Type q() to quit.", file=sys.stderr)
    while True:
        try:
            yield input("> ") + "\n"
        except EOFError:
            return


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        try:
            _run(options)
        finally:
            sys.stdout.flush()
    except RevError as error:
        print(error.report(), file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader has gone, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
