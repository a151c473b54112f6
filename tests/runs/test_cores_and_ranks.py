"""A seed gives the same files wherever the chains run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rev import run
from run_models import NORMAL, results

SCRIPT = f"""{NORMAL}
write("once", filename="out/note.out", append=TRUE)
a = mcmcmc(model(mu), monitors, moves, nruns=2, nchains=3, tuneHeat=TRUE, combine="mixed")
a.burnin(200, 20); a.run(300, checkpointFile="out/t.state", checkpointInterval=100)
a.initializeFromCheckpoint("out/t.state"); a.run(rules=[srMinESS(20, "out/t.log", 200)]); a.operatorSummary()
p = powerPosterior(model(mu), moves, [mnModel(filename="out/s.log")], "out/p.out", cats=5, sampleFreq=5); p.run(200)
print(steppingStoneSampler("out/p.out", "power", "likelihood").marginal())
check = validationAnalysis(a, 4); check.run(50); check.summarize()
"""
LAUNCHER = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
needs_mpi = pytest.mark.skipif(LAUNCHER is None, reason="needs an MPI launcher")


def on_ranks(count, script):
    Path("s.Rev").write_text(script)
    line = [LAUNCHER, "-n", str(count), sys.executable, "-m", "revpy", "-s", "1", "s.Rev"]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, stdin=subprocess.DEVNULL)


@pytest.fixture
def on_one_core(capsys):
    run(f'setOption("cores", 1)\n{SCRIPT}')
    expected = results(), capsys.readouterr().out
    shutil.rmtree("out")
    return expected


def test_any_number_of_cores(on_one_core, capsys):
    run(f'setOption("cores", 3)\n{SCRIPT}')
    assert (results(), capsys.readouterr().out) == on_one_core


@needs_mpi
def test_any_number_of_ranks(on_one_core):
    done = on_ranks(2, SCRIPT)
    assert done.returncode == 0, done.stderr
    assert (results(), done.stdout) == on_one_core


@needs_mpi
def test_an_error_in_the_chain_of_one_rank_ends_all():
    done = on_ranks(
        2,
        """
        function f(x) { if (x > 0) return x else if (x > -100) return undefined else return x }
        x ~ dnNormal(0, 1); x.setValue(-1e9); y ~ dnNormal(f(x), 1); y.clamp(0)
        mcmcmc(model(x), VectorMonitors(), [mvSlide(x, delta=1e-3)], nchains=2, heats=[1.0, 1e-30], swapInterval=1e9)
        """.replace("1e-3)", "1e6)").rstrip()
        + ".run(1e9)",
    )
    assert done.returncode != 0
    assert done.stderr.count("no variable 'undefined'") == 1
