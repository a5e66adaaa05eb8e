/* offload-fit, which the synth targets run: holds report.py's counts of a unit against a board,
 * and writes them again with what they take of it. */
#include "backend/fpga/platform.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static Status read_counts(const char *path, uint32_t array_rows, json_t **report, Resources *unit)
{
    json_error_t error;
    if (!(*report = json_load_file(path, 0, &error)))
        return FAIL(STATUS_INVALID, "%s: %s", path, error.text);
    bool whole = json_is_array(json_object_get(*report, "faults"));
    for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
        whole &= json_unpack(*report, "{sF}", resource_keys[kind], &unit->of[kind]) == 0;
    if (!whole)
        return FAIL(STATUS_INVALID, "%s is not from report.py --json", path);
    const char *rows;
    if (json_unpack(*report, "{s{ss}}", "parameters", "ARRAY_ROWS", &rows) != 0 ||
        strtoul(rows, NULL, 10) != array_rows)
        return FAIL(STATUS_INVALID,
                    "%s does not count this board's array; run report.py with --set ARRAY_ROWS=%u",
                    path, array_rows);
    return STATUS_OK;
}

static Status add_fit(json_t *report, const Platform *platform, Resources unit)
{
    const Fullness fullest = platform_fullest(platform, unit);
    json_t *fit = json_pack("{ss si so? si ss}", "board", platform->board, "array_rows",
                            (int)platform->gemm.array_rows, "fullest_share",
                            json_real(fullest.share), "fullest_region", (int)fullest.region,
                            "fullest_resource", resource_keys[fullest.resource]);
    int failed = json_object_update(report, fit);
    json_decref(fit);
    if (fullest.share > FULLEST_REGION) {
        char fault[128];
        snprintf(fault, sizeof fault,
                 "the design takes %.1f%% of the %s of region %u; the limit is %.0f%%",
                 100 * fullest.share, resource_names[fullest.resource], fullest.region,
                 100 * FULLEST_REGION);
        failed |= json_array_append_new(json_object_get(report, "faults"), json_string(fault));
    }
    return failed ? FAIL_NO_MEMORY() : STATUS_OK;
}

/* The report is written even if it has faults. */
static Status check(const char *counts, const char *board, const char *out, json_t **report,
                    Text *table)
{
    Platform platform;
    Resources unit;
    TRY(platform_load(board, &platform));
    TRY(read_counts(counts, platform.gemm.array_rows, report, &unit));
    TRY(add_fit(*report, &platform, unit));
    if (json_dump_file(*report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(7)) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", out);
    platform_append_fit(table, &platform, unit);
    TRY(text_status(table));
    printf("%sWrote %s\n", table->data, out);
    fflush(stdout);

    const json_t *faults = json_object_get(*report, "faults");
    for (size_t i = 0; i < json_array_size(faults); i++)
        fprintf(stderr, "offload-fit: %s\n", json_string_value(json_array_get(faults, i)));
    return json_array_size(faults)
               ? FAIL(STATUS_FAILED, "the design is over its limits on the %s", platform.board)
               : STATUS_OK;
}

int main(int count, char **arguments)
{
    if (count != 4) {
        fputs("usage: offload-fit COUNTS.json BOARD OUT.json\n", stderr);
        return STATUS_INVALID;
    }
    json_t *report = NULL;
    Text table = {0};
    const Status status = check(arguments[1], arguments[2], arguments[3], &report, &table);
    json_decref(report);
    text_free(&table);
    const Error *error = error_last();
    if (status != STATUS_OK && error->line)
        fprintf(stderr, "offload-fit: %s:%d: %s\n", error->file, error->line, error->message);
    else if (status != STATUS_OK)
        fprintf(stderr, "offload-fit: %s\n", error->message);
    return (int)status;
}
