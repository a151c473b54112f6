"""Character data in a table: a row for each taxon, with its name first."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from revpy.errors import RevError
from revpy.formats.matrix_cells import Notation, digit_alphabet
from revpy.formats.tables import NAME_COLUMN, Row, Table, is_missing, looks_like_number, parse_number, read_table
from revpy.formats.taxa import table_names
from revpy.phylo.alphabets import DNA, PROTEIN, RNA, Alphabet, natural_numbers, standard
from revpy.phylo.characters import CharacterData, ContinuousData, DiscreteData

MAX_STATES = 100_000
_MOLECULES = {alphabet.name: alphabet for alphabet in (DNA, RNA, PROTEIN)}
_MEANT_AS_VALUE = re.compile(r"[<>~+-]?\.?\d|#\w.*[!?]$")  # also a spreadsheet's #DIV/0!


def read_character_table(
    path: str, kind: str, labels: str, separator: str, has_header: bool | None, warn: Callable[[str], None]
) -> CharacterData:
    """If `has_header` is None there is one, unless the first row is plainly a taxon."""
    whole = read_table(path, separator)
    table = whole.without_titles() if has_header is False else whole.with_header(_is_header)
    if table.header and _is_taxon_row(table, table.header, kind, labels):
        if _is_numbering(table.header):
            if not has_header:
                raise table.error("this row may be a taxon or number the columns; set 'header'", table.header)
        elif has_header:
            warn(f"{path}, line {table.header.line}: this row looks like a taxon, but header=TRUE leaves it out")
        else:
            table = replace(table, rows=[table.header, *table.rows], header=None)
    elif table.header and has_header is None:
        _refuse_faulty_taxon_row(table, table.header, kind, labels)
    table = _with_names_first(table.rectangular())
    if table.width < 2:
        raise table.error("there must be a row for each taxon, with its name and then its characters", whole.rows[-1])
    names = table_names(table)
    table = _without_remarks(table, kind, labels, warn)
    data = (
        continuous_columns(table) if kind == "Continuous" else _discrete(table, names, _alphabet(table, kind, labels))
    )
    return replace(data, filename=Path(path).name)


def _names_taxa(row: Row) -> bool:
    return any(map(NAME_COLUMN.fullmatch, row.cells)) and row.extent > 1


def _is_header(row: Row) -> bool:
    return _names_taxa(row) and all(
        len(cell) and not (is_missing(cell) or looks_like_number(cell)) for cell in row.cells
    )


def _is_numbering(row: Row) -> bool:
    return len(row.cells) > 3 and row.cells[1:] == [str(number) for number in range(1, len(row.cells))]


def _strays(table: Table, row: Row, kind: str, labels: str) -> list[str] | None:
    """The cells of a first row that are not data, or None if it is plainly a header."""
    name, *cells = row.cells
    if not cells or not name or _names_taxa(row):
        return None
    notation = (
        None if kind == "Continuous" else Notation(_alphabet(replace(table, rows=[row, *table.rows]), kind, labels))
    )
    return [cell for cell in cells if not _is_value(notation, cell)]


def _is_taxon_row(table: Table, row: Row, kind: str, labels: str) -> bool:
    return _strays(table, row, kind, labels) == []


def _refuse_faulty_taxon_row(table: Table, row: Row, kind: str, labels: str) -> None:
    """One bad cell must not turn the first taxon into a header."""
    cells = [cell for cell in row.cells[1:] if cell]
    strays = _strays(table, row, kind, labels)
    if strays and (2 * len(strays) < len(cells) or any(map(_MEANT_AS_VALUE.match, cells))):
        advice = "correct it, see 'type' and 'stateLabels', or set header=TRUE if the row names the columns"
        raise table.error(f"{row.cells[0]} has '{strays[0]}', which is not a value of these {kind} data; {advice}", row)


def name_column(table: Table) -> int:
    """The first, unless it holds numbers or repeats itself and a later one is plainly the names."""
    headers, first = table.head.cells[: table.width], [row.cells[0] for row in table.rows]
    if "taxon" in (lowered := [header.lower() for header in headers]):
        return lowered.index("taxon")
    if len(set(first)) == len(first) and any(table.as_number(cell) is None and not is_missing(cell) for cell in first):
        return 0
    if named := [column for column in range(1, len(headers)) if NAME_COLUMN.fullmatch(headers[column])]:
        return named[0]
    # R and pandas put row numbers in a first column without a name.
    if headers[0] or len(headers) < 3 or not all(map(str.isdecimal, first)):
        return 0
    return int(all(table.as_number(row.cells[1]) is None and len(row.cells[1]) > 1 for row in table.rows))


def _with_names_first(table: Table) -> Table:
    """And without the row numbers that may stand before them."""
    if not (table.header and table.rows and (names := name_column(table))):
        return table
    return _only(table, [names, *(i for i in range(table.width) if i != names and (i or table.head.cells[0]))])


def _only(table: Table, columns: Sequence[int]) -> Table:
    padded = Row(table.head.line, table.head.cells + [""] * table.width)
    header, *rows = (Row(row.line, [row.cells[column] for column in columns]) for row in [padded, *table.rows])
    return replace(table, rows=rows, header=header)


def _without_remarks(table: Table, kind: str, labels: str, warn: Callable[[str], None]) -> Table:
    """Columns of words after the last character. Dropping earlier ones would change the characters' numbers."""
    notation = None if kind == "Continuous" else Notation(_alphabet(table, kind, labels))

    def is_remark(column: int) -> bool:
        cells = {row.cells[column] for row in table.rows if not is_missing(row.cells[column])}
        is_wordy = any(re.search(r"[^\W\d]{3}", cell) for cell in cells)
        return is_wordy and not any(map(partial(_is_value, notation), cells))

    width = table.width
    while table.header and width > 1 and is_remark(width - 1):
        width -= 1
    if width in (1, table.width):
        return table
    for column in range(width, table.width):
        warn(f"{table.path}: {table.column_name(column)} holds words that are not {kind} data, and is left out")
    return _only(table, range(width))


