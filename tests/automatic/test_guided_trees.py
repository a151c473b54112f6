"""The automatic moves on trees, alone and as revpy chooses them, against exact counts and direct simulation."""

from pathlib import Path

import numpy as np
import pytest
from rev import read_trace, run
from tree_moves import test_tree_invariance as exact
from tree_moves.test_tree_invariance import Case

from revpy.phylo.live_tree import LiveTree
from revpy.phylo.proposals import guided
from revpy.phylo.proposals.walking import Moving

ROWS = {"a": "AAAAAAAACC", "b": "AAAAAAACAG", "c": "CCAACCCAAT", "d": "CCCCCCAACN", "e": "CCCCAACCRG"}


@pytest.fixture(autouse=True)
def alignment(in_scratch_folder):
    Path("sites.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in ROWS.items()))


def with_guide(target):
    """The data steer the proposals, but at so high a rate their likelihood is the same for every tree."""
    data = 'x ~ dnPhyloCTMC(psi, fnJC(4), branchRates=1e9)\nx.clamp(readDiscreteCharacterData("sites.fasta"))'
    return target._replace(model=f"{target.model}\n{data}")


WITH_LENGTHS = exact.UNROOTED._replace(helpers=f"{exact.UNROOTED.helpers}, mvNNI(psi, weight=0.3)")
WITH_AGES = exact.FOSSILS._replace(helpers=f"{exact.LIVING.helpers}, mvNNI(psi, weight=0.3)")
CASES = [
    Case("mvGuidedSPR(psi)", with_guide(WITH_LENGTHS)),
    Case("mvGuidedSPR(psi)", with_guide(WITH_AGES)),
    Case("mvGuidedSPR(shape)", with_guide(exact.ASSEMBLED._replace(helpers="mvIidPrior(b), mvNNI(shape, weight=0.3)"))),
    Case("mvGuidedNNI(psi)", exact.UNROOTED, False),
    Case("mvGuidedNNI(psi)", exact.FOSSIL_TOPOLOGIES),
    Case("mvGuidedNNI(psi, r)", exact.RATES._replace(helpers=exact.RATES.helpers.replace("weight=0.5", "weight=0"))),
    Case("mvBranchLengthBactrian(psi)", exact.UNROOTED._replace(helpers="mvNNI(psi)")),
    Case("mvConstantDistance(psi, r)", exact.RATES),
    Case("mvAdaptiveBlock()", WITH_LENGTHS, then=("addVariable(psi)",)),
    Case("mvHierarchy(s)", exact.RATES, then=("addVariable(psi)", "addVariable(root)")),
]
MOVES_TESTED = {"mvGuidedSPR", "mvGuidedNNI", "mvBranchLengthBactrian", "mvConstantDistance"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.call.partition("(")[0])
def test_move_samples_its_target_and_needs_its_ratio(case):
    # The two factors in this ratio nearly cancel.
    truth, generations = case.target.truth(), 160_000 if case.call == "mvGuidedNNI(psi, r)" else 40_000
    assert exact.worst_error(exact.draws(case, generations), truth) < exact.MOST_ERRORS
    if case.has_ratio:
        assert exact.worst_error(exact.draws(case, generations, sabotage=True), truth) > exact.LEAST_ERRORS


@pytest.mark.parametrize("name", ["UNROOTED", "OUTGROUP", "ASSEMBLED", "FOSSILS", "ORIGIN", "RATES"])
def test_the_chosen_moves_sample_trees(name):
    target = with_guide(getattr(exact, name))
    model = target.model.replace("=1e9", "=r * 1e9") if name == "RATES" else target.model
    script = (
        f'{model}\nshown := [{exact.CODE}, {target.shown}]\nsetOption("outputPrecision", 10)\n'
        'chain = mcmc(model(shown), [mnFile(shown, filename="trace.log")])\n'
    )
    run(f"{script}chain.run(5)", check=True)
    session = run(f"{script}chain.run(8000)")
    columns = np.array([column for header, column in read_trace("trace.log").items() if header.startswith("shown")])
    assert exact.worst_error(columns[:, 200:], target.truth()) < exact.MOST_ERRORS
    assert ("mvConstantDistance" in {built.move.name for built in session["chain"].sampler.moves}) == (name == "RATES")


def fitch_length(parents, sets, node):
    """The set at a node, and the changes below it, for one site."""
    children = [child for child, parent in enumerate(parents) if parent == node]
    if not children:
        return sets[node], 0
    (found, changes), *others = (fitch_length(parents, sets, child) for child in children)
    for other, more in others:
        found, changes = found & other or found | other, changes + more + (not found & other)
    return found, changes


def test_the_scores_are_those_of_parsimony():
    session = run('taxa <- [taxon("t0")]\nfor (i in 1:8) taxa[i + 1] <- taxon("t" + i)\npsi ~ dnUniformTopology(taxa)')
    tree, rng = LiveTree.of(session["psi"]), np.random.default_rng(1)
    codes = rng.permuted(np.tile([0, 0, 1, 1, 2, 2, 2, 0, 1], (100, 1)), axis=1)
    tips, words = guided.packed_sites([(np.eye(3), codes)], 9)
    sets, scores = np.pad(tips, ((0, 2 * tree.node_count + 2 - 9), (0, 0))), np.zeros(tree.node_count)
    moving = Moving(
        tree.parents, tree.times, tree.child_table, tree.times, 9, np.zeros(tree.node_count, np.int64), False
    )
    pruned = next(node for node in range(9) if tree.parents[node] != tree.root)
    parent, lengths = tree.parents[pruned], {}
    for target in moving.work[1 : guided.score_places(moving, sets, words, pruned, scores)].tolist():
        regrafted = moving._replace(parents=tree.parents.copy())
        if parent not in (target, tree.parents[target]):
            guided.regraft(regrafted, pruned, target)
        lengths[target] = sum(fitch_length(regrafted.parents, [{c} for c in site], tree.root)[1] for site in codes)
    assert len(set(lengths.values())) > 3
    assert len({length - scores[target] for target, length in lengths.items()}) == 1
