"""fastAnc, ancML and ancBayes, and the methods of their results."""

from operator import attrgetter
from typing import Any

import numpy as np

from revpy.builtins.distributions.trait_steps import values_of
from revpy.builtins.registry import declare, function, procedure
from revpy.errors import RevError
from revpy.formats.text import open_for_writing
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Matrix, Vector
from revpy.language.display import as_text
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import ContinuousData
from revpy.phylo.matching import unused_rows
from revpy.phylo.trait_fits import Reconstruction, TraitFit, anc_ml, fast_anc
from revpy.phylo.trait_posterior import TraitPosterior, anc_bayes
from revpy.phylo.tree import Tree

_RECONSTRUCTION = declare_type("AncestralValues")
declare_class(Reconstruction, _RECONSTRUCTION)
declare_class(TraitFit, declare_type("TraitFit", _RECONSTRUCTION))
declare_class(TraitPosterior, declare_type("TraitPosterior", _RECONSTRUCTION))

Trait = ContinuousData | list[float]
_DATA = "tree: Tree, x: ContinuousCharacterData|Real[]"
_KNOWN = "nodes: Natural[]|Natural = [], values: Real[]|Real = []"
_MODELS = {"BM": "Brownian motion", "OU": "an Ornstein-Uhlenbeck process", "EB": "an early burst"}
_NODES_SHOWN = 10


def _tips(interpreter: Interpreter, tree: Tree, x: Trait) -> Vector:
    if isinstance(x, list):
        if len(x) not in (tree.tip_count, tree.node_count):
            raise RevError(f"'x' has {len(x)} values, but the tree has {tree.tip_count} tips")
        return np.array(x[: tree.tip_count], float)
    values = values_of(tree.names, x)
    if len(values) != 1:
        raise RevError(f"the data have {len(values)} characters; choose one with excludeAll() and includeCharacter()")
    for remark in unused_rows(tree.names, x.names):
        interpreter.warn(remark, interpreter.position)
    return values.ravel()


def _by_node(nodes: Any, values: Any, label: str) -> dict[int, float]:
    """One number stands for all the nodes."""
    numbers = np.atleast_1d(nodes).tolist()
    if len(set(numbers)) < len(numbers):
        raise RevError("'nodes' lists a node twice")
    given = values if isinstance(values, list) else [values] * max(1, len(numbers))
    if len(given) != len(numbers):
        raise RevError(f"'nodes' has {len(numbers)} elements, but '{label}' has {len(given)}")
    return {number - 1: float(value) for number, value in zip(numbers, given)}


@procedure(f"fastAnc({_DATA}, {_KNOWN}) -> AncestralValues")
def reconstruct(interpreter: Interpreter, tree: Tree, x: Trait, nodes: Any, values: Any) -> Reconstruction:
    """The likeliest value of a trait at every node under Brownian motion, with variances at the REML rate.

    x is one character, or a vector by the tips' numbers; of a vector for all nodes, only the tips are read.
    The internal `nodes` are known to have these `values`.

    > fastAnc(tree, [1.0, 1.4, 3.1, 2.5]).estimates()
    """
    return fast_anc(tree, _tips(interpreter, tree, x), _by_node(nodes, values, "values"))


@procedure(f'ancML|fitContinuous({_DATA}, model: String = "BM" {{BM|OU|EB}}, {_KNOWN}) -> TraitFit')
def fit(interpreter: Interpreter, tree: Tree, x: Trait, model: str, nodes: Any, values: Any) -> TraitFit:
    """Fit a model of one continuous trait by maximum likelihood, and reconstruct the nodes under it.

    "BM" is Brownian motion, "OU" an Ornstein-Uhlenbeck process that starts at its optimum, and "EB" Brownian motion
    whose rate decays exponentially. The likelihood is that of the tips, and of any internal `nodes` whose `values`
    are known; the others are integrated out. x is as for fastAnc().

    > ancML(tree, [1.0, 1.4, 3.1, 2.5], model="OU").alpha()
    """
    return anc_ml(tree, _tips(interpreter, tree, x), model, _by_node(nodes, values, "values"))


@procedure(
    f"ancBayes({_DATA}, samples: Natural = 1000, nodes: Natural[]|Natural = [], means/values: Real[]|Real = []"
    ", variances: RealPos[]|RealPos = NULL, sig2Mean: RealPos = NULL) -> TraitPosterior"
)
def posterior(interpreter: Interpreter, tree: Tree, x: Trait, count: int, nodes: Any, *rest: Any) -> TraitPosterior:
    """The posterior of the rate of Brownian motion and of every node's value, with independent samples from it.

    The internal `nodes` have normal priors with these `means` and `variances`; without variances they are known.
    The others have flat priors. The rate has an exponential prior, whose mean is 100 times the estimate from the
    tips unless sig2Mean is given. x is as for fastAnc().

    > ancBayes(tree, [1.0, 1.4, 3.1, 2.5], nodes=[7], means=[2.0], variances=[0.1]).estimates()
    """
    means, variances, prior_mean = rest
    centres = _by_node(nodes, means, "means")
    spreads = {} if variances is None else _by_node(nodes, variances, "variances")
    priors = {node: (mean, spreads.get(node, 0.0)) for node, mean in centres.items()}
    return anc_bayes(interpreter.rng, tree, _tips(interpreter, tree, x), priors, prior_mean, count)


