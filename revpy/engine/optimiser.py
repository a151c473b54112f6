"""The maximum of a model's posterior density or likelihood.

Rounds alternate between the script's own moves, kept only where they climb, and a quasi-Newton search over the
continuous variables. The moves cross plateaus and change what is discrete; the search finishes the climb.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from revpy.engine.analysis import Analysis, independent_runs
from revpy.engine.lowering import realise
from revpy.engine.moves import Block, Move, MoveContext, Proposal
from revpy.engine.replicates import Tempering
from revpy.engine.rounds import Request
from revpy.engine.sampler import Recipe, Sampler
from revpy.engine.surface import Surface, continuous_part
from revpy.engine.team import Team
from revpy.errors import RevError, did_you_mean, listing
from revpy.graph.nodes import Node
from revpy.kernels.operands import is_symbolic
from revpy.kernels.types import Rng

_GREED = 1e12  # as a heat, it leaves a chain only the proposals that climb
_GENERATIONS_PER_ROUND = 100
_MOST_ROUNDS = 50


@dataclass(frozen=True)
class Maximum:
    log_likelihood: float
    log_prior: float
    df: int  # how many continuous numbers were free
    heights: tuple[float, ...]  # where each start ended
    notes: tuple[str, ...]


def _stay() -> float:
    return -math.inf


def _claim_continuous(context: MoveContext) -> Proposal:
    """A move that proposes nothing, but puts every continuous variable into the search."""
    parts = {node: continuous_part(context.lowering, node) for node in context.lowering.states if not node.clamped}
    context.moved += [node for node, part in parts.items() if part]
    if not context.moved:
        raise RevError("the model has no free continuous variable; to search over other kinds, give moves for them")
    return Proposal(_stay, (), Block([part.slot for part in parts.values() if part], joined=False))


class Optimiser(Sampler):
    """It changes the variables that have moves or, without any moves, all that are continuous."""

    def __init__(self, recipe: Recipe, with_prior: bool, rng: Rng, notify: Callable[[str], None]) -> None:
        super().__init__(recipe._replace(moves=recipe.moves or [Move("HillClimber", _claim_continuous)]))
        self._runs = independent_runs(self, rng, 1, (_GREED * with_prior, _GREED), Tempering())
        self.with_prior, self._notify, self._chain = with_prior, notify, self._runs[0].chains[0]
        self.maximum: Maximum | None = None
        densities, offset = self.lowering.densities, self.plan.layout.offset
        self._cells = np.array([offset(density) for density in densities.values()])
        self._of_data = np.array([node.clamped for node in densities])
        if not (with_prior or self._of_data.any()):
            raise RevError("the model has no clamped variable, so it has no likelihood")
        self._counted = self._cells[self._of_data | with_prior]
        written = {slot for built in self.moves for slot in built.proposal.block.slots}
        parts = [(node, continuous_part(self.lowering, node)) for node in self.lowering.states if node in self.moved]
        self._parts = [(node, part) for node, part in parts if part and part.slot in written]

    def _height(self) -> float:
        failed = self._chain.refresh() is not None
        return -math.inf if failed else float(self._chain.memory.arena[self._counted].sum())

    def _surface(self) -> Surface | None:
        """Without the values that a mixture is not using just now."""
        view = self._chain.memory.view
        parts = [(node, part) for node, part in self._parts if all(map(view, part.guards))]
        return Surface(self._chain, parts, self._counted) if parts else None

    def _keeping_gain(self, change: Callable[[], Any]) -> None:
        before, arena = self._height(), self._chain.memory.arena
        saved = arena.copy()
        change()
        if self._height() < before:
            arena[:] = saved

    def _sample(self, generations: int, log: bool) -> None:
        self._chain.refresh()
        Analysis(self._runs, Team(1), self._notify).sample(Request(generations, 10, log, verbose=False))

    def _climb(self, epsilon: float) -> bool:
        """Returns whether it came to rest."""
        generations = _GENERATIONS_PER_ROUND * (len(self.moves) if self.recipe.schedule == "single" else 1)
        for _ in range(_MOST_ROUNDS):
            before = self._height()
            self._keeping_gain(lambda: self._sample(generations, log=False))
            if surface := self._surface():
                self._keeping_gain(surface.ascend)
            if self._height() - before < epsilon:
                return True
        return False

    def _adopt(self) -> None:
        """Give the nodes the chain's values."""
        for node, slots in self.lowering.states.items():
            if is_symbolic(slots):
                node.restore(realise(slots, None, self._chain.memory.view), node not in self.moved)

    def run(self, epsilon: float, starts: int) -> Maximum:
        """Climb from the present values and from draws of the prior, until a round gains less than `epsilon`."""
        arena, heights, best = self._chain.memory.arena, list[float](), (self._chain.memory.arena, False)
        fresh = arena.copy()  # with step sizes that have not shrunk
        for start in range(starts):
            if start:
                self._adopt()
                arena[:] = fresh
                self.start(self._chain, redraw=True)
            rested = self._climb(epsilon)
            heights.append(self._height())
            best = (arena.copy(), rested) if heights[-1] == max(heights) else best
        arena[:], rested = best
        surface = self._surface()
        unsettled = [node.name for node in surface.unsettled(epsilon)] if surface else []
        arena[:] = best[0]
        self._adopt()
        self._sample(0, log=True)
        densities, reached = arena[self._cells], sum(height > max(heights) - 10 * epsilon for height in heights)
        notes = {
            f"the climb had not ended after {_MOST_ROUNDS} rounds; the density may have no maximum": not rested,
            f"{listing(unsettled)} is at a bound, or the data do not determine it": bool(unsettled),
            f"only 1 of {starts} starts reached this height; more starts may find a greater": reached == 1 < starts,
        }
        self.maximum = Maximum(
            float(densities[self._of_data].sum()),
            float(densities[~self._of_data].sum()),
            surface.point.size if surface else 0,
            tuple(heights),
            tuple(note for note, applies in notes.items() if applies),
        )
        return self.maximum

    def node_named(self, name: str) -> Node:
        nodes = {node.name: node for node in self.lowering.model.nodes if node.name}
        if name not in nodes:
            raise RevError(f"the model has no variable '{name}'{did_you_mean(name, nodes)}")
        return nodes[name]
