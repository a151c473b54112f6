"""Histories as states and as values, in the interpreter and inside a chain."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.operands import Slot, Untraceable, as_operand
from revpy.kernels.steps import gather
from revpy.kernels.types import Cube, Matrix
from revpy.phylo.alphabets import Alphabet
from revpy.phylo.characters import DiscreteData
from revpy.phylo.histories.records import END, stays_of
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Tree


@dataclass(frozen=True, eq=False)
class Tips:
    """What no move changes."""

    names: tuple[str, ...]
    alphabet: Alphabet
    allowed: Cube  # tip x site x state: 1 where the data allow it
    data: DiscreteData | None  # None for a draw, whose tips are as free as its other nodes


class Paths(NamedTuple):
    """The state of a variable that holds histories."""

    tips: Tips
    records: Any  # node x site x the cells of a record

    @property
    def states(self) -> int:
        return int(self.tips.allowed.shape[2])

    @property
    def sites(self) -> int:
        return int(self.tips.allowed.shape[1])

    def by_node(self) -> Any:
        return self.records.parts if isinstance(self.records, Slot) else self.records

    def conforming(self, other: "Paths") -> "Paths":
        """Another state for this one's slots, with its tips numbered as here."""
        rows = [*rows_for_tips(self.tips.names, other.tips.names), *range(len(self.tips.names), len(other.records))]
        return Paths(self.tips, other.records[rows])


@as_operand.register
def _one_variable_per_node(paths: Paths) -> Paths:
    """So that what depends on one branch is computed only when that branch changes."""
    return Paths(paths.tips, gather([Slot.variable(sites) for sites in paths.records]))


@dataclass(frozen=True, eq=False, kw_only=True)
class AugmentedData(DiscreteData):
    """Characters at the tips, with the histories that led to them."""

    paths: Paths
    tree: Tree


class LiveAugmented(NamedTuple):
    paths: Paths
    tree: Any

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(DiscreteData, name):
            raise Untraceable
        raise AttributeError(name)

    def as_value(self) -> AugmentedData:
        tips, records = self.paths
        data = tips.data
        if data is None:
            data = DiscreteData.from_codes(tips.names, records[: len(tips.names), :, END].astype(int), tips.alphabet)
        plain = {part.name: getattr(data, part.name) for part in fields(DiscreteData)}
        return AugmentedData(**plain, paths=self.paths, tree=self.tree)


@dataclass(frozen=True, eq=False)
class History:
    """Of one character. Each node has rows of (state, share of its branch), the oldest first; the root has one."""

    tree: Tree
    stays: list[Matrix]
    known_states: int | None = None  # how many there are, if a model says

    @cached_property
    def states(self) -> int:
        return self.known_states or int(np.vstack(self.stays)[:, 0].max()) + 1

    def timed_stays(self) -> list[list[tuple[int, float]]]:
        """With times in place of shares."""
        return [
            [(int(state), share * length) for state, share in rows.tolist()]
            for rows, length in zip(self.stays, self.tree.lengths.tolist())
        ]


class LiveHistory(NamedTuple):
    tree: Any
    paths: Paths
    site: int

    @property
    def states(self) -> int:
        return self.paths.states

    def as_value(self) -> History:
        states = self.states
        return History(self.tree, [stays_of(record, states) for record in self.paths.records[:, self.site]], states)
