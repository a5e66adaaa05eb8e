#include "build.h"

#include "backend/fpga/bitstream.h"
#include "backend/fpga/platform.h"
#include "core/file.h"
#include "shell_check.h"
#include "synthesis_report.h"
#include "verilog.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_DESCRIPTION MIB
#define LONGEST_SOURCE (64 * MIB)
#define PACKAGED "packaged.xclbin"
#define SHELL_REPORT "platforminfo.txt"

/* Generated from this folder's Tcl; ends with a NULL name. */
extern const DeviceFile script_files[];

typedef struct {
    const BuildRequest *request;
    Text description, kernel, source, settings, name, report, result;
    Verilog verilog;
    Bitstream bitstream;
    char out[PATH_MAX], work[PATH_MAX]; /* absolute, since Vitis runs in `work` */
} Build;

/* The engine.c of an hls target starts with parameters, in place of which come this build's. */
static const char *skip_parameters(const char *kernel)
{
    static const char *const parameters[] = {"ENGINE_DESIGN", "ENGINE_FLOAT64", "ENGINE_FLUSH",
                                             "GEMM_ARRAY_ROWS", NULL};
    char name[32];
    for (int length = 0; sscanf(kernel, "#define %31s %*s %n", name, &length) == 1 && length &&
                         name_index(parameters, name) >= 0;
         length = 0)
        kernel += length;
    return kernel;
}

/* Otherwise this would show only on the card, hours later. */
static Status check_interface(const char *kernel, const char *path)
{
    static const char definition[] = "#define ENGINE_INTERFACE_VERSION ";
    const char *line = strstr(kernel, definition);
    const long version = line ? strtol(line + strlen(definition), NULL, 0) : 0;
    if (!line || version == ENGINE_INTERFACE_VERSION)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s has interface version %ld, and this offload needs %d; start from the engine.c "
                "of the target hls-BOARD, or leave OFFLOAD_BITSTREAM_SOURCE empty",
                path, version, ENGINE_INTERFACE_VERSION);
}

static Status generate_from_c(Build *build)
{
    const char *path = build->request->source;
    Manifest *manifest = &build->bitstream.manifest;
    Platform *platform = &manifest->platform;
    TRY(file_read_all(path, LONGEST_SOURCE, &build->kernel));
    const char *kernel = skip_parameters(text_string(&build->kernel));
    if (!strstr(kernel, KERNEL_NAME))
        return FAIL(STATUS_INVALID, "%s has no kernel " KERNEL_NAME "; name another file", path);
    TRY(check_interface(kernel, path));
    platform->float64 |= build->request->float64;
    /* The cores of Vitis HLS flush subnormals by themselves. */
    manifest->design = design_append_source(
        &build->source, (EngineSwitches){.float64 = platform->float64}, &platform->gemm, kernel);
    return text_status(&build->source);
}

static Status generate_from_verilog(Build *build)
{
    Manifest *manifest = &build->bitstream.manifest;
    TRY(verilog_generate(manifest->platform.gemm.array_rows, &build->verilog));
    manifest->design = build->verilog.design;
    manifest->platform.float64 = true; /* device/rtl has no switch for it */
    return STATUS_OK;
}

/* Variants of one board lie side by side: u250, u250-custom-hw_emu, u250-synthesis. */
static Status choose_name(Build *build)
{
    const BuildRequest *request = build->request;
    const char *file = basename(request->description);
    text_append_bytes(&build->name, file, strcspn(file, "."));
    text_append(&build->name, request->source ? "-custom" : "");
    text_append(&build->name, request->float64 ? "-float64" : "");
    text_append(&build->name, request->emulation ? "-hw_emu" : "");
    text_append(&build->name, request->synthesis ? "-synthesis" : "");
    return text_status(&build->name);
}

