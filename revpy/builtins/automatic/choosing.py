"""Choose the moves for a model, or those to add to a script's own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import revpy.builtins.coalescents.moves
import revpy.builtins.histories.moves
import revpy.builtins.moves.events
import revpy.builtins.moves.integers
import revpy.builtins.moves.mixtures
import revpy.builtins.tree_moves.fossils
import revpy.builtins.tree_moves.topology  # noqa: F401 (these declare moves that are taken by name)
from revpy.builtins.automatic import blocks, singles, trees
from revpy.builtins.automatic.freedom import Freedom, allowed_by, whole_freedom
from revpy.builtins.automatic.parts import Parts, distribution_of, element_distribution, is_smooth, movable_of
from revpy.builtins.automatic.structure import Group, Structure
from revpy.builtins.coalescents.species import GeneTree
from revpy.builtins.distributions.events import AutocorrelatedEvents, IndependentEvents
from revpy.builtins.distributions.mixtures import Mixture, ReversibleJump
from revpy.builtins.distributions.proportions import Multinomial
from revpy.builtins.histories.ctmc import AugmentedCTMC
from revpy.builtins.moves.declaring import move_named
from revpy.builtins.tree_priors.constrained import innermost
from revpy.builtins.tree_priors.empirical import EmpiricalTree
from revpy.builtins.tree_priors.family import TreePrior, ages_of
from revpy.engine.charts import GROUP, SHIFT, SPREAD, TOTAL
from revpy.engine.learning import Budget
from revpy.engine.lowering import Lowering
from revpy.engine.moves import Move
from revpy.engine.sampler import BuiltMove
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.operands import Scratch, Slot, is_symbolic
from revpy.phylo.live_tree import LiveTree

_LARGEST_BLOCK, _LONGEST_PLAIN_VECTOR = 200, 60  # coordinates
_SHARE_BESIDE_A_SCRIPT = 0.25  # of the usual weight, for the kinds of move that scripts have


class _Contest(NamedTuple):
    """Between a block move and the single steps in its coordinates."""

    table: Any
    dimension: int


class _Chooser:
    def __init__(self, lowering: Lowering, freedom: dict[Stochastic, Freedom], own: Sequence[Move]) -> None:
        self.lowering, self.freedom, self.own, self.insists = lowering, freedom, own, not own
        self.originals = {copy: original for original, copy in lowering.model.originals()}
        self.share = 1.0 if self.insists else _SHARE_BESIDE_A_SCRIPT
        self.moves: list[Move] = []
        self.totals: Any = Scratch(2)
        self.contests: dict[Stochastic, _Contest] = {}
        states = lowering.states
        self.trees = {v: states[v] for v in freedom if isinstance(states[v], LiveTree) and self._has_tree_moves(v)}
        self.genes: dict[int, list[Stochastic]] = {}  # by the identity of their species tree's operand
        for gene in (v for v in self.trees if isinstance(innermost(v.distribution).family, GeneTree)):
            self.genes.setdefault(id(innermost(distribution_of(lowering, gene)).parameters[0]), []).append(gene)
        smooth = [v for v, own in freedom.items() if own.values and is_smooth(movable_of(lowering, v))]
        self.structure = Structure(lowering, smooth)

    def _has_tree_moves(self, variable: Stochastic) -> bool:
        return isinstance(innermost(variable.distribution).family, TreePrior)

    def add(self, move: Move, contest: _Contest | None = None, is_block: bool = False) -> None:
        table: Any = contest.table if contest else Scratch((2, 2))
        side_weight = contest.dimension if contest and not is_block else move.weight
        self.moves.append(replace(move, learns=True, budget=Budget(self.totals, table, int(is_block), side_weight)))

    def named(self, name: str, variable: Stochastic, *arguments: Any, weight: float = 1.0) -> None:
        move = move_named(name, self.originals[variable], *arguments, weight=weight, position=variable.position)
        self.add(move, self.contests.get(variable))

    def _nodes(self, variables: Sequence[Stochastic]) -> list[Node]:
        return [self.originals[variable] for variable in variables]

    def _joint(self, whole: Sequence[Stochastic], groups: Sequence[Group] = (), kind: int = TOTAL) -> None:
        """Each group is one piece of this kind. Single steps compete for tries with a block that is no hierarchy."""
        dimension = sum(self.structure.dimensions.get(v, 1) for v in whole) + len(groups) * (1 + (kind == GROUP))
        if not 1 < dimension <= _LARGEST_BLOCK:
            return
        parts = Parts(self._nodes(whole), [(self._nodes(group.members), kind) for group in groups])
        name, weight, contest = "mvHierarchy" if groups else "mvAdaptiveBlock", 1 + dimension / 2, None
        if kind == TOTAL:
            # A generation has many tries for a tree's branches, and a block that changes them all must keep pace.
            branches = sum(self.trees[v].root for v in whole if v in self.trees) + sum(g.size for g in groups)
            name, contest = "mvAdaptiveBlock", _Contest(Scratch((2, 2)), dimension)
            weight += 1 + min(branches / 2, 3 * dimension)
            self.contests |= {variable: contest for variable in whole if variable not in self.trees}
        build = partial(blocks.block_proposal, parts=parts)
        self.add(Move(name, build, weight, target_rate=blocks.TARGET_RATE), contest, is_block=True)

    def _add_hierarchy_moves(self, group: Group, parents: Sequence[Stochastic]) -> None:
        """A narrow group has a more certain mean, which no one block suits, so each also moves without the other."""
        self._joint(parents, [group], GROUP)
        self._joint([p for p in parents if self.structure.parts[p].support.lower >= 0], [group], SPREAD)
        shift = partial(singles.single_proposal, parts=Parts([], [(self._nodes(group.members), SHIFT)]))
        self.add(Move("mvHierarchy", shift, target_rate=singles.TARGET_RATE))

    def _in_chunks(self, variables: Sequence[Stochastic]) -> Iterator[list[Stochastic]]:
        chunk: list[Stochastic] = []
        dimension = 0
        for variable in variables:
            own = self.structure.dimensions.get(variable, 1)
            if dimension + own > _LARGEST_BLOCK:
                yield chunk
                chunk, dimension = [], 0
            chunk.append(variable)
            dimension += own
        yield chunk

    def add_joint_moves(self) -> None:
        """Variables that densities tie together share a block, but for the many that follow a few, or a tree."""
        structure, branches = self.structure, {tree.root for tree in self.trees.values()}
        groups = list(structure.groups())
        apart = [g for g in groups if g.parents or g.size > _LONGEST_PLAIN_VECTOR or g.size in branches]
        taken = {member for group in apart for member in group.members}
        for group in apart:
            if group.parents:
                self._add_hierarchy_moves(group, [parent for parent in group.parents if parent not in taken])
            for component in structure.components(group.members) if group.size not in branches else ():
                self._joint(component)
        sized = [v for v, tree in self.trees.items() if self.freedom[v].values and tree.root > tree.tip_count]
        for tree in sized:
            if self.trees[tree].frame.timed:
                taken |= self._add_clock_moves(tree, groups, taken)
        lengths = [tree for tree in sized if not self.trees[tree].frame.timed]
        totals = {g.members[0]: g for g in apart if not g.parents and g.support[1:] == (0, math.inf)}
        plain = [variable for variable in structure.among(structure.parts) if variable not in taken]
        for component in structure.components([*plain, *lengths, *totals]):
            for chunk in self._in_chunks(component):
                whole = [variable for variable in chunk if variable not in totals]
                self._joint(whole, [totals[v] for v in chunk if v in totals])

    def _add_clock_moves(self, tree: Stochastic, groups: Sequence[Group], taken: set[Stochastic]) -> set[Stochastic]:
        """The data tell rates times ages, so those move together. Returns the variables that the rates follow."""
        clock, state = self.structure.clock(tree), self.trees[tree]
        rates = [g for g in groups if g.members[0] in clock and g.size == state.root and g.members[0] in taken]
        whole = [v for v in self.structure.among({*clock, *self.structure.parents(tree)}) if v not in taken]
        self._joint([tree, *whole], rates, GROUP)
        for group in rates:
            if group.support.lower >= 0:
                given: Any = {"tree": self.originals[tree], "rates": self._nodes(group.members)}
                slide, swap = partial(trees.sliding_proposal, **given), partial(trees.interchange_proposal, **given)
                self.add(Move("mvConstantDistance", slide, 1.5 * state.tip_count, target_rate=singles.TARGET_RATE))
                if self.freedom[tree].form:
                    self.add(Move("mvGuidedNNI", swap, state.tip_count / 4))
        return clock

    def _add_tree_moves(self, variable: Stochastic) -> None:
        tree, (values, topology) = self.trees[variable], self.freedom[variable]
        inner, timed = tree.root - tree.tip_count, tree.frame.timed
        if topology and inner and (values or not timed):
            build = partial(trees.guided_proposal, tree=self.originals[variable], keeps_lengths=not values)
            self.add(Move("mvGuidedSPR", build, inner / 6))
        if topology and inner and whole_freedom(variable).values:
            self.named("mvGuidedNNI", variable, weight=inner / 2 * self.share)
        weights = {
            "mvNNI": inner / 4 * (topology and (values or not timed)),
            "mvFNPR": inner / 8 * (topology and timed),
            "mvBranchLengthBactrian": tree.root / 2 * (values and not timed),
            "mvNodeTimeSlideUniform": inner / 4 * (values and timed),
            "mvNodeTimeScale": inner / 2 * (values and timed),
            "mvSubtreeScale": inner / 8 * (values and timed),
        }
        for name, weight in weights.items():
            if weight:
                self.named(name, variable, weight=weight * self.share)
        if timed and values:
            for name, weight in trees.fossil_weights(self.lowering, variable, self.own):
                self.named(name, variable, weight=weight * self.share)
        if timed and self.insists and not innermost(variable.distribution).family.follows_parameters:
            self.named("mvRootTimeSlide", variable, weight=2)

    def _add_species_moves(self, variable: Stochastic) -> None:
        """Gene trees hem in a species tree that moves without them."""
        own, tree = self.freedom[variable], self.trees[variable]
        genes = self.genes.get(id(self.lowering.operand(variable)))
        if not genes or np.any(ages_of(tree.frame.example)[: tree.tip_count]):  # fossils may be sampled ancestors
            return
        inner, dated = tree.root - tree.tip_count, [gene for gene in genes if self.freedom[gene].values]
        for name, weight, carried in (
            ("mvSpeciesNarrow", inner * own.form, [gene for gene in genes if self.freedom[gene].form]),
            ("mvSpeciesNodeTimeSlideUniform", inner * own.values, dated),
            ("mvSpeciesTreeScale", 2 * self.insists, dated),
        ):
            if weight and carried:
                added = tuple((node, None) for node in self._nodes(carried))
                self.add(move_named(name, self.originals[variable], weight=weight * self.share, added=added))

    def _add_event_moves(self, variable: Stochastic) -> None:
        (family, parameters), (values, count) = distribution_of(self.lowering, variable), self.freedom[variable]
        for linked in [False, True][: 1 + isinstance(family, AutocorrelatedEvents)] if count else ():
            self.named("mvMultiValueEventBirthDeath", variable, linked, weight=4)
        for name, base in zip(parameters[2], parameters[1]) if values else ():
            self.named("mvMultiValueEventSlide", variable, name, weight=2)
            if not is_symbolic(lower := base.support().lower) and lower >= 0:
                self.named("mvMultiValueEventScale", variable, name, weight=2)

    def _add_value_moves(self, variable: Stochastic) -> bool:
        """Returns whether there are any, or none is needed."""
        part, distribution = movable_of(self.lowering, variable), distribution_of(self.lowering, variable)
        element = element_distribution(distribution)
        if is_smooth(part):
            if dimension := self.structure.dimensions[variable]:
                self.named("mvAdaptiveSingle", variable, weight=dimension * max(self.share, variable in self.contests))
        elif part.support.kind == "other":
            if not isinstance(part.slot, Slot) or not distribution.family.kernel("draw", *distribution.parameters):
                return False
            self.named("mvIidPrior", variable, weight=part.slot.size)
        elif isinstance(element.family, Multinomial):
            if is_symbolic(element.parameters[1]):  # the counts and their total could only change together
                return False
            self.named("mvRandomCategoryWalk", variable, weight=2 * part.slot.size)
        elif part.support[1:] == (0, 1) and not part.slot.shape:
            self.named("mvBinarySwitch", variable)
        elif part.support.lower < part.support.upper:
            self.named("mvAdaptiveIntegerWalk", variable, weight=2 * part.slot.size)
        return True

    def add_own_moves(self, variable: Stochastic) -> None:
        family, (values, form) = variable.distribution.family, self.freedom[variable]
        if variable in self.trees:
            self._add_tree_moves(variable)
            self._add_species_moves(variable)
        elif isinstance(family, IndependentEvents):
            self._add_event_moves(variable)
        elif isinstance(family, AugmentedCTMC):
            for graph in "node", "branch":
                weight = variable.state.records.shape[0] / 4 * self.share
                self.named("mvCharacterHistory", variable, None, 1.0, graph, weight=weight)
        elif isinstance(family, Mixture):
            self.named("mvMixtureAllocation", variable)
        elif isinstance(family, EmpiricalTree):
            if self.insists:  # a script's own may ignore the data on purpose
                self.named("mvEmpiricalTree", variable, weight=2)
        elif isinstance(family, ReversibleJump):
            if form:
                self.named("mvRJSwitch", variable)
            if values:
                self._add_value_moves(variable)
        elif values and not self._add_value_moves(variable) and self.insists:
            raise RevError(
                f"revpy has no automatic move for {variable.describe()}, which is drawn from {family.name}; "
                "clamp it if it is data, or give the analysis moves of your own",
                variable.position,
            )


def automatic_moves(lowering: Lowering, own: Sequence[BuiltMove]) -> list[Move]:
    """For every free variable if the script has no moves, and else for what those leave free."""
    free = [variable for variable in lowering.states if variable.can_move]
    if not free:
        raise RevError("every variable of the model is clamped, so there is nothing to sample")
    freedom = allowed_by(lowering, own) if own else {variable: whole_freedom(variable) for variable in free}
    chooser = _Chooser(lowering, freedom, [built.move for built in own])
    chooser.add_joint_moves()
    for variable in freedom:
        chooser.add_own_moves(variable)
    return chooser.moves
