"""Time-reversible rate matrices: the rate from i to j is their exchangeability times the frequency of j."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import each, guarded
from revpy.builtins.rates.types import equilibrium_of, in_balance, stationary_frequencies
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.markov import generators

_KAPPAS = each("finite", math.isfinite, "kappa1", "kappa2")
_KAPPA = each("finite", math.isfinite, "kappa")


def _reversible(q: Matrix, rates: Vector, of_pairs: Ints, frequencies: Vector) -> None:
    pair = 0
    for i in range(q.shape[0]):
        for j in range(i + 1, q.shape[0]):
            q[i, j], q[j, i] = rates[of_pairs[pair]] * frequencies[j], rates[of_pairs[pair]] * frequencies[i]
            pair += 1
    generators.balance_rows(q)
    generators.rescale(q, q, frequencies)


def reversible(rates: Any, of_pairs: Sequence[int], frequencies: Any, label: str = "baseFrequencies") -> Any:
    """`of_pairs` says which rate each pair of states has, in the order 12, 13, ..., 23, ..."""
    n = math.isqrt(2 * len(of_pairs)) + 1
    frequencies = np.full(n, 1 / n) if frequencies is None else frequencies
    if length(frequencies) != n:
        raise RevError(f"'{label}' has {length(frequencies)} elements, but the model has {n} states")
    return in_balance(array_step((n, n), _reversible, rates, np.array(of_pairs, np.int64), frequencies), frequencies)


def is_reversible(q: Any) -> bool:
    """Whether a matrix, or each of a vector, is so for certain. One that changes in a chain must be `in_balance`."""
    if parts := q if isinstance(q, list) else getattr(q, "parts", None):
        return all(map(is_reversible, parts))
    if equilibrium_of(q) is not None:
        return True
    if not isinstance(q, np.ndarray) or q.ndim != 2:
        return False
    flows = np.asarray(stationary_frequencies(q))[:, None] * q
    return bool(np.allclose(flows, flows.T, rtol=1e-12, atol=0))


def _with_exchange_rates(rates: Any, of_pairs: Sequence[int], frequencies: Any) -> Any:
    if length(rates) != max(of_pairs) + 1:
        raise RevError(
            f"'exchangeRates' has {length(rates)} elements, but this model of {length(frequencies)} states "
            f"needs {max(of_pairs) + 1}"
        )
    return reversible(rates, of_pairs, frequencies)


def _pair_count(frequencies: Any) -> int:
    if (n := length(frequencies)) < 2:
        raise RevError(f"'baseFrequencies' needs 2 states or more, but has {n}")
    return n * (n - 1) // 2


@function("fnF81(baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def felsenstein(frequencies: Any) -> Any:
    """Felsenstein's 1981 model, for any number of states: each is reached at a rate in proportion to its frequency.

    Like all the models of sequences, it is scaled to one expected change per unit of time.

    > fnF81(simplex(1, 2, 3, 4))
    """
    return reversible(1.0, [0] * _pair_count(frequencies), frequencies)


@guarded("fnHKY(kappa: RealPos, baseFrequencies: Simplex) -> RateMatrix", _KAPPA)
def hasegawa(kappa: Any, frequencies: Any) -> Any:
    """Hasegawa, Kishino and Yano's model: transitions are kappa times as fast as transversions. The order is ACGT.

    > fnHKY(2, simplex(1, 2, 3, 4))
    """
    return reversible(gather([1.0, kappa]), [0, 1, 0, 0, 1, 0], frequencies)


@guarded("fnK80|fnKimura80(kappa: RealPos) -> RateMatrix", _KAPPA)
def kimura(kappa: Any) -> Any:
    """Kimura's two-parameter model: fnHKY() with equal frequencies.

    > fnK80(2)
    """
    return hasegawa(kappa, None)


def _by_content(out: Vector, gc: float) -> None:
    out[0] = out[3] = (1 - gc) / 2
    out[1] = out[2] = gc / 2


@guarded("fnT92(kappa: RealPos, gc: Probability) -> RateMatrix", _KAPPA)
def tamura(kappa: Any, gc: Any) -> Any:
    """Tamura's model: fnHKY() in which G and C share the frequency gc equally, and A and T the rest.

    > fnT92(2, 0.6)
    """
    return hasegawa(kappa, array_step((4,), _by_content, gc))


@guarded("fnTrN|fnTamuraNei(kappa1: RealPos, kappa2: RealPos, baseFrequencies: Simplex = NULL) -> RateMatrix", _KAPPAS)
def tamura_nei(purines: Any, pyrimidines: Any, frequencies: Any) -> Any:
    """Tamura and Nei's model: beside transversions, A-G has the rate kappa1 and C-T kappa2.

    Frequencies default to equal.

    > fnTrN(2, 5, simplex(1, 2, 3, 4))
    """
    return reversible(gather([1.0, purines, pyrimidines]), [0, 1, 0, 0, 2, 0], frequencies)


@guarded("fnK81|fnKimura81(kappa1: RealPos, kappa2: RealPos, baseFrequencies: Simplex = NULL) -> RateMatrix", _KAPPAS)
def kimura_three(transitions: Any, weak: Any, frequencies: Any) -> Any:
    """Kimura's three-parameter model: beside A-C and G-T, transitions have the rate kappa1, and A-T and C-G kappa2.

    Frequencies default to equal.

    > fnK81(2, 0.5)
    """
    return reversible(gather([1.0, transitions, weak]), [0, 1, 2, 2, 1, 0], frequencies)


@function("fnTIM(exchangeRates: Simplex, baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def transitional(rates: Any, frequencies: Any) -> Any:
    """The transition model, with four rates: A-C and G-T; A-G; A-T and C-G; C-T.

    > fnTIM(simplex(1, 4, 1, 6), simplex(1, 2, 3, 4))
    """
    return _with_exchange_rates(rates, [0, 1, 2, 2, 3, 0], frequencies)


@function("fnTVM(exchangeRates: Simplex, baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def transversional(rates: Any, frequencies: Any) -> Any:
    """The transversion model, with five rates: A-C; A-G and C-T; A-T; C-G; G-T.

    > fnTVM(simplex(1, 4, 1, 2, 1), simplex(1, 2, 3, 4))
    """
    return _with_exchange_rates(rates, [0, 1, 2, 3, 1, 4], frequencies)


@function("fnGTR(exchangeRates: Simplex, baseFrequencies: Simplex) -> RateMatrix", traceable=True)
def general(rates: Any, frequencies: Any) -> Any:
    """The general time-reversible model, for any number of states. For DNA the rates are AC, AG, AT, CG, CT, GT.

    > fnGTR(simplex(1, 4, 1, 1, 6, 1), simplex(1, 2, 3, 4))
    """
    return _with_exchange_rates(rates, range(_pair_count(frequencies)), frequencies)
