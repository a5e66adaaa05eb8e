#include "backend/fpga/bitstream.h"

#include <inttypes.h>
#include <stdio.h>

#define MAGIC "xclbin2"
#define REMEDY "; copy it again, or build it again"

/* In bytes, from the start of the file or of a record. */
enum { FILE_LENGTH = 304, FILE_MODE = 332, FILE_SHELL = 352, FILE_UUID = 416 };
enum { FILE_SECTION_COUNT = 448, FILE_SECTIONS = 456 };
enum { SECTION_OFFSET = 24, SECTION_LENGTH = 32, SECTION_BYTES = 40 };
enum { UNIT_NAME = 16, UNIT_BYTES = 80 };
enum { BANK_KIB = 8, BANK_BYTES = 40 };
enum { CONNECTION_PORT = 0, CONNECTION_UNIT = 4, CONNECTION_BANK = 8, CONNECTION_BYTES = 12 };
enum { CLOCKS_START = 2, CLOCK_TYPE = 2, CLOCK_BYTES = 136 };

enum { MODE_HW_EMU = 4, MODE_SW_EMU = 5, MODE_HW_EMU_PR = 6 };
enum { KIND_BITSTREAM = 0, KIND_BANKS = 6, KIND_CONNECTIONS = 7, KIND_UNITS = 8 };
enum { KIND_CLOCKS = 11, KIND_PDI = 18, KIND_PARTIAL_PDI = 19 };
enum { DATA_CLOCK = 1 }; /* the type of the one that drives ap_clk */

static uint64_t section_count(const Xclbin *xclbin)
{
    return little_endian(xclbin->whole.data + FILE_SECTION_COUNT, 4);
}

static const unsigned char *section_record(const Xclbin *xclbin, uint64_t index)
{
    return xclbin->whole.data + FILE_SECTIONS + index * SECTION_BYTES;
}

XclbinSection xclbin_section(const Xclbin *xclbin, uint32_t kind)
{
    for (uint64_t i = 0; i < section_count(xclbin); i++) {
        const unsigned char *record = section_record(xclbin, i);
        if (little_endian(record, 4) == kind)
            return (XclbinSection){xclbin->whole.data + little_endian(record + SECTION_OFFSET, 8),
                                   little_endian(record + SECTION_LENGTH, 8)};
    }
    return (XclbinSection){0};
}

static Status check_sections(const Xclbin *xclbin)
{
    const uint64_t length = xclbin->whole.bytes;
    if (length < FILE_SECTIONS + section_count(xclbin) * SECTION_BYTES)
        return FAIL(STATUS_INVALID, "its list of sections is damaged" REMEDY);
    for (uint64_t i = 0; i < section_count(xclbin); i++) {
        const unsigned char *record = section_record(xclbin, i);
        const uint64_t offset = little_endian(record + SECTION_OFFSET, 8);
        if (offset > length || little_endian(record + SECTION_LENGTH, 8) > length - offset)
            return FAIL(STATUS_INVALID, "section %" PRIu64 " lies beyond its end" REMEDY, i);
    }
    return STATUS_OK;
}

/* A count, then the records from byte `start` on. */
static Status read_table(const Xclbin *xclbin, uint32_t kind, const char *what, uint64_t start,
                         uint64_t record_bytes, XclbinTable *table)
{
    const XclbinSection section = xclbin_section(xclbin, kind);
    if (section.bytes < start ||
        little_endian(section.data, 4) > (section.bytes - start) / record_bytes)
        return FAIL(STATUS_INVALID, "its table of %s is missing or damaged" REMEDY, what);
    *table = (XclbinTable){section.data + start, (uint32_t)little_endian(section.data, 4)};
    return STATUS_OK;
}

static uint32_t read_clock(const Xclbin *xclbin)
{
    const XclbinSection clocks = xclbin_section(xclbin, KIND_CLOCKS);
    for (uint64_t at = CLOCKS_START; at + CLOCK_BYTES <= clocks.bytes; at += CLOCK_BYTES) {
        if (clocks.data[at + CLOCK_TYPE] == DATA_CLOCK)
            return (uint32_t)little_endian(clocks.data + at, 2);
    }
    return 0;
}

