#include "io/hdf5/server/server.h"

#include "core/process.h"

#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_OPEN_DATASETS = 16, IDLE_MILLISECONDS = 2000, BASE_SECONDS = 5 };

static Dataset datasets[MAX_OPEN_DATASETS];

static struct {
    int fd;
    void *data;
    uint64_t mapped;
} shared;

static void set_soft_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){min_u64(value, limit.rlim_max), limit.rlim_max});
}

/* The time is the processor's, so a slow disk or a busy machine uses none of it. */
void limit_work(uint64_t bytes, uint64_t files)
{
    const time_t seconds = (time_t)(BASE_SECONDS + bytes / MIB + files / 100);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    static uint64_t allowed;
    const uint64_t needed = 512 * MIB + 8 * bytes + files * 2 * MIB;
    if (needed > allowed && !OFFLOAD_SANITIZED) { /* whose shadow memory counts */
        allowed = needed;
        set_soft_limit(RLIMIT_DATA, allowed);
    }
}

static Status share(uint64_t bytes, const char *name)
{
    if ((bytes > shared.mapped || bytes > SHARED_BYTES_KEPT) &&
        ftruncate(shared.fd, (off_t)bytes) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot make room for a chunk of %s", name);
    if (bytes <= shared.mapped)
        return STATUS_OK;
    if (shared.mapped)
        munmap(shared.data, shared.mapped);
    shared.data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared.fd, 0);
    shared.mapped = bytes;
    if (shared.data == MAP_FAILED)
        return FAIL_ERRNO(STATUS_FAILED, "cannot make room for a chunk of %s", name);
    return STATUS_OK;
}

static void close_datasets(void)
{
    limit_work(0, 0);
    for (size_t i = 0; i < MAX_OPEN_DATASETS; i++)
        dataset_close(&datasets[i]);
}

static bool is_as_expected(const Description *found, const Description *expected)
{
    return found->dtype == expected->dtype && found->swapped == expected->swapped &&
           shape_equal(&found->shape, &expected->shape) &&
           shape_equal(&found->chunk, &expected->chunk) &&
           found->has_raw_chunks == expected->has_raw_chunks &&
           memcmp(found->filters, expected->filters, sizeof found->filters) == 0;
}

static Status get_dataset(const Request *request, Dataset **dataset)
{
    static uint64_t latest_serial, openings;
    const char *library = request->names, *folder = library + strlen(library) + 1;
    const char *path = folder + strlen(folder) + 1;
    if (!latest_serial)
        TRY(hdf5_load(library, path));
    if (latest_serial != request->latest_serial)
        close_datasets();
    latest_serial = request->latest_serial;
    if (chdir(folder) != 0 && *path != '/')
        return FAIL_ERRNO(STATUS_FAILED, "cannot enter %s to read %s", folder, path);

    for (*dataset = datasets; *dataset < datasets + MAX_OPEN_DATASETS; ++*dataset) {
        if ((*dataset)->serial == request->serial)
            return STATUS_OK;
    }
    *dataset = &datasets[openings++ % MAX_OPEN_DATASETS];
    dataset_close(*dataset);
    TRY(dataset_open(*dataset, path, path + strlen(path) + 1, request->is_matlab));
    (*dataset)->serial = request->serial;
    if (request->kind == REQUEST_CHUNK &&
        !is_as_expected(&(*dataset)->description, &request->expected))
        return FAIL(STATUS_FAILED,
                    "%s was changed during the run; leave inputs alone until the run is over",
                    path);
    return STATUS_OK;
}

static Status describe(const Dataset *dataset, Reply *reply)
{
    reply->description = dataset->description;
    snprintf(reply->message, sizeof reply->message, "%s", text_string(&dataset->notice));
    reply->bytes = dataset->key.length + 1 + dataset->other_files.length;
    TRY(share(reply->bytes, dataset->name.data));
    memcpy(stpcpy(shared.data, dataset->key.data) + 1, text_string(&dataset->other_files),
           dataset->other_files.length);
    return STATUS_OK;
}

static Status fetch_chunk(Dataset *dataset, const uint64_t *origin, Reply *reply)
{
    const Description *description = &dataset->description;
    const uint64_t bytes = shape_size(&description->chunk) * dtype_size(description->dtype);
    limit_work(bytes + dataset->largest_chunk_bytes, dataset->mappings);
    TRY(dataset_raw_size(dataset, origin, &reply->bytes));
    reply->is_raw = reply->bytes != 0;
    if (!reply->is_raw)
        reply->bytes = bytes;
    TRY(share(reply->bytes, dataset->name.data));
    return reply->is_raw ? dataset_read_raw(dataset, origin, shared.data, reply)
                         : dataset_read(dataset, origin, shared.data);
}

static Status answer(const Request *request, Reply *reply)
{
    Dataset *dataset;
    TRY(get_dataset(request, &dataset));
    /* libhdf5 would take a source that is open in the other mode for a missing one. */
    for (size_t i = 0; dataset->is_swmr && dataset->mappings && i < MAX_OPEN_DATASETS; i++) {
        if (!datasets[i].is_swmr)
            dataset_close(&datasets[i]);
    }
    return request->kind == REQUEST_DESCRIBE ? describe(dataset, reply)
                                             : fetch_chunk(dataset, request->origin, reply);
}

/* An inherited descriptor would keep the parent's pipes open and its files locked. */
static void close_inherited(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

static bool receive_descriptor(int *fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof *fd)];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(STDIN_FILENO, &message, 0) != 1 || control.header.cmsg_type != SCM_RIGHTS)
        return false;
    memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return true;
}

int main(void)
{
    close_inherited();
    prctl(PR_SET_NAME, "offload-hdf5");
    signal(SPIN_SIGNAL, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    set_soft_limit(RLIMIT_CORE, 0);
    set_soft_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    /* A lock would outlast the caller's use of the file, so open_file only tests for a writer's. */
    const char *locking = environment_get("HDF5_USE_FILE_LOCKING");
    ignore_locks(locking && (strcmp(locking, "FALSE") == 0 || strcmp(locking, "0") == 0));
    environment_set("HDF5_USE_FILE_LOCKING", "FALSE");
    if (!receive_descriptor(&shared.fd))
        return EXIT_FAILURE;

    static Request request;
    for (Status status = STATUS_OK; status == STATUS_OK;) {
        /* After the shutdown no request can be sent, and one that just was is still received. */
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, IDLE_MILLISECONDS) == 0)
            shutdown(STDIN_FILENO, SHUT_RD);
        if (recv(STDIN_FILENO, &request, sizeof request, 0) <= 0)
            break;
        Reply reply = {0};
        status = reply.status = answer(&request, &reply);
        if (status != STATUS_OK)
            memcpy(reply.message, error_last()->message, sizeof reply.message);
        reply.wants_newer_library = hdf5_met_newer_format();
        send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS); /* with nothing to save, libhdf5 need not tidy up */
}
