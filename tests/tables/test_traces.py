"""Reading logs, their summaries, and the Savage-Dickey ratio."""

import math
from pathlib import Path

import numpy as np
import pytest
from rev import error, run, value
from scipy import signal, stats

from revpy.formats import traces
from revpy.formats.trace_summaries import summarize_files
from revpy.phylo.trace_statistics import effective_size, split_r_hat, summarize

COUNT = 200
LOG = "Iteration\tmu\tsigma\n" + "".join(f"{10 * i}\t{i / 4}\t-{i}.5\n" for i in range(COUNT))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(traces, "_BLOCK_LETTERS", 300)


def read(text, arguments="burnin=0"):
    Path("a.log").write_bytes(text.encode())
    return value(f'readTrace("a.log", {arguments})')


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        "\ufeff" + LOG.replace("\n", "\r\n").rstrip(),
        LOG.replace("\t", ";").replace(".", ","),
        LOG.replace("\t", ",").replace("\n", ",\n,,,\n"),
        LOG.replace("\t", "  "),
        "[ID: 0123456789]\n" + LOG,
        "# BEAST, with its model\n" * 300 + LOG.replace("\n", "\t\n") + "# done\n",
        LOG + "2000\t1",
        LOG + "2000\t1\t-",
        LOG + "2000\t1\t1e-",
    ],
    ids=range(10),
)
def test_every_form_gives_the_same_samples(text):
    found = read(text)
    assert [trace.name for trace in found] == ["Iteration", "mu", "sigma"]
    np.testing.assert_array_equal([found[1].samples, found[2].samples], [np.arange(COUNT) / 4, -np.arange(COUNT) - 0.5])


def test_words_in_a_log():
    found = read("i\tflag\ttree\tx\n0\tTRUE\t(a,b);\t-inf\n1\tfalse\t(b,a);\tNA\n")
    np.testing.assert_array_equal([trace.samples for trace in found[1:]], [[1, 0], [np.nan] * 2, [-np.inf, np.nan]])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (LOG.replace("\t45.0\t", "\t4S\t"), "line 182: the column 'mu' has '4S'"),
        (LOG.replace("\t45.0\t", "\t"), "line 182: this row has 2 cells, not 3"),
        (LOG + LOG, "line 202: the header is repeated"),
        (LOG.partition("\n")[2], "line 1: a trace starts with the names"),
        ("Iteration\tmu\n", "no samples"),
    ],
    ids=range(5),
)
def test_a_fault_is_named(text, named):
    Path("a.log").write_text(text)
    assert named in error('readTrace("a.log")')


def test_burnin_and_thinning():
    assert read(LOG, "burnin=0.1, thinning=4")[1].kept.tolist() == list(range(5, 50))
    setup = 't = readTrace("a.log").getTrace("mu"); t.setBurnin(0.99)'
    assert value("t.getValues()", setup) == [49.5, 49.75]
    assert value("t.getBurnin()", 't = readTrace("a.log"); t[2].setBurnin(1); t = t[2]') == 1
    assert "a.log has 200 samples, so the burn-in cannot be 1,000" in error('readTrace("a.log", burnin=1000)')
    assert "below 1" in error('readTrace("a.log", burnin=1.0)')


@pytest.mark.parametrize("mixed", [False, True])
def test_combined_runs_share_burnin_and_thinning(mixed):
    rows = sorted(((run, step) for run in range(2) for step in range(8)), key=lambda row: row[mixed])
    text = "".join(f"{number}\t{run}\t{100 * run + step}\n" for number, (run, step) in enumerate(rows))
    trace = read("Iteration\tReplicate_ID\tx\n" + text, "burnin=0.25, thinning=2")[2]
    assert [run.tolist() for run in trace.kept_runs] == [[2, 4, 6], [102, 104, 106]]


