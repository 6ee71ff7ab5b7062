# SVE with registers of 512 bits.
m4_define(«SVE_BYTES», 64)
m4_include(«isa/common/sve_fixed.m4»)
