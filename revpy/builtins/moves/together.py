"""Moves that change many numbers by one step. They keep differences or ratios, which other moves must change."""

import math
from collections.abc import Sequence
from dataclasses import replace

from revpy.builtins.moves.declaring import kernel_move, move
from revpy.builtins.moves.increments import MULTIPLIER, bactrian, window
from revpy.builtins.moves.targets import position, reals
from revpy.builtins.registry import mutator
from revpy.engine.moves import Elements, Move, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.distribution import Movable, Support
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import is_number, scalar_type
from revpy.kernels.maths import exp, log
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import Kernel, Rng

_DIRECTED = "variables with a direction"


def _check_addition(receiver: Move, up: bool | None) -> None:
    if receiver.adds == "nothing":
        raise RevError(f"{receiver.name} takes its variables as arguments, so none can be added or removed")
    if up is None and receiver.adds == _DIRECTED:
        raise RevError(f"{receiver.name} needs a direction for each variable: up=TRUE or up=FALSE")
    if up is not None and receiver.adds != _DIRECTED:
        raise RevError(f"the variables of {receiver.name} have no direction; leave out 'up'")


@mutator("Move.addVariable(var/tree: Real|Real[]|Real[][]|Tree<node>, up: Bool = NULL)", live=True)
def add_variable(receiver: Move, node: Node, up: bool | None) -> Move:
    """Give mvAVMVN or an up-down move one more variable. In the latter, those with the same `up` go the same way.

    > joint = mvUpDownScale()
    > joint.addVariable(rates, up=TRUE)
    """
    _check_addition(receiver, up)
    return replace(receiver, added=(*receiver.added, (node, up)))


@mutator("Move.removeVariable(var/tree: Real|Real[]|Real[][]|Tree<node>, up: Bool = NULL)", live=True)
def remove_variable(receiver: Move, node: Node, up: bool | None) -> Move:
    """Undo addVariable() with the same arguments.

    > joint = mvAVMVN()
    > joint.addVariable(mu)
    > joint.removeVariable(mu)
    """
    _check_addition(receiver, up)
    if (node, up) not in receiver.added:
        direction = "" if up is None else " in that direction"
        raise RevError(f"{node.describe()} was not added to this {receiver.name}{direction}")
    return replace(receiver, added=tuple(entry for entry in receiver.added if entry != (node, up)))


def _add(x: Elements, step: float) -> float:
    for i in range(x.values.size):
        x.values[i] += x.signs[i] * step
    return 0.0


def _slide(x: Elements, rng: Rng, delta: float) -> float:
    return _add(x, window(rng, delta))


def _slide_bactrian(x: Elements, rng: Rng, sigma: float) -> float:
    return _add(x, sigma * bactrian(rng))


@kernel_move("mvVectorScale(x: Real[]<node>, lambda: RealPos = 1.0)", target_rate=0.23, keeps_sign=True, **MULTIPLIER)
def scale(x: Elements, rng: Rng, width: float) -> float:
    """Multiply all elements by one factor, drawn as in mvScale.

    > moves.append(mvVectorScale(rates))
    """
    step, net = window(rng, width), 0.0
    up, down = exp(step), exp(-step)
    for i in range(x.values.size):
        x.values[i] *= up if x.signs[i] > 0 else down if x.signs[i] < 0 else 1.0
        net += x.signs[i] if x.values[i] else 0.0  # no factor changes a 0
    return net * step


def _proposal(
    context: MoveContext, kernel: Kernel, step: Tuning, variables: Sequence[Stochastic], signs: Sequence[float] = ()
) -> Proposal:
    block, elements = context.elements(variables, signs)
    return Proposal(kernel, (elements, CHAIN_RNG, step.cell), block, step)


def _size(context: MoveContext, variables: Sequence[Stochastic]) -> int:
    return sum(context.movable(variable).slot.size for variable in variables)


def in_step(context: MoveContext, kernel: Kernel, step: Tuning, nodes: Sequence[tuple[Node, bool | None]]) -> Proposal:
    """Of nodes, each with whether it goes up. A tree takes along the variable that its root follows."""
    parts: list[Movable] = []
    signs: list[float] = []
    roots: dict[Stochastic, bool | None] = {}

    def include(variable: Stochastic, up: bool | None) -> None:
        parts.append(context.movable(variable))
        signs.extend([1.0 if up else -1.0] * parts[-1].slot.size)

    for node, up in (entry for entry in nodes if not is_number(scalar_type(entry[0].type))):
        from revpy.builtins.tree_moves.targets import Target  # models without trees need not load it

        target = Target(context, node)
        parts.append(Movable(target.state.times, Support()))
        signs += [sign if up else -sign for sign in target.scalable()]
        if (root := target.root_variable()) and roots.setdefault(root, up) != up:
            raise RevError(f"two trees that follow {root.describe()} cannot go in opposite directions")
    for root, up in roots.items():
        include(root, up)
    for node, up in (entry for entry in nodes if is_number(scalar_type(entry[0].type))):
        for variable in reals(context, node):
            if variable not in roots:
                include(variable, up)
            elif roots[variable] != up:
                raise RevError(f"{variable.describe()} is the age of the tree's root, so both must go the same way")
    context.moved[:] = dict.fromkeys(context.moved)
    block, elements = context.elements_of(parts, signs)
    return Proposal(kernel, (elements, CHAIN_RNG, step.cell), block, step)


def _up_down(context: MoveContext, kernel: Kernel, step: Tuning) -> Proposal:
    return in_step(context, kernel, step, context.move.added)


