"""The chain samples the right posterior, whatever the schedule, heat or route of a computation."""

from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run, z_score

# Given three observations of 2, mu is normal with mean 1.5 and variance 0.25.
CONJUGATE = """
mu ~ dnNormal(0, 1)
for (i in 1:3) { y[i] ~ dnNormal(mu, 1); y[i].clamp(2) }
moves = [mvSlide(mu, weight=1.5), mvSlide(mu, delta=3, weight=0.7)]
monitors = [mnModel(filename="t.log", printgen=5)]
m = model(mu)
"""


def assert_normal(draws, mean, variance):
    assert abs(z_score(draws, mean)) < 4
    assert abs(z_score((draws - mean) ** 2, variance)) < 4


@pytest.mark.parametrize(
    ("analysis", "mean", "variance"),
    [
        ("mcmc(m, monitors, moves).run(50000, tuningInterval=20)", 1.5, 0.25),
        ('mcmc(m, moves, monitors, moveschedule="sequential").run(50000)', 1.5, 0.25),
        ('mcmc(m, monitors, moves, moveschedule="single").run(50000)', 1.5, 0.25),
        ("mcmc(m, monitors, moves, likelihoodHeat=1 / 3).run(50000)", 1, 0.5),
        ("mcmc(m, monitors, moves, priorHeat=3).run(50000)", 1, 1 / 6),
        ("mcmc(m, monitors, moves, posteriorHeat=0.5).run(50000)", 1.5, 0.5),
        ("mcmc(m, monitors, moves).run(50000, underPrior=TRUE)", 0, 1),
        ("a = mcmc(m, monitors, moves); a.burnin(99, 10, underPrior=TRUE); a.run(50000)", 1.5, 0.25),
        ("m.ignoreAllData(); mcmc(m, monitors, moves).run(50000)", 0, 1),
        ("m.ignoreData(y); mcmc(m, monitors, moves).run(50000)", 0, 1),
        ("m.ignoreData(y[1], y[3]); mcmc(m, monitors, moves).run(50000)", 1, 0.5),
    ],
)
def test_posterior(analysis, mean, variance):
    run(CONJUGATE + analysis)
    assert_normal(read_trace("t.log")["mu"][20:], mean, variance)


@pytest.mark.parametrize(
    ("schedule", "expected"), [("random", [1364, 636]), ("sequential", [1500, 700]), ("single", [682, 318])]
)
def test_schedules_follow_the_weights(schedule, expected, capsys):
    run(f'{CONJUGATE} a = mcmc(m, monitors, moves, moveschedule="{schedule}"); a.run(1000); a.operatorSummary()')
    tried = [int(line.split("|")[3]) for line in capsys.readouterr().out.splitlines() if line.startswith("mvSlide")]
    assert tried == pytest.approx(expected, abs=70)


def test_logged_scores_are_those_of_the_logged_values():
    run(f"{CONJUGATE} mcmc(m, monitors, moves).run(200)", check=True)
    trace, constant = read_trace("t.log"), -0.5 * np.log(2 * np.pi)
    assert trace["Prior"] == pytest.approx(constant - 0.5 * trace["mu"] ** 2, abs=1e-5)
    assert trace["Likelihood"] == pytest.approx(3 * (constant - 0.5 * (trace["mu"] - 2) ** 2), abs=1e-4)
    assert trace["Posterior"] == pytest.approx(trace["Prior"] + trace["Likelihood"], abs=1e-4)


@pytest.mark.parametrize(
    ("body", "in_python"),
    [
        ("return x + offset", False),
        ("t <- 0; for (i in 1:2) { t += x / 2 }; if (offset > 0) t <- t + offset; return t", False),
        ("u[1] <- x; u[2] <- offset; return sum(u)", False),
        ("if (x > 0) { return x + offset } else { return offset + x }", True),
    ],
)
def test_user_functions_are_compiled_unless_they_branch_on_a_random_value(body, in_python):
    session = run(
        f"""
        function shifted(x) {{ {body} }}
        offset <- 10; mu ~ dnNormal(0, 1); centre := shifted(mu); y ~ dnNormal(centre, 1); y.clamp(12)
        a = mcmc(model(mu), [mnModel(filename="t.log")], [mvSlide(mu, delta=4)]); a.run(5000)
        """,
        check=True,
    )
    assert bool(session["a"].sampler.lowering.callbacks) == in_python
    assert_normal(read_trace("t.log")["mu"], 1, 0.5)


def test_a_random_value_that_is_not_a_number():
    run(
        """
        x ~ dnNormal(0, 1); side := ifelse(x > 0, "right", "no"); n := side.size()
        mcmc(model(x), [mnFile(x, side, n, filename="t.log")], [mvSlide(x, delta=4)]).run(50)
        """
    )
    rows = [line.split("\t")[4:] for line in Path("t.log").read_text().splitlines()[1:]]
    assert {(n, side, float(x) > 0) for n, side, x in rows} == {("5", "right", True), ("2", "no", False)}


