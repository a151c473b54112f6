"""The values of dnCDBDP: trees that carry what is known about their states."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from revpy.errors import RevError
from revpy.kernels.operands import as_operand
from revpy.kernels.types import Ints, Matrix
from revpy.phylo.alphabets import natural_numbers
from revpy.phylo.characters import DiscreteData
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.sse.histories import Stays, table_of
from revpy.phylo.sse.process import Process
from revpy.phylo.tree import Tree


class Truth(NamedTuple):
    """The history that a simulation went through."""

    stays: Stays
    table: Matrix


@dataclass(frozen=True, eq=False)
class TreeWithStates(Tree):
    tip_states: DiscreteData | None = None
    truth: Truth | None = None
    # The last table that each kind of method worked out, after the tree and distribution that it belongs to.
    tables: dict[str, tuple[Any, Any, Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, tree: Tree, tip_states: DiscreteData | None = None, truth: Truth | None = None) -> "TreeWithStates":
        plain = {part.name: getattr(tree, part.name) for part in fields(Tree)}
        return cls(**plain, tip_states=tip_states, truth=truth)

    @classmethod
    def simulated(cls, tree: Tree, stays: Stays, p: Process) -> "TreeWithStates":
        codes = [[branch[-1][0]] for branch in stays[: tree.tip_count]]
        data = DiscreteData.from_codes(tree.names, codes, natural_numbers(p.states))
        return cls.of(tree, data, Truth(stays, table_of(stays, p)))

    def tip_codes(self, states: int) -> tuple[Ints, Matrix]:
        """A code for each tip, and for each code a row with 1 at the states that it allows."""
        if self.tip_states is None:
            return np.zeros(self.tip_count, np.int64), np.ones((1, states))
        data = self.tip_states
        if not data.included_characters.size:
            raise RevError("the data have no included characters")
        cells = data.included_cells()[rows_for_tips(self.names, data.names), 0]
        present, codes = np.unique(cells, return_inverse=True)
        allowed = np.zeros((present.size, states))
        for row, code in zip(allowed, present.tolist()):
            named = data.alphabet.states_of(code)
            if named and max(named) >= states:
                raise RevError(
                    f"the tip '{self.names[int(np.argmax(cells == code))]}' has the state "
                    f"'{data.alphabet.states[max(named)]}', but there are rates only for the first {states} states"
                )
            row[list(named) or slice(None)] = 1
        return codes.astype(np.int64), allowed


class _LiveTreeWithStates(LiveTree):
    def as_value(self) -> Tree:
        return TreeWithStates.of(super().as_value(), with_states(self).tip_states)


as_operand.register(TreeWithStates, _LiveTreeWithStates.of)


def with_states(tree: Tree | LiveTree) -> TreeWithStates:
    """What has a tree's tip states. Moves keep the numbers of the tips, so a live tree's first value serves."""
    tree = tree.frame.example if isinstance(tree, LiveTree) else tree
    return tree if isinstance(tree, TreeWithStates) else TreeWithStates.of(tree)


class Unsimulated:
    """A draw that is made when it is first read. Most are clamped before that, and a vague prior often allows none."""

    def __init__(self, simulate: Callable[[], Any]) -> None:
        self.simulate = simulate

    @cached_property
    def state(self) -> Any:
        return self.simulate()

    def __iter__(self) -> NoReturn:
        """A chain asks for the parts of a state to load it."""
        raise RevError("a new draw from dnCDBDP has other tips, so it cannot replace the tree of a chain")
