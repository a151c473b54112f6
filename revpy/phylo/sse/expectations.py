"""Exact means over all histories, from a second pass towards the tips.

F, the weight of everything outside a lineage's subtree by state, obeys the adjoint of D's equation, so F D / sum(F D)
is the probability of each state at any age. Within a step F is a series in the fraction u from the old end, and D one
in x = 1 - u, so the integral of their product is a sum of beta functions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import WIDTH, load, repeat, store, total
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, heavy
from revpy.phylo.sse.descent import (
    EXTINCTION,
    SHIFTS,
    SPECIATION,
    TIME_IN_STATES,
    Descent,
    begin,
    enter_branch,
    find_own_rates,
    piece_below,
)
from revpy.phylo.sse.lineages import SPLIT, Lineages, top_age
from revpy.phylo.sse.process import ALL_BIRTHS, BIRTH, COLUMNS, DEATH, EVEN, ROOT, Process
from revpy.phylo.sse.series import END, MOST_TERMS, TOLERANCE, Piece, convolution, is_large

NET_RATE, SHIFT_PROBABILITY, MEAN_ROWS = range(4, 7)  # further rows

_TERMS = 2 * MOST_TERMS  # the steps were chosen for D, and F may need more terms
# Rows of `sums`: F at the young end of a step, its part without shifts on this branch, and so on.
_BOTTOM, _UNSHIFTED, _INFLOW, _OCCUPANCY = range(4)
_BETA = np.array([[1 / ((m + n + 1) * math.comb(m + n, n)) for n in range(END)] for m in range(_TERMS)])


class Outside(NamedTuple):
    tops: Matrix  # F at the old end of each branch
    series: Matrix
    survival: Matrix  # S as a series in u
    sums: Matrix


def branch_means(p: Process, tree: Lineages) -> Any:
    """The table of means; NaN if the tree has no density."""
    nodes, width = tree.ages.size, p.rates.shape[1]
    arrays: list[Any] = [Scratch((rows, width)) for rows in (nodes, _TERMS + 1, _TERMS, 4)]
    shape = (MEAN_ROWS, max(nodes, p.states))
    return array_step(shape, _find_means, p, tree, Descent.empty(p, tree), Outside(*arrays))


def _reflect(out: Matrix, series: Matrix, order: int) -> None:
    """The same polynomials in 1 - x."""
    for block in range(0, out.shape[1], WIDTH):
        for n in range(_TERMS):
            store(out, n, block, load(series, n, block) if n <= order else repeat(0.0))
        for low in range(order):
            running = load(out, order, block)
            for n in range(order - 1, low - 1, -1):
                running = running + load(out, n, block)
                store(out, n, block, running)
        for n in range(1, order + 1, 2):
            store(out, n, block, -1.0 * load(out, n, block))


def _find_inflow(p: Process, f: Outside, n: int) -> None:
    """Term n of what enters each state from the others."""
    everything = repeat(0.0)
    for block in range(0, f.sums.shape[1], WIDTH):
        everything = everything + load(f.series, n, block)
    for block in range(0, f.sums.shape[1], WIDTH):
        others = repeat(total(everything)) - load(f.series, n, block)
        store(f.sums, _INFLOW, block, p.shift_rate * load(p.shifts, EVEN, block) * others)
    for block in range(0, f.sums.shape[1], WIDTH):
        for link in range(1, 1 + p.links[block // WIDTH, 0]):
            j = p.links[block // WIDTH, link]
            f.sums[_INFLOW, j] += p.shift_rate * total(load(p.shifts, COLUMNS + j, block) * load(f.series, n, block))
    for event in range(p.event_rates.size):
        i = p.events[event, 0]
        for seen in (1, 2):
            if p.events[event, seen] != i:
                unseen = f.series[n, i] - convolution(f.series, i, f.survival, p.events[event, 3 - seen], n)
                f.sums[_INFLOW, p.events[event, seen]] += p.event_rates[event] * unseen


def _cross(p: Process, walk: Descent, f: Outside, piece: Piece) -> float:
    """Take F down a step, and find the share of it spent in each state. Returns its expected number of shifts."""
    series, own, width, weight = walk.work.solver.series, walk.own_rates, f.sums.shape[1], 0.0
    _reflect(f.survival, series, piece.order)
    find_own_rates(own, p, f.survival, piece)
    for i in range(p.states):
        weight += abs(f.sums[_BOTTOM, i] * series[END, width + i])
    for i in range(p.states):
        integral = 0.0
        for n in range(piece.order + 1):
            integral += own[n, i] * _BETA[0, n]
        f.series[0, i] = f.sums[_BOTTOM, i] = abs(f.sums[_BOTTOM, i]) / weight
        f.sums[_UNSHIFTED, i] *= math.exp(piece.length * integral) / weight
        f.sums[_OCCUPANCY, i] = 0.0
    shifts, was_large = repeat(0.0), True
    for m in range(_TERMS):
        _find_inflow(p, f, m)
        large = False
        for block in range(0, width, WIDTH):
            moment, inflow = repeat(0.0), load(f.sums, _INFLOW, block)
            for n in range(piece.order + 1):
                moment = moment + _BETA[m, n] * load(series, n, width + block)
            store(f.sums, _OCCUPANCY, block, load(f.sums, _OCCUPANCY, block) + moment * load(f.series, m, block))
            shifts, slope = shifts + moment * inflow, inflow
            for n in range(min(m, piece.order) + 1):
                slope = slope + load(own, n, block) * load(f.series, m - n, block)
            term = piece.length / (m + 1) * slope
            store(f.series, m + 1, block, term)
            store(f.sums, _BOTTOM, block, load(f.sums, _BOTTOM, block) + term)
            large |= is_large(term, load(f.sums, _BOTTOM, block), TOLERANCE, 0.0)
        if not (large or was_large):
            break
        was_large = large
    return piece.length * total(shifts)


def _pass_on(p: Process, tree: Lineages, partials: Matrix, f: Outside, node: int) -> None:
    width, splits = f.sums.shape[1], tree.kinds[node] == SPLIT
    for side in range(2):
        child, sibling = tree.children[node, side], tree.children[node, 1 - side]
        for i in range(p.states):
            f.tops[child, i] = f.sums[_BOTTOM, i] * partials[sibling, width + i] * (p.rates[BIRTH, i] if splits else 1)
        for event in range(p.event_rates.size if splits else 0):
            weight = 0.5 * p.event_rates[event] * f.sums[_BOTTOM, p.events[event, 0]]
            for own in (1, 2):
                f.tops[child, p.events[event, own]] += weight * partials[sibling, width + p.events[event, 3 - own]]


@heavy
def _find_means(out: Matrix, p: Process, tree: Lineages, walk: Descent, f: Outside) -> None:
    if not begin(out, walk):
        return
    root, width = tree.postorder[-1], p.rates.shape[1]
    for i in range(p.states):
        f.tops[root, i] = p.rates[ROOT, i]
    for place in range(tree.postorder.size - 1, -1, -1):
        node = tree.postorder[place]
        for i in range(p.states):
            f.sums[_BOTTOM, i] = f.sums[_UNSHIFTED, i] = f.tops[node, i]
        top = top_age(tree, node)
        length, saved = top - tree.ages[node], enter_branch(p, tree, walk, node)
        while saved:
            piece, top, saved = piece_below(walk, saved, top)
            out[SHIFTS, node] += _cross(p, walk, f, piece)
            share = piece.length / length if length > 0 else 1.0 if node != root or tree.from_origin else 0.0
            for i in range(p.states):
                out[SPECIATION, node] += share * f.sums[_OCCUPANCY, i] * p.rates[ALL_BIRTHS, i]
                out[EXTINCTION, node] += share * f.sums[_OCCUPANCY, i] * p.rates[DEATH, i]
                out[TIME_IN_STATES, i] += piece.length * f.sums[_OCCUPANCY, i]
        unshifted = 0.0
        for i in range(p.states):
            unshifted += f.sums[_UNSHIFTED, i] * walk.work.solver.series[0, width + i]
        out[SHIFT_PROBABILITY, node] = min(max(0.0, 1 - unshifted), out[SHIFTS, node], 1.0)
        out[NET_RATE, node] = out[SPECIATION, node] - out[EXTINCTION, node]
        if tree.kinds[node] >= SPLIT:
            _pass_on(p, tree, walk.work.tops, f, node)
