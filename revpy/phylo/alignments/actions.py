"""The likelihood of a character with many states on a fixed tree, without transition matrices.

The series of `markov.uniformisation` is applied to each branch's vector, so a term costs one product for each rate
that is not 0. Branches that do not wait for each other go side by side, one in each lane.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import WIDTH, any_above, load, repeat, store
from revpy.kernels.maths import log
from revpy.kernels.operands import Bound, Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Draw, IntMatrix, Ints, Matrix, Vector, heavy, sample
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.pruning import Partials, Walk, pruner_of_each
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE, exponentials, longest

_MOST_JUMPS = 256.0  # in one series, whose sum grows like exp(jumps)
_IDLE = -1
_NO_RNG: Any = None


class Jumps(NamedTuple):
    """The elements of I + Q/u that are not 0, row by row."""

    ends: Ints
    targets: Ints
    chances: Vector


class Work(NamedTuple):
    below: Matrix  # node x state
    terms: Matrix  # (last term, next term, sum) x state, by lane
    means: Matrix  # one row: the expected jumps in each lane


class ByMatrices(NamedTuple):
    """For rates so high that squaring matrices is quicker."""

    exponentiate: Draw
    prune: Draw
    logs: Vector


def rounds_of(walk: Walk) -> IntMatrix:
    """Rows of branches whose children are in earlier rows. The deepest go first, which needs the fewest rows."""
    parents, order = walk.parents.tolist(), walk.postorder.tolist()
    waiting, keys = np.bincount(parents[:-1], minlength=len(parents)).tolist(), {order[-1]: (0, 0, order[-1])}
    for place, node in reversed(list(enumerate(order[:-1]))):
        keys[node] = keys[parents[node]][0] - 1, place, node
    ready, rows = sorted(keys[node] for node in order[:-1] if not waiting[node]), []
    while ready:
        row = [heapq.heappop(ready)[-1] for _ in ready[:WIDTH]]
        rows.append(row + [_IDLE] * (WIDTH - len(row)))
        for parent in (parents[node] for node in row):
            waiting[parent] -= 1
            if not waiting[parent] and parent != order[-1]:
                heapq.heappush(ready, keys[parent])
    return np.array(rows, np.int64)


def _list_jumps(jumps: Jumps, q: Matrix, fastest: float) -> int:
    count = 0
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            if i == j or q[i, j] != 0:
                jumps.targets[count] = j
                jumps.chances[count] = (q[i, j] + fastest if i == j else q[i, j]) / fastest
                count += 1
        jumps.ends[i] = count
    return count


def _sum_series(terms: Matrix, jumps: Jumps, means: Matrix) -> None:
    """Replace the sums by their product with exp(mean x jumps), each element accurate relative to its own size."""
    n, old, new, count, large = jumps.ends.size, 0, jumps.ends.size, 0, True
    for i in range(n):
        store(terms, i, 0, load(terms, 2 * n + i, 0))
    while large:
        count, large, place = count + 1, False, 0
        factor = (1 / count) * load(means, 0, 0)
        for i in range(n):
            term = repeat(0.0)
            while place < jumps.ends[i]:
                at = np.uint64(place)
                term, place = term + jumps.chances[at] * load(terms, old + jumps.targets[at], 0), place + 1
            term = factor * term
            whole = load(terms, 2 * n + i, 0) + term
            store(terms, new + i, 0, term)
            store(terms, 2 * n + i, 0, whole)
            large |= any_above(term, TOLERANCE * whole)
        old, new = new, old


def _send(nodes: Ints, parents: Ints, times: Vector, fastest: float, jumps: Jumps, work: Work) -> float:
    """Multiply the messages of these branches into their parents' rows. Returns the log of the scale taken out."""
    (below, terms, means), n, most, log_scale = work, jumps.ends.size, 0.0, 0.0
    for lane in range(WIDTH):
        node = nodes[lane]
        means[0, lane] = 0.0 if node == _IDLE else fastest * times[node]
        most = max(most, means[0, lane])
        for i in range(n):
            terms[2 * n + i, lane] = 0.0 if node == _IDLE else below[node, i]
    pieces = int(most / _MOST_JUMPS) + 1
    store(means, 0, 0, (1 / pieces) * load(means, 0, 0))
    for _ in range(pieces):
        _sum_series(terms, jumps, means)
        for lane in range(WIDTH):
            shrink = math.exp(-means[0, lane])
            for i in range(n):
                terms[2 * n + i, lane] *= shrink
    for lane in range(WIDTH):
        if nodes[lane] != _IDLE:
            parent, total = parents[nodes[lane]], 0.0
            for i in range(n):
                below[parent, i] *= terms[2 * n + i, lane]
                total += below[parent, i]
            log_scale += log(total)
            for i in range(n if total > 0 else 0):
                below[parent, i] /= total
    return log_scale


@heavy
def _prune_each(
    out: Vector,
    walk: Walk,
    rounds: IntMatrix,
    codes: IntMatrix,
    table: Matrix,
    q: Matrix,
    times: Vector,
    root: Vector,
    jumps: Jumps,
    work: Work,
    by_matrices: ByMatrices,
) -> None:
    n, fastest = root.size, fastest_exit(q) + SLOWEST
    if not fastest * longest(times, walk.postorder[:-1]) * _list_jumps(jumps, q, fastest) < n**3:
        sample(by_matrices.exponentiate, _NO_RNG)
        sample(by_matrices.prune, _NO_RNG)
        for pattern in range(out.size):
            out[pattern] = by_matrices.logs[pattern]
        return
    for pattern in range(out.size):
        for node in range(walk.parents.size):
            for i in range(n):
                work.below[node, i] = table[codes[pattern, node], i] if node < codes.shape[1] else 1.0
        log_scale = likelihood = 0.0
        for row in range(rounds.shape[0]):
            log_scale += _send(rounds[row], walk.parents, times, fastest, jumps, work)
        for i in range(n):
            likelihood += root[i] * work.below[-1, i]
        out[pattern] = log_scale + log(likelihood)


def logs_by_vectors(walk: Walk, codes: IntMatrix, table: Any, q: Any, times: Any, root: Any) -> Any:
    """The log likelihood of each row of `codes`, as a step. `walk` is concrete."""
    nodes, n = walk.parents.size, table.shape[1]
    matrices, logs = Scratch((nodes - 1, n, n)), Scratch(len(codes))
    prune = Bound(pruner_of_each(n), (logs, walk, codes, table, matrices, root, Partials.made_by(Scratch, nodes, n)))
    by_matrices = Bound(exponentials, (matrices, q, times, np.arange(nodes - 1))), prune, logs
    jumps = Scratch(n, dtype="int64"), Scratch(n * n, dtype="int64"), Scratch(n * n)
    work = Scratch((nodes, n)), Scratch((3 * n, WIDTH)), Scratch((1, WIDTH))
    model = walk, rounds_of(walk), codes, table, q, times, root
    return array_step((len(codes),), _prune_each, *model, jumps, work, by_matrices)
