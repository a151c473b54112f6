"""What a variable from dnPhyloCTMC tells about each of its sites."""

import math
from functools import partial
from typing import Any

import numpy as np

from revpy.builtins.characters.types import DISCRETE
from revpy.builtins.markov.ctmc import PhyloCTMC
from revpy.builtins.markov.density import corrections, pattern_logs
from revpy.builtins.markov.process import Process
from revpy.builtins.registry import procedure
from revpy.errors import RevError
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import REAL, REAL_POS, Type, vector_of
from revpy.kernels.maths import exp, log, log_add, random_category
from revpy.kernels.operands import CHAIN_RNG, Scratch, Slot, is_symbolic, shape_of, size_of
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.language.interpreter import Interpreter
from revpy.language.variables import Follow
from revpy.phylo.characters import DiscreteData


def _by_site(out: Vector, weights: Vector, logs: Matrix, offsets: Vector, of_sites: Ints, columns: Ints) -> None:
    """`out` is site x column, flattened, and each kind of site goes into one of the columns."""
    width = out.size // max(1, of_sites.size)
    for site in range(of_sites.size):
        pattern = of_sites[site]
        for column in range(width):
            out[site * width + column] = -math.inf if pattern >= 0 else math.nan
        for kind in range(weights.size if pattern >= 0 else 0):
            cell = site * width + columns[kind]
            out[cell] = log_add(out[cell], log(weights[kind]) + logs[kind, pattern] - offsets[pattern])


def _process_of(distribution: Distribution) -> Process:
    if not isinstance(distribution.family, PhyloCTMC):
        raise RevError(f"only dnPhyloCTMC has likelihoods and rates by site, not {distribution.family.name}")
    return distribution.family.process(*distribution.parameters)


def _joint_logs(by_rate: bool, by_matrix: bool, data: DiscreteData, distribution: Distribution) -> Any:
    """Site x category. The invariable sites are the first rate, and the matrix varies faster than the rate."""
    process = _process_of(distribution)
    patterns, (weights, logs) = process.patterns(data), pattern_logs(process, process.patterns(data))
    matrices = len(process.matrices())
    per_matrix = size_of(weights) // matrices
    matrix, rate = np.divmod(np.arange(size_of(weights)), per_matrix)
    rate = (rate + (process.invariable is not None)) % per_matrix
    columns = rate * matrices + matrix if by_matrix else rate * by_rate
    shape, offsets = (patterns.of_sites.size, int(columns.max()) + 1), corrections(process, patterns, weights, logs)
    return array_step(shape if by_rate else shape[:1], _by_site, weights, logs, offsets, patterns.of_sites, columns)


def _following(variable: Stochastic, name: str, type_: Type, function: Any) -> Node:
    def compute(data: DiscreteData, distribution: Distribution) -> Any:
        found = function(data, distribution)
        return found if isinstance(found, Slot) else found.tolist()

    return Follow(name, compute, lambda *_: type_).node(variable, variable.parents[0])


@procedure(f"{DISCRETE}<stochastic>.siteLikelihoods() -> Real[]")
def site_likelihoods(_: Interpreter, variable: Stochastic) -> Node:
    """The log likelihood of each included site; NaN for one that the coding leaves out. Under := it follows the model.

    > x ~ dnPhyloCTMC(tree, fnJC(4), nSites=5)
    > x.siteLikelihoods()
    """
    return _following(variable, "siteLikelihoods", vector_of(REAL), partial(_joint_logs, False, False))


@procedure(f"{DISCRETE}<stochastic>.siteRateLikelihoods() -> Real[][]")
def rate_likelihoods(_: Interpreter, variable: Stochastic) -> Node:
    """For each site, the log probability of its data and of each rate together. With pInv, the first rate is 0.

    > x ~ dnPhyloCTMC(tree, fnJC(4), siteRates=[0.5, 1.5], nSites=5)
    > x.siteRateLikelihoods()
    """
    table = vector_of(vector_of(REAL))
    return _following(variable, "siteRateLikelihoods", table, partial(_joint_logs, True, False))


@procedure(f"{DISCRETE}<stochastic>.siteMixtureLikelihoods() -> Real[][]")
def mixture_likelihoods(_: Interpreter, variable: Stochastic) -> Node:
    """As siteRateLikelihoods(), with a column for each rate and each matrix. The matrix varies faster.

    > x ~ dnPhyloCTMC(tree, [fnJC(4), fnK80(5)], siteMatrices=simplex(1, 1), nSites=5)
    > x.siteMixtureLikelihoods()
    """
    table = vector_of(vector_of(REAL))
    return _following(variable, "siteMixtureLikelihoods", table, partial(_joint_logs, True, True))


def _rates_of_sites(out: Vector, logs: Matrix, speeds: Vector, chances: Vector, draws: bool, rng: Rng) -> None:
    for site in range(out.size):
        largest, total, mean = -math.inf, 0.0, 0.0
        for rate in range(speeds.size):
            largest = max(largest, logs[site, rate])
        for rate in range(speeds.size):
            chances[rate] = exp(logs[site, rate] - largest)
            total, mean = total + chances[rate], mean + chances[rate] * speeds[rate]
        out[site] = speeds[random_category(rng, chances)] if draws and total > 0 else mean / total


@procedure(
    f'{DISCRETE}<stochastic>.siteRates(estimateMethod: String = "sampling" {{sampling|weightedAverage}}) -> RealPos[]'
)
def site_rates(interpreter: Interpreter, variable: Stochastic, method: str) -> Node:
    """Which of the siteRates each site has, given its data: a draw, or the mean. Under := it follows the model.

    An invariable site has 0, and the others are as given, before the division by 1 - pInv.

    > x ~ dnPhyloCTMC(tree, fnJC(4), siteRates=[0.5, 1.5], nSites=5)
    > x.siteRates("weightedAverage")
    """

    def rates(data: DiscreteData, distribution: Distribution) -> Any:
        logs, process = _joint_logs(True, False, data, distribution), _process_of(distribution)
        speeds = gather([*[0.0] * (process.invariable is not None), *process.categories()])
        rng, (sites, count) = CHAIN_RNG if is_symbolic(logs) else interpreter.rng, shape_of(logs)
        return array_step((sites,), _rates_of_sites, logs, speeds, Scratch(count), method == "sampling", rng)

    return _following(variable, "siteRates", vector_of(REAL_POS), rates)
