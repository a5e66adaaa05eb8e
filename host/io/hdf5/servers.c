#include "io/hdf5/servers.h"

#include "core/file.h"
#include "core/lock.h"
#include "core/machine.h"
#include "core/process.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_SERVERS = 8, POLL_MILLISECONDS = 100 };

typedef struct {
    bool is_taken;
    pid_t pid; /* 0 if it is not running */
    int socket, shared;
} Server;

/* A server keeps its libhdf5, so the second half are for a newer one. */
static Server servers[2 * MAX_SERVERS];
static int cores;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;

static void lock_servers(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_servers(void)
{
    pthread_mutex_unlock(&mutex);
}

static void disconnect(Server *server)
{
    close(server->socket);
    close(server->shared);
    server->pid = 0;
}

/* A forked child starts servers of its own. */
static void forget_servers(void)
{
    for (Server *server = servers; server < servers + COUNT_OF(servers); server++) {
        if (server->pid && !server->is_taken)
            disconnect(server);
        *server = (Server){0};
    }
    returned = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    unlock_servers();
}

static void prepare(void)
{
    cores = machine_cores();
    pthread_atfork(lock_servers, unlock_servers, forget_servers);
}

static Server *take_server(bool is_slow, bool has_newer_library)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    /* One server can fetch raw chunks for about eight threads. */
    const size_t most = min_u64(divide_up((uint64_t)cores, is_slow ? 1 : 8), MAX_SERVERS);
    Server *first = has_newer_library ? servers + MAX_SERVERS : servers;
    LOCKED(&mutex);
    for (;; pthread_cond_wait(&returned, &mutex)) {
        for (Server *server = first; server < first + most; server++) {
            if (!server->is_taken) {
                server->is_taken = true;
                return server;
            }
        }
    }
}

/* One that ended long ago may have been reaped by the caller, and its number given to another. */
static void stop(Server *server)
{
    if (poll(&(struct pollfd){.fd = server->socket}, 1, 0) == 0) {
        kill(server->pid, SIGKILL);
        child_wait(server->pid);
    } else {
        waitpid(server->pid, NULL, WNOHANG);
    }
    disconnect(server);
}

static void stop_idle_servers(void)
{
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        if (!servers[i].is_taken && servers[i].pid)
            stop(&servers[i]);
    }
}

/* They would end by themselves, but stay as zombies in a container whose first process does not
 * reap orphans. */
__attribute__((destructor)) static void stop_at_exit(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return;
    stop_idle_servers();
    unlock_servers();
}

/* After a failure libhdf5 is not to be trusted, and the remedy may be to change the environment,
 * which only new servers see. */
static void give_back(Server *taken, bool has_failed)
{
    LOCKED(&mutex);
    taken->is_taken = false;
    if (has_failed)
        stop_idle_servers();
    pthread_cond_broadcast(&returned);
}

static bool send_descriptor(int socket, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    const struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

/* Gives 0 or an errno. */
static int spawn(int socket, pid_t *pid)
{
    enum { MEMFD_EXEC = 0x10 }; /* which kernels before 6.3 neither need nor take */
    const int asked = memfd_create("offload-hdf5", MFD_CLOEXEC | MEMFD_EXEC);
    SCOPED_FD made = asked >= 0 ? asked : memfd_create("offload-hdf5", MFD_CLOEXEC);
    /* The child replaces the standard streams before it runs the program. */
    SCOPED_FD program = made < 0 ? -1 : fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (program < 0 ||
        file_write_at(program, "", hdf5_server_program, hdf5_server_program_size, 0) != STATUS_OK)
        return errno;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    return child_start((const char *[]){path, NULL}, temporary_folder(), socket, -1, 0, pid);
}

static Status start(Server *server, const char *name)
{
    int ends[2] = {-1, -1};
    server->shared = memfd_create("offload-hdf5-data", MFD_CLOEXEC);
    const bool is_ready = server->shared >= 0 &&
                          socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                          send_descriptor(ends[0], server->shared);
    const int error = is_ready ? spawn(ends[1], &server->pid) : errno;
    close_if_open(&ends[1]);
    server->socket = ends[0];
    if (!error)
        return STATUS_OK;
    disconnect(server);
    errno = error;
    return FAIL_ERRNO(STATUS_FAILED, "cannot start the process that reads %s", name);
}

static bool send_request(const Server *server, const Exchange *exchange)
{
    return TEMP_FAILURE_RETRY(
               send(server->socket, exchange->request, exchange->request_size, MSG_NOSIGNAL)) > 0;
}

static Status explain_end(Server *server, const char *name)
{
    const int wait_status = child_wait(server->pid);
    disconnect(server);
    const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (signal == SIGKILL || signal == SIGTERM)
        return FAIL(STATUS_FAILED,
                    "the process that reads %s was killed, perhaps for lack of memory", name);
    return FAIL(STATUS_INVALID, "%s is corrupt: libhdf5 %s on it; copy or save it again", name,
                signal == SPIN_SIGNAL ? "makes no progress" : "crashes");
}

static Status ask(Server *server, const Exchange *exchange, Reply *reply)
{
    if (server->pid && !send_request(server, exchange))
        stop(server); /* it has ended for lack of work */
    if (!server->pid) {
        TRY(start(server, exchange->name));
        if (!send_request(server, exchange))
            return explain_end(server, exchange->name);
    }
    struct pollfd answer = {.fd = server->socket, .events = POLLIN};
    while (exchange->poll.call && poll(&answer, 1, POLL_MILLISECONDS) <= 0)
        TRY(poll_caller(exchange->poll));
    if (TEMP_FAILURE_RETRY(recv(server->socket, reply, sizeof *reply, 0)) != sizeof *reply)
        return explain_end(server, exchange->name);
    reply->message[sizeof reply->message - 1] = '\0';
    if (reply->status != STATUS_OK)
        return FAIL(reply->status, "%s", reply->message);

    void *data;
    TRY(exchange->place(exchange->context, reply, &data));
    TRY(file_read_at(server->shared, exchange->name, data, reply->bytes, 0));
    if (reply->bytes > SHARED_BYTES_KEPT && ftruncate(server->shared, SHARED_BYTES_KEPT) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot free a chunk of %s", exchange->name);
    return STATUS_OK;
}

Status hdf5_exchange(const Exchange *exchange, Reply *reply)
{
    Server *server = take_server(exchange->is_slow, *exchange->request->names);
    const Status status = ask(server, exchange, reply);
    give_back(server, status != STATUS_OK);
    return status;
}
