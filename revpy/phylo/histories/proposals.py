"""Draw paths from the Markov chain, given the states at their ends, and propose them."""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.maths import log, random_category, random_index, random_seed
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, Rng, Vector
from revpy.phylo.histories.records import (
    CHANGES,
    END,
    SEED,
    SHARES,
    START,
    Speeds,
    clear,
    count_cell,
    matrix_of,
    path_density,
    set_unchanging,
)
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.paths import MOST_JUMPS, draw_path
from revpy.phylo.topology import Topology

FORWARD_TRIES = 12  # they cost about as much as one draw by uniformisation


def _following(rng: Rng, q: Matrix, state: int) -> int:
    left, chosen = -q[state, state] * rng.random(), state
    for other in range(q.shape[0]):
        if q[state, other] > 0 and left >= 0:
            left, chosen = left - q[state, other], other
    return chosen


def _simulate(record: Vector, rng: Rng, q: Matrix, time: float, start: int, end: int) -> bool:
    """Run the chain forward, with at least one change if the ends differ. Returns whether it reached the end."""
    clear(record, start, end)
    state, left = start, 1.0
    while True:
        rate, wait = -q[state, state] * time, math.inf
        if rate > 0:
            must_change = start != end and record[CHANGES] == 0
            wait = -math.log1p(rng.random() * math.expm1(-rate)) if must_change else rng.standard_exponential()
            wait /= rate
        record[SHARES + state] += min(wait, left)
        if wait >= left:
            return state == end
        following = _following(rng, q, state)
        record[count_cell(q.shape[0], state, following)] += 1
        record[CHANGES] += 1
        state, left = following, left - wait


def _uniformise(record: Vector, rng: Rng, q: Matrix, time: float, start: int, end: int) -> None:
    n = q.shape[0]
    stays = np.empty((int(2 * fastest_exit(q) * time) + n + 50, 2))  # more than the jumps that draw_path considers
    count = draw_path(stays, 0, rng, q, time, start, end)
    clear(record, start, end)
    record[CHANGES] = count - 1
    for row in range(count):
        record[SHARES + int(stays[row, 0])] += stays[row, 1]
        if row:
            record[count_cell(n, int(stays[row - 1, 0]), int(stays[row, 0]))] += 1


def draw_record(record: Vector, rng: Rng, speeds: Speeds, branch: int, start: int, end: int, tries: int) -> bool:
    """By rejection, and after that many tries by uniformisation: both are exact. False if there are too many jumps."""
    q, time = matrix_of(speeds, branch), speeds.times[branch]
    if not fastest_exit(q) * time < MOST_JUMPS:
        return False
    while tries and not _simulate(record, rng, q, time, start, end):
        tries -= 1
    if not tries:
        _uniformise(record, rng, q, time, start, end)
    if record[CHANGES] > 1:
        record[SEED] = random_seed(rng)
    return True


def draw_records(records: Cube, rng: Rng, parents: Ints, states: IntMatrix, speeds: Speeds) -> bool:
    """Of every branch and site, given the states of the nodes."""
    for site in range(states.shape[1]):
        set_unchanging(records[-1, site], states[-1, site])
        for branch in range(parents.size - 1):
            start, end = states[parents[branch], site], states[branch, site]
            if not draw_record(records[branch, site], rng, speeds, branch, start, end, FORWARD_TRIES):
                return False
    return True


class Surroundings(NamedTuple):
    """What the state of a node is drawn from. With no transition matrices, it stays as it is."""

    transitions: Cube
    root: Vector
    allowed: Cube  # tip x site x state
    chances: Vector


def _draw_state(rng: Rng, records: Cube, node: int, site: int, children: Ints, given: Surroundings) -> int:
    """Given the states of its neighbours; -1 if none is possible."""
    chances, start = given.chances, int(records[node, site, START])
    for state in range(chances.size):
        chances[state] = given.transitions[node, start, state] if node < records.shape[0] - 1 else given.root[state]
        if children.size == 0:
            chances[state] *= given.allowed[node, site, state]
    for child in children:
        total = chances.sum()  # lest a wide polytomy underflow
        for state in range(chances.size):
            chances[state] *= given.transitions[child, state, int(records[child, site, END])] / total
    return random_category(rng, chances) if chances.sum() > 0 else -1


def redraw(
    records: Cube,
    written: Ints,
    rng: Rng,
    share: float,
    nodes: Ints,
    tree: Topology,
    speeds: Speeds,
    given: Surroundings,
    tries: int,
) -> float:
    """Draw anew the branch above one of the nodes and, if its state is drawn too, the branches below it.

    That is done for one site, and for each other with probability `share`. The new paths are a draw from their
    distribution given all the others, so the Hastings ratio is that of their densities.
    """
    node, sites, moves_state = nodes[random_index(rng, nodes.size)], records.shape[1], given.transitions.size > 0
    children = tree.children[tree.first_child[node] : tree.first_child[node + moves_state]]
    written[0], written[1] = 1 + children.size, node
    for place in range(children.size):
        written[2 + place] = children[place]
    ratio, chosen = 0.0, random_index(rng, sites) if sites > 1 else 0
    for site in range(sites):
        if site != chosen and rng.random() >= share:
            continue
        old = int(records[node, site, END])
        state = _draw_state(rng, records, node, site, children, given) if moves_state else old
        if state < 0:
            return -math.inf
        for branch in written[1 : 2 + children.size]:
            record = records[branch, site]
            if branch == records.shape[0] - 1:
                ratio += log(given.root[old]) - log(given.root[state])
                set_unchanging(record, state)
                continue
            start, end = (int(record[START]), state) if branch == node else (state, int(record[END]))
            ratio += path_density(record, speeds, branch)
            if not draw_record(record, rng, speeds, branch, start, end, tries):
                return -math.inf
            ratio -= path_density(record, speeds, branch)
    return ratio
