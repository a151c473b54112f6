"""Simulated trees, against the density and against closed forms."""

import dataclasses
import re

import numpy as np
import pytest
from rev import error, run
from sse_models import MODELS

DRAWS = 600


def trees(call, draws=DRAWS, setup="", **variables):
    session = run(f"{setup}\nX ~ {call}", **variables)
    for _ in range(draws):
        session.run("X.redraw()\nt <- X")
        yield session["t"]


def assert_mean(draws, expected):
    assert abs(np.mean(draws) - expected) < 4 * np.std(draws) / np.sqrt(len(draws))


def test_tip_counts_are_geometric():
    birth, death, rho, age = 0.9, 0.5, 0.6, 3.0
    call = f"dnCDBDP(rootAge={age}, lambda=rep({birth}, 2), mu=rep({death}, 2), rho={rho})"
    growth = np.exp((birth - death) * age)
    per_daughter = 1 + rho * birth * (growth - 1) / (birth - death)
    assert_mean([tree.tip_count for tree in trees(call)], 2 * per_daughter)


@pytest.mark.parametrize("name", ["BiSSE", "cladogenetic"])
def test_the_density_has_a_mean_score_of_zero(name):
    """If trees come from the density, its derivative in any parameter averages to 0."""
    model = MODELS[name]
    call = model.call(", delta=b").replace("tree.rootAge()", "3").replace("mu=", "mu=a * ")
    session = run(f"a <- 1.0\nb <- 1.0\nX ~ {call}")
    session.run(
        f"for (i in 1:{DRAWS // 2}) {{\nX.redraw()\nhere <- X.lnProbability()\na <- 1.001\n"
        "by_death[i] <- X.lnProbability() - here\na <- 1.0\nb <- 1.001\n"
        "by_shift[i] <- X.lnProbability() - here\nb <- 1.0\n}"
    )
    assert_mean(session["by_death"], 0)
    assert_mean(session["by_shift"], 0)


RATES = "lambda=[0.5, 1.0], mu=[0.3, 0.1], delta=0.4"


def test_limits_and_complete_trees():
    limited = trees(f"dnCDBDP(originAge=4, {RATES}, minNumLineages=8, maxNumLineages=10)", 30)
    assert {(tree.tip_count, round(tree.ages[-1] + tree.lengths[-1], 9)) for tree in limited} == {
        (8, 4),
        (9, 4),
        (10, 4),
    }
    sized = list(trees(f'dnCDBDP(rootAge=1, {RATES}, rho=0.5, simulateCondition="numTips", exactNumLineages=30)', 5))
    assert {tree.tip_count for tree in sized} == {30}
    assert all(tree.ages[-1] > 1 and (tree.lengths[:-1] > 0).all() for tree in sized)
    complete = list(trees(f"dnCDBDP(rootAge=4, {RATES}, pruneExtinctLineages=FALSE)", 10))
    assert any(taxon.age > 0 for tree in complete for taxon in tree.taxa)


def test_a_simulation_reports_its_own_history():
    session = run(
        f"X ~ dnCDBDP(rootAge=5, {RATES}, minNumLineages=20)\ntext <- X.getCharHistory()\ndata <- X.getCharData()\n"
        "shifts <- X.numberEvents()\nbirths <- X.averageSpeciationRate()\ntimes <- X.getTimeInStates()\nt <- X"
    )
    tree, data, text = session["t"], session["data"], session["text"]
    assert dict(re.findall(r"(sp\d+):\{(\d)", text)) == {n: str(c) for n, c in zip(data.names, data.cells[:, 0])}
    assert sum(session["shifts"]) == len(re.findall(r"\d:\d", text)) > 0
    assert sum(session["times"]) == pytest.approx(tree.total_length)
    assert session["births"] @ tree.lengths == pytest.approx(np.dot(session["times"], [0.5, 1.0]))


def test_states_on_a_given_tree():
    model = dataclasses.replace(MODELS["BiSSE"], tips={})
    session = model.session("X.unclamp()", more=', simulateCondition="tree"')
    states = []
    for _ in range(300):
        session.run("X.redraw()\nt <- X")
        assert session["t"] == model.tree
        states.append(session["t"].tip_states.cells[0, 0])
    assert_mean(states, np.exp(model.log_density(0, node_state=1) - model.log_density()))


def test_hopeless_rates_matter_only_if_the_draw_is_read(monkeypatch):
    monkeypatch.setattr("revpy.phylo.sse.simulation._MOST_EVENTS", 1000)
    script = "X ~ dnCDBDP(rootAge=3, lambda=[50, 60], mu=[0.1, 0.1], maxNumLineages=20)\n"
    assert run(f'{script}X.clamp(simTree(8, type="balanced"))\nn <- X.ntips()')["n"] == 8
    assert "had more than maxNumLineages = 20" in error(f"{script}X.ntips()")
