"""Taxa and clades."""

from dataclasses import replace

from revpy.builtins.registry import function, mutator
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.phylo.clade import Clade, clade_of
from revpy.phylo.taxon import Taxon

TAXON = declare_type("Taxon")
declare_class(Taxon, TAXON)
declare_class(Clade, declare_type("Clade"))

TAXA = "String|String[]|Taxon|Taxon[]|Clade"
Taxa = str | Taxon | Clade | list["Taxa"]


def taxa_in(given: Taxa) -> list[Taxon]:
    if isinstance(given, list):
        return [taxon for item in given for taxon in taxa_in(item)]
    return list(given.taxa) if isinstance(given, Clade) else [given if isinstance(given, Taxon) else Taxon(given)]


@function('taxon(taxonName: String, speciesName: String = "", age/min: RealPos = 0.0, max: RealPos = NULL) -> Taxon')
def taxon(name: str, species: str, age: float, oldest: float | None) -> Taxon:
    """A taxon of this age or, with `max`, of an age between the two.

    > taxon("Kolponomos", min=20, max=23)
    """
    if oldest is not None and oldest < age:
        raise RevError(f"the taxon '{name}' has a max ({oldest:g}) below its min ({age:g})")
    return Taxon(name, species, age, age, age if oldest is None else oldest)


@function(
    f'clade(...: {TAXA}, age: RealPos = 0.0, name: String = "", missing: Natural = 0, negative: Bool = FALSE'
    ", optional_match: Bool = FALSE) -> Clade"
)
def clade(members: list[Taxa], age: float, name: str, missing: int, negative: bool, any_of: bool) -> Clade:
    """A set of taxa, given as names, taxa or other clades. `missing` counts its unsampled species.

    As a constraint, a `negative` clade must be absent, and with `optional_match` any one of the given clades will do.

    > clade("Homo", "Pan", name="Hominini")
    """
    options = tuple(member for member in members if isinstance(member, Clade)) if any_of else ()
    if any_of and (len(options) < len(members) or negative):
        raise RevError("with optional_match=TRUE, give only clades, and set 'negative' on each of them")
    return replace(clade_of(taxa_in(members)), age=age, name=name, missing=missing, negative=negative, options=options)


@function("Taxon.getName() -> String")
def taxon_name(taxon: Taxon) -> str:
    """The name of the taxon.

    > fossil.getName()
    """
    return taxon.name


@function("Taxon.getSpeciesName() -> String")
def species_name(taxon: Taxon) -> str:
    """The species that it belongs to; its own name, if none was given.

    > taxon("specimen_12", speciesName="Pan").getSpeciesName()
    """
    return taxon.species


@function("Taxon|Clade.getAge() -> RealPos")
def age(item: Taxon | Clade) -> float:
    """Its time before the present.

    > fossil.getAge()
    """
    return item.age


@function("Taxon.getMinAge() -> RealPos")
def min_age(taxon: Taxon) -> float:
    """The youngest that it may be.

    > fossil.getMinAge()
    """
    return taxon.min_age


@function("Taxon.getMaxAge() -> RealPos")
def max_age(taxon: Taxon) -> float:
    """The oldest that it may be.

    > fossil.getMaxAge()
    """
    return taxon.max_age


@function("Clade.size() -> Natural")
def clade_size(clade: Clade) -> int:
    """The number of its taxa.

    > apes.size()
    """
    return len(clade.taxa)


@function("Clade.getTaxa() -> Taxon[]")
def clade_taxa(clade: Clade) -> list[Taxon]:
    """Its taxa, in order of name.

    > apes.getTaxa()
    """
    return list(clade.taxa)


@function("Clade.getTaxon(index/node: Natural) -> Taxon")
def clade_taxon(clade: Clade, index: int) -> Taxon:
    """One of its taxa, in order of name.

    > apes.getTaxon(1)
    """
    if not 1 <= index <= len(clade.taxa):
        raise RevError(f"the clade has no taxon {index}: they are numbered from 1 to {len(clade.taxa)}")
    return clade.taxa[index - 1]


@function("Clade.getTaxonName(index/node: Natural) -> String")
def clade_taxon_name(clade: Clade, index: int) -> str:
    """The name of one of its taxa, in order of name.

    > apes.getTaxonName(1)
    """
    return clade_taxon(clade, index).name


@function("Clade.getNumberOfTaxaMissing() -> Natural")
def clade_missing(clade: Clade) -> int:
    """The number of its unsampled species.

    > apes.getNumberOfTaxaMissing()
    """
    return clade.missing


@function("Clade.getCladeName|getName() -> String")
def clade_name(clade: Clade) -> str:
    """Its name, if it was given one.

    > apes.getCladeName()
    """
    return clade.name


def _declare_setter(declaration: str, field: str, doc: str) -> None:
    mutator(declaration, doc=doc)(lambda item, value: replace(item, **{field: value}))


_declare_setter("Clade.setAge(age: RealPos)", "age", "Set the age of the clade.\n> apes.setAge(9)")
_declare_setter("Clade.setCladeName|setName(name/x: String)", "name", 'Name the clade.\n> apes.setCladeName("apes")')
_declare_setter(
    "Clade.setNumberOfTaxaMissing(n: Natural)",
    "missing",
    "Set the number of its unsampled species.\n> apes.setNumberOfTaxaMissing(2)",
)
_declare_setter("Taxon.setMinAge(a: RealPos)", "min_age", "Set the youngest that it may be.\n> fossil.setMinAge(19)")
_declare_setter("Taxon.setMaxAge(a: RealPos)", "max_age", "Set the oldest that it may be.\n> fossil.setMaxAge(25)")
