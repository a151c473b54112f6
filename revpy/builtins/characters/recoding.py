"""Partitions of character data, and new matrices made from old ones."""

from dataclasses import replace

import numpy as np

from revpy.builtins.characters.methods import flattened
from revpy.builtins.characters.types import CONTINUOUS, DISCRETE
from revpy.builtins.registry import function, mutator
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.phylo import character_recoding
from revpy.phylo.characters import CharacterData, DiscreteData

_MERGE = 'merge: String = "" {union|intersection}'
_MAX_EXPANDED_STATES = 10_000
_MAX_RANGES = 65_536


@function(f"concatenate(a: {DISCRETE}|{DISCRETE}[], ...: {DISCRETE}, {_MERGE}) -> {DISCRETE}")
@function(f"concatenate(a: {CONTINUOUS}|{CONTINUOUS}[], ...: {CONTINUOUS}, {_MERGE}) -> {CONTINUOUS}")
def concatenate(first: CharacterData | list[CharacterData], others: list[CharacterData], merge: str) -> CharacterData:
    """The included characters of several matrices side by side.

    They need the same taxa, unless `merge` keeps the taxa of any ("union") or of all ("intersection").

    > concatenate(dna, dna).nchar()
    > concatenate(traits, traits, merge="union").nchar()
    """
    parts = [*(first if isinstance(first, list) else [first]), *others]
    if not parts:
        raise RevError("concatenate() needs at least one matrix")
    return character_recoding.concatenate(parts, merge)


@function(f"combineCharacter(a: {DISCRETE}, b: {DISCRETE}) -> {DISCRETE}")
def combine_characters(first: DiscreteData, second: DiscreteData) -> DiscreteData:
    """The joint states of two traits. If `b` has k states, state i of `a` with state j of `b` is k i + j.

    > combineCharacter(habitat, habitat).show()
    """
    return character_recoding.combine_states(first, second)


@function(f"{DISCRETE}.expandCharacters(factor: Natural) -> {DISCRETE}")
def expand_characters(data: DiscreteData, factor: int) -> DiscreteData:
    """The data for a model with `factor` hidden classes. With k states, state i becomes any of i, i + k, i + 2k...

    > habitat.expandCharacters(2).show()
    """
    if not 0 < factor * len(data.alphabet.states) <= _MAX_EXPANDED_STATES:
        raise RevError(
            f"the factor must be at least 1 and give at most {_MAX_EXPANDED_STATES:,} states, but is {factor}"
        )
    return character_recoding.with_hidden_states(data, factor)


@function(f"{DISCRETE}.translateCharacters(type: String {{Codon|AA|Protein|DNA|RNA}}) -> {DISCRETE}")
def translate_characters(data: DiscreteData, kind: str) -> DiscreteData:
    """Nucleotides as codons or amino acids, by the standard genetic code. A stop codon becomes missing.

    > dna.translateCharacters("AA").show()
    """
    return character_recoding.translate(data, kind)


@function(
    f'formatDiscreteCharacterData(data: {DISCRETE}, format: String = "DEC" {{DEC|GeoSSE}}, numStates: Natural = 0)'
    f" -> {DISCRETE}"
)
def as_ranges(data: DiscreteData, model: str, count: int) -> DiscreteData:
    """Presence in areas, coded 0 and 1, as one character whose states are ranges.

    Ranges are ordered by size, then as binary numbers with the first area lowest. DEC starts with the empty range,
    which GeoSSE lacks. `numStates` keeps only the first ranges. A missing area allows each range that fits.

    > write("A 0 1\\nB 1 1\\nC 1 0\\n", filename="example/areas.txt")
    > areas <- readDelimitedCharacterData("example/areas.txt", type="Standard", stateLabels="01")
    > formatDiscreteCharacterData(areas, "DEC").show()
    """
    areas = len(data.included_characters)
    if not (areas and data.taxa):
        raise RevError("the data have no included taxa or areas")
    possible = 2**areas - (model != "DEC")
    if count > possible:
        raise RevError(f"{areas} areas give {possible:,} {model} ranges, so numStates cannot be {count:,}")
    if (count or possible) > _MAX_RANGES:
        raise RevError(f"{areas} areas give too many ranges; set numStates to at most {_MAX_RANGES:,}")
    return character_recoding.as_ranges(data, model == "DEC", count or possible)


