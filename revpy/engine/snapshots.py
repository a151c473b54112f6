"""All that a chain needs in order to go on, by variable and by move. What the steps cache is computed afresh."""

from collections.abc import Iterator
from typing import Any

from revpy.engine import loop
from revpy.engine.chain import Chain
from revpy.engine.sampler import Sampler
from revpy.errors import RevError
from revpy.kernels.operands import Scratch, Slot, leaves

Snapshot = dict[str, Any]  # of arrays, and of what JSON can hold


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


def restore(sampler: Sampler, chain: Chain, snapshot: Snapshot) -> None:
    """Raises a RevError, and leaves the chain unusable, if the snapshot is of another model or other moves."""
    own = [(name, [chain.memory.view(holder) for holder in holders]) for name, holders in _holders(sampler)]
    padding: list[Any] = [("nothing more", [])]
    for (name, views), (saved_name, arrays) in zip(own + padding, snapshot["parts"] + padding):
        if (name, [view.shape for view in views]) != (saved_name, [array.shape for array in arrays]):
            raise RevError(f"it has {_describe(saved_name, arrays)} where this analysis has {_describe(name, views)}")
        for view, array in zip(views, arrays):
            view[...] = array
    chain.control[[loop.GENERATION, loop.IGNORE_DATA]] = snapshot["generation"], snapshot["under prior"]
    chain.rng.bit_generator.state = snapshot["generator"]
    chain.counts[:] = snapshot["counts"]
    if chain.refresh() is not None:
        raise RevError("its values are impossible under this model")
