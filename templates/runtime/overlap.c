/* Where a tensor lies, and whether two of its elements, or two tensors, share a byte. */
#include RUNTIME_HEADER

/* The rest of es_describe, for a tensor that has elements and strides of its own. */
static int es_take_strides(const ptrdiff_t *strides, es_operand *operand)
{
    const size_t size = es_size_of(operand->dtype);
    size_t span = 0; /* elements from the lowest to the highest */
    size_t below = 0;
    for (int axis = 0; axis < operand->rank; axis++) {
        const size_t steps = (size_t)operand->shape[axis] - 1;
        if (!steps)
            continue;
        const size_t stride = es_magnitude(strides[axis]);
        const int small = (stride | steps) < (size_t)1 << (4 * sizeof(size_t) - 4);
        if (!small && stride > (PTRDIFF_MAX - span) / steps)
            return 0;
        span += stride * steps;
        if (span > PTRDIFF_MAX)
            return 0;
        below += strides[axis] < 0 ? stride * steps : 0;
        operand->dense = (int16_t)(operand->dense && strides[axis] == operand->strides[axis]);
        operand->strides[axis] = strides[axis];
    }
    if (span >= PTRDIFF_MAX / 16 && span >= PTRDIFF_MAX / size)
        return 0;
    operand->low = -(ptrdiff_t)(below * size);
    operand->bytes = (ptrdiff_t)((span + 1) * size);
    return 1;
}

int es_describe(const es_tensor *tensor, es_operand *operand)
{
    ptrdiff_t elements = 1;
    for (int axis = tensor->type.rank - 1; axis >= 0; axis--) {
        const ptrdiff_t extent = (ptrdiff_t)tensor->type.shape[axis];
        operand->shape[axis] = extent;
        operand->strides[axis] = extent == 1 ? 0 : elements;
        elements *= extent;
    }
    operand->dtype = tensor->type.dtype;
    operand->rank = (int16_t)tensor->type.rank;
    operand->dense = 1;
    operand->low = 0;
    operand->bytes = elements * es_size_of(operand->dtype);
    return !tensor->strides || !elements || es_take_strides(tensor->strides, operand);
}

/* Both questions come down to whether some sum of multiples of strides meets a target. That is
 * hard in general, but ordinary views leave only a choice or two for each stride. */
enum { ES_MOST_TRIES = 1 << 16 };

typedef struct {
    uint64_t stride, most; /* adds from 0 to `most` times `stride` */
    uint64_t reach, grain; /* with the smaller terms: their largest sum, and a divisor of all */
} es_addend;

typedef struct {
    int count;
    long tries;
    uint64_t slack; /* how far short of the target a sum may fall */
    es_addend terms[2 * ES_MAX_RANK];
} es_equation;

/* Keeps the terms sorted from the smallest stride, and joins those whose strides are equal. */
static void es_add_term(es_equation *equation, uint64_t stride, uint64_t most)
{
    if (!stride || !most)
        return;
    int place = 0;
    while (place < equation->count && equation->terms[place].stride < stride)
        place++;
    if (place < equation->count && equation->terms[place].stride == stride) {
        equation->terms[place].most += most;
        return;
    }
    /* By swaps, since a compiler would shift them with memmove, which a board may lack. */
    es_addend term = {stride, most, 0, 0};
    for (; place < equation->count; place++) {
        const es_addend next = equation->terms[place];
        equation->terms[place] = term;
        term = next;
    }
    equation->terms[equation->count++] = term;
}

/* Whether the first `count` terms may meet the target. */
static int es_can_meet(es_equation *equation, int count, uint64_t target)
{
    if (target <= equation->slack || ++equation->tries > ES_MOST_TRIES)
        return 1;
    if (!count)
        return 0;
    const es_addend *term = &equation->terms[count - 1];
    if (target % term->grain > equation->slack)
        return 0;
    const uint64_t rest = equation->slack + (count > 1 ? term[-1].reach : 0);
    const uint64_t most = target / term->stride < term->most ? target / term->stride : term->most;
    const uint64_t least = target > rest ? (target - rest - 1) / term->stride + 1 : 0;
    for (uint64_t times = least; times <= most; times++)
        if (es_can_meet(equation, count - 1, target - times * term->stride))
            return 1;
    return 0;
}

static int es_solve(es_equation *equation, uint64_t target)
{
    uint64_t reach = 0;
    uint64_t grain = 0;
    for (int i = 0; i < equation->count; i++) {
        es_addend *term = &equation->terms[i];
        for (uint64_t other = term->stride; other;) {
            const uint64_t remainder = grain % other;
            grain = other;
            other = remainder;
        }
        term->reach = reach += term->stride * term->most;
        term->grain = grain;
    }
    return es_can_meet(equation, equation->count, target);
}

int es_overlap(const es_operand *x, const void *x_data, const es_operand *y, const void *y_data)
{
    /* Walk up from the lowest byte of x and down from the highest of y. */
    const uintptr_t lowest = (uintptr_t)x_data + (uintptr_t)x->low;
    const uintptr_t distance = (uintptr_t)y_data + (uintptr_t)(y->low + y->bytes - 1) - lowest;
    if (!x->bytes || !y->bytes || distance > (uintptr_t)x->bytes + (uintptr_t)y->bytes - 2)
        return 0;
    es_equation equation = {0, 0, es_size_of(x->dtype) + es_size_of(y->dtype) - 2u, {{0, 0, 0, 0}}};
    const es_operand *const both[2] = {x, y};
    for (int i = 0; i < 2; i++)
        for (int axis = 0; axis < both[i]->rank; axis++)
            es_add_term(&equation,
                        es_magnitude(both[i]->strides[axis]) * (uint64_t)es_size_of(both[i]->dtype),
                        (uint64_t)both[i]->shape[axis] - 1);
    return es_solve(&equation, distance);
}

int es_overlaps_itself(const es_operand *operand)
{
    /* Some steps forward along one axis, undone by steps either way along those no larger. */
    for (int axis = 0; axis < operand->rank; axis++) {
        const uint64_t stride = es_magnitude(operand->strides[axis]);
        if (operand->shape[axis] < 2)
            continue;
        es_equation equation;
        equation.count = 0;
        equation.tries = 0;
        equation.slack = 0;
        uint64_t span = 0;
        for (int other = 0; other < operand->rank; other++) {
            const uint64_t smaller = es_magnitude(operand->strides[other]);
            if (other != axis && smaller <= stride) {
                es_add_term(&equation, smaller, 2 * ((uint64_t)operand->shape[other] - 1));
                span += smaller * ((uint64_t)operand->shape[other] - 1);
            }
        }
        if (span < stride)
            continue;
        es_add_term(&equation, stride, (uint64_t)operand->shape[axis] - 2);
        if (es_solve(&equation, span - stride))
            return 1;
    }
    return 0;
}
