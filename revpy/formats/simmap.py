"""SIMMAP trees: Newick with {state,time:state,time}, the youngest part first, for each length."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from revpy.errors import RevError
from revpy.formats.character_maps import branch_text, read_history
from revpy.formats.newick import simmap
from revpy.formats.nexus import Document
from revpy.formats.tree_files import TreeReader, TreeText, find_trees
from revpy.kernels.types import Matrix
from revpy.phylo.histories.values import History
from revpy.phylo.tree import Tree

_PATH = re.compile(r":\s*(\{[^{}()]*\})")
_KEY = "revpy_path"  # unlike any annotation of the file's own


def simmap_text(tree: Tree, stays: Sequence[Sequence[tuple[int, float]]], digits: int) -> str:
    """From each node's states with their times, the oldest first."""
    return simmap(tree, [branch_text([s for s, _ in own], [f"{t:.{digits}g}" for _, t in own]) for own in stays])


def _marked(original: Document) -> tuple[Document, list[Matrix]]:
    """The text with lengths in place of paths, each with the number of its stays as an annotation."""
    found: list[Matrix] = []

    def mark(match: re.Match[str]) -> str:
        try:
            parts = read_history("".join(match[1].split()))
        except RevError:
            raise original.error(
                f"'{match[1][:40]}' is not a history, such as {{1,0.5:0,2.5}}", match.start()
            ) from None
        for state, time in parts:
            if not (state.isdecimal() and len(state) < 9) or time < 0:
                problem = f"a history needs states numbered from 0 and times of 0 or more, not {state},{time:g}"
                raise original.error(problem, match.start())
        stays, length = np.array(parts, float), sum(time for _, time in parts)
        stays[:, 1] = stays[:, 1] / length if length else 1 / len(stays)
        found.append(stays)
        return f":{length!r}[&{_KEY}={len(found) - 1}]" + "\n" * match[0].count("\n")

    return Document(original.name, _PATH.sub(mark, original.text)), found


def _history(source: TreeText, tree: Tree, paths: list[Matrix]) -> History:
    numbers = [tree.branch_annotations.get(node, {}).get(_KEY) for node in range(tree.root)]
    stays = [paths[int(number)] for number in numbers if number]
    if len(stays) < tree.root:
        raise source.document.error("each branch needs a history, such as {1,0.5:0,2.5}, for its length", source.start)
    stays.append(np.array([[stays[tree.children(tree.root)[0]][0, 0], 1.0]]))
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        if stays[node][0, 0] != stays[parent][-1, 0]:
            raise source.document.error(
                f"the branch towards {tree.names[tree.tips_below(node)[0]]} starts in another state than its parent "
                "has; each branch must list its youngest part first",
                source.start,
            )
    return History(tree.same_shape(branch_annotations={}), stays)


def read_simmap(original: Document, warn: Callable[[str], None]) -> list[History]:
    document, paths = _marked(original)
    reader = TreeReader(True, False, warn)
    return [_history(source, reader.read(source), paths) for source in find_trees(document)]
