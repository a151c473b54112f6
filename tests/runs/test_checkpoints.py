import json
import random
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from rev import error, read_trace, run
from run_models import NORMAL, results

ANALYSES = {
    "one run": "a = mcmc(model(mu), monitors, moves)",
    "two runs": 'a = mcmc(model(mu), monitors, moves, nruns=2, combine="mixed")',
    "heated": 'a = mcmcmc(model(mu), monitors, moves, nchains=3, tuneHeat=TRUE, swapMethod="both", swapInterval2=7)',
}
SAVING = 'tuningInterval=40, checkpointFile="out/t.state"'
RESUME = 'a.initializeFromCheckpoint("out/t.state")'


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_a_resumed_run_writes_what_an_unbroken_one_does(analysis, capsys):
    run(f"{NORMAL}{analysis}; a.burnin(100, 20); a.run(1500, tuningInterval=40)")
    unbroken, report = results(), capsys.readouterr().err
    run(f"{NORMAL}{analysis}; a.burnin(100, 20); a.run(503, {SAVING}); a.run(200)")
    capsys.readouterr()
    run(f"{NORMAL}{analysis}; {RESUME}; a.run(997, {SAVING})", seed=2)
    assert results() == unbroken
    statistics = [line for line in report.split("\n") if line.startswith("  lowest")]
    assert len(statistics) == 1
    assert statistics[0] in capsys.readouterr().err  # the report covers the whole run


def restartable(generations):
    Path("s.Rev").write_text(
        f"""{NORMAL}{ANALYSES["two runs"]}
        if (fileExists("out/t.state")) {RESUME} else a.burnin(100, 20)
        print("ready")
        a.run(rules=srMaxIteration({generations}), checkpointInterval=500, {SAVING})"""
    )


def launch():
    process = subprocess.Popen(
        [sys.executable, "-u", "-m", "revpy", "-s", "1", "s.Rev"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("kills", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_a_run_that_is_killed_at_random_moments_ends_with_the_same_files(kills):
    generations, pauses = 100_000 * kills, random.Random(1)
    restartable(generations)
    launch().communicate()
    unbroken = results()
    shutil.rmtree("out")
    for _ in range(kills):
        process = launch()
        time.sleep(pauses.uniform(0, 0.08))
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    launch().communicate()
    assert results() == unbroken
    assert read_trace("out/t_run_2.log")["Iteration"][-1] == generations // 3 * 3


def test_sigterm_saves_the_state_and_the_same_call_completes_the_run():
    call = f"a.run(400000, {SAVING})"
    run(f"{NORMAL}{ANALYSES['one run']}; {call}")
    unbroken = results()
    shutil.rmtree("out")
    Path("s.Rev").write_text(f'{NORMAL}{ANALYSES["one run"]}; print("ready"); {call}')
    process = launch()
    while not Path("out/t.log").exists():
        time.sleep(0.002)
    process.terminate()
    assert "The checkpoint is in out/t.state" in process.communicate()[1]
    assert process.returncode == 143
    assert results() != unbroken
    run(f"{NORMAL}{ANALYSES['one run']}; {RESUME}; {call}")
    assert results() == unbroken


def flip_a_byte():
    data = bytearray(Path("out/t.state").read_bytes())
    data[len(data) // 2] ^= 1
    Path("out/t.state").write_bytes(data)


def from_the_future():
    with zipfile.ZipFile("out/t.state", "w") as archive:
        archive.writestr("checkpoint.json", json.dumps({"format": 99}))
        archive.writestr("numbers.bin", b"")


@pytest.mark.parametrize(
    ("old", "new", "damage", "words"),
    [
        ("mu ~ dnNormal(0, 1)", "mu ~ dnCauchy(0, 1)", None, "mu ~ dnNormal where this analysis has mu ~ dnCauchy"),
        ("y.clamp(3)", "y.clamp(3.01)", None, "the data or a constant must have changed"),
        ("mvSlide(mu, delta=20)", "mvSlideBactrian(mu)", None, "mvSlide(mu, weight=1) where"),
        ("moves)", "moves, nruns=2)", None, "1 run(s)"),
        ("", "", flip_a_byte, "is damaged"),
        ("", "", lambda: Path("out/t.state").write_bytes(Path("out/t.state").read_bytes()[:-30]), "is damaged"),
        ("", "", lambda: Path("out/t.state").write_text("mu\n1.5\n"), "not a revpy checkpoint"),
        ("", "", from_the_future, "format 99"),
        ("", "", lambda: Path("out/t.state").unlink(), "no checkpoint"),
        ("", "", lambda: Path("out/mu.log").write_text("other results\n" * 999), "'out/mu.log' is not the one"),
    ],
)
def test_a_wrong_checkpoint_is_refused_by_name_and_no_log_is_touched(old, new, damage, words):
    script = NORMAL + ANALYSES["one run"]
    run(f"{script}; a.run(300, {SAVING}); a.run(100)")
    if damage:
        damage()
    before = results()
    message = error(f"{script.replace(old, new)}; {RESUME}; a.run(100)")
    assert "'out/t.state'" in message
    assert words in message
    assert results() == before


def test_samples_past_the_checkpoint_are_not_lost():
    script = NORMAL + ANALYSES["one run"]
    run(f"{script}; a.run(300, {SAVING}); a.run(900)")
    longer = results()
    run(f"{script}; {RESUME}; a.run(3)")
    assert results("out/.previous") == longer


def test_format_1_still_opens():
    """The stored file must never be written anew: it stands for what users have on their disks."""
    Path("out").mkdir()
    shutil.copy(Path(__file__).with_name("format_1.state"), "out/t.state")
    run(f"{NORMAL}{ANALYSES['heated']}; {RESUME}; a.run(3)")
    trace = read_trace("out/t.log")
    assert trace["Iteration"].tolist() == [300, 303]
    assert trace["mu"][0] == 2.000375


def test_a_log_is_not_continued_with_other_columns():
    run(f"{NORMAL}{ANALYSES['one run']}; a.run(50, {SAVING})")
    before, changed = results(), NORMAL.replace("mnFile(mu,", "mnFile(z,")
    assert "other columns" in error(f"{changed}{ANALYSES['one run']}; {RESUME}; a.run(50)")
    assert results() == before


def test_the_combined_log_is_kept_if_a_run_has_lost_its_own():
    run(f"{NORMAL}{ANALYSES['two runs']}; a.run(50, {SAVING})")
    combined = results()["t.log"]
    Path("out/t_run_2.log").unlink()
    run(f"{NORMAL}{ANALYSES['two runs']}; {RESUME}; a.run(50)")
    assert Path("out/.previous/t.log").read_bytes() == combined
