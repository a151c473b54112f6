import numpy as np
from rev import error, read_trace, run, value

SETUP = 'tree = readTrees(text="((A:1,B:2,C:4):8,D:16,(E:32,F:64):128);", treetype="non-clock")[1]\n'


def from_a(function):
    session = run(SETUP + f"d = {function}(tree); names = d.names(); m = d.matrix(); n = d.size()")
    names, matrix = session["names"], np.asarray(session["m"])
    assert session["n"] == 6
    assert (matrix == matrix.T).all()
    return [matrix[names.index("A"), names.index(name)] for name in "ABCDEF"]


def test_lengths_and_nodes_between_tips():
    assert from_a("fnTreePairwiseDistances") == [0, 3, 5, 25, 169, 201]
    assert from_a("fnTreePairwiseNodalDistances") == [0, 1, 1, 2, 3, 3]


def test_elements():
    assert value('fnTreePairwiseDistances(tree).getElement(tree.tipIndex("E"), tree.tipIndex("F"))', SETUP) == 96
    assert "from 1 to 6" in error(SETUP + "fnTreePairwiseDistances(tree).getElement(0, 1)")


def test_a_distance_follows_a_moving_tree():
    run("""
        psi ~ dnUniformTimeTree(1, [taxon("A"), taxon("B"), taxon("C"), taxon("D")])
        d := fnTreePairwiseDistances(psi).getElement(psi.tipIndex("A"), psi.tipIndex("B"))
        age := tmrca(psi, clade("A", "B"))
        mcmc(model(psi), [mnFile(d, age, filename="d.log")], [mvNNI(psi)]).run(30)
    """)
    trace = read_trace("d.log")
    assert np.ptp(trace["age"]) > 0.1
    assert np.allclose(trace["d"], 2 * trace["age"], rtol=1e-5)
