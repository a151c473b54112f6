"""What the distributions of trees have in common."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

import revpy.builtins.trees.types
import revpy.phylo.live_tree  # noqa: F401 (gives trees their form as operands)
from revpy.builtins.distributions.conditions import Condition
from revpy.builtins.distributions.declaring import distribution
from revpy.builtins.tree_priors.tips import age_ranges, with_taxa, within_ranges
from revpy.errors import RevError, listing
from revpy.graph.distribution import Family
from revpy.kernels.operands import Slot, as_operand, is_symbolic
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Rng, Vector
from revpy.phylo.constraints import Constraints
from revpy.phylo.random_trees import constrained_topology, with_random_ages
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import rounding_allowance, with_ages

Arguments = dict[str, Any]
NEARLY_LIVING = 1e-3  # of the root's age: many published trees are only this close to ultrametric
PriorT = TypeVar("PriorT", bound="type[TreePrior]")


class TreePrior(Family):
    """These have many parameters, in orders that differ, so their methods take them by label."""

    labels: ClassVar[list[str]]
    requires: ClassVar[Sequence[Condition]] = ()
    has_times = True  # the density is also that of the ages or lengths

    def arguments(self, parameters: Sequence[Any]) -> Arguments:
        return dict(zip(self.labels, parameters, strict=True))

    def check(self, *parameters: Any) -> None:
        given = self.arguments(parameters)
        if len(given["taxa"]) < 2:
            raise RevError(f"{self.name}() needs two taxa or more")
        counts = Counter(name_key(taxon.name) for taxon in given["taxa"])
        if repeated := listing(name for name, count in counts.items() if count > 1):
            raise RevError(f"several taxa have the same name: {repeated}")
        self.check_arguments(given)

    def check_arguments(self, given: Arguments) -> None:
        """Raise a RevError if they do not go together."""

    def constraints(self, taxa: Sequence[Taxon], given: Arguments) -> Constraints:
        """Those that the distribution itself has."""
        return Constraints(taxa, rooted=True)

    def blind_spot(self, state: Any, written: set[Slot], *parameters: Any) -> str:
        """A topology that no move changes is a common choice, so only the times count."""
        if not self.has_times or state.times in written:
            return ""
        if state.frame.timed:
            return "no move changes the ages in {}; add one, such as mvNodeTimeSlideUniform"
        return "no move changes the branch lengths of {}; add mvBranchLengthScale"

    def require_bifurcating(self, tree: Tree) -> None:
        for node in range(tree.tip_count, tree.node_count):
            count = len(tree.children(node))
            if count != (3 if node == tree.root and not tree.rooted else 2):
                tips = listing((tree.names[tip] for tip in tree.tips_below(node)), 3)
                raise RevError(
                    f"{self.name} needs a bifurcating tree, but the ancestor of {tips} has {count} children; "
                    "see the tree's method resolveMultifurcations()"
                )


def tree_prior(declaration: str) -> Callable[[PriorT], PriorT]:
    def register(kind: PriorT) -> PriorT:
        kind.labels = re.findall(r"(\w+)[\w/]*: ", declaration)
        return distribution(declaration)(kind)

    return register


@dataclass(frozen=True)
class Observed:
    """The state of a clamped tree. It is data, so its root does not follow `rootAge`."""

    tree: Tree


def tree_of(state: Tree | Observed) -> Tree:
    return state.tree if isinstance(state, Observed) else state


def ages_of(tree: Tree) -> Vector:
    assert tree.ages is not None
    return tree.ages


def doubtful_fossils(tree: Tree) -> Iterator[str]:
    """Rounded lengths leave the deepest tip at the present, and most of the other living ones just short of it."""
    ages = ages_of(tree)
    tips = ages[: tree.tip_count]
    close = np.flatnonzero((tips > 0) & (tips <= NEARLY_LIVING * ages[-1])).tolist()
    if len(close) > np.count_nonzero(tips == 0):
        yield (
            f"{listing([tree.names[tip] for tip in close], 3)} count as fossils, though they are at most "
            f"{tips[close].max():.3g} old; if they are living, the branch lengths were rounded and must be corrected"
        )


def _agree(age: float, tree: Tree) -> bool:
    return bool(abs(age - ages_of(tree)[-1]) <= rounding_allowance(age))


def _restricted(density: float, indicator: float) -> float:
    return density if indicator == 0 else -math.inf


def restricted(density: Any, *log_indicators: Any) -> Any:
    """The density where all the indicators are 0. Those that are constant cost a chain nothing."""
    for indicator in log_indicators:
        if is_symbolic(indicator) or indicator != 0:
            density = scalar_step(_restricted, density, indicator)
    return density


def _is_root_age(age: float, observed: float) -> float:
    return 0.0 if age == observed else -math.inf


def _with_root_age(out: Vector, ages: Vector, root_age: float) -> None:
    for node in range(out.size - 1):
        out[node] = ages[node]
    out[-1] = root_age


def _are_possible(ages: Vector, parents: Ints, youngest: Vector, oldest: Vector) -> float:
    """No branch is negative, and each tip lies in its range."""
    for node in range(parents.size - 1):
        if not ages[node] <= ages[parents[node]] or (
            node < oldest.size and not youngest[node] <= ages[node] <= oldest[node]
        ):
            return -math.inf
    return 0.0


def start_conditions(label: str, has_initial_tree: bool = False) -> list[Condition]:
    """On the age at which a process starts."""
    older = Condition(
        (label, "taxa"),
        lambda age, taxa: max((taxon.min_age for taxon in taxa), default=0) < age < np.inf,
        f"'{label}' to be finite, and above 0 and the age of every taxon",
    )
    if not has_initial_tree:
        return [older]
    if label == "rootAge":
        fits, wording = _agree, "'rootAge' to be the age of the root of 'initialTree'"
    else:
        fits, wording = lambda age, tree: age >= ages_of(tree)[-1], f"'{label}' to be older than 'initialTree'"
    return [older, Condition((label, "initialTree"), lambda age, tree: tree is None or fits(age, tree), wording)]


class TimeTreePrior(TreePrior):
    """It starts at `rootAge`, which the root of an unclamped tree follows, or else at `originAge`."""

    @property
    def follows_parameters(self) -> bool:  # type: ignore[override]
        return "rootAge" in self.labels

    def start(self, given: Arguments) -> Any:
        return given["rootAge" if self.follows_parameters else "originAge"]

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        raise NotImplementedError

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree | None:
        raise NotImplementedError

    def has_sampled_ancestors(self, given: Arguments) -> bool:
        """Whether a fossil lies on another tip's lineage with a probability above 0."""
        return "psi" in given

    def sampling_events(self, given: Arguments) -> bool:
        """Whether the past has times at which many lineages may be sampled at once."""
        return False

    def with_checked_tips(self, tree: Tree, given: Arguments) -> Tree:
        return with_taxa(tree, given["taxa"], given.get("ageCheckPrecision"))

    def checked(self, tree: Tree, given: Arguments) -> Tree:
        if tree.ages is None:
            raise RevError(f"{self.name} needs a tree with ages, but this one has no clock; read it with readTrees()")
        self.require_bifurcating(tree)
        for node in np.flatnonzero(tree.lengths[:-1] < 0).tolist():
            tips = listing((tree.names[tip] for tip in tree.tips_below(node)), 3)
            raise RevError(f"the branch that leads to {tips} has the negative length {tree.lengths[node]:g}")
        return self.with_checked_tips(tree, given)

    def state_of(self, value: Tree, *parameters: Any) -> Tree:
        given = self.arguments(parameters)
        tree, age = self.checked(value, given), self.start(given)
        if self.follows_parameters and not is_symbolic(age) and not _agree(age, tree):
            raise RevError(
                f"the tree's root has age {ages_of(tree)[-1]:.7g}, but 'rootAge' is {age:.7g}; "
                "pass the tree's rootAge(), or a stochastic variable"
            )
        return tree

    def state_behind(self, value: Tree, *parameters: Any) -> Any:
        # The value's root is already where it belongs.
        return Observed(value) if self.follows_parameters else value

    def value_of(self, state: Tree | Observed, *parameters: Any) -> Any:
        if isinstance(state, Observed) or not self.follows_parameters:
            return tree_of(state)
        ages = array_step((state.node_count,), _with_root_age, state.ages, self.start(self.arguments(parameters)))
        if is_symbolic(ages):
            return as_operand(state).with_times(ages)
        return state if ages[-1] == ages_of(state)[-1] else with_ages(state, ages)

    def log_density(self, state: Tree | Observed, *parameters: Any) -> Any:
        given = self.arguments(parameters)
        tree = self.value_of(state, *parameters)
        at_root = 0.0
        if isinstance(state, Observed):
            at_root = scalar_step(_is_root_age, self.start(given), ages_of(tree)[-1])
        ranges = age_ranges(tree, given.get("taxa", ()), given.get("ageCheckPrecision"), is_symbolic(state))
        possible = scalar_step(_are_possible, tree.ages, tree.parents, *ranges)
        return restricted(self.tree_density(tree, given), possible, at_root)

    def faithful_draw(self, rng: Rng, *parameters: Any) -> Tree | None:
        given = self.arguments(parameters)
        return None if given.get("initialTree") else self.exact_draw(rng, given)

    def draw(self, rng: Rng, *parameters: Any) -> Tree:
        given = self.arguments(parameters)
        if given.get("initialTree"):
            return within_ranges(self.checked(given["initialTree"], given))
        return self.exact_draw(rng, given) or self.starting_tree(rng, given)

    def starting_tree(self, rng: Rng, given: Arguments) -> Tree:
        taxa, age = given["taxa"], self.start(given)
        oldest = max(taxon.age for taxon in taxa)
        root_age = age if self.follows_parameters else rng.uniform(oldest, max(oldest, age))
        return with_random_ages(rng, constrained_topology(rng, Constraints(taxa, rooted=True)), root_age, {})
