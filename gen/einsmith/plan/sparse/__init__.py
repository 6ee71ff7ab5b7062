"""Sparse times dense (SpMM and SpMV), where the sparsity pattern is known at build time.

`strategies` says when zeros are skipped, and offers these for the cost model to choose from:

    unrolled    unrolled SpMM: an instruction for each nonzero, and no index arrays
    csr         CSR-driven SpMM: loops over the arrays that `csr_format` lays out
    blocked     vector-blocked SpMM: BSR with blocks of one vector, unrolled or in loops
    staging     one of those through scratch, to transpose an operand or to update in place

They share `product` (the nonzeros, by row), `vectorisation` (the vectors along a row) and `coo`
(lists of coordinates). Where zeros cannot be skipped, `densify` makes a dense copy in scratch.
Where memory holds them too, `hulls` offers dense code that skips whole blocks of them.
"""