Status xclbin_parse(const void *data, uint64_t bytes, Xclbin *xclbin)
{
    const unsigned char *file = data;
    if (bytes < sizeof MAGIC || memcmp(file, MAGIC, sizeof MAGIC) != 0)
        return FAIL(STATUS_INVALID, "it is not an .xclbin; name one that a bitstream target wrote");
    if (bytes < FILE_SECTIONS || bytes < little_endian(file + FILE_LENGTH, 8))
        return FAIL(STATUS_INVALID, "it is cut short after %" PRIu64 " bytes" REMEDY, bytes);
    *xclbin = (Xclbin){.whole = {file, little_endian(file + FILE_LENGTH, 8)}};
    TRY(check_sections(xclbin));
    const uint64_t mode = little_endian(file + FILE_MODE, 2);
    if (mode == MODE_SW_EMU)
        return FAIL(STATUS_INVALID, "it was built for sw_emu; build it for hw or hw_emu");
    xclbin->emulation = mode == MODE_HW_EMU || mode == MODE_HW_EMU_PR;
    xclbin->configures = xclbin_section(xclbin, KIND_BITSTREAM).bytes ||
                         xclbin_section(xclbin, KIND_PDI).bytes ||
                         xclbin_section(xclbin, KIND_PARTIAL_PDI).bytes;
    xclbin->clock_mhz = read_clock(xclbin);
    memcpy(xclbin->shell, file + FILE_SHELL, sizeof xclbin->shell - 1);
    for (size_t i = 0; i < sizeof xclbin->uuid / 2; i++)
        snprintf(xclbin->uuid + 2 * i, 3, "%02x", file[FILE_UUID + i]);
    TRY(read_table(xclbin, KIND_UNITS, "compute units", 8, UNIT_BYTES, &xclbin->units));
    TRY(read_table(xclbin, KIND_BANKS, "banks", 8, BANK_BYTES, &xclbin->banks));
    return read_table(xclbin, KIND_CONNECTIONS, "connections", 4, CONNECTION_BYTES,
                      &xclbin->connections);
}

bool xclbin_find_unit(const Xclbin *xclbin, const char *name, uint32_t *unit)
{
    for (*unit = 0; *unit < xclbin->units.count; ++*unit) {
        const char *record = (const char *)xclbin->units.first + (size_t)*unit * UNIT_BYTES;
        if (strncmp(record + UNIT_NAME, name, UNIT_BYTES - UNIT_NAME) == 0)
            return true;
    }
    return false;
}

static uint32_t connection_field(const Xclbin *xclbin, size_t index, size_t field)
{
    return (uint32_t)little_endian(xclbin->connections.first + index * CONNECTION_BYTES + field, 4);
}

uint32_t xclbin_port_count(const Xclbin *xclbin, uint32_t unit)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < xclbin->connections.count; i++) {
        if (connection_field(xclbin, i, CONNECTION_UNIT) == unit)
            count = (uint32_t)max_u64(count, connection_field(xclbin, i, CONNECTION_PORT) + 1);
    }
    return count;
}

bool xclbin_connects(const Xclbin *xclbin, uint32_t unit, uint32_t port, uint32_t bank)
{
    for (uint32_t i = 0; i < xclbin->connections.count; i++) {
        if (connection_field(xclbin, i, CONNECTION_UNIT) == unit &&
            connection_field(xclbin, i, CONNECTION_PORT) == port &&
            connection_field(xclbin, i, CONNECTION_BANK) == bank)
            return true;
    }
    return false;
}

uint64_t xclbin_bank_bytes(const Xclbin *xclbin, uint32_t bank)
{
    return little_endian(xclbin->banks.first + (size_t)bank * BANK_BYTES + BANK_KIB, 8) * KIB;
}
