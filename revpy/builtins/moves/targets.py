"""Find the variables that a move is to change, and refuse those whose constraints it would break."""

from collections.abc import Callable

from revpy.engine.moves import MoveContext
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import INTEGER, SIMPLEX, fits, is_matrix, scalar_type

Choose = Callable[[MoveContext, Node], list[Stochastic]]

# By kind of value: what it is called, and the moves that suit it.
_KINDS = {
    "interval": ("continuous", "mvSlide, mvScale or their vector and matrix forms"),
    "integers": ("a whole number", "mvRandomIntegerWalk"),
    "simplex": ("a simplex", "mvBetaSimplex or mvDirichletSimplex"),
    "correlation": ("a correlation matrix", "mvCorrelationMatrixSingleElementBeta"),
    "positive definite": ("a symmetric matrix", "mvSymmetricMatrixElementSlide"),
}


def kind_of(context: MoveContext, variable: Stochastic) -> str:
    kind = context.movable(variable).support.kind
    if fits(scalar_type(variable.type), INTEGER):
        return "integers"
    return kind if kind != "other" else "simplex" if variable.type is SIMPLEX else "interval"


def of_kind(*kinds: str) -> Choose:
    def choose(context: MoveContext, node: Node) -> list[Stochastic]:
        variables = context.variables(node)
        for variable in variables:
            if (kind := kind_of(context, variable)) not in kinds:
                what, moves = _KINDS[kind]
                raise RevError(f"{context.move.name} cannot change {variable.describe()}, which is {what}; use {moves}")
        return variables

    return choose


reals = of_kind("interval")


def correlations(context: MoveContext, node: Node) -> list[Stochastic]:
    (variable,) = context.variables(node)
    shape = context.movable(variable).slot.shape
    if not is_matrix(variable.type) or shape[0] != shape[1] or shape[0] < 2:
        raise RevError(f"{context.move.name} needs a correlation matrix of two rows or more")
    return [variable]
