from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from histories.mapped import ROOT, Q, likelihood, setup, stays_in
from rev import effective_size, error, read_trace, run, z_score
from scipy import stats
from scipy.linalg import expm

from revpy.phylo.histories.records import stays_of

DISTRIBUTIONS_TESTED = {"dnPhyloCTMCDASiteIID": "test_density"}
MOVES_TESTED = {"mvCharacterHistory": "test_rates_times_and_counts_have_their_posterior_means"}
MODEL = """
    rate ~ dnGamma(3, 3)
    X ~ dnPhyloCTMCDASiteIID(tree, Q, root, branchRates=rate, nSites=1)
    X.clamp(states)
"""
MOVES = '[mvScale(rate), mvCharacterHistory(X, weight=3), mvCharacterHistory(X, graph="branch", weight=2)]'
LOG = '[mnModel(filename="t.log")]'
RATES = np.linspace(0.1, 6, 30)


def test_density():
    script = "X ~ dnPhyloCTMCDASiteIID(tree, Q, root, branchRates=1:7, nSites=2)"
    session = run(f"{setup()}{script}; p <- X.lnProbability(); h <- [X.characterHistories(1), X.characterHistories(2)]")
    expected = 0.0
    for stays in map(stays_in, session["h"]):
        expected += np.log(ROOT[stays.pop(7)[0][0]])
        for node, path in stays.items():
            expected += sum((node + 1) * Q[state, state] * time for state, time in path)
            expected += sum(np.log((node + 1) * Q[a, b]) for (a, _), (b, _) in pairwise(path))
    assert session["p"] == pytest.approx(expected)


def test_the_order_of_the_changes_in_a_draw_is_that_of_a_markov_chain():
    script = 'pair <- readTrees(text="(A:6,B:6);")[1]; X ~ dnPhyloCTMCDASiteIID(pair, Q, root, nSites=2500)'
    counts = np.zeros((3, 3, 3))
    for record in run(setup() + script)["X"].paths.records[:2].reshape(5000, -1):
        states, shares = stays_of(record, 3).T
        counts[tuple(states[shares.cumsum().searchsorted([0.1, 0.25, 0.9])].astype(int))] += 1
    expected = 5000 * np.einsum("i,ij,jk->ijk", ROOT @ expm(0.6 * Q), expm(0.9 * Q), expm(3.9 * Q))
    assert stats.chisquare(counts.ravel(), expected.ravel()).pvalue > 0.001


def test_a_branch_may_have_any_number_of_changes():
    script = "X ~ dnPhyloCTMCDASiteIID(tree, fnJC(3), branchRates=3000, nSites=1); n <- X.numCharacterChanges(6)"
    session = run(f"{setup()}{script}; h <- X.characterHistories()")
    mean = 3000 * session["tree"].lengths[5]
    assert abs(session["n"][0] - mean) < 4 * np.sqrt(mean)
    assert len(session["h"].stays[5]) == session["n"][0] + 1


@cache
def posterior_means(tree):
    by_site = np.array([[likelihood(tree, rate, site) for rate in RATES] for site in (0, 1)])
    posterior = stats.gamma.pdf(RATES, 3, scale=1 / 3) * by_site.prod(axis=0)
    values = {"rate": RATES}
    for branch in range(7):
        for name, site, weights in ("counts", 0, 1 - np.eye(3)), ("times", 1, np.diag([0, 1, 0])):
            joint = [likelihood(tree, rate, site, branch, weights) for rate in RATES]
            values[f"{name}[{branch + 1}][{site + 1}]"] = joint / by_site[site]
    return {name: np.average(by_rate, weights=posterior) for name, by_rate in values.items()}