for declaration, attribute, doc in [
    ("AncestralValues.estimates() -> Real[]", "estimates", "Each node's value: tips first, the root last."),
    ("AncestralValues.variances() -> RealPos[]", "variances", "Of each node's value; 0 if it was given."),
    ("AncestralValues.sig2() -> RealPos", "sig2", "The rate: the variance added per unit of time."),
    ("AncestralValues.root() -> Real", "root", "The root's value, which under OU is the optimum."),
    ("TraitFit.alpha() -> RealPos", "alpha", "The pull towards the optimum; 0 unless the model is OU."),
    ("TraitFit.decay() -> RealPos", "decay", "Under EB, the rate at time t is sig2 exp(-decay t); else 0."),
    ("TraitFit.logLik() -> Real", "log_likelihood", "The greatest log likelihood of the observed values."),
    ("TraitFit.df() -> Natural", "df", "The number of fitted parameters."),
    ("TraitFit.AIC() -> Real", "aic", "Akaike's information criterion: 2 df - 2 logLik."),
    ("TraitPosterior.sig2Samples() -> RealPos[]", "sig2_samples", "The rate in each sample."),
]:
    owner, _, call = declaration.partition(" ")[0].partition(".")
    receiver = "posterior" if owner == "TraitPosterior" else "bm_fit"
    declare(declaration, attrgetter(attribute), doc=f"{doc}\n> {receiver}.{call}")


@function("AncestralValues.intervals(level: Probability = 0.95) -> Real[][]")
def intervals(result: Reconstruction, level: float) -> Matrix:
    """For each node, the lower and the upper end of an interval with this probability.

    > bm_fit.intervals(0.9)
    """
    if not 0 < level < 1:
        raise RevError("the level must lie between 0 and 1, as 0.95 does")
    return result.intervals(level)


@function("AncestralValues.tree() -> Tree")
def annotated_tree(result: Reconstruction) -> Tree:
    """The tree, with each node's estimate, variance and 95% interval as annotations, for writeNexus().

    > writeNexus("output/ancestors.tre", bm_fit.tree())
    """
    rows = zip(result.estimates, result.variances, *result.intervals().T)
    notes = {
        node: {"estimate": f"{x:.7g}", "variance": f"{variance:.7g}", "interval_95%": f"{{{low:.7g},{high:.7g}}}"}
        for node, (x, variance, low, high) in enumerate(rows)
    }
    return result.tree.same_shape(node_annotations=notes)


@function("TraitPosterior.samples(node: Natural) -> Real[]")
def node_samples(result: TraitPosterior, node: int) -> Vector:
    """A node's value in each sample.

    > mean(posterior.samples(tree.getRootIndex()))
    """
    if not 1 <= node <= result.tree.node_count:
        raise RevError(f"there is no node {node}: the tree has {result.tree.node_count}, numbered from 1")
    return result.samples[:, node - 1]


@procedure("TraitPosterior.write(filename/file: String)")
def write_samples(_: Interpreter, result: TraitPosterior, filename: str) -> None:
    """Write the samples as a trace, with a column for sig2 and for each node whose value was not given.

    > posterior.write("output/ancestors.log")
    """
    free = np.flatnonzero(np.isnan(result.observed))
    table = np.column_stack([np.arange(len(result.samples)), result.sig2_samples, result.samples[:, free]])
    header = "\t".join(["Iteration", "sig2", *(f"node[{node + 1}]" for node in free)])
    with open_for_writing(filename) as file:
        np.savetxt(file, table, "%.10g", "\t", header=header, comments="")


def _report(result: Reconstruction, title: str, figures: dict[str, str], notes: tuple[str, ...] = ()) -> str:
    tree, ends = result.tree, result.intervals()
    lines = [f"{title}, from {np.isfinite(result.observed[: tree.tip_count]).sum()} tips", ""]
    lines += [f"  {name:<16}{text}" for name, text in figures.items()]
    lines += ["", f"  {'node':>11}{'estimate':>13}{'variance':>13}{'95% interval':>26}"]
    internal = range(tree.root, tree.tip_count - 1, -1)
    for node in internal[:_NODES_SHOWN]:
        numbers = (result.estimates[node], result.variances[node], *ends[node])
        label = f"{'root ' * (node == tree.root)}{node + 1}"
        known = "  known" * bool(np.isfinite(result.observed[node]))
        lines.append(f"  {label:>11}{''.join(f'{x:13.6g}' for x in numbers)}{known}")
    if len(internal) > _NODES_SHOWN:
        lines.append(f"  and {len(internal) - _NODES_SHOWN} more: see estimates(), variances() and intervals()")
    return "\n".join([*lines, *(f"\nNote: {note}." for note in notes)])


@as_text.register
def _report_reconstruction(result: Reconstruction, _: Any) -> str:
    return _report(result, "Ancestral values under Brownian motion", {"sig2 (REML)": f"{result.sig2:.6g}"})


@as_text.register
def _report_fit(result: TraitFit, _: Any) -> str:
    own = {"OU": {"alpha": result.alpha}, "EB": {"decay": result.decay}}.get(result.model, {})
    figures = {name: f"{x:.6g}" for name, x in {"sig2": result.sig2, **own, "root": result.root}.items()}
    figures |= {"log likelihood": f"{result.log_likelihood:.6f}", "df": str(result.df), "AIC": f"{result.aic:.4f}"}
    return _report(result, f"Maximum-likelihood fit of {_MODELS[result.model]}", figures, result.notes)


@as_text.register
def _report_posterior(result: TraitPosterior, _: Any) -> str:
    figures = {
        "sig2": f"mean {result.sig2:.6g}, standard deviation {result.sig2_variance**0.5:.6g}",
        "prior of sig2": f"exponential, mean {result.sig2_prior_mean:.6g}",
        "samples": f"{len(result.samples)}, independent",
    }
    return _report(result, "Posterior of ancestral values under Brownian motion", figures)
