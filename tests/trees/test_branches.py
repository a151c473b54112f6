"""Small functions of trees and of numbers, against values from their definitions or from RevBayes."""

import math
from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run, value
from scipy import integrate, stats

from revpy.phylo.characters import ContinuousData

TREE = 'tree <- readTrees(text="(((A:1,B:1):1.5,E:2.5):1,(C:2,D:2):1.5);")[1]\n'
TRAITS = ContinuousData.from_values(list("ABCDE"), [[1.0], [2.0], [4.5], [8.0], [-3.0]])
QUARTERS = stats.lognorm(1).ppf([1 / 8, 3 / 8, 5 / 8, 7 / 8])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("[nodeAgeByID(tree, 6), nodeAgeByID(tree, 6, TRUE), nodeAgeByID(tree, 9, TRUE)]", [1, 2.5, 3.5]),
        ("fnPIC(tree, traits, 1, FALSE)", [-1, 4.5, -3.5, -6.75]),
        ("fnPIC(tree, traits, 1, TRUE)", [-0.707107, 2.12132, -1.75, -3.14341]),
        ('[fnPD(tree, clade("A", "B")), fnPD(tree, clade("A", "B"), TRUE), fnPD(tree, clade("A", "C"))]', [2, 4.5, 7]),
        ('[fnPD(tree, clade("E")), fnPD(tree, clade("E"), TRUE)]', [0, 3.5]),
        ("fnChronoToPhylo(tree, 1:8).treeLength()", 2 + 4 + 7.5 + 4 + 5 + 9 + 7 + 12),
        ("fnEarlyBurst(tree, 2, 0)", [2] * 8),
        ("[sigmoid(1, 0.5, 2, 0.3, 1.5), sigmoid(-1e6, 0.5, 2, 0, 1)]", [0.5 + 1.5 / (1 + math.exp(-1.05)), 0.5]),
        ("fnNormalizedQuantile(dnLognormal(0, 1), 4)", QUARTERS / QUARTERS.mean()),
        ("fnBetaBrokenStick(2, 3, 4)", np.diff(stats.beta(2, 3).ppf(np.linspace(0, 1, 5)))),
        ("Simplex(x1=1, x2=3, 4)", [0.125, 0.375, 0.5]),
    ],
)
def test_value(call, expected):
    assert value(call, TREE, traits=TRAITS) == pytest.approx(expected, rel=1e-5)


def test_early_burst_rates_are_means_along_the_branches():
    tree = value("tree", TREE)
    spans = zip(3.5 - tree.ages[tree.parents[:-1]], 3.5 - tree.ages[:-1])
    means = [integrate.quad(lambda t: 2 * math.exp(-0.5 * t), start, end)[0] / (end - start) for start, end in spans]
    assert value("fnEarlyBurst(tree, 2, 0.5)", TREE) == pytest.approx(means)


def test_they_follow_a_tree_that_moves_without_leaving_compiled_code():
    sums = """[sum(fnEarlyBurst(psi, 2, 0.5)), nodeAgeByID(psi, 1, TRUE), fnPD(psi, clade("A", "C", "D")),
               fnChronoToPhylo(psi, rep(2.0, 8)).treeLength(), sum(abs(fnPIC(psi, traits, 1, TRUE)))]"""
    script = f"""{TREE}psi ~ dnBDP(1, 0, rootAge=3, taxa=tree.taxa())
    x := {sums}
    logs = [mnFile(x, filename="x.log"), mnFile(psi, filename="psi.trees")]
    analysis = mcmc(model(psi), logs, [mvFNPR(psi), mvNodeTimeSlideUniform(psi)])
    analysis.run(30)"""
    session = run(script, check=True, traits=TRAITS)
    assert not session["analysis"].sampler.lowering.callbacks
    first = session["tree"].names[0]
    last = Path("psi.trees").read_text().split()[-1]
    again = sums.replace("(psi, 1, TRUE)", f'(psi, psi.tipIndex("{first}"), TRUE)')
    expected = value(again, f'psi <- readTrees(text="{last}")[1]', traits=TRAITS)
    assert [read_trace("x.log")[f"x[{i}]"][-1] for i in range(1, 6)] == pytest.approx(expected, rel=1e-3)


def test_maxdiff_is_that_of_the_clade_that_differs_most():
    other = 'other <- readTrees(text="(((C:1,B:1):1.5,E:2.5):1,(A:2,D:2):1.5);")[1]'
    traces = "[treeTrace([other, tree, tree, tree, other], burnin=1), treeTrace([other, other, tree], burnin=0)]"
    assert value(f"maxdiff({traces})", TREE + other) == pytest.approx(3 / 4 - 1 / 3)


def test_a_starting_tree_has_its_clades_and_ages():
    taxa = 'taxa <- [taxon("A"), taxon("B"), taxon("C"), taxon("D", age=4), taxon("E")]\n'
    start = taxa + 't <- simStartingTree(taxa, [clade("A", "B", age=2), clade("A", "B", "D")])'
    assert value('[tmrca(t, clade("A", "B")), tmrca(t, clade("D")), t.rootAge()]', start) == pytest.approx([2, 4, 4.4])
    assert value('t.containsClade(clade("A", "B", "D"))', start)
    assert "has age 4" in error(taxa + 'simStartingTree(taxa, [clade("A", "D", age=2)])')


@pytest.mark.parametrize(
    "text",
    [
        "3\nA 0 1 2\nB 1 0 3\nC 2 3 0\n",
        "\tA\tB\tC\nA\t0\t1\t2\nB\t1\t0\t3\nC\t2\t3\t0\n",
        '\ufeff"","C","A","B"\r\n"A",2,0,1\r\n"B",3,1,0\r\n"C",0,2,3\r\n',
        "A B C\nA 0 1 2\nB 1 0 3\nC 2 3 0",
    ],
)
def test_distances_are_read_by_name(text):
    Path("d.txt").write_text(text, encoding="utf-8")
    distances = value('readDistanceMatrix("d.txt")')
    assert (distances.names, distances.values.tolist()) == (("A", "B", "C"), [[0, 1, 2], [1, 0, 3], [2, 3, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [("2\nA 0\nB 1 0\n", "line 2: this row has 1 distances"), ("A Z\nA 0 1\nB 1 0\n", "the names of the rows")],
)
def test_distances_that_are_not_square_are_refused(text, message):
    Path("d.txt").write_text(text)
    assert message in error('readDistanceMatrix("d.txt")')


def test_upgma_dates_each_join_at_half_its_mean_distance():
    Path("x.fasta").write_text(">A\nACGTAC\n>B\nACGTTC\n>C\nAGG-TC\n>D\nAGGRT?\n")
    ages = '[tmrca(t, clade("A", "B")), tmrca(t, clade("C", "D")), t.rootAge()]'
    assert value(ages, 't <- UPGMA(readDiscreteCharacterData("x.fasta"))') == [0.5, 0, 0.75]
