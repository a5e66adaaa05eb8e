#include "rtl/call.h"

#include "conformance/samples.h"
#include "rtl/copies.h"
#include "rtl/listing.h"
#include "rtl/products.h"
#include "rtl/reference.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);
    require_memory(memory != NULL);
    return memory;
}

static Beat describe(const Tensor *array)
{
    const Operand *place = &array->place;
    Beat descriptor = {{
        [DESCRIPTOR_PART_SIZE] = array->type.part_size,
        [DESCRIPTOR_PARTS] = array->type.parts,
        [DESCRIPTOR_ROW_INDEX] = (uint32_t)array->type.row_index,
    }};
    beat_set_field64(&descriptor, DESCRIPTOR_ADDRESS, place->address);
    beat_set_field64(&descriptor, DESCRIPTOR_ROW_STRIDE, place->row_stride);
    beat_set_field64(&descriptor, DESCRIPTOR_DOWN_STRIDE, place->down_stride);
    beat_set_field64(&descriptor, DESCRIPTOR_ACROSS_STRIDE, place->across_stride);
    memcpy(&descriptor.lane[DESCRIPTOR_KEY], place->stream.key, sizeof place->stream.key);
    memcpy(&descriptor.lane[DESCRIPTOR_COUNTER], place->stream.counter,
           sizeof place->stream.counter);
    return descriptor;
}

static void append_product(Call *call, const CaseLaunch *launch)
{
    const Summing *summing = &launch->summing;
    Beat table[PRODUCT_BEATS] = {{{
        [SHAPE_STEP_DEPTH] = summing->step_depth,
        [SHAPE_BLOCK_ROWS] = summing->block_rows,
        [SHAPE_BLOCK_COLUMNS] = summing->block_columns,
        [SHAPE_FORMAT] = summing->format,
        [SHAPE_FLAGS] = summing->flags,
    }}};
    beat_set_field64(&table[PRODUCT_SHAPE], SHAPE_K, summing->k);
    for (size_t i = PRODUCT_A; i < PRODUCT_BEATS; i++) {
        beat_set_field64(&table[i], MATRIX_ADDRESS, launch->matrices[i].address);
        beat_set_field64(&table[i], MATRIX_ROW_STRIDE, launch->matrices[i].row_stride);
    }
    for (size_t i = 0; i < PRODUCT_BEATS; i++)
        PUSH(call->commands, table[i]);
}

/* `field` is the one of the launch's record that points to the table. */
static void append_table(Call *call, const CaseLaunch *launch, uint32_t field)
{
    enum { PER_BEAT = sizeof(Beat) / sizeof(uint64_t) };
    for (size_t i = 0; field == LAUNCH_CODE_AT && i < launch->code.count; i++)
        PUSH(call->commands, launch->code.items[i]);
    for (size_t i = 0; field == LAUNCH_DESCRIPTORS_AT && i < launch->operands.count; i++)
        PUSH(call->commands, describe(&launch->operands.items[i]));
    for (size_t i = 0; field == LAUNCH_PARAMETERS_AT && i < launch->parameters.count; i++) {
        if (i % PER_BEAT == 0)
            PUSH(call->commands, (Beat){{0}});
        beat_set_field64(&call->commands.items[call->commands.count - 1], i % PER_BEAT * 2,
                         launch->parameters.items[i]);
    }
}

static Beat encode_launch(Call *call, const CaseLaunch *launch, uint32_t first_table)
{
    static const uint32_t tables[] = {LAUNCH_CODE_AT, LAUNCH_PARAMETERS_AT, LAUNCH_DESCRIPTORS_AT};
    const Coverage *extent = &launch->extent;
    Beat record = {{
        [LAUNCH_KIND] = launch->kind,
        [LAUNCH_TILE_ROWS] = extent->tile_rows,
        [LAUNCH_TILE_COLUMNS] = extent->tile_columns,
        [LAUNCH_ROW_LIMIT] = extent->row_limit,
        [LAUNCH_COLUMN_LIMIT] = extent->column_limit,
        [LAUNCH_CODE_LENGTH] = (uint32_t)launch->code.count,
        [LAUNCH_DESCRIPTOR_COUNT] = (uint32_t)launch->operands.count,
        [LAUNCH_PARAMETER_BEATS] =
            (uint32_t)divide_up(launch->parameters.count * sizeof(uint64_t), sizeof(Beat)),
    }};
    beat_set_field64(&record, LAUNCH_ROWS, extent->rows);
    beat_set_field64(&record, LAUNCH_COLUMNS, extent->columns);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const uint32_t field = tables[(first_table + i) % COUNT_OF(tables)];
        record.lane[field] = (uint32_t)call->commands.count;
        append_table(call, launch, field);
    }
    if (launch->kind == KIND_PRODUCT) {
        record.lane[LAUNCH_PRODUCT_AT] = (uint32_t)call->commands.count;
        append_product(call, launch);
    }
    return record;
}

