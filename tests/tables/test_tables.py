"""Tables of traits, taxa and values, as spreadsheets and R save them."""

import math
from pathlib import Path

import numpy as np
import pytest
from rev import error, value


def saved(text):
    Path("t.txt").write_bytes(text.encode())


def each_line(change):
    return lambda text: "".join(change(line, number) + "\n" for number, line in enumerate(text.splitlines()))


def r_quoted(line, number):
    cells = [f'"{cell}"' if cell[0].isalpha() and cell != "NA" else cell for cell in line.split(",")]
    return ",".join([f'"{number or ""}"', *cells])


WAYS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "trailing separators": each_line(lambda line, _: line + ",,"),
    "empty first column": each_line(lambda line, _: "," + line),
    "title": lambda text: "Field season 2019\n\n" + text,
    "title in a cell": lambda text: "Measurements,,\n" + text,
    "title over groups": lambda text: "Who,,What\n" + text,
    "header in capitals": each_line(lambda line, number: line if number else line.upper()),
    "extra column": each_line(lambda line, number: line + (",checked" if number else ",remarks")),
    "other order": each_line(lambda line, _: ",".join(np.array(line.split(","))[[1, 0, 2]])),
    "write.csv": each_line(r_quoted),
    "exponents": lambda text: text.replace("1250.5", "12505E-1"),
}
AGES = "taxon,min_age,max_age\nAvelo_rübra,0,0.5\nBorvi,2.25,1250.5\nCendra,3,4\n"
NAMES, NUMBERS = ("Avelo_rübra", "Borvi", "Cendra"), [[0, 0.5], [2.25, 1250.5], [3, 4]]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same(way):
    saved(WAYS[way](AGES))
    taxa = value('readTaxonData("t.txt")')
    assert [(taxon.name, [taxon.min_age, taxon.max_age]) for taxon in taxa] == list(zip(NAMES, NUMBERS))
    data = value('readDelimitedCharacterData("t.txt", type="Continuous")')
    assert (data.names, data.cells.tolist()) == (NAMES, NUMBERS)
    trait = value('readTraits("t.txt", "max_age")')
    assert (trait.names, trait.cells.ravel().tolist()) == (NAMES, [0.5, 1250.5, 4])


def trait(cells, arguments=""):
    saved("species;x\n" + "".join(f"t{row};{cell}\n" for row, cell in enumerate(cells)))
    return f'readTraits("t.txt", "x"{arguments})'


def test_polymorphism_uncertainty_and_missing_states():
    data = value(trait(["b", "C+a", "a / C", "NA", "?", "", "a+C"]))
    alphabet, codes = data.alphabet, data.cells.ravel().tolist()
    assert alphabet.states == ("a", "b", "C")
    assert list(map(alphabet.states_of, codes)) == [(1,), (0, 2), (0, 2), (), (), (), (0, 2)]
    assert [row for row, code in enumerate(codes) if alphabet.is_polymorphic(code)] == [1, 6]


def test_states_give_the_order_and_make_numbers_discrete():
    assert value(trait(["Low", "high"], ', states=["low", "mid", "high"]')).cells.ravel().tolist() == [0, 2]
    assert value(trait(["1.0", "0", "2"], ", states=0:2")).cells.ravel().tolist() == [1, 0, 2]
    assert value(trait(["NA", "SA", "?"], ', states=["NA", "SA"]')).cells.ravel().tolist() == [0, 1, 2]
    assert value(trait(["10", "2", "2+10"])).alphabet.states == ("2", "10")


def test_whole_numbers_can_serve_as_states():
    data = value(trait(["3", "1", "NA"])).as_states()
    assert (data.alphabet.states, data.texts(data.cells[:, 0])) == (("1", "3"), ["3", "1", "?"])


