"""What the monitors of ancestral states and character maps ask of dnPhyloCTMC."""

import math
from functools import partial
from typing import Any

import numpy as np

from revpy.builtins.markov import splitting
from revpy.builtins.markov.process import FEW_PATTERNS, Process
from revpy.builtins.monitors.columns import sampler
from revpy.builtins.monitors.histories import CharacterMap, NodeStates, state_labels
from revpy.errors import RevError
from revpy.graph.types import ANY
from revpy.kernels.maths import random_seed
from revpy.kernels.operands import CHAIN_RNG, Bound, is_symbolic, size_of
from revpy.kernels.replay import Replay
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import histories, paths
from revpy.phylo.markov.digit_pruning import MOST_STATES, states_by_digits
from revpy.phylo.markov.epochs import Crossing, Timeline, draw_boundaries, timeline
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.markov.transitions import GammaEdges


def _draw(process: Process, data: DiscreteData, sites: slice) -> tuple[Any, Any, Any]:
    """The states at the starts and at the ends of the branches, node x site; and each site's kind."""
    table, codes = tip_codes(process.tree.names, data, process.states, process.ambiguous_as_gap)
    (codes, table), nodes = process.observed(codes[sites], table), process.tree.node_count
    shape, is_small = (nodes, len(codes)), len(codes) <= FEW_PATTERNS and process.states <= MOST_STATES
    if process.cladogenesis is not None:
        drawn = splitting.drawn_states(CHAIN_RNG, process, codes, table, np.arange(len(codes)))
        starts = array_step(shape, histories.take_rows, drawn, nodes + 1)
    elif is_small and process.has_one_matrix_a_site and not is_symbolic(process.tree):
        weights, rates = process.rates_by_kind()
        draws = [states_by_digits(CHAIN_RNG, process.walk, codes, table, *kind) for kind in rates]
        drawn = array_step(draws[0].shape, histories.choose_kinds, CHAIN_RNG, weights, gather(draws))
        starts = array_step(shape, histories.take_rows, drawn, nodes + 1)
    else:
        walk, (weights, kinds) = process.walk, process.kinds_of_site()
        model = weights, *map(gather, zip(*kinds))
        drawn = array_step((nodes + 1, len(codes)), histories.draw_node_states, CHAIN_RNG, walk, codes, table, *model)
        starts = array_step(shape, histories.at_starts, drawn, walk)
    ends = array_step(shape, histories.take_rows, drawn, 0)
    return starts, ends, array_step((1, len(codes)), histories.take_rows, drawn, nodes)


def node_states(process: Process, data: DiscreteData) -> NodeStates:
    starts, ends, _ = _draw(process, data, slice(None))
    return NodeStates(process.tree, data.kind, state_labels(data.alphabet.states, process.states), starts, ends)


def character_map(process: Process, data: DiscreteData, character: int) -> CharacterMap:
    """A history has any number of changes, so a chain keeps the nodes' states and a seed, and it is drawn later."""
    if isinstance(process.q, GammaEdges):
        raise RevError("changes cannot be mapped under fnGammaEdges(); give each branch a rate in 'branchRates'")
    if not 1 <= character <= len(data.included_characters):
        raise RevError(f"'index' is {character}, but the data have {len(data.included_characters)} characters")
    (starts, ends, kind), lengths = _draw(process, data, slice(character - 1, character)), process.tree.lengths
    lines = [timeline(q, process.tree, times) for q, times, _ in process.rates_by_kind()[1]]
    nodes, epochs = process.tree.node_count, size_of(lines[0].speeds)
    states = array_step((nodes, epochs + 1), paths.at_both_ends, starts, ends)
    slots, _ = sampler((scalar_step(random_seed, CHAIN_RNG), kind, states, lines, lengths), ANY)

    def calls(line: Timeline, out: Any) -> list[Bound]:
        between = [Bound(draw_boundaries, (states, CHAIN_RNG, Crossing.of(line)))] if epochs > 1 else []
        return [*between, Bound(paths.draw_paths, (out, CHAIN_RNG, states, line, lengths))]

    replays = [Replay(slots, partial(calls, line), 4 * nodes, 3) for line in lines]

    def stays(cells: Vector) -> Matrix | None:
        seed, kind = cells[:2].tolist()
        return None if math.isnan(kind) else replays[int(kind)](cells, int(seed))

    return CharacterMap(process.tree, slots, stays)
