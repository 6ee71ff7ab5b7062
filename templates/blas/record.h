/* m4_divert(-1) The next line is for tools that read this file alone. */
#include "blas.h"
/* m4_divert(0)EINSMITH_RECORD: count the shapes that a run meets, and write them as a table. */
#if (defined(__GCC_ATOMIC_LLONG_LOCK_FREE) && __GCC_ATOMIC_LLONG_LOCK_FREE == 2) ||                \
    (defined(__CLANG_ATOMIC_LLONG_LOCK_FREE) && __CLANG_ATOMIC_LLONG_LOCK_FREE == 2)

#if defined(__unix__) || defined(__APPLE__)
#include <unistd.h>
#define ES_BLAS_PROCESS ((long)getpid())
#else
#define ES_BLAS_PROCESS 0L
#endif

/* A set-user-ID program must not write where its caller says. */
#if defined(__linux__)
#include <sys/auxv.h>
#define ES_BLAS_PRIVILEGED (getauxval(AT_SECURE) != 0)
#elif defined(__unix__) || defined(__APPLE__)
#define ES_BLAS_PRIVILEGED (getuid() != geteuid() || getgid() != getegid())
#else
#define ES_BLAS_PRIVILEGED 0
#endif

enum {
    ES_BLAS_TALLY_BITS = 13,
    ES_BLAS_TALLIES = 1 << ES_BLAS_TALLY_BITS,
    ES_BLAS_PROBES = 64,
    ES_BLAS_SIZE_BITS = 19,
    ES_BLAS_WRITTEN_ROWS = 200 /* later shapes are comments, so that the table builds quickly */
};
enum { ES_BLAS_UNDECIDED, ES_BLAS_RECORDING, ES_BLAS_NOT_RECORDING };

/* From the top, a key holds m, n, k, the dtype (4 bits), the transposes (2) and accumulate (1). */
typedef struct {
    unsigned long long key, calls;
} es_blas_tally;

static int es_blas_state;
static char es_blas_path[4096];
static es_blas_tally es_blas_tallies[ES_BLAS_TALLIES], es_blas_sorted[ES_BLAS_TALLIES];
static unsigned long long es_blas_uncounted;

static int es_blas_by_calls(const void *first, const void *second)
{
    const es_blas_tally *x = (const es_blas_tally *)first, *y = (const es_blas_tally *)second;
    if (x->calls != y->calls)
        return x->calls < y->calls ? 1 : -1;
    return (x->key > y->key) - (x->key < y->key);
}

static void es_blas_write_shape(FILE *file, es_blas_tally tally, int as_row)
{
    static const char *const dtypes[] = {"f32", "f64", "c64", "c128"};
    const unsigned long long mask = (1U << ES_BLAS_SIZE_BITS) - 1, sizes = tally.key >> 7;
    const unsigned long long m = sizes >> 2 * ES_BLAS_SIZE_BITS, k = sizes & mask;
    const unsigned long long n = sizes >> ES_BLAS_SIZE_BITS & mask;
    const int precision = (int)(tally.key >> 3 & 15) - ES_F32, accumulate = (int)(tally.key & 1);
    const char *a = tally.key & 2 ? "km" : "mk", *b = tally.key & 4 ? "nk" : "kn";
    char name[64];
    snprintf(name, sizeof name, "%c_%s_%s_m%llu_n%llu_k%llu%s", "sdcz"[precision], a, b, m, n, k,
             accumulate ? "_add" : "");
    if (!as_row) {
        fprintf(file, "#   %s, calls: %llu\n", name, tally.calls);
        return;
    }
    fprintf(file, "\n[kernel.%s]  # calls: %llu\n", name, tally.calls);
    fprintf(file, "pattern = \"%s,%s->mn\"\ntypes = \"%s\"\n", a, b, dtypes[precision]);
    fprintf(file, "sizes = { m = %llu, n = %llu, k = %llu }\n", m, n, k);
    fputs(accumulate ? "accumulate = true\n" : "", file);
}

