"""A rate matrix together with its variation across sites, built up one function at a time."""

from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.core.vectors import items, length
from revpy.builtins.distributions.conditions import Condition, guarded, positive
from revpy.builtins.functions.discretize import discretize_gamma
from revpy.builtins.rates.types import stationary_frequencies
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.operands import shape_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Matrix, Vector


class SiteModel(NamedTuple):
    """Each site takes one of the matrices and, independently, one of the rates. All numbers are operands."""

    matrices: list[Any]
    matrix_weights: Any
    root: Any  # frequencies; a row of them for each matrix; or None for each matrix's stationary ones
    rates: Any
    rate_weights: Any

    def __str__(self) -> str:
        return f"SiteMixtureModel with {component_count(self)} components and {state_count(self)} states."


declare_class(SiteModel, declare_type("SiteMixtureModel"))
_MODEL = "SiteMixtureModel|RateGenerator"
_MODELS = "SiteMixtureModel[]|RateGenerator[]"


def _as_model(given: Any) -> SiteModel:
    return given if isinstance(given, SiteModel) else unit_mixture(given, None, 1.0)


def _products(out: Vector, first: Vector, second: Vector) -> None:
    for i in range(first.size):
        for j in range(second.size):
            out[i * second.size + j] = first[i] * second[j]


def _each_pair(first: Any, second: Any) -> Any:
    return array_step((length(first) * length(second),), _products, first, second)


@function(
    "fnUnitMixture(model: RateGenerator, rootFrequencies: Simplex = NULL, rate: RealPos = 1) -> SiteMixtureModel",
    traceable=True,
)
def unit_mixture(q: Any, root: Any, rate: Any) -> SiteModel:
    """A rate matrix as a site model, which dnPhyloCTMC takes for Q. The root is stationary unless given.

    > fnUnitMixture(fnJC(4), rootFrequencies=frequencies)
    """
    if root is not None and length(root) != length(q):
        raise RevError(f"'rootFrequencies' has {length(root)} elements, but the matrix has {length(q)} states")
    return SiteModel([q], np.ones(1), root, gather([rate]), np.ones(1))


@guarded(
    f"fnGammaASRV(submodel: {_MODEL}, alpha: RealPos, n: Integer = 4, median: Bool = FALSE) -> SiteMixtureModel",
    positive("alpha", "n"),
)
def gamma_rates(given: Any, alpha: Any, count: Any, median: Any) -> SiteModel:
    """A site model whose rates are multiplied by those of fnDiscretizeGamma(alpha, alpha, n, median).

    > x ~ dnPhyloCTMC(tree, fnGammaASRV(fnJC(4), rate), nSites=5)
    """
    model, rates = _as_model(given), discretize_gamma(alpha, alpha, count, median)
    weights = _each_pair(np.full(count, 1 / count), model.rate_weights)
    return model._replace(rates=_each_pair(rates, model.rates), rate_weights=weights)


def _with_still_sites(out: Vector, rates: Vector, share: float) -> None:
    for i in range(rates.size):
        out[i] = rates[i] / (1 - share)
    out[rates.size] = 0.0


def _with_share(out: Vector, weights: Vector, share: float) -> None:
    for i in range(weights.size):
        out[i] = weights[i] * (1 - share)
    out[weights.size] = share


@guarded(
    f"fnInvASRV(submodel: {_MODEL}, pInv: Probability) -> SiteMixtureModel",
    [Condition(("pInv",), lambda share: share < 1, "'pInv' to be below 1")],
)
def invariable_sites(given: Any, share: Any) -> SiteModel:
    """A site model in which the share pInv of sites never changes. The others are faster, which keeps the mean rate.

    > fnInvASRV(fnGammaASRV(fnJC(4), 0.5), 0.2)
    """
    model = _as_model(given)
    shape = (length(model.rates) + 1,)
    return model._replace(
        rates=array_step(shape, _with_still_sites, model.rates, share),
        rate_weights=array_step(shape, _with_share, model.rate_weights, share),
    )


@function(f"fnScale(model: {_MODEL}, rate: RealPos) -> SiteMixtureModel", traceable=True)
def scaled(given: Any, rate: Any) -> SiteModel:
    """A site model that is `rate` times as fast.

    > fnScale(fnJC(4), 2).rate()
    """
    model = _as_model(given)
    return model._replace(rates=_each_pair(gather([rate]), model.rates))


@function(f"fnScale(model: {_MODEL}, rates: RealPos[]) -> SiteMixtureModel[]", traceable=True)
def at_each_rate(given: Any, rates: Any) -> list[SiteModel]:
    """A site model at each of several speeds.

    > fnMixtureASRV(fnScale(fnJC(4), [0.5, 1.5]))
    """
    return [scaled(given, rate) for rate in items(rates)]


