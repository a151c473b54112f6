"""Find a state with a finite posterior for a chain to start from."""

from collections.abc import Callable, Collection

from revpy.engine.chain import Chain
from revpy.engine.lowering import Lowering
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import Slot, is_symbolic

_TRIES_WITH_CHOSEN_VALUES = 20


def find_start(
    chain: Chain,
    lowering: Lowering,
    moved: Collection[Stochastic],
    redraw: bool,
    tries: int,
    show: Callable[[Node], str],
) -> None:
    """Start from the model's values, or with `redraw` from the prior, and draw again until the posterior is finite.

    Values that the script set are kept while there is hope, and for good if no move could change them.
    """
    variables = {node: slots for node, slots in lowering.states.items() if is_symbolic(slots)}
    failed = None
    for attempt in range(tries):
        for node, slots in variables.items():
            if node.chosen:
                draws = node in moved and attempt >= _TRIES_WITH_CHOSEN_VALUES
            else:
                draws = attempt > 0 or (redraw and node in moved)
            if draws:
                node.redraw(chain.rng)
            chain.load(slots, node.state)
        failed = chain.refresh()
        if failed is None:
            return
    raise _no_start(lowering, failed, chain, tries, show)


def _no_start(
    lowering: Lowering, failed: Slot | None, chain: Chain, tries: int, show: Callable[[Node], str]
) -> RevError:
    message = f"found no starting values with a finite posterior in {tries} tries"
    node = next((node for node, density in lowering.densities.items() if density is failed), None)
    if node is None or failed is None:
        return RevError(f"{message}: a computation in the model fails numerically")
    given = ", ".join(f"{p.name} = {show(p)}" if p.name else show(p) for p in node.parents[0].parents)
    return RevError(
        f"{message}. In the last, {node.describe()} = {show(node)} had log density "
        f"{float(chain.memory.view(failed))} under {node.distribution.family.name}({given or '...'})",
        node.position,
    )
