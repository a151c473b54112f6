"""What the monitors of ancestral states and character maps ask of dnPhyloCTMC."""

from typing import Any

import numpy as np

from revpy.builtins.markov.process import Process
from revpy.builtins.monitors.columns import sampler
from revpy.builtins.monitors.histories import Branch, CharacterMap, NodeStates
from revpy.errors import RevError
from revpy.graph.types import ANY
from revpy.kernels.maths import random_seed
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.steps import array_step, gather, run, scalar_step
from revpy.kernels.types import Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import histories
from revpy.phylo.markov.patterns import tip_codes
from revpy.phylo.markov.pruning import Walk
from revpy.phylo.markov.transitions import GammaEdges


def _draw(process: Process, data: DiscreteData, sites: slice) -> tuple[Walk, Any]:
    table, codes = tip_codes(process.tree.names, data, process.states, process.ambiguous_as_gap)
    (codes, table), walk = process.observed(codes, table), process.walk
    weights, kinds = process.kinds_of_site()
    model = weights, *map(gather, zip(*kinds))
    shape = process.tree.node_count + 1, len(codes[sites])
    return walk, array_step(shape, histories.draw_node_states, CHAIN_RNG, walk, codes[sites], table, *model)


def node_states(process: Process, data: DiscreteData) -> NodeStates:
    walk, drawn = _draw(process, data, slice(None))
    shape, named = (process.tree.node_count, drawn.shape[1]), data.alphabet.states
    starts, ends = array_step(shape, histories.at_starts, drawn, walk), array_step(shape, histories.at_ends, drawn)
    labels = named if len(named) >= process.states else tuple(map(str, range(process.states)))
    return NodeStates(process.tree, data.kind, labels, starts, ends)


def character_map(process: Process, data: DiscreteData, character: int) -> CharacterMap:
    """A history has any number of changes, so a chain keeps the nodes' states and a seed, and it is drawn later."""
    if isinstance(process.q, GammaEdges):
        raise RevError("changes cannot be mapped under fnGammaEdges(); give each branch a rate in 'branchRates'")
    if not 1 <= character <= len(data.included_characters):
        raise RevError(f"'index' is {character}, but the data have {len(data.included_characters)} characters")
    walk, drawn = _draw(process, data, slice(character - 1, character))
    rates = tuple(kind[:2] for kind in process.rates_by_kind()[1])
    slots, read = sampler((scalar_step(random_seed, CHAIN_RNG), drawn, rates, walk, process.tree.lengths), ANY)

    def branches(cells: Vector) -> list[Branch] | None:
        seed, states, kinds, walk, lengths = read(cells)
        if np.isnan(states).any():
            return None
        stays, ends, needed = np.zeros((0, 2)), np.zeros(lengths.size - 1), 4 * lengths.size
        while needed > len(stays):
            stays, rng = np.zeros((needed, 2)), np.random.default_rng(int(seed))
            needed = run(histories.draw_paths, stays, ends, rng, walk, states, *kinds[int(states[-1, 0])])
        if not needed:
            return None
        rows, stops = stays.tolist(), ends.astype(int).tolist()
        paths: list[Branch] = [
            [(int(state), share * length) for state, share in rows[start:stop]]
            for start, stop, length in zip([0, *stops], stops, lengths.tolist())
        ]
        return [*paths, [(int(states[-2, 0]), lengths[-1])]]

    return CharacterMap(process.tree, slots, branches)
