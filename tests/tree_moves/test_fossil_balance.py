"""On a tree with many splits and sampled ancestors, each move is in detailed balance, but not without its ratio.

Moves that were checked against forward simulation drive the chain. The tested move only proposes. A try's log ratio
and its change in the log posterior both change sign on the way back, so under detailed balance either has a mean of 0
over the tries that would be accepted. That shows far smaller faults than the distribution of a chain does.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from rev import run
from tree_moves.test_tree_invariance import LEAST_ERRORS, MOST_ERRORS

from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch
from revpy.kernels.types import Draw, Function, Matrix, Rng, Vector, apply, sample

GENERATIONS, BATCHES = 120_000, 60
BY_RATIO, BY_CHANGE, WITHOUT_RATIO, ACCEPTED = range(4)
MODEL = """
for (i in 1:12) taxa[i] <- taxon("t" + i, min=max([0, i - 6]) / 8, max=ifelse(i > 6, (i - 4) / 2.5, 0.0))
start ~ dnUniform(2.5, 4)
psi ~ dnBDSTP(%s=start, lambda=1.2, mu=0.8, psi=0.7, r=0.1, rho=0.7, taxa=taxa)
s ~ dnIID(22, dnGamma(4, 1))
near ~ dnNormal(tmrca(psi, clade("t1", "t7")) + tmrca(psi, clade("t2", "t3")) + tmrca(psi, clade("t4", "t9")), 1)
near.clamp(3)
"""
DRIVERS = (
    "mvSlide(start), mvNodeTimeSlideUniform(psi, weight=8), mvRootTimeSlide(psi), mvFNPR(psi, weight=3), "
    "mvNarrow(psi, weight=3), mvCollapseExpandFossilBranch(psi, weight=4), mvFossilTipTimeUniform(psi, weight=3), "
    "mvIidPrior(s)"
)
UP_DOWN = "; m.addVariable(psi, up=TRUE); m.addVariable(s, up=FALSE)"
WITH_RATIO = [
    "mvCollapseExpandFossilBranch(psi)",
    "mvNNI(psi)",
    "mvGPR(psi)",
    "mvGuidedSPR(psi)",
    "mvGuidedNNI(psi)",
    "mvGuidedNNI(psi, s)",
    "mvNodeTimeSlideBeta(psi, delta=3)",
    "mvNodeTimeScale(psi)",
    "mvNodeTimeSlidePathTruncatedNormal(psi, 0.5)",
    "mvSubtreeScale(psi)",
    "mvLayeredScaleProposal(psi, lambda=0.3)",
    "mvTreeScale(psi, delta=0.3)",
    "mvRootTimeScaleBactrian(psi)",
    "mvAdaptiveSingle(psi, 0.1)",
    "mvAdaptiveBlock(); m.addVariable(psi); m.addVariable(start)",
    "mvRateAgeBetaShift(psi, s)",
    "mvNodeRateTimeSlideUniform(psi, s)",
    "mvRateAgeProposal(psi); m.addRates(s)",
    "mvRateAgeSubtreeProposal(psi); m.addRates(s)",
    "mvConstantDistance(psi, s)",
    f"mvUpDownScale(lambda=0.2){UP_DOWN}",
]
SYMMETRIC = [
    "mvFossilTipTimeSlideUniform(psi)",
    "mvFossilTipTimeUniform(psi, origin=1.5)",
    "mvRootTimeSlideUniform(psi, 3.5)",
    f"mvUpDownSlide(delta=0.2){UP_DOWN}",
]


def _weigh(rng: Rng, propose: Draw, change: Function, sums: Matrix, tries: Vector) -> float:
    row, ratio = sums[min(int(tries[0]) * BATCHES // GENERATIONS, BATCHES - 1)], sample(propose, rng)
    tries[0] += 1
    rise = apply(change, 0.0) if ratio > -math.inf else -math.inf
    if rise > -math.inf:
        chance = math.exp(min(0.0, rise + ratio))
        row[BY_RATIO] += chance * math.tanh(ratio)
        row[BY_CHANGE] += chance * math.tanh(rise)
        row[WITHOUT_RATIO] += math.exp(min(0.0, rise)) * math.tanh(ratio)
        row[ACCEPTED] += chance
    return -math.inf


def only_proposing(move, sums):
    def build(context):
        proposal = move.build(context)
        for amend in context.amendments:
            proposal = amend(proposal)
        context.amendments.clear()
        inner = Bound(proposal.kernel, proposal.operands)
        return proposal._replace(
            kernel=_weigh, operands=(CHAIN_RNG, inner, context.log_posterior_change(), sums, Scratch(1))
        )

    return replace(move, build=build, learns=False, tune=False)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["originAge", "rootAge"])
def test_moves_are_in_detailed_balance_and_need_their_ratios(start):
    sums = {call: Scratch((BATCHES, 4)) for call in WITH_RATIO + SYMMETRIC}
    session = run(f"{MODEL % start}moves = VectorMoves()\nmoves.append([{DRIVERS}])")
    for call, own in sums.items():
        session.run(f"m = {call}")
        session["m"] = only_proposing(session["m"], own)
        session.run("moves.append(m)")
    session.run(f"chain = mcmc(model(psi, s), VectorMonitors(), moves)\nchain.run({GENERATIONS}, verbose=0)")
    faults = []
    for call, own in sums.items():
        batches = session["chain"].chains[0].memory.view(own)[1:]  # the first is burn-in
        errors = abs(batches.mean(axis=0)) / (batches.std(axis=0) + 1e-6) * math.sqrt(len(batches))
        is_sound = max(errors[BY_RATIO], errors[BY_CHANGE]) < MOST_ERRORS < errors[ACCEPTED]
        if not is_sound or (errors[WITHOUT_RATIO] > LEAST_ERRORS) != (call in WITH_RATIO):
            faults.append((call, np.round(errors, 1)))
    assert not faults
