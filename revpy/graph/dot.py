"""A model as a Graphviz drawing, in the usual notation for graphical models."""

from collections.abc import Callable

from revpy.graph.model import Model
from revpy.graph.nodes import Collection, Deterministic, Node, Stochastic


def to_dot(model: Model, background: str, verbose: bool, show_value: Callable[[Node], str]) -> str:
    """Constants are boxes, deterministic nodes are dashed and clamped ones shaded; `verbose` adds types and values."""
    graph = model.digraph()
    for node in model.nodes:
        if node.type.draws:  # a distribution is drawn as part of the variables that follow it
            parents, children = list(graph.predecessors(node)), list(graph.successors(node))
            graph.add_edges_from((parent, child) for parent in parents for child in children)
            graph.remove_node(node)
    numbers = {node: number for number, node in enumerate(graph, 1)}
    lines = ["digraph model {", f"    graph [bgcolor={_quoted(background)}, pad=0.25]"]
    for node, number in numbers.items():
        label = _label(node, show_value)
        if verbose:
            label += f"\n{node.type}\n{show_value(node)}"
        lines.append(f"    n{number} [label={_quoted(label)}, {_style(node)}]")
    lines += [f"    n{numbers[parent]} -> n{numbers[child]}" for parent, child in graph.edges]
    return "\n".join([*lines, "}\n"])


def _label(node: Node, show_value: Callable[[Node], str]) -> str:
    if isinstance(node, Stochastic):
        return f"{node.name}\n~ {node.distribution.family.name}"
    if isinstance(node, Deterministic):
        return f"{node.name}\n{node.operation.name}".strip()
    return node.name or ("[ ]" if isinstance(node, Collection) else show_value(node))


def _style(node: Node) -> str:
    if isinstance(node, Stochastic):
        return f"shape=oval, style=filled, fillcolor={'gray' if node.clamped else 'white'}"
    if isinstance(node, Deterministic | Collection):
        return 'shape=oval, style="dashed,filled", fillcolor=white'
    return "shape=box, style=filled, fillcolor=white"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
