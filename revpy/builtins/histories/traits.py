"""Continuous traits whose process depends on the state of a discrete character."""

from typing import Any

import numpy as np

from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.distributions.trait_steps import (
    by_missing_tips,
    independent_nodes,
    of_traits,
    pruned,
    sum_of,
    values_of,
)
from revpy.builtins.distributions.traits import TraitFamily, check_per_branch, simulated
from revpy.errors import RevError
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.types import Rng
from revpy.phylo.characters import ContinuousData
from revpy.phylo.gaussian_branches import Branches
from revpy.phylo.histories.regimes import Regimes, along
from revpy.phylo.histories.values import History


class StateDependent(TraitFamily):
    """The first parameter is a history, and the last the number of traits in a draw."""

    def branches(self, *parameters: Any) -> tuple[Branches, Any]:
        """With the root's value, or its mean."""
        raise NotImplementedError

    def tree_of(self, *parameters: Any) -> Any:
        return parameters[0].tree

    def trait_count(self, *parameters: Any) -> None:
        """Any number will do."""

    def check_per_state(self, history: Any, sites: int, **arguments: Any) -> None:
        check_per_branch(self, history.tree)
        if fixed(sites, "nSites") < 1:
            raise RevError("'nSites' must be at least 1")
        may_have_more = isinstance(history, History) and not history.known_states
        for label, operand in arguments.items():
            size = size_of(operand)
            if shape_of(operand) and (size < history.states or (size > history.states and not may_have_more)):
                raise RevError(f"'{label}' has {size} elements, but the history has states 0 to {history.states - 1}")

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, (branches, root) = self.tree_of(*parameters), self.branches(*parameters)
        groups = by_missing_tips(values_of(tree.names, state))
        return sum_of(pruned(tree, values, observed, branches, root) for _, values, observed in groups)

    def at_nodes(self, state: ContinuousData, noise: Any, *parameters: Any) -> Any:
        tree, (branches, root) = self.tree_of(*parameters), self.branches(*parameters)
        return independent_nodes(tree, state, noise, 1.0, branches, lambda traits: of_traits(root, traits))

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        return simulated(rng, self.tree_of(*parameters), *self.branches(*parameters), np.ones(parameters[-1]))


@distribution(
    "dnPhyloOrnsteinUhlenbeckStateDependent|dnPhyloOUSD|dnPhOUSD(characterHistory: CharacterHistory"
    ", alpha: RealPos|RealPos[] = 0, theta: Real|Real[] = 1, sigma: RealPos|RealPos[] = 1, rootValue: Real = NULL"
    ', rootTreatment: String = "optimum" {optimum|equilibrium|parameter}, nSites: Natural = 1)'
    " ~ ContinuousCharacterData"
)
class StateDependentOU(StateDependent):
    """Independent traits, pulled with strength alpha towards theta, which follow the state of a discrete character.

    alpha, theta and sigma (a standard deviation) may each have an element per state. The root is at the "optimum"
    of its state, or is drawn from the "equilibrium" of that state, or is the "parameter" rootValue. Missing values
    are left out. A draw has nSites traits.

    > history := mapped.characterHistories()
    > X ~ dnPhyloOUSD(history, alpha=rate, theta=[-1, 2], sigma=0.5)
    > X.clamp(traits)
    """

    def check(self, history: Any, alpha: Any, theta: Any, sigma: Any, root: Any, treatment: str, sites: int) -> None:
        self.check_per_state(history, sites, alpha=alpha, theta=theta, sigma=sigma)
        if (root is None) == (fixed(treatment, "rootTreatment") == "parameter"):
            raise RevError("'rootValue' and rootTreatment=\"parameter\" must be given together")
        if treatment == "equilibrium" and not is_symbolic(alpha) and not np.any(alpha):
            raise RevError('rootTreatment="equilibrium" needs an alpha above 0')

    def branches(self, *parameters: Any) -> tuple[Branches, Any]:
        history, alpha, theta, sigma, root, treatment, _ = parameters
        branches, optimum = along(history, Regimes(alpha, theta, sigma), treatment == "equilibrium")
        return branches, optimum if root is None else root


@distribution(
    "dnPhyloBrownianProcessStateDependent|dnPhyloBMSD|dnPhBMSD(characterHistory: CharacterHistory"
    ", sigma: RealPos|RealPos[] = 1, rootValue: Real, nSites: Natural = 1) ~ ContinuousCharacterData"
)
class StateDependentBrownian(StateDependent):
    """Independent traits under Brownian motion at a rate that follows the state of a discrete character.

    sigma, a standard deviation, may have an element per state. This is the full density, given the root's value.

    > history := mapped.characterHistories()
    > X ~ dnPhyloBMSD(history, sigma=[0.5, 2], rootValue=mu)
    > X.clamp(traits)
    """

    def check(self, history: Any, sigma: Any, root: Any, sites: int) -> None:
        self.check_per_state(history, sites, sigma=sigma)

    def branches(self, *parameters: Any) -> tuple[Branches, Any]:
        history, sigma, root, _ = parameters
        zero: Any = 0.0
        return Branches.brownian(along(history, Regimes(zero, zero, sigma), False)[0].variance), root
