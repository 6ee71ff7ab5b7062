/* Memory for operands, between guard pages where the system has them, and the kernels' heap. */
#ifndef ESV_REGION_H
#define ESV_REGION_H

#include <stdbool.h>
#include <stddef.h>

#if !defined(ESV_NO_POSIX) && (defined(__unix__) || defined(__APPLE__))
#define ESV_POSIX 1
#else
#define ESV_POSIX 0
#endif

#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32) || defined(__wasi__)
#define ESV_BOARD 0
#else
#define ESV_BOARD 1
#endif

#if ESV_BOARD
#include <setjmp.h>
#include <stdlib.h>

/* A board may well run out of memory. If this is set, esv_allocate then frees every block that it
 * has given out since, and jumps there. So it must hear of those that are freed before. */
extern jmp_buf *esv_exhausted;
void esv_release(void *block);
#define free(block) esv_release(block)
#endif

/* Zeroed memory. These end the process if there is none. */
void *esv_allocate(size_t count, size_t size);
void *esv_allocate_shared(size_t bytes); /* also seen by child processes; never freed */

typedef struct {
    unsigned char *start; /* of the accessible part, which canaries fill around the operand */
    size_t capacity;
    unsigned char *data;
    size_t bytes;
} esv_region;

/* Room for `bytes`, to begin with flush against the end. */
esv_region esv_region_new(size_t bytes);
void esv_region_free(esv_region *region);
/* Move the contents to `offset` from the start, or as near the end as they go. */
void esv_region_place(esv_region *region, size_t offset);
void esv_region_protect(const esv_region *region, bool writable);
/* Whether a canary has changed, and if so where, in bytes from the operand. This repairs them. */
bool esv_region_damaged(esv_region *region, ptrdiff_t *where);

/* The library under test is compiled with these in place of malloc and free. */
void *esv_malloc(size_t bytes);
void esv_free(void *block);

typedef struct {
    bool refuse;
    long requests, held;
} esv_heap;

extern esv_heap esv_kernel_heap;

#endif
