"""Vectorisation across a batch: one small item to each lane, whatever the formula.

letters        which letters run over a batch, and along which the lanes might run
unrolling      from the statements of one item to a `graph` of scalar operations
lanes          from that graph to vector code, with its loads and stores transposed in registers
straight_line  the loops around that code, and their cost
blocks         for larger items: blocks of them in scratch, with the batch as the innermost axis
strategy       the schedules of both kinds, for a whole formula
"""