def _is_value(notation: Notation | None, cell: str) -> bool:
    if notation:
        return _code(notation, cell) is not None
    return is_missing(cell) or looks_like_number(cell)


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
    cells = set(map(_as_whole, {cell for row in table.rows for cell in row.cells[1:]}))
    if kind == "Standard":
        states = _listed_states(labels)
        if len(set(states)) < len(states):
            raise RevError(f"stateLabels has a state twice: '{labels}'")
        return standard(states) if states else digit_alphabet(Counter("".join(cells)))
    if not labels:
        count = 1 + max((int(number) for cell in cells for number in re.findall(r"\b\d{1,5}\b", cell)), default=0)
    elif len(labels) > 1 and "0123456789".startswith(labels):  # the states themselves, not their number
        count = len(labels)
    else:
        count = int(labels) if labels.isdecimal() and len(labels) < 10 else 0
    if not 0 < count <= MAX_STATES:
        raise RevError(f"stateLabels must be the number of states, from 1 to {MAX_STATES:,}, not '{labels}'")
    return natural_numbers(count)


def _listed_states(labels: str) -> list[str]:
    """Separated by commas, else by spaces, else one letter each."""
    words = [word.strip() for word in labels.split("," if "," in labels else None) if word.strip()]
    return list(words[0]) if len(words) == 1 else words


def _as_whole(cell: str) -> str:
    """A column with a missing value is often saved as floats. But 001 is a run of characters, and not 1."""
    number = None if re.match(r"0\d", cell) else parse_number(cell)
    return f"{number:.0f}" if number is not None and number.is_integer() else cell


def _code(notation: Notation, cell: str) -> int | None:
    """A/B is one of two states; A+B and A&B are both."""
    if (code := notation.code(cell)) is not None:
        return code
    if is_missing(cell):
        return notation.alphabet.missing
    if (whole := _as_whole(cell)) != cell:
        return notation.code(whole)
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
