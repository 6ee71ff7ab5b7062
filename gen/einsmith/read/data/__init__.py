"""Data files: Matrix Market and .npy."""
