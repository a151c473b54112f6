"""Brownian motion of correlated traits.

If a tip has all its traits or none, multiplying by the inverse Cholesky factor of the rate matrix makes the
traits independent, and `gaussian.prune` does the rest. Other gaps need a matrix at every node.
"""

import math
from typing import NamedTuple

from revpy.kernels.lanes import WIDTH, load, store
from revpy.kernels.linear import cholesky, solve_lower, solve_transposed
from revpy.kernels.maths import LN_2PI, log, sqrt
from revpy.kernels.operands import Scratch
from revpy.kernels.types import Cube, Matrix, Vector
from revpy.phylo.topology import Topology


def factorise(out: Matrix, covariance: Matrix) -> None:
    """The lower Cholesky factor, with the log determinant in one more row: NaN if there is no factor."""
    size = covariance.shape[0]
    out[size, 0] = cholesky(out[:size], covariance)


def log_determinant(factor: Matrix) -> float:
    return float(factor[-1, 0])


def whiten(out: Matrix, factor: Matrix, values: Matrix) -> None:
    """Solve factor @ out = values, for the leading rows and columns of a lower triangular factor."""
    rows, columns = out.shape
    in_lanes = columns - columns % WIDTH
    for i in range(rows):
        scale = 1 / factor[i, i]
        for column in range(0, in_lanes, WIDTH):
            block = load(values, i, column)
            for j in range(i):
                block = block - factor[i, j] * load(out, j, column)
            store(out, i, column, scale * block)
        for column in range(in_lanes, columns):
            rest = values[i, column]
            for j in range(i):
                rest -= factor[i, j] * out[j, column]
            out[i, column] = scale * rest


class Messages(NamedTuple):
    """A subtree's log density is c - [x, -1]' Q [x, -1] / 2 in the value x at its top.

    `forms` holds the Q of each internal node, that of each tip at the top of its branch, and a spare one.
    """

    forms: Cube
    matrix: Matrix
    factor: Matrix
    right: Matrix
    solved: Matrix

    @classmethod
    def empty(cls, nodes: int, traits: int) -> "Messages":
        shapes = (nodes + 1, traits + 1, traits + 1), *[(traits, traits)] * 2, *[(traits, traits + 1)] * 2
        return cls(*map(Scratch, shapes))  # type: ignore[arg-type]


def _add_quadratic(target: Matrix, weight: float, work: Messages) -> float:
    """Add weight * right' matrix^-1 right to the target. Returns the matrix's log determinant."""
    log_det = cholesky(work.factor, work.matrix)
    whiten(work.solved, work.factor, work.right)
    for row in work.solved:
        for i in range(row.size):
            for j in range(row.size):
                target[i, j] += weight * row[i] * row[j]
    return log_det


def _add_tip(target: Matrix, values: Vector, variance: float, rates: Matrix, root: Matrix, work: Messages) -> float:
    """The tip's observed traits are rows of root @ z plus noise, z being the whitened value at its parent."""
    traits, count = values.size, 0
    for i in range(traits):
        seen = not math.isnan(values[i])
        count += seen
        for j in range(traits):
            # A missing trait gets a row of the identity, which adds nothing.
            work.matrix[i, j] = variance * rates[i, j] if seen and not math.isnan(values[j]) else 1.0 * (i == j)
            work.right[i, j] = root[i, j] if seen and j <= i else 0.0
        work.right[i, traits] = values[i] if seen else 0.0
    return -0.5 * (count * LN_2PI + _add_quadratic(target, 1.0, work))


def _integrate(target: Matrix, form: Matrix, variance: float, diagonal: float, work: Messages) -> float:
    """Integrate over a node's value, adding what is left of its form to the target."""
    traits = form.shape[0] - 1
    for i in range(traits + 1):
        for j in range(traits + 1):
            target[i, j] += form[i, j]
            if i < traits:
                work.right[i, j] = form[i, j]
            if i < traits and j < traits:
                work.matrix[i, j] = variance * form[i, j] + diagonal * (i == j)
    return -0.5 * _add_quadratic(target, -variance, work)


def prune_with_gaps(
    tree: Topology, values: Matrix, variances: Vector, rates: Matrix, factor: Matrix, work: Messages
) -> float:
    """The log density of the contrasts of `values` (tips x traits, centred, NaN where missing).

    That is the full density integrated over the root. Tips need branches longer than 0.
    """
    (tips, traits), last, total = values.shape, tree.parents.size - 1, 0.0
    for form in work.forms:
        for i in range(traits + 1):
            for j in range(traits + 1):
                form[i, j] = 0.0
    for node in tree.postorder[:-1]:
        parent = work.forms[tree.parents[node]]
        if node < tips:
            total += _add_tip(work.forms[node], values[node], variances[node], rates, factor, work)
            for i in range(traits + 1):
                for j in range(traits + 1):
                    parent[i, j] += work.forms[node, i, j]
        else:
            total += _integrate(parent, work.forms[node], variances[node], 1.0, work)
    residual = work.forms[last + 1]
    total += _integrate(residual, work.forms[last], 1.0, 0.0, work)
    return total + 0.5 * float(traits * LN_2PI + log_determinant(factor) - residual[traits, traits])


def reconstruct_with_gaps(
    out: Matrix,
    noise: Matrix,
    centres: Vector,
    whitened: Matrix,
    tree: Topology,
    values: Matrix,
    variances: Vector,
    rates: Matrix,
    factor: Matrix,
    work: Messages,
) -> None:
    """As `gaussian.reconstruct` with a flat root, for `values` less their `centres`.

    `whitened` has a row for each node, and a spare one.
    """
    prune_with_gaps(tree, values, variances, rates, factor, work)
    (tips, traits), last, start = values.shape, tree.parents.size - 1, whitened[-1]
    for place in range(last, -1, -1):
        node = tree.postorder[place]
        form, z, variance = work.forms[node], whitened[node], 1.0 if node == last else variances[node]
        for i in range(traits):
            start[i] = 0.0 if node == last else whitened[tree.parents[node], i]
        if node < tips:  # a free draw, corrected by what it misses of the observed traits
            for i in range(traits):
                start[i] += sqrt(variance) * noise[i, node]
            for i in range(traits):
                z[i] = start[i] + variance * form[i, traits]
                for j in range(traits):
                    z[i] -= variance * form[i, j] * start[j]
        else:
            for i in range(traits):
                z[i] = start[i] + variance * form[i, traits]
                for j in range(traits):
                    work.matrix[i, j] = variance * form[i, j] + (i == j and node != last)
            cholesky(work.factor, work.matrix)
            solve_lower(z, work.factor)
            for i in range(traits):
                z[i] += sqrt(variance) * noise[i, node]
            solve_transposed(z, work.factor)
        for i in range(traits):
            out[i, node] = centres[i]
            for j in range(i + 1):
                out[i, node] += factor[i, j] * z[j]


def colour(out: Matrix, factor: Matrix, values: Matrix) -> None:
    """The inverse of `whiten`."""
    for i in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[i, column] = 0.0
            for j in range(i + 1):
                out[i, column] += factor[i, j] * values[j, column]


def scale_rows(out: Matrix, scales: Vector, values: Matrix) -> None:
    """`whiten` for traits that are independent already, each with its own standard deviation."""
    for i in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[i, column] = values[i, column] / scales[i]


def log_squared_product(scales: Vector) -> float:
    total = 0.0
    for scale in scales:
        total += 2 * log(scale)
    return total
