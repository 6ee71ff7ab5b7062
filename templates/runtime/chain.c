/* Runs a chain of steps, with its intermediate results in an arena. If they do not fit, it cuts
 * some loops into slices and runs once for each. */
#include RUNTIME_HEADER

/* The arena takes at most this much heap, or twice the largest operand if that is more. */
#define ES_ARENA_HEAP_BYTES ((uint64_t)256 << 20)

static uint64_t es_loops_of(const es_operand *operand)
{
    uint64_t loops = 0;
    for (int axis = 0; axis < operand->rank; axis++)
        loops |= (uint64_t)(operand->shape[axis] != 1) << operand->loops[axis];
    return loops;
}

void es_prepare_chain(const es_problem *problem, es_recipe *recipe)
{
    es_chain *chain = &recipe->work.chain;
    chain->input_count = problem->input_count;
    chain->loop_count = problem->loop_count;
    chain->casts[0] = problem->arithmetic.casts[0];
    chain->casts[1] = problem->arithmetic.casts[1];
    chain->result = es_loops_of(&recipe->out);
    for (int input = 0; input < chain->input_count; input++)
        chain->inputs[input] = es_loops_of(&recipe->inputs[input]);

    /* A loop that is fast in some operand is fast in the intermediate results. */
    size_t slowness[ES_MAX_LOOPS];
    for (int loop = 0; loop < ES_MAX_LOOPS; loop++)
        slowness[loop] = SIZE_MAX;
    for (int input = -1; input < chain->input_count; input++) {
        const es_operand *operand = input < 0 ? &recipe->out : &recipe->inputs[input];
        for (int axis = 0; axis < operand->rank; axis++)
            if (es_slowness(operand->strides[axis]) < slowness[operand->loops[axis]])
                slowness[operand->loops[axis]] = es_slowness(operand->strides[axis]);
    }
    for (int loop = 0; loop < chain->loop_count; loop++) {
        int place = loop;
        for (; place > 0 && slowness[chain->layout[place - 1]] >= slowness[loop]; place--)
            chain->layout[place] = chain->layout[place - 1];
        chain->layout[place] = (uint8_t)loop;
        recipe->numbers[loop] = (ptrdiff_t)problem->extents[loop];
    }
    es_find_order(chain, recipe->numbers, 0, &chain->order);
}

static void es_add_arena_strides(es_nest *nest, int side, const es_chain *chain, uint64_t loops)
{
    size_t stride = 1; /* wraps for a result that is too large, which is never made */
    for (int place = 0; place < chain->loop_count; place++) {
        es_loop *loop = &nest->loops[chain->layout[place]];
        if (loops >> chain->layout[place] & 1) {
            loop->strides[side] = (ptrdiff_t)stride;
            stride *= (size_t)loop->extent;
        }
    }
}

/* Starts a step over some loops, all of whose operands lie in the arena. */
static void es_start_link(const es_chain *chain, uint64_t loops, const ptrdiff_t *extents,
                          es_step *step)
{
    const uint8_t work = es_working(chain->casts[0]);
    step->input_count = 1;
    step->operation = ES_OP_MUL;
    step->accumulate = 0;
    step->casts[ES_A] = step->casts[ES_B] = work;
    step->dtypes[ES_A] = step->dtypes[ES_B] = step->dtypes[ES_OUT] = work;
    step->nest.count = chain->loop_count;
    for (int loop = 0; loop < chain->loop_count; loop++)
        step->nest.loops[loop] = es_make_loop(loops >> loop & 1 ? extents[loop] : 1, 0, 0, 0);
}

static void es_aim_at_output(const es_recipe *recipe, es_step *step)
{
    step->dtypes[ES_OUT] = (uint8_t)recipe->out.dtype;
    es_add_strides(&step->nest, ES_OUT, &recipe->out);
}

void es_prepare_link(const es_recipe *recipe, const es_order *order, int link,
                     const ptrdiff_t *extents, int to_arena, int accumulate, es_step *step)
{
    const es_chain *chain = &recipe->work.chain;
    const uint8_t *names = order->links[link].operands;
    const int count = names[1] == ES_NO_OPERAND ? 1 : 2;
    uint64_t loops[2] = {0, 0};
    for (int side = 0; side < count; side++)
        loops[side] = names[side] < ES_FIRST_LINK ? chain->inputs[names[side]]
                                                  : order->links[names[side] - ES_FIRST_LINK].loops;
    es_start_link(chain, loops[0] | loops[1], extents, step);
    step->input_count = count;
    step->accumulate = accumulate;
    for (int side = 0; side < count; side++) {
        if (names[side] >= ES_FIRST_LINK) {
            es_add_arena_strides(&step->nest, side, chain, loops[side]);
            continue;
        }
        step->dtypes[side] = (uint8_t)recipe->inputs[names[side]].dtype;
        step->casts[side] = chain->casts[names[side] > 0];
        es_add_strides(&step->nest, side, &recipe->inputs[names[side]]);
    }
    if (to_arena || link + 1 < order->count)
        es_add_arena_strides(&step->nest, ES_OUT, chain, order->links[link].loops);
    else
        es_aim_at_output(recipe, step);
    es_prepare_step(step);
}

typedef struct {
    const es_recipe *recipe;
    const es_order *order;
    char *arena;
    int splits_sums; /* then the sums gather at the start of the arena */
    ptrdiff_t blocks[ES_MAX_LOOPS];
    ptrdiff_t indices[ES_MAX_LOOPS], extents[ES_MAX_LOOPS]; /* of the current slice */
} es_slices;

/* Cuts loops until the arena fits in `budget`. The order is found afresh each time, and so tends
 * to carry the short loops through every result. A cut in a sum repeats the most work. */
