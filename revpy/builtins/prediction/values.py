"""Values from the text that a monitor wrote. An example, such as the variable's present value, says what to expect."""

import re
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from revpy.builtins.distributions.events import Events
from revpy.builtins.rates.types import RATE_GENERATOR
from revpy.errors import RevError, listing
from revpy.formats.newick import number_or_nan
from revpy.formats.newick_reading import NewickReader, refuse_control_characters
from revpy.formats.nexus import Document
from revpy.formats.tree_files import order_by_index
from revpy.graph.types import INTEGER, REAL_POS, SIMPLEX, Type, caster, fits, scalar_type
from revpy.kernels.types import Vector
from revpy.language.display import brief
from revpy.phylo.taxon import name_key
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import YOUNGEST_AGE, dated, with_ages, youngest_age

_WORD = re.compile(r"[^\s,\[\]]+")
_TRUTH = {"TRUE": "1", "FALSE": "0"}
_ROUNDING = 1e-3  # of a sum, even in a log with few digits


def numbers_in(text: str) -> Vector:
    try:
        numbers = np.array([_TRUTH.get(word.upper(), word) for word in _WORD.findall(text)], float)
        if np.isfinite(numbers).all():
            return numbers
    except ValueError:
        pass
    raise RevError(f"it should hold numbers, but has {brief(text)}")


@singledispatch
def value_from(example: Any, text: str, type_: Type) -> Any:
    """A class of values that is not numeric registers here."""
    return _array(example, text, type_)


def _array(example: Any, text: str, type_: Type) -> Any:
    cast = caster(type_)
    if cast is None and not isinstance(example, np.ndarray):
        raise RevError(f"a {type_} cannot be read from text")
    numbers = numbers_in(text)
    if numbers.size != np.size(example):
        raise RevError(f"it has {numbers.size} numbers, {brief(text)}, but the variable has {np.size(example)}")
    element = scalar_type(type_)
    if (fits(element, REAL_POS) and (numbers < 0).any()) or (fits(element, INTEGER) and (numbers % 1).any()):
        raise RevError(f"it has {brief(text)}, but the variable is a {type_}")
    numbers = _unrounded(numbers.reshape(np.shape(example)), type_)
    return cast(numbers) if cast else numbers


def _unrounded(numbers: Any, type_: Type) -> Any:
    """With the sums that the type promises."""
    if type_ is SIMPLEX or type_.element is SIMPLEX:
        sums = numbers.sum(axis=-1, keepdims=True)
        if (abs(sums - 1) > _ROUNDING).any():
            raise RevError(f"the variable is a Simplex, but these numbers sum to {sums.flat[abs(sums - 1).argmax()]:g}")
        return numbers / sums
    return numbers - np.diag(numbers.sum(axis=1)) if fits(type_, RATE_GENERATOR) else numbers


@value_from.register
def _number(_: float, text: str, type_: Type) -> Any:
    """A model may have thousands of these, and most cells need no more than this."""
    number = number_or_nan(text)
    return number if 0 <= number < np.inf else _array(0.0, text, type_)


@value_from.register
def _string(_: str, text: str, type_: Type) -> str:
    return text


@value_from.register
def _events(example: Events, text: str, _: Type) -> Events:
    written = dict(re.findall(r"\s*([^\]]+?):\s*\[([^\]]*)\]", text))
    if set(written) != set(example.heading.names):
        raise RevError(f"it should have the values of {listing(example.heading.names)}, but has {brief(text)}")
    columns = [numbers_in(written[name]) for name in example.heading.names]
    counts = {len(column) - extra for column, extra in zip(columns, example.heading.extras)}
    table = np.zeros_like(example.table)
    if len(counts) > 1 or min(counts) < 0 or max(map(len, columns)) > table.shape[1]:
        raise RevError("its numbers of values do not suit the variable's minNumberEvents")
    for row, column in zip(table, columns):
        row[: len(column)] = column
    return Events(example.heading, float(counts.pop()), table)


@value_from.register
def _tree(example: Tree, text: str, _: Type) -> Tree:
    """Its nodes keep the numbers that they had in the chain, so values by branch stay on their branches."""
    text = text.strip().removesuffix(";")
    refuse_control_characters(document := Document("the tree", text))
    read = NewickReader(document, 0, len(text), keep_index=True).read()
    order = order_by_index(read)
    places = np.argsort(order).tolist()
    known = dict(zip(example.tips_by_key, example.taxa))
    tree = Tree(
        tuple(known.get(name_key(read.names[tip]), read.taxa[tip]) for tip in order[: read.tip_count]),
        tuple(tuple(sorted(places[child] for child in read.children(node))) for node in order),
        read.lengths[order],
        rooted=example.rooted,
    )
    if example.ages is None:
        return tree
    timed = replace(dated(tree), taxa=tree.taxa)
    assert timed.ages is not None
    note = read.node_annotations[read.root].get(YOUNGEST_AGE)  # which RevBayes does not write
    return with_ages(timed, timed.ages + (youngest_age(note) if note else example.ages[: example.tip_count].min()))
