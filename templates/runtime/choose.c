/* The kernel for a step, the loops that go to it, and the operands that must be staged. */
#include RUNTIME_HEADER

/* What a loop is to a product. A stride of 0 counts as absence. */
enum { ES_OF_A = 1, ES_OF_B = 2, ES_BATCH = 4, ES_SUMMED = 8, ES_FREE = 7 };

/* A kernel's loop is too short below these extents. Then more loops join it, by packing, until
 * it has ES_LONG_ENOUGH. */
enum { ES_SHORT_MAP = 32, ES_SHORT_MATMUL = 24, ES_SHORT_SUM = 8, ES_LONG_ENOUGH = 256 };

/* Up to this many terms, a product runs better across its batch, where that is contiguous. */
#define ES_TINY_PRODUCT 256.0

/* From this many terms, a product whose roles have several loops is packed as a whole. */
#define ES_LARGE_PRODUCT 32768.0

static inline int es_kind_of(const es_loop *loop)
{
    if (!loop->strides[ES_OUT])
        return ES_SUMMED;
    if (!loop->strides[ES_A] == !loop->strides[ES_B])
        return ES_BATCH;
    return loop->strides[ES_A] ? ES_OF_A : ES_OF_B;
}

/* Among the loops of some kinds that are in no group yet, the fastest on a side; or -1. */
static inline int es_fastest(const es_step *step, int kinds, int side)
{
    const es_loop *loops = step->nest.loops;
    int best = -1;
    for (int i = step->grouped; i < step->nest.count; i++)
        if ((es_kind_of(&loops[i]) & kinds) &&
            (best < 0 ||
             es_slowness(loops[i].strides[side]) < es_slowness(loops[best].strides[side])))
            best = i;
    return best;
}

static int es_fastest_kind(const es_step *step, int kinds, int side)
{
    const int loop = es_fastest(step, kinds, side);
    return loop < 0 ? 0 : es_kind_of(&step->nest.loops[loop]);
}

static void es_swap_inputs(es_step *step)
{
    for (int i = 0; i < step->nest.count; i++) {
        ptrdiff_t *strides = step->nest.loops[i].strides;
        const ptrdiff_t held = strides[ES_A];
        strides[ES_A] = strides[ES_B];
        strides[ES_B] = held;
    }
    const uint8_t dtype = step->dtypes[ES_A];
    const uint8_t cast = step->casts[ES_A];
    step->dtypes[ES_A] = step->dtypes[ES_B];
    step->casts[ES_A] = step->casts[ES_B];
    step->dtypes[ES_B] = dtype;
    step->casts[ES_B] = cast;
    step->swapped ^= 1;
}

/* Gives a role the fastest loop of some kinds. If that is shorter than `short_below`, a role
 * that is `flexible` about its stride takes a long one in its place; or else more join it. */
static void es_fill_role(es_step *step, int role, int kinds, int side, ptrdiff_t short_below,
                         int flexible)
{
    const es_loop *loops = step->nest.loops;
    int next = es_fastest(step, kinds, side);
    if (next < 0)
        return;
    for (int i = step->grouped; flexible && i < step->nest.count; i++)
        if (loops[next].extent < short_below && loops[i].extent >= short_below &&
            (es_kind_of(&loops[i]) & kinds))
            next = i;
    const ptrdiff_t enough = loops[next].extent < short_below ? ES_LONG_ENOUGH : 0;
    const int first = step->grouped;
    ptrdiff_t size = 1;
    do {
        size *= loops[next].extent;
        es_swap_loops(&step->nest, step->grouped++, next);
    } while (size < enough && (next = es_fastest(step, kinds, side)) >= 0);
    step->groups[role].first = first;
    step->groups[role].count = step->grouped - first;
    step->numbers[role] = size;
}

static int es_moves_along(const es_step *step, int side, int role)
{
    const es_group group = step->groups[role];
    for (int i = group.first; i < group.first + group.count; i++)
        if (step->nest.loops[i].strides[side])
            return 1;
    return 0;
}

/* Groups the loops of a step that sums nothing. An input that lies across the output lends its
 * fastest loop to m, so that it is transposed in tiles. */
static void es_group_map(es_step *step)
{
    es_fill_role(step, ES_ROLE_N, ES_FREE, ES_OUT, ES_SHORT_MAP, 0);
    int across = ES_OUT;
    for (int side = 0; step->grouped && side < step->input_count; side++)
        if (es_magnitude(step->nest.loops[0].strides[side]) > 1)
            across = side;
    es_fill_role(step, ES_ROLE_M, ES_FREE, across, 0, 0);
    es_sort_loops(&step->nest, step->grouped, ES_OUT);
}

static void es_take_loads(es_step *step)
{
    for (int side = 0; side < step->input_count; side++) {
        step->conversions[side] = es_catalogue.loads[step->dtypes[side]][step->casts[side]];
        step->sizes[side] = es_size_of(es_working(step->casts[side]));
    }
}

