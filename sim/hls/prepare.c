/* offload-hls: prints how full a board's dies are and, given a folder, writes there the
 * kernel's text and the board's settings for Vitis HLS. */
#include "backend/fpga/platform.h"
#include "core/file.h"

#include <stdio.h>
#include <string.h>

static Status print_fit(const Platform *platform)
{
    Text table = {0};
    platform_append_fit(&table, platform, resources_of_unit(platform->gemm.array_rows));
    const Status status = text_status(&table);
    fputs(text_string(&table), stdout);
    text_free(&table);
    return status;
}

/* Empties the text. */
static Status write_text(const char *folder, const char *name, Text *text)
{
    Text path = {0};
    text_printf(&path, "%s/%s", folder, name);
    Status status = text_status(path.failed ? &path : text);
    if (status == STATUS_OK)
        status = file_replace(path.data, text->data, text->length, false);
    text_free(&path);
    text_free(text);
    return status;
}

static Status write_folder(const Platform *platform, const char *folder)
{
    if (!*platform->part)
        return FAIL(STATUS_INVALID,
                    "the description of the %s has no `part`; add it, as in platforms/u250.cfg",
                    platform->board);
    Text text = {0};
    design_append_source(&text, (EngineSwitches){.float64 = platform->float64}, &platform->gemm,
                         NULL);
    TRY(write_text(folder, "engine.c", &text));
    text_printf(&text, "set part %s\nset clock_mhz %u\n", platform->part, platform->clock_mhz);
    TRY(write_text(folder, "board.tcl", &text));
    /* The same as run.tcl, for the tools that take a configuration. */
    text_printf(&text,
                "part=%s\n\n[hls]\nflow_target=vitis\nclock=%uMHz\nsyn.top=" KERNEL_NAME "\n"
                "syn.file=engine.c\nsyn.csimflags=-DHLS_SIMULATION -ffp-contract=off\n"
                "tb.file=bench.c\ntb.cflags=-ffp-contract=off\n",
                platform->part, platform->clock_mhz);
    return write_text(folder, "hls_config.cfg", &text);
}

static Status prepare(const char *board, bool float64, const char *folder)
{
    Platform platform;
    TRY(platform_load(board, &platform));
    platform.float64 |= float64;
    TRY(print_fit(&platform));
    return folder ? write_folder(&platform, folder) : STATUS_OK;
}

int main(int count, char **arguments)
{
    const bool float64 = count > 1 && strcmp(arguments[1], "--float64") == 0;
    char **rest = arguments + 1 + float64;
    count -= 1 + float64;
    if (count < 1 || count > 2 || *rest[0] == '-' || *rest[count - 1] == '-') {
        fputs("usage: offload-hls [--float64] BOARD [FOLDER]\n", stderr);
        return STATUS_INVALID;
    }
    const Status status = prepare(rest[0], float64, rest[1]);
    const Error *error = error_last();
    if (status != STATUS_OK && error->line)
        fprintf(stderr, "offload-hls: %s:%d: %s\n", error->file, error->line, error->message);
    else if (status != STATUS_OK)
        fprintf(stderr, "offload-hls: %s\n", error->message);
    return (int)status;
}
