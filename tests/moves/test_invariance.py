"""Every move samples distributions that are known exactly, and fails to when its Hastings ratio is dropped."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from registries import declared_in_tests
from rev import effective_size, read_trace, run
from scipy import stats

from revpy.builtins import load_library
from revpy.builtins.moves.declaring import MOVE_NAMES
from revpy.kernels.operands import CHAIN_RNG, Bound
from revpy.kernels.types import Draw, Rng, sample

MOST_ERRORS = 4.5  # standard errors that a right sampler may be off by
LEAST_ERRORS = 8  # and that a wrong one must be


class Target(NamedTuple):
    """A model, expressions with their exact distributions, and exact moves for what a move cannot do alone."""

    model: str
    marginals: dict
    helpers: str = ""

    def helped(self, *variables):
        return self._replace(helpers=", ".join(f"mvIidPrior({name}, weight=0.1)" for name in variables))


class Atom(NamedTuple):
    """A constant with probability p, and otherwise a continuous distribution."""

    constant: float
    p: float
    base: object

    def ppf(self, q):
        return self.base.ppf(q)

    def cdf(self, x):
        return self.p * (x >= self.constant) + (1 - self.p) * self.base.cdf(x)


def correlation(shape):
    return stats.beta(shape, shape, -1, 2)


GAMMA_2_3 = stats.gamma(2, scale=1 / 3)
NORMAL = Target("x ~ dnNormal(0.5, 2)", {"x": stats.norm(0.5, 2)})
GAMMA = Target("x ~ dnGamma(2, 3)", {"x": GAMMA_2_3})
BETA = Target("x ~ dnBeta(2, 1.2)", {"x": stats.beta(2, 1.2)})
NARROW = Target("x ~ dnLoguniform(0.1, 0.3)", {"x": stats.loguniform(0.1, 0.3)})
RANDOM_BOUND = Target("b ~ dnGamma(2, 3)\nx ~ dnUniform(0, b)", {"x": stats.expon(scale=1 / 3), "b": GAMMA_2_3})
JUMP = Target("x ~ dnRJMixture(0.0, dnGamma(2, 3), 0.3)", {"x": Atom(0, 0.3, GAMMA_2_3)}, "mvRJSwitch(x, weight=0.2)")
# A slice through two modes is two intervals, and doubling would favour one without its test of reversibility.
TWO_MODES = Target(
    "x ~ dnUniform(-3, 0.6)\ny ~ dnBernoulli(ifelse(x > 0 && x < 0.4, 0.001, 0.9))\ny.clamp(1)",
    {"x": stats.rv_histogram(([0.9, 0.001, 0.9], [-3, 0, 0.4, 0.6]), density=True)},
)
POISSON = Target("x ~ dnPoisson(2.5)", {"x": stats.poisson(2.5)})
COIN = Target("x ~ dnBernoulli(0.3)", {"x": stats.bernoulli(0.3)})
FAIR_COIN = Target("x ~ dnBernoulli(0.5)", {"x": stats.bernoulli(0.5)})
COINS = Target(
    "for (i in 1:3) x[i] ~ dnBernoulli(0.3)",
    {"x[1]": stats.bernoulli(0.3), "x[3]": stats.bernoulli(0.3), "sum(x)": stats.binom(3, 0.3)},
)
COUNTS = Target(
    "x ~ dnMultinomial(simplex(1, 2, 5), 9)", {"x[1]": stats.binom(9, 1 / 8), "x[3]": stats.binom(9, 5 / 8)}
)
CATEGORY = Target(
    "x ~ dnMixture([1.0, 2.0, 3.0, 4.0], simplex(1, 2, 3, 4))",
    {"x": stats.rv_discrete(values=([1, 2, 3, 4], [0.1, 0.2, 0.3, 0.4]))},
)
NESTED = Target(
    "x ~ dnRJMixture(0.0, dnRJMixture(0.0, dnGamma(2, 3), 0.5), 0.2)", {"x": Atom(0, 0.2 + 0.8 * 0.5, GAMMA_2_3)}
)

SHARES = {"x[1]": stats.beta(1, 9), "x[2]": stats.beta(2, 8), "x[4]": stats.beta(4, 6)}
SIMPLEX = Target("x ~ dnDirichlet([1, 2, 3, 4])", SHARES)
# Elements as small as 1e-20 are common here.
SPARSE = Target("x ~ dnDirichlet([0.05, 1, 2])", {"x[1]": stats.beta(0.05, 3), "x[3]": stats.beta(2, 1.05)})
JUMPING_SIMPLEX = Target(
    "x ~ dnRJMixture(simplex(1, 1, 1, 1), dnDirichlet([1, 2, 3, 4]), 0.4)",
    {name: Atom(0.25, 0.4, share) for name, share in SHARES.items()},
    "mvRJSwitch(x, weight=0.2)",
)
LKJ = Target("x ~ dnLKJ(1.5, 4)", {"x[1][2]": correlation(2.5), "x[4][3]": correlation(2.5)})
PARTIAL = Target(
    "x ~ dnLKJPartial(1.5, 4)\nR := fnPartialToCorr(x)", {"R[1][2]": correlation(2.5), "R[4][3]": correlation(2.5)}
)
WISHART = Target(
    "x ~ dnWishart(df=5, kappa=1.0, dim=2)",
    {"x[1][1]": stats.chi2(5), "x[1][1] + x[2][1] + x[1][2] + x[2][2]": stats.chi2(5, scale=2)},
)
COVARIANCE = Target(
    "x ~ dnWishart(df=5, kappa=1.0, dim=3)",
    {"x[1][1]": stats.chi2(5), "x[3][3]": stats.chi2(5)}
    | {f"x[{i}][{j}] / sqrt(abs(x[{i}][{i}] * x[{j}][{j}]))": correlation(2) for i, j in ((1, 2), (3, 2))},
)

ELEMENTS = "x[1]", "x[2]", "x[3]"
GAMMAS = Target(
    "for (i in 1:3) x[i] ~ dnGamma(i + 1, 1)",
    {"x[1]": stats.gamma(2), "x[3]": stats.gamma(4), "sum(x)": stats.gamma(9)},
)
IID = Target("x ~ dnIID(3, dnGamma(2, 1))", {"x[1]": stats.gamma(2), "x[3]": stats.gamma(2), "sum(x)": stats.gamma(6)})
ROWS = Target("x ~ dnIID(2, dnIID(2, dnGamma(2, 1)))", {"x[1][2]": stats.gamma(2), "x[2][1]": stats.gamma(2)})
JUMPS = Target(
    "for (i in 1:3) x[i] ~ dnRJMixture(0.0, dnGamma(2, 3), i / 4)",
    {f"x[{i}]": Atom(0, i / 4, GAMMA_2_3) for i in (1, 2, 3)},
).helped(*ELEMENTS)
GROUPS = Target(
    "m ~ dnNormal(0, 1)\ns ~ dnGamma(2, 3)\nfor (i in 1:3) x[i] ~ dnNormal(m, s)",
    {"m": stats.norm(), "s": GAMMA_2_3, "(x[1] - m) / s": stats.norm(), "(x[2] - x[3]) / s": stats.norm(0, 2**0.5)},
).helped("m", "s", *ELEMENTS)
RATES = Target(
    "s ~ dnGamma(2, 3)\nfor (i in 1:3) x[i] ~ dnLognormal(0, s)", {"s": GAMMA_2_3, "ln(x[1]) / s": stats.norm()}
).helped("s", *ELEMENTS)
EVERY_SUPPORT = Target(
    "x ~ dnDirichlet([1, 2, 3, 4])\nb ~ dnGamma(2, 3)\nu ~ dnUniform(0, b)\np ~ dnUniform(-1, 3)\n"
    "e ~ dnExponential(1, 2)\nv ~ dnIID(2, dnNormal(p, 1))",
    {**SHARES, "b": GAMMA_2_3, "u": stats.expon(scale=1 / 3), "p": stats.uniform(-1, 4), "e": stats.expon(2)}
    | {"v[2] - p": stats.norm()},
)
NORMALS = Target(
    "m ~ dnNormal(0, 1)\nfor (i in 1:3) x[i] ~ dnNormal(m, i)\ny ~ dnNormal(x[1], 1)",
    {"x[1]": stats.norm(0, 2**0.5), "x[3] - m": stats.norm(0, 3), "y - x[1]": stats.norm()},
).helped("m", "y")


def field(spacing, local):
    """A Gaussian or horseshoe field, whose increments have variances in proportion to `spacing`."""
    own = "l[i] ~ dnHalfCauchy(0, 1)" if local else "l[i] <- 1"
    marginals = {"g": stats.halfcauchy()} | ({"l[1]": stats.halfcauchy(), "l[3]": stats.halfcauchy()} if local else {})
    return Target(
        f"g ~ dnHalfCauchy(0, 1)\nw <- {spacing}\n"
        f"for (i in 1:3) {{\n{own}\nx[i] ~ dnNormal(0, 0.2 * g * l[i] * sqrt(w[i]))\n}}",
        marginals | {f"x[{i}] / (0.2 * g * l[{i}] * sqrt(w[{i}]))": stats.norm() for i in (1, 3)},
        ", ".join(f"mvIidPrior({name})" for name in ELEMENTS),
    )


EVEN, SECOND_ORDER, UNEVEN = [1, 1, 1], [0.5, 1, 1], [4, 1, 0.25]
SWAPPED = Target(
    "for (i in 1:3) {\nl[i] ~ dnGamma(i + 1, 1)\nx[i] ~ dnNormal(0, l[i])\n}",
    {"l[1]": stats.gamma(2), "l[3]": stats.gamma(4), "x[2] / l[2]": stats.norm()},
).helped(*ELEMENTS, "l[1]", "l[2]", "l[3]")

COLUMNS = 'dnBinomial(0.25, 10), [dnUniform(0, 10), dnLognormal(0, 1)], ["time", "size"], [1, 2]'
COUNT, TIMES, SIZES = "x.getNumberOfEvents()", 'x.getRealValues("time")', 'x.getRealPosValues("size")'
EVENTS = Target(
    f"x ~ dnMultiValueEvent({COLUMNS})",
    {COUNT: stats.binom(10, 0.25), f"{TIMES}[1]": stats.uniform(0, 10), f"{SIZES}[2]": stats.lognorm(1)},
)
# The first of n + 1 sorted uniform times is Beta(1, n + 1).
SORTED_EVENTS = Target(
    f'x ~ dnAutocorrelatedEvent({COLUMNS}, ["NONE", "ACLN"], ["none", "time"], [0, 0.5], sort="time")',
    {
        COUNT: stats.binom(10, 0.25),
        f"(1 - {TIMES}[1] / 10) ^ ({COUNT} + 1)": stats.uniform(),
        f"ln({SIZES}[2] / {SIZES}[1]) / {TIMES}[1]": stats.norm(0, 0.5),
    },
    'mvMultiValueEventSlide(x, "time", 5), mvMultiValueEventScale(x, "size", 3, weight=3)',
)
WITH_BIRTHS = EVENTS._replace(helpers="mvMultiValueEventBirthDeath(x)")


class Case(NamedTuple):
    arguments: str
    target: Target
    added: tuple = ()


class Row(NamedTuple):
    has_ratio: bool
    cases: list


def symmetric(*cases):
    """A move with no Hastings ratio: a symmetric one, or one that is always accepted."""
    return Row(False, [Case(*case) for case in cases])


def with_ratio(*cases):
    return Row(True, [Case(*case) for case in cases])


EARLY = "waitBeforeLearning=100, waitBeforeUsing=200, maxUpdates=1000"
UP_DOWN = "x[1], TRUE", "x[2], up=TRUE", "x[3], up=FALSE"
TABLE = {
    "mvSlide": symmetric(("x", NORMAL), ("x", NARROW), ("x", JUMP), ("x", RANDOM_BOUND.helped("b"))),
    "mvSlideBactrian": symmetric(("x", NORMAL), ("x", NARROW), ("x", JUMP)),
    "mvScale": with_ratio(("x", GAMMA), ("x", JUMP)),
    "mvScaleBactrian": with_ratio(("x", GAMMA), ("x", JUMP)),
    "mvScaleBactrianCauchy": with_ratio(("x", GAMMA)),
    "mvRandomDive": with_ratio(("x", GAMMA), ("x", NORMAL), ("x", JUMP)),
    "mvBetaProbability": with_ratio(("x", BETA), ("x, delta=3, offset=1", BETA)),
    "mvMirror": symmetric(("x", NORMAL), ("x", GAMMA), (f"x, {EARLY}", JUMP)),
    "mvMirrorMultiplier": with_ratio(("x", GAMMA), (f"x, {EARLY}", JUMP)),
    "mvSlice": symmetric(
        ("x", NORMAL),
        ("x, window=0.3, tune=FALSE", TWO_MODES),
        ('x, search_method="stepping_out"', GAMMA),
        ('x, window=0.02, tune=FALSE, search_method="stepping_out"', NORMAL),
        ("x", JUMP),
    ),
    "mvIidPrior": with_ratio(*[("x", t) for t in (GAMMA, POISSON, SIMPLEX, LKJ, CATEGORY, NESTED, IID)]),
    "mvRandomIntegerWalk": symmetric(("x", POISSON), ("x", FAIR_COIN)),
    "mvRandomNaturalWalk": symmetric(("x", POISSON)),
    "mvRandomGeometricWalk": symmetric(("x", POISSON), ("x, alpha=1", POISSON)),
    "mvBinarySwitch": symmetric(("x", COIN), ("x", FAIR_COIN)),
    "mvRandomCategoryWalk": symmetric(("x", COUNTS)),
    "mvRJSwitch": with_ratio(
        ("x", JUMP._replace(helpers="")), ("x", JUMPING_SIMPLEX._replace(helpers="")), ("x", NESTED)
    ),
    "mvMixtureAllocation": symmetric(("x", CATEGORY), ("x, delta=2", CATEGORY)),
    "mvGibbsMixtureAllocation": symmetric(("x", CATEGORY)),
    "mvBetaSimplex": with_ratio(("x", SIMPLEX), ("x, tune=FALSE", SPARSE.helped("x")), ("x", JUMPING_SIMPLEX)),
    "mvDirichletSimplex": with_ratio(
        ("x", SIMPLEX),
        ("x, alpha=8, numCats=2, offset=0.1, kappa=1.5, tune=FALSE", SIMPLEX),
        ("x, numCats=9, kappa=0.2", SIMPLEX),
        ("x", JUMPING_SIMPLEX),
    ),
    "mvElementSwapSimplex": symmetric(("x", SIMPLEX.helped("x"))),
    "mvCorrelationMatrixRandomWalk": symmetric(("x", LKJ), ("x", PARTIAL)),
    "mvCorrelationMatrixSingleElementBeta": with_ratio(("x, 3, FALSE", LKJ), ("x, 3, FALSE", PARTIAL)),
    "mvCorrelationMatrixSpecificElementBeta": with_ratio(("x, 2, 1, tune=FALSE", LKJ.helped("x"))),
    "mvCorrelationMatrixElementSwap": symmetric(("x", LKJ.helped("x")), ("x", PARTIAL.helped("x"))),
    "mvSymmetricMatrixElementSlide": symmetric(("x", WISHART)),
    "mvMatrixElementSlide": symmetric(("x", ROWS)),
    "mvMatrixElementScale": with_ratio(("x", ROWS)),
    "mvVectorSingleElementSlide": symmetric(("x", GAMMAS), ("x", IID), ("x", JUMPS)),
    "mvMultipleElementVectorScale": with_ratio(("x, 2", GAMMAS), ("x, 3", IID), ("x, 2", JUMPS)),
    "mvVectorBinarySwitch": symmetric(("x", COINS), ("x, 0.3, [1, 3]", COINS.helped("x[2]"))),
    "mvVectorSingleElementScale": with_ratio(("x", GAMMAS), ("x", IID), ("x", JUMPS)),
    "mvVectorFixedSingleElementSlide": symmetric(("x, element=3", IID.helped("x"))),
    "mvVectorElementSwap": symmetric(("x", GAMMAS.helped(*ELEMENTS)), ("x, neighborsOnly=FALSE", JUMPS)),
    "mvVectorSlide": symmetric(("x", GAMMAS.helped(*ELEMENTS)), ("x, [1, 3]", IID.helped("x")), ("x", JUMPS)),
    "mvVectorScale": with_ratio(("x", GAMMAS.helped(*ELEMENTS)), ("x", IID.helped("x")), ("x", JUMPS)),
    "mvVectorSlideRecenter": symmetric(("x, m", GROUPS)),
    "mvShrinkExpand": with_ratio(("x, sd=s", GROUPS), ("x", GAMMAS.helped(*ELEMENTS)), ("x, weight=3", JUMPS)),
    "mvShrinkExpandScale": with_ratio(("x, s", RATES), ("x", IID.helped("x"))),
    "mvUpDownSlide": symmetric(("", GAMMAS.helped(*ELEMENTS), UP_DOWN), ("", GROUPS, ("x, TRUE", "m, TRUE"))),
    "mvUpDownSlideBactrian": symmetric(("", JUMPS, UP_DOWN)),
    "mvUpDownScale": with_ratio(
        ("", GAMMAS.helped(*ELEMENTS), UP_DOWN), ("", JUMPS, UP_DOWN), ("", RATES, ("x, FALSE", "s, TRUE"))
    ),
    "mvAVMVN": with_ratio(
        (f"{EARLY}, weight=4", EVERY_SUPPORT, ("x", "b", "u", "p", "e", "v")),
        (EARLY, JUMPS, ("x",)),
        (EARLY, JUMPING_SIMPLEX, ("x",)),
    ),
    "mvAdaptiveSingle": with_ratio(
        *[("x", target) for target in (GAMMA, NARROW, JUMP, SIMPLEX, SPARSE, LKJ, PARTIAL, COVARIANCE, IID)]
    ),
    "mvAdaptiveBlock": with_ratio(
        ("weight=2", EVERY_SUPPORT, ("x", "b", "u", "p", "e", "v")),
        *[("", target, ("x",)) for target in (LKJ, PARTIAL, COVARIANCE, JUMPING_SIMPLEX)],
    ),
    "mvHierarchy": with_ratio(("x", GROUPS, ("m", "s")), ("x", RATES, ("s",)), ("x", IID.helped("x"))),
    "mvAdaptiveIntegerWalk": symmetric(
        ("x", POISSON), ("x", FAIR_COIN), ("x", Target("x ~ dnIID(2, dnPoisson(900))", {"x[2]": stats.poisson(900)}))
    ),
    "mvEllipticalSliceSamplingSimple": symmetric(
        ("x", NORMALS),
        ("x, window=1, tune=FALSE", NORMALS),
        ("x", Target("x ~ dnIID(2, dnNormal(1, 2))", {"x[2]": stats.norm(1, 2)})),
    ),
    "mvGMRFHyperpriorGibbs": with_ratio(
        ("g, x, 0.2", field(EVEN, False)), ("g, x, 0.2, order=2", field(SECOND_ORDER, False))
    ),
    "mvGMRFUnevenGridHyperpriorGibbs": with_ratio(("g, x, w, 0.2", field(UNEVEN, False))),
    "mvHSRFHyperpriorsGibbs": with_ratio(
        ("g, l, x, 0.2", field(EVEN, True)), ("g, l, x, 0.2, 0.5, order=2", field(SECOND_ORDER, True))
    ),
    "mvHSRFUnevenGridHyperpriorsGibbs": with_ratio(("g, l, x, w, 0.2", field(UNEVEN, True))),
    "mvHSRFIntervalSwap": symmetric(("x, l", SWAPPED)),
    "mvMultiValueEventBirthDeath": with_ratio(
        ("x", EVENTS._replace(helpers=SORTED_EVENTS.helpers)), ("x", SORTED_EVENTS), ("x, ac=TRUE", SORTED_EVENTS)
    ),
    "mvMultiValueEventSlide": symmetric(
        ('x, "time"', WITH_BIRTHS._replace(marginals={f"{TIMES}[1]": stats.uniform(0, 10)}))
    ),
    "mvMultiValueEventScale": with_ratio(
        ('x, "size"', WITH_BIRTHS._replace(marginals={f"{SIZES}[2]": stats.lognorm(1)}))
    ),
}
CASES = [pytest.param(name, case, id=f"{name}-{i}") for name, row in TABLE.items() for i, case in enumerate(row.cases)]


def _without_ratio(rng: Rng, propose: Draw) -> float:
    ratio = sample(propose, rng)
    return 0.0 if abs(ratio) < math.inf else ratio


def drop_ratio(move):
    def build(context):
        proposal = move.build(context)
        operands = (CHAIN_RNG, Bound(proposal.kernel, proposal.operands))
        return proposal._replace(kernel=_without_ratio, operands=operands, cancels=None)

    return replace(move, build=build)


def sample_with(name, case, generations=120_000, sabotage=False, check=False, options=""):
    """The draws of each of the target's expressions."""
    target = case.target
    lines = [target.model, f"shown := [{', '.join(target.marginals)}]"]
    lines += [f"tested = {name}({case.arguments})", *(f"tested.addVariable({added})" for added in case.added)]
    session = run("\n".join(lines), check=check)
    if sabotage:
        session["tested"] = drop_ratio(session["tested"])
    session.run(
        f'chain = mcmc(model(shown), [mnFile(shown, filename="trace.log", printgen=10)], '
        f"[{', '.join(filter(None, ['tested', target.helpers]))}]{options})\n"
        f"chain.burnin({generations // 20}, 100)\nchain.run({generations})"
    )
    trace = read_trace("trace.log")
    return np.array([column for header, column in trace.items() if header.startswith("shown")])


