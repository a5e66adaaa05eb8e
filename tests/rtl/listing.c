#include "rtl/listing.h"

#include <inttypes.h>
#include <stdio.h>

#define NAME(names, number) ((number) < COUNT_OF(names) ? (names)[number] : "?")

static const char *const steps[STEP_KINDS] = {
    "compute",     "lookup",       "row",   "column",      "load",        "load_broadcast",
    "load_random", "load_uniform", "store", "reduce_tile", "reduce_rows", "reduce_columns",
    "reduce_bins", "skip",         "spill", "fill",        "load_sums",   "load_per_tile"};
static const char *const operations[ALU_OPERATIONS] = {"add",
                                                       "subtract",
                                                       "multiply",
                                                       "divide",
                                                       "sqrt",
                                                       "multiply_add",
                                                       "multiply_subtract",
                                                       "min",
                                                       "max",
                                                       "min_or_nan",
                                                       "max_or_nan",
                                                       "less",
                                                       "less_equal",
                                                       "equal",
                                                       "not_equal",
                                                       "and",
                                                       "or",
                                                       "xor",
                                                       "shift_left",
                                                       "shift_right",
                                                       "shift_right_signed",
                                                       "select",
                                                       "to_f32",
                                                       "to_f64",
                                                       "to_i32",
                                                       "to_i64"};
static const char *const types[ENGINE_TYPES] = {"f32", "f64", "i32", "i64"};
static const char *const roles[] = {"input", "broadcast", "random", "output", "reduction"};
static const char *const outcomes[] = {"done",        "other version",   "bad launch",
                                       "bad operand", "bad instruction", "no products",
                                       "read error",  "write error"};

static void print_operand(size_t number, const Tensor *array)
{
    const OperandType *type = &array->type;
    const Operand *place = &array->place;
    printf("  operand %zu: %s, %d x %d bytes, at 0x%" PRIx64 ", strides: row %" PRId64
           ", down %" PRId64 ", across %" PRId64,
           number, roles[type->role], type->parts, type->part_size, place->address,
           (int64_t)place->row_stride, (int64_t)place->down_stride, (int64_t)place->across_stride);
    if (type->row_index != NO_OPERAND)
        printf(", rows named by operand %" PRId32, type->row_index);
    if (type->role == ROLE_RANDOM)
        printf(", key %08x %08x, counter %08x %08x", place->stream.key[0], place->stream.key[1],
               place->stream.counter[0], place->stream.counter[1]);
    putchar('\n');
}

static void print_source(const CaseLaunch *launch, const Beat *instruction, uint32_t which)
{
    const uint32_t field = CODE_SOURCES + which * CODE_LANES_PER_SOURCE;
    const uint64_t value = beat_field64(instruction, field + 1);
    switch (instruction->lane[field]) {
    case FORM_REGISTER: printf(" r%" PRIu64, value); break;
    case FORM_LITERAL: printf(" 0x%" PRIx64, value); break;
    case FORM_PARAMETER:
        printf(" p%" PRIu64, value);
        if (value < launch->parameters.count)
            printf("(0x%" PRIx64 ")", launch->parameters.items[value]);
        break;
    default: break;
    }
}

static void print_instruction(const CaseLaunch *launch, size_t position)
{
    const Beat *instruction = &launch->code.items[position];
    const uint32_t *field = instruction->lane, step = field[CODE_STEP];
    printf("  %4zu  %s ", position, NAME(types, field[CODE_TYPE]));
    if (step != STEP_COMPUTE)
        printf("%s ", NAME(steps, step));
    if (step == STEP_COMPUTE || (step >= STEP_REDUCE_TILE && step <= STEP_REDUCE_BINS))
        printf("%s ", NAME(operations, field[CODE_OPERATION]));
    if (field[CODE_TARGET] != ENGINE_NONE)
        printf("r%u ", field[CODE_TARGET]);
    if (field[CODE_SECOND_TARGET] != ENGINE_NONE)
        printf("(second part r%u) ", field[CODE_SECOND_TARGET]);
    putchar(':');
    for (uint32_t which = 0; which < 3; which++)
        print_source(launch, instruction, which);
    const char *indexed = step == STEP_LOOKUP                       ? "table at"
                          : step == STEP_SKIP                       ? "to"
                          : step == STEP_SPILL || step == STEP_FILL ? "slot"
                                                                    : "operand";
    if (step == STEP_LOOKUP || (step >= STEP_LOAD && step != STEP_LOAD_SUMS))
        printf(" [%s %u]", indexed, field[CODE_INDEX]);
    if (step == STEP_REDUCE_BINS)
        printf(" %u bins", field[CODE_BINS]);
    putchar('\n');
}

static void print_product(const CaseLaunch *launch)
{
    static const char *const formats[FORMAT_KINDS] = {"fp32", "fp16", "bf16"};
    const Summing *summing = &launch->summing;
    printf("  product of %s: k %" PRIu64 " in steps of %u, blocks of %u x %u, flags %u\n",
           NAME(formats, summing->format), summing->k, summing->step_depth, summing->block_rows,
           summing->block_columns, summing->flags);
    for (int i = PRODUCT_A; i < PRODUCT_BEATS; i++)
        printf("  %c at 0x%" PRIx64 ", row stride %" PRId64 "\n", 'A' + i - PRODUCT_A,
               launch->matrices[i].address, (int64_t)launch->matrices[i].row_stride);
}

void print_case(const Case *test)
{
    printf("arena of 0x%zx bytes, %u spill slots\n", test->arena.count, test->spill_slots);
    for (size_t i = 0; i < test->launches.count; i++) {
        const CaseLaunch *launch = &test->launches.items[i];
        const Coverage *extent = &launch->extent;
        printf("launch %zu: %" PRIu64 " x %" PRIu64 " in tiles of %u x %u, limits %u x %u, "
               "%zu parameters\n",
               i, extent->rows, extent->columns, extent->tile_rows, extent->tile_columns,
               extent->row_limit, extent->column_limit, launch->parameters.count);
        if (launch->kind == KIND_PRODUCT)
            print_product(launch);
        else if (launch->kind != KIND_PROGRAM)
            puts(launch->kind == KIND_COPY_IN ? "  a copy in" : "  a copy out");
        for (size_t k = 0; k < launch->operands.count; k++)
            print_operand(k, &launch->operands.items[k]);
        for (size_t k = 0; k < launch->code.count; k++)
            print_instruction(launch, k);
    }
}

const char *outcome_name(uint32_t outcome)
{
    return NAME(outcomes, outcome);
}

void print_completion(const char *engine, const Beat *completion)
{
    const uint32_t *field = completion->lane;
    printf("%s: %s, launch %u, position %u (version %u, sequence 0x%x, design 0x%" PRIx64 ")\n",
           engine, outcome_name(field[COMPLETION_OUTCOME]), field[COMPLETION_LAUNCH],
           field[COMPLETION_POSITION], field[COMPLETION_VERSION], field[COMPLETION_SEQUENCE],
           beat_field64(completion, COMPLETION_DESIGN));
}
