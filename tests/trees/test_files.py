"""Trees as other programs write them, and as revpy writes them back."""

import random
from pathlib import Path

import dendropy
import numpy as np
import pytest
from rev import error, run, value

from revpy.errors import RevError
from revpy.formats import tree_traces
from revpy.formats.newick import newick
from revpy.formats.nexus import Document
from revpy.formats.tree_files import TreeReader, find_trees, nexus_text
from revpy.formats.tree_scanner import TreeScanner
from revpy.formats.tree_traces import read_tree_trace
from revpy.phylo.summary_trees import consensus, most_credible
from revpy.phylo.summary_values import Settings, summarise
from revpy.phylo.tree_edits import renamed
from revpy.phylo.tree_shapes import regular_tree

PLAIN = "((A_a:1.5,B:1.5):2.5,(C:3,D:3):1);"
DIALECTS = {
    "plain": PLAIN,
    "wrapped": "\ufeff( (A_a : 1.5,\r\n  B:1.5e0) :2.5 ,\r\n(C:3, D:3.0E+00):1\r\n)\r\n;\r\n\r\n",
    "no semicolon": PLAIN[:-1],
    "iqtree": "(('A a':1.5,B:1.5)98.1/100:2.5,(C:3,D:3)75/80:1):0.0;\n",
    "nhx": "((A_a:1.5[&&NHX:S=x],B:1.5):2.5[&&NHX:B=90:D=N],(C:3,D:3):1);",
    "revbayes": "Iteration\tPosterior\tpsi\n0\t-1.5\t((A_a[&index=1]:1.5,B[&index=2]:1.5)[&index=5]:2.5,"
    "(C[&index=3]:3,D[&index=4]:3)[&index=6]:1)[&index=7]:0.000000;\n",
    "mrbayes": "#NEXUS\n[ID: 123]\n[Param: tree]\nbegin trees;\n translate\n 1 A_a,\n 2 B,\n 3 C,\n 4 D;\n"
    " tree gen.0 = [&R] [&clockrate=1.0e+00] ((1:1.5e+00[&B Igr 1.2],2:1.5e+00):2.5e+00,(3:3,4:3):1);\n",
    "beast": "#NEXUS\nBegin taxa;\nDimensions ntax=4;\nTaxlabels D C B A_a;\nEnd;\nBegin trees;\nTranslate\n"
    "1 D,\n2 C,\n3 B,\n4 A_a\n;\ntree STATE_0 [&lnP=-1.5,posterior=-2] = [&R] ((4[&rate=1]:1.5,3:[&rate=2]1.5)"
    '[&height_95%_HPD={1,2},set={"a,b","c]"}]:2.5,(2:3,1:3):1);\nEnd;\n',
    "figtree": "#NEXUS\nbegin taxa;\ndimensions ntax=4;\ntaxlabels\n'A a'[&!color=#ff0000]\nB\nC\nD\n;\nend;\n"
    "begin trees;\ntree tree_1 = [&R] (('A a':1.5,B:1.5)[&!rotate=true]:2.5,(C:3,D:3):1);\nend;\n"
    'begin figtree;\nset tipLabels.fontName="Joe\'s; font";\nend;\n',
    "mesquite": "#NEXUS\n[written [by] Joe's Mesquite]\nBEGIN TAXA;\nTITLE Taxa;\nTAXLABELS A_a B C D;\nEND;\n"
    "BEGIN TREES;\nTitle 'Trees from \"x\"';\nLINK Taxa = Taxa;\nTREE 'My tree; 1' = ((1:1.5,2:1.5):2.5,(3:3,4:3):1)"
    "[% ] [% ] [%  setBetweenBits = selected ];\nEND;\nBegin MESQUITE;\ntell It;\nendTell;\nend;\n",
    "ape": "#NEXUS\n[R-package APE]\n\nBEGIN TREES;\n\tTRANSLATE\n\t\t1\tA_a,\n\t\t2\tB,\n\t\t3\tC,\n\t\t4\tD\n\t;\n"
    "\tTREE * UNTITLED = [&R] ((1:1.5,2:1.5):2.5,(3:3,4:3):1);\nEND;\n",
}


def read(text, clock=True):
    reader = TreeReader(clock, False, lambda message: None)
    return [reader.read(source) for source in find_trees(Document("file", text))]


