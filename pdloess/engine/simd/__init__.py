"""What the compiled kernels are built from. Small calls never import it, nor Numba."""
