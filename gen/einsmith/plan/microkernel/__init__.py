"""Micro-kernels: the strategies that make the innermost code, and what they share.

outer_product  register tiles with vectors along the output; also all elementwise and scalar code
three_letters  the same, where the vectors follow neither the tile's rows nor its columns
dot_product    register tiles with vectors along the sum; `gemv` spaces their rows far apart
gathered       sums whose terms are gathered, as in a row of a sparse matrix
lane_block     register tiles whose vectors hold several rows or terms, for narrow products
slp            SLP vectorisation of tiny items, with `shuffles` to bring their elements together
transposes     transposes in registers

`tiler` sizes and costs a tile, `tile` builds its code, `packing` copies its inputs to scratch,
`rows` and `micro_panels` lay tiles over a problem, `streams` orders stores and prefetches,
`forwarding` costs loads of recent stores, and `ssa` numbers the values of straight-line code.
"""
