"""Samples of trees."""

import math
from dataclasses import replace

import numpy as np

from revpy.builtins.registry import function, mutator, procedure
from revpy.builtins.tables.paths import log_paths
from revpy.builtins.trees.files import TREE_KIND
from revpy.builtins.trees.queries import ancestor_age, contains_clade
from revpy.builtins.trees.taxa import TAXA, Taxa, taxa_in
from revpy.errors import RevError
from revpy.formats.newick import topology
from revpy.formats.nexus import Document, is_nexus
from revpy.formats.text import read_text
from revpy.formats.tree_files import TreeReader
from revpy.formats.tree_traces import read_tree_trace
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter
from revpy.phylo.clade import Clade, clade_of
from revpy.phylo.summary_trees import sampled_topology
from revpy.phylo.trace_statistics import burnin_count
from revpy.phylo.tree import Tree
from revpy.phylo.tree_trace import TreeTrace, countable, trace_of

declare_class(TreeTrace, declare_type("TraceTree"))

BURNIN = "burnin: Natural|Probability = 0.25"
VERBOSE = "verbose: Bool = TRUE"
_SIZE = "credibleTreeSetSize/ci_size: Probability = 0.95"
_CREDIBLE = f"{_SIZE}, probabilistic: Bool = TRUE, {VERBOSE}"
_MOST_DISTANCES = 50_000_000


@mutator("TraceTree.setBurnin|setBurninFrac(burnin/burninFraction: Natural|Probability)")
def with_burnin(trace: TreeTrace, burnin: int | float) -> TreeTrace:
    """Set how many trees, or what fraction of them, to leave out at the start.

    > tree_trace.setBurnin(0.25)
    """
    return replace(trace, burnin=burnin_count(burnin, len(trace.samples), trace.name))


@mutator(f"TraceTree.setOutgroup(clade: {TAXA})")
def with_outgroup(trace: TreeTrace, outgroup: Taxa) -> TreeTrace:
    """Hang the summaries of unrooted trees from the node next to this clade.

    > unrooted <- readTreeTrace(newick_file, treetype="non-clock", burnin=0)
    > unrooted.setOutgroup(clade("C", "D"))
    """
    if trace.catalogue.rooted:
        raise RevError('rooted trees need no outgroup; to unroot them, read them with treetype="non-clock"')
    clade = clade_of(taxa_in(outgroup))
    clade.tips_in(trace.catalogue.first)
    return replace(trace, outgroup=clade)


@procedure(
    f"readTreeTrace|readAncestralStateTreeTrace(file: String|String[], {TREE_KIND}, outgroup: {TAXA} = NULL, "
    f'separator/delimiter: String = "", {BURNIN}, thinning: Natural = 1, offset: Natural = 0, '
    "nexus: Bool = FALSE, nruns: Natural = 1) -> Any"
)
def read_traces(
    interpreter: Interpreter,
    files: str | list[str],
    kind: str,
    unroot: bool,
    outgroup: Taxa | None,
    separator: str,
    burnin: int | float,
    thinning: int,
    offset: int,
    nexus: bool,
    runs: int,
) -> TreeTrace | list[TreeTrace]:
    """The trees in a log, in Newick or in NEXUS. Several files, a folder or several runs give a vector of traces.

    `offset` trees are skipped, then one in `thinning` is read. `burnin` is a count or a fraction of those.
    The content tells the format; `nexus=TRUE` refuses any other.

    treetype and unroot_nonclock are as in readTrees, `outgroup` as in setOutgroup, and `nruns` as in readTrace.

    > trace <- readTreeTrace(newick_file, treetype="non-clock", burnin=0)
    """
    if thinning < 1:
        raise RevError("thinning must be at least 1")
    traces = []
    for path in log_paths(files, runs):
        document = Document(path, read_text(path))
        if nexus and not is_nexus(document.text):
            raise RevError(f"{path} is not a NEXUS file; leave out nexus=TRUE")
        reader = TreeReader(kind == "clock", unroot, interpreter.warn)
        trace = with_burnin(read_tree_trace(document, reader, separator, offset, thinning), burnin)
        traces.append(trace if outgroup is None else with_outgroup(trace, outgroup))
    return traces if len(traces) > 1 else traces[0]


@function(f"treeTrace(trees: Tree[], {BURNIN}) -> TraceTree")
def tree_trace(trees: list[Tree], burnin: int | float) -> TreeTrace:
    """A trace of these trees. `burnin` is a count or a fraction.

    > trace <- treeTrace(rBDP(20, lambda=1, rootAge=3, taxa=tree.taxa()), burnin=0)
    """
    return with_burnin(trace_of(trees), burnin)


