"""Vectorisation across a batch: one small item to each lane, whatever the formula.

letters        which letters run over a batch, and along which the lanes might run
unrolling      from the statements of one item to a `graph` of scalar operations
calculator     arithmetic on that graph, which drops known zeros and ones
factorising    the matrix functions, in that arithmetic
complex_parts  from a graph of complex numbers to one of reals
lanes          from a graph to vector code, with its loads and stores transposed in registers
nests          the loops around that code, and their cost
guards         the same for code that checks its pivots, with plain code to fall back on
straight_line  the schedules that are made of those
lone_solves    a batch of solves as one stage of a larger formula
blocks         for larger items: blocks of them in scratch, with the batch as the innermost axis
strategy       the schedules of both kinds, for a whole formula
"""
