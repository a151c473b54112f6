"""The density of dnCDBDP, against a general solver and against closed forms."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run
from sse_models import FOSSILS, LIVING, MODELS, Model, inherited

DISTRIBUTIONS_TESTED = {"dnCDBDP": "test_density"}


def density(session):
    session.run("result <- X.lnProbability()")
    return session["result"]


@pytest.mark.parametrize("name", MODELS)
def test_density(name):
    model = MODELS[name]
    assert density(model.session()) == pytest.approx(model.log_density(), abs=2e-6)


def birth_death_density(ages, birth, death, rho, survival):
    """Stadler's closed form, with the root's speciation. `ages` are those of the splits, the root last."""
    net, tips = birth - death, len(ages) + 1
    if net > 0:
        log_base = np.log(rho * birth + (birth * (1 - rho) - death) * np.exp(-net * ages))
    else:
        log_base = np.log(death - birth * (1 - rho) - rho * birth * np.exp(net * ages)) - net * ages
    log_one, log_some = np.log(rho * net**2) - net * ages - 2 * log_base, np.log(rho * abs(net)) - log_base
    total = log_one.sum() + log_one[-1] + (tips - 1) * math.log(2 * birth) - math.lgamma(tips + 1)
    return total - survival * (math.log(birth) + 2 * log_some[-1])


@pytest.mark.parametrize(
    ("tips", "shape", "birth", "death", "rho", "condition"),
    [
        (64, "balanced", 0.4, 0.1, 0.6, "time"),
        (64, "balanced", 0.4, 0.1, 1e-12, "survival"),
        (64, "balanced", 300.0, 280.0, 0.5, "survival"),
        (64, "balanced", 1.0, 900.0, 1.0, "survival"),  # survival has the probability exp(-5400)
        (3000, "caterpillar", 0.02, 0.01, 0.9, "survival"),
        (20000, "balanced", 0.8, 0.3, 0.7, "survival"),
    ],
)
def test_equal_rates_give_the_birth_death_density(tips, shape, birth, death, rho, condition):
    session = run(
        f'tree <- simTree({tips}, type="{shape}")\n'
        f"X ~ dnCDBDP(rootAge=tree.rootAge(), lambda=rep({birth}, 3), mu=rep({death}, 3), delta=0.3, rho={rho}"
        f', condition="{condition}")\nX.clamp(tree)'
    )
    ages = session["tree"].ages[tips:]
    expected = birth_death_density(ages, birth, death, rho, condition == "survival")
    assert density(session) == pytest.approx(expected, abs=1e-4)


def test_an_event_in_one_order_equals_half_in_each():
    one = Model(LIVING, {(0, 0, 1): 0.4, (1, 1, 1): 0.3}, [0.1, 0.2], np.zeros((2, 2)), tips={"A": [0], "B": [1]})
    both = dataclasses.replace(one, events={(0, 0, 1): 0.2, (0, 1, 0): 0.2, (1, 1, 1): 0.3})
    assert density(one.session()) == pytest.approx(density(both.session()))


@pytest.mark.parametrize(
    "changes",
    [
        {"q": np.zeros((2, 2))},
        {"origin": 3.0},
        {"rho": 0.0},
        {"newick": "((A:1,B:1):1,F:0);", "psi": [0.1, 0.1]},
        {"newick": FOSSILS, "psi": [0.0, 0.0]},
    ],
)
def test_impossible_trees(changes):
    assert density(dataclasses.replace(MODELS["BiSSE"], **changes).session()) == -math.inf


CHAIN = """
birth ~ dnLoguniform(0.1, 1e9)
birth.setValue(0.5)
Q := fnFreeK([birth / 10, 0.2], rescaled=FALSE)
Y ~ dnCDBDP(rootAge=tree.rootAge(), lambda=[birth, 0.4], mu=[0.1, 0.2], Q=Q, rho=0.8, condition="survival")
Y.clamp(tree)
Y.clampCharData(data)
clear(X)
density := Y.lnProbability()
monitors = [mnFile(birth, density, filename="trace.log")]
"""


def test_a_chain_follows_its_rates_and_counts_failures(capsys):
    script = "mcmc(model(Y), monitors, [mvScale(birth), mvScale(birth, lambda=60, tune=FALSE, weight=0.3)]).run(60)"
    MODELS["BiSSE"].session(CHAIN + script, check=True)
    trace = read_trace("trace.log")
    assert "proposals failed numerically" in "".join(capsys.readouterr())
    assert trace["birth"][-1] != 0.5
    birth = trace["birth"][-1]
    model = dataclasses.replace(MODELS["BiSSE"], events=inherited(birth, 0.4), mu=[0.1, 0.2], rho=0.8)
    model.q, model.tree = np.array([[0, birth / 10], [0.2, 0]]), MODELS["BiSSE"].tree
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Model, "pi", np.array([0.5, 0.5]))
        assert trace["Likelihood"][-1] == pytest.approx(model.log_density(), abs=1e-4)
    assert trace["density"] == pytest.approx(trace["Likelihood"])


def test_tip_states_do_not_travel_with_the_tree():
    model = MODELS["BiSSE"]
    without = density(dataclasses.replace(model, tips={}).session())
    session = model.session(f"first <- X\nX ~ {model.call()}\nX.clamp(first)")
    assert density(session) == without


SETUP = f'write("{LIVING}", filename="t.tre")\ntree <- readTrees("t.tre")[1]\n'
RATES = "lambda=[0.3, 0.4], mu=[0.1, 0.1]"
DATA = 'write("A 0\\nB 1\\nC 2\\nD 0\\nE 1", filename="d.txt")\n'
DATA += 'd <- readDelimitedCharacterData("d.txt", "NaturalNumbers", "3", delimiter=" ", header=FALSE)\n'


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("X ~ dnCDBDP(rootAge=4, lambda=[0.3], mu=[0.1, 0.1])", "'speciationRates' has 1 states"),
        (f"X ~ dnCDBDP(rootAge=4, {RATES}, Q=fnJC(3))", "'Q' has 3 states"),
        (f"X ~ dnCDBDP(rootAge=4, {RATES}, rho=[0.1, 0.2, 0.3])", "'rho' has 3 states"),
        (f"X ~ dnCDBDP(rootAge=5, {RATES})\nX.clamp(tree)", "root has age 4"),
        (f'X ~ dnCDBDP(rootAge=4, {RATES})\nX.clamp(readTrees(text="{FOSSILS}")[1])', "'psi'"),
        (f'X ~ dnCDBDP(rootAge=1, {RATES})\nX.clamp(readTrees(text="(A:1,B:1,C:1);")[1])', "bifurcating"),
        (f"{DATA}X ~ dnCDBDP(rootAge=4, {RATES})\nX.clampCharData(d)", "before clampCharData"),
        (f"{DATA}X ~ dnCDBDP(rootAge=4, {RATES})\nX.clamp(tree)\nX.clampCharData(d)", "'C' has the state '2'"),
        (f'X ~ dnCDBDP(rootAge=4, {RATES}, simulateCondition="tipStates")', "cannot simulate"),
        (f'X ~ dnCDBDP(rootAge=4, {RATES}, taxa=[taxon("A"), taxon("Z")])\nX.clamp(tree)', "the tree lacks"),
        (f"X ~ dnCDBDP(rootAge=4, {RATES}, taxa=tree.taxa())\nX.ntips()", "use clamp() or setValue()"),
        ("fnChromosomesPloidyCladoEventsBD([1, 1, 1, 1, 1], 4)", "ten rates"),
        ("fnBiogeographyCladoEventsBD([1, 1])", "needs 'within_region_features'"),
        ("fnBiogeographyCladoEventsBD([1, 1], [1, 1], [[1.0]])", "2 rows of 2"),
        ("X ~ dnUniformTimeTree(4, tree.taxa())\nX.getCharData()", "needs a tree from dnCDBDP"),
        ("fnCladogeneticSpeciationRateMatrix([[0, 0, 2]], [0.1], 2)", "three states from 0 to 1"),
        ("fnCladogeneticSpeciationRateMatrix([[0, 0, 1], [0, 0, 1]], [0.1, 0.1], 2)", "listed 2 times"),
        ("fnCladogeneticSpeciationRateMatrix([[0, 0, 1]], [0.1, 0.1], 2)", "1 cladogenetic events, but 2"),
    ],
)
def test_mistakes(script, message):
    assert message in error(SETUP + script)


def test_event_map_methods():
    session = run(
        "map <- fnCladogeneticSpeciationRateMatrix([[1, 0, 1], [0, 0, 0], [1, 1, 1]], [0.1, 0.2, 0.4], 2)\n"
        "events <- map.getEvents()\nsums <- map.getSpeciationRateSumPerState()\n"
        "rates <- [map.getRate(1, 0, 1), map.getRate(1, 1, 0)]"
    )
    assert session["events"] == [[0, 0, 0], [1, 0, 1], [1, 1, 1]]
    assert session["sums"] == pytest.approx([0.2, 0.5])
    assert session["rates"] == [0.1, 0.0]


def test_chromosome_events():
    """The expected rates are those of RevBayes 1.4."""
    session = run("map <- fnChromosomesCladoEventsBD([1, 10, 100, 1000, 10000], [3], 7)")
    events, rates, states = session["map"]
    found = dict(zip(map(tuple, events.tolist()), rates))
    assert (states, len(found)) == (16, 2 * 39)
    assert [found[3, 3, count] for count in range(2, 7)] == [50, 1, 2505, 2500, 500]
    assert [found[event] for event in [(1, 2, 1), (2, 2, 3), (4, 6, 4), (9, 9, 10)]] == [505, 5005, 5000, 1515]


def rates_by_event(call):
    events, rates, _ = run(f"map <- {call}")["map"]
    return dict(zip(map(tuple, events.tolist()), rates))


def test_events_by_ploidy():
    found = rates_by_event("fnChromosomesPloidyCladoEventsBD([1, 2, 4, 8, 16, 10, 20, 40, 80, 160], 6)")
    from_three = {state: {k: r for (i, j, k), r in found.items() if i == j == state} for state in (3, 10)}
    assert from_three[3] == {2: 2, 3: 1, 4: 1, 11: 4, 12: 4, 13: 4}
    assert from_three[10] == {9: 20, 10: 10, 11: 50, 12: 40, 13: 40}


def test_geosse_events():
    found = rates_by_event("fnBiogeographyCladoEventsBD([1, 100], [2, 6], [[0, 1], [3, 0]], rate_multipliers=[10])")
    one_order = {(0, 0, 0): 2, (1, 1, 1): 6, (2, 2, 0): 1, (2, 2, 1): 3, (2, 0, 1): 100}
    both = one_order | {(i, k, j): rate for (i, j, k), rate in one_order.items()}
    assert found == both | {(i + 3, j + 3, k + 3): 10 * rate for (i, j, k), rate in both.items()}


def test_rates_of_four_regions():
    """The expected rates are those of RevBayes 1.4."""
    session = run(
        "w = [1, 2, 0.5, 1.5]\nb = [[1, 2, 3, 0.5], [1, 1, 0.2, 0.7], [4, 0.3, 1, 2], [1, 1, 5.0, 1]]\n"
        "map <- fnBiogeographyCladoEventsBD([0.3, 0.2], w, b, max_subrange_split_size=1, normalize_split_score=TRUE)\n"
        "sums <- map.getSpeciationRateSumPerState()\nQ <- fnBiogeographyRateMatrix(b, w, 2)"
    )
    assert session["sums"][::7] == pytest.approx([0.271081, 0.950033, 1.78573], rel=1e-5)
    assert session["Q"][[0, 5]].tolist() == [[-5.5, 0, 0, 0, 2, 3, 0, 0.5, 0, 0], [0.5, 0, 1, 0, 0, -1.5, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("events", "q"),
    [
        ("fnChromosomesCladoEventsBD([0.3, r, 0.1, r / 2, 0.02], 6)", "fnChromosomes(6, r, 0.1, 0.05)"),
        (
            "fnBiogeographyCladoEventsBD([0.3, r], [1, r, 2], normalize_split_score=TRUE)",
            "fnBiogeographyRateMatrix([[0, r, r], [r, 0, 1], [1, r, 0]], [0.1, r, 0.2])",
        ),
    ],
    ids=["ChromoSSE", "GeoSSE"],
)
def test_a_chain_of_cladogenetic_rates(events, q):
    Path("d.txt").write_text("A 1\nB 2\nC 4\nD 3\nE 3")
    session = run(
        f"{SETUP}r ~ dnExponential(5)\nmap := {events}\nQ := {q}\n"
        "X ~ dnCDBDP(rootAge=4, lambda=map, mu=rep(0.1, 7), Q=Q, pi=simplex(1:7), rho=0.8, taxa=tree.taxa())\n"
        'X.clamp(tree)\nd <- readDelimitedCharacterData("d.txt", "NaturalNumbers", "7", delimiter=" ", header=FALSE)\n'
        'X.clampCharData(d)\nmcmc(model(X), [mnFile(r, filename="trace.log")], [mvScale(r)]).run(10)',
        check=True,
    )
    trace = read_trace("trace.log")
    session.run(f"r.setValue({trace['r'][-1]})")
    (triples, rates, _), q = session["map"], session["Q"]
    tips = {"A": [1], "B": [2], "C": [4], "D": [3], "E": [3]}
    model = Model(LIVING, dict(zip(map(tuple, triples.tolist()), rates)), [0.1] * 7, q - np.diag(np.diag(q)), tips=tips)
    model.tree = session["tree"]
    assert trace["Likelihood"][-1] == pytest.approx(model.log_density(), abs=1e-3)


@pytest.mark.parametrize(
    "call",
    ["fnChromosomesCladoEventsBD((5:1) / 15, [2], 9)", "fnBiogeographyCladoEventsBD([0.3, 0.2], [1, 2, 3, 0.5])"],
)
def test_budding_events_among_more_states_than_fit_in_a_register(call):
    events = rates_by_event(call)
    k, tips = 1 + max(map(max, events)), {"A": [1, 11], "B": [8], "C": [4, 14], "F": [13]}
    q = 0.1 * np.eye(k, k=1) + 0.2 * np.eye(k, k=-1)
    model = Model(FOSSILS, events, np.linspace(0.1, 0.3, k).tolist(), q, psi=[0.2] * k, tips=tips, origin=7.0)
    assert density(model.session()) == pytest.approx(model.log_density(), abs=2e-6)


def test_a_tree_that_moves_keeps_its_tip_states():
    model = dataclasses.replace(MODELS["BiSSE"], origin=6.0)
    model.session(
        "X.unclamp()\ndensity := X.lnProbability()\ntimes := X.expectedTimeInStates()\nlength := X.treeLength()\n"
        'monitors = [mnFile(density, times, length, filename="trace.log"), mnFile(X, filename="trees.log")]\n'
        "mcmc(model(X), monitors, [mvNarrow(X), mvNodeTimeSlideUniform(X)]).run(30)",
        check=True,
    )
    trace = read_trace("trace.log")
    assert trace["times[1]"] + trace["times[2]"] == pytest.approx(trace["length"] + 2, abs=1e-4)
    assert trace["density"] == pytest.approx(trace["Prior"])
    last = dataclasses.replace(model, newick=Path("trees.log").read_text().split()[-1])
    last.session()
    assert last.tree.total_length != model.tree.total_length
    assert trace["density"][-1] == pytest.approx(last.log_density(), abs=1e-4)
