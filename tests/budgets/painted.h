/* What painted.c shares with the calls that it measures. */
#ifndef PAINTED_H
#define PAINTED_H

#include <stddef.h>

enum { ROOMS = 32 };
extern void *room[ROOMS]; /* one for each operand */
extern size_t extent;     /* of every run-time size and stride */

struct call {
    const char *name;
    void (*make)(void);
    size_t extent; /* the largest to try */
};

extern const struct call calls[]; /* up to one with no name */

#endif
