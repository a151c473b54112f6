"""Methods of a variable drawn from dnCDBDP."""

from collections.abc import Callable
from typing import Any

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.core import stochastic
from revpy.builtins.registry import declare, procedure
from revpy.builtins.sse.distribution import StateDependent, state_count, table_row
from revpy.builtins.sse.values import TreeWithStates, with_states
from revpy.builtins.tree_priors.family import Arguments, Observed
from revpy.errors import RevError
from revpy.formats.simmap import simmap_text
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import type_named
from revpy.kernels.operands import CHAIN_RNG, is_symbolic
from revpy.language.interpreter import Interpreter
from revpy.language.variables import Follow
from revpy.phylo.alphabets import natural_numbers
from revpy.phylo.characters import DiscreteData
from revpy.phylo.matching import unused_rows
from revpy.phylo.sse import descent, expectations, histories

_Table = Callable[[Interpreter, TreeWithStates, Distribution], Any]


def _process_of(distribution: Distribution, method: str = "this method") -> tuple[StateDependent, Arguments]:
    family, parameters = distribution
    if not isinstance(family, StateDependent):
        raise RevError(f"{method} needs a tree from dnCDBDP, not one from {family.name}")
    return family, family.arguments(parameters)


def _replace(variable: Stochastic, tree: TreeWithStates) -> None:
    variable.restore(Observed(tree) if isinstance(variable.state, Observed) else tree, True)


@procedure(f"TimeTree<stochastic>.clampCharData(value: {DISCRETE})")
def clamp_states(interpreter: Interpreter, variable: Stochastic, data: DiscreteData) -> None:
    """Give the tips of a dnCDBDP tree their observed states. Clamp the tree first: a new tree has no states.

    > bisse.clampCharData(habitat)
    """
    states = state_count(_process_of(variable.distribution, "clampCharData()")[1])
    if not variable.chosen and not variable.clamped:
        raise RevError(f"clamp {variable.describe()} to a tree before clampCharData()")
    tree = TreeWithStates.of(variable.value, data)
    tree.tip_codes(states)
    remarks = list(unused_rows(tree.names, data.names))
    if data.included_characters.size > 1:
        remarks.append(f"only the first of the data's {data.included_characters.size} characters is used")
    if (named := len(data.alphabet.states)) < states:
        remarks.append(
            f"the data have {named} states and the rates {states}, so no scored tip can be in the last "
            f"{states - named}; for hidden states, use the data's expandCharacters()"
        )
    for remark in remarks:
        interpreter.warn(remark, interpreter.position)
    _replace(variable, tree)


@procedure(f"TimeTree<stochastic>.getCharData() -> {DISCRETE}")
def tip_states(_: Interpreter, variable: Stochastic) -> DiscreteData:
    """The clamped or simulated states at the tips of a dnCDBDP tree. They are all missing if it has neither.

    > X ~ dnCDBDP(rootAge=3, speciationRates=[0.3, 0.6], extinctionRates=[0.1, 0.1])
    > X.getCharData()
    """
    alphabet = natural_numbers(state_count(_process_of(variable.distribution, "getCharData()")[1]))
    tree: TreeWithStates = variable.value
    return tree.tip_states or DiscreteData.from_codes(tree.names, [[alphabet.missing]] * tree.tip_count, alphabet)


def _stays(interpreter: Interpreter, tree: TreeWithStates, distribution: Distribution) -> histories.Stays:
    if tree.truth:
        return tree.truth.stays

    def draw(family: StateDependent, given: Arguments) -> Any:
        return histories.draw_stays(int(interpreter.rng.integers(2**63)), *family.operands(tree, given))

    stays: histories.Stays | None = _remembered(tree, distribution, "stays", draw)
    if stays is None:
        raise RevError("the tree has no density under these rates, so no history can be drawn")
    return stays


@procedure("TimeTree<stochastic>.getCharHistory() -> String")
def history_text(interpreter: Interpreter, variable: Stochastic) -> str:
    """The history of a dnCDBDP tree in SIMMAP format: the true one if the tree was simulated, else a drawn one.

    > bisse.getCharHistory()
    """
    _process_of(variable.distribution, "getCharHistory()")
    return simmap_text(variable.value, _stays(interpreter, variable.value, variable.distribution), 6)


