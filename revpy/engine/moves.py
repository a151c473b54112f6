"""What a move is to the engine. Moves only propose: acceptance and tuning are the loop's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from revpy.engine import learning, loop
from revpy.engine.lowering import Deferred, Lowering
from revpy.errors import Position, RevError, listing
from revpy.graph.distribution import Distribution, Movable
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic
from revpy.kernels.operands import Bound, Scratch, Slot
from revpy.kernels.steps import gather, scalar_step
from revpy.kernels.types import Kernel, Vector

ALWAYS_ACCEPT = math.inf  # the log Hastings ratio of a Gibbs or slice move


class Tuning:
    """A move's step size. Pass `cell` for a float parameter of its kernel."""

    def __init__(
        self,
        name: str,
        initial: float,
        direction: int = 1,
        lowest: float = 1e-12,
        highest: float = 1e12,
        count: int = 1,
    ):
        """`direction` is -1 for a concentration, which makes steps smaller as it grows, and 0 if the kernel tunes.

        A move that learns may have a `count` of sizes.
        """
        if not 0 < initial < math.inf:
            raise RevError(f"the tuning parameter '{name}' must be above 0, not {initial:g}")
        self.name, self.direction, self.cell = name, direction, Scratch(count, initial)
        self.lowest, self.highest = min(lowest, initial), max(highest, initial)


class Block:
    """All that a move writes. Pass `operand` to its kernel: the one slot, or a vector of them end to end."""

    def __init__(self, slots: Sequence[Slot], guards: Sequence[Slot] = (), joined: bool = True) -> None:
        """Unless `joined`, there is no operand, and the kernel takes the slots one by one."""
        if len(set(slots)) < len(slots):
            raise RevError("a move was given the same variable twice")
        self.slots, self.guards = list(slots), list(guards)
        self.work = Scratch(sum(slot.size for slot in slots)) if joined and len(slots) != 1 else None
        self.operand: Any = self.work or slots[0]


class Elements(NamedTuple):
    """The numbers of several variables, end to end, as a kernel's parameter.

    The kernel must leave alone those whose sign is 0, as it is for a mixture that sits at its constant.
    """

    values: Vector
    signs: Vector
    free: int  # how many signs are not 0; at least one


def _sign_while_free(sign: float, guard: float) -> float:
    return sign if guard else 0.0


def _count_free(signs: Vector) -> float:
    count = 0.0
    for sign in signs:
        count += sign != 0
    return count


class Proposal(NamedTuple):
    """`kernel(*operands)` changes the block, and returns the log Hastings ratio, or -inf to give up."""

    kernel: Kernel
    operands: tuple[Any, ...]
    block: Block
    tuning: Tuning | None = None
    cancels: Slot | None = None  # the log density, computed by the model, of what the kernel drew
    keeps_sign: bool = False  # of variables that could have the other
    lesson: Bound | None = None  # called after each proposal; its first operand is the move's notes
    written: Scratch | None = None  # of a large block: the kernel lists here how many slots it changes, then which
    blind_spots: tuple[str, ...] = ()  # warnings about values that neither this move nor the script's others reach
    frees: Sequence[Slot] | None = None  # the slots that it takes to any value, if not all those of its block


