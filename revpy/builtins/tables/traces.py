"""Reading the logs of chains, and what can be learnt from them."""

import math
from typing import Any

import numpy as np

from revpy.builtins.registry import function, mutator, procedure
from revpy.builtins.tables.paths import log_paths
from revpy.builtins.tables.readers import SEPARATOR
from revpy.errors import RevError, did_you_mean
from revpy.formats.trace_summaries import read_runs, summary_table
from revpy.formats.traces import TextTrace, read_text_traces
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node
from revpy.graph.types import REAL, REAL_POS, declare_class, declare_type, vector_of
from revpy.language.interpreter import Interpreter
from revpy.phylo.point_density import FEWEST_NEAR, density_at
from revpy.phylo.trace_statistics import Samples, Trace

declare_class(Trace, declare_type("Trace"))
declare_class(TextTrace, declare_type("ModelTrace"))
_BURNIN = "burnin: Integer|Real"


@procedure(
    f"readTrace(file: String|String[], {SEPARATOR}, {_BURNIN} = 0.25, thinning: Natural = 1, nruns: Natural = 1) -> Any"
)
def read_trace(
    interpreter: Interpreter, file: str | list[str], separator: str, burnin: int | float, thinning: int, runs: int
) -> list[Trace] | list[list[Trace]]:
    """A Trace for each column of a log. Several files, or a folder, give a vector of such vectors.

    `burnin` is a fraction or a number of samples, counted after thinning. `nruns=2` reads NAME_run_1 and NAME_run_2.
    In a file of combined runs, burn-in and thinning are shared among the runs.

    > analysis.run(generations=1000)
    > readTrace("output/model.log", burnin=0.1).summarize()
    """
    if thinning < 1:
        raise RevError("thinning must be at least 1")
    found = read_runs(log_paths(file, runs), burnin, interpreter.warn, separator, thinning)
    return found if len(found) > 1 else found[0]


@procedure(f"readStochasticVariableTrace(file: String, {SEPARATOR}, {_BURNIN} = 0.25) -> ModelTrace[]")
def read_variable_trace(interpreter: Interpreter, file: str, separator: str, burnin: int | float) -> list[TextTrace]:
    """The columns of a log from mnStochasticVariable, mnModel or mnFile, for posteriorPredictiveSimulation().

    `burnin` is a fraction or a number of samples. In a file of combined runs, it is shared among the runs.

    > analysis.run(generations=100)
    > samples = readStochasticVariableTrace("output/model.log", burnin=0.1)
    """
    return [trace.with_burnin(burnin, file) for trace in read_text_traces(file, separator, interpreter.warn)]


@function("Trace[].getTrace(name: String) -> Trace")
def trace_named(traces: list[Trace], name: str) -> Trace:
    """The trace of the column with this name.

    > traces.getTrace("mu")
    """
    if found := next((trace for trace in traces if trace.name == name), None):
        return found
    raise RevError(f"the log has no column '{name}'{did_you_mean(name, (trace.name for trace in traces))}")


@function("Trace|ModelTrace.getName() -> String")
def name(trace: Trace) -> str:
    """The name of the column.

    > traces[2].getName()
    """
    return trace.name


@function("Trace|ModelTrace.size|getNumberSamples(post: Bool = FALSE) -> Natural")
def size(trace: Trace, after_burnin: bool) -> int:
    """The number of samples; with `post`, of those after the burn-in.

    > traces[2].size(post=TRUE)
    """
    return len(trace.kept if after_burnin else trace.samples)


@function("Trace|ModelTrace.getBurnin() -> Natural")
def burnin(trace: Trace) -> int:
    """The number of samples that are left out at the start.

    > traces[2].getBurnin()
    """
    return trace.burnin


@mutator(f"Trace|ModelTrace.setBurnin({_BURNIN})")
def set_burnin(trace: Trace, amount: int | float) -> Trace:
    """Leave out this fraction, or this number, of the first samples.

    > trace <- traces.getTrace("mu")
    > trace.setBurnin(0.5)
    """
    return trace.with_burnin(amount, f"the trace of {trace.name}")


@procedure("Trace.getValues() -> Real[]")
def values(_: Interpreter, trace: Trace) -> Node:
    """The samples after the burn-in.

    > mean(traces.getTrace("mu").getValues())
    """
    return Node(trace.kept.tolist(), vector_of(REAL_POS if (trace.kept >= 0).all() else REAL))


