"""Every distribution against an independent density and its own draws, in the interpreter and inside a chain."""

import math
import re
from typing import NamedTuple

import numpy as np
import pytest
from registries import declared_in_tests
from rev import read_trace, run
from scipy import optimize, special, stats

from revpy.builtins import load_library
from revpy.builtins.distributions.declaring import FAMILIES, KernelFamily
from revpy.graph.distribution import Family

DRAWS, LEAST_P_VALUE = 1500, 1e-4
LEVELS = np.array([0.001, 0.1, 0.37, 0.52, 0.9, 0.999])
# `a` is 2 and `p` is 0.3: constants for the interpreter, and random variables in a chain.
CONSTANTS = "a <- 2.0\np <- 0.3"
RANDOM = "a ~ dnUniform(1.9, 2.1)\np ~ dnUniform(0.25, 0.35)\na.setValue(2.0)\np.setValue(0.3)"


class Law(NamedTuple):
    """The part of a SciPy distribution that the tests use."""

    logpdf: object
    cdf: object

    def ppf(self, levels):
        return np.array([optimize.brentq(lambda x, q=q: self.cdf(x) - q, -500, 500, xtol=1e-13) for q in levels])


def blend(weights, *parts):
    return Law(
        lambda x: np.log(sum(w * part.pdf(x) for w, part in zip(weights, parts))),
        lambda x: sum(w * part.cdf(x) for w, part in zip(weights, parts)),
    )


def image(base, inverse, lower=-np.inf, upper=np.inf):
    """The law of an increasing function of `base`, with the slope found by a complex step."""
    return Law(
        lambda y: base.logpdf(inverse(y)) + np.log(inverse(y + 1e-20j).imag * 1e20),
        lambda y: base.cdf(inverse(np.clip(y, lower + 1e-12, upper - 1e-12))),
    )


def logit(y):
    return np.log(y / (1 - y))


def mirrored(base):
    return Law(lambda y: base.logpdf(-y), lambda y: base.sf(-y))


BELOW, ABOVE = stats.truncnorm(-np.inf, 0, 1, 2), stats.truncnorm(0, np.inf, 4, 2)
OU = stats.norm(3 - 2 * math.exp(-0.6), 2 * math.sqrt((1 - math.exp(-1.2)) / 0.6))
CONTINUOUS = {
    "dnNormal(-1, a)": stats.norm(-1, 2),
    "dnNormal(1, a, min=0, max=4)": stats.truncnorm(-0.5, 1.5, 1, 2),
    "dnNormal(0, a, min=80)": stats.truncnorm(40, np.inf, 0, 2),
    "dnUniform(-1, a)": stats.uniform(-1, 3),
    "dnLoguniform(p, a)": stats.loguniform(0.3, 2),
    "dnCauchy(-1, a)": stats.cauchy(-1, 2),
    "dnLaplace(-1, a)": stats.laplace(-1, 2),
    "dnStudentT(a)": stats.t(2),
    "dnOrnsteinUhlenbeck(1, 3, p, a, 2)": OU,
    "dnExponential(a, p)": stats.expon(0.3, 0.5),
    "dnLognormal(-1, a, p)": stats.lognorm(2, 0.3, math.exp(-1)),
    "dnGamma(a, p)": stats.gamma(2, scale=1 / 0.3),
    "dnGamma(0.05, a)": stats.gamma(0.05, scale=0.5),
    "dnChisq(a + 1)": stats.chi2(3),
    "dnInverseGamma(a, p)": stats.invgamma(2, scale=1 / 0.3),
    "dnHalfNormal(-1, a)": stats.halfnorm(-1, 2),
    "dnHalfCauchy(p, a)": stats.halfcauchy(0.3, 2),
    "dnBeta(p, a)": stats.beta(0.3, 2),
    "dnSoftBoundUniformNormal(1, 4, a, p)": blend([0.35, 0.3, 0.35], BELOW, stats.uniform(1, 3), ABOVE),
    "dnBimodalNormal(-1, 4, a, 1, p)": blend([0.3, 0.7], stats.norm(-1, 2), stats.norm(4)),
    "dnBimodalLognormal(-1, 1, p, 1, p)": blend(
        [0.3, 0.7], stats.lognorm(0.3, 0, math.exp(-1)), stats.lognorm(1, 0, math.e)
    ),
    "dnMixtureAnalytical([dnNormal(0, a), dnExponential(p), dnGamma(a, 1)], simplex(1, a, 1))": blend(
        [0.25, 0.5, 0.25], stats.norm(0, 2), stats.expon(0, 1 / 0.3), stats.gamma(2)
    ),
    "dnLog(dnLaplace(0, p))": stats.loglaplace(1 / 0.3),
    "tnExp(dnNormal(0, a))": stats.lognorm(2),
    "tnLog(dnGamma(a, 1))": stats.loggamma(2),
    "tnInvlogit(dnNormal(1, a))": image(stats.norm(1, 2), logit, 0, 1),
    "tnLogit(dnBeta(a, 1))": stats.genlogistic(2),
    "tnShift(dnGamma(a, 1), -p)": stats.gamma(2, -0.3),
    "tnScale(dnGamma(a, 1), -a)": mirrored(stats.gamma(2, scale=2)),
}
DISCRETE = {
    "dnBernoulli(p)": stats.bernoulli(0.3),
    "dnBinomial(p, 12)": stats.binom(12, 0.3),
    "dnPoisson(a)": stats.poisson(2),
    "dnPoisson(200 * a)": stats.poisson(400),
    "dnGeometric(p)": stats.geom(0.3, -1),
    "dnNbinomial(a, p)": stats.nbinom(2, 0.7),
    "dnCategorical(simplex(1, a, 5))": stats.rv_discrete(values=([1, 2, 3], [1 / 8, 2 / 8, 5 / 8])),
    "dnUniformInteger(-2, 4)": stats.randint(-2, 5),
    "dnUniformNatural(2, 4)": stats.randint(2, 5),
    "dnPointMass(3)": stats.randint(3, 4),
    "tnShift(dnPoisson(a), 1)": stats.poisson(2, 1),
}


