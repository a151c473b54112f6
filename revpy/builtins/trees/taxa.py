"""Taxa and clades."""

from revpy.graph.types import declare_class, declare_type
from revpy.phylo.taxon import Taxon

TAXON = declare_type("Taxon")
declare_class(Taxon, TAXON)
