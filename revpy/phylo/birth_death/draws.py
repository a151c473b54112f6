"""Exact draws of a birth-death tree, given its taxa. The process must have no bursts."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from revpy.kernels.maths import log, log_add, random_category
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.phylo.birth_death import splits
from revpy.phylo.birth_death.process import Process, in_interval
from revpy.phylo.birth_death.splits import AGE, LOG_D, LOG_E, LOG_KAPPA, LOG_U, RATE
from revpy.phylo.random_trees import ranked_tree
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree

_MOST_WORK = 64_000_000  # intervals x taxa^2, which takes about a second

# Log weights by the number of lineages before (rows) and by the number that the stage takes away (columns).
Stage = Callable[[Ints], Matrix]


def _ages_within(table: Matrix, k: Ints, parts: Vector) -> Vector:
    """The ages at which u has made these parts of its gains in the intervals k."""
    spans, rate = np.diff(table[:, AGE]), table[k, RATE]
    whole = np.array([splits.log_h(*pair) for pair in zip(table[:-1, RATE].tolist(), spans.tolist())])[k]
    with np.errstate(all="ignore"):
        log_h = np.log(parts) - np.logaddexp(-whole, np.log1p(-parts) + table[k, LOG_KAPPA])
        into = np.where(rate > 0, np.logaddexp(0, np.log(rate) + log_h) / rate, np.exp(log_h))
    ages: Vector = table[k, AGE] + into
    return ages.clip(np.nextafter(table[k, AGE], np.inf), np.nextafter(table[k + 1, AGE], 0))


def living_tree(
    rng: Rng, process: Process, taxa: Sequence[Taxon], start: float, from_root: bool, dropped: float = 0
) -> Tree | None:
    """With the oldest splits of a tree that had `dropped` more tips. None if the process can make no split."""
    table, count = splits.profile(process, start), len(taxa) - 1 - from_root
    if not (math.isfinite(table[-1, LOG_U]) and math.isfinite(dropped)):
        return None
    # The highest of many uniform numbers are uniform above the next highest.
    quantiles = rng.uniform(rng.beta(dropped, count + 1) if dropped else 0.0, 1.0, count)
    reached = np.exp(table[:, LOG_U] - table[-1, LOG_U])
    k = (np.searchsorted(reached, quantiles, "right") - 1).clip(0, len(table) - 2)
    ages = _ages_within(table, k, (quantiles - reached[k]) / (reached[k + 1] - reached[k]))
    return ranked_tree(rng, taxa, ages.tolist() + [start] * from_root)


def _with_times(process: Process, ages: Sequence[float]) -> Process:
    """The same process, with intervals that also start at these ages."""
    old = np.ravel(process.times)
    times = np.union1d(old, [age for age in ages if age > 0])
    source = np.append(0, np.searchsorted(old, times, "right"))
    birth, death, sampling, removal = (np.ravel(rate)[source.clip(max=np.size(rate) - 1)] for rate in process[1:5])
    extinctions = np.zeros(times.size)
    extinctions[np.searchsorted(times, old[: np.size(process.mass_extinctions)])] = process.mass_extinctions
    present, none = np.ravel(process.event_sampling)[:1], np.zeros(0)
    return Process(times, birth, death, sampling, removal, present, none, none, extinctions)


def _powers(exponents: Ints, log_base: float) -> Vector:
    return np.where(exponents == 0, 0.0, exponents * log_base if log_base > -math.inf else -math.inf)


class _Counting:
    """Going back in time, the number of lineages is a Markov chain that samples raise and splits lower."""

    def __init__(self, taxa: int) -> None:
        self.factorials = np.append(0.0, np.log(np.arange(1, taxa + 1)).cumsum())
        self.stages: list[tuple[Vector, int, Stage]] = []
        self.weights = np.zeros(1)  # by the number of lineages

    def _falling(self, n: Ints, taken: Ints) -> Matrix:
        return np.where(n >= taken, self.factorials[n.clip(0)] - self.factorials[(n - taken).clip(0)], -np.inf)

    def _advance(self, added: int, stage: Stage) -> None:
        self.stages.append((self.weights, added, stage))
        self.weights = np.logaddexp.reduce(self._terms(self.stages[-1], np.arange(self.weights.size + added)), axis=1)

    @staticmethod
    def _terms(step: tuple[Vector, int, Stage], after: Ints) -> Matrix:
        """For each count after a stage, the weight of each way to reach it."""
        weights, added, stage = step
        before = after[:, None] - added + np.arange(added + 1 if added else weights.size)
        inside = before.clip(0, weights.size - 1)
        return np.where(before == inside, weights[inside] + stage(inside), -np.inf)

    def sample(self, count: int, log_tip: float, log_ancestor: float) -> None:
        """Each of so many samples starts a lineage, or is an ancestor on one that is there."""
        ancestors = np.arange(count + 1)
        ways = self._falling(np.array(count), ancestors) - self.factorials[ancestors]
        ways = ways + _powers(ancestors, log_ancestor) + _powers(count - ancestors, log_tip)
        self._advance(count, lambda before: ways + self._falling(before, ancestors))

    def split(self, log_gain: float) -> None:
        """Each split joins one of k (k - 1) ordered pairs, at an age with this total weight."""
        joins = np.arange(self.weights.size)
        ways = _powers(joins, log_gain) - self.factorials[joins]
        self._advance(0, lambda k: ways + self._falling(k, joins) + self._falling((k - 1).clip(0), joins))

    def draw(self, rng: Rng, lineages: int) -> list[int]:
        """The number of ancestors or splits at each stage, given the lineages at the end."""
        taken = []
        for step in reversed(self.stages):
            terms = self._terms(step, np.array([lineages]))[0]
            taken.append(random_category(rng, np.exp(terms - terms.max())))
            lineages += taken[-1] - step[1]
        return taken[::-1]


def fossil_tree(rng: Rng, process: Process, taxa: Sequence[Taxon], start: float, from_root: bool) -> Tree | None:
    """None if there is no such tree, if there are sampling events in the past, or if it would take too long."""
    by_age: dict[float, list[int]] = defaultdict(list)
    for tip, taxon in enumerate(taxa):
        by_age[taxon.age].append(tip)
    work = (len(by_age) + np.size(process.times)) * len(taxa) ** 2
    if work > _MOST_WORK or max(by_age) >= start or np.any(np.ravel(process.event_sampling)[1:]):
        return None
    process = _with_times(process, list(by_age))
    table, counting = splits.profile(process, start), _Counting(len(taxa))
    stages: list[list[int] | int] = []  # the tips that are sampled, or the interval in which lineages split
    for k in range(len(table) - 1):
        age, removal = table[k, AGE], in_interval(process.removal, k)
        if not table[k, LOG_D] > -math.inf:
            return None
        if tips := by_age.pop(age, None):
            log_tip = log_add(log(removal), log(1 - removal) + table[k, LOG_E]) - table[k, LOG_D] if age else 0.0
            counting.sample(len(tips), log_tip, log(1 - removal))
            stages.append(tips)
        if table[k + 1, AGE] > age:
            counting.split(splits.log_gain(table, k, table[k + 1, AGE] - age))
            stages.append(k)
    if not math.isfinite(counting.weights[1 + from_root]):
        return None
    ancestors, intervals = set(), []
    for stage, count in zip(stages, counting.draw(rng, 1 + from_root)):
        if isinstance(stage, int):
            intervals += [stage] * count
        else:
            ancestors.update(rng.permutation(stage)[:count].tolist())
    ages = _ages_within(table, np.array(intervals, np.int64), rng.random(len(intervals)))
    return ranked_tree(rng, taxa, ages.tolist() + [start] * from_root, True, ancestors)
