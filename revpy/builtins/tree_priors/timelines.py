"""From the arguments of a birth-death distribution to the Process of its mathematics."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.steps import array_step
from revpy.phylo.birth_death import timelines
from revpy.phylo.birth_death.process import Process, event_losses, losses

NO_VALUES = np.zeros(0)
_ZERO = np.zeros(1)


class Episodes(NamedTuple):
    """A parameter with the times at which it changes or acts, and their labels."""

    label: str = ""
    values: Any = None
    times_label: str = ""
    times: Any = None

    def check(self, more_values: int) -> None:
        """One number serves for every interval of a shared timeline. A vector has so many more values than times."""
        count = 0 if self.times is None else size_of(self.times)
        if count and self.times_label != "timeline" and self.values is not None and not shape_of(self.values):
            raise RevError(
                f"'{self.times_label}' has no effect, since '{self.label}' is one number; "
                f"give it {count + more_values} values, or leave the times out"
            )
        if self.values is None or not shape_of(self.values) or size_of(self.values) == count + more_values:
            return
        if self.times is None:
            raise RevError(
                f"'{self.label}' has {size_of(self.values)} values, so it needs times: give '{self.times_label}'"
            )
        raise RevError(
            f"'{self.times_label}' has {count} times, so '{self.label}' needs {count + more_values} values, "
            f"but it has {size_of(self.values)}"
        )

    @property
    def varies(self) -> bool:
        return self.values is not None and bool(shape_of(self.values)) and self.times is not None


def _timeline(parameters: Iterable[Episodes]) -> Any:
    distinct = list({id(p.times): p.times for p in parameters if p.varies and size_of(p.times)}.values())
    timeline = np.unique(
        np.concatenate([NO_VALUES, *(np.ravel(times) for times in distinct if not is_symbolic(times))])
    )
    for times in filter(is_symbolic, distinct):
        timeline = array_step((size_of(timeline) + size_of(times),), timelines.merge, timeline, times)
    return timeline


def _spread(parameter: Episodes, timeline: Any, are_events: bool, default: Any) -> Any:
    values, times = parameter.values, parameter.times
    if values is None or not size_of(values):
        return default
    if not parameter.varies or not size_of(times):
        return values
    if not is_symbolic((timeline, times)) and np.array_equal(np.ravel(times), timeline):
        return values
    shape = (size_of(timeline) + size_of(values) - size_of(times),)
    return array_step(shape, timelines.spread_events if are_events else timelines.spread_rates, timeline, times, values)


def assemble(rates: list[Episodes], events: list[Episodes]) -> Process:
    """Both lists are in the order of the fields of a Process, and may stop short."""
    timeline = _timeline([*rates, *events])
    spread_rates = [_spread(rate, timeline, False, _ZERO) for rate in rates] + [_ZERO] * (4 - len(rates))
    spread_events = [_spread(event, timeline, True, NO_VALUES) for event in events] + [NO_VALUES] * (4 - len(events))
    return Process(timeline, *spread_rates, *spread_events)


def of_living_samples(process: Process) -> Process:
    """The same process as it looks if only the samples at the present count."""
    times, death, extinctions = size_of(process.times), process.death, process.mass_extinctions
    if is_symbolic(process.removal) or np.any(process.removal):
        death = array_step((times + 1,), losses, death, process.sampling, process.removal)
    if size_of(process.event_sampling) > 1:
        extinctions = array_step((times,), event_losses, process)
    present = array_step((1,), timelines.first, process.event_sampling)
    return process._replace(death=death, sampling=_ZERO, event_sampling=present, mass_extinctions=extinctions)
