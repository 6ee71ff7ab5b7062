"""Sparse times dense (SpMM and SpMV), where the sparsity pattern is known at build time."""
