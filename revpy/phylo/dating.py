"""Ages for a topology that lie within bounds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.types import Rng
from revpy.phylo.clade import common_ancestor
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import at_age, with_ages

_ROUNDING = 1e-14  # of a bound that was found by trying ages


class Calibration(NamedTuple):
    """Bounds on the age of the common ancestor of some tips, or with `stem` on that of its parent."""

    tips: Sequence[int]
    lower: float
    upper: float
    source: str  # for messages
    what: str  # the node, for messages
    stem: bool = False


def _placed(rng: Rng, taxon: Taxon, tip: int, calibrations: Sequence[Calibration]) -> Taxon:
    """A fossil whose age the bounds exclude goes to the young end of what they leave of its range."""
    if not taxon.age or taxon.min_age == taxon.max_age:
        return taxon
    lower = max([taxon.min_age, *(own.lower for own in calibrations if list(own.tips) == [tip] and not own.stem)])
    upper = min([taxon.max_age, *(own.upper for own in calibrations if tip in own.tips)])
    if lower >= upper or lower * (1 - _ROUNDING) <= taxon.age <= upper * (1 + _ROUNDING):
        return taxon
    return at_age(taxon, rng.uniform(lower, min(upper, 1.1 * lower or upper)))


def within_bounds(rng: Rng, tree: Tree, calibrations: Sequence[Calibration], root_age: float) -> Tree:
    """The root keeps its age if it can. Raises a RevError that names two bounds if they clash in this topology."""
    tree = tree.same_shape(taxa=tuple(_placed(rng, taxon, tip, calibrations) for tip, taxon in enumerate(tree.taxa)))
    floors = [(taxon.age, f"'{taxon.name}' has age {taxon.age:g}") for taxon in tree.taxa]
    floors += [(0.0, "no age is below 0")] * (tree.node_count - tree.tip_count)
    ceilings = [(math.inf, "")] * tree.node_count
    for own in calibrations:
        node = common_ancestor(tree, own.tips)
        node = int(tree.parents[node]) if own.stem and node != tree.root else node
        if node >= tree.tip_count:
            floors[node] = max(floors[node], (own.lower, f"{own.source} puts {own.what} at {own.lower:.6g} or older"))
        ceilings[node] = min(ceilings[node], (own.upper, f"{own.source} puts {own.what} at {own.upper:.6g} or younger"))
    levels, inner = [0] * tree.node_count, [node for node in tree.postorder.tolist() if node >= tree.tip_count]
    for node in inner:
        floors[node] = max(floors[node], *(floors[child] for child in tree.children(node)))
        levels[node] = 1 + max(levels[child] for child in tree.children(node))
        (floor, older), (ceiling, younger) = floors[node], ceilings[node]
        # A fixed root has equal bounds, which leave room unless a node below it is as old.
        if floor > ceiling or any(floors[child][0] >= ceiling for child in tree.children(node)):
            raise RevError(f"{older}, but {younger}")
    ages = np.array([floor for floor, _ in floors])
    floor, ceiling = ages[-1], ceilings[-1][0]
    ages[-1] = root_age if floor < root_age < ceiling else rng.uniform(floor, min(ceiling, 1.5 * floor or root_age))
    for node in inner[-2::-1]:
        # The highest of so many uniform numbers leaves room for the nodes below.
        room = min(ages[tree.parents[node]], ceilings[node][0]) - ages[node]
        ages[node] += room * rng.random() ** (1 / levels[node])
    return with_ages(tree, ages)