@function(f"fnScale(models: {_MODELS}, rates: RealPos[]) -> SiteMixtureModel[]", traceable=True)
def each_scaled(given: Any, rates: Any) -> list[SiteModel]:
    """Several site models, each at its own speed.

    > fnMixtureASRV(fnScale([fnJC(4), fnK80(3)], [0.5, 1.5]))
    """
    if length(given) != length(rates):
        raise RevError(f"fnScale() got {length(given)} models but {length(rates)} rates")
    return list(map(scaled, items(given), items(rates)))


def _faster(out: Matrix, q: Matrix, rate: float) -> None:
    for i in range(q.shape[0]):
        for j in range(q.shape[1]):
            out[i, j] = q[i, j] * rate


def _roots(model: SiteModel) -> list[Any]:
    if model.root is None:
        return list(map(stationary_frequencies, model.matrices))
    return items(model.root) if len(shape_of(model.root)) == 2 else [model.root] * len(model.matrices)


def _joined(vectors: list[Any]) -> Any:
    return gather([item for vector in vectors for item in items(vector)])


@function(f"fnMixtureASRV(models: {_MODELS}, fractions: Simplex = NULL) -> SiteMixtureModel", traceable=True)
def mixture(given: Any, fractions: Any) -> SiteModel:
    """Each site follows one of the models, with equal probabilities unless `fractions` gives them.

    > fnMixtureASRV([fnJC(4), fnK80(3)], simplex(1, 3))
    """
    models = list(map(_as_model, items(given)))
    if len({state_count(model) for model in models}) != 1:
        raise RevError("fnMixtureASRV() needs one model or more, all with the same number of states")
    shares = [1 / len(models)] * len(models) if fractions is None else items(fractions)
    if len(shares) != len(models):
        raise RevError(f"fnMixtureASRV() got {len(models)} models but {len(shares)} fractions")
    first = models[0]
    weights = [_each_pair(gather([share]), model.rate_weights) for share, model in zip(shares, models)]
    if all(len(m.matrices) == 1 and m.matrices[0] is first.matrices[0] and m.root is first.root for m in models):
        return first._replace(rates=_joined([model.rates for model in models]), rate_weights=_joined(weights))
    # The roots are settled first, since a matrix at rate 0 no longer tells its frequencies.
    parts = [(q, root, rate) for m in models for q, root in zip(m.matrices, _roots(m)) for rate in items(m.rates)]
    matrices = [array_step(shape_of(q), _faster, q, rate) for q, _, rate in parts]
    every = _joined([_each_pair(model.matrix_weights, own) for model, own in zip(models, weights)])
    return SiteModel(matrices, every, gather([root for _, root, _ in parts]), np.ones(1), np.ones(1))


@function("SiteMixtureModel.nComponents() -> Natural", traceable=True)
def component_count(model: SiteModel) -> int:
    """The number of kinds of site: each matrix at each rate.

    > fnGammaASRV(fnJC(4), 0.5).nComponents()
    """
    return len(model.matrices) * length(model.rates)


@function("SiteMixtureModel.nStates() -> Natural", traceable=True)
def state_count(model: SiteModel) -> int:
    """The number of states.

    > fnGammaASRV(fnJC(4), 0.5).nStates()
    """
    return length(model.matrices[0])


@function("SiteMixtureModel.weights() -> Simplex", traceable=True)
def component_weights(model: SiteModel) -> Any:
    """The probability of each kind of site. The matrix varies faster than the rate.

    > fnInvASRV(fnJC(4), 0.2).weights()
    """
    return _each_pair(model.rate_weights, model.matrix_weights)


def _flux(q: Matrix, frequencies: Vector) -> float:
    total = 0.0
    for state in range(frequencies.size):
        total -= frequencies[state] * q[state, state]
    return total


def _mean_product(rates: Vector, rate_weights: Vector, fluxes: Vector, matrix_weights: Vector) -> float:
    total = 0.0
    for i in range(rates.size):
        for j in range(fluxes.size):
            total += rates[i] * rate_weights[i] * fluxes[j] * matrix_weights[j]
    return total


@function("SiteMixtureModel.rate() -> RealPos", traceable=True)
def mean_rate(model: SiteModel) -> Any:
    """The expected number of changes at a site in a unit of time, at equilibrium.

    > free = fnMixtureASRV(fnScale(fnJC(4), [1, 5]))
    > fnScale(free, 1 / free.rate()).rate()
    """
    fluxes = gather([scalar_step(_flux, q, stationary_frequencies(q)) for q in model.matrices])
    return scalar_step(_mean_product, model.rates, model.rate_weights, fluxes, model.matrix_weights)
