# SVE with registers of 512 bits.
m4_define(«SVE_BYTES», 64)
m4_include(«isa/common/sve_fixed.m4»)

# Vectors of 32 bytes are only a way between the other two sizes, and go through memory.
m4_define(«_HALVES», «NEED(«halves $1», «
typedef union {
    V_TYPE($1) whole;
    V_TYPE(HALF($1)) half[2];
} es_$1_halves;
»)es_$1_halves»)
m4_define(«_HALF_OF_WHOLE», «HELPER(«half_$1», «V_TYPE(HALF($1))», «V_TYPE($1) v, int which», «
    const _HALVES($1) both = {v};
    return both.half[which];
»)»)
WORD(«LOW», «_WIDE», «_HALF_OF_WHOLE(CARRIER($1))($2, 0)»)
WORD(«HIGH», «_WIDE», «_HALF_OF_WHOLE(CARRIER($1))($2, 1)»)
WORD(«JOIN», «_WIDE», «HELPER(«join_$1», «V_TYPE($1)», «V_TYPE(HALF($1)) low, V_TYPE(HALF($1)) high», «
    _HALVES(CARRIER($1)) both;
    both.half[0] = low;
    both.half[1] = high;
    return both.whole;
»)($2, $3)»)
