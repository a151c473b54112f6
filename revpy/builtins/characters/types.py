"""The Rev types of character data."""

from revpy.graph.types import declare_class, declare_type
from revpy.phylo.characters import ContinuousData, DiscreteData

CONTINUOUS_DATA = declare_type("ContinuousCharacterData")
DISCRETE_DATA = declare_type("AbstractHomologousDiscreteCharacterData")
declare_class(ContinuousData, CONTINUOUS_DATA)
declare_class(DiscreteData, DISCRETE_DATA)