class MoveContext:
    """What a move may ask about the model while it is built. It passes the workspace nodes that it holds."""

    def __init__(self, lowering: Lowering, move: "Move", mailbox: Scratch, scripted: Sequence["Move"] = ()) -> None:
        """`scripted` are all the moves that the script gave the analysis."""
        self.lowering, self.move, self._mailbox, self.scripted = lowering, move, mailbox, scripted
        self.amendments: list[Callable[[Proposal], Proposal]] = []  # that its variables ask of the finished proposal
        self.moved: list[Stochastic] = []
        self.probes = False

    def variables(self, original: Node) -> list[Stochastic]:
        """The model's stochastic node, or those in a vector of them."""
        found, pending = [], [self.lowering.member(original)]
        while pending:
            node = pending.pop()
            if isinstance(node, Stochastic):
                found.append(self._free(node))
            elif isinstance(node, Collection):
                pending += reversed(node.complete())
            elif isinstance(node, Deterministic) and node.operation.name in ("", "v", "[...]"):
                pending += reversed(node.parents)
            else:
                where = f"; it was last defined at {node.position}" * bool(node.name and node.position)
                raise RevError(
                    f"{self.move.name} can only change variables made with ~, and {node.describe()} is not{where}"
                )
        self.moved += found
        return found

    def _free(self, node: Stochastic) -> Stochastic:
        if not node.can_move:
            where = f" at {node.clamped_at}" if node.clamped_at else ""
            raise RevError(
                f"{self.move.name} cannot change {node.describe()}: it was clamped{where}, and an observed value "
                "cannot move; remove the move, or use setValue() if the value is only a start"
            )
        return node

    def state(self, variable: Stochastic) -> Any:
        return self.lowering.states[variable]

    def distribution(self, variable: Stochastic) -> Distribution:
        """With operands for parameters."""
        distribution = self.lowering.operand(variable.parents[0])
        if isinstance(distribution, Deferred):
            raise RevError(f"{self.move.name} cannot use the distribution of {variable.describe()}, which is not fixed")
        assert isinstance(distribution, Distribution)
        return distribution

    def movable(self, variable: Stochastic) -> Movable:
        distribution = self.lowering.operand(variable.parents[0])
        found = (variable.distribution if isinstance(distribution, Deferred) else distribution).movable(
            self.state(variable)
        )
        if not isinstance(found.slot, Slot):
            name = variable.distribution.family.name
            raise RevError(f"{self.move.name} cannot change {variable.describe()}, which is drawn from {name}")
        return found

    def block(self, variables: Sequence[Stochastic]) -> Block:
        return self._joined([self.movable(variable) for variable in variables])

    def _joined(self, parts: Sequence[Movable]) -> Block:
        if not parts:
            raise RevError(f"{self.move.name} has no variables to change; add them with addVariable()")
        return Block([part.slot for part in parts], [guard for part in parts for guard in part.guards])

    def elements(self, variables: Sequence[Stochastic], signs: Sequence[float] = ()) -> tuple[Block, Elements]:
        """A block that runs while any of its numbers is free. Each number has a sign, which is 1 unless given."""
        return self.elements_of([self.movable(variable) for variable in variables], signs)

    def elements_of(self, parts: Sequence[Movable], signs: Sequence[float]) -> tuple[Block, Elements]:
        slots = self._joined(parts).slots
        guards = [part.guards for part in parts for _ in range(part.slot.size)]
        guarded: list[Any] = list(signs) or [1.0] * len(guards)
        for index, own in enumerate(guards):
            for guard in own:
                guarded[index] = scalar_step(_sign_while_free, guarded[index], guard)
        row = gather(guarded)
        free = scalar_step(_count_free, row)
        block = Block(slots, [free] if isinstance(free, Slot) else [])
        return block, Elements(block.operand, row, free)

    def operand(self, original: Node) -> Any:
        """The value of any node, for the kernel to read."""
        return self.lowering.operand(self.lowering.member(original))

    @cached_property
    def notes(self) -> Scratch:
        """Of a move that learns; see `learning`."""
        return learning.new_notes()

    def taught(self, proposal: Proposal) -> Proposal:
        """With the lesson that it takes after each try, if the move learns."""
        move, tuning = self.move, proposal.tuning
        if not move.learns:
            return proposal
        steering: Any = (Scratch(1), 0, 0, 0, 0)
        if tuning and move.tune:
            steering = (tuning.cell, move.target_rate, tuning.direction, tuning.lowest, tuning.highest)
        budget = (move.weight, move.budget) if move.budget else (0, (Scratch(2), Scratch((2, 2)), 0, 0))
        return proposal._replace(lesson=Bound(learning.learn, (self.notes, steering, *budget)))

    def log_posterior_change(self) -> Bound:
        """For a Function parameter: `apply(f, 0.0)` gives the change that the block's present values make."""
        self.probes = True
        return Bound(loop.forward, (self._mailbox,))


@dataclass(frozen=True)
class Move:
    """The value of an mv* call."""

    name: str
    build: Callable[[MoveContext], Proposal]
    weight: float = 1.0
    tune: bool = True
    target_rate: float = 0.44
    position: Position | None = None
    subjects: tuple[Node, ...] = ()  # its arguments that were stochastic when it was made
    adds: Literal["nothing", "variables", "variables with a direction"] = "nothing"
    added: tuple[tuple[Node, bool | None], ...] = ()  # what addVariable() gave it, and whether that goes up
    learns: bool = False  # it tunes itself after every try, and not at each tuning interval
    budget: learning.Budget | None = None  # with this, a move that learns adapts its weight too
    arguments: tuple[Any, ...] = field(default=(), compare=False)  # those that `build` was declared with

    def __str__(self) -> str:
        return f"{self.name}(weight={self.weight:g})"


def blind_spots(lowering: Lowering, moves: Sequence[tuple[Proposal, Sequence[Stochastic]]]) -> Iterator[str]:
    """Warnings about variables that do move, but cannot reach all their values."""
    moved = dict.fromkeys(variable for _, variables in moves for variable in variables)
    crossing = {variable for proposal, variables in moves if not proposal.keeps_sign for variable in variables}
    if names := [variable.name for variable in moved if variable not in crossing]:
        yield f"no move can change the sign of {listing(names)}; add one that can, such as mvSlide"
    yield from dict.fromkeys(warning for proposal, _ in moves for warning in proposal.blind_spots)
    written = {slot for p, _ in moves for slot in (p.block.slots if p.frees is None else p.frees)}
    stuck: dict[str, list[str]] = {}
    for variable in moved:
        if advice := variable.distribution.blind_spot(lowering.states[variable], written):
            stuck.setdefault(advice, []).append(variable.name)
    yield from (advice.format(listing(names)) for advice, names in stuck.items())
