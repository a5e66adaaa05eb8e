#include "verilog.h"

#include "backend/fpga/platform.h"
#include "core/device_source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define TOP_FILE KERNEL_NAME ".sv"
#define TOP_START "module " KERNEL_NAME " "
/* The wrapper takes the top's own name, which is the kernel's. */
#define UNIT_NAME "offload_unit"
/* Both outlast a file, so whatever was compiled before must not decide them. The simulator wants a
 * time scale in every module if the shell has one in any. */
#define PREAMBLE                                                                                   \
    "// Written by offload-bitstream from device/rtl. Do not edit.\n"                              \
    "`timescale 1ns / 1ps\n`default_nettype wire\n"

/* Generated from device/rtl, with names such as "control/issue.sv"; ends with a NULL name. */
extern const DeviceFile rtl_files[];

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

/* The name ends at a quotation mark, or with the string. */
static Status find_file(const char *name, size_t *index)
{
    const size_t length = strcspn(name, "\"");
    for (*index = 0; rtl_files[*index].name; ++*index) {
        const char *own = rtl_files[*index].name;
        if (strncmp(own, name, length) == 0 && !own[length])
            return STATUS_OK;
    }
    return FAIL(STATUS_FAILED, "device/rtl has no file %.*s", (int)length, name);
}

/* Each file goes in once, after those that it includes. */
static Status append_file(Text *unit, size_t index, bool *taken)
{
    static const char directive[] = "`include \"";
    if (taken[index])
        return STATUS_OK;
    taken[index] = true;
    const DeviceFile *file = &rtl_files[index];
    for (const char *line = file->content; *line; line = next_line(line)) {
        if (!string_starts_with(line, directive))
            continue;
        size_t included;
        TRY(find_file(line + strlen(directive), &included));
        TRY(append_file(unit, included, taken));
    }
    text_printf(unit, "\n// ==== device/rtl/%s\n", file->name);
    for (const char *line = file->content; *line; line = next_line(line)) {
        if (string_starts_with(line, directive))
            continue;
        if (string_starts_with(line, TOP_START)) {
            text_append(unit, "module " UNIT_NAME " ");
            line += strlen(TOP_START);
        }
        text_append_bytes(unit, line, (size_t)(next_line(line) - line));
    }
    return STATUS_OK;
}

static Status join_files(Text *unit)
{
    size_t count = 0;
    while (rtl_files[count].name)
        count++;
    bool *taken = calloc(count + 1, sizeof *taken);
    Status status = taken ? STATUS_OK : FAIL_NO_MEMORY();
    text_append(unit, PREAMBLE);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = append_file(unit, i, taken);
    free(taken);
    return status == STATUS_OK ? text_status(unit) : status;
}

typedef struct {
    char direction[8], range[16], name[64];
} Port;

/* False unless the line is like "input logic [11:0] name," or "output logic name". */
static bool read_port(const char *line, Port *port)
{
    if (sscanf(line, "%7s logic %15[][0-9:] %63[a-z0-9_]", port->direction, port->range,
               port->name) == 3)
        return true;
    *port->range = '\0';
    return sscanf(line, "%7s logic %63[a-z0-9_]", port->direction, port->name) == 2;
}

/* Appends each port of the top: as a declaration, or else as a connection by name. */
static Status append_ports(Text *wrapper, bool declares)
{
    size_t top;
    TRY(find_file(TOP_FILE, &top));
    const char *separator = "";
    for (const char *line = rtl_files[top].content; *line && !string_starts_with(line, ");");
         line = next_line(line)) {
        const char *words = line + strspn(line, " ");
        if (!string_starts_with(words, "input ") && !string_starts_with(words, "output "))
            continue;
        Port port;
        if (!read_port(words, &port))
            return FAIL(STATUS_FAILED,
                        "device/rtl/" TOP_FILE ": the port `%.*s` must be one `logic` with "
                        "numbers for its range",
                        (int)strcspn(words, "\n"), words);
        if (declares)
            text_printf(wrapper, "%s    %-6s wire %-7s %s", separator, port.direction, port.range,
                        port.name);
        else
            text_printf(wrapper, "%s        .%s(%s)", separator, port.name, port.name);
        separator = ",\n";
    }
    return STATUS_OK;
}

Status verilog_generate(uint32_t array_rows, Verilog *verilog)
{
    TRY(join_files(&verilog->unit));
    verilog->design = XXH3_64bits_withSeed(verilog->unit.data, verilog->unit.length, array_rows);
    Text *wrapper = &verilog->wrapper;
    text_append(wrapper, PREAMBLE "\nmodule " KERNEL_NAME " (\n");
    TRY(append_ports(wrapper, true));
    text_printf(wrapper,
                "\n);\n    " UNIT_NAME " #(.DESIGN(64'h%016" PRIx64 "), .ARRAY_ROWS(%" PRIu32
                ")) unit (\n",
                verilog->design, array_rows);
    TRY(append_ports(wrapper, false));
    text_append(wrapper, "\n    );\nendmodule\n");
    return text_status(wrapper);
}

void verilog_free(Verilog *verilog)
{
    text_free(&verilog->unit);
    text_free(&verilog->wrapper);
}
