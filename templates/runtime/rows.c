/* From a problem to the row of the table that computes it.
 * gen/einsmith/api/catalogue.py makes the same keys. */
#include RUNTIME_HEADER

/* The child of `parent` with this key, or null. */
static const es_row_node *es_find_child(const es_row_node *parent, const int64_t *key, int width)
{
    uint32_t low = parent->first;
    uint32_t high = low + parent->count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        const int64_t *other = &es_row_keys[es_row_nodes[middle].key];
        int i = 0;
        while (i < width && key[i] == other[i])
            i++;
        if (i == width)
            return &es_row_nodes[middle];
        if (key[i] < other[i])
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

static inline int64_t es_operand_key(es_dtype dtype, int rank, const uint8_t *loops)
{
    int64_t key = 16 + dtype;
    for (int axis = 0; axis < rank; axis++)
        key = key * 64 + loops[axis];
    return key;
}

int es_find_row(const es_problem *problem, const es_operand *inputs)
{
    if (!es_row_nodes[0].count)
        return 0;
    const int count = problem->input_count;
    const es_arithmetic *how = &problem->arithmetic;
    int64_t key[ES_MAX_LOOPS];
    key[0] = count << 24 | how->operation << 12 | how->casts[0] << 8 | how->casts[1] << 4 |
             how->accumulator;
    key[1] = es_operand_key(how->result, problem->result.rank, problem->result_axes);
    for (int input = 0; input < count; input++) {
        if (!inputs[input].dense || problem->stretched[input])
            return 0;
        key[2 + input] =
            es_operand_key(inputs[input].dtype, inputs[input].rank, problem->axes[input]);
    }
    const es_row_node *pattern = es_find_child(es_row_nodes, key, count + 2);
    for (uint32_t i = 0; pattern && i < pattern->count; i++) {
        const es_row_node *group = &es_row_nodes[pattern->first + i];
        const int64_t *follows = &es_row_keys[group->key];
        for (int loop = 0; loop < problem->loop_count; loop++)
            key[loop] =
                problem->extents[loop] - (follows[loop] < 0 ? 0 : problem->extents[follows[loop]]);
        const es_row_node *row = es_find_child(group, key, problem->loop_count);
        if (row)
            return (int)row->first;
    }
    return 0;
}
