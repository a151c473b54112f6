"""Machine code for kernels. No other package touches Numba."""
