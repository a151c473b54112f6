"""Random trees of given taxa. Nothing here recurses."""

import itertools
from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np

from revpy.errors import RevError
from revpy.kernels.maths import random_index
from revpy.kernels.types import Rng
from revpy.phylo.constraints import Constraints, Group, members
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Floats, Tree, subtree
from revpy.phylo.tree_edits import Draft, rerooted, with_ages

_TRIES = 1000


def assembled(taxa: Sequence[Taxon], children: list[list[int]], root: int, ages: Floats | None = None) -> Tree:
    """Tips keep their numbers, and branches have length 1 unless there are ages."""
    draft = Draft(Tree(tuple(taxa), tuple(map(tuple, children)), np.ones(len(children)), ages))
    draft.root, draft.lengths[root] = root, 0.0
    tree = draft.finish()
    return tree if tree.ages is None else with_ages(tree, tree.ages)


def take(rng: Rng, lineages: list[int]) -> int:
    place = random_index(rng, len(lineages))
    lineages[place], lineages[-1] = lineages[-1], lineages[place]
    return lineages.pop()


def ranked_tree(
    rng: Rng, taxa: Sequence[Taxon], split_ages: Iterable[float], fossils: bool = False, ancestors: Container[int] = ()
) -> Tree:
    """Lineages joined in random pairs at these ages, so that all labelled histories are equally likely.

    Tips are living, or with `fossils` at their taxa's ages. Those among the `ancestors` lie on random lineages.
    """
    ages = [taxon.age if fossils else 0.0 for taxon in taxa]
    children: list[list[int]] = [[] for _ in taxa]
    lineages: list[int] = []
    events = sorted([*((age, tip) for tip, age in enumerate(ages)), *((age, len(taxa)) for age in split_ages)])
    for age, happenings in itertools.groupby(events, lambda event: event[0]):
        tips = [tip for _, tip in happenings]
        # Ancestors of one age lie on different lineages, all of which come from younger tips.
        pairs = [[take(rng, lineages), tip] for tip in tips if tip in ancestors]
        lineages += range(len(children), len(children) + len(pairs))
        children += pairs
        for tip in tips:
            if tip == len(taxa):
                children.append([take(rng, lineages), take(rng, lineages)])
                lineages.append(len(children) - 1)
            elif tip not in ancestors:
                lineages.append(tip)
        ages += [age] * (len(children) - len(ages))
    return assembled(taxa, children, lineages[0], np.array(ages))


def _resolve(rng: Rng, children: list[list[int]], top: int, parts: list[int]) -> None:
    """Hang two or more parts below `top` in a uniformly drawn rooted topology, by adding each on a random branch."""
    holder = [parts[0]]
    branches = [(holder, 0)]  # each as a list of children and a place in it
    for part in parts[1:]:
        siblings, place = branches[random_index(rng, len(branches))]
        children.append([siblings[place], part])
        siblings[place] = len(children) - 1
        branches += [(children[-1], 0), (children[-1], 1)]
    children[top], children[holder[0]] = children[holder[0]], []


def _blocks(groups: list[Group]) -> list[tuple[int, list[Group]]]:
    """Overlapping groups joined into blocks of tips, each with its groups."""
    blocks: list[tuple[int, list[Group]]] = []
    for group in groups:
        touched = [block for block in blocks if block[0] & group.tips]
        blocks = [block for block in blocks if not block[0] & group.tips]
        tips, inside = group.tips, touched[0][1] if touched else []
        for index, (other_tips, others) in enumerate(touched):
            tips |= other_tips
            inside += others if index else []
        inside.append(group)
        blocks.append((tips, inside))
    return blocks


