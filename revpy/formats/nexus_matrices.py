"""The DATA and CHARACTERS blocks of a NEXUS file."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from revpy.formats.matrix_cells import GROUP, Letters
from revpy.formats.matrix_rows import Layout, Line, MatrixRow, check_rows, filled_lines, split_first_word
from revpy.formats.nexus import (
    QUOTED,
    Block,
    Command,
    Document,
    linked_taxa,
    links_to,
    quoted,
    read_blocks,
    taxon_labels,
    title,
    unquoted,
)
from revpy.formats.nexus_matrix_format import MatrixFormat, character_numbers
from revpy.formats.tables import is_missing, parse_number
from revpy.phylo.characters import CharacterData, ContinuousData, DiscreteData
from revpy.phylo.taxon import name_key

_QUOTED = re.compile(QUOTED)
_WORD = re.compile(rf"{QUOTED}|(?:{GROUP}|\S)+")
_MATRIX_BLOCKS = ("data", "characters")


def read_nexus_matrices(document: Document) -> list[CharacterData]:
    """One matrix for each block, or for each part of a block of mixed types."""
    blocks = read_blocks(document)
    found: list[CharacterData] = []
    for index, block in enumerate(blocks):
        if block.name in _MATRIX_BLOCKS:
            found += _read_block(block, blocks[:index], blocks[index + 1 :])
    return found


def _read_block(block: Block, before: Sequence[Block], after: Sequence[Block]) -> Iterator[CharacterData]:
    matrix = block.find("matrix")
    if matrix is None:
        raise block.begin.error("this block has no MATRIX; is a ; missing from the command before it?")
    length = _dimension(block, "nchar")
    if length is None:
        raise block.begin.error("this block needs DIMENSIONS with NCHAR, the number of characters")
    taxa_block = linked_taxa(block, before)
    taxa = _dimension(block, "ntax") or (_dimension(taxa_block, "ntax") if taxa_block else None)
    declared, letters = MatrixFormat(block), Letters()
    split_name = _split_name if declared.has_labels else lambda text: ("", text)
    layout = Layout(split_name, str.split if declared.is_continuous else letters.split)
    if declared.has_labels and not declared.is_transposed:
        rows = _rows(matrix, layout, declared, taxa, length)
    else:
        labels = taxon_labels(block) or (taxon_labels(taxa_block) if taxa_block else [])
        rows = _rows_of_labels(matrix, layout, declared, labels, length)
    check_rows(matrix.document, rows, length, "NCHAR declares")
    if not rows or len(rows) != (taxa or len(rows)):
        raise matrix.error(f"the matrix has {len(rows)} taxa" + (f", but NTAX declares {taxa}" if taxa else ""))
    if taxa_block and block.name == "characters":
        rows = _in_order_of(taxon_labels(taxa_block), rows, matrix.document)
    excluded = _excluded_characters(block, after, length)
    for datatype, columns in declared.parts(length):
        data: CharacterData
        if declared.is_continuous:
            data = _continuous(matrix.document, rows, declared)
        else:
            notation = declared.notation(datatype, partial(letters.counts, rows, columns))
            data = letters.decode(matrix.document, rows, notation, columns)
        numbers = range(length) if isinstance(columns, slice) else columns
        yield data.with_characters([place for place, number in enumerate(numbers) if number in excluded], False)


def _dimension(block: Block, key: str) -> int | None:
    command = block.find("dimensions")
    if command is None or (text := command.options().get(key)) is None:
        return None
    if not (text.isdecimal() and len(text) < 19 and int(text)):
        raise command.error(f"{key.upper()} must be a whole number above 0 that a file can hold, not '{text[:30]}'")
    return int(text)


def _split_name(text: str) -> tuple[str, str]:
    name = _QUOTED.match(text)
    return (unquoted(name[0]), text[name.end() :]) if name else split_first_word(text)


def _rows(matrix: Command, layout: Layout, declared: MatrixFormat, count: int | None, length: int) -> list[MatrixRow]:
    lines = _lines(matrix, count)
    return _interleaved_rows(layout, lines, count) if declared.is_interleaved else layout.sequential_rows(lines, length)


def _rows_of_labels(
    matrix: Command, layout: Layout, declared: MatrixFormat, labels: list[str], length: int
) -> list[MatrixRow]:
    """A row for each taxon, from a matrix that does not name them."""
    if not labels:
        raise matrix.error("a matrix with TRANSPOSE or NOLABELS needs TAXLABELS to name its taxa")
    count, width = (length, len(labels)) if declared.is_transposed else (len(labels), length)
    written = _rows(matrix, layout, declared, count, width)
    if odd := next((row for row in written if row.count != width), None):
        raise matrix.error(f"this row has {odd.count} cells, not {width}", odd.offset)
    if len(written) != count:
        raise matrix.error(f"the matrix has {len(written)} rows, not {count}")
    if not declared.is_transposed:
        return [replace(row, name=label) for row, label in zip(written, labels)]
    rows = [MatrixRow(label, matrix.start) for label in labels]
    for character in written:
        for row, cell in zip(rows, (cell for _, cells in character.pieces for cell in cells)):
            row.add(character.offset, [cell])
    return rows


def _lines(matrix: Command, taxa: int | None) -> list[Line]:
    body = matrix.body()
    lines = list(filled_lines(body, matrix.start))
    if len(lines) == 1 and taxa != 1:  # line ends mean nothing in NEXUS, so a script may write none
        return [Line(matrix.start + word.start(), word[0]) for word in _WORD.finditer(body)]
    return lines


def _interleaved_rows(layout: Layout, lines: Sequence[Line], taxa: int | None) -> list[MatrixRow]:
    rows: list[MatrixRow] = []
    by_name: dict[str, MatrixRow] = {}
    is_one_page = len(lines) == taxa  # so a name that recurs is a mistake
    for row in map(layout.start_row, lines):
        earlier = by_name.setdefault(name_key(row.name), row)
        if earlier is row or is_one_page:
            rows.append(row)
        else:
            earlier.add(*row.pieces[0])
    return rows


def _in_order_of(labels: Sequence[str], rows: list[MatrixRow], document: Document) -> list[MatrixRow]:
    """A row may give its taxon by number, or in another letter case."""
    places = {str(place + 1): place for place in range(len(labels))}
    places |= {name_key(label).lower(): place for place, label in enumerate(labels)}
    places |= {name_key(label): place for place, label in enumerate(labels)}
    placed: dict[int, MatrixRow] = {}
    for row in rows if labels else []:
        place = places.get(name_key(row.name), places.get(name_key(row.name).lower()))
        if place is None or place in placed:
            problem = "is not in the TAXA block" if place is None else "has two rows"
            raise document.error(f"the taxon {row.name} {problem}", row.offset)
        row.name, placed[place] = labels[place], row
    return [placed[place] for place in sorted(placed)] or rows


def _continuous(document: Document, rows: Sequence[MatrixRow], declared: MatrixFormat) -> ContinuousData:
    values: list[list[float]] = []
    for row in rows:
        values.append([])
        for offset, words in row.pieces:
            for word in words:
                number = math.nan if is_missing(declared.meanings.get(word, word)) else parse_number(word)
                if number is None or math.isinf(number):
                    cell = f"character {len(values[-1]) + 1} of {row.name}"
                    raise document.error(f"{cell} is '{word}', which is not a finite number", offset)
                values[-1].append(number)
    return ContinuousData.from_values([row.name for row in rows], values)


def _excluded_characters(block: Block, after: Sequence[Block], length: int) -> set[int]:
    """Those of ELIMINATE, and of an EXSET that is marked with * as the one in force."""
    excluded: set[int] = set()
    if command := block.find("eliminate"):
        excluded.update(character_numbers(command, command.body(), length, {}))
    named: dict[str, str] = {}
    is_latest = True
    for other in after:
        is_latest = is_latest and other.name not in _MATRIX_BLOCKS
        linked = links_to(other, "characters", block)
        for command in other.commands if other.name in ("sets", "assumptions") else []:
            head, _, listed = command.body().rpartition("=")
            target = re.search(r"characters\s*=\s*([^)]*?)\s*\)", head, re.IGNORECASE)
            is_meant = name_key(target[1].strip("'")).lower() == title(block) if target else linked
            if is_meant or (is_meant is None and is_latest):
                if command.name == "charset":
                    named[head.strip(" \t\n*").lower()] = listed
                elif command.name == "exset" and head.lstrip().startswith("*"):
                    excluded.update(character_numbers(command, listed, length, named))
    return excluded


def nexus_text(data: CharacterData) -> str:
    """The included taxa and characters, as a DATA block."""
    symbols = ""
    if isinstance(data, DiscreteData) and data.kind == "Standard":
        symbols = f' symbols="{"".join(data.alphabet.states)}"'
    names = list(map(quoted, data.names))
    width = max(map(len, names))
    lines = [
        "#NEXUS\n\nBegin data;",
        f"Dimensions ntax={len(names)} nchar={len(data.included_characters)};",
        f"Format datatype={data.kind}{symbols} missing=? gap=-;",
        "Matrix",
        *(f"{name:{width}}  {data.row_text(row)}" for name, row in zip(names, data.included_cells())),
        ";\nEnd;\n",
    ]
    return "\n".join(lines)
