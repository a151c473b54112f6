from pathlib import Path

import pytest
from rev import error, read_trace, run

MODEL = """
fixed <- 2; derived := fixed + 1
for (i in 1:10) { b[i] ~ dnNormal(derived, 1); moves[i] = mvSlide(b[i]) }
b[11] <- 0.5
Total := sum(b); above := Total > 0; count := round(abs(Total) * 1e7); a := [Total, 1]
y ~ dnNormal(Total, 1); y.clamp(3)
m = model(y)
"""
SCORES = ["Iteration", "Posterior", "Likelihood", "Prior"]
B = [f"b[{i}]" for i in range(1, 11)]


def logged(monitor, analysis="a.run(10)", options=""):
    run(f"{MODEL} analysis = mcmc(m, [{monitor}], moves{options}); {analysis.replace('a.', 'analysis.')}")


@pytest.mark.parametrize(
    ("monitor", "columns"),
    [
        ("mnModel(", [*SCORES, "a[1]", "a[2]", *B, "count", "Total"]),
        ("mnModel(stochasticOnly=TRUE, ", [*SCORES, *B]),
        ('mnModel(exclude=["b", "a"], prior=FALSE, ', [*SCORES[:3], "count", "Total"]),
        ("mnFile(y, Total, fixed, b[2], ", [*SCORES, "b[2]", "fixed", "Total", "y"]),
        ("mnProbability(", SCORES),
    ],
)
def test_columns(monitor, columns):
    logged(f'{monitor}filename="deep/er/t.log")')
    assert list(read_trace("deep/er/t.log")) == columns


def test_whole_numbers_are_logged_in_full():
    logged('mnFile(count, filename="t.log", separator=",")')
    assert all(line.split(",")[4].isdigit() for line in Path("t.log").read_text().splitlines()[1:])


def test_burn_in_logs_nothing_and_a_second_run_continues():
    logged('mnModel(filename="t.log", printgen=4)', "a.burnin(7, 2); a.run(10); a.run(10)")
    assert list(read_trace("t.log")["Iteration"]) == [0, 4, 8, 12, 16, 20]


@pytest.mark.parametrize(("how", "replicates"), [("mixed", [0, 1, 0, 1, 0, 1]), ("sequential", [0, 0, 0, 1, 1, 1])])
def test_runs_are_combined(how, replicates):
    logged('mnModel(filename="t.log", printgen=5)', options=f', nruns=2, combine="{how}"')
    combined = read_trace("t.log")
    assert list(combined)[:3] == ["Iteration", "Replicate_ID", "Posterior"]
    assert list(combined["Iteration"]) == list(range(6))
    assert list(combined["Replicate_ID"]) == replicates
    for number in 0, 1:
        assert list(combined["Total"][combined["Replicate_ID"] == number]) == list(
            read_trace(f"t_run_{number + 1}.log")["Total"]
        )


def test_runs_are_not_combined_by_default():
    logged('mnModel(filename="t.log")', options=", nruns=2")
    assert sorted(path.name for path in Path().iterdir()) == ["t_run_1.log", "t_run_2.log"]


def test_append_adds_rows_under_the_same_header_only():
    for _ in range(2):
        logged('mnFile(Total, filename="t.log", append=TRUE)')
    assert len(read_trace("t.log")["Total"]) == 22
    assert "other columns" in error(f'{MODEL} mcmc(m, [mnModel(filename="t.log", append=TRUE)], moves).run(1)')


def test_two_monitors_cannot_share_a_file():
    assert "same file" in error(f'{MODEL} mcmc(m, [mnModel(filename="t.log"), mnFile(filename="./t.log")], moves)')


def test_the_screen_shows_the_first_run_with_a_header_every_20_rows(capsys):
    logged("mnScreen(Total)", "a.run(40)", ", nruns=2")
    rows = [[cell.strip() for cell in line.split("|")] for line in capsys.readouterr().out.splitlines() if "|" in line]
    assert rows[0] == ["Iter", *SCORES[1:], "Total", "elapsed", "ETA", ""]
    assert [row[0] for row in rows] == ["Iter", *map(str, range(20)), "Iter", *map(str, range(20, 40)), "Iter", "40"]
