"""Gene trees within a species tree. Each branch of that, and the stem above its root, is a constant population.

A pair of lineages meets at rate 2 / theta there.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError, did_you_mean
from revpy.kernels.maths import LN_2, exp, lgamma, log, log1p, log_add, scipy_special
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Cube, Ints, Matrix, Rng, Vector
from revpy.phylo.coalescent.demography import COALESCENCES, EXPOSURE, LOG_CURVES
from revpy.phylo.coalescent.ordering import kept_order, resort
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.random_trees import assembled, take
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree

exp1 = scipy_special("exp1")
_LINEAGES, _SINCE = range(2)
_ASYMPTOTIC_FROM = 600.0


class Nodes(NamedTuple):
    parents: Ints
    postorder: Ints
    ages: Vector


def nodes_of(tree: Tree) -> Nodes:
    ages: Any = tree.ages
    return Nodes(tree.parents, tree.postorder, ages)


def species_of(taxa: Sequence[Taxon], species_tree: Tree) -> list[int]:
    """The tip of the species tree that each sample comes from."""
    for taxon in (taxon for taxon in taxa if name_key(taxon.species) not in species_tree.tips_by_key):
        raise RevError(
            f"'{taxon.name}' is of the species '{taxon.species}', which is not in the species tree"
            f"{did_you_mean(taxon.species, species_tree.names)}"
        )
    return [species_tree.tips_by_key[name_key(taxon.species)] for taxon in taxa]


def _population_at(species: Nodes, branch: int, age: float) -> int:
    while branch < species.parents.size - 1 and species.ages[species.parents[branch]] <= age:
        branch = species.parents[branch]
    return branch


def place_genes(places: Ints, genes: Nodes, species: Nodes, homes: Ints) -> bool:
    """Find the population of each node of the gene tree. Returns whether that fits into the species tree."""
    for node in range(places.size):
        places[node] = _population_at(species, homes[node], genes.ages[node]) if node < homes.size else NO_NODE
        if node < homes.size and genes.ages[node] < species.ages[homes[node]]:
            return False
    for node in genes.postorder[:-1]:
        parent = genes.parents[node]
        place = _population_at(species, places[node], genes.ages[parent])
        if places[parent] != NO_NODE and places[parent] != place:
            return False
        places[parent] = place
    return True


def _wait(out: Matrix, state: Matrix, branch: int, until: float) -> None:
    out[branch, EXPOSURE] += state[branch, _LINEAGES] * (state[branch, _LINEAGES] - 1) * (until - state[branch, _SINCE])
    state[branch, _SINCE] = until


def _tally(out: Matrix, genes: Nodes, species: Nodes, homes: Ints, order: Ints, places: Ints, state: Matrix) -> None:
    for branch in range(out.shape[0]):
        out[branch, COALESCENCES] = out[branch, EXPOSURE] = out[branch, LOG_CURVES] = 0.0
        state[branch, _LINEAGES] = state[branch, _SINCE] = 0.0
    if not place_genes(places, genes, species, homes):
        out[0, EXPOSURE] = math.inf
        return
    # For now, `since` counts the lineages that a population gains, and `lineages` those that enter it.
    for node in range(places.size):
        state[places[node], _SINCE] += 1 if node < homes.size else -1
    for branch in species.postorder:
        if branch < out.shape[0] - 1:
            state[species.parents[branch], _LINEAGES] += state[branch, _LINEAGES] + state[branch, _SINCE]
        state[branch, _SINCE] = species.ages[branch]
    resort(order, genes.ages)
    for node in order:
        branch = places[node]
        _wait(out, state, branch, genes.ages[node])
        state[branch, _LINEAGES] += 1 if node < homes.size else -1
        if node >= homes.size:
            out[branch, COALESCENCES] += 1
            out[branch, LOG_CURVES] -= LN_2
    for branch in range(out.shape[0] - 1):
        _wait(out, state, branch, species.ages[species.parents[branch]])


def tallies(gene_tree: Tree, species_tree: Tree, homes: Sequence[int]) -> Any:
    """As those of a demography whose curves are 1/2, with a piece for each node of the species tree."""
    count, branches = gene_tree.node_count, species_tree.node_count
    work = kept_order(gene_tree, 0, count), Scratch(count, dtype="int64"), Scratch((branches, 2))
    return array_step((branches, 3), _tally, nodes_of(gene_tree), nodes_of(species_tree), np.array(homes), *work)


def under_inverse_gamma(tallies: Cube, shape: float, scale: float) -> float:
    """With each size integrated out (Jones 2017). The genes share the sizes."""
    if not (0 < shape < math.inf and 0 < scale < math.inf):
        return -math.inf
    result = 0.0
    for branch in range(tallies.shape[1]):
        coalescences = exposure = 0.0
        for gene in range(tallies.shape[0]):
            coalescences += tallies[gene, branch, COALESCENCES]
            exposure += tallies[gene, branch, EXPOSURE]
        if exposure == math.inf:
            return -math.inf
        result -= shape * log1p(exposure / scale)
        if coalescences:
            result += lgamma(shape + coalescences) - lgamma(shape) + coalescences * log(2 / (scale + exposure))
    return result


def _log_exponential_integral(order: int, x: float) -> float:
    """ln of the integral of exp(-x u) / u^order over u > 1, for an order of 2 or less."""
    if x == 0:
        return 0.0 if order == 2 else math.inf
    if order > 0 and x > _ASYMPTOTIC_FROM:
        shifted = x + order
        return log((1 + order / shifted**2 + order * (order - 2 * x) / shifted**4) / shifted) - x
    if order > 0:
        return log(exp1(x) if order == 1 else exp(-x) - x * exp1(x))
    scaled = -log(x)
    for power in range(1, 1 - order):
        scaled = log_add(0.0, log(power) + scaled) - log(x)
    return scaled - x


def under_uniform(tallies: Matrix, largest: float) -> float:
    """With each size integrated out between 0 and the largest."""
    if not 0 < largest < math.inf:
        return -math.inf
    result = 0.0
    for branch in range(tallies.shape[0]):
        coalescences, exposure = tallies[branch, COALESCENCES], tallies[branch, EXPOSURE]
        if exposure == math.inf:
            return -math.inf
        result += coalescences * log(2 / largest) + _log_exponential_integral(2 - int(coalescences), exposure / largest)
    return result


def draw_genes(rng: Rng, taxa: Sequence[Taxon], species_tree: Tree, sizes: Sequence[float]) -> Tree:
    """A sample is as old as its taxon, or as its species' tip if that is older."""
    species, homes = nodes_of(species_tree), species_of(taxa, species_tree)
    ages = [max(taxon.age, float(species.ages[home])) for taxon, home in zip(taxa, homes)]
    children: list[list[int]] = [[] for _ in taxa]
    arrivals: list[list[tuple[float, int]]] = [[] for _ in sizes]
    for tip, home in enumerate(homes):
        arrivals[_population_at(species, home, ages[tip])].append((ages[tip], tip))
    for branch in species.postorder.tolist():
        end = math.inf if branch == species_tree.root else float(species.ages[species.parents[branch]])
        lineages: list[int] = []
        now = 0.0
        for until, newcomer in [*sorted(arrivals[branch]), (end, NO_NODE)]:
            while (count := len(lineages)) > 1:
                now += rng.standard_exponential() * sizes[branch] / (count * (count - 1))
                if now >= until:
                    break
                children.append([take(rng, lineages), take(rng, lineages)])
                lineages.append(len(ages))
                ages.append(now)
            now = until
            lineages += [newcomer] * (newcomer != NO_NODE)
        arrivals[species.parents[branch]] += [(end, lineage) for lineage in lineages]
    return assembled(taxa, children, len(ages) - 1, np.array(ages))