@pytest.mark.parametrize("reader", ['readTrees("t")[1]', 'readTreeTrace("t").getTree(1)'])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_give_the_same_tree(dialect, reader):
    Path("t").write_text(DIALECTS[dialect], newline="")
    tree = value(reader)
    assert list(tree.tips_by_key) == ["D", "C", "B", "A_a"]
    assert tree.ages.tolist() == [0, 0, 0, 0, 1.5, 3, 4]
    assert tree.parents.tolist() == [5, 5, 4, 4, 6, 6, -1]


def test_annotations_and_labels_survive_writing():
    [tree] = read(nexus_text(read(DIALECTS["beast"])))
    assert tree.node_annotations[4] == {"height_95%_HPD": "{1,2}", "set": '{"a,b","c]"}'}
    assert tree.branch_annotations == {2: {"rate": "2"}}
    assert read(newick(read(DIALECTS["iqtree"])[0]))[0].labels == {4: "98.1/100", 5: "75/80"}


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_rounding_is_judged_relative_to_the_height(scale):
    a, b, c, d = (scale * length for length in (1, 0.999999, 2, 2.99))
    assert (read(f"((A:{a},B:{b}):{c},F:{d});")[0].ages[:3] > 0).tolist() == [True, False, False]


def test_only_the_smallest_gaps_change_a_length():
    [tree] = read("(A:100,B:99.999995,C:99.9999);")
    assert (tree.ages.tolist(), tree.lengths.tolist()) == ([0, 0, 0, 100], [99.9999, 100, 100, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A:1,B:1):1,\nC:2;", "line 2: the tree ends with 1 ( still open"),
        ("(A:1,B:1)):1;", "goes on after its brackets have closed"),
        ("(A,B)\n(C,D);", "a ; "),
        ("(A:1\n(B:1,C:1):1);", "a ( follows a node"),
        ("(A:1,\n\nB:1x);", "line 3: '1x' is not a branch length"),
        ("(A:1:2,B);", "'1:2' is not a branch length"),
        ("(A:nan,B:1);", "'nan' is not a branch length"),
        ("(A:1,5,B:2,5);", "decimal comma"),
        ("(A_b,'A b');", "two tips are called"),
        ("(A,,B);", "a tip has no name"),
        ("(A,'B);", "quote that opens here"),
        ("(A,B[);", "comment that opens here"),
        ("#NEXUS\nbegin trees; translate 1 A; tree t = (1,2); end;", "the tip 2 is not in the TRANSLATE table"),
        ("Iteration\tpsi\n0\tNA\n1\t(A,B);\n", "line 2: this row holds no tree"),
        (">A\nACGT\n", "holds no tree"),
    ],
)
def test_faults_are_named(text, message):
    Path("t").write_text(text)
    assert message in error('readTrees("t")')


def test_any_name_is_read_back_by_revpy_and_dendropy():
    rng = random.Random(1)
    for _ in range(60):
        tree = regular_tree(6, balanced=True)
        for tip in range(6):
            letters = rng.choices("ab1 ()[]{},;:'\"\t=&#%*/\\-.é漢", k=rng.randint(0, 6))
            letters.insert(rng.randint(0, len(letters)), str(tip + 2))
            tree = renamed(tree, tip, "".join(letters))
        for text, schema in ((newick(tree), "newick"), (nexus_text([tree]), "nexus")):
            [again] = read(text)
            assert newick(again, indexed=False) == newick(tree, indexed=False)
            other = dendropy.Tree.get(data=text, schema=schema)
            assert [leaf.taxon.label for leaf in other.leaf_node_iter()] == list(again.names[::-1])


def test_write_nexus_keeps_every_digit():
    session = run('a = readTrees(text="(A:0.1234567890123,B:1e-12,C:7);", treetype="non-clock"); writeNexus("t", a)')
    assert value('readTrees("t", treetype="non-clock")') == session["a"]


def test_a_ladder_of_100000_tips():
    Path("t").write_text(newick(regular_tree(100_000, balanced=False)))
    setup = 't = readTrees("t")[1]; t.dropTip("Taxon_1")'
    assert value('[t.rootAge(), tmrca(t, clade("Taxon_2", "Taxon_9"))]', setup) == [99_999, 8]


