"""Maximum-likelihood fits of models of one discrete character, or of two together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from revpy.errors import RevError, listing
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import designs, generators, search
from revpy.phylo.markov.checks import check_tree, rate_matrix, root_frequencies
from revpy.phylo.markov.likelihood import FITZJOHN, GIVEN, STATIONARY, Likelihood
from revpy.phylo.markov.results import GammaMkFit, MkFit, PagelFit
from revpy.phylo.markov.states import Trait, as_pairs, as_sets, is_polymorphic, listed_sets, one_character
from revpy.phylo.markov.transitions import EdgeRates
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Tree

Model = str | ArrayLike  # a name, or a design matrix
Root = str | ArrayLike  # a rule, or frequencies

_ROOT_RULES = {"equal": GIVEN, "stationary": STATIONARY, "fitzjohn": FITZJOHN, "estimated": GIVEN}


class _Options(NamedTuple):
    root: Root
    starts: int | None
    cores: int  # 0 for all that the process may use
    fixed_q: ArrayLike | None = None
    edges: EdgeRates = EdgeRates()
    fixed_shape: float | None = 1.0
    first_rates: Vector | None = None


def fit_mk(
    tree: Tree,
    x: Trait,
    model: Model = "SYM",
    pi: Root = "equal",
    fixed_q: ArrayLike | None = None,
    starts: int | None = None,
    cores: int = 0,
) -> MkFit:
    data = one_character(x)
    return MkFit(**_fit(tree, data, *_mk_design(data, model, fixed_q), _Options(pi, starts, cores, fixed_q)))


def fit_polymorphic_mk(
    tree: Tree,
    x: Trait,
    model: Model = "SYM",
    ordered: bool = False,
    order: Sequence[str] | None = None,
    max_poly: int | None = None,
    pi: Root = "equal",
    fixed_q: ArrayLike | None = None,
    starts: int | None = None,
    cores: int = 0,
) -> MkFit:
    data, sets = as_sets(one_character(x), ordered, order, max_poly)
    design = designs.polymorphic_design(sets, model) if isinstance(model, str) else _given(model, data)
    title = f"{'Ordered' if ordered else 'Unordered'} polymorphic Mk model ({_name(model, fixed_q)})"
    return MkFit(**_fit(tree, data, design, title, _Options(pi, starts, cores, fixed_q)))


def fit_gamma_mk(
    tree: Tree,
    x: Trait,
    model: Model = "ER",
    pi: Root = "equal",
    categories: int = 8,
    discrete: bool = False,
    fixed_q: ArrayLike | None = None,
    alpha: float | None = None,
    starts: int | None = None,
    cores: int = 0,
) -> GammaMkFit:
    """The categories describe each branch's rate afterwards; only if `discrete` are they part of the model."""
    if not 2 <= categories <= 1000:
        raise RevError(f"'nrates' must be between 2 and 1000, not {categories}")
    if alpha is not None and not 1e-100 < alpha < math.inf:
        raise RevError(f"'alpha' must be above 0 and finite, not {alpha:g}")
    data = one_character(x)
    design, title = _mk_design(data, model, fixed_q)
    title += f" with gamma rates across edges{f' in {categories} categories' if discrete else ''}"
    options = _Options(pi, starts, cores, fixed_q, EdgeRates(True, categories if discrete else 0), alpha)
    return GammaMkFit(**_fit(tree, data, design, title, options), categories=categories)


