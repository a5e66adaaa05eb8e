#include "program/bytecode_passes.h"

#include <stdlib.h>

typedef struct {
    const Program *program;
    Home *homes;
    Value sums;
    Value tenants[ENGINE_REGISTERS];
    uint32_t *free_slots;
    uint32_t free_slot_count, slot_count;
} Allocator;

static bool has_accumulator(const Program *program, const Instruction *step)
{
    return step->op == OP_REDUCE && program->operands[step->immediate].scope != SCOPE_BINS;
}

Value bytecode_find_sums(const Program *program)
{
    for (Value i = 0; i < (Value)program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        if (step->op == OP_LOAD && program->operands[step->immediate].role == ROLE_SUMS)
            return i;
    }
    return NO_VALUE;
}

static void group_load(const Instruction *load, Value value, Home *homes, Value *first_loads)
{
    Value *first = &first_loads[load->immediate];
    if (*first == NO_VALUE)
        *first = value;
    Value *part = &homes[*first].parts[load->part];
    if (*part == NO_VALUE)
        *part = value;
    homes[value].owner = *part;
}

static void find_lifetimes(const Program *program, Home *homes)
{
    Value first_loads[PROGRAM_MAX_OPERANDS];
    for (size_t k = 0; k < COUNT_OF(first_loads); k++)
        first_loads[k] = NO_VALUE;
    const Value end = (Value)program->instruction_count;
    for (Value i = 0; i < end; i++) {
        const Instruction *step = &program->instructions[i];
        homes[i] = (Home){.owner = i, .last_use = end, .parts = {NO_VALUE, NO_VALUE}};
        if (step->op == OP_BITCAST) {
            homes[i].owner = homes[step->arguments[0]].owner;
            continue;
        }
        if (step->op == OP_LOAD)
            group_load(step, i, homes, first_loads);
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++)
            homes[homes[step->arguments[k]].owner].last_use = i;
    }
}

/* Only in a product is every strip sure to hold whole rows. */
static void keep_repeated_rows(const Program *program, Home *homes)
{
    for (Value i = 0; i < (Value)program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        if (step->op == OP_LOAD && operand_repeats_down(&program->operands[step->immediate])) {
            homes[i].stays = true;
            homes[i].last_use = (Value)program->instruction_count;
        }
    }
}

/* The lowest free register, which keeps an emulated engine inside the processor's cache. With none
 * free, the value that is needed for longest is spilled. */
static void take_register(Allocator *allocator, Value value)
{
    Home *homes = allocator->homes;
    Value evicted = value;
    uint32_t chosen = 0;
    for (uint32_t number = TRANSIT_REGISTERS; number < ENGINE_REGISTERS; number++) {
        const Value tenant = allocator->tenants[number];
        if (tenant == NO_VALUE || homes[tenant].last_use > homes[evicted].last_use) {
            evicted = tenant;
            chosen = number;
        }
        if (tenant == NO_VALUE)
            break;
    }
    if (evicted != value) {
        homes[value].kind = HOME_REGISTER;
        homes[value].number = chosen;
        allocator->tenants[chosen] = value;
    }
    if (evicted != NO_VALUE)
        homes[evicted].kind = HOME_SLOT;
}

static void release_register(Allocator *allocator, const Home *home)
{
    if (home->kind == HOME_REGISTER)
        allocator->tenants[home->number] = NO_VALUE;
}

static void take_slot(Allocator *allocator, Value value)
{
    Home *home = &allocator->homes[value];
    if (home->kind == HOME_SLOT)
        home->number = allocator->free_slot_count
                           ? allocator->free_slots[--allocator->free_slot_count]
                           : allocator->slot_count++;
}

static void release_slot(Allocator *allocator, const Home *home)
{
    if (home->kind == HOME_SLOT)
        allocator->free_slots[allocator->free_slot_count++] = home->number;
}

static bool computes_strip(Op op)
{
    return op != OP_CONSTANT && op != OP_PARAMETER && op != OP_BITCAST && op != OP_RARE_BLOCK &&
           op != OP_STORE && op != OP_REDUCE;
}

static void bear_parts(Allocator *allocator, void (*born)(Allocator *, Value), const Home *load)
{
    for (int part = 0; part < 2; part++) {
        if (load->parts[part] != NO_VALUE)
            born(allocator, load->parts[part]);
    }
}

/* Reports each value's birth and death in order. An instruction's arguments die before its result
 * is born, since the engine can compute in place. Accumulators, and loads that stay, outlive the
 * program. */
static void scan(Allocator *allocator, void (*born)(Allocator *, Value),
                 void (*died)(Allocator *, const Home *))
{
    const Program *program = allocator->program;
    const Home *homes = allocator->homes;
    for (Value i = 0; i < (Value)program->instruction_count; i++) {
        if (has_accumulator(program, &program->instructions[i]))
            born(allocator, i);
        else if (homes[i].stays || i == allocator->sums)
            bear_parts(allocator, born, &homes[i]);
    }
    for (Value i = 0; i < (Value)program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        Value owners[3] = {NO_VALUE, NO_VALUE, NO_VALUE};
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++) {
            const Value owner = homes[step->arguments[k]].owner;
            if (homes[owner].last_use == i && owner != owners[0] && owner != owners[1])
                died(allocator, &homes[owner]);
            owners[k] = owner;
        }
        if (!homes[i].stays && i != allocator->sums)
            bear_parts(allocator, born, &homes[i]);
        if (step->op != OP_LOAD && computes_strip(step->op))
            born(allocator, i);
    }
}

Status bytecode_find_homes(const Program *program, Home *homes, uint32_t *slot_count)
{
    Allocator allocator = {.program = program, .homes = homes, .sums = bytecode_find_sums(program)};
    allocator.free_slots = calloc(program->instruction_count + 1, sizeof *allocator.free_slots);
    if (!allocator.free_slots)
        return FAIL_NO_MEMORY();
    for (size_t number = 0; number < ENGINE_REGISTERS; number++)
        allocator.tenants[number] = NO_VALUE;
    find_lifetimes(program, homes);
    if (allocator.sums != NO_VALUE)
        keep_repeated_rows(program, homes);
    scan(&allocator, take_register, release_register);
    /* Only now is it known which values spill. */
    scan(&allocator, take_slot, release_slot);
    *slot_count = allocator.slot_count;
    free(allocator.free_slots);
    return STATUS_OK;
}
