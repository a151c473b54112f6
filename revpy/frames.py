"""Traces for pandas and ArviZ, which are optional."""

import bisect
import re
import warnings
from collections import defaultdict
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np

from revpy.errors import RevError
from revpy.formats.trace_summaries import pooled_runs, read_runs
from revpy.phylo.trace_statistics import Samples

if TYPE_CHECKING:
    import pandas

_ELEMENT = re.compile(r"(.+?)((?:\[\d+\])+)")


def _runs(paths: tuple[str | PathLike[str], ...], burnin: int | float) -> dict[str, list[Samples]]:
    amount = burnin.item() if isinstance(burnin, np.generic) else burnin
    return dict(pooled_runs(read_runs([fspath(path) for path in paths], amount, warnings.warn)))


def to_pandas(*paths: str | PathLike[str], burnin: int | float = 0.25) -> "pandas.DataFrame":
    """The logs of an analysis' runs, indexed by chain and draw. `burnin` is a fraction, or a count, of each run."""
    import pandas

    columns = _runs(paths, burnin)
    lengths = [len(run) for run in next(iter(columns.values()))]
    levels = [np.repeat(range(len(lengths)), lengths), np.concatenate([np.arange(n) for n in lengths])]
    index = pandas.MultiIndex.from_arrays(levels, names=["chain", "draw"])
    return pandas.DataFrame({name: np.concatenate(runs) for name, runs in columns.items()}, index)


def to_arviz(*paths: str | PathLike[str], burnin: int | float = 0.25) -> Any:
    """The logs of an analysis' runs, as an xarray Dataset that ArviZ's functions take.

    Columns such as b[1] and b[2] become one variable, with Rev's indices as coordinates. The runs must be equally long.
    """
    import xarray

    elements: dict[str, dict[tuple[int, ...], Any]] = defaultdict(dict)
    for name, runs in _runs(paths, burnin).items():
        if len(lengths := sorted(set(map(len, runs)))) > 1:
            raise RevError(f"ArviZ needs runs of one length, but these have {lengths[0]} to {lengths[-1]} samples")
        match = _ELEMENT.fullmatch(name)
        index = tuple(map(int, re.findall(r"\d+", match[2]))) if match else ()
        elements[match[1] if match else name][index] = np.array(runs)
    variables = {}
    for name, found in elements.items():
        axes = [sorted(set(numbers)) for numbers in zip(*found)]
        chains, draws = next(iter(found.values())).shape
        values = np.full((chains, draws, *map(len, axes)), np.nan)
        for index, samples in found.items():
            place: Any = (..., *(bisect.bisect_left(axis, number) for axis, number in zip(axes, index)))
            values[place] = samples
        coordinates = {"chain": range(chains), "draw": range(draws)}
        variables[name] = xarray.DataArray(values, coordinates | {f"{name}_dim_{i}": a for i, a in enumerate(axes)})
    return xarray.Dataset(variables)
