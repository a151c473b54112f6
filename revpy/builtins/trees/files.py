"""Reading and writing trees."""

from collections.abc import Callable

from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.formats.nexus import Document
from revpy.formats.numbers import decimal
from revpy.formats.text import open_for_writing, read_text
from revpy.formats.tree_files import TreeReader, find_trees, nexus_text
from revpy.language.interpreter import Interpreter
from revpy.phylo.tree import Tree

TREE_KIND = 'treetype: String = "clock" {clock|non-clock}, unroot_nonclock: Bool = TRUE'


@procedure(f'readTrees(file: String = "", text: String = "", {TREE_KIND}) -> Tree[]')
def read_trees(interpreter: Interpreter, file: str, text: str, kind: str, unroot: bool) -> list[Tree]:
    """The trees in a Newick or NEXUS file, or in `text`. The ages of a clock tree are measured from its deepest tip.

    That tip has age 0, unless the root notes a youngest_age. A non-clock tree loses its root, unless
    unroot_nonclock=FALSE.

    > readTrees(text="((A:1,B:1):2,C:3);")[1]
    > readTrees(newick_file, treetype="non-clock")[1]
    """
    if bool(file) == bool(text):
        raise RevError("readTrees() needs either a file or text=")
    document = Document(file, read_text(file)) if file else Document("the text", text)
    reader = TreeReader(kind == "clock", unroot, interpreter.warn)
    return [reader.read(source) for source in find_trees(document)]


@procedure("readBranchLengthTrees(file: String) -> BranchLengthTree[]")
def read_branch_length_trees(interpreter: Interpreter, file: str) -> list[Tree]:
    """The trees in a Newick or NEXUS file, without ages and rooted as they are written.

    > readBranchLengthTrees(newick_file)[1]
    """
    return read_trees(interpreter, file, "", "non-clock", False)


@procedure("writeNexus(filename: String, data/tree/trees: Tree|Tree[])")
def write_nexus(_: Interpreter, filename: str, trees: Tree | list[Tree]) -> None:
    """Write a tree, or several, as NEXUS. Branch lengths keep all their digits.

    > writeNexus("output/tree.nex", tree)
    """
    save_trees(filename, trees if isinstance(trees, list) else [trees], repr)


def save_trees(filename: str, trees: list[Tree], length_text: Callable[[float], str] = decimal) -> None:
    with open_for_writing(filename) as file:
        file.write(nexus_text(trees, length_text))
