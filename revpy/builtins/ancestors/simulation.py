"""Simulated trees and continuous traits, under the names that phytools gives them."""

from typing import Any

from revpy.builtins.registry import function, procedure
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.graph.types import REAL, vector_of
from revpy.kernels.types import Matrix
from revpy.language.interpreter import Interpreter
from revpy.language.variables import check_size
from revpy.phylo.birth_death_trees import birth_death_tree
from revpy.phylo.characters import ContinuousData
from revpy.phylo.trait_simulation import covariances, simulate_trait
from revpy.phylo.tree import Tree


@procedure(
    "pbtree(b: RealPos = 1, d: RealPos = 0, n: Natural = NULL, t: RealPos = NULL, scale: RealPos = NULL"
    ", extantOnly: Bool = FALSE, tipLabels: String[] = NULL) -> TimeTree"
)
def pbtree(interpreter: Interpreter, *arguments: Any) -> Tree:
    """A birth-death tree with birth rate b and death rate d, grown from two lineages to n living tips or to time t.

    Given both n and t, it meets both. It is drawn again unless two tips survive. Extinct tips are kept unless
    `extantOnly`, and `scale` stretches the tree to that height. Tips are named t1, t2 and so on, the living first.
    Nodes have the numbers that they would get from readTrees().
    `tipLabels` gives them other names.

    > pbtree(n=10, scale=1)
    """
    return birth_death_tree(interpreter.rng, *arguments)


def _pull(model: str | None, alpha: float | None) -> float:
    """Giving alpha is enough to choose the model."""
    if model is not None and (model == "OU") != (alpha is not None):
        raise RevError('the model "OU" needs alpha' if model == "OU" else 'alpha belongs to the model "OU", not "BM"')
    return alpha or 0.0


@procedure(
    "fastBM(tree: Tree, a: Real = 0, mu: Real = 0, sig2: RealPos = 1, internal: Bool = FALSE, nsim: Natural = 1"
    ", model: String = NULL {BM|OU}, alpha: RealPos = NULL, theta: Real = NULL) -> Any"
)
def fast_bm(interpreter: Interpreter, tree: Tree, root: float, trend: float, sig2: float, *rest: Any) -> Any:
    """Simulate Brownian motion from the value a at the root. Per unit of time, mu is its trend and sig2 its variance.

    With alpha it is an Ornstein-Uhlenbeck process, whose optimum theta is a unless it is given. The result is
    character data with nsim characters. With `internal` it is a vector with a value for each node, by the nodes'
    numbers, or a vector of nsim such vectors.

    > fastBM(tree, a=10, sig2=0.5).show()
    """
    internal, count, model, alpha, theta = rest
    if theta is not None and alpha is None:
        raise RevError("the optimum theta needs a pull towards it, alpha")
    if count < 1:
        raise RevError("nsim must be at least 1")
    check_size(count * tree.node_count)
    values = simulate_trait(interpreter.rng, tree, root, trend, sig2, _pull(model, alpha), theta, count)
    if not internal:
        return ContinuousData.from_values(tree.names, values[: tree.tip_count])
    rows = values.T.tolist()
    return Node(rows[0], vector_of(REAL)) if count == 1 else Node(rows, vector_of(vector_of(REAL)))


@function(
    "vcvPhylo(tree: Tree, ancNodes: Bool = TRUE, model: String = NULL {BM|OU}, alpha: RealPos = NULL)"
    " -> MatrixRealSymmetric"
)
def vcv_phylo(tree: Tree, with_nodes: bool, model: str | None, alpha: float | None) -> Matrix:
    """The covariances of a trait of rate 1, given the root: of all other nodes, or without `ancNodes` of the tips.

    Rows are in the order of the nodes' numbers. With alpha, the trait follows an Ornstein-Uhlenbeck process.

    > vcvPhylo(tree, ancNodes=FALSE)
    """
    check_size(tree.node_count**2)
    return covariances(tree, with_nodes, _pull(model, alpha))
