"""Find a state with a finite posterior for a chain to start from.

Steps are checked in order, so the first that fails says how far a state got. The search changes only what that step
depends on, and keeps a change unless an earlier step then fails. It thus meets many constraints one at a time, and,
as it also jumps far out into the tails, reaches data that no draw from the prior would allow.
"""

import math
from collections.abc import Callable, Collection
from functools import singledispatch
from typing import Any

import numpy as np

from revpy.engine.chain import Chain
from revpy.engine.lowering import Lowering
from revpy.errors import RevError
from revpy.graph.nodes import Deterministic, Node, Stochastic, ancestors
from revpy.graph.types import is_number
from revpy.kernels.operands import Slot, is_symbolic
from revpy.kernels.types import Rng

_TRIES_WITH_CHOSEN_VALUES = 20
_TRIES_WITH_DRAWS_ALONE = 10
_LOG_JUMP_SIZES = (math.log(1e-3), math.log(20))


@singledispatch
def mend(state: Any, variable: Stochastic, free: Collection[Stochastic], rng: Rng) -> bool:
    """Build the variable a state that suits what depends on it, changing others only if they are `free`.

    Classes of state register here. Returns whether it did, or raises a RevError that says why none can exist.
    """
    return False


_NO_MENDING = mend.dispatch(object)


class _Search:
    def __init__(self, chain: Chain, lowering: Lowering, moved: Collection[Stochastic]) -> None:
        self.chain, self.moved = chain, moved
        self.slots = {node: slots for node, slots in lowering.states.items() if is_symbolic(slots)}
        self.owners = {density: node for node, density in [*lowering.densities.items(), *lowering.hidden.items()]}
        self.confining = {node: confine for node, confine in lowering.confining.items() if node in moved}
        self.obstacle = ""  # why the last try to mend a state failed

    def load(self, nodes: Collection[Stochastic]) -> Slot | None:
        for node in nodes:
            if node in self.confining:
                node.restore(self.confining[node](node.state), node.chosen)
            self.chain.load(self.slots[node], node.state)
        return self.chain.refresh()

    def suspects(self, failed: Slot, misses: int) -> list[Stochastic]:
        """Values that the script set are kept while there is hope, and for good if no move could change them."""
        owner = self.owners.get(failed)
        involved = ancestors([owner]) if owner else self.slots
        return [
            node
            for node in involved
            if isinstance(node, Stochastic) and node in self.slots
            if not node.chosen
            or node.distribution.family.has_hidden_part
            or (node in self.moved and misses >= _TRIES_WITH_CHOSEN_VALUES)
        ]

    def build(self, failed: Slot, nodes: list[Stochastic], afresh: bool) -> Slot | None:
        """Let states that know how mend themselves, if `afresh` after new draws of the others."""
        able = [node for node in nodes if node in self.moved and mend.dispatch(type(node.state)) is not _NO_MENDING]
        if not able:
            return failed
        before, rng, self.obstacle = [(node.state, node.chosen) for node in nodes], self.chain.rng, ""
        try:
            for node in (node for node in nodes if afresh and node not in able):
                _redraw(node, rng)
            if sum(mend(node.state, node, nodes, rng) for node in able):
                now = self.load(nodes)
                if now is None or now.serial > failed.serial:
                    return now
        except RevError as error:
            self.obstacle = error.message
        for node, (state, chosen) in zip(nodes, before):
            node.restore(state, chosen)
        return self.load(nodes)

    def improve(self, failed: Slot, misses: int) -> Slot | None:
        """Try one change. Returns the first step that fails in the state that is kept."""
        rng, nodes = self.chain.rng, self.suspects(failed, misses)
        if misses == 1 or misses % _TRIES_WITH_CHOSEN_VALUES == 0:
            failed_now = self.build(failed, nodes, afresh=misses > _TRIES_WITH_CHOSEN_VALUES)
            if failed_now is not failed:
                return failed_now
        if len(nodes) > 1 and misses % 2:
            nodes = [nodes[rng.integers(len(nodes))]]
        before = [(node.state, node.chosen) for node in nodes]
        far = misses >= _TRIES_WITH_DRAWS_ALONE and rng.random() < 0.7
        try:
            for node in nodes:
                # A variable that no move changes would be stuck in the tail.
                if not (far and node in self.moved and _jump(node, rng)):
                    _redraw(node, rng)
            now = self.load(nodes)
            # A jump that gains nothing is undone, lest the search drift off to infinity.
            if now is None or now.serial >= failed.serial + far:
                return now
        except RevError:
            pass  # these values leave a later variable nothing to draw from
        for node, (state, chosen) in zip(nodes, before):
            node.restore(state, chosen)
        return self.load(nodes)


