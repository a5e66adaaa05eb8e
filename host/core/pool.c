#include "core/pool.h"

#include "core/fork.h"
#include "core/trace.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Long enough to bridge the gap between chunks; waking a sleeper takes about 50 microseconds. */
#define SPIN_SECONDS 200e-6
#define CACHE_LINE 64
#define FEW_TASKS 64

typedef struct {
    Pool *pool;
    pthread_t handle;
    int thread;
} Worker;

struct Pool {
    int threads, started;
    unsigned forks_at_start;
    Worker *workers;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    atomic_int sleepers;
    atomic_bool closing;

    /* One cache line holds all of a run, since each trip between cores takes 100 ns.
     * The epoch is odd while a run is open to workers. One that is `inside` may read the rest. */
    _Alignas(CACHE_LINE) atomic_uint_fast64_t epoch;
    atomic_int inside;

    PoolTask *task;
    void *context;
    uint64_t count;
    atomic_uint_fast64_t taken; /* a bit for each of a few tasks; or how many, of more */
    atomic_bool failed;

    _Alignas(CACHE_LINE) Error error;
    TraceThread caller; /* what it is doing, if it is in a trace */
};

static void relax(void)
{
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("yield");
#endif
}

/* `*index` is where to start looking among a few tasks. */
static bool take_task(Pool *pool, uint64_t count, uint64_t *index)
{
    if (count > FEW_TASKS)
        return (*index = atomic_fetch_add(&pool->taken, 1)) < count;
    for (uint64_t left; (left = ~atomic_load(&pool->taken) & UINT64_MAX >> (FEW_TASKS - count));) {
        const uint64_t ahead = left >> *index << *index;
        *index = (uint64_t)__builtin_ctzll(ahead ? ahead : left);
        if (!(atomic_fetch_or(&pool->taken, (uint64_t)1 << *index) >> *index & 1))
            return true;
    }
    return false;
}

static void take_tasks(Pool *pool, int thread)
{
    const uint64_t count = pool->count;
    uint64_t index = min_u64(count, FEW_TASKS) * (uint64_t)thread / (uint64_t)pool->threads;
    while (take_task(pool, count, &index)) {
        if (pool->task(pool->context, index, thread) == STATUS_OK)
            continue;
        if (!atomic_exchange(&pool->failed, true))
            pool->error = *error_last();
        atomic_store(&pool->taken, count > FEW_TASKS ? count : UINT64_MAX);
    }
}

static bool has_news(Pool *pool, uint64_t seen)
{
    return atomic_load(&pool->epoch) != seen || atomic_load(&pool->closing);
}

static void await_news(Pool *pool, uint64_t seen)
{
    for (const double deadline = clock_seconds() + SPIN_SECONDS; clock_seconds() < deadline;) {
        for (int i = 0; i < 64; i++) {
            if (has_news(pool, seen))
                return;
            relax();
        }
        sched_yield(); /* threads may outnumber cores */
    }
    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!has_news(pool, seen))
        pthread_cond_wait(&pool->wake, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static void help(Pool *pool, int thread)
{
    TRACE_FOR(pool->caller.doing, pool->caller.subject.key, pool->caller.subject.number);
    take_tasks(pool, thread);
}

static void *work(void *argument)
{
    trace_name_thread("worker");
    const Worker *worker = argument;
    Pool *pool = worker->pool;
    while (!atomic_load(&pool->closing)) {
        const uint64_t epoch = atomic_load(&pool->epoch);
        if (epoch % 2) {
            atomic_fetch_add(&pool->inside, 1);
            if (atomic_load(&pool->epoch) == epoch)
                help(pool, worker->thread);
            atomic_fetch_sub(&pool->inside, 1);
        }
        await_news(pool, epoch);
    }
    return NULL;
}

static void wake_workers(Pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

static bool has_workers(const Pool *pool)
{
    return pool->started && pool->forks_at_start == fork_count();
}

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const bool started = trace_create_thread(thread, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

/* Threads that cannot be started only cost speed. */
static void start_workers(Pool *pool)
{
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    atomic_store(&pool->sleepers, 0);
    atomic_store(&pool->inside, 0);
    atomic_store(&pool->epoch, 0); /* a fork may have come in the middle of a run */
    pool->forks_at_start = fork_count();

    for (pool->started = 0; pool->started < pool->threads - 1; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        *worker = (Worker){.pool = pool, .thread = pool->started + 1};
        if (!thread_start(&worker->handle, work, worker))
            break;
    }
}

Status pool_create(int threads, Pool **pool)
{
    *pool = aligned_alloc(CACHE_LINE, sizeof **pool);
    Worker *workers = calloc((size_t)threads, sizeof *workers);
    if (!*pool || !workers) {
        free(*pool);
        free(workers);
        *pool = NULL;
        return FAIL_NO_MEMORY();
    }
    **pool = (Pool){.threads = threads, .workers = workers};
    return STATUS_OK;
}

void pool_destroy(Pool *pool)
{
    if (!pool)
        return;
    if (has_workers(pool)) {
        atomic_store(&pool->closing, true);
        wake_workers(pool);
        for (int i = 0; i < pool->started; i++)
            pthread_join(pool->workers[i].handle, NULL);
    }
    free(pool->workers);
    free(pool);
}

int pool_threads(const Pool *pool)
{
    return pool->threads;
}

bool pool_is_awake(Pool *pool)
{
    return has_workers(pool) && !atomic_load(&pool->sleepers);
}

Status pool_run(Pool *pool, uint64_t count, PoolTask *task, void *context)
{
    return pool_run_if(true, pool, count, task, context);
}

Status pool_run_if(bool worth_sharing, Pool *pool, uint64_t count, PoolTask *task, void *context)
{
    if (!worth_sharing || count <= 1 || pool->threads == 1) {
        for (uint64_t index = 0; index < count; index++)
            TRY(task(context, index, 0));
        return STATUS_OK;
    }
    if (!has_workers(pool))
        start_workers(pool);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    const TraceThread *caller = trace_thread();
    if (caller)
        pool->caller = *caller;
    atomic_store_explicit(&pool->taken, 0, memory_order_relaxed);
    atomic_store_explicit(&pool->failed, false, memory_order_relaxed);

    atomic_fetch_add(&pool->epoch, 1);
    if (atomic_load(&pool->sleepers))
        wake_workers(pool);
    take_tasks(pool, 0);
    atomic_fetch_add(&pool->epoch, 1);
    for (unsigned spins = 1; atomic_load(&pool->inside); spins++) {
        if (spins % 256)
            relax();
        else
            sched_yield();
    }

    if (!atomic_load(&pool->failed))
        return STATUS_OK;
    *error_last() = pool->error;
    return pool->error.status;
}