/* The lanes that mean nothing hold anything, and so do the places of a copy of no beats. What is
 * copied out follows the spill slots. */
static Beat encode_copy(Call *call, Case *test, const CaseLaunch *launch)
{
    Beat record;
    for (size_t i = 0; i < ENGINE_LANES; i++)
        record.lane[i] = (uint32_t)any_value(test, VALUES_EDGES, TYPE_I32);
    const Stretch stretch = copied_stretch(launch);
    record.lane[LAUNCH_KIND] = launch->kind;
    record.lane[COPY_BEATS] = (uint32_t)(stretch.bytes / sizeof(Beat));
    if (!stretch.bytes)
        return record;
    const bool inward = launch->kind == KIND_COPY_IN;
    record.lane[inward ? COPY_TO : COPY_FROM] = (uint32_t)(stretch.start / sizeof(Beat));
    record.lane[inward ? COPY_FROM : COPY_TO] =
        (uint32_t)(inward ? call->commands.count : call->scratch_bytes / sizeof(Beat));
    call->scratch_bytes += inward ? 0 : stretch.bytes;
    for (size_t i = 0; i < launch->sent.count; i++)
        PUSH(call->commands, launch->sent.items[i]);
    return record;
}

Call call_encode(Case *test)
{
    rotate_arena(test);
    Call call = {
        .test = test,
        .sequence = (uint32_t)any_bits(test),
        .scratch_bytes =
            (ENGINE_FIRST_SLOT_AT + (size_t)test->spill_slots * ENGINE_SLOT_BEATS) * sizeof(Beat),
    };
    for (size_t i = 0; i <= test->launches.count; i++)
        PUSH(call.commands, (Beat){{0}});
    call.commands.items[0] = (Beat){{[HEADER_VERSION] = ENGINE_INTERFACE_VERSION,
                                     [HEADER_SEQUENCE] = call.sequence,
                                     [HEADER_LAUNCH_COUNT] = (uint32_t)test->launches.count}};
    for (size_t i = 0; i < test->launches.count; i++) {
        const CaseLaunch *launch = &test->launches.items[i];
        const Beat record = launch_is_copy(launch) ? encode_copy(&call, test, launch)
                                                   : encode_launch(&call, launch, below(test, 3));
        call.commands.items[1 + i] = record;
    }
    call.rtl = (Results){allocate(test->arena.count), allocate(call.scratch_bytes)};
    call.reference = (Results){allocate(test->arena.count), allocate(call.scratch_bytes)};
    return call;
}

void call_free(Call *call)
{
    free(call->commands.items);
    free(call->rtl.arena);
    free(call->rtl.scratch);
    free(call->reference.arena);
    free(call->reference.scratch);
}

/* The engines start with different spill slots, whose contents must not matter. */
static void reset_results(const Call *call, const Results *results, uint64_t seed)
{
    if (call->test->arena.count)
        memcpy(results->arena, call->test->arena.items, call->test->arena.count);
    for (size_t i = 0; i < call->scratch_bytes / sizeof(uint64_t); i++)
        beat_set_field64(&results->scratch[i / 8], i % 8 * 2, random_bits(&seed));
}

void run_reference(Call *call)
{
    reset_results(call, &call->reference, 1);
    reference_run(call->reference.arena, call->commands.items, call->reference.scratch);
}

bool run_rtl(Bench *bench, Call *call)
{
    const size_t command_bytes = call->commands.count * sizeof(Beat);
    Beat *commands = memcpy(allocate(command_bytes), call->commands.items, command_bytes);
    const RtlBuffer arena = {call->rtl.arena, call->test->arena.count};
    const RtlBuffer buffers[RTL_PORTS] = {
        arena, {commands, command_bytes}, {call->rtl.scratch, call->scratch_bytes}};
    reset_results(call, &call->rtl, 2);
    rtl_unit_set_memory(bench->unit, &bench->memory);
    const char *fault = rtl_unit_call(bench->unit, buffers, &bench->counts);
    bench->cycles += bench->counts.cycles;
    if (!fault && memcmp(commands, call->commands.items, command_bytes) != 0)
        fault = "the unit wrote to its commands";
    free(commands);
    if (fault)
        printf("after %" PRIu64 " cycles: %s\n", bench->counts.cycles, fault);
    return !fault;
}

bool completions_match(const Call *call)
{
    if (memcmp(call->rtl.scratch, call->reference.scratch, sizeof(Beat)) == 0)
        return true;
    puts("the completion words differ");
    print_completion("     RTL", call->rtl.scratch);
    print_completion("C engine", call->reference.scratch);
    return false;
}

/* What an engine left of the part at this address, which a copy out has taken to the scratch
 * memory.
 */
