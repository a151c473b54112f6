"""The annotations of a summary tree, under the names and in the order that RevBayes gives them."""

from revpy.formats.numbers import decimal
from revpy.phylo.summary_values import Summary
from revpy.phylo.tree import Tree


def annotated(summary: Summary, mass: float, ccp: bool, sampled_ancestors: bool) -> Tree:
    """`mass` is that of the summary's intervals."""
    tree = summary.tree
    of_nodes: dict[int, dict[str, str]] = {}
    of_branches: dict[int, dict[str, str]] = {}
    for node, found in enumerate(summary.nodes):
        of_node, of_branch = of_nodes[node], of_branches[node] = {}, {}
        if tree.children(node):
            of_branch["posterior"] = f"{found.posterior:.6f}"
            if ccp:
                of_node["ccp"] = f"{found.given_parent:.6f}"
        if sampled_ancestors and found.ancestral is not None:
            of_node["sampled_ancestor"] = f"{found.ancestral:.6f}"
        if found.interval:
            holder, what = (of_node, "age") if summary.of_ages else (of_branch, "brlen")
            holder[f"{what}_{round(100 * mass, 6):g}%_HPD"] = _pair(*found.interval)
        for field, (low, median, high) in found.values.items():
            holder = of_branch if field.of_branch else of_node
            if field.key not in holder:  # the sampled trees may be summaries themselves
                holder |= {f"{field.key}_range": _pair(low, high), field.key: decimal(median)}
    return tree.same_shape(node_annotations=of_nodes, branch_annotations=of_branches)


def _pair(low: float, high: float) -> str:
    return f"{{{low:.6g},{high:.6g}}}"
