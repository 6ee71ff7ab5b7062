# The GEMM driver, for any sizes. It packs blocks of its inputs where that pays, and leaves all
# arithmetic to the micro-kernels, each of which does one micro-panel.
# Its parameters are a, b, out, m, n, k, a_m, a_k, b_k, b_n, out_m and accumulate.
# With k-packing, k counts packs while a_k and b_k go from one element to the next.
# In its grouped form, m, n and k are each several letters: groups.m4 has the steps that differ.
USE(«kernel/groups.m4»)

# DRIVER(name, work, plain a, plain b, pack a, pack b, kernels, lanes, rows, depth, stack, heap, parallel, sum,
#     dtype of a, dtype of b, load out, store out, staged rows, scale, usual tasks, most tasks)
# An input is plain if micro-kernels can read it in place; a has no packer if they always do.
# stack and heap count elements of packed b, and parallel counts multiply-adds; a 0 forbids the
# heap or threads. sum is the dtype of the output. Only the grouped form has the three for staging.
# With a routine to scale the packed blocks of a, it has a further parameter after b: factor.
# With threads it takes the context last, which the SIGNATURE must leave out.
DEFINE(«DRIVER», 22, «
    m4_define(«_NAME», «$1») m4_define(«_REAL», C_TYPE($2)) m4_define(«_SPAN», «m4_ifelse(MEMBERS($2), 1, , «MEMBERS($2) * »)»)
    m4_define(«_PLAIN_A», $3) m4_define(«_PLAIN_B», $4) m4_define(«_PACK_A», «$5») m4_define(«_PACK_B», «$6»)
    m4_define(«_KERNELS», «$7») m4_define(«_MOST», _COUNT($7)) m4_define(«_LANES», $8)
    m4_define(«_ROWS», $9) m4_define(«_DEPTH_LIMIT», $10) m4_define(«_STACK», $11) m4_define(«_HEAP», $12)
    m4_define(«_PARALLEL», $13) m4_define(«_TOTAL», C_TYPE($14))
    m4_define(«_A_TYPE», C_TYPE($15)) m4_define(«_B_TYPE», C_TYPE($16))
    m4_define(«_LOAD_OUT», «$17») m4_define(«_STORE_OUT», «$18») m4_define(«_STAGED_ROWS», $19)
    m4_define(«_SCALE», «$20») m4_define(«_MEMBERS», MEMBERS($2)) m4_define(«_GROUPED», m4_ifelse(«$17», , 0, 1))
    m4_define(«_THREADED», m4_eval($13 > 0)) m4_define(«_USUAL_TASKS», $21) m4_define(«_MOST_TASKS», $22)
    m4_define(«_WRAPPED», m4_eval(_THREADED || _GROUPED))
    IF(_GROUPED, «_GROUP_COPIES») _SERIAL IF(_WRAPPED, «_ENTRY»)»)
