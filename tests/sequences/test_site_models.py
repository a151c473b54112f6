"""Site models give the likelihoods of the same models spelled out in dnPhyloCTMC's arguments."""

from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run, value

SETUP = """tree <- readTrees(text="(((A:1,B:1):1.5,E:2.5):1,(C:2,D:2):1.5);")[1]
dna <- readDiscreteCharacterData("x.fasta")
a ~ dnExponential(1); a.setValue(0.5)
p ~ dnBeta(2, 5); p.setValue(0.3)
Q := fnHKY(4 * a, simplex(1, 2, 3, 4))
R <- fnF81(simplex(4, 1, 1, 1))
gamma := fnDiscretizeGamma(a, a, 4)
"""
MIXTURE = "fnMixtureASRV([Q, R], simplex(1, 3))"
SPELLED_OUT = {
    "fnGammaASRV(Q, a)": "Q, siteRates=gamma",
    "Q |> fnGammaASRV(a) |> fnInvASRV(p)": "Q, siteRates=gamma, pInv=p",
    "Q |> fnInvASRV(p) |> fnGammaASRV(a)": "Q, siteRates=gamma, pInv=p",
    "fnUnitMixture(Q, simplex(1, 1, 1, 5), a)": "Q, simplex(1, 1, 1, 5), siteRates=[a]",
    "fnMixtureASRV(fnScale(Q, [a, 2.0]), simplex(1, 2))": "Q, siteRates=[a, 2.0], siteRatesProbs=simplex(1, 2)",
    f"{MIXTURE} |> fnGammaASRV(a) |> fnInvASRV(p)": "[Q, R], siteMatrices=simplex(1, 3), siteRates=gamma, pInv=p",
    "fnMixtureASRV([fnGammaASRV(Q, a), fnGammaASRV(R, a)])": "[Q, R], siteMatrices=TRUE, siteRates=gamma",
    "fnMixtureASRV([fnInvASRV(Q, p), fnInvASRV(R, p)])": "[Q, R], siteMatrices=TRUE, pInv=p",
}


@pytest.fixture(autouse=True)
def alignment(in_scratch_folder):
    Path("x.fasta").write_text(">A\nACGTAC\n>B\nACGTTC\n>C\nAGG-TC\n>D\nAGGRT?\n>E\nATGCTC\n")


def clamped(arguments):
    return f"{SETUP}x ~ dnPhyloCTMC(tree, {arguments}, branchRates=0.2)\nx.clamp(dna)\n"


@pytest.mark.parametrize(("model", "arguments"), SPELLED_OUT.items())
def test_a_chain_has_the_likelihood_of_the_model_spelled_out(model, arguments):
    chain = 'analysis = mcmc(model(a, p), [mnModel(filename="m.log")], [mvScale(a), mvSlide(p)])\nanalysis.run(20)'
    session = run(clamped(model) + chain, check=True)
    log = read_trace("m.log")
    assert not session["analysis"].sampler.lowering.callbacks
    for row in (0, -1):
        at_sample = f"{clamped(arguments)}a.setValue({log['a'][row]})\np.setValue({log['p'][row]})"
        assert log["Likelihood"][row] == pytest.approx(value("x.lnProbability()", at_sample), abs=1e-4)


def test_a_mixture_has_the_likelihood_and_rate_that_revbayes_gives():
    model = "fnMixtureASRV([fnGammaASRV(Q, 0.5), fnScale(R, 0.2)])"
    assert value("x.lnProbability()", clamped(model)) == pytest.approx(-24.90747)
    assert value(f"{model}.rate()", SETUP) == pytest.approx(0.6)
    assert value(f"{model}.weights()", SETUP) == pytest.approx([0.125] * 4 + [0.5])


def test_each_part_of_a_mixture_keeps_its_root_even_at_rate_0():
    parts = "fnScale(Q, 0.0)", "fnUnitMixture(R, simplex(1, 1, 1, 5))"
    alone = [np.exp(value("x.siteLikelihoods()", clamped(part))) for part in parts]
    mixed = value("x.lnProbability()", clamped(f"fnMixtureASRV([{', '.join(parts)}], simplex(1, 3))"))
    assert alone[0][0] == pytest.approx(0.1)
    assert mixed == pytest.approx(np.log(alone[0] / 4 + 3 * alone[1] / 4).sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fnGammaASRV(Q, a), pInv=p", "has its own"),
        ("fnMixtureASRV([Q, R], simplex(1, 1, 1))", "2 models but 3 fractions"),
        ("fnInvASRV(Q, 1)", "below 1"),
    ],
)
def test_what_cannot_be_built_is_refused(arguments, message):
    assert message in error(clamped(arguments))
