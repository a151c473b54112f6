"""What all character data can do: give sizes, names and cells, and choose taxa and characters."""

from dataclasses import replace
from typing import Any

import numpy as np

from revpy.builtins.characters.types import CONTINUOUS, DISCRETE, EITHER, index_of
from revpy.builtins.registry import function, mutator, procedure
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import CharacterData, ContinuousData, DiscreteData, TaxonData
from revpy.phylo.taxon import Taxon

_TAXA = "String|String[]|Taxon|Taxon[]"
Taxa = str | Taxon | list[str] | list[Taxon]


def _taxa(given: Taxa) -> list[Taxon]:
    return [Taxon(item) if isinstance(item, str) else item for item in (given if isinstance(given, list) else [given])]


def _names(given: Taxa) -> list[str]:
    return [taxon.name for taxon in _taxa(given)]


def flattened(numbers: list[int | list[int]]) -> list[int]:
    return [number for item in numbers for number in (item if isinstance(item, list) else [item])]


def _columns(data: CharacterData, numbers: list[int | list[int]]) -> list[int]:
    return [index_of(number, data.cells.shape[1], "character") for number in flattened(numbers)]


def _cell(data: CharacterData, taxon: int, character: int) -> Any:
    taxa, characters = data.cells.shape
    return data.cells[index_of(taxon, taxa, "taxon"), index_of(character, characters, "character")]


@function(f"{EITHER}.ntaxa|size() -> Natural")
def taxon_count(data: CharacterData) -> int:
    """The number of included taxa.

    > dna.ntaxa()
    """
    return len(data.taxa)


@function(f"{EITHER}.nchar() -> Natural")
def character_count(data: CharacterData) -> int:
    """The number of included characters.

    > dna.nchar()
    > dna[1].nchar()
    """
    return len(data.included_characters)


@function(f"{EITHER}.taxa|names() -> Taxon[]")
def taxa(data: CharacterData) -> list[Taxon]:
    """The included taxa, which print as their names.

    > dna.taxa()
    """
    return list(data.taxa)


@function(f"{EITHER}.taxonIndex(name: String|Taxon) -> Natural")
def taxon_index(data: CharacterData, name: str | Taxon) -> int:
    """The number of a taxon's row.

    > dna.taxonIndex("C")
    """
    return data.row_of(str(name)) + 1


@function(f"{EITHER}.chartype() -> String")
def character_type(data: CharacterData) -> str:
    """DNA, RNA, Protein, Codon, Standard, NaturalNumbers or Continuous.

    > dna.chartype()
    """
    return data.kind


@function(f"{DISCRETE}.isHomologous() -> Bool")
def is_homologous(_: DiscreteData) -> bool:
    """Whether the sequences are aligned. They always are, as the readers refuse any others.

    > dna.isHomologous()
    """
    return True


@function(f"{EITHER}.filename() -> String")
def filename(data: CharacterData) -> str:
    """The name of the file that the data were read from, if any.

    > dna.filename()
    """
    return data.filename


@function(f"{EITHER}.getIncludedCharacterIndices() -> Natural[]")
def included_character_numbers(data: CharacterData) -> list[int]:
    """The numbers of the included characters.

    > dna.excludeCharacter(1:3)
    > dna.getIncludedCharacterIndices()
    """
    return [column + 1 for column in data.included_characters.tolist()]


@function(f"[](x: {DISCRETE}, index: Integer) -> AbstractDiscreteTaxonData")
@function(f"[](x: {CONTINUOUS}, index: Integer) -> ContinuousTaxonData")
def row_by_number(data: CharacterData, number: int) -> TaxonData:
    """The characters of one taxon.

    > dna[2][5]
    > traits[2][1]
    """
    return TaxonData(data, index_of(number, len(data.all_taxa), "taxon"))


@function(f"{DISCRETE}.getTaxon(name: String|Taxon) -> AbstractDiscreteTaxonData")
@function(f"{CONTINUOUS}.getTaxon(name: String|Taxon) -> ContinuousTaxonData")
def row_by_name(data: CharacterData, name: str | Taxon) -> TaxonData:
    """The characters of the taxon with this name.

    > dna.getTaxon("B")
    > traits.getTaxon("B")
    """
    return TaxonData(data, data.row_of(str(name)))


@function("[](x: AbstractDiscreteTaxonData, index: Integer) -> String")
@function("[](x: ContinuousTaxonData, index: Integer) -> Real")
def cell_of_row(row: TaxonData, number: int) -> float | str:
    """One character of a taxon.

    > dna[2][5]
    > traits[2][1]
    """
    cell = _cell(row.data, row.row + 1, number)
    return row.data.alphabet.symbols[cell] if isinstance(row.data, DiscreteData) else float(cell)


@function("AbstractDiscreteTaxonData|ContinuousTaxonData.nchar|size() -> Natural")
def row_length(row: TaxonData) -> int:
    """The number of characters, excluded ones too.

    > dna.nchar()
    > dna[1].nchar()
    """
    return len(row.data.character_mask)


@function(f"{CONTINUOUS}.get(i: Natural, j: Natural) -> Real")
def measurement(data: ContinuousData, taxon: int, character: int) -> float:
    """Character j of taxon i, or NaN if it is missing. Excluded taxa and characters keep their numbers.

    > traits.get(3, 1)
    """
    return float(_cell(data, taxon, character))


