#include "api/handles.h"

#include "config/literal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RUNS = 10000000 };

typedef enum { THREADS, RUNS, WARMUP, TOLERANCE, SIZE, SECONDS, SWITCH, NAME } OptionKind;

static const struct {
    const char *name;
    OptionKind kind;
    size_t offset;
} known_options[] = {
    {"threads", THREADS, offsetof(offload_options, threads)},
    {"memory", SIZE, offsetof(offload_options, memory)},
    {"device-memory", SIZE, offsetof(offload_options, device_memory)},
    {"timeout", SECONDS, offsetof(offload_options, timeout_seconds)},
    {"no-emulation", SWITCH, offsetof(offload_options, no_emulation)},
    {"resident", SWITCH, offsetof(offload_options, resident)},
    {"map-files", SWITCH, offsetof(offload_options, map_files)},
    {"resume", SWITCH, offsetof(offload_options, resume)},
    {"steps", SWITCH, offsetof(offload_options, steps)},
    {"device", NAME, offsetof(offload_options, device)},
    {"platform", NAME, offsetof(offload_options, platform)},
    {"bitstream", NAME, offsetof(offload_options, bitstream)},
    {"runs", RUNS, offsetof(offload_options, runs)},
    {"warmup", WARMUP, offsetof(offload_options, warmup)},
    {"trace", NAME, offsetof(offload_options, trace)},
    {"report", NAME, offsetof(offload_options, report)},
    {"tolerance", TOLERANCE, offsetof(offload_options, tolerance)},
    {"out", NAME, offsetof(offload_options, out)},
};

static Status copy_name(const char *value, char **member)
{
    if (!*value)
        return FAIL(STATUS_INVALID, "the value is empty; give one, or leave the option out");
    char *copy = strdup(value);
    if (!copy)
        return FAIL_NO_MEMORY();
    free(*member);
    *member = copy;
    return STATUS_OK;
}

/* A failure leaves the member alone. */
static Status read_value(offload_options *options, OptionKind kind, const char *value, void *member)
{
    ParsedNumber number;
    const bool in_range = parse_number(value, &number) && number.real >= 0 && number.real <= 1e9;
    switch (kind) {
    case THREADS: return parse_whole(value, 1, MAX_THREADS, member);
    case RUNS: return parse_whole(value, 1, MAX_RUNS, member);
    case SIZE: return parse_size(value, member);
    case NAME: return copy_name(value, member);
    case WARMUP:
        TRY(parse_whole(value, 0, MAX_RUNS, member));
        options->has_warmup = true;
        break;
    case TOLERANCE:
        if (!in_range)
            return FAIL(STATUS_INVALID, "expected a number from 0 up, such as 1e-4, not \"%s\"",
                        value);
        options->tolerance = number.real;
        options->has_tolerance = true;
        break;
    case SECONDS:
        if (!in_range || number.real == 0)
            return FAIL(STATUS_INVALID, "expected a number of seconds above 0, not \"%s\"", value);
        *(double *)member = number.real;
        break;
    case SWITCH:
        if (!parse_bool(value, member))
            return FAIL(STATUS_INVALID, "expected true or false, not \"%s\"", value);
    }
    return STATUS_OK;
}

offload_status offload_options_create(offload_options **options)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(options);
    return public_status(ALLOCATE(*options, 1));
}

static char **name_in(offload_options *options, size_t option)
{
    return known_options[option].kind == NAME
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
            const Status status = read_value(options, known_options[i].kind, value,
                                             (char *)options + known_options[i].offset);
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