class Joint(NamedTuple):
    """A log density, and numbers read from a value with their own distributions."""

    logpdf: object
    marginals: list


def lkj_partials(eta, partials):
    rows, columns = np.triu_indices(len(partials), 1)
    shapes = eta + (len(partials) - 2 - rows) / 2
    return stats.beta.logpdf(partials[rows, columns], shapes, shapes, -1, 2).sum()


def lkj_3(eta, r):
    """By a change of variables from the partial correlations."""
    scale = math.sqrt((1 - r[0, 1] ** 2) * (1 - r[0, 2] ** 2))
    partials = r.copy()
    partials[1, 2] = (r[1, 2] - r[0, 1] * r[0, 2]) / scale
    return lkj_partials(eta, partials) - math.log(scale)


def events_density(events, drift):
    times, sizes = events.values("time"), events.values("size")
    later = stats.norm.logpdf(np.diff(sizes), 0, 0.3 * np.diff([0, *times])) if drift else stats.norm.logpdf(sizes[1:])
    return stats.poisson.logpmf(len(times), 2) - len(times) * math.log(5) + stats.norm.logpdf(sizes[0]) + later.sum()


def first_step(events):
    """The first change over its standard deviation. If there is none, the first size is as standard."""
    times, sizes = events.values("time"), events.values("size")
    return (sizes[1] - sizes[0]) / (0.3 * times[0]) if times else sizes[0]


def entry(*index):
    return lambda x: x[index]


