"""Changes of ages and branch lengths."""

from revpy.kernels.maths import exp, log, random_index
from revpy.kernels.types import Rng
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import Moving, current_ages, inner_node, list_subtree, older_child_age


def scale_branch(tree: Moving, rng: Rng, width: float) -> float:
    step = width * (rng.random() - 0.5)
    tree.times[random_index(rng, tree.times.size - 1)] *= exp(step)
    return step


def redraw_age(tree: Moving, rng: Rng) -> float:
    ages, node = current_ages(tree), inner_node(tree, rng)
    lower = older_child_age(tree, node)
    ages[node] = lower + (ages[tree.parents[node]] - lower) * rng.random()
    return 0.0


def scale_subtree(tree: Moving, rng: Rng) -> float:
    ages, top = current_ages(tree), inner_node(tree, rng)
    count, lower = list_subtree(tree, top, NO_NODE), 0.0
    for node in tree.work[:count]:
        if node < tree.tip_count:
            lower = max(lower, ages[node])
    factor = (lower + (ages[tree.parents[top]] - lower) * rng.random()) / ages[top]
    for node in tree.work[:count]:
        if node >= tree.tip_count:
            ages[node] *= factor
    return (count // 2 - 1) * log(factor)
