"""One tree that stands for a trace."""

from collections.abc import Callable

from revpy.builtins.registry import declare, procedure
from revpy.builtins.trees.files import save_trees
from revpy.errors import RevError
from revpy.formats.tree_summaries import annotated
from revpy.language.interpreter import Interpreter
from revpy.phylo.summary_trees import consensus, most_credible, most_probable
from revpy.phylo.summary_values import Settings, summarise
from revpy.phylo.tree import Tree
from revpy.phylo.tree_trace import TreeTrace, pooled

Traces = TreeTrace | list[TreeTrace]
_TRACES = "trace/TraceTree: TraceTree|TraceTree[]"
_CONDITIONS = "ccAges: Bool = FALSE, ccp: Bool = FALSE, conditionalAges: Bool = FALSE, hpd: Probability = 0.95"
_POSITIVE = "positiveBranchLengths: Bool = FALSE"
_ABOUT_AGES = """

    Ages, or branch lengths, are means (else medians) over the trees that have the clade: with `ccAges`, only those in
    which it has the same parent, and with `conditionalAges`, only those of the same topology. `ccp` adds the
    probability of each clade given its parent. Several traces are pooled, each without its burn-in.

    `hpd` is the probability of the intervals. `sampledAncestors` notes how often each fossil is one, and
    `positiveBranchLengths` moves a node that would be younger than its child.
    """


def _one(traces: Traces) -> TreeTrace:
    return pooled(traces) if isinstance(traces, list) else traces


def _report(
    interpreter: Interpreter, trace: TreeTrace, tree: Tree, file: str, settings: Settings, ccp: bool, ancestors: bool
) -> Tree:
    if settings.same_parent and settings.same_topology:
        raise RevError("choose one of ccAges and conditionalAges")
    tree = annotated(summarise(trace, tree, settings), settings.mass, ccp, ancestors)
    if negative := int((tree.lengths < 0).sum()):
        interpreter.warn(
            f"{negative} branches of the summary tree have a negative length, because the ages of their two ends "
            "come from different trees; see the arguments conditionalAges and positiveBranchLengths"
        )
    if file:
        save_trees(file, [tree])
    return tree


def _declare_choice(name: str, choose: Callable[[TreeTrace], Tree], doc: str) -> None:
    def summary(
        interpreter: Interpreter,
        traces: Traces,
        file: str,
        same_parent: bool,
        ccp: bool,
        same_topology: bool,
        mass: float,
        mean: bool,
        ancestors: bool,
        positive: bool,
    ) -> Tree:
        trace, settings = _one(traces), Settings(mass, mean, same_parent, same_topology, positive)
        return _report(interpreter, trace, choose(trace), file, settings, ccp, ancestors)

    parameters = f'file: String = "", {_CONDITIONS}, mean: Bool = TRUE, sampledAncestors: Bool = TRUE, {_POSITIVE}'
    doc += f'{_ABOUT_AGES}> {name}(tree_trace, "output/summary.tre")'
    declare(f"{name}({_TRACES}, {parameters}) -> Tree", summary, doc=doc, pure=False, takes_context=True)


_declare_choice("mapTree", most_probable, "The commonest topology of a trace, annotated, and saved as NEXUS.")
_declare_choice("mccTree", most_credible, "The sampled topology with the highest product of clade probabilities.")


@procedure(
    f'consensusTree|conTree|sumt({_TRACES}, cutoff: Probability = 0.5, file: String = "", hpd: Probability = 0.95, '
    f"mean: Bool = FALSE, sampledAncestors: Bool = TRUE, {_POSITIVE}) -> Tree"
)
def consensus_tree(
    interpreter: Interpreter,
    traces: Traces,
    cutoff: float,
    file: str,
    mass: float,
    mean: bool,
    ancestors: bool,
    positive: bool,
) -> Tree:
    """The tree of the clades that reach `cutoff`, with median ages or lengths. Below 0.5, commoner clades win.

    The other arguments are as in mapTree.

    > consensusTree(tree_trace, cutoff=0.5, file="output/consensus.tre")
    """
    trace, settings = _one(traces), Settings(mass, mean, positive=positive)
    return _report(interpreter, trace, consensus(trace, cutoff), file, settings, False, ancestors)


@procedure(
    f'annotateTree(tree/inputtree: Tree, {_TRACES}, file: String = "", ages: Bool = TRUE, {_CONDITIONS}, '
    "mean: Bool = TRUE, sampledAncestors: Bool = FALSE) -> Tree"
)
def annotate_tree(
    interpreter: Interpreter,
    tree: Tree,
    traces: Traces,
    file: str,
    ages: bool,
    same_parent: bool,
    ccp: bool,
    same_topology: bool,
    mass: float,
    mean: bool,
    ancestors: bool,
) -> Tree:
    """A tree with the support, ages and logged values of a trace, as by mapTree. Without `ages` it keeps its own.

    > annotateTree(tree, tree_trace, "output/annotated.tre")
    """
    settings = Settings(mass, mean, same_parent, same_topology, move_nodes=ages)
    return _report(interpreter, _one(traces), tree, file, settings, ccp, ancestors)
