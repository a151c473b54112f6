"""Choosing one topology to stand for a trace."""

import numpy as np

from revpy.phylo.tree import Tree, subtree
from revpy.phylo.tree_edits import Draft, rerooted, with_tips_numbered
from revpy.phylo.tree_trace import TreeTrace, bits


def most_probable(trace: TreeTrace) -> Tree:
    """The commonest topology; of several, the one sampled first."""
    topology, _ = trace.topology_counts.most_common(1)[0]
    return sampled_topology(trace, topology)


def most_credible(trace: TreeTrace) -> Tree:
    """The sampled topology whose clades have the highest product of frequencies."""

    def credibility(topology: int) -> float:
        counts = trace.clade_counts[trace.samples[trace.first_with_topology[topology]].clades]
        return float(np.log(np.sort(counts) / len(trace.kept)).sum())  # sorted, so that ties are exact

    return sampled_topology(trace, max(trace.topology_counts, key=credibility))


def sampled_topology(trace: TreeTrace, topology: int) -> Tree:
    """The first tree after the burn-in that has it, with its tips numbered as in the trace's first tree."""
    tree = trace.tree(trace.first_with_topology[topology])
    return _oriented(trace, with_tips_numbered(tree.same_shape(labels={}), trace.catalogue.first.tips_by_key))


def consensus(trace: TreeTrace, cutoff: float) -> Tree:
    """The clades with a frequency of at least `cutoff`, commonest first, each unless it conflicts with one before."""
    catalogue = trace.catalogue
    tip_count = catalogue.first.tip_count
    largest = tip_count - 1 if catalogue.rooted else tip_count - 2
    chosen: list[int] = []
    for tips, count in trace.common_clades(cutoff):
        if len(chosen) == largest - 1 or (cutoff == 0.5 and 2 * count == len(trace.kept)):  # half is no majority
            break
        is_majority = 2 * count > len(trace.kept)  # and so fits every other such clade
        if 1 < tips.bit_count() <= largest and (is_majority or all(tips & c in (0, tips, c) for c in chosen)):
            chosen.append(tips)
    draft = Draft(catalogue.first.same_shape(labels={}))
    highest = np.arange(tip_count)  # the largest clade made so far around each tip
    for tips in [*sorted(chosen, key=int.bit_count), catalogue.everything]:
        members = bits(tips)[::-1]
        highest[members] = draft.root = draft.add_node(dict.fromkeys(highest[members].tolist()))
    return _oriented(trace, draft.finish())


def _oriented(trace: TreeTrace, tree: Tree) -> Tree:
    """With children in the order of their Newick text, however the sample was written."""
    draft = Draft(rerooted(tree, trace.outgroup.tips_in(tree), bifurcating=False) if trace.outgroup else tree)
    starts = {tip: (0, taxon.name) for tip, taxon in draft.taxa.items()}  # minus the brackets before the first name
    for node in subtree(draft.children, draft.root):
        if children := draft.children[node]:
            children.sort(key=starts.__getitem__)
            brackets, name = starts[children[0]]
            starts[node] = (brackets - 1, name)
    return draft.finish()