@function(f"{DISCRETE}.getStateDescriptions() -> String[]")
def state_descriptions(data: DiscreteData) -> list[str]:
    """The labels of the states, in the order that a rate matrix has them.

    > dna.getStateDescriptions()
    """
    return list(data.alphabet.descriptions or data.alphabet.states)


@function(f"{DISCRETE}.maxStates() -> Natural")
def max_states(data: DiscreteData) -> int:
    """The number of states up to the highest that occurs.

    > habitat.maxStates()
    """
    return int(character_recoding.numbers_of_states(data)[data.character_mask].max(initial=0))


def _only(data: DiscreteData, chosen: np.ndarray) -> DiscreteData:
    """What was excluded stays so."""
    return data.with_characters(~chosen, False)


@mutator(f"{DISCRETE}.setCodonPartition(pos: Natural|Natural[], ...: Natural|Natural[])")
def set_codon_partition(data: DiscreteData, first: int | list[int], others: list[int | list[int]]) -> DiscreteData:
    """Keep included just the characters at these codon positions, 1, 2 or 3.

    > dna.setCodonPartition([1, 2])
    """
    positions = flattened([first, *others])
    return _only(data, np.isin(np.arange(data.cells.shape[1]) % 3, list(map(codon_offset, positions))))


def codon_offset(position: int) -> int:
    if position not in (1, 2, 3):
        raise RevError(f"a codon position is 1, 2 or 3, not {position}")
    return position - 1


@mutator(f"{DISCRETE}.setNumStatesPartition(n: Natural)")
def set_state_count_partition(data: DiscreteData, count: int) -> DiscreteData:
    """Keep included just the characters whose highest state is the nth, whether or not the lower ones occur.

    > habitat.setNumStatesPartition(2)
    """
    return _only(data, character_recoding.numbers_of_states(data) == count)


@function(f"{DISCRETE}.getNumStatesVector|setNumStatesVector() -> {DISCRETE}[]")
def state_count_partitions(data: DiscreteData) -> list[DiscreteData]:
    """Element n holds those of the included characters whose highest state is the nth.

    > habitat.getNumStatesVector()[2].nchar()
    """
    counts = character_recoding.numbers_of_states(data).clip(1)
    return [_only(data, counts == count + 1) for count in range(len(data.alphabet.states))]


@mutator(f"{DISCRETE}.applyMissingSitesMask(ref: {DISCRETE})")
def apply_missing_mask(data: DiscreteData, reference: DiscreteData) -> DiscreteData:
    """Make cells missing or gaps where those of `ref` are, so that simulated data have the holes of real ones.

    > simulated ~ dnPhyloCTMC(tree, fnJC(4), type="DNA", nSites=9)
    > masked <- simulated
    > masked.applyMissingSitesMask(dna)
    """
    pattern = reference.cells[[reference.row_of(taxon.name) for taxon in data.all_taxa]]
    if pattern.shape != data.cells.shape:
        pattern = pattern.compress(reference.character_mask, axis=1)
    if pattern.shape != data.cells.shape:
        raise RevError(f"the data have {data.cells.shape[1]} characters, but ref has {pattern.shape[1]}")
    cells = data.cells.copy()
    cells[pattern == reference.missing] = data.missing
    cells[pattern == reference.alphabet.gap] = data.alphabet.gap
    return replace(data, cells=cells)


@mutator(f"{DISCRETE}.replaceRandomSitesByMissingData|removeRandomSites(fraction: Probability)", takes_context=True)
def blank_at_random(interpreter: Interpreter, data: DiscreteData, fraction: float) -> DiscreteData:
    """Make each cell missing with this probability.

    > dna.replaceRandomSitesByMissingData(0.2)
    """
    cells = data.cells.copy()
    for row in cells:
        row[interpreter.rng.random(len(row)) < fraction] = data.missing
    return replace(data, cells=cells)


@mutator(f"{DISCRETE}.excludeMissingSites()")
def exclude_missing_sites(data: DiscreteData) -> DiscreteData:
    """Exclude each character for which no included taxon has one definite state.

    > dna.excludeMissingSites()
    """
    return data.with_characters(np.flatnonzero((data.cells[data.taxon_mask] >= data.missing).all(axis=0)), False)
