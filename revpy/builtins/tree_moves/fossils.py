"""Moves that change the ages of fossils, and whether they are sampled ancestors."""

import math
from typing import Any

import numpy as np

from revpy.builtins.moves.declaring import move
from revpy.builtins.tree_moves.reach import COLLAPSE, REDRAW_TIP, SLIDE_TIP
from revpy.builtins.tree_moves.targets import Target, hopeless
from revpy.builtins.tree_moves.times import TREE
from revpy.builtins.tree_priors.family import TimeTreePrior, ages_of
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import is_symbolic
from revpy.phylo.proposals import fossils
from revpy.phylo.taxon import Taxon

_BOUNDS = (
    f"{TREE}, origin: RealPos<node> = NULL, max: RealPos<node> = NULL, min: RealPos<node> = NULL"
    ', tip: String|Taxon = ""'
)


def _is_root_age(target: Target, origin: Node) -> bool:
    """By its value, since a script has many ways to name it."""
    try:
        age = target.context.lowering.member(origin).value
    except RevError:  # it follows a variable outside the model
        return False
    return math.isclose(age, ages_of(target.variable.value)[-1])


def _target(context: MoveContext, tree: Node, origin: Node | None) -> Target:
    """RevBayes requires `origin` under rootAge too, so scripts that give it must run."""
    target = Target(context, tree)
    if origin and target.root_follows and not _is_root_age(target, origin):
        target.warnings.append(
            f"the 'origin' of a fossil move has no effect on {target.variable.describe()}, whose distribution has a "
            "rootAge; leave it out, or to start the process at that origin, give the distribution an originAge"
        )
    return target


def _origin(target: Target, origin: Node | None) -> Any:
    """How old the root may be as a sampled ancestor. One that follows rootAge must be a split."""
    if target.root_follows:
        return 0.0
    return target.limit("origin", origin) if origin else target.arguments["originAge"]


@move(f"{COLLAPSE}({TREE}, origin: RealPos<node> = NULL)")
def collapse_expand(context: MoveContext, tree: Node, origin: Node | None) -> Proposal:
    """Make a fossil tip a sampled ancestor of its sister, or give a sampled ancestor a side branch of its own.

    The new split gets a uniform age up to the node above. Above the root that is `origin`, by default the prior's.
    Under rootAge the root is always a split, and no fossil ever meets that bound.

    > fbd ~ dnFBDP(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=fossil_tree.taxa())
    > moves.append(mvCollapseExpandFossilBranch(fbd, weight=4))
    """
    target = _target(context, tree, origin)
    if not target.reach.ancestors_change:
        return hopeless(target.proposal(fossils.collapse_or_expand, [target.state.times]))
    return target.proposal(
        fossils.collapse_or_expand, [target.state.times], target.reach.fossils, _origin(target, origin)
    )


def _ranges(target: Target, upper: Node | None, lower: Node | None, name: str) -> fossils.Ranges:
    """Of the fossils that have room. A bound of the move's narrows a taxon's range, or stands in for one it lacks."""
    example = target.state.frame.example
    low = target.limit("min", lower) if lower else 0.0
    high = target.limit("max", upper) if upper else math.inf
    if not is_symbolic((low, high)) and low > high:
        name = target.context.move.name
        raise RevError(f"the 'min' of {name}, {low:g}, is above its 'max', {high:g}; without labels, max comes first")
    rows = []
    for tip in [example.tip_named(name)] if name else target.reach.fossils:
        taxon = example.taxa[tip]
        youngest, oldest = taxon.min_age, taxon.oldest_age
        if youngest == oldest:
            youngest, oldest = 0.0 if lower else youngest, math.inf if upper else oldest
        if youngest < oldest and tip not in target.reach.fossils:
            raise target.refusal(f"'{name}' is living; to date it, give it an age above 0 to start from")
        if name and youngest < oldest and not is_symbolic((low, high)) and (low > oldest or high < youngest):
            raise target.refusal(f"the move's bounds lie outside the range of '{name}', {youngest:g} to {oldest:g}")
        if youngest < oldest:
            rows.append((tip, youngest, oldest, ages_of(example)[tip]))
    tips, *columns = np.array(rows).reshape(-1, 4).T.copy()
    return fossils.Ranges(tips.astype(np.int64), columns[0], columns[1], columns[2], low, high)


def _dating(target: Target, origin: Node | None, ranges: fossils.Ranges, step: Tuning | None = None) -> Proposal:
    assert isinstance(target.family, TimeTreePrior)
    if ranges.tips.size and target.family.sampling_events(target.arguments):
        raise target.refusal("no move can put a fossil exactly at a past sampling event ('Phi'); fix the fossils' ages")
    operands = (*(() if step else (0.0,)), ranges, _origin(target, origin) if target.moving.has_ancestors else 0.0)
    proposal = target.proposal(fossils.change_age, [target.state.times], *operands, step=step)
    return proposal if ranges.tips.size else hopeless(proposal)


@move(f"{REDRAW_TIP}({_BOUNDS})")
def tip_time_uniform(
    context: MoveContext, tree: Node, origin: Node | None, upper: Node | None, lower: Node | None, tip: str | Taxon
) -> Proposal:
    """Draw the age of the fossil `tip`, or of any fossil, uniformly within its taxon's range and below its parent.

    A sampled ancestor stays one, between its neighbours on the lineage; at the root, the upper one is `origin`.
    `min` and `max` narrow the range, or give one to a taxon that has a single age.

    > taxa <- [taxon("A"), taxon("B"), taxon("Fossil", min=1, max=2)]
    > fbd ~ dnFBDP(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=taxa)
    > moves.append(mvFossilTipTimeUniform(fbd, tip="Fossil"))
    """
    target = _target(context, tree, origin)
    return _dating(target, origin, _ranges(target, upper, lower, str(tip)))


@move(
    f"{SLIDE_TIP}|mvFossilTimeSlideUniform|mvTipTimeSlideUniform({_BOUNDS}, delta: RealPos = 1.0)",
    target_rate=0.44,
)
def tip_time_slide(
    context: MoveContext,
    tree: Node,
    origin: Node | None,
    upper: Node | None,
    lower: Node | None,
    tip: str | Taxon,
    delta: float,
) -> Proposal:
    """As mvFossilTipTimeUniform, with a uniform step from a window of width delta, which the bounds reflect.

    > taxa <- [taxon("A"), taxon("B"), taxon("Fossil", min=1, max=2)]
    > fbd ~ dnFBDP(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=taxa)
    > moves.append(mvFossilTimeSlideUniform(fbd, weight=4))
    """
    target = _target(context, tree, origin)
    return _dating(target, origin, _ranges(target, upper, lower, str(tip)), Tuning("delta", delta, highest=1e6))
