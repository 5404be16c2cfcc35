"""Numba kernels. Only `launch` and `threads` need PyTorch."""
