# A function's parameter list.

# SIGNATURE: start a list. Each TAKES_* adds to PARAMETERS (with types) and ARGUMENTS (without).
m4_define(«SIGNATURE», «m4_define(«PARAMETERS», «»)m4_define(«ARGUMENTS», «»)»)
DEFINE(«TAKES», 2, «APPEND(«PARAMETERS», «$2$1», «, »)APPEND(«ARGUMENTS», «$1», «, »)»)
DEFINE(«TAKES_INPUT», 2, «TAKES(«$1», const C_TYPE($2) *)»)
DEFINE(«TAKES_OUTPUT», 2, «TAKES(«$1», C_TYPE($2) *)»)
DEFINE(«TAKES_SCALAR», 2, «TAKES(«$1», C_TYPE($2)« »)»)
DEFINE(«TAKES_SIZE», 1, «TAKES(«$1», «size_t »)»)
DEFINE(«TAKES_NUMBER», 1, «TAKES(«$1», «ptrdiff_t »)»)
