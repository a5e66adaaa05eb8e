#include "rtl/spoiling.h"

#include "rtl/copies.h"
#include "rtl/listing.h"
#include "rtl/products.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void write_every_step(Case *test, Coverage extent)
{
    const Layout word = layout_of(TYPE_I32), pair = {TYPE_F32, 4, 2};
    add_launch(test, extent);
    add_parameters(test, PARAMETERS, VALUES_NEAR_ONE, TYPE_F32);
    load(test, add_input(test, ROLE_INPUT, pair, VALUES_NEAR_ONE, DENSE), 0, 1);
    load(test, add_input(test, ROLE_BROADCAST, word, VALUES_ROW_NUMBERS, DENSE), 2, ENGINE_NONE);
    load(test, add_gathered(test, layouts[1], VALUES_ANY_BITS, DENSE, INDICES), 3, ENGINE_NONE);
    load(test, add_stream(test, layout_of(TYPE_F32), 12, 1), 4, ENGINE_NONE);
    load_uniform(test, STREAM, 5, ENGINE_NONE);
    position(test, STEP_ROW, 6);
    position(test, STEP_COLUMN, 7);
    look_up(test, TYPE_F32, 8, 1, REGISTER(6));
    const uint32_t block = begin_skip(test, TYPE_I32, LITERAL(0));
    binary(test, ALU_XOR, TYPE_I32, 9, REGISTER(2), REGISTER(4));
    end_skip(test, block);
    compute(test, (Operation){ALU_MULTIPLY_ADD, TYPE_F32}, 9, REGISTER(5), PARAMETER(3),
            REGISTER(8));
    transfer(test, STEP_SPILL, TYPE_F32, 9, 0);
    transfer(test, STEP_FILL, TYPE_F32, 10, 0);
    reduce(test, add_reduction(test, TYPE_F32, FOLD_SUM, SCOPE_TILE, 0), 11, REGISTER(0));
    reduce(test, add_reduction(test, TYPE_I32, FOLD_SUM, SCOPE_ROW, 0), 12, REGISTER(3));
    reduce(test, add_reduction(test, TYPE_F32, FOLD_SUM, SCOPE_COLUMN, 0), 13, REGISTER(1));
    reduce_into_bins(test, add_reduction(test, TYPE_I32, FOLD_SUM, SCOPE_BINS, 3), REGISTER(7),
                     REGISTER(2));
    store(test, add_output(test, pair, DENSE), REGISTER(10), REGISTER(4));
}

void write_copy(Case *test, Coverage extent)
{
    add_launch(test, extent);
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    store_new(test, TYPE_I32, REGISTER(0));
}

void write_list(Case *test, uint32_t variant)
{
    (void)variant;
    for (uint32_t i = below(test, 3); i > 0; i--)
        write_copy(test, SHAPE(1, 20));
    write_every_step(test, SHAPE(2, 5));
    write_copy(test, SHAPE(1, 3));
}

void write_biased(Case *test)
{
    load_sums(test, 0);
    load_per_tile(test,
                  add_input(test, ROLE_INPUT, layout_of(TYPE_F32), VALUES_NEAR_ONE, ROWS_REPEAT), 1,
                  ENGINE_NONE);
    binary(test, ALU_ADD, TYPE_F32, 0, REGISTER(0), REGISTER(1));
    store_new(test, TYPE_F32, REGISTER(0));
}

/* It continues, so that all its matrices are read. */
void write_product_list(Case *test, uint32_t variant)
{
    (void)variant;
    if (one_in(test, 2)) {
        write_copy(test, SHAPE(1, 20));
        add_copy_out(test, latest_launch(test)->extent, *operand_at(test, 1));
    }
    Multiplication product = any_form(test, TILED(5, 70, 64, 32), 1 + below(test, 6));
    product.summing.flags |= PRODUCT_CONTINUES;
    add_product(test, product);
    write_biased(test);
    write_copy(test, SHAPE(1, 3));
}

/* It starts with arithmetic, which a skip that the failure left open would drop. */
static void write_recovery(Case *test)
{
    add_launch(test, SHAPE(2, 17));
    binary(test, ALU_ADD, TYPE_I32, 1, LITERAL(below(test, UINT32_MAX)), LITERAL(1));
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    binary(test, ALU_XOR, TYPE_I32, 0, REGISTER(0), REGISTER(1));
    store_new(test, TYPE_I32, REGISTER(0));
    if (one_in(test, 8))
        write_every_step(test, SHAPE(2, 17));
}

bool recovers(Bench *bench, Case *failed)
{
    Case test = {.random_state = any_bits(failed), .array_rows = failed->array_rows};
    bool multiplied = false;
    for (size_t i = 0; i < failed->launches.count; i++)
        multiplied |= failed->launches.items[i].kind == KIND_PRODUCT;
    if (multiplied)
        add_bare_product(&test, any_form(&test, SHAPE(6, 17), 2));
    else
        write_recovery(&test);
    const bool passed = case_passes(bench, &test);
    if (!passed) {
        puts("that was in this good call, which came after the case's failure:");
        print_case(&test);
    }
    case_free(&test);
    return passed;
}

static uint32_t spoiled_launch(const Call *call)
{
    return (uint32_t)call->test->launches.count - 2;
}

