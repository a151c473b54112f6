"""The ways that scripts call moves, and the mistakes that they make."""

import numpy as np
import pytest
from rev import error, read_trace, run

MODEL = """
a ~ dnGamma(2, 1); b ~ dnNormal(a, 1); n ~ dnPoisson(a); s ~ dnDirichlet([a, a, a])
for (i in 1:3) v[i] ~ dnNormal(b, 1)
many ~ dnIID(2, dnDirichlet([a, a])); R ~ dnLKJ(a, 3); W ~ dnWishart(df=4, kappa=a, dim=2); one ~ dnLKJ(a, 1)
twice := 2 * v
"""


def moved(setup):
    """The columns that the moves in `moves` change."""
    run(
        f"{MODEL}\nmoves = VectorMoves()\n{setup}\n"
        'mcmc(model(a), [mnFile(a, b, v, filename="t.log", printgen=1)], moves).run(200)'
    )
    return {name for name, x in read_trace("t.log").items() if name[0] in "abv" and np.ptp(x) > 0}


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("moves.append(mvVectorSlide(v, [1, 3], 0.5, TRUE, 2))", {"v[1]", "v[3]"}),
        ("moves.append(mvVectorSlide([a, v[2]]))", {"a", "v[2]"}),
        ("moves.append(mvVectorFixedSingleElementSlide(v, element=2))", {"v[2]"}),
        ("moves.append(mvIidPrior(x=b, tune=FALSE, tuneTarget=0.3))", {"b"}),
        ("moves.append(mvIidPrior(b, 2))", {"b"}),
        ("moves.append(mvUpDownScale()); moves[moves.size()].addVariable(v[2], up=false)", {"v[2]"}),
        ("m[1] = mvUpDownSlide(); m[1].addVariable(a, TRUE); moves.append(m[1])", {"a"}),
        ("m = mvAVMVN(); m.addVariable(a); m.addVariable(b); m.removeVariable(a); moves.append(m)", {"b"}),
    ],
)
def test_a_move_changes_what_it_was_given(setup, expected):
    assert moved(setup) == expected


def test_up_and_down_go_opposite_ways():
    moved("m = mvUpDownSlide(); m.addVariable(v, up=TRUE); m.addVariable(b, up=FALSE); moves.append(m)")
    trace = read_trace("t.log")
    assert np.ptp(trace["v[1]"] + trace["b"]) < 1e-4
    assert np.ptp(trace["v[1]"] - trace["v[3]"]) < 1e-4


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("m = mvSlide(n)", "'n', which is whole-numbered; use mvRandomIntegerWalk"),
        ("m = mvVectorScale(s)", "'s', which is a simplex; use mvBetaSimplex"),
        ("m = mvMatrixElementSlide(many)", "'many', which is a simplex"),
        ("m = mvUpDownSlide(); m.addVariable(s, TRUE)", "'s', which is a simplex"),
        ("m = mvMatrixElementSlide(R)", "'R', which is a correlation matrix"),
        ("m = mvSymmetricMatrixElementSlide(R)", "'R', which is a correlation matrix"),
        ("m = mvMatrixElementScale(W)", "'W', which is a symmetric matrix; use mvSymmetricMatrixElementSlide"),
        ("m = mvCorrelationMatrixRandomWalk(W)", "'W', which is a symmetric matrix"),
        ("m = mvCorrelationMatrixSingleElementBeta(one)", "two rows or more"),
        ("m = mvCorrelationMatrixSpecificElementBeta(R, 1, 4)", "column 4, but they go from 1 to 3"),
        ("m = mvCorrelationMatrixSpecificElementBeta(R, 2, 2)", "diagonal"),
        ("m = mvBinarySwitch(n)", "only 0 and 1"),
        ("m = mvVectorSlide(v, [0])", "element 0, but they go from 1 to 3"),
        ("m = mvVectorSlide(twice)", "'twice' is not"),
        ("m = mvVectorElementSwap([a])", "two elements or more"),
        ("m = mvVectorSlideRecenter(v, v[1])", "same variable twice"),
        ("m = mvScale(a, lambda=0)", "'lambda' must be above 0"),
        ("m = mvScale(a, tuneTarget=1)", "tuneTarget between 0 and 1"),
        ("m = mvScale(a); m.addVariable(b)", "none can be added"),
        ("m = mvUpDownScale()", "addVariable()"),
        ("m = mvUpDownScale(); m.addVariable(a)", "up=TRUE or up=FALSE"),
        ("m = mvUpDownScale(); m.addVariable(a, TRUE); m.removeVariable(a, FALSE)", "'a' was not added"),
        ("m = mvAVMVN(); m.addVariable(a, TRUE)", "no direction"),
        ("m = mvAVMVN(); m.addVariable(n)", "whole-numbered"),
        ("m = mvAVMVN(epsilon=2); m.addVariable(a)", "epsilon between 0 and 1"),
        ("m = mvMirror(b, waitBeforeLearning=5000)", "waitBeforeUsing"),
        ("m = mvRJSwitch(a)", "dnReversibleJumpMixture"),
    ],
)
def test_a_misused_move_is_refused(setup, words):
    assert words in error(f"{MODEL}\n{setup}\nmcmc(model(a), VectorMonitors(), [m])")


@pytest.mark.parametrize(
    ("prior", "moves", "words"),
    [
        ("dnNormal(0, 1)", "mvScale(x), mvMirrorMultiplier(x)", "no move can change the sign of x"),
        ("dnNormal(0, 1)", "mvScale(x), mvSlide(x)", ""),
        ("dnUniform(-3, -1)", "mvScale(x)", ""),
        ("dnRJMixture(0.0, dnGamma(1, 1), 0.5)", "mvScale(x)", "no move takes x to another component"),
        ("dnRJMixture(0.0, dnGamma(1, 1), 0.5)", "mvScale(x), mvRJSwitch(x)", ""),
    ],
)
def test_moves_that_cannot_reach_every_value_are_reported(capsys, prior, moves, words):
    run(f"x ~ {prior}\nmcmc(model(x), VectorMonitors(), [{moves}])")
    said = capsys.readouterr().err
    assert words in said if words else "no move" not in said
