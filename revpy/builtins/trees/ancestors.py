"""Summaries of sampled ancestral states and character histories."""

import itertools

from revpy.builtins.registry import procedure
from revpy.builtins.trees.files import save_trees
from revpy.builtins.trees.traces import BURNIN, VERBOSE
from revpy.errors import RevError
from revpy.formats.ancestral_states import read_state_traces, with_ancestral_states
from revpy.formats.character_maps import EVENT_COLUMNS, event_rows, summary_maps
from revpy.formats.newick import simmap
from revpy.formats.tables import write_table
from revpy.formats.text import open_for_writing
from revpy.graph.types import declare_class, declare_type
from revpy.language.interpreter import Interpreter
from revpy.phylo.sampled_states import SampledStates, StateTrace
from revpy.phylo.trace_statistics import burnin_count
from revpy.phylo.tree import Tree
from revpy.phylo.tree_trace import TreeTrace

declare_class(StateTrace, declare_type("AncestralStateTrace"))

_SAMPLES = (
    "tree/inputtree: Tree, ancestral_state_trace_vector/ancestralstatetrace_vector: AncestralStateTrace[], "
    "tree_trace/TraceTree: TraceTree = NULL"
)
_RECONSTRUCTION = 'reconstruction: String = "marginal" {marginal|conditional}'
_MOST_SLICES = 100_000
_MOST_STATES = 10_000


@procedure('readAncestralStateTrace(file: String, separator/delimiter: String = "") -> AncestralStateTrace[]')
def read_states(interpreter: Interpreter, file: str, separator: str) -> list[StateTrace]:
    """The columns of a log of ancestral states or of character histories.

    > states <- readAncestralStateTrace(states_file)
    """
    return read_state_traces(file, separator, interpreter.warn)


def _samples(tree: Tree | None, columns: list[StateTrace], trees: TreeTrace | None, burnin: float) -> SampledStates:
    if len({len(column.cells) for column in columns}) != 1:
        raise RevError("the vector of traces must be what readAncestralStateTrace() gave for one file")
    return SampledStates(columns, tree, trees, burnin_count(burnin, len(columns[0].cells), "the trace"))


def _check_same_tree(interpreter: Interpreter, samples: SampledStates, wants_starts: bool) -> None:
    """The numbers of another tree's nodes would give a plausible and wrong summary."""
    if not (found := samples.first_break()):
        return
    number, state = found
    fact = f"in the trace, branch {number} starts in another state than its parent in the tree has"
    advice = "give the tree that the states were drawn on or, if it was sampled too, its tree_trace"
    if not state.isdecimal():  # only models of one character with numbered states change it at speciation
        raise RevError(f"{fact}; {advice}")
    if not wants_starts:
        interpreter.warn(f"{fact}; unless states change at speciation in the model, {advice}")


@procedure(
    f'ancestralStateTree({_SAMPLES}, include_start_states: Bool = FALSE, file: String = "", {BURNIN}, '
    f'summary_statistic: String = "MAP" {{MAP|mean}}, {_RECONSTRUCTION}, site: Natural = 1, {VERBOSE}, '
    "nStates: Natural = 3) -> Tree"
)
def ancestral_state_tree(
    interpreter: Interpreter,
    tree: Tree,
    columns: list[StateTrace],
    trees: TreeTrace | None,
    starts: bool,
    file: str,
    burnin: float,
    statistic: str,
    reconstruction: str,
    site: int,
    _verbose: bool,
    shown: int,
) -> Tree:
    """The tree with the `nStates` likeliest states of each node, or their mean, saved as NEXUS.

    Without `tree_trace`, it must be the tree that the states were drawn on. With it, probabilities are among the
    sampled trees that have the clade. A "conditional" reconstruction takes each parent's likeliest state as given.

    The states are those of the character `site`. include_start_states adds those at the old end of each branch.

    > ancestralStateTree(tree, readAncestralStateTrace(states_file), file="output/states.tre")
    """
    if site < 1 or not 1 <= shown <= _MOST_STATES:
        raise RevError("sites are numbered from 1" if site < 1 else f"nStates must lie between 1 and {_MOST_STATES}")
    samples, conditional = _samples(tree, columns, trees, burnin), reconstruction == "conditional"
    _check_same_tree(interpreter, samples, starts)
    tree = with_ancestral_states(tree, samples, site - 1, starts, conditional, shown if statistic == "MAP" else None)
    if file:
        save_trees(file, [tree])
    return tree


@procedure(
    f'characterMapTree({_SAMPLES}, character_file: String = "", posterior_file: String = "", '
    f"shift_prob_file: String = NULL, {BURNIN}, {_RECONSTRUCTION}, num_time_slices: Natural = 500, {VERBOSE}) -> Tree"
)
def character_map_tree(
    _: Interpreter,
    tree: Tree,
    columns: list[StateTrace],
    trees: TreeTrace | None,
    character_file: str,
    posterior_file: str,
    shift_file: str | None,
    burnin: float,
    reconstruction: str,
    slices: int,
    _verbose: bool,
) -> Tree:
    """The likeliest state in each time slice of each branch; `num_time_slices` of them span the tree's height.

    The files are SIMMAP trees of that state, of its probability, and of the probability of a change, in percent.
    The histories must have been logged youngest part first, as is the default.

    > maps <- readAncestralStateTrace(maps_file)
    > characterMapTree(tree, maps, character_file="output/map.tre", posterior_file="output/support.tre")
    """
    if not 1 <= slices <= _MOST_SLICES:
        raise RevError(f"num_time_slices must lie between 1 and {_MOST_SLICES}")
    maps = summary_maps(tree, _samples(tree, columns, trees, burnin), slices, reconstruction == "conditional")
    for filename, histories in zip((character_file, posterior_file, shift_file), zip(*maps)):
        if filename:
            with open_for_writing(filename) as file:
                file.write(simmap(tree, histories) + "\n")
    keys = [f"map_character_history{kind}" for kind in ("", "_posteriors", "_shift_prob")]
    return tree.same_shape(node_annotations={node: dict(zip(keys, found)) for node, found in enumerate(maps)})


@procedure(
    "summarizeCharacterMaps(tree: Tree = NULL, character_map_trace_vector: AncestralStateTrace[], "
    f'tree_trace: TraceTree = NULL, file: String, {BURNIN}, separator/delimiter: String = "\\t", {VERBOSE}, '
    "use_simmap_default: Bool = TRUE)"
)
def summarize_character_maps(
    _: Interpreter,
    tree: Tree | None,
    columns: list[StateTrace],
    trees: TreeTrace | None,
    file: str,
    burnin: float,
    separator: str,
    _verbose: bool,
    youngest_first: bool,
) -> None:
    """Write a table with a row for each change in each sampled history, and for each branch without one.

    `use_simmap_default` must be what the monitor was given.

    > summarizeCharacterMaps(tree, readAncestralStateTrace(maps_file), file="output/events.tsv")
    """
    rows = event_rows(tree, _samples(tree, columns, trees, burnin), youngest_first)
    write_table(file, itertools.chain([EVENT_COLUMNS], rows), separator or "\t")
