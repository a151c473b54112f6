"""What a trace says about each node of a tree: its support, its age or length, and its logged values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.phylo.tree import Floats, Indices, Tree
from revpy.phylo.tree_edits import unrooted, with_ages, without_negative_branches
from revpy.phylo.tree_trace import Field, Sample, TreeTrace, countable


class Settings(NamedTuple):
    mass: float  # of intervals; 0 for none
    mean: bool  # else the median
    same_parent: bool = False  # take ages only from trees in which the clade has the same parent clade
    same_topology: bool = False  # or only from trees of the same topology
    positive: bool = False  # let no node be younger than its child
    move_nodes: bool = True  # else the tree keeps its own ages or lengths


class NodeSummary(NamedTuple):
    posterior: float
    given_parent: float  # the share of the trees with the parent's clade in which this clade is its child
    ancestral: float | None  # how often a fossil is a sampled ancestor, in a trace that has any
    interval: tuple[float, float] | None  # of the age or the length
    values: dict[Field, tuple[float, float, float]]  # the median between the ends of a central interval


class Summary(NamedTuple):
    tree: Tree
    nodes: list[NodeSummary]
    of_ages: bool


def shortest_interval(ordered: Floats, mass: float) -> tuple[float, float]:
    """The narrowest run of floor(mass * n) of the sorted values."""
    size = max(1, int(mass * ordered.size + 1e-9))
    start = int(np.argmin(ordered[size - 1 :] - ordered[: ordered.size - size + 1]))
    return float(ordered[start]), float(ordered[start + size - 1])


def quantiles(values: Floats, mass: float) -> tuple[float, float, float]:
    """Each is one of the values, so that a quantity with few states is not given one in between."""
    places = (np.array([1 - mass, 1, 1 + mass]) / 2 * values.size + 1e-9).astype(int).clip(max=values.size - 1)
    low, median, high = np.sort(values)[places].tolist()
    return low, median, high


class _Occurrences:
    """The nodes of all kept samples that have one of the given clades, grouped by clade."""

    def __init__(self, trace: TreeTrace, clades: Indices) -> None:
        self.samples = trace.kept
        everywhere = np.concatenate([sample.clades for sample in self.samples])
        wanted = np.flatnonzero(np.isin(everywhere, clades))
        self.rows = wanted[np.argsort(everywhere[wanted], kind="stable")]
        ordered = everywhere[self.rows]
        self.groups = list(map(slice, ordered.searchsorted(clades, "left"), ordered.searchsorted(clades, "right")))

    def column(self, by_sample: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
        """For each of the clades, its entries in arrays that have one for each node of each sample."""
        gathered = np.concatenate(list(by_sample))[self.rows]
        return [gathered[group] for group in self.groups]

    def logged(self, mass: float) -> list[dict[Field, tuple[float, float, float]]]:
        found: list[dict[Field, tuple[float, float, float]]] = [{} for _ in self.groups]
        for field in dict.fromkeys(field for sample in self.samples for field in sample.values):
            column = self.column(_values(sample, field) for sample in self.samples)
            for summaries, values in zip(found, column):
                if (present := values[~np.isnan(values)]).size:
                    summaries[field] = quantiles(present, mass)
        return found


def _values(sample: Sample, field: Field) -> Floats:
    return sample.values[field] if field in sample.values else np.full(sample.clades.size, np.nan)


def summarise(trace: TreeTrace, tree: Tree, settings: Settings) -> Summary:
    catalogue, total = trace.catalogue, len(trace.kept)
    clock = catalogue.first.ages is not None
    tree = countable(tree if catalogue.rooted else unrooted(tree))
    clades = catalogue.clades_of(tree)
    found = _Occurrences(trace, clades)
    measures = found.column(sample.lengths if sample.ages is None else sample.ages for sample in trace.kept)
    lengths = found.column(sample.lengths for sample in trace.kept)
    parents = found.column(sample.clades[sample.parents] for sample in trace.kept)
    parent_clades = clades[tree.parents]  # the root counts as its own parent
    under_parent = [sampled == own for sampled, own in zip(parents, parent_clades)]
    if settings.same_topology:
        topology = catalogue.topology_of(tree)
        alike = found.column(np.full(sample.clades.size, sample.topology == topology) for sample in trace.kept)
        measures = [values[chosen] for values, chosen in zip(measures, alike)]
    elif settings.same_parent:
        measures = [values[chosen] for values, chosen in zip(measures, under_parent)]

    fossils = [tip for tip in range(tree.tip_count) if clock and measures[tip].any()]
    shares = {tip: float((lengths[tip] == 0).mean()) for tip in fossils}
    shares = shares if any(shares.values()) else {}
    for tip in shares:
        # Where the node is mostly this fossil itself, it is drawn so: with the fossil's ages, on a branch of length 0.
        above, is_ancestor = tree.parents[tip], under_parent[tip] & (lengths[tip] == 0)
        if len(tree.children(above)) == 2 and 2 * is_ancestor.sum() > lengths[above].size:
            measures[above] = measures[tip]

    nodes = []
    for node, logged in enumerate(found.logged(settings.mass or 0.95)):
        is_tip, values = node < tree.tip_count, measures[node]
        varies = (not is_tip or values.any()) if clock else node != tree.root
        has_interval = varies and values.size and settings.mass
        nodes.append(
            NodeSummary(
                lengths[node].size / total,
                under_parent[node].sum() / max(1, trace.clade_counts[parent_clades[node]]),
                shares.get(node),
                shortest_interval(np.sort(values), settings.mass) if has_interval else None,
                logged,
            )
        )
    return Summary(_placed(tree, measures, clock, settings) if settings.move_nodes else tree, nodes, clock)


def _placed(tree: Tree, measures: list[Floats], clock: bool, settings: Settings) -> Tree:
    for node, values in enumerate(measures):
        if not values.size:
            tips = ", ".join(sorted(tree.names[tip] for tip in tree.tips_below(node))[:5])
            raise RevError(f"no sampled tree gives an age or length for the node above {tips}; set ages=FALSE")
    # Taken about the first value, the mean of a constant is exact, and so a branch of length 0 stays one.
    centres = np.array([v[0] + (v - v[0]).mean() if settings.mean else np.median(v) for v in measures])
    if not clock:
        return tree.same_shape(lengths=centres, ages=None)
    tree = tree.same_shape(lengths=np.zeros(tree.node_count))
    return without_negative_branches(tree, centres, 0.0) if settings.positive else with_ages(tree, centres)
