/* Seeded random numbers. */
#ifndef ESV_RANDOM_H
#define ESV_RANDOM_H

#include "number.h"

uint64_t esv_random(uint64_t *state);
uint32_t esv_below(uint32_t limit, uint64_t *state);
double esv_uniform(uint64_t *state);
esv_number esv_small(esv_dtype type, uint32_t most, uint64_t *state);
esv_number esv_any_integer(esv_dtype type, uint64_t *state);
double esv_moderate(uint64_t *state);
double esv_wild(bool flushes, uint64_t *state);

#endif
