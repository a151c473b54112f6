"""What a script's moves can do to a tree's fossils, and so which trees its chain samples."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from revpy.builtins.tree_priors.constrained import innermost, is_given
from revpy.builtins.tree_priors.family import Arguments, TimeTreePrior, ages_of
from revpy.engine.lowering import Lowering
from revpy.engine.moves import Move
from revpy.errors import listing
from revpy.graph.nodes import Stochastic
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_ages

COLLAPSE, REDRAW_TIP, SLIDE_TIP = (
    "mvCollapseExpandFossilBranch",
    "mvFossilTipTimeUniform",
    "mvFossilTipTimeSlideUniform",
)


class Reach(NamedTuple):
    fossils: list[int]
    uncertain: list[int]  # those that have a range of ages
    has_ancestors: bool = False
    ancestors_change: bool = False
    warnings: tuple[str, ...] = ()


def _moves_on(lowering: Lowering, variable: Stochastic, scripted: Sequence[Move], *names: str) -> list[Move]:
    named = (move for move in scripted if move.name in names and move.weight > 0)
    return [move for move in named if variable in map(lowering.model.copy_of, move.subjects)]


def _left_out(tree: Tree, tips: list[int], moves: Sequence[Move]) -> list[str]:
    """The tips that none of these moves on fossil ages changes. One whose `tip` is empty changes them all."""
    chosen = {name_key(str(given)) for move in moves for given in move.arguments if isinstance(given, str | Taxon)}
    return [] if "" in chosen else [tree.names[tip] for tip in tips if name_key(tree.names[tip]) not in chosen]


def _without_ancestors(variable: Stochastic, tree: Tree) -> Tree:
    """Each gets a side branch, from halfway up to the node above."""
    (family, parameters), ages = innermost(variable.distribution), ages_of(tree).copy()
    assert isinstance(family, TimeTreePrior)
    tips = np.flatnonzero((tree.lengths[: tree.tip_count] == 0) & (ages[: tree.tip_count] > 0))
    above = np.append(ages[tree.parents[:-1]], family.start(family.arguments(parameters)))
    ages[tree.parents[tips]] = (ages[tips] + above[tree.parents[tips]]) / 2
    return with_ages(tree, ages) if tips.size else tree


def reach_of(lowering: Lowering, variable: Stochastic, given: Arguments, scripted: Sequence[Move]) -> Reach:
    """Leaving out the move for sampled ancestors is how scripts ask for trees without any, so those start without.

    A script without any moves gets all kinds.
    """
    state: LiveTree = lowering.states[variable]
    tree, family, name = state.frame.example, innermost(variable.distribution).family, variable.describe()
    fossils = np.flatnonzero(ages_of(tree)[: tree.tip_count]).tolist() if state.frame.timed else []
    uncertain = [tip for tip in fossils if tree.taxa[tip].min_age < tree.taxa[tip].max_age]
    warnings: tuple[str, ...] = ()
    dating = _moves_on(lowering, variable, scripted, REDRAW_TIP, SLIDE_TIP) if uncertain else []
    if scripted and (names := listing(_left_out(tree, uncertain, dating), 3)):
        warnings = (f"no move changes the ages of {names} in {name}, so their ranges are ignored; add {REDRAW_TIP}",)
    if not (fossils and isinstance(family, TimeTreePrior) and family.has_sampled_ancestors(given)):
        return Reach(fossils, uncertain, warnings=warnings)
    if not scripted or _moves_on(lowering, variable, scripted, COLLAPSE):
        return Reach(fossils, uncertain, True, True, warnings)
    if not (holds := is_given(variable) and not tree.lengths[fossils].all()):
        lowering.confining[variable] = partial(_without_ancestors, variable)
    outcome = "it keeps those that it starts with" if holds else "only trees without any are sampled"
    warning = f"no move makes or unmakes sampled ancestors in {name}, so {outcome}; add {COLLAPSE}"
    return Reach(fossils, uncertain, holds, False, (warning, *warnings))
