"""The moves that revpy chooses sample known posteriors, and leave alone what a script holds fixed."""

from pathlib import Path

import numpy as np
import pytest
from moves import test_invariance as exact
from rev import SHARED, command, effective_size, error, needs_shared, read_trace, run
from run_models import results
from scipy import stats

FUNNEL = exact.Target(
    "s ~ dnLognormal(0, 2)\nfor (i in 1:30) x[i] ~ dnNormal(0, s)",
    {"s": stats.lognorm(2), "x[7] / s": stats.norm()},
)
MISFIT_SCALES = exact.Target(
    "x ~ dnNormal(5e6, 1e6)\nx.setValue(0)\nz ~ dnNormal(0, 1e-6)",
    {"x": stats.norm(5e6, 1e6), "z": stats.norm(0, 1e-6)},
)
ON_BOUNDS = exact.Target(
    "x ~ dnUniform(0, 1)\nx.setValue(1)\nz ~ dnExponential(1)\nz.setValue(0)",
    {"x": stats.uniform(), "z": stats.expon()},
)
MATRICES = exact.Target("x ~ dnIID(2, dnLKJ(1.5, 3))", {"x[2][1][3]": exact.correlation(2)})
ATOMS = exact.Target(
    "x ~ dnIID(2, dnRJMixture(0.0, dnGamma(2, 3), 0.3))", {"x[2]": exact.Atom(0, 0.3, exact.GAMMA_2_3)}
)
NAMED = (
    "RANDOM_BOUND POISSON FAIR_COIN COUNTS CATEGORY NESTED JUMPING_SIMPLEX LKJ PARTIAL COVARIANCE ROWS JUMPS GROUPS "
    "EVERY_SUPPORT EVENTS SORTED_EVENTS"
)
TARGETS = {name: getattr(exact, name) for name in NAMED.split()} | {
    "funnel": FUNNEL,
    "misfit scales": MISFIT_SCALES,
    "on bounds": ON_BOUNDS,
    "matrices": MATRICES,
    "atoms": ATOMS,
    "horseshoe": exact.field(exact.EVEN, True),
}
AUTOMATIC = 'setOption("autoMoves", "true")\n'


def sampled(model, shown, moves="", generations=20_000, **options):
    run(
        f"{model}\nshown := [{', '.join(shown)}]\n"
        f'mcmc(model(shown), [mnFile(shown, filename="trace.log", printgen=5)]{moves}).run({generations})',
        **options,
    )
    return np.array([column for header, column in read_trace("trace.log").items() if header.startswith("shown")])


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_a_model_without_moves_is_sampled_without_tuning_intervals(target):
    sampled(target.model, target.marginals, generations=10, check=True)
    draws = sampled(target.model, target.marginals)[:, 500:]
    assert exact.worst_error(draws, target.marginals) < exact.MOST_ERRORS
    assert min(effective_size(stats.rankdata(column)) for column in draws) > 200


def test_a_narrow_ridge_is_followed():
    model = "a ~ dnNormal(0, 10)\nb ~ dnNormal(0, 10)\ny ~ dnNormal(a + b, 0.01)\ny.clamp(0)"
    (draws,) = sampled(model, ["a"], ", VectorMoves()", 5000)[:, 250:]
    assert effective_size(draws) > 400
    assert draws.std() == pytest.approx(50**0.5, rel=0.1)


TREE = 'taxa <- [taxon("a"), taxon("b"), taxon("c"), taxon("d"), taxon("e")]\npsi ~ dnUniformTimeTree(2, taxa)\n'
PAIRS = " + ".join(f'ifelse(psi.containsClade(clade("a", "{name}")), {2**i}, 0)' for i, name in enumerate("bcde"))
HELD = {
    "a value that was set": ("s ~ dnGamma(2, 3)\ns.setValue(2)\nx ~ dnNormal(0, s)", "s", "mvSlide(x)"),
    "a move of weight 0": ("s ~ dnGamma(2, 3)\nx ~ dnNormal(0, s)", "s", "mvSlide(x), mvScale(s, weight=0)"),
    "a sign": ("x ~ dnNormal(0, 1)\nx.setValue(1)", "x / abs(x)", "mvScale(x)"),
    "other elements": (
        "x ~ dnIID(3, dnNormal(0, 1))\nx.setValue([1, 2, 3])",
        "x[1]",
        "mvVectorFixedSingleElementSlide(x, element=2)",
    ),
    "a component": ("x ~ dnRJMixture(0.0, dnGamma(2, 3), 0.5)\nx.setValue(1)", "ifelse(x == 0, 0, 1)", "mvScale(x)"),
    "a topology": (TREE, PAIRS, "mvNodeTimeSlideUniform(psi)"),
    "ages": (TREE, "psi.nodeAge(6) + psi.nodeAge(7) + psi.nodeAge(8)", "mvNarrow(psi)"),
    "a tree": (f"{TREE}x ~ dnNormal(psi.treeLength(), 1)", "psi.treeLength()", "mvSlide(x)"),
}


