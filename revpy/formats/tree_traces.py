"""Reading the trees that a chain sampled."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from revpy.errors import RevError
from revpy.formats.nexus import Document
from revpy.formats.tree_files import TreeReader, TreeText, find_trees
from revpy.phylo.tree import Floats, Indices, Tree
from revpy.phylo.tree_trace import Catalogue, Field, Sample, TreeTrace, countable

_VALUE = re.compile(r"=(?<!&index=)([^,\]]*+)")


def read_tree_trace(document: Document, reader: TreeReader, separator: str, offset: int, thinning: int) -> TreeTrace:
    sources = find_trees(_without_cut_line(document, reader), separator)
    if offset >= len(sources):
        raise RevError(f"{document.name} has {len(sources)} trees, so an offset of {offset} leaves none")
    sources = sources[offset::thinning]

    def tree(index: int, keep_index: bool = False) -> Tree:
        return countable(reader.read(sources[index], keep_index))

    catalogue = Catalogue(tree(0))
    samples = list(_samples(sources, reader, catalogue))
    return TreeTrace(document.name, catalogue, samples, tree, indexed_tree=partial(tree, keep_index=True))


def _without_cut_line(document: Document, reader: TreeReader) -> Document:
    """A job that is stopped while it writes leaves part of a line."""
    text = document.text
    start = text.rfind("\n") + 1
    last = text[start:]
    if not last.strip() or ";" in last[last.rfind("(") + 1 :] or text.find(";", 0, start) < 0:
        return document
    reader.warn(document.error("the last line is incomplete, and is left out", start).message)
    return document._replace(text=text[:start])


def _samples(sources: list[TreeText], reader: TreeReader, catalogue: Catalogue) -> Iterator[Sample]:
    """The log of a fixed tree differs from row to row only in its annotations, so its tree is parsed only once."""
    frame: list[str] = []
    sample, places = None, None
    is_fixed = _parts(sources[0])[::2] == _parts(sources[-1])[::2] and not sources[0].translate
    for source in sources:
        parts = _parts(source) if is_fixed else []
        if not is_fixed or parts[::2] != frame:
            frame, places = parts[::2], None
        elif sample and (numbers := _numbers(parts[1::2])) is not None:
            places = _places(source, frame, reader) if places is None else places
            if places or len(frame) == 1:
                yield sample._replace(values={field: numbers[place] for field, place in places.items()})
                continue
        tree = countable(reader.read(source))
        try:
            sample = catalogue.add(tree)
        except RevError as error:
            raise source.document.error(error.message, source.start) from None
        yield sample


def _parts(source: TreeText) -> list[str]:
    """The values of annotations, in turn with the text around them."""
    return _VALUE.split(source.document.text[source.start : source.end])


def _numbers(texts: list[str]) -> Floats | None:
    """With NaN at the end, for the place -1."""
    try:
        return np.array([*map(float, texts), np.nan])
    except ValueError:
        return None


def _places(source: TreeText, frame: list[str], reader: TreeReader) -> dict[Field, Indices]:
    """Which value of the text belongs to each node, found by reading the tree with the values numbered.

    Empty if some = is not an annotation's, but part of a name or of a plain comment.
    """
    text = frame[0] + "".join(f"={place}{part}" for place, part in enumerate(frame[1:]))
    tree = countable(reader.read(source._replace(document=Document("", text), start=0, end=len(text))))
    values = Catalogue(tree).add(tree).values
    if sum(np.count_nonzero(column >= 0) for column in values.values()) != len(frame) - 1:
        return {}
    return {field: np.nan_to_num(column, nan=-1).astype(np.int64) for field, column in values.items()}
