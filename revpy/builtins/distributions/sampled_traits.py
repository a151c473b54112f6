"""Continuous traits measured in several specimens of each species."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.distributions.trait_steps import by_missing_tips, of_traits, sum_of, values_of
from revpy.builtins.distributions.traits import DEFAULT_SITES, check_per_branch, site_count
from revpy.errors import RevError, listing
from revpy.graph.distribution import Family
from revpy.kernels.operands import shape_of, size_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Rng, Vector
from revpy.phylo import gaussian
from revpy.phylo.characters import ContinuousData
from revpy.phylo.gaussian import Cache, Merges
from revpy.phylo.gaussian_branches import Branches, at, simulate
from revpy.phylo.taxon import Taxon, name_key
from revpy.phylo.tree import Tree

_SPECIMENS = "withinSpeciesVariances: RealPos|RealPos[]"


def _species_of(tree: Tree, taxa: list[Taxon]) -> list[int]:
    if absent := [taxon.species for taxon in taxa if name_key(taxon.species) not in tree.tips_by_key]:
        raise RevError(f"the tree has no tip for the species {listing(absent)}, which 'taxa' names")
    return [tree.tip_named(taxon.species) for taxon in taxa]


def _after_specimens(out: Vector, species: Ints, within: Vector, per_branch: Vector, sd: Vector) -> None:
    """A value for the branch of each specimen, then sd^2 times those of the tree's branches."""
    for i in range(out.size):
        out[i] = at(within, species[i]) if i < species.size else sd[0] * sd[0] * at(per_branch, i - species.size)


class _Specimens(Family):
    """Each specimen hangs under its species' tip, on a branch whose variance is that within the species."""

    def parts(self, *parameters: Any) -> tuple[Branches, Any, Any, Any, list[Taxon], int | None]:
        """The branches, the traits' rates, their roots (None if flat), the variances within, the taxa and nSites."""
        raise NotImplementedError

    def check_specimens(self, tree: Tree, within: Any, taxa: list[Taxon]) -> None:
        if shape_of(within) not in ((), (tree.tip_count,)):
            raise RevError(
                f"'withinSpeciesVariances' has {size_of(within)} elements, but the tree has {tree.tip_count} tips"
            )
        if not _species_of(tree, fixed(taxa, "'taxa'")):
            raise RevError("'taxa' must list the specimens")

    def state_of(self, value: ContinuousData, *parameters: Any) -> ContinuousData:
        _, site_sd, root, _, taxa, _ = self.parts(*parameters)
        traits, expected = len(values_of([t.name for t in taxa], value)), site_count(siteRates=site_sd, rootStates=root)
        if expected not in (None, traits) or traits == 0:
            raise RevError(f"the data have {traits} characters, but this {self.name} describes {expected or 'some'}")
        return value

    def remarks(self, value: ContinuousData, *parameters: Any) -> Iterator[str]:
        listed = {name_key(taxon.name) for taxon in self.parts(*parameters)[4]}
        if spare := [name for name in value.names if name_key(name) not in listed]:
            yield f"{len(spare)} specimens in the data are not in 'taxa', and are ignored: {listing(spare)}"

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, (branches, site_sd, root, within, taxa, _) = parameters[0], self.parts(*parameters)
        species = _species_of(tree, taxa)
        merges, shape, terms = Merges.of(tree, under=species), (len(taxa) + tree.root,), []
        pull, optimum = (
            array_step(shape, _after_specimens, species, 0.0, part, 1.0) if size_of(part) else part
            for part in branches[1:]
        )
        for trait, row in enumerate(values_of([taxon.name for taxon in taxa], state)):
            ((_, values, observed),) = by_missing_tips(row[None])
            variance = array_step(shape, _after_specimens, species, within, branches[0], of_traits(site_sd, [trait]))
            start = [] if root is None else of_traits(root, [trait])
            operands = values, observed, Branches(variance, pull, optimum), start, Cache.empty(merges, values)
            terms.append(scalar_step(gaussian.prune, merges, *operands))
        return sum_of(terms)

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, (branches, site_sd, root, within, taxa, sites) = parameters[0], self.parts(*parameters)
        scales = np.broadcast_to(site_sd, site_count(siteRates=site_sd, rootStates=root) or sites or DEFAULT_SITES)
        species = _species_of(tree, taxa)
        means = simulate(rng, tree, branches, 0.0 if root is None else root, scales)[species]
        deviations = np.sqrt(np.broadcast_to(within, tree.tip_count))[species, None]
        return ContinuousData.from_values([taxon.name for taxon in taxa], rng.normal(means, deviations))


@distribution(
    f"dnPhyloBrownianMultiSampleREML(tree: Tree, branchRates: RealPos|RealPos[] = 1, {_SPECIMENS}"
    ", siteRates: RealPos|RealPos[] = 1, taxa: Taxon[], nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class BrownianSpecimens(_Specimens):
    """As dnPhyloBrownianREML, for specimens that scatter around the values of their species.

    `taxa` are the specimens, and their species are the tree's tips. withinSpeciesVariances may have an element
    per tip; it is the same for all traits, whatever their siteRates.

    > X ~ dnPhyloBrownianMultiSampleREML(tree, rate, withinSpeciesVariances=0.1, taxa=specimens, nSites=1)
    """

    def check(self, tree: Tree, branch_sd: Any, within: Any, site_sd: Any, taxa: Any, sites: int | None) -> None:
        check_per_branch(self, tree, branchRates=branch_sd)
        self.check_specimens(tree, within, taxa)
        site_count(fixed(sites, "nSites"), siteRates=site_sd)

    def parts(self, *parameters: Any) -> tuple[Branches, Any, Any, Any, list[Taxon], int | None]:
        tree, branch_sd, within, site_sd, taxa, sites = parameters
        return Branches.scaled(tree, branch_sd), site_sd, None, within, taxa, sites


@distribution(
    "dnPhyloMultiSampleOrnsteinUhlenbeck|dnPhyloMultiSampleOrnsteinUhlenbeckREML(tree: Tree"
    f", alpha: RealPos|RealPos[] = 1, theta: Real|Real[] = 1, sigma: RealPos|RealPos[] = 1, {_SPECIMENS}"
    ", rootStates: Real|Real[] = 0, nSites: Natural = NULL, taxa: Taxon[]) ~ ContinuousCharacterData"
)
class PulledSpecimens(_Specimens):
    """As dnPhyloOrnsteinUhlenbeckREML, for specimens that scatter around the values of their species.

    `taxa` are the specimens, and their species are the tree's tips. withinSpeciesVariances may have an element per tip.

    > X ~ dnPhyloMultiSampleOrnsteinUhlenbeck(tree, alpha=rate, withinSpeciesVariances=0.1, taxa=specimens)
    """

    def check(self, tree: Tree, alpha: Any, theta: Any, sigma: Any, within: Any, root: Any, *rest: Any) -> None:
        check_per_branch(self, tree, alpha=alpha, theta=theta, sigma=sigma)
        self.check_specimens(tree, within, rest[1])
        site_count(fixed(rest[0], "nSites"), rootStates=root)

    def parts(self, *parameters: Any) -> tuple[Branches, Any, Any, Any, list[Taxon], int | None]:
        within, root, sites, taxa = parameters[4:]
        return Branches.pulled(*parameters[:4]), 1.0, root, within, taxa, sites
