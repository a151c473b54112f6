"""Reading distances between taxa."""

import numpy as np

from revpy.builtins.registry import procedure
from revpy.builtins.tables.readers import SEPARATOR
from revpy.builtins.trees.tip_distances import DistanceMatrix
from revpy.errors import listing
from revpy.formats.tables import read_table
from revpy.formats.taxa import check_names
from revpy.language.interpreter import Interpreter
from revpy.phylo.taxon import name_key


@procedure(f"readDistanceMatrix(file: String, {SEPARATOR}) -> DistanceMatrix")
def read_distances(_: Interpreter, file: str, separator: str) -> DistanceMatrix:
    """A square table with a name first in each row, under a row of the same names or, as in PHYLIP, their number.

    > write("2\\nA 0 1.5\\nB 1.5 0\\n", filename="example/distances.txt")
    > readDistanceMatrix("example/distances.txt").getElement(1, 2)
    """
    table = read_table(file, separator).without_titles()
    head, *rows = table.rows
    if not rows:
        raise table.error("there are no distances below this line", head)
    names, above = [row.cells[0] for row in rows], head.cells[: head.extent]
    for row in rows:
        if row.extent != len(rows) + 1:
            raise table.error(f"this row has {row.extent - 1} distances, but there are {len(rows)} rows", row)
    check_names(file, names, lambda index: rows[index].line)
    keys, columns = list(map(name_key, names)), list(map(name_key, above[-len(names) :]))
    if above == [str(len(rows))]:
        columns = keys
    elif absent := listing(name for name, key in zip(names, keys) if key not in columns):
        raise table.error(f"this line must have the names of the rows, or their number, but lacks {absent}", head)
    places = {key: place for place, key in enumerate(columns, 1)}
    return DistanceMatrix(tuple(names), np.array([[table.number(row, places[key]) for key in keys] for row in rows]))
