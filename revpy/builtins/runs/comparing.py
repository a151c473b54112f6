"""Whether the likelihoods of several fits can be compared."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from revpy.builtins.registry import procedure
from revpy.engine.optimiser import Optimiser
from revpy.errors import RevError
from revpy.graph.types import is_number, scalar_type
from revpy.language.interpreter import Interpreter
from revpy.phylo.clade import tip_sets
from revpy.phylo.markov.results import MkFit
from revpy.phylo.trait_fits import Reconstruction
from revpy.phylo.tree import Tree

_ROUNDING = 1e-5  # of the largest number, as when one copy was saved with six digits

Numbers = dict[Any, float]


def _agree(a: Numbers, b: Numbers) -> bool:
    allowed = _ROUNDING * max(map(abs, a.values()), default=0)
    return a.keys() == b.keys() and all(abs(a[key] - b[key]) <= allowed for key in a)


def _by_clade(tree: Tree, values: Any) -> Numbers:
    """In a form that does not depend on how the nodes are numbered."""
    places = {key: place for place, key in enumerate(sorted(tree.tips_by_key))}
    found: Numbers = defaultdict(float)
    for tips, value in zip(tip_sets(tree, places, rooted=True), values):
        if not math.isnan(value):
            found[tips] += value
    return found


def _same_tree(a: Tree, b: Tree) -> bool:
    is_same_tips = a.tips_by_key.keys() == b.tips_by_key.keys()
    return is_same_tips and _agree(_by_clade(a, a.lengths[:-1]), _by_clade(b, b.lengths[:-1]))


def _tips_by_state(fit: MkFit) -> set[frozenset[str]]:
    """Models may name and order the states differently, and have some that no tip shows."""
    tips = defaultdict(set)
    for key, code in zip(fit.tree.tips_by_key, fit.likelihood.codes.tolist()):
        for state in fit.data.alphabet.states_of(code):
            tips[state].add(key)
    return set(map(frozenset, tips.values()))


def _clamped_numbers(fit: Optimiser) -> Counter[float] | None:
    """However the models group them into variables. None if some of the data are not numbers."""
    data = [node for node in fit.lowering.states if node.clamped and node not in fit.lowering.model.ignored]
    if not all(is_number(scalar_type(node.type)) for node in data):
        return None
    return Counter(number for node in data for number in np.ravel(node.value).tolist())


def _difference(a: Any, b: Any) -> str:
    """Nothing if there is none, or none that can be told."""
    if isinstance(a, Optimiser) and isinstance(b, Optimiser):
        first, second = _clamped_numbers(a), _clamped_numbers(b)
        return "data" if first and second and first != second else ""
    if not (isinstance(a, MkFit | Reconstruction) and isinstance(b, MkFit | Reconstruction)):
        return ""
    if not _same_tree(a.tree, b.tree):
        return "trees"
    if isinstance(a, Reconstruction) and isinstance(b, Reconstruction):
        return "" if _agree(_by_clade(a.tree, a.observed), _by_clade(b.tree, b.observed)) else "data"
    return "" if isinstance(a, MkFit) and isinstance(b, MkFit) and _tips_by_state(a) == _tips_by_state(b) else "data"


@procedure("checkComparable(fits: Any[])")
def check_comparable(_: Interpreter, fits: list[Any]) -> None:
    """Stop with an error if these maximum-likelihood fits are of different trees or data.

    aicTable() and likelihoodRatioTest() call it. A HillClimber is compared only with others, by its clamped numbers.

    > checkComparable([mk_fit, mk_fit])
    """
    for number, fit in enumerate(fits, 1):
        if isinstance(fit, Optimiser) and fit.with_prior:
            raise RevError(f'fit {number} is the maximum of a posterior; use HillClimber(..., maximize="likelihood")')
        for other, earlier in enumerate(fits[: number - 1], 1):
            if what := _difference(earlier, fit):
                raise RevError(f"fits {other} and {number} are of different {what}, so they cannot be compared")
