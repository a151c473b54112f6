"""Ancestral values of one continuous trait, with the model's parameters estimated from what was observed."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError, listing
from revpy.kernels.maths import LN_2PI
from revpy.kernels.memory import Layout
from revpy.kernels.types import Kernel, Matrix, Vector
from revpy.phylo import gaussian
from revpy.phylo.gaussian import Cache, Merges
from revpy.phylo.gaussian_branches import Branches
from revpy.phylo.tree import Tree

# Python takes about as long over this many nodes as Numba takes to load.
_NODES_BEFORE_COMPILING = 25_000
_nodes_walked: Counter[Kernel] = Counter()
_LIKELIHOODS_PER_SEARCH = 55
_GOLDEN, _SECTIONS = (3 - math.sqrt(5)) / 2, 30  # the ends close in by a factor of two million
_STEEPEST_BURST = 30  # the fall in the logarithm of the rate, from the root to the tips
_FLAT = 1e-6


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Arrays are by node: the tips first, the root last. A tip without data has an estimate like any other node."""

    tree: Tree
    observed: Vector  # NaN where nothing was given
    estimates: Vector
    variances: Vector
    sig2: float

    @property
    def root(self) -> float:
        return float(self.estimates[-1])

    def intervals(self, level: float = 0.95) -> Matrix:
        """Nodes x (lower, upper)."""
        # The customary 1.96, so that the numbers are those of phytools.
        deviations = 1.96 if level == 0.95 else NormalDist().inv_cdf(0.5 + level / 2)
        reach = deviations * np.sqrt(self.variances)
        return np.column_stack([self.estimates - reach, self.estimates + reach])


@dataclass(frozen=True, eq=False)
class TraitFit(Reconstruction):
    """A maximum of the likelihood of the observed values, with all others integrated out."""

    model: str
    alpha: float  # the pull of "OU"
    decay: float  # under "EB", the rate at time t from the root is sig2 exp(-decay t)
    log_likelihood: float
    df: int
    notes: tuple[str, ...]

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.log_likelihood)


class Evidence:
    """Observations at tips and other nodes, laid out to be pruned many times. Write to `branches` between calls.

    What is known of a node hangs under it as one more tip, on a branch whose variance is the observation's.
    """

    def __init__(self, tree: Tree, tips: Vector, known: Mapping[int, float], calls: int, with_ones: bool) -> None:
        """`with_ones` adds a trait that is 1 wherever there are data, for least squares."""
        _check(tree, tips, known)
        self.tree, self.extra, self._calls = tree, len(known), calls
        given = np.r_[list(known.values()), tips]
        self.centre = float(np.nanmean(given))
        values = np.array([np.nan_to_num(given - self.centre), np.ones(given.size)][: 1 + with_ones])
        merges = Merges.of(tree, under=list(known))
        nodes = merges.parents.size
        self.branches = Branches(np.zeros(nodes - 1), np.zeros(nodes - 1), np.zeros(1))
        self.cache = Cache.empty(merges, values, readable=True)
        self.noise, self._out = np.zeros((2, len(values), nodes))
        self._variances = np.zeros(nodes)
        self._data = merges, values, np.isfinite(given).astype(np.int64), self.branches
        self._root = np.zeros(1 if with_ones else 0)

    def _prepared(self, kernel: Kernel, *operands: Any) -> Callable[[], Any]:
        _nodes_walked[kernel] += self._calls * self.tree.node_count
        if _nodes_walked[kernel] < _NODES_BEFORE_COMPILING:
            return np.errstate(all="ignore")(functools.partial(kernel, *operands))
        layout = Layout()
        record = layout.record(kernel, operands)
        return functools.partial(layout.instantiate().call, record)

    @functools.cached_property
    def prune(self) -> Callable[[], float]:
        """Gives the log density of the contrasts."""
        return self._prepared(gaussian.prune, *self._data, np.zeros(0), self.cache)

    @functools.cached_property
    def _reconstruct(self) -> Callable[[], None]:
        outputs = self._out, self._variances, self.noise
        return self._prepared(gaussian.reconstruct, *outputs, *self._data, self._root, self.cache)

    def reconstruct(self) -> tuple[Matrix, Vector]:
        """Centred traits x nodes, and the nodes' variances, valid until the next call."""
        self._reconstruct()
        return self._out[:, self.extra :], self._variances[self.extra :]

    def check_spreads(self) -> None:
        """After pruning: two exact observations that no variance separates have no density."""
        if self.cache.spreads.all():
            return
        (merges, _, observed, _), extra = self._data, self.extra
        tops, together = np.arange(merges.parents.size), defaultdict(list)
        for node in merges.postorder[-2::-1]:
            tops[node] = tops[merges.parents[node]] if self.branches.variance[node] == 0 else node
        for tip in np.flatnonzero(observed):
            name = self.tree.names[tip - extra] if tip >= extra else f"node {merges.parents[tip] - extra + 1}"
            together[tops[tip]].append(name)
        names = next(names for names in together.values() if len(names) > 1)
        raise RevError(
            f"{listing(names)} are at distance 0 from each other, so their values have no "
            "density; keep one of them, or give their branches a length"
        )


