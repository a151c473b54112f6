"""Posterior prediction against closed forms, and its files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run, value
from scipy import stats

from revpy.builtins.prediction.data_files import data_folders
from revpy.errors import RevError
from revpy.formats.matrices import read_matrices
from revpy.formats.rehearsal import NeedsResults, rehearsing

SIMULATE = 'posteriorPredictiveSimulation(m, "sims", readStochasticVariableTrace("m.var", burnin={})).run({})'
ALL = SIMULATE.format(0, 1)
TAXA = 'taxa <- [taxon("A"), taxon("B"), taxon("C"), taxon("D"), taxon("E")]\n'
NORMAL = "mu ~ dnNormal(0, 1)\ny ~ dnNormal(mu, 1e-9)\ny.clamp(0.0)\nm = model(mu)\n"


def table(*rows, path="m.var"):
    Path(path).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


def files(name):
    return [folder / name for folder in data_folders(Path("sims")).values()]


def numbers(name):
    return np.array([np.array(path.read_text().strip("[]\n").split(","), float) for path in files(name)]).squeeze()


def matrices(name):
    return [read_matrices(str(path), print)[0] for path in files(name)]


def sampled(model, moves, generations, monitor="mnStochasticVariable", printgen=10):
    return f'{model}\nmcmc(m, [{monitor}(filename="m.var", printgen={printgen})], [{moves}]).run({generations})\n'


def test_normal_means_give_the_conjugate_predictive_distribution():
    model = "mu ~ dnNormal(0, 1)\nfor (i in 1:2) { y[i] ~ dnNormal(mu, 1); y[i].clamp(2 * i) }\nm = model(mu)"
    run(sampled(model, "mvSlide(mu, delta=3, weight=3)", 15000) + SIMULATE.format(20, 1))
    first, second = numbers("y[1].txt"), numbers("y[2].txt")
    assert len(first) == 1481
    assert stats.kstest(first, stats.norm(2, np.sqrt(4 / 3)).cdf).pvalue > 0.001
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.25, abs=0.09)  # they share each sample


@pytest.mark.parametrize("monitor", ["mnStochasticVariable", "mnModel"])
def test_multinomial_counts_give_the_beta_binomial(monitor):
    model = "p ~ dnDirichlet([1, 1, 1])\nq := 2 * p[1]\ny ~ dnMultinomial(p, 6)\ny.clamp([4, 2, 0])\nm = model(p)"
    run(sampled(model, "mvBetaSimplex(p, alpha=2, weight=6)", 10000, monitor) + SIMULATE.format(1, 1))
    seen = np.bincount(numbers("y.out")[:, 0].astype(int))
    assert stats.chisquare(seen, 1000 * stats.betabinom(6, 5, 4).pmf(range(7))).pvalue > 0.001


def test_every_kind_of_variable_comes_back_from_its_column():
    model = f"""{TAXA}R ~ dnLKJ(1, 3)
    jump ~ dnRJMixture(0.0, dnNormal(0, 1), 0.5)
    for (i in 1:2) level[i] ~ dnNormal(0, 1)
    chosen ~ dnMixture(level, simplex(1, 1))
    Q ~ dnMixture([fnJC(4), fnK80(3)], simplex(1, 1))
    events ~ dnMultiValueEvent(dnPoisson(2), [dnExp(1), dnUniform(0, 1)], ["size", "time"], [1, 0])
    age ~ dnUniform(1, 2)
    psi ~ dnBDP(1, 0.5, rootAge=age, taxa=taxa)
    parts := [R[1][3], jump, chosen, Q[1][3], sum(events.getRealValues("size")), tmrca(psi, clade("A", "B"))]
    for (i in 1:6) {{ y[i] ~ dnNormal(parts[i], 1e-9); y[i].clamp(0.0) }}
    m = model(R)
    m.ignoreAllData()
    logs = [mnStochasticVariable(filename="m.var"), mnFile(parts, filename="parts.log")]
    moves = [mvCorrelationMatrixRandomWalk(R), mvRJSwitch(jump), mvMixtureAllocation(chosen), mvMixtureAllocation(Q)]
    moves.append([mvMultiValueEventBirthDeath(events), mvFNPR(psi), mvNodeTimeSlideUniform(psi), mvSlide(age)])
    mcmc(m, logs, moves).run(30)
    """
    run(model + ALL)
    logged = read_trace("parts.log")
    for i in range(1, 7):
        assert np.ptp(logged[f"parts[{i}]"]) > 0
        assert numbers(f"y[{i}].txt") == pytest.approx(logged[f"parts[{i}]"], abs=1e-4)


@pytest.mark.parametrize("colon", ["", ":1.0"])  # RevBayes writes no lengths for a topology
def test_values_by_branch_stay_on_the_branches_that_the_trace_numbers(colon):
    model = f"""{TAXA}topology ~ dnUniformTopology(taxa)
    lengths ~ dnIID(7, dnExponential(1))
    x ~ dnPhyloCTMC(treeAssembly(topology, lengths), fnJC(4), nSites=60)
    x.clamp(x)
    m = model(x)
    """
    tree = "((A[&index=5]#,C[&index=1]#)[&index=7]#,E[&index=4]#,(B[&index=3]#,D[&index=2]#)[&index=6]#)[&index=8];"
    rows = [(i, tree.replace("#", colon), (9 * np.eye(7)[i]).tolist()) for i in range(7)]
    table(("Iteration", "topology", "lengths"), *rows)
    run(model + ALL)
    for data, side in zip(matrices("x.nex"), ["C", "D", "B", "E", "A", "BD", "AC"], strict=True):
        row = {name: data.cells[data.row_of(name)].tobytes() for name in "ABCDE"}
        assert "".join(name for name in row if row[name] == row[side[0]]) == side


@pytest.mark.parametrize("symbols", ["01", "0123"])
def test_simulated_characters_keep_the_size_the_gaps_and_the_coding(symbols):
    Path("x.nex").write_text(
        f'#NEXUS\nbegin data; dimensions ntax=4 nchar=5; format datatype=standard symbols="{symbols}"; matrix\n'
        "A 01?01\nB 10011\nC 0-101\nD 01101\n;end;"
    )
    table(("Iteration", "rate"), *[(i, 0.05) for i in range(40)])
    run(f"""tree <- readTrees(text="((A:1,B:1):1,(C:1,D:1):1);")[1]
    rate ~ dnExponential(1)
    x ~ dnPhyloCTMC(tree, fnJC(2), branchRates=rate, coding="variable", type="Standard")
    x.clamp(readDiscreteCharacterData("x.nex"))
    m = model(x)
    {ALL}""")
    for data in matrices("x.nex"):
        rows = ["".join(data.texts(data.cells[data.row_of(name)])) for name in "ABCD"]
        assert (len(rows[0]), rows[0][2], rows[2][1]) == (4, "?", "-")  # the constant character is no part of the data
        assert all({"0", "1"} <= set(column) for column in zip(*rows))


@pytest.mark.parametrize("family", ["dnPhyloCTMC", "dnPhyloCTMCDASiteIID"])
@pytest.mark.parametrize("labels", [3, 5, 9])
def test_simulated_numbers_keep_their_missing_cells_whatever_the_range_of_the_observed_ones(family, labels):
    Path("x.tsv").write_text("D\t2\t-\nB\t?\t1\nC\t0\t1\nA\t1\t2\n")
    table(("Iteration", "rate"), *[(i, 5) for i in range(15)])
    run(f"""rate ~ dnExponential(1)
    x ~ {family}(readTrees(text="((A:1,B:1):1,(C:1,D:1):1);")[1], fnJC(5), branchRates=rate)
    x.clamp(readDelimitedCharacterData("x.tsv", type="NaturalNumbers", stateLabels={labels}, header=FALSE))
    m = model(x)
    {ALL}""")
    cells = np.array([sorted(map(str.split, path.read_text().splitlines())) for path in files("x.tsv")])
    assert {*cells[:, 1, 1]} == {"?"}
    assert {*cells[:, 3, 2]} == {"-"}
    assert {*cells[:, [0, 2], 1:].ravel()} == set("01234")


@pytest.mark.parametrize("count", [1, 12])
def test_simulated_traits_keep_their_number_and_missing_cells(count):
    Path("x.tsv").write_text("".join(name + "\t1.5" * (count - 1) + f"\t{x}\n" for name, x in zip("ABC", "1?3")))
    table(("Iteration", "sd"), *[(i, 3) for i in range(600 // count)])
    run(f"""sd ~ dnExponential(1)
    x ~ dnPhyloBrownianREML(readTrees(text="((A:1,B:1):1,C:2);")[1], branchRates=sd)
    x.clamp(readDelimitedCharacterData("x.tsv", type="Continuous", header=FALSE))
    m = model(x)
    {ALL}""")
    cells = np.array([[data.cells[data.row_of(name)] for name in "ABC"] for data in matrices("x.nex")])
    assert cells.shape[1:] == (3, count)
    assert (np.isnan(cells) == (np.arange(3 * count).reshape(3, count) == 2 * count - 1)).all()
    assert stats.kstest((cells[:, 0] - cells[:, 2]).ravel(), stats.norm(0, 6).cdf).pvalue > 0.001


def test_data_follow_the_new_values_of_other_data(capsys):
    table(("Iteration", "mu"), *[(i, i) for i in range(5)])
    run(f"{NORMAL}z ~ dnNormal(y + 10, 1e-9)\nz.clamp(10.0)\nm = model(mu)\n{ALL}")
    assert numbers("z.txt") == pytest.approx(np.arange(10, 15))
    assert "follow the simulated values of y;" in capsys.readouterr().err


@pytest.mark.parametrize("order", [sorted, list])
def test_burn_in_and_thinning_are_shared_among_runs(order):
    rows = order((replicate, 100 * replicate + step) for step in range(8) for replicate in range(2))
    table(("Iteration", "Replicate_ID", "mu"), *[(i, *row) for i, row in enumerate(rows)])
    run(NORMAL + SIMULATE.format(0.25, 2))
    assert numbers("y.txt").round().tolist() == [2, 102, 4, 104, 6, 106]


def test_columns_can_come_from_several_logs():
    table(("Iteration", "mu"), (0, 1), (1, 2), path="a.log")
    table(("Iteration", "shift"), (0, 10), (1, 20), path="b.log")
    model = "mu ~ dnNormal(0, 1)\nshift ~ dnExp(1)\ny ~ dnNormal(mu + shift, 1e-9)\ny.clamp(0.0)\n"
    both = 'append(readStochasticVariableTrace("a.log", burnin=0), readStochasticVariableTrace("b.log", burnin=0))'
    script = f'{model}posteriorPredictiveSimulation(model(y), "sims", {both}).run()'
    run(script)
    assert numbers("y.txt") == pytest.approx([11, 22])
    table(("Iteration", "shift"), (0, 10), (5, 20), path="b.log")
    assert "two columns 'Iteration' that differ" in error(script)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("Iteration", "p"), (0, "[0.5,0.5]")], "no column for 'rate'"),
        ([("rat", "p"), (1, "[0.5,0.5]")], "did you mean 'rat'"),
        ([("rate", "p[1]"), (1, 0.5)], "no column for 'p[2]'"),
        ([("rate", "p", "alpha"), (1, "[0.5,0.5]", 1)], "samples of alpha"),
        ([("rate", "p[1]", "p[2]", "p[3]"), (1, 0.5, 0.5, 0)], "samples of p[3]"),
        ([("rate", "p"), (1, "[0.5,0.3,0.2]")], "line 2: cannot read 'p': it has 3 numbers"),
        ([("rate", "p"), (1, "[0.5,0.3]")], "sum to 0.8"),
        ([("rate", "p"), (1, "[0.5,0.5]"), (-1, "[0.5,0.5]")], "line 3: cannot read 'rate'"),
        ([("rate", "p"), (1, "[0.5,0.5]"), ("NA", "[0.5,0.5]")], "should hold numbers"),
        ([("rate", "p"), ("inf", "[0.5,0.5]")], "should hold numbers"),
        ([("rate", "p"), (1, "[0.5,0.5]"), ("rate", "p")], "header is repeated"),
        ([("rate", "p")], "no samples"),
    ],
)
def test_a_trace_that_does_not_suit_the_model_is_refused(rows, message):
    table(*rows)
    model = "rate ~ dnExp(1)\np ~ dnDirichlet([1, 1])\ny ~ dnPoisson(rate * p[1])\ny.clamp(1)\nm = model(y)\n"
    assert message in error(model + ALL)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("(A:1,B:1,C:1);", "[&index=...]"),
        ("(A:1,B:1\0,C:1);", "control character"),
        ("(A[&index=1]:1,B[&index=2]:1,Z[&index=3]:1)[&index=4];", "the tips C, Z"),
        ("(A[&index=1]:1,B[&index=4]:1,C[&index=3]:1)[&index=2];", "the tips first"),
    ],
)
def test_a_tree_that_does_not_suit_the_model_is_refused(tree, message):
    table(("Iteration", "t"), (0, tree))
    model = 't ~ dnUniformTopologyBranchLength([taxon("A"), taxon("B"), taxon("C")], dnExp(1))\n'
    assert message in error(f"{model}y ~ dnExp(t.treeLength())\ny.clamp(1)\nm = model(y)\n{ALL}")


def test_a_log_as_people_save_it_and_one_cut_short(capsys):
    Path("m.var").write_bytes(b'\xef\xbb\xbf# version\r\nIteration,mu,\r\n0,1,\r\n\r\n1,"2",\r\n2')
    run(NORMAL + ALL)
    assert numbers("y.txt") == pytest.approx([1, 2])
    assert "line 6: the last line is cut short" in capsys.readouterr().err


def test_a_log_with_decimal_commas():
    Path("m.var").write_text("Iteration;mu\n0;1,5\n1;-2,25E-01\n")
    run(NORMAL + ALL)
    assert numbers("y.txt") == pytest.approx([1.5, -0.225])


def test_a_tree_whose_draws_are_only_starting_values_is_refused():
    table(("Iteration", "rate"), (0, 1))
    prior = 'dnConstrainedTopology(dnBDP(rate, rootAge=1, taxa=taxa), [clade("A", "B")])'
    assert "no exact way" in error(f"{TAXA}rate ~ dnExp(1)\nt ~ {prior}\nt.clamp(t)\nm = model(t)\n{ALL}")


def test_no_data_set_of_an_earlier_simulation_is_counted():
    table(("Iteration", "mu"), *[(i, i) for i in range(6)])
    assert value('listFiles("sims").size()', f"{NORMAL}{ALL}\n{SIMULATE.format(0, 3)}") == 2
    assert len(list(Path("sims/.previous").glob("*/y.txt"))) == 6


def test_a_check_writes_nothing_and_stops_where_the_data_sets_are_needed():
    table(("Iteration", "mu"), (0, 1))
    with rehearsing(), pytest.raises(NeedsResults):
        run(f'{NORMAL}{ALL}\nlistFiles("sims")')
    assert not Path("sims").exists()


REANALYSIS = """mu ~ dnNormal(0, 100)
y ~ dnIID(4, dnNormal(mu, 1))
y.clamp([0.0, 0.0, 0.0, 0.0])
m = model(mu)
{simulate}
logs = [mnModel(filename="out/m.log"), mnScreen(mu)]
analysis = mcmc(m, logs, [mvSlide(mu, delta=2, weight=5)], nruns={runs}, combine="sequential")
posteriorPredictiveAnalysis(analysis, "sims").run(600)
"""


@pytest.mark.parametrize("runs", [1, 2])
def test_each_analysis_samples_the_posterior_of_its_own_data_set(runs):
    table(("Iteration", "mu"), *[(i, 3 * i) for i in range(11)])
    run(REANALYSIS.format(simulate=ALL, runs=runs), check=True)
    assert not list(Path("out").glob("*.log"))
    for number, data in enumerate(numbers("y.out"), 1):
        mu = read_trace(f"out/posterior_predictive_sim_{number}/m.log")["mu"].reshape(runs, 601)[0, 100:]
        assert (mu.mean(), mu.std()) == pytest.approx((data.mean(), 0.5), abs=0.12)


def test_analyses_do_not_depend_on_the_number_of_cores():
    table(("Iteration", "mu"), *[(i, i) for i in range(3)])
    logs = []
    for cores in (1, 2):
        run(f'setOption("cores", {cores})\n' + REANALYSIS.format(simulate=ALL, runs=1))
        logs.append([path.read_text() for path in sorted(Path("out").glob("*/m.log"))])
        shutil.rmtree("out")
    assert logs[0] == logs[1]
    assert len(logs[0]) == 3


def test_trees_and_their_tip_states_are_analysed_as_they_were_simulated():
    table(("Iteration", "rate"), (0, 0.8), (1, 1.2))
    process = "t ~ dnCDBDP(rootAge=2, speciationRates=[rate, rate], extinctionRates=[0.1, 0.1], minNumLineages=3)\n"
    run(f"""rate ~ dnExp(1)
    rate.setValue(1)
    {process}states <- t.getCharData()
    t.clamp(t)
    t.clampCharData(states)
    m = model(t)
    {ALL}
    posteriorPredictiveAnalysis(mcmc(m, [mnModel(filename="m.log")], [mvScale(rate)]), "sims").run(1)""")
    for folder in data_folders(Path("sims")).values():
        by_hand = f"""rate <- 1.0
        {process}t.clamp(readTrees("{folder}/t.newick")[1])
        t.clampCharData(readDelimitedCharacterData("{folder}/t.tsv", stateLabels=2, header=FALSE))"""
        logged = read_trace(f"{folder.name}/m.log")["Likelihood"][0]
        assert logged == pytest.approx(value("t.lnProbability()", by_hand), abs=1e-3)


def test_an_analysis_needs_its_data_sets():
    with pytest.raises(RevError, match="has no data sets"):
        run(REANALYSIS.format(simulate="", runs=1))
    Path("sims/posterior_predictive_sim_1").mkdir(parents=True)
    assert "y.out" in error(REANALYSIS.format(simulate="", runs=1))


def test_probabilities_are_below_equal_above():
    assert value("posteriorPredictiveProbability([1, 3, 3, 4, 5, 6, 7], 3)") == pytest.approx([1 / 7, 2 / 7, 4 / 7])


def test_a_table_of_statistics_has_columns():
    Path("s.csv").write_text("a,b,c\n1,0.5,-2\n2,1.5,3\n")
    read = 's = readDataDelimitedFile("s.csv", header=TRUE, delimiter=",")'
    assert value("[s.nrows(), s.ncolumns()]", read) == [2, 3]
    assert value("s.column(3)", read) == [-2, 3]
    assert "no column 4" in error(f"{read}\ns.column(4)")