static void es_take_store(es_step *step, es_dtype computed)
{
    step->conversions[ES_OUT] = es_catalogue.stores[computed][step->dtypes[ES_OUT]];
    step->sizes[ES_OUT] = es_size_of(computed);
}

static void es_choose_map(es_step *step)
{
    es_group_map(step);
    const int left = es_working(step->casts[ES_A]);
    const int right = es_working(step->casts[ES_B]);
    const int slot = left == right ? left : left == ES_I64 ? ES_I64_WITH_U64 : ES_U64_WITH_I64;
    const es_map_entry *entries = es_catalogue.maps[step->operation][slot];
    es_map_entry entry = entries[ES_FORM_MAP];
    if (entries[ES_FORM_SCALAR_RIGHT].kernel && step->grouped) {
        if (!es_moves_along(step, ES_B, ES_ROLE_N))
            entry = entries[ES_FORM_SCALAR_RIGHT];
        else if (!es_moves_along(step, ES_A, ES_ROLE_N))
            entry = entries[ES_FORM_SCALAR_LEFT];
    }
    if (entry.swapped)
        es_swap_inputs(step);
    step->kernels.overwrite = entry.kernel;
    step->kernels.accumulate = 0;
    es_take_loads(step);
    es_take_store(step,
                  step->operation >= ES_OP_EQ && step->operation <= ES_OP_GE ? ES_BOOL : left);
}

/* One input and no sum: a copy, or a conversion. */
static void es_choose_unary(es_step *step)
{
    es_take_loads(step);
    es_take_store(step, es_working(step->casts[ES_A]));
    if ((step->dtypes[ES_A] == step->dtypes[ES_OUT] && step->dtypes[ES_A] == step->casts[ES_A]) ||
        !(step->conversions[ES_A] | step->conversions[ES_OUT])) {
        step->sizes[ES_A] = step->sizes[ES_OUT] = es_size_of(step->dtypes[ES_A]);
        step->kernels.overwrite = (uint16_t)es_prepare_move(&step->nest, step->dtypes[0]);
        step->kernels.accumulate = 0;
        return;
    }
    const int side = step->conversions[ES_A] ? ES_A : ES_OUT;
    step->kernels.overwrite = step->conversions[side];
    step->kernels.accumulate = 0;
    step->conversions[side] = 0;
    step->sizes[side] = es_size_of(step->dtypes[side]);
    es_group_map(step);
}

/* Takes a form's kernels, if the library has them: for choice, some that need no conversion. */
static int es_take_form(es_step *step, int form)
{
    const int work = es_working(step->casts[ES_A]);
    const int a = step->dtypes[ES_A];
    const int b = step->dtypes[ES_B];
    es_take_loads(step);
    es_take_store(step, work);
    if ((step->conversions[ES_A] | step->conversions[ES_B]) &&
        (step->casts[ES_A] == a || step->casts[ES_A] == work) &&
        (step->casts[ES_B] == b || step->casts[ES_B] == work)) {
        for (const es_mixed_entry *entry = es_mixed; entry->form != ES_FORMS; entry++) {
            if (entry->form == form && entry->a == a && entry->b == b && entry->work == work) {
                step->kernels = entry->kernels;
                step->conversions[ES_A] = step->conversions[ES_B] = 0;
                step->sizes[ES_A] = es_size_of(a);
                step->sizes[ES_B] = es_size_of(b);
                return 1;
            }
        }
    }
    step->kernels = es_catalogue.sums[work][form];
    return step->kernels.accumulate;
}

/* Vectors along the sum, for a's rows of these kinds. */
static void es_sum_along_rows(es_step *step, int kinds, int special_form)
{
    const int alone = step->input_count == 1;
    es_fill_role(step, ES_ROLE_K, ES_SUMMED, ES_A, ES_SHORT_SUM, 0);
    es_fill_role(step, ES_ROLE_M, kinds, ES_A, ES_SHORT_SUM, 1);
    if (!step->groups[ES_ROLE_M].count)
        special_form = alone ? ES_FORM_SUM : ES_FORM_DOT;
    if (!es_take_form(step, special_form))
        es_take_form(step, alone ? ES_FORM_ROW_SUMS : ES_FORM_ROW_DOTS);
}

/* Vectors across the sum, for the columns of these kinds of one side. */
static void es_sum_down_columns(es_step *step, int kinds, int side)
{
    es_fill_role(step, ES_ROLE_N, kinds, side, ES_SHORT_SUM, 0);
    es_fill_role(step, ES_ROLE_K, ES_SUMMED, side, 0, 0);
}

