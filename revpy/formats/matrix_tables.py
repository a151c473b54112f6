"""Character data in a table: a row for each taxon, with its name first."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from revpy.errors import RevError
from revpy.formats.matrix_cells import Notation, digit_alphabet
from revpy.formats.tables import Row, Table, is_missing, read_table
from revpy.formats.taxa import check_names
from revpy.phylo.alphabets import DNA, PROTEIN, RNA, Alphabet, natural_numbers, standard
from revpy.phylo.characters import CharacterData, ContinuousData, DiscreteData

MAX_STATES = 1_000_000
_MOLECULES = {alphabet.name: alphabet for alphabet in (DNA, RNA, PROTEIN)}
NAME_COLUMN = re.compile(r"(?:taxon|taxa|species|tip)(?:[ ._]?(?:name|label))?s?|name|label|id", re.IGNORECASE)


def read_character_table(
    path: str, kind: str, labels: str, separator: str, has_header: bool | None, warn: Callable[[str], None]
) -> CharacterData:
    """If `has_header` is None there is one, unless the first row is plainly a taxon."""
    whole = read_table(path, separator)
    table = whole.without_titles() if has_header is False else whole.with_header()
    if table.header and _is_taxon_row(table, table.header, kind, labels):
        if has_header:
            warn(f"{path}, line {table.header.line}: this row looks like a taxon, but header=TRUE leaves it out")
        else:
            table = replace(table, rows=[table.header, *table.rows], header=None)
    table = _without_row_numbers(table.rectangular())
    if table.width < 2:
        raise table.error("there must be a row for each taxon, with its name and then its characters", whole.rows[-1])
    names = [row.cells[0] for row in table.rows]
    check_names(path, names, lambda index: table.rows[index].line)
    data = (
        continuous_columns(table) if kind == "Continuous" else _discrete(table, names, _alphabet(table, kind, labels))
    )
    return replace(data, filename=Path(path).name)


def _is_taxon_row(table: Table, row: Row, kind: str, labels: str) -> bool:
    name, *cells = row.cells
    is_numbering = len(cells) > 2 and cells == [str(number + 1) for number in range(len(cells))]
    if not cells or is_numbering or not name or NAME_COLUMN.fullmatch(name):
        return False
    if kind == "Continuous":
        return all(is_missing(cell) or table.as_number(cell) is not None for cell in cells)
    notation = Notation(_alphabet(replace(table, rows=[row, *table.rows]), kind, labels))
    return all(_code(notation, cell) is not None for cell in cells)


def _without_row_numbers(table: Table) -> Table:
    """R and pandas put these in a first column without a name, ahead of the taxa."""
    if not table.header or table.header.cells[0] or table.width < 3:
        return table
    names_follow = all(table.as_number(row.cells[1]) is None and len(row.cells[1]) > 1 for row in table.rows)
    if not (names_follow and all(row.cells[0].isdecimal() for row in table.rows)):
        return table
    header, *rows = (Row(row.line, row.cells[1:]) for row in [table.header, *table.rows])
    return replace(table, rows=rows, header=header)


def continuous_columns(table: Table) -> ContinuousData:
    """The columns after the first, which has the names."""
    values = [[table.number(row, column) for column in range(1, table.width)] for row in table.rows]
    for row, numbers in zip(table.rows, values):
        if any(map(math.isinf, numbers)):
            raise table.error(f"{row.cells[0]} has a value that is infinite", row)
    return ContinuousData.from_values([row.cells[0] for row in table.rows], values)


def _alphabet(table: Table, kind: str, labels: str) -> Alphabet:
    """Without labels, the states run from 0 to the highest in the table."""
    if kind in _MOLECULES:
        return _MOLECULES[kind]
    cells = {cell for row in table.rows for cell in row.cells[1:]}
    if kind == "Standard":
        states = re.findall(r"[^\s,]+", labels) if re.search(r"\S[\s,]+\S", labels) else labels.strip()
        if len(set(states)) < len(states):
            raise RevError(f"stateLabels has a state twice: '{labels}'")
        return standard(states) if states else digit_alphabet(Counter("".join(cells)))
    if not labels:
        count = 1 + max((int(number) for cell in cells for number in re.findall(r"\d{1,9}", cell)), default=0)
    elif len(labels) > 1 and "0123456789".startswith(labels):  # the states themselves, not their number
        count = len(labels)
    else:
        count = int(labels) if labels.isdecimal() else 0
    if not 0 < count <= MAX_STATES:
        raise RevError(f"stateLabels must be the number of states, from 1 to {MAX_STATES:,}, not '{labels or count}'")
    return natural_numbers(count)


def _code(notation: Notation, cell: str) -> int | None:
    """A/B is one of two states; A+B and A&B are both."""
    if (code := notation.code(cell)) is not None:
        return code
    if is_missing(cell):
        return notation.alphabet.missing
    if whole := re.fullmatch(r"(\d+)\.0+", cell):  # a column with a missing value is often saved as floats
        return notation.code(whole[1])
    return notation.code_of_set(re.split(r"\s*[/+&]\s*", cell), polymorphic="/" not in cell)


def _discrete(table: Table, names: list[str], alphabet: Alphabet) -> CharacterData:
    notation = Notation(alphabet)
    codes: dict[str, int] = {}
    for row in table.rows:
        for column, cell in enumerate(row.cells[1:], 1):
            if cell not in codes:
                if (code := _code(notation, cell)) is None:
                    place = f"{table.column_name(column)} of {row.cells[0]}"
                    raise table.error(f"{place} is {notation.complaint(cell)}; see 'type' and 'stateLabels'", row)
                codes[cell] = code
    return DiscreteData.from_codes(
        names, [[codes[cell] for cell in row.cells[1:]] for row in table.rows], notation.alphabet
    )