def _check(tree: Tree, tips: Vector, known: Mapping[int, float]) -> None:
    if not (tree.lengths[:-1] >= 0).all() or tree.total_length == 0:
        raise RevError("the tree needs branch lengths, and none may be negative")
    for node, value in known.items():
        if not 0 <= node < tree.node_count:
            raise RevError(f"there is no node {node + 1}: the tree has {tree.node_count}, numbered from 1")
        if node < tree.tip_count:
            raise RevError(
                f"node {node + 1} is the tip {tree.names[node]}; give its value with those of the other tips"
            )
        if not math.isfinite(value):
            raise RevError(f"the value of node {node + 1} must be a finite number")
    if infinite := [tree.names[tip] for tip in np.flatnonzero(np.isinf(tips))]:
        raise RevError(f"the trait is infinite in {listing(infinite)}; was the logarithm of 0 taken?")
    if np.isfinite(tips).sum() < 2:
        raise RevError("the trait needs values in at least two tips")


def observed_by_node(tree: Tree, tips: Vector, known: Mapping[int, float]) -> Vector:
    return np.append(tips, [known.get(node, math.nan) for node in range(tree.tip_count, tree.node_count)])


class _Profile(NamedTuple):
    """The best root value for branches of a given shape, and what it leaves unexplained at a rate of 1."""

    root: float
    root_variance: float
    squares: float
    size: int  # how many values have a density
    log_determinant: float

    @property
    def log_likelihood(self) -> float:
        return -0.5 * (self.size * (LN_2PI + math.log(self.squares / self.size) + 1) + self.log_determinant)


def _profile(evidence: Evidence, variances: Vector, pulls: Vector | float = 0.0) -> _Profile:
    """Generalised least squares: the trait's contrasts and residual at the root, on those of a trait of ones."""
    evidence.branches.variance[evidence.extra :], evidence.branches.pull[evidence.extra :] = variances, pulls
    evidence.prune()
    evidence.check_spreads()
    rows, spreads = evidence.cache.standardised_contrasts()
    last = evidence.extra + evidence.tree.root
    top, top_variance = evidence.cache.means[last], evidence.cache.variances[last]
    if top_variance == 0:  # the root is known
        root, root_variance = top[0] / top[1], 0.0
    else:
        rows, spreads = np.vstack([rows, top / math.sqrt(top_variance)]), np.append(spreads, top_variance)
        root_variance = 1 / float(rows[:, 1] @ rows[:, 1])
        root = rows[:, 0] @ rows[:, 1] * root_variance
    squares = np.square(rows[:, 0] - root * rows[:, 1]).sum()
    return _Profile(float(root), float(root_variance), float(squares), len(rows), float(np.log(spreads).sum()))


def _states(evidence: Evidence, profile: _Profile, sig2: float, observed: Vector) -> tuple[Vector, Vector]:
    """Means and variances at the last profile. The variances allow for the error in the root."""
    (of_trait, of_ones), variances = evidence.reconstruct()
    estimates = evidence.centre + of_trait + profile.root * (1 - of_ones)
    variances = sig2 * (variances + (1 - of_ones) ** 2 * profile.root_variance)
    free = np.isnan(observed)
    return np.where(free, estimates, observed), np.where(free, variances, 0.0)


