"""Gaussian traits by dense matrices: the slow twin of the pruning."""

from pathlib import Path

import numpy as np
from rev import run

TREES = {
    "binary": "(((A:1,B:1):1.5,C:2.5):1.5,((D:0.5,E:0.5):2.5,F:3):1);",
    "polytomies and a fossil": "((A:1,B:1,C:0.4):2,D:3,(E:3,F:3):0);",
}


def read_tree(newick):
    Path("t.tre").write_text(newick)
    return run('tree <- readTrees("t.tre")[1]')["tree"]


def node_moments(tree, sd, alpha=0.0, theta=0.0, root=0.0):
    """The mean and covariance of all nodes, from each node as a linear function of independent noises."""
    count = tree.parents.size
    sd, alpha, theta = (np.broadcast_to(x, count - 1) for x in (sd, alpha, theta))
    means, loadings = np.full(count, float(root)), np.zeros((count, count))
    for node in tree.postorder[-2::-1]:
        parent, time, pull = tree.parents[node], tree.lengths[node], alpha[node]
        kept = np.exp(-pull * time)
        means[node] = theta[node] + kept * (means[parent] - theta[node])
        loadings[node] = kept * loadings[parent]
        loadings[node, node] = sd[node] * np.sqrt((1 - kept**2) / (2 * pull) if pull else time)
    return means, loadings @ loadings.T


def conditional(values, mean, covariance, flat=None):
    """Moments given the values that are not NaN. Any multiple of a column of `flat` may be added to the mean."""
    seen = ~np.isnan(values)
    precision = np.linalg.inv(covariance[np.ix_(seen, seen)])
    gain = covariance[:, seen] @ precision
    centre, spread = mean + gain @ (values - mean)[seen], covariance - gain @ covariance[seen]
    if flat is None:
        return centre, spread
    error, left = np.linalg.inv(flat[seen].T @ precision @ flat[seen]), flat - gain @ flat[seen]
    return centre + left @ error @ flat[seen].T @ precision @ (values - mean)[seen], spread + left @ error @ left.T


def assert_normal(draws, mean, covariance):
    """Independent draws in rows. The covariance may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    free, residuals = variances > 1e-9, (draws - mean) @ axes
    assert np.abs(residuals[:, ~free]).max(initial=0) < 1e-4
    white = residuals[:, free] / np.sqrt(variances[free])
    assert np.abs(white.mean(axis=0)).max() * np.sqrt(len(draws)) < 4.2
    assert np.abs(np.cov(white.T) - np.eye(free.sum())).max() * np.sqrt(len(draws)) < 5.5
