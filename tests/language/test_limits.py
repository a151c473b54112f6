"""Any script ends in a result or a Rev error: never a traceback, a crash or a hang."""

import contextlib
import random
import re

import networkx
import pytest
from rev import RawSession, run, value

from revpy.builtins import load_library
from revpy.errors import RevError
from revpy.graph import nodes
from revpy.graph.types import fits
from revpy.language.signature import ELLIPSIS, REQUIRED, declared_names


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("1:1e12", "at most 100,000,000 elements"),
        ("rep(0, 1e11)", "at most 100,000,000 elements"),
        ("x[1e10] <- 1", "at most 100,000,000 elements"),
        ('polyDesign(1e15, "ER")', "more than 256 combinations"),
        ("rep(0, 1e308)", "needs a Natural"),
        ("dnMixtureAnalytical([], simplex(1, 1))", "at least one distribution"),
        ('dEmpiricalSample(["A"], dnNormal(0, 1))', "are of type Real"),
        ("dReversibleJumpMixture(0, [[1, 2], [3]], dnDirichlet([1, 1]), 0.5)", "the constant is|rows of one length"),
        ('dnReversibleJumpMixture(["A", "B"], dnDirichlet([1, 1]), 0.5)', "the constant is"),
        ('dnPhyloBrownianREML(readTrees(text="(A:1,B:1);")[1], siteRates=[])', "'siteRates' is empty"),
        ("rep(rep(0, 1e5), 1e5)", "at most 100,000,000 elements"),
        ("diagonalMatrix(1e6)", "at most 100,000,000 elements"),
        ("rnormal(1e11, 0, 1)", "at most 100,000,000 elements"),
        ("x = [1]; while (TRUE) x = [x]", "nested at most 16 deep"),
        ('s = "ab"; while (TRUE) s = s + s', "at most 100,000,000 characters"),
        ("x = 2; while (TRUE) x = x * x", "too large"),
        ("function f(x) { return f(x + 1) }; f(1)", "nested too deeply"),
        ("(" * 100_000 + "1" + ")" * 100_000, "nested at most 500 deep"),
        (
            "x ~ dnNormal(0, 1); y ~ dnNormal(sum(rep(x, 5e4)), 1)\n"
            "mcmcmc(model(x), VectorMonitors(), [mvSlide(x)], nruns=1000, nchains=1000)",
            "GB of memory",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_past_a_limit_there_is_a_clear_refusal(script, words):
    session = RawSession(1)
    with pytest.raises(RevError, match=words):
        session.run(script)


def test_below_the_limits_deep_things_work():
    assert value("(" * 400 + "1" + " + 1)" * 400) == 401
    assert value("f(1000)", "function f(n) { if (n == 0) return 0 else return 1 + f(n - 1) }") == 1000


def test_a_long_chain_of_nodes_is_sampled():
    session = run(
        """
        x ~ dnNormal(0, 1); d[1] := x + 1
        for (i in 2:10000) d[i] := d[i - 1] + 1
        y ~ dnNormal(d[10000], 1); y.clamp(10000); x.setValue(5); last <- d[10000]
        mcmc(model(y), [mnFile(x, filename="t.log")], [mvSlide(x)]).run(20)
        """
    )
    assert session["last"] == 10005


SAMPLE = """
x <- [1, 2.5, 3]; s = "a" + x[1]; m <- matrix([[1.0, 2.0], [3.0, 4.0]])
function Real f(Real a, b = 2) { if (a > 1 && !(b == 0)) { return a ^ b } else return -a * (5 % 2) }
for (i in 1:x.size()) { r[i] ~ dnNormal(mean=f(x[i]), sd=1); d[i] := r[i] * m[1][2]; next }
r[2].clamp(1); k <- 0; k++; k += 2; y <-& k; x.append(sum(d)); x |> sort() |> print()
"""
WORDS = re.findall(r'"[^"]*"|\w+\.?\d*|<-&?|:=|[=!+&|]+>?|\n|\S', SAMPLE)


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.slow)])
def test_damaged_scripts(count):
    chance, finished = random.Random(count), 0
    for _ in range(count):
        words = list(WORDS)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(words))
            words[place : place + chance.randint(0, 2)] = chance.choices(WORDS, k=chance.randint(0, 2))
        with contextlib.suppress(RevError):
            run(" ".join(words))  # here an internal error is not a RevError
            finished += 1
    assert finished > count / 100


