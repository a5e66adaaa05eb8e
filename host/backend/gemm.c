#include "backend/gemm.h"

#include "core/text.h"

#include <math.h>
#include <stdio.h>

const char *const activation_names[ACTIVATION_COUNT + 1] = {"none", "relu",       "tanh", "sigmoid",
                                                            "gelu", "leaky_relu", NULL};

Status activation_parse(const char *text, Activation *activation, double *negative_slope)
{
    static const char opening[] = "leaky_relu(";
    if (!string_starts_with(text, opening)) {
        const int index = name_index(activation_names, text);
        if (index < 0)
            return refuse_unlisted("value", text, activation_names);
        *activation = (Activation)index;
        *negative_slope = index == ACTIVATION_LEAKY_RELU ? 0.01 : 0;
        return STATUS_OK;
    }
    const char *number = text + sizeof opening - 1;
    char *end;
    *activation = ACTIVATION_LEAKY_RELU;
    *negative_slope = parse_double(number, &end);
    if (end == number || strcmp(end, ")") != 0 || !isfinite((float)*negative_slope))
        return FAIL(STATUS_INVALID,
                    "\"%.40s\" has no slope that float32 can hold; write it as in "
                    "\"leaky_relu(0.2)\"",
                    text);
    return STATUS_OK;
}

NumberText activation_text(Activation activation, double negative_slope)
{
    NumberText name;
    if (activation == ACTIVATION_LEAKY_RELU)
        snprintf(name.text, sizeof name.text, "leaky_relu(%.24s)", real_text(negative_slope).text);
    else
        snprintf(name.text, sizeof name.text, "%s", activation_names[activation]);
    return name;
}

void block_name(char name[BLOCK_NAME_SIZE], int rows, int columns)
{
    snprintf(name, BLOCK_NAME_SIZE, "%ux%u", (uint16_t)rows, (uint16_t)columns);
}

static int blocks_index(const Blocks *blocks, const char *name)
{
    for (int i = 0; name && i < blocks->count; i++) {
        if (strcmp(blocks->names[i], name) == 0)
            return i;
    }
    return NO_BLOCK;
}

void blocks_add(Blocks *blocks, int rows, int columns)
{
    char *name = blocks->names[blocks->count];
    block_name(name, rows, columns);
    blocks->count += blocks_index(blocks, name) == NO_BLOCK && blocks->count < MAX_BLOCKS;
}

Status blocks_find(const Blocks *blocks, const char *name, int *index)
{
    if ((*index = blocks_index(blocks, name)) != NO_BLOCK)
        return STATUS_OK;
    SCOPED_TEXT choices = {0};
    for (int i = 0; i < blocks->count; i++)
        text_printf(&choices, ", \"%s\"", blocks->names[i]);
    return FAIL(STATUS_INVALID, "this device has no block \"%.40s\"; use \"auto\"%s", name,
                text_string(&choices));
}

Status blocks_choose(const Blocks *blocks, const GemmForm *form, int *index)
{
    *index = blocks_index(blocks, form->preferred_block);
    return form->block ? blocks_find(blocks, form->block, index) : STATUS_OK;
}

static double doublings_apart(uint64_t a, uint64_t b)
{
    return fabs(log2((double)min_u64(a, GEMM_LARGE_SIDE) / (double)min_u64(b, GEMM_LARGE_SIDE)));
}

double gemm_forms_apart(const GemmForm *a, const GemmForm *b)
{
    if (a->precision != b->precision || a->transpose_a != b->transpose_a ||
        a->transpose_b != b->transpose_b)
        return INFINITY;
    return fmax(doublings_apart(a->m, b->m),
                fmax(doublings_apart(a->n, b->n), doublings_apart(a->k, b->k)));
}

const char *block_choices_find(const BlockChoices *choices, const GemmForm *form)
{
    const BlockChoice *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; choices && i < choices->count; i++) {
        const double apart = gemm_forms_apart(form, &choices->items[i].form);
        if (apart <= 1 && apart < least) {
            nearest = &choices->items[i];
            least = apart;
        }
    }
    return nearest && nearest->block[0] ? nearest->block : NULL;
}
