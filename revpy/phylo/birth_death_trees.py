"""Simulate whole birth-death trees forwards in time, from the split at the root."""

import math
from collections.abc import Sequence

import numpy as np

from revpy.errors import RevError
from revpy.kernels.maths import random_index
from revpy.kernels.types import Rng
from revpy.phylo.tree import Tree, subtree
from revpy.phylo.tree_edits import Draft, order_as_read, rescaled, taxon_at, without_tips

_MOST_EVENTS = 4_000_000  # over all tries


class _History:
    """Lineages are numbered as they arise. Lineage 0 is the root's, and splits at time 0."""

    def __init__(self) -> None:
        self.children: list[tuple[int, ...]] = [(1, 2), (), ()]
        self.ends = [0.0, math.inf, math.inf]
        self.living = [1, 2]
        self.now = 0.0

    def event(self, rng: Rng, is_birth: bool) -> None:
        place, new = random_index(rng, len(self.living)), len(self.ends)
        lineage, self.living[place] = self.living[place], self.living[-1]
        self.living.pop()
        self.ends[lineage] = self.now
        if is_birth:
            self.children[lineage] = (new, new + 1)
            self.children += [(), ()]
            self.ends += [math.inf, math.inf]
            self.living += [new, new + 1]

    def tree(self) -> Tree:
        """Tips are called t1, t2 and so on, the living first."""
        walk = subtree(self.children, 0)
        tips = sorted((node for node in walk[::-1] if not self.children[node]), key=lambda t: self.ends[t] < math.inf)
        order = tips + [node for node in walk if self.children[node]]
        numbers = {old: new for new, old in enumerate(order)}
        ages = self.now - np.minimum(self.ends, self.now)[order]
        taxa = tuple(taxon_at(f"t{tip + 1}", age) for tip, age in enumerate(ages[: len(tips)].tolist()))
        tree = Tree(taxa, tuple(tuple(numbers[child] for child in self.children[node]) for node in order), ages, ages)
        return tree.same_shape(lengths=np.append(ages[tree.parents[:-1]] - ages[:-1], 0.0))


def _surviving_history(rng: Rng, birth: float, death: float, tips: int | None, time: float | None) -> _History:
    history = _History()
    for _ in range(_MOST_EVENTS):
        history.now += rng.standard_exponential() / (len(history.living) * (birth + death))
        if time is None:
            if len(history.living) == tips:
                return history
        elif history.now >= time:
            history.now = time
            if len(history.living) == (tips or max(2, len(history.living))):
                return history
            history = _History()
            continue
        history.event(rng, rng.random() * (birth + death) < birth)
        if not history.living:
            history = _History()
    raise RevError(f"no such tree arose in {_MOST_EVENTS:,} births and deaths; are b and d in keeping with n and t?")


def _pure_birth_history(rng: Rng, birth: float, tips: int, time: float) -> _History:
    """Given both the age and the tips, the ages of the other splits are independent truncated exponentials."""
    history = _History()
    ages = -np.log1p(rng.random(tips - 2) * math.expm1(-birth * time)) / birth
    for history.now in np.sort(time - ages).tolist():
        history.event(rng, is_birth=True)
    history.now = time
    return history


def birth_death_tree(
    rng: Rng,
    birth: float = 1.0,
    death: float = 0.0,
    tips: int | None = None,
    time: float | None = None,
    height: float | None = None,
    extant_only: bool = False,
    names: Sequence[str] | None = None,
) -> Tree:
    """Grown for a `time`, or until just before the first event among `tips` living lineages, or given both.

    At least two lineages survive. The tree is then stretched to `height`, if that is given.
    """
    if tips is None and time is None:
        raise RevError("say when the tree stops growing: at n living tips, at time t, or both")
    if tips is not None and not 2 <= tips <= _MOST_EVENTS // 2:
        raise RevError(f"a tree needs between 2 and {_MOST_EVENTS // 2:,} tips, not {tips}")
    if not all(0 < x < math.inf for x in (birth, time, height) if x is not None) or not 0 <= death < math.inf:
        raise RevError("the birth rate, the time and the scale must be above 0, and all rates finite")
    if tips and time and not death:
        history = _pure_birth_history(rng, birth, tips, time)
    else:
        history = _surviving_history(rng, birth, death, tips, time)
    tree = history.tree()
    if extant_only:
        tree = without_tips(tree, range(len(history.living), tree.tip_count))
    if names is not None:
        if not len(names) == len(set(names)) == tree.tip_count:
            raise RevError(f"the tree has {tree.tip_count} tips, but there are {len(set(names))} different labels")
        tree = tree.same_shape(taxa=tuple(taxon_at(name, taxon.age) for name, taxon in zip(names, tree.taxa)))
    tree = Draft(tree).finish(order_as_read(tree))
    return tree if height is None else rescaled(tree, height / tree.depths().max())
