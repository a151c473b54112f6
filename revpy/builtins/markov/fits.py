"""Maximum-likelihood fits of discrete traits."""

from typing import Any, TypeVar

from revpy.builtins.characters.types import EITHER
from revpy.builtins.registry import procedure
from revpy.language.interpreter import Interpreter
from revpy.phylo.markov import fits
from revpy.phylo.markov.results import GammaMkFit, MkFit, PagelFit
from revpy.phylo.markov.states import Trait
from revpy.phylo.matching import unused_rows
from revpy.phylo.tree import Tree

FitT = TypeVar("FitT", bound=MkFit)

_DATA = f"tree: Tree, x: {EITHER}"
_ROOT = 'pi: String|RealPos[] = "equal"'
_FIXED = "fixedQ: RateGenerator|Real[][] = NULL"
_STARTS = "nstarts: Natural = NULL"


def _and_cores(interpreter: Interpreter, options: tuple[Any, ...]) -> tuple[Any, ...]:
    return *options, interpreter.options["cores"]


def _with_warnings(interpreter: Interpreter, fit: FitT, *traits: Trait) -> FitT:
    for remark in dict.fromkeys(r for trait in traits for r in unused_rows(fit.tree.names, trait.names)):
        interpreter.warn(remark, interpreter.position)
    if not fit.converged:
        interpreter.warn("the search did not converge; try a larger nstarts, or a simpler model", interpreter.position)
    return fit


@procedure(f'fitMk({_DATA}, model: String|Real[][] = "SYM", {_ROOT}, {_FIXED}, {_STARTS}) -> MkFit')
def fit_mk(interpreter: Interpreter, tree: Tree, x: Trait, *options: Any) -> MkFit:
    """Fit the rates of change of one discrete trait by maximum likelihood.

    model is "ER" (one rate), "SYM" (one for each pair of states), "ARD" (one for each change), "ordered" (one
    rate, between neighbours only) or a design matrix as from mkDesign(). Rates are per unit of branch length.

    pi weights the root's states: "equal"; "stationary", at the equilibrium of Q; "fitzjohn", by each state's own
    likelihood; "estimated", fixed at the equilibrium of a first fit with equal weights; or a vector.

    fixedQ takes the place of the model, and nothing is fitted. The search makes up to 10 starts, and four times
    as many if they disagree, unless nstarts is given. A polymorphic tip counts as uncertain.

    > fitMk(tree, simMk(tree, fnJC(2)), model="ER")
    """
    return _with_warnings(interpreter, fits.fit_mk(tree, x, *_and_cores(interpreter, options)), x)


@procedure(
    f'fitpolyMk({_DATA}, model: String|Real[][] = "SYM", ordered: Bool = FALSE, order: String[] = NULL'
    f", maxPoly: Natural = NULL, {_ROOT}, {_FIXED}, {_STARTS}) -> MkFit"
)
def fit_polymorphic_mk(interpreter: Interpreter, tree: Tree, x: Trait, *options: Any) -> MkFit:
    """Fit a trait in which a taxon can have several states at once, and gains or loses one at a time.

    model is "ER", "SYM", "ARD", "transient" (one rate of gain and one of loss) or a design matrix. If ordered,
    only neighbours in `order` occur together. No taxon has more than maxPoly states. The rest is as in fitMk().

    > x <- simMk(tree, fnPolyMk(0.5, 2, "ER"), states=["A", "B", "A+B"])
    > fitpolyMk(tree, x, model="transient")
    """
    return _with_warnings(interpreter, fits.fit_polymorphic_mk(tree, x, *_and_cores(interpreter, options)), x)


@procedure(
    f'fitgammaMk({_DATA}, model: String|Real[][] = "ER", {_ROOT}, nrates: Natural = 8, discrete: Bool = FALSE'
    f", {_FIXED}, alpha: RealPos = NULL, {_STARTS}) -> GammaMkFit"
)
def fit_gamma_mk(interpreter: Interpreter, tree: Tree, x: Trait, *options: Any) -> GammaMkFit:
    """Fit a trait whose relative rate on each edge is an unknown draw from a gamma distribution of mean 1.

    The rates are integrated out exactly, and the nrates categories serve only to describe each edge afterwards.
    With discrete=TRUE the model itself has just those equally likely rates. The gamma's shape is fitted unless
    alpha is given. The rest is as in fitMk().

    > fitgammaMk(tree, simMk(tree, fnJC(3))).edgeRates()
    """
    return _with_warnings(interpreter, fits.fit_gamma_mk(tree, x, *_and_cores(interpreter, options)), x)


@procedure(
    f'fitPagel({_DATA}, y: {EITHER}, model: String = "ARD", depVar: String = "xy", {_ROOT}, {_STARTS}) -> PagelFit'
)
def fit_pagel(interpreter: Interpreter, tree: Tree, x: Trait, y: Trait, *options: Any) -> PagelFit:
    """Test whether two discrete traits evolve together (Pagel 1994), by fitting them with and without dependence.

    depVar names the traits whose rates depend on the other's state: "xy", "x" or "y". model is "ER", "SYM" or "ARD".
    A trait may have any number of states; one with polymorphic taxa is modelled as in fitpolyMk(). The joint
    states are those of jointStates(). The result is the dependent fit. The rest is as in fitMk().

    > fitPagel(tree, simMk(tree, fnJC(2)), simMk(tree, fnJC(2))).pValue()
    """
    return _with_warnings(interpreter, fits.fit_pagel(tree, x, y, *_and_cores(interpreter, options)), x, y)
