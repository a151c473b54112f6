"""Starts that blind redraws from the prior would never find."""

import numpy as np
import pytest
from rev import error, read_trace, run

LOG = '[mnModel(filename="t.log")]'


def first_row(script, seed):
    run(script, seed)
    return {name: column[0] for name, column in read_trace("t.log").items()}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_many_independent_constraints_are_met_one_at_a_time(seed):
    row = first_row(
        f"""
        top ~ dnUniform(0.99, 1); moves = [mvSlide(top)]
        for (i in 1:60) {{
            u[i] ~ dnUniform(0, top); moves.append(mvSlide(u[i]))
            y[i] ~ dnUniform(0, u[i]); y[i].clamp(0.8)
        }}
        mcmc(model(top), {LOG}, moves).run(1)
        """,
        seed,
    )
    assert min(row[f"u[{i}]"] for i in range(1, 61)) >= 0.8


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("model", "move", "least"),
    [
        ("u ~ dnExponential(1); y ~ dnUniform(0, u); y.clamp(500)", "mvScale", 500),
        ("u ~ dnNormal(0, 1); y ~ dnUniform(u - 5, u + 5); y.clamp(40)", "mvSlide", 35),
        ("u ~ dnPoisson(2); y ~ dnBinomial(p=0.5, size=u); y.clamp(60)", "mvRandomIntegerWalk", 60),
    ],
)
def test_data_far_in_the_tail_of_the_prior(model, move, least, seed):
    row = first_row(f"{model}\nmcmc(model(y), {LOG}, [{move}(u)]).run(1)", seed)
    assert np.isfinite(row["Posterior"])
    assert row["u"] >= least


def test_a_value_that_the_script_set_is_kept_if_it_is_not_at_fault():
    script = f"""
        a ~ dnExponential(1); a.setValue(0.5); u ~ dnExponential(a); y ~ dnUniform(0, u); y.clamp(4)
        mcmc(model(y), {LOG}, [mvScale(u), mvScale(a)]).run(1)"""
    assert [first_row(script, seed)["a"] for seed in (1, 2, 3)] == [0.5] * 3


def test_data_that_no_variable_could_explain_are_reported_at_once():
    message = error(
        "u ~ dnUniform(0, 1); u.setValue(0.5); y ~ dnUniform(0, u); y.clamp(0.7); z ~ dnNormal(y, 1)\n"
        "mcmc(model(y), VectorMonitors(), [mvSlide(z)])"
    )
    assert "'y' = 0.7 is impossible under dnUniform(0, u = 0.5), which allows nothing above 0.5" in message
    assert "No free variable" in message
