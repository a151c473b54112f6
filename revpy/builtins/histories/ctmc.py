"""dnPhyloCTMCDASiteIID: discrete characters together with their histories."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.characters.types import DISCRETE, index_of
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.markov.ctmc import PhyloCTMC
from revpy.builtins.markov.process import Process
from revpy.builtins.monitors.columns import sampler
from revpy.builtins.monitors.histories import CharacterMap, NodeStates, state_labels
from revpy.builtins.rates.types import stationary_frequencies
from revpy.engine.lowering import total
from revpy.errors import RevError
from revpy.formats.history_text import stay_rows
from revpy.graph.distribution import Family
from revpy.graph.types import ANY
from revpy.kernels.memory import call_compiled
from revpy.kernels.operands import Slot, check_memory, is_symbolic, shape_of
from revpy.kernels.steps import array_step, gather, is_numeric, run, scalar_step
from revpy.kernels.types import Cube, IntMatrix, Rng
from revpy.phylo.characters import DiscreteData
from revpy.phylo.histories import records
from revpy.phylo.histories.proposals import draw_records
from revpy.phylo.histories.records import Speeds
from revpy.phylo.histories.values import AugmentedData, LiveAugmented, LiveHistory, Paths, Tips
from revpy.phylo.markov import simulation
from revpy.phylo.markov.histories import draw_node_states
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.markov.pruning import Walk
from revpy.phylo.markov.transitions import branch_order, branch_times, state_count, transition_matrices

_PLAIN = PhyloCTMC()
_JUMPS_WORTH_COMPILING = 100_000


class Augmented(NamedTuple):
    """The arguments of dnPhyloCTMCDASiteIID."""

    tree: Any
    q: Any
    root: Any
    branch_rates: Any
    site_rates: Any
    invariable: Any
    sites: int
    type: str | None
    ambiguous_as_gap: bool
    coding: str

    @property
    def plain(self) -> Process:
        """The same process without its histories."""
        return Process(**self._asdict())._replace(site_rates=None, invariable=None)

    def frequencies(self) -> Any:
        return stationary_frequencies(self.q) if self.root is None else self.root

    def speeds(self) -> Speeds:
        """Changes keep their shares of a branch whose length moves, so their density is then per share."""
        lengths = self.tree.lengths
        times = branch_times(lengths, self.branch_rates)
        return Speeds(
            self.q, times, times if is_symbolic(lengths) else branch_times(lengths * 0 + 1, self.branch_rates)
        )

    def transitions(self, speeds: Speeds) -> Any:
        return transition_matrices(speeds.qs, speeds.times, branch_order(self.tree.lengths))


def _records(rng: Rng, process: Augmented, speeds: Speeds, states: IntMatrix) -> Cube:
    shape = *states.shape, records.width(state_count(process.q))
    check_memory(math.prod(shape))
    drawn = np.zeros(shape)
    operands = drawn, rng, process.tree.parents, states, speeds
    is_long = (np.abs(speeds.qs).max() * speeds.times.sum() + len(states)) * shape[1] > _JUMPS_WORTH_COMPILING
    if not (call_compiled(draw_records, operands) if is_long else run(draw_records, *operands)):
        raise RevError("at these rates a branch would have over a million changes; setValue() of the rates first")
    return drawn


def _starting_records(rng: Rng, process: Augmented, data: DiscreteData) -> Cube:
    """Histories with few changes. If the present rates allow none, they are left for the search for a start."""
    tree, n, speeds = process.tree, state_count(process.q), process.speeds()
    table, codes = tip_codes(tree.names, data, n, process.ambiguous_as_gap)
    walk, shape = Walk(tree.parents, tree.postorder), (tree.node_count + 1, len(codes))
    lenient = np.ones((n, n)) - n * np.eye(n), tree.lengths[:-1], np.full(n, 1 / n)
    for q, times, root in (speeds.qs, speeds.times, process.frequencies()), lenient:
        slow = speeds._replace(qs=np.divide(q, np.abs(q).max() * times.sum() or 1.0), times=times)
        states = array_step(shape, draw_node_states, rng, walk, codes, table, [1.0], process.transitions(slow), root)
        if not np.isnan(states).any():
            return _records(rng, process, slow, states[:-1].astype(np.int64))
    raise RevError("two tips at distance 0 from each other have different states, so the data have no history")


def _is_on(paths: Paths, tree: Any) -> bool:
    """Whether histories were made for this tree. That one whose topology moves suits them is for the chain to check."""
    present = [getattr(sites, "initial", sites) for sites in paths.by_node()]
    if paths.tips.names != tree.names or len(present) != tree.node_count:
        return False
    return is_symbolic(tree.parents) or run(records.continuity, present, tree.parents) == 0


@distribution(
    "dnPhyloCTMCDASiteIID(tree: Tree, Q: RateGenerator|RateGenerator[], rootFrequencies: Simplex = NULL"
    ", branchRates: RealPos|RealPos[] = 1, siteRates: RealPos[] = [], pInv: Probability = 0, nSites: Natural = 10"
    ", type: String = NULL {DNA|RNA|AA|Protein|Standard|NaturalNumbers|Binary|Restriction}"
    f', treatAmbiguousAsGap: Bool = FALSE, coding: String = "all" {{all}}) ~ {DISCRETE}'
)
class AugmentedCTMC(Family):
    """Discrete characters as in dnPhyloCTMC, each with its whole history: every change, and when it happened.

    clamp() and setValue() both fix the tips and leave the histories to mvCharacterHistory. After clamp() the
    probability of the tips is part of the likelihood, and after setValue() part of the prior. Missing and ambiguous
    tips are sampled. siteRates and pInv must keep their defaults. The density is that of one history, so for the
    probability of the tips alone use dnPhyloCTMC.

    Other variables read a history through relativeTimeInStates(), numCharacterChanges() or characterHistories().

    > x ~ dnPhyloCTMCDASiteIID(tree, fnJC(2), branchRates=rate, type="Standard", nSites=1)
    """

    follows_parameters = has_hidden_part = True

    def check(self, *parameters: Any) -> None:
        process = Augmented(*parameters)
        fixed(parameters[4:], "each of the arguments from 'siteRates' on")
        if process.invariable or list(process.site_rates) not in ([], [1]):
            raise RevError(f"{self.name}() gives all sites one rate, so it takes neither 'siteRates' nor 'pInv'")
        if not is_numeric(process.q):
            raise RevError(f"{self.name}() needs plain rate matrices of one size, without epochs or conditions")
        if process.sites < 1:
            raise RevError("'nSites' must be at least 1")
        _PLAIN.check(*process.plain)

    def state_of(self, value: DiscreteData, *parameters: Any) -> Paths:
        process = Augmented(*parameters)
        tree, n, data = process.tree, state_count(process.q), _PLAIN.state_of(value, *process.plain)
        table, codes = tip_codes(tree.names, data, n, process.ambiguous_as_gap)
        tips = Tips(tree.names, data.alphabet, np.ascontiguousarray(table[codes.T]), data)
        if isinstance(value, AugmentedData) and _is_on(value.paths, tree):
            own = value.paths.records
            ends = own[: tree.tip_count, :, records.END, None].astype(int)
            if value.paths.tips.allowed.shape == tips.allowed.shape and np.take_along_axis(tips.allowed, ends, 2).all():
                return Paths(tips, own)
        return Paths(tips, _starting_records(np.random.default_rng(0), process, data))

    def state_behind(self, value: AugmentedData, *parameters: Any) -> Paths:
        return value.paths

    def restart_hidden(self, rng: Rng, state: Paths, *parameters: Any) -> Paths:
        tips = self.state_of(self.value_of(state, *parameters), *parameters).tips
        assert tips.data
        return Paths(tips, _starting_records(rng, Augmented(*parameters), tips.data))

    def remarks(self, value: DiscreteData, *parameters: Any) -> Iterable[str]:
        return _PLAIN.remarks(value, *Augmented(*parameters).plain)

    def value_of(self, state: Paths, *parameters: Any) -> Any:
        value = LiveAugmented(state, parameters[0])
        return value if is_symbolic(value) else value.as_value()

    def log_density(self, state: Paths, *parameters: Any) -> Any:
        process = Augmented(*parameters)
        tree, speeds, by_node = process.tree, process.speeds(), state.by_node()
        if state.states != state_count(process.q) or not _is_on(state, tree):
            if not is_symbolic(state):
                return -math.inf
            raise RevError("the tree or the number of states was changed after the histories were set; set them last")
        terms = [scalar_step(records.branch_density, by_node[i], speeds, i) for i in range(tree.root)]
        terms.append(scalar_step(records.root_density, by_node[-1], process.frequencies()))
        if is_symbolic(tree.parents):
            terms.append(scalar_step(records.continuity, state.records, tree.parents))
        return scalar_step(total, gather(terms))

    def observed_density(self, state: Paths, *parameters: Any) -> Any:
        assert state.tips.data
        return _PLAIN.log_density(state.tips.data, *Augmented(*parameters).plain)

    def draw(self, rng: Rng, *parameters: Any) -> Paths:
        process = Augmented(*parameters)
        tree, speeds, n = process.tree, process.speeds(), state_count(process.q)
        check_memory(tree.node_count * process.sites * records.width(n))
        states = simulation.draw_states(rng, tree, process.transitions(speeds), process.frequencies(), process.sites)
        tips = Tips(tree.names, process.plain.alphabet(), np.ones((tree.tip_count, process.sites, n)), None)
        return Paths(tips, _records(rng, process, speeds, states))

    def draw_like(self, rng: Rng, state: Paths, *parameters: Any) -> Paths:
        process = Augmented(*parameters)._replace(sites=state.sites)
        drawn, alphabet = self.draw(rng, *process), process.plain.alphabet_like(state.tips.alphabet)
        return drawn._replace(tips=Tips(drawn.tips.names, alphabet, drawn.tips.allowed, None))

    def node_states(self, value: LiveAugmented, *parameters: Any) -> NodeStates:
        paths, (tips, table) = value.paths, value.paths
        ends = (array_step(shape_of(table)[:2], records.cell_of_each, table, c) for c in (records.START, records.END))
        labels = state_labels(tips.alphabet.states, paths.states)
        return NodeStates(value.tree, tips.alphabet.name, labels, *ends)

    def character_map(self, value: LiveAugmented, character: int, *parameters: Any) -> CharacterMap:
        site = index_of(character, value.paths.sites, "character")
        slots, read = sampler(LiveHistory(value.tree, value.paths, site), ANY)
        return CharacterMap(value.tree, slots, lambda cells: stay_rows(read(cells).timed_stays()))

    def blind_spot(self, state: Paths, written: set[Slot], *parameters: Any) -> str:
        advice = 'no move changes the states of the nodes in {}; add mvCharacterHistory with graph="node"'
        return "" if written.issuperset(state.by_node()) else advice
