# Cortex-M with a single-precision FPU.
m4_include(«isa/portable.m4»)

# In ISO C modes a compiler would not fuse these by itself.
WORD(«MADD», «f32», «__builtin_fmaf($2, $3, $4)»)
