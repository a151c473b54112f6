"""A small tree with a polytomy and uncertain tips, and slow, obvious mathematics of histories on it."""

from pathlib import Path

import numpy as np
from scipy.linalg import expm

CELLS = {"A": "02", "B": "1?", "C": "(12)0", "D": "20", "E": "01"}
Q = np.array([[-0.7, 0.6, 0.1], [0.0, -0.5, 0.5], [0.9, 0.3, -1.2]])  # not reversible
ROOT = np.array([0.5, 0.3, 0.2])


def setup(sites=1):
    rows = "".join(f"{name} {cells if sites > 1 else cells[:-1]}\n" for name, cells in CELLS.items())
    Path("states.nex").write_text(
        f'#NEXUS\nbegin data; dimensions ntax=5 nchar={sites}; format datatype=standard symbols="012" missing=?;\n'
        f"matrix\n{rows};\nend;\n"
    )
    return """
        tree <- readTrees(text="((A:1,B:1,C:0.4):1,(D:0.5,E:0.5):1.5);")[1]
        states <- readDiscreteCharacterData("states.nex")
        Q <- fnFreeK([0.6, 0.1, 0.0, 0.5, 0.9, 0.3], rescaled=FALSE)
        root <- simplex(5, 3, 2)
    """


def allowed(name, site):
    cell = CELLS[name][-1] if site else CELLS[name][:-1]
    return np.array([cell == "?" or str(state) in cell for state in range(3)], float)


def likelihood(tree, rate, site=0, branch=None, weights=None):
    """With `weights`, times the mean along a branch of their sum over its changes and, on the diagonal, its time."""

    def below(node):
        partial = allowed(tree.names[node], site) if node < tree.tip_count else np.ones(3)
        for child in tree.children(node):
            q, time = rate * Q, tree.lengths[child]
            if child == branch:
                marked = weights * np.where(np.eye(3), 1, q)
                partial = partial * (expm(time * np.block([[q, marked], [0 * q, q]]))[:3, 3:] @ below(child))
            else:
                partial = partial * (expm(time * q) @ below(child))
        return partial

    return ROOT @ below(tree.root)


def simulate_stays(rng, tree):
    """A whole history by Gillespie's method, as (state, time) by node, oldest first."""
    stays = {tree.root: [(rng.choice(3, p=ROOT), 0.0)]}
    for node in tree.postorder[-2::-1]:
        state, left, stays[node] = stays[tree.parents[node]][-1][0], tree.lengths[node], []
        while (wait := rng.exponential(-1 / Q[state, state])) < left:
            stays[node].append((state, wait))
            state, left = np.searchsorted(Q[state].clip(0).cumsum(), -Q[state, state] * rng.random()), left - wait
        stays[node].append((state, left))
    return stays


def stays_in(history):
    return {
        node: [(int(state), share * history.tree.lengths[node]) for state, share in rows]
        for node, rows in enumerate(history.stays)
    }


def trait_moments(tree, stays, alpha, theta, sd, root=None, in_equilibrium=False):
    """Of all nodes, from each as a linear function of one independent noise for each stay."""
    first, noises = stays[tree.root][0][0], iter(np.eye(sum(map(len, stays.values()))))
    means = {tree.root: theta[first] if root is None else root}
    loadings = {tree.root: next(noises) * (sd[first] / np.sqrt(2 * alpha[first]) if in_equilibrium else 0)}
    for node in tree.postorder[-2::-1]:
        mean, loading = means[tree.parents[node]], loadings[tree.parents[node]]
        for state, time in stays[node]:
            kept = np.exp(-alpha[state] * time)
            mean = theta[state] + kept * (mean - theta[state])
            spread = sd[state] * np.sqrt((1 - kept**2) / (2 * alpha[state]) if alpha[state] else time)
            loading = kept * loading + spread * next(noises)
        means[node], loadings[node] = mean, loading
    matrix = np.array([loadings[node] for node in range(tree.node_count)])
    return np.array([means[node] for node in range(tree.node_count)]), matrix @ matrix.T
