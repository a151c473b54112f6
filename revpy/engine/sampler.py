"""A model with its moves and monitors, lowered to one plan, from which any number of chains can be made."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from revpy.engine import loop
from revpy.engine.chain import Chain
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor
from revpy.engine.moves import Move, MoveContext, Proposal
from revpy.engine.plan import Plan
from revpy.engine.starting import find_start
from revpy.errors import Position, RevError
from revpy.graph.model import Model
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import Scratch, leaves
from revpy.kernels.types import Rng


class Recipe(NamedTuple):
    model: Model
    moves: Sequence[Move]
    monitors: Sequence[Monitor]
    show: Callable[[Node], str]  # a value, for messages
    schedule: str = "random"
    tries: int = 1000
    choose_more: Callable[[Lowering, Sequence["BuiltMove"]], Sequence[Move]] | None = None  # given the script's own


class BuiltMove(NamedTuple):
    move: Move
    proposal: Proposal
    variables: list[Stochastic]


@contextmanager
def _at(position: Position | None) -> Iterator[None]:
    """Point an error at the line that made the move or monitor, not at mcmc()."""
    try:
        yield
    except RevError as error:
        error.position = error.position or position
        raise


class Sampler:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.lowering = recipe, Lowering(recipe.model.duplicate())
        self._mailbox, self._probes = Scratch(1, dtype="int64"), False
        every = [self._build(move) for move in recipe.moves]
        self.scripted_count = sum(built.move.weight > 0 for built in every)  # the automatic moves follow these
        if recipe.choose_more:
            every += [self._build(move) for move in recipe.choose_more(self.lowering, every)]
        self.moves = [built for built in every if built.move.weight > 0]
        if not self.moves:
            raise RevError("an analysis needs at least one move with a weight above 0")
        self.moved = {variable for built in self.moves for variable in built.variables}
        self.recordings = []
        for monitor in recipe.monitors:
            with _at(monitor.position):
                self.recordings.append(monitor.attach(self.lowering, monitor.variables))
        paths = Counter(os.path.realpath(path) for recording in self.recordings if (path := recording.path("")))
        for shared, count in paths.items():
            if count > 1:
                raise RevError(f"{count} monitors would write to the same file, {shared}")
        self.plan = Plan(self.lowering, [built[:2] for built in self.moves], self.recordings)

    def _build(self, move: Move) -> BuiltMove:
        with _at(move.position):
            context = MoveContext(self.lowering, move, self._mailbox, self.recipe.moves)
            proposal = move.build(context)
            for amend in (*context.amendments, context.taught):
                proposal = amend(proposal)
        self._probes |= context.probes and move.weight > 0
        return BuiltMove(move, proposal, context.moved)

    @property
    def proposals_per_generation(self) -> int:
        if self.recipe.schedule == "sequential":
            return loop.SEQUENTIAL
        return 1 if self.recipe.schedule == "single" else max(1, int(sum(b.move.weight for b in self.moves) + 0.5))

    def chain(self, rng: Rng, heats: Sequence[float] = (1, 1)) -> Chain:
        """It has no state until it is started or restored."""
        chain = Chain(self.plan, rng, heats, self._mailbox if self._probes else None)
        chain.control[loop.PER_GENERATION] = self.proposals_per_generation
        return chain

    def start(self, chain: Chain, redraw: bool) -> Chain:
        find_start(chain, self.lowering, self.moved, redraw, self.recipe.tries, self.recipe.show)
        return chain

    def memory_of(self, built: BuiltMove) -> list[Scratch]:
        """What a move remembers between proposals, such as its step size."""
        found = dict.fromkeys(leaves((built.proposal.operands, built.proposal.lesson)))
        return [s for s in found if isinstance(s, Scratch) and s not in (self._mailbox, built.proposal.block.work)]
