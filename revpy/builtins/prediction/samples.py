"""The samples in a trace, matched to the variables of a model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from revpy.builtins.prediction.values import value_from
from revpy.errors import RevError, did_you_mean, listing
from revpy.formats.traces import TextTrace
from revpy.graph.model import Model
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import caster
from revpy.phylo.trace_statistics import RUN_COLUMN
from revpy.phylo.tree import Tree

_OF_THE_RUN = ("Iteration", RUN_COLUMN, "Posterior", "Likelihood", "Prior")
_LAST_INDEX = re.compile(r"\[\d+\]$")


def _owner(column: str, is_name: Callable[[str], bool]) -> str:
    """The variable that a column such as R[1][2] belongs to, if any."""
    while not is_name(column):
        if not _LAST_INDEX.search(column):
            return ""
        column = _LAST_INDEX.sub("", column)
    return column


def _by_name(traces: Sequence[TextTrace]) -> dict[str, TextTrace]:
    """The columns may come from several logs of one run."""
    if not traces:
        raise RevError("the trace has no columns")
    found: dict[str, TextTrace] = {}
    for trace in traces:
        first, twin = traces[0], found.setdefault(trace.name, trace)
        if len(trace.samples) != len(first.samples):
            sizes = f"{first.path} has {len(first.samples)} samples and {trace.path} has {len(trace.samples)}"
            raise RevError(f"the columns of the trace must be of one run, but {sizes}")
        if trace.burnin != first.burnin:
            raise RevError(f"the columns '{first.name}' and '{trace.name}' have different burn-ins; give all the same")
        if twin is not trace and not np.array_equal(twin.samples, trace.samples):
            raise RevError(f"the trace has two columns '{trace.name}' that differ, in {twin.path} and {trace.path}")
    return found


class Samples:
    """Gives the `wanted` variables their values in any row. Every column must belong to the model."""

    def __init__(self, traces: Sequence[TextTrace], model: Model, wanted: Sequence[Stochastic]) -> None:
        self._columns, self.first = _by_name(traces), traces[0]
        names = Counter(node.name for node in model.nodes if node.random and node.name)
        for node in wanted:
            if names[node.name] != 1:
                raise RevError("this variable has no name of its own, so no column can hold its samples", node.position)
        owners = {column: _owner(column, names.__contains__) for column in self._columns if column not in _OF_THE_RUN}
        strays = [column for column, owner in owners.items() if not owner]
        self._sources = {node: self._columns_of(node, strays) for node in wanted}
        # Such as br_lens[44], where the model has 43 branches.
        nodes = {node.name: node for node in model.nodes if node.random}
        strays += [column for column, owner in owners.items() if owner and not _has(nodes[owner], column)]
        if strays:
            raise RevError(
                f"{self._columns[strays[0]].path} has samples of {listing(strays)}, "
                "which no random variable of this model matches; is it the trace of another model?"
            )

    def _columns_of(self, node: Stochastic, strays: list[str]) -> list[TextTrace]:
        """One for the whole value, or else one for each element."""
        if node.name in self._columns:
            return [self._columns[node.name]]
        is_array = caster(node.type) or isinstance(node.value, np.ndarray)
        shape = np.shape(node.value) if is_array else ()
        names = [node.name + "".join(f"[{i + 1}]" for i in index) for index in np.ndindex(shape)]
        if absent := [name for name in names if name not in self._columns]:
            name = node.name if absent == names else absent[0]
            hint = did_you_mean(name, strays) or "; mnStochasticVariable() logs all that is needed"
            raise RevError(f"{self.first.path} has no column for '{name}', which the data depend on{hint}")
        return [self._columns[name] for name in names]

    def rows(self, thinning: int) -> list[int]:
        """After the burn-in. Thinning goes along each run, lest it keep just one of two runs that take turns."""
        by_run = np.argsort(self.first.run_numbers[self.first.burnin :], kind="stable")
        return sorted((self.first.burnin + by_run[::thinning]).tolist())

    def place(self, row: int) -> str:
        return f"{self.first.path}, line {self.first.lines[row]}"

    def values(self, row: int) -> dict[Node, Any]:
        found: dict[Node, Any] = {}
        for node, columns in self._sources.items():
            try:
                found[node] = value_from(node.value, ",".join([str(c.samples[row]) for c in columns]), node.type)
                if isinstance(node.value, Tree):
                    _check_tips(found[node], node.value)
            except RevError as error:
                where = f"{columns[0].path}, line {columns[0].lines[row]}"
                raise RevError(f"{where}: cannot read {node.describe()}: {error.message}") from None
        return found


def _has(node: Node, column: str) -> bool:
    """Whether a column is the node, or an element within its size."""
    indices = [int(text) for text in re.findall(r"\d+", column[len(node.name) :])]
    value: Any = node.value if indices else None
    for index in indices:
        if not 1 <= index <= (len(value) if isinstance(value, list | np.ndarray) else 0):
            return False
        value = value[index - 1]
    return True


def _check_tips(tree: Tree, example: Tree) -> None:
    if odd := sorted(tree.tips_by_key.keys() ^ example.tips_by_key.keys()):
        raise RevError(f"only one of this tree and the model's has the tips {listing(odd)}")
    if tree.node_count != example.node_count:
        raise RevError(f"it has {tree.node_count} nodes, but the model's tree has {example.node_count}")
