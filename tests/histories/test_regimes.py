from pathlib import Path

import numpy as np
import pytest
from histories.mapped import allowed, setup, simulate_stays, stays_in, trait_moments
from rev import effective_size, error, read_trace, run
from scipy import stats

from revpy.phylo.characters import ContinuousData

DISTRIBUTIONS_TESTED = dict.fromkeys(
    ["dnPhyloOrnsteinUhlenbeckStateDependent", "dnPhyloBrownianProcessStateDependent"], "test_density_and_draws"
)
MAP = "((A:{0,0.2:2,0.5:1,0.3},B:{1,1},C:{2,0.1:1,0.3}):{1,0.25:0,0.75},(D:{0,0.5},E:{2,0.4:0,0.1}):{0,1.5});"
ALPHA, THETA, SD = [0.8, 0.0, 3.0], [-1.0, 5.0, 2.0], [0.5, 1.5, 1.0]
OU = f"dnPhyloOUSD(h, {ALPHA}, {THETA}, {SD}"
TRAITS = ContinuousData.from_values("ABCDE", [[0.3, 1.0], [-1.2, np.nan], [1.9, 0.1], [1.1, -0.4], [0.2, 0.6]])


def read(text):
    Path("map.tre").write_text(text)
    return 'h <- readCharacterHistory("map.tre")[1]\n'


@pytest.mark.parametrize(
    ("call", "settings"),
    [
        (OU, {}),
        (f'{OU}, rootTreatment="equilibrium"', {"in_equilibrium": True}),
        (f'{OU}, rootValue=0.7, rootTreatment="parameter"', {"root": 0.7}),
        (f"dnPhyloBMSD(h, {SD}, 0.7", {"root": 0.7, "alpha": [0, 0, 0]}),
    ],
)
def test_density_and_draws(call, settings):
    script = f"Y ~ {call}, nSites=3000); drawn <- Y; Y.clamp(traits); p <- Y.lnProbability(); m <- Y.ancestralMeans()"
    session = run(read(MAP) + script, traits=TRAITS)
    tree = session["h"].tree
    mean, covariance = trait_moments(
        tree, stays_in(session["h"]), **{"alpha": ALPHA, "theta": THETA, "sd": SD} | settings
    )
    values, expected = TRAITS.cells[[TRAITS.row_of(name) for name in tree.names]].T, 0.0
    for row in values:
        seen = np.flatnonzero(np.isfinite(row))
        expected += stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])
    assert session["p"] == pytest.approx(expected)
    assert session["m"] == pytest.approx(
        mean + covariance[:, :5] @ np.linalg.solve(covariance[:5, :5], values[0] - mean[:5])
    )
    white = np.linalg.solve(np.linalg.cholesky(covariance[:5, :5]), (session["drawn"].cells.T - mean[:5]).T)
    assert np.abs(white @ white.T / 3000 - np.eye(5)).max() < 0.1


@pytest.mark.parametrize(
    "call",
    [
        "dPhyloBMSD(traits, h, sigma=0, rootValue=0)",
        "dPhyloBMSD(traits, h, sigma=[0, 0, 0], rootValue=0)",
        "dPhyloOUSD(traits, h, alpha=1, sigma=0)",
        "dPhyloBrownianREML(traits, h.getTree(), branchRates=0)",
        "dPhyloBrownianMVN(traits, h.getTree(), siteRates=0)",
        "dPhyloOrnsteinUhlenbeckREML(traits, h.getTree(), sigma=0)",
        "dPhyloMultivariateBrownianREML(traits, h.getTree(), 0, diagonalMatrix(2))",
    ],
)
def test_traits_that_differ_are_impossible_without_variance(call):
    assert run(f"{read(MAP)}p <- {call}", traits=TRAITS)["p"] == -np.inf


