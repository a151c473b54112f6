"""The monitor that writes trees as NEXUS."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from revpy.builtins.monitors.columns import Columns
from revpy.builtins.monitors.files import check_interval, members
from revpy.builtins.monitors.newick import annotated_tree
from revpy.builtins.registry import procedure
from revpy.engine.lowering import Lowering
from revpy.engine.monitors import Monitor, Recording, Run, Sink, tagged
from revpy.engine.outputs import naming_failures
from revpy.errors import RevError
from revpy.formats.nexus import quoted
from revpy.formats.text import expanded, open_for_writing
from revpy.graph.nodes import Node
from revpy.kernels.types import Matrix
from revpy.language.interpreter import Interpreter
from revpy.phylo.tree import Tree

_END = "End;\n"


def _header(tree: Tree, with_taxa: bool) -> str:
    names = "".join(f"\t\t{quoted(name)}\n" for name in tree.names)
    taxa = f"Begin taxa;\n\tDimensions ntax={tree.tip_count};\n\tTaxlabels\n{names}\t\t;\n{_END}"
    return f"#NEXUS\n\n{taxa * with_taxa}Begin trees;\n"


def _reopen_block(path: Path) -> None:
    with path.open("rb+") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_END) - 1))
        tail = file.read()
        if b"End;" in tail:
            file.truncate(file.tell() - len(tail) + tail.index(b"End;"))


class NexusFile(Recording):
    def __init__(self, column: Columns, tree: Tree, with_taxa: bool, filename: str, interval: int) -> None:
        self.operands, self.texts, self.filename, self.interval = column.operands, column.texts, filename, interval
        self.header, self.rooting = _header(tree, with_taxa), "[&R]" if tree.rooted else "[&U]"

    def path(self, tag: str) -> Path:
        return tagged(expanded(self.filename), tag)

    @contextmanager
    def sink(self, run: Run) -> Iterator[Sink]:
        path = self.path(run.tag)
        with naming_failures(path):
            if run.resumed and path.is_file():
                _reopen_block(path)
            with open_for_writing(path, append=run.resumed) as file:
                if not file.seekable() or file.tell() == 0:
                    file.write(self.header)

                def write(rows: Matrix) -> None:
                    with naming_failures(path):
                        trees = zip(rows[:, 0].tolist(), self.texts(rows[:, 1:], "\0"))  # which nothing is quoted for
                        file.writelines(f"tree TREE_{number:.0f} = {self.rooting}{tree}\n" for number, tree in trees)
                        file.flush()

                try:
                    yield write
                finally:
                    file.write(_END)

    def combine(self, tags: Sequence[str], how: str) -> None:
        with ExitStack() as stack:
            files = [stack.enter_context(self.path(tag).open(encoding="utf-8")) for tag in tags]
            runs = [(line.partition(" = ")[2] for line in file if line.startswith("tree TREE_")) for file in files]
            mixed = (tree for trees in itertools.zip_longest(*runs) for tree in trees if tree)
            stack.enter_context(naming_failures(self.path("")))
            output = stack.enter_context(open_for_writing(self.filename))
            trees = enumerate(mixed if how == "mixed" else itertools.chain(*runs))
            output.writelines(itertools.chain([self.header], (f"tree TREE_{n} = {tree}" for n, tree in trees), [_END]))


@procedure(
    "mnNexus(filename: String, tree: Tree<node>, ...: Any<node>, isNodeParameter: Bool = TRUE, writeTaxa: Bool = FALSE"
    ", printgen: Natural = 1) -> Monitor",
    live=True,
)
def nexus_monitor(
    interpreter: Interpreter, filename: str, tree: Node, vectors: list[Node], of_nodes: bool, taxa: bool, interval: int
) -> Monitor:
    """Log a tree as NEXUS, with element i of each vector as an annotation of node i, or of the branch above it.

    > monitors.append(mnNexus("output/psi.nex", psi, printgen=10))
    """
    if not filename:
        raise RevError("mnNexus() needs a filename that is not empty")

    def attach(lowering: Lowering, originals: tuple[Node, ...]) -> Recording:
        digits = interpreter.options["outputPrecision"]
        column = annotated_tree(lowering, members(lowering, originals), digits, tree, of_nodes)
        return NexusFile(column, lowering.member(tree).value, taxa, filename, interval)

    return Monitor("mnNexus", attach, tuple(vectors), interpreter.position, check_interval(interval))
