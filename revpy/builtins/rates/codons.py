"""Rate matrices of the 61 sense codons of the standard code, in alphabetical order. Bases change one at a time.

Each is scaled to three expected changes per unit of time, so that a branch's length is still per nucleotide.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import each, guarded
from revpy.builtins.rates.reversible import hasegawa, kimura
from revpy.builtins.rates.types import equilibrium_of, in_balance, stationary_frequencies
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.alphabets import CODONS, DNA, PROTEIN
from revpy.phylo.character_recoding import AMINO_ACID_OF_CODON
from revpy.phylo.markov import generators

_COUNT = len(CODONS.states)
_BASES = np.array([[DNA.states.index(base) for base in codon] for codon in CODONS.states])
_MEANINGS = np.array([PROTEIN.states.index(letter) for letter in AMINO_ACID_OF_CODON])
_OMEGA, _BOTH = each("finite", math.isfinite, "omega"), each("finite", math.isfinite, "omega", "kappa")


def _sized(value: Any, size: int, label: str) -> Any:
    if length(value) != size:
        raise RevError(f"'{label}' must be for {size} states, not {length(value)}")
    return value


@cache
def _substitutions() -> IntMatrix:
    """For two codons that differ in one base, the cell of that change in a flattened 4 x 4 matrix; else -1."""
    differs = _BASES[:, None] != _BASES
    return np.where(differs.sum(axis=2) == 1, ((4 * _BASES[:, None] + _BASES) * differs).sum(axis=2), -1)


def _mutate(q: Matrix, substitutions: IntMatrix, mutation: Vector, targets: Vector) -> None:
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            q[i, j] = mutation[substitutions[i, j]] * targets[j] if substitutions[i, j] >= 0 else 0.0


def _select(q: Matrix, before: Matrix, meanings: Ints, omega: float, fitnesses: Vector, of_codons: Ints) -> None:
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            gain = fitnesses[of_codons[j]] - fitnesses[of_codons[i]]
            fixation = 1.0 if gain == 0 else gain / -math.expm1(min(-gain, 700.0))
            q[i, j] = before[i, j] * fixation * (1.0 if meanings[i] == meanings[j] else omega)
    generators.balance_rows(q)


def _per_nucleotide(out: Matrix, q: Matrix, frequencies: Vector) -> None:
    generators.rescale(out, q, frequencies)
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            out[i, j] *= 3


def _favour(out: Vector, before: Vector, fitnesses: Vector, of_codons: Ints) -> None:
    best, total = -math.inf, 0.0
    for fitness in fitnesses:
        best = max(best, fitness)
    for codon in range(out.size):
        out[codon] = before[codon] * math.exp(fitnesses[of_codons[codon]] - best)
        total += out[codon]
    for codon in range(out.size):
        out[codon] /= total


def _mutations(submodel: Any, targets: Any = None) -> Any:
    """With `targets`, the submodel must be symmetric."""
    weights = np.ones(_COUNT) if targets is None else targets
    q = array_step((_COUNT, _COUNT), _mutate, _substitutions(), _sized(submodel, 4, "submodel"), weights)
    if (bases := equilibrium_of(submodel)) is None:
        return q
    return in_balance(q, by_base(bases) if targets is None else targets)


def _selected(before: Any, omega: Any, fitnesses: Any = None, by_codon: bool = True) -> Any:
    of_codons, shape = np.arange(_COUNT) if by_codon else _MEANINGS, (_COUNT, _COUNT)
    given = np.zeros(_COUNT) if fitnesses is None else _sized(fitnesses, of_codons.max() + 1, "fitnesses")
    q = array_step(shape, _select, _sized(before, _COUNT, "submodel"), _MEANINGS, omega, given, of_codons)
    if (frequencies := equilibrium_of(before)) is None:
        return array_step(shape, _per_nucleotide, q, stationary_frequencies(q))
    if fitnesses is not None:
        frequencies = array_step((_COUNT,), _favour, frequencies, fitnesses, of_codons)
    return in_balance(array_step(shape, _per_nucleotide, q, frequencies), frequencies)


def _products(out: Vector, bases: IntMatrix, frequencies: Matrix) -> None:
    total = 0.0
    for codon in range(out.size):
        out[codon] = frequencies[0, bases[codon, 0]] * frequencies[1, bases[codon, 1]] * frequencies[2, bases[codon, 2]]
        total += out[codon]
    for codon in range(out.size):
        out[codon] /= total


@function(
    "fnF3x4(baseFrequencies1: Simplex, baseFrequencies2: Simplex, baseFrequencies3: Simplex) -> Simplex", traceable=True
)
def by_position(*frequencies: Any) -> Any:
    """Codon frequencies in proportion to the products of those of the bases at their three positions.

    > fnF3x4(simplex(1, 2, 3, 4), simplex(1, 1, 1, 1), simplex(4, 3, 2, 1))
    """
    return array_step((_COUNT,), _products, _BASES, gather([_sized(f, 4, "baseFrequencies") for f in frequencies]))


@function("fnF1x4(baseFrequencies: Simplex) -> Simplex", traceable=True)
def by_base(frequencies: Any) -> Any:
    """Codon frequencies in proportion to the products of those of their bases.

    > fnF1x4(simplex(1, 2, 3, 4))
    """
    return by_position(frequencies, frequencies, frequencies)


@guarded("fnCodonGY94(omega: RealPos, kappa: RealPos, codonFrequencies: Simplex) -> RateMatrix", _BOTH)
def goldman_yang(omega: Any, kappa: Any, frequencies: Any) -> Any:
    """Goldman and Yang's model: the new codon's frequency, times kappa for a transition and omega for a new amino acid.

    Like all the codon models, it is scaled to three expected changes per unit of time: one per nucleotide.

    > fnCodonGY94(0.2, 2, fnF1x4(simplex(1, 2, 3, 4))).size()
    """
    return _selected(_mutations(kimura(kappa), _sized(frequencies, _COUNT, "codonFrequencies")), omega)


@guarded("fnCodon(omega: RealPos, codonFrequencies: Simplex) -> RateMatrix", _OMEGA)
def codon(omega: Any, frequencies: Any) -> Any:
    """fnCodonGY94() with kappa = 1.

    > fnCodon(0.2, fnF1x4(simplex(1, 2, 3, 4))).size()
    """
    return goldman_yang(omega, 1.0, frequencies)


@guarded("fnCodonHKY(omega: RealPos, kappa: RealPos, baseFrequencies: Simplex) -> RateMatrix", _BOTH)
def codon_hasegawa(omega: Any, kappa: Any, frequencies: Any) -> Any:
    """fnCodonGY94() with the codon frequencies of fnF1x4().

    > fnCodonHKY(0.2, 2, simplex(1, 2, 3, 4)).size()
    """
    return goldman_yang(omega, kappa, by_base(frequencies))


@guarded("fnCodonMG94K(kappa: RealPos, omega: RealPos, baseFrequencies: Simplex) -> RateMatrix", _BOTH)
def muse_gaut_kappa(kappa: Any, omega: Any, frequencies: Any) -> Any:
    """fnCodonMG94() in which transitions are kappa times as fast.

    > fnCodonMG94K(2, 0.2, simplex(1, 2, 3, 4)).size()
    """
    return _selected(_mutations(hasegawa(kappa, frequencies)), omega)


@guarded("fnCodonMG94(omega: RealPos, baseFrequencies: Simplex) -> RateMatrix", _OMEGA)
def muse_gaut(omega: Any, frequencies: Any) -> Any:
    """Muse and Gaut's model: the frequency of the new base, times omega for a new amino acid.

    > fnCodonMG94(0.2, simplex(1, 2, 3, 4)).size()
    """
    return muse_gaut_kappa(1.0, omega, frequencies)


@function("fnX3(submodel: RateMatrix) -> RateMatrix", traceable=True)
def triplets(submodel: Any) -> Any:
    """Codons whose three bases each follow a nucleotide model, without selection except against stops.

    > fnX3(fnK80(2)).size()
    """
    return _selected(_mutations(submodel), 1.0)


@guarded("fndNdS(submodel: RateMatrix, omega: RealPos) -> RateMatrix", _OMEGA)
def with_omega(submodel: Any, omega: Any) -> Any:
    """A codon model whose changes of amino acid are omega times as fast.

    > fndNdS(fnX3(fnK80(2)), 0.2).size()
    """
    return _selected(submodel, omega)


@function("fnMutSel(submodel: RateMatrix, fitnesses: Real[]) -> RateMatrix", traceable=True)
def mutation_selection(submodel: Any, fitnesses: Any) -> Any:
    """A codon model whose rates are multiplied by S/(1 - exp(-S)), where S is the gain in the codons' scaled fitness.

    > fnMutSel(fnX3(fnK80(2)), (1:61) / 61).size()
    """
    return _selected(submodel, 1.0, fitnesses)


@function("fnMutSelAA(submodel: RateMatrix, fitnesses: Real[]) -> RateMatrix", traceable=True)
def amino_acid_selection(submodel: Any, fitnesses: Any) -> Any:
    """fnMutSel() with a fitness for each amino acid, in the order ARNDCQEGHILKMFPSTWYV.

    > fnMutSelAA(fnX3(fnK80(2)), (1:20) / 20).size()
    """
    return _selected(submodel, 1.0, fitnesses, by_codon=False)


@guarded("fnFMutSel(submodel: RateMatrix, fitnesses: Real[], omega: RealPos) -> RateMatrix", _OMEGA)
def yang_nielsen(submodel: Any, fitnesses: Any, omega: Any) -> Any:
    """Yang and Nielsen's model: fnX3(), fnMutSel() and fndNdS() in turn.

    > fnFMutSel(fnK80(2), (1:61) / 61, 0.2).size()
    """
    return _selected(_mutations(submodel), omega, fitnesses)


@guarded("fnFMutSel0(submodel: RateMatrix, fitnesses: Real[], omega: RealPos) -> RateMatrix", _OMEGA)
def yang_nielsen_by_amino_acid(submodel: Any, fitnesses: Any, omega: Any) -> Any:
    """fnFMutSel() with a fitness for each amino acid.

    > fnFMutSel0(fnK80(2), (1:20) / 20, 0.2).size()
    """
    return _selected(_mutations(submodel), omega, fitnesses, by_codon=False)
