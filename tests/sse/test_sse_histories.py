"""Exact branch means against derivatives of the density, and drawn histories against the exact means."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace
from sse_models import MODELS

METHODS = "SpeciationRate", "ExtinctionRate", "NetRate", "NumberEvents", "TimeInStates"
MEANS = "\n".join(f"{name} <- X.expected{name}()" for name in METHODS) + "\nchance <- X.shiftProbability()\n"
DRAWS = 2000


def sampled(model, monitors, draws=DRAWS):
    """The rates stay fixed: the only move is on a variable that has no effect."""
    return model.session(f"{MEANS}mcmc(model(X), [{monitors}], [mvSlide(r)]).run({draws - 1})", more=", delta=r^0")


def cells(path):
    rows = [line.split("\t") for line in Path(path).read_text().splitlines()]
    return dict(zip(rows[0], zip(*rows[1:], strict=True), strict=True))


@pytest.mark.parametrize("name", ["BiSSE", "shifts", "cladogenetic", "budding", "dense", "fast"])
def test_exact_means_are_derivatives_of_the_density(name):
    model = MODELS[name]
    session, tree, h = model.session(MEANS), model.tree, 1e-4
    births = np.array([sum(r for event, r in model.events.items() if event[0] == i) for i in range(len(model.mu))])
    whole = model.log_density()
    for node in tree.parents[tree.tip_named("C")], tree.root if model.origin else tree.tip_named("B"):
        length = model.origin - tree.ages[-1] if node == tree.root else tree.lengths[node]
        for variable, rates in ("SpeciationRate", births), ("ExtinctionRate", np.array(model.mu)):
            up, down = (model.log_density(node, sign * h * rates) for sign in (1, -1))
            assert session[variable][node] == pytest.approx((up - down) / (2 * h * length), rel=1e-5)
        up, down, none = (model.log_density(node, shift_weight=weight) for weight in (1 + h, 1 - h, 0))
        assert session["NumberEvents"][node] == pytest.approx((up - down) / (2 * h), abs=1e-5)
        assert session["chance"][node] == pytest.approx(1 - np.exp(none - whole), abs=1e-5)
    assert session["NetRate"] == pytest.approx(np.subtract(session["SpeciationRate"], session["ExtinctionRate"]))
    assert sum(session["TimeInStates"]) == pytest.approx(tree.total_length + (model.origin or 4) - 4)


def assert_means(draws, expected):
    errors = np.std(draws, axis=-1) / np.sqrt(DRAWS)
    assert (abs(np.mean(draws, axis=-1) - expected) <= 4 * errors + 2e-3).all()


@pytest.mark.parametrize("name", ["BiSSE", "shifts", "cladogenetic", "dense", "fast", "dying", "rare shifts"])
def test_drawn_histories_average_to_the_exact_means(name):
    model = MODELS[name]
    monitors = (
        'mnStochasticBranchRate(cdbdp=X, filename="rates.log"), mnStochasticBranchStateTimes(X, filename="t.log")'
    )
    session, rates, nodes = sampled(model, monitors), read_trace("rates.log"), range(1, model.tree.node_count + 1)
    assert list(rates) == ["Iteration", *(f"{c}[{n}]" for c in ("avg_lambda", "avg_mu", "num_shifts") for n in nodes)]
    speciation, extinction, shifts = np.reshape(list(rates.values())[1:], (3, len(nodes), DRAWS))
    assert_means(speciation, session["SpeciationRate"])
    assert_means(extinction, session["ExtinctionRate"])
    assert_means(shifts, session["NumberEvents"])
    assert_means(shifts > 0, session["chance"])
    assert_means(list(read_trace("t.log").values())[1:], session["TimeInStates"])


def test_ancestral_states_have_their_marginal_probabilities():
    model = MODELS["cladogenetic"]
    sampled(model, 'mnJointConditionalAncestralState(tree, cdbdp=X, type="NaturalNumbers", filename="states.log")')
    states, tree, whole = read_trace("states.log"), model.tree, model.log_density()
    assert list(states)[:4] == ["Iteration", "start_1", "end_1", "start_2"]
    for node in tree.tip_named("G"), tree.tip_named("A"), *range(tree.tip_count, tree.node_count):
        expected = [np.exp(model.log_density(node, node_state=state) - whole) for state in range(3)]
        assert_means([states[f"end_{node + 1}"] == state for state in range(3)], expected)
    left, right = (states[f"start_{child + 1}"] for child in tree.children(tree.root))
    seen = {(parent, *sorted(pair)) for parent, *pair in zip(states[f"end_{tree.root + 1}"], left, right)}
    assert seen == {(parent, *sorted(pair)) for parent, *pair in model.events}


@pytest.mark.parametrize("youngest_first", [True, False])
def test_character_maps(youngest_first):
    model = dataclasses.replace(MODELS["BiSSE"], q=np.array([[0, 3.0], [2.0, 0]]))  # more shifts than branches
    option = f"use_simmap_default={str(youngest_first).upper()}"
    session = sampled(model, f'mnStochasticCharacterMap(cdbdp=X, {option}, filename="maps.log")', 200)
    maps, tree, times = cells("maps.log"), model.tree, np.zeros((200, 2))
    assert list(maps) == ["Iteration", *map(str, range(1, 10)), "simmap"]
    for sample in range(200):
        texts = [maps[str(node + 1)][sample] for node in range(9)]
        assert sorted(re.findall(r"\{.*?\}", maps["simmap"][sample])) == sorted(texts[:-1])
        assert f"A:{texts[tree.tip_named('A')]}" in maps["simmap"][sample]
        branches = [np.array([stay.split(",") for stay in text[1:-1].split(":")], float) for text in texts]
        branches = [branch if youngest_first else branch[::-1] for branch in branches]
        for node, branch in enumerate(branches):
            assert branch[:, 1].sum() == pytest.approx(tree.lengths[node], abs=1e-4)
            assert np.diff(branch[:, 0]).all()
            assert node == tree.root or branch[-1, 0] == branches[tree.parents[node]][0, 0]
            assert branch[0, 0] in model.tips.get(tree.name_of(node), [0, 1])
            np.add.at(times[sample], branch[:, 0].astype(int), branch[:, 1])
    assert abs(times[:, 0].mean() - session["TimeInStates"][0]) < 4 * times[:, 0].std() / np.sqrt(200)


def test_methods_follow_a_chain():
    script = """
        exact := X.expectedSpeciationRate()
        births := X.averageSpeciationRate()
        times := X.getTimeInStates()
        mcmc(model(X), [mnFile(r, exact, births, times, filename="trace.log")], [mvSlide(r)]).run(20)
    """
    model = MODELS["shifts"]
    session = model.session(script, more=", delta=r", check=True)
    trace = read_trace("trace.log")
    last = {
        name: np.array([v[-1] for key, v in trace.items() if key.startswith(f"{name}[")])
        for name in ("exact", "births", "times")
    }
    session.run(f"r.setValue({trace['r'][-1]})")
    assert trace["r"][-1] != trace["r"][0]
    assert last["exact"] == pytest.approx(session["exact"], rel=1e-4)
    lengths = np.append(model.tree.lengths[:-1], 1.5)
    for row in last, session:  # the methods describe one history
        assert row["births"] @ lengths == pytest.approx(np.dot(row["times"], list(model.events.values())), rel=1e-4)


@pytest.mark.parametrize(
    ("monitor", "message"),
    [
        ("mnStochasticBranchRate(", "exactly one of"),
        ("mnStochasticCharacterMap(cdbdp=X, index=2, ", "'index' must be 1"),
        ('mnJointConditionalAncestralState(tree, cdbdp=X, type="DNA", ', 'of type "NaturalNumbers"'),
        ('mnJointConditionalAncestralState(simTree(5), cdbdp=X, type="NaturalNumbers", ', "is not the tree"),
        ("mnStochasticCharacterMap(cdbdp=other, ", "cannot draw histories for 'other'"),
    ],
)
def test_monitor_mistakes(monitor, message):
    model = MODELS["BiSSE"]
    session = model.session()
    script = f"r ~ dnUniform(0, 1)\nX ~ {model.call(', delta=r')}\nX.clamp(tree)\n"
    script += "other ~ dnBDP(r, rootAge=4, taxa=tree.taxa())\n"
    assert message in error(f'{script}mcmc(model(X), [{monitor}filename="x.log")], [mvSlide(r)])', tree=session["tree"])
