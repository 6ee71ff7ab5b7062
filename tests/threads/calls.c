/* Calls each kernel of rows.toml with several contexts. It prints the fewest loops that any pool
 * was given, with an arena and without, and whether the plain call entered OpenMP. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../examples/pool/pool.h"
#include "t.h"

enum { COUNT = 1 << 18 };

static float a[COUNT], b[COUNT], out[COUNT], expected[COUNT];
static int32_t ids[1024];
static unsigned char arena[1 << 20];
static int loops, regions;

#ifdef WRAPS_GOMP
void __real_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);
void __wrap_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    __atomic_add_fetch(&regions, 1, __ATOMIC_RELAXED);
    __real_GOMP_parallel(body, data, threads, flags);
}
#endif

static void require(int holds, const char *row, const char *claim)
{
    if (!holds) {
        printf("%s: it is false that %s\n", row, claim);
        exit(1);
    }
}

/* The example's pool, or with none the tasks in reverse. */
static void counting_for(void *pool, size_t count, void (*task)(void *, size_t), void *data)
{
    static int is_busy;
    require(!is_busy, "a task", "it leaves the pool alone");
    is_busy = 1;
    loops++;
    if (pool)
        pool_for(pool, count, task, data);
    while (!pool && count > 0)
        task(data, --count);
    is_busy = 0;
}

static const es_context plain; /* stands for the form that takes no context */

#define CALL(name, ...)                                                                            \
    (c == &plain ? t_##name(__VA_ARGS__) : t_##name##_with_context(c, __VA_ARGS__))
#define ROWS(X)                                                                                    \
    X(product, CALL(product, a, b, out, 70, 41, 101))                                              \
    X(permuted, CALL(permuted, a, b, out, 19, 33, 11, 43))                                         \
    X(batch, CALL(batch, a, b, out, 2, 65, 63, 67))                                                \
    X(batch_of_one, CALL(batch, a, b, out, 1, 65, 63, 67))                                         \
    X(matvec, CALL(matvec, a, b, out, 1500, 91))                                                   \
    X(member, CALL(matvec, a, b, out, 2100, 64))                                                   \
    X(softmax, CALL(softmax, a, out, 700, 190))                                                    \
    X(turn, status = CALL(turn, a, out, 400))                                                      \
    X(gather, status = CALL(gather, a, ids, out, 600))                                             \
    X(sparse, CALL(sparse, a, out, 3001))                                                          \
    X(quantised, CALL(quantised, (int8_t *)a, (int8_t *)b, (int8_t *)out, 300))                    \
    X(chain, CALL(chain, a, b, out, 300, 20, 50))                                                  \
    X(small, CALL(product, a, b, out, 5, 4, 3))                                                    \
    X(tiny, CALL(tiny, a, b, out))

#define FUNCTION(name, call)                                                                       \
    static es_status name(const es_context *c)                                                     \
    {                                                                                              \
        es_status status = ES_OK;                                                                  \
        call;                                                                                      \
        return status;                                                                             \
    }
ROWS(FUNCTION)

typedef es_status row(const es_context *);

static es_status run(row *call, const es_context *context)
{
    memcpy(out, b, sizeof out);
    loops = regions = 0;
    return call(context);
}

static int is_as_expected(void)
{
    return memcmp((const char *)out, (const char *)expected, sizeof out) == 0;
}

/* Any pool must give the status and the bits of `first`, if it comes with the same arena. */
static int fewest_loops(const char *name, row *call, const es_context *first, thread_pool *pool)
{
    const es_status status = run(call, first);
    memcpy(expected, out, sizeof out);
    const es_context contexts[] = {
        {first->arena, first->arena_bytes, NULL, pool, 3},
        {first->arena, first->arena_bytes, counting_for, pool, 3},
        {first->arena, first->arena_bytes, counting_for, pool, 0},
        {first->arena, first->arena_bytes, counting_for, NULL, 1},
        {first->arena, first->arena_bytes, counting_for, NULL, SIZE_MAX},
    };
    int fewest = 1000;
    for (size_t i = 0; i < sizeof contexts / sizeof *contexts; i++) {
        require(run(call, &contexts[i]) == status, name, "the status is the same");
        require(is_as_expected(), name, "the bits are the same");
        if (contexts[i].parallel_for) {
            require(regions == 0, name, "a pool keeps it out of OpenMP");
            fewest = loops < fewest ? loops : fewest;
        }
    }
    return fewest;
}

static void try_row(const char *name, row *call, thread_pool *pool)
{
    const es_context lent = {arena, sizeof arena, NULL, NULL, 0};
    require(run(call, &lent) == ES_OK, name, "it succeeds");
    const int with_arena = fewest_loops(name, call, &lent, pool);
    const int without = fewest_loops(name, call, &plain, pool);
    run(call, NULL);
    require(is_as_expected(), name, "a null context gives the same bits");
    run(call, &plain);
    printf("%s %d %d %d\n", name, with_arena, without, regions > 0);
}

int main(void)
{
    thread_pool *pool = pool_new(3);
    require(pool != NULL, "the pool", "it starts");
    uint32_t seed = 1;
    for (int i = 0; i < 2 * COUNT; i++) {
        seed = seed * 1664525u + 1013904223u;
        (i % 2 ? a : b)[i / 2] = (float)(seed >> 8) / 16777216.0f - 0.5f;
    }
    for (int i = 0; i < 1024; i++)
        ids[i] = i % 5;
#define TRY(name, call) try_row(#name, name, pool);
    ROWS(TRY)
    pool_free(pool);
    return 0;
}
