#include "backend/fpga/bitstream.h"

#include "core/file.h"
#include "core/installation.h"
#include "core/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_FILE (2 * GIB)
#define INSTALLED "share/offload/bitstreams"
#define REMEDY "; build it with a bitstream target"

static bool ports_share_a_bank(const Xclbin *xclbin, uint32_t unit)
{
    for (uint32_t bank = 0; bank < xclbin->banks.count; bank++) {
        uint32_t port = 0;
        while (port < PORT_COUNT && xclbin_connects(xclbin, unit, port, bank))
            port++;
        if (port == PORT_COUNT)
            return true;
    }
    return false;
}

static Status check_unit(const Xclbin *xclbin, uint32_t number)
{
    char name[64];
    uint32_t unit;
    snprintf(name, sizeof name, KERNEL_NAME ":" INSTANCE_NAME, number + 1);
    if (!xclbin_find_unit(xclbin, name, &unit))
        return FAIL(STATUS_INVALID, "it has no compute unit %s" REMEDY, name);
    if (xclbin_port_count(xclbin, unit) != PORT_COUNT)
        return FAIL(STATUS_INVALID, "%s has %u memory ports in place of %d" REMEDY, name,
                    xclbin_port_count(xclbin, unit), PORT_COUNT);
    if (!ports_share_a_bank(xclbin, unit))
        return FAIL(STATUS_INVALID, "the ports of %s lead to different banks" REMEDY, name);
    return STATUS_OK;
}

static Status read_xclbin(const char *path, Bitstream *bitstream)
{
    text_append(&bitstream->path, path);
    TRY(file_read_all(path, LONGEST_FILE, &bitstream->content));
    return xclbin_parse(text_string(&bitstream->content), bitstream->content.length,
                        &bitstream->xclbin);
}

static Status check_content(const Xclbin *xclbin, const Manifest *manifest)
{
    const Platform *platform = &manifest->platform;
    if (*xclbin->shell && strncmp(xclbin->shell, platform->shell, sizeof xclbin->shell - 2) != 0 &&
        !shell_matches(xclbin->shell, platform->shell))
        return FAIL(STATUS_INVALID, "it was linked for %s in place of %s" REMEDY, xclbin->shell,
                    platform->shell);
    if (xclbin->emulation != manifest->emulation)
        return FAIL(STATUS_INVALID, "it was not linked for %s" REMEDY,
                    manifest->emulation ? "hw_emu" : "hw");
    for (uint32_t unit = 0; unit < platform->unit_count; unit++)
        TRY(check_unit(xclbin, unit));
    return STATUS_OK;
}

Status bitstream_read_content(const char *path, Bitstream *bitstream)
{
    TRY(read_xclbin(path, bitstream));
    return check_content(&bitstream->xclbin, &bitstream->manifest);
}

static bool suits_shell(const Manifest *manifest, const WantedDesign *wanted)
{
    return !*wanted->shell || shell_matches(wanted->shell, manifest->platform.shell);
}

static Status check_wanted(const Manifest *manifest, const WantedDesign *wanted)
{
    if (!suits_shell(manifest, wanted))
        return FAIL(STATUS_INVALID, "it was built for %s, and the card runs %s",
                    manifest->platform.shell, wanted->shell);
    if (manifest->emulation != wanted->emulation)
        return FAIL(STATUS_INVALID, manifest->emulation
                                        ? "it is for hw_emu, which needs XCL_EMULATION_MODE=hw_emu"
                                        : "it is for a card, but XCL_EMULATION_MODE is hw_emu");
    if (wanted->float64 == (manifest->platform.float64 ? FLOAT64_NO : FLOAT64_YES))
        return FAIL(STATUS_INVALID, "it was built %s float64, against OFFLOAD_FPGA_FLOAT64",
                    manifest->platform.float64 ? "with" : "without");
    return STATUS_OK;
}

/* Adds the command that builds this bitstream again to the last error. */
static Status refuse_outdated(const Manifest *manifest, const char *part, const char *board)
{
    return FAIL(STATUS_INVALID,
                "its %s is outdated; build it again with `cmake --build build --target "
                "bitstream-%s`%s (%s)",
                part, board,
                manifest->emulation ? ", configured with -DOFFLOAD_BITSTREAM_TARGET=hw_emu" : "",
                error_last()->message);
}

static Status check_current(const Manifest *manifest)
{
    Platform current;
    const bool known = shell_find_platform(manifest->platform.shell, &current);
    if (manifest->interface != ENGINE_INTERFACE_VERSION) {
        error_set(STATUS_INVALID, "it has interface version %ld, and this offload needs %d",
                  manifest->interface, ENGINE_INTERFACE_VERSION);
        return refuse_outdated(manifest, "engine", known ? current.name : "BOARD");
    }
    /* A manifest keeps the description that it was built from, which may since have proved wrong.
     */
    if (known && platform_check_regions(&manifest->platform, &current) != STATUS_OK)
        return refuse_outdated(manifest, "layout", current.name);
    return STATUS_OK;
}

