"""The density of dnPhyloCTMC, as steps."""

from typing import Any

import numpy as np

from revpy.builtins.markov import splitting
from revpy.builtins.markov.process import FEW_PATTERNS, Process
from revpy.builtins.rates.reversible import is_reversible
from revpy.kernels.operands import Scratch, is_symbolic, size_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.phylo.alignments.absent import without_absent
from revpy.phylo.alignments.actions import logs_by_vectors
from revpy.phylo.alignments.branches import Rates
from revpy.phylo.alignments.centring import can_be_centred, centred
from revpy.phylo.alignments.likelihood import Roots, summed_sites
from revpy.phylo.markov import codings, mixing
from revpy.phylo.markov.digit_pruning import MOST_STATES, logs_by_digits
from revpy.phylo.markov.patterns import Patterns
from revpy.phylo.markov.pruning import Partials, pruner_of_each


def pattern_logs(process: Process, patterns: Patterns) -> tuple[Any, Any]:
    """The probabilities of the kinds of site, and kind x pattern of log likelihoods."""
    if process.cladogenesis is not None:
        return splitting.pattern_logs(process, patterns.codes, patterns.table)
    (weights, kinds), nodes = process.kinds_of_site(), process.tree.node_count
    data = process.walk, *process.observed(patterns.codes, patterns.table)
    prune_each = pruner_of_each(process.states)
    rows = [
        array_step((len(patterns.codes),), prune_each, *data, *kind, Partials.made_by(Scratch, nodes, process.states))
        for kind in kinds
    ]
    return weights, gather(rows)


def _logs_of_few(process: Process, patterns: Patterns) -> tuple[Any, Any]:
    """Like `pattern_logs`, for a fixed tree."""
    if not process.has_one_matrix_a_site:
        return pattern_logs(process, patterns)
    (weights, kinds), data = process.rates_by_kind(), process.observed(patterns.codes, patterns.table)
    logs = logs_by_digits if process.states <= MOST_STATES else logs_by_vectors
    return weights, gather([logs(process.walk, *data, *kind) for kind in kinds])


def _rates(process: Process, speeds: list[Any], kinds: int) -> Rates:
    tree, branches = process.live_tree, process.tree.node_count - 1
    if not process.is_exponential:
        listed = [matrix for matrix, _ in process.kinds_of_site()[1]]
        share = len(listed) // len(process.matrices())  # which may count an invariable kind that is not pruned
        matrices = gather([matrix for kind, matrix in enumerate(listed) if kind % share < len(speeds)])
        sources = np.arange(kinds * branches).reshape(kinds, branches)
        return Rates(tree.lengths, 1.0, np.ones(kinds), matrices, sources, process.states, True)  # type: ignore[arg-type]
    by_branch = process.has_many_matrices and not process.mixes_matrices
    sources = np.arange(kinds)[:, None] // len(speeds) + np.arange(branches) * by_branch
    tiled = array_step((kinds,), mixing.tile, gather(speeds))
    return Rates(tree.lengths, process.branch_rates, tiled, process.q, sources, process.states, False)


def _summed_together(process: Process, patterns: Patterns) -> Any:
    # An invariable site is constant, which needs no pruning, unless it may be observed wrongly.
    is_pruned = process.invariable is not None and process.has_errors
    speeds, (shares, rate_shares) = [*process.speeds(), *[0.0] * is_pruned], process.shares()
    kinds, frequencies = size_of(shares) * len(speeds), gather(process.root_frequencies())
    weights = array_step((kinds,), mixing.kind_weights, shares, rate_shares, process.invariable_share)
    invariable = np.zeros(process.states)
    if process.invariable is not None and not is_pruned:
        invariable = array_step(invariable.shape, mixing.invariable_states, frequencies, shares, process.invariable)
    roots, rates = Roots(weights, frequencies, invariable), _rates(process, speeds, kinds)
    tree = process.live_tree
    if process.root is None and is_reversible(process.q):
        if is_symbolic(tree) and process.has_one_matrix_a_site and not process.has_errors:
            tree, patterns, rates = without_absent(tree, patterns, rates)
        tree = centred(tree) if can_be_centred(tree) else tree
    return summed_sites(tree, patterns, process.with_errors(patterns.table), rates, roots)


def _singletons(process: Process, patterns: Patterns) -> Any:
    if not process.ascertainment.common:
        return np.zeros(patterns.conditioned.size)
    shares = process.ascertainment.singleton_weights(patterns.scored, process.states)
    weights, kinds = process.kinds_of_site()
    model = shares, process.with_errors(patterns.table), weights, *map(gather, zip(*kinds))
    return array_step(patterns.conditioned.shape, codings.singleton_chances, process.walk, patterns.scored, *model)


def _summed_singly(patterns: Patterns, weights: Any, logs: Any) -> Any:
    shape = (1 + len(patterns.codes) - patterns.counts.size,)
    return array_step(shape, mixing.summed_sites, weights, logs, patterns.counts)


def corrections(process: Process, patterns: Patterns, weights: Any, logs: Any) -> Any:
    """For each observed pattern, the log probability that a site with its scored tips is recorded."""
    if not patterns.conditioned.size:
        return np.zeros(patterns.counts.size)
    sums, singletons = _summed_singly(patterns, weights, logs), _singletons(process, patterns)
    return array_step(patterns.counts.shape, codings.log_chances, sums, singletons, patterns.groups)


def log_likelihood(process: Process, patterns: Patterns) -> Any:
    if not patterns.counts.size:
        return 0.0
    if process.cladogenesis is not None:
        sums = _summed_singly(patterns, *pattern_logs(process, patterns))
    elif len(patterns.codes) <= FEW_PATTERNS and not is_symbolic(process.tree):
        sums = _summed_singly(patterns, *_logs_of_few(process, patterns))
    else:
        sums = _summed_together(process, patterns)
    return scalar_step(codings.conditioned_total, sums, _singletons(process, patterns), patterns.conditioned)
