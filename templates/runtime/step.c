/* Runs a step: walks its outer loops and its blocks, and stages the operands that need it. */
#include RUNTIME_HEADER

/* A matmul packs each block of an input once for every block of the other, so large blocks pay.
 * The other forms read their inputs once, and do best within the first-level cache. */
enum { ES_MATMUL_HEAP_BYTES = 4 << 20, ES_STREAM_BYTES = 24576 };

enum { ES_SPARE = ES_SIDES }; /* the buffer for a block that is packed but not converted */

typedef struct {
    const es_step *step;
    char *places[ES_SIDES]; /* where the current block starts in each operand */
    char *buffers[ES_SIDES + 1];
    const char *held[2]; /* the block that each input's buffer has, and its sizes */
    ptrdiff_t held_sizes[2][ES_ROLES];
    ptrdiff_t numbers[ES_NUMBERS];
    ptrdiff_t blocks[ES_MAX_LOOPS], indices[ES_MAX_LOOPS];
} es_walk;

/* Moves on to the next block along the loops that are summed, or along the others. After the
 * last, it comes back to the first and returns false. */
static int es_advance(es_walk *walk, int summed)
{
    const es_step *step = walk->step;
    for (int i = 0; i < step->nest.count; i++) {
        const es_loop *loop = &step->nest.loops[i];
        if (walk->blocks[i] == loop->extent || (loop->strides[ES_OUT] == 0) != summed)
            continue;
        const int goes_on = walk->blocks[i] < loop->extent - walk->indices[i];
        const ptrdiff_t move = goes_on ? walk->blocks[i] : -walk->indices[i];
        walk->indices[i] += move;
        for (int side = 0; side < ES_SIDES; side++)
            walk->places[side] += move * loop->strides[side] * es_size_of(step->dtypes[side]);
        if (goes_on)
            return 1;
    }
    return 0;
}

static ptrdiff_t es_block_extent(const es_walk *walk, int loop)
{
    const ptrdiff_t left = walk->step->nest.loops[loop].extent - walk->indices[loop];
    return left < walk->blocks[loop] ? left : walk->blocks[loop];
}

static void es_measure_block(es_walk *walk)
{
    for (int role = 0; role < ES_ROLES; role++) {
        const es_group group = walk->step->groups[role];
        walk->numbers[role] = 1;
        for (int i = group.first; i < group.first + group.count; i++)
            walk->numbers[role] *= es_block_extent(walk, i);
    }
}

/* The role that is fastest in a side's buffer: the kernel's choice, or else the operand's. */
static int es_inner_role(const es_step *step, int side)
{
    int inner = 0;
    size_t least = SIZE_MAX;
    for (int role = 0; role < ES_ROLES; role++) {
        if (!(step->roles[side] >> role & 1))
            continue;
        if (es_forms[step->form].unit[side] >> role & 1)
            return role;
        const size_t slowness = es_slowness(step->numbers[ES_STRIDE(side, role)]);
        if (slowness < least) {
            least = slowness;
            inner = role;
        }
    }
    return inner;
}

/* Lays the current block of a side out in its buffer, and returns its elements. `nest` is set
 * for a copy into the buffer, or for one `outwards`. */
static ptrdiff_t es_lay_out(es_walk *walk, int side, int outwards, es_nest *nest)
{
    const es_step *step = walk->step;
    const int inner = es_inner_role(step, side);
    ptrdiff_t elements = 1;
    nest->count = 0;
    for (int turn = 0; turn < ES_ROLES; turn++) {
        const int role = (inner + turn) % ES_ROLES;
        if (!(step->roles[side] >> role & 1))
            continue;
        walk->numbers[ES_STRIDE(side, role)] = elements;
        const es_group group = step->groups[role];
        for (int i = group.first; i < group.first + group.count; i++) {
            const ptrdiff_t extent = es_block_extent(walk, i);
            const ptrdiff_t stride = step->nest.loops[i].strides[side];
            nest->loops[nest->count++] = outwards ? es_make_loop(extent, elements, 0, stride)
                                                  : es_make_loop(extent, stride, 0, elements);
            elements *= extent;
        }
    }
    return elements;
}

