#include "core/pool.h"

#include "core/process.h"
#include "core/target.h"
#include "core/trace.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Long enough to bridge the gap between chunks; waking a sleeper takes about 50 microseconds. */
#define SPIN_SECONDS 200e-6
#define FEW_TASKS 64
#define MOST_JOBS 8

typedef struct {
    Pool *pool;
    pthread_t handle;
    int thread;
} Worker;

/* One cache line holds all of a run, since each trip between cores takes 100 ns.
 * The epoch is odd while it is open to workers. One that is `inside` may read the rest. */
typedef struct PoolWork {
    _Alignas(CACHE_LINE) atomic_uint_fast64_t epoch;
    atomic_int inside;

    PoolTask *task;
    void *context;
    uint64_t count;
    atomic_uint_fast64_t taken; /* a bit for each of a few tasks; or how many, of more */
    atomic_bool failed;

    _Alignas(CACHE_LINE) Error error;
    TraceThread caller; /* what it is doing, if it is in a trace */
} Work;

struct Pool {
    int threads, started;
    unsigned forks_at_start;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    atomic_int sleepers;
    atomic_bool closing;
    atomic_uint_fast64_t jobs_started;

    Work run;
    Work jobs[MOST_JOBS]; /* taken in turn */
    Worker workers[];
};

/* How far a worker has come. */
typedef struct {
    uint64_t epoch, jobs;
} Seen;

static void relax(void)
{
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("yield");
#endif
}

/* `*index` is where to start looking among a few tasks. */
static bool take_task(Work *work, uint64_t count, uint64_t *index)
{
    if (count > FEW_TASKS)
        return (*index = atomic_fetch_add(&work->taken, 1)) < count;
    for (uint64_t left; (left = ~atomic_load(&work->taken) & UINT64_MAX >> (FEW_TASKS - count));) {
        const uint64_t ahead = left >> *index << *index;
        *index = (uint64_t)__builtin_ctzll(ahead ? ahead : left);
        if (!(atomic_fetch_or(&work->taken, (uint64_t)1 << *index) >> *index & 1))
            return true;
    }
    return false;
}

static void drop_tasks(Work *work)
{
    atomic_store(&work->taken, work->count > FEW_TASKS ? work->count : UINT64_MAX);
}

static void take_tasks(const Pool *pool, Work *work, int thread)
{
    const uint64_t count = work->count;
    uint64_t index = min_u64(count, FEW_TASKS) * (uint64_t)thread / (uint64_t)pool->threads;
    while (take_task(work, count, &index)) {
        if (work->task(work->context, index, thread) == STATUS_OK)
            continue;
        if (!atomic_exchange(&work->failed, true))
            work->error = *error_last();
        drop_tasks(work);
    }
}

static bool has_news(Pool *pool, Seen seen)
{
    return atomic_load(&pool->run.epoch) != seen.epoch ||
           atomic_load(&pool->jobs_started) != seen.jobs || atomic_load(&pool->closing);
}

static void await_news(Pool *pool, Seen seen)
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

/* Returns the epoch that it found. */
static uint64_t help(const Pool *pool, Work *work, int thread)
{
    const uint64_t epoch = atomic_load(&work->epoch);
    if (epoch % 2 == 0)
        return epoch;
    atomic_fetch_add(&work->inside, 1);
    if (atomic_load(&work->epoch) == epoch) {
        TRACE_FOR(work->caller.doing, work->caller.subject.key, work->caller.subject.number);
        take_tasks(pool, work, thread);
    }
    atomic_fetch_sub(&work->inside, 1);
    return epoch;
}

/* A run comes before the next job, since its caller is waiting. */
static void *serve(void *argument)
{
    trace_name_thread("worker");
    const Worker *worker = argument;
    Pool *pool = worker->pool;
    for (Seen seen = {0}; !atomic_load(&pool->closing); await_news(pool, seen)) {
        if (atomic_load(&pool->run.epoch) != seen.epoch)
            seen.epoch = help(pool, &pool->run, worker->thread);
        if (atomic_load(&pool->jobs_started) != seen.jobs)
            help(pool, &pool->jobs[seen.jobs++ % MOST_JOBS], worker->thread);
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

/* A fork may have come in the middle of it. */
static void reset_work(Work *work)
{
    atomic_store(&work->inside, 0);
    atomic_store(&work->epoch, 0);
}

/* Threads that cannot be started only cost speed. */
static void start_workers(Pool *pool)
{
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    atomic_store(&pool->sleepers, 0);
    atomic_store(&pool->jobs_started, 0);
    reset_work(&pool->run);
    for (int i = 0; i < MOST_JOBS; i++)
        reset_work(&pool->jobs[i]);
    pool->forks_at_start = fork_count();

    for (pool->started = 0; pool->started < pool->threads - 1; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        *worker = (Worker){.pool = pool, .thread = pool->started + 1};
        if (!thread_start(&worker->handle, serve, worker))
            break;
    }
}

Status pool_create(int threads, Pool **pool)
{
    *pool = aligned_alloc(CACHE_LINE,
                          round_up(sizeof **pool + (size_t)threads * sizeof(Worker), CACHE_LINE));
    if (!*pool)
        return FAIL_NO_MEMORY();
    **pool = (Pool){.threads = threads};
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

static void open_work(Work *work, uint64_t count, PoolTask *task, void *context)
{
    work->task = task;
    work->context = context;
    work->count = count;
    const TraceThread *caller = trace_thread();
    if (caller)
        work->caller = *caller;
    atomic_store_explicit(&work->taken, 0, memory_order_relaxed);
    atomic_store_explicit(&work->failed, false, memory_order_relaxed);
    atomic_fetch_add(&work->epoch, 1);
}

/* Once every task is taken. */
static void close_work(Work *work)
{
    atomic_fetch_add(&work->epoch, 1);
    for (unsigned spins = 1; atomic_load(&work->inside); spins++) {
        if (spins % 256)
            relax();
        else
            sched_yield();
    }
}

static Status finish_work(const Pool *pool, Work *work)
{
    take_tasks(pool, work, 0);
    close_work(work);
    return atomic_load(&work->failed) ? fail_with(&work->error) : STATUS_OK;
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
    open_work(&pool->run, count, task, context);
    if (atomic_load(&pool->sleepers))
        wake_workers(pool);
    return finish_work(pool, &pool->run);
}

void pool_start(Pool *pool, PoolJob *job)
{
    job->work = NULL;
    if (!job->count || pool->threads == 1)
        return;
    if (!has_workers(pool))
        start_workers(pool);
    Work *work = &pool->jobs[atomic_load(&pool->jobs_started) % MOST_JOBS];
    if (atomic_load(&work->epoch) % 2)
        return;
    job->work = work;
    open_work(work, job->count, job->task, job->context);
    atomic_fetch_add(&pool->jobs_started, 1);
    if (atomic_load(&pool->sleepers))
        wake_workers(pool);
}

Status pool_finish(Pool *pool, PoolJob *job)
{
    Work *work = job->work;
    job->work = NULL;
    return work ? finish_work(pool, work) : pool_run(pool, job->count, job->task, job->context);
}

void pool_cancel(PoolJob *job)
{
    if (!job->work)
        return;
    drop_tasks(job->work);
    close_work(job->work);
    job->work = NULL;
}
