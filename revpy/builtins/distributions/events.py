"""A random number of events, each with a value in several named columns, such as a time and a population size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.core.vectors import items, length
from revpy.builtins.distributions.continuous import Uniform, normal_density
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.distributions.nesting import require_support
from revpy.builtins.registry import function
from revpy.engine.lowering import total
from revpy.errors import RevError, did_you_mean
from revpy.graph.distribution import Distribution, Family
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.maths import exp, log
from revpy.kernels.operands import Varying, is_symbolic
from revpy.kernels.steps import gather, scalar_step
from revpy.kernels.types import Density, Draw, Matrix, Rng, apply, sample
from revpy.language.display import as_text, printed

MOST_EVENTS = 500  # a chain's memory has a fixed size
TOO_MANY = f"there can be at most {MOST_EVENTS} events; choose an eventDistribution that keeps below that"
INDEPENDENT, NORMAL, LOGNORMAL = range(3)
_LARGEST_PRODUCT = 1e250
_LINKS = {"NONE": INDEPENDENT, "ACN": NORMAL, "ACLN": LOGNORMAL}


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    extras: tuple[int, ...]  # how many values each column has before those of the events

    def row(self, name: str) -> int:
        if name not in self.names:
            raise RevError(f"these events have {', '.join(self.names)}, not '{name}'{did_you_mean(name, self.names)}")
        return self.names.index(name)


class Events(NamedTuple):
    heading: Heading
    number: Any
    table: Any  # a row for each name, padded with zeros

    def values(self, name: str) -> list[float]:
        row = self.heading.row(name)
        found: list[float] = self.table[row, : self.heading.extras[row] + int(self.number)].tolist()
        return found


declare_class(Events, declare_type("MultiValueEvent"))


@as_text.register
def _events_text(events: Events, _: Mapping[str, Any]) -> str:
    return " ".join(f"{name}: [{printed(events.values(name))}]" for name in events.heading.names)


class Column(NamedTuple):
    row: int
    extra: int
    link: int  # how a value follows the one before
    sigma: float
    time_row: int  # the sorted column, or -1
    time_extra: int


def _step_sd(table: Matrix, column: Column, index: int) -> float:
    at = index - column.extra + column.time_extra
    return float(column.sigma * (table[column.time_row, at] - (table[column.time_row, at - 1] if at else 0.0)))


def _deviation(table: Matrix, column: Column, index: int) -> tuple[float, float]:
    """A value's step from the one before in standard deviations, and how far one of those takes the value."""
    x, before, sd = table[column.row, index], table[column.row, index - 1], _step_sd(table, column, index)
    if not sd > 0 or (column.link == LOGNORMAL and not (x > 0 and before > 0)):
        return math.inf, 1.0
    return ((x - before) / sd, sd) if column.link == NORMAL else (log(x / before) / sd, sd * x)


def value_density(table: Matrix, column: Column, index: int, base: Density, linked: bool) -> float:
    """That of one value: if `linked`, given the one before, else under the column's own distribution."""
    if not linked or index == 0 or column.link == INDEPENDENT:
        return apply(base, table[column.row, index])
    deviation, unit = _deviation(table, column, index)
    return normal_density(deviation, 0.0, 1.0) - log(unit)


def draw_value(rng: Rng, table: Matrix, column: Column, index: int, base: Draw, linked: bool) -> float:
    if not linked or index == 0 or column.link == INDEPENDENT:
        return sample(base, rng)
    before, step = table[column.row, index - 1], _step_sd(table, column, index) * rng.standard_normal()
    return float(before + step if column.link == NORMAL else before * exp(step))


def _drift_density(table: Matrix, size: int, column: Column) -> float:
    """That of all values but the first. Logarithms are most of its cost, so the units share one."""
    result, product = 0.0, 1.0
    for index in range(1, size):
        deviation, unit = _deviation(table, column, index)
        result += normal_density(deviation, 0.0, 1.0)
        if 1 / _LARGEST_PRODUCT < product * unit < _LARGEST_PRODUCT:
            product *= unit
        else:
            result, product = result - log(product) - log(unit), 1.0
    return result - log(product)


def _column_density(table: Matrix, count: int, column: Column, base: Density, is_flat: bool) -> float:
    values = table[column.row, : column.extra + count]
    if not values.size:
        return 0.0
    if column.link != INDEPENDENT:
        return apply(base, values[0]) + _drift_density(table, values.size, column)
    result, least, greatest = 0.0, values[0], values[0]
    for value in values:
        if column.row == column.time_row and value < greatest:
            return -math.inf
        if is_flat:
            least, greatest = min(least, value), max(greatest, value)
        else:
            result, greatest = result + apply(base, value), value
    return values.size * min(apply(base, least), apply(base, greatest)) if is_flat else result


def _count_density(count: float, base: Density) -> float:
    return apply(base, count)


_COLUMNS = (
    "eventDistribution: Distribution__Natural, valueDistribution: Distribution__Real[], names: String[], "
    "minNumberEvents: Natural[]"
)


