# The dot products of x86 integers, which AVX-VNNI and AVX-512 VNNI spell alike. None saturates.
m4_include(«isa/common/groups.m4»)
QUADS

# _DOT(name, t, v, w, sum): the intrinsic of that name. The target defines VNNI_SUFFIX.
m4_define(«_DOT», «AS($2, MM($2)_$1_«»VNNI_SUFFIX«»(SI($2, «$5»), SI($2, «$3»), SI($2, «$4»)))»)
DOT(«_WIDTHS(quad_us)», «_DOT(dpbusd, $@)»)
DOT(«_WIDTHS(quad_su)», «_DOT(dpbusd, $1, «$3», «$2», «$4»)»)
WORD(«IN_LANE», «_WIDTHS(quad_us), _WIDTHS(quad_su)», «»)
WORD(«MADD», «_WIDTHS(pair)», «_DOT(dpwssd, $@)»)

# X86_LEAF7(subleaf, register, bit): a further feature, once X86_HAS has found leaf 7. Subleaf 0
# gives the number of the last subleaf.
DEFINE(«X86_LEAF7», 3, «HELPER(«x86_leaf7_$1_$2», «uint32_t», «void», «
    uint32_t a, b, c, d;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
WHEN($1, «
    if (a < 1)
        return 0;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(1));
»)
    return $2;
»)() >> $3 & 1»)
