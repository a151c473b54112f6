"""Moves between components, with data, against posterior probabilities in closed form."""

import numpy as np
import pytest
from rev import read_trace, run, z_score
from scipy import stats


def draws(model, moves, options=""):
    run(f'{model}\nmcmc(model(x), [mnFile(x, filename="t.log", printgen=5)], [{moves}]{options}).run(60000)')
    return read_trace("t.log")["x"]


@pytest.mark.parametrize("heat", [1, 0.3])
@pytest.mark.parametrize("moves", ["mvRJSwitch(x)", "mvRJSwitch(x), mvSlide(x), mvSlice(x)", "mvIidPrior(x)"])
def test_a_jump_finds_the_probability_of_no_effect(moves, heat):
    model = "x ~ dnRJMixture(0.0, dnNormal(1, 2), 0.3)\ny ~ dnNormal(x, 0.5)\ny.clamp(0.9)"
    # Heating a normal likelihood divides its variance by the heat.
    variance = 0.25 / heat
    none, some = 0.3 * stats.norm.pdf(0.9, 0, variance**0.5), 0.7 * stats.norm.pdf(0.9, 1, (4 + variance) ** 0.5)
    x = draws(model, moves, f", likelihoodHeat={heat}")
    assert abs(z_score((x == 0) * 1.0, none / (none + some))) < 4
    assert abs(z_score(x[x != 0], (1 / 4 + 0.9 / variance) / (1 / 4 + 1 / variance))) < 4


@pytest.mark.parametrize("move", ["mvMixtureAllocation", "mvGibbsMixtureAllocation", "mvIidPrior"])
def test_allocation_follows_the_data(move):
    x = draws("x ~ dnMixture([1.0, 2.0, 4.0], simplex(3, 2, 1))\ny ~ dnPoisson(x)\ny.clamp(3)", f"{move}(x)")
    weights = np.array([3, 2, 1]) * stats.poisson.pmf(3, [1, 2, 4])
    for value, weight in zip([1, 2, 4], weights / weights.sum()):
        assert abs(z_score((x == value) * 1.0, weight)) < 4


@pytest.mark.parametrize(
    ("prior", "move"),
    [
        ("dnRJMixture(0.0, dnGamma(2, 1), 0.5)", "mvRJSwitch"),
        ("dnMixture([0.0, 1.0], simplex(1, 1))", "mvMixtureAllocation"),
    ],
)
def test_equal_components_do_not_simply_alternate(prior, move):
    x = draws(f"x ~ {prior}", f"{move}(x, weight=2)")
    assert abs(z_score((x == 0) * 1.0, 0.5)) < 4
