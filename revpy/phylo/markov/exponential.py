"""exp(tQ) by uniformisation and squaring. Only non-negative numbers are added, so any Q is safe."""

import math

from revpy.kernels.types import Cube, Matrix
from revpy.phylo.markov.generators import fastest_exit, multiply


def exponential(out: Matrix, q: Matrix, time: float, work: Cube) -> None:
    """`work` holds three matrices."""
    n, fastest = q.shape[0], fastest_exit(q)
    jumps, term, spare = work[0], work[1], work[2]
    is_valid = 0 <= fastest * time < math.inf
    halvings = max(math.frexp(fastest * time)[1], 0) if is_valid else 0
    step = math.ldexp(time, -halvings)
    for i in range(n):
        for j in range(n):
            jumps[i, j] = (q[i, j] + fastest if i == j else q[i, j]) * step
            out[i, j] = term[i, j] = (1.0 if i == j else 0.0) if is_valid else math.nan
    for power in range(1, n + 19):
        multiply(spare, term, jumps)
        for i in range(n):
            for j in range(n):
                term[i, j] = spare[i, j] / power
                out[i, j] += term[i, j]
    _normalise_rows(out, out)
    for _ in range(halvings):
        multiply(spare, out, out)
        _normalise_rows(out, spare)


def _normalise_rows(out: Matrix, a: Matrix) -> None:
    for i in range(a.shape[0]):
        total = 0.0
        for j in range(a.shape[0]):
            total += a[i, j]
        for j in range(a.shape[0]):
            out[i, j] = a[i, j] / total
