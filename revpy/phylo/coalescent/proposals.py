"""Changes of a species tree that carry its gene trees along, so that these still fit into it."""

import math

from revpy.kernels.maths import exp, log, random_index
from revpy.kernels.types import Draw, Ints, Rng, Vector, sample
from revpy.phylo.coalescent.species import Nodes, place_genes
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.times import log_beta_step
from revpy.phylo.proposals.walking import (
    Moving,
    current_ages,
    either_child,
    exchange,
    inner_node,
    list_subtree,
    sibling,
)

# Bits for the species that a lineage leads to, in an exchange. The TRAVELLER leaves its sister for its uncle.
_TRAVELLER, _SISTER, _UNCLE, _ELSEWHERE = 1, 2, 4, 8


def in_turn(rng: Rng, first: Draw, second: Draw) -> float:
    ratio = sample(first, rng)
    return ratio + sample(second, rng) if ratio > -math.inf else ratio


def note_ages(_: Rng, tree: Moving, old: Vector) -> float:
    for node in range(old.size):
        old[node] = current_ages(tree)[node]
    return 0.0


def stretch_genes(_: Rng, genes: Nodes, before: Nodes, ages: Vector, homes: Ints, places: Ints) -> float:
    """Each coalescence keeps its relative place on its species' branch, or above the root its ratio to that."""
    if not place_genes(places, genes, before, homes):
        return -math.inf
    ratio, old = 0.0, before.ages
    for node in range(homes.size, places.size):
        branch, above = places[node], before.parents[places[node]]
        if above == NO_NODE:
            factor = ages[branch] / old[branch]
        else:
            factor = (ages[above] - ages[branch]) / (old[above] - old[branch])
        if not factor > 0:
            return -math.inf
        if factor != 1 or ages[branch] != old[branch]:
            genes.ages[node] = ages[branch] + factor * (genes.ages[node] - old[branch])
            ratio += log(factor)
    return ratio


def scale_subtree_beta(tree: Moving, rng: Rng, alpha: float) -> float:
    ages, top = current_ages(tree), inner_node(tree, rng)
    old = ages[top] / ages[tree.parents[top]]
    new = rng.standard_gamma(alpha * old + 1)
    new /= new + rng.standard_gamma(alpha * (1 - old) + 1)
    if not (0 < old < 1 and 0 < new < 1):
        return -math.inf
    count = list_subtree(tree, top, NO_NODE)
    for node in tree.work[:count]:
        if node >= tree.tip_count:
            ages[node] *= new / old
    return (count // 2 - 1) * log(new / old) + log_beta_step(new, old, alpha, 1.0) - log_beta_step(old, new, alpha, 1.0)


def scale_splits(tree: Moving, rng: Rng, width: float, root_variable: Vector, moves_root: bool) -> float:
    ages, step = current_ages(tree), width * (rng.random() - 0.5)
    end = ages.size if moves_root else ages.size - 1
    for node in range(tree.tip_count, end):
        ages[node] *= exp(step)
    root_variable[0] = ages[-1]
    return (end - tree.tip_count) * step


def exchange_species(tree: Moving, rng: Rng, sides: Ints, ceiling: Vector) -> float:
    """A narrow exchange, which leaves for `regraft_genes` each species' side and the age at which all three meet."""
    parent = inner_node(tree, rng)
    sister, uncle = either_child(tree, rng, parent), sibling(tree, parent)
    if not tree.times[uncle] < tree.times[parent]:
        return -math.inf
    for node in range(sides.size):
        sides[node] = _ELSEWHERE
    for top, side in ((sibling(tree, sister), _TRAVELLER), (sister, _SISTER), (uncle, _UNCLE)):
        for node in tree.work[: list_subtree(tree, top, NO_NODE)]:
            sides[node] = side
    ceiling[0] = tree.root_age[tree.parents[parent]]
    exchange(tree, sister, uncle)
    return 0.0


def _lineages_at(genes: Nodes, leads: Ints, side: int, age: float, found: Ints) -> int:
    count = 0
    for node in range(leads.size - 1):
        if leads[node] & side and genes.ages[node] <= age < genes.ages[genes.parents[node]]:
            found[count] = node
            count += 1
    return count


def regraft_genes(rng: Rng, genes: Nodes, homes: Ints, sides: Ints, ceiling: float, leads: Ints, found: Ints) -> float:
    """Each lineage of the traveller that joined one of the sister joins one of the uncle instead, at the same age.

    This is the interchange of Rannala and Yang (2017).
    """
    parents, ratio = genes.parents, 0.0
    for node in range(leads.size):
        leads[node] = sides[homes[node]] if node < homes.size else 0
    for node in genes.postorder[:-1]:
        leads[parents[node]] |= leads[node]
    for node in range(leads.size - 1):
        joint = parents[node]
        if leads[node] == _TRAVELLER and leads[joint] & _SISTER and genes.ages[joint] < ceiling:
            sources = _lineages_at(genes, leads, _SISTER, genes.ages[joint], found)
            targets = _lineages_at(genes, leads, _UNCLE, genes.ages[joint], found)
            if not targets or not sources:
                return -math.inf
            target = found[random_index(rng, targets)]
            for other in range(leads.size):
                if parents[other] == joint and other != node:
                    parents[other] = parents[joint]
            parents[joint] = parents[target]
            parents[target], leads[joint] = joint, _TRAVELLER | _UNCLE
            ratio += log(targets / sources)
    return ratio
