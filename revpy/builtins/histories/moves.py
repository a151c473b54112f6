"""The move on character histories."""

import numpy as np

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.histories.ctmc import Augmented, AugmentedCTMC
from revpy.builtins.moves.declaring import move
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import CHAIN_RNG, Scratch, shape_of
from revpy.kernels.steps import is_numeric, scalar_step
from revpy.phylo.histories.proposals import FORWARD_TRIES, redraw, short_time
from revpy.phylo.histories.values import Paths
from revpy.phylo.topology import Topology


def _nodes(paths: Paths, graph: str) -> list[int]:
    """Those that a proposal is centred on."""
    tips, root = len(paths.tips.names), len(paths.by_node()) - 1
    uncertain = np.flatnonzero((paths.tips.allowed.sum(axis=2) > 1).any(axis=1)).tolist()
    choices = {"node": [*uncertain, *range(tips, root + 1)], "branch": range(root), "tip": range(tips), "root": [root]}
    return list(choices[graph])


@move(
    f"mvCharacterHistory(ctmc: {DISCRETE}<stochastic>, qmap_site: RateGenerator<node> = NULL, lambda: Probability = 1"
    ', graph: String = "node" {node|branch|tip|root}, proposal: String = "rejection" {rejection|uniformization})',
    target_rate=0.44,
)
def history_move(context: MoveContext, node: Node, q: Node | None, share: float, graph: str, method: str) -> Proposal:
    """Draw a part of the histories in a dnPhyloCTMCDASiteIID anew, given the rest of them.

    graph="branch" draws the changes along one branch. "node" draws the state of one internal node or uncertain tip,
    with the branches that meet there and any nodes that very short branches tie to it; "tip" and "root" do so for
    those nodes alone. qmap_site is the rate matrix to draw from, by default the model's. Both kinds of proposal draw
    from the same distribution, and "rejection" is the faster. One character is drawn anew, and each other with
    probability lambda, which `tune` adapts to the acceptance rate `tuneTarget`.

    > moves.append(mvCharacterHistory(mapped, graph="node", weight=5))
    """
    (variable,) = context.variables(node)
    family, parameters = context.distribution(variable)
    if not isinstance(family, AugmentedCTMC):
        raise RevError(
            "mvCharacterHistory needs a variable from dnPhyloCTMCDASiteIID, "
            f"and {variable.describe()} is from {family.name}"
        )
    process, paths = Augmented(*parameters), context.state(variable)
    speeds, slots = process.speeds(), paths.by_node()
    if q is not None:
        speeds = speeds._replace(qs=context.operand(q))
        if not is_numeric(speeds.qs) or shape_of(speeds.qs)[-1] != paths.states:
            raise RevError(f"'qmap_site' must be a plain rate matrix of {paths.states} states, like the model's")
        proposed, modelled = context.lowering.member(q).value, Augmented(*variable.distribution.parameters).q
        if np.any(np.equal(proposed, 0) & np.greater(modelled, 0)):
            raise RevError("'qmap_site' lacks a change that the model has, so some histories would never be drawn")
    moves_nodes, written = graph != "branch", Scratch(len(slots) + 1, dtype="int64")
    neighbours = (process.transitions(speeds), process.frequencies()) if moves_nodes else ([], [])
    given = *neighbours, paths.tips.allowed, scalar_step(short_time, speeds.times), Scratch((len(slots), paths.states))
    tuning = Tuning("lambda", share, highest=1) if paths.sites > 1 and share else None
    centres = _nodes(paths, graph)
    where = np.array(centres), Topology.of(process.tree)
    tries = FORWARD_TRIES if method == "rejection" else 0
    operands = paths.records, written, CHAIN_RNG, tuning.cell if tuning else share, *where, speeds, given, tries
    frees = {"node": slots, "branch": []}.get(graph, [slots[centre] for centre in centres])
    return Proposal(redraw, operands, Block(slots, joined=False), tuning, written=written, frees=frees)
