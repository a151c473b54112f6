"""Multispecies coalescents: gene trees within a species tree."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from revpy.builtins.coalescents.family import Genealogy
from revpy.builtins.core.vectors import repeat
from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.tree_priors.family import Arguments, ages_of, tree_prior
from revpy.builtins.tree_priors.tips import in_order_of_tips
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.kernels.operands import shape_of, size_of
from revpy.kernels.steps import gather, scalar_step
from revpy.kernels.types import Rng
from revpy.phylo.coalescent import species
from revpy.phylo.coalescent.demography import EXPOSURE, density_of_tallies
from revpy.phylo.tree import Tree


class GeneTree(Genealogy):
    def sizes(self, rng: Rng, given: Arguments) -> Any:
        """A draw of each population's."""
        raise NotImplementedError

    def check_arguments(self, given: Arguments) -> None:
        if given["speciesTree"].ages is None:
            raise RevError(f"{self.name}() needs a species tree with ages")
        species.species_of(given["taxa"], given["speciesTree"])

    def homes(self, tree: Tree, given: Arguments) -> list[int]:
        """The tips of a tree from a file do not know their species."""
        return species.species_of(in_order_of_tips(tree, given["taxa"]), given["speciesTree"])

    def tallies(self, tree: Tree, given: Arguments) -> Any:
        return species.tallies(tree, given["speciesTree"], self.homes(tree, given))

    def remarks(self, value: Tree, *parameters: Any) -> Iterator[str]:
        given = self.arguments(parameters)
        tips = ages_of(given["speciesTree"])[self.homes(value, given)]
        if (early := np.flatnonzero(ages_of(value)[: tips.size] < tips)).size:
            yield (
                f"'{value.names[early[0]]}' is younger than the tip of its species, which has age {tips[early[0]]:g}, "
                "so the gene tree's density is 0; if the species is living, correct the species tree's branch lengths"
            )
        elif self.tallies(value, given)[0, EXPOSURE] == math.inf:
            yield "the gene tree joins lineages of species that are still apart, so its density is 0"

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree:
        return self.within(rng, self.sizes(rng, given), given)

    def within(self, rng: Rng, sizes: Any, given: Arguments) -> Tree:
        sizes = np.broadcast_to(sizes, given["speciesTree"].node_count)
        usable = np.where((sizes > 0) & (sizes < 1e300), sizes, 1.0)  # the others can only be a start
        return species.draw_genes(rng, given["taxa"], given["speciesTree"], usable.tolist())


@tree_prior("dnMultiSpeciesCoalescent(speciesTree: TimeTree, Ne: RealPos|RealPos[], taxa: Taxon[]) ~ TimeTree")
class KnownSizes(GeneTree):
    """A gene tree whose lineages meet within the branches of a species tree, each pair at rate 2 / Ne.

    Ne is one size, or one for each node of the species tree by index, of which the last holds above the root.
    Each taxon's species must be a tip of the species tree.

    > gene_tree ~ dnMultiSpeciesCoalescent(tree, Ne=rate, taxa=specimens)
    """

    requires = positive("Ne")

    def check_arguments(self, given: Arguments) -> None:
        super().check_arguments(given)
        if shape_of(given["Ne"]) and size_of(given["Ne"]) != (count := given["speciesTree"].node_count):
            raise RevError(
                f"{self.name}() needs an 'Ne' for each of the species tree's {count - 1} branches and one for "
                f"its root, but got {size_of(given['Ne'])}"
            )

    def sizes(self, rng: Rng, given: Arguments) -> Any:
        return given["Ne"]

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        sizes = given["Ne"]
        levels = sizes if shape_of(sizes) else repeat(sizes, given["speciesTree"].node_count)
        return scalar_step(density_of_tallies, self.tallies(tree, given), levels)


@tree_prior("dnMultiSpeciesCoalescentUniformPrior(speciesTree: TimeTree, max: RealPos, taxa: Taxon[]) ~ TimeTree")
class UniformSizes(GeneTree):
    """As dnMultiSpeciesCoalescent, where each population's Ne is uniform below max, and integrated out.

    > gene_tree ~ dnMultiSpeciesCoalescentUniformPrior(tree, max=10, taxa=specimens)
    """

    requires = positive("max")

    def sizes(self, rng: Rng, given: Arguments) -> Any:
        return given["max"] * rng.random(given["speciesTree"].node_count)

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        return scalar_step(species.under_uniform, self.tallies(tree, given), given["max"])


_INVERSE_GAMMA = "dnMultiSpeciesCoalescentInverseGamma(speciesTree: TimeTree, shape: RealPos, scale/rate: RealPos"


@tree_prior(f"{_INVERSE_GAMMA}, taxa: Taxon[]) ~ TimeTree")
class InverseGammaSizes(GeneTree):
    """As dnMultiSpeciesCoalescent, where each population's Ne is inverse gamma, and integrated out.

    The sizes have mean scale / (shape - 1). They are this gene's own; the form with num_genes shares them.

    > gene_tree ~ dnMultiSpeciesCoalescentInverseGamma(tree, shape=3, scale=rate, taxa=specimens)
    """

    requires = positive("shape", "scale")

    def sizes(self, rng: Rng, given: Arguments) -> Any:
        return given["scale"] / np.maximum(rng.standard_gamma(given["shape"], given["speciesTree"].node_count), 1e-200)

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        return _under_inverse_gamma([self.tallies(tree, given)], given)


def _under_inverse_gamma(tallies: Sequence[Any], given: Arguments) -> Any:
    return scalar_step(species.under_inverse_gamma, gather(tallies), given["shape"], given["scale"])


@distribution(f"{_INVERSE_GAMMA}, num_genes: Natural, taxa: Taxon[][]) ~ TimeTree[]")
class SharedInverseGammaSizes(Family):
    """A vector of gene trees, each with its own vector of taxa, that share the inverse gamma size of each population.

    It is meant to be clamped: no move changes a tree within a vector.

    > gene_trees ~ dnMultiSpeciesCoalescentInverseGamma(tree, 3, rate, num_genes=2, taxa=[specimens, specimens])
    """

    requires = positive("shape", "scale", "num_genes")

    def __init__(self) -> None:
        self.gene = InverseGammaSizes()
        self.gene.name = "dnMultiSpeciesCoalescentInverseGamma"

    def genes(self, parameters: Sequence[Any]) -> list[Arguments]:
        return [self.gene.arguments((*parameters[:3], taxa)) for taxa in parameters[4]]

    def check(self, *parameters: Any) -> None:
        if (count := fixed(parameters[3], "'num_genes'")) != len(parameters[4]):
            raise RevError(f"{self.name}() needs a vector of taxa for each of {count} genes, not {len(parameters[4])}")
        for given in self.genes(parameters):
            self.gene.check(*given.values())

    def state_of(self, value: list[Tree], *parameters: Any) -> list[Tree]:
        if len(value) != parameters[3]:
            raise RevError(f"values of this {self.name} have {parameters[3]} trees, not {len(value)}")
        return [self.gene.checked(tree, given) for tree, given in zip(value, self.genes(parameters))]

    def log_density(self, state: list[Tree], *parameters: Any) -> Any:
        genes = self.genes(parameters)
        return _under_inverse_gamma([self.gene.tallies(tree, given) for tree, given in zip(state, genes)], genes[0])

    def draw(self, rng: Rng, *parameters: Any) -> list[Tree]:
        genes = self.genes(parameters)
        sizes = self.gene.sizes(rng, genes[0])
        return [self.gene.within(rng, sizes, given) for given in genes]
