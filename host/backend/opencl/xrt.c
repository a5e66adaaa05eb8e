#include "backend/opencl/drivers.h"

#include "backend/opencl/discover.h"
#include "core/cache.h"
#include "core/file.h"
#include "core/folder.h"
#include "core/process.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VENDORS_VARIABLE "OCL_ICD_VENDORS"
#define SETUP "`source /opt/xilinx/xrt/setup.sh`"

static void keep_last_line(XrtProbe *probe, const char *words)
{
    size_t end = strlen(words);
    while (end && words[end - 1] == '\n')
        end--;
    const char *newline = memrchr(words, '\n', end), *line = newline ? newline + 1 : words;
    const char *exception = strstr(line, "what():");
    line = exception ? exception + strlen("what():") : line;
    line += strspn(line, " ");
    snprintf(probe->complaint, sizeof probe->complaint, "%.*s", (int)strcspn(line, "\n"),
             *line ? line : "it gives no reason");
}

/* To emulate, XRT makes a folder beside the program, and gives its path to chmod through a shell,
 * unquoted. With a space in it, that would reach other files, and XRT then hangs. */
static bool would_misread_own_path(Text *words)
{
    const char *mode = xrt_emulation_mode();
    char path[PATH_MAX] = "";
    if (!mode || !strstr(mode, "_emu") || readlink("/proc/self/exe", path, sizeof path - 1) < 0 ||
        !strpbrk(path, " \t\n'\"\\$`&;|<>()*?[]"))
        return false;
    text_append(words, "it cannot emulate for a program with a space or a shell's symbol in its "
                       "path, so copy the program to a plainer folder");
    return true;
}

static bool is_broken_xrt(const char *label, const char *library, XrtProbe *probe)
{
    if (!strcasestr(label, "xilinx") && !strcasestr(library, "xilinx"))
        return false;
    Text words = {0};
    const bool broken = would_misread_own_path(&words) || probe_finds_broken(library, &words);
    if (broken)
        keep_last_line(probe, text_string(&words));
    text_free(&words);
    probe->broken |= broken;
    return broken;
}

static bool is_icd_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".icd") == 0;
}

static int is_icd(const struct dirent *entry)
{
    return is_icd_name(entry->d_name);
}

/* An .icd file holds the name of a library. */
static bool names_broken_xrt(const char *path, XrtProbe *probe)
{
    Text library = {0};
    bool broken = false;
    if (file_read_all(path, PATH_MAX, &library) == STATUS_OK && library.length) {
        library.data[strcspn(library.data, "\r\n")] = '\0';
        broken = is_broken_xrt(basename(path), library.data, probe);
    }
    text_free(&library);
    return broken;
}

static bool make_folder_in(const char *parent, Text *folder)
{
    char resolved[PATH_MAX];
    if (!parent || trust_folder(parent, resolved) != STATUS_OK)
        return false;
    text_clear(folder);
    text_printf(folder, "%s/offload-vendors.XXXXXX", resolved);
    if (!folder->failed && mkdtemp(folder->data))
        return true;
    text_clear(folder);
    return false;
}

/* With no folder to be had, the loader is shown no driver at all. */
static void hide_drivers(XrtProbe *probe)
{
    Text cache = {0};
    const bool made = make_folder_in(environment_get("TMPDIR"), &probe->folder) ||
                      make_folder_in("/tmp", &probe->folder) ||
                      (cache_folder(OPENCL_CACHE, &cache) == STATUS_OK &&
                       make_folder_in(cache.data, &probe->folder));
    text_free(&cache);
    const char *setting = environment_get(VENDORS_VARIABLE);
    probe->users_setting = setting ? strdup(setting) : NULL;
    probe->hidden = true;
    environment_set(VENDORS_VARIABLE, made ? probe->folder.data : "/nonexistent");
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static void show_driver(const XrtProbe *probe, const char *vendors, const char *name)
{
    char path[PATH_MAX], original[PATH_MAX], link[PATH_MAX];
    if (probe->folder.length && join(path, vendors, name) && realpath(path, original) &&
        join(link, probe->folder.data, name))
        (void)!symlink(original, link);
}

/* False if it is no folder. */
static bool screen_folder(const char *vendors, XrtProbe *probe)
{
    struct dirent **entries = NULL;
    const int count = scandir(vendors, &entries, is_icd, NULL);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        if (join(path, vendors, entries[i]->d_name) && names_broken_xrt(path, probe))
            entries[i]->d_name[0] = '\0';
    }
    if (probe->broken)
        hide_drivers(probe);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0])
            show_driver(probe, vendors, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

/* As ocl-icd reads the variable: a folder, an .icd file, or a library. */
void xrt_before_start(XrtProbe *probe)
{
    const char *usual = environment_get("OPENCL_VENDOR_PATH");
    usual = usual && *usual ? usual : "/etc/OpenCL/vendors";
    char chosen[PATH_MAX], among_usual[PATH_MAX];
    const char *setting = environment_get(VENDORS_VARIABLE);
    snprintf(chosen, sizeof chosen, "%s", setting && *setting ? setting : usual);
    if (screen_folder(chosen, probe) || !setting || !*setting)
        return;
    if (!is_icd_name(chosen))
        is_broken_xrt("", chosen, probe);
    else if (join(among_usual, usual, chosen) && access(among_usual, R_OK) == 0)
        names_broken_xrt(among_usual, probe);
    else
        names_broken_xrt(chosen, probe);
    if (probe->broken)
        hide_drivers(probe);
}

void xrt_after_start(XrtProbe *probe)
{
    if (probe->users_setting || probe->hidden)
        environment_set(VENDORS_VARIABLE, probe->users_setting);
    free(probe->users_setting);
    DIR *entries = probe->folder.length ? opendir(probe->folder.data) : NULL;
    if (entries) {
        for (const struct dirent *entry; (entry = readdir(entries));)
            unlinkat(dirfd(entries), entry->d_name, 0);
        closedir(entries);
        rmdir(probe->folder.data);
    }
    text_free(&probe->folder);
}

const char *xrt_emulation_mode(void)
{
    const char *mode = environment_get("XCL_EMULATION_MODE");
    return mode && *mode ? mode : NULL;
}

void xrt_explain_absence(const XrtProbe *probe, bool has_platform, char *reason, size_t size)
{
    const bool emulating = xrt_emulation_mode() != NULL;
    if (probe->broken)
        snprintf(reason, size, "XRT does not start (%s); run " SETUP "%s", probe->complaint,
                 emulating ? ", or unset XCL_EMULATION_MODE" : ", and try `xbutil examine`");
    else if (!has_platform)
        snprintf(reason, size,
                 "XRT is not among the OpenCL platforms; install it with its "
                 "/etc/OpenCL/vendors/xilinx.icd, and run " SETUP "%s",
                 emulating ? ", or unset XCL_EMULATION_MODE" : "");
    else if (emulating)
        snprintf(reason, size,
                 "XRT emulates no card; set EMCONFIG_PATH to the folder of emconfig.json, or unset "
                 "XCL_EMULATION_MODE");
    else
        snprintf(reason, size,
                 "XRT does not drive it; `xbutil examine` shows whether the xocl driver is loaded "
                 "and the card has its shell");
}