@pytest.mark.parametrize(("model", "held", "moves"), HELD.values(), ids=HELD)
def test_what_a_script_holds_fixed_stays_fixed(model, held, moves):
    assert np.ptp(sampled(AUTOMATIC + model, [held], f", [{moves}]", 300)) == 0
    assert np.ptp(sampled(model, [held], "", 300)) > 0


def test_a_forgotten_move_is_supplied(capsys):
    model = "s ~ dnGamma(2, 3)\nx ~ dnNormal(0, s)"
    assert np.ptp(sampled(model, ["s"], ", [mvSlide(x)]", 200)) == 0
    assert capsys.readouterr().err.count("--auto-moves") == 2  # for the variable, and for convergence
    assert np.ptp(sampled(AUTOMATIC + model, ["s"], ", [mvSlide(x)]", 200)) > 0
    said = capsys.readouterr().err
    assert "no move for s, so automatic moves sample it" in said
    assert "--auto-moves" not in said


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (
            f"{TREE}x ~ dnPhyloCTMC(psi, fnJC(4), nSites=3)",
            "no automatic move for 'x', which is drawn from dnPhyloCTMC",
        ),
        ("n ~ dnPoisson(4)\nx ~ dnMultinomial(simplex(1, 1), n)", "no automatic move for 'x'"),
        ("x ~ dnNormal(0, 1)\nx.clamp(1)", "nothing to sample"),
    ],
)
def test_a_variable_that_nothing_can_move_is_refused(model, words):
    assert words in error(f"{model}\nmcmc(model(x), [])")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("mvAdaptiveSingle(k)", "'k', which is not continuous"),
        ("mvAdaptiveBlock()", "addVariable()"),
        ("mvHierarchy([x, p])", "the same bounds"),
    ],
)
def test_a_move_refuses_what_does_not_suit_it(call, words):
    model = "k ~ dnPoisson(2)\np ~ dnBeta(1, 1)\nx ~ dnNormal(k + p, 1)"
    assert words in error(f"{model}\nmcmc(model(x), [], [{call}])")


GROUPS = """m ~ dnNormal(0, 1); s ~ dnExponential(1); R ~ dnLKJ(2, 3)
for (i in 1:4) { x[i] ~ dnNormal(m, s); y[i] ~ dnNormal(x[i] + R[1][2], 1); y[i].clamp(i) }
monitors = [mnModel(filename="out/t.log", printgen=3)]
"""


@pytest.mark.parametrize("call", ["mcmc(model(m), monitors, nruns=2)", "mcmcmc(model(m), monitors, nchains=2)"])
def test_a_resumed_run_writes_what_an_unbroken_one_does(call):
    run(f"{GROUPS}a = {call}; a.burnin(50, 20); a.run(600)")
    unbroken = results()
    run(f'{GROUPS}a = {call}; a.burnin(50, 20); a.run(211, checkpointFile="out/t.state")')
    run(f'{GROUPS}a = {call}; a.initializeFromCheckpoint("out/t.state"); a.run(389)', seed=2)
    assert results() == unbroken


def test_stones_need_no_moves():
    session = run(
        "a ~ dnNormal(0, 1); b ~ dnNormal(0, 1); y ~ dnNormal(a + b, 0.2); y.clamp(1)\n"
        'p = powerPosterior(model(a), monitors=VectorMonitors(), filename="p.out", cats=20, sampleFreq=1)\n'
        'p.burnin(200, 50); p.run(1500); found = steppingStoneSampler("p.out", "power", "likelihood").marginal()'
    )
    assert session["found"] == pytest.approx(stats.norm(0, 2.04**0.5).logpdf(1), abs=0.08)


@needs_shared
def test_the_option_makes_a_slow_script_converge():
    Path("data").symlink_to(SHARED / "data")
    done = command("-s", 1, "--auto-moves", SHARED / "benchmarks/correlated_traits.Rev", 10000)
    assert "warning" not in done.stderr
    columns = [column[250:] for name, column in read_trace("out/trace.log").items() if name.startswith(("r", "sh"))]
    assert len(columns) == 46
    assert min(map(effective_size, columns)) >= 400
