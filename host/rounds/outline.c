#include "rounds/outline.h"

#include "rounds/forecast.h"
#include "rounds/outputs.h"
#include "runtime/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static bool has_forms_already(const Outline *outline, const Recipe *recipe)
{
    const size_t inputs = recipe->inputs->list.count;
    if (outline->forms.count < inputs)
        return false;
    for (size_t i = 0; i < inputs; i++) {
        const InputForm *last = &outline->forms.items[outline->forms.count - inputs + i];
        if (last->dtype != recipe->types[i].dtype ||
            !shape_equal(&last->shape, &recipe->types[i].shape))
            return false;
    }
    return true;
}

static Status add_forms(Outline *outline, const Recipe *recipe)
{
    if (has_forms_already(outline, recipe))
        return STATUS_OK;
    for (size_t i = 0; i < recipe->inputs->list.count; i++) {
        if (!LIST_PUSH(outline->forms, (InputForm){recipe->types[i].dtype, recipe->types[i].shape}))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

static uint64_t carried_bytes(const Recipe *recipe)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < recipe->values.count; i++) {
        const WantedValue *wanted = &recipe->values.items[i];
        if (wanted->reported && wanted->value->shape.rank > 0)
            bytes += room_in_memory(wanted->value);
    }
    return recipe->inputs->settings->has_output_folder ? 0 : bytes;
}

Status outline_add(Outline *outline, const AlikeMatrices *alike)
{
    const Recipe *recipe = alike->recipe;
    const size_t count = outline->stretches.count;
    if ((!count || outline->stretches.items[count - 1].first != alike->first.round) &&
        !LIST_PUSH(outline->stretches, (Stretch){.first = alike->first.round}))
        return FAIL_NO_MEMORY();
    Stretch *stretch = &outline->stretches.items[outline->stretches.count - 1];
    const uint64_t carried = carried_bytes(recipe);
    stretch->work = fmax(stretch->work, work_of(recipe_cost(recipe)) + (double)carried);
    stretch->useful_parts =
        max_u64(stretch->useful_parts, computation_useful_parts(recipe->computation));
    stretch->stays_whole |= output_needs(recipe).has_temporary_file;
    outline->carried_bytes = max_u64(outline->carried_bytes, carried);
    return add_forms(outline, recipe);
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
