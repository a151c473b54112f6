"""Simulate the process forwards, event by event, and keep the tree that its samples span."""

import itertools
import math
import random
from operator import mul
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.types import Rng
from revpy.phylo.sse.histories import Stays
from revpy.phylo.sse.process import BIRTH, COLUMNS, DEATH, EVEN, FOSSIL, ROOT, SAMPLING, Process
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import Draft, order_as_read, taxon_at

_DIES, _FOSSILISES = (), (-1,)  # other outcomes are a new state, or two daughters' states
_MOST_EVENTS = 1_000_000  # over all tries, besides those that the wanted number of tips explains
_EVENTS_PER_TIP = 100
_LEEWAY = 10  # a try is given up when it has so many times the lineages that could end up as allowed tips


class Wanted(NamedTuple):
    """If `exact_tips` is given, the process runs until it has them, and `age` is the longest that it may take."""

    age: float
    from_origin: bool
    least_tips: int
    most_tips: int
    exact_tips: int | None
    complete: bool  # keep the lineages that were not sampled


class _Try:
    """Every stretch of a lineage between two events. A stretch comes after its parent."""

    def __init__(self, states: int) -> None:
        self.parents: list[int] = []
        self.states: list[int] = []
        self.starts: list[float] = []
        self.ends: dict[int, float] = {}
        self.fossils: list[int] = []
        self.extinct: list[int] = []
        self.alive: list[list[int]] = [[] for _ in range(states)]

    def add(self, parent: int, state: int, time: float) -> int:
        self.parents.append(parent)
        self.states.append(state)
        self.starts.append(time)
        return len(self.parents) - 1

    def happen(self, stretch: int, outcome: tuple[int, ...], time: float) -> None:
        self.ends[stretch] = time
        if outcome == _DIES:
            self.extinct.append(stretch)
        elif outcome == _FOSSILISES:
            outcome = (self.states[stretch],)
            self.fossils.append(self.add(stretch, outcome[0], time))
            self.ends[self.fossils[-1]] = time
        for state in outcome:
            self.alive[state].append(self.add(stretch, state, time))

    def spans_root(self, samples: list[int]) -> bool:
        sides = [0, 1, 2]
        for parent in self.parents[3:]:
            sides.append(sides[parent])
        return len({sides[sample] for sample in samples}) == 2


def _outcomes(p: Process, state: int) -> dict[tuple[int, ...], float]:
    rates = {_DIES: p.rates[DEATH, state], _FOSSILISES: p.rates[FOSSIL, state], (state, state): p.rates[BIRTH, state]}
    shifts = p.shift_rate * (p.shifts[EVEN, state] + p.shifts[COLUMNS:, state])
    rates |= {(other,): rate for other, rate in enumerate(shifts) if other != state}
    rates |= {(j, k): rate for (i, j, k), rate in zip(p.events.tolist(), p.event_rates) if i == state}
    return {outcome: float(rate) for outcome, rate in rates.items() if rate > 0}


