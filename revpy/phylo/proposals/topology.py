"""Changes of topology."""

import math

from revpy.kernels.maths import exp, log, log_add, random_index
from revpy.kernels.types import Function, Rng, Vector, apply
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import (
    Moving,
    child_to_exchange,
    child_to_take_along,
    current_ages,
    either_child,
    exchange,
    inner_node,
    is_pinned,
    list_subtree,
    regraft,
    sibling,
)


def interchange(tree: Moving, rng: Rng) -> float:
    parent = inner_node(tree, rng)
    row = tree.children[tree.parents[parent]]
    uncle = parent
    while uncle in (parent, NO_NODE):
        uncle = row[random_index(rng, 3)]
    exchange(tree, either_child(tree, rng, parent), uncle)
    return 0.0


def prune_and_regraft(tree: Moving, rng: Rng) -> float:
    parent = inner_node(tree, rng)
    node = either_child(tree, rng, parent)
    count, other = list_subtree(tree, tree.parents.size - 1, node), sibling(tree, node)
    target = parent
    while target in (parent, other):
        target = tree.work[1 + random_index(rng, count - 1)]
    regraft(tree, node, target)
    return 0.0


def _lies_below(tree: Moving, node: int, top: int) -> bool:
    while node not in (top, NO_NODE):
        node = tree.parents[node]
    return node == top


def swap_subtrees(tree: Moving, rng: Rng) -> float:
    a, b = random_index(rng, tree.parents.size - 1), random_index(rng, tree.parents.size - 1)
    if tree.parents[a] == tree.parents[b] or _lies_below(tree, a, b) or _lies_below(tree, b, a):
        return -math.inf
    exchange(tree, a, b)
    return 0.0


def exchange_with_uncle(tree: Moving, rng: Rng, parent: int) -> float:
    uncle = sibling(tree, parent)
    if not tree.times[uncle] < tree.times[parent]:
        return -math.inf
    exchange(tree, child_to_exchange(tree, rng, parent), uncle)
    return 0.0


def timed_interchange(tree: Moving, rng: Rng) -> float:
    ages, parent = current_ages(tree), inner_node(tree, rng)
    if is_pinned(tree, parent):
        return exchange_with_uncle(tree, rng, parent)
    node, uncle, top = either_child(tree, rng, parent), sibling(tree, parent), ages[tree.parents[parent]]
    stays = ages[sibling(tree, node)]
    old_room, new_room = top - max(stays, ages[node]), top - max(stays, ages[uncle])
    if not (old_room > 0 and new_room > 0):
        return -math.inf
    ages[parent] = top - new_room * rng.random()
    exchange(tree, node, uncle)
    return log(new_room / old_room)


def narrow_exchange(tree: Moving, rng: Rng) -> float:
    return exchange_with_uncle(tree, rng, inner_node(tree, rng))


def list_crossings(tree: Moving, parent: int) -> int:
    """Put into `work` the nodes whose branches pass the age of `parent`, and return their number."""
    ages, root, count = tree.times, tree.parents.size - 1, 0
    for node in range(root):
        if ages[node] < ages[parent] and (tree.parents[node] == root or ages[parent] < ages[tree.parents[node]]):
            tree.work[count] = node
            count += 1
    return count


def regraft_at_same_age(tree: Moving, rng: Rng) -> float:
    parent = inner_node(tree, rng)
    count = list_crossings(tree, parent)
    if count == 0:
        return -math.inf
    regraft(tree, child_to_take_along(tree, rng, parent), tree.work[random_index(rng, count)])
    return 0.0


def regraft_by_posterior(tree: Moving, rng: Rng, change: Function, log_weights: Vector) -> float:
    """A Gibbs draw among the other lineages. The ratio makes up for leaving out the present one, of weight 1."""
    parent = inner_node(tree, rng)
    node, count = child_to_take_along(tree, rng, parent), list_crossings(tree, parent)
    other, above, total, chosen = sibling(tree, node), tree.parents[parent], -math.inf, -1
    for place in range(count):
        target = tree.work[place]
        regraft(tree, node, target)
        log_weights[place] = apply(change, 0.0)
        tree.parents[target] = tree.parents[parent]
        tree.parents[parent], tree.parents[other] = above, parent
        total = log_add(total, log_weights[place])
        if total > -math.inf and rng.random() < exp(log_weights[place] - total):
            chosen = place
    if chosen < 0:
        return -math.inf
    total_back = 0.0
    for place in range(count):
        total_back = total_back if place == chosen else log_add(total_back, log_weights[place])
    regraft(tree, node, tree.work[chosen])
    return float(total - total_back - log_weights[chosen])
