"""Beside sampled ancestors, each move samples small trees as forward simulation of the process says."""

from collections import Counter
from functools import cache, partial

import numpy as np
import pytest
from rev import read_trace, run
from tree_moves.forward_fossils import BIRTH, DEATH, NODES, RANGES, RHO, SAMPLING, STARTS, TIPS, simulate
from tree_moves.test_tree_invariance import (
    BOTH_RATES,
    CODE,
    GROUPS,
    LEAST_ERRORS,
    MOST_ERRORS,
    NAMES,
    Case,
    Target,
    Truth,
    clade,
    draws,
    error_of_share,
    gamma,
    quantiles,
    worst_error,
)

BITS = {sum(1 << tip for tip in group): 1 << place for place, group in enumerate(GROUPS)}


@cache
def simulated(from_root, removal, count):
    return simulate(count, from_root, removal)


@cache
def truth(from_root=False, removal=0.0, required=0, without_ancestors=False, count=120_000):
    parents, ages, starts = simulated(from_root, removal, count)
    rows, below = np.arange(starts.size), np.zeros(parents.shape, np.int64)
    below[:, :TIPS] = 1 << np.arange(TIPS)
    for node in range(NODES - 1):  # the simulation numbers each node after its children
        below[rows, parents[:, node]] |= below[:, node]
    lengths = np.take_along_axis(ages, parents, 1)[:, :-1] - ages[:, :-1]
    ancestors = (lengths[:, :TIPS] == 0).sum(axis=1)
    kept = ((below == required).any(axis=1) | (not required)) & ((ancestors == 0) | (not without_ancestors))
    codes = np.array([BITS.get(tips, 0) for tips in range(1 << TIPS)])[below[kept]].sum(axis=1)
    crown = np.where(below & 3 == 3, ages, np.inf).min(axis=1)
    numbers = [quantiles(x[kept]) for x in (starts, ages[:, -1], lengths.sum(axis=1), crown, *ages[:, 2:TIPS].T)]
    for x, points in [(ancestors, (0, 1, 2)), *((lengths[:, tip], (0, 0.1, 0.5)) for tip in range(2, TIPS))]:
        numbers.append((points, [np.mean(x[kept] <= point) for point in points]))
    shares = Counter(codes.tolist())
    return Truth({code: count / codes.size for code, count in shares.items()}, numbers)


def worst(columns, expected):
    """The simulation misses the rarest topologies, about as often as it sees one just once."""
    unseen, shares = ~np.isin(columns[0], list(expected.topologies)), np.array(list(expected.topologies.values()))
    assert unseen.mean() < 0.002 + 3 * shares[shares == shares.min()].sum()
    return worst_error(columns[:, ~unseen], expected, rarest=0.015)  # rarer ones get too few visits to be judged


