"""What a fit of a discrete character holds, and its report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from revpy.columns import lined_up
from revpy.errors import listing
from revpy.kernels.steps import array_step
from revpy.kernels.types import Cube, IntMatrix, Matrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import search
from revpy.phylo.markov.gamma_edges import category_rates
from revpy.phylo.markov.likelihood import GIVEN, Likelihood, Workings
from revpy.phylo.markov.optimiser import Box
from revpy.phylo.markov.search import SAME_SUMMIT, Summit
from revpy.phylo.markov.transitions import EdgeRates
from revpy.phylo.tree import Tree


@dataclass(frozen=True, eq=False)
class MkFit:
    """Arrays with a row for each node or branch follow the tree's numbering: the tips first, the root last."""

    title: str
    data: DiscreteData  # in the model's states
    root_name: str
    likelihood: Likelihood
    box: Box
    summits: Sequence[Summit]  # one for each start, the highest first

    @property
    def tree(self) -> Tree:
        return self.likelihood.tree

    @property
    def states(self) -> tuple[str, ...]:
        return self.data.alphabet.states

    @property
    def design(self) -> IntMatrix:
        return self.likelihood.design

    @property
    def log_likelihood(self) -> float:
        return self.summits[0].log_likelihood

    @property
    def df(self) -> int:
        """The number of fitted parameters."""
        return search.free_parameters(self.box)

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.log_likelihood)

    @property
    def converged(self) -> bool:
        return self.summits[0].converged

    @cached_property
    def _at_best(self) -> Workings:
        return self.likelihood.evaluate(self.summits[0].x, with_slopes=False)[1]

    @cached_property
    def _given_root(self) -> Workings:
        """Both passes, with the root's frequencies held at their fitted values."""
        return replace(self.likelihood, root_rule=GIVEN, root=self.root).evaluate(self.summits[0].x)[1]

    @property
    def rates(self) -> Vector:
        """In the numbering of `design`."""
        return self._at_best.rates

    @property
    def q(self) -> Matrix:
        return self._at_best.q

    @property
    def root(self) -> Vector:
        return self._at_best.root

    @cached_property
    def ancestral_states(self) -> Matrix:
        """Node x state: the marginal probabilities, given all the tips."""
        return _normalised(self._given_root.joint)

    def _changes(self, rates: Sequence[int]) -> str:
        cells = np.argwhere(np.isin(self.design, np.add(rates, 1)))
        return listing((f"{self.states[i]} -> {self.states[j]}" for i, j in cells), 8)

    def notes(self) -> Iterator[str]:
        """What a reader should know before trusting the numbers."""
        alphabet, codes = self.data.alphabet, self.likelihood.codes.tolist()
        named = {state for code in set(codes) for state in alphabet.states_of(code)}
        if unseen := [label for state, label in enumerate(self.states) if state not in named]:
            yield f"No tip is in these states of the model: {listing(unseen, 8)}."
        if count := sum(map(alphabet.is_polymorphic, codes)):
            yield f"{count} polymorphic tips count as uncertain; fitpolyMk() models polymorphism."
        if not self.tree.rooted and not np.array_equal(self.q, self.q.T):
            yield "The tree is unrooted, but the result depends on where its root is taken to be."
        if self.box.lower[0] < self.box.upper[0]:
            if zero := np.flatnonzero(self.rates == 0).tolist():
                yield f"On the boundary, at a rate of 0: {self._changes(zero)}."
            if unbounded := search.unbounded_rates(self.likelihood, self.summits[0]):
                yield f"The data put no upper limit on these rates: {self._changes(unbounded)}."
        lower = [s.log_likelihood for s in self.summits if s.log_likelihood < self.log_likelihood - SAME_SUMMIT]
        if lower:
            reached = len(self.summits) - len(lower)
            yield (
                f"The starts disagree: {reached} of {len(self.summits)} reached this optimum, and the next best is "
                f"{lower[0]:.4f}.{' Try a larger nstarts.' if reached < 3 else ''}"
            )
        if not self.converged:
            yield "The search did not converge: the likelihood was still rising."

    def _details(self) -> Iterator[str]:
        yield f"Root frequencies ({self.root_name}):"
        yield _table([""], self.states, self.root[None])
        yield ""
        yield f"Log-likelihood {self.log_likelihood:.6f}, {self.df} fitted parameters, AIC {self.aic:.4f}"

    def __str__(self) -> str:
        head = [f"{self.title}: {self.tree.tip_count} tips, {len(self.states)} states", ""]
        rates = ["Rates from row to column:", _table(self.states, self.states, self.q), ""]
        return "\n".join([*head, *rates, *self._details(), *self.notes()])


