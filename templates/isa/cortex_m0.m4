# Any Cortex-M: the scalar words, in a plan for few registers.
m4_include(«isa/portable.m4»)
