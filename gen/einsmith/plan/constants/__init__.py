"""Operands whose entries are known at build time.

A constant has all its values known. A structure has known zeros and perhaps some known values, and
its other entries are read at run time. `window` finds the entries that a problem touches, `layouts`
packs a dense constant, and `data` encodes numbers as the library's read-only arrays.
"""