def worst_error(draws, marginals):
    """In standard errors, between the share of draws up to a quantile and its probability."""
    errors = []
    for column, exact in zip(draws, marginals.values(), strict=True):
        for point in exact.ppf([0.1, 0.5, 0.95]):
            below, p = (column <= point) * 1.0, exact.cdf(point)
            if p < 1:
                # A chain that hardly moves gets no benefit of the doubt.
                size = max(effective_size(below), 500) if below.std() else below.size
                errors.append(abs(below.mean() - p) / math.sqrt(p * (1 - p) / size))
    return max(errors)


def test_every_move_has_a_row():
    load_library()
    assert set(MOVE_NAMES) - declared_in_tests("MOVES_TESTED") == set(TABLE)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_move_samples_its_target_and_needs_its_ratio(name, case):
    right, sabotaged = sample_with(name, case), sample_with(name, case, sabotage=True)
    assert worst_error(right, case.target.marginals) < MOST_ERRORS
    if TABLE[name].has_ratio:
        assert worst_error(sabotaged, case.target.marginals) > LEAST_ERRORS
    else:
        assert np.array_equal(right, sabotaged)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_move_changes_its_variable_and_leaves_nothing_stale(name, case):
    draws = sample_with(name, case, generations=300, check=True)
    assert np.ptp(draws, axis=1).any()


@pytest.mark.parametrize("name", ["mvScale", "mvSlice", "mvIidPrior", "mvAVMVN", "mvMirrorMultiplier", "mvRJSwitch"])
def test_move_samples_a_heated_prior(name):
    # The square root of exp(-x) / 2 has mass sqrt(2), against sqrt(1/2) for the constant.
    heated = Target("x ~ dnRJMixture(0.0, dnExponential(1), 0.5)", {"x": Atom(0, 1 / 3, stats.expon(scale=2))})
    arguments, added = (EARLY, ("x",)) if name == "mvAVMVN" else ("x", ())
    case = Case(arguments, heated._replace(helpers="mvRJSwitch(x, weight=0.3)"), added)
    assert worst_error(sample_with(name, case, options=", priorHeat=0.5"), heated.marginals) < MOST_ERRORS
