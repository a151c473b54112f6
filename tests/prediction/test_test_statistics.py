"""The fast statistics of alignments, and the simulator of sites, against slow and obvious versions."""

import itertools
from collections import Counter

import numpy as np
import pytest
from rev import SHARED, needs_shared, run, value
from scipy import linalg, stats

from revpy.phylo import sequence_statistics as statistics


@pytest.mark.parametrize(("taxa", "sites", "states"), [(2, 1, 1), (5, 64, 2), (7, 131, 4), (90, 1500, 20), (4, 9, 300)])
def test_pairwise_differences_and_patterns_match_plain_counting(taxa, sites, states):
    cells = np.random.default_rng(1).integers(states + 3, size=(taxa, sites)).astype(np.min_scalar_type(states + 3))
    slow = [[((a != b) & (a < states) & (b < states)).sum() for b in cells] for a in cells]
    assert statistics.pairwise_differences(cells, states).tolist() == slow
    assert sorted(statistics.pattern_counts(cells)) == sorted(Counter(map(tuple, cells.T.tolist())).values())


def test_simulated_patterns_have_the_probabilities_of_the_mixture():
    session = run("""Q <- fnFreeK([0.5, 1.0, 2.0, 0.0, 1.0, 3.0], rescaled=FALSE)
    tree <- readTrees(text="(A:0.3,B:0.3);")[1]
    x ~ dnPhyloCTMC(tree, Q, simplex(1, 2, 5), siteRates=[0.2, 3.0], siteRatesProbs=simplex(1, 3), pInv=0.2,
                    nSites=40000, type="Standard")""")
    root, expected = np.array([1, 2, 5]) / 8, np.zeros((3, 3))
    for rate, weight in ((0, 0.2), (0.2 / 0.8, 0.2), (3 / 0.8, 0.6)):
        p = linalg.expm(0.3 * rate * session["Q"])
        expected += weight * np.einsum("r,ra,rb->ab", root, p, p)
    seen = Counter(map(tuple, session["x"].cells.T.tolist()))
    counts = [seen[pair] for pair in itertools.product(range(3), repeat=2)]
    assert stats.chisquare(counts, 40000 * expected.ravel()).pvalue > 0.001


@needs_shared
@pytest.mark.parametrize(
    ("call", "counted", "passed_over"),
    [
        ("getNumInvariantSites(", 454, 475),
        ("maxInvariableBlockLength(", 5, 5),
        ("maxVariableBlockLength(", 77, 17),
        ("numInvariableBlocks(", 275, 288),
        ("minGcContent(", 0.3917616, 0.3921053),
        ("meanGcContent(", 0.4260946, 0.4276406),
        ("varGcContent(", 0.0005181071, 0.0005453741),
        ("meanGcContentByCodonPosition(3, ", 0.4220824, 0.4233585),
        ("varGcContentByCodonPosition(1, ", 0.0003231249, 0.0002960245),
    ],
)
def test_statistics_of_cytochrome_b_are_those_of_revbayes(call, counted, passed_over):
    setup = f'x <- readDiscreteCharacterData("{SHARED}/data/primates_and_galeopterus_cytb.nex")'
    both = value(f"[x.{call}excludeAmbiguous=FALSE), x.{call}excludeAmbiguous=TRUE)]", setup)
    assert both == pytest.approx([counted, passed_over], rel=1e-6)
