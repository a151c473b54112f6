"""Changes of topology."""

import math

from revpy.kernels.maths import log, random_index
from revpy.kernels.types import Rng
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import (
    Moving,
    current_ages,
    either_child,
    exchange,
    inner_node,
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


def timed_interchange(tree: Moving, rng: Rng) -> float:
    ages, parent = current_ages(tree), inner_node(tree, rng)
    node, uncle, top = either_child(tree, rng, parent), sibling(tree, parent), ages[tree.parents[parent]]
    stays = ages[sibling(tree, node)]
    old_room, new_room = top - max(stays, ages[node]), top - max(stays, ages[uncle])
    ages[parent] = top - new_room * rng.random()
    exchange(tree, node, uncle)
    return log(new_room) - log(old_room)


def narrow_exchange(tree: Moving, rng: Rng) -> float:
    parent = inner_node(tree, rng)
    uncle = sibling(tree, parent)
    if not tree.times[uncle] < tree.times[parent]:
        return -math.inf
    exchange(tree, either_child(tree, rng, parent), uncle)
    return 0.0


def list_crossings(tree: Moving, parent: int) -> int:
    """Put into `work` the nodes whose branches pass the age of `parent`, and return their number."""
    ages, count = current_ages(tree), 0
    for node in range(ages.size - 1):
        if ages[node] < ages[parent] < ages[tree.parents[node]]:
            tree.work[count] = node
            count += 1
    return count


def regraft_at_same_age(tree: Moving, rng: Rng) -> float:
    parent = inner_node(tree, rng)
    count = list_crossings(tree, parent)
    if count == 0:
        return -math.inf
    regraft(tree, either_child(tree, rng, parent), tree.work[random_index(rng, count)])
    return 0.0
