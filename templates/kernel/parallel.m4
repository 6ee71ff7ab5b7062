# Parallel loops. The body of one is a function, NAME_part, of the routine's parameters and a
# task's number. OpenMP's threads call it, or else the tasks of the caller's pool do.

# BEGIN_PART(name): begin that function, with the last SIGNATURE. It does number `task` of `tasks`.
DEFINE(«BEGIN_PART», 1, «
    LINE(«static inline ES_INLINE void $1_part(PARAMETERS, ptrdiff_t task, ptrdiff_t tasks)») OPEN()
    m4_define(«_PART», «$1») m4_define(«_PART_ARGUMENTS», m4_defn(«ARGUMENTS»))»)

# END_PART: end it, and wrap it in the form that a pool calls.
m4_define(«END_PART», «CLOSE BLANK
    OPEN(«typedef struct»)
    EACH(«_FIELD», m4_defn(«PARAMETERS»), «LINE(«_FIELD;»)»)
    LINE(«ptrdiff_t tasks;»)
    DEDENT LINE(«} _PART«»_job;») TEXT(«

static void _PART«»_task(void *data, size_t task)
{
    const _PART«»_job *const job = (const _PART«»_job *)data;
    _PART«»_part(EACH(«_FIELD», m4_defn(«ARGUMENTS»), «job->_FIELD, »)(ptrdiff_t)task, job->tasks);
}

»)»)

# _POOL_OR(tasks, nested): if the context has a pool, give it that many tasks of the last part.
# Otherwise, the block that this opens. nested is 1 if the part itself takes the context.
DEFINE(«_POOL_OR», 2, «
    ONLY_IF(«context && context->parallel_for»)
    LINE(«_PART«»_job job = {_PART_ARGUMENTS, $1};»)
    IF($2, «
        NOTE(«A pool need not be re-entrant, so a loop within a task stays on the task's thread.»)
        LINE(«const es_context alone = {NULL, 0, _IN_TURN, NULL, 1};»)
        LINE(«job.context = &alone;»)»)
    LINE(«context->parallel_for(context->pool, (size_t)job.tasks, _PART«»_task, &job);»)
    OTHERWISE»)
m4_define(«_IN_TURN», «NEED(m4_defn(«HELPER_PREFIX»)« in_turn», «
static void HELPER_PREFIX«»_in_turn(void *pool, size_t count, void (*task)(void *, size_t), void *data)
{
    (void)pool;
    for (size_t i = 0; i < count; i++)
        task(data, i);
}
»)HELPER_PREFIX«»_in_turn»)

# TASK_START(counter, step): in a part, the counter of a loop from 0 that has a turn to each task.
DEFINE(«TASK_START», 2, «UNUSED(tasks) LET($1, «task * $2»)»)

# SHARE_TURNS(stop, step, nested): run the last part for each turn of that loop.
DEFINE(«SHARE_TURNS», 3, «
    LET(tasks, «($1 - 1) / $2 + 1»)
    _POOL_OR(tasks, $3) TEXT(«
#ifdef _OPENMP
#pragma omp parallel for schedule(static)
#endif
»)
    LINE(«for (ptrdiff_t task = 0; task < tasks; task++)»)
    LINE(«    _PART«»_part(_PART_ARGUMENTS, task, tasks);»)
    CLOSE»)

# SHARE_AMONG_THREADS(usual, most): run the last part once for each thread. A pool that does not
# say how many it has gets the usual number of tasks, and none gets more than the most.
DEFINE(«SHARE_AMONG_THREADS», 2, «
    _POOL_OR(«context->threads > $2 ? $2 : context->threads ? (ptrdiff_t)context->threads : $1», 0) TEXT(«
#ifdef _OPENMP
#pragma omp parallel
») LINE(«_PART«»_part(_PART_ARGUMENTS, omp_get_thread_num(), omp_get_num_threads());») TEXT(«
#else
») LINE(«_PART«»_part(_PART_ARGUMENTS, 0, 1);») TEXT(«
#endif
»)
    CLOSE»)
