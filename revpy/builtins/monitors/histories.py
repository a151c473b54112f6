"""Monitors of ancestral states and character maps. The distribution of the monitored variable supplies the draws."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.monitors.columns import Columns, sampler, variable_columns
from revpy.builtins.monitors.files import file_monitor
from revpy.builtins.trees.types import TIME_TREE
from revpy.engine.lowering import Lowering
from revpy.errors import RevError, listing
from revpy.formats.history_text import HistoryText, states_text
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node
from revpy.graph.types import ANY
from revpy.kernels.operands import Slot, is_symbolic, size_of
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.tree import Tree
from revpy.phylo.tree_shapes import matching_nodes

_SOURCES = (
    f"ctmc: {DISCRETE}<stochastic> = NULL, cdbdp: {TIME_TREE}<stochastic> = NULL"
    f", glhbdsp: {TIME_TREE}<stochastic> = NULL"
)
_SAME_KINDS = {"AA": "Protein"}


class NodeStates(NamedTuple):
    """Slots of nodes x characters, filled afresh at each sample with indices into `labels`; NaN if that fails."""

    tree: Tree
    kind: str | None  # of the character data, if there are any
    labels: Sequence[str]
    starts: Slot  # at the old end of each branch
    ends: Slot


def state_labels(named: Sequence[str], states: int) -> Sequence[str]:
    """The data's own, or numbers if the process has more states than those."""
    return named if len(named) >= states else tuple(map(str, range(states)))


class CharacterMap(NamedTuple):
    """From the sampled cells of the slots, `stays` gives a history as `HistoryText` takes it, or None."""

    tree: Tree
    slots: list[Slot]
    stays: Callable[[Vector], Matrix | None]


@runtime_checkable
class DrawsHistories(Protocol):
    """A Family that can draw from the states on its tree, given its value. Its arguments are operands."""

    def node_states(self, value: Any, *parameters: Any) -> NodeStates: ...

    def character_map(self, value: Any, character: int, *parameters: Any) -> CharacterMap: ...


def source_of(
    lowering: Lowering, monitor: str, kind: type, variables: Mapping[str, Node | None]
) -> tuple[Any, Any, tuple[Any, ...]]:
    """The family, value and parameters of the one variable that was given. The family is of this kind."""
    given = [variable for variable in variables.values() if variable is not None]
    if len(given) != 1:
        raise RevError(f"{monitor}() needs exactly one of the arguments {listing(list(variables))}")
    node = lowering.member(given[0])
    distribution = lowering.operand(node.parents[0])
    if not isinstance(distribution, Distribution):
        raise RevError(f"{monitor}() cannot follow {node.describe()}, whose distribution changes during the run")
    if not isinstance(distribution.family, kind):
        raise RevError(f"{monitor}() cannot draw histories for {node.describe()}, from {distribution.family.name}")
    return distribution.family, lowering.operand(node), distribution.parameters


def _state_columns(drawn: NodeStates, kind: str, tree: Tree, wanted: Mapping[str, tuple[int, bool]]) -> Columns:
    """Each wanted column is of a node of `tree`, at the start of its branch or not."""
    if _SAME_KINDS.get(kind, kind) not in ([drawn.kind] if drawn.kind else ["NaturalNumbers", "Standard"]):
        raise RevError(f'the monitor has type="{kind}", but the states are of type "{drawn.kind or "NaturalNumbers"}"')
    nodes = drawn.tree.node_count
    own = []
    if tree.tips_by_key.keys() == drawn.tree.tips_by_key.keys():
        # A tree that moves has its own numbers at each sample, which are those in its log.
        own = list(range(tree.node_count)) if is_symbolic(drawn.tree) else matching_nodes(tree, drawn.tree)
    if sorted(own) != list(range(nodes)):
        raise RevError("the monitor's 'tree' is not the tree on which the states are drawn")
    places = np.array([own[node] + (0 if at_start else nodes) for node, at_start in wanted.values()])
    sites = size_of(drawn.ends) // nodes
    places = places[:, None] * sites + np.arange(sites)

    def texts(cells: Matrix, separator: str) -> list[str]:
        return states_text(cells.take(places, axis=1), drawn.labels, separator)

    return Columns(list(wanted), [drawn.starts, drawn.ends], block=texts)