def test_files_are_summarised_as_runs(capsys):
    for number, shift in enumerate([0, 100], 1):
        Path(f"b_run_{number}.log").write_text("Iteration\tx\n" + "".join(f"{i}\t{i % 5 + shift}\n" for i in range(80)))
    text = summarize_files(["b_run_1.log", "b_run_2.log"], 0.25, pytest.fail)
    title, _, row = text.splitlines()
    assert title == "120 samples from 2 runs, after a burn-in of 40"
    assert row.split()[:3] == ["x", "52", "52"]
    assert float(row.split()[-1]) > 10
    run('readTrace("b.log", nruns=2).summarize()')
    assert capsys.readouterr().out == text


def autoregressive(seed, correlation, count=40_000):
    return signal.lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=count))


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_effective_size_of_known_chains(correlation):
    runs = [autoregressive(seed, correlation) for seed in range(2)]
    assert effective_size(runs) == pytest.approx(80_000 * (1 - correlation) / (1 + correlation), rel=0.1)
    assert split_r_hat(runs) == pytest.approx(1, abs=0.005)


def test_runs_that_disagree_or_drift():
    a, b = autoregressive(1, 0), autoregressive(2, 0) + 2
    assert effective_size([a, b]) < 10
    assert split_r_hat([a, b]) == pytest.approx(math.sqrt(1 + 4 / 3), rel=0.01)
    assert split_r_hat([np.concatenate([a, b])]) == pytest.approx(math.sqrt(3), rel=0.01)


def test_the_interval_is_that_of_highest_density():
    summary = summarize([stats.expon.ppf((np.arange(20_000) + 0.5) / 20_000)])
    assert summary[:4] == pytest.approx([1, math.log(2), 0, math.log(20)], abs=2e-3)


def test_constant_and_infinite_samples():
    assert summarize([np.full(10, 0.1)])[:4] == pytest.approx([0.1] * 4)
    assert math.isnan(summarize([np.array([-np.inf, 1, 2, 3])]).effective_size)


@pytest.mark.parametrize(
    ("posterior", "prior", "density", "at"),
    [
        (stats.norm(0.2, 0.1), "dnNormal(0, 1)", stats.norm.pdf(0), 0),
        (stats.expon(scale=0.2), "dnExponential(2)", 2, 0),
        (stats.beta(8, 4), "dnUniform(0, 1)", 1, 0.5),
        (stats.norm(0.1, 0.15), "dnLKJ(1, 9)", stats.beta(4.5, 4.5).pdf(0.5) / 2, 0),
        (stats.norm(0.1, 0.15), "dnLKJ(3, 4)", stats.beta(4, 4).pdf(0.6) / 2, 0.2),
    ],
)
def test_savage_dickey_against_exact_densities(posterior, prior, density, at):
    samples = posterior.rvs(20_000, random_state=1).tolist()
    found = value(f"savageDickey(x, {prior}, at={at})", x=samples)
    assert found == pytest.approx(posterior.pdf(at) / density, rel=0.06)


def test_savage_dickey_from_samples_of_the_prior():
    x, prior = (stats.expon(scale=scale).rvs(20_000, random_state=2).tolist() for scale in (0.25, 1))
    assert value("savageDickey(x, prior)", x=x, prior=prior) == pytest.approx(4, rel=0.06)


def test_savage_dickey_says_when_samples_cannot_tell(capsys):
    x = stats.norm(5, 0.5).rvs(1000, random_state=3).tolist()
    assert value("savageDickey(x, dnNormal(0, 10))", x=x) < 1e-6
    assert "below about" in capsys.readouterr().err
    assert "exactly 0" in error("savageDickey(x, dnNormal(0, 10))", x=x + [0.0] * 500)
    assert "must be finite and above 0" in error("savageDickey(x, dnUniform(1, 9))", x=x)


@pytest.mark.parametrize(
    "call",
    [
        'readTrace(["a.log", "b.log"])',
        'readTrace(".", thinning=2)',
        'plotTrace(["a.log", "b.log"], "a.png")',
        'plotDensity([readTrace("a.log"), readTrace("b.log")], "a.png")',
        'both <- [readTrace("a.log"), readTrace("b.log", burnin=0)]; both.summarize()',
    ],
)
def test_a_run_that_is_given_twice_is_refused(call):
    for name in "a.log", "b.log":
        Path(name).write_text(LOG)
    assert "hold the same run" in error(call)