static int es_suits_its_batch(const es_step *step)
{
    double terms = 1;
    int contiguous = 0;
    for (int i = 0; i < step->nest.count; i++) {
        const es_loop *loop = &step->nest.loops[i];
        if (es_kind_of(loop) != ES_BATCH)
            terms *= (double)loop->extent;
        else if (loop->strides[ES_A] == 1 && loop->strides[ES_B] == 1)
            contiguous = loop->extent >= ES_SHORT_SUM;
    }
    return contiguous && terms <= ES_TINY_PRODUCT;
}

/* The product of the extents of the loops of some kinds. */
static double es_span_of(const es_step *step, int kinds)
{
    double span = 1;
    for (int i = 0; i < step->nest.count; i++)
        if (es_kind_of(&step->nest.loops[i]) & kinds)
            span *= (double)step->nest.loops[i].extent;
    return span;
}

/* Whether a side is contiguous along a loop of some kinds that is in no group yet. */
static int es_runs_along(const es_step *step, int kinds, int side)
{
    const int loop = es_fastest(step, kinds, side);
    return loop >= 0 && step->nest.loops[loop].strides[side] == 1;
}

/* Gives a role a group of loops, from the fastest on one side. But if the side `other` is
 * contiguous along one of them, that loop comes no later than `place`. */
static void es_fill_group(es_step *step, int role, int kinds, int side, int other, int place)
{
    es_group *group = &step->groups[role];
    group->first = step->grouped;
    for (; group->count < ES_GROUP_LOOPS; group->count++) {
        const int yields = group->count == place && es_runs_along(step, kinds, other);
        const int next = es_fastest(step, kinds, yields ? other : side);
        if (next < 0)
            return;
        step->numbers[role] *= step->nest.loops[next].extent;
        es_swap_loops(&step->nest, step->grouped++, next);
    }
}

/* Whether it is large, and no batch of plain products into contiguous rows. */
static int es_is_permuted(const es_step *step)
{
    if (es_span_of(step, ES_OF_A | ES_OF_B | ES_SUMMED) < ES_LARGE_PRODUCT)
        return 0;
    int loops = 0;
    for (int i = 0; i < step->nest.count; i++)
        loops += es_kind_of(&step->nest.loops[i]) != ES_BATCH;
    return loops > ES_ROLES || !es_runs_along(step, ES_OF_B, ES_OUT);
}

/* The side whose strides order the loops of n. If b and the output are contiguous along the same
 * one, and the output's runs end there in any order, it is b, whose runs may go on. */
static int es_side_of_columns(const es_step *step)
{
    const int first = es_fastest(step, ES_OF_B, ES_OUT);
    if (first < 0 || step->nest.loops[first].strides[ES_B] != 1)
        return ES_OUT;
    int second = -1;
    const es_loop *loops = step->nest.loops;
    for (int i = step->grouped; i < step->nest.count; i++)
        if (i != first && es_kind_of(&loops[i]) != ES_SUMMED &&
            (second < 0 ||
             es_slowness(loops[i].strides[ES_OUT]) < es_slowness(loops[second].strides[ES_OUT])))
            second = i;
    return second >= 0 && es_kind_of(&loops[second]) == ES_OF_B ? ES_OUT : ES_B;
}

/* The loops are ordered as gen/einsmith/plan/ir/roles.py orders a row's. The contraction packs them
 * from their strides; where it cannot, they are staged for a matmul. */
static void es_choose_contraction(es_step *step)
{
    const int output_outweighs_a = es_span_of(step, ES_OF_B) > 2 * es_span_of(step, ES_SUMMED);
    es_fill_group(step, ES_ROLE_N, ES_OF_B, es_side_of_columns(step), ES_B, 1);
    es_fill_group(step, ES_ROLE_M, ES_OF_A, ES_OUT, ES_A, output_outweighs_a);
    es_fill_group(step, ES_ROLE_K, ES_SUMMED, ES_A, ES_B, es_runs_along(step, ES_SUMMED, ES_A));
    if (!es_take_form(step, ES_FORM_CONTRACTION) ||
        (step->conversions[ES_A] | step->conversions[ES_B] | step->conversions[ES_OUT]))
        es_take_form(step, ES_FORM_MATMUL);
}

static void es_choose_matmul(es_step *step)
{
    if (es_fastest_kind(step, ES_OF_A | ES_OF_B, ES_OUT) == ES_OF_A)
        es_swap_inputs(step);
    if (es_is_permuted(step)) {
        es_choose_contraction(step);
        return;
    }
    es_fill_role(step, ES_ROLE_N, ES_OF_B, ES_OUT, ES_SHORT_MATMUL, 0);
    es_fill_role(step, ES_ROLE_M, ES_OF_A, ES_A, ES_SHORT_MATMUL, 1);
    es_fill_role(step, ES_ROLE_K, ES_SUMMED, ES_A, ES_SHORT_MATMUL, 1);
    es_take_form(step, ES_FORM_MATMUL);
}

