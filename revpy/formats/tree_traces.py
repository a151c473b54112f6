"""Reading the trees that a chain sampled."""

import re
from collections.abc import Iterator
from functools import partial

from revpy.errors import RevError
from revpy.formats.nexus import Document
from revpy.formats.tree_files import TreeReader, TreeText, find_trees
from revpy.formats.tree_scanner import MOST_TIPS, TreeScanner
from revpy.phylo.trace_statistics import RUN_COLUMN, taking_turns
from revpy.phylo.tree import Tree
from revpy.phylo.tree_trace import Catalogue, Sample, TreeTrace, countable

LETTERS_WORTH_SCANNING = 1_500_000  # fewer are read before compiled code could be loaded
_UNEVEN_TIPS = 1e-3  # of the tree's height; more than rounding does to a tree with a clock
_ROW_AND_RUN = re.compile(r'[ \t"]*\d+\W+(\d+)')


def read_tree_trace(document: Document, reader: TreeReader, separator: str, offset: int, thinning: int) -> TreeTrace:
    sources = find_trees(_without_cut_line(document, reader), separator)
    if offset >= len(sources):
        raise RevError(f"{document.name} has {len(sources)} trees, so an offset of {offset} leaves none")
    rows = taking_turns(_runs(document.text, sources), thinning, offset).tolist()
    sources = [sources[row]._replace(numbered=False) for row in rows]  # as the scanner numbers them
    if reader.clock and all(_is_unrooted(source, reader) for source in (sources[0], sources[-1])):
        reader.warn(f'the trees in {document.name} are unrooted, so they are read with treetype="non-clock"')
        reader = TreeReader(False, True, reader.warn)

    def tree(index: int, keep_index: bool = False) -> Tree:
        return countable(reader.read(sources[index], keep_index))

    catalogue = Catalogue(tree(0))
    samples = list(_samples(sources, reader, catalogue))
    return TreeTrace(document.name, catalogue, samples, tree, indexed_tree=partial(tree, keep_index=True))


def _is_unrooted(source: TreeText, reader: TreeReader) -> bool:
    """Counted as clades, the splits of such trees would lose support whenever the base lay inside them."""
    tree = reader.read(source)
    if source.declared_rooted or len(tree.children(tree.root)) != 3 or tree.node_count != 2 * tree.tip_count - 2:
        return False
    return tree.ages is not None and bool(tree.ages[: tree.tip_count].max() > _UNEVEN_TIPS * tree.ages[-1])


def _runs(text: str, sources: list[TreeText]) -> list[str]:
    """The run that each tree is from, which a combined log has in its second column."""
    if not re.search(rf"^\W*\w+\W+{RUN_COLUMN}\b", text[: sources[0].start], re.MULTILINE):
        return [""] * len(sources)
    starts = (_ROW_AND_RUN.match(text, text.rfind("\n", 0, source.start) + 1) for source in sources)
    return [start[1] if start else "" for start in starts]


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
    is_long = sum(source.end - source.start for source in sources) > LETTERS_WORTH_SCANNING
    scanner = TreeScanner(catalogue, sources) if is_long and catalogue.first.tip_count <= MOST_TIPS else None
    for source in sources:
        if scanner and (sample := scanner.sample(source)):
            yield sample
            continue
        tree = countable(reader.read(source))
        try:
            yield catalogue.add(tree)
        except RevError as error:
            raise source.document.error(error.message, source.start) from None