@procedure("TimeTree<stochastic>.redraw()")
def redraw(interpreter: Interpreter, variable: Stochastic) -> None:
    """Draw a new tree. Under dnCDBDP with simulateCondition="tree", keep the tree and draw new states on it.

    > psi.redraw()
    """
    family, parameters = variable.distribution
    keeps_tree = isinstance(family, StateDependent) and family.arguments(parameters)["simulateCondition"] == "tree"
    if variable.clamped or not keeps_tree:
        return stochastic.redraw(interpreter, variable)
    assert isinstance(family, StateDependent)
    tree = TreeWithStates.of(variable.value)
    stays = _stays(interpreter, tree, variable.distribution)
    return _replace(variable, TreeWithStates.simulated(tree, stays, family.process(family.arguments(parameters))))


def _remembered(tree: Any, distribution: Distribution, kind: str, find: Callable[..., Any]) -> Any:
    """So that the methods of one kind share a pass over the tree, and describe the same history."""
    tables = with_states(tree).tables
    if kind not in tables or tables[kind][0] is not tree or tables[kind][1] is not distribution:
        tables[kind] = tree, distribution, find(*_process_of(distribution))
    return tables[kind][2]


def _drawn(interpreter: Interpreter, tree: TreeWithStates, distribution: Distribution) -> Any:
    def draw(family: StateDependent, given: Arguments) -> Any:
        if is_symbolic((tree, distribution)):
            return family.history(tree, given, CHAIN_RNG)
        return histories.table_of(_stays(interpreter, tree, distribution), family.process(given))

    if not is_symbolic((tree, distribution)) and tree.truth:
        return tree.truth.table
    return _remembered(tree, distribution, "drawn", draw)


def _means(_: Interpreter, tree: TreeWithStates, distribution: Distribution) -> Any:
    def find(family: StateDependent, given: Arguments) -> Any:
        return expectations.branch_means(*family.operands(tree, given))

    return _remembered(tree, distribution, "means", find)


def _declare_row(names: str, element: str, table: _Table, row: int, doc: str) -> None:
    name, type_ = names.partition("|")[0], type_named(f"{element}[]")
    assert type_

    def method(interpreter: Interpreter, variable: Stochastic) -> Node:
        def values(tree: Any, distribution: Distribution) -> Any:
            states = state_count(_process_of(distribution, f"{name}()")[1])
            size = states if row == descent.TIME_IN_STATES else tree.node_count
            found = table_row(table(interpreter, tree, distribution), row, size)
            return found if is_symbolic(found) else found.astype(int if element == "Natural" else float).tolist()

        return Follow(name, values, lambda *_: type_).node(variable, variable.parents[0])

    doc += f"\n\n> bisse.{name}()"
    declare(f"TimeTree<stochastic>.{names}() -> {type_}", method, doc=doc, pure=False, takes_context=True)


_ONE = "in one history of a dnCDBDP tree: the true one if the tree was simulated, else one drawn given the rates."
_ALL = "averaged exactly over the histories of a dnCDBDP tree, given the rates."
for _names, _element, _row, _what in [
    ("averageSpeciationRate", "RealPos", descent.SPECIATION, "The mean speciation rate along each branch"),
    ("averageExtinctionRate", "RealPos", descent.EXTINCTION, "The mean extinction rate along each branch"),
    ("numberEvents", "Natural", descent.SHIFTS, "The number of shifts along each branch"),
    ("getTimeInStates|getTimeInState", "RealPos", descent.TIME_IN_STATES, "The length of the tree in each state"),
]:
    _declare_row(_names, _element, _drawn, _row, f"{_what}, {_ONE}")
for _names, _element, _row, _what in [
    ("expectedSpeciationRate", "RealPos", descent.SPECIATION, "The mean speciation rate along each branch"),
    ("expectedExtinctionRate", "RealPos", descent.EXTINCTION, "The mean extinction rate along each branch"),
    ("expectedNetRate", "Real", expectations.NET_RATE, "Speciation less extinction along each branch"),
    ("expectedNumberEvents", "RealPos", descent.SHIFTS, "The number of shifts along each branch"),
    ("shiftProbability", "Probability", expectations.SHIFT_PROBABILITY, "Whether each branch has a shift"),
    ("expectedTimeInStates", "RealPos", descent.TIME_IN_STATES, "The length of the tree in each state"),
]:
    _declare_row(_names, _element, _means, _row, f"{_what}, {_ALL}")
