"""Chains without data must give what direct simulation gives."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from rev import effective_size, read_trace, run, z_score
from scipy import stats

LIVING = 'for (i in 1:5) taxa[i] <- taxon("t" + i)\n'
SERIAL = 'for (i in 1:5) taxa[i] <- taxon("t" + i, age=0.3 * (i - 1))\n'
TREE_MOVES = """mvNarrow(psi), mvNNI(psi), mvFNPR(psi), mvSubtreeScale(psi), mvNodeTimeSlideUniform(psi, weight=2),
    mvRootTimeScaleBactrian(psi), mvTreeScale(psi)"""
MEASURES = 'height := ln(psi.rootAge()); span := ln(psi.treeLength()); pair := ln(tmrca(psi, clade("t1", "t4")))\n'
SIZES = "for (i in 1:3) n[i] ~ dnLognormal(i - 2, 0.3)\nc ~ dnUniform(0.2, 1.5)\n"
SIZE_MOVES = "mvScale(n[1]), mvScale(n[2]), mvScale(n[3]), mvSlide(c)"
EVENTS = """events ~ dnMultiValueEvent(dnPoisson(2), [dnUniform(0, 2), dnLognormal(0, 0.7)], ["time", "size"], [0, 1])
    count := events.getNumberOfEvents()
    sizes := events.getRealPosValues("size")
    unsorted := events.getRealPosValues("time")
    changes := unsorted
    psi ~ dnCoalescentSkyline(sizes, times=changes, taxa=taxa)