@dataclass(frozen=True, eq=False)
class GammaMkFit(MkFit):
    categories: int

    @property
    def alpha(self) -> float:
        return math.exp(self.summits[0].x[-1])

    @cached_property
    def category_rates(self) -> Vector:
        rates: Vector = array_step((self.categories,), category_rates, self.alpha)
        return rates

    def _ratios(self, transitions: Cube) -> Vector:
        """For each branch, the factor by which the likelihood changes if it alone takes another matrix."""
        ratios: Vector = (self._given_root.slopes * transitions).sum(axis=(1, 2))
        return ratios

    @cached_property
    def rate_probabilities(self) -> Matrix:
        """Branch x category, with the rates of all the other branches integrated out."""
        times, order = self.tree.lengths[:-1], self.likelihood.order
        columns = [self._ratios(EdgeRates().transitions(self.q, rate * times, order)) for rate in self.category_rates]
        return _normalised(np.column_stack(columns))

    @property
    def edge_rates(self) -> Vector:
        """The mean of each branch's relative rate over the categories."""
        return self.rate_probabilities @ self.category_rates

    @cached_property
    def mean_rates(self) -> Vector:
        """The mean of each branch's relative rate under the fitted model itself, given the data."""
        if self.likelihood.edges.categories:
            return self.edge_rates
        # A gamma density times its variable is the density of the next shape.
        stretched = self.tree.lengths[:-1] * (1 + 1 / self.alpha)
        return self._ratios(self.likelihood.edges.transitions(self.q, stretched, self.likelihood.order, self.alpha + 1))

    def notes(self) -> Iterator[str]:
        if self.box.lower[-1] < self.box.upper[-1]:
            if self.alpha > search.SHAPE_BOUNDS[1] / 2:
                yield "alpha is at its upper bound: there is no sign that rates vary among edges."
            elif self.alpha < search.SHAPE_BOUNDS[0] * 2:
                yield "alpha is at its lower bound."
        yield from super().notes()

    def _details(self) -> Iterator[str]:
        yield f"Shape of the gamma distribution (alpha): {self.alpha:.6g}\n"
        yield from super()._details()


@dataclass(frozen=True, eq=False)
class PagelFit(MkFit):
    """The dependent model."""

    independent: MkFit

    @property
    def likelihood_ratio(self) -> float:
        """Twice the gain in log likelihood."""
        return max(0.0, 2 * (self.log_likelihood - self.independent.log_likelihood))

    @property
    def p_value(self) -> float:
        return chi_squared_tail(self.likelihood_ratio, self.df - self.independent.df)

    def notes(self) -> Iterator[str]:
        yield from super().notes()
        if not self.independent.converged:
            yield "The search for the independent model did not converge."

    def _details(self) -> Iterator[str]:
        yield from super()._details()
        apart = self.independent
        yield f"If independent: {apart.log_likelihood:.6f}, {apart.df} fitted parameters, AIC {apart.aic:.4f}"
        yield f"Likelihood ratio {self.likelihood_ratio:.4f} on {self.df - apart.df} df, P = {self.p_value:.4g}"


def chi_squared_tail(x: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, x))


def _normalised(rows: Matrix) -> Matrix:
    shares: Matrix = rows / rows.sum(axis=1, keepdims=True)
    return shares


def _table(rows: Sequence[str], columns: Sequence[str], values: Matrix) -> str:
    cells = [["", *columns], *([label, *(f"{value:.6g}" for value in row)] for label, row in zip(rows, values))]
    return "\n".join(f"  {line}" for line in lined_up(cells, right=range(len(columns) + 1)))
