/* For MAP_ANONYMOUS. */
#define _DEFAULT_SOURCE 1
#define _DARWIN_C_SOURCE

#include "region.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if ESV_POSIX
#include <sys/mman.h>
#include <unistd.h>
#endif

/* A run of canaries is a NaN in every float type, yet not the all-ones of a vector mask. */
enum { CANARY = 0xff, FIRST_CANARY = 0xfb, SLACK = 256, GUARD_PAGES = 64 };

esv_heap esv_kernel_heap;

static void *checked(void *block, size_t bytes)
{
    if (!block) {
        (void)fprintf(stderr, "the test cannot allocate %.0f bytes\n", (double)bytes);
        exit(3);
    }
    return block;
}

#if ESV_BOARD

typedef struct loan {
    void *block;
    struct loan *earlier;
} loan;

jmp_buf *esv_exhausted;
static loan *latest;

void esv_release(void *block)
{
    for (loan **link = &latest; *link; link = &(*link)->earlier) {
        loan *own = *link;
        if (own->block == block) {
            *link = own->earlier;
            (free)(own);
            break;
        }
    }
    (free)(block);
}

void *esv_allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!esv_exhausted) {
        return checked(block, count * size);
    }
    loan *own = block ? malloc(sizeof *own) : NULL;
    if (!own) {
        (free)(block);
        while (latest) {
            esv_release(latest->block);
        }
        longjmp(*esv_exhausted, 1);
    }
    *own = (loan){block, latest};
    latest = own;
    return block;
}

#else

void *esv_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size), count * size);
}

#endif

#if ESV_POSIX

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *map(size_t bytes, int protection, int sharing)
{
    void *block = mmap(NULL, bytes, protection, sharing | MAP_ANONYMOUS, -1, 0);
    return checked(block == MAP_FAILED ? NULL : block, bytes); /* NOLINT(performance-*) */
}

void *esv_allocate_shared(size_t bytes)
{
    return map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
}

static void acquire(esv_region *region)
{
    const size_t guard = GUARD_PAGES * page_size();
    region->capacity += page_size() - region->capacity % page_size();
    region->start = map(region->capacity + 2 * guard, PROT_NONE, MAP_PRIVATE);
    region->start += guard;
    esv_region_protect(region, true);
}

void esv_region_free(esv_region *region)
{
    const size_t guard = GUARD_PAGES * page_size();
    munmap(region->start - guard, region->capacity + 2 * guard);
}

void esv_region_protect(const esv_region *region, bool writable)
{
    if (mprotect(region->start, region->capacity, PROT_READ | (writable ? PROT_WRITE : 0))) {
        checked(NULL, region->capacity);
    }
}

enum { MARGIN = 0 };

#else

void *esv_allocate_shared(size_t bytes)
{
    return esv_allocate(bytes, 1);
}

static void acquire(esv_region *region)
{
    region->capacity += 16 - region->capacity % 16;
    region->start = esv_allocate(region->capacity, 1);
}

void esv_region_free(esv_region *region)
{
    free(region->start);
}

void esv_region_protect(const esv_region *region, bool writable)
{
    (void)region;
    (void)writable;
}

enum { MARGIN = 64 }; /* of canaries, in place of a guard page */

#endif

static unsigned char canary(size_t offset)
{
    return offset % 2 ? CANARY : FIRST_CANARY;
}

static void paint(esv_region *region)
{
    const size_t before = (size_t)(region->data - region->start);
    static unsigned char pattern[(ESV_BOARD ? 64 : 1024) + 1];
    for (size_t i = 0; !pattern[sizeof pattern - 1]; i++) {
        pattern[i] = canary(i);
    }
    for (size_t i = 0; i < region->capacity;) {
        i += i == before ? region->bytes : 0;
        const size_t left = (i < before ? before : region->capacity) - i;
        const size_t run = left < sizeof pattern - 1 ? left : sizeof pattern - 1;
        memcpy(region->start + i, pattern + i % 2, run);
        i += run;
    }
}

esv_region esv_region_new(size_t bytes)
{
    esv_region region = {.capacity = bytes + SLACK, .bytes = bytes};
    acquire(&region);
    region.data = region.start + region.capacity - MARGIN - bytes;
    paint(&region);
    return region;
}

void esv_region_place(esv_region *region, size_t offset)
{
    const size_t last = region->capacity - region->bytes - 2 * (size_t)MARGIN;
    unsigned char *data = region->start + MARGIN + (offset < last ? offset : last);
    if (data != region->data) {
        region->data = memmove(data, region->data, region->bytes);
        paint(region);
    }
}

/* Whether the bytes from `from` up to `to` are all canaries. */
static bool intact(const esv_region *region, size_t from, size_t to)
{
    const unsigned char *first = region->start + from;
    const size_t count = to - from;
    return (count < 1 || first[0] == canary(from)) && (count < 2 || first[1] == canary(from + 1)) &&
           (count < 3 || memcmp(first, first + 2, count - 2) == 0);
}

bool esv_region_damaged(esv_region *region, ptrdiff_t *where)
{
    const size_t before = (size_t)(region->data - region->start);
    const size_t after = before + region->bytes;
    if (intact(region, 0, before) && intact(region, after, region->capacity)) {
        return false;
    }
    size_t i = intact(region, 0, before) ? after : 0;
    while (region->start[i] == canary(i)) {
        i++;
    }
    *where = (ptrdiff_t)i - (ptrdiff_t)before;
    paint(region);
    return true;
}

static void count(long requests, long held)
{
#ifdef _OPENMP
#pragma omp critical(esv_heap)
#endif
    {
        esv_kernel_heap.requests += requests;
        esv_kernel_heap.held += held;
    }
}

void *esv_malloc(size_t bytes)
{
    void *block = esv_kernel_heap.refuse ? NULL : malloc(bytes);
    count(1, block != NULL);
    /* Scratch that is read before it is written then shows as NaN. */
    return block ? memset(block, CANARY, bytes) : NULL;
}

void esv_free(void *block)
{
    count(0, block ? -1 : 0);
    free(block);
}
