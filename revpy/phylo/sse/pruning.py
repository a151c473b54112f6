"""The density of a tree, from one pass towards the root."""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import WIDTH, load, store
from revpy.kernels.maths import LN_2, lgamma, log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Ints, Matrix, Vector, heavy
from revpy.phylo.sse.lineages import EXTINCT, LIVING, SAMPLED, SPLIT, Lineages, group_of, leaving_age, top_age
from revpy.phylo.sse.process import BIRTH, FASTEST, FOSSIL, ROOT, SAMPLING, Process
from revpy.phylo.sse.series import END, Solver, copy_row, evaluate, integrate_survival, step

# Rate times age. Beyond it one likelihood would take seconds, and it is given up as a numerical failure.
MOST_EVENTS = 1e6


class Partials(NamedTuple):
    """Rows of S and then D, the latter on any scale."""

    tops: Matrix  # at the old end of each branch
    fossils: Matrix  # S at each fossil tip
    solver: Solver
    log_scales: Vector  # what each branch's top lacks, on the scale of its bottom
    exposures: Matrix  # the integral of S along each branch, and a row to work in; empty if it is not wanted

    @classmethod
    def empty(cls, p: Process, tree: Lineages, with_exposures: bool = False) -> "Partials":
        nodes, width = tree.ages.size, p.rates.shape[1]
        parts: list[Any] = [Scratch((nodes, 2 * width)), Scratch((tree.codes.size, 2 * width)), Solver.of(p, nodes)]
        parts += [Scratch(nodes), Scratch((with_exposures * (nodes + 1), width))]
        return cls(*parts)


def log_density(p: Process, tree: Lineages, on_survival: bool) -> Any:
    density = scalar_step(prune, scalar_step(_log_orientations, tree.kinds), p, tree, Partials.empty(p, tree))
    if not on_survival:
        return density
    unseen = p._replace(shift_rate=p.unseen_shift_rate)
    return scalar_step(_conditioned, density, p, Solver.of(unseen, tree.ages.size), tree.start_age, tree.from_origin)


def _log_orientations(kinds: Ints) -> float:
    splits = living = 0
    for kind in kinds:
        splits, living = splits + (kind == SPLIT), living + (kind == LIVING)
    return splits * LN_2 - lgamma(living + 1.0)


def _start_at_present(p: Process, tree: Lineages, series: Matrix, code: int) -> None:
    """A code below 0 allows every state."""
    width = p.rates.shape[1]
    for i in range(p.states):
        series[0, i] = p.rates[SAMPLING, i]
        series[0, width + i] = 1.0 if code < 0 else p.rates[SAMPLING, i] * tree.allowed[code, i]


def load_bottom(p: Process, tree: Lineages, work: Partials, node: int) -> None:
    """Put the state at the young end of a branch in row 0 of the series."""
    series, tops, width, kind = work.solver.series, work.tops, p.rates.shape[1], tree.kinds[node]
    if kind == LIVING:
        _start_at_present(p, tree, series, tree.codes[node])
    elif kind < SPLIT:
        for i in range(p.states):
            series[0, i] = work.fossils[node, i]
            ends = max(0.0, 1 - series[0, i]) if kind == EXTINCT else 1.0
            series[0, width + i] = ends * p.rates[FOSSIL, i] * tree.allowed[tree.codes[node], i]
    else:
        left, right = tree.children[node, 0], tree.children[node, 1]
        for block in range(0, width, WIDTH):
            both = load(tops, left, width + block) * load(tops, right, width + block)
            store(series, 0, block, load(tops, left, block))
            store(series, 0, width + block, both * load(p.rates, BIRTH, block) if kind == SPLIT else both)
        for event in range(p.event_rates.size if kind == SPLIT else 0):
            i, j, k = width + p.events[event, 0], width + p.events[event, 1], width + p.events[event, 2]
            either_way = tops[left, j] * tops[right, k] + tops[left, k] * tops[right, j]
            series[0, i] += 0.5 * p.event_rates[event] * either_way


def _clear_exposure(work: Partials, row: int) -> None:
    for i in range(work.exposures.shape[1] if work.exposures.size else 0):
        work.exposures[row, i] = 0.0


