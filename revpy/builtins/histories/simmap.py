"""The type CharacterHistory, and its text: Newick with {state,time:state,time}, youngest first, for each length."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from revpy.builtins.registry import function, procedure
from revpy.errors import RevError
from revpy.formats.character_maps import read_history
from revpy.formats.newick import simmap
from revpy.formats.nexus import Document
from revpy.formats.text import read_text
from revpy.formats.tree_files import TreeReader, TreeText, find_trees
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.types import Matrix
from revpy.language.display import as_text
from revpy.language.interpreter import Interpreter
from revpy.phylo.histories.values import History
from revpy.phylo.tree import Tree

declare_class(History, declare_type("CharacterHistory"))
_PATH = re.compile(r":\s*(\{[^{}()]*\})")
_KEY = "path"


@as_text.register
def _as_simmap(history: History, _: Mapping[str, Any]) -> str:
    branches = [
        "{" + ":".join([f"{state},{time:.10g}" for state, time in stays[::-1]]) + "}" for stays in history.timed_stays()
    ]
    return simmap(history.tree, branches)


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


@procedure("readCharacterHistory(file: String) -> CharacterHistory[]")
def read_histories(interpreter: Interpreter, file: str) -> list[History]:
    """The histories in a file of SIMMAP trees, or in a log of them.

    Each branch has {state,time:state,time} for its length, the youngest part first. States are numbered from 0.

    > write("((A:{0,1},B:{1,0.4:0,0.6}):{0,2},C:{0,3});", filename="example/map.tre")
    > readCharacterHistory("example/map.tre")[1]
    """
    document, paths = _marked(Document(file, read_text(file)))
    reader = TreeReader(True, False, interpreter.warn)
    return [_history(source, reader.read(source), paths) for source in find_trees(document)]


@function("CharacterHistory.getTree() -> Tree", traceable=True)
def tree_of(history: History) -> Tree:
    """The tree that a history is on.

    > mapped.characterHistories().getTree()
    """
    return history.tree
