"""The Numba kernels. They are imported on first need, so small calls never load Numba."""
