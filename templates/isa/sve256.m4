# SVE with registers of 256 bits.
m4_define(«SVE_BYTES», 32)
m4_include(«isa/common/sve_fixed.m4»)

WORD(«LOW», «WIDTH(32, «ALL_DTYPES»)», «FROM_SVE(HALF($1), TO_SVE($1, u8, «$2»))»)
WORD(«HIGH», «WIDTH(32, «ALL_DTYPES»)»,
    «FROM_SVE(HALF($1), svext_u8(TO_SVE($1, u8, «$2»), svundef_u8(), 16))»)
WORD(«JOIN», «WIDTH(32, «ALL_DTYPES»)»,
    «FROM_SVE($1, svsplice_u8(svptrue_pat_b8(SV_VL16), TO_SVE(u8x16, u8, «$2»), TO_SVE(u8x16, u8, «$3»)))»)
# Each step doubles the width of the low lanes.
m4_define(«_UNPACKED», «m4_ifelse(BYTES($1), $2, «$3», «_UNPACKED(TWICE($1), $2, svunpklo_«»ACLE(TWICE($1))($3))»)»)
EXTENSIONS(«WORD(«WIDEN »_FROM, _FULL(_TO),
    «FROM_SVE($1, _UNPACKED(CARRIER($3), BYTES(ELEMENT($1)), TO_SVE(u8x16, $3, «$2»)))»)»)
