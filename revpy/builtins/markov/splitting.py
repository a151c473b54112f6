"""The steps of a process whose states also change where lineages split."""

from typing import Any

import numpy as np

from revpy.builtins.markov.process import Process
from revpy.errors import RevError
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import IntMatrix, Ints, Matrix, Rng
from revpy.phylo.markov import split_pruning
from revpy.phylo.markov.cladogenesis import splits_on, without_splits
from revpy.phylo.markov.epochs import Timeline, timeline
from revpy.phylo.markov.histories import choose_kinds
from revpy.phylo.markov.split_pruning import Problem


def _kinds(process: Process, codes: IntMatrix, table: Matrix) -> tuple[Any, list[tuple[Problem, Timeline]]]:
    """The probabilities of the kinds of site, and each one's model. An invariable site comes last."""
    tree, (weights, kinds) = process.live_tree, process.rates_by_kind()
    splits, found = splits_on(tree, process.cladogenesis), []
    for kind, (q, times, root) in enumerate(kinds):
        own = without_splits(splits) if kind == len(process.categories()) else splits
        found.append((Problem(tree.postorder, tree.child_table, codes, table, own, root), timeline(q, tree, times)))
    return weights, found


def pattern_logs(process: Process, codes: IntMatrix, table: Matrix) -> tuple[Any, Any]:
    weights, kinds = _kinds(process, codes, table)
    return weights, gather([split_pruning.pattern_logs(*kind) for kind in kinds])


def drawn_states(rng: Rng, process: Process, codes: IntMatrix, table: Matrix, of_sites: Ints) -> Any:
    """For each site a column: the state of each node, the kind of site, and the state in which each branch starts."""
    weights, kinds = _kinds(process, codes, table)
    draws = [split_pruning.drawn_states(rng, *kind, of_sites) for kind in kinds]
    return array_step(draws[0].shape, choose_kinds, rng, weights, gather(draws))


def drawn_tips(rng: Rng, process: Process, sites: int) -> IntMatrix:
    """Tip x site: the states given no data at all.

    They are missing if the rates are too high to compute with. A vague prior may start there, and must not stop a
    script that is about to clamp its data.
    """
    tips = process.tree.tip_count
    unknown = np.zeros((1, tips), np.int64), np.ones((1, process.states))
    drawn = drawn_states(rng, process, *unknown, np.zeros(sites, np.int64))[:tips]
    if np.isnan(drawn).any() and np.isneginf(pattern_logs(process, *unknown)[1]).all():
        raise RevError("characters cannot be simulated, since no state that the root may have can split")
    return np.asarray(np.nan_to_num(drawn, nan=process.alphabet().missing), np.int64)
