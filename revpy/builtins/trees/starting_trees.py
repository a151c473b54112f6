"""A tree for a chain to start from."""

import revpy.builtins.trees.types  # noqa: F401 (declares the types)
from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.phylo.clade import Clade, common_ancestor
from revpy.phylo.constraints import Constraints
from revpy.phylo.random_trees import constrained_topology, with_random_ages
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree


@procedure("simStartingTree(taxa: Taxon[], constraints: Clade[] = []) -> TimeTree")
def starting_tree(interpreter: Interpreter, taxa: list[Taxon], clades: list[Clade]) -> Tree:
    """A random time tree that has the clades, with each tip and each dated clade at its age. It follows no prior.

    Unless a clade of all the taxa dates it, the root is a tenth older than anything below it, or else has age 1.

    > simStartingTree(tree.taxa(), [clade("A", "B", age=2)])
    """
    if len(taxa) < 2 or len({name_key(taxon.name) for taxon in taxa}) < len(taxa):
        raise RevError("simStartingTree() needs two taxa or more, with different names")
    constraints = Constraints(taxa, rooted=True)
    for clade in clades:
        constraints.add_clade(clade)
    tree = constrained_topology(interpreter.rng, constraints)
    dated = [clade for clade in clades if clade.age > 0 and not clade.negative and not clade.options]
    crowns = {common_ancestor(tree, clade.tips_in(tree)): clade.age for clade in dated if len(clade.taxa) > 1}
    return with_random_ages(interpreter.rng, tree, crowns.get(tree.root, 0.0), crowns)
