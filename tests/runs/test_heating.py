"""Heated chains, stepping stones and calibration, against closed forms."""

import re
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run, z_score
from run_models import results
from scipy import stats

# Two narrow modes, at -10 and 10, that a plain chain never leaves.
TWO_MODES = """
w ~ dnNormal(2, 10); s ~ dnNormal(abs(w), 0.5); s.clamp(10)
monitors = [mnModel(filename="t.log", printgen=10)]; moves = [mvSlide(w, delta=1.5)]
"""
DATA = [1.0, 2.5, 4.0]
STONES = f"""
mu ~ dnNormal(0, 3); d <- {DATA}; for (i in 1:3) {{ y[i] ~ dnNormal(mu, 1); y[i].clamp(d[i]) }}
p = powerPosterior(model(mu), [mvSlide(mu)], [mnModel(filename="out/t.log", printgen=500)], "out/p.out", cats=CATS,
                   alpha=0.3, sampleFreq=2)
p.burnin(500, 50)
"""
EXACT = stats.multivariate_normal(np.zeros(3), 9 + np.eye(3)).logpdf(DATA)


@pytest.mark.parametrize(
    "options",
    [
        "heats=[1.0, 0.1, 0.02, 0.004]",
        'deltaHeat=60, nchains=3, swapMethod="random", swapMode="multiple"',
        'tuneHeat=TRUE, tuneHeatTarget=0.4, swapMethod="both", swapInterval2=15',
    ],
)
def test_heated_chains_weigh_both_modes_rightly(options, capsys):
    run(
        f"""{TWO_MODES}a = mcmcmc(model(w), monitors, moves, {options})
        a.burnin(10000, 100); a.run(60000); a.operatorSummary()"""
    )
    w, spread = read_trace("t.log")["w"], np.hypot(10, 0.5)
    odds = stats.norm(2, spread).pdf(10) / stats.norm(2, spread).pdf(-10)
    assert 0.2 < (w > 0).mean() < 0.8
    assert abs(z_score((w > 0) * 1.0, odds / (1 + odds))) < 4
    assert np.abs(w).std() == pytest.approx(0.5, rel=0.06)
    if "tuneHeat" in options:
        rate = float(re.search(r"\n1, 2 .*\| +([\d.]+)\n", capsys.readouterr().out)[1])
        assert rate == pytest.approx(0.4, abs=0.12)


def test_heats_are_checked():
    assert "falling from 1" in error(f"{TWO_MODES}mcmcmc(model(w), monitors, moves, heats=[0.5, 1.0])")
    assert "each of the 3 chains" in error(f"{TWO_MODES}mcmcmc(model(w), monitors, moves, nchains=3, heats=[1.0, 0.5])")


def test_stepping_stones_and_the_path_match_the_analytic_marginal_likelihood():
    session = run(
        STONES.replace("CATS", "40")
        + """p.run(8000)
        s = steppingStoneSampler("out/p.out", "power", "likelihood")
        t = pathSampler("out/p.out", "power", "likelihood")
        found <- [s.marginal(), t.marginal(), s.stdError(), t.stdError(),
                  s.stdError(bootstrap=TRUE, blockLength=0.02)]"""
    )
    stones, path, stones_error, path_error, bootstrap_error = session["found"]
    assert 0.002 < stones_error < 0.03
    assert abs(stones - EXACT) < 4 * stones_error
    assert abs(path - EXACT) < 4 * path_error + 0.01
    assert bootstrap_error == pytest.approx(stones_error, rel=0.4)


def test_stones_are_the_same_whether_run_together_singly_or_resumed(capsys):
    script = STONES.replace("CATS", "5")
    run(script + "p.run(1000)")
    whole = results()
    run(script + "for (i in 5:1) p.runOneStone(i, 1000); p.summarize()")
    assert results() == whole
    Path("out/p_stone_2.out").unlink()
    Path("out/p_stone_4.out").write_bytes(whole["p_stone_4.out"][:200])
    run(script + "p.run(1000, resume=TRUE)")
    assert results() == whole
    assert "Keeping 3 stones" in capsys.readouterr().err


def test_a_path_that_stops_short_of_the_prior_is_refused():
    Path("p.out").write_text("power\tlikelihood\n1\t-3\n0.5\t-4\n")
    assert "from 0.5 to 1" in error('steppingStoneSampler("p.out", "power", "likelihood")')


@pytest.mark.parametrize(("heat", "verdict"), [(1, "passed"), (0.05, "FAILED"), (8, "FAILED")])
def test_calibration_passes_only_the_true_posterior(heat, verdict, capsys):
    run(
        f"""
        mu ~ dnNormal(0, 3); k ~ dnPoisson(2); y ~ dnNormal(mu + k, 1); y.clamp(0)
        a = mcmc(model(mu), VectorMonitors(), [mvSlide(mu), mvRandomIntegerWalk(k)], likelihoodHeat={heat})
        check = validationAnalysis(a, 100); check.burnin(200, 20); check.run(2000); check.summarize()
        """
    )
    assert f"100 simulations {verdict}" in capsys.readouterr().out
    assert read_trace("output/validation.tsv")["k"].shape == (100,)


@pytest.mark.parametrize("change", [("dnNormal(0, 1)", "dnNormal(0, 2)"), ("clamp(3)", "clamp(4)"), ("=0.2", "=0.3")])
def test_the_stones_of_another_model_are_not_reused(change, capsys):
    script = """
    mu ~ dnNormal(0, 1); y ~ dnNormal(mu, 1); y.clamp(3)
    p = powerPosterior(model(mu), [mvSlide(mu)], VectorMonitors(), "p.out", cats=4, alpha=0.2, sampleFreq=5)
    """
    run(script + "p.run(50)")
    assert "was not run with this model" in error(script.replace(*change) + "p.summarize()")
    run(script.replace(*change) + "p.run(50, resume=TRUE)")
    assert ("Keeping 2 stones" if "=0.2" in change else "Moved the earlier p_stone_1") in capsys.readouterr().err