TAXA = ", ".join(f'taxon("{name}", min={low:.2f}, max={high:.2f})' for name, (low, high) in zip(NAMES, RANGES))
START = f"taxa <- [{TAXA}]\nstart ~ dnUniform{STARTS}\n"
PROCESS = f"lambda={BIRTH}, mu={DEATH}, psi={SAMPLING}, rho={RHO}, taxa=taxa"
SHOWN = (
    f"start, psi.rootAge(), psi.treeLength(), tmrca(psi, {clade([0, 1])}), "
    + "".join(f"tmrca(psi, {clade([tip])}), " for tip in range(2, TIPS))
    + "psi.numSampledAncestors(), psi.branchLength(3), psi.branchLength(4), psi.branchLength(5)"
)
COLLAPSE, TIMES = "mvCollapseExpandFossilBranch(psi, start)", "mvFossilTipTimeUniform(psi)"
AGES = "mvSlide(start, weight=0.5), mvNodeTimeSlideUniform(psi, weight=0.6), mvRootTimeSlide(psi, weight=0.5)"
SHAPES = "mvFNPR(psi, weight=0.7), mvNNI(psi, weight=0.7)"
ORIGIN = Target(
    f"{START}psi ~ dnFBDP(originAge=start, {PROCESS})", SHOWN, truth, f"{AGES}, {SHAPES}, {COLLAPSE}, {TIMES}"
)
TOPOLOGIES = ORIGIN._replace(helpers=f"{AGES}, {COLLAPSE}, {TIMES}")
ANCESTORS = ORIGIN._replace(helpers=f"{AGES}, {SHAPES}, {TIMES}")
TIP_AGES = ORIGIN._replace(helpers=f"{AGES}, {SHAPES}, {COLLAPSE}")
ROOT = ORIGIN._replace(
    model=f"{START}psi ~ dnBDSTP(rootAge=start, {PROCESS}, r=0.3)", truth=partial(truth, from_root=True, removal=0.3)
)
CONSTRAINED = ANCESTORS._replace(
    model=f"{START}psi ~ dnConstrainedTopology(dnFBDP(originAge=start, {PROCESS}), {clade([0, 2])})",
    truth=partial(truth, required=0b101),
)
NO_ANCESTORS = ANCESTORS._replace(
    model=f"{START}psi ~ dnBDSTP(originAge=start, {PROCESS}, r=0.7)",
    truth=partial(truth, removal=0.7, without_ancestors=True),
)
RATES = Target(
    f"{ORIGIN.model}\nfor (i in 1:8) r[i] ~ dnGamma(3, 2)\ns ~ dnIID(8, dnGamma(4, 1))",
    f"{SHOWN}, r[4], r[6], s[5], s[7]",
    lambda **size: (t := truth(**size))._replace(numbers=[*t.numbers, *[gamma(3, 2)] * 2, *[gamma(4, 1)] * 2]),
    f"{ORIGIN.helpers}, mvIidPrior(s, weight=0.2), "
    + ", ".join(f"mvIidPrior(r[{i}], weight=0.1)" for i in range(1, 9)),
)
STATES = TIP_AGES._replace(
    model=f"{START}start.setValue(2)\nfirst <- rFBDP(1, originAge=2, {PROCESS})[1]\n"
    f"psi ~ dnCDBDP(originAge=start, lambda=rep({BIRTH}, 2), mu=rep({DEATH}, 2), psi=rep({SAMPLING}, 2), rho={RHO})\n"
    "psi.setValue(first)",
    shown=SHOWN.replace("psi.branchLength(3), psi.branchLength(4), psi.branchLength(5)", "")
    + ", ".join(f'psi.branchLength(psi.tipIndex("{name}"))' for name in "cde"),
)
UP_DOWN = ("addVariable(psi, up=TRUE)", "addVariable(s, up=FALSE)", "addVariable(start, up=TRUE)")
# `has_ratio` is False where trees with so few splits would hardly show its loss. test_fossil_balance does.
CASES = [
    Case(COLLAPSE, ANCESTORS),
    Case("mvCollapseExpandFossilBranch(psi)", CONSTRAINED, False),
    Case("mvFossilTipTimeUniform(psi, start)", TIP_AGES, False),
    Case("mvFossilTimeSlideUniform(psi, delta=0.4)", TIP_AGES, False),
    Case('mvFossilTipTimeSlideUniform(psi, min=0.7, max=1.1, tip="d")', ORIGIN, False),
    Case("mvFNPR(psi)", TOPOLOGIES, False),
    Case("mvNarrow(psi)", TOPOLOGIES, False),
    Case("mvNNI(psi)", TOPOLOGIES, False),
    Case("mvGuidedSPR(psi)", ORIGIN),
    Case("mvSubtreeScale(psi)", ORIGIN, False),
    Case("mvTreeScale(psi)", ORIGIN),
    Case("mvAdaptiveBlock()", ORIGIN, False, ("addVariable(psi)", "addVariable(start)")),
]
LONG_CASES = [
    Case("mvFossilTipTimeSlideUniform(psi)", STATES, False),
    Case(COLLAPSE, ROOT),
    Case("mvGPR(psi)", TOPOLOGIES, False),
    Case("mvGuidedNNI(psi)", TOPOLOGIES, False),
    Case("mvGuidedSPR(psi)", ROOT),
    Case("mvGuidedSPR(psi)", NO_ANCESTORS, False),
    Case("mvNodeTimeSlideBeta(psi, delta=3)", ORIGIN),
    Case("mvNodeTimeScale(psi)", ORIGIN),
    Case("mvNodeTimeSlidePathTruncatedNormal(psi, 1, tune=FALSE)", ORIGIN, False),
    Case("mvLayeredScaleProposal(psi)", ORIGIN, False),
    Case("mvTreeScale(psi, start)", ROOT),
    Case("mvRootTimeSlideUniform(psi, start)", ORIGIN, False),
    Case("mvRootTimeScaleBactrian(psi)", ORIGIN),
    Case("mvAdaptiveSingle(psi)", ORIGIN),
    Case("mvNodeRateTimeSlideUniform(psi, r)", RATES),
    Case("mvRateAgeProposal(psi)", RATES, then=BOTH_RATES),
    Case("mvRateAgeSubtreeProposal(psi)", RATES, then=BOTH_RATES),
    Case("mvConstantDistance(psi, r)", RATES, False),
    Case("mvGuidedNNI(psi, r)", RATES, False),
    Case("mvUpDownScale()", RATES, then=UP_DOWN),
    Case("mvUpDownSlide()", RATES, False, then=UP_DOWN[:2]),
    Case("mvRateAgeBetaShift(psi, r)", RATES, False),
]
MOVES_TESTED = {"mvCollapseExpandFossilBranch", "mvFossilTipTimeUniform", "mvFossilTipTimeSlideUniform"}


