"""Run one script on every rank under mpirun. Only the leader's output and files count."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from revpy.engine.team import world
from revpy.errors import RevError
from revpy.formats.rehearsal import rehearsing
from revpy.language.interpreter import Interpreter

# Most errors strike every rank alike. The others wait this long for the leader to report one and end them.
_SECONDS_OF_PATIENCE = 3


@contextmanager
def on_all_ranks(interpreter: Interpreter, is_scripted: bool) -> Iterator[None]:
    ranks = interpreter.ranks = world()
    if ranks is None:
        yield
        return
    if not is_scripted:
        raise RevError("several ranks can run a script or -e, but not a prompt or standard input")
    interpreter.set_seed(ranks.bcast(interpreter.seed))
    try:
        with ExitStack() as following:
            if ranks.rank:
                nowhere = following.enter_context(Path(os.devnull).open("w"))
                for manager in rehearsing(samples=True), redirect_stdout(nowhere), redirect_stderr(nowhere):
                    following.enter_context(manager)
            yield
    except RevError as error:
        time.sleep(_SECONDS_OF_PATIENCE if ranks.rank else 0)
        sys.stdout.flush()
        print(f"on rank {ranks.rank}: " * bool(ranks.rank) + error.report(), file=sys.stderr, flush=True)
        ranks.Abort(1)
