"""Summary statistics of one continuous character, over the included taxa that have a value."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from revpy.builtins.characters.statistics import sample_variance
from revpy.builtins.characters.types import CONTINUOUS, index_of
from revpy.builtins.registry import declare, function
from revpy.errors import RevError
from revpy.phylo.characters import ContinuousData
from revpy.phylo.sequence_statistics import Floats


def _column(data: ContinuousData, number: int) -> Floats:
    return data.cells[data.taxon_mask, index_of(number, data.cells.shape[1], "character")]


def _known(values: Floats, number: int, fewest: int) -> Floats:
    known = values[~np.isnan(values)]
    if len(known) < fewest:
        raise RevError(f"character {number} has {len(known)} known values here, but this needs {fewest}")
    return known


def _by_species(data: ContinuousData, number: int) -> list[Floats]:
    """The known values of each species, in order of first appearance."""
    groups = defaultdict(list)
    for taxon, value in zip(data.taxa, _column(data, number).tolist()):
        groups[taxon.species].append(value)
    return [_known(np.array(group), number, 0) for group in groups.values()]


def _species_means(data: ContinuousData, number: int) -> Floats:
    return np.array([group.mean() if len(group) else np.nan for group in _by_species(data, number)])


@function(f"{CONTINUOUS}.meanValue(index: Natural) -> Real")
def mean_value(data: ContinuousData, number: int) -> float:
    """The mean of a character over the taxa.

    > traits.meanValue(1)
    """
    return float(_known(_column(data, number), number, 1).mean())


@function(f"{CONTINUOUS}.var(index: Natural) -> RealPos")
def variance(data: ContinuousData, number: int) -> float:
    """The sample variance of a character over the taxa.

    > traits.var(1)
    """
    return sample_variance(_known(_column(data, number), number, 2))


@function(f"{CONTINUOUS}.withinSpeciesVar(species: Natural, site: Natural) -> RealPos")
def variance_within(data: ContinuousData, species: int, number: int) -> float:
    """The sample variance of a character among the taxa of a species. Species are numbered as they first appear.

    > for (name in ["A", "B", "C", "D"]) traits.setTaxonObject(name, taxon(name, speciesName="Pan"))
    > traits.withinSpeciesVar(species=1, site=1)
    """
    groups = _by_species(data, number)
    return sample_variance(_known(groups[index_of(species, len(groups), "species")], number, 2))


@function(f"{CONTINUOUS}.getPairwiseSpeciesDifference(charIndex: Natural) -> MatrixReal")
def species_differences(data: ContinuousData, number: int) -> Floats:
    """For each two species, how far apart their means are.

    > traits.getPairwiseSpeciesDifference(1)
    """
    means = _species_means(data, number)
    return np.asarray(np.abs(np.subtract.outer(means, means)))


def _mean_gap(ordered: Floats) -> float:
    """The step above the kth lowest of n values separates k (n - k) pairs."""
    n, below = len(ordered), np.arange(1, len(ordered))
    return float(np.diff(ordered) @ (below * (n - below))) / (n * (n - 1) / 2)


def _gap_variance(ordered: Floats) -> float:
    pairs = len(ordered) * (len(ordered) - 1) / 2
    spread = max(2 * sample_variance(ordered) - _mean_gap(ordered) ** 2, 0)
    return spread * pairs / (pairs - 1) if pairs > 1 else np.nan


def _of_differences(prefix: str, word: str, summary: Callable[[Floats], Any]) -> None:
    for infix, between, values in (("", "taxa", _column), ("Species", "the means of species", _species_means)):

        def method(data: ContinuousData, number: int, values: Callable[..., Floats] = values) -> float:
            return float(summary(np.sort(_known(values(data, number), number, 2))))

        name = f"{prefix}{infix}Difference"
        doc = f"The {word} of the absolute differences in a character between {between}.\n> traits.{name}(1)"
        declare(f"{CONTINUOUS}.{name}(index: Natural) -> Real", method, doc=doc)


_of_differences("min", "smallest", lambda ordered: np.diff(ordered).min())
_of_differences("max", "largest", np.ptp)
_of_differences("mean", "mean", _mean_gap)
_of_differences("var", "sample variance", _gap_variance)
