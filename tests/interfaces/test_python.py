import re
from pathlib import Path

import numpy as np
import pytest
from rev import ROOT, command, read_trace

import revpy
from revpy import RevError, Session, rev

ANALYSIS = """
mu ~ dnNormal(0, 10); moves = [mvSlide(mu)]
for (i in 1:observed.size()) {
    b[i] ~ dnNormal(mu, 1); moves.append(mvSlide(b[i])); y[i] ~ dnNormal(b[i], 1); y[i].clamp(observed[i])
}
mcmc(model(mu), [mnModel(filename="t.log")], moves, nruns=2, combine="mixed").run(399)
"""


@pytest.mark.parametrize(
    ("given", "rev_type"),
    [
        (np.arange(3), "Natural[]"),
        (np.array([-1.5, 2]), "Real[]"),
        (np.array([True, False]), "Bool[]"),
        (np.arange(6.0).reshape(2, 3), "MatrixReal"),
        (np.float32(2.5), "RealPos"),
        (["a", "b"], "String[]"),
    ],
)
def test_values_go_to_rev_and_back(given, rev_type):
    session = Session()
    session["x"] = given
    session.run("kind <- type(x); y <- x")
    assert session["kind"] == rev_type
    np.testing.assert_array_equal(session["y"], given)
    if isinstance(given, np.ndarray):
        assert session["y"].dtype == given.dtype


def test_arrays_are_copied_both_ways_and_dependants_follow():
    session, matrix = Session(), np.eye(2)
    session["m"], session["a"] = matrix, 2
    session.run("b := a * m[1][1]")
    matrix[0, 0] = session["m"][0, 0] = 100
    assert session["b"] == 2
    session["a"] = 5
    assert session["b"] == 5


def test_mistakes_are_exceptions_and_q_is_not():
    session = Session()
    with pytest.raises(RevError, match=r"<text>:2:1: error: there is no variable 'y'"):
        session.run("x <- 1\ny")
    session.run("x <- 2; if (x > 1) q(); x <- 3")
    assert session["x"] == 2
    with pytest.raises(TypeError, match="dict"):
        session["d"] = {}


def test_builtins_are_functions_and_objects_have_their_methods():
    (tree,) = rev.readTrees(text="((A:1,B:1):2,C:3);")
    assert tree.rootAge() == 3
    assert tree.names() == ["C", "B", "A"]
    tree.rescale(2)
    assert tree.rootAge() == 6
    assert rev.dexponential(1.0, lambda_=2) == pytest.approx(np.log(2) - 2)
    np.testing.assert_allclose(np.array(rev.fnJC(2)), [[-1, 1], [1, -1]])
    assert "shape: RealPos" in rev.dnGamma.__doc__
    with pytest.raises(AttributeError, match="readTrees"):
        _ = rev.readTress


def test_traces_go_to_pandas_arviz_and_the_summary_command():
    import arviz

    session = Session(seed=1)
    session["observed"] = np.array([1.0, 5.0])
    session.run(ANALYSIS)
    second = read_trace("t_run_2.log")
    for paths in [Path("t.log")], ["t_run_1.log", "t_run_2.log"]:
        frame, dataset = revpy.to_pandas(*paths), revpy.to_arviz(*paths, burnin=0.5)
        assert frame.shape == (600, 6)
        np.testing.assert_array_equal(frame.loc[1]["b[2]"], second["b[2]"][100:])
        np.testing.assert_array_equal(dataset["b"].sel(chain=1, b_dim_0=2), second["b[2]"][200:])
        assert arviz.ess(dataset)["b"].shape == (2,)
        row = next(line for line in command("summarize", *paths).stdout.split("\n") if line.startswith("mu"))
        assert float(row.split()[1]) == pytest.approx(frame["mu"].mean(), rel=1e-5)


def test_the_cell_magic(capsys, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell

    monkeypatch.setenv("IPYTHONDIR", "ipython")
    shell = InteractiveShell()
    shell.run_cell("%load_ext revpy\nx = [1, 2, 3]")
    shell.run_cell("%%rev -i x\ny <- 2 * x")
    shell.run_cell("%%rev -o y z\nz <- sum(y); print(z)")
    assert shell.user_ns["y"].tolist() == [2, 4, 6]
    assert shell.user_ns["z"] == 12
    assert not shell.run_cell("%%rev\nprint(w)").success
    shown = capsys.readouterr().out
    assert "12\n<cell>:1:7: error: there is no variable 'w'" in shown
    assert "Traceback" not in shown


def test_the_manual_s_python_runs(capsys):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "interfaces.md").read_text(encoding="utf-8"), re.DOTALL
    )
    scope = {}
    for block in blocks:
        exec(block, scope)
    assert scope["frame"]["mu"].mean() == pytest.approx(14.2 / 3.01, abs=0.05)
    assert scope["fit"].estimates().shape == (59,)
    assert "warning" not in capsys.readouterr().err


def test_a_masked_number_is_missing():
    session = revpy.Session()
    session["x"] = np.ma.array([1, 2], mask=[False, True])
    np.testing.assert_array_equal(session["x"], [1, np.nan])


def test_a_distribution_can_be_passed_back():
    call = revpy.Session().function
    assert call("dIID")([1, 2], 2, call("dnExponential")(1)) == pytest.approx(-3)


def test_a_run_is_not_counted_twice():
    script = 'mcmc(model(x), [mnModel(filename="x.log")], [mvSlide(x)], nruns=2, combine="mixed").run(99)'
    revpy.Session(1).run(f"x ~ dnNormal(0, 1); {script}")
    assert len(revpy.to_pandas("x_run_1.log", "x_run_2.log", burnin=np.int64(10))) == 180
    with pytest.raises(revpy.RevError, match=r"x\.log and x_run_2\.log hold the same run"):
        revpy.to_pandas("x.log", "x_run_2.log")
