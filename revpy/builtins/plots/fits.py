"""Plots of rate matrices, and of estimates against the truth."""

from typing import TYPE_CHECKING, Any

import numpy as np

from revpy.builtins.plots.declaring import BURNIN, LOG, as_list, as_matrix, is_log, only_for, plot, read_log
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.phylo.markov.results import GammaMkFit, MkFit
from revpy.phylo.summary_values import shortest_interval
from revpy.phylo.trait_fits import Reconstruction

if TYPE_CHECKING:
    from revpy.plots.canvas import Page, Plot


@plot(
    f"plotRateMatrix(Q: MkFit|RateGenerator|Real[][]|{LOG})", f"states: String[] = NULL, vars: String = NULL, {BURNIN}"
)
def plot_rate_matrix(interpreter: Interpreter, page: "Page", q: Any, states: Any, name: Any, burnin: Any) -> "Plot":
    """The states of a fit or a rate matrix, joined by arrows whose widths and colours show the rates.

    A rate of 0 has no arrow. Joint states such as A|0 lie on a grid. From a log, it is the posterior mean of the
    matrix `vars`. The rest is as in plotTrace().

    > plotRateMatrix(fnMk([1, 2, 3], mkDesign(3, "SYM")), "output/arrows.png", states=["red", "green", "blue"])
    """
    from revpy.plots.rate_matrices import draw_rate_matrix

    if is_log(q):
        log = read_log(interpreter, q, burnin)
        matrices = [variable for variable, elements in log.arrays.items() if (1, 1) in elements]
        means = log.array(log.choose(name, matrices, "the rate matrix")).mean(axis=0)
        return draw_rate_matrix(page, means, states, "Rate (posterior mean)")
    only_for("a log", vars=name, burnin=burnin)
    if isinstance(q, MkFit):
        q, states = q.q, states or q.states
    return draw_rate_matrix(page, as_matrix(q), states, "Rate")


@plot(
    f"plotEstimates(truth: Real[], estimates: Real[]|AncestralValues|GammaMkFit|{LOG})",
    f"vars: String|String[] = NULL, {BURNIN}, logScale: Bool = NULL"
    ', xlab: String = "True value", ylab: String = "Estimate"',
)
def plot_estimates(interpreter: Interpreter, page: "Page", given: list[float], found: Any, *rest: Any) -> "Plot":
    """Estimates against true values, with the 1:1 line, the least-squares line and the correlation.

    Of a reconstruction, the nodes that were not known are shown with their 95% intervals; `truth` has a value for
    every node. Of a gamma fit, the edge rates are, on log scales unless logScale is FALSE. Of a log, the posterior
    means and 95% HPD intervals of `vars` are. The rest is as in plotTrace().

    > x <- fastBM(tree, internal=TRUE)
    > plotEstimates(x, fastAnc(tree, x), "output/estimates.png")
    """
    from revpy.plots.estimates import draw_estimates

    wanted, burnin, logarithmic, *labels = rest
    truth, intervals = np.array(given, float), None
    if not is_log(found):
        only_for("a log", vars=wanted, burnin=burnin)
    if isinstance(found, Reconstruction):
        if len(truth) != found.tree.node_count:
            raise RevError(f"the tree has {found.tree.node_count} nodes, but there are {len(truth)} true values")
        unknown = np.isnan(found.observed)
        truth, estimates, intervals = truth[unknown], found.estimates[unknown], found.intervals()[unknown]
    elif isinstance(found, GammaMkFit):
        estimates = found.edge_rates
        logarithmic = bool((truth > 0).all()) if logarithmic is None else logarithmic
    elif is_log(found):
        log = read_log(interpreter, found, burnin)
        names = as_list(wanted) or [log.choose(None, list(log.arrays) or list(log.runs), "the estimates")]
        samples = [np.sort(log.pooled(column)) for column in log.columns(names)]
        estimates = np.mean(samples, axis=1)
        intervals = np.array([shortest_interval(ordered, 0.95) for ordered in samples])
    else:
        estimates = np.array(found, float)
    return draw_estimates(page, truth, estimates, intervals, bool(logarithmic), (labels[0], labels[1]))