def named(cases, *marks):
    return [pytest.param(case, id=f"{case.call.partition('(')[0]}-{i}", marks=marks) for i, case in enumerate(cases)]


@pytest.mark.parametrize("case", [*named(CASES), *named(LONG_CASES, pytest.mark.slow)])
def test_move_samples_the_simulated_trees(case):
    generations, expected = (
        (30_000, case.target.truth()) if case in CASES else (100_000, case.target.truth(count=500_000))
    )
    assert worst(draws(case, generations), expected) < MOST_ERRORS
    if case.has_ratio:
        assert worst(draws(case, generations, sabotage=True), expected) > LEAST_ERRORS


def sampled(model, shown, moves, generations, check=False):
    monitor = 'mnFile(shown, filename="trace.log", printgen=2)'
    chain = f"chain = mcmc(model(shown), [{monitor}], {moves})\nchain.burnin({generations // 10}, 100)"
    run(
        f'setOption("outputPrecision", 10)\n{model}\nshown := [{shown}]\n{chain}\nchain.run({generations}, verbose=0)',
        check=check,
    )
    return np.array([column for header, column in read_trace("trace.log").items() if header.startswith("shown")])


@pytest.mark.parametrize("target", [ORIGIN, pytest.param(ROOT, marks=pytest.mark.slow)], ids=["origin", "root"])
def test_automatic_moves_sample_the_simulated_trees(target):
    assert worst(sampled(target.model, f"{CODE}, {SHOWN}", "VectorMoves()", 16_000), target.truth()) < MOST_ERRORS


def test_moves_leave_nothing_stale():
    moves = ", ".join(case.call for case in CASES if not case.then)
    model = f'{RATES.model}\nsmaller := fnPruneTree(psi, ["a", "e"])\nx ~ dnNormal(smaller.treeLength(), 1)\nx.clamp(2)'
    assert np.ptp(
        sampled(model, f"{SHOWN}, sum(r)", f"[{moves}, mvRateAgeBetaShift(psi, r), mvSlide(start)]", 20, check=True),
        axis=1,
    ).all()


def test_fossils_of_one_age_are_sampled_as_they_are_drawn():
    taxa = 'taxa <- [taxon("a"), taxon("b"), taxon("c", age=0.5), taxon("d", age=0.5), taxon("e", age=0.5)]'
    trees = run(f"{taxa}\ntrees <- rFBDP(1500, originAge=2, {PROCESS})")["trees"]
    drawn = np.array([np.count_nonzero(tree.lengths[:TIPS] == 0) for tree in trees])
    model, moves = f"{taxa}\npsi ~ dnFBDP(originAge=2, {PROCESS})", "VectorMoves()"
    (counts,) = sampled(model, "psi.numSampledAncestors()", moves, 2000)
    assert counts.max() == drawn.max() == 2  # a third would have to lie on the lineage of another
    assert max(error_of_share(counts == count, np.mean(drawn == count)) for count in range(3)) < MOST_ERRORS
