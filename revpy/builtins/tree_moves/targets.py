"""Find the tree that a move is to change, and refuse one that the moves cannot sample."""

import math
from typing import Any

import numpy as np

import revpy.builtins.tree_moves.starting  # noqa: F401 (a tree that moves is mended if it cannot start)
from revpy.builtins.tree_moves.reach import reach_of
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import TreePrior
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic, ancestors
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch, Slot, is_symbolic
from revpy.kernels.types import Kernel
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.proposals.fossils import hide_pinned
from revpy.phylo.proposals.walking import Moving


def _give_up() -> float:
    return -math.inf


def hopeless(proposal: Proposal) -> Proposal:
    """For a move that has nothing to change. Scripts have such moves, and a run reports them as never accepted."""
    return proposal._replace(kernel=_give_up, operands=(), tuning=None)


class Target:
    def __init__(self, context: MoveContext, node: Node) -> None:
        (self.variable,) = context.variables(node)
        self.context, state = context, context.state(self.variable)
        family = innermost(self.variable.distribution).family
        if not isinstance(state, LiveTree) or not isinstance(family, TreePrior):
            raise self.refusal(f"it is drawn from {family.name}{getattr(family, 'how_to_move', '')}")
        self.state, self.family, self.timed = state, family, state.frame.timed
        self.arguments = family.arguments(innermost(context.distribution(self.variable)).parameters)
        if is_symbolic(bursts := self.arguments.get("Lambda")) or np.any(bursts):
            raise self.refusal("no move can put a split exactly at a burst ('Lambda'); clamp the tree")
        self.reach = reach_of(context.lowering, self.variable, self.arguments, context.scripted)
        self.warnings = list(self.reach.warnings)
        context.amendments.append(lambda proposal: proposal._replace(blind_spots=tuple(self.warnings)))
        self.has_inner_node, shown = state.root > state.tip_count, context.operand(node)
        work: Any = Scratch(state.node_count, dtype="int64")
        if not isinstance(shown, LiveTree):
            raise self.refusal("the arguments of its distribution, other than numbers, must not change during a run")
        self.moving = Moving(
            state.parents, state.times, state.child_table, shown.times, state.tip_count, work, self.reach.has_ancestors
        )

    def refusal(self, reason: str) -> RevError:
        return RevError(f"{self.context.move.name} cannot change {self.variable.describe()}: {reason}")

    def require_lengths(self) -> None:
        if not self.family.has_times:
            raise self.refusal(
                f"{self.family.name} has no branch lengths; move those that treeAssembly() is given, "
                "or use dnUniformTopologyBranchLength"
            )

    @property
    def root_follows(self) -> bool:
        return self.timed and self.family.follows_parameters

    def root_variable(self) -> Stochastic | None:
        """The free variable that the root follows, if there is one. The move is then counted as changing it."""
        if not self.root_follows:
            return None
        age, states = self.arguments["rootAge"], self.context.lowering.states
        found = next((node for node in states if isinstance(age, Slot) and states[node] is age), None)
        self.context.moved += [found] if found and found not in self.context.moved else []
        return found

    def limit(self, label: str, node: Node, also_moved: Stochastic | None = None) -> Any:
        """The operand of a bound on an age. If the move changed it, the way back would have another."""
        if {self.variable, also_moved}.intersection(ancestors([self.context.lowering.member(node)])):
            name = self.context.move.name
            raise RevError(f"the '{label}' of {name} must be a limit that does not follow the root or any other age")
        return self.context.operand(node)

    def scalable(self) -> list[float]:
        """For each of the state's times, 1 if it changes when the whole tree is scaled, else 0."""
        self.require_lengths()
        if self.moving.has_ancestors:
            self.context.amendments.append(self._sparing_pinned)
        tips = self.state.tip_count * self.timed
        return [0.0] * tips + [1.0] * (self.state.root - tips) + [float(self.timed and not self.root_follows)]

    def _sparing_pinned(self, proposal: Proposal) -> Proposal:
        slots, inner = proposal.block.slots, Bound(proposal.kernel, proposal.operands)
        start = sum(slot.size for slot in slots[: slots.index(self.state.times)])
        return proposal._replace(
            kernel=hide_pinned, operands=(self.moving, CHAIN_RNG, inner, proposal.block.operand, start)
        )

    def proposal(self, kernel: Kernel, writes: list[Slot], *operands: Any, step: Tuning | None = None) -> Proposal:
        """Of a kernel `(tree, rng, step, *operands)`."""
        operands = (self.moving, CHAIN_RNG, *([step.cell] if step else []), *operands)
        return Proposal(kernel, operands, Block(writes, joined=False), step)

    def at_inner_node(self, proposal: Proposal) -> Proposal:
        """For a kernel that picks a node between the root and the tips, which the smallest trees lack."""
        return proposal if self.has_inner_node else hopeless(proposal)

    def rearranging(self, kernel: Kernel, *operands: Any) -> Proposal:
        return self.at_inner_node(self.proposal(kernel, [self.state.parents], *operands))

    def dating(self, kernel: Kernel, *operands: Any, step: Tuning | None = None) -> Proposal:
        return self.at_inner_node(self.proposal(kernel, [self.state.times], *operands, step=step))
