"""Monitors of the rates and states along the branches of a dnCDBDP tree."""

from typing import Any

from revpy.builtins.monitors.columns import Columns, variable_columns
from revpy.builtins.monitors.files import file_monitor
from revpy.builtins.monitors.histories import source_of
from revpy.builtins.sse.distribution import StateDependent, state_count, table_row
from revpy.engine.lowering import Lowering
from revpy.graph.nodes import Node
from revpy.phylo.sse.descent import EXTINCTION, SHIFTS, SPECIATION, TIME_IN_STATES


def _history(lowering: Lowering, monitor: str, **variables: Node | None) -> tuple[Any, int, int]:
    """The table of a history that is drawn at each sample, and the numbers of nodes and of states."""
    family, tree, parameters = source_of(lowering, monitor, StateDependent, variables)
    given = family.arguments(parameters)
    return family.history(tree, given), tree.node_count, state_count(given)


@file_monitor("mnStochasticBranchRate(cdbdp: TimeTree<stochastic> = NULL, glhbdsp: TimeTree<stochastic> = NULL)")
def branch_rates(
    lowering: Lowering, added: list[Node], digits: int, cdbdp: Node | None, glhbdsp: Node | None
) -> list[Columns]:
    """Draw a history at each sample, and log each branch's mean speciation and extinction rate and its shifts.

    > monitors.append(mnStochasticBranchRate(cdbdp=bisse, filename="output/rates.log"))
    """
    table, nodes, _ = _history(lowering, "mnStochasticBranchRate", cdbdp=cdbdp, glhbdsp=glhbdsp)
    rows = {"avg_lambda": SPECIATION, "avg_mu": EXTINCTION, "num_shifts": SHIFTS}
    names = [f"{name}[{node + 1}]" for name in rows for node in range(nodes)]
    operands = [table_row(table, row, nodes) for row in rows.values()]
    return [Columns(names, operands, f"%.{digits}g"), *variable_columns(lowering, added, digits)]


@file_monitor("mnStochasticBranchStateTimes(cdbdp: TimeTree<stochastic>)")
def state_times(lowering: Lowering, added: list[Node], digits: int, cdbdp: Node) -> list[Columns]:
    """Draw a history at each sample, and log the length of the tree that is in each state.

    > monitors.append(mnStochasticBranchStateTimes(bisse, filename="output/times.log"))
    """
    table, _, states = _history(lowering, "mnStochasticBranchStateTimes", cdbdp=cdbdp)
    names = [str(state + 1) for state in range(states)]
    times = Columns(names, [table_row(table, TIME_IN_STATES, states)], f"%.{digits}g")
    return [times, *variable_columns(lowering, added, digits)]
