"""Birth-death trees with samples from the past."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from revpy.builtins.distributions.conditions import Condition, each
from revpy.builtins.tree_priors.birth_death import BirthDeath, rate_conditions
from revpy.builtins.tree_priors.family import Arguments, PriorT, doubtful_fossils, start_conditions, tree_prior
from revpy.builtins.tree_priors.timelines import Episodes, assemble, of_living_samples
from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.types import Rng
from revpy.phylo.birth_death.draws import fossil_tree, living_tree
from revpy.phylo.birth_death.process import Process
from revpy.phylo.tree import Tree

_RATES, _EVENTS = ("lambda", "mu", "phi", "r"), ("Phi", "R", "Lambda", "Mu")
_COMMON = (
    "lambda: RealPos|RealPos[], mu: RealPos|RealPos[], phi/psi: RealPos|RealPos[], timeline: RealPos[] = NULL"
    ", lambdaTimeline: RealPos[] = NULL, muTimeline: RealPos[] = NULL, phiTimeline/psiTimeline: RealPos[] = NULL"
    ', PhiTimeline/rhoTimeline: RealPos[] = NULL, condition: String = "time" {time|survival|sampling}, taxa: Taxon[]'
    ", initialTree: TimeTree = NULL, ageCheckPrecision: Natural = 4"
)
_BURSTS = (
    "Lambda: Probability[] = NULL, Mu: Probability[] = NULL, LambdaTimeline: RealPos[] = NULL"
    ", MuTimeline: RealPos[] = NULL"
)
_CHANCE = "Probability|Probability[]"


def _episodes(label: str, given: Arguments) -> Episodes:
    own = "PhiTimeline" if label == "R" else f"{label}Timeline"
    times = own if given.get(own) is not None else "timeline"
    return Episodes(label, given.get(label), times, given[times])


class Sampled(BirthDeath):
    def process(self, given: Arguments) -> Process:
        return assemble(*([_episodes(label, given) for label in labels] for labels in (_RATES, _EVENTS)))

    def surviving(self, process: Process, given: Arguments) -> Process | None:
        return of_living_samples(process) if given["condition"] == "survival" else super().surviving(process, given)

    def has_sampled_ancestors(self, given: Arguments) -> bool:
        removals = [given.get("r", 0.0), 1.0 if given.get("R") is None else given["R"]]
        return any(is_symbolic(removal) or np.any(np.less(removal, 1)) for removal in removals)

    def sampling_events(self, given: Arguments) -> bool:
        chances = given["Phi"]
        return size_of(chances) > 1 and (is_symbolic(chances) or bool(np.any(chances[1:])))

    def check_arguments(self, given: Arguments) -> None:
        for label, needs in (("Phi", "PhiTimeline"), ("Phi", "R"), ("Lambda", "LambdaTimeline"), ("Mu", "MuTimeline")):
            if given.get(needs) and (given[label] is None or not shape_of(given[label])):
                raise RevError(
                    f"'{needs}' describes events in the past, so '{label}' must be a vector of probabilities"
                )
        for label in (*_RATES, *_EVENTS):
            _episodes(label, given).check(1 if label in (*_RATES, "Phi") else 0)

    def remarks(self, value: Tree, *parameters: Any) -> Iterator[str]:
        for tip in value.children(value.root) if self.follows_parameters else ():
            if tip < value.tip_count and value.lengths[tip] == 0:
                yield f"'{value.names[tip]}' is a sampled ancestor at the root, which has density 0; use originAge"
        process = self.process(self.arguments(parameters))
        if np.ravel(process.event_sampling)[0] > 0:
            yield from doubtful_fossils(value)
        kinds = [np.ravel(process.event_sampling)[1:], process.bursts, process.mass_extinctions]
        for k in np.flatnonzero(sum(np.greater(kind, 0).astype(int) for kind in kinds if len(kind)) > 1):
            yield f"two kinds of event fall at age {process.times[k]:g}, which has density 0; give them different times"

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree | None:
        taxa, start, process = given["taxa"], self.start(given), self.process(given)
        if np.any(process.bursts):
            return None
        draw = fossil_tree if any(taxon.age for taxon in taxa) else living_tree
        return draw(rng, process, taxa, start, self.follows_parameters)


def _from_root_or_origin(names: str, parameters: str) -> Callable[[PriorT], PriorT]:
    """Which label the first argument has decides where the process starts, so there are two declarations."""
    conditions = [
        *rate_conditions("lambda", "mu", "phi"),
        *each("in ascending order, youngest first", lambda times: sorted(times) == list(times), "timeline"),
        Condition(
            ("condition", "Phi"),
            lambda condition, rho: condition != "survival" or np.ravel(rho)[:1].sum() > 0,
            "samples at the present (rho above 0) to condition on survival",
        ),
    ]

    def register(kind: PriorT) -> PriorT:
        for start in ("rootAge", "originAge"):
            fields = {"__doc__": kind.__doc__, "requires": (*conditions, *start_conditions(start, True))}
            declare = tree_prior(f"{names}({start}: RealPos, {_COMMON}, {parameters}) ~ TimeTree")
            declare(type(kind.__name__, (kind,), fields))
        return kind

    return register


@_from_root_or_origin(
    "dnBirthDeathSamplingTreatment|dnBDSTP",
    f"{_BURSTS}, Phi/rho: {_CHANCE}, R: Probability[] = NULL, r: {_CHANCE}, rTimeline: RealPos[] = NULL",
)
class Treatment(Sampled):
    """A tree whose lineages split (lambda), die (mu) and are sampled (phi), and end on sampling with probability r.

    It starts with two lineages at rootAge, or with one at originAge. Each of the four may be a vector that changes at
    the ages in `timeline`, or in a timeline of its own: one more value than times, the youngest first.
    Events strike every lineage at one of the times: it splits with probability Lambda, dies with Mu, or is sampled
    with Phi and then ends with R (r by default). The first value of Phi, or its only one, is for the present.
    The condition is nothing ("time"), or that each first lineage leaves a living sample ("survival") or any
    ("sampling"). A fossil on a branch of length 0 is a sampled ancestor. The density is that of a named tree.

    A draw is initialTree, or else exact, given the taxa at their ages. It is only a starting tree if there are bursts,
    fossils together with past sampling events, or very many fossils (more than about 400).

    > taxa <- fossil_tree.taxa()
    > timetree ~ dnBDSTP(originAge=5, lambda=[1, 2], mu=0.5, phi=0.2, r=0.5, Phi=1, timeline=[2], taxa=taxa)
    """


@_from_root_or_origin(
    "dnFossilizedBirthDeath|dnFBDP|dnFossilizedBirthDeathProcess|dnEpisodicFossilizedBirthDeathProcess|dnEFBDP",
    f"{_BURSTS}, Phi/rho: {_CHANCE}",
)
class Fossilized(Sampled):
    """The fossilized birth-death process: dnBDSTP, with lineages that go on after they leave a fossil (r = 0).

    The arguments, and which draws are exact, are as there.

    > timetree ~ dnFBDP(originAge=5, lambda=1, mu=0.5, psi=0.2, rho=1, taxa=fossil_tree.taxa())
    """


@_from_root_or_origin(
    "dnPhylodynamicBirthDeathProcess|dnPhylodynamicBDP|dnPhylodynamicBDSTP",
    f"Phi/rho: {_CHANCE} = 0.0, R: Probability[] = NULL, r: {_CHANCE} = 1.0, rTimeline: RealPos[] = NULL",
)
class Phylodynamic(Sampled):
    """dnBDSTP for an epidemic: by default sampling ends an infection, and there is no sampling event at the present.

    The arguments, and which draws are exact, are as there.

    > cases <- [taxon("A", age=0.1), taxon("B", age=0.4), taxon("C", age=0.7)]
    > timetree ~ dnPhylodynamicBDP(originAge=2, lambda=2, mu=0.5, psi=0.5, taxa=cases)
    """
