"""The columns of a log, by the names of the variables that were monitored."""

import math
import re
from collections.abc import Sequence

import numpy as np

from revpy.errors import RevError, did_you_mean, listing
from revpy.formats.trace_summaries import pooled_runs
from revpy.phylo.trace_statistics import Samples, Trace
from revpy.phylo.tree import Floats

_ELEMENT = re.compile(r"(.+?)((?:\[\d+\])+)")
_RANGE = re.compile(r"(.+)\[(\d{1,6}):(\d{1,6})\]")


class Log:
    """The samples after the burn-in, from files that are runs of one analysis."""

    def __init__(self, files: Sequence[Sequence[Trace]], source: str = "the log") -> None:
        self.source = source
        self.runs: dict[str, list[Samples]] = dict(pooled_runs(files))
        self.arrays: dict[str, dict[tuple[int, ...], str]] = {}  # the column of each element of each variable
        for name in self.runs:
            if parts := _ELEMENT.fullmatch(name):
                self.arrays.setdefault(parts[1], {})[tuple(map(int, parts[2][1:-1].split("][")))] = name

    def pooled(self, column: str) -> Samples:
        return np.concatenate(self.runs[column])

    def varies(self, column: str) -> bool:
        samples = self.pooled(column)
        return bool(np.unique(samples[np.isfinite(samples)]).size > 1)

    def columns(self, wanted: Sequence[str]) -> list[str]:
        """Each is a column, a whole vector or matrix, or a range such as rates[2:5]."""
        return list(dict.fromkeys(column for name in wanted for column in self._columns(name)))

    def _columns(self, name: str) -> list[str]:
        if name in self.runs:
            return [name]
        if span := _RANGE.fullmatch(name):
            first, last = sorted(map(int, span.groups()[1:]))
            return self.columns([f"{span[1]}[{index}]" for index in range(first, last + 1)])
        if found := [column for column in self.runs if column.startswith(name + "[")]:
            return found
        hint = did_you_mean(name, [*self.arrays, *self.runs]) or f"; it has {self.contents()}"
        raise RevError(f"{self.source} has no column '{name}'{hint}")

    def contents(self) -> str:
        return listing((column.partition("[")[0] for column in self.runs), 12)

    def array(self, name: str) -> Floats:
        """A whole vector or matrix, with the samples along the first axis."""
        if name not in self.arrays:
            hint = did_you_mean(name, self.arrays) or f"; it has {listing(self.arrays, 12) or 'none'}"
            raise RevError(f"{self.source} has no vector or matrix '{name}'{hint}")
        elements = self.arrays[name]
        shape = tuple(map(max, zip(*elements)))
        if len(set(map(len, elements))) > 1 or math.prod(shape) != len(elements):
            raise RevError(f"{self.source} has only some of the elements of '{name}'")
        table = np.column_stack([self.pooled(elements[index]) for index in sorted(elements)])
        if not np.isfinite(table).all():
            raise RevError(f"some samples of '{name}' in {self.source} are missing or infinite")
        return table.reshape(-1, *shape)

    def choose(self, given: str | None, candidates: Sequence[str], what: str) -> str:
        """The variable that was given, or else the only one that it could be."""
        if given is None and len(candidates) != 1:
            raise RevError(f"say with 'vars' which variable in {self.source} holds {what}; it has {self.contents()}")
        return candidates[0] if given is None else given
