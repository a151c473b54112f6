"""Coalescents in one population."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from revpy.builtins.coalescents.family import Genealogy
from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import Condition, positive
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.registry import procedure
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.family import Arguments, restricted, tree_prior
from revpy.errors import RevError
from revpy.graph.distribution import Distribution
from revpy.graph.nodes import Node, Stochastic
from revpy.graph.types import REAL_POS, vector_of
from revpy.kernels.operands import Untraceable, Varying, is_symbolic
from revpy.kernels.steps import gather
from revpy.kernels.types import Rng
from revpy.language.interpreter import Interpreter
from revpy.language.variables import Follow
from revpy.phylo.coalescent import skylines
from revpy.phylo.coalescent.demography import Demography, log_density
from revpy.phylo.coalescent.draws import coalescence_ages
from revpy.phylo.coalescent.ordering import sorted_ages
from revpy.phylo.coalescent.skylines import NO_CURVES, NO_ENDS
from revpy.phylo.constraints import Constraints
from revpy.phylo.random_trees import constrained_topology, ranked_tree, with_random_ages
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree

SAMPLES = "taxa: Taxon[], constraints: Clade[] = NULL"
_TIPS_TO_TRY = 4000  # in all the draws that may be rejected
_GROUPS_COVER_TREE = Condition(
    ("events_per_interval", "taxa"),
    lambda groups, taxa: groups is None or sum(groups) >= len(taxa) - 1,
    "'events_per_interval' to add up to the number of coalescences, which is one less than that of the taxa",
)


class Coalescent(Genealogy):
    def demography(self, ages: Any, given: Arguments) -> Demography:
        """For a tree with these sorted ages."""
        raise NotImplementedError

    def density_of_ages(self, ages: Any, given: Arguments) -> Any:
        return log_density(ages, self.demography(ages, given))

    def split_ages(self, rng: Rng, given: Arguments) -> list[float] | None:
        return coalescence_ages(rng, [taxon.age for taxon in given["taxa"]], self.demography(None, given))

    def check_arguments(self, given: Arguments) -> None:
        self.constraints(given["taxa"], given)

    def constraints(self, taxa: Sequence[Taxon], given: Arguments) -> Constraints:
        constraints = Constraints(taxa, rooted=True)
        for clade in fixed(given["constraints"], "'constraints'") or []:
            constraints.add_clade(clade)
        return constraints

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        allowed = self.constraints(tree.taxa, given).log_indicator(tree)
        return restricted(self.density_of_ages(sorted_ages(tree), given), allowed)

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree | None:
        taxa, constraints = given["taxa"], self.constraints(given["taxa"], given)
        if any(group.age for demand in constraints.demands for group in demand):
            return None
        for _ in range(max(10, _TIPS_TO_TRY // len(taxa))):
            ages = self.split_ages(rng, given)
            if ages and not constraints.broken(tree := ranked_tree(rng, taxa, ages, fossils=True)):
                return tree
        return None

    def starting_tree(self, rng: Rng, given: Arguments) -> Tree:
        constraints = self.constraints(given["taxa"], given)
        topology = constrained_topology(rng, constraints)
        crowns = constraints.crown_ages(topology)
        root_age = crowns.get(topology.root) or max(self.split_ages(rng, given) or [0.0])
        return with_random_ages(rng, topology, root_age, crowns)


@tree_prior(f"dnCoalescent|dnHeterochronousCoalescent(theta: RealPos, {SAMPLES}) ~ TimeTree")
class ConstantCoalescent(Coalescent):
    """Kingman's coalescent: each pair of lineages meets at rate 1 / theta. Taxa are sampled at their ages.

    So theta is the number of gene copies times the generation time. The density is 0 unless each constraint is a
    clade, and is not renormalised. A draw is exact, but only a start if the constraints are rarely met or have ages.

    > genealogy ~ dnCoalescent(theta=rate, taxa=tree.taxa())
    """

    requires = positive("theta")

    def demography(self, ages: Any, given: Arguments) -> Demography:
        return Demography(NO_ENDS, gather([given["theta"]]), NO_CURVES)


@tree_prior(
    "dnCoalescentSkyline|dnHeterochronousCoalescentSkyline(theta: RealPos[], times: RealPos[] = NULL"
    ", events_per_interval: Natural[] = NULL, method: String = NULL {events|specified}"
    f', model: String = "constant" {{constant|linear}}, {SAMPLES}) ~ TimeTree'
)
class Skyline(Coalescent):
    """As dnCoalescent, where theta[1] holds at the present and each further size holds further back.

    With method="specified", theta[i + 1] starts at the age times[i]. With method="events", theta[i] lasts for
    events_per_interval[i] coalescences, or without those for equally many, and the last group may fall short.
    The method defaults to "specified" if there are times. With model="linear", the size runs in a line from each
    theta to the next; under "events" that density is not normalised, and a draw is only a start.

    > genealogy ~ dnCoalescentSkyline(theta=rates, times=[1, 2.5], method="specified", taxa=tree.taxa())
    > grouped ~ dnCoalescentSkyline(theta=rates, events_per_interval=[1, 1, 1], method="events", taxa=tree.taxa())
    """

    requires = (*positive("theta"), _GROUPS_COVER_TREE)
    takes_varying = True

    def check_arguments(self, given: Arguments) -> None:
        super().check_arguments(given)
        sizes, times, groups = given["theta"], given["times"], given["events_per_interval"]
        if times is not None and groups is not None:
            raise RevError(f"{self.name}() takes 'times' or 'events_per_interval', but not both")
        if given["method"] == ("specified" if times is None else "events"):
            raise RevError(f"{self.name}() needs 'times' and method=\"specified\" together, or neither")
        if isinstance(sizes, Varying) or isinstance(times, Varying):
            if times is None:
                raise Untraceable
            return
        if times is not None and length(sizes) != length(times) + 1:
            raise RevError(
                f"{self.name}() needs one more size in 'theta' than there are 'times' at which the size changes, "
                f"but got {length(sizes)} sizes and {length(times)} times"
            )
        if groups is not None and length(groups) != length(sizes):
            raise RevError(f"{self.name}() got {length(sizes)} sizes, but {length(groups)} 'events_per_interval'")

    def groups(self, given: Arguments) -> Any:
        count, groups = length(given["theta"]), given["events_per_interval"]
        return [math.ceil((len(given["taxa"]) - 1) / count)] * count if groups is None else groups

    def demography(self, ages: Any, given: Arguments) -> Demography:
        if given["times"] is None:
            steps = skylines.after_events(given["theta"], self.groups(given), ages)
        else:
            steps = skylines.at_times(given["theta"], given["times"])
        return skylines.interpolated(steps) if given["model"] == "linear" else steps

    def density_of_ages(self, ages: Any, given: Arguments) -> Any:
        if isinstance(given["times"], Varying):
            return skylines.varying_density(ages, given["theta"], given["times"], given["model"] == "linear")
        return super().density_of_ages(ages, given)

    def split_ages(self, rng: Rng, given: Arguments) -> list[float] | None:
        if given["times"] is not None:
            return super().split_ages(rng, given)
        steps, last_events = Demography(NO_ENDS, given["theta"], NO_CURVES), itertools.accumulate(self.groups(given))
        return coalescence_ages(rng, [taxon.age for taxon in given["taxa"]], steps, list(last_events)[:-1])


def _interval_ages(tree: Any, distribution: Distribution) -> Any:
    family, parameters = innermost(distribution)
    if not isinstance(family, Skyline):
        raise RevError(f"getIntervalAges() needs a tree from dnCoalescentSkyline, not one from {family.name}")
    given = family.arguments(parameters)
    ends, times = family.demography(sorted_ages(tree), given).ends, given["times"]
    if isinstance(times, Varying):
        return times._replace(cells=ends, start=0)
    return ends if is_symbolic(ends) else ends.tolist()


@procedure("TimeTree<stochastic>.getIntervalAges() -> RealPos[]")
def interval_ages(_: Interpreter, variable: Stochastic) -> Node:
    """The ages at which the size changes under dnCoalescentSkyline, from the youngest.

    The end of a group of events that reaches the root is Inf.

    > grouped ~ dnCoalescentSkyline(theta=rates, events_per_interval=[1, 1, 1], taxa=tree.taxa())
    > interval_times := grouped.getIntervalAges()
    """
    return Follow("getIntervalAges", _interval_ages, lambda *_: vector_of(REAL_POS)).node(variable, variable.parents[0])
