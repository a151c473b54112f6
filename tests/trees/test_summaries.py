"""Tree logs, and the trees that summarise them."""

import math
import random
from pathlib import Path

import dendropy
import numpy as np
import pytest
from rev import error, read_trace, run, value

from revpy.formats.newick import topology

SAMPLES = [
    "(((A:1,B:1):1,C:2):2,D:4);",
    "((C:3,(B:2,A:2):1):2,D:5);",
    "((A:3,B:3):3,(C:2,D:2):4);",
    "(((A:1,C:1):2,B:3):4,D:7);",
]


def log(trees, name="t.trees"):
    Path(name).write_text("Iteration\tpsi\n" + "".join(f"{i}\t{tree}\n" for i, tree in enumerate(trees)))
    return f'trace = readTreeTrace("{name}", burnin=0)'


def node_above(tree, *names):
    return next(n for n in range(tree.node_count) if {tree.names[tip] for tip in tree.tips_below(n)} == set(names))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('tmrca(mapTree(trace), clade("A", "B"))', 2),
        ('tmrca(mapTree(trace, ccAges=TRUE), clade("A", "B"))', 1.5),
        ("mapTree(trace, conditionalAges=TRUE).rootAge()", 4.5),
        ("consensusTree(trace).rootAge()", 5.5),
        ("consensusTree(trace, cutoff=0.8).nnodes()", 5),
        ('tmrca(annotateTree(trace.getTree(3), trace), clade("A", "B"))', 2),
        ('tmrca(annotateTree(trace.getTree(3), trace, ages=FALSE), clade("A", "B"))', 3),
        ('trace.jointCladeProbability([clade("A", "B"), clade("A", "B", "C")])', 0.5),
        ('trace.getTMRCA(clade("A", "B"))', [1, 2, 3, -1]),
        ("trace.computeTreeLengths()", [11, 15, 17, 18]),
        ("trace.computePairwiseRFDistances(1.0)", [0, 2, 2, 2, 2, 4]),
        ("trace.computeEntropy(1.0)", math.log(15) - 1.5 * math.log(2)),
        ("trace.getUniqueTrees(0.6, probabilistic=FALSE).size()", 2),
        ("trace.isTreeCovered(trace.getTree(4), 0.5)", False),
        ("trace.getUniqueClades(0.5).size()", 2),
        ('readTreeTrace("t.trees", offset=1, thinning=2, burnin=1).computeTreeLengths()', [18]),
        ("treeTrace(trace.getTrees(), burnin=0.5).getTree(1, post=TRUE).rootAge()", 6),
    ],
)
def test_values(expression, expected):
    assert value(expression, log(SAMPLES)) == pytest.approx(expected)


def test_runs_are_pooled_without_their_burnins():
    log(SAMPLES[:2], "t_run_1.trees")
    log(SAMPLES[2:], "t_run_2.trees")
    assert value('mccTree(readTreeTrace("t.trees", nruns=2, burnin=1)).rootAge()') == 6


@pytest.mark.parametrize("kind", ["clock", "non-clock"])
def test_pooling_matches_tips_by_name(kind):
    log(SAMPLES), log(SAMPLES[:1], "a"), log(SAMPLES[1:], "b")
    apart, whole = (
        value(f'mapTree(readTreeTrace({files}, "{kind}", burnin=0))') for files in ('["a", "b"]', '"t.trees"')
    )
    assert (apart, apart.branch_annotations) == (whole, whole.branch_annotations)


def test_sampled_ancestors_count_however_they_are_written():
    trees = ["((A:2,F:0):1,B:3);", "((A:1)F:2,B:3);", "((A:2,F:1):1,B:3);", "((A:2,F:0):1,B:3);"]
    tree = value("mapTree(trace)", log(trees))
    assert tree.branch_annotations[node_above(tree, "A", "F")]["posterior"] == "1.000000"
    assert tree.node_annotations[tree.tip_named("F")]["sampled_ancestor"] == "0.750000"
    assert (tree.ages[tree.tip_named("F")], tree.lengths[tree.tip_named("F")]) == (1.5, 0)


