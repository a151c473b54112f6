"""The arguments of dnPhyloCTMC, and the steps that follow from them alone."""

from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.core.vectors import items, length
from revpy.builtins.rates.types import stationary_frequencies
from revpy.kernels.operands import shape_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import IntMatrix, Matrix
from revpy.phylo import alphabets
from revpy.phylo.characters import DiscreteData
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.markov import epochs, mixing, transitions
from revpy.phylo.markov.codings import Coding
from revpy.phylo.markov.epochs import Epochs, RangeMatrix
from revpy.phylo.markov.patterns import Patterns, site_patterns
from revpy.phylo.markov.polytomies import pruning_order
from revpy.phylo.markov.pruning import Walk
from revpy.phylo.markov.transitions import GammaEdges

_MOLECULES = {
    "DNA": alphabets.DNA,
    "RNA": alphabets.RNA,
    "AA": alphabets.PROTEIN,
    "Protein": alphabets.PROTEIN,
    "Codon": alphabets.CODONS,
    "Binary": alphabets.standard("01"),
    "Restriction": alphabets.standard("01"),
}
FEW_PATTERNS = 3  # up to this many, transition matrices would cost more than the pruning
_SYMBOLS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


class Process(NamedTuple):
    """The arguments of dnPhyloCTMC, and the cladoProbs of dnPhyloCTMCClado."""

    tree: Any
    q: Any
    root: Any
    branch_rates: Any
    site_matrices: Any = None
    site_rates: Any = None
    site_rate_weights: Any = None
    invariable: Any = None
    error_probability: Any = None
    error_frequencies: Any = None
    sites: int = 0
    type: str | None = None
    ambiguous_as_gap: bool = False
    coding: str = "all"
    store_internal_nodes: bool = False
    keeps_gaps: bool = False
    cladogenesis: Any = None

    @property
    def states(self) -> int:
        return transitions.state_count(self.q)

    @property
    def has_many_matrices(self) -> bool:
        return isinstance(self.q, list) or (not isinstance(self.q, tuple) and len(shape_of(self.q)) == 3)

    @property
    def has_many_roots(self) -> bool:
        """A site model may have root frequencies for each of its matrices."""
        return len(shape_of(self.root)) == 2

    @property
    def is_exponential(self) -> bool:
        """Whether every transition matrix is exp(tQ)."""
        return not (isinstance(self.q, GammaEdges) or epochs.needs_timeline(self.q))

    @property
    def has_one_matrix_a_site(self) -> bool:
        """Whether the transitions of a site on all its branches are exponentials of one rate matrix."""
        return self.is_exponential and (self.mixes_matrices or not self.has_many_matrices)

    @property
    def mixes_matrices(self) -> bool:
        return self.site_matrices is not None and self.site_matrices is not False

    def alphabet(self) -> alphabets.Alphabet:
        """Of a draw."""
        kind = self.type or ("DNA" if self.states == 4 else "Standard")
        if kind in _MOLECULES:
            return _MOLECULES[kind]
        if kind == "Standard" and self.states <= len(_SYMBOLS):
            return alphabets.standard(_SYMBOLS[: self.states])
        return alphabets.natural_numbers(self.states)

    def alphabet_like(self, observed: alphabets.Alphabet) -> alphabets.Alphabet:
        """Of a draw that replaces data. Their file may list more symbols than Q has states, or fewer numbers."""
        count = len(observed.states)
        if count == self.states or (count > self.states and observed.name in ("Standard", "NaturalNumbers")):
            return observed
        return alphabets.natural_numbers(self.states) if observed.name == "NaturalNumbers" else self.alphabet()

    @property
    def live_tree(self) -> LiveTree:
        return self.tree if isinstance(self.tree, LiveTree) else LiveTree.of(self.tree)

    @property
    def walk(self) -> Walk:
        return Walk(self.tree.parents, pruning_order(self.tree))

    @property
    def ascertainment(self) -> Coding:
        return Coding.named(self.coding, self.states)

    @property
    def invariable_share(self) -> Any:
        return 0.0 if self.invariable is None else self.invariable

    @property
    def has_errors(self) -> bool:
        return self.error_probability is not None

    def patterns(self, data: DiscreteData) -> Patterns:
        return site_patterns(self.tree.names, data, self.states, self.ambiguous_as_gap, self.ascertainment)

    def with_errors(self, table: Matrix) -> Any:
        if not self.has_errors:
            return table
        frequencies = _shares(self.error_frequencies, self.states)
        return array_step(table.shape, mixing.blur, table, self.error_probability, frequencies)

    def observed(self, codes: IntMatrix, table: Matrix) -> tuple[IntMatrix, Any]:
        """For `prune`, which takes a code below the number of states to be that state for certain."""
        if not self.has_errors:
            return codes, table
        return codes.astype(int) + self.states, self.with_errors(np.vstack([table[: self.states], table]))

    def categories(self) -> list[Any]:
        return items(self.site_rates) if self.site_rates is not None and length(self.site_rates) else [1.0]

    def speeds(self) -> list[Any]:
        """Of the sites that can change."""
        if self.invariable is None:
            return self.categories()
        return [scalar_step(mixing.variable_rate, rate, self.invariable) for rate in self.categories()]

    def matrices(self) -> list[Any]:
        """Those of the mixture across sites."""
        return items(self.q) if self.mixes_matrices else [self.q]

    def shares(self) -> tuple[Any, Any]:
        """Of the matrices, and of the speeds."""
        rates = 0 if self.site_rates is None else length(self.site_rates)
        matrices = length(self.q) if self.mixes_matrices else 1
        return _shares(self.site_matrices, matrices), _shares(self.site_rate_weights, rates or 1)

    def root_frequencies(self) -> list[Any]:
        """For each of the matrices."""
        if self.has_many_roots:
            return items(self.root)
        return [usual_frequencies(q) if self.root is None else self.root for q in self.matrices()]

    def rates_by_kind(self) -> tuple[Any, list[tuple[Any, Any, Any]]]:
        """The probability of each kind of site; and its Q, its time on each branch and its root frequencies."""
        times = [transitions.branch_times(self.tree.lengths, self.branch_rates, speed) for speed in self.speeds()]
        kinds = []
        for q, root in zip(self.matrices(), self.root_frequencies()):
            kinds += [(q, time, root) for time in times]
            if self.invariable is not None:
                kinds.append((np.zeros((self.states, self.states)), np.zeros(self.tree.node_count - 1), root))
        return array_step((len(kinds),), mixing.kind_weights, *self.shares(), self.invariable_share), kinds

    def kinds_of_site(self) -> tuple[Any, list[tuple[Any, Any]]]:
        """Their probabilities, and each one's transition matrices and root frequencies."""
        (weights, kinds), order = self.rates_by_kind(), transitions.branch_order(self.tree.lengths)

        def matrices(q: Any, times: Any) -> Any:
            if epochs.needs_timeline(q):
                return epochs.transition_matrices(epochs.timeline(q, self.tree, times))
            return transitions.transition_matrices(q, times, order)

        return weights, [(matrices(q, times), root) for q, times, root in kinds]


def usual_frequencies(q: Any) -> Any:
    """Those of the root unless others are given. Ranges have equal ones, since they settle in the empty range."""
    if isinstance(q, Epochs):
        return usual_frequencies(q.matrices[0])
    if isinstance(q, RangeMatrix):
        return _shares(None, length(q.q))
    return stationary_frequencies(q.q if isinstance(q, GammaEdges) else q)


def _shares(given: Any, count: int) -> Any:
    return given if shape_of(given) else np.full(count, 1 / count)
