"""The columns of a trace, and how sampled rows become text."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.monitors.changing_trees import tree_block
from revpy.builtins.monitors.changing_vectors import vector_block
from revpy.builtins.rates.types import RATE_GENERATOR
from revpy.engine.lowering import Lowering, realise
from revpy.formats.numbers import Template, decimal
from revpy.formats.ragged_rows import OPEN_END
from revpy.formats.tables import as_cell
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic
from revpy.graph.types import BOOL, INTEGER, REAL, Type, fits, scalar_type
from revpy.kernels.operands import Slot, Varying, leaves, shape_of, size_of
from revpy.kernels.steps import is_numeric
from revpy.kernels.types import Matrix, Vector
from revpy.language.display import printed
from revpy.language.syntax import INDEX
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_end_noted

_VECTOR_DIGITS = 6

Block = Callable[[Matrix, str], list[str]]


class Columns(NamedTuple):
    """The columns of one variable. Numbers have a printf `style`; anything else a function of its cells.

    That function gives a list of texts, one for each name, or else the text of the only column. For many columns,
    `block` is quicker: from the cells of many rows and the separator, it gives each row's columns, quoted and joined.
    """

    names: list[str]
    operands: list[Any]
    style: str = "%s"
    text: Callable[[Vector], str | list[str]] | None = None
    block: Block | None = None
    optional: bool = False  # an earlier revpy did not write these, so a log may go on without them
    other_layout: tuple[list[str], Block] | None = None  # a changing vector has one field, or one for each element

    def relaid(self) -> "Columns":
        if not (self.other_layout and self.block):
            return self
        names, block = self.other_layout
        return self._replace(names=names, block=block, other_layout=(self.names, self.block))

    def texts(self, rows: Matrix, separator: str) -> list[str]:
        """What `block` gives, or would."""
        if self.block:
            return self.block(rows, separator)
        assert self.text
        written = ([cells] if isinstance(cells, str) else cells for cells in map(self.text, rows))
        return [separator.join([as_cell(cell, separator) for cell in cells]) for cells in written]


def name_order(name: str) -> str:
    """Ignoring case, and with numbers by their values: b2 before b10, and b1 before b01."""
    return re.sub(r"\d+", lambda digits: f"{int(digits[0]):020}{len(digits[0]):02}", name.lower())


def score_columns(lowering: Lowering, wanted: Sequence[bool], digits: int) -> list[Columns]:
    scores = {"Posterior": lowering.posterior, "Likelihood": lowering.likelihood, "Prior": lowering.prior}
    return [Columns([name], [scores[name]], f"%.{digits}g") for name in itertools.compress(scores, wanted)]


def variable_columns(lowering: Lowering, nodes: Iterable[Node], digits: int, whole: bool = False) -> list[Columns]:
    """For nodes of the model, sorted by name. Unless `whole`, each element of a vector has its own column."""
    names = {node: node.name or _rate_name(node) for node in nodes}
    ordered = sorted(names, key=lambda node: name_order(names[node]))
    return [c for node in ordered for c in _expand(names[node], lowering.operand(node), node.type, digits, whole)]


def _expand(name: str, operand: Any, type_: Type, digits: int, whole: bool) -> Iterator[Columns]:
    if is_numeric(operand) and not (whole and shape_of(operand)):
        shape = shape_of(operand)
        names = [name + "".join(f"[{i + 1}]" for i in index) for index in np.ndindex(shape)]
        if shape and digits == 7:  # RevBayes' layout at the default precision
            digits = _VECTOR_DIGITS
        yield Columns(names, [operand], "%.16g" if fits(scalar_type(type_), INTEGER) else f"%.{digits}g")
    elif isinstance(operand, list) and type_.element and not whole:
        for index, item in enumerate(operand, 1):
            yield from _expand(f"{name}[{index}]", item, type_.element, digits, whole)
    elif isinstance(operand, LiveTree):
        operands, write = tree_block(operand)
        yield Columns([name], operands, block=write)
    elif isinstance(operand, Varying):
        style = f"%.{_VECTOR_DIGITS if digits == 7 else digits}g"
        field, fields = vector_block(operand, style, True), vector_block(operand, style, False)
        yield Columns([name], [operand.used, operand.cells], block=field, other_layout=([name + OPEN_END], fields))
    else:
        slots, value = sampler(operand, type_)
        text = lru_cache(maxsize=1)(lambda cells: _cell(value(np.frombuffer(cells)), digits))
        yield Columns([name], slots, text=lambda cells: text(cells.tobytes()))


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{','.join(_cell(item, _VECTOR_DIGITS if digits == 7 else digits) for item in value)}]"
    return printed(with_end_noted(value, decimal) if isinstance(value, Tree) else value, digits)


def sampler(operand: Any, type_: Type) -> tuple[list[Slot], Callable[[Vector], Any]]:
    """The slots to sample for any operand, and what gives its value from their cells."""
    slots = list(dict.fromkeys(leaf for leaf in leaves(operand) if isinstance(leaf, Slot)))
    starts = dict(zip(slots, np.cumsum([0, *(slot.size for slot in slots)])))

    def value(cells: Vector) -> Any:
        return realise(operand, type_, lambda s: cells[starts[s] :][: s.size].view(s.dtype).reshape(s.shape))

    return slots, value


def model_variables(lowering: Lowering, stochastic_only: bool) -> Iterator[Node]:
    """The named numbers, vectors and matrices of a model that are random and not clamped."""
    for node in lowering.model.nodes:
        numbers = scalar_type(node.type)
        if not (node.name and node.random and numbers is not BOOL and fits(numbers, REAL)):
            continue
        if isinstance(node, Stochastic):
            if not node.clamped:
                yield node
        elif not stochastic_only and not isinstance(node, Collection):
            yield node


def _is_fixed_element(node: Node) -> bool:
    return isinstance(node, Deterministic) and node.operation.name == INDEX and not node.parents[1].random


def _rate_name(node: Node) -> str:
    """Q[i][j], if the node is such an element of a named rate matrix."""
    if not (_is_fixed_element(node) and _is_fixed_element(node.parents[0])):
        return ""
    (q, i), j = node.parents[0].parents, node.parents[1]
    return f"{q.name}[{i.value}][{j.value}]" if q.name and fits(q.type, RATE_GENERATOR) else ""


def rates_read(lowering: Lowering) -> list[Node]:
    """The rates that the model reads from its named rate matrices without naming them, once each."""
    found = {_rate_name(node): node for node in lowering.model.nodes if node.random and not node.name}
    return [node for name, node in found.items() if name]


def _template(styles: list[str], separator: str, end: str) -> Template:
    return Template(["", *[separator] * (len(styles) - 1), end], styles)


def _numbers(styles: list[str], separator: str) -> Block:
    template = _template(styles, separator, "\0")
    return lambda rows, _: template.fill(rows).split("\0")[:-1]


class RowFormat:
    """Turns sampled rows into lines."""

    def __init__(self, columns: Sequence[Columns], separator: str, first: str = "Iteration") -> None:
        self.names = [first, *(name for group in columns for name in group.names)]
        self.operands = [operand for group in columns for operand in group.operands]
        self._separator, start = separator, 0
        self._blocks: list[tuple[slice, Block]] = []
        every = [Columns([first], [0], "%d"), *columns]
        for are_numbers, run in itertools.groupby(every, lambda group: not (group.text or group.block)):
            if are_numbers:
                styles = [group.style for group in run for _ in group.names]
                blocks = [(len(styles), _numbers(styles, separator))] if styles else []
            else:
                blocks = [(sum(map(size_of, g.operands)), g.texts) for g in run]
            for width, block in blocks:
                self._blocks.append((slice(start, start + width), block))
                start += width
        self._whole = _template(styles, separator, "\n") if len(self._blocks) == 1 else None

    def text(self, rows: Matrix) -> str:
        return self._whole.fill(rows) if self._whole else "\n".join([*self.lines(rows), ""])

    def lines(self, rows: Matrix) -> list[str]:
        """Without their ends."""
        parts = [block(rows[:, cells], self._separator) for cells, block in self._blocks]
        return parts[0] if len(parts) == 1 else list(map(self._separator.join, zip(*parts)))
