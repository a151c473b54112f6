"""`revpy --precompile`: compile kernels into the install, so that none of its users has to.

Kernels are known only by being used. Every builtin has an example, so these are run, and their models sampled.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress

from revpy.builtins.help.entries import with_groundwork
from revpy.builtins.help.reference import all_entries
from revpy.checking import check
from revpy.engine.outputs import check_writable
from revpy.errors import RevError
from revpy.folders import PRECOMPILED
from revpy.graph.nodes import Stochastic, ancestors
from revpy.kernels.crew import available_cores
from revpy.kernels.native.entries import entry_address
from revpy.kernels.steps import kernels_met
from revpy.session import Session

_MOST_WORKERS = 8  # more would mostly compile the same kernels at once


def _silence() -> None:
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _exercise(example: str) -> None:
    """Run an example, then a few generations of each model that it leaves, with its own moves and automatic ones."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        session = Session(1)
        session.run(f'moves = VectorMoves(); monitors = VectorMonitors(); setOption("autoMoves", "true")\n{example}')
        for name, node in list(session.interpreter.workspace.items()):
            if any(isinstance(own, Stochastic) for own in ancestors([node])):
                with suppress(RevError):  # an example need not be a whole analysis
                    session.run(f"mcmc(model({name}), monitors, moves).run(2)")
        for kernel in kernels_met():  # a function of constants here may be one of variables in a user's model
            entry_address(kernel)


def _compile_examples() -> None:
    entries = [entry for family in all_entries(Session().interpreter).values() for entry in family]
    examples = list(dict.fromkeys(with_groundwork(entry.example) for entry in entries if entry.example))
    workers = min(available_cores(), _MOST_WORKERS)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _silence) as pool:
        for done, _ in enumerate(pool.map(_exercise, examples, chunksize=8), 1):
            if done % 100 == 0:
                print(f"{done} of {len(examples)} examples", file=sys.stderr)


def precompile(scripts: Sequence[str]) -> None:
    """What these scripts' analyses need, or without any, what all the builtins need."""
    check_writable([PRECOMPILED / "any file"])
    os.environ["REVPY_CACHE"] = str(PRECOMPILED)
    for script in scripts:
        check(Session().interpreter, script)
    if not scripts:
        _compile_examples()
    print(f"{len(list(PRECOMPILED.rglob('*.nbi')))} compiled functions are in {PRECOMPILED}.")
