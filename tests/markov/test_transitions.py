"""Transition matrices and their derivatives, against SciPy and closed forms."""

import math

import numpy as np
import pytest
from markov.slow_markov import equilibrium, exponentials, gamma_transition, generator
from rev import error, value
from scipy import stats

from revpy.phylo.markov.transitions import EdgeRates

RANDOM = generator(np.random.default_rng(1).exponential(size=(5, 5)))
MATRICES = {
    "dense": RANDOM,
    "defective": generator(np.eye(6, k=1)),
    "cyclic": generator(np.roll(np.eye(12), 1, axis=1)),
    "ordered": generator(np.eye(12, k=1) + np.eye(12, k=-1)),
    "stiff": generator([[0, 1e4, 0], [1e-3, 0, 1], [0, 0.2, 0]]),
    "still": np.zeros((2, 2)),
}
TIMES = np.random.default_rng(2).permutation(np.r_[0, np.geomspace(1e-6, 50, 69)])


def transitions(q, times, shape=1.0, **edges):
    return EdgeRates(**edges).transitions(q, times, times.argsort(), shape)


@pytest.mark.parametrize("name", MATRICES)
def test_exponentials(name):
    q = MATRICES[name]
    np.testing.assert_allclose(transitions(q, TIMES), exponentials(q, TIMES), atol=1e-10 if name == "stiff" else 1e-13)


def test_tiny_probabilities_keep_their_digits():
    """Along a one-way chain the number of steps is Poisson, or with a gamma rate negative binomial."""
    q, steps, times = generator(np.eye(12, k=1)), np.arange(11), TIMES[TIMES > 0]
    expected = stats.poisson.pmf(steps, times[:, None])
    np.testing.assert_allclose(transitions(q, times)[:, 0, :11], expected, rtol=1e-11)
    for shape in 0.01, 0.7, 30.0:
        rising = np.r_[1, np.cumprod((shape + steps[:-1]) / (steps[:-1] + 1))]
        odds = times[:, None] / shape
        expected = rising * odds**steps * np.exp(-(shape + steps) * np.log1p(odds))
        np.testing.assert_allclose(transitions(q, times, shape, gamma=True)[:, 0, :11], expected, rtol=1e-9)


def test_a_slow_rate_beside_a_very_fast_one():
    q = generator([[0, 1e12, 0], [1e12, 0, 1e-3], [0, 0, 0]])
    assert transitions(q, np.array([100.0]))[0, 0, 2] == pytest.approx(-math.expm1(-0.05), rel=1e-11)


@pytest.mark.parametrize("shape", [0.001, 0.2, 1.7, 2.5, 300.0])
@pytest.mark.parametrize("name", MATRICES)
def test_gamma_integral(name, shape):
    q = MATRICES[name]
    expected = [gamma_transition(q, time, shape) for time in TIMES[::7]]
    found = transitions(q, TIMES, shape, gamma=True)[::7]
    np.testing.assert_allclose(found, expected, atol=1e-8 if name == "stiff" else 1e-11)


@pytest.mark.parametrize("shape", [0.002, 0.3, 5.0])
def test_gamma_categories(shape):
    rates = stats.gamma.ppf((np.arange(4) + 0.5) / 4, shape)
    expected = np.mean([exponentials(RANDOM, TIMES * rate / rates.mean()) for rate in rates], axis=0)
    np.testing.assert_allclose(transitions(RANDOM, TIMES, shape, gamma=True, categories=4), expected, atol=1e-12)


@pytest.mark.parametrize("gamma", [False, True])
def test_impossible_inputs_give_nan(gamma):
    assert np.isnan(transitions(RANDOM, np.array([1.0, math.inf]), gamma=gamma)).all()
    assert np.isnan(transitions(RANDOM * math.nan, np.ones(2), gamma=gamma)).all()


