"""Whether runs sampled the same trees."""

import numpy as np

import revpy.builtins.trees.traces  # noqa: F401 (declares the type)
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.phylo.tree_trace import TreeTrace, pooled


@function("maxdiff(traces: TraceTree[]) -> Probability")
def largest_difference(traces: list[TreeTrace]) -> float:
    """The largest difference between two traces in the frequency of a clade, each after its burn-in.

    > maxdiff([tree_trace, treeTrace([tree, tree], burnin=0)])
    """
    if len(traces) < 2:
        raise RevError("maxdiff() compares two traces or more")
    every, start, frequencies = pooled(traces), 0, []
    for trace in traces:
        clades = np.concatenate([sample.clades for sample in every.samples[start : start + len(trace.kept)]])
        frequencies.append(np.bincount(clades, minlength=len(every.catalogue.clades)) / len(trace.kept))
        start += len(trace.kept)
    return float(np.ptp(frequencies, axis=0).max())
