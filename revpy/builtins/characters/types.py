"""The Rev types of character data."""

import numpy as np

from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import advice
from revpy.phylo.characters import ContinuousData, DiscreteData, TaxonData

CONTINUOUS_DATA = declare_type("ContinuousCharacterData")
DISCRETE_DATA = declare_type("AbstractHomologousDiscreteCharacterData")
declare_class(ContinuousData, CONTINUOUS_DATA)
declare_class(DiscreteData, DISCRETE_DATA)

_CONTINUOUS_ROW = declare_type("ContinuousTaxonData")
_DISCRETE_ROW = declare_type("AbstractDiscreteTaxonData")
declare_class(TaxonData, lambda row: _DISCRETE_ROW if isinstance(row.data, DiscreteData) else _CONTINUOUS_ROW)

# For declarations.
DISCRETE = DISCRETE_DATA.name
CONTINUOUS = CONTINUOUS_DATA.name
EITHER = f"{DISCRETE}|{CONTINUOUS}"


def index_of(number: int, count: int, what: str) -> int:
    """The place, from 0, of a taxon or character that a script numbers from 1."""
    if not 1 <= number <= count:
        raise RevError(f"there is no {what} {number}: the data have {count}, numbered from 1")
    return number - 1


@advice.register
def _as_states(data: ContinuousData, wanted: str) -> str:
    if DISCRETE not in wanted or np.nansum(data.cells % 1):
        return ""
    return "; to read whole numbers as states, list them all, as in readTraits(file, column, states=[0, 1])"
