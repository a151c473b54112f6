"""Giving a tree to a variable also settles the age of its root."""

from revpy.builtins.core import stochastic
from revpy.builtins.registry import procedure
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import Observed, TimeTreePrior
from revpy.errors import RevError
from revpy.graph.nodes import Deterministic, Node, Stochastic, ancestors
from revpy.graph.types import scalar_type
from revpy.language.callables import BuiltinBinding
from revpy.language.interpreter import Interpreter
from revpy.phylo.tree import Tree


def _starts_at_root(variable: Stochastic) -> bool:
    family = innermost(variable.distribution).family
    return isinstance(family, TimeTreePrior) and family.follows_parameters


def free_age(variable: Stochastic, label: str = "rootAge") -> Stochastic | None:
    """The unclamped stochastic variable that was passed under this label, if one was."""
    base = innermost(variable.distribution)
    for node in ancestors(variable.parents, stop=lambda parent: not scalar_type(parent.type).draws):
        if node.value is base and isinstance(node, Deterministic) and isinstance(node.operation, BuiltinBinding):
            for parameter, indices in node.operation.places:
                if parameter.label == label and isinstance(age := node.parents[indices[0]], Stochastic):
                    return None if age.clamped else age
    return None


def _give(interpreter: Interpreter, variable: Stochastic, x: Node, clamps: bool) -> None:
    act = stochastic.clamp if clamps else stochastic.set_value
    if not _starts_at_root(variable) or not isinstance(x.value, Tree) or x.value.ages is None:
        return act(interpreter, variable, x)
    age, root_age = free_age(variable), float(x.value.ages[-1])
    before = age and (age.state, age.chosen)
    if age:
        age.set_value(root_age)
    try:
        act(interpreter, variable, x)
    except RevError:
        if age and before:
            age.restore(*before)
        raise
    if variable.clamped:
        variable.restore(Observed(variable.value), True)
        if age:
            interpreter.warn(
                f"the root's age is part of the data in {variable.describe()}, so {age.describe()} is now "
                f"{root_age:g} and no move can change it; use setValue() on the tree to let its root move",
                interpreter.position,
            )
    return None


@procedure("TimeTree<stochastic>.clamp(x: Any<node>)")
def clamp(interpreter: Interpreter, variable: Stochastic, x: Node) -> None:
    """Fix the variable at an observed tree. A stochastic rootAge takes the age of its root, and stays there.

    > psi.clamp(tree)
    """
    _give(interpreter, variable, x, clamps=True)


@procedure("TimeTree<stochastic>.setValue(x: Any<node>)")
def set_value(interpreter: Interpreter, variable: Stochastic, x: Node) -> None:
    """Give the variable a tree. A stochastic rootAge takes the age of its root, which follows it from then on.

    > psi.setValue(tree)
    """
    _give(interpreter, variable, x, clamps=False)


@procedure("TimeTree<stochastic>.unclamp()")
def unclamp(interpreter: Interpreter, variable: Stochastic) -> None:
    """Free a clamped tree. It keeps its value, and its root follows rootAge again.

    > psi.clamp(tree)
    > psi.unclamp()
    """
    stochastic.unclamp(interpreter, variable)
    if isinstance(variable.state, Observed):
        variable.restore(variable.state.tree, True)
