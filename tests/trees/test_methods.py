"""Queries, edits and distances, against hand-worked values and DendroPy."""

import itertools
import random
from pathlib import Path

import dendropy
import numpy as np
import pytest
from dendropy.calculate import treecompare, treemeasure
from rev import error, run, value

from revpy.formats.newick import newick, topology

TREE = 't = readTrees(text="((E:1,B:1):3,(A:2.5,(D:0.5,F:0.25):2):1.5);")[1]'


def random_newick(rng, tips=9):
    nodes, age = [(f"t{tip}", 0.0) for tip in range(tips)], 0.0
    while len(nodes) > 1:
        age += rng.random()
        pair = [nodes.pop(rng.randrange(len(nodes))) for _ in range(2)]
        nodes.append(("(" + ",".join(f"{text}:{age - own!r}" for text, own in pair) + ")", age))
    return nodes[0][0] + ";"


def distances(text):
    matrix = (tree := dendropy.Tree.get(data=text, schema="newick")).phylogenetic_distance_matrix()
    taxa = sorted(tree.taxon_namespace, key=lambda taxon: taxon.label)
    return {(a.label, b.label): matrix(a, b) for a, b in itertools.combinations(taxa, 2)}


@pytest.mark.parametrize(
    ("script", "expression", "expected"),
    [
        ("", 'tmrca(t, clade("D", "F"), stemAge=TRUE)', 2.5),
        ("", 't.getClade(["A", "D"]).size()', 3),
        ("", 't.getNodeIndex(clade("E", "B"))', 6),
        ("", "t.getInverseES()[5]", 1 / 2.5),
        ("", "fnExtantTree(t).names()", ["D", "A", "B", "E"]),
        ("", 'fnPruneTree(t, retain=v("A", "D", "F"), pruneFossils=TRUE).treeLength()', 5),
        ("", 'fnPruneTree(t, prune=v(taxon("E"), taxon("B"))).rootAge()', 2.5),
        ("", "fnTreeScale(2, t).treeLength()", 24),
        ("", "t.makeUltrametric().treeLength()", 12),
        ("", "t.unroot().nbranches()", 7),
        ("", "treeAssembly(t, 1:8).branchLength(3)", 3),
        ("t.dropTip(1)", "t.getFossils().size()", 0),
        ('t.addFossil(taxon("G", age=2), clade("E", "B"))', '[tmrca(t, clade("G", "E")), t.treeLength()]', [3, 12.75]),
        ("", "t.makeUltrametric().calculateEDR()", [2.5, 2, 4.5, 3]),
        ("t.offset(2)", "t.taxa()[1].getAge()", 2.25),
        ("t.setAge(6, 2)", "[t.branchLength(5), t.branchLength(6)]", [2, 2]),
        ("t.setBranchLength(1, 0)", "t.numSampledAncestors()", 1),
        ('t.reroot("A", TRUE)', "t.isRooted() && t.branchLength(3) == 1.25", True),
        ('u = readTrees(text="(((F,D),A),(B,E));")[1]; t.renumberNodes(u)', "t.parent(1) == u.parent(1)", True),
        ("", 'simTree(8).colless() + simTree(6, "caterpillar").colless()', 10),
        ('c = clade("B", clade("A"), taxon("B"), missing=2); c.setAge(3)', "c.size() + c.getAge()", 5),
    ],
)
def test_values(script, expression, expected):
    assert value(expression, f"{TREE}\n{script}") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("t.nodeAge(10)", "no node 10"),
        ("t.parent(9)", "is the root"),
        ('t.dropTip("Z")', "no tip called 'Z'"),
        ("t.dropTip(7)", "not a tip"),
        ('t.setTaxonName("A", "B")', "already has a tip"),
        ("t.setAge(7, 3)", "older than its parent"),
        ('t.reroot(clade("A", "B"))', "no branch of the tree separates"),
        ("t.unroot().rootAge()", "no ages"),
        ("symmetricDifference(t, simTree(5))", "different tips"),
    ],
)
def test_mistakes(script, message):
    assert message in error(f"{TREE}\n{script}")


@pytest.mark.parametrize("seed", range(8))
def test_statistics_agree_with_dendropy(seed):
    rng = random.Random(seed)
    texts = [random_newick(rng), random_newick(rng)]
    setup = f't = readTrees(text="{"".join(texts)}")'
    for rooting, distance in (("force-rooted", "t[1], t[2]"), ("force-unrooted", "t[1].unroot(), t[2]")):
        a, b = dendropy.TreeList.get(data="".join(texts), schema="newick", rooting=rooting)
        if rooting == "force-rooted":
            assert value("t[1].colless()", setup) == treemeasure.colless_tree_imbalance(a, normalize=None)
            assert value("t[1].gammaStatistic()", setup) == pytest.approx(treemeasure.pybus_harvey_gamma(a))
        assert value(f"symmetricDifference({distance})", setup) == treecompare.symmetric_difference(a, b)
        assert value(f"branchScoreDistance({distance})", setup) == pytest.approx(treecompare.euclidean_distance(a, b))


@pytest.mark.parametrize("edit", ['reroot("t3")', 'reroot("t3", TRUE)', 'dropTip(["t1", "t4", "t5"])'])
@pytest.mark.parametrize("kind", ["clock", "non-clock"])
def test_edits_keep_the_distances_between_tips(edit, kind):
    rng = random.Random(1)
    for text in [random_newick(rng) for _ in range(6)]:
        tree = value("t", f't = readTrees(text="{text}", treetype="{kind}")[1]; t.{edit}')
        before, after = distances(text), distances(newick(tree, False, repr))
        assert after == pytest.approx({pair: before[pair] for pair in after})
        assert all(len(children) != 1 for children in tree.child_lists)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("t.fitchScore(x)", 3),
        ('readTrees(text="(E,B,A,D,F);")[1].fitchScore(x)', 3),
        ("t.calculateMPD(x, 0, zScore=FALSE)", (8 + 8 + 5) / 3),
        ("t.calculateMNTD(x, 0, zScore=FALSE)", (8 + 5 + 5) / 3),
        ("t.calculateMNTD(x, 1, site=2, zScore=FALSE, useBranchLengths=FALSE)", 5),
        ("t.meanInverseES(x, 3)", 1 / 3.25),
    ],
)
def test_spread_of_states(call, expected):
    Path("x.fasta").write_text(">E\nAC\n>B\nCG\n>A\nAT\n>D\nAC\n>F\n?-\n")
    assert value(call, f'{TREE}; x = readDiscreteCharacterData("x.fasta")') == pytest.approx(expected)


def test_clustered_tips_have_the_exact_z_score():
    Path("x.fasta").write_text(">E\nA\n>B\nA\n>A\nC\n>D\nC\n>F\nC\n")
    null = np.array(list(distances(TREE.split('"')[1]).values()))
    found = value('t.calculateMPD(readDiscreteCharacterData("x.fasta"), 0, randomizations=2000)', TREE)
    assert found == pytest.approx((2 - null.mean()) / null.std(), abs=0.15)


def test_resolving_reaches_every_resolution():
    script = 'for (i in 1:30) { t = readTrees(text="((A:1,B:1,C:1):1,D:2);")[1]; t.resolveMultifurcations(); u[i] = t }'
    trees = run(script)["u"]
    assert len({frozenset(tree.tips_below(4)) for tree in trees}) == 3
    assert {(topology(tree).count("("), tree.total_length) for tree in trees} == {(3, 6)}