@distribution(f"dnMultiValueEvent({_COLUMNS}) ~ MultiValueEvent")
class IndependentEvents(Family):
    """A number n of events from eventDistribution, and for each name, n + minNumberEvents independent values.

    > shifts ~ dnMultiValueEvent(dnPoisson(2), [dnUniform(0, 10), dnExponential(1)], ["time", "rate"], [0, 1])
    """

    def check(self, counts: Distribution, bases: list[Distribution], *rest: Any) -> None:
        fixed(rest[:2], f"'minNumberEvents' of {self.name}")
        if not bases or any(length(vector) != len(bases) for vector in rest[:5]):
            raise RevError(f"{self.name}() needs one element in each of its vectors for every valueDistribution")
        if len(set(rest[0])) < len(bases):
            raise RevError(f"{self.name}() needs names that differ")
        require_support(self, counts, "integers")
        for base in bases:
            require_support(self, base, "interval")
        self.columns(counts, bases, *rest)

    def columns(self, *parameters: Any) -> list[Column]:
        """The sorted one comes first."""
        return [Column(row, extra, INDEPENDENT, 0.0, -1, 0) for row, extra in enumerate(parameters[3])]

    def log_density(self, state: Events, *parameters: Any) -> Any:
        counts, bases = parameters[:2]
        flat = [isinstance(base.family, Uniform) for base in bases]
        terms = [
            scalar_step(_column_density, state.table, state.number, column, bases[column.row], flat[column.row])
            for column in self.columns(*parameters)
        ]
        return scalar_step(total, gather([scalar_step(_count_density, state.number, counts), *terms]))

    def state_of(self, value: Events, *parameters: Any) -> Events:
        if value.heading != Heading(*map(tuple, parameters[2:4])):
            raise RevError(f"these events do not have the names and minNumberEvents of this {self.name}")
        return value

    def draw(self, rng: Rng, *parameters: Any) -> Events:
        counts, bases, names, extras = parameters[:4]
        count, table = int(counts.draw(rng)), np.zeros((len(names), MOST_EVENTS + max(extras)))
        if count > MOST_EVENTS:
            raise RevError(TOO_MANY)
        for column in self.columns(*parameters):
            for index in range(column.extra + count):
                table[column.row, index] = scalar_step(draw_value, rng, table, column, index, bases[column.row], True)
            if column.row == column.time_row:
                table[column.row, : column.extra + count].sort()
        return Events(Heading(tuple(names), tuple(extras)), float(count), table)


@distribution(
    f"dnAutocorrelatedEvent({_COLUMNS}, autocorrelationTypes: String[], autocorrelationDependencies: String[], "
    'autocorrelationSigmas: RealPos[], sort: String = "none") ~ MultiValueEvent'
)
class AutocorrelatedEvents(IndependentEvents):
    """As dnMultiValueEvent, but the column named by `sort` is in order, and others may drift along it.

    In a column of type "ACN" each value after the first is normal about the one before, and with "ACLN" its logarithm
    is. The standard deviation is sigma times the time since the last event, read from the sorted column.
    The density is that of the events in any one labelling, so it has no factor for their n! orders.

    > priors = [dnUniform(0, 10), dnExponential(1)]
    > kinds <- ["NONE", "ACLN"]
    > x ~ dnAutocorrelatedEvent(dnPoisson(2), priors, ["t", "rate"], [0, 1], kinds, ["none", "t"], [1, 0.1], "t")
    """

    def columns(self, *parameters: Any) -> list[Column]:
        _, _, names, extras, links, dependencies, sigmas, sort = parameters
        time_row = -1 if sort == "none" and sort not in names else Heading(tuple(names), ()).row(sort)
        columns = []
        for row, (name, link, sigma) in enumerate(zip(names, links, items(sigmas))):
            if link not in _LINKS:
                raise RevError(f"{self.name}() knows the autocorrelation types {', '.join(_LINKS)}, but not '{link}'")
            if link != "NONE" and (time_row in (-1, row) or dependencies[row] != sort):
                raise RevError(f"{self.name}() needs '{name}' to depend on another column, which 'sort' names too")
            if link != "NONE" and extras[row] > extras[time_row] + 1:
                raise RevError(f"{self.name}() needs a '{sort}' for each '{name}' but the first; see minNumberEvents")
            columns.append(Column(row, extras[row], _LINKS[link], sigma, time_row, extras[time_row]))
        return sorted(columns, key=lambda column: column.row != time_row)


@function("MultiValueEvent.getNumberOfEvents() -> Natural", traceable=True)
def event_count(events: Events) -> Any:
    """The number of events, without the values that minNumberEvents adds.

    > n := shifts.getNumberOfEvents()
    """
    return events.number


@function("MultiValueEvent.getRealPosValues(name: String) -> RealPos[]", traceable=True)
@function("MultiValueEvent.getRealValues|getValues(name: String) -> Real[]", traceable=True)
def event_values(events: Events, name: str) -> Any:
    """The values of one column.

    > times := shifts.getRealValues("time")
    > rates := shifts.getRealPosValues("rate")
    """
    if not is_symbolic(events):
        return events.values(name)
    row, room = events.heading.row(name), events.table.shape[1]
    return Varying(events.table, row * room, room, events.number, events.heading.extras[row])
