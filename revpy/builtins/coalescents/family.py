"""What the distributions of genealogies have in common."""

import math
from typing import Any

import numpy as np

from revpy.builtins.tree_priors.family import Arguments, TimeTreePrior, ages_of
from revpy.builtins.tree_priors.tips import in_order_of_tips, with_taxa
from revpy.errors import RevError
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import rounding_allowance, with_ages


class Genealogy(TimeTreePrior):
    """It runs backwards from its samples, so no parameter bounds the age of its root."""

    def start(self, given: Arguments) -> Any:
        return math.inf

    def with_checked_tips(self, tree: Tree, given: Arguments) -> Tree:
        """If the taxa have ages, the tips get those.

        A file holds only branch lengths, which are rounded, and from which the youngest tip seems to be at the present.
        """
        tree = with_taxa(tree, given["taxa"])
        taxa = in_order_of_tips(tree, given["taxa"])
        youngest = np.array([min(taxon.min_age, taxon.age) if taxon.max_age else taxon.age for taxon in taxa])
        oldest = np.array([taxon.oldest_age for taxon in taxa])
        if not oldest.any():
            return tree
        ages, slack = ages_of(tree), 10 * rounding_allowance(ages_of(tree)[-1])
        first = int(ages[: len(taxa)].argmin())
        lift = np.clip((youngest - ages[: len(taxa)]).max(), youngest[first], oldest[first])
        ages = ages + (lift if ages[first] == 0 else 0.0)
        tips = np.clip(ages[: len(taxa)], youngest, oldest)
        if (errors := np.abs(tips - ages[: len(taxa)])).max() > slack:
            tip = int(errors.argmax())
            raise RevError(
                f"the tip '{tree.names[tip]}' has age {ages[tip]:g} in the tree, but {tips[tip]:g} in 'taxa'; "
                "give the distribution the tree's own taxa(), or a tree that fits the sampling ages"
            )
        ages[: len(taxa)] = tips
        for node in tree.postorder[:-1]:  # a branch that was rounded to 0 must not become negative
            ages[tree.parents[node]] = max(ages[tree.parents[node]], ages[node])
        return tree if np.array_equal(ages, ages_of(tree)) else with_taxa(with_ages(tree, ages), taxa)
