"""Plots of trees."""

from typing import TYPE_CHECKING, Any

import numpy as np

from revpy.builtins.ancestors.fits import reconstruct
from revpy.builtins.characters.types import CONTINUOUS, EITHER
from revpy.builtins.plots.declaring import BURNIN, LOG, as_list, only_for, plot, read_log
from revpy.errors import RevError
from revpy.formats.nexus import Document
from revpy.formats.text import read_text
from revpy.formats.tree_files import TreeReader, find_trees
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import CharacterData
from revpy.phylo.markov.results import GammaMkFit, MkFit
from revpy.phylo.trait_fits import Reconstruction
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import dated

if TYPE_CHECKING:
    from revpy.plots.canvas import Page, Plot
    from revpy.plots.tree_values import Colouring, Shares

_MOST_TRAITS = 40
_LEVEL = 1e-3  # of the height: tips that are this close to one line were meant to be on it


def _tree_of(interpreter: Interpreter, subject: str | Tree | MkFit | Reconstruction) -> Tree:
    """A file's tree has ages if it is marked as rooted, has intervals of ages or is ultrametric."""
    from revpy.plots.tree_values import age_intervals

    if not isinstance(subject, str):
        return subject if isinstance(subject, Tree) else subject.tree
    first, *others = find_trees(Document(subject, read_text(subject)))
    if others:
        interpreter.warn(
            f"{subject} has {len(others) + 1} trees; this is the first, and mapTree() would summarise them"
        )
    tree = TreeReader(False, False, interpreter.warn).read(first)
    depths = tree.depths()[: tree.tip_count]
    return (
        dated(tree) if first.declared_rooted or age_intervals(tree) or np.ptp(depths) < _LEVEL * depths.max() else tree
    )


def _measured(tree: Tree) -> Tree:
    """A tree without lengths is drawn with a length of 1 for each branch."""
    return tree if tree.total_length else tree.same_shape(lengths=np.ones(tree.node_count), ages=None)


def _colouring(
    interpreter: Interpreter, subject: Any, tree: Tree, by: Any, trace: Any, burnin: Any, cladogenetic: bool | None
) -> "Colouring | None":
    from revpy.plots import tree_values

    if trace is not None:
        if isinstance(by, list):
            raise RevError("with 'trace', 'colorBy' is the name of a vector in that log")
        return tree_values.from_log(
            tree, read_log(interpreter, trace, burnin), by, bool(cladogenetic), interpreter.warn
        )
    only_for("a 'trace'", burnin=burnin, cladogenetic=cladogenetic)
    if isinstance(by, str):
        return tree_values.by_branch(tree, by, tree_values.annotated_numbers(tree, by))
    if by is not None:
        return tree_values.by_branch(tree, "Value", by)
    if isinstance(subject, GammaMkFit):
        return tree_values.by_branch(tree, "Relative rate", subject.edge_rates)
    return tree_values.Colouring("Trait", subject.estimates, True) if isinstance(subject, Reconstruction) else None


def _traits(tree: Tree, data: Any, names: Any, pies: "Shares | None") -> "list[Shares]":
    from revpy.plots.tree_values import tip_states

    if not all(isinstance(matrix, CharacterData) for matrix in as_list(data)):
        raise RevError("'tipStates' needs character data, as from readTraits(), or a vector of them")
    if (count := sum(len(matrix.included_characters) for matrix in as_list(data))) > _MOST_TRAITS:
        raise RevError(f"{count} characters are too many to draw; keep up to {_MOST_TRAITS} with excludeCharacter()")
    traits = [trait for matrix in as_list(data) for trait in tip_states(tree, matrix)]
    if not traits and pies:
        traits = [pies._replace(table=pies.table[: tree.tip_count])]
    if names is not None and len(as_list(names)) != len(traits):
        raise RevError(f"there are {len(as_list(names))} traitNames, but {len(traits)} traits at the tips")
    return [trait._replace(name=name) for trait, name in zip(traits, as_list(names))] or traits


def _wanted(asked: bool | None, usual: bool, found: Any, lack: str) -> Any:
    if asked and not found:
        raise RevError(f"the tree has no {lack}")
    return found if (usual if asked is None else asked) else None


