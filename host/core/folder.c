#include "core/folder.h"

#include "core/cache.h"
#include "core/process.h"

#include <ftw.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool trust_is_private(const struct stat *facts)
{
    return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

/* In a rootless container the machine's root has another number, and still owns /proc. */
static bool is_trusted_owner(uid_t owner)
{
    struct stat proc;
    return owner == geteuid() || owner == 0 || (stat("/proc", &proc) == 0 && owner == proc.st_uid);
}

/* Many systems give each user a group of the same name, and make new folders writable by it. */
static bool is_personal_group(gid_t id)
{
    char user_strings[1024], group_strings[1024];
    struct passwd user_entry, *user = NULL;
    struct group group_entry, *group = NULL;
    getpwuid_r(geteuid(), &user_entry, user_strings, sizeof user_strings, &user);
    if (!user || user->pw_gid != id)
        return false;
    getgrgid_r(id, &group_entry, group_strings, sizeof group_strings, &group);
    if (!group || strcmp(group->gr_name, user->pw_name) != 0)
        return false;
    for (char **member = group->gr_mem; *member; member++) {
        if (strcmp(*member, user->pw_name) != 0)
            return false;
    }
    return true;
}

static bool others_can_replace_entries(const char *path, const struct stat *facts)
{
    if (facts->st_mode & S_ISVTX)
        return false;
    if (facts->st_mode & S_IWOTH)
        return true;
    /* With an access list, the group's bits stand for everyone on it. */
    return (facts->st_mode & S_IWGRP) && (!is_personal_group(facts->st_gid) ||
                                          getxattr(path, "system.posix_acl_access", NULL, 0) > 0);
}

static Status check_one(const char *path)
{
    struct stat facts;
    if (lstat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return FAIL(STATUS_FAILED, "%s is not a folder", path);
    if (!is_trusted_owner(facts.st_uid))
        return FAIL(STATUS_INVALID, "%s belongs to another user", path);
    if (others_can_replace_entries(path, &facts))
        return FAIL(STATUS_INVALID, "other users can write to %s", path);
    return STATUS_OK;
}

/* From the top down: what has passed can no longer change, so there is no race. */
Status trust_folder(const char *path, char resolved[PATH_MAX])
{
    if (!realpath(path, resolved))
        return FAIL_ERRNO(STATUS_FAILED, "cannot use the folder %s", path);
    TRY(check_one("/"));
    for (char *slash = resolved; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        const Status status = check_one(resolved);
        *slash = '/';
        TRY(status);
    }
    return check_one(resolved);
}

static Status try_place(const char *place, const char *prefix, FolderUser *use, void *context)
{
    char resolved[PATH_MAX], folder[PATH_MAX];
    TRY(trust_folder(place, resolved));
    errno = ENAMETOOLONG;
    if (snprintf(folder, sizeof folder, "%s/%sXXXXXX", resolved, prefix) > LONGEST_TEMPORARY ||
        !mkdtemp(folder))
        return FAIL_ERRNO(STATUS_FAILED, "cannot make a temporary folder in %s", place);
    return use(folder, context);
}

Status folder_try_temporary(const char *first_place, const char *kind, const char *prefix,
                            FolderUser *use, void *context)
{
    if (first_place && try_place(first_place, prefix, use, context) == STATUS_OK)
        return STATUS_OK;
    SCOPED_TEXT cache = {0};
    const char *const places[] = {cache_folder(kind, &cache) == STATUS_OK ? cache.data : NULL,
                                  environment_get("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (places[i] && try_place(places[i], prefix, use, context) == STATUS_OK)
            return STATUS_OK;
    }
    const Error error = *error_last();
    if (try_place("/dev/shm", prefix, use, context) == STATUS_OK)
        return STATUS_OK;
    *error_last() = error;
    return STATUS_FAILED;
}
