"""Reading tables of values, matrices and taxa."""

import math
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.formats.tables import (
    NAME_COLUMN,
    Row,
    Table,
    is_dashes,
    is_grouped,
    is_missing,
    looks_like_number,
    read_table,
)
from revpy.formats.taxa import read_taxa
from revpy.graph.nodes import Node
from revpy.graph.types import caster, type_of
from revpy.language.interpreter import Interpreter
from revpy.phylo.taxon import Taxon

SEPARATOR = 'separator/delimiter: String = ""'
Cell = int | float | str


def _value(table: Table, text: str) -> Cell:
    if re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        return int(text)
    number = table.as_number(text)
    return text if number is None else number


def _values(table: Table) -> list[list[Cell]]:
    """NA and its kin are NaN, except in a column of text."""
    rows = [[_value(table, text) for text in row.cells] for row in table.rows]
    for row, values in zip(table.rows, rows):
        for column, value in enumerate(values):
            if isinstance(value, str) and is_grouped(value):
                table.number(row, column)  # says why it is refused
    words = [(row, column, cell) for row in rows for column, cell in enumerate(row) if isinstance(cell, str)]
    text_columns = {column for _, column, word in words if not is_missing(word)}
    for values, column, _ in words:
        if column not in text_columns:
            values[column] = math.nan
    return rows


def _uniform(vector: list[Cell] | list[list[Cell]]) -> Node:
    """In a vector of numbers, whole ones take the type of the rest."""
    type_ = type_of(vector)
    cast = caster(type_)
    return Node(cast(vector) if cast else vector, type_)


@procedure(
    "readDelimitedDataFile|readDataDelimitedFile|readTable"
    f"(file: String, header/headers: Bool = FALSE, {SEPARATOR}, rownames: Bool = FALSE) -> Any"
)
def read_values(_: Interpreter, file: str, header: bool, separator: str, row_names: bool) -> Node:
    """A vector of rows, each a vector of numbers and strings. `header` and `rownames` skip the first row and column.

    > write("epoch,start\\nMiocene,23\\nPliocene,5.3\\n", filename="example/epochs.csv")
    > readDelimitedDataFile("example/epochs.csv", header=TRUE)[2][2]
    """
    table = read_table(file, separator)
    table = table.with_header() if header else table.without_titles()
    if not table.rows:
        raise RevError(f"{file}: there are no rows below the header")
    if row_names:
        whole_first = table.rows[0]
        table = replace(table, rows=[Row(row.line, row.cells[1:]) for row in table.rows], header=None)
        if not any(row.cells for row in table.rows):
            raise table.error("with rownames=TRUE there must be cells after the name of a row", whole_first)
    return _uniform([_uniform(row).value for row in _values(table)])


@procedure(f"readMatrix(file: String, {SEPARATOR}) -> MatrixReal")
def read_matrix(_: Interpreter, file: str, separator: str) -> NDArray[np.float64]:
    """A table of numbers. A header and a first column of names are left out, and NA is NaN.

    > write("0 2\\n2 0\\n", filename="example/distances.txt")
    > readMatrix("example/distances.txt")
    """
    table = read_table(file, separator).without_titles()
    first = table.rows[0]
    is_words = not first.has_numbers and not all(map(is_missing, first.cells))
    if len(table.rows) > 1 and (is_words or _is_over_names(first, table.rows[1:])):
        table = table.with_header()
        if not table.rows:
            raise table.error("there are no numbers below this header", table.head)
        if all(map(is_dashes, filter(None, table.rows[0].cells))):
            raise table.error("this row has only dashes; delete it, or write NA for missing numbers", table.rows[0])
    table = table.rectangular()
    has_names = table.width > 1 and (_are_names(table.rows) or bool(table.header and not table.head.cells[0]))
    return np.array([[table.number(row, column) for column in range(has_names, table.width)] for row in table.rows])


def _is_over_names(first: Row, rows: list[Row]) -> bool:
    """Whether a row with numbers names the columns, to judge by its corner. R and pandas name rows by counting."""
    if _are_names(rows):
        return all(first.cells[1:]) and (not first.cells[0] or bool(NAME_COLUMN.fullmatch(first.cells[0])))
    labels = [row.cells[0] for row in rows]
    is_counted = any(labels == [str(start + place) for place in range(len(rows))] for start in (0, 1))
    has_corner = not first.cells[0] or first.cells == labels
    has_diagonal = any(cell for place, row in enumerate(rows, 1) for cell in row.cells[place : place + 1])
    return is_counted and has_corner and all(first.cells[1:]) and has_diagonal


def _are_names(rows: list[Row]) -> bool:
    return not any(looks_like_number(row.cells[0]) or is_missing(row.cells[0]) for row in rows)


@procedure(f"readTaxonData(filename/file: String, {SEPARATOR}) -> Taxon[]")
def read_taxon_data(interpreter: Interpreter, file: str, separator: str) -> list[Taxon]:
    """Taxa, sorted by name, from a table with the column taxon and any of species, age, min_age and max_age.

    A taxon with several rows, one for each fossil occurrence, spans all their ages. The column count repeats an
    occurrence, and status is extinct or extant.

    > write("taxon,min_age,max_age\\nUrsus,0,0\\nKolponomos,20,23\\n", filename="example/taxa.csv")
    > taxa <- readTaxonData("example/taxa.csv")
    """
    return read_taxa(file, separator, interpreter.warn)
