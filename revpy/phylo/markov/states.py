"""Recode characters into the states of a model: sets of states for polymorphism, pairs for Pagel's model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from revpy.errors import RevError, listing
from revpy.kernels.types import IntMatrix, Ints
from revpy.phylo.alphabets import Alphabet, standard
from revpy.phylo.characters import ContinuousData, DiscreteData
from revpy.phylo.markov.designs import StateSets, state_sets

Trait = DiscreteData | ContinuousData


def one_character(data: Trait, label: str = "x") -> DiscreteData:
    """The included taxa and the one included character. Whole numbers count as states."""
    if (count := len(data.included_characters)) != 1:
        raise RevError(
            f"'{label}' has {count} characters, but one is needed; "
            "choose it with the data's methods excludeAll() and includeCharacter()"
        )
    single = data if data.taxon_mask.all() else data.without_taxa({t.name for t in data.all_taxa} - set(data.names))
    if data.cells.shape != (len(data.names), 1):
        single = single.with_cells(data.included_cells())
    return single.as_states() if isinstance(single, ContinuousData) else single


def is_polymorphic(data: DiscreteData) -> bool:
    return any(map(data.alphabet.is_polymorphic, np.unique(data.cells).tolist()))


def _recoded(
    data: DiscreteData, keys: Ints, labels: Iterable[str], cell: Callable[[int], tuple[int, ...]]
) -> DiscreteData:
    """Each taxon has a key, and `cell` gives the new states that a key allows; none if it is missing."""
    alphabet, codes = standard(labels), []
    distinct, places = np.unique(keys, return_inverse=True)
    for key in distinct.tolist():
        alphabet, code = alphabet.with_set(cell(key))
        codes.append(code)
    return replace(data, cells=alphabet.compact(codes)[places.reshape(-1, 1)], alphabet=alphabet)


def listed_sets(data: DiscreteData) -> StateSets:
    """If the states themselves include polymorphisms, as A, A+B and B do, the members of each; else nothing."""
    labels = data.alphabet.states
    members = [label.split("+") for label in labels]
    if all(len(parts) == 1 for parts in members) or not all(part in labels for parts in members for part in parts):
        return []
    return [tuple(map(labels.index, parts)) for parts in members]


def _with_plain_states(data: DiscreteData) -> DiscreteData:
    """A state A+B beside A and B becomes their polymorphism, as it is in a file whose states are not listed."""
    if not (sets := listed_sets(data)):
        return data
    old, plain = data.alphabet, [members[0] for members in sets if len(members) == 1]
    alphabet, codes = standard(old.states[state] for state in plain), []
    distinct, places = np.unique(data.cells, return_inverse=True)
    for code in distinct.tolist():
        allowed = old.states_of(code)
        is_one_set = len(allowed) == 1 or old.is_polymorphic(code)
        if not is_one_set and not set(allowed) <= set(plain):
            raise RevError("a taxon cannot be uncertain between a polymorphism and another state; make it missing")
        members = {plain.index(member) for state in allowed for member in sets[state]}
        alphabet, code = alphabet.with_set(members, polymorphic=is_one_set)
        codes.append(code)
    return replace(data, cells=alphabet.compact(codes)[places.reshape(data.cells.shape)], alphabet=alphabet)


def _ranks(alphabet: Alphabet, order: Sequence[str] | None) -> dict[int, int]:
    if order is None:
        return {state: state for state in range(len(alphabet.states))}
    if sorted(order) != sorted(alphabet.states):
        raise RevError(f"'order' must list each state once: {listing(alphabet.states, 30)}")
    return {alphabet.states.index(label): rank for rank, label in enumerate(order)}


def as_sets(
    data: DiscreteData, ordered: bool = False, order: Sequence[str] | None = None, most: int | None = None
) -> tuple[DiscreteData, StateSets]:
    """A character in which each polymorphism is a state. A taxon that is A/B is still A alone or B alone."""
    if order is not None and not ordered:
        raise RevError("'order' needs ordered=TRUE")
    data = _with_plain_states(data)
    alphabet, ranks = data.alphabet, _ranks(data.alphabet, order)
    sets = state_sets(len(ranks), ordered, most)
    places = {members: place for place, members in enumerate(sets)}

    def cell(code: int) -> tuple[int, ...]:
        members = tuple(sorted(ranks[state] for state in alphabet.states_of(code)))
        if not alphabet.is_polymorphic(code):
            return tuple(places[member,] for member in members)
        if members not in places:
            too_many = most is not None and len(members) > most
            reason = f"more than maxPoly={most} states" if too_many else "states that are not neighbours in 'order'"
            name = data.names[data.cells[:, 0].tolist().index(code)]
            raise RevError(f"'{name}' is {label(members)}, which joins {reason}")
        return (places[members],)

    def label(members: tuple[int, ...]) -> str:
        return "+".join((order or alphabet.states)[member] for member in members)

    return _recoded(data, data.cells.astype(np.int64), map(label, sets), cell), sets


def as_pairs(x: DiscreteData, y: DiscreteData) -> DiscreteData:
    """The joint character x|y of the taxa that both have. The state of y varies fastest."""
    x = x.without_taxa(name for name in x.names if not y.has_taxon(name))
    if not x.names:
        raise RevError("'x' and 'y' have no taxon in common")
    x_table, y_table = x.alphabet.compatibility(), y.alphabet.compatibility()

    def cell(key: int) -> tuple[int, ...]:
        allowed = np.outer(x_table[key // len(y_table)], y_table[key % len(y_table)])
        return () if allowed.all() else tuple(np.flatnonzero(allowed).tolist())

    keys = x.cells.astype(np.int64) * len(y_table) + y.cells[[y.row_of(name) for name in x.names]]
    return _recoded(x, keys, [f"{first}|{second}" for first in x.alphabet.states for second in y.alphabet.states], cell)


def from_labels(names: Sequence[str], places: IntMatrix, labels: Sequence[str]) -> DiscreteData:
    """Data whose cells are places in `labels`. Beside A and B, the label A+B is their polymorphism, as in a file."""
    return _with_plain_states(DiscreteData.from_codes(names, places, standard(labels)))


def split_pairs(data: DiscreteData) -> list[DiscreteData]:
    """The two characters of a joint one."""
    pairs = [label.split("|") for label in data.alphabet.states]
    if any(len(pair) != 2 for pair in pairs):
        raise RevError(f"each state must name two, as A|0 does, but they are {listing(data.alphabet.states)}")
    if (data.cells >= len(pairs)).any():
        raise RevError("only a trait whose every taxon has one known state can be split")
    halves = [(half, list(dict.fromkeys(half))) for half in zip(*pairs)]
    return [
        from_labels(data.names, np.array([labels.index(label) for label in half])[data.cells], labels)
        for half, labels in halves
    ]