m4_define(«_COUNT», «$#»)

m4_define(«_SCALED», «m4_ifelse(_SCALE, , 0, 1)»)
m4_define(«_PACKS_A», «m4_ifelse(_PACK_A, , 0, 1)»)
m4_define(«_SERIAL», «TEXT(«
WHEN(_WRAPPED, «
static ATTRIBUTES«»void _NAME«»_serial(PARAMETERS«»IF(_GROUPED, «,
    ptrdiff_t top, ptrdiff_t left, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k»))
», «
ATTRIBUTES«»void _NAME«»(PARAMETERS)
»)
{
    enum { lanes = _LANES, across = _MOST * lanes, block_depth = _DEPTH_LIMIT };
    enum { few_rows = _ROWS, many_rows = 4 * few_rows };
    static void (*const kernels[])(const _REAL *, const _REAL *, _TOTAL *, ptrdiff_t, ptrdiff_t, ptrdiff_t,
        ptrdiff_t, ptrdiff_t, ptrdiff_t, ptrdiff_t, ptrdiff_t) = {_KERNELS};

WHEN(_GROUPED, «
_GROUPED_CHOICES«»m4_dnl
», «
    /* The depth of a block decides the rounding, so it follows from k alone. When there are
     * several, each is short enough for a micro-panel of b to leave room for a in the L1 cache. */
    ptrdiff_t depth = k;
    if (k > block_depth) {
        const ptrdiff_t blocks = (k - 1) / (block_depth * 3 / 4) + 1;
        depth = (k + blocks - 1) / blocks;
    }

    /* An input is read in place unless it must be converted, or is large and read many times. */
WHEN(_PACKS_A, «
    ES_ALIGNED _REAL stack_a[few_rows * block_depth];
    _REAL *room_a = stack_a;
    const int pack_a = IF(_PLAIN_A, «a_k != 1 && n > 2 * across && depth * (a_k < 0 ? -a_k : a_k) > 2 * _STACK», 1);
»)
    ES_ALIGNED _REAL stack_b[_STACK];
    _REAL *room_b = stack_b;
    const int pack_b = IF(_PLAIN_B, «b_n != 1 || (m > few_rows && depth * (b_k < 0 ? -b_k : b_k) > 5 * _STACK)», 1);

    /* A block of b stays in the caches while every row of a passes by it, a block at a time. */
    ptrdiff_t block_rows = IF(_PACKS_A, «!pack_a && »)depth < 64 ? many_rows : few_rows;
»)
    ptrdiff_t capacity = pack_b ? _STACK : 8 * _STACK;
WHEN(m4_eval(_HEAP > 0), «
    void *heap = NULL;
    if (IF(_GROUPED, «(pack_b && n * depth > _STACK) || depth > block_depth», «pack_b && m > few_rows && n * depth > _STACK»)) {
        const ptrdiff_t for_a = IF(_PACKS_A, «many_rows * IF(_GROUPED, «(block_depth + across)», «block_depth»)», 0);
WHEN(_GROUPED, «
        const ptrdiff_t most = m > few_rows ? _HEAP : _HEAP / 4;
        const ptrdiff_t for_b = n * depth < most ? n * depth : most;
», «
        const ptrdiff_t for_b = n * depth < _HEAP ? n * depth : _HEAP;
»)
        heap = malloc((size_t)(for_a + for_b) * sizeof *room_b + 64);
        if (heap) {
            room_b = (_REAL *)(void *)((char *)heap + (64 - (uintptr_t)heap % 64)) + for_a;
WHEN(_PACKS_A, «
            room_a = room_b - for_a;
»)
            capacity = for_b;
WHEN(_GROUPED, «
            stage = (_TOTAL *)(void *)(room_b - many_rows * across);
            block_rows = 2 * depth > block_depth ? many_rows / 2 : many_rows;
», «
            if (for_b > 8 * _STACK)
                block_rows = many_rows;
»)
        }
    }
»)
    IF(_GROUPED, , «const »)ptrdiff_t block_columns = n * depth <= capacity ? n : capacity / depth / across * across;
WHEN(_GROUPED, «
_GROUPED_BLOCKS«»m4_dnl
»)

    for (ptrdiff_t j = 0; j < n; j += block_columns) {
        const ptrdiff_t columns = n - j < block_columns ? n - j : block_columns;
        for (ptrdiff_t p = 0; p < k; p += depth) {
            const ptrdiff_t terms = k - p < depth ? k - p : depth;
            const ptrdiff_t joins = accumulate || p;

WHEN(_GROUPED, «
_GROUPED_PACK_B«»m4_dnl
», «
            /* Each micro-panel's columns go together. Long rows are read a few at a time, as streams. */
            const ptrdiff_t run = b_n == 1 ? 8 : terms;
            for (ptrdiff_t q = 0; pack_b && q < terms; q += run) {
                for (ptrdiff_t s = 0, width; s < columns; s += width) {
                    width = _PANEL_WIDTH«»(columns - s, lanes, across);
                    _PACK_B«»(b + _SPAN«»(p + q) * b_k + (j + s) * b_n, room_b + s * terms + q * width,
                        width, terms - q < run ? terms - q : run, b_n, b_k, width);
                }
            }
»)

            for (ptrdiff_t i = 0; i < m; i += block_rows) {
                const ptrdiff_t rows = m - i < block_rows ? m - i : block_rows;
WHEN(_GROUPED, «
_GROUPED_MULTIPLY«»m4_dnl
», «
WHEN(_PACKS_A, «
                if (pack_a)
                    _PACK_A«»(a + i * a_m + _SPAN«»p * a_k, room_a, rows, terms, a_m, a_k, terms);
»)
WHEN(_SCALED, «
                _SCALE«»(factor, room_a, rows * terms);
»)
                const _REAL *const x = _CHOICE(_PACKS_A, _PLAIN_A, pack_a, room_a, «a + i * a_m + p * a_k»);
                const ptrdiff_t x_m = _CHOICE(_PACKS_A, _PLAIN_A, pack_a, terms, a_m);
                const ptrdiff_t x_k = _CHOICE(_PACKS_A, _PLAIN_A, pack_a, 1, a_k);
                for (ptrdiff_t s = 0, width; s < columns; s += width) {
                    width = _PANEL_WIDTH«»(columns - s, lanes, across);
                    const _REAL *const y = _CHOICE(1, _PLAIN_B, pack_b, «room_b + s * terms», «b + p * b_k + (j + s)»);
                    const ptrdiff_t y_k = _CHOICE(1, _PLAIN_B, pack_b, width, b_k);
                    kernels[(width - 1) / lanes](x, y, out + i * out_m + (j + s), rows, width, terms,
                        x_m, x_k, y_k, out_m, joins);
                }
»)
            }
        }
    }
WHEN(m4_eval(_HEAP > 0), «
    if (heap)
        free(heap);
»)
}
»)»)

# _CHOICE(may be packed, may be in place, flag, packed, in place): the one or the other.
m4_define(«_CHOICE», «m4_ifelse($1$2, 11, «$3 ? $4 : $5», $1, 1, «$4», «$5»)»)

m4_define(«_PANEL_WIDTH», «HELPER(«panel_width», «ptrdiff_t», «ptrdiff_t left, ptrdiff_t lanes, ptrdiff_t across», «
    /* Two middling micro-panels do better than a full one and a lone vector. */
    return left <= across ? left : left <= across + lanes ? across - lanes : across;
»)»)

m4_define(«_ENTRY», «BLANK IF(_THREADED, «_GRID»)
    LINE(«ATTRIBUTES«»void _NAME«»(PARAMETERS«»IF(_THREADED, «, const es_context *context»))») OPEN()
    _GROUP_EXTENTS
    IF(_THREADED, «
        ONLY_IF(«(float)m * (float)n * (float)k >= (float)_PARALLEL»)
        SHARE_AMONG_THREADS(_USUAL_TASKS, _MOST_TASKS)
        LINE(«return;») CLOSE»)
    LINE(«_NAME«»_serial(ARGUMENTS«»IF(_GROUPED, «, 0, 0, m, n, k»));»)
    CLOSE»)
m4_define(«_GROUP_EXTENTS», «IF(_GROUPED, «LINE(«const ptrdiff_t m = m0 * m1 * m2, n = n0 * n1 * n2, k = k0 * k1 * k2;»)»)»)

m4_define(«_GRID», «BEGIN_PART(_NAME) _GROUP_EXTENTS TEXT(«
    /* A grid of shares, as near to squares as their number allows. Each packs for itself. */
    ptrdiff_t down = 1;
    for (ptrdiff_t d = 2; d <= tasks; d++) {
        if (tasks % d == 0 && m / d + n / (tasks / d) < m / down + n / (tasks / down))
            down = d;
    }
    const ptrdiff_t along = tasks / down, row_grain = 4, column_grain = 2 * _LANES;
    const ptrdiff_t rows = ((m + row_grain - 1) / row_grain + down - 1) / down * row_grain;
    const ptrdiff_t columns = ((n + column_grain - 1) / column_grain + along - 1) / along * column_grain;
    const ptrdiff_t i = task % down * rows, j = task / down * columns;
    if (i < m && j < n) {
WHEN(_GROUPED, «
        _NAME«»_serial(ARGUMENTS, i, j, m - i < rows ? m - i : rows, n - j < columns ? n - j : columns, k);
», «
        _NAME«»_serial(a + i * a_m, b + j * b_n, IF(_SCALED, «factor, »)out + i * out_m + j,
            m - i < rows ? m - i : rows, n - j < columns ? n - j : columns, k,
            a_m, a_k, b_k, b_n, out_m, accumulate);
»)
    }
») END_PART»)
