"""Read .mlir files of linalg operations. Each function becomes a row.

`tokens` and `operations` read the text, `structured` and `bodies` the linalg operations,
`functions` follows the values through a function, and `rows` writes what it does.
"""