def test_transition_probabilities_in_rev():
    found = value("fnFreeK(rates, rescaled=FALSE).getTransitionProbabilities(0.5, 3, 1)", rates=abs(RANDOM).tolist())
    np.testing.assert_allclose(found, exponentials(RANDOM, [1.0])[0], rtol=1e-12)


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        (RANDOM, equilibrium(RANDOM)),
        (MATRICES["defective"], [0, 0, 0, 0, 0, 1]),
        ([[0, 0, 0], [3, 0, 1], [0, 0, 0]], [7 / 12, 0, 5 / 12]),
        ([[0, 1, 0, 0], [3, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], [3 / 8, 1 / 8, 1 / 4, 1 / 4]),
        (1e60 * np.eye(8, k=1) + np.eye(8, k=-1), 1e-60 ** np.arange(7.0, -1, -1)),
    ],
)
def test_stationary_frequencies(rates, expected):
    found = value("fnFreeK(rates, rescaled=FALSE).getStationaryFrequencies()", rates=np.abs(rates).tolist())
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-200)


def test_matrices_are_scaled_to_one_change():
    for call in (
        "fnJC(5)",
        "fnF81(simplex(1, 2, 5))",
        "fnFreeK(1:6)",
        "fnFreeBinary([1, 3])",
        "fnHiddenStateRateMatrix([1, 2], fnJC(3))",
    ):
        q = value(call)
        assert -equilibrium(q) @ np.diag(q) == pytest.approx(1)
        assert abs(q.sum(axis=1)).max() < 1e-14


def test_reversible_matrices():
    q, frequencies = value("fnGTR(simplex(1, 2, 3, 4, 5, 6), simplex(1, 2, 3, 4))"), np.arange(1, 5) / 10
    np.testing.assert_allclose(equilibrium(q), frequencies)
    exchanges = (q / frequencies)[np.triu_indices(4, 1)]
    np.testing.assert_allclose(exchanges / exchanges[0], np.arange(1, 7))
    np.testing.assert_allclose(value("fnK80(4)[2]"), np.array([1, -6, 1, 4]) / 6)
    np.testing.assert_allclose(value("fnHKY(1, simplex(1, 2, 3, 4))"), value("fnF81(simplex(1, 2, 3, 4))"))


def test_order_of_rates_and_states():
    assert value("fnFreeK(1:6, rescaled=FALSE)[2]") == [3, -7, 4]
    first, second = generator([[0, 1], [2, 0]]), generator([[0, 3, 4], [5, 0, 6], [7, 8, 0]])
    both = np.kron(first, np.eye(3)) + np.kron(np.eye(2), second)
    assert (value("fnHiddenStateRateMatrix(3:8, [1, 2], rescaled=FALSE)") == both).all()
    assert (value("fnPagel(fnFreeK([1, 2], FALSE), fnFreeK(3:8, FALSE))") == both).all()
    dependent = value(
        "fnPagel([fnFreeK([2, 5], FALSE), fnFreeK([4, 7], FALSE)], [fnFreeK([1, 3], FALSE), fnFreeK([6, 8], FALSE)])"
    )
    assert (dependent == value('fnMk(1:8, pagelDesign(mkDesign(2, "ARD"), mkDesign(2, "ARD")))')).all()
    assert (value('fnPolyMk([1, 2], 2, "transient")') == generator([[0, 0, 1], [0, 0, 1], [2, 2, 0]])).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("fnJC(1)", "at least 2"),
        ("fnFreeK([1, 2, 3])", "has 3 rates"),
        ("fnFreeK([[0, 1], [1]])", "square table"),
        ("fnFreeK([1, 0])", "absorbing"),
        ("fnFreeBinary([1, -1])", "not negative"),
        ('fnMk([1, 2], mkDesign(3, "ER"))', "has 1 rates"),
        ("fnMk(1, [[0, 0.5], [1, 0]])", "whole number"),
        ("fnPagel([fnJC(2), fnJC(2)], fnJC(3))", "has 3 states"),
        ("fnPagel([fnJC(2), fnJC(3)], fnJC(2))", "same number of states"),
        ("polyDesign(30)", "maxPoly"),
        ("fnGammaEdges(fnJC(2), 0)", "above 0"),
    ],
)
def test_mistakes(call, message):
    assert message in error(call)
