"""Moves that change a tree's ages or branch lengths."""

from typing import Any

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import CONCENTRATION, MULTIPLIER, bactrian
from revpy.builtins.moves.together import in_step, scale
from revpy.builtins.tree_moves.targets import Target, hopeless
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Kernel, Rng, Vector
from revpy.phylo.proposals import times
from revpy.phylo.proposals.fossils import is_split_at_root
from revpy.phylo.proposals.walking import Moving

TREE = "tree: TimeTree<stochastic>"


@move("mvBranchLengthScale(tree: BranchLengthTree<stochastic>, delta: RealPos = 1.0)", target_rate=0.234)
def branch_length_scale(context: MoveContext, tree: Node, delta: float) -> Proposal:
    """Multiply the length of one branch by exp(delta (u - 1/2)), with u uniform.

    > moves.append(mvBranchLengthScale(phylogeny, weight=10))
    """
    target = Target(context, tree)
    target.require_lengths()
    return target.proposal(times.scale_branch, [target.state.times], step=Tuning("delta", delta, **MULTIPLIER))


@move(f"mvNodeTimeSlideUniform({TREE})")
def node_time_uniform(context: MoveContext, tree: Node) -> Proposal:
    """Draw the age of an internal node, not the root, uniformly between its older child and its parent.

    > moves.append(mvNodeTimeSlideUniform(psi, weight=10))
    """
    return Target(context, tree).dating(times.redraw_age)


@move(f"mvNodeTimeSlideBeta({TREE}, delta: RealPos = 1.0, offset: RealPos = 2.0)", target_rate=0.44)
def node_time_beta(context: MoveContext, tree: Node, delta: float, offset: float) -> Proposal:
    """Redraw a node's place p between its older child and its parent from Beta(delta p + offset, delta (1-p) + offset).

    A larger delta stays closer.

    > moves.append(mvNodeTimeSlideBeta(psi, delta=10, weight=10))
    """
    return Target(context, tree).dating(times.beta_age, offset, step=Tuning("delta", delta, **CONCENTRATION))


@move(f"mvNodeTimeScale({TREE}, lambda: RealPos = 1.0)", target_rate=0.234)
def node_time_scale(context: MoveContext, tree: Node, width: float) -> Proposal:
    """Multiply the time between a node, not the root, and its older child by exp(lambda (u - 1/2)).

    > moves.append(mvNodeTimeScale(psi, weight=10))
    """
    return Target(context, tree).dating(times.scale_age, step=Tuning("lambda", width, **MULTIPLIER))


@move(f"mvNodeTimeSlidePathTruncatedNormal({TREE}, sigma: RealPos = 1.0, scaleByAge: Bool = TRUE)", target_rate=0.44)
def path_normal(context: MoveContext, tree: Node, sigma: float, by_age: bool) -> Proposal:
    """Give every second node between a tip and the root a normal step, truncated at its older child and its parent.

    The standard deviation is sigma. With scaleByAge it is sigma / 2 near the root, and falls to sigma / n at the
    present, for n tips.

    > moves.append(mvNodeTimeSlidePathTruncatedNormal(psi, sigma=0.5, weight=2))
    """
    return Target(context, tree).dating(times.slide_path, by_age, step=Tuning("sigma", sigma))


@move(f"mvSubtreeScale({TREE})")
def subtree_scale(context: MoveContext, tree: Node) -> Proposal:
    """Draw a node's age uniformly between its oldest tip and its parent, and scale the splits below it in step.

    > moves.append(mvSubtreeScale(psi, weight=2))
    """
    return Target(context, tree).dating(times.scale_subtree)


@move(f"mvLayeredScaleProposal({TREE}, lambda: RealPos = 1.0)", target_rate=0.44)
def layered_scale(context: MoveContext, tree: Node, width: float) -> Proposal:
    """Pick a split, and multiply the ages of all younger splits by exp(lambda (u - 1/2)).

    > moves.append(mvLayeredScaleProposal(psi, lambda=0.1))
    """
    return Target(context, tree).dating(times.scale_layer, step=Tuning("lambda", width, **MULTIPLIER))


@move("mvTreeScale(tree: Tree<stochastic>, rootAge: RealPos<node> = NULL, delta: RealPos = 1.0)", target_rate=0.234)
def tree_scale(context: MoveContext, tree: Node, root_age: Node | None, delta: float) -> Proposal:
    """Multiply the ages of all splits, or all branch lengths, by exp(delta (u - 1/2)), and rootAge with them.

    The stochastic variable that the root follows is scaled whether or not it is given. A fixed root stays.

    > moves.append(mvTreeScale(psi, delta=0.5))
    """
    if root_age and not root_age.random and not root_age.name:  # a plain number in second place is the step size
        delta, root_age = root_age.value, None
    nodes = [tree, root_age] if root_age else [tree]
    return in_step(context, scale, Tuning("delta", delta, **MULTIPLIER), [(node, True) for node in nodes])


def _at_root(target: Target, kernel: Kernel, *operands: Any, step: Tuning | None = None) -> Proposal:
    """Of a kernel `(tree, rng, step, variable, *operands)`, which also writes the variable that the root follows."""
    variable = target.root_variable()
    slots = [target.context.state(variable)] if variable else []
    proposal = target.proposal(kernel, [target.state.times, *slots], *(slots or [Scratch(1)]), *operands, step=step)
    if target.moving.has_ancestors and not target.root_follows:
        # The move rests while the root is a sampled ancestor. As rejections, those tries would tune its step to 0.
        proposal.block.guards.append(scalar_step(is_split_at_root, target.state.child_table, target.state.times))
    return hopeless(proposal) if target.root_follows and not variable else proposal


@move(f"mvRootTimeSlideUniform({TREE}, origin: RealPos<node>)")
def root_time_uniform(context: MoveContext, tree: Node, origin: Node) -> Proposal:
    """Draw the root's age uniformly between its older child and the origin.

    > root_age ~ dnUniform(1, 5)
    > dated ~ dnBDP(lambda=1, rootAge=root_age, taxa=psi.taxa())
    > moves.append(mvRootTimeSlideUniform(dated, origin=5))
    """
    target = Target(context, tree)
    return _at_root(target, times.redraw_root, target.limit("origin", origin, target.root_variable()))


@move(f"mvRootTimeSlide({TREE}, delta: RealPos = 1.0)", target_rate=0.44)
def root_time_slide(context: MoveContext, tree: Node, delta: float) -> Proposal:
    """Add a uniform step from a window of width delta to the root's age.

    > root_age ~ dnUniform(1, 5)
    > dated ~ dnBDP(lambda=1, rootAge=root_age, taxa=psi.taxa())
    > moves.append(mvRootTimeSlide(dated))
    """
    return _at_root(Target(context, tree), times.slide_root, step=Tuning("delta", delta))


def _bactrian_root(tree: Moving, rng: Rng, variable: Vector) -> float:
    return times.scale_root(tree, bactrian(rng), variable)


@move(f"mvRootTimeScaleBactrian({TREE})")
def root_time_bactrian(context: MoveContext, tree: Node) -> Proposal:
    """Multiply or divide the time between the root and its older child by about e.

    > root_age ~ dnUniform(1, 5)
    > dated ~ dnBDP(lambda=1, rootAge=root_age, taxa=psi.taxa())
    > moves.append(mvRootTimeScaleBactrian(dated))
    """
    return _at_root(Target(context, tree), _bactrian_root)
