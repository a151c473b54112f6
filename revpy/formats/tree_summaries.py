"""The annotations of a summary tree, under the names and in the order that RevBayes gives them."""

import numpy as np

from revpy.formats.newick import decimal
from revpy.phylo.summary_values import NodeSummary, Summary
from revpy.phylo.tree import Tree


def annotated(summary: Summary, mass: float, ccp: bool, sampled_ancestors: bool) -> Tree:
    """`mass` is that of the summary's intervals."""
    tree = summary.tree
    of_nodes: dict[int, dict[str, str]] = {}
    of_branches: dict[int, dict[str, str]] = {}
    for node, found in enumerate(summary.nodes):
        of_node, of_branch = of_nodes[node], of_branches[node] = _logged(found, False), _logged(found, True)
        if tree.children(node):
            support = {"posterior": found.posterior} | ({"ccp": found.given_parent} if ccp else {})
            of_branch = of_branches[node] = {key: f"{p:.6f}" for key, p in support.items()} | {
                key: text for key, text in of_branch.items() if key not in support
            }
        if sampled_ancestors and found.ancestral:
            of_node["sampled_ancestor"] = f"{found.ancestral:.6f}"
        if found.interval:
            holder, what = (of_node, "age") if summary.of_ages else (of_branch, "brlen")
            holder[f"{what}_{np.round(100 * mass, 6):g}%_HPD"] = _pair(*found.interval)
    return tree.same_shape(node_annotations=of_nodes, branch_annotations=of_branches)


def _logged(found: NodeSummary, of_branch: bool) -> dict[str, str]:
    annotations = {}
    for field, (low, median, high) in found.values.items():
        if field.of_branch == of_branch:
            annotations[f"{field.key}_range"] = _pair(low, high)
            annotations[field.key] = decimal(median)
    return annotations


def _pair(low: float, high: float) -> str:
    return f"{{{low:.6g},{high:.6g}}}"