@pytest.mark.parametrize("summary", ["mapTree", "mccTree", "consensusTree"])
def test_a_fossil_that_is_seldom_an_ancestor_keeps_its_branch(summary):
    trees = ["((A:2,F:0):1,(B:2,G:1):1);", *["((A:2.5,F:0.5):0.5,(B:2,G:1):1);"] * 3]
    tree = value(f"{summary}(trace, mean=TRUE)", log(trees))
    assert tree.lengths[tree.tip_named("F")] == 0.375
    shares = [tree.node_annotations.get(tree.tip_named(name), {}).get("sampled_ancestor") for name in "FGA"]
    assert shares == ["0.250000", "0.000000", None]


@pytest.mark.parametrize("seed", range(4))
def test_unrooted_consensus_agrees_with_dendropy(seed):
    rng = random.Random(seed)
    base = "((A:{},B:{}):{},(C:{},(D:{},E:{}):{}):{},(F:{},G:{}):{});"
    texts = []
    for _ in range(41):
        swap = rng.sample("ABCDEFG", 2)
        text = base.translate(str.maketrans("".join(swap), "".join(swap[::-1]))) if rng.random() < 0.6 else base
        tree = dendropy.Tree.get(data=text.format(*(rng.random() for _ in range(11))), schema="newick")
        tree.reseed_at(rng.choice(tree.internal_nodes()))
        texts.append(tree.as_string("newick", suppress_rooting=True).strip())
    log(texts)
    run('consensusTree(readTreeTrace("t.trees", "non-clock", burnin=0), file="c.tre", mean=TRUE)')
    trees = dendropy.TreeList.get(data="".join(texts), schema="newick", rooting="force-unrooted")
    splits = trees.split_distribution()
    ours = dendropy.Tree.get(path="c.tre", schema="nexus", taxon_namespace=trees.taxon_namespace)
    found = {part.split_bitmask: edge for part, edge in ours.bipartition_edge_map.items()}
    assert found.keys() == {split for split in splits if splits[split] > 0.5}
    for split, edge in found.items():
        if edge.tail_node:
            assert edge.length == pytest.approx(np.mean(splits.split_edge_lengths[split]), abs=1e-6)
            assert float(edge.head_node.annotations.get_value("posterior", 1)) == pytest.approx(splits[split], abs=1e-6)


def test_an_outgroup_orients_the_summary():
    log(["(A:1,B:1,(C:1,D:1):1);"])
    assert topology(value('mapTree(readTreeTrace("t.trees", "non-clock", outgroup=clade("D")))')) == "((A,B),C,D);"


def test_negative_branches_are_avoided_on_request():
    setup = log(["((A:5,B:5):1,C:6);"] * 2 + ["((A:1,C:1):1,B:2);"])
    assert value("mapTree(trace)", setup).lengths.min() < 0
    assert value("mapTree(trace, positiveBranchLengths=TRUE)", setup).lengths.min() == 0


def test_faults_in_a_log_name_their_line():
    assert "line 3: the trees have different tips: 'X'" in error(log(["(A,B,C);", "(A,B,X);"]))
    assert "cannot be 4" in error(log(SAMPLES) + "; trace.setBurnin(4)")


MODEL = """
tree <- readTrees(text="(('A 5%':1,B:1):1,C:2);")[1]
for (i in 1:4) { r[i] ~ dnExp(i); moves[i] = mvScale(r[i]) }
total ~ dnNormal(sum(r), 1)
total.clamp(2)
"""


