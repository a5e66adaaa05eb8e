#include "backend/gemm.h"

#include "core/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const activation_names[ACTIVATION_COUNT + 1] = {"none",    "relu", "tanh",
                                                            "sigmoid", "gelu", NULL};

void blocks_add(Blocks *blocks, int rows, int columns)
{
    char *name = blocks->names[blocks->count];
    block_name(name, rows, columns);
    for (int i = 0; i < blocks->count; i++) {
        if (strcmp(blocks->names[i], name) == 0)
            return;
    }
    blocks->count += blocks->count < MAX_BLOCKS;
}

void block_name(char name[BLOCK_NAME_SIZE], int rows, int columns)
{
    snprintf(name, BLOCK_NAME_SIZE, "%ux%u", (uint16_t)rows, (uint16_t)columns);
}

Status blocks_find(const Blocks *blocks, const char *name, int *index)
{
    for (*index = 0; *index < blocks->count; ++*index) {
        if (strcmp(blocks->names[*index], name) == 0)
            return STATUS_OK;
    }
    Text choices = {0};
    for (int i = 0; i < blocks->count; i++)
        text_printf(&choices, ", \"%s\"", blocks->names[i]);
    const Status status = FAIL(STATUS_INVALID, "this device has no block \"%.40s\"; use \"auto\"%s",
                               name, text_string(&choices));
    text_free(&choices);
    return status;
}

bool blocks_find_preferred(const Blocks *blocks, const GemmForm *form, int *index)
{
    for (int i = 0; i < blocks->count && form->preferred_block && !form->block; i++) {
        if (strcmp(blocks->names[i], form->preferred_block) == 0) {
            *index = i;
            return true;
        }
    }
    return false;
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
