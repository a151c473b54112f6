"""Moves on Markov random fields: normal increments, and the half-Cauchy scales of their standard deviations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from revpy.builtins.distributions.positive import HalfCauchy
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import random_sign
from revpy.builtins.moves.targets import normal_parameters, reals
from revpy.engine.moves import MoveContext, Proposal
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.maths import log, random_index, sqrt
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import Rng, Vector


def _redraw_scale(scale: float, rng: Rng, count: int, squares: float) -> tuple[float, float]:
    """A Gibbs step for the half-Cauchy scale of `count` normals with this sum of squares, and its log Hastings ratio.

    Given an auxiliary variable, the square of the scale is inverse gamma (Makalic and Schmidt 2016).
    """
    old = scale * scale
    rate = rng.standard_exponential() * old / (1 + old) + squares / 2
    new = rate / (rng.standard_exponential() if count == 1 else rng.standard_gamma((count + 1) / 2))
    factor = sqrt(new / old)
    # Most calls have a count of 1, and one logarithm serves them.
    ratio = log(factor * (1 + new) / (1 + old)) + (0.0 if count == 1 else (count - 1) * log(factor))
    return scale * factor, ratio + squares / 2 * (1 / new - 1 / old)


def _redraw_global(scales: Vector, rng: Rng, normals: Vector, units: Vector) -> float:
    squares = 0.0
    for i in range(normals.size):
        z = normals[i] / (units[i] * scales[i + 1] if scales.size > 1 else units[i])
        squares += z * z
    scales[0], ratio = _redraw_scale(scales[0], rng, normals.size, squares)
    return ratio


def _redraw_locals(scales: Vector, rng: Rng, normals: Vector, units: Vector) -> float:
    total = 0.0
    for i in range(scales.size - 1):
        z = normals[i] / (units[i] * scales[0])
        scales[i + 1], ratio = _redraw_scale(scales[i + 1], rng, 1, z * z)
        total += ratio
    return total


def _redraw_scales(scales: Vector, rng: Rng, normals: Vector, units: Vector, global_only: float) -> float:
    """`scales` is the global scale, then any local ones.

    A random order makes the sweep reversible, so it has a Hastings ratio. That cancels the change in the field's own
    density, and leaves the loop to weigh heating and whatever else depends on the scales.
    """
    order = 0.0 if rng.random() < global_only else random_sign(rng)
    ratio = _redraw_locals(scales, rng, normals, units) if order < 0 else 0.0
    ratio += _redraw_global(scales, rng, normals, units)
    return ratio + (_redraw_locals(scales, rng, normals, units) if order > 0 else 0.0)


def _require_same_size(context: MoveContext, sizes: dict[str, int]) -> None:
    if len(set(sizes.values())) > 1:
        given = " and ".join(f"{size} {what}" for what, size in sizes.items())
        raise RevError(f"{context.move.name} needs vectors of one size, but got {given}")


def _check_normals(context: MoveContext, normals: Node, sds: Sequence[float], formula: str) -> None:
    """A wrong formula would still sample the posterior, but would hardly ever be accepted."""
    vector = context.lowering.member(normals)
    nodes = [vector] if isinstance(vector, Stochastic) else vector.parents
    if not nodes:
        raise RevError(f"{context.move.name} needs normals made with ~, and {vector.describe()} is constant")
    for node, sd in zip([member for member in nodes for _ in range(np.size(member.value))], sds):
        if not isinstance(node, Stochastic):
            raise RevError(f"{context.move.name} needs normals made with ~, and {node.describe()} is not")
        mean, given = normal_parameters(context, node, node.distribution)
        if mean != 0:
            raise RevError(f"{context.move.name} needs normals of mean 0, and {node.describe()} has {mean:g}")
        if not math.isclose(given, sd, rel_tol=1e-6):
            raise RevError(
                f"{context.move.name} needs the sd of {node.describe()} to be {formula}, "
                f"which is now {sd:g}, but it is {given:g}"
            )


def _gibbs(
    context: MoveContext,
    scale_nodes: Sequence[Node],
    normals: Node,
    zeta: float,
    *,
    order: int = 1,
    grid: Sequence[float] | None = None,
    global_only: float = 0.0,
) -> Proposal:
    if order not in (1, 2):
        raise RevError(f"{context.move.name} needs an order of 1 or 2, not {order}")
    scales = [variable for node in scale_nodes for variable in reals(context, node)]
    for scale in scales:
        if not isinstance(scale.distribution.family, HalfCauchy) or scale.distribution.parameters != (0, 1):
            raise RevError(f"{context.move.name} needs {scale.describe()} to be drawn from dnHalfCauchy(0, 1)")
    count = len(normals.value)
    spacing = [0.5 if order == 2 else 1.0] + [1.0] * (count - 1) if grid is None else grid
    local = [scale.value for scale in scales[1:]] if len(scale_nodes) > 1 else [1.0] * count
    _require_same_size(context, {"normals": count, "local scales": len(local)})
    _require_same_size(context, {"normals": count, "grid intervals": len(spacing)})
    units = [zeta * math.sqrt(width) for width in spacing]
    formula = "zeta times the global scale" + " times its local scale" * (len(scale_nodes) > 1)
    formula += " times the square root of its grid interval" * (grid is not None)
    formula += " (times sqrt(0.5) for the first)" * (order == 2)
    _check_normals(context, normals, [unit * scales[0].value * own for unit, own in zip(units, local)], formula)
    block = context.block(scales)
    return Proposal(_redraw_scales, (block.operand, CHAIN_RNG, context.operand(normals), units, global_only), block)


_GLOBAL = "x: RealPos<stochastic>, normals: Real[]<node>"
_GLOBAL_AND_LOCAL = "gs: RealPos<stochastic>, ls: RealPos[]<node>, normals: Real[]<node>"


@move(f"mvGMRFHyperpriorGibbs({_GLOBAL}, zeta: RealPos, order: Natural = 1)")
def gaussian_field(context: MoveContext, x: Node, normals: Node, zeta: float, order: int) -> Proposal:
    """A Gibbs move on x ~ dnHalfCauchy(0, 1), where normals[i] ~ dnNormal(0, zeta x).

    With order=2, the first normal has half that variance.

    > scale ~ dnHalfCauchy(0, 1)
    > for (i in 1:4) delta[i] ~ dnNormal(0, 0.02 * scale)
    > moves.append(mvGMRFHyperpriorGibbs(scale, delta, zeta=0.02))
    """
    return _gibbs(context, [x], normals, zeta, order=order)


@move(f"mvGMRFUnevenGridHyperpriorGibbs({_GLOBAL}, grid: RealPos[], zeta: RealPos)")
def uneven_gaussian_field(context: MoveContext, x: Node, normals: Node, grid: Any, zeta: float) -> Proposal:
    """As mvGMRFHyperpriorGibbs, where the variance of normals[i] is also multiplied by grid[i].

    > scale ~ dnHalfCauchy(0, 1)
    > grid <- [1.0, 2.0, 4.0]
    > for (i in 1:3) delta[i] ~ dnNormal(0, 0.02 * scale * sqrt(grid[i]))
    > moves.append(mvGMRFUnevenGridHyperpriorGibbs(scale, delta, grid, zeta=0.02))
    """
    return _gibbs(context, [x], normals, zeta, grid=grid)


@move(
    f"mvHSRFHyperpriorsGibbs({_GLOBAL_AND_LOCAL}, zeta: RealPos, propGlobalOnly: Probability = 0.0, order: Natural = 1)"
)
def horseshoe_field(
    context: MoveContext, gs: Node, ls: Node, normals: Node, zeta: float, global_only: float, order: int
) -> Proposal:
    """A Gibbs move on gs and all ls[i], each from dnHalfCauchy(0, 1), where normals[i] ~ dnNormal(0, zeta gs ls[i]).

    A share propGlobalOnly of the calls change only gs. With order=2, the first normal has half that variance.

    > scale ~ dnHalfCauchy(0, 1)
    > for (i in 1:4) sigma[i] ~ dnHalfCauchy(0, 1)
    > for (i in 1:4) delta[i] ~ dnNormal(0, 0.02 * scale * sigma[i])
    > moves.append(mvHSRFHyperpriorsGibbs(scale, sigma, delta, zeta=0.02))
    """
    return _gibbs(context, [gs, ls], normals, zeta, order=order, global_only=global_only)


@move(f"mvHSRFUnevenGridHyperpriorsGibbs({_GLOBAL_AND_LOCAL}, grid: RealPos[], zeta: RealPos)")
def uneven_horseshoe_field(context: MoveContext, gs: Node, ls: Node, normals: Node, grid: Any, zeta: float) -> Proposal:
    """As mvHSRFHyperpriorsGibbs, where the variance of normals[i] is also multiplied by grid[i].

    > scale ~ dnHalfCauchy(0, 1)
    > grid <- [1.0, 2.0, 4.0]
    > for (i in 1:3) sigma[i] ~ dnHalfCauchy(0, 1)
    > for (i in 1:3) delta[i] ~ dnNormal(0, 0.02 * scale * sigma[i] * sqrt(grid[i]))
    > moves.append(mvHSRFUnevenGridHyperpriorsGibbs(scale, sigma, delta, grid, zeta=0.02))
    """
    return _gibbs(context, [gs, ls], normals, zeta, grid=grid)


def _swap_neighbours(x: Vector, rng: Rng) -> float:
    """`x` is the increments, then as many scales."""
    count = x.size // 2
    for i in range(random_index(rng, 2), count - 1, 2):
        for k in (i, count + i):
            x[k], x[k + 1] = x[k + 1], x[k]
    return 0.0


@move("mvHSRFIntervalSwap(deltas: Real[]<node>, sigmas: RealPos[]<node>)")
def interval_swap(context: MoveContext, deltas: Node, sigmas: Node) -> Proposal:
    """Pair all neighbouring intervals, from the first or the second, and let them exchange increments and scales.

    This shifts a jump in a horseshoe field by one interval.

    > for (i in 1:4) sigma[i] ~ dnHalfCauchy(0, 1)
    > for (i in 1:4) delta[i] ~ dnNormal(0, rate * sigma[i])
    > moves.append(mvHSRFIntervalSwap(delta, sigma))
    """
    _require_same_size(context, {"deltas": len(deltas.value), "sigmas": len(sigmas.value)})
    block = context.block(reals(context, deltas) + reals(context, sigmas))
    return Proposal(_swap_neighbours, (block.operand, CHAIN_RNG), block)
