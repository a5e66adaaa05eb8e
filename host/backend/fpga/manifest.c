#include "backend/fpga/bitstream.h"

#include "core/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_FILE (2 * MIB)
#define REMEDY "; copy it again, or build the bitstream again"

enum { FORMAT, INTERFACE, DESIGN, UUID, TARGET, FLOAT64, ARRAY_ROWS, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT] = {
    "offload-bitstream", "interface", "design", "uuid", "target", "float64", "array-rows"};

typedef char Value[40];

static Status make_path(const char *xclbin_path, Text *path)
{
    const char *dot = strrchr(xclbin_path, '.');
    const bool has_suffix = dot && strcmp(dot, XCLBIN_SUFFIX) == 0;
    text_append_bytes(path, xclbin_path,
                      has_suffix ? (size_t)(dot - xclbin_path) : strlen(xclbin_path));
    text_append(path, ".manifest");
    return text_status(path);
}

static Status refuse_field(int field)
{
    error_set(STATUS_INVALID, "`%s` is missing or damaged" REMEDY, field_names[field]);
    error_locate(NULL, field + 1, NULL);
    return STATUS_INVALID;
}

/* Reads the line "NAME VALUE" and blanks it, so that the description keeps its line numbers. */
static Status take_field(char **line, int field, Value value)
{
    const size_t name_length = strlen(field_names[field]), length = strcspn(*line, "\r\n");
    if (strncmp(*line, field_names[field], name_length) != 0 || (*line)[name_length] != ' ' ||
        length - name_length > sizeof(Value))
        return refuse_field(field);
    memset(value, 0, sizeof(Value));
    memcpy(value, *line + name_length + 1, length - name_length - 1);
    memset(*line, ' ', length);
    *line += length + strspn(*line + length, "\r\n");
    return STATUS_OK;
}

static Status take_hexadecimal(char **line, int field, size_t digits, Value value)
{
    TRY(take_field(line, field, value));
    return strspn(value, "0123456789abcdef") == digits && !value[digits] ? STATUS_OK
                                                                         : refuse_field(field);
}

static Status take_choice(char **line, int field, const char *no, const char *yes, bool *chosen)
{
    Value value;
    TRY(take_field(line, field, value));
    *chosen = strcmp(value, yes) == 0;
    return *chosen || strcmp(value, no) == 0 ? STATUS_OK : refuse_field(field);
}

static Status take_number(char **line, int field, long least, long most, long *number)
{
    Value value;
    TRY(take_field(line, field, value));
    char *end;
    *number = strtol(value, &end, 10);
    return *number >= least && *number <= most && !*end ? STATUS_OK : refuse_field(field);
}

static Status check_version(const char *what, long version, long wanted)
{
    if (version == wanted)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "it has %s %ld, and this offload needs %ld; build the bitstream again from this "
                "version's source",
                what, version, wanted);
}

/* Blanks the other fields, of whatever format. The command that rebuilds it needs only one. */
static void skip_fields(char *line, Manifest *manifest)
{
    manifest->emulation = strstr(line, "\ntarget hw_emu") != NULL;
    for (size_t length; (length = strcspn(line, "\r\n")) > 0;) {
        memset(line, ' ', length);
        line += length + strspn(line + length, "\r");
        line += *line == '\n';
    }
}

static Status parse(char *text, const char *path, Manifest *manifest)
{
    char *line = text;
    Value value;
    bool float64;
    long format, array_rows;
    *manifest = (Manifest){0};
    TRY(take_number(&line, FORMAT, 1, LONG_MAX, &format));
    if (format > MANIFEST_FORMAT)
        return check_version("format", format, MANIFEST_FORMAT);
    TRY(take_number(&line, INTERFACE, 1, LONG_MAX, &manifest->interface));
    if (manifest->interface < ENGINE_INTERFACE_VERSION) {
        skip_fields(line, manifest);
        return platform_parse(text, path, &manifest->platform);
    }
    TRY(check_version("format", format, MANIFEST_FORMAT));
    TRY(check_version("interface version", manifest->interface, ENGINE_INTERFACE_VERSION));
    TRY(take_hexadecimal(&line, DESIGN, 16, value));
    manifest->design = strtoull(value, NULL, 16);
    TRY(take_hexadecimal(&line, UUID, sizeof manifest->uuid - 1, value));
    memcpy(manifest->uuid, value, sizeof manifest->uuid);
    TRY(take_choice(&line, TARGET, "hw", "hw_emu", &manifest->emulation));
    TRY(take_choice(&line, FLOAT64, "no", "yes", &float64));
    TRY(take_number(&line, ARRAY_ROWS, FEWEST_ARRAY_ROWS, GEMM_MAX_ARRAY_ROWS, &array_rows));
    TRY(platform_parse(text, path, &manifest->platform));
    manifest->platform.float64 = float64;
    manifest->platform.gemm.array_rows = (uint32_t)array_rows;
    return STATUS_OK;
}

Status manifest_read(const char *xclbin_path, Manifest *manifest)
{
    SCOPED_TEXT path = {0}, text = {0};
    TRY(make_path(xclbin_path, &path));
    if (access(path.data, F_OK) != 0 && errno == ENOENT)
        return FAIL(STATUS_INVALID, "its manifest %s is missing; copy it along with the .xclbin",
                    path.data);
    TRY(file_read_all(path.data, LONGEST_FILE, &text));
    text_append(&text, "\n");
    TRY(text_status(&text));
    const Status status = parse(text.data, path.data, manifest);
    if (status != STATUS_OK) {
        error_add_context("its manifest");
        error_locate(path.data, 0, NULL);
    }
    return status;
}

Status manifest_write(const char *xclbin_path, const Manifest *manifest, const char *description)
{
    SCOPED_TEXT path = {0}, text = {0};
    text_printf(&text, "%s %d\n", field_names[FORMAT], MANIFEST_FORMAT);
    text_printf(&text, "%s %d\n", field_names[INTERFACE], ENGINE_INTERFACE_VERSION);
    text_printf(&text, "%s %016" PRIx64 "\n", field_names[DESIGN], manifest->design);
    text_printf(&text, "%s %s\n", field_names[UUID], manifest->uuid);
    text_printf(&text, "%s %s\n", field_names[TARGET], manifest->emulation ? "hw_emu" : "hw");
    text_printf(&text, "%s %s\n", field_names[FLOAT64], manifest->platform.float64 ? "yes" : "no");
    text_printf(&text, "%s %u\n\n", field_names[ARRAY_ROWS], manifest->platform.gemm.array_rows);
    text_append(&text, after_byte_order_mark(description)); /* which only a file may start with */
    TRY(make_path(xclbin_path, &path));
    TRY(text_status(&text));
    return file_replace(path.data, text.data, text.length, true);
}
