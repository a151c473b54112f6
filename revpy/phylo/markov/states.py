"""Recode characters into the states of a model: sets of states for polymorphism, pairs for Pagel's model."""

from collections.abc import Iterable, Sequence

import numpy as np

from revpy.errors import RevError, listing
from revpy.kernels.types import IntMatrix
from revpy.phylo.alphabets import Alphabet, standard
from revpy.phylo.characters import ContinuousData, DiscreteData
from revpy.phylo.markov.designs import StateSets, state_sets
from revpy.phylo.taxon import name_key

Trait = DiscreteData | ContinuousData


def one_character(data: Trait, label: str = "x") -> DiscreteData:
    """The included taxa and the one included character. Whole numbers count as states."""
    if (count := len(data.included_characters)) != 1:
        raise RevError(
            f"'{label}' has {count} characters, but one is needed; "
            "choose it with the data's methods excludeAll() and includeCharacter()"
        )
    single = data.without_taxa({taxon.name for taxon in data.all_taxa} - set(data.names))
    single = single.with_cells(data.included_cells())
    return single.as_states() if isinstance(single, ContinuousData) else single


def polymorphic_taxa(data: DiscreteData) -> list[str]:
    return [name for name, code in zip(data.names, data.cells[:, 0].tolist()) if data.alphabet.is_polymorphic(code)]


def _coded(names: Sequence[str], labels: Iterable[str], cells: Iterable[tuple[int, ...]]) -> DiscreteData:
    """One character, from the states that each taxon may have; none if it is missing."""
    alphabet, codes = standard(labels), []
    for cell in cells:
        alphabet, code = alphabet.with_set(cell)
        codes.append([code])
    return DiscreteData.from_codes(names, codes, alphabet)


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
    alphabet, ranks = data.alphabet, _ranks(data.alphabet, order)
    sets = state_sets(len(ranks), ordered, most)
    places = {members: place for place, members in enumerate(sets)}

    def cell(name: str, code: int) -> tuple[int, ...]:
        members = tuple(sorted(ranks[state] for state in alphabet.states_of(code)))
        if not alphabet.is_polymorphic(code):
            return tuple(places[member,] for member in members)
        if members not in places:
            too_many = most is not None and len(members) > most
            reason = f"more than maxPoly={most} states" if too_many else "states that are not neighbours in 'order'"
            raise RevError(f"'{name}' is {label(members)}, which joins {reason}")
        return (places[members],)

    def label(members: tuple[int, ...]) -> str:
        return "+".join((order or alphabet.states)[member] for member in members)

    return _coded(data.names, map(label, sets), map(cell, data.names, data.cells[:, 0].tolist())), sets


def as_pairs(x: DiscreteData, y: DiscreteData) -> DiscreteData:
    """The joint character x|y of the taxa that both have. The state of y varies fastest."""
    in_y = dict(zip(map(name_key, y.names), y.cells[:, 0].tolist()))
    shared = [(name, code) for name, code in zip(x.names, x.cells[:, 0].tolist()) if name_key(name) in in_y]
    if not shared:
        raise RevError("'x' and 'y' have no taxon in common")
    x_table, y_table = x.alphabet.compatibility(), y.alphabet.compatibility()
    pairs = [(code, in_y[name_key(name)]) for name, code in shared]
    cells = {(a, b): tuple(np.flatnonzero(np.outer(x_table[a], y_table[b])).tolist()) for a, b in set(pairs)}
    labels = [f"{first}|{second}" for first in x.alphabet.states for second in y.alphabet.states]
    known = [() if len(cells[pair]) == len(labels) else cells[pair] for pair in pairs]
    return _coded([name for name, _ in shared], labels, known)


def from_labels(names: Sequence[str], places: IntMatrix, labels: Sequence[str]) -> DiscreteData:
    """Data whose cells are places in `labels`. Beside A and B, the label A+B is their polymorphism, as in a file."""
    members = [label.split("+") for label in labels]
    if not all(part in labels for parts in members for part in parts):
        return DiscreteData.from_codes(names, places, standard(labels))
    alphabet, codes = standard(label for label in labels if "+" not in label), []
    for parts in members:
        alphabet, code = alphabet.with_set(map(alphabet.states.index, parts), polymorphic=True)
        codes.append(code)
    return DiscreteData.from_codes(names, np.array(codes)[places], alphabet)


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
