"""What the monitors of ancestral states and character maps ask of dnPhyloCTMC."""

from typing import Any

import numpy as np

from revpy.builtins.markov import splitting
from revpy.builtins.markov.process import Process
from revpy.builtins.monitors.columns import sampler
from revpy.builtins.monitors.histories import CharacterMap, NodeStates
from revpy.errors import RevError
from revpy.graph.types import ANY
from revpy.kernels.maths import random_seed
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.steps import array_step, gather, run, scalar_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import histories, paths
from revpy.phylo.markov.epochs import Crossing, Timeline, draw_boundaries, timeline
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.markov.transitions import GammaEdges


def _draw(process: Process, data: DiscreteData, sites: slice) -> tuple[Any, Any, Any]:
    """The states at the starts and at the ends of the branches, node x site; and each site's kind."""
    table, codes = tip_codes(process.tree.names, data, process.states, process.ambiguous_as_gap)
    (codes, table), nodes = process.observed(codes[sites], table), process.tree.node_count
    shape = nodes, len(codes)
    if process.cladogenesis is not None:
        drawn = splitting.drawn_states(CHAIN_RNG, process, codes, table, np.arange(len(codes)))
        starts = array_step(shape, histories.take_rows, drawn, nodes + 1)
    else:
        walk, (weights, kinds) = process.walk, process.kinds_of_site()
        model = weights, *map(gather, zip(*kinds))
        drawn = array_step((nodes + 1, len(codes)), histories.draw_node_states, CHAIN_RNG, walk, codes, table, *model)
        starts = array_step(shape, histories.at_starts, drawn, walk)
    ends = array_step(shape, histories.take_rows, drawn, 0)
    return starts, ends, array_step((1, len(codes)), histories.take_rows, drawn, nodes)


def node_states(process: Process, data: DiscreteData) -> NodeStates:
    (starts, ends, _), named = _draw(process, data, slice(None)), data.alphabet.states
    labels = named if len(named) >= process.states else tuple(map(str, range(process.states)))
    return NodeStates(process.tree, data.kind, labels, starts, ends)


def _paths(seed: int, starts: Vector, ends: Vector, line: Timeline, lengths: Vector) -> Matrix | None:
    """Of every node, given the states at both ends of its branch."""
    states = np.zeros((lengths.size, len(line.speeds) + 1), np.int64)
    states[:, 0], states[:, -1] = starts, ends
    if len(line.speeds) > 1:
        run(draw_boundaries, states[:-1], np.random.default_rng([seed, 1]), Crossing.of(line))
    stays, needed = np.empty((0, 3)), 16 * lengths.size
    while needed > len(stays):
        stays = np.empty((needed, 3))
        needed = run(paths.draw_paths, stays, np.random.default_rng(seed), states, line, lengths)
    return None if needed < 0 else stays[:needed].copy()


def character_map(process: Process, data: DiscreteData, character: int) -> CharacterMap:
    """A history has any number of changes, so a chain keeps the nodes' states and a seed, and it is drawn later."""
    if isinstance(process.q, GammaEdges):
        raise RevError("changes cannot be mapped under fnGammaEdges(); give each branch a rate in 'branchRates'")
    if not 1 <= character <= len(data.included_characters):
        raise RevError(f"'index' is {character}, but the data have {len(data.included_characters)} characters")
    drawn = _draw(process, data, slice(character - 1, character))
    lines = tuple(timeline(q, process.tree, times) for q, times, _ in process.rates_by_kind()[1])
    slots, read = sampler((scalar_step(random_seed, CHAIN_RNG), drawn, lines, process.tree.lengths), ANY)

    def stays(cells: Vector) -> Matrix | None:
        seed, (starts, ends, kind), lines, lengths = read(cells)
        if np.isnan(ends).any():
            return None
        return _paths(int(seed), starts[:, 0], ends[:, 0], lines[int(kind[0, 0])], lengths)

    return CharacterMap(process.tree, slots, stays)