COVARIANCE, SIGMA = np.array([[4, 0.6], [0.6, 1]]), "fnVarCovar([a, 1.0], [p])"
EVENTS, COUNT = 'dnPoisson(a), [dnUniform(0, 5), dnNormal(0, 1)], ["time", "size"], [0, 1]', lambda e: e.number
RATES = np.array([1.0, 3.0, 2.0])
JOINT = {
    "dnDirichlet([a, p, 4.0])": Joint(
        lambda x: stats.dirichlet.logpdf(x, [2, 0.3, 4]),
        [(entry(0), stats.beta(2, 4.3)), (entry(1), stats.beta(0.3, 6))],
    ),
    # Multiplied by beta and normalised, it is Dirichlet; the last two terms are that map's Jacobian.
    "dnScaledDirichlet([a, p, 4.0], [1.0, 3.0, a])": Joint(
        lambda x: (
            stats.dirichlet.logpdf(np.multiply(x, RATES) / np.dot(x, RATES), [2, 0.3, 4])
            + np.log(RATES).sum()
            - 3 * np.log(np.dot(x, RATES))
        ),
        [(lambda x: x[0] / np.dot(x, RATES), stats.beta(2, 4.3)), (lambda x: x[0] / x[2], stats.betaprime(2, 4, 0, 2))],
    ),
    "dnMultinomial(simplex(1, a, 5), 9)": Joint(
        lambda x: float(stats.multinomial.logpmf(x, 9, [1 / 8, 2 / 8, 5 / 8])),
        [(entry(0), stats.binom(9, 1 / 8)), (entry(2), stats.binom(9, 5 / 8))],
    ),
    f"dnMultivariateNormal([1.0, -1.0], covariance={SIGMA}, scale=a)": Joint(
        stats.multivariate_normal([1, -1], 2 * COVARIANCE).logpdf,
        [(entry(0), stats.norm(1, 8**0.5)), (np.sum, stats.norm(0, 12.4**0.5))],
    ),
    f"dnMultivariateNormal([1.0, -1.0], precision={SIGMA})": Joint(
        stats.multivariate_normal([1, -1], np.linalg.inv(COVARIANCE)).logpdf,
        [(np.sum, stats.norm(0, np.linalg.inv(COVARIANCE).sum() ** 0.5))],
    ),
    "dnWishart(5, a, 3)": Joint(
        stats.wishart(5, 2 * np.eye(3)).logpdf, [(entry(2, 2), stats.chi2(5, 0, 2)), (np.sum, stats.chi2(5, 0, 6))]
    ),
    f"dnInverseWishart(sigma={SIGMA}, df=5)": Joint(
        stats.invwishart(5, COVARIANCE).logpdf,
        [(entry(0, 0), stats.invgamma(2, 0, 2)), (np.sum, stats.invgamma(2, 0, 3.1))],
    ),
    "dnInverseWishart(diagonal=[a, p], df=5)": Joint(
        stats.invwishart(5, np.diag([2, 0.3])).logpdf, [(entry(1, 1), stats.invgamma(2, 0, 0.15))]
    ),
    "dnInverseWishart(df=5, kappa=a, dim=2)": Joint(
        stats.invwishart(5, 2 * np.eye(2)).logpdf, [(np.sum, stats.invgamma(2, 0, 2))]
    ),
    "dnLKJ(a, 3)": Joint(
        lambda x: lkj_3(2, x), [(entry(*pair), stats.beta(2.5, 2.5, -1, 2)) for pair in [(0, 1), (2, 1)]]
    ),
    "dnLKJPartial(a, 4)": Joint(
        lambda x: lkj_partials(2, x), [(entry(0, 1), stats.beta(3, 3, -1, 2)), (entry(2, 3), stats.beta(2, 2, -1, 2))]
    ),
    "dnIID(3, dnGamma(a, 1))": Joint(lambda x: stats.gamma.logpdf(x, 2).sum(), [(np.sum, stats.gamma(6))]),
    "dnIID(2, dnDirichlet([a, 1.0]))": Joint(
        lambda x: stats.beta.logpdf(x[:, 0], 2, 1).sum(), [(entry(1, 0), stats.beta(2, 1))]
    ),
    "dnEmpiricalSample(dnNormal(0, a))": Joint(
        lambda x: special.logsumexp(stats.norm.logpdf(x, 0, 2), b=1 / len(x)), [(entry(0), stats.norm(0, 2))]
    ),
    "dnReversibleJumpMixture(0.0, dnGamma(a, 1), p)": Joint(
        lambda x: math.log(0.3) if x == 0 else math.log(0.7 * stats.gamma.pdf(x, 2)),
        [(lambda x: x == 0, stats.bernoulli(0.3))],
    ),
    "dnMixture([1.0, a, 3.0], simplex(1, a, 5))": Joint(
        lambda x: math.log([1, 2, 5][int(x) - 1] / 8), [(float, DISCRETE["dnCategorical(simplex(1, a, 5))"])]
    ),
    f"dnMultiValueEvent({EVENTS})": Joint(
        lambda e: events_density(e, False), [(COUNT, stats.poisson(2)), (lambda e: e.values("size")[-1], stats.norm())]
    ),
    f'dnAutocorrelatedEvent({EVENTS}, ["NONE", "ACN"], ["none", "time"], [0, p], "time")': Joint(
        lambda e: events_density(e, True), [(COUNT, stats.poisson(2)), (first_step, stats.norm())]
    ),
}
NUMBERS = CONTINUOUS | DISCRETE
ALL = JOINT | {
    call: Joint(law.logpmf if call in DISCRETE else law.logpdf, [(float, law)]) for call, law in NUMBERS.items()
}


def form(prefix, call, first):
    """dnGamma(a, b) as pGamma(first, a, b)."""
    name, _, arguments = call.partition("(")
    return f"{prefix}{name[2:]}({first}, {arguments}"


def as_array(value):
    return np.array(value) if isinstance(value, list) else value


def p_value(draws, law):
    """Kolmogorov's test. A whole number is first spread over its step of the cdf."""
    draws = np.array(draws, float)
    levels = law.cdf(draws)
    if hasattr(law, "pmf"):
        levels -= np.random.default_rng(99).random(draws.size) * law.pmf(draws)
    return stats.kstest(levels, "uniform").pvalue


def test_every_family_has_a_row():
    load_library()
    tested = {call.partition("(")[0] for call in ALL}
    assert {family.name for family in FAMILIES} - declared_in_tests("DISTRIBUTIONS_TESTED") - tested == set()


def test_every_family_of_kernels_says_what_its_support_is():
    """Without that it runs, but no transform takes it and its only automatic move is a draw from the prior."""
    load_library()
    assert [f.name for f in FAMILIES if isinstance(f, KernelFamily) and type(f).support is Family.support] == []


