"""Matrices of taxa by characters. They never change: each edit gives a new one that shares what it can."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revpy.errors import RevError, did_you_mean
from revpy.phylo.alphabets import Alphabet, Codes
from revpy.phylo.taxon import Taxon


@dataclass(frozen=True, eq=False, kw_only=True)
class CharacterData:
    """Excluded taxa and characters stay in `cells`, so that they keep their numbers and can be included again."""

    all_taxa: tuple[Taxon, ...]
    cells: NDArray[Any]
    character_mask: NDArray[np.bool_]
    excluded_names: frozenset[str] = frozenset()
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

    @cached_property
    def rows(self) -> dict[str, int]:
        return {taxon.name: row for row, taxon in enumerate(self.all_taxa)}

    @cached_property
    def taxa(self) -> tuple[Taxon, ...]:
        """The included taxa, in order."""
        return tuple(taxon for taxon in self.all_taxa if taxon.name not in self.excluded_names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(taxon.name for taxon in self.taxa)

    @cached_property
    def included_characters(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.character_mask)

    def included_cells(self) -> NDArray[Any]:
        """Included taxa x included characters, as a new array."""
        return self.cells[[self.rows[name] for name in self.names]].compress(self.character_mask, axis=1)

    def row_of(self, name: str) -> int:
        if name not in self.rows:
            raise RevError(f"the data have no taxon '{name}'{did_you_mean(name, self.rows)}")
        return self.rows[name]

    def with_cells(self, cells: NDArray[Any], **changes: Any) -> Self:
        """Other characters, all of them included."""
        return replace(self, cells=cells, character_mask=np.ones(cells.shape[1], bool), **changes)

    def with_characters(self, columns: Any, included: bool) -> Self:
        mask = self.character_mask.copy()
        mask[columns] = included
        return replace(self, character_mask=mask)

    def with_taxa(self, names: Iterable[str], included: bool) -> Self:
        chosen = self.rows.keys() & names
        return replace(self, excluded_names=self.excluded_names - chosen if included else self.excluded_names | chosen)

    def without_taxa(self, names: Iterable[str]) -> Self:
        kept = sorted(set(self.rows.values()) - {self.row_of(name) for name in names})
        taxa = tuple(self.all_taxa[row] for row in kept)
        excluded = self.excluded_names & {taxon.name for taxon in taxa}
        return replace(self, all_taxa=taxa, cells=self.cells[kept], excluded_names=excluded)

    def with_missing_taxa(self, taxa: Iterable[Taxon]) -> Self:
        """With a row of missing cells for each of these taxa that has no row yet."""
        new = {taxon.name: taxon for taxon in taxa if taxon.name not in self.rows}
        blank = np.full((len(new), self.cells.shape[1]), self.missing, self.cells.dtype)
        return replace(self, all_taxa=(*self.all_taxa, *new.values()), cells=np.vstack([self.cells, blank]))

    def with_taxon_replaced(self, name: str, taxon: Taxon) -> Self:
        row = self.row_of(name)
        if self.rows.get(taxon.name, row) != row:
            raise RevError(f"the data already have a taxon '{taxon.name}'")
        excluded = frozenset(taxon.name if other == name else other for other in self.excluded_names)
        return replace(self, all_taxa=(*self.all_taxa[:row], taxon, *self.all_taxa[row + 1 :]), excluded_names=excluded)

    def __str__(self) -> str:
        origin = f" from {self.filename}" if self.filename else ""
        taxa = _share(len(self.taxa), len(self.all_taxa))
        characters = _share(len(self.included_characters), self.cells.shape[1])
        return f"{self.kind} character data{origin}: {taxa} taxa, {characters} characters"


def _share(included: int, total: int) -> str:
    return str(total) if included == total else f"{included} of {total}"


def _fields(names: Sequence[str], cells: NDArray[Any]) -> dict[str, Any]:
    return {"all_taxa": tuple(map(Taxon, names)), "cells": cells, "character_mask": np.ones(cells.shape[1], bool)}


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousData(CharacterData):
    """Measurements, with NaN for those that are missing."""

    @classmethod
    def from_values(cls, names: Sequence[str], values: ArrayLike) -> Self:
        return cls(**_fields(names, np.array(values, np.float64)))

    def included_values(self) -> NDArray[np.float64]:
        return self.included_cells()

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
    """Each cell is one of the alphabet's codes, in one byte where that is enough."""

    alphabet: Alphabet

    @classmethod
    def from_codes(cls, names: Sequence[str], codes: Codes, alphabet: Alphabet) -> Self:
        return cls(**_fields(names, alphabet.compact(codes)), alphabet=alphabet)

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