@function("TraceTree.getBurnin() -> Natural")
def get_burnin(trace: TreeTrace) -> int:
    """How many trees are left out at the start.

    > tree_trace.getBurnin()
    """
    return trace.burnin


@function("TraceTree.size|getNumberSamples(post: Bool = FALSE) -> Natural")
def size(trace: TreeTrace, post: bool) -> int:
    """The number of trees; with `post`, of those after the burn-in.

    > tree_trace.size(post=TRUE)
    """
    return len(trace.kept if post else trace.samples)


@function("TraceTree.getTree(index: Natural, post: Bool = FALSE) -> Tree")
def get_tree(trace: TreeTrace, index: int, post: bool) -> Tree:
    """One tree, counted from the first or, with `post`, from the end of the burn-in.

    > tree_trace.getTree(4)
    """
    if not 1 <= index <= size(trace, post):
        raise RevError(f"the trace has no tree {index}: they are numbered from 1 to {size(trace, post)}")
    return trace.tree(index - 1 + trace.burnin * post)


@function("TraceTree.getTrees() -> Tree[]")
def get_trees(trace: TreeTrace) -> list[Tree]:
    """The trees after the burn-in.

    > tree_trace.getTrees()
    """
    return [trace.tree(index) for index in range(trace.burnin, len(trace.samples))]


@function("TraceTree.computeTreeLengths() -> RealPos[]")
def tree_lengths(trace: TreeTrace) -> list[float]:
    """The length of each tree after the burn-in.

    > mean(tree_trace.computeTreeLengths())
    """
    return [float(sample.lengths[:-1].sum()) for sample in trace.kept]


@function(f"TraceTree.cladeProbability(clade: {TAXA}, {VERBOSE}) -> Probability")
def clade_probability(trace: TreeTrace, clade: Taxa, _: bool) -> float:
    """The share of the trees after the burn-in that have this clade.

    > tree_trace.cladeProbability(clade("A", "B"))
    """
    return int(trace.clade_counts[trace.catalogue.number_of(clade_of(taxa_in(clade)))]) / len(trace.kept)


@function(f"TraceTree.jointCladeProbability(clades: Clade[], {VERBOSE}) -> Probability")
def joint_clade_probability(trace: TreeTrace, clades: list[Clade], _: bool) -> float:
    """The share of the trees after the burn-in that have all of these clades.

    > tree_trace.jointCladeProbability([clade("A", "B"), clade("C", "D")])
    """
    return trace.frequency(clades)


@function(f"TraceTree.getTopologyFrequency(tree: Tree, {VERBOSE}) -> Probability")
def topology_frequency(trace: TreeTrace, tree: Tree, _: bool) -> float:
    """The share of the trees after the burn-in that have this topology.

    > tree_trace.getTopologyFrequency(tree)
    """
    return trace.topology_counts[trace.catalogue.topology_of(countable(tree))] / len(trace.kept)


@function("TraceTree.getTMRCA(clade: Clade, strict: Bool = TRUE, stem: Bool = FALSE) -> Real[]")
def ancestor_ages(trace: TreeTrace, clade: Clade, strict: bool, stem: bool) -> list[float]:
    """The age of a clade's ancestor in each tree after the burn-in; if `strict`, -1 where it is not a clade.

    With `stem`, it is the age of that ancestor's parent.

    > tree_trace.getTMRCA(clade("A", "B"), strict=FALSE)
    """
    trees = map(trace.tree, range(trace.burnin, len(trace.samples)))
    return [-1.0 if strict and not contains_clade(tree, clade) else ancestor_age(tree, clade, stem) for tree in trees]


@function(
    "TraceTree.getUniqueClades(minCladeProbability/credibleTreeSetSize: Probability = 0.05, "
    f"nonTrivial: Bool = TRUE, {VERBOSE}) -> Clade[]"
)
def unique_clades(trace: TreeTrace, least: float, non_trivial: bool, _: bool) -> list[Clade]:
    """The clades of at least this probability, commonest first. Single tips and the whole tree are trivial.

    > tree_trace.getUniqueClades(0.5)
    """
    clades = [trace.catalogue.clade(tips) for tips, _count in trace.common_clades(least)]
    return [clade for clade in clades if not non_trivial or 1 < len(clade.taxa) < trace.catalogue.first.tip_count]


def _credible(interpreter: Interpreter, trace: TreeTrace, mass: float, at_random: bool) -> list[tuple[int, int]]:
    return trace.credible_topologies(mass, interpreter.rng.random() if at_random else 0.0)