@pytest.mark.parametrize(
    "moves",
    [
        MOVES,
        '[mvScale(rate), mvCharacterHistory(X, lambda=0.3, proposal="uniformization", weight=5)]',
        "[mvScale(rate), mvCharacterHistory(X, qmap_site=other, lambda=0, weight=9)]",
        "NULL",
    ],
    ids=["rejection", "uniformization", "another matrix", "automatic"],
)
def test_rates_times_and_counts_have_their_posterior_means(moves):
    tree = run(
        f"""{setup(2)}{MODEL}
        other <- fnFreeK([0.4, 0.3, 0.1, 0.5, 0.6, 0.6], rescaled=FALSE)
        for (i in 1:7) {{ times[i] := X.timeInStates(i, 2); counts[i] := X.numCharacterChanges(i) }}
        mcmc(model(X), {LOG}{f", {moves}" * (moves != "NULL")}).run(15000)"""
    )["tree"]
    trace = read_trace("t.log")
    for name, mean in posterior_means(tree).items():
        assert abs(z_score(trace[name], mean)) < 4, name
    expected = np.log(likelihood(tree, trace["rate"][-1], 0) * likelihood(tree, trace["rate"][-1], 1))
    assert trace["Likelihood"][-1] == pytest.approx(expected, abs=1e-4)


def test_a_variable_without_data_samples_its_prior_and_so_does_the_rate_under_the_prior():
    free = MODEL.replace("X.clamp(states)", "tip := X.stateFrequencies(1); top := X.stateFrequencies(8)")
    tree = run(f"{setup()}{free}mcmc(model(X), {LOG}, {MOVES}).run(20000)")["tree"]
    trace, prior = read_trace("t.log"), stats.gamma.pdf(RATES, 3, scale=1 / 3)
    at_tip = prior @ [(ROOT @ expm(rate * tree.depths()[0] * Q))[2] for rate in RATES] / prior.sum()
    assert max(abs(z_score(trace[name], x)) for name, x in [("rate", 1), ("top[1]", 0.5), ("tip[3]", at_tip)]) < 4
    run(f"{setup()}{MODEL}mcmc(model(X), {LOG}, {MOVES}).run(20000, underPrior=TRUE)")
    assert abs(z_score(read_trace("t.log")["rate"], 1)) < 4


@pytest.mark.parametrize("short", [0, 1e-7, 0.02])
def test_nodes_that_short_branches_tie_together_change_state(short):
    text = f"(((A:1,C:{short}):{short},B:1):{short},(D:0.5,E:0.5):1.5);"
    tree = run(
        f"""{setup(2)}tree <- readTrees(text="{text}")[1]
        X ~ dnPhyloCTMCDASiteIID(tree, Q, root, nSites=2); X.clamp(states)
        for (i in 1:8) {{ a[i] := X.timeInStates(i, 1)[2]; b[i] := X.timeInStates(i, 2)[1] }}
        mcmc(model(X), {LOG}, [mvCharacterHistory(X, lambda=0.5, weight=5)]).run(10000)"""
    )["tree"]
    trace = read_trace("t.log")
    for branch in np.flatnonzero(tree.lengths[:-1]):
        for name, site, weights in ("a", 0, [0, 1, 0]), ("b", 1, [1, 0, 0]):
            mean = likelihood(tree, 1, site, branch, np.diag(weights)) / likelihood(tree, 1, site)
            column = trace[f"{name}[{branch + 1}]"]
            assert abs(z_score(column, mean)) < 4 if np.ptp(column) else column[0] == pytest.approx(mean, abs=1e-10)


@pytest.mark.parametrize("generations", [20_000, pytest.param(400_000, marks=pytest.mark.slow)])
def test_a_moving_tree_has_the_posterior_that_it_has_without_histories(generations):
    traces = []
    for family, moves in ("dnPhyloCTMC", "mvScale(rate)"), ("dnPhyloCTMCDASiteIID", MOVES[1:-1]):
        run(
            f"""{setup()}psi ~ dnUniformTimeTree(rootAge=2, taxa=states.taxa())
            {MODEL.replace("dnPhyloCTMCDASiteIID(tree", f"{family}(psi")}
            size := psi.treeLength(); meeting := tmrca(psi, clade("A", "E"))
            moves = [mvNNI(psi, weight=2), mvFNPR(psi, weight=2), mvNodeTimeSlideUniform(psi, weight=2), {moves}]
            mcmc(model(X), {LOG}, moves, nruns=2, combine="sequential").run({generations})"""
        )
        traces.append(read_trace("t.log"))
    for name in "rate", "size", "meeting":
        variance = sum(trace[name].var() / effective_size(trace[name]) for trace in traces)
        assert abs(traces[0][name].mean() - traces[1][name].mean()) < 4 * np.sqrt(variance)


