"""Aligned sequences in PHYLIP: sequential or interleaved, with names of any length or of ten letters."""

import re
from collections.abc import Iterator, Sequence

from revpy.formats.matrix_cells import Letters, Notation, guess_alphabet
from revpy.formats.matrix_rows import Layout, Line, MatrixRow, check_rows, filled_lines, split_first_word
from revpy.formats.nexus import Document
from revpy.phylo.characters import DiscreteData

_HEADER = re.compile(r"\s*+0*([1-9]\d{0,17})[ \t]+0*([1-9]\d{0,17})(?:[ \t]+[A-Za-z]+)*[ \t]*\n", re.ASCII)
_STRICT_NAME_LENGTH = 10


def is_phylip(text: str) -> bool:
    return bool(_HEADER.match(text))


def read_phylip(document: Document) -> DiscreteData:
    """The file does not say which layout it has, so it is the one that gives the sizes in the first line."""
    header = _HEADER.match(document.text)
    assert header
    taxa, length = int(header[1]), int(header[2])
    letters = Letters()
    best: list[MatrixRow] = []
    best_score = (-1, False)
    for rows in _readings(list(filled_lines(document.text))[1:], taxa, length, letters):
        if (score := (sum(row.count == length for row in rows), len(rows) == taxa)) > best_score:
            best, best_score = rows, score
        if score == (taxa, True):
            break
    check_rows(document, best, length, "the first line declares")
    if len(best) != taxa:
        raise document.error(f"this line declares {taxa} taxa, but the file has {len(best)}", header.start(1))
    return letters.decode(document, best, Notation(guess_alphabet(letters.counts(best)), match_symbol="."))


def phylip_text(data: DiscreteData) -> str:
    """Sequential, with whole names. PHYLIP has no quotes, so a space in a name becomes an underscore."""
    names = [re.sub(r"\s", "_", name) for name in data.names]
    width = max(_STRICT_NAME_LENGTH - 1, *map(len, names))
    rows = (f"{name:{width}} {data.row_text(row)}\n" for name, row in zip(names, data.included_cells()))
    return f"{len(names)} {len(data.included_characters)}\n" + "".join(rows)


def _readings(lines: Sequence[Line], taxa: int, length: int, letters: Letters) -> Iterator[list[MatrixRow]]:
    for split_name in (split_first_word, _split_strict_name):
        layout = Layout(split_name, letters.split)
        yield _interleaved_rows(layout, lines, taxa)
        yield layout.sequential_rows(lines, length)


def _split_strict_name(text: str) -> tuple[str, str]:
    return text[:_STRICT_NAME_LENGTH].strip(), text[_STRICT_NAME_LENGTH:]


def _interleaved_rows(layout: Layout, lines: Sequence[Line], taxa: int) -> list[MatrixRow]:
    """Only the first page needs names, but some programs repeat them."""
    rows = [layout.start_row(line) for line in lines[:taxa]]
    for index, (offset, text) in enumerate(lines[taxa:]):
        row = rows[index % taxa]
        name, rest = layout.split_name(text)
        row.add(offset, layout.split_cells(rest if name == row.name and rest.strip() else text))
    return rows
