"""The likelihood and the ancestral states of a character with few states on a fixed tree, by the tables of `digits`."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import repeat_four, store
from revpy.kernels.maths import log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Kernel, Matrix, Rng, Vector, heavy
from revpy.phylo.markov.digits import Tables, new_tables, send, term_rows, transition_row, width_of
from revpy.phylo.markov.pruning import TINY, Walk
from revpy.phylo.topology import by_height

MOST_STATES = 16  # beyond this, the tables cost more than they save
_index = np.uint64  # spares the hot loops their checks for negative indices


class Job(NamedTuple):
    walk: Walk
    table: Matrix
    used: Ints  # the codes that any tip has
    places: IntMatrix  # pattern x tip, in `used`
    q: Matrix
    times: Vector
    terms: Matrix
    below: Matrix  # node x state, and two spare rows

    @classmethod
    def of(cls, walk: Walk, codes: IntMatrix, table: Any, q: Any, times: Any) -> "Job":
        """`walk` is concrete."""
        n, (used, places) = table.shape[1], np.unique(codes, return_inverse=True)
        work = [Scratch((rows, width_of(n))) for rows in (term_rows(n, used.size), walk.parents.size + 2)]
        return cls._make(
            [Walk(walk.parents, by_height(*walk)), table, used, places.reshape(codes.shape), q, times, *work]
        )


def _tables(job: Job, n: int) -> Tables:
    if not width_of(n) == job.terms.shape[1] == job.below.shape[1]:  # which tells the compiler so
        raise ValueError("a kernel for another number of states was called")
    return new_tables(job.terms, job.q, job.times, job.table, job.used, n)


def _prune(job: Job, tables: Tables, pattern: int, n: int) -> float:
    """Fill the internal nodes' rows of `below`, and return the log of the scale of the root's."""
    below, places, log_scale = job.below, job.places[pattern], 0.0
    if math.isnan(tables.fastest):
        return math.nan
    for node in range(places.size, job.times.size + 1):
        for lane in range(0, n, 4):
            store(below, node, lane, repeat_four(1.0))
    for node in job.walk.postorder[:-1]:
        parent, tip_vector = job.walk.parents[_index(node)], places[_index(node)] if node < places.size else -1
        size, log_factor = send(tables, job.times[_index(node)], below, node, tip_vector, parent, n)
        log_scale -= log_factor
        if not TINY < size < 1 / TINY and size > 0:
            log_scale += log(size)
            for i in range(n):
                below[parent, i] /= size
    return log_scale


def _draw_state(rng: Rng, before: Vector, after: Vector, n: int) -> tuple[int, float]:
    """In proportion to the products, whose sum is returned too."""
    whole, chosen = 0.0, 0
    for i in range(n):
        whole += before[i] * after[i]
    left = rng.random() * whole
    for i in range(n):
        chance = before[i] * after[i]
        chosen, left = i if (chance > 0) & (left >= 0) else chosen, left - chance
    return chosen, whole


@cache
def _kernels(n: int) -> tuple[Kernel, Kernel]:
    @heavy
    def prune_by_digits(out: Matrix, job: Job) -> None:
        """For each pattern, the root's partial likelihoods and then the log of their scale."""
        tables = _tables(job, n)
        for pattern in range(out.shape[0]):
            out[pattern, n] = _prune(job, tables, pattern, n)
            for i in range(n):
                out[pattern, i] = job.below[job.times.size, i]

    def draw_by_digits(out: Matrix, rng: Rng, job: Job, frequencies: Vector) -> None:
        tables, root, tips = _tables(job, n), job.times.size, job.places.shape[1]
        for site in range(out.shape[1]):
            log_scale = _prune(job, tables, site, n)
            state, likelihood = _draw_state(rng, frequencies, job.below[root], n)
            out[root, site] = out[-1, site] = state
            out[root + 1, site] = log_scale + log(likelihood)
            for place in range(root - 1 if out[root + 1, site] > -math.inf else -1, -1, -1):
                node = _index(job.walk.postorder[place])
                state = job.used[job.places[site, node]] if node < tips else n
                out[_index(root + 2) + node, site] = start = out[_index(job.walk.parents[node]), site]
                if state >= n:  # or else it is the code of a tip in that state for certain
                    row = transition_row(tables, job.times[node], job.below, int(start), n)
                    after = job.table[state] if node < tips else job.below[node]
                    state = _draw_state(rng, job.below[_index(row)], after, n)[0]
                out[node, site] = state

    return prune_by_digits, draw_by_digits


def _at_root(out: Vector, partials: Matrix, frequencies: Vector) -> None:
    for pattern in range(out.size):
        likelihood = 0.0
        for i in range(frequencies.size):
            likelihood += frequencies[i] * partials[pattern, i]
        out[pattern] = log(likelihood) + partials[pattern, frequencies.size]


def logs_by_digits(walk: Walk, codes: IntMatrix, table: Any, q: Any, times: Any, root: Any) -> Any:
    """The log likelihood of each row of `codes`, as steps. New root frequencies need no pruning."""
    n = table.shape[1]
    partials = array_step((len(codes), n + 1), _kernels(n)[0], Job.of(walk, codes, table, q, times))
    return array_step((len(codes),), _at_root, partials, root)


def states_by_digits(rng: Rng, walk: Walk, codes: IntMatrix, table: Any, q: Any, times: Any, root: Any) -> Any:
    """For each row of `codes` a column: the state of each node, the log likelihood, and the state of each parent."""
    job, shape = Job.of(walk, codes, table, q, times), (2 * walk.parents.size + 1, len(codes))
    return array_step(shape, _kernels(table.shape[1])[1], rng, job, root)
