"""Tables of taxa with their species and ages."""

import math
import re
from collections.abc import Callable, Sequence

from revpy.errors import RevError, did_you_mean
from revpy.formats.tables import Row, Table, read_table
from revpy.phylo.taxon import Taxon, name_key

_COLUMNS = {"taxon": "taxon", "species": "species", "age": "age"}
_COLUMNS |= {name: bound for bound in ("min", "max") for name in (bound, f"{bound}_age", f"{bound}age")}


def check_names(path: str, names: Sequence[str], line_of: Callable[[int], int]) -> None:
    """Every row needs a name of its own. `line_of` gives the line of a row."""
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        if not name:
            raise RevError(f"{path}, line {line_of(index)}: the name of the taxon is missing")
        if (first := seen.setdefault(name_key(name), index)) != index:
            raise RevError(f"{path}, lines {line_of(first)} and {line_of(index)}: two taxa are called {name}")


def read_taxa(path: str, separator: str, warn: Callable[[str], None]) -> list[Taxon]:
    """Sorted by name."""
    table = read_table(path, separator).with_header()
    columns = _find_columns(table, table.head, warn)
    table = table.under_header("taxa")
    rows = table.rows
    check_names(path, [row.cells[columns["taxon"]] for row in rows], lambda index: rows[index].line)
    return sorted((_taxon(table, row, columns) for row in rows), key=lambda taxon: taxon.name)


def _find_columns(table: Table, header: Row, warn: Callable[[str], None]) -> dict[str, int]:
    columns: dict[str, int] = {}
    unknown = []
    for index, name in enumerate(header.cells):
        meaning = _COLUMNS.get(re.sub(r"[\s._-]+", "_", name.lower()))
        if meaning is None:
            unknown += [name] if name else []
        elif columns.setdefault(meaning, index) != index:
            raise table.error(f"'{header.cells[columns[meaning]]}' and '{name}' name the same column", header)
    listed = ", ".join(f"'{name}'" for name in header.cells)
    if "taxon" not in columns:
        raise table.error(f"the header needs a column 'taxon', but has {listed}", header)
    if ("min" in columns) != ("max" in columns):
        raise table.error(f"the header needs both 'min_age' and 'max_age' or neither, but has {listed}", header)
    for name in unknown:
        # Ignoring a misspelt age would turn fossils into living taxa.
        if not columns.keys() & {"age", "min"} and re.search(r"(?<![a-z])(age|min|max)", name.lower()):
            raise table.error(f"the column '{name}' must be called age, min_age or max_age if it holds ages", header)
        warn(f"{table.path}, line {header.line}: the column '{name}' is ignored{did_you_mean(name, _COLUMNS)}")
    return columns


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
    return Taxon(name, row.cells[columns["species"]] if "species" in columns else "", age, youngest, oldest)
