"""Multispecies coalescents, and the moves that carry gene trees along."""

import math

import numpy as np
import pytest
from rev import effective_size, error, read_trace, run, value, z_score
from scipy import integrate, stats

DISTRIBUTIONS_TESTED = {
    "dnMultiSpeciesCoalescent": "test_known_sizes",
    "dnMultiSpeciesCoalescentInverseGamma": "test_sizes_integrated_out",
    "dnMultiSpeciesCoalescentUniformPrior": "test_sizes_integrated_out",
}
MOVES_TESTED = {
    "mvSpeciesNarrow",
    "mvSpeciesNodeTimeSlideUniform",
    "mvSpeciesSubtreeScale",
    "mvSpeciesSubtreeScaleBeta",
    "mvSpeciesTreeScale",
}

SAMPLES = 'samples <- [taxon("A1", "A"), taxon("B1", "B"), taxon("C1", "C"), taxon("C2", "C"), taxon("D1", "D")]\n'
TREES = f"""{SAMPLES}species <- readTrees(text="((A:1,B:1):2,(C:2.5,D:2.5):0.5);")[1]
    gene <- readTrees(text="((A1:1.5,B1:1.5):2,((C1:0.5,C2:0.5):2.2,D1:2.7):0.8);")[1]
    deep <- readTrees(text="(((A1:3.2,C1:3.2):0.3,C2:3.5):0.5,(B1:3.1,D1:3.1):0.9);")[1]
"""
# For C, AB, CD and the root: the coalescences, and the integral of the number of pairs.
GENE = [(1, 0.5), (1, 0.5), (1, 0.2), (1, 0.5)]
DEEP = [(0, 2.5), (0, 2), (0, 1.5), (4, 10 * 0.1 + 6 * 0.1 + 3 * 0.3 + 0.5)]


def likelihood(size, coalescences, pair_time):
    return (2 / size) ** coalescences * math.exp(-2 * pair_time / size)


def integrated(tallies, prior):
    def one(tally):
        return integrate.quad(lambda n: prior.pdf(n) * likelihood(n, *tally), *prior.support(), epsabs=0)[0]

    return sum(math.log(one(tally)) for tally in tallies)


@pytest.mark.parametrize(("gene", "tallies"), [("gene", GENE), ("deep", DEEP)])
def test_known_sizes(gene, tallies):
    found = value(f"dMultiSpeciesCoalescent({gene}, species, 1.5, samples)", TREES)
    assert found == pytest.approx(sum(math.log(likelihood(1.5, *tally)) for tally in tallies))
    nodes = 'groups <- [clade("C"), clade("A", "B"), clade("C", "D"), clade("A", "B", "C", "D")]\n'
    nodes += "for (i in 1:4) nodes[i] <- species.getNodeIndex(groups[i])"
    session = run(
        f"{TREES}{nodes}\nfound <- dMultiSpeciesCoalescent({gene}, species, [1.0, 2, 3, 4, 5, 6, 7], samples)"
    )
    assert session["found"] == pytest.approx(
        sum(math.log(likelihood(n, *t)) for n, t in zip(session["nodes"], tallies))
    )


@pytest.mark.parametrize(("gene", "tallies"), [("gene", GENE), ("deep", DEEP)])
@pytest.mark.parametrize(
    ("name", "given", "prior"),
    [
        ("InverseGamma", "3, 2", stats.invgamma(3, scale=2)),
        ("UniformPrior", "4", stats.uniform(0, 4)),
        ("UniformPrior", "0.009", stats.uniform(0, 0.009)),
    ],
)
def test_sizes_integrated_out(gene, tallies, name, given, prior):
    found = value(f"dMultiSpeciesCoalescent{name}({gene}, species, {given}, taxa=samples)", TREES)
    assert found == pytest.approx(integrated(tallies, prior), rel=1e-7)


def test_genes_share_their_sizes():
    found = value("dMultiSpeciesCoalescentInverseGamma([gene, deep], species, 3, 2, 2, [samples, samples])", TREES)
    assert found == pytest.approx(integrated(np.add(GENE, DEEP), stats.invgamma(3, scale=2)))


def test_a_gene_tree_that_does_not_fit():
    misfit = 'misfit <- readTrees(text="((A1:0.9,B1:0.9):2.6,((C1:0.5,C2:0.5):2.2,D1:2.7):0.8);")[1]'
    for call in ["(misfit, species, 1", "UniformPrior(misfit, species, 1", "InverseGamma(misfit, species, 1, 1"]:
        assert value(f"dMultiSpeciesCoalescent{call}, taxa=samples)", TREES + misfit) == -math.inf


def test_a_rounded_species_tree_is_named_as_the_cause(capsys):
    rounded = 'rounded <- readTrees(text="((A:1,B:0.999):2,(C:2.5,D:2.5):0.5);")[1]'
    run(f"{TREES}{rounded}\nx ~ dnMultiSpeciesCoalescent(rounded, 1, samples)\nx.clamp(gene)")
    assert "'B1' is younger than the tip of its species, which has age 0.001" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "escape"),
    [
        ("(600, species, 4, samples)", math.exp(-1)),
        ("InverseGamma(600, species, 3, 8, samples)", (8 / 12) ** 3),
        ("UniformPrior(600, species, 9, samples)", integrate.quad(lambda n: math.exp(-4 / n) / 9, 0, 9)[0]),
    ],
)
def test_drawn_lineages_pass_a_branch_unjoined_as_often_as_they_should(call, escape):
    trees = value(f"rMultiSpeciesCoalescent{call}", TREES)
    ages = [tree.ages[tree.parents[0]] for tree in trees]
    assert min(ages) > 1
    assert stats.binomtest(int(sum(age > 3 for age in ages)), len(ages), escape).pvalue > 1e-3


