"""dnCDBDP."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.monitors.columns import sampler
from revpy.builtins.monitors.histories import CharacterMap, NodeStates
from revpy.builtins.rates.types import RATE_GENERATOR
from revpy.builtins.sse.events import EVENT_MAP
from revpy.builtins.sse.values import TreeWithStates, Unsimulated, with_states
from revpy.builtins.tree_priors.family import Arguments, Observed, TimeTreePrior, ages_of, doubtful_fossils, tree_prior
from revpy.builtins.tree_priors.tips import with_taxa
from revpy.errors import RevError, listing
from revpy.graph.types import ANY
from revpy.kernels.maths import random_seed
from revpy.kernels.operands import CHAIN_RNG, is_symbolic, shape_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Matrix, Rng, Vector
from revpy.phylo.markov.epochs import rates_of
from revpy.phylo.sse import histories, pruning
from revpy.phylo.sse.lineages import Lineages, lineages_of
from revpy.phylo.sse.process import Process, Speciation, process_of
from revpy.phylo.sse.simulation import Wanted, simulate
from revpy.phylo.tree import Tree

_DECLARATION = (
    "dnCDBDP|dnCDSSBDP|dnCDFBDP|dnBirthDeathMultiRate|dnBirthDeathShift|dnCDCladoBDP(START: RealPos"
    f", speciationRates/lambda/cladoEventMap: RealPos[]|{EVENT_MAP}, extinctionRates/mu: RealPos[]"
    f", psi/phi: RealPos[] = NULL, Q: {RATE_GENERATOR}|DECRateMatrix = NULL, delta: RealPos = 1, pi: Simplex = NULL"
    ', rho: Probability|Probability[] = 1, condition: String = "time" {time|survival}, nTimeSlices: RealPos = 500'
    ', simulateCondition: String = "startTime" {startTime|numTips|tipStates|tree}, minNumLineages: Natural = 0'
    ", maxNumLineages: Natural = 500, exactNumLineages: Natural = 100, maxTime: RealPos = 1000"
    ", pruneExtinctLineages: Bool = TRUE, allowRateShiftsAtExtinctLineages: Bool = TRUE"
    ", taxa: Taxon[] = NULL) ~ TimeTree"
)
_FIXED = ("minNumLineages", "maxNumLineages", "exactNumLineages", "allowRateShiftsAtExtinctLineages")


def table_row(table: Any, row: int, size: int) -> Any:
    return array_step((size,), _copy_row, table, row) if is_symbolic(table) else table[row, :size]


def _copy_row(out: Vector, table: Matrix, row: int) -> None:
    for i in range(out.size):
        out[i] = table[row, i]


def _still(tree: Any) -> TreeWithStates:
    if not isinstance(tree, Tree):
        raise RevError("this monitor needs a dnCDBDP tree that does not change during the run; clamp it")
    return with_states(tree)


def state_count(given: Arguments) -> int:
    return length(given["extinctionRates"])


class StateDependent(TimeTreePrior):
    """A birth-death process whose rates depend on a state that changes: birth-death-shift, BiSSE, MuSSE, HiSSE, ClaSSE.

    Each vector has an element per state. States change along branches at the rates delta x Q (by default fnJC), and
    at speciation if speciationRates is a map of cladogenetic events. psi is the rate of fossil sampling, rho the
    chance that a living species is sampled, and pi the probabilities of the states at the start (by default equal).

    The density is that of the tree and of the tip states given by clampCharData(); without those, every tip may be in
    any state. It includes the speciation at the root. "survival" conditions on samples from both of the root's
    daughters, or from the origin's one lineage. The solver chooses its own steps, so nTimeSlices is not needed.

    A draw has between minNumLineages and maxNumLineages living tips. With simulateCondition="numTips" it instead grows
    until it has exactNumLineages, for at most maxTime; with "tree", redraw() keeps the tree and draws its states.
    If `taxa` are given, the tree must have just those tips, and comes from clamp() or setValue() instead.

    > X ~ dnCDBDP(rootAge=tree.rootAge(), speciationRates=[0.3, 0.6], extinctionRates=[0.1, 0.1], delta=rate)
    > X.clamp(tree)
    """

    def arguments(self, parameters: Sequence[Any]) -> Arguments:
        given = super().arguments(parameters)
        return {**given, "Q": rates_of(given["Q"])}

    def check(self, *parameters: Any) -> None:
        given = self.arguments(parameters)
        states, speciation = state_count(given), given["speciationRates"]
        sizes = {"speciationRates": speciation.states if isinstance(speciation, Speciation) else length(speciation)}
        sizes |= {label: length(given[label]) for label in ("psi", "Q", "pi", "rho") if shape_of(given[label])}
        for label, size in sizes.items():
            if size != states:
                raise RevError(f"{self.name}(): '{label}' has {size} states, but 'extinctionRates' has {states}")
        if not states:
            raise RevError(f"{self.name}() needs the rates of one state or more")
        least, most, exact, _ = (fixed(given[label], label) for label in _FIXED)
        if least > most or exact < 2:
            raise RevError(f"{self.name}() needs minNumLineages <= maxNumLineages, and exactNumLineages of 2 or more")
        if given["simulateCondition"] == "tipStates":
            raise RevError(f'{self.name}() cannot simulate a tree for given tip states; use "numTips" or "startTime"')

    def process(self, given: Arguments) -> Process:
        states, speciation, q, delta = state_count(given), given["speciationRates"], given["Q"], given["delta"]
        if not isinstance(speciation, Speciation):
            speciation = Speciation.inherited(speciation, states)
        if q is None:
            q = np.full((states, states), 1 / max(1, states - 1))
        psi, pi = 0.0 if given["psi"] is None else given["psi"], 1 / states if given["pi"] is None else given["pi"]
        shift_rates = delta, delta if given["allowRateShiftsAtExtinctLineages"] else 0.0
        by_state = given["extinctionRates"], psi, given["rho"], pi
        return process_of(speciation, by_state, q, shift_rates, self.start(given))

    def operands(self, tree: Any, given: Arguments) -> tuple[Process, Lineages]:
        codes, allowed = with_states(tree).tip_codes(state_count(given))
        from_origin = "originAge" in given
        start = self.start(given) if from_origin or is_symbolic(tree) else ages_of(tree)[-1]
        return self.process(given), lineages_of(tree, codes, allowed, start, from_origin)

    def with_checked_tips(self, tree: Tree, given: Arguments) -> Tree:
        """States that came with the tree are dropped: they are data only through clampCharData()."""
        if tree.tip_count < 2:
            raise RevError(f"{self.name} needs a tree with two tips or more")
        if given["taxa"] is not None:
            with_taxa(tree, fixed(given["taxa"], "'taxa'"))
        ages = ages_of(tree)
        if given["psi"] is None and (fossils := np.flatnonzero(ages[: tree.tip_count]).tolist()):
            raise RevError(
                f"{listing([tree.names[tip] for tip in fossils], 3)} did not reach the present (by up to "
                f"{ages[fossils].max():.3g}); give {self.name} the fossil sampling rates 'psi' or, if the gaps "
                "come from rounding, use the tree's makeUltrametric()"
            )
        return TreeWithStates.of(tree)

    def remarks(self, value: Tree, *parameters: Any) -> Iterator[str]:
        if np.any(self.arguments(parameters)["rho"]):
            yield from doubtful_fossils(value)

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        return pruning.log_density(*self.operands(tree, given), given["condition"] == "survival")

    def log_density(self, state: Any, *parameters: Any) -> Any:
        return super().log_density(_resolved(state), *parameters)

    def value_of(self, state: Any, *parameters: Any) -> Any:
        return super().value_of(_resolved(state), *parameters)

    def faithful_draw(self, rng: Rng, *parameters: Any) -> Any:
        return self.draw(rng, *parameters)

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        given, seed = self.arguments(parameters), rng.integers(2**63)
        exact = given["exactNumLineages"] if given["simulateCondition"] == "numTips" else None
        limits = given["minNumLineages"], given["maxNumLineages"], exact, not given["pruneExtinctLineages"]
        wanted = Wanted(given["maxTime"] if exact else self.start(given), "originAge" in given, *limits)

        def state() -> Any:
            if not given["allowRateShiftsAtExtinctLineages"]:
                raise RevError(f"{self.name} cannot simulate a tree with allowRateShiftsAtExtinctLineages=FALSE")
            if given["taxa"] is not None:
                raise RevError(f"{self.name} cannot simulate a tree of given 'taxa'; use clamp() or setValue() first")
            p = self.process(given)
            tree = TreeWithStates.simulated(*simulate(np.random.default_rng(seed), p, wanted), p)
            return Observed(tree) if exact else tree  # a tree of a given size has an age of its own

        return Unsimulated(state)

    def history(self, tree: Any, given: Arguments, rng: Rng = CHAIN_RNG) -> Any:
        return histories.draw_history(rng, *self.operands(tree, given))

    def node_states(self, tree: Any, *parameters: Any) -> NodeStates:
        tree, given = _still(tree), self.arguments(parameters)
        table, states, data = self.history(tree, given), state_count(given), tree.tip_states
        named = data.alphabet.states if data else ()
        labels = named if len(named) >= states else tuple(map(str, range(states)))
        first, last = (table_row(table, row, tree.node_count) for row in (histories.FIRST_STATE, histories.LAST_STATE))
        return NodeStates(tree, data and data.kind, labels, first, last)

    def character_map(self, tree: Any, character: int, *parameters: Any) -> CharacterMap:
        """A history has any number of shifts, so a chain keeps the rates and a seed, from which it is drawn later."""
        if character != 1:
            raise RevError(f"{self.name} has one character, so 'index' must be 1")
        operands = self.operands(_still(tree), self.arguments(parameters))
        slots, _ = sampler((scalar_step(random_seed, CHAIN_RNG), operands), ANY)
        draw = histories.stay_drawer(slots, *operands)
        return CharacterMap(tree, slots, lambda cells: draw(cells, int(cells[0])))


def _resolved(state: Any) -> Any:
    return state.state if isinstance(state, Unsimulated) else state


@tree_prior(_DECLARATION.replace("START", "rootAge"))
class FromRoot(StateDependent):
    __doc__ = StateDependent.__doc__
    requires = positive("rootAge")


@tree_prior(_DECLARATION.replace("START", "originAge"))
class FromOrigin(StateDependent):
    __doc__ = StateDependent.__doc__
    requires = positive("originAge")