def fast_anc(tree: Tree, tips: Vector, known: Mapping[int, float] | None = None) -> Reconstruction:
    """Under Brownian motion, at the rate that the contrasts give (REML). `known` has values of internal nodes."""
    known = known or {}
    evidence, observed = Evidence(tree, tips, known, 1, with_ones=True), observed_by_node(tree, tips, known)
    profile = _profile(evidence, tree.lengths[:-1])
    sig2 = profile.squares / int(np.isfinite(observed).sum() - 1)
    return Reconstruction(tree, observed, *_states(evidence, profile, sig2, observed), sig2)


def _shapes(tree: Tree, model: str) -> tuple[Callable[[float], tuple[Vector, Any]], Vector]:
    """What gives the variances and pulls of the branches from the model's parameter, and values of that to try."""
    lengths, depths = tree.lengths[:-1], tree.depths()
    starts, height = depths[tree.parents[:-1]], depths.max()

    def pulled(alpha: float) -> tuple[Vector, Any]:
        return -np.expm1(-2 * alpha * lengths) / (2 * alpha), -np.expm1(-alpha * lengths)

    def burst(decay: float) -> tuple[Vector, Any]:
        return -np.exp(-decay * starts) * np.expm1(-decay * lengths) / decay, 0.0

    # Under the strongest pull, no node remembers its parent.
    largest = min(20 * height / lengths[lengths > 0].min(), 1e7) if model == "OU" else _STEEPEST_BURST
    grid = np.geomspace(0.1, largest, math.ceil(4 * math.log10(largest / 0.1))) / height
    return lambda x: (pulled if model == "OU" else burst)(x) if x else (lengths, 0.0), np.r_[0.0, grid]


def _golden_section(height: Callable[[float], float], low: float, high: float) -> tuple[float, float]:
    """The greatest height between the ends, and where it is. Importing SciPy's search takes longer than a fit."""
    x = low + _GOLDEN * (high - low)
    top = height(x)
    for _ in range(_SECTIONS):
        trial = x + _GOLDEN * (high - x if high - x > x - low else low - x)
        if (found := height(trial)) > top:
            top, x, trial = found, trial, x
        low, high = (trial, high) if trial < x else (low, trial)
    return top, x


def _search(height: Callable[[float], float], grid: Vector, name: str) -> tuple[float, tuple[str, ...]]:
    """The highest point between the ends of a grid, with a note if it is as good as at an end."""
    heights = np.array([height(x) for x in grid])
    padded = np.r_[-math.inf, heights, -math.inf]
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    best, top = 0.0, -math.inf
    for peak in peaks[np.argsort(-heights[peaks])[:2]]:
        low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, grid.size - 1)]
        top, best = max((top, best), _golden_section(height, float(low), float(high)))
    if heights[0] > top - _FLAT:
        return 0.0, (f"the best {name} is 0, where this model is Brownian motion",)
    if heights[-1] > top - _FLAT:
        return best, (f"the likelihood does not fall as {name} grows, so {name} and sig2 are not estimates",)
    return best, ()


def anc_ml(tree: Tree, tips: Vector, model: str = "BM", known: Mapping[int, float] | None = None) -> TraitFit:
    """Fit "BM", "OU" (which starts at its optimum) or "EB", and reconstruct the nodes at the fitted parameters."""
    if model not in ("BM", "OU", "EB"):
        raise RevError(f"the model must be BM, OU or EB, not '{model}'")
    known = known or {}
    evidence = Evidence(tree, tips, known, 1 if model == "BM" else _LIKELIHOODS_PER_SEARCH, with_ones=True)
    observed, (shape, grid) = observed_by_node(tree, tips, known), _shapes(tree, model)
    check_varies(observed)
    best, notes = 0.0, tuple[str, ...]()
    if model != "BM":
        name = "alpha" if model == "OU" else "decay"
        best, notes = _search(lambda x: _profile(evidence, *shape(x)).log_likelihood, grid, name)
    profile = _profile(evidence, *shape(best))
    sig2, df = profile.squares / profile.size, 1 + (profile.root_variance > 0) + (model != "BM")
    estimates, variances = _states(evidence, profile, sig2, observed)
    alpha, decay = best * (model == "OU"), best * (model == "EB")
    return TraitFit(tree, observed, estimates, variances, sig2, model, alpha, decay, profile.log_likelihood, df, notes)


def check_varies(observed: Vector) -> None:
    if np.nanmin(observed) == np.nanmax(observed):
        raise RevError("the trait has the same value everywhere, so there is no rate to estimate")
