"""A Gaussian trait whose pull, optimum and rate depend on the state of a discrete character."""

from typing import Any, NamedTuple

from revpy.kernels.maths import divide
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.gaussian_branches import Branches, at, pull_over, variance_over
from revpy.phylo.histories.records import CHANGES, END, stays_of
from revpy.phylo.histories.values import History, LiveHistory

_VARIANCE, _PULL, _OPTIMUM = range(3)


class Regimes(NamedTuple):
    """Each has an element per state, or one for all."""

    alpha: Vector
    theta: Vector
    sd: Vector


def _go_on(out: Vector, state: int, time: float, regimes: Regimes) -> None:
    """Extend the effect of a part of a branch by a stay in one state."""
    alpha = at(regimes.alpha, state)
    pull = pull_over(time, alpha)
    out[_VARIANCE] = out[_VARIANCE] * (1 - pull) ** 2 + variance_over(time, alpha, pull, at(regimes.sd, state))
    out[_PULL] = out[_PULL] * (1 - pull) + pull
    if pull != 0:
        out[_OPTIMUM] += (at(regimes.theta, state) - out[_OPTIMUM]) * pull / out[_PULL]


def _along_stays(out: Vector, stays: Matrix, lengths: Vector, branch: int, regimes: Regimes) -> None:
    out[_VARIANCE] = out[_PULL] = out[_OPTIMUM] = 0.0
    for row in range(stays.shape[0]):
        _go_on(out, int(stays[row, 0]), stays[row, 1] * lengths[branch], regimes)


def _along_record(
    out: Vector, sites: Matrix, site: int, states: int, lengths: Vector, branch: int, regimes: Regimes
) -> None:
    if sites[site, CHANGES]:
        _along_stays(out, stays_of(sites[site], states), lengths, branch, regimes)
    else:
        out[_VARIANCE] = out[_PULL] = out[_OPTIMUM] = 0.0
        _go_on(out, int(sites[site, END]), lengths[branch], regimes)


def _last_state(sites: Matrix, site: int) -> float:
    return float(sites[site, END])


def _optimum(state: int, regimes: Regimes) -> float:
    return at(regimes.theta, state)


def _stationary_variance(state: int, regimes: Regimes) -> float:
    return divide(at(regimes.sd, state) ** 2, 2 * at(regimes.alpha, state))


def _column(out: Vector, effects: Matrix, column: int, at_root: float) -> None:
    for branch in range(effects.shape[0]):
        out[branch] = effects[branch, column]
    out[-1] = at_root


def along(history: History | LiveHistory, regimes: Regimes, in_equilibrium: bool) -> tuple[Branches, Any]:
    """What happens on each branch, and the optimum of the root's state. Each branch is a step of its own."""
    lengths, root = history.tree.lengths, history.tree.root
    if isinstance(history, History):
        state = history.stays[root][0, 0]
        effects = [array_step((3,), _along_stays, history.stays[i], lengths, i, regimes) for i in range(root)]
    else:
        records, which = history.paths.by_node(), (history.site, history.states)
        state = scalar_step(_last_state, records[root], history.site)
        effects = [array_step((3,), _along_record, records[i], *which, lengths, i, regimes) for i in range(root)]
    table, spread = gather(effects), scalar_step(_stationary_variance, state, regimes) if in_equilibrium else 0.0
    columns = [array_step((root + 1,), _column, table, *own) for own in enumerate((spread, 0.0, 0.0))]
    return Branches(*columns), scalar_step(_optimum, state, regimes)
