"""The published models of amino-acid replacement."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from revpy.builtins.rates.reversible import reversible
from revpy.builtins.registry import declare
from revpy.kernels.types import Vector

_SOURCES = {
    "WAG": "globular proteins (Whelan and Goldman 2001)",
    "LG": "proteins in general (Le and Gascuel 2008)",
    "Jones": "proteins in general, known as JTT (Jones, Taylor and Thornton 1992)",
    "Dayhoff": "closely related proteins (Dayhoff, Schwartz and Orcutt 1978)",
    "CpRev": "chloroplast proteins (Adachi, Waddell, Martin and Hasegawa 2000)",
    "MtRev": "vertebrate mitochondrial proteins (Adachi and Hasegawa 1996)",
    "MtMam": "mammalian mitochondrial proteins (Yang, Nielsen and Hasegawa 1998)",
    "Blosum62": "conserved blocks of proteins (Henikoff and Henikoff 1992)",
    "RtRev": "reverse transcriptases (Dimmic, Rest, Mindell and Goldstein 2002)",
    "VT": "proteins at varied distances (Müller and Vingron 2000)",
}


@cache
def _published(name: str) -> tuple[Vector, Vector]:
    text = Path(__file__).with_name("amino_acids.txt").read_text()
    numbers, rates = np.array(text.partition(f">{name}\n")[2].split()[:210], float), np.zeros((20, 20))
    rates[np.tril_indices(20, -1)] = numbers[:190]
    return rates.T[np.triu_indices(20, 1)], numbers[190:] / numbers[190:].sum()


def _matrix(name: str, frequencies: Any) -> Any:
    rates, own = _published(name)
    return reversible(rates, range(190), own if frequencies is None else frequencies, "aaFrequencies")


for _name, _source in _SOURCES.items():
    declare(
        f"fn{_name}(aaFrequencies/baseFrequencies: Simplex = NULL) -> RateMatrix",
        partial(_matrix, _name),
        traced=partial(_matrix, _name),
        doc=f"The amino-acid model for {_source}.\n\n"
        "It has its published frequencies unless others are given, in the order ARNDCQEGHILKMFPSTWYV.\n\n"
        f"> fn{_name}().getStationaryFrequencies()",
    )
