"""Simulated trees and continuous traits, under the names that phytools gives them."""

from typing import Any

from revpy.builtins.registry import procedure
from revpy.language.interpreter import Interpreter
from revpy.phylo.birth_death_trees import birth_death_tree
from revpy.phylo.tree import Tree


@procedure(
    "pbtree(b: RealPos = 1, d: RealPos = 0, n: Natural = NULL, t: RealPos = NULL, scale: RealPos = NULL"
    ", extantOnly: Bool = FALSE, tipLabels: String[] = NULL) -> TimeTree"
)
def pbtree(interpreter: Interpreter, *arguments: Any) -> Tree:
    """A birth-death tree with birth rate b and death rate d, grown from two lineages to n living tips or to time t.

    Given both n and t, it meets both. It is drawn again unless two tips survive. Extinct tips are kept unless
    `extantOnly`, and `scale` stretches the tree to that height. Tips are t1, t2 and so on, the living first.
    """
    return birth_death_tree(interpreter.rng, *arguments)