@pytest.mark.parametrize("call", ALL)
def test_draws_and_their_densities(call):
    session = run(
        f"{CONSTANTS}\nx ~ {call}\n"
        f"for (i in 1:{DRAWS}) {{\nx.redraw()\ndraws[i] <- x\nif (i <= 20) densities[i] <- x.lnProbability()\n}}"
    )
    draws = [as_array(draw) for draw in session["draws"]]
    assert session["densities"] == pytest.approx([ALL[call].logpdf(draw) for draw in draws[:20]], rel=1e-8, abs=1e-9)
    for read, law in ALL[call].marginals:
        assert p_value([read(draw) for draw in draws], law) > LEAST_P_VALUE


@pytest.mark.parametrize("call", [call for call in ALL if call.startswith("dn")])
def test_r_and_d_forms(call):
    session = run(
        f"{CONSTANTS}\ndraws <- {form('r', call, 300)}\nlogged <- {form('d', call, 'draws[1]')}\n"
        f"plain <- {form('d', call, 'draws[1], log=FALSE')}"
    )
    draws = [as_array(draw) for draw in session["draws"]]
    assert [session["logged"], math.log(session["plain"])] == pytest.approx([ALL[call].logpdf(draws[0])] * 2)
    read, law = ALL[call].marginals[0]
    assert p_value([read(draw) for draw in draws], law) > LEAST_P_VALUE


@pytest.mark.parametrize("call", [call for call in NUMBERS if call.startswith("dn")])
def test_p_and_q_forms(call):
    law, session = NUMBERS[call], run(CONSTANTS)
    for level, point in zip(LEVELS, law.ppf(LEVELS)):
        session.run(f"below <- {form('p', call, float(point))}\nat <- {form('q', call, level)}")
        assert session["below"] == pytest.approx(law.cdf(point), rel=1e-7)
        assert session["at"] == pytest.approx(point, rel=1e-7)


@pytest.mark.parametrize("call", CONTINUOUS)
def test_discretizing(call):
    categories = run(f"{CONSTANTS}\nk <- fnDiscretizeDistribution({call}, 4)")["k"]
    assert categories == pytest.approx(CONTINUOUS[call].ppf(np.array([1, 3, 5, 7]) / 8), rel=1e-7)


@pytest.mark.parametrize(
    ("call", "outside"),
    [
        (call, end + step)
        for call, law in NUMBERS.items()
        if call.startswith("dn") and not isinstance(law, Law)
        for end, step in zip(law.support(), (-1, 1))
        if np.isfinite(end)
    ],
)
def test_no_density_outside_the_support(call, outside):
    assert run(f"{CONSTANTS}\nd <- {form('d', call, outside)}")["d"] == -math.inf


@pytest.mark.parametrize("call", ALL)
def test_a_chain_finds_the_same_density_and_leaves_nothing_stale(call):
    """The value is clamped and its parameters move, so the likelihood is its compiled density."""
    session = run(
        f"{RANDOM}\nx ~ {call}\nobserved <- x\nx.clamp(observed)\nlink := a + p\n"
        'monitor = mnFile(a, p, filename="t.log", printgen=1)\nsetOption("outputPrecision", "17", save=FALSE)\n'
        "chain = mcmc(model(x, link), [monitor], [mvSlide(a, 0.1), mvSlide(p, 0.1)])\nchain.run(20)",
        check=True,
    )
    trace = read_trace("t.log")
    assert trace["Likelihood"][0] == pytest.approx(ALL[call].logpdf(as_array(session["observed"])))
    session.run(f"a.setValue({trace['a'][-1]})\np.setValue({trace['p'][-1]})\nlast <- x.lnProbability()")
    assert trace["Likelihood"][-1] == pytest.approx(session["last"])
    assert np.ptp(trace["a"]) + np.ptp(trace["p"]) > 0


@pytest.mark.parametrize("call", [call for call in ALL if not re.search(r"Event|Empirical|IID.*Dirichlet", call)])
def test_compiled_draws_follow_the_distribution(call):
    run(
        f'{CONSTANTS}\nx ~ {call}\nsetOption("outputPrecision", "17", save=FALSE)\n'
        f'mcmc(model(x), [mnFile(x, filename="t.log", printgen=1)], [mvIidPrior(x)]).run({DRAWS})'
    )
    columns = np.array([column for name, column in read_trace("t.log").items() if name.startswith("x")])
    shape = np.shape(run(f"{CONSTANTS}\nx ~ {call}")["x"])
    for read, law in ALL[call].marginals:
        assert p_value([read(row.reshape(shape)) for row in columns.T], law) > LEAST_P_VALUE
