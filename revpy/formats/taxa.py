"""Tables of taxa with their species and ages."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from revpy.errors import RevError, did_you_mean
from revpy.formats.tables import Row, Table, is_dashes, looks_like_number, read_table
from revpy.phylo.taxon import Taxon, name_key

_COLUMNS = {name: name for name in ("taxon", "species", "age", "status", "count")}
_COLUMNS |= {name: bound for bound in ("min", "max") for name in (bound, f"{bound}_age", f"{bound}age")}
_STATUSES = {"extinct": True, "fossil": True, "extant": False, "living": False}
_SUMMARY_ROWS = ("total", "sum", "mean", "average", "median")
_MOST_SUMMARY_ROWS = 6
_UNIT = re.compile(r"_?[(\[](ma|mya|myr)[)\]]$|_(ma|mya|myr)$")
_AGE_HEADER = re.compile(r"(?<![a-z])(age|min|max)")
_AGE_IF_NUMBERS = re.compile(
    r"date|time|year|height|oldest|youngest|appear|(fossil|tip|mid|mean)age|(?<![a-z])(fad|lad|fa|la|ma|mya|myr|ka|bp)\b"
)


def check_names(path: str, names: Sequence[str], line_of: Callable[[int], int]) -> None:
    """Every row needs a name of its own. `line_of` gives the line of a row."""
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        if not name:
            raise RevError(f"{path}, line {line_of(index)}: the name of the taxon is missing")
        if (first := seen.setdefault(name_key(name), index)) != index:
            raise RevError(f"{path}, lines {line_of(first)} and {line_of(index)}: two taxa are called {name}")


def table_names(table: Table, column: int = 0, may_repeat: bool = False) -> list[str]:
    """The names of the taxa in a column."""
    names = [row.cells[column] for row in table.rows]
    for index, name in enumerate(names):
        if is_dashes(name) or (index >= len(names) - _MOST_SUMMARY_ROWS and name.lower().rstrip(":") in _SUMMARY_ROWS):
            raise table.error(f"'{name}' is not a taxon; delete this row", table.rows[index])
    places = [names.index("")] if "" in names else [] if may_repeat else list(range(len(names)))
    check_names(table.path, [names[place] for place in places], lambda index: table.rows[places[index]].line)
    return names


def read_taxa(path: str, separator: str, warn: Callable[[str], None]) -> list[Taxon]:
    """Sorted by name."""
    table = read_table(path, separator).with_header(lambda row: "taxon" in map(str.lower, row.cells))
    columns = _find_columns(table, table.head, warn)
    table = table.under_header("taxa")
    names = table_names(table, columns["taxon"], may_repeat=bool(columns.keys() & {"age", "min"}))
    rows_of: dict[str, list[Row]] = defaultdict(list)
    for name, row in zip(names, table.rows):
        rows_of[name_key(name)].append(row)
    return sorted((_merged(table, rows, columns) for rows in rows_of.values()), key=lambda taxon: taxon.name)


def _find_columns(table: Table, header: Row, warn: Callable[[str], None]) -> dict[str, int]:
    columns: dict[str, int] = {}
    unknown = []
    for index, name in enumerate(header.cells):
        meaning = _COLUMNS.get(_UNIT.sub("", re.sub(r"[\s._-]+", "_", name.lower())))
        if meaning is None:
            unknown += [(index, name)] if name else []
        elif columns.setdefault(meaning, index) != index:
            raise table.error(f"'{header.cells[columns[meaning]]}' and '{name}' name the same column", header)
    listed = ", ".join(f"'{name}'" for name in header.cells)
    if "taxon" not in columns:
        raise table.error(f"the header needs a column 'taxon', but has {listed}", header)
    if ("min" in columns) != ("max" in columns):
        raise table.error(f"the header needs both 'min_age' and 'max_age' or neither, but has {listed}", header)
    for index, name in unknown:
        # Ignoring a misspelt age would turn fossils into living taxa.
        if not columns.keys() & {"age", "min"} and _may_hold_ages(table, index, name):
            raise table.error(f"the column '{name}' must be called age, min_age or max_age if it holds ages", header)
        warn(f"{table.path}, line {header.line}: the column '{name}' is ignored{did_you_mean(name, _COLUMNS)}")
    return columns


def _may_hold_ages(table: Table, column: int, name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    has_numbers = any(looks_like_number(cell) for row in table.rows for cell in row.cells[column : column + 1])
    return bool(_AGE_HEADER.search(words) or (has_numbers and _AGE_IF_NUMBERS.search(words)))


def _taxon(table: Table, row: Row, columns: dict[str, int]) -> Taxon:
    name = row.cells[columns["taxon"]]
    ages = {key: table.number(row, columns[key], False) for key in ("age", "min", "max") if key in columns}
    age = ages.get("age", ages.get("min", 0.0))
    youngest, oldest = ages.get("min", age), ages.get("max", age)
    if youngest < 0 or math.isinf(age):
        raise table.error(f"the age of {name} must be finite and at least 0, not {min(youngest, age):g}", row)
    if youngest > oldest:
        raise table.error(f"the minimum age of {name}, {youngest:g}, is above its maximum age, {oldest:g}", row)
    if not youngest <= age <= oldest:
        raise table.error(f"the age of {name}, {age:g}, is not between {youngest:g} and {oldest:g}", row)
    species = row.cells[columns["species"]] if "species" in columns else ""
    extinct = _is_extinct(table, row, columns["status"]) if "status" in columns else None
    return Taxon(name, species, age, youngest, oldest, extinct)


def _is_extinct(table: Table, row: Row, column: int) -> bool:
    if (status := row.cells[column].lower()) not in _STATUSES:
        raise table.error(f"the status must be extinct or extant, not '{row.cells[column]}'", row)
    return _STATUSES[status]


def _count(table: Table, row: Row, columns: dict[str, int]) -> int:
    count = table.number(row, columns["count"], False) if "count" in columns else 1.0
    if count < 1 or not count.is_integer():
        raise table.error(f"the count of occurrences must be a whole number above 0, not {count:g}", row)
    return int(count)


def _merged(table: Table, rows: Sequence[Row], columns: dict[str, int]) -> Taxon:
    """Each row of a taxon is a fossil occurrence of it."""
    found = [_taxon(table, row, columns) for row in rows]
    first = found[0]
    for row, other in zip(rows, found):
        if (name_key(other.species), other.extinct) != (name_key(first.species), first.extinct):
            raise table.error(f"{first.name} has another species or status than on line {rows[0].line}", row)
    occurrences = tuple((one.min_age, one.max_age, _count(table, row, columns)) for row, one in zip(rows, found))
    if sum(count for *_, count in occurrences) == 1:
        return first
    return replace(
        first,
        age=min(one.age for one in found),
        min_age=min(one.min_age for one in found),
        max_age=max(one.max_age for one in found),
        occurrences=occurrences,
    )
