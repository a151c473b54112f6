import numpy as np
import pytest
from rev import error, read_trace, run, value

from revpy.errors import RevError

LINE = "function Real line(Real x, Real slope = 2.0, Real offset = 1.0) { return slope * x + offset }"


@pytest.mark.parametrize(
    ("setup", "expression", "expected"),
    [
        (LINE, "line(3)", 7),
        (LINE, "line(offset=5, slope=-1, x=2)", 3),
        (LINE, "line(sl=4, 2)", 9),
        ("function f(Real rate = 1.0, Real rates = 2.0) { return rate - rates }", "f(rate=10)", 8),
        ("function f(String s, Natural n) { return s + n }", 'f(2, "a")', "a2"),
        ("function f(Natural n = 1, Real x = 0) { return n }", "f(5 - 2)", 3),
        (
            'function k(String x) { return "text" }\nfunction k(Real x) { return "number" }',
            'k(1) + k("")',
            "numbertext",
        ),
        ("function f(x) { return 1 }\nfunction f(x) { return 2 }", "f(0)", 2),
        ("function Integer f(Integer n) { if (n <= 1) return 1\n return n * f(n - 1) }", "f(10)", 3628800),
        ("function Real f() { return 2 }", "type(f())", "Real"),
        ("function f(x) { if (x > 0) { 1 } else { 2 } }", "f(-1)", 2),
        ("function f(x) { x <- x + 1; return x }\nx <- 4; y <- f(x)", "[x, y]", [4, 5]),
        ("function f(x) { x[1] <- 9; return x }\nx <- [1, 2]; y <- f(x)", "x", [1, 2]),
        ("function f() { n <- n + 1 }\nn <- 0; f(); f()", "n", 2),
        ("function f() { for (i in 1:3) { local <- i } }\ni <- 7; f()", '[i, exists("local")]', [7, 0]),
        ("function f(x) { return x + shift }\nshift <- 10; b := f(1); shift <- 20", "b", 21),
        ("function g() { return shift }\nfunction f() { return g() }\nshift <- 1; b := f(); shift <- 2", "b", 2),
        ("function f(x) { b <- x * 2; return b }\na <- 1; b <- 0; b := f(a); a <- 3", "b", 6),
        (
            "function prior(m) { return dnUniform(0, 2 * m) }\nm <- 1; x ~ prior(m); x.clamp(1); m <- 2",
            "x.probability()",
            0.25,
        ),
        ("", "geometricMean([2, 8])", 4),
    ],
)
def test_calls(setup, expression, expected):
    assert value(expression, setup) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{LINE}\nline()", "needs the argument 'x'"),
        (f"{LINE}\nline(1, 2, 3, 4)", "at most 3"),
        (f"{LINE}\nline(x=1, x=2)", "twice"),
        ("function f(lower = 0, loss = 1) { return 0 }\nf(lo=2)", "'lower' or 'loss'"),
        ("dnNormal(mean=0, stdev=1)", "no argument 'stdev' (it has mean, sd)"),
        ("function Natural f() { return -1 }\nf()", "must be a Natural"),
        ("function Rael f() { return 1 }", "did you mean 'Real'"),
        ("sqr(2)", "did you mean 'sqrt'"),
        ('"a" * 2', "'*' cannot be applied to the String"),
        ('time("hours")', "must be one of"),
        ("function f() { x <- 1 }\ny <- f()", "no value"),
    ],
)
def test_mistakes(script, words):
    assert words in error(script)


def test_a_loop_gives_the_same_once_its_formulas_are_rewritten():
    script = """
    function g(x) { return x + 1 }
    for (i in 1:300) {
        if (i == 200) { function g(x) { return x - 1 } }
        x = ifelse(i > 100, i / 2 - 60, i)
        if (i > 250) x = [x, 1]
        y = g(-x * 2 + 1)
        results[i] = "" + type(y) + y + max([abs(i - 150), 20] * 2)
    }
    """
    results = value("results", script)
    assert results[98] == "Real-196102"
    assert results[148] == "Real-2740"
    assert results[248] == "Real-129198"
    assert results[298] == "Real[][ -179, -2]298"


def test_an_error_in_a_rewritten_formula_keeps_its_place():
    with pytest.raises(RevError) as caught:
        run("for (i in 1:200) {\n  x <- Probability(i / 100)\n}")
    assert str(caught.value.position) == "<text>:2:8"


@pytest.mark.parametrize("call", ["dnNormal(0, -1)", "rnormal(1, 0, -1)", "dnNormal(0, s)"])
def test_a_number_out_of_range_does_not_slip_into_a_later_parameter(call):
    assert "needs a RealPos for the argument 'sd'" in error(f"s ~ dnNormal(1, 1); {call}")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (a > 0) return 1 else return 0.5", lambda x: np.where(x > 0, 1, 0.5)),
        ("s <- a; t := 2 * s; s <- a + 3; return t", lambda x: 2 * x + 6),
        ("s[1] <- a; t := s[1]; s[1] <- a + 3; return t", lambda x: x + 3),
    ],
)
def test_a_function_gives_a_chain_what_it_gives_the_interpreter(body, expected):
    run(
        f"""
        function f(a) {{ {body} }}
        x ~ dnNormal(0, 1); x.setValue(1); d := f(x); same := [d].contains(f(x) * 1.0) * 1
        mcmc(model(x), [mnFile(x, d, same, filename="t.log")], [mvSlide(x, delta=3)]).run(50)
        """
    )
    trace = read_trace("t.log")
    assert trace["x"].min() < 0
    assert trace["d"] == pytest.approx(expected(trace["x"]), abs=1e-5)
    assert trace["same"].all()


def test_a_function_that_builds_vectors_with_live_assignments_is_compiled():
    session = run(
        """
        function f(a) { y[1] := a; for (i in 2:4) { y[i] := y[i - 1] * y.size(); z[i - 1] := y[i] }; return sum(z) }
        x ~ dnNormal(0, 1); d := f(x); analysis = mcmc(model(x), [mnModel(filename="t.log")], [mvSlide(x)])
        analysis.run(5)
        """
    )
    assert not session["analysis"].sampler.lowering.callbacks
    assert read_trace("t.log")["d"] == pytest.approx(9 * read_trace("t.log")["x"], rel=1e-5)


def test_a_count_and_a_probability_may_come_in_either_order():
    assert value("k.probability()", "k ~ dnBinomial(3, 0.25); k.clamp(1)") == pytest.approx(27 / 64)
    assert "needs a Probability" in error("dnBinomial(1.5, 1)")


def test_stop_ends_the_script_with_its_message():
    assert error('if (TRUE) stop("no data"); x <- y') == "no data"


@pytest.mark.parametrize("body", ["return rnormal(1, a, 1)[1]", "e ~ dnNormal(a, 1); return e"])
def test_a_function_that_draws_cannot_be_part_of_a_chain(body):
    model = f"function f(a) {{ {body} }}; m ~ dnNormal(0, 1); y ~ dnNormal(f(m), 1); y.clamp(1)"
    assert "f() draws random numbers" in error(f"{model}; mcmc(model(m), VectorMonitors(), [mvSlide(m)])")


def test_a_matrix_can_be_erased_from_a_vector():
    assert value("m.size()", "m <- [diagonalMatrix(2), diagonalMatrix(3)]; m.erase([diagonalMatrix(3)])") == 1