/* Copies the current block of a side into its buffer or out of it, and converts it. */
static void es_transfer(es_walk *walk, int side, int outwards)
{
    const es_step *step = walk->step;
    es_nest nest;
    const ptrdiff_t elements = es_lay_out(walk, side, outwards, &nest);
    es_simplify(&nest);
    const int move = es_prepare_move(&nest, step->dtypes[side]);
    const int conversion = step->conversions[side];
    char *const from = outwards ? walk->buffers[side] : walk->places[side];
    char *const to = outwards ? walk->places[side] : walk->buffers[side];
    char *const spare = walk->buffers[ES_SPARE];
    const uint8_t stored = es_size_of(step->dtypes[side]);
    const uint8_t moving[ES_SIDES] = {stored, 0, stored};
    const uint8_t converting[ES_SIDES] = {outwards ? step->sizes[side] : stored, 0,
                                          outwards ? stored : step->sizes[side]};
    const ptrdiff_t all[ES_NUMBERS] = {1, elements}; /* the sizes m and n */
    const ptrdiff_t run = nest.loops[0].extent;
    if (!conversion) {
        es_sweep(move, &nest, from, to, moving);
    } else if (es_kernels[move].form == ES_FORM_COPY && (run >= 16 || run == elements)) {
        es_sweep(conversion, &nest, from, to, converting);
    } else if (outwards) {
        es_invoke(conversion, from, from, spare, all, converting);
        es_sweep(move, &nest, spare, to, moving);
    } else {
        es_sweep(move, &nest, from, spare, moving);
        es_invoke(conversion, spare, spare, to, all, converting);
    }
}

/* The current block of an input, as the kernel takes it. One that repeats is packed once. */
static const char *es_fetch(es_walk *walk, int side)
{
    if (!(walk->step->staged >> side & 1))
        return walk->places[side];
    int same = walk->held[side] == walk->places[side];
    for (int role = 0; role < ES_ROLES; role++) {
        if (walk->step->roles[side] >> role & 1) {
            same = same && walk->held_sizes[side][role] == walk->numbers[role];
            walk->held_sizes[side][role] = walk->numbers[role];
        }
    }
    if (!same)
        es_transfer(walk, side, 0);
    walk->held[side] = walk->places[side];
    return walk->buffers[side];
}

/* Where the kernel is to write the current block of the output. */
static char *es_open_output(es_walk *walk)
{
    const es_step *step = walk->step;
    char *out = walk->places[ES_OUT];
    if (step->staged >> ES_OUT & 1) {
        es_nest unused;
        out = walk->buffers[ES_OUT];
        if (step->accumulate) /* only ever in the working type */
            es_transfer(walk, ES_OUT, 0);
        else
            es_lay_out(walk, ES_OUT, 1, &unused);
    }
    if (!step->accumulate && !step->kernels.overwrite) {
        /* The output of such a kernel is a single run. */
        const ptrdiff_t bytes =
            walk->numbers[ES_ROLE_M] * walk->numbers[ES_ROLE_N] * step->sizes[ES_OUT];
        for (ptrdiff_t i = 0; i < bytes; i++)
            out[i] = 0;
    }
    return out;
}

/* `limits` has the most that a block may span in each role. The kernel is given `numbers`. */
static void es_walk_blocks(es_walk *walk, const ptrdiff_t *limits, const ptrdiff_t *numbers)
{
    const es_step *step = walk->step;
    for (int i = 0; i < step->nest.count; i++) {
        walk->blocks[i] = 1;
        walk->indices[i] = 0;
    }
    for (int role = 0; role < ES_ROLES; role++) {
        const es_group group = step->groups[role];
        ptrdiff_t left = limits[role];
        for (int i = group.first; i < group.first + group.count; i++) {
            const ptrdiff_t extent = step->nest.loops[i].extent;
            walk->blocks[i] = left < extent ? left : extent;
            left = i + 1 < group.first + group.count ? left / walk->blocks[i] : 1;
        }
    }
    for (int i = 0; i < ES_NUMBERS; i++)
        walk->numbers[i] = step->numbers[i];
    do {
        if (step->staged)
            es_measure_block(walk);
        char *const out = es_open_output(walk);
        int kernel = step->accumulate ? step->kernels.accumulate : es_kernel_of(step);
        do {
            if (step->staged)
                es_measure_block(walk);
            const char *const a = es_fetch(walk, ES_A);
            const char *const b = es_fetch(walk, ES_B);
            es_invoke(kernel, a, b, out, numbers, step->sizes);
            kernel = step->kernels.accumulate;
        } while (es_advance(walk, 1));
        if (step->staged >> ES_OUT & 1)
            es_transfer(walk, ES_OUT, 1);
    } while (es_advance(walk, 0));
}

/* The bytes of each buffer for blocks of these limits, and their sum. */
static uint64_t es_size_buffers(const es_step *step, const ptrdiff_t *limits, uint64_t *bytes)
{
    uint64_t total = 0;
    bytes[ES_SPARE] = 0;
    for (int side = 0; side < ES_SIDES; side++) {
        double elements = step->staged >> side & 1;
        for (int role = 0; role < ES_ROLES; role++)
            if (step->roles[side] >> role & 1)
                elements *= (double)limits[role];
        total += bytes[side] = es_room_for(elements, step->sizes[side]);
        const uint64_t as_stored = es_room_for(elements, es_size_of(step->dtypes[side]));
        if (step->conversions[side] && as_stored > bytes[ES_SPARE])
            bytes[ES_SPARE] = as_stored;
    }
    return total + bytes[ES_SPARE];
}

