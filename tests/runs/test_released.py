"""What revpy 0.1.0 stored. The files in released/ must never be written anew: they stand for those of users."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run

STORED = Path(__file__).with_name("released")
SCALAR = (STORED / "scalar.Rev").read_text()


@pytest.fixture(autouse=True)
def stored_files(in_scratch_folder):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def resuming(name):
    return f'a.initializeFromCheckpoint("out/{name}.state"); a.run(20)'


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.Rev")))
def test_a_run_goes_on(name, capsys):
    session = run(Path(f"{name}.Rev").read_text() + resuming(name))
    for path in session["a"].logs():
        old, new = (STORED / path).read_text().removesuffix("End;\n"), path.read_text().removesuffix("End;\n")
        assert new.startswith(old)
        added = new.removeprefix(old).splitlines()
        assert [row.count("\t") for row in added] == [old.splitlines()[-1].count("\t")] * 4
    report = capsys.readouterr().err
    assert "has the model changed" not in report
    assert ("it lacks mvFossilTipTime" in report) == ("other automatic moves" in report) == (name == "serial")


def check_columns(path, rows):
    trace = read_trace(path)
    assert list(trace)[-9:] == ["b[1]", "b[2]", "b2", "b_mean", "r", "ratio", "s", "x10", "x9"]
    assert len(trace["x9"]) == rows
    assert trace["x9"].max() < 50 < trace["x10"].min()
    assert trace["b2"] == pytest.approx(trace["x9"] + trace["x10"] + (trace["b[1]"] + trace["b[2]"]) / 2, rel=1e-6)
    assert trace["ratio"] == pytest.approx(trace["r"] / trace["s"] + trace["b2"], rel=1e-5)


def test_logs_and_the_report_on_convergence_keep_their_columns():
    vitals = run(f"{SCALAR}{resuming('scalar')}; a.run(5)")["a"].sampler.recordings[-1]
    check_columns("out/scalar_run_2.log", 10)
    check_columns("out/scalar.log", 20)
    trace = read_trace("out/scalar_run_2.log")
    assert np.allclose(vitals.rows("_run_2")[:, 1:].T, [trace[name] for name in vitals.names], rtol=1e-6)


def test_a_lost_log_starts_afresh_with_the_columns_of_the_other_runs():
    Path("out/scalar_run_1.log").unlink()
    run(SCALAR + resuming("scalar"))
    check_columns("out/scalar.log", 13)


APPENDING = SCALAR.replace("mnModel(", "mnModel(append=TRUE, ")


def test_appending_keeps_the_columns_too_and_a_new_log_does_not():
    run(f"{APPENDING}a.run(20)")
    check_columns("out/scalar.log", 20)
    run(f"{SCALAR}a.run(20)")
    assert list(read_trace("out/scalar.log"))[-7:] == ["Q[1][2]", "Q[2][1]", "r", "ratio", "s", "x9", "x10"]


def test_a_log_that_the_checkpoint_does_not_know_is_checked_as_well():
    shutil.copy("out/time.log", "out/other_run_2.log")
    assert "other columns" in error(APPENDING.replace("scalar.log", "other.log") + resuming("scalar"))


def test_a_variable_that_the_script_added_is_not_left_out():
    assert "other columns" in error(SCALAR.replace("mnFile(x9,", "mnFile(x9, r,") + resuming("scalar"))


def test_other_automatic_moves_excuse_no_other_variables():
    script = Path("serial.Rev").read_text().replace("mu=0.1", "mu=m").replace("psi ~", "m ~ dnExponential(1); psi ~")
    assert "does not belong" in error(script + resuming("serial"))


def test_a_density_that_has_been_corrected_since_is_no_reason_to_refuse(capsys):
    run(SCALAR.replace("y.clamp(110)", "y.clamp(110.1)") + resuming("scalar"))
    assert "from revpy 0.1.0, its values had the log likelihood" in capsys.readouterr().err


def test_traces_open_whole():
    session = run('t <- readTrace("out/scalar.log", burnin=0); n <- readTreeTrace("out/time.trees", burnin=0).size()')
    assert (len(session["t"]), session["n"]) == (14, 5)