@plot(
    "plotTree(tree: Tree|String|MkFit|AncestralValues)",
    f"colorBy/color_branch_by: String|Real[] = NULL, trace: {LOG} = NULL, {BURNIN}, logScale: Bool = NULL"
    f", legend: String = NULL, tipStates: {EITHER}|Any[] = NULL"
    ", traitNames: String|String[] = NULL, stateLabels: String[] = NULL, pies: Bool = NULL, support: Bool = NULL"
    ", ageBars: Bool = NULL, tipLabels: Bool = NULL, cladogenetic: Bool = NULL",
)
def plot_tree(interpreter: Interpreter, page: "Page", subject: Any, by: Any, trace: Any, *rest: Any) -> "Plot":
    """A tree, a tree file or a fit, over a time axis.

    colorBy is a value for each branch, the name of an annotation, or the name of a vector in the log `trace`, whose
    posterior means are used. A log of mnStochasticBranchRate has "avg_lambda" (the default), "avg_mu", "net_div" and
    "num_shifts". A gamma fit is coloured by its edge rates, and a continuous one by its estimates. The scale is
    logarithmic if the values span over a factor of 10, unless logScale says; `legend` is its label. A log in
    which sister branches differ without a shift is taken for another tree's, unless the model was `cladogenetic`.

    tipStates draws a column for each discrete trait. A polymorphic tip's box is split, and an uncertain one's is
    pale as well. A fit from fitMk() or a tree from ancestralStateTree() has pies of the states' probabilities.
    stateLabels renames the states in the legend's order.

    Pies, support below 1, intervals of ages and up to 300 tip labels are drawn wherever the tree has them; TRUE or
    FALSE overrules that. The rest is as in plotTrace().

    > plotTree(tree, "output/rates.png", colorBy=[1, 2, 1, 4, 3, 1], legend="Rate")
    > plotTree(fitMk(tree, simMk(tree, fnJC(2))), "output/states.svg")
    """
    from revpy.plots import tree_values
    from revpy.plots.trees import Decoration, draw_tree

    burnin, logarithmic, legend, data, trait_names, state_labels, *switches = rest
    with_pies, with_support, with_bars, labelled, cladogenetic = switches
    tree = _measured(_tree_of(interpreter, subject))
    colouring = _colouring(interpreter, subject, tree, by, trace, burnin, cladogenetic)
    if colouring is None:
        only_for("a tree with coloured branches", logScale=logarithmic, legend=legend)
    elif legend is not None:
        colouring = colouring._replace(label=legend)
    if isinstance(subject, MkFit):
        states: Shares | None = tree_values.Shares(subject.states, subject.ancestral_states)
        data = subject.data if data is None and (colouring is None or with_pies) else data
    else:
        states = tree_values.annotated_states(tree, "anc", "end")
    pies = _wanted(with_pies, colouring is None, states, "ancestral states; see ancestralStateTree() and fitMk()")
    supports = tree_values.supports(tree)
    is_telling = not pies and any(text.rstrip("0").rstrip(".") != "1" for text in supports.values())
    intervals = {} if tree.ages is None else tree_values.age_intervals(tree)
    decoration = Decoration(
        colouring,
        logarithmic,
        _wanted(with_support, is_telling, supports, "posterior probabilities and no labels at its nodes") or {},
        _wanted(with_bars, True, intervals, "intervals of ages, as mapTree() gives if the ages vary") or {},
        _traits(tree, data, trait_names, pies),
        pies,
        pies and tree_values.annotated_states(tree, "start"),
        state_labels,
        labelled,
    )
    return draw_tree(page, tree, decoration)


@plot(
    f"phenogram(tree: Tree|String|AncestralValues, x: {CONTINUOUS}|Real[] = NULL)",
    'annotation: String = NULL, intervals: Bool = NULL, ylab: String = "Trait", tipLabels: Bool = NULL',
)
def phenogram(interpreter: Interpreter, page: "Page", subject: Any, x: Any, key: Any, *rest: Any) -> "Plot":
    """A tree drawn with time across and a continuous trait upwards.

    x has a value for each node, or only for the tips, whose ancestors then come from fastAnc(). In its place, give
    an `annotation` of the tree, or a result of fastAnc(), ancML() or ancBayes() for the tree. Estimates have their 95%
    intervals shaded unless `intervals` is FALSE. Up to 60 tips are labelled. The rest is as in plotTrace().

    > phenogram(tree, fastBM(tree), "output/phenogram.png")
    """
    from revpy.plots.phenograms import draw_phenogram
    from revpy.plots.tree_values import annotated_numbers

    with_intervals, label, labelled = rest
    tree = _tree_of(interpreter, subject)
    if isinstance(subject, Reconstruction) + (x is not None) + (key is not None) != 1:
        raise RevError("a phenogram needs one of these: a tree and x, a tree and an annotation, or a reconstruction")
    if key is not None:
        x = annotated_numbers(tree, key).tolist()
    if isinstance(x, list) and len(x) == tree.node_count:
        only_for("estimated ancestors", intervals=with_intervals or None)
        if not np.isfinite(x).all():
            raise RevError(f"node {np.argmin(np.isfinite(x)) + 1} has no finite value")
        return draw_phenogram(page, tree, np.array(x, float), None, label, labelled)
    found = subject if x is None else reconstruct(interpreter, tree, x, [], [])
    ends = None if with_intervals is False else found.intervals()
    return draw_phenogram(page, tree, found.estimates, ends, label, labelled)