@procedure("Trace|Trace[]|Trace[][].summarize()")
def summarize(interpreter: Interpreter, traces: Any) -> None:
    """Print the mean, median, 95% HPD interval, effective sample size and split R-hat, over all runs.

    > traces.summarize()
    """
    traces = [traces] if isinstance(traces, Trace) else traces
    interpreter.write(summary_table(traces if traces and isinstance(traces[0], list) else [traces]))


@procedure(
    "savageDickey(samples: Trace|Real[], prior: Distribution__Real|Distribution__MatrixReal|Trace|Real[], "
    "at: Real = 0.0) -> RealPos"
)
def savage_dickey(
    interpreter: Interpreter, samples: Trace | list[float], prior: Distribution | Trace | list[float], at: float
) -> float:
    """The Bayes factor for a parameter being exactly `at`: its posterior density there, over its prior density.

    `prior` is its distribution, or samples from a run under the prior. For one correlation of a matrix, give the
    matrix's prior, such as dnLKJ(1, 9). A factor above 1 favours the exact value.

    > savageDickey(traces.getTrace("mu"), dnNormal(0, 10), at=2)
    """
    posterior = _samples(samples)
    if isinstance(prior, Distribution):
        prior_density, lower, upper = _exact_density(prior, at)
    else:
        draws = _samples(prior)
        lower, upper = _bounds_shown(np.concatenate([draws, posterior]), at)
        prior_density, near, _ = density_at(draws, at, lower, upper)
        if near < FEWEST_NEAR:
            raise RevError(f"only {near} samples of the prior are near {at:g}, too few to estimate its density")
    if not 0 < prior_density < math.inf:
        raise RevError(f"the prior density at {at:g} must be finite and above 0, but is {prior_density:g}")
    if not lower - 1e-5 * abs(lower) <= posterior.min() <= posterior.max() <= upper + 1e-5 * abs(upper):
        raise RevError(f"this prior lies between {lower:g} and {upper:g}, but some of the samples do not")
    if (ties := int((posterior == at).sum())) > max(1, len(posterior) / 50):
        raise RevError(
            f"{ties} samples are exactly {at:g}, so there is no density; compare their share with the prior's"
        )
    estimate = density_at(posterior, at, lower, upper)
    if estimate.samples_near < FEWEST_NEAR:
        bound = FEWEST_NEAR / len(posterior) / estimate.window / prior_density
        few = f"only {estimate.samples_near} samples are near {at:g}"
        interpreter.warn(f"{few}, so all that they show is that the Bayes factor is below about {bound:.2g}")
    return estimate.density / prior_density


def _samples(given: Trace | list[float]) -> Samples:
    samples = given.kept if isinstance(given, Trace) else np.array(given, np.float64)
    if len(samples) < FEWEST_NEAR or not np.isfinite(samples).all() or samples.min() == samples.max():
        raise RevError(f"a density needs at least {FEWEST_NEAR} samples, all finite and not all the same")
    return samples


def _bounds_shown(samples: Samples, at: float) -> tuple[float, float]:
    """If all samples of prior and posterior lie on one side of the point, it is a bound."""
    return at if samples.min() >= at else -math.inf, at if samples.max() <= at else math.inf


def _exact_density(prior: Distribution, at: float) -> tuple[float, float, float]:
    """With the bounds of the support."""
    if prior.family.name in ("dnLKJ", "dnLKJPartial"):
        # A correlation is 2 B - 1 for a symmetric beta B, and stretching B to twice the width halves its density.
        eta, dimension = prior.parameters
        shape = eta + (dimension - 2) / 2
        constant = math.exp(math.lgamma(shape + 0.5) - math.lgamma(shape)) / math.sqrt(math.pi)
        return constant * (1 - at * at) ** (shape - 1) if abs(at) < 1 else 0.0, -1.0, 1.0
    support = prior.support()
    if support.kind != "interval" or prior.family.follows_parameters:
        raise RevError(f"the prior must be a continuous distribution of one number, or dnLKJ, not {prior.family.name}")
    return math.exp(prior.log_density(prior.state_of(at))), float(support.lower), float(support.upper)
