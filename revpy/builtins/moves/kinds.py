"""What messages call each kind of value, and the moves that they suggest for it."""

from typing import NamedTuple

from revpy.graph.distribution import SupportKind


class Kind(NamedTuple):
    wording: str  # completes "which is ..."
    move: str
    others: str = ""  # follows the move's name


KINDS: dict[SupportKind, Kind] = {
    "interval": Kind("continuous", "mvSlide", ", mvScale or their vector and matrix forms"),
    "integers": Kind("whole-numbered", "mvRandomIntegerWalk"),
    "simplex": Kind("a simplex", "mvBetaSimplex", " or mvDirichletSimplex"),
    "correlation": Kind("a correlation matrix", "mvCorrelationMatrixSingleElementBeta"),
    "partial correlation": Kind("a matrix of partial correlations", "mvCorrelationMatrixSingleElementBeta"),
    "positive definite": Kind("a symmetric matrix", "mvSymmetricMatrixElementSlide"),
}
