"""Stopping rules."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from revpy.builtins.registry import procedure
from revpy.engine.monitors import tagged
from revpy.engine.rounds import Rule
from revpy.errors import RevError, located
from revpy.formats.text import expanded
from revpy.formats.trace_summaries import pooled_runs, read_runs
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter
from revpy.phylo.trace_statistics import Samples, effective_size, split_r_hat

declare_class(Rule, declare_type("StoppingRule"))

_SOURCE = 'filename: String, frequency: Natural = 10000, burninMethod: String = "ESS" {ESS|SEM}'
_BURNINS = np.linspace(0, 0.5, 11)
_FEWEST_SAMPLES = 40
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}

Columns = list[list[Samples]]  # by quantity, then by run


def _squared_error(samples: Samples) -> float:
    """Of the mean."""
    return float(samples.var()) / effective_size([samples]) if samples.min() < samples.max() else 0.0


def _burnin(samples: Samples, method: str) -> int:
    """Up to half the samples: as many as leave the highest effective size, or the least error of the mean."""
    counts = (_BURNINS * len(samples)).astype(int).tolist()
    if method == "SEM":
        return int(min(counts, key=lambda count: _squared_error(samples[count:])))
    return int(max(counts, key=lambda count: np.nan_to_num(effective_size([samples[count:]]))))


def _convergence_rule(
    interpreter: Interpreter, name: str, passes: Callable[[Columns], bool], file: str, frequency: int, method: str
) -> Rule:
    if frequency < 1:
        raise RevError("frequency must be at least 1")
    position = interpreter.position

    def test(tags: Sequence[str]) -> bool:
        try:
            files = read_runs([str(tagged(expanded(file), tag)) for tag in tags], 0, lambda _: None)
            columns = [runs for _, runs in pooled_runs(files) if np.ptp(np.concatenate(runs)) > 0]
            if not columns or len(columns[0][0]) < _FEWEST_SAMPLES:
                return False
            burnin = max(_burnin(run, method) for runs in columns for run in runs)
            kept = [[run[burnin:] for run in runs] for runs in columns]
            return passes([runs for runs in kept if np.ptp(np.concatenate(runs)) > 0])
        except RevError as error:
            raise located(error, position) from None

    return Rule(name, frequency=frequency, test=test, log=expanded(file))


def _means_agree(pairs: list[tuple[Samples, Samples]], level: float) -> bool:
    """The level is that of all the comparisons together; else a model with many columns would never pass."""
    limit = NormalDist().inv_cdf(1 - level / 2 / max(len(pairs), 1))
    return all(abs(a.mean() - b.mean()) <= limit * math.sqrt(_squared_error(a) + _squared_error(b)) for a, b in pairs)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise RevError("'prob' must lie between 0 and 1")


@procedure(f"srMinESS(minEss: RealPos, {_SOURCE}) -> StoppingRule")
def least_effective_size(interpreter: Interpreter, least: float, file: str, frequency: int, method: str) -> Rule:
    """Stop once every column of a log that varies has this effective size in every run.

    The log is read every `frequency` generations. The burn-in, at most half, is chosen to give the highest effective
    size ("ESS") or the least standard error ("SEM"). With several such rules, all must be met.

    > analysis.run(rules=[srMinESS(200, "output/model.log", frequency=1000)])
    """

    def passes(columns: Columns) -> bool:
        return all(effective_size([run]) >= least for runs in columns for run in runs)

    return _convergence_rule(interpreter, "srMinESS", passes, file, frequency, method)


@procedure(f"srGelmanRubin(R: RealPos, {_SOURCE}) -> StoppingRule")
def gelman_rubin(interpreter: Interpreter, most: float, file: str, frequency: int, method: str) -> Rule:
    """Stop once the split R-hat of every column that varies is below R. The other arguments are as in srMinESS.

    > analysis.run(rules=[srGelmanRubin(1.01, "output/model.log", frequency=1000)])
    """
    if most <= 1:
        raise RevError("'R' must be above 1, such as 1.01")
    return _convergence_rule(
        interpreter,
        "srGelmanRubin",
        lambda columns: all(split_r_hat(c) < most for c in columns),
        file,
        frequency,
        method,
    )


@procedure(
    f"srGeweke(prob: Probability = 0.05, frac1: Probability = 0.1, frac2: Probability = 0.5, {_SOURCE}) -> StoppingRule"
)
def geweke(
    interpreter: Interpreter, level: float, first: float, last: float, file: str, frequency: int, method: str
) -> Rule:
    """Stop once the means of each run's first `frac1` and last `frac2` do not differ, at level `prob` for all columns.

    The other arguments are as in srMinESS.

    > analysis.run(rules=[srGeweke(0.05, filename="output/model.log", frequency=1000)])
    """
    _check_level(level)
    if not (first > 0 and last > 0 and first + last <= 1):
        raise RevError("frac1 and frac2 must be above 0, and sum to at most 1")

    def passes(columns: Columns) -> bool:
        runs = [run for column in columns for run in column]
        return _means_agree([(r[: math.ceil(first * len(r))], r[-math.ceil(last * len(r)) :]) for r in runs], level)

    return _convergence_rule(interpreter, "srGeweke", passes, file, frequency, method)


@procedure(f"srStationarity(prob: Probability, {_SOURCE}) -> StoppingRule")
def stationarity(interpreter: Interpreter, level: float, file: str, frequency: int, method: str) -> Rule:
    """Stop once no run's means differ from the other runs', at level `prob` for all columns.

    A single run is compared in halves. The other arguments are as in srMinESS.

    > analysis.run(rules=[srStationarity(0.05, "output/model.log", frequency=1000)])
    """
    _check_level(level)

    def passes(columns: Columns) -> bool:
        groups = [runs if len(runs) > 1 else np.array_split(runs[0], 2) for runs in columns]
        pairs = [
            (run, np.concatenate(g[:i] + g[i + 1 :]))
            for g in groups
            for i, run in enumerate(g[: len(g) - (len(g) == 2)])
        ]
        return _means_agree(pairs, level)

    return _convergence_rule(interpreter, "srStationarity", passes, file, frequency, method)


@procedure("srMaxIteration(maxIteration: Natural) -> StoppingRule")
def most_generations(_: Interpreter, last: int) -> Rule:
    """Stop at this generation, counted from the start of the analysis even if it was resumed.

    > analysis.run(rules=[srMaxIteration(5000)])
    """
    return Rule("srMaxIteration", last_generation=last)


@procedure('srMaxTime(maxTime: RealPos, unit: String = "seconds" {seconds|minutes|hours}) -> StoppingRule')
def most_time(_: Interpreter, amount: float, unit: str) -> Rule:
    """Stop after this call of run() has sampled for so long.

    > analysis.run(generations=5000, rules=[srMaxTime(12, "hours")])
    """
    return Rule("srMaxTime", seconds=amount * _SECONDS[unit])
