"""Simulation-based calibration of whole models under automatic moves."""

import pytest
from rev import run

MODELS = {
    "correlated traits": (
        """tree <- pbtree(n=20, scale=1)
        rate ~ dnLoguniform(1e-3, 1)
        shares ~ dnDirichlet(rep(1.0, 4))
        R ~ dnLKJ(1.0, 4)
        Sigma := fnDecompVarCovar((shares * 4)^0.5, R)
        X ~ dnPhyloMultivariateBrownianREML(tree, branchRates=rate^0.5, rateMatrix=Sigma)""",
        200,
    ),
    "branch diversification": (
        """birth ~ dnLoguniform(0.6, 1.2)
        death ~ dnLoguniform(0.02, 0.3)
        spread ~ dnUniform(0.05, 0.5)
        shift ~ dnUniform(0, 0.5)
        births := fnDiscretizeDistribution(dnLognormal(ln(birth), spread), 3)
        X ~ dnCDBDP(rootAge=2.5, speciationRates=births, extinctionRates=rep(death, 3), Q=fnJC(3), delta=shift,
                    pi=simplex(1, 1, 1), rho=0.8, condition="survival")""",
        100,
    ),
    "relaxed clock": (
        """for (i in 1:6) taxa[i] <- taxon("t" + i)
        birth ~ dnGamma(4, 4)
        root ~ dnUniform(1, 3)
        psi ~ dnBDP(lambda=birth, mu=0, rootAge=root, taxa=taxa, condition="nTaxa")
        total := psi.treeLength()
        pair := tmrca(psi, clade("t1", "t2"))
        clock ~ dnLoguniform(0.03, 0.3)
        spread ~ dnExponential(3)
        for (b in 1:10) rate[b] ~ dnLognormal(ln(clock) - spread^2 / 2, spread)
        kappa ~ dnLognormal(1, 0.5)
        freqs ~ dnDirichlet(rep(5, 4))
        X ~ dnPhyloCTMC(psi, Q=fnHKY(kappa, freqs), branchRates=rate, type="DNA", nSites=100)""",
        100,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("model", "simulations"), MODELS.values(), ids=MODELS)
def test_the_truth_ranks_uniformly(model, simulations, capsys):
    run(
        f"""{model}
        X.clamp(X)
        check = validationAnalysis(mcmc(model(X), []), {simulations})
        check.burnin(generations=150, tuningInterval=50)
        check.run(generations=300)
        check.summarize()"""
    )
    report = capsys.readouterr().out
    print(report)
    assert report.endswith("passed.\n")