def _redraw(node: Stochastic, rng: Rng) -> None:
    """Data are kept: of a variable that holds some, only the hidden part is drawn."""
    family, parameters = node.distribution
    if node.chosen and family.has_hidden_part:
        node.restore(family.restart_hidden(rng, node.state, *parameters), True)
    else:
        node.redraw(rng)


def _jump(node: Stochastic, rng: Rng) -> bool:
    """Take a number a step of random size, from tiny to vast, within its support. Returns whether it could."""
    support, x = node.distribution.support(), node.state
    if not is_number(node.type) or not isinstance(x, int | float) or support.kind not in ("interval", "integers"):
        return False
    lower, upper = support.lower, support.upper
    factor = math.exp(min(rng.normal() * math.exp(rng.uniform(*_LOG_JUMP_SIZES)), 100))
    if support.kind == "integers" or not lower < x < upper or (lower, upper) == (-math.inf, math.inf):
        x += rng.normal() * 10 ** rng.uniform(-2, 4) * (1 if rng.random() < 0.8 else abs(x))
    elif math.isinf(upper - lower):
        bound = lower if math.isinf(upper) else upper
        x = bound + (x - bound) * factor
    else:
        x = lower + (upper - lower) / (1 + factor * (upper - x) / (x - lower))
    x = round(x) if support.kind == "integers" else float(x)
    if not lower <= x <= upper:
        return False
    node.restore(x, False)
    return True


def find_start(
    chain: Chain,
    lowering: Lowering,
    moved: Collection[Stochastic],
    redraw: bool,
    tries: int,
    show: Callable[[Node], str],
) -> None:
    """Start from the model's values, or with `redraw` from the prior. Give up after `tries` without progress."""
    search = _Search(chain, lowering, moved)
    for node in search.slots:
        if redraw and node in moved and not node.chosen:
            node.redraw(chain.rng)
    failed, misses = search.load(search.slots), 1
    while failed is not None:
        if misses >= tries or not search.suspects(failed, tries):
            if search.obstacle:
                owner = search.owners.get(failed)
                raise RevError(f"found no starting values: {search.obstacle}", owner.position if owner else None)
            raise _no_start(search.owners.get(failed), float(np.sum(chain.memory.view(failed))), misses, show)
        before, failed = failed, search.improve(failed, misses)
        misses = misses + 1 if failed is before else 1


def _no_start(node: Stochastic | None, density: float, tries: int, show: Callable[[Node], str]) -> RevError:
    message = "found no starting values with a finite posterior"
    if node is None:
        return RevError(f"{message}: a computation in the model failed numerically in all {tries} tries")
    source = node.parents[0]
    while isinstance(source, Deterministic) and not source.operation.name:  # a distribution held in a variable
        source = source.parents[0]
    given = ", ".join(f"{p.name} = {show(p)}" if p.name else show(p) for p in source.parents)
    verdict = "is impossible" if density == -math.inf else "has no finite density"
    effort = f"All {tries} tries to mend that failed" if tries > 1 else "No free variable bears on that"
    return RevError(
        f"{message}: {node.describe()} = {show(node)} {verdict} under "
        f"{node.distribution.family.name}({given or '...'}){_reason(node)}. {effort}",
        node.position,
    )


def _reason(node: Stochastic) -> str:
    support = node.distribution.support()
    values: Any = node.value
    if support.kind in ("interval", "integers") and isinstance(values, int | float | list):
        if np.any(np.less(values, support.lower)):
            return f", which allows nothing below {support.lower:g}"
        if np.any(np.greater(values, support.upper)):
            return f", which allows nothing above {support.upper:g}"
    return ""