def test_a_mixture_follows_its_random_values():
    run(
        """
        for (i in 1:2) { values[i] ~ dnNormal(10 * i, 1); moves[i] = mvSlide(values[i]) }
        x ~ dnMixture(values, simplex(1, 3)); z ~ dnRJMixture(values[1], dnUniform(-2, -1), 0.5)
        moves.append([mvMixtureAllocation(x), mvRJSwitch(z)])
        mcmc(model(x), [mnModel(filename="t.log")], moves).run(2000)
        """,
        check=True,
    )
    trace = read_trace("t.log")
    first = np.isclose(trace["x"], trace["values[1]"])
    assert (first | np.isclose(trace["x"], trace["values[2]"])).all()
    assert abs(z_score(first.astype(float), 0.25)) < 4
    assert (np.isclose(trace["z"], trace["values[1]"]) | (trace["z"] < 0)).all()


def test_many_steps_span_several_words_of_the_queue():
    run(
        """
        mu ~ dnNormal(0, 1); chain[1] := mu
        for (i in 2:5000) chain[i] := chain[i - 1] + 1
        y ~ dnNormal(chain[5000], 1); y.clamp(5001)
        mcmc(model(mu), [mnFile(mu, filename="t.log")], [mvSlide(mu, delta=4)]).run(3000)
        """
    )
    assert_normal(read_trace("t.log")["mu"], 1, 0.5)


def test_a_step_whose_output_is_unchanged_stops_the_spread(capsys):
    run(
        """
        function noisy(n) { print("called"); return n }
        x ~ dnUniform(0.1, 0.9); y ~ dnNormal(noisy(floor(x)), 1); y.clamp(0)
        a = mcmc(model(x), VectorMonitors(), [mvSlide(x)]); print("start"); a.run(100)
        """
    )
    assert capsys.readouterr().out.endswith("start\n")


def test_monitor_only_steps_run_only_when_sampled(capsys):
    run(
        """
        function noisy(n) { print("called"); return n }
        x ~ dnNormal(0, 1); shown := noisy(x)
        a = mcmc(model(x), [mnModel(filename="t.log", printgen=25)], [mvSlide(x)]); print("start"); a.run(100)
        """
    )
    assert capsys.readouterr().out.partition("start")[2].count("called") == 5


def test_a_seed_gives_the_same_files_however_a_run_is_cut_up():
    def files(runs):
        run(f"{CONJUGATE} a = mcmc(m, monitors, moves, nruns=3); {runs}", seed=7)
        return [Path(f"t_run_{number}.log").read_text() for number in (1, 2, 3)]

    whole = files("a.run(30000)")
    assert files("a.run(1); a.run(12345); a.run(17654)") == whole
    assert len(set(whole)) == 3


def test_a_run_leaves_the_workspace_alone_and_starts_from_its_values():
    session = run(CONJUGATE.replace("m = model", "mu.setValue(9.0); m = model") + "mcmc(m, monitors, moves).run(99)")
    assert session["mu"] == read_trace("t.log")["mu"][0] == 9


def test_impossible_starting_values_are_drawn_again():
    run(
        """
        u ~ dnUniform(0, 1); u.setValue(0.1); y ~ dnUniform(0, u); y.clamp(0.9)
        mcmc(model(u), [mnModel(filename="t.log")], [mvSlide(u)]).run(10)
        """
    )
    assert (read_trace("t.log")["u"] >= 0.9).all()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            "u ~ dnUniform(0, 1); y ~ dnUniform(0, u); y.clamp(3); x <-& u",
            "'y' = 3 is impossible under dnUniform",
        ),
        ("x ~ dnNormal(0, 1); x.clamp(3)", "it was clamped"),
        ("x ~ dnNormal(0, 1); r = exp(x); y ~ dnNormal(r, 1); m = model(y)", "'x' is not part of the model"),
        ("x ~ dnNormal(0, 1); y ~ dnNormal(x, 1); m = model(x); y.clamp(1)", "call model() again"),
    ],
)
def test_mistakes(script, words):
    assert words in error(f'{script}\nif (!exists("m")) m = model(x)\nmcmc(m, VectorMonitors(), [mvSlide(x)])')


def test_a_variable_without_a_move_is_reported(capsys):
    run("x ~ dnNormal(0, 1); sd ~ dnExponential(1); y ~ dnNormal(x, sd); y.clamp(1); mcmc(model(x), [], [mvSlide(x)])")
    assert "no move changes sd" in capsys.readouterr().err


def test_the_graph_is_written_for_graphviz():
    run('a <- 2; x ~ dnNormal(a, 1); d := exp(x); y ~ dnExponential(d); y.clamp(1); model(x).graph("g.dot")')
    lines = Path("g.dot").read_text().splitlines()
    names = {line.split()[0]: line.split('"')[1].split("\\n")[0] for line in lines if "label=" in line}
    edges = {(names[line.split()[0]], names[line.split()[2]]) for line in lines if "->" in line}
    assert edges == {("a", "x"), ("1", "x"), ("x", "d"), ("d", "y")}
