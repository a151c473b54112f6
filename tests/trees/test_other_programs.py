"""Trees on their way to and from files, as Mesquite and ape write them."""

from pathlib import Path

import pytest
from rev import run, value


def tips(text):
    Path("t.nex").write_text(f"#NEXUS\n{text}")
    return value('readTrees("t.nex")[1]').names[::-1]


def test_numbers_are_those_of_the_linked_taxa():
    blocks = "begin taxa; title one; taxlabels A B C; end; begin taxa; title two; taxlabels X Y Z; end;"
    assert tips(blocks + "begin trees; link taxa=one; tree t = ((1,2),3); end;") == ("A", "B", "C")


def test_ape_does_not_quote_translated_names():
    table = "translate\n1\tUrsus arctos,\n2\tO'Brien,\n3\tM (1)\n;"
    assert tips(f"begin trees; {table} tree * t = ((1,2),3); end;") == ("Ursus arctos", "O'Brien", "M (1)")


def test_names_with_spaces_are_written_in_a_translate_table():
    session = run(
        """a <- readTrees(text="(('x y':1,1:1):1,z:2);")[1]; writeNexus("t.nex", a); b <- readTrees("t.nex")"""
    )
    assert "2 'x y'," in Path("t.nex").read_text()
    assert session["b"] == [session["a"]]


@pytest.mark.parametrize(
    "made",
    [
        "<- pbtree(n=12)",
        "<- pbtree(n=12, d=0.6)",
        "<- pbtree(n=12, d=0.6, extantOnly=TRUE)",
        "<- simTree(12)",
        "~ dnCDBDP(rootAge=2, lambda=[1, 2], mu=[0.3, 0.3], Q=fnJC(2), pi=simplex(1, 1), minNumLineages=6)",
    ],
)
def test_a_simulated_tree_keeps_its_numbers_in_a_file(made):
    session = run(f'a {made}; writeNexus("t.nex", a); b <- readTrees("t.nex")[1]')
    a, b = session["a"], session["b"]
    assert (a.names, a.child_lists) == (b.names, b.child_lists)
    assert a.lengths == pytest.approx(b.lengths)
