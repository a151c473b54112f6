"""The figures in docs/performance.md that need no peer. Run it on an idle machine, with the test extra installed.

python scripts/benchmark.py [start] [cold] [prompt] [fits] [cores]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
LEVELS = f'"x", states={list("abcdefghijkl")}'.replace("'", '"')
REVPY = [sys.executable, "-m", "revpy"]


def seconds(action: Callable[[], object], clock: Callable[[], float] = time.perf_counter, repeats: int = 3) -> float:
    """The median, after a first go that fills the caches."""
    times = []
    for _ in range(repeats + 1):
        started = clock()
        action()
        times.append(clock() - started)
    return sorted(times[1:])[repeats // 2]


def revpy(*arguments: object, **variables: str) -> None:
    subprocess.run([*REVPY, *map(str, arguments)], check=True, capture_output=True, env=os.environ | variables)


def start() -> None:
    script = SHARED / "benchmarks" / "correlated_traits.Rev"
    print(f"print(1): {seconds(lambda: revpy('-e', 'print(1)')):.2f} s")
    print(f"one generation, warm cache: {seconds(lambda: revpy(script, 1)):.2f} s")


def cold() -> None:
    """One generation or one fit, from an empty cache."""

    def fit(name: str, column: str, calls: str) -> list[str]:
        read = f't <- readTrees("data/phytools/{name}/tree.tre")[1]; table <- "data/phytools/{name}/traits.csv"'
        return ["-e", f"{read}; x <- readTraits(table, {column}); {calls}"]

    models = SHARED / "benchmarks"
    cases = {
        "correlated traits": [models / "relaxed_traits.Rev", 1],
        "branch-specific diversification": [models / "branch_diversification.Rev", 1, 1],
        "edge rates": fit("gamma100", LEVELS, 'fitMk(t, x, "ordered"); fitgammaMk(t, x, "ordered").edgeRates()'),
        "ancestral values": fit("anc100_ou", '"x"', 'fastAnc(t, x); ancML(t, x, "OU"); ancBayes(t, x)'),
        "polymorphic traits": fit("poly800", '"x"', 'fitpolyMk(t, x); fitPagel(t, x, readTraits(table, "y"))'),
    }
    for number, (name, arguments) in enumerate(cases.items()):
        started = time.perf_counter()
        revpy(*arguments, REVPY_CACHE=f"empty{number}")
        print(f"{name}, cold cache: {time.perf_counter() - started:.1f} s", flush=True)


def prompt() -> None:
    import pexpect
    from prompt_toolkit.completion import CompleteEvent
    from prompt_toolkit.document import Document

    from revpy import Session
    from revpy.repl.completion import RevCompleter

    children = []

    def open_prompt() -> None:
        children.append(
            pexpect.spawn(REVPY[0], REVPY[1:], env=os.environ | {"TERM": "xterm", "XDG_STATE_HOME": "/dev/null"})
        )
        children[-1].expect_exact(">")

    print(f"the prompt appears: {seconds(open_prompt):.2f} s")
    session = Session()
    session.run("\n".join(f"v{number} <- {number}" for number in range(10_000)))
    completer = RevCompleter(session.interpreter)
    slowest = max(
        seconds(lambda text=text: list(completer.get_completions(Document(text), CompleteEvent())))
        for text in ("", "v", "dnNormal(", "v1.")
    )
    print(f"completion among 10,000 variables: {1e3 * slowest:.1f} ms")


def fits() -> None:
    from revpy import Session

    cases = {
        "poly800": (['"x"', '"y"'], ['fitpolyMk(t, x, "ARD")', 'fitpolyMk(t, y, "ARD")', "fitPagel(t, x, y)"]),
        "bonyfish": (['"spawning_mode"', '"paternal_care"'], ["fitPagel(t, x, y)"]),
        "gamma100": ([LEVELS], ['fitgammaMk(t, x, "ordered", "fitzjohn", 10).edgeRates()']),
        "anc100_ou": (['"x"'], ['ancML(t, x, "OU")']),
        "anc_trend100": (['"x"'], ["ancBayes(t, x)"]),
    }
    session = Session(1)
    for name, (columns, calls) in cases.items():
        session.run(f't <- readTrees("data/phytools/{name}/tree.tre")[1]')
        for variable, column in zip("xy", columns):
            session.run(f'{variable} <- readTraits("data/phytools/{name}/traits.csv", {column})')
        for call in calls:
            print(
                f"{name}, {call}: {seconds(lambda call=call: session.run(f'f <- {call}'), time.process_time):.3f} CPU s"
            )


def cores() -> None:
    text = (SHARED / "benchmarks" / "relaxed_clock.Rev").read_text()
    times = []
    for runs in 1, 2:
        Path("runs.Rev").write_text(text.replace("monitors, moves)", f"monitors, moves, nruns={runs})"))
        revpy("runs.Rev", 1)
        times.append(seconds(lambda: revpy("-s", 1, "runs.Rev", 8000), repeats=1))
    print(f"relaxed_clock, two runs against one: {times[1]:.1f} s / {times[0]:.1f} s = {times[1] / times[0]:.2f}")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("data").symlink_to(SHARED / "data")
    for part in start, cold, prompt, fits, cores:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
