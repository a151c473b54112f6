"""Files of trees: Newick, NEXUS, and tables that have a tree in each row. The content tells which."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from revpy.errors import RevError
from revpy.formats.newick import newick
from revpy.formats.newick_reading import NewickReader, refuse_control_characters
from revpy.formats.nexus import Block, Command, Document, is_nexus, linked_taxa, quoted, read_blocks, taxon_labels
from revpy.formats.numbers import decimal
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import Draft, dated, order_as_read, taxon_at, unrooted, with_end_noted

_BEFORE_TREE = re.compile(r"[()\[]|^#(?![A-Z/0]+[!?]?[\t,;]).*", re.MULTILINE)  # #N/A is a cell, not a comment
_ROW = re.compile(r"""^[ \t"]*\d""", re.MULTILINE)
_NUMBERED_ROW = re.compile(r"""^"?\d+"?[\t,;]""", re.MULTILINE)
_ROOTED = re.compile(r"\[&R\]", re.IGNORECASE)
# The head of a file whose nodes would otherwise get other numbers when it is read. Other programs see a comment.
_NUMBERED = "#NEXUS\n[revpy numbers the nodes by their index annotations]"


class TreeText(NamedTuple):
    """Where a tree lies in a document."""

    document: Document
    start: int
    end: int
    declared_rooted: bool = False
    translate: Callable[[str], str] | None = None
    numbered: bool = False


def find_trees(document: Document, separator: str = "") -> list[TreeText]:
    """In a table, a `separator` must stand before the tree, if one is given."""
    refuse_control_characters(document)
    found = list(_in_nexus(document) if is_nexus(document.text) else _in_lines(document, separator))
    if not found:
        raise RevError(f"{document.name} holds no tree, in Newick or in a NEXUS TREES block")
    return found


def _in_lines(document: Document, separator: str) -> Iterator[TreeText]:
    text, offset = document.text, 0
    while True:
        start = _next_bracket(document, offset)
        line_start = max(text.rfind("\n", offset, start) + 1, offset) if start < len(text) else start
        has_trees = offset or start < len(text)
        if has_trees and (row := (_ROW if offset else _NUMBERED_ROW).search(text, offset, line_start)):
            raise document.error("this row holds no tree", row.start())
        if start == len(text):
            return
        in_row = bool(_ROW.match(text, line_start, start))
        if in_row and separator not in text[line_start:start]:
            raise document.error(f"the columns are not separated by {separator!r}", start)
        end = document.semicolon(start)
        yield TreeText(document, start, end, bool(_ROOTED.search(text, offset, start)))
        # Of a table, only the first column of trees is read.
        offset = (text.find("\n", end) + 1 or len(text)) if in_row else min(end + 1, len(text))


def _next_bracket(document: Document, offset: int) -> int:
    """Where the next tree opens, or the end of the text."""
    while match := _BEFORE_TREE.search(document.text, offset):
        if match[0] == "(":
            return match.start()
        if match[0] == ")":
            raise document.error("this ) closes no (; is the start of a tree missing?", match.start())
        offset = document.comment_end(match.start()) if match[0] == "[" else match.end()
    return len(document.text)


def _in_nexus(document: Document) -> Iterator[TreeText]:
    taxa: list[str] = []
    labelled: list[Block] = []
    for block in read_blocks(document):
        if labels := taxon_labels(block):
            taxa = labels
            labelled.append(block)
        if block.name != "trees":
            continue
        linked = linked_taxa(block, labelled) if block.find("link") else None
        translate = _translation(block, taxon_labels(linked) if linked else taxa)
        for command in block.commands:
            if command.name in ("tree", "utree"):
                equals = next((token for token in command.tokens() if token.is_mark("=")), None)
                if equals is None:
                    raise command.error("TREE needs a name, then =, then the tree")
                start = document.skip_blanks(equals.end)
                rooted = bool(_ROOTED.search(document.text, equals.end, start))
                yield TreeText(document, start, command.end, rooted, translate, document.text.startswith(_NUMBERED))


def _translation(block: Block, taxa: list[str]) -> Callable[[str], str] | None:
    """A tip is a key of TRANSLATE, else a taxon's name, else its place in the TAXA block."""
    command = block.find("translate")
    if command:
        pairs = _translate_pairs(command)
        table = {name: name for name in pairs.values()} | pairs
    else:
        table = {str(number): name for number, name in enumerate(taxa, 1)} | {name: name for name in taxa}

    def translate(label: str) -> str:
        if label not in table and label.isdigit():
            raise RevError(f"the tip {label} is not in the {'TRANSLATE table' if command else 'TAXA block'}")
        return table.get(label, label)

    return translate if table else None


