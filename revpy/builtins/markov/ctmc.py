"""dnPhyloCTMC: discrete characters on a tree. Its stages are in `revpy.phylo.markov`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.markov import histories
from revpy.builtins.markov.process import Process
from revpy.builtins.monitors.histories import CharacterMap, NodeStates
from revpy.builtins.rates.free import stacked
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.steps import gather, scalar_step
from revpy.kernels.types import Rng
from revpy.language.variables import check_size
from revpy.phylo.characters import DiscreteData
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.markov import mixing, simulation
from revpy.phylo.markov.sites import pattern_likelihoods
from revpy.phylo.matching import unused_rows

_LABELLED = {"Standard", "NaturalNumbers"}


def _check_count(label: str, given: Any, expected: int, of: str) -> None:
    if shape_of(given) not in ((), (expected,)):
        raise RevError(f"'{label}' has {size_of(given)} elements, but there are {expected} {of}")


def _refuse_the_unimplemented(process: Process) -> None:
    for what, is_asked_for in {
        "observationErrorProbability": process.error_probability is not None,
        "observationErrorFrequencies": process.error_frequencies is not None,
        "storeInternalNodes=TRUE": process.store_internal_nodes,
        f'coding="{process.coding}"': process.coding not in ("all", "variable"),
        f'type="{process.type}"': process.type in ("Doublet", "PoMo"),
    }.items():
        if is_asked_for:
            raise RevError(f"dnPhyloCTMC() does not implement {what}")


def _check_matrices(process: Process) -> None:
    branches = process.tree.node_count - 1
    if process.mixes_matrices:
        if not process.has_many_matrices:
            raise RevError("'siteMatrices' needs 'Q' to be a vector of rate matrices")
        _check_count("siteMatrices", process.site_matrices, length(process.q), "rate matrices")
    elif process.has_many_matrices:
        if length(process.q) != branches:
            raise RevError(
                f"'Q' has {length(process.q)} matrices, but the tree has {branches} branches; "
                "for a mixture across sites, give 'siteMatrices'"
            )
        if process.root is None:
            raise RevError("with a rate matrix for each branch, 'rootFrequencies' must be given")


@distribution(
    "dnPhyloCTMC(tree: Tree, Q: RateGenerator|RateGenerator[]|GammaEdgeProcess, rootFrequencies: Simplex = NULL"
    ", branchRates: RealPos|RealPos[] = 1, siteMatrices: Simplex|Bool = NULL, siteRates: RealPos[] = NULL"
    ", siteRatesProbs: Simplex = NULL, pInv: Probability = NULL, observationErrorProbability: Probability = NULL"
    ", observationErrorFrequencies: Simplex = NULL, nSites: Natural = 0"
    ", type: String = NULL {DNA|RNA|AA|Codon|Doublet|PoMo|Protein|Standard|NaturalNumbers|Binary|Restriction}"
    ', treatAmbiguousAsGap: Bool = FALSE, coding: String = "all" {all|noabsencesites|nopresencesites|informative'
    "|variable|nosingletonpresence|nosingletonabsence|nosingletons}, storeInternalNodes: Bool = FALSE)"
    f" ~ {DISCRETE}"
)
class PhyloCTMC(Family):
    """Discrete characters that evolve independently down a tree, each as a continuous-time Markov chain.

    Q is a rate matrix; a vector of them, one for each branch or, with siteMatrices, a mixture across sites; or the
    result of fnGammaEdges(). The root's frequencies are Q's stationary ones unless given. Each site takes one of the
    siteRates, with equal probabilities unless siteRatesProbs is given. With probability pInv it never changes,
    and the other sites' rates are divided by 1 - pInv. A polymorphic tip counts as uncertain.

    coding="variable" conditions each site on varying among the tips that are scored for it, and leaves out any that
    does not. A draw has nSites characters; clamped data bring their own number. Observation errors, the other
    codings and storeInternalNodes are not implemented.

    > x ~ dnPhyloCTMC(tree, fnJC(3), branchRates=rate, type="Standard", nSites=5)
    """

    def check(self, *parameters: Any) -> None:
        process = Process(*parameters)
        fixed(parameters[-5:], "each of nSites, type, treatAmbiguousAsGap, coding and storeInternalNodes")
        _refuse_the_unimplemented(process)
        stacked(process.q, "Q")
        _check_matrices(process)
        lengths = process.tree.lengths
        if process.tree.tip_count < 2 or not (is_symbolic(lengths) or (lengths[:-1] >= 0).all()):
            raise RevError("dnPhyloCTMC() needs a tree with two tips or more, and a length of 0 or more on each branch")
        _check_count("rootFrequencies", process.root, process.states, "states in 'Q'")
        _check_count("branchRates", process.branch_rates, process.tree.node_count - 1, "branches")
        rates = 0 if process.site_rates is None else length(process.site_rates)
        _check_count("siteRatesProbs", process.site_rate_weights, rates, "siteRates")
        if (expected := len(process.alphabet().states)) != process.states:
            raise RevError(f"'Q' has {process.states} states, but data of type {process.type} have {expected}")

    def state_of(self, value: DiscreteData, *parameters: Any) -> DiscreteData:
        process = Process(*parameters)
        kinds = {value.kind, process.alphabet().name}
        if process.type and len(kinds) > 1 and not kinds <= _LABELLED:
            raise RevError(f'the data are of type {value.kind}, but this dnPhyloCTMC has type="{process.type}"')
        count = len(value.alphabet.states)
        if count < process.states and value.kind != "NaturalNumbers":
            raise RevError(
                f"the rate matrix has {process.states} states, but the data have {count}; "
                "for hidden states use expandCharacters(), and for polymorphism polyStates()"
            )
        if not len(value.included_characters):
            raise RevError("the data have no included characters")
        process.patterns(value)
        return value

    def remarks(self, value: DiscreteData, *parameters: Any) -> Iterator[str]:
        process = Process(*parameters)
        yield from unused_rows(process.tree.names, value.names)
        if process.coding == "variable" and (dropped := process.patterns(value).dropped):
            yield f'{dropped} characters do not vary, so coding="variable" leaves them out'

    def log_density(self, state: DiscreteData, *parameters: Any) -> Any:
        process = Process(*parameters)
        patterns = process.patterns(state)
        if not patterns.counts.size:
            return 0.0
        tree = process.tree if isinstance(process.tree, LiveTree) else LiveTree.of(process.tree)
        weights, kinds = process.kinds_of_site()
        logs = gather([pattern_likelihoods(tree, patterns, *kind) for kind in kinds])
        return scalar_step(mixing.log_likelihood, logs, weights, patterns.counts, patterns.conditioned, process.states)

    def draw(self, rng: Rng, *parameters: Any) -> DiscreteData:
        process = Process(*parameters)
        tree, sites = process.tree, process.sites
        check_size(sites * tree.node_count)
        codes = np.zeros((tree.tip_count, 0), np.int64)
        if sites:
            codes = simulation.draw_sites(rng, tree, *process.kinds_of_site(), sites, process.coding == "variable")
        return DiscreteData.from_codes(tree.names, codes, process.alphabet())

    def node_states(self, value: DiscreteData, *parameters: Any) -> NodeStates:
        return histories.node_states(Process(*parameters), value)

    def character_map(self, value: DiscreteData, character: int, *parameters: Any) -> CharacterMap:
        return histories.character_map(Process(*parameters), value, character)