def _solve_tips(p: Process, tree: Lineages, work: Partials) -> float:
    """Solve once for each group of tips, and read off each at its age. Returns the sum of their log scales."""
    log_scales, place, tips, so_far = 0.0, 0, tree.codes.size, tree.ages.size
    while place < tips:
        group, end = group_of(tree.ages, tree.codes, tree.tip_order[place]), place + 1
        while end < tips and group_of(tree.ages, tree.codes, tree.tip_order[end]) == group:
            end += 1
        _start_at_present(p, tree, work.solver.series, group)
        _clear_exposure(work, so_far)
        age, oldest, log_scale = 0.0, leaving_age(tree.parents, tree.ages, tree.tip_order[end - 1]), 0.0
        while place < end:
            piece = step(work.solver, oldest - age)
            log_scale += piece.log_scale
            while place < end:
                tip = tree.tip_order[place]
                offset = leaving_age(tree.parents, tree.ages, tip) - age
                if offset > piece.length:
                    break
                x = offset / piece.length if offset > 0 else 0.0
                evaluate(work.fossils if group < 0 else work.tops, tip, work.solver.series, piece.order, x)
                work.log_scales[tip] = 0.0 if group < 0 else log_scale + piece.drift * offset
                log_scales, place = log_scales + work.log_scales[tip], place + 1
                if work.exposures.size:
                    integrate_survival(work.exposures, tip, so_far, work.solver.series, piece, x)
            if work.exposures.size:
                integrate_survival(work.exposures, so_far, so_far, work.solver.series, piece, 1.0)
            age, log_scale = age + piece.length, log_scale + piece.drift * piece.length
            copy_row(work.solver.series, 0, work.solver.series, END)
    return log_scales


@heavy
def prune(constant: float, p: Process, tree: Lineages, work: Partials) -> float:
    """Fill `work`, and return the log density of the oriented tree and its tip states, plus a constant."""
    root, width = tree.postorder[-1], p.rates.shape[1]
    for node in tree.postorder:
        if not top_age(tree, node) >= tree.ages[node]:
            return -math.inf
    if tree.kinds[root] == SAMPLED and not tree.from_origin:
        return -math.inf
    if not p.pace[FASTEST] * tree.start_age <= MOST_EVENTS:
        return math.nan
    log_scales = constant + _solve_tips(p, tree, work)
    for node in tree.postorder:
        if tree.kinds[node] != LIVING:
            load_bottom(p, tree, work, node)
            _clear_exposure(work, node)
            left, log_scale = top_age(tree, node) - tree.ages[node], 0.0
            while True:
                piece = step(work.solver, left)
                log_scale += piece.log_scale + piece.drift * piece.length
                left -= piece.length
                if work.exposures.size:
                    integrate_survival(work.exposures, node, node, work.solver.series, piece, 1.0)
                if not left > 0:
                    break
                copy_row(work.solver.series, 0, work.solver.series, END)
            copy_row(work.tops, node, work.solver.series, END)
            work.log_scales[node], log_scales = log_scale, log_scales + log_scale
    likelihood = 0.0
    for i in range(p.states):
        likelihood += p.rates[ROOT, i] * abs(work.tops[root, width + i])
    return log_scales + log(likelihood)


@heavy
def _conditioned(density: float, p: Process, solver: Solver, age: float, from_origin: bool) -> float:
    """Divided by the probability that the one lineage from an origin leaves samples, or both daughters of a root."""
    if not density > -math.inf:
        return density
    series, width, log_scale = solver.series, p.rates.shape[1], 0.0
    for i in range(p.states):
        series[0, i] = series[0, width + i] = p.rates[SAMPLING, i]
    while True:
        # Once S is dropped as negligible it obeys the equation of D, which keeps a log scale.
        if series[0, :width].any():
            log_scale = 0.0
            for i in range(p.states):
                series[0, width + i] = series[0, i]
        if not age > 0:
            break
        piece = step(solver, age)
        age, log_scale = age - piece.length, log_scale + piece.log_scale + piece.drift * piece.length
        copy_row(series, 0, series, END)
    s, weight = series[0, width:], 0.0
    for i in range(p.states):
        weight += p.rates[ROOT, i] * s[i] * (1.0 if from_origin else p.rates[BIRTH, i] * s[i])
    for event in range(0 if from_origin else p.event_rates.size):
        i, j, k = p.events[event, 0], p.events[event, 1], p.events[event, 2]
        weight += p.rates[ROOT, i] * p.event_rates[event] * s[j] * s[k]
    return density - log(weight) - (1 if from_origin else 2) * log_scale
