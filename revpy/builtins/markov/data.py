"""Simulate a discrete trait, and recode traits into the states of a model."""

from typing import Any

from revpy.builtins.characters.types import DISCRETE, EITHER
from revpy.builtins.registry import function, procedure
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.language.variables import check_size
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import states
from revpy.phylo.markov.simulation import simulate_mk
from revpy.phylo.markov.states import Trait, one_character
from revpy.phylo.tree import Tree


@procedure(
    "simMk(tree: Tree, Q: RateGenerator|Real[][], anc: String|RealPos[] = NULL, rates: RealPos|RealPos[] = 1"
    f", states: String[] = NULL, nsim: Natural = 1) -> {DISCRETE}"
)
def simulate(
    interpreter: Interpreter, tree: Tree, q: Any, root: Any, rates: Any, names: Any, count: int
) -> DiscreteData:
    """Simulate nsim discrete traits at the tips of a tree.

    anc is the root's state, or the frequencies to draw it from, by default equal. `rates` multiply the lengths of
    the edges, by the numbers of the nodes below them. `states` names the rows of Q, by default "0", "1" and so on;
    beside "A" and "B", the name "A+B" is their polymorphism.

    > simMk(tree, fnJC(2), anc="wet", states=["wet", "dry"]).show()
    """
    check_size(count * tree.node_count)
    if count == 0:
        raise RevError("'nsim' must be at least 1")
    return simulate_mk(interpreter.rng, tree, q, root, rates, names, count)


@function(
    f"polyStates(x: {EITHER}, ordered: Bool = FALSE, order: String[] = NULL, maxPoly: Natural = NULL) -> {DISCRETE}"
)
def polymorphic_states(x: Trait, ordered: bool, order: list[str] | None, most: int | None) -> DiscreteData:
    """A trait with each combination of its states as a state, to clamp to a model from fnPolyMk().

    The combinations come by size: A, B, C, A+B, A+C, B+C, A+B+C. If ordered, they are the runs of neighbours,
    by their first member: A, A+B, A+B+C, B, B+C, C. None has more than maxPoly states.

    > polyStates(simMk(tree, fnJC(3), states=["A", "B", "A+B"])).show()
    """
    return states.as_sets(one_character(x), ordered, order, most)[0]


@function(f"jointStates(x: {EITHER}, y: {EITHER}) -> {DISCRETE}")
def joint_states(x: Trait, y: Trait) -> DiscreteData:
    """Two traits as one, to clamp to a model from fnPagel(). The state of y varies fastest: A|0, A|1, B|0, B|1.

    A trait with polymorphic taxa first goes through polyStates(). Only the taxa that both traits have are kept.

    > jointStates(simMk(tree, fnJC(2), states=["A", "B"]), simMk(tree, fnJC(2))).show()
    """
    traits = one_character(x, "x"), one_character(y, "y")
    return states.as_pairs(*(states.as_sets(t)[0] if states.is_polymorphic(t) else t for t in traits))


@function(f"splitStates(xy: {DISCRETE}) -> {DISCRETE}[]")
def split_states(xy: DiscreteData) -> list[DiscreteData]:
    """The two traits in one whose states have names such as A|0 and A+B|1: the reverse of jointStates().

    > xy <- simMk(tree, fnPagel(fnJC(2), fnJC(2)), states=["A|0", "A|1", "B|0", "B|1"])
    > splitStates(xy)[2].show()
    """
    return states.split_pairs(one_character(xy, "xy"))
