"""Which continuous variables of a model belong together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from revpy.builtins.automatic.parts import movable_of
from revpy.builtins.distributions.mixtures import Mixture
from revpy.engine.charts import pieces_of
from revpy.engine.lowering import Lowering
from revpy.graph.distribution import Support
from revpy.graph.nodes import Deterministic, Node, Stochastic, ancestors
from revpy.language.callables import BuiltinBinding

_FEWEST_IN_A_GROUP = 3


class Group(NamedTuple):
    """The numbers of one vector, in its order."""

    members: list[Stochastic]
    size: int
    support: Support
    parents: list[Stochastic]  # the continuous variables that the distributions of all of them depend on


def _indices(variable: Stochastic) -> list[int]:
    return [int(index) for index in re.findall(r"\[(\d+)\]", variable.name)]


def _linked(sets: Iterable[Iterable[Stochastic]], members: Iterable[Stochastic]) -> list[list[Stochastic]]:
    """The connected components of the members, in their order, where each of the sets links those that it has."""
    leaders = {member: member for member in members}

    def leader(member: Stochastic) -> Stochastic:
        while leaders[member] is not member:
            leaders[member] = member = leaders[leaders[member]]
        return member

    for variables in sets:
        known = [variable for variable in variables if variable in leaders]
        for variable in known[1:]:
            leaders[leader(variable)] = leader(known[0])
    components = defaultdict(list)
    for member in leaders:
        components[leader(member)].append(member)
    return list(components.values())


class Structure:
    def __init__(self, lowering: Lowering, variables: Collection[Stochastic]) -> None:
        """The variables are continuous. Those of a mixture, which come and go, belong with no other."""
        self._lowering = lowering
        parts = {variable: movable_of(lowering, variable) for variable in variables}
        self.parts = {variable: part for variable, part in parts.items() if not part.guards}
        self.dimensions = {
            variable: sum(piece.dimension for piece in pieces_of(part.support, part.slot.shape))
            for variable, part in parts.items()
        }
        self._sources: dict[Node, frozenset[Stochastic]] = {}  # the variables that a node's value follows at once
        for node in lowering.model.nodes:
            follows = not isinstance(node, Stochastic) or isinstance(node.distribution.family, Mixture)
            found = {self._sources[parent] for parent in node.parents if parent.random} if follows else set()
            found |= {frozenset([node])} if isinstance(node, Stochastic) else set()
            self._sources[node] = found.pop() if len(found) == 1 else frozenset().union(*found)
        self._children: dict[frozenset[Stochastic], list[Stochastic]] = defaultdict(list)
        for variable in lowering.densities:
            self._children[self._sources[variable.parents[0]]].append(variable)
        self._places = {variable: place for place, variable in enumerate(self.parts)}

    def among(self, variables: Iterable[Stochastic]) -> list[Stochastic]:
        """Those that can join a block, in the model's order."""
        return sorted((v for v in variables if v in self._places and self.dimensions[v]), key=self._places.__getitem__)

    def parents(self, variable: Stochastic) -> list[Stochastic]:
        return self.among(self._sources[variable.parents[0]])

    def groups(self) -> Iterator[Group]:
        vectors = defaultdict(list)
        for variable in self.among(self.parts):
            support, shape = self.parts[variable].support, self.parts[variable].slot.shape
            if support.kind == "interval" and len(shape) < 2:
                vectors[variable if shape else variable.name.rpartition("[")[0] or variable, support].append(variable)
        for (_, support), members in vectors.items():
            if (size := sum(self.dimensions[member] for member in members)) >= _FEWEST_IN_A_GROUP:
                # In a chain of variables, such as autocorrelated rates, the first may have other parents.
                common = frozenset.intersection(
                    *(self._sources[member.parents[0]] for member in members[1:] or members)
                )
                yield Group(sorted(members, key=_indices), size, support, self.among(common.difference(members)))

    def components(self, variables: Collection[Stochastic]) -> list[list[Stochastic]]:
        """The sets of these variables that densities tie together."""
        known = set(variables)
        families = ((*parents, *own) for parents, own in self._children.items() if not parents.isdisjoint(known))
        return _linked(families, variables)

    def clock(self, tree: Stochastic) -> set[Stochastic]:
        """All that the branch rates of data on this tree depend on."""
        found: set[Stochastic] = set()
        for node in self._lowering.model.nodes:
            operation = node.operation if isinstance(node, Deterministic) else None
            if isinstance(operation, BuiltinBinding) and node.type.draws and tree in self._sources[node]:
                places = [i for p, indices in operation.places if p.label == "branchRates" for i in indices]
                rates = ancestors((node.parents[i] for i in places), stop=lambda parent: parent is tree)
                found.update(variable for variable in rates if isinstance(variable, Stochastic))
        return found
