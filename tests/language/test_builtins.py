"""The general builtins, interpreted and compiled, against NumPy and SciPy."""

import math

import numpy as np
import pytest
from rev import read_trace, run, value
from scipy import special, stats

from revpy.builtins import load_library

# Expressions in a number x and a vector u of three, all between 0 and 1.
NUMERIC = {
    "(x + 1) * (x - 2) / x": lambda x, u: (x + 1) * (x - 2) / x,
    "x ^ 0.5 + x ^ 2 + power(x, 1.3) + -x": lambda x, u: x**0.5 + x**2 + x**1.3 - x,
    "exp(x) + ln(x) + log(x, 3) + sqrt(x)": lambda x, u: np.exp(x) + np.log(x) + math.log(x, 3) + x**0.5,
    "floor(9 * x) % 4 + choose(ceil(9 * x), 2)": lambda x, u: np.floor(9 * x) % 4 + math.comb(math.ceil(9 * x), 2),
    "[round(5 * x - 3), trunc(5 * x - 3), abs(x - 1)]": lambda x, u: [round(5 * x - 3), int(5 * x - 3), 1 - x],
    "logit(x) + logistic(x) + gamma(x)": lambda x, u: special.logit(x) + special.expit(x) + special.gamma(x),
    "sin(x) + cos(x) + sinh(x) + tanh(x)": lambda x, u: np.sin(x) + np.cos(x) + np.sinh(x) + np.tanh(x),
    "ifelse(x < 0.3 || !(x <= 0.7) && x != 2, u, 2 * u)": lambda x, u: u if x < 0.3 or x > 0.7 else 2 * u,
    "(1 - u) / u + u ^ x * x - exp(u)": lambda x, u: (1 - u) / u + u**x * x - np.exp(u),
    "[sum(u), mean(u), min(u), max(u), median(u)]": lambda x, u: [f(u) for f in (sum, np.mean, min, max, np.median)],
    "[var(u), stdev(u), quantile(u, x)]": lambda x, u: [
        u.var(ddof=1),
        u.std(ddof=1),
        np.quantile(u, x, method="nearest"),
    ],
    "simplex(u) + normalize(u, 2)": lambda x, u: u / u.sum() + 2 * u / u.mean(),
    "append(sort(u), reverse(u))": lambda x, u: [*sorted(u), *u[::-1]],
    "vectorFlatten([rep(x, 2), u])": lambda x, u: [x, x, *u],
    "u[ceil(3 * x)] + [u, 2 * u][ceil(2 * x)][3]": lambda x, u: u[math.ceil(3 * x) - 1] + math.ceil(2 * x) * u[2],
    "geometricMean(u) + Probability(1 - x)": lambda x, u: stats.gmean(u) + 1 - x,
}


@pytest.mark.parametrize("expression", NUMERIC)
def test_interpreted(expression):
    x, u = 0.37, np.array([0.8, 0.15, 0.4])
    assert value(expression, x=x, u=u.tolist()) == pytest.approx(NUMERIC[expression](x, u), rel=1e-12)


@pytest.mark.parametrize("expression", NUMERIC)
def test_compiled(expression):
    session = run(
        f"""
        setOption("outputPrecision", 17)
        x ~ dnUniform(0, 1); moves[1] = mvSlide(x)
        for (i in 1:3) {{ u[i] ~ dnUniform(0, 1); moves.append(mvSlide(u[i])) }}
        y := {expression}
        analysis = mcmc(model(x, u), [mnFile(x, u, y, filename="t.log")], moves)
        analysis.run(30)
        """
    )
    assert not session["analysis"].sampler.lowering.callbacks
    for row in np.array(list(read_trace("t.log").values())).T:
        assert row[8:] == pytest.approx(np.atleast_1d(NUMERIC[expression](row[7], row[4:7])), rel=1e-11)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[1 / 0, -1 / 0, ln(0), exp(1000), 0 ^ -1]", [math.inf, -math.inf, -math.inf, math.inf, math.inf]),
        ("[round(2.5), round(-2.5), round(0.49999999999999994)]", [3, -3, 0]),
        ("choose(60, 30)", 118264581564861424),
        ("seq(0.0, 0.3, 0.1)", [0, 0.1, 0.2, 0.3]),
        ("seq(5, 1, -2)", [5, 3, 1]),
        ('"Ursus".substr(2, 3) + "abc".find("c") + "abc"[1]', "rs3a"),
        ('"x" + 1 / 3 + TRUE + [1, 2.5]', "x0.3333331[ 1, 2.5]"),
        ('sort(["b", "a"])', ["a", "b"]),
        ("[1, 2] == [1, 2] && [1, 2] != [1]", True),
    ],
)
def test_values(expression, expected):
    assert value(expression) == expected


def test_printing(capsys):
    run('print(1 / 3, [1 / 3, 2], TRUE, 123456789, 1e10)\n[1, 2.5]\n2 / 3\nprint("a", "b", sep="")')
    assert (
        capsys.readouterr().out
        == "0.3333333\t0.333333,2\tTRUE\t123456789\t1e+10\n   [ 1.000, 2.500 ]\n   0.6666667\nab\n"
    )


def test_source_shares_the_workspace(tmp_path):
    (tmp_path / "part.Rev").write_bytes(b"\xef\xbb\xbfy <- x * 2\r\nfunction triple(n) { return 3 * n }\r\n")
    assert value("triple(y)", 'x <- 4; source("part.Rev")') == 24


def test_a_seed_repeats_draws():
    session = run("seed(5); a <- rnormal(3); seed(5); b <- rnormal(3); c <- rnormal(3)")
    assert session["a"] == session["b"] != session["c"]


def test_every_builtin_has_a_valid_declaration_and_help():
    for builtin in load_library().builtins:
        assert builtin.signature.returns, builtin.declaration
        assert builtin.doc.strip(), builtin.declaration


def test_a_folder_whose_name_only_starts_with_a_tilde_is_taken_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~old").mkdir()
    (tmp_path / "~old" / "a.txt").touch()
    assert value('listFiles("~old")') == ["~old/a.txt"]
    assert value("getwd()", 'setwd("~old")').endswith("~old")
