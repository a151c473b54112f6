"""What other variables read from a history."""

from typing import Any

from revpy.builtins.characters.types import DISCRETE, index_of
from revpy.builtins.core.vectors import known
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.histories.records import CHANGES, END, SHARES
from revpy.phylo.histories.values import AugmentedData, LiveAugmented, LiveHistory, Paths


def _paths(x: Any) -> Paths:
    if not isinstance(x, AugmentedData | LiveAugmented):
        raise RevError("these data have no histories; those belong to a variable from dnPhyloCTMCDASiteIID")
    return x.paths


def _records_of(x: Any, number: int, needs_branch: bool = False) -> Any:
    records = _paths(x).by_node()
    if not 1 <= known(number) <= len(records):
        raise RevError(f"there is no node {number}: the tree has {len(records)}, numbered from 1")
    if needs_branch and number == len(records):
        raise RevError(f"node {number} is the root, which has no branch to spend time on")
    return records[number - 1]


def _site(x: Any, number: int) -> int:
    return index_of(known(number), _paths(x).sites, "character")


def _shares(out: Vector, sites: Matrix, site: int) -> None:
    for state in range(out.size):
        out[state] = sites[site, SHARES + state]


def _durations(out: Vector, shares: Vector, lengths: Vector, branch: int) -> None:
    for state in range(out.size):
        out[state] = shares[state] * lengths[branch]


def _changes(out: Vector, sites: Matrix) -> None:
    for site in range(out.size):
        out[site] = sites[site, CHANGES]


def _frequencies(out: Vector, sites: Matrix) -> None:
    for state in range(out.size):
        out[state] = 0.0
    for site in range(sites.shape[0]):
        out[int(sites[site, END])] += 1 / sites.shape[0]


@function(f"{DISCRETE}.relativeTimeInStates(node: Natural, site: Natural = 1) -> Simplex", traceable=True)
def relative_times(x: Any, node: int, site: int) -> Any:
    """The share of the branch above a node that one character of a dnPhyloCTMCDASiteIID spent in each state.

    > branch_rate := sum(mapped.relativeTimeInStates(1, 1) * [0.5, 2.0])
    """
    return array_step((_paths(x).states,), _shares, _records_of(x, node, True), _site(x, site))


@function(f"{DISCRETE}.timeInStates(node: Natural, site: Natural = 1) -> RealPos[]", traceable=True)
def times(x: Any, node: int, site: int) -> Any:
    """The time that one character of a dnPhyloCTMCDASiteIID spent in each state on the branch above a node.

    > mapped.timeInStates(3)
    """
    return array_step((_paths(x).states,), _durations, relative_times(x, node, site), x.tree.lengths, node - 1)


@function(f"{DISCRETE}.numCharacterChanges(node: Natural) -> Natural[]", traceable=True)
def changes(x: Any, node: int) -> Any:
    """How often each character of a dnPhyloCTMCDASiteIID changed on the branch above a node.

    > count := sum(mapped.numCharacterChanges(2))
    """
    return array_step((_paths(x).sites,), _changes, _records_of(x, node))


@function(f"{DISCRETE}.stateFrequencies(node: Natural) -> Simplex", traceable=True)
def node_frequencies(x: Any, node: int) -> Any:
    """The share of the characters of a dnPhyloCTMCDASiteIID that are in each state at a node.

    With one character, its average over a run is the posterior probability of each state.

    > at_root := mapped.stateFrequencies(tree.getRootIndex())
    """
    return array_step((_paths(x).states,), _frequencies, _records_of(x, node))


@function(f"{DISCRETE}.characterHistories(site: Natural = 1) -> CharacterHistory", traceable=True)
def history(x: Any, site: int) -> Any:
    """The whole history of one character of a dnPhyloCTMCDASiteIID. It is printed and logged in SIMMAP format.

    > history := mapped.characterHistories()
    """
    paths = _paths(x)
    found = LiveHistory(x.tree, paths, _site(x, site))
    return found if is_symbolic(found) else found.as_value()
