"""One trait from a table whose header names its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from revpy.errors import RevError, did_you_mean, listing
from revpy.formats.matrix_tables import continuous_columns, name_column
from revpy.formats.tables import Row, Table, is_missing, looks_like_number, parse_number, read_table
from revpy.formats.taxa import table_names
from revpy.phylo.alphabets import standard
from revpy.phylo.characters import CharacterData, DiscreteData

_JOINER = re.compile(r"\s*[+&/]\s*")
_MEASUREMENT = re.compile(r"[<>~+-]?\d*[.,]\d+\s*[%°]?[^\W\d]*")  # with any unit
_NOT_A_LABEL = re.compile(r"#.*[!?]|\.|NULL")  # a failed formula, or another program's mark for a missing value


def read_trait(path: str, column: str, states: Sequence[str] | None, taxa: str, separator: str) -> CharacterData:
    """Numbers, unless `states` is given or the cells are labels. `taxa` is the header of the names, or empty."""
    table = read_table(path, separator).with_header(lambda row: _loosely(column) in map(_loosely, row.cells))
    table = table.under_header("taxa")
    index = _find_column(table, column)
    name_index = _find_column(table, taxa) if taxa else name_column(table)
    if name_index == index:
        raise table.error(f"{table.column_name(index)} is taken for the names; give their header as 'taxa'", table.head)
    header, *rows = (Row(row.line, [row.cells[name_index], row.cells[index]]) for row in [table.head, *table.rows])
    table = replace(table, header=header, rows=rows)
    names = table_names(table)
    data: CharacterData
    if states is None and _holds_measurements(table):
        data = continuous_columns(table)
    else:
        data = _labelled(table, names, _states_found(table) if states is None else _checked(states))
    if data.is_absent(data.cells).all():
        raise table.error(f"{table.column_name(1)} has no values", header)
    return replace(data, filename=Path(path).name)


def _loosely(header: str) -> str:
    """R turns the spaces of a header into dots."""
    return re.sub(r"[\s._]+", "_", header.casefold())


def _find_column(table: Table, name: str) -> int:
    headers = table.head.cells
    found = [index for index, header in enumerate(headers) if header == name]
    found = found or [index for index, header in enumerate(headers) if _loosely(header) == _loosely(name)]
    if len(found) > 1:
        raise table.error(f"columns {found[0] + 1} and {found[1] + 1} are both called '{name}'", table.head)
    if not found:
        known = listing((f"'{header}'" for header in headers if header), 20)
        raise table.error(f"there is no column '{name}' among {known}{did_you_mean(name, headers)}", table.head)
    return found[0]


def _holds_measurements(table: Table) -> bool:
    """If most cells are numbers, a stray word is a mistake and not a state. But 1+2 and 1/2 are states."""
    cells = [row.cells[1] for row in table.rows if not is_missing(row.cells[1])]
    words = [cell for cell in cells if table.as_number(cell) is None]
    parts = (part for cell in cells for part in _JOINER.split(cell))
    if words and all(map(str.isdecimal, parts)):
        return False
    return 2 * len(words) <= len(cells) or all(map(looks_like_number, words)) or any(map(_MEASUREMENT.fullmatch, cells))


def _parts(cell: str) -> list[str]:
    """The states that a cell joins. A state of two traits together, such as A+B|0, is one label."""
    return [cell] if "|" in cell else _JOINER.split(cell)


def _checked(states: Sequence[str]) -> Sequence[str]:
    if not states or len(set(states)) < len(states) or "" in states:
        raise RevError(f"'states' must list each state once, but is [{', '.join(states)}]")
    return states


def _states_found(table: Table) -> list[str]:
    """Sorted as R sorts the levels of a factor."""
    spellings: dict[str, tuple[str, int]] = {}
    for row in table.rows:
        if is_missing(cell := row.cells[1]):
            continue
        if _NOT_A_LABEL.fullmatch(cell):
            advice = "write NA if it is missing, or list the states in 'states'"
            raise table.error(f"{table.column_name(1)} of {row.cells[0]} is '{cell}'; {advice}", row)
        for label in _parts(cell):
            if label and not is_missing(label):
                first, line = spellings.setdefault(label.casefold(), (label, row.line))
                if first != label:
                    advice = "spell them alike, or list the states in 'states'"
                    raise table.error(f"'{label}' differs from '{first}' on line {line} only in case; {advice}", row)
    labels = [label for _, (label, _) in sorted(spellings.items())]
    return sorted(labels, key=int) if all(label.isdecimal() and len(label) < 19 for label in labels) else labels


def _labelled(table: Table, names: list[str], states: Sequence[str]) -> DiscreteData:
    alphabet = standard(states)
    places: dict[str | float | None, int] = {state.casefold(): place for place, state in enumerate(states)}
    places |= {number: place for place, state in enumerate(states) if (number := parse_number(state)) is not None}
    places |= {state: place for place, state in enumerate(states)}

    def place_of(label: str) -> int | None:
        return next((places[key] for key in (label, label.casefold(), table.as_number(label)) if key in places), None)

    codes: dict[str, int] = {}
    for row in table.rows:
        if (cell := row.cells[1]) in codes:
            continue
        if cell not in states and is_missing(cell):
            codes[cell] = alphabet.missing
            continue
        members = [place_of(label) for label in ([cell] if place_of(cell) is not None else _parts(cell))]
        what = f"{table.column_name(1)} of {row.cells[0]} is '{cell}'"
        if None in members:
            raise table.error(f"{what}, which is not made of the states {listing(states, 20)}; see 'states'", row)
        if len(members) > 1 and "/" in cell and re.search("[+&]", cell):
            raise table.error(f"{what}, but a cell can be a polymorphism (A+B) or an uncertainty (A/B), not both", row)
        alphabet, codes[cell] = alphabet.with_set((m for m in members if m is not None), polymorphic="/" not in cell)
    return DiscreteData.from_codes(names, [[codes[row.cells[1]]] for row in table.rows], alphabet)
