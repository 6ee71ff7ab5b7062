"""Subscripts that strides cannot express: boundary conditions (padding), gathers and scatters.

views       a subscripted operand as a View, with its `Indexing`
strategies  takes that indexing away, by the three modules below
boundaries  where a subscript stays inside its axis, and loops that are partitioned there
halos       input tiles with a halo: padded or gathered inputs, copied to scratch
indices     gather indices: their bounds checks, and their loads
"""
