"""Read one tree from Newick text, with the annotations that BEAST, MrBayes and RevBayes put in its comments."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from revpy.errors import RevError
from revpy.formats.newick import number_or_nan
from revpy.formats.nexus import PLAIN_COMMENT, QUOTED, Document, unquoted
from revpy.phylo.tree import Floats, Indices, Tree
from revpy.phylo.tree_edits import taxon_at

# While a tree is taken apart, these stand for its comments and its quoted labels.
_COMMENT, _LABEL = "\0", "\1"
_INDEX = re.compile(r"\[&index=\d++\]")
_SET_ASIDE = re.compile(rf"""(?=[\['"])({PLAIN_COMMENT}|{QUOTED}|\[)""")
_LANDMARK = re.compile(rf"{QUOTED}|[\[,)]")
_SPACED_MARK = re.compile(r"\s++(?=[(),:])|(?<=[(),:])\s++")
_ANNOTATION_MARK = re.compile(r""""[^"]*"|[{},]""")
_STRAY = re.compile(r"[\]\n;\1]")
_MISPLACED_BRACKET = re.compile(r"\((?<=[^(,]\()")
_LONGEST = 1e290  # so that no sum of lengths overflows
_NOT_MARKS = bytes(set(range(256)).difference(b"(),:"))


@dataclass
class NewickReader:
    """Reads the tree at `document.text[start:end]`, which stops before the semicolon."""

    document: Document
    start: int
    end: int
    translate: Callable[[str], str] | None = None
    keep_index: bool = False  # as an annotation; nodes are numbered afresh in any case
    unmeasured: int = field(default=0, init=False)  # how many branches had no length

    def read(self) -> Tree:
        """A tree without ages. Tips are numbered from the last to the first, then internal nodes in postorder."""
        text, comments, labels = self._set_aside()
        # A piece is the text of a node. Each comma and each closing bracket starts one, so they come in postorder.
        notes = _take_comments(text.replace(")", ",").split(","), iter(comments), self.keep_index) if comments else {}
        text = text.replace(_COMMENT, "")
        if any(space in text for space in " \t\n"):
            text = _SPACED_MARK.sub("", text).strip()
        marks = text.encode(errors="replace").translate(None, _NOT_MARKS)
        nodes, parents = self._nest(text, marks)
        pieces, order = np.argsort(nodes), nodes.tolist()
        heads, length_texts = _fields(text, marks)
        lengths = self._lengths(length_texts)
        if 0 < self.unmeasured < len(heads) - 1:
            self._refuse_decimal_commas(heads, length_texts)
        names = list(map(self._names(heads, iter(labels)).__getitem__, pieces.tolist()))
        tip_count = len(names) - marks.count(b")")
        inner = names[tip_count:]
        tree = Tree(
            tuple(map(taxon_at, self._tip_names(names[:tip_count], order))),
            _child_lists(nodes, parents, tip_count),
            lengths[pieces],
            labels={node: name for node, name in enumerate(inner, tip_count) if name} if any(inner) else {},
            node_annotations={order[piece]: found for piece, (found, _) in notes.items() if found},
            branch_annotations={order[piece]: found for piece, (_, found) in notes.items() if found},
        )
        vars(tree).update(postorder=nodes, parents=np.append(parents, -1)[pieces])
        self._check_distinct(tree, order)
        return tree

    def _set_aside(self) -> tuple[str, list[str], list[str]]:
        """The text with a mark for each comment and each quoted label, and what the marks stand for."""
        text = self.document.text[self.start : self.end]
        if not (self.keep_index or "'" in text or '"' in text):
            text = _INDEX.sub("", text)
            if "[" not in text:
                return text, [], []
        parts = _SET_ASIDE.split(text)
        if "[" in parts[1::2]:
            parts = self._split_nested()
        taken = parts[1::2]
        if self.document.text.endswith('"', 0, self.start):  # a quoted cell of a table doubles the quotes in it
            taken = [part.replace('""', '"') for part in taken]
        parts[1::2] = [_COMMENT if part[0] == "[" else _LABEL for part in taken]
        labels = [unquoted(part) for part in taken if part[0] != "["]
        return "".join(parts), [part for part in taken if part[0] == "["], labels

    def _split_nested(self) -> list[str]:
        text, parts, offset = self.document.text, [], self.start
        while match := _SET_ASIDE.search(text, offset, self.end):
            end = self.document.comment_end(match.start()) if match[0] == "[" else match.end()
            parts += [text[offset : match.start()], "[]" if match[0] == "[" else match[0]]  # nested ones hold no data
            offset = end
        return [*parts, text[offset : self.end]]

    def _nest(self, text: str, marks: bytes) -> tuple[Indices, Indices]:
        """The node of each piece, and the parent of each but the last."""
        if not text.startswith("("):
            raise self._error("a tree must start with (", 0)
        codes = np.frombuffer(marks.replace(b":", b"") + b",", np.uint8)
        opens, closes = codes == ord("("), codes == ord(")")
        depths = (np.cumsum(opens) - np.cumsum(closes) + closes)[~opens]
        size = depths.size
        if not depths[:-1].all():
            piece = int(np.argmin(depths != 0)) + 1
            raise self._error("the tree goes on after its brackets have closed; is a ( or a ; missing?", piece)
        if bracket := _MISPLACED_BRACKET.search(text):
            piece = sum(text.count(mark, 0, bracket.start()) for mark in ",)")
            raise self._error("a ( follows a node; is a comma, a ; or a pair of quotes missing?", piece)
        if depths[-1]:
            raise self._error(f"the tree ends with {depths[-1]} ( still open; was it cut short?", size - 1)
        is_inner = np.append(False, closes[~opens][:-1])
        inner_so_far = np.cumsum(is_inner)
        nodes = size - 1 - inner_so_far[-1] + inner_so_far - np.where(is_inner, 0, np.arange(size))
        # A node's parent is the next piece that lies one level higher.
        keys = depths * size + np.arange(size)
        ordered = np.sort(keys)
        return nodes, nodes[ordered[ordered.searchsorted(keys[:-1] - size)] % size]

    def _names(self, names: list[str], labels: Iterator[str]) -> list[str]:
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

    def _lengths(self, texts: Sequence[str]) -> Floats:
        self.unmeasured = texts[:-1].count("")
        try:
            lengths = [float(text or 0) for text in texts] if "" in texts else list(map(float, texts))
            if sum(map(abs, lengths)) < _LONGEST:
                return np.array(lengths)
        except ValueError:
            pass
        piece = next((i for i, text in enumerate(texts) if text and not abs(number_or_nan(text)) < _LONGEST), 0)
        raise self._error(f"'{_legible(texts[piece])}' is not a branch length", piece)

    def _refuse_decimal_commas(self, heads: list[str], lengths: Sequence[str]) -> None:
        """The decimals of 1,5 would pass for a tip without a length."""
        for piece, (before, head, own) in enumerate(zip(lengths, heads[1:-1], lengths[1:])):
            if before.isdecimal() and head.isdecimal() and not own:
                raise self._error(f"'{before},{head}' seems to have a decimal comma; lengths need a point", piece)

    def _check_distinct(self, tree: Tree, order: list[int]) -> None:
        if len(tree.tips_by_key) < tree.tip_count:
            tip = next(tip for tip, name in enumerate(tree.names) if tree.tip_named(name) != tip)
            raise self._error(f"two tips are called '{tree.names[tip]}'", order.index(tip))

    def _error(self, message: str, piece: int) -> RevError:
        offset = self.start
        while piece and (match := _LANDMARK.search(self.document.text, offset, self.end)):
            offset = self.document.comment_end(match.start()) if match[0] == "[" else match.end()
            piece -= match[0] in ",)"
        return self.document.error(message, min(self.document.skip_blanks(offset), self.end))


def _fields(text: str, marks: bytes) -> tuple[list[str], Sequence[str]]:
    """What each piece has before its colon, and after it."""
    flat = text.replace("(", "").replace(")", ",")
    if not marks.endswith(b":"):
        flat, marks = flat + ":", marks + b":"
    if marks.count(b":") == flat.count(",") + 1 and b"::" not in marks:  # one colon in each piece, as is usual
        parts = flat.replace(":", ",").split(",")
        return parts[::2], parts[1::2]
    heads, _, tails = zip(*[piece.partition(":") for piece in flat.split(",")])
    return list(heads), tails


def _child_lists(nodes: Indices, parents: Indices, tip_count: int) -> tuple[tuple[int, ...], ...]:
    children = tuple(nodes[np.argsort(parents, kind="stable")].tolist())
    ends = np.cumsum(np.bincount(parents)[tip_count:]).tolist()
    return ((),) * tip_count + tuple([children[start:end] for start, end in zip([0, *ends], ends)])


def refuse_control_characters(document: Document) -> None:
    if (offset := max(map(document.text.find, (_COMMENT, _LABEL)))) >= 0:
        raise document.error("there is a control character here; is the file damaged, or not UTF-8 text?", offset)


def _legible(text: str) -> str:
    return " ".join(text.replace(_LABEL, "'...'").split())[:40]


def _take_comments(
    pieces: list[str], comments: Iterator[str], keep_index: bool
) -> dict[int, tuple[dict[str, str], dict[str, str]]]:
    """By piece. Comments before a colon describe the node, and those after it the branch."""
    notes: dict[int, tuple[dict[str, str], dict[str, str]]] = {}
    for index, piece in enumerate(pieces):
        if _COMMENT in piece:
            of_node, of_branch = notes[index] = {}, {}
            before_colon = piece.partition(":")[0].count(_COMMENT)
            for place in range(piece.count(_COMMENT)):
                found = of_node if place < before_colon else of_branch
                for item in _items(next(comments)):
                    key, equals, value = item.partition("=")
                    if equals and (keep_index or key.strip() != "index"):
                        found[key.strip()] = value.strip()
    return notes


def _items(comment: str) -> list[str]:
    if comment[1] != "&":
        return []
    if comment.startswith("[&&NHX"):
        return comment[:-1].split(":")[1:]
    return _split_outside_braces(comment[2:-1]) if "{" in comment or '"' in comment else comment[2:-1].split(",")


def _split_outside_braces(text: str) -> list[str]:
    items, start, depth = [], 0, 0
    for mark in _ANNOTATION_MARK.finditer(text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]
