"""The rate matrices of sequences, against their definitions and the numbers of RevBayes 1.4."""

import numpy as np
import pytest
from markov.slow_markov import equilibrium
from rev import error, read_trace, run, value

SETUP = """pi <- simplex(1, 2, 3, 4)
for (i in 1:61) by_codon[i] <- ln(i) - 2
for (i in 1:20) by_acid[i] <- ln(i) - 2
codons <- fnF3x4(pi, simplex(3, 1, 1, 1), simplex(1, 1, 5, 2))
"""
# The sum of the first four rows, with cell k weighted by ln(k + 1); and the expected changes in a unit of time.
MATRICES = {
    "fnTrN(2.5, 4, pi)": (0.964975, 1),
    "fnK81(2.5, 4, pi)": (1.36292, 1),
    "fnTIM(simplex(1, 3, 7, 15), pi)": (1.02567, 1),
    "fnTVM(simplex(1, 3, 7, 15, 31), pi)": (0.386626, 1),
    "fnCodonGY94(0.3, 2.5, codons)": (3.82895, 3),
    "fnCodon(0.3, codons)": (3.08796, 3),
    "fnCodonMG94(0.3, pi)": (4.41458, 3),
    "fnCodonMG94K(2.5, 0.3, pi)": (4.92889, 3),
    "fndNdS(fnX3(fnHKY(2.5, pi)), 0.3)": (4.92889, 3),
    "fnMutSel(fnX3(fnHKY(2.5, pi)), by_codon)": (21.0423, 3),
    "fnMutSelAA(fnX3(fnHKY(2.5, pi)), by_acid)": (6.69758, 3),
    "fnFMutSel(fnHKY(2.5, pi), by_codon, 0.3)": (13.6243, 3),
    "fnFMutSel0(fnHKY(2.5, pi), by_acid, 0.3)": (4.60923, 3),
    "fnWAG()": (2.6189, 1),
    "fnWAG(simplex((1:20) + 0.5))": (3.12722, 1),
    "fnLG()": (2.5349, 1),
    "fnJones()": (2.95423, 1),
    "fnDayhoff()": (3.05377, 1),
    "fnMtMam()": (2.4139, 1),
    "fnBlosum62()": (2.42245, 1),
    "fnVT()": (3.11461, 1),
    # RevBayes has other frequencies than the published ones, or for T92 another scale.
    "fnCpRev()": (None, 1),
    "fnMtRev()": (None, 1),
    "fnRtRev()": (None, 1),
    "fnT92(2.5, 0.7)": (None, 1),
}


@pytest.mark.parametrize("call", MATRICES)
def test_reversible_matrices(call):
    q, (digest, changes) = np.array(value(call, SETUP)), MATRICES[call]
    flows = equilibrium(q)[:, None] * q
    assert flows == pytest.approx(flows.T, abs=1e-10)
    assert -np.trace(flows) == pytest.approx(changes)
    if digest:
        assert q[:4].ravel() @ np.log(np.arange(q[:4].size) + 2) == pytest.approx(digest, rel=1e-5)


def test_special_cases_of_gtr():
    general = value("fnGTR(simplex(1, 2.5, 1, 1, 2.5, 1), simplex(3, 7, 7, 3))")
    assert value("fnT92(2.5, 0.7)") == pytest.approx(general)
    assert value("fnK80(1)") == pytest.approx(value("fnF81(simplex(1, 1, 1, 1))"))
    assert value("fnK80(1)") == pytest.approx(value("fnJC(4)"))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("fnOrderedRateMatrix(3, 1, 2, rescaled=FALSE)", [[-1, 1, 0], [2, -3, 1], [0, 2, -2]]),
        ("fnOrderedRateMatrix(3, 1, 2, allowZeroState=FALSE)", [[0, 0, 0], [0, -0.75, 0.75], [0, 1.5, -1.5]]),
        ("fnFreeSymmetricRateMatrix([1, 2, 3])", [[-0.75, 0.25, 0.5], [0.25, -1, 0.75], [0.5, 0.75, -1.25]]),
        (
            "fnCovarion([fnJC(2), fnF81(simplex(1, 3))], [1, 3], [[0, 0.2], [0.7, 0]])",
            0.684548 * np.array([[-1.2, 1, 0.2, 0], [1, -1.2, 0, 0.2], [0.7, 0, -6.7, 6], [0, 0.7, 2, -2.7]]),
        ),
    ],
)
def test_structured_matrices(call, expected):
    assert value(call) == pytest.approx(np.array(expected))


def test_a_chain_computes_a_codon_matrix_as_the_interpreter_does():
    script = """omega ~ dnExponential(1)
    rate := fnCodonHKY(omega, 2, simplex(1, 2, 3, 4))[1][2]
    mcmc(model(omega), [mnModel(filename="a.log", printgen=5)], [mvScale(omega)]).run(20)"""
    run(script)
    trace = read_trace("a.log")
    expected = value(f"fnCodonHKY({trace['omega'][-1]}, 2, simplex(1, 2, 3, 4))")[0, 1]
    assert trace["rate"][-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("fnHKY(2, simplex(1, 1, 1))", "has 3 elements, but the model has 4 states"),
        ("fnGTR(simplex(1, 1, 1, 1), pi)", "needs 6"),
        ("fnGTR(pi, simplex(rep(1, 6)))", "needs 15"),
        ("fnLG(pi)", "20 states"),
        ("fnCodonGY94(1, 1, pi)", "61 states, not 4"),
        ("fndNdS(fnJC(4), 1)", "61 states, not 4"),
        ("fnFMutSel0(fnJC(4), by_codon, 1)", "20 states, not 61"),
        ("fnFreeSymmetricRateMatrix([1, 2])", "1, 3, 6"),
        ("fnOrderedRateMatrix(1)", "two states"),
    ],
)
def test_mistakes(call, message):
    assert message in error(SETUP + call)
