"""The text of sampled states and histories, many samples at a time. Cell by cell, it would outlast the chain."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from revpy.formats.newick import simmap
from revpy.formats.numbers import LONGEST, POWERS, write_number
from revpy.formats.tables import as_cell
from revpy.kernels.memory import call_compiled
from revpy.kernels.types import Ints, Matrix, Shorts, Vector
from revpy.phylo.tree import Tree

_DIGITS = 6
_COLON, _COMMA = ord(":"), ord(",")
_IN_A_STAY = ":,{}.e+-0123456789"


def states_text(states: NDArray[np.float64], labels: Sequence[str], separator: str) -> list[str]:
    """A line for each sample of sample x column x site. The states are indices into `labels`, or NaN for "?"."""
    texts, (_, columns, sites) = [*labels, "?"], states.shape
    quote = '"' * any(separator in text for text in [*texts, "," * (sites > 1)])
    texts = [text.replace('"', '""') for text in texts] if quote else texts
    endings = ",", quote + separator + quote, quote + "\n"
    table = np.array([(text + ending).encode() for ending in endings for text in texts])  # padded with zeros
    ending_at = np.zeros((columns, sites))
    ending_at[:, -1], ending_at[-1, -1] = 1, 2
    codes = (np.fmin(states, len(labels)) + len(texts) * ending_at).astype(np.intp)
    lines = table.take(codes).tobytes().replace(b"\0", b"").decode().split("\n")[:-1]
    return [quote + line for line in lines] if quote else lines


def stay_rows(branches: Sequence[Sequence[tuple[int, float]]]) -> Matrix:
    return np.array([(*stay, node) for node, branch in enumerate(branches) for stay in branch], float)


class HistoryText:
    """A column for each node's {state,time:state,time}, and perhaps one for the whole tree in SIMMAP format."""

    def __init__(self, tree: Tree, separator: str, with_tree: bool, youngest_first: bool) -> None:
        quote, marks = '"' * (separator in _IN_A_STAY), [f"{{\0{node}\0}}" for node in range(tree.node_count)]
        cells = [quote + mark + quote for mark in marks]
        if with_tree:
            whole = simmap(tree, marks)
            cells.append(as_cell(whole, whole[0] if quote else separator))
        parts = separator.join(cells).split("\0")
        pieces = [piece.encode("utf-16-le") for piece in parts[::2]]
        self._letters = np.frombuffer(b"".join(pieces), np.uint16)
        self._ends, self._order = np.cumsum([len(piece) // 2 for piece in pieces]), np.array(parts[1::2], np.int64)
        self._nodes, self._youngest_first = tree.node_count, youngest_first
        self._unknown = separator.join("?" * len(cells))

    def lines(self, histories: Sequence[Matrix | None]) -> list[str]:
        """A history is rows of state, duration and node. Each node has some, and they are in order, oldest first."""
        drawn = [stays for stays in histories if stays is not None]
        stays, stops = np.concatenate([np.zeros((0, 3)), *drawn]), np.cumsum([0, *map(len, drawn)])
        out = np.empty(len(drawn) * self._letters.size + 4 * LONGEST * len(stays), np.uint16)
        layout = self._letters, self._ends, self._order, self._nodes, self._youngest_first
        call_compiled(_write_histories, (out, stops, stays, *layout, POWERS))
        texts = (str(out[start:stop].data, "utf-16-le") for start, stop in pairwise(stops))
        return [self._unknown if stays is None else next(texts) for stays in histories]


def _write_branch(out: Shorts, at: int, stays: Matrix, row: int, links: Ints, powers: Vector) -> int:
    """From a row, along the links. Stays in one state are joined."""
    while True:
        state, duration = stays[row, 0], 0.0
        while row >= 0 and stays[row, 0] == state:
            duration, row = duration + stays[row, 1], links[row]
        number, digits, mark = state, 0, _COMMA
        while True:
            end = write_number(out, at, number, digits, powers)
            if end < 0:  # halfway between two roundings, or out of range
                number = number * (1 + 1e-14) if 1e-280 < number < 1e280 else 0.0
                continue
            out[end], at = mark, end + 1
            if digits:
                break
            number, digits, mark = duration, _DIGITS, _COLON
        if row < 0:
            return at - 1


def _copy(out: Shorts, at: int, letters: Shorts, start: int, stop: int) -> int:
    for i in range(stop - start):
        out[np.uint64(at + i)] = letters[np.uint64(start + i)]
    return at + stop - start


def _write_histories(
    out: Shorts,
    stops: Ints,
    stays: Matrix,
    letters: Shorts,
    ends: Ints,
    order: Ints,
    nodes: int,
    youngest_first: bool,
    powers: Vector,
) -> None:
    """`stops` says where each history ends in `stays`, and is changed to say where it ends in `out`."""
    heads, links, at, first = np.empty(nodes, np.int64), np.empty(stays.shape[0], np.int64), 0, 0
    starts, written = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    for history in range(1, stops.size):
        for node in range(nodes):
            heads[node] = -1
        for place in range(first, stops[history]):
            row = place if youngest_first else first + stops[history] - 1 - place
            node = int(stays[row, 2])
            heads[node], links[row] = row, heads[node]
        at = _copy(out, at, letters, 0, ends[0])
        for place in range(order.size):
            node = order[place]
            if place < nodes:
                starts[node] = at
                written[node] = at = _write_branch(out, at, stays, heads[node], links, powers)
            else:
                at = _copy(out, at, out, starts[node], written[node])
            at = _copy(out, at, letters, ends[place], ends[place + 1])
        first, stops[history] = stops[history], at
