"""The `for` loops of a formula. They cut it into runs of plain statements, and each run is then
lowered like a formula of its own.

nest         statements within scopes, which is the form that these passes share
independent  a loop whose turns do not depend on one another becomes plain statements
unrolled     and so does a short one over a batch
batches      independent recurrences run block by block, each block through all its turns
lane_factors in a batch in lanes, each run makes the factors that it solves with
invariants   loop-invariant code motion
transposed   copies of invariant matrices, laid out for the products that use them
carried      scalar replacement, so that what one turn leaves for the next stays in registers
strips       strip mining, so that work which needs no earlier turn is done for many turns at once
slices       takes the loops' letters out of a run, by naming the slices that it uses
latency      the order of a sum's terms, in a recurrence of scalars
runs         applies all those, and orders the products of each run
lowering     the schedule: loops, and the temporaries that live across them
"""