class _Simulator:
    def __init__(self, rng: Rng, p: Process, wanted: Wanted) -> None:
        self.rng, self.wanted = rng, wanted
        self.random = random.Random(int(rng.integers(2**63)))  # far quicker than NumPy for one number at a time
        self.sampling: list[float] = p.rates[SAMPLING, : p.states].tolist()
        by_state = [_outcomes(p, state) for state in range(p.states)]
        self.outcomes = [(list(rates), list(itertools.accumulate(rates.values()))) for rates in by_state]
        self.totals = [sum(rates.values(), 0.0) for rates in by_state]
        self.first_events: dict[tuple[int, tuple[int, ...]], float]
        if wanted.from_origin:
            self.first_events = {(i, (i,)): p.rates[ROOT, i] for i in range(p.states)}
        else:
            events = ((i, outcome, rate) for i, rates in enumerate(by_state) for outcome, rate in rates.items())
            self.first_events = {(i, pair): p.rates[ROOT, i] * rate for i, pair, rate in events if len(pair) == 2}
        tips = wanted.exact_tips or wanted.most_tips
        self.most_alive = 100 + _LEEWAY * tips / min(filter(None, self.sampling), default=1.0)
        self.events_left = _MOST_EVENTS + _EVENTS_PER_TIP * tips

    def grow(self) -> tuple[_Try, float] | None:
        """One run and the time at which it stopped, unless it was given up."""
        run, time, draw, goal = _Try(len(self.totals)), 0.0, self.random, self.wanted.exact_tips
        state, outcome = draw.choices(list(self.first_events), list(self.first_events.values()))[0]
        run.happen(run.add(-1, state, time), outcome, time)
        while True:
            self.events_left -= 1
            counts = list(map(len, run.alive))
            weights = list(itertools.accumulate(map(mul, counts, self.totals)))
            time += draw.expovariate(weights[-1]) if weights[-1] > 0 else math.inf
            if goal and sum(map(mul, counts, self.sampling)) >= goal and time < self.wanted.age:
                return run, time
            if time >= self.wanted.age:
                return None if goal else (run, self.wanted.age)
            if self.events_left < 0 or sum(counts) > self.most_alive:
                return None
            state = draw.choices(range(len(counts)), cum_weights=weights)[0]
            alive, place = run.alive[state], draw.randrange(counts[state])
            alive[place], alive[-1] = alive[-1], alive[place]
            outcomes, cumulative = self.outcomes[state]
            run.happen(alive.pop(), draw.choices(outcomes, cum_weights=cumulative)[0], time)

    def sample(self, run: _Try, alive: list[int]) -> list[int]:
        chances = [self.sampling[run.states[stretch]] for stretch in alive]
        if self.wanted.exact_tips:
            weights = np.array(chances) / sum(chances)
            return sorted(self.rng.choice(alive, self.wanted.exact_tips, replace=False, p=weights).tolist())
        return [stretch for stretch, chance in zip(alive, chances) if self.random.random() < chance]


def simulate(rng: Rng, p: Process, wanted: Wanted) -> tuple[Tree, Stays]:
    """A tree of two tips or more, with its true history. From a root, both daughters leave samples."""
    simulator, too_large, tries = _Simulator(rng, p, wanted), 0, 0
    if not 0 < sum(simulator.first_events.values()) < math.inf or not sum(simulator.totals) < math.inf:
        raise RevError("no tree can be simulated: the rates must be finite, and the root must be able to speciate")
    while simulator.events_left > 0:
        tries += 1
        if (grown := simulator.grow()) is None:
            too_large += 1
            continue
        run, end = grown
        alive = sorted(itertools.chain(*run.alive))
        living = simulator.sample(run, alive)
        too_large += len(living) > wanted.most_tips
        samples = living + run.fossils
        fits = wanted.exact_tips or wanted.least_tips <= len(living) <= wanted.most_tips
        if fits and len(samples) > 1 and (wanted.from_origin or run.spans_root(samples)):
            kept = alive + run.fossils + run.extinct if wanted.complete else samples
            return _spanned(run, kept, end)
    if wanted.exact_tips:
        raise RevError(f"none of {tries} simulated trees reached {wanted.exact_tips} tips within maxTime")
    raise RevError(
        f"none of {tries} simulated trees was acceptable: {too_large} had more than maxNumLineages = "
        f"{wanted.most_tips} living tips, and the others died out or had fewer than minNumLineages = "
        f"{wanted.least_tips}; change these limits or the rates"
    )


def _spanned(run: _Try, tips: list[int], end: float) -> tuple[Tree, Stays]:
    ages = [end - run.ends.get(tip, end) for tip in tips]
    taxa = tuple(taxon_at(f"{'ex' if age else 'sp'}{number}", age) for number, age in enumerate(ages, 1))
    children: list[tuple[int, ...]] = [()] * len(tips)
    stays: Stays = [[] for _ in tips]  # youngest first, until the end
    below = {tip: [node] for node, tip in enumerate(tips)}
    for stretch in range(len(run.parents) - 1, -1, -1):
        if not (nodes := below.pop(stretch, None)):
            continue
        node, state, finish = nodes[0], run.states[stretch], run.ends.get(stretch, end)
        if len(nodes) == 2:
            node = len(children)
            children.append(tuple(nodes))
            ages.append(end - finish)
            stays.append([])
        duration = finish - run.starts[stretch]
        if stays[node] and stays[node][-1][0] == state:
            duration += stays[node].pop()[1]
        stays[node].append((state, duration))
        below.setdefault(run.parents[stretch], []).append(node)
    lengths = np.full(len(ages), end) - ages
    for parent, pair in enumerate(children):
        for child in pair:
            lengths[child] = ages[parent] - ages[child]
    tree = Tree(taxa, tuple(children), lengths, np.array(ages))
    order = order_as_read(tree)
    return Draft(tree).finish(order), [stays[node][::-1] for node in order]