static void es_cut_slices(es_slices *slices, uint64_t budget, es_order *order)
{
    const es_chain *chain = &slices->recipe->work.chain;
    const size_t size = es_size_of(es_working(chain->casts[0]));
    while (slices->order->bytes > budget) {
        uint64_t largest = chain->result;
        double most = slices->splits_sums ? es_volume(largest, slices->blocks) : 0;
        for (int link = 0; link + 1 < slices->order->count; link++) {
            const double volume = es_volume(slices->order->links[link].loops, slices->blocks);
            if (volume > most) {
                most = volume;
                largest = slices->order->links[link].loops;
            }
        }
        int cut = 0;
        most = 0;
        for (int loop = 0; loop < chain->loop_count; loop++) {
            const double length =
                (double)(slices->blocks[loop] - 1) * (chain->result >> loop & 1 ? 1024 : 1);
            if ((largest >> loop & 1) && length > most) {
                most = length;
                cut = loop;
            }
        }
        slices->blocks[cut] = es_halved(slices->blocks[cut]);
        slices->splits_sums |= !(chain->result >> cut & 1);
        const double sums = slices->splits_sums ? es_volume(chain->result, slices->blocks) : 0;
        es_find_order(chain, slices->blocks, es_room_for(sums, size), order);
        slices->order = order;
    }
}

/* Moves on to the next slice along some loops. After the last, it comes back and returns false. */
static int es_next_slice(es_slices *slices, uint64_t loops)
{
    const es_recipe *recipe = slices->recipe;
    for (int loop = 0; loop < recipe->work.chain.loop_count; loop++) {
        if (!(loops >> loop & 1))
            continue;
        const ptrdiff_t block = slices->blocks[loop];
        const ptrdiff_t left = recipe->numbers[loop] - slices->indices[loop] - block;
        slices->indices[loop] = left > 0 ? slices->indices[loop] + block : 0;
        slices->extents[loop] = left > 0 && left < block ? left : block;
        if (left > 0)
            return 1;
    }
    return 0;
}

/* The bytes from the start of an operand to that of its current slice. */
static ptrdiff_t es_slice_offset(const es_slices *slices, const es_operand *operand)
{
    ptrdiff_t offset = 0;
    for (int axis = 0; axis < operand->rank; axis++)
        offset += slices->indices[operand->loops[axis]] * operand->strides[axis];
    return offset * es_size_of(operand->dtype);
}

static const char *es_find_operand(const es_slices *slices, const void *const *inputs, int name)
{
    if (name == ES_NO_OPERAND)
        return NULL;
    if (name >= ES_FIRST_LINK)
        return slices->arena + slices->order->links[name - ES_FIRST_LINK].offset;
    return (const char *)inputs[name] + es_slice_offset(slices, &slices->recipe->inputs[name]);
}

/* Computes one slice of the output. */
static void es_run_slice(es_slices *slices, const void *const *inputs, char *out)
{
    const es_recipe *recipe = slices->recipe;
    const es_chain *chain = &recipe->work.chain;
    const es_order *order = slices->order;
    es_step step;
    int again = 0;
    do {
        for (int i = 0; i < order->count; i++) {
            const es_link *link = &order->links[i];
            const int last = i + 1 == order->count;
            es_prepare_link(recipe, order, i, slices->extents, slices->splits_sums, last && again,
                            &step);
            es_run_step(&step, es_find_operand(slices, inputs, link->operands[0]),
                        es_find_operand(slices, inputs, link->operands[1]),
                        last && !slices->splits_sums ? out : slices->arena + link->offset);
        }
        again = 1;
    } while (es_next_slice(slices, ~chain->result));
    if (slices->splits_sums) {
        es_start_link(chain, chain->result, slices->extents, &step);
        es_add_arena_strides(&step.nest, ES_A, chain, chain->result);
        es_aim_at_output(recipe, &step);
        es_prepare_step(&step);
        es_run_step(&step, slices->arena, NULL, out);
    }
}

static uint64_t es_arena_budget(const es_recipe *recipe)
{
    uint64_t largest = (uint64_t)recipe->out.bytes;
    for (int input = 0; input < recipe->input_count; input++)
        if ((uint64_t)recipe->inputs[input].bytes > largest)
            largest = (uint64_t)recipe->inputs[input].bytes;
    largest = largest < PTRDIFF_MAX / 4 ? largest : PTRDIFF_MAX / 4;
    return 2 * largest > ES_ARENA_HEAP_BYTES ? 2 * largest : ES_ARENA_HEAP_BYTES;
}

ES_OWN_FRAME void es_run_chain(const es_recipe *recipe, const void *const *inputs, void *out)
{
    const es_chain *chain = &recipe->work.chain;
    ES_ON_A_LINE char stack[ES_CHAIN_BYTES];
    es_order order;
    es_slices slices = {recipe, &chain->order, NULL, 0, {0}, {0}, {0}};
    for (int loop = 0; loop < chain->loop_count; loop++)
        slices.blocks[loop] = recipe->numbers[loop];
    void *heap = NULL;
    for (uint64_t budget = es_arena_budget(recipe); !heap; budget = slices.order->bytes / 8) {
        es_cut_slices(&slices, budget > sizeof stack ? budget : sizeof stack, &order);
        if (slices.order->bytes <= sizeof stack)
            break;
        heap = es_borrow((size_t)slices.order->bytes + ES_LINE_BYTES);
    }
    slices.arena = heap ? es_aligned(heap) : stack;
    for (int loop = 0; loop < ES_MAX_LOOPS; loop++) /* all, or a compiler would call memmove */
        slices.extents[loop] = slices.blocks[loop];
    do
        es_run_slice(&slices, inputs, (char *)out + es_slice_offset(&slices, &recipe->out));
    while (es_next_slice(&slices, chain->result));
    es_give_back(heap);
}
