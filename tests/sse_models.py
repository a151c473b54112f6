"""Models for the tests, as Rev text and as a slow, obvious solution of the equations for extinction."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rev import run
from scipy.integrate import solve_ivp

from revpy.phylo.alphabets import natural_numbers
from revpy.phylo.characters import DiscreteData

LIVING = "(((A:1,B:1):1.5,C:2.5):1.5,(D:3,E:3):1);"
FOSSILS = "((((A:1,B:1):1,F:0):1,G:1.75):1,(C:2.5,H:2):1.5);"


def listed(values):
    return repr(np.asarray(values).tolist())


@dataclass
class Model:
    newick: str
    events: dict  # (parent, daughter, daughter): rate
    mu: list
    q: np.ndarray  # the diagonal is ignored
    psi: list | None = None
    rho: float | list = 0.8
    tips: dict = field(default_factory=dict)  # name: states
    origin: float | None = None
    survival: bool = False
    unseen_shifts: bool = True

    @property
    def pi(self):
        weights = np.arange(1.0, len(self.mu) + 1)
        return weights / weights.sum()

    def call(self, more=""):
        k, inherited = len(self.mu), all(len(set(event)) == 1 for event in self.events)
        rates = listed(list(self.events.values()))
        births = (
            rates if inherited else f"fnCladogeneticSpeciationRateMatrix({listed(list(self.events))}, {rates}, {k})"
        )
        return (
            f"dnCDBDP({f'originAge={self.origin}' if self.origin else 'rootAge=tree.rootAge()'}, lambda={births}"
            f", mu={listed(self.mu)}, Q=fnFreeK({listed(self.q[~np.eye(k, dtype=bool)])}, rescaled=FALSE)"
            f", pi=simplex({listed(self.pi)}), rho={listed(self.rho)}, psi={listed(self.psi) if self.psi else 'NULL'}"
            f', condition="{"survival" if self.survival else "time"}"'
            f", allowRateShiftsAtExtinctLineages={str(self.unseen_shifts).upper()}{more})"
        )

    def session(self, script="", more="", **options):
        Path("tree.tre").write_text(self.newick)
        session = run('tree <- readTrees("tree.tre")[1]\nr ~ dnUniform(0, 1)', **options)
        session.run(f"X ~ {self.call(more)}\nX.clamp(tree)")
        self.tree = session["tree"]
        if self.tips:
            alphabet, codes = natural_numbers(len(self.mu)), []
            for name in self.tree.names:
                alphabet, code = alphabet.with_set(self.tips.get(name, ()))
                codes.append([code])
            session["data"] = DiscreteData.from_codes(self.tree.names, codes, alphabet)
            session.run("X.clampCharData(data)")
        session.run(script)
        return session

    def log_density(self, marked=None, state_weights=0.0, shift_weight=1.0, node_state=None):
        """On the `marked` branch, histories are weighted by exp(time x state_weights) and by shift_weight a shift.

        With `node_state`, only those in which the marked node has that state count.
        """
        tree, k, mu = self.tree, len(self.mu), np.array(self.mu)
        psi, rho = np.array(self.psi or [0.0] * k), np.broadcast_to(self.rho, k)
        q = self.q - np.diag(self.q.sum(axis=1))
        births = np.zeros((k, k, k))
        for (i, j, m), rate in self.events.items():
            births[i, j, m] += rate / 2
            births[i, m, j] += rate / 2
        loss = births.sum(axis=(1, 2)) + mu + psi

        def solve(e, d, start, end, weighted=False):
            def slopes(_, y):
                e, d = y[:k], y[k:]
                a = q - np.diag(loss) + 2 * births @ e
                if weighted:
                    a = np.diag(np.diag(a) + state_weights) + shift_weight * (a - np.diag(np.diag(a)))
                return np.concatenate([mu - loss * e + births @ e @ e + self.unseen_shifts * q @ e, a @ d])

            y = np.concatenate([e, d])
            if end > start:
                y = solve_ivp(slopes, (start, end), y, "DOP853", rtol=1e-11, atol=1e-90, first_step=1e-9).y[:, -1]
            return y[:k], y[k:]

        def is_ancestor(node):
            return node < tree.tip_count and tree.lengths[node] == 0 and tree.ages[node] > 0

        tops, log_scale, splits = {}, 0.0, 0
        for node in tree.postorder:
            age = tree.ages[node]
            if node < tree.tip_count:
                allowed = np.isin(np.arange(k), self.tips.get(tree.names[node], range(k)))
                e, _ = solve(1 - rho, np.ones(k), 0, age)
                d = allowed * (rho if age == 0 else psi if is_ancestor(node) else psi * e)
            else:
                (e, left), (_, right) = (tops[child] for child in tree.children(node))
                is_split = not any(map(is_ancestor, tree.children(node)))
                d, splits = births @ left @ right if is_split else left * right, splits + is_split
            if node == marked and node_state is not None:
                d = d * (np.arange(k) == node_state)
            if not d.any():
                return -math.inf
            top = self.origin or age if node == tree.root else tree.ages[tree.parents[node]]
            tops[node], log_scale = solve(e, d / d.sum(), age, top, node == marked), log_scale + math.log(d.sum())
        e, d = tops[tree.root]
        survival = self.pi @ (1 - e if self.origin else births @ (1 - e) @ (1 - e)) if self.survival else 1.0
        living = int((tree.ages[: tree.tip_count] == 0).sum())
        return log_scale + np.log(self.pi @ d / survival) + splits * math.log(2) - math.lgamma(living + 1)


def inherited(*rates):
    return {(i, i, i): float(rate) for i, rate in enumerate(rates)}


def _chain(k, rate):
    return rate * (np.eye(k, k=1) + np.eye(k, k=-1))


_TWO = np.array([[0, 0.05], [0.4, 0]])
_THREE = np.array([[0, 0.1, 0.0], [0.3, 0, 0.2], [0.05, 0.4, 0]])
_EVENTS = {(0, 0, 0): 0.3, (0, 0, 1): 0.2, (1, 1, 1): 0.4, (1, 0, 2): 0.15, (1, 2, 0): 0.15, (2, 1, 1): 0.5}
_STATES = {"A": [0], "B": [1], "C": [1], "D": [0], "F": [1], "H": [0]}
_MANY = np.random.default_rng(1).uniform(0.05, 0.8, (13, 11))
_BUDS = {(i, i, k): 0.3 / (1 + k) for i in range(10) for k in (i, i + 1, i // 2) if k < 10} | {(4, 1, 9): 0.2}

MODELS = {
    "budding": Model(LIVING, _BUDS, [0.1] * 10, _chain(10, 0.1), tips={"A": [9], "B": [4], "D": [2]}, survival=True),
    "BiSSE": Model(LIVING, inherited(0.3, 0.6), [0.1, 0.25], _TWO, tips=_STATES, rho=[0.4, 0.9], survival=True),
    "shifts": Model(LIVING, inherited(0.1, 0.5, 1.5), [0.3] * 3, np.full((3, 3), 0.2), origin=5.5, survival=True),
    "fossils": Model(FOSSILS, inherited(0.3, 0.6), [0.1, 0.25], _TWO, [0.3, 0.1], tips=_STATES, survival=True),
    "cladogenetic": Model(FOSSILS, _EVENTS, [0.1, 0.3, 0.2], _THREE, [0.3, 0.1, 0.2], tips=_STATES, survival=True),
    "dense": Model(LIVING, inherited(*_MANY[0]), list(_MANY[1]), _MANY[2:] / 5, tips={"A": [0, 10], "B": [9]}),
    "fast": Model(LIVING, inherited(6, 8), [5.0, 9.0], _TWO, tips=_STATES, rho=1.0, survival=True),
    "dying": Model(LIVING, inherited(0.3, 0.6), [9.0, 10.0], _TWO, tips=_STATES),
    "rare shifts": Model(LIVING, inherited(0.3, 3), [0.1, 0.2], _TWO * 1e-30, tips=_STATES),
    "distant states": Model(LIVING, inherited(*[0.3] * 30), [0.1] * 30, _chain(30, 0.2), tips={"A": [0], "B": [29]}),
    "tiny sample": Model(LIVING, inherited(5, 3), [0.1, 0.25], _TWO, rho=1e-4, tips=_STATES),
    "no unseen shifts": Model(LIVING, inherited(0.3, 0.9), [0.6, 0.1], _TWO, survival=True, unseen_shifts=False),
}