@function(f"{EITHER}.isResolved(taxonIndex: Natural, charIndex: Natural) -> Bool")
def is_resolved(data: CharacterData, taxon: int, character: int) -> bool:
    """Whether a cell holds one definite value.

    > dna.isResolved(4, 9)
    """
    cell = _cell(data, taxon, character)
    return bool(cell < data.missing if isinstance(data, DiscreteData) else not np.isnan(cell))


def absent_share(data: CharacterData, name: str) -> float:
    absent = data.is_absent(data.cells[data.row_of(name), data.character_mask])
    return float(absent.mean()) if absent.size else 1.0


@function(f"{EITHER}.percentageMissing(name: String|Taxon) -> Probability")
def percentage_missing(data: CharacterData, name: str | Taxon) -> float:
    """The share, from 0 to 1, of a taxon's included characters that are missing or gaps.

    > dna.percentageMissing("D")
    """
    return absent_share(data, str(name))


@function(f"{EITHER}.isSequenceMissing(name: String|Taxon) -> Bool")
def is_sequence_missing(data: CharacterData, name: str | Taxon) -> bool:
    """Whether all of a taxon's included characters are missing or gaps.

    > dna.isSequenceMissing("D")
    """
    return absent_share(data, str(name)) == 1


@procedure(f"{EITHER}.show()")
def show(interpreter: Interpreter, data: CharacterData) -> None:
    """Print the included taxa and characters.

    > dna.show()
    """
    for name, row in zip(data.names, data.included_cells()):
        interpreter.write(f"{name}\n   {' '.join(data.texts(row))}\n")


@mutator(f"{EITHER}.excludeAll()")
def exclude_all(data: CharacterData) -> CharacterData:
    """Leave every character out of analyses.

    > traits.excludeAll()
    > traits.includeCharacter(2)
    """
    return data.with_characters(slice(None), False)


@mutator(f"{EITHER}.includeAll()")
def include_all(data: CharacterData) -> CharacterData:
    """Use every character again.

    > dna.includeAll()
    """
    return data.with_characters(slice(None), True)


@mutator(f"{EITHER}.excludeCharacter(pos: Natural|Natural[], ...: Natural|Natural[])")
def exclude_characters(data: CharacterData, first: int | list[int], others: list[int | list[int]]) -> CharacterData:
    """Leave these characters out of analyses. The others keep their numbers.

    > dna.excludeCharacter(1:3)
    """
    return data.with_characters(_columns(data, [first, *others]), False)


@mutator(f"{EITHER}.includeCharacter(pos: Natural|Natural[], ...: Natural|Natural[])")
def include_characters(data: CharacterData, first: int | list[int], others: list[int | list[int]]) -> CharacterData:
    """Use these characters again.

    > traits.excludeAll()
    > traits.includeCharacter(2)
    """
    return data.with_characters(_columns(data, [first, *others]), True)


@mutator(f"{EITHER}.removeExcludedCharacters()")
def remove_excluded_characters(data: CharacterData) -> CharacterData:
    """Delete the excluded characters, and number the others from 1.

    > dna.excludeCharacter(1:3)
    > dna.removeExcludedCharacters()
    """
    return data.with_cells(data.cells.compress(data.character_mask, axis=1))


@mutator(f"{EITHER}.excludeTaxa(taxa/taxon: {_TAXA})")
def exclude_taxa(data: CharacterData, given: Taxa) -> CharacterData:
    """Leave these taxa out of analyses.

    > dna.excludeTaxa(["A", "B"])
    """
    return data.with_taxa(_names(given), False)


@mutator(f"{EITHER}.includeTaxa(names/name: {_TAXA})")
def include_taxa(data: CharacterData, given: Taxa) -> CharacterData:
    """Use these taxa again. Names that the data lack are passed over, so one list serves for many genes.

    > dna.excludeTaxa(["A", "B"])
    > dna.includeTaxa("A")
    """
    return data.with_taxa(filter(data.has_taxon, _names(given)), True)


@mutator(f"{EITHER}.removeTaxa(names/name: {_TAXA})")
def remove_taxa(data: CharacterData, given: Taxa) -> CharacterData:
    """Delete these taxa.

    > dna.removeTaxa("D")
    """
    return data.without_taxa(_names(given))


@mutator(f"{EITHER}.addMissingTaxa|addMissingTaxon(taxon/taxa: {_TAXA})")
def add_missing_taxa(data: CharacterData, given: Taxa) -> CharacterData:
    """Add each of these taxa that the data lack, with all its characters missing.

    > dna.addMissingTaxa(["A", "Fossil"])
    """
    return data.with_missing_taxa(_taxa(given))


@mutator(f"{EITHER}.setTaxonName(current: String, new: String)")
def set_taxon_name(data: CharacterData, current: str, new: str) -> CharacterData:
    """Rename a taxon.

    > dna.setTaxonName("A", "Homo_sapiens")
    """
    old = data.all_taxa[data.row_of(current)]
    return data.with_taxon_replaced(
        current, replace(old, name=new, species="" if old.species == old.name else old.species)
    )


@mutator(f"{EITHER}.setTaxonObject(current: String, new: Taxon)")
def set_taxon(data: CharacterData, current: str, new: Taxon) -> CharacterData:
    """Give a row to another taxon, with its species and age.

    > dna.setTaxonObject("D", taxon("D", age=1.5))
    """
    return data.with_taxon_replaced(current, new)
