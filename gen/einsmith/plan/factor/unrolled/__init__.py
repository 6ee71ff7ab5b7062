"""Factorisations of one small matrix of fixed size, in straight-line code.

code          arithmetic on lines of real or complex elements, and its cost
arrays        the operands' loads and stores, with transposes in registers
table         where factors are kept: in registers, or in memory
sides         right sides, a strip of columns at a time, and substitution
factorisation what the four below share
ldl, lu, qr, triangle
jobs          the code for a whole job
fallback      the general method, for what that code leaves
method        the variants that are offered, and their schedules
"""
