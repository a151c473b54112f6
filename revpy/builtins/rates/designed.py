"""Design matrices, and the rate matrices of the models that the fits use."""

from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import guarded, positive
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.rates.free import combined, scaled, stacked, well_defined
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.operands import shape_of, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix
from revpy.phylo.markov import designs, generators
from revpy.phylo.markov.transitions import GammaEdges

declare_class(GammaEdges, declare_type("GammaEdgeProcess"))

_POLYMORPHISM = 'nStates: Natural, model: String = "SYM", ordered: Bool = FALSE, maxPoly: Natural = NULL'


@function('mkDesign(nStates: Natural, model: String = "SYM") -> Natural[][]')
def mk_design(states: int, model: str) -> IntMatrix:
    """The design matrix of "ER", "SYM", "ARD" or "ordered", as in fitMk().

    Element [i][j] numbers the rate from state i to state j, and 0 forbids that change. Rates are numbered in the
    order in which they first appear, row by row.

    > mkDesign(3, "SYM")
    """
    return designs.mk_design(states, model)


@function(f"polyDesign({_POLYMORPHISM}) -> Natural[][]")
def polymorphic_design(states: int, model: str, ordered: bool, most: int | None) -> IntMatrix:
    """The design matrix of fitpolyMk() for a trait with nStates single states, over the states of polyStates().

    model, ordered and maxPoly are as in fitpolyMk().

    > polyDesign(2, "ARD")
    """
    return designs.polymorphic_design(designs.state_sets(states, ordered, most), model)


@function('pagelDesign(x: Real[][], y: Real[][], depVar: String = "xy") -> Natural[][]')
def pagel_design(x: Any, y: Any, dependent: str) -> IntMatrix:
    """The design matrix of two traits together, from each one's own, over the states of jointStates().

    depVar names the traits whose rates depend on the other's state: "xy", "x", "y" or "none".

    > pagelDesign(mkDesign(2, "ARD"), polyDesign(2, "ARD"))
    """
    return designs.joint_design(designs.given_design(x), designs.given_design(y), dependent)


def _designed(rates: Any, design: Any, rescaled: bool) -> Any:
    checked = designs.given_design(fixed(design, "a design matrix"))
    if size_of(rates) != checked.max():
        raise RevError(f"the design has {checked.max()} rates, but 'rates' has {size_of(rates)}")
    return scaled(array_step(checked.shape, generators.from_design, checked, rates), rescaled)


@guarded(
    "fnMk(rates: RealPos[]|RealPos, design: Real[][], rescaled: Bool = FALSE) -> RateMatrix",
    well_defined(_designed, "rates", "design"),
)
def designed(rates: Any, design: Any, rescaled: bool) -> Any:
    """The rate matrix in which the rate from state i to state j is rates[design[i][j]], or 0 where the design has 0.

    The rates are per unit of branch length, unless rescaled=TRUE makes it one expected change at stationarity.

    > fnMk([0.1, 0.5], [[0, 1, 0], [2, 0, 1], [0, 2, 0]])
    """
    return _designed(rates, design, rescaled)


@function(f"fnPolyMk(rates: RealPos[]|RealPos, {_POLYMORPHISM}) -> RateMatrix", traceable=True)
def polymorphic(rates: Any, *model: Any) -> Any:
    """The rate matrix of a polymorphic trait: fnMk(rates, polyDesign(...)).

    > fnPolyMk([0.1, 0.5], 3, "transient")
    """
    return _designed(rates, polymorphic_design(*fixed(model, "each argument but 'rates'")), False)


@function("fnPagel(x: RateGenerator|RateGenerator[], y: RateGenerator|RateGenerator[]) -> RateMatrix", traceable=True)
def pagel(x: Any, y: Any) -> Any:
    """The rate matrix of two traits that change one at a time, over the states of jointStates().

    Each argument is that trait's rate matrix or, if it depends on the other trait, a vector with one for each
    state of the other. A polymorphic trait takes its matrices from fnPolyMk().

    > fnPagel([fnJC(2), fnMk([0.1, 0.5], mkDesign(2, "ARD"))], fnJC(2))
    """
    x, y = stacked(x, "x"), stacked(y, "y")
    for label, own, other in ("x", x, y), ("y", y, x):
        if len(shape_of(own)) == 3 and length(own) != shape_of(other)[-1]:
            raise RevError(
                f"'{label}' has {length(own)} matrices, but the other trait has {shape_of(other)[-1]} states"
            )
    return combined(x, y)


@guarded("fnGammaEdges(Q: RateGenerator, alpha: RealPos, nrates: Natural = 0) -> GammaEdgeProcess", positive("alpha"))
def gamma_edges(q: Any, alpha: Any, categories: int) -> GammaEdges:
    """Q with an unknown relative rate on each edge, which is integrated out, for dnPhyloCTMC() to take as its Q.

    The rates are independent, among edges and among characters, and gamma with shape alpha and mean 1. With
    nrates above 0 they take that many equally likely values instead, as in fitgammaMk(discrete=TRUE).

    > x ~ dnPhyloCTMC(tree, fnGammaEdges(fnJC(3), 0.5), type="Standard", nSites=1)
    """
    if fixed(categories, "'nrates'") > 1000:
        raise RevError(f"'nrates' must be at most 1000, not {categories}; 0 gives the gamma distribution itself")
    return GammaEdges(q, alpha, categories)
