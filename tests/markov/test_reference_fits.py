"""The fits of phytools 2.5.2, and the better optima that are known."""

import json
from functools import cache

import numpy as np
import pytest
from markov.slow_markov import exponentials, root_partials, tips_of
from rev import SHARED, needs_shared, value

from revpy.phylo.markov.fits import fit_gamma_mk, fit_mk, fit_pagel, fit_polymorphic_mk

pytestmark = needs_shared


@cache
def results(case):
    return json.loads((SHARED / "data/phytools" / case / "expected.json").read_text())["results"]


@cache
def load(case, *columns, states="NULL"):
    folder = SHARED / "data/phytools" / case
    traits = [value(f'readTraits("{folder}/traits.csv", "{column}", states={states})') for column in columns]
    return value(f'readBranchLengthTrees("{folder}/tree.tre")[1]'), *traits


def node_of(tree, place):
    if "tip" in place:
        return tree.tip_named(place["tip"])
    node, other = map(tree.tip_named, place["mrca"])
    while other not in tree.tips_below(node):
        node = tree.parents[node]
    return node


def assert_by_node(tree, found, entries, key, tolerance):
    rows = found[[node_of(tree, entry) for entry in entries]]
    np.testing.assert_allclose(rows, [entry[key] for entry in entries], atol=tolerance)


def assert_same_model(fit, expected):
    """The same design but for its numbering, and the same likelihood at each Q that was recorded."""
    places = np.ix_(*[[expected["states"].index(state) for state in fit.states]] * 2)
    theirs = np.array(expected["design"])[places]
    assert len(set(zip(fit.design.ravel(), theirs.ravel()))) == fit.design.max() + 1 == theirs.max() + 1
    for key in {"fixed", "mle", "fixed_true_Q", "best_when_stopped"} & set(expected):
        if key != "mle" or expected["root_prior"] != "estimated":
            at = fit_mk(fit.tree, fit.data, pi=expected["root_prior"], fixed_q=np.array(expected[key]["Q"])[places])
            assert at.log_likelihood == pytest.approx(expected[key]["lnL"], abs=1e-7)
            if "ancr" in expected[key]:
                assert_by_node(fit.tree, at.ancestral_states, expected[key]["ancr"]["nodes"], "prob", 1e-10)


def assert_optimum(fit, expected):
    best = expected["numpy"]["best"]
    assert fit.converged
    assert -1e-6 < fit.log_likelihood - best["lnL"] < (1e-3 if best["at_upper_bound"] else 1e-6)
    assert best["at_upper_bound"] == any("no upper limit" in note for note in fit.notes())


@pytest.mark.parametrize("root", ["equal", "estimated", "fitzjohn"])
@pytest.mark.parametrize("model", ["ER", "SYM", "ARD"])
def test_sunfish(model, root):
    expected, fit = results("sunfish")[f"{model}_{root}"], fit_mk(*load("sunfish", "feeding.mode"), model, root)
    assert_same_model(fit, expected)
    assert_optimum(fit, expected)
    np.testing.assert_allclose(fit.q, expected["mle"]["Q"], atol=1e-4)
    np.testing.assert_allclose(fit.root, expected["mle"]["root_weights"], atol=1e-5)
    assert_by_node(fit.tree, fit.ancestral_states, expected["mle"]["ancr"]["nodes"], "prob", 1e-5)


def test_sunfish_at_stationarity():
    expected = results("sunfish")["ARD_estimated"]["numpy"]["best_with_root_stationary_for_own_Q"]
    fit = fit_mk(*load("sunfish", "feeding.mode"), "ARD", "stationary")
    assert fit.log_likelihood == pytest.approx(expected["lnL"], abs=1e-7)


