"""Files whose most obvious reading is wrong."""

from pathlib import Path

import numpy as np
import pytest
from rev import error, run, value

MASS = 'readTraits("t.txt", "mass")'
TAXA = 'readTaxonData("t.txt")'
NUMBERS = 'readDelimitedCharacterData("t.txt", type="Continuous")'
MATRIX = 'readMatrix("t.txt")'
TRACE = 'readTrace("t.txt", burnin=0)'


def saved(text):
    Path("t.txt").write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("call", "text", "cause"),
    [
        (NUMBERS, "A,1,x\nB,3,4\nC,5,6\n", "line 1: A has 'x'"),
        (NUMBERS, "A,#DIV/0!\nB,3\nC,4\n", "line 1: A has '#DIV/0!'"),
        (NUMBERS, "A,1kg\nB,3\nC,4\n", "line 1: A has '1kg'"),
        ('readDelimitedCharacterData("t.txt", stateLabels=2)', "A,2\nB,0\nC,1\n", "line 1: A has '2'"),
        ('readDelimitedCharacterData("t.txt", type="DNA")', "A,A,C,Z\nB,A,C,G\n", "line 1: A has 'Z'"),
        ('readDelimitedCharacterData("t.txt")', "taxon,range\nA,001\nB,010\n", "of A is '001'"),
        (MASS, "species mass\nUrsus arctos 1\nCanis lupus 2\n", "line 2: 'Ursus arctos' takes two columns"),
        (TAXA, "taxon age\nUrsus arctos 1\nCanis lupus 2\n", "line 2: 'Ursus arctos' takes two columns"),
        (MASS, "species;mass\nA;1.250\nB;3.412\nC;800\n", "'1.250', which is ambiguous"),
        (MASS, "species;mass\nA;1.251\nB;3.412\nC;800\n", "'1.251', which is ambiguous"),
        (MASS, "species;mass;tail\nA;1.251;2,5\nB;800;3\n", "'1.251', which is ambiguous"),
        (MASS, "species\tmass\trange\nA\t1.251\t2.400,5\nB\t800\t3\n", "'1.251', which is ambiguous"),
        (TRACE, "Iteration;x\n0;1.251\n1;980\n", "'1.251', which is ambiguous"),
        (TRACE, "Iteration;x\n" + "0;980,5\n" * 60 + "1;1.251\n", "'1.251', which is ambiguous"),
        (MASS, "species,mass\nA,1.5\nB,#DIV/0!\nC,#VALUE!\n", "of B has '#DIV/0!'"),
        (MASS, "species,mass\nA,1.5 kg\nB,2 kg\n", "of A has '1.5 kg'"),
        (MASS, "species,mass\nA,light\nB,#REF!\nC,heavy\n", "of B is '#REF!'"),
        (MASS, "species,mass\nA,light\nB,.\nC,heavy\n", "of B is '.'"),
        (MASS, "species,mass\n-,-\nA,1\n", "line 2: '-' is not a taxon"),
        (MASS, "species,mass\nA,1\nB,2\nMean,1.5\nSD,0.7\n", "line 4: 'Mean' is not a taxon"),
        (TAXA, "taxon,FAD,LAD\nA,5,3\n", "'FAD' must be called age"),
        (TAXA, "taxon,fossilAge\nA,5\n", "'fossilAge' must be called age"),
        (TAXA, "taxon,sampling_date\nA,2005\n", "'sampling_date' must be called age"),
        (MATRIX, "a,b\n-,-\n1,2\n", "line 2: this row has only dashes"),
        (TRACE, "#NEXUS\nbegin trees;\ntree a = (A,B);\nend;\n", "readTreeTrace"),
        (TRACE, "(A,B);\n(B,A);\n", "readTreeTrace"),
        (r'readTrees("data\tree.nex")', "", "write / between folders"),
    ],
)
def test_refusals_name_the_cause(call, text, cause):
    saved(text)
    assert cause in error(call)


@pytest.mark.parametrize(
    "text",
    [
        "species;mass\nA;1.250\nB;0.500\nC;#NV\n",
        "species mass\nA A 1.25\nB B 0.5\nC C \u2013\n",
        "length,species,mass\n3,A,1.25\nNA,B,0.5\n4,C,NA\n",
    ],
)
def test_traits_that_are_not_in_doubt(text):
    saved(text)
    data = value(MASS)
    assert list(data.names) == ["A", "B", "C"]
    np.testing.assert_equal(data.cells[:, 0], [1.25, 0.5, np.nan])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("taxon\nUrsus arctos\nCanis lupus\n", [("Canis lupus", 0, 0), ("Ursus arctos", 0, 0)]),
        ("Taxon,Age (Ma)\nA,5\n", [("A", 5, 5)]),
        ("taxon,max_ma,min_ma\nA,5,3\n", [("A", 3, 5)]),
    ],
)
def test_taxa(text, expected):
    saved(text)
    assert [(taxon.name, taxon.min_age, taxon.max_age) for taxon in value(TAXA)] == expected


@pytest.mark.parametrize(
    "text",
    ['"","1","2"\n"1",0,5\n"2",5,0\n', ",0,1\n0,0,5\n1,5,0\n", '"1" "2"\n"1" 0 5\n"2" 5 0\n', "id,1,2\nA,0,5\nB,5,0\n"],
)
def test_a_matrix_with_numbers_for_names(text):
    saved(text)
    assert value(MATRIX).tolist() == [[0, 5], [5, 0]]


def test_a_matrix_with_an_empty_diagonal_has_no_names():
    saved(",1,2\n1,,3\n2,3,\n")
    assert value(MATRIX).shape == (3, 3)


def test_row_numbers_are_not_a_trace():
    saved('"","Iteration","a"\n"1",0,1\n"2",10,-nan\n')
    assert [trace.name for trace in value(TRACE)] == ["Iteration", "a"]


@pytest.mark.parametrize(("last", "warns"), [("2.25", False), ("2.", True), ("2\t", False)])
def test_a_log_without_a_last_line_end(last, warns, capsys):
    saved(f"Iteration\ta\n0\t1.25\n1\t{last}")
    assert len(value(TRACE)[1].samples) == 2
    assert ("cut short" in capsys.readouterr().err) == warns


@pytest.mark.parametrize("separator", [",", "\\t"])
def test_a_logged_cell_may_hold_the_separator(separator):
    session = run(f"""
        tree <- readTrees(text="(('a\\t\\"b':1,c:1):1,d:2);")[1]
        z ~ dnExponential(1)
        phy := fnTreeScale(tree, z)
        mcmc(model(z), [mnFile(phy, z, filename="t.txt", separator="{separator}")], [mvScale(z)]).run(3)
        traces = {TRACE}
        trees = readTrees("t.txt")
    """)
    assert [trace.name for trace in session["traces"]][-2:] == ["phy", "z"]
    assert session["trees"][0].names == ("d", "c", 'a\t"b')
    assert session["traces"][-1].samples == pytest.approx([tree.ages[-1] / 2 for tree in session["trees"]], rel=1e-4)
