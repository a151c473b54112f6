"""A starting tree that meets its calibrations as well as its constraints.

A calibration is a number, clamped or given by setValue(), whose distribution depends on one age in the tree. Its
bounds on that age are found by trying ages, so it does not matter how the script wrote it.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from revpy.builtins.tree_priors.constrained import allowed_topology, innermost
from revpy.builtins.tree_priors.family import TimeTreePrior, ages_of
from revpy.builtins.tree_priors.root_age import free_age
from revpy.builtins.trees.queries import tips_named
from revpy.engine.starting import mend
from revpy.errors import RevError, listing
from revpy.graph.nodes import Computed, Deterministic, Node, Stochastic, ancestors
from revpy.graph.types import is_number
from revpy.kernels.types import Rng
from revpy.language.callables import BuiltinBinding
from revpy.phylo.dating import Calibration, within_bounds
from revpy.phylo.tree import Tree

_YOUNGEST, _OLDEST, _HALVINGS = 1e-12, 1e15, 60
_TOPOLOGIES = 10


def _observations(age: Node) -> Iterator[Stochastic]:
    seen, pending = {age}, [age]
    while pending:
        for child in (child for child in pending.pop().children if child not in seen):
            seen.add(child)
            if not isinstance(child, Stochastic):
                pending.append(child)
            elif (child.clamped or child.chosen) and is_number(child.type):
                yield child


def _side(age: Computed, observed: Stochastic, x: float) -> int:
    """At this age, whether the observation lies below (-1), within (0) or above (1) what its distribution allows."""
    with age.supposing(x):
        _, lower, upper = observed.distribution.support()
        return int(observed.value > upper) - int(observed.value < lower)


def _turning_point(has_turned: Callable[[float], bool]) -> float:
    young, old = _YOUNGEST, _OLDEST
    for _ in range(_HALVINGS):
        middle = math.sqrt(young * old)
        young, old = (young, middle) if has_turned(middle) else (middle, old)
    return old


def _bounds(age: Computed, observed: Stochastic) -> tuple[float, float]:
    first, last = _side(age, observed, _YOUNGEST), _side(age, observed, _OLDEST)
    lower = _turning_point(lambda x: _side(age, observed, x) != first) if first not in (0, last) else 0.0
    upper = _turning_point(lambda x: _side(age, observed, x) == last) if last not in (0, first) else math.inf
    return lower, upper


def _ages(variable: Stochastic, tree: Tree) -> Iterator[tuple[Computed, Calibration]]:
    """The nodes that are ages in the tree, each with a calibration that has no bounds yet."""
    for node in variable.children:
        if not isinstance(node, Deterministic) or not isinstance(node.operation, BuiltinBinding):
            continue
        given = {p.label: node.parents[at[0]].value for p, at in node.operation.places if at}
        if node.operation.name == "rootAge":
            yield node, Calibration(range(tree.tip_count), 0.0, math.inf, "", "the root")
        elif node.operation.name == "tmrca":
            tips, stem = tips_named(tree, given["clade"]), given.get("stemAge", False)
            what = f"the {'stem' if stem else 'ancestor'} of {listing([tree.names[tip] for tip in tips], 4)}"
            yield node, Calibration(tips, 0.0, math.inf, "", what, stem)


def _calibrations(ages: dict[Computed, Calibration]) -> Iterator[Calibration]:
    for age, blank in ages.items():
        for observed in _observations(age):
            if not any(other in ages for other in ancestors([observed], stop={age}.__contains__)):
                with suppress(RevError):  # its distribution refuses extreme ages, so the general search must do
                    lower, upper = _bounds(age, observed)
                    yield blank._replace(lower=lower, upper=upper, source=observed.describe())


@mend.register
def calibrate(tree: Tree, variable: Stochastic, free: Collection[Stochastic], rng: Rng) -> bool:
    family, parameters = innermost(variable.distribution)
    if not isinstance(family, TimeTreePrior):
        return False
    label = "rootAge" if family.follows_parameters else "originAge"
    start, age, ages = (
        family.start(family.arguments(parameters)),
        free_age(variable, label),
        dict(_ages(variable, tree)),
    )
    root = Calibration(range(tree.tip_count), start if family.follows_parameters else 0.0, start, label, "the root")
    if age in free and age:
        _, lower, upper = age.distribution.support()
        root = root._replace(lower=lower if family.follows_parameters else 0.0, upper=upper, source=age.describe())
        ages |= {age: root} if family.follows_parameters else {}
    calibrations = list(_calibrations(ages))
    if not calibrations:
        return False
    dated = _dated(rng, variable, tree, [*calibrations, root])
    if age in free and age:
        root_age = float(ages_of(dated)[-1])
        origin = start if start > root_age else rng.uniform(root_age, min(root.upper, 1.1 * root_age))
        age.restore(age.distribution.state_of(root_age if family.follows_parameters else origin), False)
    variable.restore(dated, False)
    return True


def _dated(rng: Rng, variable: Stochastic, tree: Tree, calibrations: list[Calibration]) -> Tree:
    """The tree's own topology if it will do. Else one in which calibrated groups are clades, which ties them least."""
    root_age, topology, clashes = float(ages_of(variable.value)[-1]), tree, []
    for attempt in range(_TOPOLOGIES):
        try:
            return within_bounds(rng, topology, calibrations, root_age)
        except RevError as clash:
            clashes.append(clash)
        wishes = [calibrations[i].tips for i in rng.permutation(len(calibrations)) if not attempt or rng.random() < 0.8]
        topology = allowed_topology(rng, tree, variable.distribution, wishes)
    raise clashes[1]
