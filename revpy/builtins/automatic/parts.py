"""What a smooth move changes of each variable, as pieces of a chart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from revpy.builtins.distributions.mixtures import ReversibleJump
from revpy.builtins.distributions.repeated import Independent
from revpy.builtins.tree_moves.targets import Target
from revpy.engine.charts import GROUP, TOTAL, Piece, pieces_of
from revpy.engine.lowering import Deferred, Lowering
from revpy.engine.moves import Block, MoveContext
from revpy.engine.transforms import fixed_support
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Movable, Support
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import Slot
from revpy.phylo.live_tree import LiveTree


def distribution_of(lowering: Lowering, variable: Stochastic) -> Distribution:
    """With operands for parameters, unless they are known to Python alone."""
    found = lowering.operand(variable.parents[0])
    return variable.distribution if isinstance(found, Deferred) else found


def element_distribution(distribution: Distribution) -> Distribution:
    """That of what ordinary moves change: the free value of a mixture, or each element of a vector."""
    while isinstance(distribution.family, ReversibleJump):
        distribution = distribution.parameters[1]
    while isinstance(distribution.family, Independent):
        distribution = distribution.parameters[-1]
    return distribution


def movable_of(lowering: Lowering, variable: Stochastic) -> Movable:
    """With a fixed support, whose kind is "other" unless the distribution vouches for it. There may be atoms then."""
    distribution = distribution_of(lowering, variable)
    part, support = distribution.movable(lowering.states[variable]), element_distribution(distribution).support()
    is_known = support.kind != "other" and isinstance(part.slot, Slot) and part.slot.dtype == "float64"
    if is_known and isinstance(lowering.operand(variable.parents[0]), Deferred):
        support = Support(support.kind)  # its bounds may change
    return part._replace(support=fixed_support(support, variable.type) if is_known else Support("other"))


def is_smooth(part: Movable) -> bool:
    return part.support.kind not in ("integers", "other")


class Parts(NamedTuple):
    """Workspace nodes. A tree is taken by its size, and each group as one piece of the kind beside it."""

    whole: Sequence[Node]
    groups: Sequence[tuple[Sequence[Node], int]] = ()


class _Collector:
    def __init__(self, context: MoveContext) -> None:
        self.context, self.size = context, 0
        self.slots: list[Slot] = []
        self.guards: list[Slot] = []
        self.pieces: list[Piece] = []

    def _take(self, slot: Slot) -> int:
        """Returns where its values start."""
        self.slots.append(slot)
        self.size += slot.size
        return self.size - slot.size

    def _numbers(self, node: Node) -> list[Piece]:
        pieces = []
        for variable in self.context.variables(node):
            if not is_smooth(part := movable_of(self.context.lowering, variable)):
                name = self.context.move.name
                raise RevError(f"{name} cannot change {variable.describe()}, which is not continuous")
            pieces += pieces_of(part.support, part.slot.shape, self._take(part.slot))
            self.guards += part.guards
        return pieces

    def add(self, node: Node) -> None:
        state: Any = self.context.lowering.states.get(self.context.lowering.member(node))  # type: ignore[call-overload]
        if not isinstance(state, LiveTree):
            self.pieces += self._numbers(node)
            return
        scalable, start = Target(self.context, node).scalable(), self._take(state.times)
        if count := int(sum(scalable)):
            self.pieces.append(Piece(TOTAL, start + scalable.index(1), count, 1))

    def add_group(self, nodes: Sequence[Node], kind: int) -> None:
        start, pieces = self.size, [piece for node in nodes for piece in self._numbers(node)]
        bounds = {(piece.lower, piece.upper) for piece in pieces}
        if len(pieces) < max(2, self.size - start) or len(bounds) > 1:
            raise RevError(f"{self.context.move.name} needs two numbers or more, all with the same bounds")
        self.pieces.append(Piece(kind, start, len(pieces), 2 if kind == GROUP else 1, *bounds.pop()))


def block_and_pieces(context: MoveContext, parts: Parts) -> tuple[Block, list[Piece]]:
    found = _Collector(context)
    for node in parts.whole:
        found.add(node)
    for group, kind in parts.groups:
        found.add_group(group, kind)
    if not found.pieces:
        hint = "; add variables with addVariable()" * (not found.slots)
        raise RevError(f"{context.move.name} has nothing that it could change{hint}")
    return Block(found.slots, found.guards), found.pieces