@pytest.mark.parametrize("analysis", ["mcmc(", "mcmcmc(nchains=3, "])
def test_checkpoints_and_fresh_evaluation(analysis):
    start = f"""{setup(2)}{MODEL}h := X.characterHistories(2)
        Y ~ dnPhyloOUSD(h, alpha=[1, 2, 0], theta=[0, 1, 2]); Y.clamp(Y)
        a = {analysis}model=model(X), monitors=[mnFile(h, rate, filename="t.log")], moves={MOVES})\n"""
    run(f"{start}a.run(60)", check=True)
    unbroken = Path("t.log").read_text()
    run(f'{start}a.run(25, checkpointFile="t.state")')
    run(f'{start}a.initializeFromCheckpoint("t.state"); a.run(35)', seed=1)
    assert Path("t.log").read_text() == unbroken


def test_the_monitors_of_states_log_the_present_history():
    run(
        f"""{setup()}{MODEL}h := X.characterHistories(); top := X.stateFrequencies(6)
        monitors = [mnFile(h, filename="h.log"), mnStochasticCharacterMap(X, filename="map.log"), {LOG[1:-1]},
            mnJointConditionalAncestralState(tree, X, type="Standard", filename="states.log")]
        mcmc(model(X), monitors, {MOVES}).run(30)"""
    )
    session = run('a <- readCharacterHistory("h.log"); b <- readCharacterHistory("map.log")')
    assert len(session["a"]) == 31
    for a, b in zip(session["a"], session["b"], strict=True):
        assert np.vstack(a.stays) == pytest.approx(np.vstack(b.stays), abs=1e-4)
    assert np.array_equal(read_trace("states.log")["end_6"] == 0, read_trace("t.log")["top[1]"])


def test_a_start_is_found_when_the_first_rates_allow_no_history():
    run(
        f"""{setup()}for (i in 1:6) r[i] ~ dnReversibleJumpMixture(0.0, dnExponential(1), 0.7)
        for (i in 1:6) r[i].setValue(0.0)
        X ~ dnPhyloCTMCDASiteIID(tree, fnFreeK(r, rescaled=FALSE), root, nSites=1); X.setValue(states)
        moves = [mvCharacterHistory(X)]; for (i in 1:6) moves.append(mvRJSwitch(r[i]))
        seen := X.stateFrequencies(tree.getNodeIndex(clade("D")))
        mcmc(model(X), {LOG}, moves, nruns=3, combine="mixed").run(50)"""
    )
    assert read_trace("t.log")["seen[3]"].all()


@pytest.mark.parametrize(
    ("moves", "warning"),
    [
        ("mvScale(rate)", "no move changes X"),
        *((f'mvCharacterHistory(X, graph="{g}")', "states of the nodes in X") for g in ("branch", "tip", "root")),
    ],
)
def test_frozen_histories_are_pointed_out(moves, warning, capsys):
    run(f"{setup()}{MODEL}mcmc(model(X), {LOG}, [{moves}])")
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("X.relativeTimeInStates(8, 1)", "is the root"),
        ("X.numCharacterChanges(9)", "no node 9"),
        ("X.timeInStates(1, 2)", "no character 2"),
        ("states.characterHistories()", "have no histories"),
        ("dnPhyloCTMCDASiteIID(tree, Q, pInv=0.1)", "one rate"),
        ("Z ~ dnPhyloCTMCDASiteIID(tree, Q, branchRates=1e7)", "million changes"),
        (f"mcmc(model(X), {LOG}, [mvCharacterHistory(X, fnJC(2))])", "of 3 states"),
        (f"mcmc(model(X), {LOG}, [mvCharacterHistory(X, fnFreeK([0, 1, 1, 1, 1, 1]))])", "never be drawn"),
        (f"Z ~ dnPhyloCTMC(tree, Q, nSites=1); mcmc(model(Z), {LOG}, [mvCharacterHistory(Z)])", "is from dnPhyloCTMC"),
        (f'tree <- readTrees(text="((A:1,D:1):1,B:2);")[1]; mcmc(model(X), {LOG}, {MOVES})', "set them last"),
        ('Z ~ dnPhyloCTMCDASiteIID(readTrees(text="((A:0,B:0):1,D:1);")[1], Q); Z.clamp(states)', "distance 0"),
    ],
)
def test_mistakes(script, message):
    assert message in error(f"{setup()}{MODEL}{script}")
