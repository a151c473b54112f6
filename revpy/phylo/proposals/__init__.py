"""The kernels of the moves on trees. Each returns its log Hastings ratio, or minus infinity to give up."""