@procedure(f"TraceTree.getUniqueTrees({_CREDIBLE}) -> Tree[]")
def unique_trees(interpreter: Interpreter, trace: TreeTrace, mass: float, at_random: bool, _: bool) -> list[Tree]:
    """A tree of each topology in the credible set, commonest first.

    If `probabilistic`, the last one is left out at random, so that the set has the given probability on average.

    The set is of the commonest topologies whose shares add up to credibleTreeSetSize.

    > tree_trace.getUniqueTrees(0.95)
    """
    return [sampled_topology(trace, number) for number, _count in _credible(interpreter, trace, mass, at_random)]


@procedure(f"TraceTree.isTreeCovered(tree: Tree, {_CREDIBLE}) -> Bool")
def is_covered(interpreter: Interpreter, trace: TreeTrace, tree: Tree, mass: float, at_random: bool, _: bool) -> bool:
    """Whether the credible set has this topology. See getUniqueTrees.

    > tree_trace.isTreeCovered(tree, 0.95)
    """
    return trace.catalogue.topology_of(countable(tree)) in dict(_credible(interpreter, trace, mass, at_random))


@procedure(f"TraceTree.computeEntropy({_CREDIBLE}) -> RealPos")
def information(interpreter: Interpreter, trace: TreeTrace, mass: float, at_random: bool, _: bool) -> float:
    """The log of the number of binary topologies, less the entropy of those in the credible set.

    > tree_trace.computeEntropy(0.95)
    """
    shares = [count / len(trace.kept) for _number, count in _credible(interpreter, trace, mass, at_random)]
    largest_factor = 2 * trace.catalogue.first.tip_count - (3 if trace.catalogue.rooted else 5)
    return max(0.0, sum(map(math.log, range(1, largest_factor + 1, 2))) + sum(p * math.log(p) for p in shares))


@procedure(f"TraceTree.computeEntropy({_SIZE}, num_taxa/numTaxa: Natural, {VERBOSE}) -> RealPos")
def information_given_taxa(interpreter: Interpreter, trace: TreeTrace, mass: float, tips: int, verbose: bool) -> float:
    """The same with probabilistic=FALSE, as it was called before RevBayes 1.3.2. The trees must have num_taxa tips.

    > tree_trace.computeEntropy(0.95, num_taxa=4)
    """
    if tips != trace.catalogue.first.tip_count:
        raise RevError(f"num_taxa is {tips}, but these trees have {trace.catalogue.first.tip_count} tips")
    return information(interpreter, trace, mass, False, verbose)


@procedure(f"TraceTree.computePairwiseRFDistances({_CREDIBLE}) -> RealPos[]")
def pairwise_distances(
    interpreter: Interpreter, trace: TreeTrace, mass: float, at_random: bool, _: bool
) -> list[float]:
    """The Robinson-Foulds distance of each pair of sampled trees in the credible set.

    > tree_trace.computePairwiseRFDistances(1.0)
    """
    credible = _credible(interpreter, trace, mass, at_random)
    counts = np.array([count for _number, count in credible], np.int64)
    if counts.sum() ** 2 > 2 * _MOST_DISTANCES:
        raise RevError(f"{counts.sum()} trees make more than {_MOST_DISTANCES:,} pairs; read them with thinning=")
    clades = [set(trace.samples[trace.first_with_topology[number]].clades.tolist()) for number, _count in credible]
    distances: list[float] = []
    for place, (own, count) in enumerate(zip(clades, counts.tolist())):
        distances += [0.0] * math.comb(count, 2)
        distances += np.repeat(
            [len(own ^ other) for other in clades[place + 1 :]], count * counts[place + 1 :]
        ).tolist()
    return distances


@procedure(
    f"TraceTree.summarize({_SIZE}, minCladeProbability: Probability = 0.05, probabilistic: Bool = TRUE, {VERBOSE})"
)
def summarize(interpreter: Interpreter, trace: TreeTrace, mass: float, least: float, at_random: bool, _: bool) -> None:
    """Print the credible set of topologies, and the common clades.

    > tree_trace.summarize()
    """
    total, so_far = len(trace.kept), 0
    lines = [f"{'Cum. Prob.':<12}{'Samples':<12}{'Posterior':<12}Tree"]
    for number, count in _credible(interpreter, trace, mass, at_random):
        so_far += count
        lines.append(
            f"{so_far / total:<12.4f}{count:<12}{count / total:<12.4f}{topology(sampled_topology(trace, number))}"
        )
    lines += ["", f"{'Samples':<12}{'Posterior':<12}Clade"]
    for tips, count in trace.common_clades(least):
        if len((clade := trace.catalogue.clade(tips)).taxa) > 1:
            lines.append(f"{count:<12}{count / total:<12.4f}{clade}")
    interpreter.write("\n".join([*lines, ""]))