static uint64_t part_left(const Call *call, const Results *results, size_t launch, uint64_t address,
                          size_t size)
{
    const uint32_t *record = call->commands.items[1 + launch].lane;
    const bool copied = call->test->launches.items[launch].kind == KIND_COPY_OUT;
    const char *memory =
        (const char *)(copied ? results->scratch + record[COPY_TO] : results->arena);
    uint64_t part = 0;
    memcpy(&part, memory + (address - (copied ? record[COPY_FROM] * sizeof(Beat) : 0)), size);
    return part;
}

/* `wrong` counts the parts that differ, and the first few are printed. */
static void compare_run(const Call *call, size_t launch, const Tensor *array, const Run *run,
                        uint64_t *wrong)
{
    enum { PRINTED = 6 };
    const OperandType *type = &array->type;
    for (uint64_t k = 0; k < run->elements * type->parts; k++) {
        const uint64_t address = run->address + k * type->part_size;
        const uint64_t found = part_left(call, &call->rtl, launch, address, type->part_size);
        const uint64_t expected =
            part_left(call, &call->reference, launch, address, type->part_size);
        uint64_t before = 0;
        memcpy(&before, call->test->arena.items + address, type->part_size);
        if (found == expected || ++*wrong > PRINTED)
            continue;
        printf("tile (%" PRIu64 ", %" PRIu64 "), row %" PRId32 ", column %" PRIu64 ", part %" PRIu64
               ", at 0x%" PRIx64 ": RTL 0x%0*" PRIx64 "%s, C engine 0x%0*" PRIx64 "\n",
               run->down, run->across, run->row, k / type->parts, k % type->parts, address,
               2 * type->part_size, found, found == before ? " (as before the call)" : "",
               2 * type->part_size, expected);
    }
}

static bool operand_matches(const Call *call, size_t launch, size_t operand)
{
    const CaseLaunch *from = &call->test->launches.items[launch];
    const Tensor *array = &from->operands.items[operand];
    const uint32_t *word = call->reference.scratch->lane;
    const bool has_run =
        word[COMPLETION_OUTCOME] == OUTCOME_DONE || launch < word[COMPLETION_LAUNCH];
    if (from->kind == KIND_COPY_OUT ? !has_run : !is_written(array))
        return true;
    const Runs runs = find_operand_runs(&from->extent, array);
    uint64_t wrong = 0, parts = 0;
    for (const Run *run = runs.items; run < runs.items + runs.count; run++) {
        compare_run(call, launch, array, run, &wrong);
        parts += run->elements * array->type.parts;
    }
    free(runs.items);
    if (wrong)
        printf("launch %zu, operand %zu: %" PRIu64 " of %" PRIu64 " values differ\n", launch,
               operand, wrong, parts);
    return !wrong;
}

static void restore_results(const Case *test, const CaseLaunch *launch, unsigned char *arena)
{
    for (size_t k = 0; k < launch->operands.count; k++) {
        const Tensor *array = &launch->operands.items[k];
        const Runs runs = is_written(array) ? find_operand_runs(&launch->extent, array) : (Runs){0};
        for (size_t i = 0; i < runs.count; i++) {
            const Run *run = &runs.items[i];
            memcpy(arena + run->address, test->arena.items + run->address, run->padded_bytes);
        }
        free(runs.items);
    }
}

bool only_results_changed(const Call *call)
{
    const Case *test = call->test;
    unsigned char *rest = memcpy(allocate(test->arena.count), call->rtl.arena, test->arena.count);
    for (size_t i = 0; i < test->launches.count; i++)
        restore_results(test, &test->launches.items[i], rest);
    size_t at = 0;
    while (at < test->arena.count && rest[at] == test->arena.items[at])
        at++;
    free(rest);
    if (at < test->arena.count)
        printf("the RTL changed the byte at 0x%zx, which is no result or padding\n", at);
    return at == test->arena.count;
}

bool arenas_match(const Call *call)
{
    const uint32_t *word = call->reference.scratch->lane;
    for (size_t i = 0; i < call->test->launches.count; i++) {
        if (word[COMPLETION_OUTCOME] == OUTCOME_BAD_INSTRUCTION && word[COMPLETION_LAUNCH] == i)
            continue;
        for (size_t k = 0; k < call->test->launches.items[i].operands.count; k++) {
            if (!operand_matches(call, i, k))
                return false;
        }
    }
    return only_results_changed(call);
}

bool call_passes(Bench *bench, Call *call)
{
    run_reference(call);
    if (call->reference.scratch->lane[COMPLETION_OUTCOME] != OUTCOME_DONE) {
        print_completion("the case itself is wrong; C engine", call->reference.scratch);
        return false;
    }
    bool passed = run_rtl(bench, call) && completions_match(call) && arenas_match(call);
    for (size_t i = 0; passed && i < call->test->launches.count; i++) {
        const CaseLaunch *launch = &call->test->launches.items[i];
        passed = !launch->is_bare || has_plain_sums(call->test, launch, call->rtl.arena);
    }
    return passed;
}

bool case_passes(Bench *bench, Case *test)
{
    Call call = call_encode(test);
    const bool passed = call_passes(bench, &call);
    call_free(&call);
    return passed;
}
