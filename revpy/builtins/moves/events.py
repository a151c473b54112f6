"""Moves on the events of dnMultiValueEvent and dnAutocorrelatedEvent."""

import math
from typing import Any

from revpy.builtins.distributions.events import (
    MOST_EVENTS,
    TOO_MANY,
    Column,
    Events,
    IndependentEvents,
    draw_value,
    value_density,
)
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import MULTIPLIER, window
from revpy.engine.moves import Block, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.maths import LN_2, exp, log, random_index
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch
from revpy.kernels.types import Density, Draw, Matrix, Rng, Vector, sample

# What the columns are to do: whether it is a birth, to which event, and how many events there were.
_BIRTH, _EVENT, _COUNT = range(3)


def _insert(rng: Rng, table: Matrix, job: Vector, column: Column, draw: Draw, density: Density, linked: bool) -> float:
    values, size, ratio = table[column.row], column.extra + int(job[_COUNT]), 0.0
    index = column.extra + int(job[_EVENT])
    new = draw_value(rng, table, column, index, draw, linked)
    if column.row == column.time_row:
        index = 0
        while index < size and values[index] < new:
            index += 1
        if index < column.extra:  # no death could undo it
            return -math.inf
        job[_EVENT], ratio = index - column.extra, log((size + 1) / (job[_COUNT] + 1))
    for i in range(size, index, -1):
        values[i] = values[i - 1]
    values[index] = new
    return ratio - value_density(table, column, index, density, linked)


def _remove(table: Matrix, job: Vector, column: Column, density: Density, linked: bool) -> float:
    values, size, index = table[column.row], column.extra + int(job[_COUNT]), column.extra + int(job[_EVENT])
    ratio = value_density(table, column, index, density, linked)
    for i in range(index, size - 1):
        values[i] = values[i + 1]
    values[size - 1] = 0.0
    return ratio - (log(size / job[_COUNT]) if column.row == column.time_row else 0.0)


def _change_columns(
    rng: Rng, table: Matrix, job: Vector, column: Column, draw: Draw, density: Density, linked: bool, rest: Draw
) -> float:
    """The sorted column heads the chain. The others need it to hold the event, so it is the last to lose it."""
    if job[_BIRTH]:
        ratio = _insert(rng, table, job, column, draw, density, linked)
        return ratio + sample(rest, rng) if ratio > -math.inf else ratio
    ratio = sample(rest, rng)
    return ratio + _remove(table, job, column, density, linked)


def _no_columns(_: Rng) -> float:
    return 0.0


def _birth_or_death(count: Vector, rng: Rng, job: Vector, columns: Draw) -> float:
    before = int(count[0])
    birth = before == 0 or rng.random() < 0.5
    if birth and before == MOST_EVENTS:
        raise RevError(TOO_MANY)
    job[_BIRTH], job[_EVENT], job[_COUNT] = birth, random_index(rng, before + birth), before
    count[0] += 1 if birth else -1
    return sample(columns, rng) + (LN_2 if count[0] == 0 else -LN_2 if before == 0 else 0.0)


@move("mvMultiValueEventBirthDeath(x: MultiValueEvent<stochastic>, ac: Bool = FALSE)")
def birth_death(context: MoveContext, x: Node, linked: bool) -> Proposal:
    """Add an event with values from their distributions, or remove one.

    With `ac`, a new autocorrelated value is drawn given the one before it.

    > moves.append(mvMultiValueEventBirthDeath(shifts))
    """
    (variable,) = context.variables(x)
    events, (family, parameters) = context.state(variable), context.distribution(variable)
    if not isinstance(family, IndependentEvents):
        raise RevError(f"{context.move.name} cannot change {variable.describe()}, which is drawn from {family.name}")
    job, chain = Scratch(3), Bound(_no_columns, (CHAIN_RNG,))
    for column in reversed(family.columns(*parameters)):
        base = parameters[1][column.row]
        chain = Bound(_change_columns, (CHAIN_RNG, events.table, job, column, base, base, linked, chain))
    block = Block([events.number, events.table], joined=False)
    return Proposal(_birth_or_death, (events.number, CHAIN_RNG, job, chain), block)


def _change_value(table: Matrix, rng: Rng, width: float, row: int, extra: int, count: int, scales: bool) -> float:
    if extra + count == 0:
        return -math.inf
    index, step = random_index(rng, extra + count), window(rng, width)
    table[row, index] = table[row, index] * exp(step) if scales else table[row, index] + step
    return step if scales else 0.0


def _on_value(context: MoveContext, x: Node, name: str, step: Tuning, *, scales: bool) -> Proposal:
    (variable,) = context.variables(x)
    events: Any = context.state(variable)
    if not isinstance(events, Events):
        raise RevError(f"{context.move.name} cannot change {variable.describe()}, which is a mixture")
    row = events.heading.row(name)
    operands = (events.table, CHAIN_RNG, step.cell, row, events.heading.extras[row], events.number, scales)
    return Proposal(_change_value, operands, Block([events.table]), step)


_ON_VALUE = "(x: MultiValueEvent<stochastic>, name: String, lambda: RealPos = 1.0)"


@move(f"mvMultiValueEventSlide{_ON_VALUE}", target_rate=0.44)
def slide_value(context: MoveContext, x: Node, name: str, width: float) -> Proposal:
    """Add a uniform step, from a window of width lambda, to one value in the named column.

    > moves.append(mvMultiValueEventSlide(shifts, "time"))
    """
    return _on_value(context, x, name, Tuning("lambda", width), scales=False)


@move(f"mvMultiValueEventScale{_ON_VALUE}", target_rate=0.44)
def scale_value(context: MoveContext, x: Node, name: str, width: float) -> Proposal:
    """Multiply one value in the named column as mvScale does.

    > moves.append(mvMultiValueEventScale(shifts, "rate"))
    """
    return _on_value(context, x, name, Tuning("lambda", width, **MULTIPLIER), scales=True)
