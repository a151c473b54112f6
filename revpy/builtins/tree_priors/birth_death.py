"""What the birth-death distributions have in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from revpy.builtins.distributions.conditions import Condition, each
from revpy.builtins.tree_priors.family import Arguments, TimeTreePrior
from revpy.kernels.operands import is_symbolic, size_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.phylo.birth_death import density, nodes
from revpy.phylo.birth_death.process import Process
from revpy.phylo.birth_death.steady import steady_sweep
from revpy.phylo.tree import Tree

_NO_NODES = np.array([[np.inf, 0, 0, 0]])


def rate_conditions(*labels: str) -> list[Condition]:
    return each("finite", lambda rates: np.isfinite(rates).all(), *labels)


class BirthDeath(TimeTreePrior):
    def process(self, given: Arguments) -> Process:
        raise NotImplementedError

    def surviving(self, process: Process, given: Arguments) -> Process | None:
        """The process in which the first lineages are known to leave samples, if they are."""
        return None if given["condition"] in ("time", "nTaxa") else process

    def other_terms(self, tree: Tree, counts: Any, process: Process, given: Arguments) -> Iterator[Any]:
        yield from ()

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        process, start, with_root = self.process(given), self.start(given), not self.follows_parameters
        snapped = array_step(
            (tree.node_count,), nodes.snap, tree.ages, process.times, process.event_sampling, process.bursts
        )
        counts = nodes.tally_of(tree, snapped, with_root)
        is_steady = is_symbolic((tree.ages, process, start)) and not size_of(process.times)
        if is_steady:
            swept = steady_sweep(process, tree, None if is_symbolic(counts) else counts, start, with_root)
        else:
            swept = density.sweep(process, counts, start)
        condition, surviving = swept, self.surviving(process, given)
        if surviving is not None and surviving is not process:
            condition = density.sweep(surviving, _NO_NODES, start)
        survivors = 0 if surviving is None else 2 if self.follows_parameters else 1
        labellings = scalar_step(density.log_labellings, tree.tip_count, _NO_NODES if is_steady else counts)
        terms = gather([labellings, *self.other_terms(tree, counts, process, given)])
        return scalar_step(density.conditioned, swept, condition, survivors, terms)
