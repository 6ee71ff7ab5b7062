"""Reductions over ranges, such as `add(k in ptr[r]..ptr[r+1]: ...)` and `add(j in 0..i+1: ...)`.

Nothing outside a range may be read. So to the other passes a ranged reduction is like a leaf: they
order, share, fuse and materialise it whole, and take nothing out of it. Once it is a statement's
own reduction, the Assigner hands it to this package. Loops then fix its bounds, its letter becomes
a window on that range, and what is left is an ordinary statement.

masks      a softmax over a range gives that range to the sum around it
inlining   which temporaries move into a range, so that they are not computed outside it
lowering   loops over the rows, which are the letters in the bounds
triangles  blocks of rows, whose common part is a rectangle for the micro-kernels
segments   short rows of a sparse matrix times a vector
windows    a statement between two bounds that are known
"""
