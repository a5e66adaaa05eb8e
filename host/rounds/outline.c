#include "rounds/outline.h"

#include "rounds/forecast.h"
#include "rounds/outputs.h"
#include "runtime/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static bool has_forms_already(const Outline *outline, const TypedFormula *typed)
{
    const size_t inputs = typed->inputs->list.count;
    if (outline->forms.count < inputs)
        return false;
    for (size_t i = 0; i < inputs; i++) {
        const InputForm *last = &outline->forms.items[outline->forms.count - inputs + i];
        if (last->dtype != typed->types[i].dtype ||
            !shape_equal(&last->shape, &typed->types[i].shape))
            return false;
    }
    return true;
}

static Status add_forms(Outline *outline, const TypedFormula *typed)
{
    if (has_forms_already(outline, typed))
        return STATUS_OK;
    for (size_t i = 0; i < typed->inputs->list.count; i++) {
        if (!LIST_PUSH(outline->forms, (InputForm){typed->types[i].dtype, typed->types[i].shape}))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

static uint64_t carried_bytes(const TypedFormula *typed)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        if (wanted->reported && wanted->value->shape.rank > 0)
            bytes += room_in_memory(wanted->value);
    }
    return typed->inputs->settings->has_output_folder ? 0 : bytes;
}

Status outline_add(Outline *outline, const AlikeMatrices *alike)
{
    const TypedFormula *typed = alike->typed;
    const size_t count = outline->stretches.count;
    if ((!count || outline->stretches.items[count - 1].first != alike->first.round) &&
        !LIST_PUSH(outline->stretches, (Stretch){.first = alike->first.round}))
        return FAIL_NO_MEMORY();
    Stretch *stretch = &outline->stretches.items[outline->stretches.count - 1];
    const uint64_t carried = carried_bytes(typed);
    stretch->work = fmax(stretch->work, work_of(typed_formula_cost(typed)) + (double)carried);
    stretch->useful_parts =
        max_u64(stretch->useful_parts, computation_useful_parts(typed->computation));
    stretch->stays_whole |= output_needs(typed).has_temporary_file;
    outline->carried_bytes = max_u64(outline->carried_bytes, carried);
    return add_forms(outline, typed);
}

void outline_free(Outline *outline)
{
    free(outline->stretches.items);
    free(outline->forms.items);
}

uint64_t matches_fingerprint(const Input *input)
{
    const char *name = input->given.type.name;
    uint64_t hash = XXH64(name, strlen(name), 0);
    for (size_t round = 0; round < input->matches.count; round++) {
        const FileNames *names = &input->matches.items[round];
        for (size_t i = 0; i < names->count; i++)
            hash = XXH64(names->items[i], strlen(names->items[i]), hash);
    }
    return hash;
}
