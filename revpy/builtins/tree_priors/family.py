"""What the distributions of trees have in common."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

import revpy.builtins.trees.types
import revpy.phylo.live_tree  # noqa: F401 (gives trees their form as operands)
from revpy.builtins.distributions.conditions import Condition
from revpy.builtins.distributions.declaring import distribution
from revpy.errors import RevError, did_you_mean, listing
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


def taxa_mismatch(tree: Tree, taxa: Sequence[Taxon]) -> str:
    """How the tips differ from the taxa, if they do."""
    known = {name_key(taxon.name) for taxon in taxa}
    extra = [name for name in tree.names if name_key(name) not in known]
    absent = [taxon.name for taxon in taxa if name_key(taxon.name) not in tree.tips_by_key]
    parts = [f"'taxa' lacks {listing(extra)}"] * bool(extra) + [f"the tree lacks {listing(absent)}"] * bool(absent)
    hint = did_you_mean(extra[0], absent) if extra else ""
    return f"the tree's tips are not the distribution's taxa: {', and '.join(parts)}{hint}" if parts else ""


def in_order_of_tips(tree: Tree, taxa: Sequence[Taxon]) -> list[Taxon]:
    by_name = {name_key(taxon.name): taxon for taxon in taxa}
    return [by_name[name_key(name)] for name in tree.names]


def age_ranges(tree: Tree, taxa: Sequence[Taxon], decimals: int | None, loose: bool = False) -> tuple[Vector, Vector]:
    """The least and the greatest age of each tip, to so many decimals. Without them, tips may have any age.

    If `loose`, so may a fossil that was given one age and no range, which a move with bounds of its own can change.
    """
    if decimals is None:
        return np.zeros(0), np.zeros(0)
    slack = 10.0 ** -min(decimals, 12)
    youngest, oldest = np.array([(t.min_age, max(t.max_age, t.age)) for t in in_order_of_tips(tree, taxa)]).T
    is_free = loose & (youngest == oldest) & (oldest > 0)
    return np.where(is_free, 0.0, youngest - slack), np.where(is_free, np.inf, oldest + slack)


def with_taxa(tree: Tree, taxa: Sequence[Taxon], decimals: int | None = None) -> Tree:
    """The tree, if it has just these taxa as tips and, to so many `decimals`, at ages within their ranges.

    Its tips take over those ranges, which no file of trees has.
    """
    if mismatch := taxa_mismatch(tree, taxa):
        raise RevError(mismatch)
    if tree.ages is None:
        return tree
    for name, age, youngest, oldest in zip(tree.names, tree.ages, *age_ranges(tree, taxa, decimals)):
        if not youngest <= age <= oldest:
            taxon = next(taxon for taxon in taxa if name_key(taxon.name) == name_key(name))
            stated = f"between {taxon.min_age:g} and {taxon.max_age:g}"
            raise RevError(
                f"the tip '{name}' has age {age:g} in the tree, but "
                f"{stated if taxon.min_age < taxon.max_age else format(taxon.age, 'g')} in 'taxa' "
                f"(compared to ageCheckPrecision = {decimals} decimals)"
            )
    tips = zip(tree.taxa, in_order_of_tips(tree, taxa))
    return tree.same_shape(
        taxa=tuple(replace(t, name=own.name, age=own.age) if t.min_age < t.max_age else own for own, t in tips)
    )


def within_ranges(tree: Tree) -> Tree:
    """With each fossil that rounding has left just outside its range on the edge of it."""
    if tree.ages is None:
        return tree
    ages = tree.ages.copy()
    for tip, taxon in enumerate(tree.taxa):
        if taxon.min_age < taxon.max_age and ages[tip] > 0:
            moved = [tip, tree.parents[tip]] if tree.lengths[tip] == 0 else [tip]
            ages[moved] = min(max(ages[tip], taxon.min_age), taxon.max_age)
    return tree if np.array_equal(ages, tree.ages) else with_ages(tree, ages)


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
