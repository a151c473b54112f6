"""Each move samples small trees as exact counts and direct simulation say, and stops doing so without its ratio."""

import itertools
import math
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from rev import effective_size, read_trace, run

from revpy.kernels.operands import CHAIN_RNG, Bound
from revpy.kernels.types import Draw, Rng, sample

MOST_ERRORS, LEAST_ERRORS = 4.8, 6
NAMES = "abcde"
FOSSIL_AGES = (0, 0, 0, 0.4, 1.1)
GROUPS = [group for size in (2, 3, 4) for group in itertools.combinations(range(5), size)]


def clade(tips):
    return "clade(" + ", ".join(f'"{NAMES[tip]}"' for tip in tips) + ")"


def taxa(ages=(0,) * 5):
    return "taxa <- [" + ", ".join(f'taxon("{name}", age={age:.1f})' for name, age in zip(NAMES, ages)) + "]"


def code(clades):
    return sum(2**place for place, group in enumerate(GROUPS) if frozenset(group) in clades)


CODE = " + ".join(f"ifelse(psi.containsClade({clade(group)}), {2**place}, 0)" for place, group in enumerate(GROUPS))


def histories(lineages=tuple(frozenset([tip]) for tip in range(5))):
    """Each way to join lineages in pairs, the youngest join first."""
    if len(lineages) == 1:
        yield ()
    for a, b in itertools.combinations(lineages, 2):
        rest = (*(other for other in lineages if other not in (a, b)), a | b)
        yield from (((a, b), *later) for later in histories(rest))


class Truth(NamedTuple):
    topologies: dict  # probabilities by code
    numbers: list  # for each number that is shown: points, and the probabilities of lying below them


def quantiles(draws, weights=None):
    levels = np.array([0.15, 0.5, 0.9])
    return np.quantile(draws, levels, weights=weights, method="inverted_cdf"), levels


def gamma(shape, rate):
    return quantiles(np.random.default_rng(1).gamma(shape, 1 / rate, 400_000))


@cache
def dated(tip_ages, sd, under_origin=False):
    """By importance sampling: every labelled history, with independent uniform ages below a uniform root."""
    rng, mass, rows = np.random.default_rng(0), Counter(), []
    for history in histories():
        root = rng.uniform(*((0, 4) if under_origin else (2, 4)), 4000)
        splits = np.column_stack([np.sort(rng.random((root.size, 3))), np.ones(root.size)]) * root[:, None]
        ages = {frozenset([tip]): age for tip, age in enumerate(tip_ages)}
        weight, length = np.ones(root.size), 0
        for (a, b), age in zip(history, splits.T):
            ages[a | b], length = age, length + 2 * age - ages[a] - ages[b]
            weight *= (age > ages[a]) & (age > ages[b])
        if under_origin:  # under pure birth at rate 1 the splits are independent, with density e^-age
            weight *= root**3 * np.exp(-splits.sum(axis=1))
        pair, trio = (next(age for tips, age in ages.items() if tips >= group) for group in ({0, 1}, {1, 2, 3}))
        weight *= np.exp(-0.5 * ((pair - 1) / sd) ** 2)
        mass[code(ages)] += weight.sum()
        inner = [ages[a | b] - ages[below] for a, b in history for below in (a, b) if len(below) > 1]
        rows.append([weight, root, length, pair, trio, np.min(inner, axis=0)])
    weights, *numbers = np.concatenate(rows, axis=1)
    return Truth({key: own / weights.sum() for key, own in mass.items()}, [quantiles(x, weights) for x in numbers])


def unrooted(*required):
    everything = frozenset(range(5))
    found = {
        code({side for a, b in h for side in (a | b, everything - a - b, everything - a, everything - b)})
        for h in histories()
    }
    found = {key for key in found if key & code(required) == code(required)}
    return Truth(dict.fromkeys(found, 1 / len(found)), [gamma(7, 10), gamma(1, 10), gamma(1, 10)])


def yule_topologies():
    counts = Counter(code({a | b for a, b in history}) for history in histories())
    return {key: count / 180 for key, count in counts.items()}


class Target(NamedTuple):
    model: str
    shown: str
    truth: object
    helpers: str


