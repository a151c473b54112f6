"""Character data from a file of any format, which is told from its content."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from revpy.errors import RevError
from revpy.formats.fasta import is_fasta, read_fasta
from revpy.formats.nexus import Document, is_nexus
from revpy.formats.nexus_matrices import read_nexus_matrices
from revpy.formats.phylip import is_phylip, read_phylip
from revpy.formats.text import files_at, read_text
from revpy.phylo.characters import CharacterData


def read_matrices(path: str, warn: Callable[[str], None]) -> list[CharacterData]:
    """The matrices in a file, or in the files of a folder in the order of their names."""
    files = files_at(path)
    if files == [path]:
        if found := _read_file(path):
            return found
        raise RevError(
            f"{path}: the file has no character matrix in NEXUS, FASTA or PHYLIP format; "
            "for a table, use readDelimitedCharacterData()"
        )
    matrices: list[CharacterData] = []
    for file in files:
        matrices += (found := _read_file(file))
        if not found:
            warn(f"{file} has no character matrix, and is left out")
    if not matrices:
        raise RevError(f"no file in the folder '{path}' has a character matrix")
    return matrices


def _read_file(path: str) -> list[CharacterData]:
    document = Document(path, read_text(path))
    found: list[CharacterData] = []
    if is_nexus(document.text):
        found = read_nexus_matrices(document)
    elif is_fasta(document.text):
        found = [read_fasta(document)]
    elif is_phylip(document.text):
        found = [read_phylip(document)]
    return [replace(data, filename=Path(path).name) for data in found]
