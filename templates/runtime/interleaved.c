/* A batch of products whose items are interleaved: the batch is some operand's fastest axis. One
 * item would use one element of each cache line, so several are transposed apart together. */
#include RUNTIME_HEADER

enum { ES_INTERLEAVED_HEAP_BYTES = 16 << 20, ES_INTERLEAVED_ITEMS = 16 };

/* Gives one side of `apart`, a copy of the step's nest, dense strides in the operand's own order,
 * but with the loop `batch` the slowest. Returns the elements of one item. */
static ptrdiff_t es_separate(const es_nest *nest, int batch, int side, es_nest *apart)
{
    uint64_t placed = (uint64_t)1 << batch;
    ptrdiff_t elements = 1;
    for (;;) {
        int next = -1;
        for (int i = 0; i < nest->count; i++) {
            const ptrdiff_t stride = nest->loops[i].strides[side];
            if (stride && !(placed >> i & 1) &&
                (next < 0 || es_slowness(stride) < es_slowness(nest->loops[next].strides[side])))
                next = i;
        }
        if (next < 0)
            return apart->loops[batch].strides[side] = elements;
        placed |= (uint64_t)1 << next;
        apart->loops[next].strides[side] = elements;
        elements *= nest->loops[next].extent;
    }
}

/* The bytes of one item on a side that is interleaved; or else 0. */
static double es_item_bytes(const es_step *step, int side)
{
    const es_loop *loops = step->nest.loops;
    double bytes = loops[step->interleaved].strides[side] == 1 ? es_size_of(step->dtypes[side]) : 0;
    for (int i = 0; i < step->nest.count; i++)
        if (i != step->interleaved && loops[i].strides[side])
            bytes *= (double)loops[i].extent;
    return bytes;
}

/* Copies some items of one side from the operand into their buffer, or `outwards`. */
ES_OWN_FRAME static void es_move_items(const es_step *step, int side, ptrdiff_t items, int outwards,
                                       const char *from, char *to)
{
    es_nest nest = step->nest;
    es_separate(&step->nest, step->interleaved, side, &nest);
    nest.loops[step->interleaved].extent = items;
    for (int i = 0; i < nest.count; i++) {
        const ptrdiff_t strides[2] = {step->nest.loops[i].strides[side],
                                      nest.loops[i].strides[side]};
        nest.loops[i] = es_make_loop(strides[0] ? nest.loops[i].extent : 1, strides[outwards], 0,
                                     strides[!outwards]);
    }
    es_simplify(&nest);
    const uint8_t size = es_size_of(step->dtypes[side]);
    const uint8_t sizes[ES_SIDES] = {size, 0, size};
    es_sweep(es_prepare_move(&nest, step->dtypes[side]), &nest, from, to, sizes);
}

/* Runs some items, of which the sides that have a buffer go by way of it. */
static void es_run_items(const es_step *step, ptrdiff_t items, char *const *places,
                         char *const *buffers)
{
    es_step inner = *step;
    char *operands[ES_SIDES];
    for (int side = 0; side < ES_SIDES; side++) {
        operands[side] = buffers[side] ? buffers[side] : places[side];
        if (!buffers[side])
            continue;
        es_separate(&step->nest, step->interleaved, side, &inner.nest);
        if (side != ES_OUT || step->accumulate)
            es_move_items(step, side, items, 0, places[side], buffers[side]);
    }
    inner.nest.loops[step->interleaved].extent = items;
    es_prepare_step(&inner);
    inner.interleaved = 0;
    es_run_step(&inner, operands[ES_A], operands[ES_B], operands[ES_OUT]);
    if (buffers[ES_OUT])
        es_move_items(step, ES_OUT, items, 1, buffers[ES_OUT], places[ES_OUT]);
}

ES_OWN_FRAME int es_run_interleaved(const es_step *step, const char *a, const char *b, char *out)
{
    const es_loop *batch = &step->nest.loops[step->interleaved];
    double bytes[ES_SIDES];
    for (int side = 0; side < ES_SIDES; side++)
        bytes[side] = es_item_bytes(step, side);
    const double item = bytes[ES_A] + bytes[ES_B] + bytes[ES_OUT];
    ptrdiff_t block = ES_INTERLEAVED_ITEMS;
    while (block > 1 && (double)block * item > (double)ES_INTERLEAVED_HEAP_BYTES)
        block /= 2;
    if (block == 1)
        return 0;
    void *heap = es_borrow((size_t)((double)block * item) + (size_t)(ES_SIDES + 1) * ES_LINE_BYTES);
    if (!heap)
        return 0;
    char *buffers[ES_SIDES];
    char *next = es_aligned(heap);
    for (int side = 0; side < ES_SIDES; side++) {
        buffers[side] = bytes[side] > 0 ? next : NULL;
        next += es_room_for(bytes[side], (size_t)block);
    }
    for (ptrdiff_t first = 0; first < batch->extent; first += block) {
        /* Nothing is written through the first two. */
        char *places[ES_SIDES] = {(char *)a, (char *)b, out};
        for (int side = 0; side < ES_SIDES; side++)
            places[side] += first * batch->strides[side] * es_size_of(step->dtypes[side]);
        const ptrdiff_t left = batch->extent - first;
        es_run_items(step, left < block ? left : block, places, buffers);
    }
    es_give_back(heap);
    return 1;
}