static Status generate(Build *build)
{
    const BuildRequest *request = build->request;
    Manifest *manifest = &build->bitstream.manifest;
    TRY(file_read_all(request->description, LONGEST_DESCRIPTION, &build->description));
    TRY(platform_parse(text_string(&build->description), request->description,
                       &manifest->platform));
    manifest->emulation = request->emulation;
    TRY(request->source ? generate_from_c(build) : generate_from_verilog(build));
    return choose_name(build);
}

/* Only a warning, since Vivado has the last word. */
static void estimate_fit(const Platform *platform)
{
    const Fullness fullest =
        platform_fullest(platform, resources_of_unit(platform->gemm.array_rows));
    if (fullest.share > FULLEST_REGION)
        fprintf(stderr,
                "offload-bitstream: warning: by Yosys's counts, the design would take %.0f%% of "
                "the %s of a region, and may not route; if it does not, lower %s in the "
                "description\n",
                100 * fullest.share, resource_names[fullest.resource],
                platform->gemm.array_rows > FEWEST_ARRAY_ROWS ? "gemm.array_rows" : "clock_mhz");
}

static Status require_tool(const Build *build, const char *tool)
{
    Text path = {0};
    struct stat facts;
    const bool found = file_find_program(tool, (int)strlen(tool), &path, &facts);
    text_free(&path);
    if (found || build->request->dry_run)
        return STATUS_OK;
    if (build->request->synthesis)
        return FAIL(STATUS_FAILED,
                    "%s is not on PATH. Install AMD's Vivado with its Alveo parts, and source its "
                    "settings64.sh. The target vivado-BOARD-dry-run, or --dry-run, prints the "
                    "command without running it",
                    tool);
    return FAIL(STATUS_FAILED,
                "%s is not on PATH. Install AMD's Vitis, which includes Vivado, and the "
                "development platform %s, and source Vitis's settings64.sh. The target "
                "bitstream-BOARD-dry-run, or --dry-run, prints the commands without running them",
                tool, build->bitstream.manifest.platform.shell);
}

static Status make_folder(const char *parent, const char *name, char absolute[PATH_MAX])
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", parent, name) >= (int)sizeof path)
        return FAIL(STATUS_INVALID, "%.200s is too long a path; choose another folder", parent);
    TRY(file_make_folders(path, 0777));
    if (access(path, W_OK) != 0 || !realpath(path, absolute))
        return FAIL_ERRNO(STATUS_FAILED, "cannot write to %s", path);
    return STATUS_OK;
}

