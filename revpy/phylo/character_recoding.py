"""New matrices from old ones: joined side by side, or with other states."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice, product
from typing import TypeVar

import numpy as np

from revpy.errors import RevError
from revpy.phylo.alphabets import CODONS, DNA, PROTEIN, RNA, Alphabet, natural_numbers
from revpy.phylo.characters import CharacterData, DiscreteData
from revpy.phylo.taxon import Taxon, name_key

Data = TypeVar("Data", bound=CharacterData)
# The standard genetic code, for the codons AAA, AAC, ... TTT without the stops.
AMINO_ACID_OF_CODON = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVVYYSSSSCWCLFLF"


def concatenate(parts: Sequence[Data], merge: str = "") -> Data:
    """The included characters of each part. `merge` is "union" or "intersection" if the taxa may differ."""
    if other := next((part for part in parts if part.kind != parts[0].kind), None):
        raise RevError(f"{parts[0].kind} data cannot be joined to {other.kind} data")
    taxa = _merged_taxa(parts, merge)
    parts = _in_one_alphabet(parts)
    cells = np.hstack([_rows_for(part, taxa) for part in parts])
    return replace(parts[0].with_cells(cells), all_taxa=taxa, taxon_mask=np.ones(len(taxa), bool), filename="")


def _merged_taxa(parts: Sequence[CharacterData], merge: str) -> tuple[Taxon, ...]:
    everyone: dict[str, Taxon] = {}
    for taxon in (taxon for part in parts for taxon in part.taxa):
        everyone.setdefault(name_key(taxon.name), taxon)
    shared = set(everyone).intersection(*(map(name_key, part.names) for part in parts))
    if not merge and (odd := [taxon.name for key, taxon in everyone.items() if key not in shared]):
        listed = ", ".join(odd[:10]) + (f" and {len(odd) - 10} more" if len(odd) > 10 else "")
        raise RevError(f"the matrices must have the same taxa, but not all of them have {listed}")
    taxa = tuple(taxon for key, taxon in everyone.items() if merge == "union" or key in shared)
    if not taxa:
        raise RevError("the matrices have no taxon in common")
    return taxa


def _rows_for(data: CharacterData, taxa: Sequence[Taxon]) -> np.ndarray:
    data = data.with_missing_taxa(taxa)
    rows = [data.row_of(taxon.name) for taxon in taxa]
    cells = data.cells[rows].compress(data.character_mask, axis=1)
    cells[~data.taxon_mask[rows]] = data.missing
    return cells


def _in_one_alphabet(parts: Sequence[Data]) -> Sequence[Data]:
    """States are matched by their labels, and each matrix may have met other sets of them."""
    alphabets = [part.alphabet for part in parts if isinstance(part, DiscreteData)]
    if len(set(alphabets)) < 2:
        return parts
    places = {state: code for code, state in enumerate(dict.fromkeys(s for old in alphabets for s in old.states))}
    common, tables = replace(alphabets[0], states=tuple(places)), []
    for old in alphabets:
        common, table = _mapped_codes(old, common, [[places[state]] for state in old.states].__getitem__)
        tables.append(table)
    return [part.recoded(common, table) for part, table in zip(parts, tables) if isinstance(part, DiscreteData)]


def _mapped_codes(old: Alphabet, new: Alphabet, image: Callable[[int], Iterable[int]]) -> tuple[Alphabet, list[int]]:
    """What each code becomes if each state becomes any of the states of its `image`."""
    codes = []
    for code in range(old.size):
        polymorphic = old.is_polymorphic(code)
        new, mapped = new.with_set((target for state in old.states_of(code) for target in image(state)), polymorphic)
        codes.append(new.gap if code == old.gap else mapped)
    return new, codes


def with_hidden_states(data: DiscreteData, factor: int) -> DiscreteData:
    """With k states, state i becomes any of i, i + k, i + 2k, and so on: one for each hidden class."""
    count = len(data.alphabet.states)
    new = natural_numbers(count * factor)
    return data.recoded(*_mapped_codes(data.alphabet, new, lambda state: range(state, count * factor, count)))


def combine_states(first: DiscreteData, second: DiscreteData) -> DiscreteData:
    """Each character of `first` with the same one of `second`: states i and j become k i + j, for k states of j."""
    taxa = _merged_taxa([first, second], "")
    cells = np.stack(_same_shape(_rows_for(first, taxa), _rows_for(second, taxa)), axis=-1)
    count = len(second.alphabet.states)
    alphabet = natural_numbers(count * len(first.alphabet.states))
    codes, alphabet = _merge_cells(cells, [first.alphabet, second.alphabet], alphabet, lambda i, j: count * i + j)
    return replace(DiscreteData.from_codes([taxon.name for taxon in taxa], codes, alphabet), all_taxa=taxa)


def _same_shape(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    if first.shape != second.shape:
        raise RevError(f"the matrices need as many characters, but have {first.shape[1]} and {second.shape[1]}")
    return [first, second]


def _merge_cells(
    cells: np.ndarray, old: Sequence[Alphabet], new: Alphabet, state_of: Callable[..., int | None]
) -> tuple[np.ndarray, Alphabet]:
    """One cell from those along the last axis. It allows every state that a choice among theirs gives."""
    sizes = [alphabet.size for alphabet in old]
    keys, places = np.unique(np.ravel_multi_index(tuple(np.moveaxis(cells, -1, 0)), sizes), return_inverse=True)
    codes = []
    for parts in np.column_stack(np.unravel_index(keys, sizes)).tolist():
        choices = [alphabet.states_of(code) or range(len(alphabet.states)) for alphabet, code in zip(old, parts)]
        states = {state for choice in product(*choices) if (state := state_of(*choice)) is not None}
        new, code = new.with_set(states if len(states) < len(new.states) else ())
        codes.append(new.gap if all(part == alphabet.gap for alphabet, part in zip(old, parts)) else code)
    return new.compact(codes)[places.reshape(cells.shape[:-1])], new


def translate(data: DiscreteData, kind: str) -> DiscreteData:
    """Nucleotides as DNA, RNA, Codon or Protein data. A stop codon is missing."""
    if data.kind not in ("DNA", "RNA"):
        raise RevError(f"only DNA and RNA can be translated, but these are {data.kind} data")
    if kind in ("DNA", "RNA"):
        target = DNA if kind == "DNA" else RNA
        return replace(data, alphabet=replace(data.alphabet, name=kind, states=target.states))
    bases = data.cells.compress(data.character_mask, axis=1)
    if bases.shape[1] % 3:
        raise RevError(f"{bases.shape[1]} characters are not a whole number of codons")
    target = CODONS if kind == "Codon" else PROTEIN
    meaning = dict(zip(CODONS.states, range(len(CODONS.states))))
    if target is PROTEIN:
        meaning = dict(zip(CODONS.states, map(PROTEIN.states.index, AMINO_ACID_OF_CODON)))
    triplets = bases.reshape(len(bases), bases.shape[1] // 3, 3)
    codes, target = _merge_cells(
        triplets, [data.alphabet] * 3, target, lambda *codon: meaning.get("".join(DNA.states[base] for base in codon))
    )
    return replace(data.with_cells(codes), alphabet=target)


def as_ranges(data: DiscreteData, has_empty_range: bool, count: int) -> DiscreteData:
    """Characters that say which areas a taxon lives in, as one whose states are the first `count` ranges."""
    areas = len(data.included_characters)
    ranges = list(islice(ordered_ranges(areas, has_empty_range), count))
    descriptions = tuple("".join("01"[area in found] for area in range(areas)) for found in ranges)
    alphabet = replace(natural_numbers(count), descriptions=descriptions)
    presence = np.array([list(map(int, description)) for description in descriptions])
    codes = []
    for name, row in zip(data.names, data.included_cells()):
        labels = [[data.alphabet.states[state] for state in data.alphabet.states_of(code)] for code in row.tolist()]
        if any(label not in ("0", "1") for cell in labels for label in cell):
            raise RevError(f"an area is 0 for absent or 1 for present, but {name} has {data.row_text(row)}")
        known = [area for area, cell in enumerate(labels) if len(cell) == 1]
        fitting = np.flatnonzero((presence[:, known] == [int(labels[area][0]) for area in known]).all(axis=1))
        if not len(fitting):
            among = f"the {count} states, which run from {descriptions[0]} to {descriptions[-1]}"
            raise RevError(f"the range of {name}, {data.row_text(row)}, is not among {among}")
        alphabet, code = alphabet.with_set(fitting.tolist() if known else ())
        codes.append([code])
    return replace(DiscreteData.from_codes(data.names, codes, alphabet), all_taxa=data.taxa)


def ordered_ranges(areas: int, has_empty_range: bool) -> Iterator[tuple[int, ...]]:
    """By size, then as binary numbers whose lowest digit is the first area."""
    for size in range(not has_empty_range, areas + 1):
        yield from sorted(combinations(range(areas), size), key=lambda found: found[::-1])


def absent_cells(data: DiscreteData, names: Sequence[str], alphabet: Alphabet) -> np.ndarray:
    """Of these taxa and the included characters: the code in `alphabet` of a gap or a missing cell, else 0."""
    codes = np.zeros(data.alphabet.size, int)
    codes[[data.alphabet.missing, data.alphabet.gap]] = alphabet.missing, alphabet.gap
    absent: np.ndarray = codes[data.cells[[data.row_of(name) for name in names]][:, data.included_characters]]
    return absent


def numbers_of_states(data: DiscreteData) -> np.ndarray:
    """For each character, one more than the highest state that an included taxon has."""
    alphabet = data.alphabet
    by_code = alphabet.compact([max(alphabet.states_of(code), default=-1) + 1 for code in range(alphabet.size)])
    counts: np.ndarray = by_code[data.cells[data.taxon_mask]].max(axis=0, initial=0)
    return counts
