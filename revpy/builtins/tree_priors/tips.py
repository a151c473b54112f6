"""Match a tree's tips to a distribution's taxa, by name and by age."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from revpy.errors import RevError, did_you_mean, listing
from revpy.kernels.types import Vector
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_ages


def taxa_mismatch(tree: Tree, taxa: Sequence[Taxon]) -> str:
    """How the tips differ from the taxa, if they do."""
    known = {name_key(taxon.name) for taxon in taxa}
    extra = [name for name in tree.names if name_key(name) not in known]
    absent = [taxon.name for taxon in taxa if name_key(taxon.name) not in tree.tips_by_key]
    parts = [f"'taxa' lacks {listing(extra)}"] * bool(extra) + [f"the tree lacks {listing(absent)}"] * bool(absent)
    hint = did_you_mean(extra[0], absent) if extra else ""
    return f"the tree's tips are not the distribution's taxa: {', and '.join(parts)}{hint}" if parts else ""


def in_order_of_tips(tree: Tree, taxa: Sequence[Taxon]) -> list[Taxon]:
    by_name = {name_key(taxon.name): taxon for taxon in taxa}
    return [by_name[name_key(name)] for name in tree.names]


def age_ranges(tree: Tree, taxa: Sequence[Taxon], decimals: int | None, loose: bool = False) -> tuple[Vector, Vector]:
    """The least and the greatest age of each tip, to so many decimals. Without them, tips may have any age.

    If `loose`, so may a fossil that was given one age and no range, which a move with bounds of its own can change.
    """
    if decimals is None:
        return np.zeros(0), np.zeros(0)
    slack = 10.0 ** -min(decimals, 12)
    youngest, oldest = np.array([(t.min_age, t.oldest_age) for t in in_order_of_tips(tree, taxa)]).T
    is_free = loose & (youngest == oldest) & (oldest > 0)
    return np.where(is_free, 0.0, youngest - slack), np.where(is_free, np.inf, oldest + slack)


def with_taxa(tree: Tree, taxa: Sequence[Taxon], decimals: int | None = None) -> Tree:
    """The tree, if it has just these taxa as tips and, to so many `decimals`, at ages within their ranges.

    Its tips take over those ranges, which no file of trees has.
    """
    if mismatch := taxa_mismatch(tree, taxa):
        raise RevError(mismatch)
    if tree.ages is None:
        return tree
    for name, age, youngest, oldest in zip(tree.names, tree.ages, *age_ranges(tree, taxa, decimals)):
        if not youngest <= age <= oldest:
            taxon = next(taxon for taxon in taxa if name_key(taxon.name) == name_key(name))
            stated = f"between {taxon.min_age:g} and {taxon.max_age:g}"
            raise RevError(
                f"the tip '{name}' has age {age:g} in the tree, but "
                f"{stated if taxon.min_age < taxon.max_age else format(taxon.age, 'g')} in 'taxa' "
                f"(compared to ageCheckPrecision = {decimals} decimals)"
            )
    tips = zip(tree.taxa, in_order_of_tips(tree, taxa))
    return tree.same_shape(
        taxa=tuple(replace(t, name=own.name, age=own.age) if t.min_age < t.max_age else own for own, t in tips)
    )


def within_ranges(tree: Tree) -> Tree:
    """With each fossil that rounding has left just outside its range on the edge of it."""
    if tree.ages is None:
        return tree
    ages = tree.ages.copy()
    for tip, taxon in enumerate(tree.taxa):
        if taxon.min_age < taxon.max_age and ages[tip] > 0:
            moved = [tip, tree.parents[tip]] if tree.lengths[tip] == 0 else [tip]
            ages[moved] = min(max(ages[tip], taxon.min_age), taxon.max_age)
    return tree if np.array_equal(ages, tree.ages) else with_ages(tree, ages)
