"""The states of discrete characters, and the small integers that stand for sets of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Codes = NDArray[np.unsignedinteger]


class StateSet(NamedTuple):
    """Several states in one cell: the taxon has all of them (polymorphic), or one of them but we do not know which."""

    states: tuple[int, ...]
    polymorphic: bool = False
    letter: str = ""  # such as R for A or G


@dataclass(frozen=True)
class Alphabet:
    """With k states, the codes 0 to k-1 are the states, k is missing, k+1 is a gap, and the rest are `sets`."""

    name: str
    states: tuple[str, ...]
    sets: tuple[StateSet, ...] = ()
    descriptions: tuple[str, ...] = ()  # of states whose labels are only numbers, such as ranges

    @property
    def missing(self) -> int:
        return len(self.states)

    @property
    def gap(self) -> int:
        return len(self.states) + 1

    @property
    def size(self) -> int:
        """The number of codes."""
        return len(self.states) + 2 + len(self.sets)

    @cached_property
    def has_letters(self) -> bool:
        """Whether states can be written without spaces between them."""
        return all(len(state) == 1 for state in self.states)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """How each code is written."""
        return (*self.states, "?", "-", *map(self._symbol, self.sets))

    def _symbol(self, cell: StateSet) -> str:
        labels = [self.states[state] for state in cell.states]
        if self.name == "Standard" and not self.has_letters:
            return ("+" if cell.polymorphic else "/").join(labels)
        listed = ("" if self.name == "Standard" else " ").join(labels)  # ape reads no spaces in a row
        return cell.letter or (f"({listed})" if cell.polymorphic else f"{{{listed}}}")

    def states_of(self, code: int) -> tuple[int, ...]:
        """The states that a cell names; none if it is missing or a gap."""
        return (code,) if code < self.missing else () if code <= self.gap else self.sets[code - self.gap - 1].states

    def is_polymorphic(self, code: int) -> bool:
        return code > self.gap and self.sets[code - self.gap - 1].polymorphic

    def compatibility(self) -> NDArray[np.float64]:
        """Codes x states: 1 where the cell allows the state. These are the partial likelihoods of a tip."""
        table = np.zeros((self.size, len(self.states)))
        for code in range(self.size):
            table[code, list(self.states_of(code)) or slice(None)] = 1
        return table

    def with_set(self, states: Iterable[int], polymorphic: bool = False) -> tuple["Alphabet", int]:
        """An alphabet that has a code for these states, and that code. Existing codes keep their meaning."""
        cell = StateSet(tuple(sorted(set(states))), polymorphic)
        if len(cell.states) < 2:
            return self, cell.states[0] if cell.states else self.missing
        for code, known in enumerate(self.sets, self.gap + 1):
            if known[:2] == cell[:2]:
                return self, code
        return replace(self, sets=(*self.sets, cell)), self.size

    def compact(self, codes: ArrayLike) -> Codes:
        """Codes in the smallest integer type that holds this alphabet."""
        return np.asarray(codes, np.min_scalar_type(self.size - 1))


def _lettered(name: str, states: str, ambiguities: str) -> Alphabet:
    sets = [StateSet(tuple(sorted(map(states.index, entry[2:]))), letter=entry[0]) for entry in ambiguities.split()]
    return Alphabet(name, tuple(states), tuple(sets))


_IUPAC = "R=AG Y=CT M=AC K=GT S=CG W=AT H=ACT B=CGT V=ACG D=AGT N=ACGT"
_AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
_STOP_CODONS = ("TAA", "TAG", "TGA")

DNA = _lettered("DNA", "ACGT", _IUPAC)
RNA = _lettered("RNA", "ACGU", _IUPAC.replace("T", "U"))
PROTEIN = _lettered("Protein", _AMINO_ACIDS, f"B=DN Z=EQ J=IL X={_AMINO_ACIDS}")
CODONS = Alphabet("Codon", tuple(c for c in map("".join, product("ACGT", repeat=3)) if c not in _STOP_CODONS))


def standard(symbols: Iterable[str]) -> Alphabet:
    return Alphabet("Standard", tuple(symbols))


def natural_numbers(count: int) -> Alphabet:
    return Alphabet("NaturalNumbers", tuple(map(str, range(count))))