AGES = (
    f"psi.rootAge(), psi.treeLength(), tmrca(psi, {clade([0, 1])}), tmrca(psi, {clade([1, 2, 3])}), "
    "min([psi.branchLength(6), psi.branchLength(7), psi.branchLength(8)])"
)
UNIFORM = "root ~ dnUniform(2, 4)\npsi ~ dnUniformTimeTree(root, taxa)"
CALIBRATION = f"observed ~ dnNormal(tmrca(psi, {clade([0, 1])}), 0.7)\nobserved.clamp(1)"
HELPERS = "mvSlide(root, weight=0.4), mvNodeTimeSlideUniform(psi, weight=0.6), mvFNPR(psi, weight=0.5)"
LIVING = Target(
    f"{taxa()}\n{UNIFORM}",
    AGES,
    lambda: dated((0,) * 5, math.inf)._replace(topologies=yule_topologies()),
    "mvSlide(root), mvNodeTimeSlideUniform(psi)",
)
FOSSILS = Target(f"{taxa(FOSSIL_AGES)}\n{UNIFORM}\n{CALIBRATION}", AGES, lambda: dated(FOSSIL_AGES, 0.7), HELPERS)
FOSSIL_TOPOLOGIES = FOSSILS._replace(helpers=LIVING.helpers)
FOSSIL_AGES_ALONE = FOSSILS._replace(helpers="mvSlide(root), mvFNPR(psi)")
ORIGIN = Target(
    f"{taxa()}\npsi ~ dnBDSTP(originAge=4, lambda=1, mu=0, phi=0, r=1, rho=1, taxa=taxa)",
    AGES,
    lambda: dated((0,) * 5, math.inf, under_origin=True),
    "mvNodeTimeSlideUniform(psi), mvFNPR(psi)",
)
RATES = Target(
    f"{FOSSILS.model}\nfor (i in 1:8) r[i] ~ dnGamma(3, 2)\ns ~ dnIID(8, dnGamma(4, 1))",
    f"{AGES}, r[1], r[6], s[2], s[7]",
    lambda: (t := FOSSILS.truth())._replace(numbers=[*t.numbers, *[gamma(3, 2)] * 2, *[gamma(4, 1)] * 2]),
    f"{HELPERS}, mvIidPrior(s, weight=0.2), " + ", ".join(f"mvIidPrior(r[{i}], weight=0.1)" for i in range(1, 9)),
)
LENGTHS = "psi.treeLength(), psi.branchLength(1), psi.branchLength(7)"
UNROOTED = Target(
    f"{taxa()}\npsi ~ dnUniformTopologyBranchLength(taxa, branchLengthDistribution=dnExponential(10))",
    LENGTHS,
    unrooted,
    "mvBranchLengthScale(psi, delta=3, weight=3)",
)
OUTGROUP = UNROOTED._replace(
    model=UNROOTED.model.replace("(taxa,", f"(taxa, outgroup={clade([1, 3])},"),
    truth=lambda: unrooted(frozenset([1, 3])),
)
ASSEMBLED = Target(
    f"{taxa()}\nshape ~ dnUniformTopology(taxa)\nb ~ dnIID(7, dnExponential(10))\npsi := treeAssembly(shape, b)",
    LENGTHS,
    unrooted,
    "mvIidPrior(b)",
)


class Case(NamedTuple):
    call: str
    target: Target
    has_ratio: bool = True
    then: tuple = ()


UP_DOWN = ("addVariable(psi, up=TRUE)", "addVariable(s, up=FALSE)", "addVariable(root, up=TRUE)")
BOTH_RATES = ("addRates(r)", "addRates(s)")
CASES = [
    Case("mvNNI(psi)", UNROOTED, False),
    Case("mvNNI(psi)", OUTGROUP, False),
    Case("mvNNI(shape)", ASSEMBLED, False),
    Case("mvSPR(psi)", UNROOTED, False),
    Case("mvSPR(psi)", OUTGROUP, False),
    Case("mvSubtreeSwap(psi)", UNROOTED, False),
    Case("mvBranchLengthScale(psi)", UNROOTED._replace(helpers="mvNNI(psi)")),
    Case("mvTreeScale(psi)", UNROOTED._replace(helpers=f"mvNNI(psi), {UNROOTED.helpers}")),
    Case("mvNNI(psi)", LIVING),
    Case("mvNNI(psi)", FOSSIL_TOPOLOGIES),
    Case("mvNarrow(psi)", LIVING, False),
    Case("mvNarrow(psi)", FOSSIL_TOPOLOGIES, False),
    Case("mvFNPR(psi)", LIVING, False),
    Case("mvFNPR(psi)", FOSSIL_TOPOLOGIES, False),
    Case("mvGPR(psi)", FOSSIL_TOPOLOGIES),
    Case("mvNodeTimeSlideUniform(psi)", FOSSIL_AGES_ALONE, False),
    Case("mvNodeTimeSlideBeta(psi, delta=3)", FOSSILS),
    Case("mvNodeTimeScale(psi)", FOSSILS),
    Case("mvNodeTimeSlidePathTruncatedNormal(psi, 2, tune=FALSE)", FOSSIL_AGES_ALONE),
    Case("mvNodeTimeSlidePathTruncatedNormal(psi, 0.4, scaleByAge=FALSE, tune=FALSE)", FOSSIL_AGES_ALONE),
    Case("mvSubtreeScale(psi)", FOSSILS),
    Case("mvLayeredScaleProposal(psi)", FOSSILS),
    Case("mvTreeScale(psi, root)", FOSSILS),
    Case("mvTreeScale(psi, 0.5, TRUE)", ORIGIN),
    Case("mvRootTimeSlideUniform(psi, 4)", ORIGIN, False),
    Case("mvRootTimeSlideUniform(psi, 3.5)", FOSSILS, False),
    Case("mvRootTimeSlide(psi)", ORIGIN, False),
    Case("mvRootTimeScaleBactrian(psi)", ORIGIN),
    Case("mvRootTimeScaleBactrian(psi)", FOSSILS),
    Case("mvRateAgeBetaShift(psi, r)", RATES),
    Case("mvNodeRateTimeSlideUniform(psi, r)", RATES),
    Case("mvRateAgeProposal(psi)", RATES, then=BOTH_RATES),
    Case("mvRateAgeSubtreeProposal(psi)", RATES, then=BOTH_RATES),
    Case("mvUpDownScale()", RATES, then=UP_DOWN),
    Case("mvUpDownSlide()", RATES, False, then=UP_DOWN[:2]),
]
MOVES_TESTED = {case.call.partition("(")[0] for case in CASES} - {"mvUpDownScale", "mvUpDownSlide"}
each_case = pytest.mark.parametrize(
    "case", CASES, ids=[f"{case.call.partition('(')[0]}-{i}" for i, case in enumerate(CASES)]
)


