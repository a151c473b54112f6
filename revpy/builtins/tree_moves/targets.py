"""Find the tree that a move is to change."""

import math
from typing import Any

from revpy.builtins.tree_priors.family import TimeTreePrior  # noqa: F401
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Kernel
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.proposals.walking import Moving


def _give_up() -> float:
    return -math.inf


class Target:
    def __init__(self, context: MoveContext, node: Node) -> None:
        (self.variable,) = context.variables(node)
        state = context.state(self.variable)
        if not isinstance(state, LiveTree):
            name = self.variable.distribution.family.name
            raise RevError(f"{context.move.name} cannot change {self.variable.describe()}, which is drawn from {name}")
        self.state, self.timed = state, state.frame.timed
        work = Scratch(state.node_count, dtype="int64")
        root_age = context.operand(node).times
        self.moving = Moving(state.parents, state.times, state.child_table, root_age, state.tip_count, work)

    def proposal(self, kernel: Kernel, *operands: Any, topology: bool = False, step: Tuning | None = None) -> Proposal:
        """Of a kernel `(tree, rng, step, *operands)`."""
        slots = [self.state.parents] * topology + [self.state.times] * (self.timed or not topology)
        operands = (self.moving, CHAIN_RNG, *([step.cell] if step else []), *operands)
        return Proposal(kernel, operands, Block(slots, joined=False), step)

    def inner_proposal(self, kernel: Kernel, *operands: Any, **options: Any) -> Proposal:
        """Of a kernel that picks a node between the root and the tips, which the smallest trees lack."""
        proposal = self.proposal(kernel, *operands, **options)
        has_one = self.state.node_count > self.state.tip_count + 1
        return proposal if has_one else proposal._replace(kernel=_give_up, operands=())