def _translate_pairs(command: Command) -> dict[str, str]:
    pairs: dict[str, str] = {}
    tokens = list(command.tokens())
    commas = [place for place, token in enumerate(tokens) if token.is_mark(",")]
    for before, after in zip([-1, *commas], [*commas, len(tokens)]):
        entry = tokens[before + 1 : after]
        if len(entry) > 2 and not any(token.quoted for token in entry):  # ape does not quote names with spaces
            name = command.document.text[entry[1].start : entry[-1].end]
            entry = entry if "\n" in name else [entry[0], entry[1]._replace(text=name)]
        if entry and (len(entry) != 2 or not entry[1].text):
            raise command.error(
                "each entry of TRANSLATE is a key and one name, then a comma; put a name with spaces in quotes",
                entry[0].start,
            )
        if entry and pairs.setdefault(entry[0].text, entry[1].text) != entry[1].text:
            raise command.error(f"TRANSLATE gives two names for {entry[0].text}", entry[0].start)
    return pairs


@dataclass
class TreeReader:
    """Makes trees of one kind. Each sort of doubt about them is reported once."""

    clock: bool
    unroot: bool  # applies to trees without a clock
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        self._reported: set[str] = set()

    def read(self, source: TreeText, keep_index: bool = False) -> Tree:
        reader = NewickReader(
            source.document, source.start, source.end, source.translate, keep_index or source.numbered
        )
        tree = _numbered(reader.read(), source) if source.numbered else reader.read()
        if 0 < reader.unmeasured < tree.node_count - 1:
            self._report(source, "some branches have no length, and are given length 0")
        if tree.lengths.min() < 0:
            self._report(source, "the tree has a branch of negative length")
        if self.clock:
            return dated(tree)
        if self.unroot:
            return unrooted(tree)
        return tree.same_shape(rooted=source.declared_rooted or len(tree.children(tree.root)) < 3)

    def _report(self, source: TreeText, doubt: str) -> None:
        if doubt not in self._reported:
            self._reported.add(doubt)
            self.warn(source.document.error(doubt, source.start).message)


def order_by_index(tree: Tree) -> list[int]:
    """The nodes in the order of their index annotations."""
    nodes = {notes.get("index"): node for node, notes in tree.node_annotations.items()}
    order = [nodes.get(str(number), -1) for number in range(1, tree.node_count + 1)]
    if -1 in order:
        raise RevError("the tree does not have the [&index=...] of each node, which says where values by branch belong")
    if order[-1] != tree.root or max(order[: tree.tip_count]) >= tree.tip_count:
        raise RevError("the tree's [&index=...] must number the tips first and the root last")
    return order


def _numbered(tree: Tree, source: TreeText) -> Tree:
    try:
        order = order_by_index(tree)
    except RevError:
        problem = "the index annotations no longer number this tree's nodes; delete line 2 to number them afresh"
        raise source.document.error(problem, source.start) from None
    notes = {node: {key: own[key] for key in own if key != "index"} for node, own in tree.node_annotations.items()}
    return Draft(tree.same_shape(node_annotations=notes)).finish(order)


def nexus_text(trees: Sequence[Tree], length_text: Callable[[float], str] = decimal) -> str:
    """In the layout that RevGadgets expects, which finds nodes by their index."""
    names = sorted({name for tree in trees for name in tree.names})
    is_as_read = all(order_as_read(tree) == list(range(tree.node_count)) for tree in trees)
    lines = [
        "#NEXUS\n" if is_as_read else _NUMBERED,
        "\tBegin taxa;",
        f"\tDimensions ntax={len(names)};",
        "\tTaxlabels",
    ]
    lines += [*(f"\t\t{quoted(name)}" for name in names), "\t\t;", "End;", "", "Begin trees;"]
    if any(quoted(name) != name for name in names):  # ape keeps the spaces of a name only in TRANSLATE
        keys = {name: str(number) for number, name in enumerate(names, 1)}
        lines += ["\tTranslate", ",\n".join(f"\t\t{key} {quoted(name)}" for name, key in keys.items()), "\t\t;"]
        trees = [tree.same_shape(taxa=tuple(taxon_at(keys[name]) for name in tree.names)) for tree in trees]
    for number, tree in enumerate(trees, 1):
        text = newick(with_end_noted(tree, length_text), length_text=length_text)
        lines.append(f"tree TREE{number} = [&{'R' if tree.rooted else 'U'}]{text}")
    return "\n".join([*lines, "End;", ""])
