/* A thread waits for the signals, which stay blocked everywhere, so the handlers that an OpenCL
 * driver installs never see them. The run normally stops at its next event. One that is blocked on
 * a stream is interrupted, and one that is stuck in a compiler or a driver is abandoned.
 * Meanwhile the thread looks out for a run that is stuck after one of its members has failed. */
#include "command.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* Milliseconds after the signal. A reader of stdout that is merely slow gets whole lines. */
enum { INTERRUPT_FROM = 200, INTERRUPT_EVERY = 20, ABANDON_AT = 1000, EXIT_AT = 1700 };
/* Milliseconds too. A launcher takes a second to pass the leader's exit on. */
enum { LOOK_EVERY = 200, WAIT_FOR_LEADER = 2500 };

typedef enum { RUN_NOT_STARTED, RUN_RESUMABLE, RUN_NOT_RESUMABLE } RunState;

static char *const *command_line;
static pthread_t main_thread;
static atomic_int received, run_state, status_at_deadline;
static atomic_int rank_count = 1;
static atomic_flag reported = ATOMIC_FLAG_INIT;
static pthread_mutex_t job_lock = PTHREAD_MUTEX_INITIALIZER;
static offload_job *running_job;
static offload_cluster *watched_cluster;

static void put_quoted(FILE *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        fprintf(out, " %s", word);
        return;
    }
    /* Within $'...', a shell reads control characters as the stream spells them. */
    const bool escapes = has_control_character(word);
    fputs(escapes ? " $'" : " '", out);
    for (; *word; word++) {
        if (escapes && strchr("'\\", *word))
            fputc('\\', out);
        fputs(*word == '\'' && !escapes ? "'\\''" : (char[]){*word, '\0'}, out);
    }
    fputc('\'', out);
}

static void put_command(FILE *out, bool add_resume)
{
    const bool by_srun = getenv("SLURM_STEP_ID") && !getenv("OMPI_COMM_WORLD_SIZE");
    const char *plugin = by_srun ? getenv("SLURM_MPI_TYPE") : NULL;
    if (rank_count > 1)
        fprintf(out, " %s%s%s -n %d", by_srun ? "srun" : "mpirun", plugin ? " --mpi=" : "",
                plugin ? plugin : "", rank_count);
    char *const *word = command_line;
    for (; *word && strcmp(*word, "--") != 0; word++) {
        add_resume &= strcmp(*word, "--resume") != 0;
        put_quoted(out, *word);
    }
    if (add_resume)
        put_quoted(out, "--resume");
    for (; *word; word++)
        put_quoted(out, *word);
}

static const char *signal_name(int number)
{
    switch (number) {
    case SIGHUP: return "SIGHUP";
    case SIGINT: return "SIGINT";
    case SIGPIPE: return "SIGPIPE, since nothing reads its output any more";
    case SIGTERM: return "SIGTERM";
    default: return "SIGUSR1";
    }
}

/* A run that has not started may still have an earlier one to move aside, so it gets no --resume.
 */
static void put_message(FILE *out)
{
    const int state = run_state;
    fprintf(out, "stopped by %s", signal_name(received));
    if (state == RUN_RESUMABLE)
        fputs("; finished results are kept. To continue:\n ", out);
    else if (state == RUN_NOT_STARTED)
        fputs(" before any work. To run the job:\n ", out);
    else
        fputs("; only `run` or `eval` with an output folder and no live stream can be resumed. To "
              "start again:\n ",
              out);
    put_command(out, state == RUN_RESUMABLE);
}

int stop_report(void)
{
    const int status = 128 + received;
    char *message = NULL;
    size_t length;
    FILE *out = atomic_flag_test_and_set(&reported) ? NULL : open_memstream(&message, &length);
    if (out) {
        put_message(out);
        if (fclose(out) == 0)
            console_stopped(status, message);
        free(message);
    }
    return status;
}

/* Like any filter, the command is silent about `| head`, unless that left a folder unfinished. */
int stop_for_lost_reader(bool cut_short)
{
    received = SIGPIPE;
    return cut_short && run_state == RUN_RESUMABLE ? stop_report() : 128 + SIGPIPE;
}

static void on_interruption(int number)
{
    (void)number;
}