@move("mvUpDownSlide(delta/lambda: RealPos = 1.0)", target_rate=0.44, adds=_DIRECTED)
def up_down_slide(context: MoveContext, delta: float) -> Proposal:
    """Add one step, drawn as in mvSlide, to the variables added with up=TRUE, and take it from the others.

    > joint = mvUpDownSlide(delta=0.5)
    > joint.addVariable(mu, up=TRUE)
    > joint.addVariable(steps, up=FALSE)
    > moves.append(joint)
    """
    return _up_down(context, _slide, Tuning("delta", delta))


@move("mvUpDownSlideBactrian(lambda: RealPos = 1.0)", target_rate=0.44, adds=_DIRECTED)
def up_down_slide_bactrian(context: MoveContext, sigma: float) -> Proposal:
    """As mvUpDownSlide, with a step drawn as in mvSlideBactrian.

    > joint = mvUpDownSlideBactrian()
    > joint.addVariable(mu, up=TRUE)
    > joint.addVariable(steps, up=FALSE)
    > moves.append(joint)
    """
    return _up_down(context, _slide_bactrian, Tuning("lambda", sigma))


@move("mvUpDownScale(lambda: RealPos = 1.0)", target_rate=0.44, adds=_DIRECTED)
def up_down_scale(context: MoveContext, width: float) -> Proposal:
    """Multiply the variables added with up=TRUE by one factor, drawn as in mvScale, and divide the others by it.

    Of a tree it scales the ages of the splits, or the branch lengths.

    > joint = mvUpDownScale()
    > joint.addVariable(rate, up=TRUE)
    > joint.addVariable(rates, up=FALSE)
    > moves.append(joint)
    """
    return _up_down(context, scale, Tuning("lambda", width, **MULTIPLIER))


def _slide_some(context: MoveContext, x: Node, numbers: Sequence[int], step: Tuning) -> Proposal:
    variables = reals(context, x)
    size = _size(context, variables)
    chosen = {position(context, number, size, "element") for number in numbers} or range(size)
    return _proposal(context, _slide, step, variables, [float(i in chosen) for i in range(size)])


@move("mvVectorSlide(x: Real[]<node>, elements: Natural[] = [], delta: RealPos = 1.0)", target_rate=0.44)
def vector_slide(context: MoveContext, x: Node, numbers: Sequence[int], delta: float) -> Proposal:
    """Add one step, drawn as in mvSlide, to these elements, or to all if none is named.

    > moves.append(mvVectorSlide(steps, elements=[1, 2]))
    """
    return _slide_some(context, x, numbers, Tuning("delta", delta))


@move("mvVectorFixedSingleElementSlide(x: Real[]<node>, lambda: RealPos = 1.0, element: Natural = 1)", target_rate=0.44)
def fixed_element_slide(context: MoveContext, x: Node, width: float, number: int) -> Proposal:
    """Slide this one element within a window of width lambda.

    > moves.append(mvVectorFixedSingleElementSlide(steps, element=2))
    """
    return _slide_some(context, x, [number], Tuning("lambda", width))


@move("mvVectorSlideRecenter(x: Real[]<node>, mean: Real<stochastic>, delta: RealPos = 1.0)", target_rate=0.44)
def slide_with_mean(context: MoveContext, x: Node, mean: Node, delta: float) -> Proposal:
    """Add one step, drawn as in mvSlide, to all elements and to the mean of their distribution.

    > moves.append(mvVectorSlideRecenter(steps, mu))
    """
    return _proposal(context, _slide, Tuning("delta", delta), reals(context, x) + reals(context, mean))


def _spread(x: Elements, rng: Rng, width: float, count: int, logs: bool) -> float:
    """Stretch the first `count` numbers about their mean, and multiply any after them by the same factor."""
    step, total, free = window(rng, width), 0.0, 0.0
    for i in range(count):
        if x.signs[i]:
            total += log(x.values[i]) if logs else x.values[i]
            free += 1
    factor, mean = exp(step), total / free
    for i in range(x.values.size):
        if x.signs[i] and i >= count:
            x.values[i] *= factor
        elif x.signs[i]:
            stretched = mean + factor * ((log(x.values[i]) if logs else x.values[i]) - mean)
            x.values[i] = exp(stretched) if logs else stretched
    # The mean stays, so one dimension is not stretched. With logs the product stays too, so exp adds nothing.
    return (x.free - 1) * step if free else -math.inf


def _shrink_expand(context: MoveContext, x: Node, sd: Node | None, width: float, logs: bool) -> Proposal:
    variables = reals(context, x)
    step = Tuning("lambda", width, highest=5)
    proposal = _proposal(context, _spread, step, variables + (reals(context, sd) if sd else []))
    return proposal._replace(operands=(*proposal.operands, _size(context, variables), logs))


@move("mvShrinkExpand(x: Real[]<node>, sd: Real<stochastic> = NULL, lambda: RealPos = 1.0)", target_rate=0.23)
def shrink_expand(context: MoveContext, x: Node, sd: Node | None, width: float) -> Proposal:
    """Multiply the elements' distances from their mean, and sd if given, by one factor, drawn as in mvScale.

    > moves.append(mvShrinkExpand(steps, sd=rate))
    """
    return _shrink_expand(context, x, sd, width, logs=False)


@move("mvShrinkExpandScale(x: RealPos[]<node>, sd: Real<stochastic> = NULL, lambda: RealPos = 1.0)", target_rate=0.23)
def shrink_expand_logs(context: MoveContext, x: Node, sd: Node | None, width: float) -> Proposal:
    """As mvShrinkExpand, on the logarithms of the elements.

    > moves.append(mvShrinkExpandScale(rates))
    """
    return _shrink_expand(context, x, sd, width, logs=True)
