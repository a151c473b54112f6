"""One run of an analysis: a chain that is logged, and any heated chains that trade states with it."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.engine import snapshots
from revpy.engine.chain import Chain
from revpy.engine.sampler import Sampler
from revpy.kernels.types import Rng, Vector

_SWAPS_BEFORE_TUNING = 10
_TUNINGS_AT_FULL_STRENGTH = 25
_LEAST_HEAT_RATIO = 0.01


class Tempering(NamedTuple):
    heats: Sequence[float] = (1.0,)  # the powers of the posterior, from the cold chain down
    neighbour_interval: int = 0  # generations between swaps of neighbours, or 0
    random_interval: int = 0  # and of any two chains
    all_pairs: bool = False
    target_rate: float | None = None  # of swaps between neighbours, if the heats are to be tuned

    @property
    def intervals(self) -> tuple[int, int]:
        return self.neighbour_interval, self.random_interval


class Replicate:
    """A swap exchanges the chains' variables, so each chain keeps its heat and its tuning."""

    def __init__(self, sampler: Sampler, chains: list[Chain], tag: str, tempering: Tempering, rng: Rng) -> None:
        self.sampler, self.chains, self.tag, self.tempering, self.rng = sampler, chains, tag, tempering, rng
        self.swaps = np.zeros((2, len(chains), len(chains)), np.int64)  # tried and accepted, by colder and hotter
        self._period = np.zeros((3, len(chains) - 1), np.int64)  # tried, accepted and tunings, of neighbours
        self._powers = chains[0].heats.copy()
        self._set_heats(tempering.heats)

    def _set_heats(self, heats: Sequence[float]) -> None:
        self.heats = list(heats)
        for chain, heat in zip(self.chains, heats):
            chain.heats[:] = heat * self._powers

    @property
    def intervals(self) -> list[int]:
        return [n for n in self.tempering.intervals if n and len(self.chains) > 1]

    def _pairs(self, generation: int) -> list[tuple[int, int]]:
        rungs, pairs = range(len(self.chains)), []
        for interval, possible in zip(
            self.tempering.intervals, [itertools.pairwise(rungs), itertools.combinations(rungs, 2)]
        ):
            if interval and generation % interval == 0 and (options := list(possible)):
                # A fixed order leaves the joint distribution invariant as well as a random one does.
                pairs += options if self.tempering.all_pairs else [options[int(self.rng.random() * len(options))]]
        return pairs

    def shuffle(self, generation: int, densities: Sequence[Sequence[float]]) -> list[int]:
        """Try the swaps that are due. Returns, for each chain, the chain whose state it now gets."""
        sources = list(range(len(self.chains)))
        energies = [prior * self._powers[0] + likelihood * self._powers[1] for prior, likelihood in densities]
        for cold, hot in self._pairs(generation):
            ratio = (self.heats[cold] - self.heats[hot]) * (energies[sources[hot]] - energies[sources[cold]])
            accepted = bool(self.rng.random() < math.exp(min(ratio, 0)))
            if accepted:
                sources[cold], sources[hot] = sources[hot], sources[cold]
            self.swaps[:, cold, hot] += 1, accepted
            if hot == cold + 1:
                self._period[:2, cold] += 1, accepted
        return sources

    def tune_heats(self) -> None:
        """Widen the gaps that are crossed too often and narrow the others, by adjustments that fade."""
        target = self.tempering.target_rate
        if target is None:
            return
        gaps: Vector = -np.diff(np.log(self.heats))
        for rung in np.flatnonzero(self._period[0] >= _SWAPS_BEFORE_TUNING):
            tried, accepted, tunings = self._period[:, rung]
            strength = min(1, math.sqrt(_TUNINGS_AT_FULL_STRENGTH / (tunings + 1)))
            gaps[rung] = min(
                gaps[rung] * math.exp(strength * (accepted / tried - target)), -math.log(_LEAST_HEAT_RATIO)
            )
            self._period[:, rung] = 0, 0, tunings + 1
        self._set_heats([self.heats[0], *(self.heats[0] * np.exp(-np.cumsum(gaps))).tolist()])

    def take(self) -> snapshots.Snapshot:
        """All but the chains, which may be on other ranks."""
        state = self.rng.bit_generator.state
        return {"heats": self.heats, "swaps": self.swaps.copy(), "period": self._period.copy(), "generator": state}

    def restore(self, snapshot: snapshots.Snapshot) -> None:
        self._set_heats(snapshot["heats"])
        self.swaps[:], self._period[:] = snapshot["swaps"], snapshot["period"]
        self.rng.bit_generator.state = snapshot["generator"]