static void on_deadline(int number)
{
    (void)number;
    _exit(status_at_deadline);
}

static void exit_at_deadline(int status)
{
    status_at_deadline = status;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_deadline}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {EXIT_AT / 1000, EXIT_AT % 1000 * 1000}},
              NULL);
}

/* 0 if none comes. */
static int await_signal(const sigset_t *signals, long limit)
{
    const struct timespec span = {limit / 1000, limit % 1000 * 1000000};
    const int number = sigtimedwait(signals, NULL, &span);
    return number > 0 ? number : 0;
}

/* With the lock held. The error's message is the signal's name. */
static void pass_signal_on(void)
{
    if (received && console.divert)
        offload_cluster_fail(watched_cluster, &(offload_error){.status = OFFLOAD_STOPPED,
                                                               .message = signal_name(received)});
}

void stop_adopt(const offload_error *stopped)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    for (size_t i = 0; !received && i < sizeof numbers / sizeof *numbers; i++) {
        if (strcmp(stopped->message, signal_name(numbers[i])) == 0)
            received = numbers[i];
    }
}

/* If the launcher does not end this rank meanwhile, the leader is not reporting the failure, and
 * the rank where it arose does. */
static void stand_in_for_leader(const sigset_t *signals, const offload_error *failure)
{
    char place[32];
    const int length =
        snprintf(place, sizeof place, "rank %d ", offload_cluster_rank(watched_cluster));
    if (!await_signal(signals, WAIT_FOR_LEADER) &&
        strncmp(failure->message, place, (size_t)length) == 0)
        console.divert = NULL;
}

static void end_if_stuck(const sigset_t *signals)
{
    pthread_mutex_lock(&job_lock);
    if (!watched_cluster || offload_cluster_check(watched_cluster) == OFFLOAD_OK) {
        pthread_mutex_unlock(&job_lock);
        return;
    }
    const offload_error *failure = offload_last_error();
    const bool stopped = failure->status == OFFLOAD_STOPPED;
    stop_adopt(failure);
    if (console.divert)
        stand_in_for_leader(signals, failure);
    const int status = received ? 128 + received : stopped ? OFFLOAD_FAILED : (int)failure->status;
    exit_at_deadline(status);
    if (bus_error_happened())
        bus_error_report();
    else if (!received)
        console_error(failure);
    offload_job_abandon(running_job);
    if (received)
        stop_report();
    console_flush();
    _exit(status);
}

static void *watch(void *signals)
{
    int number;
    while (!(number = await_signal(signals, LOOK_EVERY))) {
        bus_error_tell_leader();
        end_if_stuck(signals);
    }
    received = number;
    exit_at_deadline(128 + number);
    pthread_mutex_lock(&job_lock);
    pass_signal_on();
    pthread_mutex_unlock(&job_lock);
    /* Without SA_RESTART, so that a blocked read or write returns. */
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_interruption}, NULL);

    usleep(1000 * INTERRUPT_FROM);
    for (int waited = INTERRUPT_FROM; waited < ABANDON_AT; waited += INTERRUPT_EVERY) {
        pthread_kill(main_thread, SIGRTMIN);
        usleep(1000 * INTERRUPT_EVERY);
    }
    while (console.divert) /* the leader goes first, unless the deadline comes */
        pause();
    pthread_mutex_lock(&job_lock);
    offload_job_abandon(running_job);
    _exit(stop_report());
}

/* If there can be no watcher, the signals end the process outright, which a journal survives. */
void stop_watch(char *const *argv)
{
    static sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    command_line = argv;
    main_thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch, &signals) == 0)
        pthread_detach(watcher);
    else
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void stop_set_job(offload_job *job)
{
    pthread_mutex_lock(&job_lock);
    running_job = job;
    pthread_mutex_unlock(&job_lock);
}

void stop_set_cluster(offload_cluster *cluster)
{
    pthread_mutex_lock(&job_lock);
    watched_cluster = cluster;
    if (cluster)
        rank_count = offload_cluster_size(cluster);
    pass_signal_on();
    pthread_mutex_unlock(&job_lock);
}

void stop_set_started(bool resumable)
{
    run_state = resumable ? RUN_RESUMABLE : RUN_NOT_RESUMABLE;
}

int stop_signal(void)
{
    return received;
}
