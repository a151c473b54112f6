"""Any distribution of trees, restricted to some topologies."""

from collections.abc import Iterator, Sequence
from typing import Any

from revpy.builtins.distributions.declaring import distribution
from revpy.builtins.tree_priors.family import TimeTreePrior, TreePrior, restricted
from revpy.builtins.tree_priors.tips import with_taxa, within_ranges
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.graph.nodes import Stochastic
from revpy.graph.types import Type
from revpy.kernels.operands import Slot, is_symbolic
from revpy.kernels.types import Rng
from revpy.phylo.clade import Clade
from revpy.phylo.constraints import Constraints, Group
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.random_trees import constrained_topology, hung_from, with_random_ages
from revpy.phylo.tree import Tree


def innermost(given: Distribution) -> Distribution:
    while isinstance(given.family, ConstrainedTopology):
        given = given.parameters[0]
    return given


def _tree(state: Any, base: Distribution) -> Any:
    """A tree with the state's topology."""
    return state if isinstance(state, Tree | LiveTree) else base.value_of(state)


def _add(constraints: Constraints, clades: list[Clade] | Clade | None, backbones: list[Tree] | Tree | None) -> None:
    if is_symbolic([clades, backbones]):
        raise RevError("constraints and backbones must not change during a run")
    for clade in [clades] if isinstance(clades, Clade) else clades or []:
        constraints.add_clade(clade)
    for backbone in [backbones] if isinstance(backbones, Tree) else backbones or []:
        constraints.add_backbone(backbone)


def _own(tree: Tree, given: Distribution) -> Constraints:
    constraints = Constraints(tree.taxa, tree.rooted)
    _add(constraints, given.parameters[1], given.parameters[4])
    return constraints


def _allows(tree: Tree, given: Distribution) -> bool:
    return bool(_own(tree, given).log_indicator(tree, given.parameters[5]) == 0)


def _layers(given: Distribution) -> Iterator[Distribution]:
    while isinstance(given.family, ConstrainedTopology):
        yield given
        given = given.parameters[0]


def is_given(variable: Stochastic) -> bool:
    """Whether a tree's value comes from the script, and not from a draw."""
    family, parameters = innermost(variable.distribution)
    initial = [layer.parameters[2] for layer in _layers(variable.distribution)]
    initial += [family.arguments(parameters).get("initialTree")] if isinstance(family, TreePrior) else []
    return variable.chosen or any(initial)


def _all_constraints(tree: Tree, given: Distribution) -> tuple[Constraints, dict[str, Any]]:
    """Also the arguments of the innermost distribution."""
    family, parameters = innermost(given)
    arguments, constraints = {}, Constraints(tree.taxa, tree.rooted)
    if isinstance(family, TreePrior):
        arguments = family.arguments(parameters)
        constraints = family.constraints(tree.taxa, arguments)
    for _, (_, clades, _, _, backbones, inverse) in _layers(given):
        if not inverse:
            _add(constraints, clades, backbones)
    return constraints, arguments


def allowed_topology(rng: Rng, like: Tree, given: Distribution, wishes: Sequence[Sequence[int]] = ()) -> Tree:
    """One that meets all the constraints. The sets of tips in `wishes` are clades too, as far as they can be."""
    constraints, _ = _all_constraints(like, given)
    for tips in wishes:
        wish = Group(sum(1 << tip for tip in tips), constraints.everything, "the calibrated group")
        if not any(constraints.clash(wish, group) for demand in constraints.demands for group in demand):
            constraints.demands.append([wish])
    return constrained_topology(rng, constraints, lambda tree: all(_allows(tree, layer) for layer in _layers(given)))


def _rebuilt(rng: Rng, drawn: Tree, given: Distribution) -> Tree:
    """A tree that meets all the constraints, with the tips of the drawn one and its root's age or branch lengths."""
    tree, (constraints, arguments) = allowed_topology(rng, drawn, given), _all_constraints(drawn, given)
    if drawn.ages is None:
        outgroup = arguments.get("outgroup")
        return hung_from(tree, outgroup.tips_in(tree) if outgroup else []).same_shape(lengths=drawn.lengths)
    crowns = constraints.crown_ages(tree)
    crowns.pop(tree.root, None)
    # Under an origin the root is free, and may have to make room for a dated clade.
    floor, root_age = max(crowns.values(), default=0.0), float(drawn.ages[-1])
    if floor >= root_age and "originAge" in arguments:
        root_age = (floor + arguments["originAge"]) / 2
    return with_random_ages(rng, tree, root_age, crowns)


