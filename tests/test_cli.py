import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rev import ROOT, command, read_trace

from revpy import __version__


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        (["-e", "print(1)", "-e", "print(2)"], 0, "1\n2\n"),
        (["-e", "print(1); q(); print(2)"], 0, "1\n"),
        (["-e", "print(1); x; print(2)"], 1, "1\n"),
        (["-c", "-e", "print(1); x; print(2)"], 0, "1\n2\n"),
        (["-o", "outputPrecision=3", "-e", "print(1 / 3)"], 0, "0.333\n"),
        (["-o", "precision=3", "-e", "1"], 1, ""),
        (["-e", "print(type(args), args)", "1", "2.5"], 0, "RealPos[]\t1,2.5\n"),
        (["absent.Rev"], 1, ""),
        (["--nonsense"], 1, ""),
        (["--version"], 0, f"revpy {__version__}\n"),
    ],
)
def test_status_and_output(arguments, status, output):
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (status, output)
    assert "Traceback" not in done.stderr


def test_everything_after_the_script_is_its_arguments():
    Path("s.Rev").write_text("print(type(args), args)\nq()\nThis is not Rev: $%")
    assert command("s.Rev", "1", "2").stdout == "Natural[]\t1,2\n"
    assert command("s.Rev", "-s", "a").stdout == "String[]\t-s,a\n"


def test_standard_input_survives_errors():
    done = command(input="x <- 1\nfor (i in 1:2) {\n x += i\n}\nprint(y)\nprint(x)\n")
    assert (done.returncode, done.stdout) == (0, "4\n")
    assert "<stdin>:5:7: error" in done.stderr


def test_the_seed_option():
    draws = [command("-s", seed, "-e", "print(runif(3, 0, 1))").stdout for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


def test_plain_scripts_load_no_heavy_library():
    script = "x ~ dnNormal(0, 1); print(x.lnProbability(), 1 / 0, ln(0), mean([1, 2] * 2))"
    code = f"import sys; from revpy.cli import main; main(['-e', '{script}']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "revpy.builtins.core.maths" in loaded
    assert not {"numba", "scipy", "networkx"} & set(loaded)


@pytest.mark.parametrize("definition", ["2 * x", "slow(x)"], ids=["compiled", "callback"])
def test_ctrl_c_leaves_whole_files(definition):
    Path("s.Rev").write_text(
        f"""
        function slow(x) {{ if (x > 0) return x else return 0.0 }}
        x ~ dnNormal(0, 1); m := {definition}; y ~ dnNormal(m, 1); y.clamp(1)
        mcmc(model(x), [mnModel(filename="t.log", printgen=50)], [mvSlide(x)], nruns=2, combine="mixed").run(1e12)
        """
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "revpy", "s.Rev"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a test runner may ignore it
    )
    try:
        log, deadline = Path("t_run_2.log"), time.monotonic() + 200
        while not (log.exists() and log.stat().st_size > 1000) and process.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 130
    assert "Stopped after generation" in errors
    runs = [read_trace(f"t_run_{run}.log")["Iteration"] for run in (1, 2)]
    assert all(list(rows) == list(range(0, 50 * len(rows), 50)) for rows in runs)
    assert len(read_trace("t.log")["x"]) == sum(map(len, runs))


@pytest.mark.parametrize("script", sorted((ROOT / "scripts").glob("*.Rev")), ids=lambda path: path.name)
def test_examples_run_and_converge(script):
    done = command("-s", 1, script)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    assert done.stdout