def fit_pagel(
    tree: Tree,
    x: Trait,
    y: Trait,
    model: str = "ARD",
    dependent: str = "xy",
    pi: Root = "equal",
    starts: int | None = None,
    cores: int = 0,
) -> PagelFit:
    """Each character that has a polymorphic taxon follows the unordered polymorphic model."""
    designs.check_choice("depVar", dependent, ("xy", "x", "y"))
    (x_data, x_design), (y_data, y_design) = pagel_character(x, model, "x"), pagel_character(y, model, "y")
    for data in x_data, y_data:
        rows_for_tips(tree.names, data.names)
    data, apart = as_pairs(x_data, y_data), designs.joint_design(x_design, y_design, "none")
    title = f"Pagel's model ({model}), x and y independent"
    independent = MkFit(**_fit(tree, data, apart, title, _Options(pi, starts, cores)))
    # Starting from the nested model's rates, the likelihood ratio cannot be negative.
    design = designs.joint_design(x_design, y_design, dependent)
    nested = np.zeros(design.max())
    nested[design[design > 0] - 1] = independent.q[design > 0]
    relation = {"xy": "x and y depend on each other", "x": "x depends on y", "y": "y depends on x"}[dependent]
    fields = _fit(
        tree, data, design, f"Pagel's model ({model}), {relation}", _Options(pi, starts, cores, first_rates=nested)
    )
    return PagelFit(**fields, independent=independent)


def pagel_character(x: Trait, model: str, label: str) -> tuple[DiscreteData, IntMatrix]:
    """One of the two characters in the states of its model, and that model."""
    designs.check_choice("model", model, ("ER", "SYM", "ARD"))
    data = one_character(x, label)
    _check_states(data, label)
    data, sets = as_sets(data) if is_polymorphic(data) else (data, listed_sets(data))
    return data, designs.polymorphic_design(sets, model) if sets else designs.mk_design(
        len(data.alphabet.states), model
    )


def _name(model: Model, fixed_q: ArrayLike | None) -> str:
    return "given rates" if fixed_q is not None else model if isinstance(model, str) else "given design"


def _given(model: Model, data: DiscreteData) -> IntMatrix:
    try:
        return designs.given_design(model, len(data.alphabet.states))
    except RevError as error:
        raise RevError(f"{error.message} (the states are {listing(data.alphabet.states, 30)})") from None


def _check_states(data: DiscreteData, label: str) -> None:
    if len(data.alphabet.states) < 2:
        raise RevError(f"'{label}' needs two states or more; readTraits(states=) can name states that no taxon has")
    if data.is_absent(data.cells).all():
        raise RevError(f"'{label}' is missing in every taxon")


def _mk_design(data: DiscreteData, model: Model, fixed_q: ArrayLike | None) -> tuple[IntMatrix, str]:
    _check_states(data, "x")
    design = designs.mk_design(len(data.alphabet.states), model) if isinstance(model, str) else _given(model, data)
    return design, f"Mk model ({_name(model, fixed_q)})"


def _fit(tree: Tree, data: DiscreteData, design: IntMatrix, title: str, options: _Options) -> dict[str, Any]:
    """The fields of an MkFit."""
    check_tree(tree)
    _check_states(data, "x")
    if options.starts is not None and not 1 <= options.starts <= 100_000:
        raise RevError(f"'nstarts' must be between 1 and 100000, not {options.starts}")
    states, fixed_rates = data.alphabet.states, None
    if options.fixed_q is not None:
        design = designs.mk_design(len(states), "ARD")
        fixed_rates = rate_matrix(options.fixed_q, "fixedQ", len(states))[design > 0]
    if isinstance(options.root, str):
        designs.check_choice("pi", options.root, list(_ROOT_RULES))
        root_name, root = options.root, np.full(len(states), 1 / len(states))
    else:
        root_name, root = "given", root_frequencies(options.root, states)
    codes = data.cells[rows_for_tips(tree.names, data.names), 0].astype(np.int64)
    rule = _ROOT_RULES.get(root_name, GIVEN)
    likelihood = Likelihood(tree, codes, data.alphabet.compatibility(), design, rule, root, options.edges)
    box = search.bounds(likelihood, fixed_rates, options.fixed_shape)
    summits = search.maximise(likelihood, box, options.starts, options.first_rates, options.cores)
    if root_name == "estimated":
        q = likelihood.evaluate(summits[0].x, with_slopes=False)[1].q
        root = array_step(root.shape, generators.stationary, q, np.zeros((root.size + 3, root.size)))
        likelihood = replace(likelihood, root=root)
        summits = search.maximise(likelihood, box, options.starts, options.first_rates, options.cores)
    return {
        "title": title,
        "data": data,
        "root_name": root_name,
        "likelihood": likelihood,
        "box": box,
        "summits": summits,
    }