def _check_clade_ages(tree: Tree, given: Distribution) -> None:
    """Only a chain knows whether the process starts at a constant age, or at one that can make room."""
    family, parameters = innermost(given)
    if not isinstance(family, TimeTreePrior) or is_symbolic(start := family.start(family.arguments(parameters))):
        return
    constraints = _own(tree, given)
    for group in (demand[0] for demand in constraints.demands if len(demand) == 1 and not demand[0].negative):
        if group.age >= start and group.tips != constraints.everything:
            raise RevError(
                f"{constraints.describe(group)} has age {group.age:g}, but the whole tree starts at age {start:g}"
            )


@distribution(
    "dnConstrainedTopology(treeDistribution: Distribution__Tree, constraints: Clade[]|Clade = NULL"
    ", initialTree: Tree = NULL, ageCheckPrecision: Natural = 4, backbone: Tree|Tree[] = NULL, inverse: Bool = FALSE)"
    " ~ Tree"
)
class ConstrainedTopology(Family):
    """The density of treeDistribution where the constraints hold, and 0 elsewhere. It is not renormalised.

    Each constraint must be a clade of the tree, or if it is negative must not be. The tree, pruned to the tips of a
    backbone, must have all the backbone's clades. With inverse=TRUE the tree must instead break one of these.

    A draw is initialTree, or else a starting tree that meets the constraints, in which a clade with an age has that
    age. It is exact for uniform topologies under plain clades.

    > timetree ~ dnConstrainedTopology(dnBDP(lambda=rate, rootAge=3, taxa=tree.taxa()), [clade("A", "B")])
    """

    follows_parameters = True

    @staticmethod
    def value_type(*types: Type) -> Type:
        assert types[0].draws
        return types[0].draws

    def state_of(self, value: Tree, *parameters: Any) -> Any:
        state = parameters[0].state_of(value)
        _own(_tree(state, parameters[0]), Distribution(self, parameters))
        return state

    def state_behind(self, value: Tree, *parameters: Any) -> Any:
        return parameters[0].family.state_behind(value, *parameters[0].parameters)

    def value_of(self, state: Any, *parameters: Any) -> Any:
        return parameters[0].value_of(state)

    def log_density(self, state: Any, *parameters: Any) -> Any:
        tree = _tree(state, parameters[0])
        if isinstance(tree, LiveTree) and not parameters[5]:
            _check_clade_ages(tree.frame.example, Distribution(self, parameters))
        allowed = _own(tree, Distribution(self, parameters)).log_indicator(tree, parameters[5])
        return restricted(parameters[0].log_density(state), allowed)

    def blind_spot(self, state: Any, written: set[Slot], *parameters: Any) -> str:
        advice: str = parameters[0].blind_spot(state, written)
        return advice

    def remarks(self, value: Tree, *parameters: Any) -> Iterator[str]:
        yield from parameters[0].family.remarks(value, *parameters[0].parameters)
        if complaint := self.complaint(value, parameters):
            yield f"the tree {complaint}, so its density is 0"

    def complaint(self, tree: Tree, parameters: tuple[Any, ...]) -> str:
        constraints = _own(tree, Distribution(self, parameters))
        broken = next(iter(constraints.broken(tree)), None)
        if parameters[5]:
            return "" if broken else "meets all the constraints, which inverse=TRUE forbids"
        return f"breaks the constraint on {' or '.join(map(constraints.describe, broken))}" if broken else ""

    def faithful_draw(self, rng: Rng, *parameters: Any) -> None:
        """A tree that misses the constraints is rebuilt, not drawn again."""

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        base, _, initial, decimals, _, _ = parameters
        given, (family, base_parameters) = Distribution(self, parameters), innermost(base)
        state = base.draw(rng)
        drawn = _tree(state, base)
        if initial:
            taxa = family.arguments(base_parameters)["taxa"] if isinstance(family, TreePrior) else drawn.taxa
            tree = within_ranges(with_taxa(initial, taxa, decimals))
            if complaint := self.complaint(tree, parameters):
                raise RevError(f"'initialTree' {complaint}")
        elif _allows(drawn, given) and not any(g.age for demand in _own(drawn, given).demands for g in demand):
            return state
        else:
            tree = _rebuilt(rng, drawn, given)
        if isinstance(family, TimeTreePrior):  # the root will follow rootAge, whatever its age is now
            return family.checked(tree, family.arguments(base_parameters))
        return base.state_of(tree)
