from pathlib import Path

import pytest
from rev import command
from scipy import stats

SCRIPT = """\
write("2.5", filename="notes.txt", append=TRUE)
write("d <- 3", filename="made/part.Rev"); source("made/part.Rev")
system("touch touched")
mu ~ dnNormal(0, 2); mu.setValue(1); sd ~ dnExponential(1); sd.setValue(0.5)
for (i in 1:2) { y[i] ~ dnNormal(mu, sd); y[i].clamp(d) }
m = mcmc(model(mu), [mnModel(filename="out/t.log")], [mvSlide(mu)], nruns=2, combine="mixed")
m.burnin(1e12, 100); m.run(1e12)
trace = readTrace("out/t.log")
print(meen(trace[2].getValues()))
"""


def test_check_reports_without_sampling_or_writing():
    Path("s.Rev").write_text(SCRIPT)
    Path("notes.txt").write_text("1.5")
    done = command("check", "s.Rev")
    assert done.returncode == 0
    assert sorted(path.name for path in Path().iterdir()) == ["notes.txt", "s.Rev"]
    assert Path("notes.txt").read_text() == "1.5"
    table = {
        line.rsplit(None, 1)[0].strip(): float(line.split()[-1]) for line in done.stdout.split("\n") if line[:2] == "  "
    }
    assert table["mu ~ dnNormal"] == pytest.approx(stats.norm(0, 2).logpdf(1), rel=1e-5)
    assert table["Likelihood"] == pytest.approx(2 * stats.norm(1, 0.5).logpdf(3), rel=1e-5)
    assert table["Posterior"] == pytest.approx(table["Prior"] + table["Likelihood"], rel=1e-5)
    assert "no move changes sd = 0.5" in done.stderr
    assert "s.Rev:9:7: warning: there is no function 'meen'; did you mean 'mean'?" in done.stderr
    assert "as far as s.Rev:8" in done.stdout
    assert "2 warnings" in done.stdout


def test_an_error_fails_the_check():
    Path("s.Rev").write_text("x ~ dnNormal(0, -1)")
    done = command("check", "s.Rev")
    assert done.returncode == 1
    assert "s.Rev:1:5: error" in done.stderr
