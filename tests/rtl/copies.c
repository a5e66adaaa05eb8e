#include "rtl/copies.h"

static Stretch in_whole_beats(Stretch stretch)
{
    const uint64_t before = stretch.start % sizeof(Beat);
    return (Stretch){stretch.start - before, round_up(before + stretch.bytes, sizeof(Beat))};
}

Stretch copied_stretch(const CaseLaunch *copy)
{
    return copy->operands.count ? in_whole_beats(find_stretch(&copy->extent, copy->operands.items))
                                : (Stretch){0};
}

static CaseLaunch *add_copy(Case *test, uint32_t kind, Coverage extent)
{
    add_launch(test, extent);
    latest_launch(test)->kind = kind;
    return latest_launch(test);
}

void add_empty_copy(Case *test, uint32_t kind)
{
    add_copy(test, kind, (Coverage){.rows = 1, .columns = 1});
}

/* The copy's operand is one row of words, so that all that it writes is compared. */
void copy_in_first(Case *test, uint32_t operand)
{
    const CaseLaunch reader = *latest_launch(test);
    const Stretch stretch = in_whole_beats(find_stretch(&reader.extent, operand_at(test, operand)));
    const OperandType words = {
        .role = ROLE_OUTPUT, .type = TYPE_I32, .part_size = 4, .parts = 1, .row_index = NO_OPERAND};
    test->launches.count--;
    CaseLaunch *copy =
        add_copy(test, KIND_COPY_IN, (Coverage){.rows = 1, .columns = stretch.bytes / 4});
    PUSH(copy->operands, (Tensor){words, {.address = stretch.start}});
    for (uint64_t at = stretch.start; at < stretch.start + stretch.bytes; at += sizeof(Beat)) {
        Beat beat;
        memcpy(&beat, test->arena.items + at, sizeof beat);
        PUSH(copy->sent, beat);
    }
    for (uint64_t i = 0; i < stretch.bytes; i++)
        test->arena.items[stretch.start + i] ^= 0xff;
    PUSH(test->launches, reader);
}

void add_copy_out(Case *test, Coverage extent, Tensor written)
{
    CaseLaunch *copy = add_copy(test, KIND_COPY_OUT, extent);
    PUSH(copy->operands, written);
}
