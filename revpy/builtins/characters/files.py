"""Reading and writing character data."""

from revpy.builtins.characters.types import DISCRETE, EITHER
from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.formats.fasta import fasta_text
from revpy.formats.matrices import read_matrices
from revpy.formats.matrix_tables import read_character_table
from revpy.formats.nexus_matrices import nexus_text
from revpy.formats.phylip import phylip_text
from revpy.formats.tables import write_table
from revpy.formats.text import open_for_writing
from revpy.formats.traits import read_trait
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import CharacterData, ContinuousData, DiscreteData

_READER = "(file: String, alwaysReturnAsVector: Bool = FALSE) -> Any"
Matrices = CharacterData | list[CharacterData]


def _read(interpreter: Interpreter, file: str, as_vector: bool, wanted: type[CharacterData]) -> Matrices:
    everything = read_matrices(file, interpreter.warn)
    found = [data for data in everything if isinstance(data, wanted)]
    if not found:
        reader = "readContinuousCharacterData" if wanted is DiscreteData else "readDiscreteCharacterData"
        raise RevError(f"{file} holds {everything[0].kind} data, so read it with {reader}()")
    return found if as_vector or len(found) > 1 else found[0]


@procedure(f"readCharacterData{_READER}")
def read_any(interpreter: Interpreter, file: str, as_vector: bool) -> Matrices:
    """The matrix in a NEXUS, FASTA or PHYLIP file. Several matrices, in a file or a folder, give a vector.

    With `alwaysReturnAsVector`, so does one matrix.

    > writeNexus("example/gene.nex", dna)
    > gene <- readCharacterData("example/gene.nex")
    """
    return _read(interpreter, file, as_vector, CharacterData)


@procedure(f"readDiscreteCharacterData{_READER}")
def read_discrete(interpreter: Interpreter, file: str, as_vector: bool) -> Matrices:
    """The states in a NEXUS, FASTA or PHYLIP file. Several matrices, in a file or a folder, give a vector.

    With `alwaysReturnAsVector`, so does one matrix.

    > write(">A\\nACGT\\n>B\\nACGA\\n", filename="example/gene.fasta")
    > gene <- readDiscreteCharacterData("example/gene.fasta")
    """
    return _read(interpreter, file, as_vector, DiscreteData)


@procedure(f"readContinuousCharacterData{_READER}")
def read_continuous(interpreter: Interpreter, file: str, as_vector: bool) -> Matrices:
    """The measurements in a NEXUS file. Several matrices, in a file or a folder, give a vector.

    With `alwaysReturnAsVector`, so does one matrix.

    > writeNexus("example/traits.nex", traits)
    > sizes <- readContinuousCharacterData("example/traits.nex")
    """
    return _read(interpreter, file, as_vector, ContinuousData)


@procedure(
    "readDelimitedCharacterData|readCharacterDataDelimited(file: String, "
    'type: String = "NaturalNumbers" {NaturalNumbers|Standard|Continuous|DNA|RNA|Protein}, '
    'stateLabels: String|Natural = "", separator/delimiter: String = "", header/headers: Bool = NULL) -> Any'
)
def read_delimited(
    interpreter: Interpreter, file: str, kind: str, labels: str | int, separator: str, header: bool | None
) -> CharacterData:
    """A table with a taxon's name and then its characters in each row.

    `stateLabels` is the number of states of NaturalNumbers data, or the states of Standard data, such as "012".
    Unless `header` says otherwise, the first row names the columns if it does not look like a taxon.

    > write("A,0\\nB,2\\nC,1\\n", filename="example/counts.csv")
    > counts <- readDelimitedCharacterData("example/counts.csv", stateLabels=3, separator=",")
    """
    return read_character_table(file, kind, str(labels), separator, header, interpreter.warn)


@procedure(
    "readTraits(file: String, column: String, states: String[]|Integer[] = NULL, "
    'taxa: String = "", separator/delimiter: String = "") -> Any'
)
def read_traits(
    _: Interpreter, file: str, column: str, states: list[str] | list[int] | None, taxa: str, separator: str
) -> CharacterData:
    """One trait from a CSV or TSV file: the column with this header.

    Numbers give continuous data. Labels give discrete data, whose states are sorted unless `states` lists them;
    `states` also makes numbers discrete. "A+B" is a polymorphism, "A/B" an uncertainty, and NA, ? or an empty cell
    is missing. The names of the taxa are in the first column, or in the one whose header is `taxa`.

    > write("species,mass,diet\\nA,1.2,fruit\\nB,3.4,leaves\\n", filename="example/traits.csv")
    > diet <- readTraits("example/traits.csv", "diet")
    """
    return read_trait(file, column, None if states is None else list(map(str, states)), taxa, separator)


def _check_not_empty(data: CharacterData) -> None:
    if not (data.taxa and len(data.included_characters)):
        raise RevError(f"there is nothing to write: every {'character' if data.taxa else 'taxon'} is excluded")


def has_notation(data: CharacterData, lists_states: bool) -> bool:
    """Whether a format of letters can hold the data. NEXUS `lists_states`, and FASTA and PHYLIP do not."""
    if not isinstance(data, DiscreteData) or data.kind in ("DNA", "RNA", "Protein"):
        return True
    is_plain = all(map(str.isalnum if lists_states else str.isdecimal, data.alphabet.states))
    return data.kind == "Standard" and data.alphabet.has_letters and is_plain


def _check_writable_as_letters(data: CharacterData, lists_states: bool = False) -> None:
    _check_not_empty(data)
    if not has_notation(data, lists_states):
        raise RevError(f"this format has no notation for these {data.kind} data; use writeDelimitedCharacterData()")


@procedure(f"writeNexus(filename: String, data: {EITHER})")
def write_nexus(_: Interpreter, filename: str, data: CharacterData) -> None:
    """Write the included taxa and characters as NEXUS. Numbers keep all their digits.

    > writeNexus("output/gene.nex", dna)
    """
    _check_writable_as_letters(data, lists_states=True)
    with open_for_writing(filename) as file:
        file.write(nexus_text(data))


@procedure(f"writeFasta(filename: String, data: {DISCRETE})")
def write_fasta(_: Interpreter, filename: str, data: DiscreteData) -> None:
    """Write the included taxa and characters as FASTA.

    > writeFasta("output/gene.fasta", dna)
    """
    _check_writable_as_letters(data)
    with open_for_writing(filename) as file:
        file.write(fasta_text(data))


@procedure(f"writePhylip(filename: String, data: {DISCRETE})")
def write_phylip(_: Interpreter, filename: str, data: DiscreteData) -> None:
    """Write the included taxa and characters as sequential PHYLIP, with underscores for the spaces in names.

    > writePhylip("output/gene.phy", dna)
    """
    _check_writable_as_letters(data)
    with open_for_writing(filename) as file:
        file.write(phylip_text(data))


@procedure(
    "writeDelimitedCharacterData|writeCharacterDataDelimited"
    f'(filename: String, data: {EITHER}, separator/delimiter: String = "\\t")'
)
def write_delimited(_: Interpreter, filename: str, data: CharacterData, separator: str) -> None:
    """Write the included taxa and characters as a table without a header. Numbers keep all their digits.

    > writeDelimitedCharacterData("output/traits.csv", traits, separator=",")
    """
    _check_not_empty(data)
    write_table(filename, ([name, *data.texts(row)] for name, row in zip(data.names, data.included_cells())), separator)
