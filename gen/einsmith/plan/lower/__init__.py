"""Lowering: from a kernel's formula to problems, and the loops and temporaries around them.

`arenas.candidates` chooses whether temporaries may leave the stack, and `run_time_order` adds
orders for other sizes. `kernels.candidates` runs the passes, and is given a Solver that schedules
each problem. In order:

 1. rewriting    Single assignment, dead code elimination, and inlining of temporaries read once.
    deltas       Substitution, diagonals or constants for `delta`; `positions` does so for `index`.
    assembly     The structure of matrices that are put together from those, and from blocks.
    selections   A comparison and a blend for each `where`.
 2. algebra      Distribution and factoring. `contraction_order` orders each product.
    even_odd     A statement for each product with a split constant; see `even_odd_schedules`.
 3. kernels      Early returns and `index_checks`. A formula that is one problem goes on at 9.
 4. rewriting    Common subexpression elimination (CSE), and the mirroring of symmetric outputs.
    solves       A solve for each product with an inverse; `factorisations` gives those a method.
 5. in_place     Copies of what a statement would overwrite before reading it.
 6. fusion       Loop fusion, so that temporaries fit the stack, even if they are computed again.
    cache_fusion Or loop fusion for the caches, which computes nothing twice and may use an arena.
 7. epilogue     The split of a statement into a reduction and its epilogue.
 8. assignment   Materialisation of their arguments, laid out and blocked as `temporaries` says.
                 It also applies `beta_zero`, and leaves some kinds of statement to `opaque`.
                 `counting` writes long runs of indices, and `arg_reductions` lowers argmax.
 9. problems     The Problem for a statement whose arguments are all in memory.
10. stages       One schedule of them all, with its loops and scratch. `prefetch` adds to it.

At 8, `cutting` hands a statement with a range to `ranges`, and one with `/` or `%` in a subscript
to `quotients`. They cut it into plain `pieces`, by way of `subscripts` and `evaluation`.
Before 1, `reshaping` splits the letters that divide evenly.

`strides` runs them all again for likely unit strides. `division` is part of 1, and
`calculations` of 8. From 4 on, `batch` offers rivals that put one small item in each lane.
Their fallbacks are routines, which `outlining` makes.
`loops` comes first for a formula with `for`, and cuts it into runs that each go through them all.

The passes share `trees` (expressions), `facts` (the symbol table), `sparsity` (known zeros and
operation counts), `dependence` (what may be fused) and `frame` (loop ranges and storage). `work`
counts a schedule's operations and traffic, and `summary` prints the result of 1 to 5.
"""
