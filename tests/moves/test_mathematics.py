"""Transforms and Hastings ratios against independent calculations."""

import math

import numpy as np
import pytest
from scipy import stats

from revpy.builtins.moves.increments import beta_step, dirichlet_step
from revpy.engine.transforms import constrain, dimension, space_of, unconstrain
from revpy.graph.distribution import Support


@pytest.mark.parametrize(
    ("support", "shape"),
    [
        (Support(), ()),
        (Support(lower=2.0), ()),
        (Support(upper=-1.0), ()),
        (Support("interval", -1.0, 3.0), ()),
        (Support("simplex", 0.0, 1.0), (4,)),
    ],
)
def test_a_transform_goes_both_ways_with_its_jacobian(support, shape):
    space = space_of([(support, shape)])
    size, offsets = dimension(space), []

    def values_at(y):
        x = np.empty(math.prod(shape))
        constrain(space, 0, x, y)
        return x

    for y in np.random.default_rng(1).normal(0, 2, (5, size)):
        x, back = values_at(y), np.empty(size)
        jacobian = unconstrain(space, 0, x, back)
        assert back == pytest.approx(y)
        assert (support.lower < x).all() and (x < support.upper).all()
        slopes = [(values_at(y + h) - values_at(y - h))[:size] / 2e-5 for h in 1e-5 * np.eye(size)]
        offsets.append(jacobian - np.linalg.slogdet(slopes)[1])
    assert np.ptp(offsets) < 1e-6


@pytest.mark.parametrize("p", [0.999, 0.3, 1e-3, 1e-6])
def test_the_ratio_of_a_beta_step(p):
    odds, ratio = beta_step(np.random.default_rng(1), p / (1 - p), 3.0)
    q = odds / (1 + odds)
    back, forth = (stats.beta.logpdf(to, 4, 1 + 3 * (1 - at) / at) for at, to in [(q, p), (p, q)])
    assert ratio == pytest.approx(back - forth, abs=1e-7)


def test_a_beta_step_from_a_tiny_proportion_is_a_gamma_step():
    new, ratio = beta_step(np.random.default_rng(1), 1e-40, 3.0)
    back, forth = (stats.gamma.logpdf(to, 4, scale=at / 3) for at, to in [(new, 1e-40), (1e-40, new)])
    assert ratio == pytest.approx(back - forth)


def test_the_ratio_of_a_dirichlet_step():
    old, new = np.array([0.2, 0.3, 0.5]), np.empty(3)
    ratio = dirichlet_step(np.random.default_rng(1), old, new, 5.0, 0.5, 0.5)
    assert ratio == pytest.approx(
        stats.dirichlet.logpdf(old, 5 * new + 0.5) - stats.dirichlet.logpdf(new, 5 * old + 0.5)
    )
