"""The prompt, in a real pseudo-terminal."""

import os
import sys
from pathlib import Path

import pexpect
import pytest

UP, CTRL_R = "\x1b[A", "\x12"


class Terminal:
    def __init__(self, *arguments):
        environment = os.environ | {"XDG_STATE_HOME": str(Path("state").absolute()), "TERM": "xterm"}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "revpy", *arguments],
            env=environment,
            encoding="utf-8",
            timeout=120,
            dimensions=(40, 200),
        )
        self.child.delaybeforesend = None
        self.ready()

    def ready(self):
        self.child.expect_exact("\x1b[6n")  # a new prompt asks where the cursor is
        self.child.send("\x1b[1;1R")
        return self.child.before

    def type(self, keys, shows=None):
        self.child.send(keys)
        if shows:
            self.child.expect(shows)

    def enter(self, keys=""):
        """What the statement printed."""
        self.child.send(keys + "\r")
        self.child.expect_exact("\x1b[?2004l")  # the prompt has ended
        return self.ready()

    def leave(self, keys):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.child.close(force=True)


def test_statements_errors_and_help(terminal):
    terminal.enter("x <- 6")
    assert "<prompt>:2:7: error: there is no variable 'xx'" in terminal.enter("print(xx)")
    assert "42" in terminal.enter("x * 7")
    assert "dnGamma(shape: RealPos, rate: RealPos)" in terminal.enter("?dnGamma")
    assert "Natural" in terminal.enter("ls()")
    assert terminal.leave("q()\r") == 0


def test_an_open_statement_takes_more_lines(terminal):
    assert "385" in terminal.enter("t <- 0; for (i in 1:10) {\rt += i *\ri\r}; print(t)")
    assert terminal.leave("\x04") == 0


@pytest.mark.parametrize(
    "block",
    ["a <- 111\n\n# note\nif (a < 0) {\n\ta <- 0\n}\nelse {\n\ta *= 3\n}\na\n", "> a <- v(111,\n+ 222)\n> sum(a)"],
    ids=["script", "transcript"],
)
def test_a_pasted_block_runs_whole(terminal, block):
    assert "333" in terminal.enter(f"\x1b[200~{block}\x1b[201~")


def test_ctrl_c_keeps_the_workspace(terminal):
    terminal.enter("kept <- 1234")
    terminal.type("kept <- 0\x03")
    terminal.ready()
    terminal.type('print("st" + "arted"); while (TRUE) { n <- 1 }\r', shows="started")
    terminal.type("\x03")
    assert "Interrupted" in terminal.ready()
    terminal.enter("x ~ dnNormal(0, 1); m = mcmc(model(x), [mnScreen(printgen=1e9)], [mvSlide(x)])")
    terminal.type("m.run(1e15)\r", shows="Posterior")
    terminal.type("\x03")
    assert "Stopped after generation" in terminal.ready()
    assert "2468" in terminal.enter("kept * 2")


def test_completion_colour_and_toolbar(terminal):
    terminal.enter("speciation_rate <- 21")
    terminal.type("speciat\t", shows="ion_rate")
    assert "42" in terminal.enter(" * 2")
    terminal.type("dnGamma(2, ", shows=r"4m(\x1b\[[\d;]*m)*rate: RealPos")  # underlined
    terminal.type('"text"', shows=r'\x1b\[[\d;]*32m"')  # green


def test_history_is_saved_and_searched(terminal):
    terminal.enter("111 * 5")
    terminal.enter("111 * 7")
    terminal.leave("q()\r")
    later = Terminal()
    later.type("111" + UP, shows="7")
    assert "777" in later.enter()
    later.type(CTRL_R + "* 5", shows="5")
    assert "555" in later.enter("\r")
    later.leave("q()\r")


def test_the_prompt_follows_a_script_that_failed():
    Path("s.Rev").write_text("x <- 50\nstop_here")
    terminal = Terminal("-i", "s.Rev")
    assert "2500" in terminal.enter("x * x")
    assert terminal.leave("q()\r") == 0
