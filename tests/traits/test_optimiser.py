"""HillClimber, against maxima that are known in closed form."""

import numpy as np
import pytest
from rev import error, read_trace, run
from scipy import stats

from revpy.phylo.gaussian import independent_contrasts

DATA = np.array([1.2, -0.4, 3.1, 0.7, 2.2])
NORMAL = "for (i in 1:5) { y[i] ~ dnNormal(mu, sd); y[i].clamp(data[i]) }"


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
def test_maximum_likelihood_in_any_units(unit):
    data = unit * (DATA + 100)
    session = run(
        f"""
        mu ~ dnNormal(0, 1); sd ~ dnExponential(1); {NORMAL}; variance := sd^2
        h = HillClimber(model(mu), maximize="likelihood"); h.run()
        found <- [h.variable("mu"), h.variable("sd"), h.variable("variance"), h.logLik(), h.df(), h.AIC()]
        """,
        data=data.tolist(),
    )
    top = stats.norm.logpdf(data, data.mean(), data.std()).sum()
    assert session["found"] == pytest.approx([data.mean(), data.std(), data.var(), top, 2, 4 - 2 * top], rel=1e-5)
    assert session["h"].maximum.notes == ()


@pytest.mark.parametrize("schedule", ["random", "sequential", "single"])
def test_the_posterior_mode_has_no_jacobian(schedule):
    session = run(
        f"""
        rate ~ dnGamma(3, 2); count ~ dnPoisson(rate); count.clamp(7)
        shares ~ dnDirichlet([2, 3, 5]); p ~ dnBeta(4, 2); fixed ~ dnNormal(0, 1)
        moves = [mvScale(rate), mvBetaSimplex(shares), mvSlide(p)]
        h = HillClimber(model(rate, shares, p, fixed), [mnModel(filename="t.log")], moves, "{schedule}")
        h.run(); h.run()
        found <- h.variable("shares"); kept <- h.variable("fixed") == fixed; top <- h.logPosterior()
        """
    )
    trace = read_trace("t.log")
    assert np.r_[trace["rate"], trace["p"], trace["Posterior"]] == pytest.approx([3, 0.75, session["top"]], rel=1e-5)
    assert session["found"] == pytest.approx(np.array([1, 2, 4]) / 7, rel=1e-5)
    assert session["kept"]


@pytest.mark.parametrize(
    "prior",
    [
        "sd ~ dnIID(3, dnExponential(1)); R ~ dnLKJ(1, 3); V := fnDecompVarCovar(sd, R)",
        "V ~ dnInverseWishart(df=5, kappa=1, dim=3)",
    ],
)
def test_a_rate_matrix(prior):
    session = run(
        f"""
        tree <- pbtree(n=20); data <- fastBM(tree, nsim=3); {prior}
        X ~ dnPhyloMultivariateBrownianREML(tree, 1, V); X.clamp(data)
        h = HillClimber(model(X), maximize="likelihood"); h.run(starts=1); found <- h.variable("V"); df <- h.df()
        """
    )
    contrasts, _ = independent_contrasts(session["tree"], session["data"].included_values().T, np.ones(20, int))
    assert session["found"] == pytest.approx(contrasts.T @ contrasts / 19, abs=1e-5)
    assert session["df"] == 6


def test_moves_search_what_is_discrete():
    session = run(
        f"""
        n ~ dnPoisson(20); shift ~ dnReversibleJumpMixture(0, dnNormal(0, 1), 0.5); mu := n + shift
        sd ~ dnExponential(1); {NORMAL}
        moves = [mvRandomIntegerWalk(n), mvRJSwitch(shift), mvSlide(shift), mvScale(sd)]
        h = HillClimber(model(sd), VectorMonitors(), moves, maximize="likelihood"); h.run()
        found <- [h.variable("mu"), h.variable("sd")]; whole <- h.variable("n")
        """,
        data=DATA.tolist(),
    )
    assert session["found"] == pytest.approx([DATA.mean(), DATA.std()], rel=1e-5)
    assert isinstance(session["whole"], int)


def test_more_starts_find_the_higher_peak():
    script = """
        x ~ dnUniform(-3, 3); x.setValue(-1); a ~ dnNormal(x * x, 0.1); a.clamp(1); b ~ dnNormal(x, 1); b.clamp(1)
        h = HillClimber(model(x)); h.run(starts={}); found <- h.variable("x")
        """
    assert run(script.format(1))["found"] < 0
    assert run(script.format(10))["found"] == pytest.approx(1)


def test_a_start_on_a_plateau():
    session = run(
        """
        rate ~ dnUniform(0, 1e5); k ~ dnBinomial(Probability(0.5 + exp(-rate) / 2), 10); k.clamp(8)
        h = HillClimber(model(k)); h.run(starts=1); found <- h.variable("rate")
        """
    )
    assert session["found"] == pytest.approx(-np.log(0.6), rel=1e-5)


def test_a_maximum_on_a_bound_is_reported(capsys):
    session = run(
        f"""
        mu ~ dnUniform(2, 5); sd ~ dnExponential(1); {NORMAL}
        h = HillClimber(model(mu), maximize="likelihood"); h.run(); found <- h.variable("mu"); print(h)
        """,
        data=DATA.tolist(),
    )
    assert session["found"] == pytest.approx(2, abs=1e-5)
    assert "Note: mu is at a bound" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ('HillClimber(model(x)).variable("x")', "call run() first"),
        ('h = HillClimber(model(x)); h.run(); h.variable("X")', "did you mean 'x'"),
        ("h = HillClimber(model(x)); h.run(); h.AIC()", 'maximize="likelihood"'),
        ('HillClimber(model(x), maximize="likelihood")', "no clamped variable"),
        ("n ~ dnPoisson(1); HillClimber(model(n))", "no free continuous variable"),
        ("HillClimber(model(x)).run(0)", "above 0"),
    ],
)
def test_mistakes(script, words):
    assert words in error(f"x ~ dnNormal(0, 1); {script}")
