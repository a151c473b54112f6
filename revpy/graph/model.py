"""A model: a private copy of the connected part of the graph around some nodes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from revpy.graph.nodes import Node, Stochastic, ancestors, reachable

if TYPE_CHECKING:
    import networkx


class Model:
    """Later assignments in the workspace do not reach a model, and its runs do not change the workspace."""

    def __init__(self, members: Iterable[Node]) -> None:
        self._copies: dict[Node, Node] = {}
        self.nodes = self.adopt(members)  # parents first
        self.ignored: frozenset[Node] = frozenset()  # clamped nodes whose densities are left out

    @classmethod
    def around(cls, seeds: Iterable[Node], variables: Iterable[Node]) -> "Model":
        """The nodes connected to `seeds`, among those that the workspace's `variables` depend on."""
        seeds = list(seeds)
        candidates = list(ancestors([*seeds, *variables]))
        alive = set(candidates)
        connected = {*seeds, *reachable(seeds, lambda node: alive.intersection([*node.parents, *node.children]))}
        return cls(node for node in candidates if node in connected)

    def adopt(self, nodes: Iterable[Node]) -> list[Node]:
        """Copy the nodes and their ancestors, except those copied before. Returns the new copies."""
        added = []
        for node in ancestors(nodes, stop=self._copies.__contains__):
            self._copies[node] = node.copied(self._copies)
            added.append(self._copies[node])
        return added

    def copy_of(self, original: Node) -> Node | None:
        return self._copies.get(original)

    def originals(self) -> Iterable[tuple[Node, Node]]:
        """Each workspace node with its copy."""
        return self._copies.items()

    def duplicate(self) -> "Model":
        """An independent model that answers to the same workspace nodes."""
        twin = Model(self.nodes)
        twin.ignored = frozenset(twin._copies[node] for node in self.ignored)
        twin._copies = {original: twin._copies[node] for original, node in self._copies.items()}
        return twin

    def stochastic(self) -> list[Stochastic]:
        return [node for node in self.nodes if isinstance(node, Stochastic)]

    def digraph(self) -> "networkx.DiGraph[Node]":
        """The nodes with an edge from each parent to its child."""
        import networkx

        graph: networkx.DiGraph[Node] = networkx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from((parent, node) for node in self.nodes for parent in node.parents)
        return graph