/* The lock lasts as long as the process. */
static Status enter_work_folder(Build *build)
{
    TRY(make_folder(build->request->work, build->name.data, build->work));
    const int folder = open(build->work, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fchdir(folder) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot work in %s", build->work);
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(STATUS_FAILED, "another build is running in %s; wait for it", build->work);
    printf("# in %s\n", build->work);
    return STATUS_OK;
}

static Status write_text(const char *name, const Text *text)
{
    TRY(text_status(text));
    return file_replace(name, text->data, text->length, false);
}

/* Empties the settings. */
static Status write_settings(Build *build, const char *name)
{
    TRY(write_text(name, &build->settings));
    text_clear(&build->settings);
    return STATUS_OK;
}

/* `words` ends with a NULL. `actions` may be NULL. */
static Status spawn_tool(const Build *build, const char *const *words,
                         const posix_spawn_file_actions_t *actions)
{
    pid_t child;
    int result;
    errno = posix_spawnp(&child, words[0], actions, NULL, (char *const *)words, environ);
    if (errno || waitpid(child, &result, 0) < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot run %s", words[0]);
    if (result != 0 && strcmp(words[0], "vivado") == 0)
        return FAIL(STATUS_FAILED, "vivado failed; see %s/vivado.log", build->work);
    if (result != 0)
        return FAIL(STATUS_FAILED,
                    "`%s %s` failed; its logs are in %s. If it found no platform, install %s, or "
                    "add its folder to PLATFORM_REPO_PATHS",
                    words[0], words[1], build->work, build->bitstream.manifest.platform.shell);
    return STATUS_OK;
}

/* None of the words needs quoting: a description's names are plain, and no word is a path. */
static Status run_tool(const Build *build, const char *const *words)
{
    for (const char *const *word = words; *word; word++)
        printf("%s%c", *word, word[1] ? ' ' : '\n');
    fflush(stdout);
    return build->request->dry_run ? STATUS_OK : spawn_tool(build, words, NULL);
}

static Status read_shell_report(Build *build)
{
    const char *const words[] = {"platforminfo", "--platform",
                                 build->bitstream.manifest.platform.shell, NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return FAIL_NO_MEMORY();
    const Status status = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, SHELL_REPORT,
                                                           O_WRONLY | O_CREAT | O_TRUNC, 0666) == 0
                              ? spawn_tool(build, words, &actions)
                              : FAIL_NO_MEMORY();
    posix_spawn_file_actions_destroy(&actions);
    TRY(status);
    return file_read_all(SHELL_REPORT, LONGEST_DESCRIPTION, &build->report);
}

/* The estimate goes by the installed shell where that is known, and else by the description. */
static Status check_fit(Build *build)
{
    Platform platform = build->bitstream.manifest.platform;
    bool found = true;
    if (!build->request->dry_run) {
        TRY(read_shell_report(build));
        TRY(shell_check_regions(text_string(&build->report), &platform, &found));
    }
    if (!found)
        fprintf(stderr, "offload-bitstream: warning: " SHELL_REPORT " lists no resources per SLR, "
                        "so the description's regions are unchecked\n");
    if (!build->request->source)
        estimate_fit(&platform);
    return STATUS_OK;
}

#define RUN(build, ...) run_tool(build, (const char *const[]){__VA_ARGS__, NULL})

/* The script names only files beside it, so no path ever passes through Tcl. */
static Status run_vivado(const Build *build, const char *script)
{
    TRY(write_text("offload_unit.sv", &build->verilog.unit));
    TRY(write_text(KERNEL_NAME ".v", &build->verilog.wrapper));
    for (const DeviceFile *file = script_files; file->name; file++) {
        if (strcmp(file->name, script) == 0)
            TRY(file_replace(script, file->content, strlen(file->content), false));
    }
    return RUN(build, "vivado", "-mode", "batch", "-nojournal", "-notrace", "-source", script);
}

static Status run_vitis(Build *build)
{
    const Platform *platform = &build->bitstream.manifest.platform;
    const char *shell = platform->shell, *target = build->request->emulation ? "hw_emu" : "hw";
    char clock[16];
    snprintf(clock, sizeof clock, "%u", platform->clock_mhz);
    design_append_link_configuration(&build->settings, platform);
    TRY(write_settings(build, "link.cfg"));
    if (build->request->source) {
        TRY(write_text("kernel.c", &build->source));
        TRY(RUN(build, "v++", "--compile", "--target", target, "--platform", shell,
                "--kernel_frequency", clock, "--kernel", KERNEL_NAME, "--output", "kernel.xo",
                "kernel.c"));
    } else {
        TRY(run_vivado(build, "package.tcl"));
    }
    TRY(RUN(build, "v++", "--link", "--target", target, "--platform", shell, "--kernel_frequency",
            clock, "--config", "link.cfg", "--output", "linked.xclbin", "kernel.xo"));
    TRY(RUN(build, "v++", "--package", "--target", target, "--platform", shell, "--output",
            PACKAGED, "linked.xclbin"));
    return build->request->emulation ? RUN(build, "emconfigutil", "--platform", shell) : STATUS_OK;
}

static Status install_file(Build *build, const char *name, const char *suffix, const Text *content)
{
    text_clear(&build->result);
    text_printf(&build->result, "%s/%s%s", build->out, name, suffix);
    TRY(text_status(&build->result));
    return file_replace(build->result.data, content->data, content->length, true);
}

static Status install_emulation_settings(Build *build)
{
    Text settings = {0};
    Status status = file_read_all("emconfig.json", LONGEST_DESCRIPTION, &settings);
    if (status == STATUS_OK)
        status = install_file(build, "emconfig", ".json", &settings);
    text_free(&settings);
    return status;
}

/* v++ succeeds all the same, and says so only in the middle of its log. */
static void warn_of_lower_clock(const Build *build)
{
    const uint32_t reached = build->bitstream.xclbin.clock_mhz;
    const uint32_t wanted = build->bitstream.manifest.platform.clock_mhz;
    if (reached && reached < wanted)
        fprintf(stderr,
                "offload-bitstream: warning: the design missed its timing at %u MHz, so v++ set "
                "its clock to %u MHz. The timing reports are under %s/_x/reports\n",
                wanted, reached, build->work);
}

static Status install(Build *build)
{
    Bitstream *bitstream = &build->bitstream;
    if (bitstream_read_content(PACKAGED, bitstream) != STATUS_OK)
        return FAIL(STATUS_FAILED, "v++ wrote %s/" PACKAGED ", but %s", build->work,
                    error_last()->message);
    memcpy(bitstream->manifest.uuid, bitstream->xclbin.uuid, sizeof bitstream->manifest.uuid);
    if (build->request->emulation)
        TRY(install_emulation_settings(build));
    TRY(install_file(build, build->name.data, XCLBIN_SUFFIX, &bitstream->content));
    TRY(manifest_write(build->result.data, &bitstream->manifest, build->description.data));
    printf("# wrote %s and its manifest\n", build->result.data);
    warn_of_lower_clock(build);
    if (build->request->emulation)
        printf("# to use it, set XCL_EMULATION_MODE=hw_emu and EMCONFIG_PATH=%s\n", build->out);
    return STATUS_OK;
}

static Status make_bitstream(Build *build)
{
    const BuildRequest *request = build->request;
    /* Whatever can fail is tried before the hours of synthesis. */
    if (!request->source)
        TRY(require_tool(build, "vivado"));
    TRY(require_tool(build, "v++"));
    TRY(require_tool(build, "platforminfo"));
    if (request->emulation)
        TRY(require_tool(build, "emconfigutil"));
    if (!request->dry_run)
        TRY(make_folder(request->out, ".", build->out));
    TRY(enter_work_folder(build));
    TRY(check_fit(build));
    /* One that is left from an earlier design must not get this one's manifest. */
    if (!request->dry_run)
        unlink(PACKAGED);
    TRY(run_vitis(build));
    return request->dry_run ? STATUS_OK : install(build);
}

static Status synthesize_unit(Build *build)
{
    const Platform *platform = &build->bitstream.manifest.platform;
    if (!*platform->part)
        return FAIL(STATUS_INVALID,
                    "the description of the %s has no `part`; add it, as in platforms/u250.cfg",
                    platform->board);
    TRY(require_tool(build, "vivado"));
    TRY(enter_work_folder(build));
    text_printf(&build->settings, "set part %s\n", platform->part);
    TRY(write_settings(build, "board.tcl"));
    text_printf(&build->settings, "create_clock -name ap_clk -period %.3f [get_ports ap_clk]\n",
                1e3 / platform->clock_mhz);
    TRY(write_settings(build, "clock.xdc"));
    /* An earlier design's figures must not pass for this one's. */
    if (!build->request->dry_run)
        unlink(WORST_PATH_FILE);
    TRY(run_vivado(build, "synthesize.tcl"));
    if (build->request->dry_run)
        return STATUS_OK;
    TRY(synthesis_report_append(&build->report, platform));
    printf("\n%s# Vivado's reports and its checkpoint are in %s\n", build->report.data,
           build->work);
    return write_text("summary.txt", &build->report);
}

Status build_run(const BuildRequest *request)
{
    Build build = {.request = request};
    Status status = generate(&build);
    if (status == STATUS_OK)
        status = request->synthesis ? synthesize_unit(&build) : make_bitstream(&build);
    Text *texts[] = {&build.description, &build.kernel, &build.source, &build.settings,
                     &build.name,        &build.report, &build.result};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    verilog_free(&build.verilog);
    bitstream_free(&build.bitstream);
    return status;
}
