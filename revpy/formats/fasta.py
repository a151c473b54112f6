"""Aligned sequences in FASTA."""

from collections import Counter

from revpy.formats.matrix_cells import Letters, Notation, guess_alphabet
from revpy.formats.matrix_rows import MatrixRow, check_rows, filled_lines
from revpy.formats.nexus import Document
from revpy.phylo.characters import DiscreteData

_COMMENT = (";", "#")


def is_fasta(text: str) -> bool:
    return next((line.text[0] == ">" for line in filled_lines(text) if not line.text.startswith(_COMMENT)), False)


def read_fasta(document: Document) -> DiscreteData:
    """A name is the whole line after its >."""
    letters = Letters()
    rows: list[MatrixRow] = []
    for offset, text in filled_lines(document.text):
        if text.startswith(">"):
            rows.append(MatrixRow(text[1:].strip(), offset))
        elif not text.startswith(_COMMENT):
            rows[-1].add(offset, letters.split(text))
    if empty := next((row for row in rows if not row.count), None):
        raise document.error(f"{empty.name} has no sequence", empty.offset)
    length = Counter(row.count for row in rows).most_common(1)[0][0]
    check_rows(document, rows, length, "the sequences must be aligned, and others have")
    return letters.decode(document, rows, Notation(guess_alphabet(letters.counts(rows))))


def fasta_text(data: DiscreteData) -> str:
    return "".join(f">{name}\n{data.row_text(row)}\n" for name, row in zip(data.names, data.included_cells()))
