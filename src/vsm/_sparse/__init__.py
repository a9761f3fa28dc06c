"""Sparse arrays that the kernels can trust."""