static Status load(const char *path, const WantedDesign *wanted, Bitstream *bitstream)
{
    TRY(read_xclbin(path, bitstream));
    TRY(manifest_read(path, &bitstream->manifest));
    TRY(check_current(&bitstream->manifest));
    if (strcmp(bitstream->xclbin.uuid, bitstream->manifest.uuid) != 0)
        return FAIL(STATUS_INVALID, "its manifest belongs to another build; copy both files again");
    TRY(check_content(&bitstream->xclbin, &bitstream->manifest));
    /* v++ lowers the clock of a design that misses its timing. */
    if (bitstream->xclbin.clock_mhz)
        bitstream->manifest.platform.clock_mhz = bitstream->xclbin.clock_mhz;
    if (!wanted)
        return STATUS_OK;
    TRY(check_wanted(&bitstream->manifest, wanted));
    if (wanted->real_card && !bitstream->xclbin.configures)
        return FAIL(STATUS_INVALID,
                    "it holds nothing to configure a card with; build it with Vitis");
    return STATUS_OK;
}

Status bitstream_load(const char *path, const WantedDesign *wanted, Bitstream *bitstream)
{
    const Status status = load(path, wanted, bitstream);
    if (status != STATUS_OK)
        error_add_context("bitstream %s", path);
    return status;
}

void bitstream_free(Bitstream *bitstream)
{
    text_free(&bitstream->path);
    text_free(&bitstream->content);
    *bitstream = (Bitstream){0};
}

typedef struct {
    const WantedDesign *wanted;
    Bitstream *found;
    Text *miss;
    enum { MISS_NONE, MISS_OTHER_SHELL, MISS_UNREADABLE, MISS_VARIANT, MISS_DAMAGED } nearness;
} Search;

static bool try_file(Search *search, const char *path, bool float64)
{
    Manifest manifest;
    unsigned nearness = MISS_DAMAGED;
    if (manifest_read(path, &manifest) != STATUS_OK)
        nearness = MISS_UNREADABLE;
    else if (manifest.platform.float64 != float64)
        return false;
    else if (check_wanted(&manifest, search->wanted) != STATUS_OK)
        nearness = suits_shell(&manifest, search->wanted) ? MISS_VARIANT : MISS_OTHER_SHELL;
    else if (load(path, search->wanted, search->found) == STATUS_OK)
        return true;
    bitstream_free(search->found);
    if (nearness > search->nearness) {
        search->nearness = nearness;
        text_clear(search->miss);
        text_printf(search->miss, " (%s: %s)", path, error_last()->message);
    }
    return false;
}

static int is_xclbin(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return dot && strcmp(dot, XCLBIN_SUFFIX) == 0;
}

/* One with float64 comes first, since it runs every job. */
static bool try_folder(Search *search, const char *folder)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_xclbin, versionsort);
    SCOPED_TEXT path = {0};
    bool found = false;
    for (int i = 0; !found && i < 2 * count; i++) {
        text_clear(&path);
        text_printf(&path, "%s/%s", folder, entries[i % count]->d_name);
        found = try_file(search, text_string(&path), i < count);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return found;
}

static bool try_folders(Search *search, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ':')) {
        SCOPED_TEXT folder = {0};
        text_append_bytes(&folder, list, length = strcspn(list, ":"));
        if (try_folder(search, text_string(&folder)))
            return true;
    }
    return false;
}

/* Leaves `path` saying where it looked, if there is no such folder. */
static bool find_installed_folder(char path[PATH_MAX])
{
    /* The prefix, as seen from a build folder, from bin or lib, and from lib/ARCHITECTURE. */
    static const char *const places[] = {"", "../", "../../", NULL};
    char folder[PATH_MAX];
    if (installation_folder(folder) == STATUS_OK &&
        installation_find(folder, places, INSTALLED, path) == STATUS_OK)
        return true;
    snprintf(path, PATH_MAX, INSTALLED " under the program's prefix");
    return false;
}

Status bitstream_find(const WantedDesign *wanted, Bitstream *bitstream)
{
    const char *list = environment_get("OFFLOAD_BITSTREAM_PATH");
    const bool listed = list && *list;
    SCOPED_TEXT miss = {0}, advice = {0};
    Search search = {wanted, bitstream, .miss = &miss};
    char installed[PATH_MAX];
    if (listed ? try_folders(&search, list)
               : find_installed_folder(installed) && try_folder(&search, installed))
        return STATUS_OK;
    shell_append_advice(&advice, wanted->shell, wanted->emulation);
    return FAIL(STATUS_FAILED,
                "there is no bitstream for it in %s%s; %s, or give --bitstream or "
                "OFFLOAD_BITSTREAM_PATH",
                listed ? list : installed, text_string(&miss), text_string(&advice));
}