def damaged(rng, text="", most=4):
    text = text or rng.choice(list(DIALECTS.values())).lstrip("\ufeff").replace("\r", "") * rng.choice([1, 1, 3])
    for _ in range(rng.randint(1, most)):
        start = rng.randrange(len(text) + 1)
        other = rng.randrange(len(text) + 1)
        scraps = [*"()[],:;'\"&=\n\t {}#\0-", "", "", "1e308", "²", "[&a=1]", "(X:1)", text[other : other + 9]]
        text = text[:start] + rng.choice(scraps) + text[start + rng.choice([0, 0, 1, 1, 5, 30]) :]
    return text


def reads_or_refuses(text, clock):
    """Whether it is read. What is read must be a tree that can be written, read again and summarised."""
    try:
        trees = read(text, clock)
    except RevError:
        trees = []
    for tree in trees:
        assert sorted(tree.postorder) == list(range(tree.node_count))
        assert read(newick(tree), clock)[0].names == tree.names
    try:
        trace = read_tree_trace(Document("file", text), TreeReader(clock, True, lambda message: None), "", 0, 1)
        for tree in (most_credible(trace), consensus(trace, 0.3)):
            assert summarise(trace, tree, Settings(0.95, True)).nodes[-1].posterior == 1
    except RevError:
        pass
    return bool(trees)


def test_damaged_files_give_a_tree_or_a_rev_error():
    rng = random.Random(2)
    assert 100 < sum(reads_or_refuses(damaged(rng), clock=bool(i % 2)) for i in range(1500)) < 1400


def sampled_tree(rng, tip_count, root_degree):
    def node(text):
        length = rng.choice(["{:.6f}", "{!r}", "{:.15e}", "{:.0f}"]).format(rng.expovariate(1) * rng.choice([1, 1e-5]))
        notes = ["", "[&index=1]", f"[&index=2,r={rng.gauss(0, 1):.6g}]", '[&a={1,2},s="x]",b=1e3,c=Asia]', "[&B 1]"]
        return f"{text}{rng.choice(notes)}:{rng.choice(['', *notes])}{length}{rng.choice(['', *notes])}"

    nodes = [node(f"'é (''{tip}'" if tip % 3 else f"t{tip}") for tip in range(tip_count)]
    while len(nodes) > root_degree:
        count = rng.choice([2, 2, 3]) if len(nodes) > root_degree + 1 else 2
        nodes.append(node("(" + ",".join(nodes.pop(rng.randrange(len(nodes))) for _ in range(count)) + ")"))
    return f"({','.join(nodes)}){rng.choice(['', ':0.5'])};\n"


def outcome(text, clock, threshold):
    """The message, or everything that the trace holds: what is exact, then the numbers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree_traces, "LETTERS_WORTH_SCANNING", threshold)
        warnings = []
        try:
            trace = read_tree_trace(Document("file", text), TreeReader(clock, True, warnings.append), "", 0, 1)
        except RevError as fault:
            return fault.message, []
    exact, numbers = [warnings, list(trace.catalogue.clades)], []
    for sample in trace.samples:
        fields = sorted(field for field, values in sample.values.items() if not np.isnan(values).all())
        exact.append((sample.topology, sample.clades.tolist(), sample.parents.tolist(), fields))
        numbers += [sample.lengths, sample.ages if clock else [], *map(sample.values.get, fields)]
    return exact, np.concatenate(numbers)


def assert_scanner_agrees(text, clock):
    (exact, numbers), (expected, expected_numbers) = outcome(text, clock, 0), outcome(text, clock, np.inf)
    assert exact == expected
    np.testing.assert_allclose(numbers, expected_numbers, rtol=1e-14, atol=1e-13)


@pytest.mark.parametrize("clock", [True, False])
def test_the_scanner_of_long_logs_agrees_with_the_reader(clock, monkeypatch):
    rng, scanned, sample = random.Random(3), [], TreeScanner.sample
    monkeypatch.setattr(TreeScanner, "sample", lambda *given: scanned.append(sample(*given)) or scanned[-1])
    assert_scanner_agrees("".join(sampled_tree(rng, 70, 3 - clock) for _ in range(20)), clock)
    assert [found is not None for found in scanned] == [True] * 20
    for _ in range(300):
        first, second = (sampled_tree(rng, 5, 3 - clock) for _ in range(2))
        assert_scanner_agrees(first + damaged(rng, second, most=2), clock)
