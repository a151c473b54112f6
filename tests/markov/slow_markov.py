"""Likelihoods of discrete characters by the obvious means, for the tests to compare with."""

import numpy as np
from rev import value
from scipy import linalg

NEWICK = "(((A:0.3,B:0.001):0.5,C:1.2,G:0.4):0.2,((D:0.05,E:9):0,F:2):0.7);"


def tree_of(text=NEWICK):
    return value(f'readTrees(text="{text}", treetype="non-clock")[1]')


def generator(rates):
    q = np.array(rates, float)
    np.fill_diagonal(q, 0)
    return q - np.diag(q.sum(axis=1))


def gamma_transition(q, time, shape):
    return np.real(linalg.fractional_matrix_power(np.eye(len(q)) - time * q / shape, -shape))


def root_partials(tree, tips, matrices, clamp=None):
    """Unscaled pruning. `clamp` is a node and the state that it is held in."""
    below = np.ones((tree.node_count, tips.shape[1]))
    below[: len(tips)] = tips
    if clamp:
        below[clamp[0]] *= np.eye(tips.shape[1])[clamp[1]]
    for node in tree.postorder[:-1]:
        below[tree.parents[node]] *= matrices[node] @ below[node]
    return below[-1]


def exponentials(q, times):
    return [linalg.expm(time * q) for time in times]


def equilibrium(q):
    vector = linalg.null_space(q.T)[:, 0]
    return vector / vector.sum()


def tips_of(tree, data, site=0):
    rows = [data.names.index(name) for name in tree.names]
    return data.alphabet.compatibility()[data.included_cells()[rows, site]]
