#include "backend/opencl/discover.h"
#include "backend/opencl/drivers.h"
#include "core/cache.h"
#include "core/file.h"
#include "core/folder.h"
#include "core/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define VENDORS_VARIABLE "OCL_ICD_VENDORS"
#define SETUP "`source /opt/xilinx/xrt/setup.sh`"
#define PROBE_SECONDS 20.0

static struct {
    int refusals;        /* of drivers that are broken */
    char complaint[160]; /* the last words of the latest */
    /* What the loader is then shown, in place of the user's setting: a folder of the others. */
    char folder[PATH_MAX];
    const char *users_setting;
} xrt;

static void note_broken(const char *words)
{
    xrt.refusals++;
    size_t end = strlen(words);
    while (end && words[end - 1] == '\n')
        end--;
    const char *newline = memrchr(words, '\n', end), *line = newline ? newline + 1 : words;
    const char *exception = strstr(line, "what():");
    line = exception ? exception + strlen("what():") : line;
    line += strspn(line, " ");
    snprintf(xrt.complaint, sizeof xrt.complaint, "%.*s", (int)strcspn(line, "\n"),
             *line ? line : "it gives no reason");
}

/* To emulate, XRT makes a folder beside the program, and gives its path to chmod through a shell,
 * unquoted. With a space in it, that would reach other files, and XRT then hangs. */
static bool would_misread(const char *program)
{
    const char *mode = xrt_emulation_mode();
    return mode && strstr(mode, "_emu") && strpbrk(program, " \t\n'\"\\$`&;|<>()*?[]");
}

/* Reads until the child succeeds or ends, or its time is up. What happens before it has begun is
 * not the driver's doing. */
static bool hears_failure(int input, Text *words)
{
    const double deadline = clock_seconds() + PROBE_SECONDS;
    bool begun = false;
    for (double left; (left = deadline - clock_seconds()) > 0;) {
        char piece[512];
        if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, (int)(1000 * left) + 1) <= 0)
            continue;
        const ssize_t length = read(input, piece, begun ? sizeof piece : 1);
        if (length <= 0)
            return begun;
        if (memchr(piece, PROBE_SUCCEEDED, (size_t)length))
            return false;
        if (begun && words->length < MIB)
            text_append_bytes(words, piece, (size_t)length);
        begun |= *piece == PROBE_BEGUN;
    }
    text_printf(words, "\nno answer within %g seconds", PROBE_SECONDS);
    return begun;
}

static Status run_probe(const char *folder, const char *library)
{
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%s/offload-probe", folder);
    if (would_misread(program))
        return STATUS_FAILED;
    fork_hold_off(); /* a file cannot be run while a forked child has it open for writing */
    const Status written = file_replace(program, probe_program, probe_program_size, false);
    fork_allow();
    int ends[2];
    if (written != STATUS_OK || chmod(program, 0700) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return STATUS_FAILED;
    pid_t child;
    SCOPED_FD input = ends[0];
    const int error =
        child_start((const char *[]){program, library, NULL}, folder, -1, ends[1], 0, &child);
    close(ends[1]);
    if (error)
        return STATUS_FAILED;
    SCOPED_TEXT words = {0};
    if (hears_failure(input, &words))
        note_broken(text_string(&words));
    if (waitpid(child, NULL, WNOHANG) == 0) {
        kill(child, SIGKILL);
        child_wait(child);
    }
    return STATUS_OK;
}

static Status probe_in(const char *folder, void *library)
{
    const Status status = run_probe(folder, library);
    folder_remove(folder);
    return status;
}

/* Whether it is seen to crash, hang or offer no platform. With no process to be had, it gets the
 * benefit of the doubt. */
static bool is_broken_xrt(const char *label, char *library)
{
    if (!strcasestr(label, "xilinx") && !strcasestr(library, "xilinx"))
        return false;
    const int before = xrt.refusals;
    char own_path[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own_path, sizeof own_path - 1) > 0 && would_misread(own_path))
        note_broken("it cannot emulate for a program with a space or a shell's symbol in its path, "
                    "so copy the program to a plainer folder");
    else
        (void)folder_try_temporary(NULL, OPENCL_CACHE, CACHE_TEMPORARY_PREFIX, probe_in, library);
    return xrt.refusals != before;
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
static bool names_broken_xrt(const char *path)
{
    SCOPED_TEXT library = {0};
    if (file_read_all(path, PATH_MAX, &library) != STATUS_OK || !library.length)
        return false;
    library.data[strcspn(library.data, "\r\n")] = '\0';
    return is_broken_xrt(basename(path), library.data);
}

static Status keep_folder(const char *folder, void *unused)
{
    (void)unused;
    snprintf(xrt.folder, sizeof xrt.folder, "%s", folder);
    return STATUS_OK;
}

/* With no folder to be had, the loader is shown no driver at all. */
static void hide_drivers(void)
{
    (void)folder_try_temporary(NULL, OPENCL_CACHE, CACHE_TEMPORARY_PREFIX, keep_folder, NULL);
    environment_set(VENDORS_VARIABLE, *xrt.folder ? xrt.folder : "/nonexistent");
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static void show_driver(const char *vendors, const char *name)
{
    char path[PATH_MAX], original[PATH_MAX], link[PATH_MAX];
    if (*xrt.folder && join(path, vendors, name) && realpath(path, original) &&
        join(link, xrt.folder, name))
        (void)!symlink(original, link);
}

/* False if it is no folder. */
static bool screen_folder(const char *vendors)
{
    struct dirent **entries = NULL;
    const int count = scandir(vendors, &entries, is_icd, NULL);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        if (join(path, vendors, entries[i]->d_name) && names_broken_xrt(path))
            entries[i]->d_name[0] = '\0';
    }
    if (xrt.refusals)
        hide_drivers();
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0])
            show_driver(vendors, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

/* As ocl-icd reads the variable: a folder, an .icd file, or a library. */
void xrt_before_start(void)
{
    const char *usual = environment_get("OPENCL_VENDOR_PATH");
    usual = usual && *usual ? usual : "/etc/OpenCL/vendors";
    char chosen[PATH_MAX], among_usual[PATH_MAX];
    const char *setting = xrt.users_setting = environment_get(VENDORS_VARIABLE);
    snprintf(chosen, sizeof chosen, "%s", setting && *setting ? setting : usual);
    if (screen_folder(chosen) || !setting || !*setting)
        return;
    if (!is_icd_name(chosen))
        is_broken_xrt("", chosen);
    else if (join(among_usual, usual, chosen) && access(among_usual, R_OK) == 0)
        names_broken_xrt(among_usual);
    else
        names_broken_xrt(chosen);
    if (xrt.refusals)
        hide_drivers();
}

void xrt_after_start(void)
{
    if (xrt.refusals)
        environment_set(VENDORS_VARIABLE, xrt.users_setting);
    if (*xrt.folder)
        folder_remove(xrt.folder);
}

const char *xrt_emulation_mode(void)
{
    const char *mode = environment_get("XCL_EMULATION_MODE");
    return mode && *mode ? mode : NULL;
}

void xrt_explain_absence(bool has_platform, char *reason, size_t size)
{
    const bool emulating = xrt_emulation_mode() != NULL;
    if (xrt.refusals)
        snprintf(reason, size, "XRT does not start (%s); run " SETUP "%s", xrt.complaint,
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
