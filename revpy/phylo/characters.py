"""Matrices of taxa by characters. They never change: each edit gives a new one that shares what it can."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revpy.errors import RevError, did_you_mean
from revpy.phylo.alphabets import Alphabet, standard
from revpy.phylo.taxon import Taxon, name_key


@dataclass(frozen=True, eq=False, kw_only=True)
class CharacterData:
    """Excluded taxa and characters stay in `cells`, so that they keep their numbers and can be included again."""

    all_taxa: tuple[Taxon, ...]
    cells: NDArray[Any]
    taxon_mask: NDArray[np.bool_]  # true where included
    character_mask: NDArray[np.bool_]
    filename: str = ""

    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def missing(self) -> float:
        """What a cell holds when nothing is known about it."""
        raise NotImplementedError

    def is_absent(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of these cells are missing or gaps."""
        raise NotImplementedError

    def texts(self, cells: NDArray[Any]) -> list[str]:
        """How a row of cells is written, exactly."""
        raise NotImplementedError

    def row_text(self, cells: NDArray[Any]) -> str:
        return " ".join(self.texts(cells))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name_key(taxon.name): row for row, taxon in enumerate(self.all_taxa)}

    @cached_property
    def taxa(self) -> tuple[Taxon, ...]:
        """The included taxa, in order."""
        return tuple(taxon for taxon, included in zip(self.all_taxa, self.taxon_mask) if included)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(taxon.name for taxon in self.taxa)

    @cached_property
    def included_characters(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.character_mask)

    def included_cells(self) -> NDArray[Any]:
        """Included taxa x included characters, as a new array."""
        rows = self.cells[self.taxon_mask]
        return rows if self.character_mask.all() else rows.compress(self.character_mask, axis=1)

    def has_taxon(self, name: str) -> bool:
        return name_key(name) in self._rows

    def row_of(self, name: str) -> int:
        if not self.has_taxon(name):
            raise RevError(f"the data have no taxon '{name}'{did_you_mean(name, self._rows)}")
        return self._rows[name_key(name)]

    def with_cells(self, cells: NDArray[Any]) -> Self:
        """Other characters, all of them included."""
        return replace(self, cells=cells, character_mask=np.ones(cells.shape[1], bool))

    def with_characters(self, columns: Sequence[int] | slice | NDArray[Any], included: bool) -> Self:
        mask = self.character_mask.copy()
        mask[columns] = included
        return replace(self, character_mask=mask)

    def with_taxa(self, names: Iterable[str], included: bool) -> Self:
        mask = self.taxon_mask.copy()
        mask[[self.row_of(name) for name in names]] = included
        return replace(self, taxon_mask=mask)

    def without_taxa(self, names: Iterable[str]) -> Self:
        kept = sorted(set(self._rows.values()) - {self.row_of(name) for name in names})
        taxa = tuple(self.all_taxa[row] for row in kept)
        return replace(self, all_taxa=taxa, cells=self.cells[kept], taxon_mask=self.taxon_mask[kept])

    def with_missing_taxa(self, taxa: Iterable[Taxon]) -> Self:
        """With a row of missing cells for each of these taxa that has no row yet."""
        new = {name_key(taxon.name): taxon for taxon in taxa if not self.has_taxon(taxon.name)}
        cells = np.vstack([self.cells, np.full((len(new), self.cells.shape[1]), self.missing, self.cells.dtype)])
        mask = np.concatenate([self.taxon_mask, np.ones(len(new), bool)])
        return replace(self, all_taxa=(*self.all_taxa, *new.values()), cells=cells, taxon_mask=mask)

    def with_taxon_replaced(self, name: str, taxon: Taxon) -> Self:
        row = self.row_of(name)
        if self.has_taxon(taxon.name) and self.row_of(taxon.name) != row:
            raise RevError(f"the data already have a taxon '{taxon.name}'")
        return replace(self, all_taxa=(*self.all_taxa[:row], taxon, *self.all_taxa[row + 1 :]))

    def __str__(self) -> str:
        origin = f" from {self.filename}" if self.filename else ""
        taxa = _share(len(self.taxa), len(self.all_taxa))
        characters = _share(len(self.included_characters), self.cells.shape[1])
        return f"{self.kind} character data{origin}: {taxa} taxa, {characters} characters"


