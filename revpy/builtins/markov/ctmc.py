"""dnPhyloCTMC: discrete characters on a tree. Its stages are in `revpy.phylo.markov`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.markov import density, histories, range_data, splitting
from revpy.builtins.markov.process import Process
from revpy.builtins.monitors.histories import CharacterMap, NodeStates
from revpy.builtins.rates.site_models import SiteModel
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.steps import gather
from revpy.kernels.types import IntMatrix, Rng
from revpy.language.variables import check_size
from revpy.phylo.character_recoding import absent_cells
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import simulation
from revpy.phylo.markov.codings import Coding
from revpy.phylo.markov.epochs import Epochs, ages_of
from revpy.phylo.markov.transitions import state_count
from revpy.phylo.matching import unused_rows

_LABELLED = {"Standard", "NaturalNumbers"}
GENERATORS = "RateGenerator|RateGenerator[]|DECRateMatrix|DECRateMatrix[]|EpochRateGenerator"


def _check_count(label: str, given: Any, expected: int, of: str) -> None:
    if shape_of(given) not in ((), (expected,)):
        raise RevError(f"'{label}' has {size_of(given)} elements, but there are {expected} {of}")


def _refuse_the_unimplemented(process: Process, name: str) -> None:
    if process.store_internal_nodes:
        raise RevError(f"{name}() does not implement storeInternalNodes=TRUE; ancestral states have a monitor")
    if process.type in ("Doublet", "PoMo"):
        raise RevError(f'{name}() does not implement type="{process.type}"')


def _spelled_out(process: Process) -> Process:
    """A site model stands for Q and for the arguments that mix sites."""
    if not isinstance(model := process.q, SiteModel):
        return process
    own = process.root, process.site_matrices, process.site_rates, process.site_rate_weights, process.invariable
    if any(argument is not None for argument in own):
        raise RevError("a SiteMixtureModel has its own rootFrequencies, siteMatrices, siteRates and pInv")
    if len(model.matrices) > 1:
        process = process._replace(q=gather(model.matrices), site_matrices=model.matrix_weights)
    else:
        process = process._replace(q=model.matrices[0])
    return process._replace(root=model.root, site_rates=model.rates, site_rate_weights=model.rate_weights)


def _check_matrices(process: Process) -> None:
    branches, listed = process.tree.node_count - 1, process.q if isinstance(process.q, list) else [process.q]
    if len(set(map(state_count, listed))) != 1:
        raise RevError("'Q' needs one rate matrix or more, all with the same number of states")
    if isinstance(listed[0], Epochs):
        ages_of(process.tree)
    if process.mixes_matrices:
        if not process.has_many_matrices:
            raise RevError("'siteMatrices' needs 'Q' to be a vector of rate matrices")
        _check_count("siteMatrices", process.site_matrices, length(process.q), "rate matrices")
    elif process.has_many_matrices:
        if isinstance(listed[0], Epochs):
            raise RevError("a vector from fnEpoch() can only be a mixture across sites; give 'siteMatrices'")
        if length(process.q) != branches:
            raise RevError(
                f"'Q' has {length(process.q)} matrices, but the tree has {branches} branches; "
                "for a mixture across sites, give 'siteMatrices'"
            )
        if process.root is None:
            raise RevError("with a rate matrix for each branch, 'rootFrequencies' must be given")


def _draw_codes(rng: Rng, process: Process, scored: NDArray[np.bool_]) -> IntMatrix:
    if not scored.size:
        return np.zeros(scored.shape, np.int64)
    if process.cladogenesis is not None:
        return splitting.drawn_tips(rng, process, scored.shape[1])
    errors = process.with_errors(np.eye(process.states)).T if process.has_errors else None
    return simulation.draw_sites(rng, process.tree, *process.kinds_of_site(), errors, process.ascertainment, scored)


def _draw_data(rng: Rng, process: Process) -> DiscreteData:
    check_size(process.sites * process.tree.node_count)
    codes = _draw_codes(rng, process, np.ones((process.tree.tip_count, process.sites), bool))
    return DiscreteData.from_codes(process.tree.names, codes, process.alphabet())


@distribution(
    f"dnPhyloCTMC(tree: Tree, Q: {GENERATORS}|EpochRateGenerator[]|GammaEdgeProcess|SiteMixtureModel"
    ", rootFrequencies: Simplex = NULL, branchRates: RealPos|RealPos[] = 1, siteMatrices: Simplex|Bool = NULL"
    ", siteRates: RealPos[] = NULL, siteRatesProbs: Simplex = NULL, pInv: Probability = NULL"
    ", observationErrorProbability: Probability = NULL, observationErrorFrequencies: Simplex = NULL"
    ", nSites: Natural = 0"
    ", type: String = NULL {DNA|RNA|AA|Codon|Doublet|PoMo|Protein|Standard|NaturalNumbers|Binary|Restriction}"
    ', treatAmbiguousAsGap: Bool = FALSE, coding: String = "all" {all|noabsencesites|nopresencesites|informative'
    "|variable|nosingletonpresence|nosingletonabsence|nosingletons}, storeInternalNodes: Bool = FALSE"
    ", gapMatchClamped: Bool = TRUE)"
    f" ~ {DISCRETE}"
)
class PhyloCTMC(Family):
    """Discrete characters that evolve independently down a tree, each as a continuous-time Markov chain.

    Q is a rate matrix; a vector of them, one for each branch or, with siteMatrices, a mixture across sites; or the
    result of fnEpoch() or fnGammaEdges(). The root's frequencies are Q's stationary ones unless given. Each site takes
    one of the siteRates, with equal probabilities unless siteRatesProbs is given. With probability pInv it never
    changes, and the other sites' rates are divided by 1 - pInv. A polymorphic tip counts as uncertain.

    Q may also be a SiteMixtureModel, as from fnGammaASRV(), which then says all that varies across sites.

    With observationErrorProbability, that share of the cells is recorded as a draw from observationErrorFrequencies,
    by default equal, in place of the true state.

    `coding` says which characters the study would have recorded. Each is conditioned on being such among the tips
    that are scored for it, and any that is not is left out. "variable" ones have two states or more; "informative"
    ones have two states that are each seen twice or more. The other codings are for two states, with 0 for absence.

    A first draw has nSites characters. Clamped data bring their own number, which later draws keep, and with
    gapMatchClamped their gaps and missing cells too.

    > x ~ dnPhyloCTMC(tree, fnJC(3), branchRates=rate, type="Standard", nSites=5)
    """

    def process(self, *parameters: Any) -> Process:
        return _spelled_out(Process(*parameters))

    def check(self, *parameters: Any) -> None:
        process = self.process(*parameters)
        fixed(process[-7:-1], "each of the arguments from 'nSites' on")
        _refuse_the_unimplemented(process, self.name)
        _check_matrices(process)
        lengths = process.tree.lengths
        if process.tree.tip_count < 2 or not (is_symbolic(lengths) or (lengths[:-1] >= 0).all()):
            raise RevError(
                f"{self.name}() needs a tree with two tips or more, and a length of 0 or more on each branch"
            )
        if not process.has_many_roots:
            _check_count("rootFrequencies", process.root, process.states, "states in 'Q'")
        _check_count("branchRates", process.branch_rates, process.tree.node_count - 1, "branches")
        _check_count("observationErrorFrequencies", process.error_frequencies, process.states, "states in 'Q'")
        if process.error_frequencies is not None and not process.has_errors:
            raise RevError("'observationErrorFrequencies' needs 'observationErrorProbability'")
        Coding.named(process.coding, process.states)
        rates = 0 if process.site_rates is None else length(process.site_rates)
        _check_count("siteRatesProbs", process.site_rate_weights, rates, "siteRates")
        if (expected := len(process.alphabet().states)) != process.states:
            raise RevError(f"'Q' has {process.states} states, but data of type {process.type} have {expected}")

    def state_of(self, value: DiscreteData, *parameters: Any) -> DiscreteData:
        process = self.process(*parameters)
        kinds = {value.kind, process.alphabet().name}
        if process.type and len(kinds) > 1 and not kinds <= _LABELLED:
            raise RevError(f'the data are of type {value.kind}, but this {self.name} has type="{process.type}"')
        count = len(value.alphabet.states)
        if count < process.states and value.kind != "NaturalNumbers":
            raise RevError(
                f"the rate matrix has {process.states} states, but the data have {count}; "
                "for hidden states use expandCharacters(), and for polymorphism polyStates()"
            )
        if not len(value.included_characters):
            raise RevError("the data have no included characters")
        range_data.check_areas(process.q, value)
        process.patterns(value)
        return value

    def remarks(self, value: DiscreteData, *parameters: Any) -> Iterator[str]:
        process = self.process(*parameters)
        yield from unused_rows(process.tree.names, value.names)
        yield from range_data.empty_ranges(process.q, value, process.tree.names)
        if dropped := process.patterns(value).dropped:
            reason = "do not vary" if process.coding == "variable" else "could not have been recorded"
            yield f'{dropped} characters {reason}, so coding="{process.coding}" leaves them out'

    def log_density(self, state: DiscreteData, *parameters: Any) -> Any:
        process = self.process(*parameters)
        return density.log_likelihood(process, process.patterns(state))

    def draw(self, rng: Rng, *parameters: Any) -> DiscreteData:
        return _draw_data(rng, self.process(*parameters))

    def draw_like(self, rng: Rng, state: DiscreteData, *parameters: Any) -> DiscreteData:
        process = self.process(*parameters)
        names, sites = process.tree.names, len(state.included_characters)
        alphabet = process.alphabet_like(state.alphabet)
        if not sites or not all(map(state.has_taxon, names)) or alphabet.name != state.kind:
            return _draw_data(rng, process._replace(sites=sites or process.sites))
        absent = absent_cells(state, names, alphabet)
        if any(process.ascertainment):
            absent = absent[:, process.patterns(state).of_sites >= 0]
        scored = (absent == 0) | (not process.keeps_gaps)
        return DiscreteData.from_codes(names, np.where(scored, _draw_codes(rng, process, scored), absent), alphabet)

    def node_states(self, value: DiscreteData, *parameters: Any) -> NodeStates:
        return histories.node_states(self.process(*parameters), value)

    def character_map(self, value: DiscreteData, character: int, *parameters: Any) -> CharacterMap:
        return histories.character_map(self.process(*parameters), value, character)
