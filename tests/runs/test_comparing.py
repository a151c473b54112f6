"""Only fits of one tree and one set of data are compared."""

from pathlib import Path

import pytest
from rev import error, run

SETUP = """
tree <- readTrees(text="((A:1,B:1):2,(C:2,D:2):1);")[1]
turned <- readTrees(text="((D:2,C:2):1,(A:1,B:1):2);")[1]
longer <- readTrees(text="((A:1,B:1):2,(C:1,D:1):2);")[1]
fewer <- fnPruneTree(tree, prune="D")
function trait(String column) { return readTraits("t.csv", column) }
"""
TABLE = "taxon,x,renamed,y,mixed,size,mass\nA,a,q,a,a,1,1\nB,a,q,b,a+b,1.5,2\nC,b,p,a,b,3,3\nD,b,p,b,b,4.5,4\n"
CLIMBER = """
function climbed(Real datum, String target) {
    mu ~ dnNormal(0, 10); y ~ dnNormal(mu, 1); y.clamp(datum)
    climber = HillClimber(model(y), maximize=target); climber.run(starts=1)
    return climber
}
"""


@pytest.fixture(autouse=True)
def traits():
    Path("t.csv").write_text(TABLE)


@pytest.mark.parametrize("call", ["aicTable([a, b])", "likelihoodRatioTest(a, b)"])
@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ('fitMk(tree, trait("x"))', 'fitMk(longer, trait("x"), "ARD")', "different trees"),
        ('fitMk(tree, trait("x"))', 'fitMk(fewer, trait("x"), "ARD")', "different trees"),
        ('fitMk(tree, trait("x"))', 'fitMk(tree, trait("y"), "ARD")', "different data"),
        ('fitMk(tree, trait("mixed"))', 'fitpolyMk(tree, trait("mixed"))', "different data"),
        ('fitMk(tree, trait("x"))', 'ancML(tree, trait("size"))', "different data"),
        ('ancML(tree, trait("size"))', 'ancML(tree, trait("mass"), "OU")', "different data"),
        ('ancML(tree, trait("size"))', 'ancML(tree, trait("size"), "OU", nodes=5, values=1)', "different data"),
        ('climbed(1, "likelihood")', 'climbed(2, "likelihood")', "different data"),
        ('climbed(1, "likelihood")', 'climbed(1, "posterior")', "fit 2 is the maximum of a posterior"),
    ],
)
def test_fits_of_different_things_are_refused(call, a, b, words):
    assert words in error(f"{SETUP}{CLIMBER}a <- {a}; b <- {b}; {call}")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ('fitMk(tree, trait("x"))', 'fitMk(turned, trait("renamed"))'),
        ('ancML(tree, trait("size"))', 'ancML(turned, trait("size"))'),
        ('climbed(1, "likelihood")', 'climbed(1, "likelihood")'),
    ],
)
def test_the_order_of_tips_and_the_names_of_states_do_not_matter(a, b):
    assert run(f"{SETUP}{CLIMBER}w <- aicTable([{a}, {b}])")["w"] == pytest.approx([0.5, 0.5], abs=1e-3)
