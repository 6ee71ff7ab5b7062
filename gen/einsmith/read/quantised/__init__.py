"""Quantised rows, rewritten into the model's exact arithmetic.

A quantised row is first read as if its operands were f32. `forms` then finds the operator that each
statement is, and the module for that operator gives its tree of integers.
"""
