"""Methods that search a vector or change it in place."""

import itertools
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import depth, is_extension, length
from revpy.builtins.registry import declare, function, mutator
from revpy.errors import RevError
from revpy.graph.nodes import Collection, Node
from revpy.graph.types import REAL, join_all, scalar_type
from revpy.language.variables import Place, expand, snapshot


def size(node: Node) -> int:
    return len(node.elements) if isinstance(node, Collection) else length(node.value)


declare(
    "Any[]<node>.size() -> Natural",
    size,
    doc="The number of elements.\n> x <- [2, 3, 1]\n> x.size()",
    traced=size,
    pure=False,
)


def _same(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else a == b)


@function("Any[].contains(x: Any) -> Bool")
def contains(source: list[Any], x: Any) -> bool:
    """Whether x is one of the elements.

    > x <- ["Homo", "Pan"]
    > x.contains("Pan")
    """
    return any(_same(item, x) for item in source)


@function("Any[].find(x: Any) -> Natural")
def position_of(source: list[Any], x: Any) -> int:
    """The index of the first element that equals x. It is an error if there is none.

    > x <- ["Homo", "Pan"]
    > x.find("Pan")
    """
    for index, item in enumerate(source, 1):
        if _same(item, x):
            return index
    raise RevError("find() met no such element; ask contains() first")


def append_in_place(node: Node, x: Node) -> None:
    if not node.name:
        raise RevError("append() changes a variable; to get a longer vector, call append(v, x)")
    if node.type.element and scalar_type(node.type) is not scalar_type(x.type) and size(node):
        common = join_all([scalar_type(node.type), scalar_type(x.type)])
        if common.parent is None and not node.type.abstract:
            raise RevError(f"a {x.type} cannot be appended to {node.describe()}, which is a {node.type}")
    extends = is_extension(node.type, x.type)
    for added in [Node(value, x.type.element or REAL) for value in x.value] if extends else [snapshot(x)]:
        Place(expand(node), size(node)).store(added, node.frozen)


declare(
    "Any[]<node>.append(x: Any<node>) -> NULL",
    append_in_place,
    doc="Add x, or the elements of x, at the end.\n> moves.append(mvScale(rate))",
    pure=False,
    mutates=True,
)


def _order(item: Any) -> tuple[bool, Any]:
    return (False, item) if isinstance(item, int | float) else (True, str(item))


@mutator("Any[].sort()")
def sort_in_place(source: list[Any]) -> list[Any]:
    """Put the elements in order.

    > x <- [2, 3, 1]
    > x.sort()
    """
    return sorted(source, key=_order)


@mutator("Any[].unique()")
def drop_repeats(source: list[Any]) -> list[Any]:
    """Put the elements in order, and drop repeats.

    > x <- [2, 1, 2]
    > x.unique()
    """
    return [next(repeats) for _, repeats in itertools.groupby(sort_in_place(source), _order)]


@mutator("Any[].erase(x: Any)")
def erase(source: list[Any], x: Any) -> list[Any]:
    """Drop the first element that equals x, or that equals each element of x.

    > x <- ["Homo", "Pan"]
    > x.erase("Pan")
    """
    kept = list(source)
    for unwanted in x if depth(x) >= depth(source) else [x]:
        if (place := next((i for i, item in enumerate(kept) if _same(item, unwanted)), None)) is not None:
            del kept[place]
    return kept
