from pathlib import Path

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from rev import run

from revpy.repl.completion import RevCompleter
from revpy.repl.scanning import tokens


@pytest.fixture
def completer():
    session = run(
        """
        rate ~ dnExponential(1); for (i in 1:2) r[i] ~ dnExponential(1); k <- 2
        trees <- readTrees(text="((A:1,B:1):1,C:2);")
        function twice(Real number, Real offset = 0) { return 2 * number + offset }
        """
    )
    return RevCompleter(session.interpreter)


@pytest.mark.parametrize(
    ("text", "offered", "absent"),
    [
        ("x <- 2 * rat", "rate", "trees"),
        ("y ~ dnNorm", "dnNormal", "dnGamma"),
        ("twi", "twice", "trees"),
        ("rate.cl", "clamp", "redraw"),
        ("r[k - 1].", "setValue", "size"),
        ("r.", "size", "clamp"),
        ("k.", "methods", "clamp"),
        ("trees[1].rootA", "rootAge", "size"),
        ('readTrees(file="a(.tre")[1].taxa().', "size", "rootAge"),
        ("dnNormal(mean=exp(1),\n  ", "sd=", "mean="),
        ("twice(1, of", "offset=", "number="),
        ("dnNormal(mean=", "rate", "sd="),
        ("rate.clamp(", "x=", "self="),
        ('mcmc(m, moves=v(a, b), combine="m', "mixed", "none"),
        ("?dnGam", "dnGamma", "rate"),
    ],
)
def test_what_is_offered(completer, text, offered, absent):
    found = [completion.text for completion in completer.get_completions(Document(text), CompleteEvent())]
    assert offered in found
    assert absent not in found


def test_paths_complete_in_strings_and_nothing_in_comments(completer):
    Path("data").mkdir()
    Path("data/primates.nex").touch()

    def endings(text):
        return [completion.text for completion in completer.get_completions(Document(text), CompleteEvent())]

    assert endings('readTrees("da') == ["ta/"]
    assert endings('readTrees("data/pr') == ["imates.nex"]
    assert endings("x <- 1 # rat") == []


@pytest.mark.parametrize(
    ("text", "current"),
    [
        ("dnGamma(", "shape: RealPos"),
        ("dnGamma(v(1, 2)[1], ", "rate: RealPos"),
        ("dnGamma(rate=2, ", "shape: RealPos"),
        ("dnGamma(1, twice(3, off=", "offset: Real = 0"),
        ("if (dnGamma(1, (2 + ", "rate: RealPos"),
        ("print(1, 2, ", "...: Any"),
        ("dnGamma(1, 2)", None),
        ("nonsense(", None),
    ],
)
def test_the_signature_marks_the_argument_being_typed(completer, text, current):
    assert next((part for style, part in completer.signature(text) if style), None) == current


def test_any_text_can_be_scanned(completer):
    text = 'x[[ <- "a\\" # )) } 1.e5.é \\ \n ..(.a.)= "\\'
    for end in range(len(text) + 1):
        assert "".join(token.text for token in tokens(text[:end])) == text[:end]
        completer.signature(text[:end])
        list(completer.get_completions(Document(text[:end]), CompleteEvent()))