def _around(rng: Rng, constraints: Constraints, groups: list[Group]) -> Tree | None:
    """A topology that has these groups, if there is one, by the BUILD algorithm of Aho et al. (1981)."""
    count, tips = len(constraints.taxa), constraints.everything
    children: list[list[int]] = [[] for _ in range(count + 1)]
    root = count
    if not constraints.rooted:
        # An unrooted tree is a rooted tree of the other tips, seen from one that all groups have a view on.
        scopes = [group.scope for group in groups]
        first = max(range(count), key=lambda tip: sum(scope >> tip & 1 for scope in set(scopes)))
        groups = [g._replace(tips=g.tips ^ g.scope) if g.tips >> first & 1 else g for g in groups]
        tips ^= 1 << first
    waiting = [(root, tips, sorted(groups, key=lambda group: -group.tips.bit_count()))]
    while waiting:
        top, tips, groups = waiting.pop()
        blocks = _blocks([g for g in groups if tips & g.scope & ~g.tips and g.tips.bit_count() > 1])
        parts = list(members(tips - sum(block for block, _ in blocks)))
        for block, inside in blocks:
            if block == tips:
                return None
            parts.append(len(children))
            waiting.append((len(children), block, inside))
            children.append([])
        _resolve(rng, children, top, parts)
    if not constraints.rooted:
        children[root].append(first)
    return assembled(constraints.taxa, children, root).same_shape(rooted=constraints.rooted)


def constrained_topology(rng: Rng, constraints: Constraints, accept: Callable[[Tree], bool] | None = None) -> Tree:
    """With branches of length 1. It is uniform among those allowed if every demand is one clade of all the taxa."""
    is_certain = all(len(demand) == 1 for demand in constraints.demands)
    for _ in range(max(20, _TRIES * 20 // max(20, len(constraints.taxa)))):
        tree = _around(rng, constraints, constraints.chosen(rng))
        if tree is None and is_certain:
            break
        if tree and not constraints.broken(tree) and (accept is None or accept(tree)):
            return tree
    raise constraints.conflict()


def hung_from(tree: Tree, outgroup: list[int]) -> Tree:
    """An unrooted tree with the outgroup as a child of its top node."""
    return tree if tree.rooted or not outgroup else rerooted(tree, outgroup, bifurcating=False)


def with_random_ages(rng: Rng, tree: Tree, root_age: float, crown_ages: dict[int, float]) -> Tree:
    """Tips lie at their taxa's ages, the nodes in `crown_ages` at theirs, and the others anywhere between.

    A root that is too young for what lies below it is made older.
    """
    floors = [taxon.age for taxon in tree.taxa] + [0.0] * (tree.node_count - tree.tip_count)
    levels = [0] * tree.node_count
    inner = [node for node in subtree(tree.child_lists, tree.root) if node >= tree.tip_count]
    for node in inner:
        below = tree.children(node)
        floors[node], levels[node] = max(floors[child] for child in below), 1 + max(levels[child] for child in below)
        if node in crown_ages:
            if crown_ages[node] <= floors[node]:
                raise RevError(
                    f"a clade's age is {crown_ages[node]:g}, but a taxon or clade in it has age {floors[node]:g}"
                )
            floors[node] = crown_ages[node]
    ages = np.array(floors)
    ages[-1] = root_age if root_age > ages[-1] else 1.1 * ages[-1] or 1.0
    for node in inner[-2::-1]:
        if node not in crown_ages:
            # The highest of so many uniform numbers leaves room for the nodes below.
            ages[node] += (ages[tree.parents[node]] - ages[node]) * rng.random() ** (1 / levels[node])
    return with_ages(tree, ages)


def centred(tree: Tree) -> Tree:
    """An unrooted tree hung from its middle, which makes the paths that a likelihood recomputes about half as long."""
    sizes = np.ones(tree.node_count, np.int64)
    for node in tree.postorder[:-1].tolist():
        sizes[tree.parents[node]] += sizes[node]
    draft = Draft(tree)
    draft.hang_from([node for node in tree.postorder[::-1].tolist() if 2 * sizes[node] > tree.node_count])
    return draft.finish()
