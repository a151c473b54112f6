"""What happens to earlier results, and what a run says about its own."""

import re
from pathlib import Path

import pytest
from rev import error, read_trace, run
from run_models import NORMAL, results

ANALYSIS = NORMAL + 'a = mcmc(model(mu), monitors, moves, nruns=2, combine="sequential")\n'


def test_earlier_results_are_moved_aside_and_the_last_copy_is_kept(capsys):
    for seed in 1, 2:
        run(ANALYSIS + "a.run(30); a.run(30)", seed)
        assert ("Moved the earlier" in capsys.readouterr().err) == (seed == 2)
    second = results()
    run(ANALYSIS + "a.burnin(10, 5)", seed=3)
    assert results() == second
    run(ANALYSIS + "a.run(30)", seed=3)
    assert results("out/.previous") == second != results()
    run(f'setOption("keepPrevious", "false")\n{ANALYSIS}a.run(9)')
    assert results("out/.previous") == second
    assert len(read_trace("out/t_run_1.log")["mu"]) == 4


def test_an_appending_monitor_keeps_its_file():
    script = NORMAL + 'mcmc(model(mu), [mnModel(filename="t.log", append=TRUE)], moves).run(4)'
    run(script)
    run(script)
    assert len(read_trace("t.log")["mu"]) == 10


@pytest.mark.parametrize("call", ["a.burnin(1e15, 10)", "a.run(1e15)"])
def test_a_file_that_cannot_be_written_is_found_before_sampling(call):
    Path("out").write_text("a file where the folder should be")
    assert "cannot write 'out/t_run_1.log'" in error(ANALYSIS + call)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that acts as a full disk")
def test_a_full_disk_is_a_clear_error():
    assert "No space left" in error(NORMAL + 'mcmc(model(mu), [mnModel(filename="/dev/full")], moves).run(1e15)')


def test_the_checkpoint_cannot_replace_a_log():
    assert "would overwrite the log" in error(ANALYSIS + 'a.run(5, checkpointFile="out/../out/t.log")')


def test_the_report_agrees_with_the_files(capsys):
    run(ANALYSIS + 'a.burnin(500, 20); a.run(30000); readTrace("out/t.log", nruns=2).summarize()')
    output = capsys.readouterr()
    size, name = re.search(r"lowest effective sample size (\d+) \((.*)\)", output.err).groups()
    rows = {line.split()[0]: line.split() for line in output.out.split("\n")[2:-1]}
    assert rows[name][-2] == size
    assert int(size) == min(int(row[-2]) for row in rows.values())
    assert "Wrote out/t_run_1.log" in output.err
    assert "warning" not in output.err


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("mcmc(model(mu), monitors, [mvSlide(mu, delta=0.01), block]).run(3000)", "lowest effective sample size"),
        ("mcmc(model(mu), monitors, moves).run(30)", "11 samples are too few"),
        (
            "w ~ dnNormal(0, 30); s ~ dnNormal(abs(w), 0.1); s.clamp(20)\n"
            'mcmc(model(w), [mnModel(filename="w.log")], [mvSlide(w, delta=0.5)], nruns=6).run(9000)',
            "highest R-hat",
        ),
        (
            "s ~ dnExponential(1); s.setValue(0); w ~ dnNormal(s, 1); o ~ dnNormal(w, 1); o.clamp(1)\n"
            'mcmc(model(w), [mnModel(filename="w.log")], [mvSlide(w, delta=3), mvScale(s)]).run(9000)',
            "s never changed",
        ),
    ],
    ids=["slow", "short", "two modes", "scaled from zero"],
)
def test_a_chain_that_has_not_converged_gets_a_warning(script, words, capsys):
    run(NORMAL + script)
    assert words in capsys.readouterr().err.partition("warning: ")[2]