@pytest.mark.parametrize("of_nodes", [True, False])
def test_logged_values_reach_the_summary_tree(of_nodes):
    session = run(f"""{MODEL}
        twice := 2 * r
        newick = mnExtNewick(filename="t.trees", tree=tree, r, twice, isNodeParameter={str(of_nodes).upper()})
        mcmc(model(total), moves, [newick, mnFile(r, filename="r.log")]).run(100)
        best = mapTree(readTreeTrace("t.trees", burnin=0))""")
    columns, best = read_trace("r.log"), session["best"]
    header, row = Path("t.trees").read_text().splitlines()[:2]
    assert header == "Iteration\tPosterior\tLikelihood\tPrior\tTree"
    assert ("C[&index=1,r=" if of_nodes else "C[&index=1]:2.000000[&r=") in row
    for node in range(4):
        found = (best.node_annotations if of_nodes else best.branch_annotations)[node]
        ordered = np.sort(columns[f"r[{node + 1}]"])
        assert [float(found["r"]), float(found["twice"]) / 2] == pytest.approx([ordered[50]] * 2, rel=1e-4)
        assert list(map(float, found["r_range"][1:-1].split(","))) == pytest.approx(ordered[[2, 98]], rel=1e-5)


def test_a_tree_that_follows_a_variable_is_logged_as_it_changes():
    run(f"""{MODEL}
        u := treeAssembly(tree, r)
        monitors = [mnExtNewick(filename="a", tree=u, r), mnFile(u, filename="b"), mnFile(r, filename="r.log")]
        mcmc(model(total), moves, monitors).run(5)""")
    for file in "ab":
        trees = value(f'readBranchLengthTrees("{file}")')
        assert [tree.lengths[3] for tree in trees] == pytest.approx(read_trace("r.log")["r[4]"], rel=1e-4)


def test_a_fixed_tree_is_logged_in_every_row():
    session = run(f'{MODEL}mcmc(model(total), moves, [mnFile(tree, filename="t")]).run(2); logged = readTrees("t")')
    assert session["logged"] == [session["tree"]] * 3


def test_a_vector_longer_than_the_tree_is_refused():
    script = f'{MODEL}x := rep(r[1], 9); mcmc(model(total), moves, [mnExtNewick(filename="t", tree=tree, x)]).run(1)'
    assert "5 nodes or 4 branches, but it has 9" in error(script)


def test_unrooted_samples_are_counted_by_split_under_the_default_treetype(capsys):
    support = 'trace.cladeProbability(clade("A", "B"))'
    assert value(support, log(["((A:1,B:2):1,C:3,D:1);", "(A:1,B:2,(C:3,D:1):1);"])) == 1
    assert "are unrooted" in capsys.readouterr().err
    assert value(support, log(["((A:1,B:1):1,C:2,D:2);", "(A:2,B:2,(C:1,D:1):1);"])) == 0.5
    assert value(support, log(["(((A:1,B:2):1,C:3):1,D:1);", "(A:1,(B:2,(C:3,D:1):1):1);"])) == 0.5
    assert "unrooted" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("making", "reading"),
    [
        ('t = mapTree(trace, "t.tre")', "readTrees"),
        ('t = consensusTree(trace, file="t.tre")', "readTrees"),
        ('t = trace.getTree(1); t.reroot("B", TRUE); writeNexus("t.tre", t)', "readBranchLengthTrees"),
        ('t = trace.getTree(3); t.reroot("B"); writeNexus("t.tre", t)', "readBranchLengthTrees"),
        ('t ~ dnUniformTimeTree(3, trace.getTree(1).taxa()); writeNexus("t.tre", [trace.getTree(1), t])', "readTrees"),
    ],
)
def test_a_saved_tree_is_read_with_the_numbers_it_had(making, reading):
    session = run(f'{log(SAMPLES[::-1])}; {making}; again = {reading}("t.tre")')
    tree, again = session["t"], session["again"][-1]
    assert (again.names, again.child_lists) == (tree.names, tree.child_lists)
    assert again.lengths == pytest.approx(tree.lengths, abs=1e-5)
    assert not any("index" in notes for notes in again.node_annotations.values())
    assert len(dendropy.TreeList.get(path="t.tre", schema="nexus")) == len(session["again"])
    Path("t.tre").write_text(Path("t.tre").read_text().replace("index=2", "index=1"))
    assert "no longer number this tree's nodes" in error('readTrees("t.tre")')