@pytest.mark.parametrize("dependent", ["xy", "x", "y"])
def test_bonyfish(dependent):
    expected = results("bonyfish")[f"fitPagel_{dependent}"]
    fit = fit_pagel(*load("bonyfish", "spawning_mode", "paternal_care"), dependent=dependent)
    for own, name in (fit, "dependent"), (fit.independent, "independent"):
        assert_same_model(own, expected[name])
        assert_optimum(own, expected[name])
    if dependent != "x":  # where phytools stops short
        assert fit.p_value == pytest.approx(expected["P"], rel=1e-4)
        assert fit.aic == pytest.approx(expected["dependent"]["AIC"], abs=1e-4)


@pytest.mark.parametrize("kind", ["ordered", "unordered"])
@pytest.mark.parametrize("model", ["ER", "transient", "SYM", "ARD"])
def test_butterfly(model, kind):
    expected = results("butterfly")[f"{kind}_{model}"]
    fit = fit_polymorphic_mk(*load("butterfly", "habitat"), model, kind == "ordered", starts=6)
    assert list(fit.states) == expected["states"]
    assert_same_model(fit, expected)
    if (model, kind) == ("ARD", "unordered"):
        assert fit.log_likelihood > expected["numpy"]["best"]["lnL"] - 1e-6  # which is one of many local optima
        slow = root_partials(fit.tree, tips_of(fit.tree, fit.data), exponentials(fit.q, fit.tree.lengths))
        assert fit.log_likelihood == pytest.approx(np.log(slow.mean()), abs=1e-5)
    else:
        assert_optimum(fit, expected)


def test_poly800():
    expected, (tree, x, y) = results("poly800"), load("poly800", "x", "y")
    fits = {"ind_x": fit_polymorphic_mk(tree, x, "ARD"), "ind_y": fit_polymorphic_mk(tree, y, "ARD")}
    for name, fit in {**fits, "dependent": fit_pagel(tree, x, y, starts=1)}.items():
        assert_same_model(fit, expected[name])
        assert_optimum(fit, expected[name])


def test_gamma100():
    expected = results("gamma100")["fitgammaMk"]
    tree, x = load("gamma100", "x", states=json.dumps(expected["states"]))
    even = fit_mk(tree, x, "ordered", "fitzjohn")
    assert_same_model(even, results("gamma100")["fitMk_homogeneous"])
    assert_optimum(even, results("gamma100")["fitMk_homogeneous"])
    unit = even.q / even.rates[0]
    for name in "fixed", "fixed_two_categories", "fixed_equal_root":
        at = expected[name]
        fit = fit_gamma_mk(tree, x, "ordered", at["root_prior"], at["nrates"], False, unit * at["q"], at["alpha"])
        assert fit.log_likelihood == pytest.approx(at["lnL"], abs=1e-9)

    fit, means = fit_gamma_mk(tree, x, "ordered", "fitzjohn", 10), expected["numpy"]["continuous_posterior_mean_rates"]
    assert [fit.log_likelihood, *fit.rates, fit.alpha] == pytest.approx(
        [expected["mle"][k] for k in ("lnL", "q", "alpha")], abs=1e-5
    )
    np.testing.assert_allclose(fit.category_rates, expected["marginal"]["category_rates"], rtol=1e-4)
    assert_by_node(tree, fit.rate_probabilities, expected["marginal"]["edges"], "prob", 1e-5)
    assert_by_node(tree, fit.edge_rates, expected["marginal"]["edges"], "rate", 1e-5)
    assert_by_node(tree, fit.mean_rates, means["edges"], "rate", 1e-5)

    best, at = (expected["numpy"]["discrete_gamma"][name] for name in ("best", "fixed"))
    assert fit_gamma_mk(tree, x, "ordered", "fitzjohn", 10, True).log_likelihood == pytest.approx(best["lnL"], abs=1e-6)
    fit = fit_gamma_mk(tree, x, "ordered", "fitzjohn", 10, True, unit * at["q"], at["alpha"])
    assert fit.log_likelihood == pytest.approx(at["lnL"], abs=1e-9)
    assert_by_node(tree, fit.rate_probabilities, at["edges"], "prob", 1e-9)
