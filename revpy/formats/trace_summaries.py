"""A table of what traces say about each quantity. This is also the body of `revpy summarize`."""

import math
from collections.abc import Sequence

import numpy as np

from revpy.columns import lined_up
from revpy.errors import RevError, listing
from revpy.formats.traces import Warn, read_traces
from revpy.phylo.trace_statistics import RUN_COLUMN, Samples, Summary, Trace, summarize

_COUNTERS = ("", "iteration", "gen", "generation", "state", "sample")
_TELLING_SAMPLES = 20
_HEADER = ["Parameter", "Mean", "Median", "95% HPD lower", "95% HPD upper", "ESS", "R-hat"]


def summarize_files(paths: Sequence[str], burnin: int | float, warn: Warn) -> str:
    """The files are runs of one analysis. An int `burnin` counts the samples of each, and a float is a fraction."""
    return summary_table(read_runs(paths, burnin, warn))


def read_runs(
    paths: Sequence[str], burnin: int | float, warn: Warn, separator: str = "", thinning: int = 1
) -> list[list[Trace]]:
    """The logs of one analysis."""
    files = [[t.with_burnin(burnin, path) for t in read_traces(path, separator, thinning, warn)] for path in paths]
    _refuse_repeated_runs(files, paths)
    return files


def _refuse_repeated_runs(files: Sequence[Sequence[Trace]], names: Sequence[str]) -> None:
    """A run that came twice, as `model*.log` can bring about, would feign agreement."""
    seen: dict[bytes, int] = {}
    for number, traces in enumerate(files if len(files) > 1 else ()):
        for run in zip(*(trace.kept_runs for trace in _quantities(traces).values())):
            end = np.array([samples[-_TELLING_SAMPLES:] for samples in run])
            varies = end.shape[1] == _TELLING_SAMPLES and (np.ptp(end, axis=1) > 0).any()
            if varies and (first := seen.setdefault(end.tobytes(), number)) != number:
                raise RevError(
                    f"{names[first]} and {names[number]} hold the same run; give the combined log or the runs' own, "
                    "and runs with different seeds"
                )


def _matched(files: Sequence[Sequence[Trace]]) -> list[tuple[str, list[Trace]]]:
    """Each quantity, with its trace in every file."""
    quantities = [_quantities(traces) for traces in files]
    if not (quantities and quantities[0]):
        raise RevError("there are no traces to summarize")
    everything = dict.fromkeys(key for found in quantities for key in found)
    if odd := [key[0] for key in everything if any(key not in found for found in quantities)]:
        raise RevError(f"runs of one analysis have the same columns, but only some of these have {listing(odd)}")
    _refuse_repeated_runs(files, [f"log {number}" for number in range(1, len(files) + 1)])
    return [(key[0], [found[key] for found in quantities]) for key in everything]


def _kept_runs(traces: Sequence[Trace]) -> list[Samples]:
    return [run for trace in traces for run in trace.kept_runs]


def pooled_runs(files: Sequence[Sequence[Trace]]) -> list[tuple[str, list[Samples]]]:
    """Each quantity, with its samples after the burn-in in every run of every file."""
    return [(name, _kept_runs(traces)) for name, traces in _matched(files)]


def summary_table(files: Sequence[Sequence[Trace]]) -> str:
    """A row for each quantity, over the runs in all the files."""
    rows, sizes = [_HEADER], set()
    for name, traces in _matched(files):
        runs = _kept_runs(traces)
        rows.append([name, *_cells(summarize(runs))])
        sizes.add((sum(map(len, runs)), len(runs), sum(trace.burnin for trace in traces)))
    lines = lined_up(rows, right=range(1, len(_HEADER)))
    if len(sizes) == 1:
        kept, count, dropped = sizes.pop()
        lines.insert(0, f"{kept:,} samples from {count} run{'s' * (count > 1)}, after a burn-in of {dropped:,}")
    return "\n".join(lines) + "\n"


def _quantities(traces: Sequence[Trace]) -> dict[tuple[str, int], Trace]:
    """By name and by how often the name came before, without the columns that only number the rows."""
    found: dict[tuple[str, int], Trace] = {}
    seen: dict[str, int] = {}
    for place, trace in enumerate(traces):
        is_counter = trace.name == RUN_COLUMN or (place == 0 and trace.name.lower() in _COUNTERS)
        if not is_counter or len(traces) == 1:
            seen[trace.name] = seen.get(trace.name, 0) + 1
            found[trace.name, seen[trace.name]] = trace
    return found


def _cells(summary: Summary) -> list[str]:
    return ["NA" if math.isnan(x) else format(x, spec) for x, spec in zip(summary, [*[".6g"] * 4, ".0f", ".3f"])]
