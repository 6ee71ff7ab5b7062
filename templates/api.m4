# The prototypes of the run-time API, for the header of a library with [dispatch].

# DECLARE_CHECKS: those of templates/check.
m4_define(«DECLARE_CHECKS», «TEXT(«

/* Whether `expr` takes these `count` inputs, and the type that it then gives.
 * expr     A pattern such as "mk,kn->mn" or "...ii", or "matmul", or the name of an op.
 * inputs   An extent may be ES_UNKNOWN or a symbol. What cannot be proved of such extents comes
 *          back in the report's constraints.
 * result   Written only on ES_OK, and only up to its rank. It may be null, or one of the inputs.
 * why      May be null. */
es_status PUBLIC(check)(const char *expr, const es_type *inputs, size_t count,
    es_type *result, es_report *why);

/* The classes of a pattern, as a set of ES_CLASS_* bits: 0 if it has none or is malformed. */
unsigned PUBLIC(classify)(const char *pattern);

/* The same for the index maps of a nest of `loops` loops: the inputs' maps, then the result's,
 * `count` in all. */
unsigned PUBLIC(classify_maps)(const es_map *maps, size_t count, int loops);
»)»)

# DECLARE_API(stack bytes, heap): those, and the ones of templates/runtime.
DEFINE(«DECLARE_API», 2, «DECLARE_CHECKS TEXT(«

/* The most stack that a call of a function below takes, when the library is compiled with -O2. */
#define PUBLIC_MACRO(EVAL_STACK_BYTES) $1

/* Computes `expr` of `count` inputs into `out`, whose type must be the one that the check gives.
 * Layout    Any strides, negative too, and for an input zero. Elements must be aligned.
 * Errors    Those of the check; an `out` of another dtype or shape; an `out` that shares a byte
 *           with an input or itself; null data in a tensor that has elements. Nothing is then
 *           written. A lack of heap is never an error. `why` may be null.
WHEN($2, «
 * Memory    A large call borrows scratch from malloc, even if no kernel above does.
», «
 * Memory    Never uses the heap.
»)
 * Threads   Re-entrant, with no set-up. */
es_status PUBLIC(eval)(const char *expr, const es_tensor *inputs, size_t count,
    const es_tensor *out, es_report *why);

/* The same in two parts. The first checks types and strides and chooses the kernels. It ignores
 * the tensors' data, and keeps no pointer that it is given. */
es_status PUBLIC(plan)(const char *expr, const es_tensor *inputs, size_t count,
    const es_tensor *out, es_plan *plan, es_report *why);

/* The second takes the data of each input and of the output, and checks only those addresses. */
ES_DIRECT es_status PUBLIC(run)(const es_plan *plan, const void *const *inputs, void *out,
    es_report *why);

/* The name of the kernel for each step of a plan, counted from 0; null after the last. */
const char *PUBLIC(plan_kernel)(const es_plan *plan, size_t step);
»)»)
