"""All that a chain needs in order to go on, by variable and by move. What the steps cache is computed afresh."""

from collections.abc import Iterator
from typing import Any

from revpy.engine import loop
from revpy.engine.chain import Chain
from revpy.engine.sampler import Sampler
from revpy.errors import RevError, listing
from revpy.kernels.operands import Scratch, Slot, leaves

Snapshot = dict[str, Any]  # of arrays, and of what JSON can hold
Parts = list[tuple[str, list[Any]]]  # each variable and then each move, with its arrays


def _holders(sampler: Sampler) -> Iterator[tuple[str, list[Slot] | list[Scratch]]]:
    for node, state in sampler.lowering.states.items():
        slots = [leaf for leaf in leaves(state) if isinstance(leaf, Slot)] if node.can_move else []
        yield f"{'clamped ' * node.clamped}{node.name} ~ {node.distribution.family.name}", slots
    for built in sampler.moves:
        names = ", ".join(variable.name for variable in built.variables)
        yield f"{built.move.name}({names}, weight={built.move.weight:g})", sampler.memory_of(built)


def take(sampler: Sampler, chain: Chain) -> Snapshot:
    return {
        "generation": chain.generation,
        "under prior": bool(chain.control[loop.IGNORE_DATA]),
        "log densities": chain.log_densities(),
        "generator": chain.rng.bit_generator.state,
        "counts": chain.counts.copy(),
        "parts": [[name, [chain.memory.view(h).copy() for h in holders]] for name, holders in _holders(sampler)],
    }


def _describe(name: str, arrays: list[Any]) -> str:
    sizes = [" x ".join(map(str, array.shape)) for array in arrays if array.size > 1]
    return name + f" of size {' and '.join(sizes)}" * bool(sizes)


def _difference(own: Parts, saved: Parts) -> str:
    padding: Parts = [("nothing more", [])]
    for (name, views), (saved_name, arrays) in zip(own + padding, saved + padding):
        if (name, [view.shape for view in views]) != (saved_name, [array.shape for array in arrays]):
            return f"it has {_describe(saved_name, arrays)} where this analysis has {_describe(name, views)}"
    return ""


def _essential(sampler: Sampler, own: Parts, saved: Parts) -> int:
    """How many parts must agree. If both end in automatic moves, those need not: a later revpy may choose others."""
    count = len(sampler.lowering.states) + sampler.scripted_count
    has_more_moves = len(saved) > count and " ~ " not in saved[count][0]
    return count if len(own) > count and has_more_moves else max(len(own), len(saved))


def restore(sampler: Sampler, chain: Chain, snapshot: Snapshot) -> str:
    """Raises a RevError, and leaves the chain unusable, if the snapshot is of another model or other moves.

    If only the automatic moves differ, they stay as they are, and what is returned says how they differ.
    """
    own = [(name, [chain.memory.view(holder) for holder in holders]) for name, holders in _holders(sampler)]
    saved = snapshot["parts"]
    if difference := _difference(own, saved):
        count = _essential(sampler, own, saved)
        if new := sorted({name for name, _ in own[count:]} - {name for name, _ in saved[count:]}):
            difference = f"it lacks {listing(new)}"
        own, saved = own[:count], saved[:count]
        if fatal := _difference(own, saved):
            raise RevError(fatal)
    for (_, views), (_, arrays) in zip(own, saved):
        for view, array in zip(views, arrays):
            view[...] = array
    chain.control[[loop.GENERATION, loop.IGNORE_DATA]] = snapshot["generation"], snapshot["under prior"]
    chain.rng.bit_generator.state = snapshot["generator"]
    moves = len(own) - len(sampler.lowering.states)
    chain.counts[:moves] = snapshot["counts"][:moves]
    if chain.refresh() is not None:
        raise RevError("its values are impossible under this model")
    return difference
