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
_SHORT = 0.05  # of the mean time of a branch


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
    """What the states of nodes are drawn from. With no transition matrices, they stay as they are."""

    transitions: Cube
    root: Vector
    allowed: Cube  # tip x site x state
    short: float  # the ends of a branch with no more time than this can hardly change state but together
    below: Matrix  # node x state: in proportion to the chance of the states that stay below the node


def short_time(times: Vector) -> float:
    return float(_SHORT * times.sum() / times.size)


def _children(tree: Topology, node: int) -> Ints:
    return tree.children[tree.first_child[node] : tree.first_child[node + 1]]


def _list_branches(written: Ints, tree: Topology, times: Vector, given: Surroundings) -> None:
    """After the first, those below it and below any short ones among them. Each comes after its parent."""
    place = 1
    while place <= written[0]:
        if place == 1 or times[written[place]] <= given.short:
            for child in _children(tree, written[place]):
                written[0] += 1
                written[written[0]] = child
        place += 1


def _prune(records: Cube, site: int, branches: Ints, tree: Topology, times: Vector, given: Surroundings) -> None:
    below, n = given.below, given.below.shape[1]
    for place in range(branches.size - 1, -1, -1):
        node = branches[place]
        if place and times[node] > given.short:
            continue
        for state in range(n):
            below[node, state] = given.allowed[node, site, state] if node < given.allowed.shape[0] else 1.0
        for child in _children(tree, node):
            total, end = below[node].sum(), int(records[child, site, END])  # scaled, lest a wide polytomy underflow
            for state in range(n if total > 0 else 0):
                chance = given.transitions[child, state, end]
                if times[child] <= given.short:
                    chance = 0.0
                    for other in range(n):
                        chance += given.transitions[child, state, other] * below[child, other]
                below[node, state] *= chance / total


def _draw_state(rng: Rng, below: Vector, before: Vector) -> int:
    """-1 if none is possible."""
    for state in range(below.size):
        below[state] *= before[state]
    return random_category(rng, below) if below.sum() > 0 else -1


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

    The nodes that short branches tie to it are drawn with it. That is done for one site, and for each other with
    probability `share`. The new paths are a draw from their distribution given all the others, and which they are
    does not depend on the histories, so the Hastings ratio is that of their densities.
    """
    node, sites, moves_state = nodes[random_index(rng, nodes.size)], records.shape[1], given.transitions.size > 0
    written[0], written[1] = 1, node
    if moves_state:
        _list_branches(written, tree, speeds.times, given)
    branches, ratio, chosen = written[1 : 1 + written[0]], 0.0, random_index(rng, sites) if sites > 1 else 0
    for site in range(sites):
        if site != chosen and rng.random() >= share:
            continue
        if moves_state:
            _prune(records, site, branches, tree, speeds.times, given)
        for branch in branches:
            record, is_root = records[branch, site], branch == records.shape[0] - 1
            start = int(record[START] if branch == node else records[tree.parents[branch], site, END])
            end = int(record[END])
            if moves_state and (branch == node or speeds.times[branch] <= given.short):
                end = _draw_state(rng, given.below[branch], given.root if is_root else given.transitions[branch, start])
                if end < 0:
                    return -math.inf
            if is_root:
                ratio += log(given.root[start]) - log(given.root[end])
                set_unchanging(record, end)
                continue
            ratio += path_density(record, speeds, branch)
            if not draw_record(record, rng, speeds, branch, start, end, tries):
                return -math.inf
            ratio -= path_density(record, speeds, branch)
    return ratio