/* Other threads may still be counting, so this sorts a copy. */
static void es_blas_write_table(FILE *file)
{
    const unsigned long long uncounted = __atomic_load_n(&es_blas_uncounted, __ATOMIC_RELAXED);
    size_t count = 0;
    for (size_t i = 0; i < ES_BLAS_TALLIES; i++) {
        es_blas_sorted[count].key = __atomic_load_n(&es_blas_tallies[i].key, __ATOMIC_RELAXED);
        es_blas_sorted[count].calls = __atomic_load_n(&es_blas_tallies[i].calls, __ATOMIC_RELAXED);
        count += es_blas_sorted[count].key && es_blas_sorted[count].calls;
    }
    qsort(es_blas_sorted, count, sizeof *es_blas_sorted, es_blas_by_calls);
    fputs("# The shapes of one run's gemm and gemv calls, from the most frequent, in row-major\n"
          "# terms. A row serves its shape with any alpha, beta and leading dimensions.\n",
          file);
    if (uncounted)
        fprintf(file, "# Calls left out, as their shapes were too many or too large: %llu\n",
                uncounted);
    fputs("\n[library]\n" ES_BLAS_SETTINGS, file);
    for (size_t i = 0; i < count; i++) {
        if (i == ES_BLAS_WRITTEN_ROWS)
            fputs("\n# Rarer shapes, left to the kernels for any size:\n", file);
        es_blas_write_shape(file, es_blas_sorted[i], i < ES_BLAS_WRITTEN_ROWS);
    }
}

static void es_blas_finish(void)
{
    char path[sizeof es_blas_path + 32];
    const char *mark = strstr(es_blas_path, "%p");
    if (mark)
        snprintf(path, sizeof path, "%.*s%ld%s", (int)(mark - es_blas_path), es_blas_path,
                 ES_BLAS_PROCESS, mark + 2);
    else
        snprintf(path, sizeof path, "%s", es_blas_path);
    FILE *file = fopen(path, "w");
    if (file) {
        es_blas_write_table(file);
        const int failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return;
    }
    fputs("einsmith: EINSMITH_RECORD: cannot write ", stderr);
    perror(path);
}

/* Of the threads that race here, all find the same answer and one acts on it. */
static int es_blas_decide(void)
{
    const char *path = ES_BLAS_PRIVILEGED ? NULL : getenv("EINSMITH_RECORD");
    const size_t length = path ? strlen(path) : 0;
    const int records = length > 0 && length < sizeof es_blas_path;
    int expected = ES_BLAS_UNDECIDED;
    if (!__atomic_compare_exchange_n(&es_blas_state, &expected,
                                     records ? ES_BLAS_RECORDING : ES_BLAS_NOT_RECORDING, 0,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return expected == ES_BLAS_RECORDING;
    if (records) {
        memcpy(es_blas_path, path, length + 1);
        if (atexit(es_blas_finish) != 0)
            fputs("einsmith: EINSMITH_RECORD: atexit failed\n", stderr);
    } else if (length) {
        fputs("einsmith: EINSMITH_RECORD: the path is too long\n", stderr);
    }
    return records;
}

ES_BLAS_APART void es_blas_count(es_dtype dtype, const es_blas_product *p, int accumulate)
{
    if (__atomic_load_n(&es_blas_state, __ATOMIC_RELAXED) != ES_BLAS_RECORDING && !es_blas_decide())
        return;
    unsigned long long key = (unsigned long long)p->m;
    key = key << ES_BLAS_SIZE_BITS | (unsigned long long)p->n;
    key = key << ES_BLAS_SIZE_BITS | (unsigned long long)p->k;
    key = key << 7 | (unsigned)dtype << 3 | es_blas_transposes(p) << 1 | (unsigned)accumulate;
    const size_t start = (size_t)(key * 0x9e3779b97f4a7c15ULL >> (64 - ES_BLAS_TALLY_BITS));
    const int fits = (p->m | p->n | p->k) >> ES_BLAS_SIZE_BITS == 0;
    for (size_t i = 0; fits && i < ES_BLAS_PROBES; i++) {
        es_blas_tally *tally = &es_blas_tallies[(start + i) % ES_BLAS_TALLIES];
        unsigned long long found = 0;
        if (__atomic_compare_exchange_n(&tally->key, &found, key, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            found == key) {
            __atomic_fetch_add(&tally->calls, 1, __ATOMIC_RELAXED);
            return;
        }
    }
    __atomic_fetch_add(&es_blas_uncounted, 1, __ATOMIC_RELAXED);
}

ES_BLAS_INLINE void es_blas_record(es_dtype dtype, const es_blas_product *p, int accumulate)
{
    if (__atomic_load_n(&es_blas_state, __ATOMIC_RELAXED) != ES_BLAS_NOT_RECORDING)
        es_blas_count(dtype, p, accumulate);
}

#else
#define es_blas_record(dtype, p, accumulate) ((void)0)
#endif