/* The outer loop of a large batch of products along which some side is contiguous; or 0. */
static int es_interleaving_loop(const es_step *step)
{
    if (step->form != ES_FORM_MATMUL && step->form != ES_FORM_CONTRACTION)
        return 0;
    for (int i = step->grouped; i < step->nest.count; i++) {
        const es_loop *loop = &step->nest.loops[i];
        const ptrdiff_t *strides = loop->strides;
        if (es_kind_of(loop) == ES_BATCH && loop->extent >= ES_SHORT_SUM &&
            (strides[ES_A] == 1 || strides[ES_B] == 1 || strides[ES_OUT] == 1))
            return es_span_of(step, ES_FREE | ES_SUMMED) >= ES_LARGE_PRODUCT ? i : 0;
    }
    return 0;
}

/* `kinds` are those that the step's loops have. */
static void es_choose_sum(es_step *step, int kinds)
{
    const int own = kinds & (ES_OF_A | ES_OF_B);
    if (own == (ES_OF_A | ES_OF_B) && !((kinds & ES_BATCH) && es_suits_its_batch(step))) {
        es_choose_matmul(step);
        return;
    }
    /* The kernel reads a, which is the matrix if there is one, in the order in which it lies. */
    if (own == ES_OF_B)
        es_swap_inputs(step);
    const int along =
        own == (ES_OF_A | ES_OF_B) ? ES_BATCH : es_fastest_kind(step, ES_FREE | ES_SUMMED, ES_A);
    if (step->input_count == 1) {
        if (along == ES_SUMMED || !along) {
            es_sum_along_rows(step, ES_FREE, ES_FORM_ROW_SUMS);
        } else {
            es_sum_down_columns(step, ES_FREE, ES_A);
            es_take_form(step, ES_FORM_COLUMN_SUMS);
        }
    } else if (along == ES_OF_A) {
        es_swap_inputs(step);
        es_sum_down_columns(step, ES_OF_B, ES_B);
        if (!es_take_form(step, ES_FORM_VECMAT))
            es_take_form(step, ES_FORM_MATMUL);
    } else if (along == ES_BATCH) {
        es_sum_down_columns(step, ES_BATCH, ES_A);
        es_take_form(step, ES_FORM_COLUMN_DOTS);
    } else if (own) {
        es_sum_along_rows(step, ES_OF_A, ES_FORM_MATVEC);
    } else {
        es_sum_along_rows(step, ES_BATCH, ES_FORM_ROW_DOTS);
    }
}

/* Finds the strides of one side, and whether the kernel can take it where it lies. */
static inline int es_lies_ready(es_step *step, const es_form *form, int side)
{
    int ready = !step->conversions[side];
    unsigned roles = 0;
    for (int role = 0; role < ES_ROLES; role++) {
        const es_group group = step->groups[role];
        ptrdiff_t stride = 0;
        if (group.count && (form->roles[side] >> role & 1)) {
            const es_loop *loops = &step->nest.loops[group.first];
            const int unit = form->unit[side] >> role & 1;
            int moves = unit;
            stride = loops->strides[side];
            ready &= !unit || stride == 1;
            for (int i = 1; i < group.count; i++) {
                ready &= es_continues(&loops[i - 1], &loops[i], side);
                moves |= loops[i].strides[side] != 0;
            }
            roles |= (unsigned)(moves || stride) << role;
        }
        step->numbers[ES_STRIDE(side, role)] = stride;
    }
    step->roles[side] = (uint8_t)roles;
    return ready;
}

void es_prepare_step(es_step *step)
{
    es_simplify(&step->nest);
    step->swapped = 0;
    step->staged = 0;
    step->grouped = 0;
    step->conversions[ES_B] = 0;
    step->sizes[ES_B] = 0;
    for (int role = 0; role < ES_ROLES; role++) {
        step->groups[role].first = step->groups[role].count = 0;
        step->numbers[role] = 1;
    }
    int kinds = 0;
    for (int i = 0; i < step->nest.count; i++)
        kinds |= es_kind_of(&step->nest.loops[i]);
    if ((kinds & ES_SUMMED) || step->accumulate) {
        es_choose_sum(step, kinds);
        es_sort_loops(&step->nest, step->grouped, ES_A);
    } else if (step->input_count == 1) {
        es_choose_unary(step);
    } else {
        es_choose_map(step);
    }
    step->form = es_kernels[es_kernel_of(step)].form;
    step->interleaved = (uint8_t)es_interleaving_loop(step);
    if (es_is_move(step) || step->form == ES_FORM_CONTRACTION)
        return;
    for (int side = 0; side < ES_SIDES; side++)
        if (!es_lies_ready(step, &es_forms[step->form], side))
            step->staged |= (uint8_t)(1 << side);
}
