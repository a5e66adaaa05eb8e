#include "backend/opencl/drivers.h"
#include "core/file.h"
#include "core/folder.h"
#include "core/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define SPECIALIZATION_VARIABLE "POCL_WORK_GROUP_SPECIALIZATION"
#define FOLDER_VARIABLE "POCL_CACHE_DIR"
#define FOLDER_PREFIX "offload-pocl-"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    /* PoCL aborts on a path of over 1024 bytes, and adds up to about 200 to the folder's. */
    LONGEST_FOLDER = 768,
    /* A younger folder may be one whose owner has yet to lock it. */
    ABANDONED_SECONDS = 60,
    /* The engine's on-chip memories lie on the stack of a thread of PoCL's. */
    SMALLEST_STACK = 8 << 20,
    /* Another host's lock cannot be seen, so only time shows that its folder is abandoned. */
    ABANDONED_ELSEWHERE_SECONDS = 90 * 24 * 3600,
    /* PoCL aborts if it cannot write a kernel, so there must be room to spare. */
    NEEDED_BYTES = 16 << 20,
    NEEDED_FILES = 256,
};

static struct {
    char path[LONGEST_FOLDER];
    int lock; /* held for as long as the owner lives */
    pid_t owner;
} folder;

static const char *users_setting;
static size_t users_stack;

static void remove_if_abandoned(const char *path, time_t least_age)
{
    SCOPED_FD fd = open(path, FOLDER_FLAGS);
    struct stat facts;
    if (fd >= 0 && fstat(fd, &facts) == 0 && facts.st_uid == geteuid() &&
        time(NULL) - facts.st_mtime > least_age && flock(fd, LOCK_EX | LOCK_NB) == 0)
        folder_remove(path);
}

static void remove_abandoned(const char *parent, const char *own_prefix)
{
    DIR *entries = opendir(parent);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char path[PATH_MAX];
        const bool own = string_starts_with(entry->d_name, own_prefix);
        if (string_starts_with(entry->d_name, FOLDER_PREFIX) &&
            snprintf(path, sizeof path, "%s/%s", parent, entry->d_name) < (int)sizeof path)
            remove_if_abandoned(path, own ? ABANDONED_SECONDS : ABANDONED_ELSEWHERE_SECONDS);
    }
    closedir(entries);
}

/* dlopen replaces words such as $LIB in a path. A disk without a limit gives a total of 0. */
static bool suits_kernels(const char *path)
{
    struct statvfs disk;
    return !strchr(path, '$') && statvfs(path, &disk) == 0 && !(disk.f_flag & ST_NOEXEC) &&
           (!disk.f_blocks || (uint64_t)disk.f_bavail * disk.f_frsize >= NEEDED_BYTES) &&
           (!disk.f_files || disk.f_favail >= NEEDED_FILES);
}

static Status adopt_folder(const char *path, void *own_prefix)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);
    remove_abandoned(parent, own_prefix);
    if (!suits_kernels(path) ||
        snprintf(folder.path, sizeof folder.path, "%s", path) >= (int)sizeof folder.path) {
        rmdir(path);
        return STATUS_FAILED;
    }
    folder.owner = getpid();
    folder.lock = open(path, FOLDER_FLAGS);
    flock(folder.lock, LOCK_EX | LOCK_NB);
    return STATUS_OK;
}

__attribute__((destructor)) static void remove_folder(void)
{
    if (folder.owner != getpid())
        return;
    folder_remove(folder.path);
    close(folder.lock);
    folder.owner = 0;
}

/* Sets the stack of new threads to `bytes`, unless that is 0, and to no less than `least`. Gives
 * what it was. */
static size_t set_default_stack(size_t bytes, size_t least)
{
    pthread_attr_t attributes;
    size_t before = 0;
    if (pthread_getattr_default_np(&attributes) != 0)
        return 0;
    pthread_attr_getstacksize(&attributes, &before);
    if (pthread_attr_setstacksize(&attributes, max_u64(bytes ? bytes : before, least)) == 0)
        pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return before;
}

bool pocl_before_start(void)
{
    users_stack = set_default_stack(0, SMALLEST_STACK);
    users_setting = environment_get(FOLDER_VARIABLE);
    char host[HOST_NAME_MAX + 1] = "", prefix[sizeof host + 16];
    gethostname(host, sizeof host - 1);
    snprintf(prefix, sizeof prefix, FOLDER_PREFIX "%s.", host);
    const bool made =
        folder_try_temporary(users_setting, "pocl", prefix, adopt_folder, prefix) == STATUS_OK;
    /* PoCL must not fall back to a folder that was refused here. */
    environment_set(FOLDER_VARIABLE, made ? folder.path : "/dev/null/none");
    return made;
}

void pocl_after_start(bool started)
{
    set_default_stack(users_stack, 0);
    environment_set(FOLDER_VARIABLE, users_setting);
    /* Otherwise each kernel is compiled again at its first launch, outside the cached binary. */
    if (started && !environment_get(SPECIALIZATION_VARIABLE))
        environment_set(SPECIALIZATION_VARIABLE, "0");
    if (!started)
        remove_folder();
}
