"""Time-reversible rate matrices, scaled to one expected change per unit of time."""

import math
from typing import Any

import numpy as np

from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.kernels.operands import size_of
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.markov import generators


def _reversible(q: Matrix, exchanges: Vector, frequencies: Vector) -> None:
    place = 0
    for i in range(frequencies.size):
        for j in range(i + 1, frequencies.size):
            q[i, j], q[j, i] = exchanges[place] * frequencies[j], exchanges[place] * frequencies[i]
            place += 1
    generators.balance_rows(q)
    generators.rescale(q, q, frequencies)


@function("fnGTR(exchangeRates: Simplex, baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def general(exchanges: Any, frequencies: Any) -> Any:
    """The rate to a state is its frequency times the pair's exchange rate; for DNA: AC, AG, AT, CG, CT, GT.

    > fnGTR(simplex(1, 4, 1, 1, 4, 1), simplex(3, 2, 2, 3))
    """
    n = size_of(frequencies)
    if size_of(exchanges) != math.comb(n, 2):
        raise RevError(f"{n} frequencies need {math.comb(n, 2)} exchange rates, not {size_of(exchanges)}")
    return array_step((n, n), _reversible, exchanges, frequencies)


@function("fnF81(baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def equal_exchanges(frequencies: Any) -> Any:
    """The rate to a state is in proportion to its frequency.

    > fnF81(simplex(1, 2))
    """
    if size_of(frequencies) < 2:
        raise RevError("fnF81() needs two frequencies or more")
    return general(np.ones(math.comb(size_of(frequencies), 2)), frequencies)


@function("fnHKY(kappa: RealPos, baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def hasegawa(kappa: Any, frequencies: Any) -> Any:
    """Like fnF81() for the four bases, but transitions are kappa times as fast as transversions.

    > fnHKY(4, simplex(3, 2, 2, 3))
    """
    if size_of(frequencies) != 4:
        raise RevError(f"fnHKY() needs 4 frequencies, not {size_of(frequencies)}")
    return general(gather([1.0, kappa, 1.0, 1.0, kappa, 1.0]), frequencies)


@function("fnK80|fnKimura80(kappa: RealPos) -> RateMatrix", traceable=True)
def kimura(kappa: Any) -> Any:
    """fnHKY() with equal frequencies.

    > fnK80(4)
    """
    return hasegawa(kappa, np.full(4, 0.25))
