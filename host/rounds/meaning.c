#include "rounds/meaning.h"

#include "io/number_text.h"
#include "language/lexer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Takes the text, and leaves it empty for the next part. */
static Status add_part(Meaning *meaning, const char *prefix, const char *name, Text *text,
                       bool may_grow)
{
    Text setting = {0};
    text_printf(&setting, "%s%s", prefix, name);
    const MeaningPart part = {setting.data, strdup(text_string(text)), may_grow};
    if (setting.failed || text->failed || !part.text || !LIST_PUSH(*meaning, part)) {
        text_free(&setting);
        free(part.text);
        return FAIL_NO_MEMORY();
    }
    text_clear(text);
    return STATUS_OK;
}

static Status add_setting(Meaning *meaning, const char *name, Text *text)
{
    return add_part(meaning, "rounds.", name, text, false);
}

static Status add_number(Meaning *meaning, const char *name, uint64_t number, Text *text)
{
    text_printf(text, "%" PRIu64, number);
    return add_setting(meaning, name, text);
}

static Status add_names(Meaning *meaning, const char *name, const ValueNames *values, Text *text)
{
    if (!values->given)
        return STATUS_OK;
    text_append(text, "[");
    for (size_t i = 0; i < values->names.count; i++)
        text_printf(text, "%s%s", i ? ", " : "", values->names.items[i]);
    text_append(text, "]");
    return add_setting(meaning, name, text);
}

/* Its tokens, with a space between two of them and a semicolon between two statements. */
static Status spell_formula(const Formula *formula, Text *text)
{
    Lexer lexer = {.formula = formula};
    const char *gap = "";
    for (Token token;;) {
        TRY(lexer_next(&lexer, &token));
        if (token.kind == TOKEN_END)
            return STATUS_OK;
        if (token.kind == TOKEN_NEWLINE) {
            gap = *gap ? "; " : "";
        } else {
            text_printf(text, "%s%.*s", gap, (int)(token.span.end - token.span.start),
                        formula->source.text + token.span.start);
            gap = " ";
        }
    }
}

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

static void spell_option(Text *text, const char *name, const char *value)
{
    if (value)
        text_printf(text, " %s=\"%s\"", name, value);
}

static void spell_file(const JobInput *input, Text *text)
{
    const ArrayFileSpec *file = &input->file;
    text_printf(text, "\"%s\"", input->pattern);
    spell_option(text, "key", file->key);
    spell_option(text, "dtype", file->dtype);
    if (file->has_shape)
        text_append(text, " shape=");
    for (int axis = 0; axis < file->rank; axis++)
        text_printf(text, "%s%" PRId64, axis ? "x" : "", file->dims[axis]);
    if (file->offset)
        text_printf(text, " offset=%" PRIu64, file->offset);
    csv_spell_settings(&file->csv, spell_option, text);
    if (file->csv.skip_rows)
        text_printf(text, " skip_rows=%" PRIu64, file->csv.skip_rows);
    for (size_t i = 0; i < file->csv.column_count; i++)
        spell_option(text, "column", file->csv.columns[i]);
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

static Status add_inputs(Meaning *meaning, const Inputs *inputs, Text *text)
{
    const RoundsSettings *settings = inputs->settings;
    bool uses_seed = false, uses_shape = false;
    for (size_t i = 0; i < settings->inputs.count; i++) {
        const JobInput *input = &settings->inputs.items[i];
        if (!inputs->list.items[i].read)
            continue;
        uses_seed |= input->source == SOURCE_GENERATED;
        uses_shape |= input->source == SOURCE_GENERATED && !input->has_own_shape;
        spell_input(inputs, i, text);
        TRY(add_part(meaning, "rounds.inputs.", input->type.name, text,
                     input->source == SOURCE_PER_ROUND || input->source == SOURCE_PER_MATRIX));
    }
    if (uses_seed)
        TRY(add_number(meaning, "seed", settings->seed, text));
    if (!uses_shape)
        return STATUS_OK;
    text_append(text, shape_text(&settings->shape).text);
    TRY(add_setting(meaning, "shape", text));
    return add_number(meaning, "growth", settings->growth, text);
}

static Status add_parts(Meaning *meaning, const Inputs *inputs, const Formula *formula, Text *text)
{
    const RoundsSettings *settings = inputs->settings;
    TRY(spell_formula(formula, text));
    TRY(add_setting(meaning, "formula", text));
    TRY(add_number(meaning, "first_round", settings->first_round, text));
    TRY(add_number(meaning, "first_matrix", settings->first_matrix, text));
    TRY(add_names(meaning, "results", &settings->results, text));
    if (settings->save.names.count)
        TRY(add_names(meaning, "save", &settings->save, text));
    return add_inputs(meaning, inputs, text);
}

static int compare_parts(const void *a, const void *b)
{
    return strcmp(((const MeaningPart *)a)->setting, ((const MeaningPart *)b)->setting);
}

Status meaning_create(const Inputs *inputs, const Formula *formula, Meaning *meaning)
{
    Text text = {0};
    const Status status = add_parts(meaning, inputs, formula, &text);
    text_free(&text);
    if (status == STATUS_OK)
        qsort(meaning->items, meaning->count, sizeof *meaning->items, compare_parts);
    return status;
}

void meaning_free(Meaning *meaning)
{
    for (size_t i = 0; i < meaning->count; i++) {
        free(meaning->items[i].setting);
        free(meaning->items[i].text);
    }
    free(meaning->items);
    *meaning = (Meaning){0};
}