@pytest.mark.parametrize(
    ("cells", "arguments", "named"),
    [
        (["1.5", "2.o", "3"], "", "line 3: the column 'x' of t1 has '2.o', which is not a number"),
        (["1.500", "2,5"], "", "line 2: the column 'x' of t0 has '1.500', which is ambiguous"),
        (["1.250,5", "1.300,5"], "", "thousands separators"),
        (["Forest", "forest"], "", "only in case"),
        (["a", "c"], ', states=["a", "b"]', "line 3: the column 'x' of t1 is 'c'"),
        (["a", "a+b/c"], "", "not both"),
        (["+", "-"], "", "see 'states'"),
        (["NA", ""], "", "no values"),
    ],
)
def test_a_doubtful_trait_is_refused(cells, arguments, named):
    assert named in error(trait(cells, arguments))


def test_an_unknown_column_lists_the_known():
    saved(AGES)
    assert "among 'taxon', 'min_age', 'max_age'; did you mean 'max_age'?" in error('readTraits("t.txt", "max_ag")')


def test_occurrences_and_status():
    saved("Taxon,Min,Max,Status,count\nb,0,0,Extant,1\na,5,6,EXTINCT,2\na,1,2,extinct,1\n")
    a, b = value('readTaxonData("t.txt")')
    assert (a.age, a.min_age, a.max_age, a.extinct, a.occurrences) == (1, 1, 6, True, ((5, 6, 2), (1, 2, 1)))
    assert b.extinct is False


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("taxon\tage\na\t0\nb\tNA\n", "line 3: the column 'age' of b has 'NA'"),
        ("taxon\tage\na\t0\nb\t\n", "line 3: the column 'age' of b is empty"),
        ("taxon\tage\na\t0\nb\t1,500\n", "ambiguous"),
        ("taxon,age (ka)\na,1\n", "must be called age"),
        ("taxon,min,max\na,2,1\n", "above its maximum"),
        ("taxon,age\na,1\nb,2,5\nc,3\n", "line 3: this row has 3 cells, not 2"),
        ("taxon,age\na,1\nTotal,1\n", "'Total' is not a taxon"),
        ("taxon,age,status\na,1,dead\n", "extinct or extant"),
        ("taxon,species\na,x\na,y\n", "lines 2 and 3: two taxa"),
        ('taxon,age\n"a,1\nb,2\n', "line 2: a quote is not closed"),
    ],
)
def test_a_doubtful_taxon_is_refused(text, named):
    saved(text)
    assert named in error('readTaxonData("t.txt")')


def test_a_first_row_is_a_header_unless_it_is_a_taxon():
    saved("ant\t3\nbee\t(1 2)\n")
    assert value('readDelimitedCharacterData("t.txt", stateLabels=4)').names == ("ant", "bee")
    saved("ant,1,2,3\nbee,0,0,0\n")
    assert "set 'header'" in error('readDelimitedCharacterData("t.txt")')
    assert value('readDelimitedCharacterData("t.txt", header=FALSE).ntaxa()') == 2


def test_values_keep_their_types():
    saved('name,n,x\n"a, b",3,1e+05\nc,-4,NA\n')
    rows = value('readDataDelimitedFile("t.txt", header=TRUE)')
    assert [rows[0], rows[1][:2]] == [["a, b", 3, 1e5], ["c", -4]]
    assert math.isnan(rows[1][2])
    assert value('readTable("t.txt", header=TRUE, rownames=TRUE)[1]') == [3, 1e5]
    saved("1,500\t2\n3\t4\n")
    assert "ambiguous" in error('readTable("t.txt")')


def test_a_matrix_may_have_a_header_and_names():
    for text in ("1 2\n3 4.5\n", "a,b\n1,2\n3,4.5\n", ",1,2\nx,1,2\ny,3,4.5\n", '"","a","b"\n"1",1,2\n"2",3,4.5\n'):
        saved(text)
        assert value('readMatrix("t.txt")').tolist() == [[1, 2], [3, 4.5]]
