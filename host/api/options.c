#include "api/handles.h"

#include "core/float_mode.h"
#include "core/text.h"
#include "job/literal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RUNS = 10000000 };

/* Each reads a value into a member of its own type, and leaves it alone on failure. */

static Status read_threads(const char *value, void *member)
{
    return parse_whole(value, 1, MAX_THREADS, member);
}

static Status read_runs(const char *value, void *member)
{
    return parse_whole(value, 1, MAX_RUNS, member);
}

/* For these two the member is all the options, since 0 differs from not given. */
static Status read_warmup(const char *value, void *member)
{
    offload_options *options = member;
    TRY(parse_whole(value, 0, MAX_RUNS, &options->warmup));
    options->has_warmup = true;
    return STATUS_OK;
}

static Status read_tolerance(const char *value, void *member)
{
    offload_options *options = member;
    Number number;
    if (!parse_number(value, &number) || !(number.real >= 0 && number.real <= 1e9))
        return FAIL(STATUS_INVALID, "expected a number from 0 up, such as 1e-4, not \"%s\"", value);
    options->tolerance = number.real;
    options->has_tolerance = true;
    return STATUS_OK;
}

static Status read_size(const char *value, void *member)
{
    return parse_size(value, member);
}

static Status read_seconds(const char *value, void *member)
{
    Number number;
    if (!parse_number(value, &number) || !(number.real > 0 && number.real <= 1e9))
        return FAIL(STATUS_INVALID, "expected a number of seconds above 0, not \"%s\"", value);
    *(double *)member = number.real;
    return STATUS_OK;
}

static Status read_switch(const char *value, void *member)
{
    if (!parse_bool(value, member))
        return FAIL(STATUS_INVALID, "expected true or false, not \"%s\"", value);
    return STATUS_OK;
}

static Status read_name(const char *value, void *member)
{
    if (!*value)
        return FAIL(STATUS_INVALID, "the value is empty; give one, or leave the option out");
    char *copy = strdup(value);
    if (!copy)
        return FAIL_NO_MEMORY();
    free(*(char **)member);
    *(char **)member = copy;
    return STATUS_OK;
}

static const struct {
    const char *name;
    Status (*read)(const char *value, void *member);
    size_t offset;
} known_options[] = {
    {"threads", read_threads, offsetof(offload_options, threads)},
    {"memory", read_size, offsetof(offload_options, memory)},
    {"device-memory", read_size, offsetof(offload_options, device_memory)},
    {"timeout", read_seconds, offsetof(offload_options, timeout_seconds)},
    {"no-emulation", read_switch, offsetof(offload_options, no_emulation)},
    {"resident", read_switch, offsetof(offload_options, resident)},
    {"map-files", read_switch, offsetof(offload_options, map_files)},
    {"resume", read_switch, offsetof(offload_options, resume)},
    {"steps", read_switch, offsetof(offload_options, steps)},
    {"device", read_name, offsetof(offload_options, device)},
    {"platform", read_name, offsetof(offload_options, platform)},
    {"bitstream", read_name, offsetof(offload_options, bitstream)},
    {"runs", read_runs, offsetof(offload_options, runs)},
    {"warmup", read_warmup, 0},
    {"trace", read_name, offsetof(offload_options, trace)},
    {"report", read_name, offsetof(offload_options, report)},
    {"tolerance", read_tolerance, 0},
    {"out", read_name, offsetof(offload_options, out)},
};

offload_status offload_options_create(offload_options **options)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(options);
    *options = calloc(1, sizeof **options);
    return public_status(*options ? STATUS_OK : FAIL_NO_MEMORY());
}

static char **name_in(offload_options *options, size_t option)
{
    return known_options[option].read == read_name
               ? (char **)((char *)options + known_options[option].offset)
               : NULL;
}

Status options_copy(const offload_options *from, offload_options *to)
{
    bool copied = true;
    *to = *from;
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        char **name = name_in(to, i);
        if (name && *name)
            copied &= (*name = strdup(*name)) != NULL;
    }
    return copied ? STATUS_OK : FAIL_NO_MEMORY();
}

void options_clear(offload_options *options)
{
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        char **name = name_in(options, i);
        free(name ? *name : NULL);
    }
}

void offload_options_free(offload_options *options)
{
    if (options)
        options_clear(options);
    free(options);
}

void offload_options_set_cluster(offload_options *options, offload_cluster *cluster)
{
    if (options)
        options->cluster = cluster;
}

static Status set_option(offload_options *options, const char *name, const char *value)
{
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        if (strcmp(name, known_options[i].name) == 0) {
            const Status status =
                known_options[i].read(value, (char *)options + known_options[i].offset);
            if (status != STATUS_OK)
                error_add_context("option %s", name);
            return status;
        }
        suggestion_offer(&suggestion, known_options[i].name);
    }
    if (suggestion.best)
        return FAIL(STATUS_INVALID, "unknown option \"%s\"; did you mean \"%s\"?", name,
                    suggestion.best);
    return FAIL(STATUS_INVALID, "unknown option \"%s\"; docs/library.md lists them", name);
}

offload_status offload_options_set(offload_options *options, const char *name, const char *value)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(options);
    REQUIRE(name);
    REQUIRE(value);
    return public_status(set_option(options, name, value));
}
