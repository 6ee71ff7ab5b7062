# Gather indices. Their multiples are summed in 64 bits, once each is known to be small enough.

m4_define(«INDEX_ELEMENT», «$1[$2]») m4_define(«WIDE_INDEX», «(int64_t)$1»)
m4_define(«NARROWED_INDEX», «(ptrdiff_t)($1)») m4_define(«REDUCED_INDEX», «($1 % $2)»)

# INDEX_QUOTIENT(sum, divisor, bias, periods) rounds down, and INDEX_REMAINDER is never negative. The
# bias is so many periods of the divisor that no sum is negative once it is added.
m4_define(«_BIASED», «((uint64_t)($1) + UINT64_C($3))»)
m4_define(«INDEX_QUOTIENT», «((int64_t)(_BIASED($@) / $2u) - INT64_C($4))»)
m4_define(«INDEX_REMAINDER», «(int64_t)(_BIASED($@) % $2u)»)

m4_define(«STATUS_INDEX», «ES_ERROR_INDEX»)
m4_define(«_REFUSE_IF», «LINE(«if ($1)») LINE(«    return ES_ERROR_INDEX;»)»)

# CHECK_MAGNITUDE(element, most, signed), and then CHECK_INDEX(sum, least, most) in the same scope.
DEFINE(«CHECK_MAGNITUDE», 3, «_REFUSE_IF(«$1 > $2«»IF($3, « || $1 < -$2»)»)»)
DEFINE(«CHECK_INDEX», 3, «LINE(«const int64_t subscript = $1;»)
    _REFUSE_IF(«subscript < $2 || subscript > $3»)»)