def test_a_history_is_read_youngest_first_and_printed_as_it_was(capsys):
    history = run(read(MAP.replace(",B", ",\r\n B").replace("0.5:1", "0.5 : 1")) + "print(h)")["h"]
    assert history.stays[history.tree.tip_named("A")].tolist() == [[1, 0.3], [2, 0.5], [0, 0.2]]
    assert capsys.readouterr().out.strip() == MAP


def test_the_annotations_of_a_file_are_not_taken_for_histories():
    history = run(read("(A:{1,0.25:0,0.75}[&path=7],B:{0,1}[&path=0]);"))["h"]
    assert [history.stays[history.tree.tip_named(name)].tolist() for name in "AB"] == [[[0, 0.75], [1, 0.25]], [[0, 1]]]


def weighted_histories(tree, count):
    """Histories from the prior that fit the tips, each with its weight under the first trait."""
    rng, values = np.random.default_rng(3), TRAITS.cells[[TRAITS.row_of(name) for name in tree.names], 0]
    fitting = [allowed(name, 0) for name in tree.names]
    drawn = (simulate_stays(rng, tree) for _ in range(count))
    return values, [stays for stays in drawn if all(fitting[tip][stays[tip][-1][0]] for tip in range(5))]


@pytest.mark.parametrize("count", [20_000, pytest.param(600_000, marks=pytest.mark.slow)])
def test_a_trait_weighs_the_histories_as_importance_sampling_does(count):
    alpha, theta, sd = [0.8, 0.0, 3.0], [-1.0, 0.0, 2.0], [0.7, 1.5, 2.0]
    tree = run(setup())["tree"]
    values, histories = weighted_histories(tree, count)
    shares = np.array([[sum(t for s, t in h[node] if s == 2) for node in range(7)] for h in histories])
    models = {
        f"dnPhyloOUSD(X.characterHistories(), {alpha}, {theta}, {sd})": alpha,
        "dnPhyloBrownianMVN(tree, sqrt(variances))": [0, 0, 0],
    }
    for call, pulls in models.items():
        run(
            f"""{setup()}X ~ dnPhyloCTMCDASiteIID(tree, Q, root, nSites=1); X.setValue(states)
            for (i in 1:7) {{
                times[i] := X.timeInStates(i, 1)[3]
                variances[i] := sum(X.relativeTimeInStates(i, 1) * {sd}^2)
            }}
            traits.excludeCharacter(2); Y ~ {call}; Y.clamp(traits)
            mcmc(model(X), [mnModel(filename="t.log")], [mvCharacterHistory(X, weight=5)]).run(20000)""",
            traits=TRAITS,
        )
        moments = (trait_moments(tree, h, pulls, theta, sd, None if any(pulls) else 0.0) for h in histories)
        weights = np.array([stats.multivariate_normal.pdf(values, m[:5], c[:5, :5]) for m, c in moments])
        weights, trace = weights / weights.sum(), read_trace("t.log")
        for node, column in enumerate(shares.T):
            chain, mean = trace[f"times[{node + 1}]"], weights @ column
            variance = chain.var() * (1 / effective_size(chain) + weights @ weights)
            assert abs(chain.mean() - mean) < 4 * np.sqrt(variance)


@pytest.mark.parametrize(
    ("text", "script", "message"),
    [
        (MAP, "dnPhyloOUSD(h, theta=[1, 2])", "states 0 to 2"),
        (MAP, "dnPhyloOUSD(h, rootValue=1)", "given together"),
        (MAP, 'dnPhyloOUSD(h, rootTreatment="parameter")', "given together"),
        (MAP, 'dnPhyloOUSD(h, rootTreatment="equilibrium")', "alpha above 0"),
        ("(A:1,B:1);", "", "each branch needs a history"),
        ("(A:{reef,1},B:{reef,1});", "", "numbered from 0"),
        ("(A:{0;1},B:{0,1});", "", "is not a history"),
        ("(A:{0,0.5:1,0.5},B:{0,1});", "", "youngest part first"),
    ],
)
def test_mistakes(text, script, message):
    assert message in error(read(text) + script)
