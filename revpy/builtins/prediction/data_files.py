"""The folders of simulated data sets, each with a file for every clamped variable. The names are RevBayes'."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from revpy.builtins.characters.files import has_notation
from revpy.builtins.prediction.values import value_from
from revpy.builtins.sse.values import TreeWithStates
from revpy.errors import RevError
from revpy.formats.matrices import read_matrices
from revpy.formats.matrix_cells import Notation
from revpy.formats.newick import newick
from revpy.formats.nexus_matrices import nexus_text
from revpy.formats.tables import as_cell, read_table
from revpy.formats.text import read_text
from revpy.graph.nodes import Stochastic
from revpy.language.display import printed
from revpy.phylo.alphabets import Alphabet, natural_numbers
from revpy.phylo.characters import CharacterData, DiscreteData
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_end_noted

_PREFIX = "posterior_predictive_sim_"


def data_folder(directory: Path, number: int) -> Path:
    return directory / f"{_PREFIX}{number}"


def data_folders(directory: Path) -> dict[int, Path]:
    """Those that exist, by rising number."""
    names = (path.name.removeprefix(_PREFIX) for path in directory.glob(f"{_PREFIX}*") if path.is_dir())
    return {number: data_folder(directory, number) for number in sorted(map(int, filter(str.isdecimal, names)))}


def suffix_of(value: Any) -> str:
    if isinstance(value, CharacterData):
        return ".nex" if has_notation(value, lists_states=True) else ".tsv"
    return ".newick" if isinstance(value, Tree) else ".txt" if isinstance(value, int | float | str) else ".out"


def texts_of(value: Any) -> dict[str, str]:
    """What to write, by suffix. Numbers keep all their digits."""
    suffix = suffix_of(value)
    if isinstance(value, CharacterData):
        return {suffix: nexus_text(value) if suffix == ".nex" else _table_text(value)}
    if isinstance(value, Tree):
        states = value.tip_states if isinstance(value, TreeWithStates) else None
        text = newick(with_end_noted(value, repr), length_text=repr)
        return {suffix: text + "\n"} | ({".tsv": _table_text(states)} if states else {})
    return {suffix: _exact_text(value) + "\n"}


def _exact_text(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{','.join(map(_exact_text, value))}]"
    return repr(float(value)) if isinstance(value, float) else printed(value)


def _table_text(data: CharacterData) -> str:
    rows = ([name, *data.texts(row)] for name, row in zip(data.names, data.included_cells()))
    return "".join("\t".join([as_cell(cell, "\t") for cell in row]) + "\n" for row in rows)


def read_value(folder: Path, node: Stochastic) -> Any:
    """The simulated data that take the place of a clamped variable's."""
    observed = node.value
    path = folder / f"{node.name}{suffix_of(observed)}"
    if isinstance(observed, DiscreteData) and path.suffix == ".tsv":
        return _read_states(path, observed.alphabet)
    if isinstance(observed, CharacterData):
        return read_matrices(str(path), print)[0]
    text = read_text(path)
    try:
        value = value_from(observed, text, node.type)
    except RevError as error:
        raise RevError(f"{path}: {error.message}") from None
    if isinstance(observed, TreeWithStates) and observed.tip_states:
        states = _read_states(path.with_suffix(".tsv"), natural_numbers(len(observed.tip_states.alphabet.states)))
        return TreeWithStates.of(value, states)
    return value


def _read_states(path: Path, alphabet: Alphabet) -> DiscreteData:
    table, notation, rows = read_table(str(path), "\t"), Notation(alphabet, respects_case=True), []
    for row in table.rectangular().rows:
        cells = row.cells[1:]
        if len(cells) == 1 and notation.code(cells[0]) is None and alphabet.has_letters:
            cells = re.findall(r"\(.*?\)|\S", cells[0])  # RevBayes puts nothing between the characters
        rows.append([notation.code(cell) for cell in cells])
        if None in rows[-1]:
            raise table.error(f"this row has {notation.complaint(cells[rows[-1].index(None)])}", row)
        if len(cells) != len(rows[0]):
            raise table.error(f"this row has {len(cells)} characters, not {len(rows[0])}", row)
    data = DiscreteData.from_codes([row.cells[0] for row in table.rows], np.array(rows), notation.alphabet)
    return replace(data, filename=path.name)
