#include "pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct thread_pool {
    pthread_mutex_t lock; /* guards all down to `closing` */
    pthread_cond_t posted, finished;
    void (*task)(void *data, size_t i);
    void *data;
    size_t count, started, done; /* tasks of the current loop */
    bool closing;
    size_t worker_count;
    pthread_t workers[];
};

/* Runs tasks until all have been started. The lock is held, except while one runs. */
static void take_tasks(thread_pool *pool)
{
    while (pool->started < pool->count) {
        void (*const task)(void *, size_t) = pool->task;
        void *const data = pool->data;
        const size_t i = pool->started++;
        pthread_mutex_unlock(&pool->lock);
        task(data, i);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->count)
            pthread_cond_signal(&pool->finished);
    }
}

static void *work(void *argument)
{
    thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (take_tasks(pool); !pool->closing; take_tasks(pool))
        pthread_cond_wait(&pool->posted, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void pool_for(void *pool, size_t count, void (*task)(void *data, size_t i), void *data)
{
    thread_pool *own = pool;
    pthread_mutex_lock(&own->lock);
    own->task = task;
    own->data = data;
    own->count = count;
    own->started = own->done = 0;
    pthread_cond_broadcast(&own->posted);
    take_tasks(own);
    while (own->done < count)
        pthread_cond_wait(&own->finished, &own->lock);
    pthread_mutex_unlock(&own->lock);
}

thread_pool *pool_new(size_t threads)
{
    thread_pool *pool = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->finished, NULL);
    for (; pool->worker_count + 1 < threads; pool->worker_count++) {
        if (pthread_create(&pool->workers[pool->worker_count], NULL, work, pool)) {
            pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_free(thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
