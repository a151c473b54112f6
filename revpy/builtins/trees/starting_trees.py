"""Trees for a chain to start from."""

import numpy as np

import revpy.builtins.trees.types  # noqa: F401 (declares the types)
from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.registry import function, procedure
from revpy.errors import RevError
from revpy.language.interpreter import Interpreter
from revpy.phylo.characters import DiscreteData
from revpy.phylo.clade import Clade
from revpy.phylo.constraints import Constraints
from revpy.phylo.random_trees import constrained_topology, with_random_ages
from revpy.phylo.sequence_statistics import filled_cells, pairwise_differences
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_ages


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
    crowns = {node: age for node, age in constraints.crown_ages(tree).items() if node >= tree.tip_count}
    return with_random_ages(interpreter.rng, tree, crowns.get(tree.root, 0.0), crowns)


@function(f"UPGMA(x: {DISCRETE}) -> TimeTree")
def upgma(data: DiscreteData) -> Tree:
    """Joins the closest groups in turn. A node's age is half the mean number of differences between its two sides.

    Missing, gapped and ambiguous cells are passed over, and all tips have age 0.

    > UPGMA(dna)
    """
    from scipy.cluster.hierarchy import linkage

    count, differences = len(data.taxa), pairwise_differences(filled_cells(data, 2), data.missing)
    joins = linkage(differences[np.triu_indices(count, 1)], "average")
    children = ((),) * count + tuple(map(tuple, joins[:, :2].astype(int).tolist()))
    return with_ages(Tree(data.taxa, children, np.zeros(len(children))), np.append(np.zeros(count), joins[:, 2] / 2))
