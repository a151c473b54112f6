"""What distributions of numbers that are built on other distributions have in common."""

from typing import Any

from revpy.builtins.distributions.declaring import check_shape
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.kernels.steps import scalar_step


class Nested(Family):
    """Its `kernel` gives every role, and passes the other distributions' kernels as operands."""

    cdf = True  # so that it gets p and q forms

    def log_density(self, state: Any, *parameters: Any) -> Any:
        found = self.kernel("density", *parameters)
        assert found
        return scalar_step(found[0], state, *found[1])

    def state_of(self, value: Any, *parameters: Any) -> Any:
        check_shape(self, value, ())
        return value


def require_support(user: Family, base: Distribution, *kinds: str) -> None:
    if base.family.follows_parameters or base.support().kind not in kinds:
        wanted = "a continuous distribution" + " or one of whole numbers" * ("integers" in kinds)
        raise RevError(f"{user.name} needs {wanted}, and this {base.family.name} is not one")
