import pytest
from rev import error, run, value

from revpy.errors import RevError


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 + 3 * 4", 14),
        ("2 ^ 3 ^ 2", 512),
        ("-2 ^ 2", -4),
        ("2 ^ -1", 0.5),
        ("10 - 4 - 3", 3),
        ("2 * 7 % 4", 6),
        ("1:3 + 1", [2, 3, 4]),
        ("1:0", [1, 0]),
        ("!1 > 2", True),
        ("TRUE || FALSE && FALSE", True),
        ("16 |> sqrt() |> power(2, _)", 16),
        ("+3", 3),
        ("-[1, 2]", [-1, -2]),
        ('"a\\tb\\"c"', 'a\tb"c'),
        ("1 +\n 2", 3),
        ("v(1, # a comment\n\n 2)", [1, 2]),
    ],
)
def test_expression(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(
    "script",
    [
        "if (FALSE) { x <- 1 }\nelse { x <- 2 }",
        "if (FALSE)\n x <- 1\n\nelse\n x <- 2",
        "if (TRUE)\n{\n x <- 2\n}\n",
        "x <- 1; x <- 2;;",
        "x <-\n 2",
        "procedure f()\n{ return 2 }\nx <- f()",
        "x <- 1\r\nx += 1\r\n",
    ],
)
def test_layouts(script):
    assert run(script)["x"] == 2


@pytest.mark.parametrize(
    ("script", "line", "column", "words"),
    [
        ("x <- 1\nfor (i in 1:3) {\nprint(i)\n", 2, 16, "never closed"),
        ("x <- v(1, 2\n+ 3]", 1, 7, "not closed before"),
        ("x <- 1)", 1, 7, "closes nothing"),
        ('x <- 1\ny <- "abc', 2, 6, "string is never closed"),
        ("x <- 'a'", 1, 6, "double quotes"),
        ("x <- v(1 2)", 1, 10, "comma"),
        ("x <- 1 +", 1, 8, "ends in the middle"),
        ("f(1) <- 2", 1, 6, "needs a variable"),
        ("x <- 1\n  y <- x + rtae", 2, 12, "no variable 'rtae'"),
        ("x <- 1\nbreak", 2, 1, "outside any loop"),
        ("return 1", 1, 1, "outside any function"),
        ("function f(x) {\n  return ln(x)\n}\nf(-1)", 2, 10, "RealPos"),
    ],
)
def test_errors_point_at_their_place(script, line, column, words):
    with pytest.raises(RevError) as caught:
        run(script)
    report = caught.value.report().split("\n")
    assert report[0].startswith(f"<text>:{line}:{column}: error:")
    assert words in report[0]
    assert report[1].strip() == script.split("\n")[line - 1].strip()
    assert report[2].index("^") == column + 3


def test_a_syntax_error_shows_before_anything_runs(capsys):
    assert "unexpected" in error("print(1)\nx <- * 2")
    assert capsys.readouterr().out == ""


def test_a_conditional_quit_does_not_end_parsing():
    assert run("if (FALSE)\n q()\nif (FALSE) { q() }\nx <- 1")["x"] == 1


def test_endless_recursion_is_an_error():
    with pytest.raises(RevError, match="nested too deeply"):
        session = run("function f(n) { return f(n + 1) }")
        session.interpreter.options["debug"] = False
        session.run("f(1)")
