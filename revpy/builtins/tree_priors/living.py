"""Birth-death trees whose tips are all alive."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from revpy.builtins.distributions.conditions import positive
from revpy.builtins.tree_priors.birth_death import BirthDeath, rate_conditions
from revpy.builtins.tree_priors.family import NEARLY_LIVING, Arguments, ages_of, start_conditions, tree_prior
from revpy.builtins.tree_priors.timelines import Episodes, assemble
from revpy.builtins.tree_priors.tips import taxa_mismatch
from revpy.errors import RevError
from revpy.kernels.operands import Scratch, is_symbolic
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Rng
from revpy.phylo.birth_death import missing, nodes
from revpy.phylo.birth_death.draws import living_tree
from revpy.phylo.birth_death.process import Process
from revpy.phylo.clade import Clade
from revpy.phylo.constraints import Constraints
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_ages

_SAMPLING = (
    'rho: Probability = 1.0, rootAge: RealPos, samplingStrategy: String = "uniform" {uniform|diversified}'
    ', condition: String = "time" {time|survival|nTaxa}, taxa: Taxon[], incompleteClades: Clade[] = NULL'
)


def _incomplete(given: Arguments) -> list[Clade]:
    return [clade for clade in given["incompleteClades"] or [] if clade.missing]


class Living(BirthDeath):
    def rates(self, given: Arguments) -> list[Episodes]:
        raise NotImplementedError

    def process(self, given: Arguments) -> Process:
        rho = given["rho"] if given["samplingStrategy"] == "uniform" else 1.0
        return assemble(self.rates(given), [Episodes("rho", rho)])

    def refuse_fossil(self, name: str, age: float) -> None:
        raise RevError(
            f"{self.name} describes living taxa only, but '{name}' has age {age:g}; use dnFBDP for fossils, "
            "or the tree's makeUltrametric() if its branch lengths were rounded"
        )

    def check_arguments(self, given: Arguments) -> None:
        for rate in self.rates(given):
            rate.check(1)
        oldest = max(given["taxa"], key=lambda taxon: taxon.age)
        if not is_symbolic(given["rootAge"]) and oldest.age > NEARLY_LIVING * max(1, given["rootAge"]):
            self.refuse_fossil(oldest.name, oldest.age)
        for clade in _incomplete(given):
            Constraints(given["taxa"], rooted=True).group(clade, "the incomplete clade")
            if len(clade.taxa) < 2:
                raise RevError(f"the incomplete clade {clade} needs two sampled taxa, so that it has a crown age")

    def with_checked_tips(self, tree: Tree, given: Arguments) -> Tree:
        ages = ages_of(tree).copy()
        oldest = int(ages[: tree.tip_count].argmax())
        if ages[oldest] == 0:
            return tree
        if ages[oldest] > NEARLY_LIVING * ages[-1]:
            self.refuse_fossil(tree.names[oldest], ages[oldest])
        ages[: tree.tip_count] = 0
        return with_ages(tree, ages)

    def remarks(self, value: Tree, *parameters: Any) -> Iterator[str]:
        if mismatch := taxa_mismatch(value, self.arguments(parameters)["taxa"]):
            yield f"{mismatch.rstrip('?')}; the density is that of the tree as it is"

    def other_terms(self, tree: Tree, counts: Any, process: Process, given: Arguments) -> Iterator[Any]:
        start, clades, is_diversified = given["rootAge"], _incomplete(given), given["samplingStrategy"] != "uniform"
        table = missing.growth(process, start) if clades or is_diversified or given["condition"] == "nTaxa" else None
        if given["condition"] == "nTaxa":
            count = tree.tip_count + sum(clade.missing for clade in clades)
            yield scalar_step(missing.given_tip_count, table, process.event_sampling, count)
        if is_diversified:
            youngest = scalar_step(nodes.youngest_split, counts, start)
            yield scalar_step(missing.diversified, table, youngest, tree.tip_count, given["rho"])
        if clades:
            inside = np.zeros((len(clades), tree.tip_count), np.int64)
            for row, clade in zip(inside, clades):
                row[clade.tips_in(tree)] = 1
            below = Scratch(tree.node_count, dtype="int64")
            ages = array_step((len(clades),), nodes.crown_ages, tree.parents, tree.postorder, tree.ages, inside, below)
            yield scalar_step(missing.from_clades, table, ages, [clade.missing for clade in clades])

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree | None:
        count, age = len(given["taxa"]), given["rootAge"]
        species = count if given["samplingStrategy"] == "uniform" else missing.species_count(count, given["rho"])
        return living_tree(rng, self.process(given), given["taxa"], age, True, species - count)


@tree_prior(f"dnBirthDeath|dnBDP(lambda: RealPos, mu: RealPos = 0.0, {_SAMPLING}) ~ TimeTree")
class ConstantRates(Living):
    """A tree of living taxa under constant rates of speciation (lambda) and extinction (mu), from its root.

    The tips are a fraction rho of the species: each taken with that probability ("uniform"), or so chosen that the
    tree has the oldest splits ("diversified"). incompleteClades have `missing` species, younger than their crowns.
    The condition is nothing but the root's age ("time"), that both its lineages leave tips ("survival"), or that
    they leave this many ("nTaxa"). The density is that of a named tree, and has no factor for the root's split.

    A draw is exact, given the taxa. With incompleteClades it is only a starting tree.

    > timetree ~ dnBirthDeath(lambda=rate, mu=0.1, rho=0.5, rootAge=3, condition="survival", taxa=tree.taxa())
    """

    requires = (*rate_conditions("lambda", "mu"), *positive("rho"), *start_conditions("rootAge"))

    def rates(self, given: Arguments) -> list[Episodes]:
        return [Episodes(label, given[label]) for label in ("lambda", "mu")]


@tree_prior(
    "dnEpisodicBirthDeath|dnEBDP(lambdaRates: RealPos|RealPos[], lambdaTimes: RealPos|RealPos[] = NULL"
    f", muRates: RealPos|RealPos[], muTimes: RealPos|RealPos[] = NULL, {_SAMPLING}, initialTree: TimeTree = NULL)"
    " ~ TimeTree"
)
class EpisodicRates(Living):
    """dnBirthDeath with rates that change at given ages. There is one more rate than times, the youngest first.

    Rate i holds on the younger side of time i, even if the times are out of order, and the last rate beyond them all.

    A draw is exact, given the taxa. With incompleteClades it is only a starting tree, and with initialTree that tree.

    > timetree ~ dnEpisodicBirthDeath(lambdaRates=[2, 1], lambdaTimes=[1], muRates=0.1, rootAge=3, taxa=tree.taxa())
    """

    requires = (
        *rate_conditions("lambdaRates", "muRates"),
        *positive("rho"),
        *start_conditions("rootAge", has_initial_tree=True),
    )

    def rates(self, given: Arguments) -> list[Episodes]:
        labels = [(f"{rate}Rates", f"{rate}Times") for rate in ("lambda", "mu")]
        return [Episodes(rates, given[rates], times, given[times]) for rates, times in labels]
