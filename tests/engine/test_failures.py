"""An exception under a C entry point is swallowed and looks like a 0. It must never pass for a log density."""

import numpy as np
import pytest
from rev import read_trace, run, z_score

from revpy.builtins.registry import LIBRARY
from revpy.errors import RevError
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Vector
from revpy.language.callables import Builtin, Overloads


def not_positive_definite_above_zero(x: float) -> float:
    return np.linalg.cholesky(np.array([[-x]]))[0, 0] * 0


def overflows_above_zero(out: Vector, x: float) -> None:
    out[0] = 1e9
    if x > 0:
        raise OverflowError("too large")
    out[0] = 0.0


def nan_above_zero(x: float) -> float:
    return np.sqrt(-x) * 0


def breaks_above_zero(x: float) -> float:
    if x > 0:
        raise ValueError("a bug")
    return 0.0


def remembers_rejections(x: float, highest: Vector) -> float:
    highest[0] = max(highest[0], x)
    return highest[0]


def sample(step, check=False):
    """x is standard normal, and the likelihood is flat wherever `step` of it is 0."""
    session = run("x ~ dnNormal(0, 1); x.setValue(-1.0)", check=check)
    builtin = Builtin("f(x: Real) -> Real", "f", lambda _: 0.0, traced=step)
    session.interpreter.functions["f"] = Overloads("f", [builtin])
    session.run(
        'y ~ dnNormal(f(x), 1); y.clamp(0); mcmc(model(x), [mnModel(filename="t.log")], [mvSlide(x, 3)]).run(3000)'
    )
    assert "f" not in LIBRARY.function_names()
    return read_trace("t.log")["x"]


def first(vector: Vector) -> float:
    return vector[0]


@pytest.mark.parametrize(
    "step",
    [
        lambda x: scalar_step(not_positive_definite_above_zero, x),
        lambda x: scalar_step(first, array_step((1,), overflows_above_zero, x)),
        lambda x: scalar_step(nan_above_zero, x),
    ],
    ids=["cholesky", "array step", "nan"],
)
def test_a_numerical_failure_rejects_the_proposal_and_is_reported(step, capsys):
    draws = sample(step)
    assert draws.max() <= 0
    assert abs(z_score(draws, -np.sqrt(2 / np.pi))) < 4
    assert "proposals failed numerically and were rejected, from mvSlide(x)" in capsys.readouterr().err


def test_any_other_exception_stops_the_run():
    with pytest.raises(ValueError, match="a bug"):
        sample(lambda x: scalar_step(breaks_above_zero, x))
    assert read_trace("t.log")["x"].max() <= 0


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("f(x)", "no variable 'undefined'"),
        ("[1.0, 2.0][ceil(abs(x))]", "random index"),
        ("Probability(abs(x))", "outside 0 to 1"),
    ],
)
@pytest.mark.parametrize("use", ["y ~ dnNormal(m, 1000); y.clamp(0)", ""], ids=["in the posterior", "monitored"])
def test_a_rev_error_in_a_chain_stops_the_run(definition, words, use):
    with pytest.raises(RevError, match=words):
        run(
            f"""
            function f(x) {{ if (x > 0) return undefined else return x }}
            x ~ dnNormal(0, 5); x.setValue(-0.5); m := {definition}; {use}
            mcmc(model(x), [mnModel(filename="t.log")], [mvSlide(x)], nruns=2).run(1e9)
            """
        )


def test_the_debug_option_finds_a_cache_that_survives_a_rejection():
    with pytest.raises(RevError, match="remembers_rejections"):
        sample(lambda x: scalar_step(remembers_rejections, x, Scratch(1, -np.inf)), check=True)


def counts_changes(x: float, memory: Vector) -> float:
    """The previous value of x that it was called with, which is memory[1] after the call."""
    memory[1], memory[0] = memory[0], x
    return 0.0 if memory[1] < 1 else np.nan


def test_restored_scratch_memory_forgets_a_rejected_proposal(capsys):
    def step(x):
        return scalar_step(
            first, array_step((1,), limit, scalar_step(counts_changes, x, Scratch(2, -1, restored=True)), x)
        )

    def limit(out: Vector, zero: float, x: float) -> None:
        out[0] = zero if x < 1 else 1e200

    assert sample(step).max() < 1
    assert "failed numerically" not in capsys.readouterr().err
