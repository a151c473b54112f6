"""Population sizes as functions of age, and the coalescent under a series of them."""

from collections.abc import Mapping
from typing import Any

from revpy.builtins.coalescents.populations import SAMPLES, Coalescent
from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import each, guarded, increasing, positive
from revpy.builtins.tree_priors.family import Arguments, tree_prior
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.language.display import as_text, printed
from revpy.phylo.coalescent.demography import Demography
from revpy.phylo.coalescent.skylines import CONSTANT, EXPONENTIAL, LINEAR, Piece, of_pieces

declare_class(Piece, declare_type("DemographicFunction", follows=True))
_BETWEEN = "(N0: RealPos, N1: RealPos, t0: RealPos, t1: RealPos) -> DemographicFunction"
_CONDITIONS = [*positive("N0", "N1"), *increasing("t0", "t1")]


@as_text.register
def _piece_text(piece: Piece, _: Mapping[str, Any]) -> str:
    recent, ancient, young, old = map(printed, piece[1:])
    if piece.kind == CONSTANT:
        return f"dfConstant(theta={recent})"
    return f"{'dfLinear' if piece.kind == LINEAR else 'dfExponential'}(N0={recent}, N1={ancient}, t0={young}, t1={old})"


@guarded("dfConstant(theta: RealPos) -> DemographicFunction", positive("theta"), live=True)
def constant(theta: Any) -> Piece:
    """A population size that stays at theta, for dnCoalescentDemography. It follows theta, however it is assigned.

    > ancient = dfConstant(rate)
    """
    return Piece(CONSTANT, theta, 0.0, 0.0, 0.0)


@guarded(f"dfLinear{_BETWEEN}", _CONDITIONS, live=True)
def linear(recent: Any, ancient: Any, young: Any, old: Any) -> Piece:
    """A population size on the line through N0 at age t0 and N1 at the older age t1. The line goes on beyond them.

    > decline = dfLinear(N0=rate, N1=10, t0=0, t1=2)
    """
    return Piece(LINEAR, recent, ancient, young, old)


@guarded(f"dfExponential{_BETWEEN}", _CONDITIONS, live=True)
def exponential(recent: Any, ancient: Any, young: Any, old: Any) -> Piece:
    """A population size on the exponential curve through N0 at age t0 and N1 at the older age t1, and beyond them.

    > growth = dfExponential(N0=10, N1=rate, t0=0, t1=2)
    """
    return Piece(EXPONENTIAL, recent, ancient, young, old)


@tree_prior(
    "dnCoalescentDemography|dnHeterochronousCoalescentDemography(df: DemographicFunction[]"
    f", changePoints: RealPos[] = [], {SAMPLES}) ~ TimeTree"
)
class PiecewiseCoalescent(Coalescent):
    """As dnCoalescent, where the size follows df[1] from the present, and df[i + 1] from the age changePoints[i].

    The density is 0 while random change points are out of order, or lineages wait where a line is not above 0.

    > pieces = [dfExponential(N0=10, N1=rate, t0=0, t1=2), dfConstant(rate)]
    > genealogy ~ dnCoalescentDemography(pieces, changePoints=[2], taxa=tree.taxa())
    """

    requires = each("in increasing order", lambda ages: list(ages) == sorted(ages), "changePoints")

    def check_arguments(self, given: Arguments) -> None:
        super().check_arguments(given)
        if (functions := length(given["df"])) != (changes := length(given["changePoints"])) + 1:
            raise RevError(
                f"{self.name}() needs one more function in 'df' than there are 'changePoints', "
                f"but got {functions} functions and {changes} change points"
            )

    def demography(self, ages: Any, given: Arguments) -> Demography:
        return of_pieces(given["df"], given["changePoints"])
