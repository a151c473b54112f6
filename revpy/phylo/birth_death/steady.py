"""The density of a tree that moves, under rates that are the same at all times.

A branch's density is then a ratio of one function of its two ages (see `process`), so each node has a factor of its
own. Nothing needs sorting, and a proposal computes only the factors of the nodes that it moved.
"""

import math
from typing import Any

from revpy.kernels.maths import LN_2, exp, log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.birth_death.density import DENSITY, SURVIVAL, log_tip
from revpy.phylo.birth_death.process import Process, events_at, flow, modes

# The rates, and what follows from them alone. The first five decide the factors of the nodes.
_BIRTH, _DEATH, _SAMPLING, _REMOVAL, _RHO, _UP, _DOWN, _SPLIT, _FOSSIL, _LIVING, _ANCESTOR = range(11)
_AGE, _FACTOR = range(2)
_SAFE = 1e-100


def _constants(out: Vector, process: Process) -> None:
    birth, death, sampling, removal = process.birth[0], process.death[0], process.sampling[0], process.removal[0]
    if not (min(birth, death, sampling) >= 0 and birth + death + sampling < 1e300):
        birth = math.nan
    rho = events_at(process, 0)[0]
    out[_BIRTH], out[_DEATH], out[_SAMPLING], out[_REMOVAL], out[_RHO] = birth, death, sampling, removal, rho
    out[_UP], out[_DOWN] = modes(birth, death, sampling)
    out[_SPLIT], out[_FOSSIL], out[_LIVING] = log(birth), log(sampling), log(rho if rho else sampling)
    out[_ANCESTOR] = out[_FOSSIL] + log(1 - removal)


def _flow_to(c: Vector, age: float) -> tuple[float, float, float]:
    return flow(log(c[_RHO]), log(1 - c[_RHO]), c[_BIRTH], c[_DEATH], c[_SAMPLING], age)


def _factor(c: Vector, age: float, is_tip: bool) -> float:
    """The log factor of a tip, or of a split without its rate. It is `flow` in plain arithmetic, if that will do."""
    if age == 0:
        return float(c[_LIVING]) if is_tip else 0.0
    rho, rate = c[_RHO], c[_UP] + c[_DOWN]
    decay = rate * age
    lost = -math.expm1(-decay) if decay < 0.5 else 0.0
    left = 1 - lost if decay < 0.5 else exp(-decay)
    h = (lost if decay < 0.5 else 1 - left) / rate if decay > 1e-17 else age
    z = (left + h * c[_DOWN]) * (1 - rho) + h * c[_DEATH] * rho
    size = z + (left + h * c[_UP]) * rho + h * c[_SAMPLING] * (1 - rho)
    if (z if is_tip else size) > _SAFE and size < 1 / _SAFE:
        if is_tip:
            return float(c[_FOSSIL] + log(size * (z + c[_REMOVAL] * (size - z))) + decay)
        return float(-2 * log(size) - decay)
    _, log_e, log_size = _flow_to(c, age)
    return float(c[_FOSSIL] + log_tip(log_e, c[_REMOVAL]) + 2 * log_size) if is_tip else -2 * log_size


def _first_lineage(out: Vector, c: Vector, start: float) -> None:
    out[SURVIVAL], _, log_size = _flow_to(c, start)
    out[DENSITY] = -2 * log_size


def _nodes(c: Vector, parents: Ints, ages: Vector, with_root: bool, seen: Vector, known: Matrix, marks: Ints) -> float:
    """`known` has each node's age and factor as they last were, under the constants in `seen`."""
    root, tips, is_new = ages.size - 1, (ages.size + 1) // 2, False
    for i in range(seen.size):
        is_new |= seen[i] != c[i]
        seen[i] = c[i]
    for node in range(ages.size):
        marks[node] = 0
        if is_new or known[_AGE, node] != ages[node]:
            known[_AGE, node], known[_FACTOR, node] = ages[node], _factor(c, ages[node], node < tips)
    total, splits = 0.0, tips - 2 + with_root
    for tip in range(tips):
        is_ancestor = (ages[tip] == ages[parents[tip]]) & (ages[tip] > 0)
        total += c[_ANCESTOR] - LN_2 if is_ancestor else known[_FACTOR, tip]
        marks[parents[tip]] += is_ancestor
    is_possible = with_root or not marks[root]
    for node in range(tips, root + with_root):
        total += 0.0 if marks[node] else known[_FACTOR, node]
        splits, is_possible = splits - marks[node], is_possible & (marks[node] < 2)
    return (total + splits * c[_SPLIT] if splits else total) if is_possible and c[_BIRTH] >= 0 else -math.inf


def _together(out: Vector, first: Vector, lineages: int, nodes: float, ages: Vector, start: float) -> None:
    out[DENSITY] = nodes + lineages * first[DENSITY] if nodes > -math.inf and ages[-1] <= start else -math.inf
    out[SURVIVAL] = first[SURVIVAL]


def steady_sweep(process: Process, tree: Any, start: Any, with_root: bool) -> Any:
    """What `density.sweep` gives, less ln 2 for each sampled ancestor, which a named tree's density loses."""
    constants, size = array_step((_ANCESTOR + 1,), _constants, process), tree.node_count
    work = Scratch(_RHO + 1, math.nan), Scratch((2, size)), Scratch(size, dtype="int64")
    nodes = scalar_step(_nodes, constants, tree.parents, tree.ages, with_root, *work)
    first = array_step((2,), _first_lineage, constants, start)
    return array_step((2,), _together, first, 1 if with_root else 2, nodes, tree.ages, start)
