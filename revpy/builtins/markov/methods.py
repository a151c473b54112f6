"""The Rev types of the fits, and what can be asked of them."""

from operator import attrgetter

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.registry import declare, function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.phylo.markov.results import GammaMkFit, MkFit, PagelFit, chi_squared_tail

_MK_FIT = declare_type("MkFit")
declare_class(MkFit, _MK_FIT)
declare_class(GammaMkFit, declare_type("GammaMkFit", _MK_FIT))
declare_class(PagelFit, declare_type("PagelFit", _MK_FIT))

for declaration, attribute, doc in [
    ("MkFit.logLik() -> Real", "log_likelihood", "The greatest log likelihood."),
    ("MkFit.df() -> Natural", "df", "The number of fitted parameters, counting those that are estimated as 0."),
    ("MkFit.AIC() -> Real", "aic", "Akaike's information criterion: 2 df - 2 logLik."),
    ("MkFit.Q() -> RateMatrix", "q", "The rates, from the state of the row to that of the column."),
    ("MkFit.rates() -> RealPos[]", "rates", "The rates, in the numbering of design()."),
    ("MkFit.design() -> Natural[][]", "design", "The number of the rate of each change; 0 if it is forbidden."),
    (f"MkFit.data() -> {DISCRETE}", "data", "The trait, in the states of the model."),
    ("MkFit.pi() -> Simplex", "root", "The weights that the root's states were given."),
    ("MkFit.converged() -> Bool", "converged", "Whether the best start ended where the likelihood is level."),
    (
        "MkFit.ancestralStates|ancr() -> Simplex[]",
        "ancestral_states",
        "The marginal probability of each state at each node, by the nodes' numbers: tips first, the root last.",
    ),
    ("GammaMkFit.alpha() -> RealPos", "alpha", "The gamma's shape. The variance of the relative rates is 1/alpha."),
    (
        "GammaMkFit.categoryRates() -> RealPos[]",
        "category_rates",
        "The medians of the nrates equally likely categories, scaled to a mean of 1.",
    ),
    (
        "GammaMkFit.rateProbabilities() -> Simplex[]",
        "rate_probabilities",
        "The marginal probability of each category on each edge. An edge has the number of the node below it.",
    ),
    (
        "GammaMkFit.edgeRates() -> RealPos[]",
        "edge_rates",
        "Each edge's relative rate: the mean of categoryRates(), weighted by rateProbabilities().",
    ),
    (
        "GammaMkFit.meanRates() -> RealPos[]",
        "mean_rates",
        "Each edge's mean relative rate given the data, over the model's own distribution of rates.",
    ),
    ("PagelFit.independent() -> MkFit", "independent", "The fit in which neither trait depends on the other."),
    ("PagelFit.likelihoodRatio() -> RealPos", "likelihood_ratio", "Twice the gain in log likelihood from dependence."),
    ("PagelFit.pValue() -> Probability", "p_value", "Of the likelihood ratio, from the chi-squared distribution."),
]:
    owner, _, call = declaration.partition(" ")[0].partition(".")
    receiver = {"MkFit": "mk_fit", "GammaMkFit": "gamma_fit", "PagelFit": "pagel_fit"}[owner]
    declare(declaration, attrgetter(attribute), doc=f"{doc}\n> {receiver}.{call.rpartition('|')[2]}")


@function("MkFit.states() -> String[]")
def states(fit: MkFit) -> list[str]:
    """The names of the model's states, in the order of Q().

    > mk_fit.states()
    """
    return list(fit.states)


@function("chisqTest(statistic: Real, df: Integer) -> Probability")
def chi_squared_test(statistic: float, df: int) -> float:
    """The P-value of a chi-squared statistic: 1 - pchisq(statistic, df), but accurate however small it is.

    > chisqTest(150, 16)
    """
    if df < 1:
        raise RevError(f"a test needs 1 degree of freedom or more, not {df}; is the simpler model given first?")
    # A nested model can come out ahead by the tolerance of its search.
    if not statistic > -0.02:
        raise RevError(f"the statistic is {statistic:g}; a model cannot fit worse than one that is nested in it")
    return chi_squared_tail(max(statistic, 0.0), df)
