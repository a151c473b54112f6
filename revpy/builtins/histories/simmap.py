"""The type CharacterHistory, which is read and printed in SIMMAP format."""

from collections.abc import Mapping
from typing import Any

from revpy.builtins.registry import function, procedure
from revpy.formats.nexus import Document
from revpy.formats.simmap import read_simmap, simmap_text
from revpy.formats.text import read_text
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import as_text
from revpy.language.interpreter import Interpreter
from revpy.phylo.histories.values import History
from revpy.phylo.tree import Tree

declare_class(History, declare_type("CharacterHistory"))


@as_text.register
def _as_simmap(history: History, _: Mapping[str, Any]) -> str:
    return simmap_text(history.tree, history.timed_stays(), 10)


@procedure("readCharacterHistory(file: String) -> CharacterHistory[]")
def read_histories(interpreter: Interpreter, file: str) -> list[History]:
    """The histories in a file of SIMMAP trees, or in a log of them.

    Each branch has {state,time:state,time} for its length, the youngest part first. States are numbered from 0.

    > write("((A:{0,1},B:{1,0.4:0,0.6}):{0,2},C:{0,3});", filename="example/map.tre")
    > readCharacterHistory("example/map.tre")[1]
    """
    return read_simmap(Document(file, read_text(file)), interpreter.warn)


@function("CharacterHistory.getTree() -> Tree", traceable=True)
def tree_of(history: History) -> Tree:
    """The tree that a history is on.

    > mapped.characterHistories().getTree()
    """
    return history.tree
