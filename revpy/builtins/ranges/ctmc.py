"""dnPhyloCTMCClado: dnPhyloCTMC with change at speciation."""

from typing import Any

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.distributions.declaring import distribution
from revpy.builtins.markov.ctmc import GENERATORS, PhyloCTMC
from revpy.builtins.markov.process import Process
from revpy.builtins.ranges.events import CLADO_PROBS, check_layers
from revpy.errors import RevError
from revpy.phylo.live_tree import example_of
from revpy.phylo.markov.cladogenesis import EpochCladogenesis
from revpy.phylo.markov.epochs import ages_of

# What a Process calls the declared parameters.
_FIELDS = (
    *("tree", "q", "cladogenesis", "root", "branch_rates", "site_rates", "invariable"),
    *("sites", "type", "ambiguous_as_gap", "store_internal_nodes", "keeps_gaps"),
)


@distribution(
    f"dnPhyloCTMCClado(tree: Tree, Q: {GENERATORS}, cladoProbs: {CLADO_PROBS}|{CLADO_PROBS}[]"
    ", rootFrequencies: Simplex = NULL, branchRates: RealPos|RealPos[] = 1, siteRates: RealPos[] = NULL"
    ', pInv: Probability = NULL, nSites: Natural = 10, type: String = "NaturalNumbers"'
    " {DNA|RNA|AA|PoMo|Protein|Standard|NaturalNumbers}, treatAmbiguousAsGap: Bool = FALSE"
    f", storeInternalNodes: Bool = FALSE, gapMatchClamped: Bool = TRUE) ~ {DISCRETE}"
)
class PhyloCTMCClado(PhyloCTMC):
    """Discrete characters that change by Q along the branches of a tree, and by cladoProbs where a lineage splits.

    The root splits too, so rootFrequencies are those just before it. A sampled ancestor is no split. A state without
    events, such as the empty range, cannot split, and a draw is conditioned on no such state being at a split.
    cladoProbs may be a vector with an element for each node, or for each that is not a tip.

    The other arguments are as for dnPhyloCTMC. An invariable site does not change at the splits either.

    > x ~ dnPhyloCTMCClado(tree, range_matrix, clado_probs, branchRates=rate, nSites=1)
    """

    def process(self, *parameters: Any) -> Process:
        return Process(**dict(zip(_FIELDS, parameters, strict=True)))

    def check(self, *parameters: Any) -> None:
        super().check(*parameters)
        process = self.process(*parameters)
        tree, events = example_of(process.tree), process.cladogenesis
        if (most := max(map(len, tree.child_lists))) > 2:
            advice = "resolve its polytomies" if process.tree.rooted else "root it"
            raise RevError(f"lineages split in two, but the tree has a node with {most} children; {advice}")
        if isinstance(events, EpochCladogenesis):
            ages_of(process.tree)
        if isinstance(events, list):
            check_layers(self.name, events)
            if len(events) not in (tree.node_count, tree.node_count - tree.tip_count):
                raise RevError(
                    f"'cladoProbs' has {len(events)} elements, but the tree has {tree.node_count} nodes, "
                    f"of which {tree.node_count - tree.tip_count} are not tips"
                )
            events = events[0]
        if events.states != process.states:
            raise RevError(
                f"'Q' has {process.states} states, but 'cladoProbs' has {events.states}; "
                "give both the same areas and maxRangeSize, or the same greatest number of chromosomes"
            )