def _share(included: int, total: int) -> str:
    return str(total) if included == total else f"{included} of {total}"


def _fields(names: Sequence[str], cells: NDArray[Any]) -> dict[str, Any]:
    masks = {"taxon_mask": np.ones(len(names), bool), "character_mask": np.ones(cells.shape[1], bool)}
    return {"all_taxa": tuple(map(Taxon, names)), "cells": cells, **masks}


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousData(CharacterData):
    """Measurements, with NaN for those that are missing."""

    @classmethod
    def from_values(cls, names: Sequence[str], values: ArrayLike) -> Self:
        return cls(**_fields(names, np.array(values, np.float64)))

    def included_values(self) -> NDArray[np.float64]:
        return self.included_cells()

    def as_states(self) -> "DiscreteData":
        """Whole numbers as labelled states, in rising order. A column of 0 and 1 is read as numbers."""
        known = ~np.isnan(self.cells)
        values, places = np.unique(self.cells[known], return_inverse=True)
        if fractions := values[values % 1 != 0].tolist():
            raise RevError(f"discrete states are needed, but these data are measurements, such as {fractions[0]:g}")
        alphabet = standard(f"{value:.0f}" for value in values)
        codes = np.full(self.cells.shape, alphabet.missing)
        codes[known] = places
        return DiscreteData(
            all_taxa=self.all_taxa,
            cells=alphabet.compact(codes),
            taxon_mask=self.taxon_mask,
            character_mask=self.character_mask,
            filename=self.filename,
            alphabet=alphabet,
        )

    @property
    def kind(self) -> str:
        return "Continuous"

    @property
    def missing(self) -> float:
        return np.nan

    def is_absent(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        absent: NDArray[np.bool_] = np.isnan(cells)
        return absent

    def texts(self, cells: NDArray[Any]) -> list[str]:
        return ["?" if np.isnan(value) else repr(value) for value in cells.tolist()]


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscreteData(CharacterData):
    """Each cell is one of the alphabet's codes, in one byte where that is enough.

    `included_cells()` is taxa x characters, in the order of `names`; a trait from readTraits() has one character.
    `alphabet.states` are the labels, in the order of a rate matrix. For a cell's code:

    - `alphabet.states_of(code)` gives the states that it names, and none if it is missing or a gap;
    - `alphabet.is_polymorphic(code)` tells a taxon that has all of them, A+B or NEXUS's (AB), from one that has
      one of them but we do not know which, A/B or NEXUS's {AB};
    - `alphabet.compatibility()[code]` is its partial likelihood if either kind counts as an uncertainty.
    """

    alphabet: Alphabet

    @classmethod
    def from_codes(cls, names: Sequence[str], codes: ArrayLike, alphabet: Alphabet) -> Self:
        return cls(**_fields(names, alphabet.compact(codes)), alphabet=alphabet)

    def recoded(self, alphabet: Alphabet, new_codes: ArrayLike) -> Self:
        """In another alphabet, given what each present code becomes."""
        return replace(self, cells=alphabet.compact(new_codes)[self.cells], alphabet=alphabet)

    @property
    def kind(self) -> str:
        return self.alphabet.name

    @property
    def missing(self) -> int:
        return self.alphabet.missing

    def is_absent(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        absent: NDArray[np.bool_] = (cells == self.alphabet.missing) | (cells == self.alphabet.gap)
        return absent

    def texts(self, cells: NDArray[Any]) -> list[str]:
        texts: list[str] = np.array(self.alphabet.symbols, object)[cells].tolist()
        return texts

    def row_text(self, cells: NDArray[Any]) -> str:
        if len(letters := "".join(self.alphabet.symbols)) == self.alphabet.size and letters.isascii():
            return np.frombuffer(letters.encode(), np.uint8).take(cells).tobytes().decode()
        return ("" if self.alphabet.has_letters else " ").join(self.texts(cells))


@dataclass(frozen=True)
class TaxonData:
    """One row of a matrix."""

    data: CharacterData
    row: int

    def __str__(self) -> str:
        return f"{self.data.all_taxa[self.row]}:\n{self.data.row_text(self.data.cells[self.row])}"
