"""Tuning reaches its target, and the moves that learn do."""

import re

import numpy as np
import pytest
from rev import effective_size, read_trace, run

NORMAL, GAMMA = "x ~ dnNormal(3, 0.05)", "x ~ dnGamma(400, 1)"
VECTOR = "for (i in 1:4) x[i] ~ dnGamma(400, 400)"
SIMPLEX = "x ~ dnDirichlet([100, 200, 300])"
RIDGE = "x ~ dnNormal(0, 10)\ny ~ dnNormal(x, 0.5)"


@pytest.fixture
def summary(capsys):
    """The acceptance rate and step size of a move, after burn-in and a run."""

    def measure(model, move, then="", burn_in=20_000):
        run(
            f"{model}\nm = {move}\n{then}\nchain = mcmc(model(x), VectorMonitors(), [m])\n"
            f"chain.burnin({burn_in}, 200)\nchain.run(10000)\nchain.operatorSummary()"
        )
        rate, step = re.search(r"(\S+) \| \w+ = (\S+)", capsys.readouterr().out).groups()
        return float(rate), float(step)

    return measure


@pytest.mark.parametrize("target", [0.25, 0.6])
@pytest.mark.parametrize(
    ("model", "move", "initial", "grows"),
    [
        (NORMAL, "mvSlide(x, delta=", 5, False),
        (NORMAL, "mvSlide(x, delta=", 0.001, True),
        (NORMAL, "mvSlideBactrian(x, sigma=", 5, False),
        (GAMMA, "mvScale(x, lambda=", 5, False),
        (GAMMA, "mvScaleBactrian(x, lambda=", 0.001, True),
        (GAMMA, "mvRandomDive(x, delta=", 0.5, True),
        ("x ~ dnBeta(200, 300)", "mvBetaProbability(x, delta=", 2, True),
        ("x ~ dnPoisson(400)", "mvRandomGeometricWalk(x, alpha=", 0.9, False),
        (SIMPLEX, "mvBetaSimplex(x, alpha=", 1, True),
        (SIMPLEX, "mvDirichletSimplex(x, alpha=", 100_000, False),
        ("x ~ dnLKJ(200, 3)", "mvCorrelationMatrixRandomWalk(x, sigma=", 1, False),
        ("x ~ dnLKJ(200, 3)", "mvCorrelationMatrixSingleElementBeta(x, alpha=", 1, True),
        (VECTOR, "mvVectorScale(x, lambda=", 5, False),
        (VECTOR, "mvVectorSlide(x, delta=", 5, False),
        (VECTOR, "mvShrinkExpand(x, lambda=", 0.01, True),
    ],
)
def test_tuning_reaches_its_target(summary, model, move, initial, grows, target):
    rate, step = summary(model, f"{move}{initial}, tuneTarget={target})")
    assert rate == pytest.approx(target, abs=0.08)
    assert (step > initial) == grows


@pytest.mark.parametrize("move", ["mvScale(x, 5", "mvSlice(x, 5", "mvMirror(x, sigma=5"])
def test_an_untuned_move_keeps_its_step(summary, move):
    assert summary(GAMMA, f"{move}, tune=FALSE)")[1] == 5


def test_a_mirror_that_only_adapts_keeps_its_step(summary):
    assert summary(GAMMA, "mvMirror(x, sigma=5, adaptOnly=TRUE)")[1] == 5
    assert summary(GAMMA, "mvMirror(x, sigma=5)")[1] < 5


def test_the_window_of_an_ellipse_narrows_only_if_tuned(summary):
    model = "x ~ dnNormal(0, 1)\ny ~ dnNormal(x, 0.001)\ny.clamp(0.5)"
    assert summary(model, "mvEllipticalSliceSamplingSimple([x], 6, FALSE)") == (1, 6)
    assert summary(model, "mvEllipticalSliceSamplingSimple([x], 6)")[1] < 0.5


@pytest.mark.parametrize("window", [1e-4, 1e3])
def test_the_slice_window_finds_the_scale(summary, window):
    rate, step = summary(NORMAL, f"mvSlice(x, window={window})")
    assert rate == 1
    assert 0.05 < step < 0.4


def test_a_mirror_uses_its_guess_until_it_has_learnt(summary):
    model = "x ~ dnNormal(50, 1)"
    assert summary(model, "mvMirror(x, mu0=50, waitBeforeUsing=100000, tune=FALSE)")[0] > 0.6
    assert summary(model, "mvMirror(x, waitBeforeUsing=100000, tune=FALSE)")[0] == 0
    assert summary(model, "mvMirror(x, tune=FALSE)")[0] > 0.6


def test_avmvn_reaches_its_own_target(summary):
    assert summary(RIDGE, "mvAVMVN()", "m.addVariable(x); m.addVariable(y)")[0] == pytest.approx(0.234, abs=0.06)


def ridge_ess(arguments):
    run(
        f"{RIDGE}\nm = mvAVMVN({arguments})\nm.addVariable([x, y])\n"
        'chain = mcmc(model(x), [mnFile(x, filename="t.log", printgen=5)], [m])\n'
        "chain.burnin(20000, 200)\nchain.run(40000)"
    )
    return effective_size(read_trace("t.log")["x"])


@pytest.mark.parametrize(
    "arguments",
    ["epsilon=1", "maxUpdates=0", "waitBeforeUsing=99999", "waitBeforeLearning=99999, waitBeforeUsing=99999"],
)
def test_avmvn_follows_a_ridge_only_by_learning_it(arguments):
    assert ridge_ess("") > 10 * ridge_ess(arguments)


def test_avmvn_starts_with_the_variance_that_it_is_given():
    run(
        "x ~ dnIID(4, dnNormal(0, 1e6))\nx.setValue(rep(0.0, 4))\nm = mvAVMVN(sigmaSquared=36)\nm.addVariable(x)\n"
        'mcmc(model(x), [mnFile(x, filename="t.log", printgen=1)], [m]).run(2000)'
    )
    assert np.diff(read_trace("t.log")["x[1]"]).std() == pytest.approx(3, rel=0.1)
