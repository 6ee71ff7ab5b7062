# Scalar constants and conversions, as einsmith.model.arithmetic defines them. Plain C11.

# COMPLEX(dtype, re, im): a complex value.
DEFINE(«COMPLEX», 3, «HELPER(«$1», «C_TYPE($1)», «C_TYPE(CARRIER($1)) re, C_TYPE(CARRIER($1)) im», «
    const C_TYPE($1) z = {re, im};
    return z;
»)($2, $3)»)

# WHOLE(dtype, digits) and FRACTION(dtype, digits): a number of that dtype.
DEFINE(«WHOLE», 2, «m4_ifelse($1, u32, «$2u», $1, i64, «INT64_C($2)», $1, u64, «UINT64_C($2)», «$2»)»)
DEFINE(«FRACTION», 2, «$2«»m4_ifelse($1, f32, f)»)

# _PUN(from, to, x): the same bits as another dtype.
m4_define(«_PUN», «HELPER(«$1_as_$2», «C_TYPE($2)», «C_TYPE($1) x», «
    const union {
        C_TYPE($1) from;
        C_TYPE($2) to;
    } pun = {x};
    return pun.to;
»)($3)»)

# GREATEST(dtype), LEAST(dtype): the ends of its order.
DEFINE(«GREATEST», 1, «m4_ifelse(KIND($1), bool, 1,
    KIND($1), complex, «COMPLEX($1, GREATEST(CARRIER($1)), GREATEST(CARRIER($1)))»,
    KIND($1), float, «CAST(f32, $1, _PUN(u32, f32, 0x7f800000u))»,
    «m4_ifelse(KIND($1), uint, U)«»INT«»m4_eval(BYTES($1) * 8)«»_MAX»)»)
DEFINE(«LEAST», 1, «m4_ifelse(KIND($1), int, «INT«»m4_eval(BYTES($1) * 8)_MIN»,
    KIND($1), complex, «COMPLEX($1, LEAST(CARRIER($1)), LEAST(CARRIER($1)))»,
    KIND($1), float, «-GREATEST($1)», 0)»)

# IDENTITY(dtype, reduction): the value that the reduction ignores.
DEFINE(«IDENTITY», 2, «m4_ifelse($2, min, «GREATEST($1)», $2, max, «LEAST($1)»,
    m4_substr($2, 3), _number, «CAST(f32, $1, _PUN(u32, f32, 0x7fc00000u))»,
    KIND($1), complex, «COMPLEX($1, 0, 0)», 0)»)

# CAST(from, to, x): x converted. x may be evaluated twice.
DEFINE(«CAST», 3, «m4_ifelse($1, $2, «$3»,
    KIND($1), half, «CAST(f32, $2, m4_indir(«_FROM_»UPPER($1), «$3»))»,
    KIND($1), complex, «_FROM_COMPLEX($@)»,
    KIND($2), complex, «COMPLEX($2, CAST($1, CARRIER($2), «$3»), 0)»,
    KIND($2), half, «_TO_HALF($1, $2, «$3»)»,
    $2, bool, «(uint8_t)($3 != 0)»,
    KIND($1)/KIND($2), float/int, «(C_TYPE($2))_TRUNCATE(«$3»)»,
    KIND($1)/KIND($2), float/uint, «(C_TYPE($2))_TRUNCATE(«$3»)»,
    «(C_TYPE($2))$3»)»)

m4_define(«_FROM_COMPLEX», «m4_ifelse($2, bool, «(uint8_t)($3.re != 0 || $3.im != 0)»,
    KIND($2), complex,
    «COMPLEX($2, CAST(CARRIER($1), CARRIER($2), «$3.re»), CAST(CARRIER($1), CARRIER($2), «$3.im»))»,
    «CAST(CARRIER($1), $2, «$3.re»)»)»)

m4_define(«_TRUNCATE», «HELPER(«truncate», «uint64_t», «double x», «
    if (x >= 0)
        return x < 18446744073709551616.0 ? (uint64_t)x : UINT64_MAX;
    if (x > -9223372036854775808.0)
        return (uint64_t)(int64_t)x;
    return x == x ? (uint64_t)INT64_MIN : 0;
»)($1)»)

m4_define(«_FROM_BF16», «_PUN(u32, f32, «(uint32_t)$1 << 16»)»)
m4_define(«_FROM_F16», «HELPER(«from_f16», «float», «es_f16 x», «
    const uint32_t sign = (uint32_t)(x & 0x8000u) << 16, rest = x & 0x7fffu;
    if (rest < 0x0400u) /* subnormal: a count of 2^-24 */
        return _PUN(u32, f32, sign | _PUN(f32, u32, (float)rest / 16777216.0f));
    return _PUN(u32, f32, sign | ((rest << 13) + (rest < 0x7c00u ? 0x38000000u : 0x70000000u)));
»)($1)»)

# Two roundings to nearest can differ from one, so the step down to f32 rounds to odd.
m4_define(«_TO_HALF», «m4_ifelse($1, f32, «m4_indir(«_TO_»UPPER($2), «$3»)»,
    $1, f64, «_TO_HALF(f32, $2, _F32_TO_ODD(«$3»))»,
    BYTES($1), 8, «_TO_HALF(f64, $2, _F64_TO_ODD($1, «$3»))»,
    BYTES($1), 4, «_TO_HALF(f64, $2, «(double)$3»)», «_TO_HALF(f32, $2, «(float)$3»)»)»)
m4_define(«_F32_TO_ODD», «HELPER(«f32_to_odd», «float», «double x», «
    const float nearest = (float)x;
    if ((double)nearest == x || x != x)
        return nearest;
    const uint32_t overshot = x < 0 ? (double)nearest < x : (double)nearest > x;
    return _PUN(u32, f32, (_PUN(f32, u32, nearest) - overshot) | 1u);
»)($1)»)
m4_define(«_F64_TO_ODD», «HELPER(«$1_to_odd», «double», «C_TYPE($1) x», «
    const uint64_t bits = (uint64_t)x;
    if (m4_ifelse($1, i64, «x > -9007199254740992 && »)x < 9007199254740992)
        return (double)x;
    return (double)(C_TYPE($1))(bits >> 11 << 11 | (bits & 2047u ? 2048u : 0u));
»)($2)»)
m4_define(«_TO_BF16», «HELPER(«to_bf16», «es_bf16», «float x», «
    const uint32_t bits = _PUN(f32, u32, x);
    return (es_bf16)(x != x ? bits >> 16 | 0x40u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
»)($1)»)
m4_define(«_TO_F16», «HELPER(«to_f16», «es_f16», «float x», «
    const uint32_t bits = _PUN(f32, u32, x), sign = bits >> 16 & 0x8000u, rest = bits & 0x7fffffffu;
    if (rest >= 0x47800000u) /* 65536 or more, or NaN */
        return (es_f16)(sign | (rest > 0x7f800000u ? 0x7e00u : 0x7c00u));
    if (rest < 0x38800000u) /* subnormal: adding a half rounds to a count of 2^-24 */
        return (es_f16)(sign | (_PUN(f32, u32, _PUN(u32, f32, rest) + 0.5f) - 0x3f000000u));
    return (es_f16)(sign | (rest - 0x38000000u + 0xfffu + (rest >> 13 & 1u)) >> 13);
»)($1)»)

# ORDER(signed, unsigned): -1, 0 or 1 as an int64_t is below, at or above a uint64_t.
DEFINE(«ORDER», 2, «HELPER(«order», «int», «int64_t x, uint64_t y», «
    return x < 0 || (uint64_t)x < y ? -1 : (uint64_t)x > y;
»)($1, $2)»)
