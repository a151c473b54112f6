"""Moves on random fields, with data, against posteriors in closed form or by quadrature."""

import numpy as np
import pytest
from rev import error, read_trace, run, z_score
from scipy import stats

GRID = np.exp(np.linspace(-12, 12, 601))
PRIOR = stats.halfcauchy.pdf(GRID) * GRID  # the mass of each point, in proportion


def sample(model, moves, options=""):
    run(f'{model}\nmcmc(model(x), [mnModel(filename="t.log", printgen=4)], [{moves}]{options}).run(40000)')
    return {name: column[200:] for name, column in read_trace("t.log").items()}


@pytest.mark.parametrize(("prior_heat", "heat"), [(1, 1), (1, 0.3), (0.5, 1)])
def test_an_ellipse_samples_a_conjugate_random_walk(prior_heat, heat):
    trace = sample(
        "for (i in 1:3) x[i] ~ dnNormal(0.5, i)\n"
        "f := fnassembleContinuousMRF(0, x, initialValueIsLogScale=TRUE, order=1)\n"
        "for (i in 1:3) {\ny[i] ~ dnNormal(ln(f[i + 1]), 0.7)\ny[i].clamp(i * i - 2)\n}",
        "mvEllipticalSliceSamplingSimple(x, weight=3)",
        f", priorHeat={prior_heat}, likelihoodHeat={heat}",
    )
    design, prior = np.tril(np.ones((3, 3))), np.diag(prior_heat / np.array([1, 4, 9]))
    covariance = np.linalg.inv(prior + heat / 0.49 * design.T @ design)
    means = covariance @ (prior @ np.full(3, 0.5) + heat / 0.49 * design.T @ [-1, 2, 7])
    for i in range(3):
        assert abs(z_score(trace[f"x[{i + 1}]"], means[i])) < 4
        assert abs(z_score((trace[f"x[{i + 1}]"] - means[i]) ** 2, covariance[i, i])) < 4


OBSERVED = np.array([0.05, -3, 0.4])
CLAMPED = "g ~ dnHalfCauchy(0, 1)\nobserved <- [0.05, -3, 0.4]\nfor (i in 1:3) {{\n{}\nx[i].clamp(observed[i])\n}}"
GAUSSIAN = CLAMPED.format("x[i] ~ dnNormal(0, 0.5 * g)")
HORSESHOE = CLAMPED.format("l[i] ~ dnHalfCauchy(0, 1)\nx[i] ~ dnNormal(0, 0.5 * g * l[i])")


@pytest.mark.parametrize("heat", [1, 0.4])
@pytest.mark.parametrize("another_child", [False, True])
def test_the_global_scale_follows_everything_that_depends_on_it(heat, another_child):
    model = GAUSSIAN + "\nn ~ dnPoisson(g)\nn.clamp(1)" * another_child
    likelihood = stats.norm.pdf(OBSERVED[:, None], 0, 0.5 * GRID).prod(0) * stats.poisson.pmf(1, GRID) ** another_child
    trace = sample(model, "mvGMRFHyperpriorGibbs(g, x, 0.5)", f", likelihoodHeat={heat}")
    assert abs(z_score(np.log(trace["g"]), np.average(np.log(GRID), weights=PRIOR * likelihood**heat))) < 4


def test_a_horseshoe_finds_its_scales_and_is_always_accepted(capsys):
    trace = sample(HORSESHOE, "mvHSRFHyperpriorsGibbs(g, l, x, 0.5, propGlobalOnly=0.3)")
    joint = stats.norm.pdf(OBSERVED[:, None, None], 0, 0.5 * np.outer(GRID, GRID)) * PRIOR  # by i, g and l[i]
    of_global = PRIOR * joint.sum(2).prod(0)
    assert abs(z_score(np.log(trace["g"]), np.average(np.log(GRID), weights=of_global))) < 4
    for i in range(3):
        weights = (PRIOR * np.delete(joint.sum(2), i, 0).prod(0)) @ joint[i]
        assert abs(z_score(np.log(trace[f"l[{i + 1}]"]), np.average(np.log(GRID), weights=weights))) < 4
    run(
        f"{HORSESHOE}\nc = mcmc(model(g), VectorMonitors(), [mvHSRFHyperpriorsGibbs(g, l, x, 0.5)])\n"
        "c.run(2000)\nc.operatorSummary()"
    )
    assert " 1.0000" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "move", "words"),
    [
        (HORSESHOE, "mvHSRFHyperpriorsGibbs(g, l, x, 0.4)", "sd of 'x[1]' to be zeta times the global scale times"),
        (HORSESHOE, "mvHSRFHyperpriorsGibbs(g, [l[1], l[2]], x, 0.5)", "3 normals and 2 local scales"),
        (HORSESHOE, "mvGMRFHyperpriorGibbs(g, x, 0.5)", "sd of 'x[1]'"),
        (GAUSSIAN, "mvGMRFHyperpriorGibbs(g, x, 0.5, order=2)", "sqrt(0.5)"),
        (GAUSSIAN, "mvGMRFHyperpriorGibbs(g, x, 0.5, order=3)", "1 or 2"),
        (GAUSSIAN, "mvGMRFHyperpriorGibbs(g, observed, 0.5)", "made with ~"),
        (GAUSSIAN, "mvGMRFUnevenGridHyperpriorGibbs(g, x, [1.0], 0.5)", "1 grid intervals"),
        (GAUSSIAN.replace("Cauchy(0, 1)", "Cauchy(0, 2)"), "mvGMRFHyperpriorGibbs(g, x, 0.5)", "dnHalfCauchy(0, 1)"),
        ("g ~ dnNormal(0, 1); h ~ dnNormal(g, 1)", "mvEllipticalSliceSamplingSimple([g, h])", "depend on 'g'"),
        ("g ~ dnLaplace(0, 1)", "mvEllipticalSliceSamplingSimple([g])", "dnNormal"),
        ("g ~ dnNormal(0, 1, min=0)", "mvEllipticalSliceSamplingSimple([g])", "without bounds"),
        ("g ~ dnNormal(0, 1)", "mvEllipticalSliceSamplingSimple([g], window=7)", "at most 2 pi"),
    ],
)
def test_a_move_on_the_wrong_model_is_refused(model, move, words):
    assert words in error(f"{model}\nmcmc(model(g), VectorMonitors(), [{move}])")
