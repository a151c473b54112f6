"""Smooth curves of one number."""

from revpy.builtins.registry import kernel
from revpy.kernels.maths import exp


@kernel("sigmoid(x: Real, min: RealPos, max: RealPos, mid: Real, slope: Real) -> RealPos")
def sigmoid(x: float, lowest: float, highest: float, middle: float, slope: float) -> float:
    """The logistic curve min + (max - min) / (1 + exp(-slope (x - mid))).

    > speciation := sigmoid(mu, min=0.1, max=0.5, mid=0, slope=2)
    """
    return lowest + (highest - lowest) / (1 + exp(-slope * (x - middle)))
