"""Summary statistics of discrete data. All of them go by the included taxa and characters."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from revpy.builtins.characters.recoding import codon_offset
from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.registry import declare, function
from revpy.errors import RevError
from revpy.phylo import sequence_statistics as statistics
from revpy.phylo.characters import DiscreteData
from revpy.phylo.sequence_statistics import Floats

_SKIP = "excludeAmbiguous: Bool = FALSE"
_AS_STATE = "A missing, gapped or ambiguous cell counts as a state of its own, unless `excludeAmbiguous`."
_PASSED_OVER = "Missing, gapped and ambiguous cells are passed over; `excludeAmbiguous` drops their whole sites."


def sample_variance(values: Floats) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else math.nan


def _of_sites(declaration: str, doc: str, summary: Callable[[Any], int]) -> None:
    def method(data: DiscreteData, skip: bool) -> int:
        return int(summary(statistics.invariant_sites(data, skip)))

    declare(f"{DISCRETE}.{declaration}({_SKIP}) -> Natural", method, doc=f"{doc}\n\n{_AS_STATE}\n> dna.{declaration}()")


def _longest_run(flags: Any) -> int:
    return int(statistics.run_lengths(flags).max(initial=0))


_of_sites("getNumInvariantSites", "The number of sites at which all taxa agree.", np.count_nonzero)
_of_sites("maxInvariableBlockLength", "The length of the longest stretch of invariant sites.", _longest_run)
_of_sites("maxVariableBlockLength", "The length of the longest stretch of variable sites.", lambda x: _longest_run(~x))
_of_sites(
    "numInvariableBlocks", "The number of stretches of invariant sites.", lambda x: len(statistics.run_lengths(x))
)


@function(f"{DISCRETE}.getInvariantSiteIndices({_SKIP}) -> Natural[]")
def invariant_site_numbers(data: DiscreteData, skip: bool) -> list[int]:
    """The numbers of the sites that getNumInvariantSites() counts.

    > dna.getInvariantSiteIndices()
    """
    return [column + 1 for column in data.included_characters[statistics.invariant_sites(data, skip)].tolist()]


def _of_gc_contents(prefix: str, word: str, summary: Callable[[Floats], Any], by_position: bool) -> None:
    def method(data: DiscreteData, skip: bool) -> float:
        return float(summary(statistics.gc_contents(data, skip)))

    def at_position(data: DiscreteData, position: int, skip: bool) -> float:
        sites = slice(codon_offset(position), None, 3)
        return method(replace(data, cells=data.cells[:, sites], character_mask=data.character_mask[sites]), skip)

    doc = f"The {word} over taxa of the share of G and C{{}}.\n\n{_AS_STATE}\n> dna.{prefix}GcContent{{}}"
    declare(f"{DISCRETE}.{prefix}GcContent({_SKIP}) -> Probability", method, doc=doc.format("", "()"))
    if by_position:
        declaration = f"{DISCRETE}.{prefix}GcContentByCodonPosition(index: Natural, {_SKIP}) -> Probability"
        declare(declaration, at_position, doc=doc.format(" at codon position 1, 2 or 3", "ByCodonPosition(3)"))


_of_gc_contents("min", "minimum", np.min, by_position=False)
_of_gc_contents("max", "maximum", np.max, by_position=False)
_of_gc_contents("mean", "mean", np.mean, by_position=True)
_of_gc_contents("var", "sample variance", sample_variance, by_position=True)


def _of_compared_cells(declaration: str, doc: str, summary: Callable[[Any, int], Any]) -> None:
    def statistic(data: DiscreteData, *flags: bool) -> Any:
        *per_site, complete_sites = flags
        cells = statistics.compared_cells(data, complete_sites)
        if not cells.size:
            raise RevError("every site has a missing or ambiguous cell, so excludeAmbiguous leaves none")
        total = summary(cells, data.missing)
        return total / cells.shape[1] if any(per_site) else total

    owner, _, name = declaration.partition("(")[0].rpartition(".")
    example = f"dna.{name}()" if owner else f"{name}(dna)"
    declare(declaration, statistic, doc=f"{doc}\n\n{_PASSED_OVER}\n> {example}")


def _each_pair(cells: Any, states: int) -> Floats:
    return statistics.pairwise_differences(cells, states)[np.triu_indices(len(cells), 1)]


_of_compared_cells(
    f"{DISCRETE}.getPairwiseDifference({_SKIP}) -> MatrixReal",
    "For each two taxa, the number of sites at which they differ.",
    statistics.pairwise_differences,
)
_of_compared_cells(
    f"{DISCRETE}.minPairwiseDifference({_SKIP}) -> Natural",
    "The fewest sites at which two taxa differ.",
    lambda cells, states: int(_each_pair(cells, states).min()),
)
_of_compared_cells(
    f"{DISCRETE}.maxPairwiseDifference({_SKIP}) -> Natural",
    "The most sites at which two taxa differ.",
    lambda cells, states: int(_each_pair(cells, states).max()),
)
_of_compared_cells(
    f"fnSegregatingSites(data: {DISCRETE}, {_SKIP}) -> Natural",
    "The number of sites with more than one state.",
    lambda cells, states: int(statistics.segregating_sites(cells, states).sum()),
)
_of_compared_cells(
    f"fnTajimasPi(data: {DISCRETE}, perSite: Bool = TRUE, {_SKIP}) -> RealPos",
    "The mean number of differences between two sequences: per site, unless perSite=FALSE.",
    statistics.mean_pairwise_difference,
)
_of_compared_cells(
    f"fnWattersonsTheta(data: {DISCRETE}, perSite: Bool = TRUE, {_SKIP}) -> RealPos",
    "The number of segregating sites over 1 + 1/2 + ... + 1/(n - 1), for n sequences: per site, unless perSite=FALSE.",
    statistics.wattersons_theta,
)
_of_compared_cells(
    f"fnTajimasD(data: {DISCRETE}, {_SKIP}) -> Real",
    "Tajima's pi less Watterson's theta, over the standard deviation of that difference.",
    statistics.tajimas_d,
)


@function(f"{DISCRETE}.getEmpiricalBaseFrequencies() -> Simplex")
def empirical_frequencies(data: DiscreteData) -> list[float]:
    """The share of each state among the cells that hold one definite state.

    > dna.getEmpiricalBaseFrequencies()
    """
    counts = statistics.code_counts(data).sum(axis=0)[: data.missing]
    if not counts.any():
        raise RevError("no included cell holds a definite state")
    return list((counts / counts.sum()).tolist())


@function(f"{DISCRETE}.computeStateFrequencies() -> MatrixReal")
def frequencies_by_taxon(data: DiscreteData) -> Floats:
    """Taxa x states: the share of each state. Gaps are left out, and other cells are split among their states.

    > dna.computeStateFrequencies()
    """
    shares = data.alphabet.compatibility()
    shares /= shares.sum(axis=1, keepdims=True)
    shares[data.alphabet.gap] = 0
    counts = statistics.code_counts(data) @ shares
    counts[~counts.any(axis=1)] = 1
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


@function(f"{DISCRETE}.computeMultinomialProfileLikelihood() -> Real")
def multinomial_likelihood(data: DiscreteData) -> float:
    """The log likelihood if each site pattern's probability is its share of the sites.

    > dna.computeMultinomialProfileLikelihood()
    """
    counts = statistics.pattern_counts(statistics.filled_cells(data))
    return float(counts @ np.log(counts / counts.sum()))


@function(f"{DISCRETE}.numTaxaMissingSequence(x: Probability) -> Natural")
def taxa_missing_less(data: DiscreteData, share: float) -> int:
    """The number of taxa whose share of missing or gapped characters is below x.

    > dna.numTaxaMissingSequence(0.1)
    """
    return int((statistics.absent_shares(data) < share).sum())
