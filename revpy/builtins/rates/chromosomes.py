"""Rate matrices of haploid chromosome counts. State n is the count n; state 0 is never entered or left."""

import math
from typing import Any

from revpy.builtins.distributions.conditions import each, finite, guarded
from revpy.builtins.distributions.declaring import fixed
from revpy.errors import RevError
from revpy.kernels.maths import exp
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix
from revpy.language.variables import check_size
from revpy.phylo.markov import generators


def _add_dysploidy(q: Matrix, zero: int, most: int, gain: float, loss: float, gains: float, losses: float) -> None:
    """`zero` is the state of the count 0. `gains` and `losses` are the slopes of the log rates."""
    for count in range(1, most):
        q[zero + count, zero + count + 1] += gain * exp(gains * (count - 1)) if gain else 0.0
        q[zero + count + 1, zero + count] += loss * exp(losses * count) if loss else 0.0


def _add_polyploidy(q: Matrix, zero: int, new_zero: int, most: int, doubling: float, demi: float) -> None:
    for count in range(1, most + 1):
        if 2 * count <= most:
            q[zero + count, new_zero + 2 * count] += doubling
        for new in range(max(2, 3 * count // 2), min(most, (3 * count + 1) // 2) + 1):
            q[zero + count, new_zero + new] += demi


def _counts(q: Matrix, gamma: float, delta: float, rho: float, eta: float, gamma_l: float, delta_l: float) -> None:
    generators.clear(q)
    _add_dysploidy(q, 0, q.shape[0] - 1, gamma, delta, gamma_l, delta_l)
    _add_polyploidy(q, 0, 0, q.shape[0] - 1, rho, eta)
    generators.balance_rows(q)


def _counts_by_ploidy(
    q: Matrix,
    gamma_d: float,
    delta_d: float,
    rho_d: float,
    eta_d: float,
    gamma_dl: float,
    delta_dl: float,
    gamma_p: float,
    delta_p: float,
    rho_p: float,
    eta_p: float,
    gamma_pl: float,
    delta_pl: float,
    beta: float,
) -> None:
    polyploid = q.shape[0] // 2
    most = polyploid - 1
    generators.clear(q)
    _add_dysploidy(q, 0, most, gamma_d, delta_d, gamma_dl, delta_dl)
    _add_dysploidy(q, polyploid, most, gamma_p, delta_p, gamma_pl, delta_pl)
    _add_polyploidy(q, 0, polyploid, most, rho_d, eta_d)
    _add_polyploidy(q, polyploid, polyploid, most, rho_p, eta_p)
    for count in range(1, polyploid):
        q[polyploid + count, count] = beta
    generators.balance_rows(q)


def _shape(most: Any, copies: int) -> tuple[int, int]:
    if fixed(most, "'maxChromosomes'") < 1:
        raise RevError("'maxChromosomes' must be 1 or more")
    states = copies * (most + 1)
    check_size(states * states)
    return states, states


def _parameters(ploidy: str) -> tuple[str, list[str]]:
    """The declaration of one class's rates, and their labels."""
    rates = [f"{name}_{ploidy}".rstrip("_") for name in ("gamma", "delta", "rho", "eta")]
    slopes = [f"{name}_{ploidy}l" for name in ("gamma", "delta")]
    declared = [f"{label}: RealPos = 0" for label in rates] + [f"{label}: Real = 0" for label in slopes]
    return ", ".join(declared), rates + slopes


_ANY, _DIPLOID, _POLYPLOID = map(_parameters, ("", "d", "p"))


@guarded(f"fnChromosomes(maxChromosomes: Natural, {_ANY[0]}) -> RateMatrix", finite(*_ANY[1]))
def chromosomes(most: Any, *rates: Any) -> Any:
    """The ChromEvol model of the haploid counts 0 to maxChromosomes, with rates per unit of branch length.

    A count n gains a chromosome at the rate gamma x exp(gamma_l (n - 1)), loses one at delta x exp(delta_l (n - 1)),
    and doubles at rho. It becomes 1.5 n at the rate eta; an odd count goes to each neighbour of 1.5 n at that rate.
    Changes that would leave 1 to maxChromosomes do not happen. Give dnPhyloCTMC() root frequencies.

    > fnChromosomes(4, gamma=0.1, delta=0.2, rho=0.05)
    """
    return array_step(_shape(most, 1), _counts, *rates)


@guarded(
    f"fnChromosomesPloidy(maxChromosomes: Natural, {_DIPLOID[0]}, {_POLYPLOID[0]}, beta: Real = 0) -> RateMatrix",
    finite(*_DIPLOID[1], *_POLYPLOID[1]) + each("finite and 0 or more", lambda beta: 0 <= beta < math.inf, "beta"),
)
def chromosomes_by_ploidy(most: Any, *rates: Any) -> Any:
    """fnChromosomes() for diploids (rates ending in d) and polyploids (in p), which follow them in the states.

    A diploid with n chromosomes is state n, and a polyploid is state maxChromosomes + 1 + n. Doubling and
    demi-polyploidy always give a polyploid, which becomes a diploid with the same count at the rate beta.

    > fnChromosomesPloidy(2, gamma_d=0.1, rho_d=0.05, delta_p=0.3, beta=0.01)
    """
    return array_step(_shape(most, 2), _counts_by_ploidy, *rates)
