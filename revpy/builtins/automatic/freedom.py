"""What a script's own moves leave free. More moves may speed that up, but must not free what it holds fixed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from revpy.builtins.distributions.events import Events
from revpy.builtins.distributions.mixtures import JumpState
from revpy.builtins.tree_priors.constrained import innermost
from revpy.engine.lowering import Lowering
from revpy.engine.sampler import BuiltMove
from revpy.graph.nodes import Stochastic
from revpy.kernels.operands import is_symbolic
from revpy.phylo.live_tree import LiveTree

# These reach only some of a variable's values: they keep ratios, differences or other elements.
_PARTIAL = (
    *("mvVectorScale", "mvVectorSlide", "mvUpDown", "mvShrinkExpand", "mvVectorFixed", "mvHierarchy"),
    *("mvCorrelationMatrixSpecific", "mvCorrelationMatrixElementSwap", "mvVectorElementSwap", "mvElementSwap"),
    *("mvHSRFIntervalSwap", "mvTreeScale", "mvRootTime", "mvRateAge", "mvNodeRateTime", "mvConstantDistance"),
)
_ON_EVERY_TIME = (
    *("mvBranchLength", "mvNodeTime", "mvSubtreeScale", "mvNodeRateTime", "mvRateAge", "mvConstantDistance"),
    *("mvSpeciesNodeTime", "mvSpeciesSubtreeScale"),
)


class Freedom(NamedTuple):
    values: bool  # the numbers, or a tree's inner ages or its lengths
    form: bool  # the topology, the component of a mixture or the number of events


def whole_freedom(variable: Stochastic) -> Freedom:
    return Freedom(getattr(innermost(variable.distribution).family, "has_times", True), True)


def _freedom(lowering: Lowering, variable: Stochastic, moves: Sequence[BuiltMove]) -> Freedom:
    state, used = lowering.states[variable], [built for built in moves if built.move.weight > 0]
    written = {slot for built in used for slot in built.proposal.block.slots}
    if isinstance(state, LiveTree):
        return Freedom(any(built.move.name.startswith(_ON_EVERY_TIME) for built in used), state.parents in written)
    if isinstance(state, Events):  # moves on values are for one column each
        return Freedom(state.number in written, state.number in written)
    is_placed = variable.chosen and not variable.distribution.family.has_hidden_part
    is_fixed_on_purpose = is_placed or len(used) < len(moves)
    if not used or not is_symbolic(state):
        return Freedom(not is_fixed_on_purpose, not is_fixed_on_purpose)
    whole = [built for built in used if not (built.move.name.startswith(_PARTIAL) or built.proposal.keeps_sign)]
    return Freedom(bool(whole) or not is_fixed_on_purpose, isinstance(state, JumpState) and state.is_free in written)


def allowed_by(lowering: Lowering, moves: Sequence[BuiltMove]) -> dict[Stochastic, Freedom]:
    """A variable that has no move, and that no setValue() placed, sits at a chance draw: its move was forgotten."""
    by_variable = defaultdict(list)
    for built in moves:
        for variable in built.variables:
            by_variable[variable].append(built)
    found = {v: _freedom(lowering, v, by_variable[v]) for v in lowering.states if v.can_move}
    return {variable: freedom for variable, freedom in found.items() if any(freedom)}
