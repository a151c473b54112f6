"""Find the tree that a move is to change, and refuse one that the moves cannot sample."""

import math
from typing import Any

import numpy as np

import revpy.builtins.tree_moves.starting  # noqa: F401 (a tree that moves is mended if it cannot start)
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import TimeTreePrior, TreePrior
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError, listing
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import CHAIN_RNG, Scratch, Slot, is_symbolic
from revpy.kernels.types import Kernel
from revpy.phylo.live_tree import LiveTree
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
        if self.timed:
            self._require_continuous_ages()
        self.has_inner_node, shown = state.root > state.tip_count, context.operand(node)
        work: Any = Scratch(state.node_count, dtype="int64")
        if not isinstance(shown, LiveTree):
            raise self.refusal("the arguments of its distribution, other than numbers, must not change during a run")
        self.moving = Moving(state.parents, state.times, state.child_table, shown.times, state.tip_count, work)

    def refusal(self, reason: str) -> RevError:
        return RevError(f"{self.context.move.name} cannot change {self.variable.describe()}: {reason}")

    def _require_continuous_ages(self) -> None:
        assert isinstance(self.family, TimeTreePrior)
        tree = self.state.frame.example
        fossils = [tip for tip, taxon in enumerate(tree.taxa) if taxon.age > 0]
        if fossils and (self.family.has_sampled_ancestors(self.arguments) or not np.all(tree.lengths[fossils])):
            raise self.refusal(
                f"its fossils ({listing([tree.names[tip] for tip in fossils], 3)}) can be sampled ancestors, and revpy "
                "has no moves for those yet; clamp the tree, or use dnBDSTP with r=1, under which there are none"
            )
        if is_symbolic(bursts := self.arguments.get("Lambda")) or np.any(bursts):
            raise self.refusal("no move can put a split exactly at a burst ('Lambda'); clamp the tree")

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

    def scalable(self) -> list[float]:
        """For each of the state's times, 1 if it changes when the whole tree is scaled, else 0."""
        self.require_lengths()
        tips = self.state.tip_count * self.timed
        return [0.0] * tips + [1.0] * (self.state.root - tips) + [float(self.timed and not self.root_follows)]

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
