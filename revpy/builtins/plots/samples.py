"""Plots of the samples in a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from revpy.builtins.plots.declaring import BURNIN, LOG, as_list, as_matrix, is_log, only_for, plot, read_log
from revpy.errors import RevError
from revpy.formats.text import path_to_read
from revpy.language.interpreter import Interpreter
from revpy.phylo.tree import Floats

if TYPE_CHECKING:
    from revpy.plots.canvas import Page, Plot
    from revpy.plots.logs import Log

_VARS = "vars: String|String[] = NULL"
_SCORES = ("Posterior", "Likelihood", "Prior")
_MOST_UNASKED, _MOST_TRACES, _MOST_DENSITIES = 16, 100, 800


def _chosen(interpreter: Interpreter, log: "Log", wanted: Any, most: int, skipped: tuple[str, ...] = ()) -> list[str]:
    if wanted:
        columns = log.columns(as_list(wanted))
        if len(columns) > most:
            raise RevError(f"{len(columns)} columns are too many for one figure; take up to {most}, as in x[1:{most}]")
        return columns
    columns = [name for name in log.runs if name not in skipped and log.varies(name)] or list(log.runs)
    if len(columns) > _MOST_UNASKED:
        interpreter.notify(f"Showing the first {_MOST_UNASKED} of {len(columns)} columns; choose others with 'vars'.")
    return columns[:_MOST_UNASKED]


@plot(f"plotTrace(trace: {LOG})", f"{_VARS}, {BURNIN}")
def plot_trace(interpreter: Interpreter, page: "Page", trace: Any, wanted: Any, burnin: Any) -> "Plot":
    """Each quantity's path through each run, beside its density, mean, 95% HPD interval, ESS and R-hat.

    `trace` is a log's name, the names of several runs, or what readTrace() gave. `vars` names columns, whole
    vectors, or ranges such as "rates[1:8]"; without it, the first 16 that vary are shown. `burnin` is a fraction or a
    number of samples, by default 0.25 for a file.

    Every plot goes to `file`, which ends in .png, .svg or .pdf, or else to a window or the notebook. width and
    height are in inches.

    > analysis.run(generations=1000)
    > plotTrace("output/model.log", "output/trace.png", vars="mu")
    """
    from revpy.plots.densities import draw_traces

    log = read_log(interpreter, trace, burnin)
    return draw_traces(page, log, _chosen(interpreter, log, wanted, _MOST_TRACES))


@plot(f"plotDensity(trace: {LOG})", f"{_VARS}, prior: {LOG} = NULL, {BURNIN}")
def plot_density(interpreter: Interpreter, page: "Page", trace: Any, wanted: Any, prior: Any, burnin: Any) -> "Plot":
    """Posterior densities on one axis, with their 95% HPD intervals: overlaid, or as ridges if there are over nine.

    `prior` is the log of a run under the prior, whose densities are dashed. The rest is as in plotTrace().

    > analysis.run(generations=1000)
    > plotDensity("output/model.log", "output/density.png", vars="mu")
    """
    from revpy.plots.densities import draw_densities

    log = read_log(interpreter, trace, burnin)
    columns = _chosen(interpreter, log, wanted, _MOST_DENSITIES, _SCORES)
    return draw_densities(page, log, columns, None if prior is None else read_log(interpreter, prior, burnin))


@plot(f"plotCorrelations(x: {LOG}|Real[][])", f"vars: String = NULL, names: String[] = NULL, {BURNIN}")
def plot_correlations(interpreter: Interpreter, page: "Page", x: Any, name: Any, names: Any, burnin: Any) -> "Plot":
    """A correlation matrix, or its posterior mean from a log. Covariances are scaled to correlations.

    In a log, `vars` names the matrix or the vector of its upper triangle, by default "correlations" or "R". A star
    marks each correlation whose 95% HPD interval excludes 0. `names` are the traits'. The rest is as in plotTrace().

    > plotCorrelations(rLKJ(1, 1, 3)[1], "output/correlations.png", names=["mass", "length", "depth"])
    """
    from revpy.plots.correlations import draw_correlations, sampled_matrices

    if is_log(x):
        return draw_correlations(page, sampled_matrices(read_log(interpreter, x, burnin), name), names)
    only_for("a log", vars=name, burnin=burnin)
    return draw_correlations(page, as_matrix(x)[None], names)


@plot(
    "plotRatesThroughTime|plotDivRates(rates: String|String[])",
    f"{_VARS}, times: String|String[]|Real[] = NULL, maxAge: RealPos = NULL, {BURNIN}",
)
def plot_episodes(interpreter: Interpreter, page: "Page", files: Any, wanted: Any, *rest: Any) -> "Plot":
    """The rates of an episodic model through time: medians, with central 50% and 95% intervals.

    `rates` names logs that each hold one vector of rates, from the present backwards, or else the vectors `vars`.
    Speciation and extinction together add a panel of net diversification.

    `times` are the ages at which the rates change: numbers, the name of a vector in the same log, or one log or one
    for each rate. By default those of NAME_rates.log are in NAME_times.log or NAME_rate_times.log, or are the
    log's own "interval_times". The axis reaches back to maxAge. The rest is as in plotTrace().

    > for (i in 1:3) speciation[i] ~ dnLognormal(-i, 0.2)
    > for (i in 1:3) moves.append(mvScale(speciation[i]))
    > total := sum(speciation)
    > mcmc(model(total), [mnFile(speciation, filename="output/rates.log")], moves).run(500)
    > plotRatesThroughTime("output/rates.log", "output/rates.png", times=[10, 20])
    """
    from revpy.plots.episodes import Episodes, draw_episodes

    times, oldest, burnin = rest
    logs = [read_log(interpreter, path, burnin) for path in as_list(files)]
    if not logs or (oldest is not None and not 0 < oldest < np.inf):
        raise RevError("maxAge must be finite and above 0" if logs else "there is no log to plot")
    if wanted:
        found = [(next((log for log in logs if name in log.arrays), logs[0]), name) for name in as_list(wanted)]
    else:
        found = [(log, log.choose(None, [n for n in log.arrays if "times" not in n], "the rates")) for log in logs]
    each = times if isinstance(times, list) and is_log(times) else [times]
    if len(each) not in (1, len(found)):
        raise RevError(f"there are {len(found)} rates, but {len(each)} logs of times")
    series = [
        Episodes.checked(name, log.array(name), _times(interpreter, log, each[place % len(each)], burnin))
        for place, (log, name) in enumerate(found)
    ]
    return draw_episodes(page, series, oldest)


def _times(interpreter: Interpreter, log: "Log", given: str | list[float] | None, burnin: Any) -> Floats:
    if isinstance(given, list):
        return np.array([given], float)
    if (name := given or "interval_times") in log.arrays:
        return log.array(name)
    path = Path(log.source)
    beside = [path.with_name(word.join(path.name.rsplit("rates", 1))) for word in ("times", "rate_times")]
    given = given or next((str(other) for other in beside if other != path and path_to_read(other).is_file()), None)
    if given is None:
        raise RevError(f"give 'times', the ages at which the rates in {log.source} change, or the log that holds them")
    times = read_log(interpreter, given, burnin)
    if len(times.arrays) != 1:
        raise RevError(f"a log of times holds one vector, but {given} has {times.contents()}")
    return times.array(*times.arrays)