@file_monitor(f"mnAncestralState(tree: Tree, ctmc: {DISCRETE}<stochastic>, type: String)")
def internal_states(
    lowering: Lowering, added: list[Node], digits: int, tree: Tree, ctmc: Node, kind: str
) -> list[Columns]:
    """Draw the state of each internal node of `tree` at each sample, in a column that has the node's number.

    `type` is that of the data. The nodes are drawn jointly, as by mnJointConditionalAncestralState.

    > monitor = mnAncestralState(tree, ctmc, type="Standard", filename="output/states.log")
    """
    family, value, parameters = source_of(lowering, "mnAncestralState", DrawsHistories, {"ctmc": ctmc})
    wanted = {str(node + 1): (node, False) for node in range(tree.tip_count, tree.node_count)}
    drawn = family.node_states(value, *parameters)
    return [_state_columns(drawn, kind, tree, wanted), *variable_columns(lowering, added, digits)]


@file_monitor(
    f"mnJointConditionalAncestralState(tree: Tree, {_SOURCES}, type: String, withTips: Bool = TRUE"
    ", withStartStates: Bool = TRUE)"
)
def ancestral_states(lowering: Lowering, added: list[Node], digits: int, tree: Tree, *arguments: Any) -> list[Columns]:
    """Draw the states of all nodes jointly at each sample. `type` is that of the data.

    end_i is the state at node i of `tree`, and start_i the state just after the speciation that begins its branch.
    withTips and withStartStates choose the columns. The process is a `ctmc`, or a `cdbdp` if it is a tree.

    > monitor = mnJointConditionalAncestralState(tree, ctmc=ctmc, type="Standard", filename="output/states.log")
    """
    *variables, kind, with_tips, with_starts = arguments
    sources = dict(zip(("ctmc", "cdbdp", "glhbdsp"), variables))
    family, value, parameters = source_of(lowering, "mnJointConditionalAncestralState", DrawsHistories, sources)
    wanted: dict[str, tuple[int, bool]] = {}
    for node in range(tree.node_count):
        wanted |= {f"start_{node + 1}": (node, True)} if with_starts else {}
        wanted |= {f"end_{node + 1}": (node, False)} if with_tips or node >= tree.tip_count else {}
    drawn = family.node_states(value, *parameters)
    return [_state_columns(drawn, kind, tree, wanted), *variable_columns(lowering, added, digits)]


@file_monitor(
    f"mnStochasticCharacterMap({_SOURCES}, include_simmap: Bool = TRUE, use_simmap_default: Bool = TRUE"
    ", index: Natural = 1)"
)
def character_maps(lowering: Lowering, added: list[Node], digits: int, *arguments: Any) -> list[Columns]:
    """Draw the whole history of the character `index` at each sample, and log each branch as {state,time:...}.

    A branch is listed from its young end to its old end, or the other way with use_simmap_default=FALSE.
    include_simmap adds the whole tree in SIMMAP format. The process is a `ctmc`, or a `cdbdp` if it is a tree.

    > monitors.append(mnStochasticCharacterMap(cdbdp=bisse, filename="output/maps.log"))
    """
    *variables, with_tree, youngest_first, character = arguments
    sources = dict(zip(("ctmc", "cdbdp", "glhbdsp"), variables))
    family, value, parameters = source_of(lowering, "mnStochasticCharacterMap", DrawsHistories, sources)
    drawn: CharacterMap = family.character_map(value, character, *parameters)
    names = [str(node + 1) for node in range(drawn.tree.node_count)] + ["simmap"] * with_tree
    tree_slots, tree_from = sampler(drawn.tree, ANY)
    width = sum(map(size_of, drawn.slots))

    @lru_cache(maxsize=1)
    def writer(tree_cells: bytes, separator: str) -> HistoryText:
        return HistoryText(tree_from(np.frombuffer(tree_cells)), separator, with_tree, youngest_first)

    def texts(rows: Matrix, separator: str) -> list[str]:
        lines = []
        for tree_cells, alike in itertools.groupby(rows, lambda cells: cells[width:].tobytes()):
            lines += writer(tree_cells, separator).lines([drawn.stays(cells[:width]) for cells in alike])
        return lines

    return [Columns(names, [*drawn.slots, *tree_slots], block=texts), *variable_columns(lowering, added, digits)]
