"""The method for any function, size and target: loops over register tiles, in blocks.

method      what a task needs, and the code for each of its jobs
layout      where the factors and the right sides lie
cost        the cycles that a job takes
lu, cholesky, qr  each factorisation, and the solves with it
triangular  substitution
tiles       the register tiles in which those do most of their work
problems    the copies and large products that they leave to the search
code        the builder in which all of them are written
"""
