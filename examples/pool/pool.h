/* A thread pool that runs one parallel loop at a time, for one caller at a time. */
#ifndef POOL_H
#define POOL_H

#include <stddef.h>

typedef struct thread_pool thread_pool;

/* `threads` counts the caller's own, so it is at least 1. Returns NULL if they cannot be had. */
thread_pool *pool_new(size_t threads);
void pool_free(thread_pool *pool);

/* Calls task(data, i) for each i below count, and waits for them all: es_context's parallel_for. */
void pool_for(void *pool, size_t count, void (*task)(void *data, size_t i), void *data);

#endif