"""
EVENT_MOVES = """mvMultiValueEventBirthDeath(events, weight=3), mvMultiValueEventSlide(events, "time"),
    mvMultiValueEventScale(events, "size", weight=2)"""
DEMOGRAPHY = "[dfExponential(n[3], n[1], 0, c), dfLinear(n[1], n[2], c, 2), dfConstant(n[2])], [c, 2], taxa"
GROUPS = (
    "extra ~ dnMultinomial(simplex(1, 1, 1), 4)\npsi ~ dnCoalescentSkyline(n, events_per_interval=extra, taxa=taxa)"
)
# The model, its own moves, and its variables in the order in which they are drawn.
MODELS = {
    "constant": ("n ~ dnLognormal(0, 0.5)\npsi ~ dnCoalescent(n, taxa)", "mvScale(n)", "n"),
    "times": (f"{SIZES}psi ~ dnCoalescentSkyline(n, times=[c, 0.8], taxa=taxa)", SIZE_MOVES, "n[1] n[2] n[3] c"),
    "groups": (
        SIZES + GROUPS,
        "mvScale(n[1]), mvScale(n[2]), mvScale(n[3]), mvIidPrior(extra)",
        "n[1] n[2] n[3] extra",
    ),
    "pieces": (f"{SIZES}psi ~ dnCoalescentDemography({DEMOGRAPHY})", SIZE_MOVES, "n[1] n[2] n[3] c"),
    "events": (EVENTS, EVENT_MOVES, "events"),
    "constrained": ('psi ~ dnCoalescent(1, taxa, [clade("t2", "t4")])', "mvNNI(psi)", ""),
}


def chain(model, moves, generations, monitors='mnModel(filename="trace.log")', **options):
    session = run(f"{model}\nchain = mcmc(model(psi), [{monitors}], [{moves}])\nchain.run({generations})", **options)
    assert not session["chain"].sampler.lowering.callbacks
    return session


@pytest.mark.parametrize(
    ("name", "taxa"),
    [("constant", LIVING), ("groups", LIVING), *((name, SERIAL) for name in MODELS)],
    ids=lambda x: x[:11],
)
def test_chain_matches_simulation(name, taxa):
    model, moves, variables = MODELS[name]
    session = chain(f"{taxa}{model}\n{MEASURES}", f"{moves}, {TREE_MOVES}", 20000)
    redraws = "; ".join(f"{variable}.redraw()" for variable in [*variables.split(), "psi"])
    session.run(f"for (k in 1:600) {{ {redraws}; drawn[k] <- [height, span, pair] }}")
    trace = read_trace("trace.log") if name != "events" else numeric_columns("trace.log")
    for column, drawn in zip(["height", "span", "pair"], np.array(session["drawn"]).T):
        sampled = trace[column]
        variance = sampled.var() / effective_size(sampled) + drawn.var() / drawn.size
        assert abs(sampled.mean() - drawn.mean()) < 4 * math.sqrt(variance), column
    # The tree's density is normalised, so it leaves its parameters' prior as it is.
    for column, mean in {"c": 0.85, "count": 2, "n[3]": math.exp(1.045), "extra[1]": 4 / 3}.items():
        assert column not in trace or abs(z_score(trace[column], mean)) < 4, column


def numeric_columns(path):
    names, *rows = (line.split("\t") for line in Path(path).read_text().splitlines())
    return {name: np.array(column, float) for name, column in zip(names, zip(*rows)) if "[" not in column[0]}


@pytest.mark.parametrize("name", MODELS)
def test_steps_agree_with_a_fresh_evaluation(name):
    model, moves, _ = MODELS[name]
    chain(f"{SERIAL}{model}\n{MEASURES}", f"{moves}, {TREE_MOVES}", 10, check=True)


def test_height_of_kingmans_coalescent_under_automatic_moves():
    run(
        f"{LIVING}psi ~ dnCoalescent(2, taxa)\nh := psi.rootAge()\n"
        'mcmc(model(psi), [mnModel("trace.log")], VectorMoves()).run(8000)'
    )
    assert abs(z_score(read_trace("trace.log")["h"], 2 * 2 * (1 - 1 / 5))) < 4


@pytest.mark.parametrize("shape", ['model="constant"', 'model="linear"'])
def test_changing_vectors_are_logged_and_scored_as_the_interpreter_scores_them(shape):
    model = f'{SERIAL}{EVENTS}psi.clamp(psi)\nages := psi.getIntervalAges()\nsetOption("outputPrecision", 15)'
    model = model.replace("times=changes", f"times=changes, {shape}")
    session = chain(model, EVENT_MOVES, 30, 'mnFile(sizes, changes, ages, filename="trace.log")')
    lengths = set()
    for line in Path("trace.log").read_text().splitlines()[1:]:
        _, _, likelihood, _, ages, changes, sizes = line.split("\t")
        session.run(
            f"p <- dCoalescentSkyline(psi, {sizes}, times={changes}, {shape}, taxa=taxa)\n"
            f"as_given <- {changes}\nin_order <- {ages}"
        )
        assert session["p"] == pytest.approx(float(likelihood), rel=1e-10)
        assert session["in_order"] == sorted(session["as_given"])
        lengths.add(len(session["as_given"]))
    assert len(lengths) > 2


def test_a_function_may_walk_a_changing_vector():
    walk = 'function total(MultiValueEvent e) { t <- 0.0\nfor (x in e.getRealPosValues("size")) t += x\nreturn t }\n'
    model = f"{SERIAL}{EVENTS}{walk}walked := total(events)\nsummed := sum(sizes)\n"
    run(
        f'{model}mcmc(model(psi), [mnFile(walked, summed, filename="trace.log")], '
        f"[{EVENT_MOVES}, mvTreeScale(psi)]).run(20)"
    )
    trace = read_trace("trace.log")
    assert trace["walked"] == pytest.approx(trace["summed"], rel=1e-5) and np.ptp(trace["walked"]) > 0


def test_vectors_computed_from_changing_ones_change_with_them():
    model = f"""{SERIAL}{EVENTS}years := sizes * 25
        starts := append([0.0], changes)
        function bounds(RealPos[] x) {{ return [min(x), max(x)] }}
        extremes := bounds(sizes)
        psi ~ dnCoalescentSkyline(years, times=changes, taxa=taxa); psi.clamp(psi); setOption("outputPrecision", 15)
        mcmc(model(psi), [mnModel("trace.log")], [{EVENT_MOVES}]).run(30)"""
    session = run(model, check=True)
    names, *rows = (line.split("\t") for line in Path("trace.log").read_text().splitlines())
    rows = [dict(zip(names, map(json.loads, row), strict=True)) for row in rows]
    for row in rows:
        assert row["years"] == pytest.approx(25 * np.array(row["sizes"])) and row["starts"] == [0, *row["changes"]]
        assert [row["extremes[1]"], row["extremes[2]"]] == [min(row["sizes"]), max(row["sizes"])]
        session.run(f"p <- dCoalescentSkyline(psi, {row['years']}, times={row['changes']}, taxa=taxa)")
        assert session["p"] == pytest.approx(row["Likelihood"], rel=1e-10)
    assert len({row["count"] for row in rows}) > 2


@pytest.mark.parametrize(("link", "sigma"), [("ACLN", 0.3), ("ACN", 0.3), ("ACLN", 1e-9), ("ACN", 1e12)])
def test_density_of_many_drifting_events(link, sigma):
    session = run(f"""x ~ dnAutocorrelatedEvent(dnPoisson(200), [dnUniform(0, 10), dnExponential(2)], ["t", "n"],
        [0, 1], ["NONE", "{link}"], ["none", "t"], [0, {sigma}], "t")
        t <- x.getRealValues("t"); n <- x.getRealValues("n"); found <- x.lnProbability()""")
    times, sizes = np.array(session["t"]), np.array(session["n"])
    sd = sigma * np.diff(times, prepend=0)
    steps = stats.norm(sizes[:-1], sd) if link == "ACN" else stats.lognorm(sd, scale=sizes[:-1])
    rest = stats.poisson.logpmf(times.size, 200) - times.size * math.log(10) + math.log(2) - 2 * sizes[0]
    assert session["found"] == pytest.approx(steps.logpdf(sizes[1:]).sum() + rest, rel=1e-6)


def test_a_resumed_chain_goes_on_as_if_unbroken():
    setup = SERIAL + EVENTS + MEASURES
    setup += f'chain = mcmc(model(psi), [mnFile(height, filename="LOG")], [{EVENT_MOVES}, {TREE_MOVES}])\n'
    run(setup.replace("LOG", "whole.log") + "chain.run(40)")
    run(setup.replace("LOG", "parts.log") + 'chain.run(20, checkpointFile="saved.state", checkpointInterval=20)')
    run(setup.replace("LOG", "parts.log") + 'chain.initializeFromCheckpoint("saved.state")\nchain.run(20)')
    assert Path("parts.log").read_text() == Path("whole.log").read_text()


@pytest.mark.parametrize(
    ("prior", "more", "warns"),
    [
        ("dnCoalescent(1, taxa)", "", True),
        ('dnConstrainedTopology(dnCoalescent(1, taxa), [clade("t1", "t2")])', "", True),
        ("dnCoalescent(1, taxa)", ", mvTreeScale(psi)", False),
        ("dnUniformTimeTree(2, taxa)", "", False),
    ],
)
def test_a_root_that_nothing_moves_is_reported(prior, more, warns, capsys):
    chain(f"{LIVING}psi ~ {prior}", f"mvNNI(psi), mvNodeTimeSlideUniform(psi){more}", 1)
    assert ("no move changes the age of the root of psi" in capsys.readouterr().err) == warns


def test_a_calibrated_root_gets_a_start_far_from_the_priors_trees():
    calibration = "age := psi.rootAge()\nseen ~ dnUniform(age - 1, age + 1)\nseen.clamp(500)"
    chain(f"{SERIAL}psi ~ dnCoalescent(1, taxa)\n{calibration}", TREE_MOVES, 5)
    assert np.all(np.abs(read_trace("trace.log")["age"] - 500) <= 1)


def test_a_field_returns_from_beyond_the_range_of_floats():
    sizes = run("x <- fnassembleContinuousMRF(2, [-800, 801, 900, -900], initialValueIsLogScale=FALSE, order=1)")["x"]
    assert sizes == pytest.approx([2, 0, 2 * math.e, math.inf, 2 * math.e])
