"""Whether data suit the matrices of ranges in a process. States are mere numbers, so nothing else would notice."""

from collections.abc import Iterator
from typing import Any

from revpy.errors import RevError, listing
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov.epochs import Epochs, RangeMatrix


def _matrices(q: Any) -> list[Any]:
    if isinstance(q, Epochs):
        return q.matrices
    return [matrix for part in q for matrix in _matrices(part)] if isinstance(q, list) else [q]


def check_areas(q: Any, data: DiscreteData) -> None:
    if not (ranges := data.alphabet.descriptions):
        return
    for areas in {matrix.areas for matrix in _matrices(q) if isinstance(matrix, RangeMatrix)}:
        if len(ranges[0]) != areas:
            raise RevError(f"'Q' has {areas} areas, but the ranges of the data have {len(ranges[0])}")
        if "1" in ranges[0]:
            raise RevError('the ranges of \'Q\' start with the empty one, so format the data as "DEC", not "GeoSSE"')


def empty_ranges(q: Any, data: DiscreteData, tips: tuple[str, ...]) -> Iterator[str]:
    """A warning, if tips are in a range that no branch can end in."""
    if all(isinstance(matrix, RangeMatrix) and matrix.conditioned for matrix in _matrices(q)):
        empty = (name for name in tips if (data.cells[data.row_of(name), data.included_characters] == 0).any())
        if named := listing(empty):
            yield (
                f'no range becomes empty under nullRange="CondSurv", but that of {named} is; '
                'code an unknown range as ?, or use nullRange="Include"'
            )
