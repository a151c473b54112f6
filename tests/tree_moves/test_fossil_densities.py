"""The shortcuts that a chain takes on a moving time tree give the densities that the interpreter computes in full."""

import math

import numpy as np
import pytest
from rev import run

from revpy.engine.lowering import realise
from revpy.kernels.operands import Slot
from revpy.phylo.alignments import absent
from revpy.phylo.birth_death import density, nodes, steady
from revpy.phylo.birth_death.process import Process

TAXA = 'for (i in 1:9) taxa[i] <- taxon("t" + i, min=max([0, i - 5]) / 4, max=ifelse(i > 5, 2.5, 0.0))\n'
MOVES = (
    "[mvFNPR(tree), mvNNI(tree), mvNodeTimeSlideUniform(tree), mvCollapseExpandFossilBranch(tree), "
    "mvFossilTipTimeUniform(tree), mvRootTimeSlide(tree), mvScale(k)]"
)
PRIOR = "dnFBDP(originAge=3, lambda=k, mu=0.5, psi=1, rho=0.7, taxa=taxa)"


def compare(model):
    """Returns the kernels of the chain's steps."""
    session = run(
        f"{TAXA}k ~ dnExponential(1)\n{model}\na = mcmc(model(tree), VectorMonitors(), {MOVES}, likelihoodHeat=0.3)"
    )
    analysis, topologies = session["a"], set()
    lowering, chain = analysis.sampler.lowering, analysis.chains[0]
    for _ in range(15):
        session.run("a.burnin(10, 5)")
        for variable in (variable for variable in lowering.states if not variable.clamped):
            variable.restore(realise(lowering.states[variable], None, chain.memory.view), True)
        topologies.add(lowering.member(session.interpreter.workspace["tree"]).value.child_lists)
        expected = [sum(v.log_density() for v in lowering.states if v.clamped == data) for data in (False, True)]
        assert chain.log_densities() == pytest.approx(expected, rel=1e-10)
    assert len(topologies) > 10
    return {slot.step.kernel for slot in analysis.sampler.plan.active if isinstance(slot, Slot) and slot.step}


@pytest.mark.parametrize(
    "prior",
    [
        PRIOR,
        'dnBDSTP(rootAge=3, lambda=k, mu=k, psi=0.4, r=0.3, rho=0.5, condition="survival", taxa=taxa)',
        'dnBDSTP(originAge=3, lambda=1, mu=0, psi=k, r=0.6, rho=0, condition="sampling", taxa=taxa)',
    ],
)
def test_priors_with_steady_rates(prior):
    assert steady._nodes in compare(f"tree ~ {prior}")


def test_fossils_cross_the_changes_of_a_skyline():
    rates = "lambda=[k, 2 * k, 1], mu=[0.5, 1, 0.2], psi=[1, 0.3, 2], r=[0, 0.4, 0.1], timeline=[0.6, 1.4]"
    assert density._sweep in compare(f"tree ~ dnBDSTP(originAge=3, {rates}, rho=0.7, taxa=taxa)")


@pytest.mark.parametrize(
    "rates",
    [(1, 1, 1e-9, 1), (400, 0, 0.1, 0.5), (0.1, 900, 2, 1), (1e-9, 1e-9, 1e-9, 0.2), (0, 1, 1, 1), (1, 1, 0, 1)],
)
@pytest.mark.parametrize("moves", [True, False])
def test_steady_rates_at_their_extremes(rates, moves):
    tree = run('tree <- readTrees(text="((((a:1,b:1):1,c:0):1,d:0.5):1,e:4);")[1]')["tree"]
    birth, death, sampling, rho = (np.array([rate], float) for rate in rates)
    none = np.zeros(0)
    process = Process(none, birth, death, sampling, np.zeros(1), rho, none, none, none)
    counts = nodes.tally_of(tree, tree.ages, True)
    swept = density.sweep(process, counts, 5.0)
    found = steady.steady_sweep(process, tree, None if moves else counts, 5.0, True)
    assert found[0] == pytest.approx(swept[0] - math.log(2), rel=1e-11)
    assert found[0] == -math.inf or found[1] == pytest.approx(swept[1], abs=1e-11)


@pytest.mark.parametrize("scale", [1e-12, 0.03, 1, 500])
@pytest.mark.parametrize(
    "prior",
    [
        "dnFBDP(originAge=50 + k, lambda=k, mu=k, psi=0.1, rho=0.7, taxa=taxa)",
        'dnBDSTP(rootAge=fixed.rootAge(), lambda=k, mu=0.2, psi=0.4, r=0.3, rho=0.5, condition="survival", taxa=taxa)',
    ],
)
def test_steady_rates_on_a_large_fixed_tree(prior, scale):
    text = "(a:0.01,b:0.01)"
    for i in range(1, 1200):  # living tips, fossil tips and sampled ancestors
        text = f"({text}:0.01,t{i}:{[0.01 * (i + 1), 0.005, 0][i % 3 * (i < 1199)]:.3f})"
    session = run(
        f'fixed <- readTrees(text="{text};")[1]; taxa <- fixed.taxa()\n'
        f"k ~ dnExponential(1); k.setValue({scale}); tree ~ {prior}; tree.clamp(fixed)\n"
        "expected <- tree.lnProbability()\n"
        "a = mcmc(model(k), VectorMonitors(), [mvScale(k, lambda=1e-15)]); a.run(1)"
    )
    assert session["a"].chains[0].log_densities()[1] == pytest.approx(session["expected"], rel=1e-10)
    active = session["a"].sampler.plan.active
    assert steady._fixed_nodes in {slot.step.kernel for slot in active if isinstance(slot, Slot) and slot.step}


HKY = "fnHKY(k, simplex(1, 2, 3, 4))"


@pytest.mark.parametrize(
    ("arguments", "is_pruned"),
    [
        (f"{HKY}, branchRates=0.3, siteRates=[0.2, 1.8], pInv=0.2", True),
        ("fnF81(simplex(1, 2, 3, 4)), branchRates=k * seq(0.1, 1.6, 0.1)", True),
        ('[fnJC(2), fnF81(simplex(1, 3))], siteMatrices=TRUE, type="Standard", coding="variable"', True),
        (f"{HKY}, rootFrequencies=simplex(4, 3, 2, 1)", False),
    ],
)
def test_tips_without_data(arguments, is_pruned):
    process = f"dnPhyloCTMC(tree, {arguments}, nSites=20)"
    model = (
        f"tree ~ {PRIOR}\nfull ~ {process}\ndata <- full\nclear(full)\n"
        'data.removeTaxa(["t1", "t4", "t7", "t9"])\ndata.addMissingTaxa(taxa)\n'
        f"x ~ {process}\nx.clamp(data)"
    )
    assert (absent._renumbered in compare(model)) == is_pruned