def _without_ratio(rng: Rng, propose: Draw) -> float:
    ratio = sample(propose, rng)
    return 0.0 if abs(ratio) < math.inf else ratio


def drop_ratio(move):
    def build(context):
        proposal = move.build(context)
        return proposal._replace(kernel=_without_ratio, operands=(CHAIN_RNG, Bound(proposal.kernel, proposal.operands)))

    return replace(move, build=build)


def draws(case, generations=40_000, sabotage=False, check=False):
    """The topology's code, then the numbers."""
    generations *= 3 if "Path" in case.call else 1  # its ratio matters only beside the bounds
    call = f"{case.call[:-1]}{'' if case.call.endswith('()') else ', '}weight=4)"
    lines = [case.target.model, f"shown := [{CODE}, {case.target.shown}]", f"tested = {call}"]
    session = run("\n".join([*lines, *(f"tested.{method}" for method in case.then)]), check=check)
    if sabotage:
        session["tested"] = drop_ratio(session["tested"])
    session.run(
        'setOption("outputPrecision", 10)\n'
        'monitors = [mnFile(shown, filename="trace.log", printgen=5)]\n'
        f"chain = mcmc(model(shown), monitors, [tested, {case.target.helpers}])\n"
        f"chain.burnin({generations // 20}, 100)\nchain.run({generations}, verbose=0)"
    )
    assert not session["chain"].sampler.lowering.callbacks
    return np.array([column for header, column in read_trace("trace.log").items() if header.startswith("shown")])


def error_of_share(hits, p):
    """In standard errors, on the arcsine scale, which suits rare events too. A stuck chain gets no allowance."""
    size = max(effective_size(hits * 1.0), 300) if hits.std() else hits.size
    return abs(math.asin(math.sqrt(hits.mean())) - math.asin(math.sqrt(p))) * 2 * math.sqrt(size)


def worst_error(columns, truth, rarest=0.004):
    topologies, *numbers = columns
    assert set(topologies) <= truth.topologies.keys()
    errors = [error_of_share(topologies == key, p) for key, p in truth.topologies.items() if p > rarest]
    for place in range(len(GROUPS)):
        p = sum(own for key, own in truth.topologies.items() if key >> place & 1)
        errors.append(error_of_share(topologies.astype(int) >> place & 1, min(p, 1)))
    for column, (points, levels) in zip(numbers, truth.numbers, strict=True):
        errors += [error_of_share(column <= point, p) for point, p in zip(points, levels)]
    return max(errors)


def test_the_references_have_all_topologies():
    assert len(unrooted().topologies) == 15
    assert len(unrooted(frozenset([1, 3])).topologies) == 3
    assert len(yule_topologies()) == 105


@each_case
def test_move_samples_its_target_and_needs_its_ratio(case):
    right, truth = draws(case), case.target.truth()
    assert worst_error(right, truth) < MOST_ERRORS
    if case.has_ratio:
        assert worst_error(draws(case, sabotage=True), truth) > LEAST_ERRORS


@each_case
def test_move_is_accepted_and_leaves_nothing_stale(case):
    alone = case._replace(
        target=case.target._replace(
            helpers="mvNNI(psi, weight=0)" if case.target is not ASSEMBLED else "mvIidPrior(b, weight=0)"
        )
    )
    assert np.ptp(draws(alone, generations=40, check=True), axis=1).any()
