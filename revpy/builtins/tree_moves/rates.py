"""Moves that change ages, and branch rates with them, so that each branch keeps its rate times its duration."""

from collections.abc import Sequence
from dataclasses import replace

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import CONCENTRATION
from revpy.builtins.moves.targets import reals
from revpy.builtins.registry import mutator
from revpy.builtins.tree_moves.targets import Target
from revpy.builtins.tree_moves.times import TREE
from revpy.engine.moves import Block, Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import CHAIN_RNG, Bound
from revpy.phylo.proposals import times

_TAKE_RATES = ("mvRateAgeProposal", "mvRateAgeSubtreeProposal")


def _with_rates(target: Target, dating: Proposal, vectors: Sequence[Node]) -> Proposal:
    context, slots, guards, starts = target.context, [target.state.times], [], []
    if not vectors:
        raise RevError(f"{context.move.name} has no rates to change; add them with addRates()")
    for vector in vectors:
        own = context.block(reals(context, vector))
        if (size := sum(slot.size for slot in own.slots)) not in (target.state.root, target.state.node_count):
            raise RevError(
                f"{context.move.name} needs a rate for each of the tree's {target.state.root} branches, "
                f"but {vector.describe()} has {size}"
            )
        starts.append(sum(slot.size for slot in slots))
        slots += own.slots
        guards += own.guards
    block, inner = Block(slots, guards), Bound(dating.kernel, dating.operands)
    operands = (target.moving, CHAIN_RNG, inner, block.operand, starts)
    return Proposal(times.keep_distances, operands, block, dating.tuning)


def _beta(context: MoveContext, tree: Node, vectors: Sequence[Node], name: str, concentration: float) -> Proposal:
    target = Target(context, tree)
    step = Tuning(name, concentration, **CONCENTRATION)
    return _with_rates(target, target.dating(times.beta_age, 1.0, step=step), vectors)


@move(
    f"mvRateAgeBetaShift|mvNodeRateTimeSlideBeta({TREE}, rates: RealPos[]<node>, delta: RealPos = 1.0)",
    target_rate=0.44,
)
def rate_age_beta(context: MoveContext, tree: Node, rates: Node, delta: float) -> Proposal:
    """mvNodeTimeSlideBeta with offset 1. The three branches at the node get rates that keep rate x time.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > moves.append(mvRateAgeBetaShift(psi, branch_rates, weight=4))
    """
    return _beta(context, tree, [rates], "delta", delta)


@move(f"mvNodeRateTimeSlideUniform({TREE}, rates: RealPos[]<node>)")
def rate_age_uniform(context: MoveContext, tree: Node, rates: Node) -> Proposal:
    """mvNodeTimeSlideUniform, and the three branches at the node get rates that keep rate x time.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > moves.append(mvNodeRateTimeSlideUniform(psi, branch_rates, weight=4))
    """
    target = Target(context, tree)
    return _with_rates(target, target.dating(times.redraw_age), [rates])


@move(f"mvRateAgeProposal({TREE}, alpha: RealPos = 1.0)", target_rate=0.44)
def rate_age(context: MoveContext, tree: Node, alpha: float) -> Proposal:
    """As mvRateAgeBetaShift, for all the vectors of rates that addRates() gave it.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > shift = mvRateAgeProposal(psi, alpha=5)
    > shift.addRates(branch_rates)
    """
    return _beta(context, tree, [node for node, _ in context.move.added], "alpha", alpha)


@move(f"mvRateAgeSubtreeProposal({TREE}, alpha: RealPos = 1.0)")
def rate_age_subtree(context: MoveContext, tree: Node, alpha: float) -> Proposal:
    """mvSubtreeScale, and the vectors that addRates() gave it change so as to keep rate x time. alpha must stay 1.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > shift = mvRateAgeSubtreeProposal(psi)
    > shift.addRates(branch_rates)
    """
    if alpha != 1:
        raise RevError("mvRateAgeSubtreeProposal draws the new age uniformly, so 'alpha' has no effect; leave it out")
    target = Target(context, tree)
    return _with_rates(target, target.dating(times.scale_subtree), [node for node, _ in context.move.added])


@mutator("Move.addRates(var: RealPos[]<node>)", live=True)
def add_rates(receiver: Move, rates: Node) -> Move:
    """Give mvRateAgeProposal or mvRateAgeSubtreeProposal one more vector of branch rates.

    > for (i in 1:6) branch_rates[i] ~ dnExponential(10)
    > shift = mvRateAgeProposal(psi)
    > shift.addRates(branch_rates)
    """
    if receiver.name not in _TAKE_RATES:
        raise RevError(f"only {' and '.join(_TAKE_RATES)} take rates by addRates(), not {receiver.name}")
    return replace(receiver, added=(*receiver.added, (rates, None)))
