"""The density of a tree in a chain, under rates that are the same at all times.

A branch's density is then a ratio of one function of its two ages (see `process`), so each node has a factor of its
own. Nothing needs sorting, and a proposal computes only the factors of the nodes that it moved. For a fixed tree,
all the factors are computed in vector registers.
"""

import math
from typing import Any

import numpy as np

from revpy.kernels.maths import LN_2, decay, divide, log, mantissa, xlogy
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.birth_death.density import DENSITY, SURVIVAL, log_tip
from revpy.phylo.birth_death.nodes import AGE, ANCESTORS, SPLITS, TIPS
from revpy.phylo.birth_death.process import Process, events_at, flow, modes

# The rates, and what follows from them alone. The first five decide the factors of the nodes.
_BIRTH, _DEATH, _SAMPLING, _REMOVAL, _RHO, _UP, _DOWN, _LIFETIME, _SPLIT, _FOSSIL, _LIVING, _ANCESTOR = range(12)
_AGE, _FACTOR = range(2)
_SAFE = 1e-100
_FRACTIONS_AT_ONCE = 1000  # a product of that many numbers below 2 is finite


def _constants(out: Vector, process: Process) -> None:
    birth, death, sampling, removal = process.birth[0], process.death[0], process.sampling[0], process.removal[0]
    if not (min(birth, death, sampling) >= 0 and birth + death + sampling < 1e300):
        birth = math.nan
    rho = events_at(process, 0)[0]
    out[_BIRTH], out[_DEATH], out[_SAMPLING], out[_REMOVAL], out[_RHO] = birth, death, sampling, removal, rho
    out[_UP], out[_DOWN] = modes(birth, death, sampling)
    out[_LIFETIME] = divide(1.0, out[_UP] + out[_DOWN])
    out[_SPLIT], out[_FOSSIL], out[_LIVING] = log(birth), log(sampling), log(rho if rho else sampling)
    out[_ANCESTOR] = out[_FOSSIL] + log(1 - removal)


def _flow_to(c: Vector, age: float) -> tuple[float, float, float]:
    return flow(log(c[_RHO]), log(1 - c[_RHO]), c[_BIRTH], c[_DEATH], c[_SAMPLING], age)


def _plain_factor(c: Vector, age: float, is_tip: bool) -> tuple[float, bool]:
    """`flow` in plain arithmetic: the part of a node's factor whose log is needed, and whether that will do."""
    rho, rate, lifetime = c[_RHO], c[_UP] + c[_DOWN], c[_LIFETIME]  # a load in a branch would not vectorise
    left, lost = decay(rate * age)
    h = lost * lifetime if rate * age > 1e-17 else age
    z = left * (1 - rho) + h * (c[_DOWN] * (1 - rho) + c[_DEATH] * rho)
    size = z + left * rho + h * (c[_UP] * rho + c[_SAMPLING] * (1 - rho))
    tip = size * (z + c[_REMOVAL] * (size - z))
    is_safe = ((z if is_tip else size) > _SAFE) & (size < 1 / _SAFE)
    return tip if is_tip else size, is_safe


def _from_plain(c: Vector, log_part: float, age: float, is_tip: bool) -> float:
    """Without the rate of the node's event. It is linear, so it serves for sums over nodes too."""
    return float(log_part + (c[_UP] + c[_DOWN]) * age if is_tip else -2 * log_part - (c[_UP] + c[_DOWN]) * age)


def _factor(c: Vector, age: float, is_tip: bool) -> float:
    """The log factor of a tip, or of a split without its rate."""
    if age == 0:
        return float(c[_LIVING]) if is_tip else 0.0
    part, is_safe = _plain_factor(c, age, is_tip)
    if is_safe:
        return _from_plain(c, log(part), age, is_tip) + float(c[_FOSSIL] if is_tip else 0.0)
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


def _factors(c: Vector, ages: Vector, is_tip: bool) -> float:
    """The sum of `_factor`. Multiplying the parts' fractions and adding their exponents spares nearly all the logs."""
    logs, total_age, unsafe = 0.0, 0.0, 0
    for first in range(0, ages.size, _FRACTIONS_AT_ONCE):
        some, product, exponents = ages[first : first + _FRACTIONS_AT_ONCE], 1.0, 0
        for i in range(some.size):
            part, is_safe = _plain_factor(c, some[i], is_tip)
            bits = int(np.float64(part).view(np.int64))
            product *= mantissa(part)
            exponents, total_age, unsafe = exponents + (bits >> 52 & 2047), total_age + some[i], unsafe + (not is_safe)
        logs += log(product) + LN_2 * (exponents - 1023 * some.size)
    if not unsafe:
        return _from_plain(c, logs, total_age, is_tip) + xlogy(ages.size * is_tip, c[_SAMPLING])
    total = 0.0
    for age in ages:
        total += _factor(c, age, is_tip)
    return total


def _fixed_nodes(c: Vector, splits: Vector, fossils: Vector, living: float, ancestors: float) -> float:
    total = _factors(c, splits, False) + (splits.size * c[_SPLIT] if splits.size else 0.0)
    total += _factors(c, fossils, True) + (living * c[_LIVING] if living else 0.0)
    return float(total + (ancestors * (c[_ANCESTOR] - LN_2) if ancestors else 0.0)) if c[_BIRTH] >= 0 else -math.inf


def _of_fixed_tree(constants: Any, counts: Matrix) -> Any:
    if math.isnan(counts[0, AGE]):
        return -math.inf
    splits, tips = (np.repeat(counts[:, AGE], counts[:, kind].astype(np.int64)) for kind in (SPLITS, TIPS))
    living, ancestors = float(np.count_nonzero(tips == 0)), float(counts[:, ANCESTORS].sum())
    return scalar_step(_fixed_nodes, constants, splits, tips[tips > 0], living, ancestors)


def _together(out: Vector, first: Vector, lineages: int, nodes: float, ages: Vector, start: float) -> None:
    out[DENSITY] = nodes + lineages * first[DENSITY] if nodes > -math.inf and ages[-1] <= start else -math.inf
    out[SURVIVAL] = first[SURVIVAL]


def steady_sweep(process: Process, tree: Any, counts: Matrix | None, start: Any, with_root: bool) -> Any:
    """What `density.sweep` gives, less ln 2 for each sampled ancestor, which a named tree's density loses.

    `counts` is the tally of a tree that is fixed.
    """
    constants, size = array_step((_ANCESTOR + 1,), _constants, process), tree.node_count
    if counts is None:
        work = Scratch(_RHO + 1, math.nan), Scratch((2, size)), Scratch(size, dtype="int64")
        nodes = scalar_step(_nodes, constants, tree.parents, tree.ages, with_root, *work)
    else:
        nodes = _of_fixed_tree(constants, counts)
    first = array_step((2,), _first_lineage, constants, start)
    return array_step((2,), _together, first, 1 if with_root else 2, nodes, tree.ages, start)
