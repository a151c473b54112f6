"""Range models by the obvious means: whole matrices from SciPy, and a cube with every triple of states."""

import itertools

import numpy as np
from markov.slow_markov import generator
from scipy import linalg


def ranges_of(areas, largest=99):
    """As binary numbers."""
    return sorted((r for r in range(2**areas) if r.bit_count() <= largest), key=int.bit_count)


def dec_rates(gains, losses, largest=99, may_vanish=True):
    ranges = ranges_of(len(gains), largest)
    q = np.zeros((len(ranges),) * 2)
    for (i, old), (j, new) in itertools.product(enumerate(ranges), repeat=2):
        if (old ^ new).bit_count() == 1 and (new or may_vanish):
            rates = np.array(gains if new > old else losses)[:, (old ^ new).bit_length() - 1]
            q[i, j] = sum(rate for area, rate in enumerate(rates) if old >> area & 1)
    return generator(q)


def event_type(parent, one, other, wide):
    small, large = sorted([one, other], key=lambda r: (r == parent, r.bit_count()))
    if not (parent and small):
        return None
    if large == parent and small.bit_count() == 1:
        return "s" if small & parent else "j"
    if small == large == parent:
        return "f"
    return "a" if one | other == parent and not one & other and (wide or small.bit_count() == 1) else None


def dec_events(areas, weights, largest=99, by_class=False, wide=False):
    ranges = ranges_of(areas, largest)
    types = np.array([event_type(*triple, wide) for triple in itertools.product(ranges, repeat=3)])
    cube = np.zeros((len(ranges),) * 3)
    for name, weight in weights.items():
        chosen = (types == name).reshape(cube.shape)
        cube += weight * chosen / (np.maximum(chosen.sum(axis=(1, 2), keepdims=True), 1) if by_class else 1)
    return cube / np.maximum(cube.sum(axis=(1, 2), keepdims=True), 1e-300)


def transition(q, time, conditioned):
    p = linalg.expm(q * time)
    if conditioned:
        p[1:, 0] = 0
    return p / p.sum(axis=1, keepdims=True)


def across(epochs, old, young, rate=1.0):
    """Each epoch is its Q, the age of its end, and whether it is conditioned."""
    p = np.eye(len(epochs[0][0]))
    for q, end, conditioned in epochs:
        if old > (stop := max(end, young)):
            p, old = p @ transition(q, rate * (old - stop), conditioned), stop
    return p


def branch_matrices(tree, epochs, rate=1.0):
    return [across(epochs, tree.ages[tree.parents[node]], tree.ages[node], rate) for node in range(tree.root)]


def likelihood(tree, tips, matrices, cubes, root):
    """`cubes` has each node's events, or None if it is no split."""

    def below(node):
        if node < tree.tip_count:
            return tips[node]
        left, right = (matrices[child] @ below(child) for child in tree.children(node))
        return left * right if cubes[node] is None else np.einsum("ijk,j,k", cubes[node], left, right)

    return root @ below(tree.root)