uint32_t *field_at(const Call *call, int beat, uint32_t field)
{
    Beat *commands = call->commands.items, *record = &commands[1 + spoiled_launch(call)];
    if (beat == HEADER || beat == RECORD)
        return &(beat == HEADER ? commands : record)->lane[field];
    if (beat >= 0)
        return &commands[record->lane[LAUNCH_CODE_AT] + beat].lane[field];
    if (beat > FIRST_DESCRIPTOR)
        return &commands[record->lane[LAUNCH_PRODUCT_AT] + FIRST_OF_PRODUCT - beat].lane[field];
    return &commands[record->lane[LAUNCH_DESCRIPTORS_AT] + FIRST_DESCRIPTOR - beat].lane[field];
}

void print_change(Change change)
{
    if (change.beat >= 0)
        printf("instruction %d", change.beat);
    else if (change.beat <= FIRST_DESCRIPTOR)
        printf("descriptor %d", FIRST_DESCRIPTOR - change.beat);
    else if (change.beat <= FIRST_OF_PRODUCT)
        printf("beat %d of the product's table", FIRST_OF_PRODUCT - change.beat);
    else
        printf(change.beat == HEADER ? "the header" : "the record");
    printf(" had 0x%x in lane %u\n", change.value, change.field);
}

bool ended_with(const Call *call, uint32_t outcome)
{
    const Beat *word = call->rtl.scratch;
    if (word->lane[COMPLETION_VERSION] == ENGINE_INTERFACE_VERSION &&
        word->lane[COMPLETION_SEQUENCE] == call->sequence &&
        beat_field64(word, COMPLETION_DESIGN) == RTL_DESIGN &&
        word->lane[COMPLETION_OUTCOME] == outcome)
        return true;
    printf("the outcome should be \"%s\", with sequence 0x%x\n", outcome_name(outcome),
           call->sequence);
    print_completion("RTL", word);
    return false;
}

/* The first read is the header's, without which the sequence number is unknown. The last write is
 * the completion word's own, whose failure can only end the call. */
bool reports_error(Bench *bench, Call *call, bool writes, uint64_t burst, uint64_t bursts)
{
    uint64_t *failing = writes ? &bench->memory.failing_write : &bench->memory.failing_read;
    *failing = burst;
    bool passed = run_rtl(bench, call) && only_results_changed(call);
    *failing = 0;
    Call expected = *call;
    if (!writes && burst == 1)
        expected.sequence = call->rtl.scratch->lane[COMPLETION_SEQUENCE];
    if (passed && !(writes && burst == bursts))
        passed = ended_with(&expected, writes ? OUTCOME_WRITE_ERROR : OUTCOME_READ_ERROR);
    if (!passed)
        printf("%s %" PRIu64 " of %" PRIu64 " got an error\n", writes ? "write" : "read", burst,
               bursts);
    return passed;
}

bool survives_any_error(Bench *bench, Case *test, bool writes)
{
    Call call = call_encode(test);
    bool passed = call_passes(bench, &call);
    const uint64_t bursts = writes ? bench->counts.bursts_written : bench->counts.bursts_read;
    passed = passed && reports_error(bench, &call, writes, 1 + below(test, bursts), bursts) &&
             call_passes(bench, &call);
    call_free(&call);
    return passed;
}

bool survives_each_error(Bench *bench, Case *test, bool writes)
{
    bench->memory.stall_share = fmin(bench->memory.stall_share, 0.3);
    Call call = call_encode(test);
    bool passed = call_passes(bench, &call);
    const uint64_t bursts = writes ? bench->counts.bursts_written : bench->counts.bursts_read;
    for (uint64_t burst = 1; passed && burst <= bursts; burst++)
        passed = reports_error(bench, &call, writes, burst, bursts) && recovers(bench, test);
    call_free(&call);
    return passed && bursts > 1;
}

bool fails_with(Bench *bench, Case *test, Call *call, Change change, uint32_t outcome)
{
    *field_at(call, change.beat, change.field) = change.value;
    const bool passed =
        run_rtl(bench, call) && ended_with(call, outcome) && only_results_changed(call);
    if (!passed)
        print_change(change);
    call_free(call);
    return passed && recovers(bench, test);
}

bool refuses(Bench *bench, Case *test, const Change *changes, size_t count, bool other_bit)
{
    Call call = call_encode(test);
    Change made[MOST_CHANGES];
    for (size_t i = 0; i < count; i++) {
        made[i] = changes[i];
        if (other_bit) {
            uint32_t bit;
            do
                bit = 1U << below(test, 32);
            while (bit < made[i].value);
            made[i].value = *field_at(&call, made[i].beat, made[i].field) ^ bit;
        }
        *field_at(&call, made[i].beat, made[i].field) = made[i].value;
    }
    const int beat = made->beat;
    const uint32_t outcome = beat == HEADER            ? OUTCOME_OTHER_VERSION
                             : beat >= 0               ? OUTCOME_BAD_INSTRUCTION
                             : beat > FIRST_DESCRIPTOR ? OUTCOME_BAD_LAUNCH
                                                       : OUTCOME_BAD_OPERAND;
    run_reference(&call);
    const bool passed = run_rtl(bench, &call) && completions_match(&call) &&
                        ended_with(&call, outcome) && arenas_match(&call);
    for (size_t i = 0; !passed && i < count; i++)
        print_change(made[i]);
    call_free(&call);
    return passed && recovers(bench, test);
}

bool refuses_row(Bench *bench, Case *test, const Change row[MOST_CHANGES])
{
    size_t count = 1;
    while (count < MOST_CHANGES && (row[count].beat || row[count].field))
        count++;
    return refuses(bench, test, row, count, false);
}
