"""Making, resolving and matching topologies."""

import numpy as np

from revpy.errors import RevError
from revpy.kernels.types import Rng
from revpy.phylo.clade import tip_sets
from revpy.phylo.tree import Tree, subtree
from revpy.phylo.tree_edits import Draft, taxon_at, with_ages

MOST_TIPS = 10_000_000


def regular_tree(tip_count: int, balanced: bool) -> Tree:
    """As balanced as can be, or else a ladder. Numbered as if it had been read."""
    if not 2 <= tip_count <= MOST_TIPS:
        raise RevError(f"a tree needs between 2 and {MOST_TIPS:,} tips")
    child_lists: list[tuple[int, ...]] = [()] * tip_count
    ages = [0.0] * tip_count
    for step in range(tip_count - 1):
        pair = (2 * step, 2 * step + 1) if balanced or not step else (tip_count + step - 1, step + 1)
        child_lists.append(pair)
        ages.append(1 + max(ages[child] for child in pair))
    draft = Draft(Tree((), tuple(child_lists), np.zeros(len(ages))))
    tips = [node for node in subtree(child_lists, draft.root) if node < tip_count]
    draft.taxa = {tip: taxon_at(f"Taxon_{place}") for place, tip in reversed(list(enumerate(tips, 1)))}
    draft.ages = ages
    tree = draft.finish()
    return with_ages(tree, np.asarray(tree.ages))


def resolved(tree: Tree, rng: Rng, resolve_root: bool) -> Tree:
    """Unless `resolve_root`, an unrooted tree keeps three branches at its base, and a rooted one all of them."""
    draft = Draft(tree)
    for node in range(tree.tip_count, tree.node_count):
        children = draft.children[node]
        most = 2 if resolve_root or node != tree.root else len(children) if tree.rooted else 3
        while len(children) > most:
            pair = [children.pop(int(rng.integers(len(children)))) for _ in range(2)]
            children.append(draft.add_node(pair, draft.ages[node] if draft.ages else 0.0))
    draft.rooted |= resolve_root
    return draft.finish()


def matching_nodes(tree: Tree, reference: Tree) -> list[int]:
    """For each node, the node of `reference` that has the same tips below it, or -1."""
    numbers = reference.tips_by_key
    nodes = {tips: node for node, tips in enumerate(tip_sets(reference, numbers, rooted=True))}
    return [nodes.get(tips, -1) for tips in tip_sets(tree, numbers, rooted=True)]


def renumbered_like(tree: Tree, reference: Tree) -> Tree:
    numbers = matching_nodes(tree, reference)
    if sorted(numbers) != list(range(reference.node_count)):
        raise RevError("the two trees must have the same topology and the same root")
    return Draft(tree).finish(np.argsort(numbers).tolist())
