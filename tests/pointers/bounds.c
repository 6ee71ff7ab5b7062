/* What cc.py calls for every addition to a pointer. */
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Of the bytes that a pointer passes over, only the last so many are looked at, for speed. */
enum { MOST_BYTES = 1024 };

typedef struct {
    const char *file;
    uint32_t line, column;
} source_place;

void check_bounds(const source_place *place, const char *from, const char *to);

/* A pointer stays within its array, or just past the end, if it passes over no byte of a red zone.
 * The operands of `einsmith test` have guard pages instead, on which the read below faults. */
__attribute__((no_sanitize("address"))) void check_bounds(const source_place *place,
                                                          const char *from, const char *to)
{
    const intptr_t distance = (intptr_t)to - (intptr_t)from;
    const size_t passed = (size_t)(distance < 0 ? -distance : distance);
    const size_t count = passed < MOST_BYTES ? passed : MOST_BYTES;
    if (!from || __asan_region_is_poisoned(distance < 0 ? to : to - count, count)) {
        (void)fprintf(stderr, "%s:%u: a pointer leaves its array: %s + %ld bytes\n", place->file,
                      place->line, from ? "it" : "null", (long)distance);
        abort();
    }
    if (distance) {
        (void)*(const volatile char *)(distance < 0 ? to : to - 1);
    }
}