/* Finds the largest blocks whose buffers fit in `budget`, and returns what they take. Blocks are
 * square, but much longer in a role along which the kernel streams. */
static uint64_t es_fit_blocks(const es_step *step, uint64_t budget, ptrdiff_t *limits,
                              uint64_t *bytes)
{
    const unsigned streams = es_forms[step->form].unit[ES_A] | es_forms[step->form].unit[ES_B];
    unsigned bounded = 0;
    for (int side = 0; side < ES_SIDES; side++)
        bounded |= step->staged >> side & 1 ? step->roles[side] : 0u;
    for (int role = 0; role < ES_ROLES; role++)
        limits[role] = step->numbers[role];
    for (;;) {
        const uint64_t total = es_size_buffers(step, limits, bytes);
        if (total <= budget)
            return total;
        int longest = 0;
        double most = 0;
        for (int role = 0; role < ES_ROLES; role++) {
            const double length = (double)(limits[role] - 1) * (streams >> role & 1 ? 1 : 16);
            if ((bounded >> role & 1) && length > most) {
                most = length;
                longest = role;
            }
        }
        limits[longest] = es_halved(limits[longest]);
    }
}

ES_OWN_FRAME static void es_walk_staged(es_walk *walk)
{
    const es_step *step = walk->step;
    ES_ON_A_LINE char stack[ES_STAGE_BYTES];
    ptrdiff_t limits[ES_ROLES];
    uint64_t bytes[ES_SIDES + 1];
    void *heap = NULL;
    if (step->form != ES_FORM_MATMUL) {
        es_fit_blocks(step, ES_STREAM_BYTES, limits, bytes);
    } else {
        const uint64_t total = es_fit_blocks(step, ES_MATMUL_HEAP_BYTES, limits, bytes);
        if (total > sizeof stack && !(heap = es_borrow((size_t)total + ES_LINE_BYTES)))
            es_fit_blocks(step, sizeof stack, limits, bytes);
    }
    char *next = heap ? es_aligned(heap) : stack;
    for (int i = 0; i <= ES_SPARE; i++) {
        walk->buffers[i] = next;
        next += bytes[i];
    }
    walk->held[ES_A] = walk->held[ES_B] = NULL;
    es_walk_blocks(walk, limits, walk->numbers);
    es_give_back(heap);
}

/* A contraction's kernel takes whole groups of loops, and packs them itself. */
ES_OWN_FRAME static void es_walk_groups(es_walk *walk)
{
    const es_step *step = walk->step;
    ptrdiff_t numbers[ES_NUMBERS * ES_GROUP_LOOPS];
    for (int role = 0; role < ES_ROLES; role++) {
        const es_group group = step->groups[role];
        for (int i = 0; i < ES_GROUP_LOOPS; i++) {
            const es_loop loop =
                i < group.count ? step->nest.loops[group.first + i] : es_make_loop(1, 0, 0, 0);
            numbers[role * ES_GROUP_LOOPS + i] = loop.extent;
            for (int side = 0; side < ES_SIDES; side++)
                numbers[ES_STRIDE(side, role) * ES_GROUP_LOOPS + i] = loop.strides[side];
        }
    }
    es_walk_blocks(walk, step->numbers, numbers);
}

/* The outer loop of a step that is only a batch of calls along it; or else null. */
static const es_loop *es_lone_batch(const es_step *step)
{
    if (step->staged || step->accumulate || !step->kernels.overwrite ||
        step->grouped + 1 != step->nest.count || es_forms[step->form].by_rows)
        return NULL;
    const es_loop *loop = &step->nest.loops[step->grouped];
    return loop->strides[ES_OUT] ? loop : NULL;
}

void es_run_step(const es_step *step, const void *a, const void *b, void *out)
{
    if (es_is_move(step)) {
        es_sweep(es_kernel_of(step), &step->nest, (const char *)a, (char *)out, step->sizes);
        return;
    }
    es_walk walk;
    walk.step = step;
    /* Nothing is written through the first two. */
    walk.places[ES_A] = (char *)(step->swapped ? b : a);
    walk.places[ES_B] = (char *)(step->swapped || step->input_count == 1 ? a : b);
    walk.places[ES_OUT] = (char *)out;
    if (step->interleaved &&
        es_run_interleaved(step, walk.places[ES_A], walk.places[ES_B], (char *)out))
        return;
    const es_loop *batch = es_lone_batch(step);
    if (step->form == ES_FORM_CONTRACTION)
        es_walk_groups(&walk);
    else if (batch)
        es_repeat(step->kernels.overwrite, batch, walk.places[ES_A], walk.places[ES_B], (char *)out,
                  step->numbers, step->sizes);
    else if (step->staged)
        es_walk_staged(&walk);
    else
        es_walk_blocks(&walk, step->numbers, walk.numbers);
}
