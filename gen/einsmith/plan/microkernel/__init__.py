"""Micro-kernels: register tiles and straight-line blocks."""