MODEL = f"""{SAMPLES}root ~ dnUniform(1, 2)
    psi ~ dnUniformTimeTree(root, [taxon("A"), taxon("B"), taxon("C"), taxon("D")])
    genes[1] ~ dnMultiSpeciesCoalescent(psi, 0.6, samples)
    genes[2] ~ dnMultiSpeciesCoalescentInverseGamma(psi, 5, 2, samples)
    split := tmrca(psi, clade("A", "B"))
    span := psi.treeLength()
    for (i in 1:2) met[i] := tmrca(genes[i], clade("A1", "B1")) - split
    moves = VectorMoves()
    for (i in 1:2) {{
        moves.append(mvNNI(genes[i])); moves.append(mvFNPR(genes[i])); moves.append(mvRootTimeScaleBactrian(genes[i]))
        moves.append(mvNodeTimeSlideUniform(genes[i], weight=3))
    }}
"""


def joint_moves(names):
    added = "joint.addGeneTreeVariable(genes[1]); joint.addGeneTreeVariable(genes[2]); moves.append(joint)"
    lines = "".join(f"joint = {name}(psi); {added}\n" for name in sorted(names))
    return f'{lines}chain = mcmc(model(psi), [mnModel("trace.log", printgen=2)], moves)\n'


@pytest.mark.parametrize(
    "name", ["mvSpeciesNodeTimeSlideUniform", "mvSpeciesSubtreeScale", "mvSpeciesSubtreeScaleBeta"]
)
def test_joint_moves_keep_the_prior(name):
    """Only joint moves change the species tree here, and gene trees without data must leave it to its prior."""
    session = run(MODEL + joint_moves([name, "mvSpeciesNarrow", "mvSpeciesTreeScale"]) + "chain.run(60000)")
    assert not session["chain"].sampler.lowering.callbacks
    assert_prior_is_kept()


def test_automatic_moves_carry_the_gene_trees_along():
    run(MODEL + 'mcmc(model(psi), [mnModel("trace.log")], VectorMoves()).run(15000)')
    assert_prior_is_kept()


def assert_prior_is_kept():
    trace = read_trace("trace.log")
    # Two of four tips meet at the root in 5/9 of the labelled histories, at 2/3 of its age in 5/18, else at 1/3.
    expected = {"root": 1.5, "span": 4.5, "split": 1.5 * (5 / 9 + 5 / 27 + 1 / 18), "met[1]": 0.3, "met[2]": 0.25}
    for column, mean in expected.items():
        assert effective_size(trace[column]) > 500 and abs(z_score(trace[column], mean)) < 4, column


def test_joint_moves_keep_the_prior_with_missing_species_and_old_samples():
    model = """psi ~ dnUniformTimeTree(1.5, [taxon("A"), taxon("B"), taxon("C"), taxon("D")])
        genes[1] ~ dnMultiSpeciesCoalescent(psi, 0.6, [taxon("A1", "A"), taxon("A2", "A"), taxon("B1", "B")])
        old <- [taxon("A1", "A", age=0.6), taxon("B1", "B"), taxon("C1", "C", age=0.3), taxon("D1", "D")]
        genes[2] ~ dnMultiSpeciesCoalescent(psi, [0.3, 0.5, 1, 2, 0.4, 1.5, 0.8], old)
        split := tmrca(psi, clade("A", "B")); span := psi.treeLength()
    """
    run(model + MODEL[MODEL.index("moves =") :] + joint_moves(MOVES_TESTED) + "chain.run(60000)")
    trace = read_trace("trace.log")
    for column, mean in {"span": 4.5, "split": 1.5 * (5 / 9 + 5 / 27 + 1 / 18)}.items():
        assert effective_size(trace[column]) > 500 and abs(z_score(trace[column], mean)) < 4, column


def test_steps_agree_with_a_fresh_evaluation():
    run(MODEL + joint_moves(MOVES_TESTED) + "chain.run(15)", check=True)
    assert np.ptp(read_trace("trace.log")["span"]) > 0


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('x ~ dnMultiSpeciesCoalescent(species, 1, [taxon("A1", "A"), taxon("E1", "E")])', "species 'E', which is not"),
        ("x ~ dnMultiSpeciesCoalescent(species, [1, 2], samples)", "6 branches and one for its root, but got 2"),
        ("x ~ dnMultiSpeciesCoalescentInverseGamma(species, 1, 1, 2, [samples])", "each of 2 genes, not 1"),
        ("x ~ dnMultiSpeciesCoalescentInverseGamma(species, 1, 1, 1, [samples]); x.clamp([gene, deep])", "not 2"),
        (f"{MODEL}m = mvNNI(psi); m.addGeneTreeVariable(genes[1])", "takes no gene trees"),
        (
            f"{MODEL}x ~ dnCoalescent(root, samples); m = mvSpeciesNarrow(psi); m.addGeneTreeVariable(x)\n"
            "mcmc(model(psi), VectorMonitors(), [m])",
            "not drawn from a multispecies coalescent",
        ),
    ],
    ids=range(6),
)
def test_mistakes(script, message):
    assert message in error(TREES + script)
