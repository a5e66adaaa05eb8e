/* All that a job's results depend on, spelt as journals hold it. */

#include "io/number_text.h"
#include "rounds/rounds.h"

#include <inttypes.h>

static void spell_constant(const Constant *constant, Text *text)
{
    const double *parts = constant->value.parts;
    if (constant->dtype == DTYPE_BOOL)
        text_append(text, constant->value.flag ? "true" : "false");
    else if (dtype_is_integer(constant->dtype))
        text_append(text, integer_text(element_integer(constant->dtype, &constant->value)).text);
    else if (constant->dtype == DTYPE_FLOAT64)
        text_append(text, real_text(parts[0]).text);
    else
        text_printf(text, "complex(%s, %s)", real_text(parts[0]).text, real_text(parts[1]).text);
}

/* Every value ends in a comma, so that only a shorter list is a prefix. */
static void spell_list(const Inputs *inputs, size_t index, Text *text)
{
    const JobInput *input = &inputs->list.items[index].given;
    text_printf(text, "%s from %" PRIu64 ":",
                input->source == SOURCE_PER_ROUND ? "per_round" : "per_matrix",
                inputs_list_start(inputs, index, inputs->settings->first_round));
    for (size_t i = 0; i < input->constants.count; i++) {
        text_append(text, " ");
        spell_constant(&input->constants.items[i], text);
        text_append(text, ",");
    }
}

static void spell_file(const JobInput *input, Text *text)
{
    text_printf(text, "\"%s\"", input->pattern);
    array_file_spell(&input->file, (SpecStyle){" ", "=", "x"}, text);
}

static void spell_own_shape(const JobInput *input, Text *text)
{
    if (input->has_own_shape)
        text_printf(text, " %s", shape_text(&input->type.shape).text);
}

static void spell_input(const Inputs *inputs, size_t index, Text *text)
{
    const JobInput *input = &inputs->list.items[index].given;
    const InputType *type = &input->type;
    switch (input->source) {
    case SOURCE_FILE: spell_file(input, text); break;
    case SOURCE_LIVE:
        text_printf(text, "stdin %s%s", input->swapped ? "swapped " : "",
                    input->has_own_shape ? dtype_name(type->dtype) : ".npy");
        spell_own_shape(input, text);
        break;
    case SOURCE_GENERATED:
        text_printf(text, "%s%s(%s, %s) %s", input->shared ? "shared " : "",
                    type->kind == INPUT_UNIFORM ? "uniform" : "normal",
                    real_text(type->distribution[0]).text, real_text(type->distribution[1]).text,
                    dtype_name(type->dtype));
        spell_own_shape(input, text);
        break;
    case SOURCE_CONSTANT: spell_constant(input->constants.items, text); break;
    default: spell_list(inputs, index, text); break;
    }
}

static void put_names(Fingerprint *fingerprint, const char *name, const ValueNames *values)
{
    Text *text = &fingerprint_add(fingerprint, "rounds.", name)->text;
    text_append(text, "[");
    for (size_t i = 0; i < values->names.count; i++)
        text_printf(text, "%s%s", i ? ", " : "", values->names.items[i]);
    text_append(text, "]");
}

void rounds_fingerprint(const Inputs *inputs, const Formula *formula, Fingerprint *fingerprint)
{
    const RoundsSettings *settings = inputs->settings;
    formula_spell(formula, &fingerprint_add(fingerprint, "rounds.", "formula")->text);
    fingerprint_put(fingerprint, "rounds.first_round", integer_text(settings->first_round).text);
    fingerprint_put(fingerprint, "rounds.first_matrix", integer_text(settings->first_matrix).text);
    if (settings->results.given)
        put_names(fingerprint, "results", &settings->results);
    if (settings->save.names.count)
        put_names(fingerprint, "save", &settings->save);
    if (settings->save_format != SAVE_AS_NPY)
        fingerprint_put(fingerprint, "rounds.save_format",
                        save_format_names[settings->save_format]);
    if (rounds_carry(settings))
        put_names(fingerprint, "carry", &settings->carry);
    bool uses_seed = false, uses_shape = false;
    for (size_t i = 0; i < settings->inputs.count; i++) {
        const JobInput *input = &settings->inputs.items[i];
        if (!inputs->list.items[i].read)
            continue;
        uses_seed |= input->source == SOURCE_GENERATED;
        uses_shape |= input->source == SOURCE_GENERATED && !input->has_own_shape;
        FingerprintPart *part = fingerprint_add(fingerprint, "rounds.inputs.", input->type.name);
        part->may_grow = input->source == SOURCE_PER_ROUND || input->source == SOURCE_PER_MATRIX;
        spell_input(inputs, i, &part->text);
    }
    if (uses_seed)
        fingerprint_put(fingerprint, "rounds.seed", integer_text(settings->seed).text);
    if (uses_shape) {
        fingerprint_put(fingerprint, "rounds.shape", shape_text(&settings->shape).text);
        fingerprint_put(fingerprint, "rounds.growth", integer_text(settings->growth).text);
    }
    fingerprint_sort(fingerprint);
}
