"""One tree as Newick text, with the annotations that BEAST, MrBayes and RevBayes put in its comments."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from revpy.errors import RevError
from revpy.formats.nexus import PLAIN_COMMENT, QUOTED, Document, quoted, unquoted
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import taxon_at

# While a tree is taken apart, these stand for its comments and its quoted labels.
_COMMENT, _LABEL = "\0", "\1"
_INDEX = re.compile(r"\[&index=\d++\]")
_SET_ASIDE = re.compile(rf"""(?=[\['"])({PLAIN_COMMENT}|{QUOTED}|\[)""")
_LANDMARK = re.compile(rf"{QUOTED}|[\[,)]")
_SPACED_MARK = re.compile(r"\s++(?=[(),:])|(?<=[(),:])\s++")
_ANNOTATION_MARK = re.compile(r""""[^"]*"|[{},]""")
_STRAY = re.compile(r"[(\]\n;\0\1]")


@dataclass
class NewickReader:
    """Reads the tree at `document.text[start:end]`, which stops before the semicolon."""

    document: Document
    start: int
    end: int
    translate: Callable[[str], str] | None = None
    unmeasured: int = field(default=0, init=False)  # how many branches had no length

    def read(self) -> Tree:
        """A tree without ages. Tips are numbered from the last to the first, then internal nodes in postorder."""
        text, comments, labels = self._set_aside()
        # A piece is a node: a tip after the brackets that open before it, or a closing bracket with its label.
        pieces = text.replace(")", ",)").split(",")
        notes = _take_comments(pieces, iter(comments)) if comments else {}
        if any(space in text for space in " \t\n"):
            pieces = [_SPACED_MARK.sub("", piece).strip() for piece in pieces]
        heads, _, length_texts = zip(*[piece.partition(":") for piece in pieces])
        order, child_lists = self._nest(heads)
        names = self._names(heads, iter(labels))
        pieces_by_node = np.argsort(order)
        by_node = [names[piece] for piece in pieces_by_node.tolist()]
        tip_count = len(pieces) - text.count(")")
        tree = Tree(
            tuple(map(taxon_at, self._tip_names(by_node[:tip_count], order))),
            child_lists,
            np.array(self._lengths(length_texts))[pieces_by_node],
            labels={node: name for node, name in enumerate(by_node[tip_count:], tip_count) if name},
            node_annotations={order[piece]: found for piece, (found, _) in notes.items() if found},
            branch_annotations={order[piece]: found for piece, (_, found) in notes.items() if found},
        )
        vars(tree)["postorder"] = np.array(order)
        self._check_distinct(tree, order)
        return tree

    def _set_aside(self) -> tuple[str, list[str], list[str]]:
        """The text with a mark for each comment and each quoted label, and what the marks stand for."""
        text = self.document.text[self.start : self.end]
        if _COMMENT in text or _LABEL in text:
            raise self.document.error("the tree holds a control character; is the file damaged?", self.start)
        if "'" not in text and '"' not in text:
            text = _INDEX.sub("", text)
            if "[" not in text:
                return text, [], []
        parts = _SET_ASIDE.split(text)
        if "[" in parts[1::2]:
            parts = self._split_nested()
        taken = parts[1::2]
        parts[1::2] = [_COMMENT if part[0] == "[" else _LABEL for part in taken]
        labels = [unquoted(part) for part in taken if part[0] != "["]
        return "".join(parts), [part for part in taken if part[0] == "["], labels

    def _split_nested(self) -> list[str]:
        text, parts, offset = self.document.text, [], self.start
        while match := _SET_ASIDE.search(text, offset, self.end):
            end = self.document.comment_end(match.start()) if match[0] == "[" else match.end()
            parts += [text[offset : match.start()], text[match.start() : end]]
            offset = end
        return [*parts, text[offset : self.end]]

    def _nest(self, heads: tuple[str, ...]) -> tuple[list[int], tuple[tuple[int, ...], ...]]:
        """The node of each piece, and the children of each node."""
        tip = sum([head[:1] != ")" for head in heads])
        child_lists: list[tuple[int, ...]] = [()] * tip
        order: list[int] = []
        outer: list[list[int]] = []
        siblings: list[int] = []
        for head in heads:
            if not outer and order:
                raise self._error("the tree goes on after its brackets have closed; is a ( or a ; missing?", len(order))
            if head[:1] == ")":
                node = len(child_lists)
                child_lists.append(tuple(siblings))
                siblings = outer.pop()
            else:
                if head[:1] == "(":
                    for _ in range(len(head) - len(head.lstrip("("))):
                        outer.append(siblings)
                        siblings = []
                node = tip = tip - 1
            siblings.append(node)
            order.append(node)
        if outer:
            raise self._error(f"the tree ends with {len(outer)} ( still open; was it cut short?", len(order) - 1)
        if len(order) == 1:
            raise self._error("a tree must start with (", 0)
        return order, tuple(child_lists)

    def _names(self, heads: tuple[str, ...], labels: Iterator[str]) -> list[str]:
        names = [head[1:] if head[:1] == ")" else head.lstrip("(") for head in heads]
        for piece, name in enumerate(names) if _STRAY.search("".join(names)) else ():
            if name == _LABEL:
                names[piece] = next(labels)
            elif _STRAY.search(name):
                problem = f"cannot read '{_legible(name)}' as one name; is a comma, a ; or a pair of quotes missing?"
                raise self._error(problem, piece)
        return names

    def _tip_names(self, names: list[str], order: list[int]) -> list[str]:
        if "" in names:
            raise self._error("a tip has no name", order.index(names.index("")))
        try:
            return list(map(self.translate, names)) if self.translate else names
        except RevError as error:
            raise self._error(error.message, 0) from None

    def _lengths(self, texts: tuple[str, ...]) -> list[float]:
        self.unmeasured = texts[:-1].count("")
        try:
            lengths = [float(text) if text else 0.0 for text in texts]
            if np.isfinite(sum(lengths)):
                return lengths
        except ValueError:
            pass
        piece = next((i for i, text in enumerate(texts) if text and not np.isfinite(number_or_nan(text))), 0)
        raise self._error(f"'{_legible(texts[piece])}' is not a branch length", piece)

    def _check_distinct(self, tree: Tree, order: list[int]) -> None:
        if len({name.replace(" ", "_") for name in tree.names}) < tree.tip_count:
            tip = next(tip for tip, name in enumerate(tree.names) if tree.tip_named(name) != tip)
            raise self._error(f"two tips are called '{tree.names[tip]}'", order.index(tip))

    def _error(self, message: str, piece: int) -> RevError:
        offset = self.start
        while piece and (match := _LANDMARK.search(self.document.text, offset, self.end)):
            offset = self.document.comment_end(match.start()) if match[0] == "[" else match.end()
            piece -= match[0] in ",)"
        return self.document.error(message, min(self.document.skip_blanks(offset), self.end))


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _legible(text: str) -> str:
    return " ".join(text.replace(_LABEL, "'...'").split())[:40]


def _take_comments(pieces: list[str], comments: Iterator[str]) -> dict[int, tuple[dict[str, str], dict[str, str]]]:
    """Clear the marks from the pieces. Comments before a colon describe the node, and those after it the branch."""
    notes = {}
    for index, piece in enumerate(pieces):
        if _COMMENT in piece:
            of_node, of_branch = notes[index] = (dict[str, str](), dict[str, str]())
            before_colon = piece.partition(":")[0].count(_COMMENT)
            for place in range(piece.count(_COMMENT)):
                (of_node if place < before_colon else of_branch).update(_annotations(next(comments)))
            pieces[index] = piece.replace(_COMMENT, "")
    return notes


def _annotations(comment: str) -> Iterator[tuple[str, str]]:
    if comment.startswith("[&&NHX"):
        items = comment[:-1].split(":")[1:]
    elif comment.startswith("[&"):
        items = _split_outside_braces(comment[2:-1]) if "{" in comment or '"' in comment else comment[2:-1].split(",")
    else:
        return
    for item in items:
        key, equals, value = item.partition("=")
        if equals and key != "index":  # nodes are numbered afresh
            yield key.strip(), value.strip()


def _split_outside_braces(text: str) -> list[str]:
    items, start, depth = [], 0, 0
    for mark in _ANNOTATION_MARK.finditer(text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]


def decimal(number: float) -> str:
    """Six decimals, or six digits for a number so small that the decimals would lose it."""
    return f"{number:.6g}" if 0 < abs(number) < 0.01 else f"{number:.6f}"


def newick(tree: Tree, indexed: bool = True, length_text: Callable[[float], str] = decimal) -> str:
    """With `indexed`, each node has its number, from 1, as its first annotation."""
    lengths = tree.lengths.tolist()

    def describe(node: int) -> str:
        of_node = {**({"index": str(node + 1)} if indexed else {}), **tree.node_annotations.get(node, {})}
        of_branch = tree.branch_annotations.get(node, {})
        return f"{_comment(of_node)}:{length_text(lengths[node])}{_comment(of_branch)}"

    return _nested(tree, describe)


def topology(tree: Tree) -> str:
    """Names and brackets alone."""
    return _nested(tree, lambda node: "")


def _nested(tree: Tree, describe: Callable[[int], str]) -> str:
    parts = []
    waiting: list[int | str] = [";", tree.root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        name, children = tree.name_of(node), tree.children(node)
        waiting.append(")" * bool(children) + (name and quoted(name)) + describe(node))
        for place in reversed(range(len(children))):
            waiting += [children[place], "," if place else "("]
    return "".join(parts)


def _comment(annotations: Mapping[str, str]) -> str:
    return "[&" + ",".join([f"{key}={value}" for key, value in annotations.items()]) + "]" if annotations else ""
