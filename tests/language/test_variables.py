import pytest
from rev import error, run, value


@pytest.mark.parametrize(
    ("setup", "expression", "expected"),
    [
        ("a <- 2; b <- a; a <- 5", "b", 2),
        ("a <- 2; b := a + 1; a <- 4", "b", 5),
        ("a = 2; b := a + 1; a = 4", "b", 3),
        ("a <- 2; b := a + 1; a <- 2.5", "b", 3.5),
        ("a <- 2; b := a + 1; c := b * 2; a <- -2.25", "c", -2.5),
        ("a <- 1; b <-& a; b <- 6", "a", 6),
        ("a <- 1.5; b := a * 2; a ~ dnExponential(1); a.setValue(4.0)", "b", 8),
        ("for (i in 1:3) r[i] := i * 2", "r", [2, 4, 6]),
        ("x[3] <- 3; x[1] <- 1; x[2] <- 2", "x", [1, 2, 3]),
        ("x <- [1, 2, 3]; x[3] <- -1", "x", [1, 2, -1]),
        ("x <- [1, 2]; y <- x; y[1] <- 9", "x", [1, 2]),
        ("r <- [1, 2]; live := r; r[1] <- 7", "live", [7, 2]),
        ("r[1] <- 1; s := sum(r); r[2] <- 5", "s", 6),
        ("a <- 1; x := [a, a]; x[1] <- 5; a <- 2", "[a, x[1], x[2]]", [2, 5, 2]),
        ("m[1][2] <- 2; m[1][1] <- 1; m[2] <- [3]", "m", [[1, 2], [3]]),
        ("m <- [[1, 2], [3]]; m[2].append(4)", "m", [[1, 2], [3, 4]]),
        ("k = 1; a[k++] <- 10; a[k++] <- 20", "a", [10, 20]),
        ("k = 3; a <- [5, 6, 7]; b <- [a[--k], a[--k]]", "b", [6, 5]),
        ("x <- [1, 2]; y <- ++x", "y", [2, 3]),
        ("x <- [1, 2]; x[2] += 3", "x", [1, 5]),
        ("x <- [1, 2]; x.append([3, 4]); x.append(5)", "x", [1, 2, 3, 4, 5]),
        ("k <- 3; a <- k * 0.5", "type(k)", "Natural"),
        ("m <- 0.0; d = dnNormal(2 * m, 1); x ~ d; x.clamp(2.0); m <- 1.0", "round(1000 * x.lnProbability())", -919),
        ("for (i in 1:2) { d = dnUniform(0, i); x[i] ~ d; x[i].clamp(0.5) }", "x[1].probability()", 1),
        ("x ~ dnUniform(0, 2); p := x.probability(); x.setValue(3.0)", "p", 0),
    ],
)
def test_assignment(setup, expression, expected):
    assert value(expression, setup) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.5", "Probability"),
        ("1.5", "RealPos"),
        ("3 - 1", "Integer"),
        ("6 / 3", "RealPos"),
        ("0.5 * 0.5", "Probability"),
        ("[1, 2.5]", "RealPos[]"),
        ("[-1, 0.5]", "Real[]"),
        ("[[1], [0.5]]", "RealPos[][]"),
        ("floor(2.5)", "Natural"),
        ("simplex(1, 2)", "Simplex"),
        ("(-2.0) ^ 3", "Real"),
    ],
)
def test_types(expression, expected):
    assert value(f"type({expression})") == expected


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("x[1] <- 1; x[3] <- 2; sum(x)", "x[2] has no value"),
        ("x <- [4, 5]; x[0]", "index 0 is out of range for 'x': indices run from 1 to 2"),
        ("x[1] <- 4; x[2]", "index 2 is out of range for 'x'"),
        ("x <- [4, 5]; x[1.5] <- 1", "whole number"),
        ("x <- 1; x[2] <- 3", "not a vector"),
        ("a <- 1; a := a + 1", "in terms of itself"),
        ("a <- 1; b := a; a := b", "in terms of itself"),
        ("x[1] <- 1; x[2] := sum(x)", "whole vector"),
        ("x ~ dnNormal(0, 1); x += 1", "random"),
        ("x ~ 3", "needs a distribution"),
        ("s ~ dnNormal(1, 0.1); y ~ dnNormal(0, s)", "'sd', but got the random Real 's', which can be negative"),
        ("x <- 1; x.clamp(2)", "stochastic variable"),
        ('x ~ dnNormal(0, 1); x.clamp("a")', "cannot take"),
        ("x ~ dnPoisson(1); x.clamp(1.5)", "cannot take"),
        ("x ~ dnDirichlet([1, 1]); x.clamp([0.5, 0.7])", "sum to 1.2"),
        ("[1, 2] + [1, 2, 3]", "one size"),
        ("1:1e12", "at most"),
        ("x[1e10] <- 1", "at most"),
        ("rate <- 1; x := rtae", "did you mean 'rate'"),
    ],
)
def test_mistakes(script, words):
    assert words in error(script)


def test_a_refused_assignment_changes_nothing():
    session = run("a <- 4; b := sqrt(a)")
    session.run("a <- -1", keep_going=True)
    assert (session["a"], session["b"]) == (4, 2)


def test_a_long_chain_of_nodes_needs_no_recursion():
    session = run("x[1] <- 0; for (i in 2:30000) x[i] := x[i - 1] + 1; x[1] <- 5; last <- x[30000]")
    assert session["last"] == 30004


def test_a_node_is_recomputed_only_when_read(capsys):
    run('function f(x) { print("f"); return x }\na ~ dnNormal(0, 1); b := f(a); a.redraw(); a.redraw(); c <- b + b')
    assert capsys.readouterr().out == "f\nf\n"


@pytest.mark.parametrize("items", ["priors", "[dnNormal(0, 2), dnNormal(m, 1)]"])
def test_a_distribution_that_a_loop_gives_follows_its_parameters(items):
    setup = f"m ~ dnNormal(0, 1); priors = [dnNormal(0, 2), dnNormal(m, 1)]; for (d in {items}) y ~ d"
    assert value("y.lnProbability()", f"{setup}; y.clamp(9); m.setValue(9)") == pytest.approx(-0.9189385)


def test_an_element_of_a_table_keeps_its_type_in_a_definition():
    script = """rates <- [[0, 0.3], [2.5]]
    counts <- [[1, 2], [3, 4]]
    flags <- [[TRUE], [FALSE]]
    s ~ dnExponential(1)
    a := s * rates[2][1]
    b := counts[2][1]
    c := flags[2][1]
    types <- [type(a), type(b), type(c)]"""
    assert run(script)["types"] == ["RealPos", "Natural", "Bool"]
