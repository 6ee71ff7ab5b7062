/* What the generated files tell the test of a vocabulary. */
#ifndef ESW_CHECK_H
#define ESW_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ESW_INPUTS = 4, ESW_BYTES = 64 };

/* How to work out an answer. The first three go lane by lane by an oracle, by sums of the
 * products in each lane, and by the sum of those sums. The others are words that move bytes. */
typedef enum {
    ESW_LANES,
    ESW_GROUPS,
    ESW_TOTAL,
    ESW_TYPE,
    ESW_KEEP,
    ESW_SPLAT,
    ESW_BUILD,
    ESW_LANE,
    ESW_LOAD,
    ESW_STORE,
    ESW_STREAM,
    ESW_PAD,
    ESW_SHUFFLE,
    ESW_GATHER,
    ESW_LOAD_FIRST,
    ESW_RELOAD_FIRST,
    ESW_STORE_FIRST,
    ESW_REPEAT8,
    ESW_REPEAT16,
    ESW_REPEAT32,
    ESW_LOW,
    ESW_HIGH,
    ESW_JOIN,
    ESW_REAL,
    ESW_IMAG,
    ESW_PAIR,
    ESW_QUAD,
    ESW_FLIP
} esw_rule;

/* Tame floats are finite, and neither large nor small. With ESW_ALIKE all the lanes are the last,
 * and with ESW_LAST the word is to act as if they were. */
typedef enum {
    ESW_ANY,
    ESW_TAME,
    ESW_SHIFT,
    ESW_POSITIVE,
    ESW_NEGATIVE,
    ESW_TRUTH,
    ESW_ALIKE,
    ESW_LAST
} esw_range;

typedef struct {
    int32_t dtype;
    esw_range range;
} esw_input;

typedef struct {
    esw_rule rule;
    size_t lanes;
    bool rounded; /* whether floats may differ in their last bits */
    int oracle;
    int32_t output;
    int input_count;
    esw_input inputs[ESW_INPUTS];
} esw_trial;

typedef void (*esw_function)(const void *const *in, void *out, ptrdiff_t n);

extern const esw_function esw_words[]; /* by trial, and then NULL */
extern const esw_function esw_oracles[];
extern const esw_trial esw_trials[];

#endif
