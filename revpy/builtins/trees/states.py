"""How the states of a discrete character are spread over a tree."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.registry import declare, function
from revpy.builtins.trees.measures import inverse_equal_splits
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import DiscreteData
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Floats, Indices, Tree

Flags = NDArray[np.bool_]
_MOST_TIPS = 20_000  # for a matrix of distances


def _possible_states(tree: Tree, data: DiscreteData) -> Flags:
    """Tips x characters x states."""
    cells = data.included_cells()[rows_for_tips(tree.names, data.names)]
    possible: Flags = (data.alphabet.compatibility() > 0)[cells]
    return possible


def _tips_in_state(tree: Tree, data: DiscreteData, state: int, site: int) -> Indices:
    """Those that are known to have it. States count from 0, and sites from 1."""
    possible = _possible_states(tree, data)
    _, sites, states = possible.shape
    if state >= states or not 1 <= site <= sites:
        raise RevError(f"the data have the sites 1 to {sites}, and the states 0 to {states - 1}")
    return np.flatnonzero(possible[:, site - 1, state] & (possible[:, site - 1].sum(axis=1) == 1))


def _changes(tree: Tree, possible: Flags) -> Iterator[int]:
    """Below each internal node. Hartigan's rule: keep the states that most children can have."""
    sets = dict(enumerate(possible))
    for node in tree.postorder[tree.postorder >= tree.tip_count].tolist():
        votes = np.sum([sets.pop(child) for child in tree.children(node)], axis=0)
        most = votes.max(axis=1, keepdims=True)
        sets[node] = votes == most
        yield int((len(tree.children(node)) - most).sum())


@function(f"Tree.fitchScore(characters: {DISCRETE}) -> Natural")
def fitch_score(tree: Tree, data: DiscreteData) -> int:
    """The fewest changes of state that explain the included characters. An ambiguous cell may be any of its states.

    > tree.fitchScore(dna)
    """
    return sum(_changes(tree, _possible_states(tree, data)))


@function(f"Tree.meanInverseES(characters: {DISCRETE}, stateIndex: Natural) -> RealPos")
def mean_inverse_equal_splits(tree: Tree, data: DiscreteData, state: int) -> float:
    """The mean of getInverseES() over the tips in a state, counted from 0; summed over the characters.

    > tree.meanInverseES(habitat, stateIndex=0)
    """
    rates = np.array(inverse_equal_splits(tree))
    groups = [_tips_in_state(tree, data, state, site + 1) for site in range(len(data.included_characters))]
    return float(sum(rates[tips].mean() for tips in groups if tips.size))


def _distances(tree: Tree) -> Floats:
    """Between tips."""
    if tree.tip_count > _MOST_TIPS:
        raise RevError(f"distances between tips are found for trees of up to {_MOST_TIPS:,} tips")
    depths, shared = tree.depths(), np.zeros((tree.tip_count, tree.tip_count))
    below = {tip: [tip] for tip in range(tree.tip_count)}
    for node in tree.postorder[tree.postorder >= tree.tip_count].tolist():
        below[node] = []
        for tips in map(below.pop, tree.children(node)):
            shared[np.ix_(tips, below[node])] = shared[np.ix_(below[node], tips)] = depths[node]
            below[node] += tips
    distances: Floats = np.add.outer(depths[: tree.tip_count], depths[: tree.tip_count]) - 2 * shared
    np.fill_diagonal(distances, np.nan)
    return distances


def _declare_clustering(name: str, of_each_tip: Callable[..., Floats], doc: str) -> None:
    def clustering(
        interpreter: Interpreter,
        tree: Tree,
        data: DiscreteData,
        state: int,
        site: int,
        standardised: bool,
        by_length: bool,
        draws: int,
    ) -> float:
        tips = _tips_in_state(tree, data, state, site)
        if tips.size < 2 or (standardised and draws < 2):
            raise RevError(f"{name}() needs at least two tips in the state, and two randomizations for a z-score")
        distances = _distances(tree if by_length else tree.same_shape(lengths=np.ones(tree.node_count)))

        def statistic(chosen: Indices) -> float:
            return float(of_each_tip(distances[np.ix_(chosen, chosen)], axis=1).mean())

        if not standardised:
            return statistic(tips)
        null = [statistic(np.sort(interpreter.rng.permutation(tree.tip_count)[: tips.size])) for _ in range(draws)]
        return float((statistic(tips) - np.mean(null)) / np.std(null)) if np.ptp(null) else 0.0

    declare(
        f"Tree.{name}(characters: {DISCRETE}, stateIndex: Natural, site: Natural = 1, zScore: Bool = TRUE, "
        "useBranchLengths: Bool = TRUE, randomizations: Natural = 1000) -> Real",
        clustering,
        doc=f"{doc} among the tips in a state, counted from 0; or its z-score against random sets of tips.\n"
        "The states are those of the character `site`. Without useBranchLengths, each branch counts 1.\n"
        f"> tree.{name}(habitat, stateIndex=0, randomizations=100)",
        pure=False,
        takes_context=True,
    )


_declare_clustering("calculateMPD", np.nanmean, "The mean pairwise distance")
_declare_clustering("calculateMNTD", np.nanmin, "The mean distance to the nearest other tip")