POOL = """
x ~ dnExponential(1); k ~ dnPoisson(2); w ~ dnDirichlet([1, 1, 1]); d := x + 1; e[3] <- 1
tree <- readTrees(text="((A:1,B:1):2,(C:2,D:2):1);")[1]; star <- readTrees(text="(A:1,B:0,C:3);")[1]
"""
ARGUMENTS = [
    *[
        "0",
        "1",
        "2",
        "3",
        "-1",
        "0.5",
        "2.5",
        "-0.5",
        "1e308",
        "1e-320",
        "Inf",
        "-Inf",
        "NaN",
        "TRUE",
        "NULL",
        "x",
        "k",
        "w",
        "d",
        "e",
        "tree",
        "star",
    ],
    *['""', '"A"', "[]", "[1]", "[0, 0]", "[1, 2, 3]", "[0.5, -1.5]", "[NaN, Inf]", '["A", "B"]', "[[1, 2], [3]]"],
    *["simplex(1, 1)", "diagonalMatrix(2)", "matrix([[1, 2, 3]])", "matrix([[0, 0], [0, 0]])", "fnJC(2)"],
    *["dnNormal(0, 1)", "dnPoisson(1)", "dnDirichlet([1, 1])", "tree.taxa()", 'clade("A", "B")', "[tree, star]"],
]
ACTS_OUTSIDE = ("system", "setwd", "listFiles", "setOption")


def odd_calls(builtin, chance, types, count):
    """Calls whose arguments have types that might do, and awkward values."""
    receivers, names = declared_names(builtin.declaration)
    for _ in range(count):
        given = []
        for parameter in builtin.signature.parameters:
            fitting = [text for text, own in types.items() if any(fits(t, p) for t in own for p in parameter.types)]
            if parameter.default is REQUIRED or chance.random() < 0.3:
                text = (
                    f'"{chance.choice(parameter.options)}"'
                    if parameter.options
                    else chance.choice(fitting or ARGUMENTS)
                )
                given.append(
                    text
                    if parameter.label in (ELLIPSIS, "self") or "." in parameter.label
                    else f"{parameter.label}={text}"
                )
        yield (
            f"r <- {given[0]}; r.{names[0]}({', '.join(given[1:])})" if receivers else f"{names[0]}({', '.join(given)})"
        )


@pytest.mark.parametrize(("family", "count"), [(".core.", 6), pytest.param(".", 12, marks=pytest.mark.slow)])
def test_odd_arguments(family, count, capsys):
    session, chance, types, failures = run(POOL), random.Random(1), {}, []
    for text in ARGUMENTS:
        if text not in ("NULL", "e"):
            session.run(f"probe <- {text}")
            node = session.interpreter.workspace["probe"]
            types[text] = node.type, node.narrowest_type()
    builtins = [b for b in load_library().builtins if family in b.module and b.name.isidentifier()]
    for builtin in (b for b in builtins if b.name not in (*ACTS_OUTSIDE, "clear")):
        for call in odd_calls(builtin, chance, types, count):
            try:
                session.run(f"z ~ {call}; z.lnProbability()" if call.startswith("dn") else call)
            except RevError:
                pass
            except (OverflowError, OSError, MemoryError):
                pass  # outside the debug mode of the tests, each of these gets its own message
            except Exception as problem:
                failures.append(f"{call}: {problem!r}")
            capsys.readouterr()
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("d[i] := d[i - 1] + 1", "d[i] := 2 * d[i - 1] - s"),
        ("d[i] ~ dnNormal(d[i - 1], 1)", "d[i] ~ dnNormal(d[i - 1], s)"),
        ("d[i] <- 0.5", "d[i] := d[i - 1] + s"),
    ],
)
def test_redefining_a_chain_does_not_walk_it_for_each_link(first, again, monkeypatch):
    session, walked = run(f"d[1] ~ dnNormal(0, 1); for (i in 2:300) {first}; s ~ dnExp(1)"), []
    ancestors = nodes.ancestors
    monkeypatch.setattr(nodes, "ancestors", lambda *a, **k: (walked.append(n) or n for n in ancestors(*a, **k)))
    session.run(f"for (i in 2:300) {again}")
    assert len(walked) < 10 * 300
    with pytest.raises(RevError, match="in terms of itself"):
        session.run("s := abs(d[300])")


def test_cycles_are_found_however_the_graph_was_rewired():
    chance, size = random.Random(1), 12
    session = run("\n".join(f"x{i} <- 0.5" for i in range(size)))
    graph = networkx.empty_graph(size, networkx.DiGraph)
    for _ in range(1500):
        target, sources = chance.randrange(size), chance.sample(range(size), chance.randrange(3))
        total = " + ".join(["0.5", *(f"x{i}" for i in sources)])
        line = chance.choice([f"x{target} := {total}", f"x{target} ~ dnNormal({total}, 1)"])
        if any(networkx.has_path(graph, target, source) for source in sources):
            with pytest.raises(RevError, match="in terms of itself"):
                session.run(line)
        else:
            session.run(line)
            graph.remove_edges_from(list(graph.in_edges(target)))
            graph.add_edges_from((source, target) for source in sources)
