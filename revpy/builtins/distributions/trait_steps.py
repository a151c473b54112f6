"""The steps that the distributions of continuous traits are put together from."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from revpy.builtins.core.operators import add
from revpy.builtins.core.vectors import items
from revpy.errors import RevError
from revpy.kernels.maths import LN_2PI, log
from revpy.kernels.operands import Scratch, is_symbolic, shape_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo import correlated, gaussian
from revpy.phylo.characters import ContinuousData
from revpy.phylo.gaussian import Cache, Merges
from revpy.phylo.gaussian_branches import Branches
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Tree


def values_of(names: Sequence[str], data: ContinuousData) -> Matrix:
    """Traits x these taxa, NaN where missing."""
    values = data.included_values()[rows_for_tips(names, data.names)].T
    for trait, taxon in np.argwhere(np.isinf(values)):
        raise RevError(f"character {trait + 1} is infinite in {names[taxon]}; was the logarithm of 0 taken?")
    return values


def by_missing_tips(values: Matrix) -> Iterator[tuple[list[int], Matrix, Ints]]:
    """Groups of traits that are missing in the same tips: their numbers, their values, and the observed tips."""
    groups: dict[bytes, list[int]] = {}
    for trait, row in enumerate(values):
        groups.setdefault(np.isnan(row).tobytes(), []).append(trait)
    for traits in groups.values():
        yield traits, np.nan_to_num(values[traits]), np.isfinite(values[traits[0]]).astype(np.int64)


def of_traits(operand: Any, traits: list[int]) -> Any:
    """The entries for these traits of a parameter that has one for each trait, or one for all."""
    if shape_of(operand) == (len(traits),):
        return operand
    entries = items(operand) if shape_of(operand) else None
    return gather([entries[trait] if entries else operand for trait in traits])


def or_impossible(log_density: Any) -> Any:
    """A variance of 0 gives NaN. A chain rejects that as it is, and needs no further step."""
    return -math.inf if not is_symbolic(log_density) and math.isnan(log_density) else log_density


def sum_of(log_densities: Iterable[Any]) -> Any:
    return or_impossible(functools.reduce(functools.partial(scalar_step, add), log_densities))


def pruned(tree: Tree, values: Any, observed: Ints, branches: Branches, root: Any) -> Any:
    merges = Merges.of(tree)
    return scalar_step(gaussian.prune, merges, values, observed, branches, root, Cache.empty(merges, values))


def sum_of_squares(values: Vector) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i] * values[i]
    return total


def normal_density(sd: float, squares: float, log_det: float, rows: int, traits: int, spreads: float) -> float:
    """Of independent rows of traits, from the squares of their whitened values and the sum of their log spreads."""
    return -0.5 * (rows * (traits * (LN_2PI + 2 * log(sd)) + log_det) + traits * spreads + squares / (sd * sd))


def _unwhitened(density: float, log_det: float, rows: int) -> float:
    return density - 0.5 * rows * log_det


def _column(out: Matrix, values: Vector) -> None:
    for i in range(values.size):
        out[i, 0] = values[i]


def brownian_density(
    tree: Tree, values: Matrix, observed: Ints, sd: Any, whiten: Callable[[Any], Any], log_det: Any, root: Any = None
) -> Any:
    """Of traits that `whiten` makes independent and of unit rate: of their contrasts, unless the `root` is given."""
    count = max(int(observed.sum()) - (root is None), 0)
    if not is_symbolic(tree):
        contrasts, spreads = gaussian.independent_contrasts(tree, values, observed)
        if not (spreads > 0).all():
            raise RevError("two tips are at distance 0 from each other, so their traits have no density")
    if is_symbolic(tree) or shape_of(sd) or root is not None:
        start = [] if root is None else whiten(array_step((len(values), 1), _column, root))
        density = pruned(tree, whiten(values), observed, Branches.scaled(tree, sd), start)
        return scalar_step(_unwhitened, density, log_det, count)
    # With one rate the tree is pruned once, and a triangular factor of the contrasts stands for them all.
    squares = scalar_step(sum_of_squares, whiten(np.transpose(np.linalg.qr(contrasts, mode="r")))) if count else 0.0
    return scalar_step(normal_density, sd, squares, log_det, count, len(values), np.log(spreads).sum())


def nodes_given_tips(
    merges: Merges, values: Matrix, observed: Ints, noise: Any, branches: Branches, root: Any = None
) -> Any:
    operands = merges, values, observed, branches, [] if root is None else root, Cache.empty(merges, values)
    return array_step(shape_of(noise), gaussian.reconstruct, Scratch(merges.parents.size), noise, *operands)


def _scaled_row(out: Vector, rows: Matrix, row: int, sd: Vector) -> None:
    for i in range(out.size):
        out[i] = rows[row, i] * sd[0]


def independent_nodes(
    tree: Tree, data: ContinuousData, noise: Any, site_sd: Any, branches: Branches, roots: Callable[[list[int]], Any]
) -> Any:
    merges, rows = Merges.of(tree), []
    for trait, values in enumerate(values_of(tree.names, data)):
        ((_, filled, observed),) = by_missing_tips(values[None])
        if roots([trait]) is None and not observed.any():
            raise RevError(f"character {trait + 1} is missing in every taxon, so it has no ancestral values")
        own = array_step((tree.node_count,), _scaled_row, noise, trait, of_traits(site_sd, [trait]))
        rows.append(nodes_given_tips(merges, filled, observed, own, branches, roots([trait])))
    return gather(rows)


def check_symmetric(rates: Any, label: str) -> None:
    rows, columns = shape_of(rates)
    if rows != columns or not (is_symbolic(rates) or np.allclose(rates, rates.T, rtol=1e-9, atol=0)):
        raise RevError(f"'{label}' must be a symmetric matrix")


def rate_factor(rates: Any) -> Any:
    traits = shape_of(rates)[0]
    return array_step((traits + 1, traits), correlated.factorise, rates)


def root_of(rates: Matrix, label: str) -> Matrix:
    """From eigenvectors, since a covariance that is built from a draw of its prior may be singular to rounding."""
    variances, axes = np.linalg.eigh(rates)
    if variances[0] < -1e-9 * abs(variances[-1]):
        raise RevError(f"'{label}' must be positive definite")
    root: Matrix = axes * np.sqrt(variances.clip(0))
    return root
