#include "mlp/sketch.h"

#include "maths/maths.h"

#include <stdlib.h>
#include <string.h>

Status library_compile(Library *library, Script *const *scripts, size_t script_count)
{
    Device *device = scripts[0]->arena->placement.device;
    Module *module;
    TRY(device->backend->prepare(device, library->programs.items, library->programs.count,
                                 &module));
    library->module = module;
    for (size_t i = 0; i < script_count; i++) {
        for (size_t k = 0; k < scripts[i]->launches.count; k++) {
            Launch *launch = &scripts[i]->launches.items[k];
            launch->module = launch->gemm ? launch->module : module;
        }
    }
    return STATUS_OK;
}

void library_free(Library *library, Device *device)
{
    if (library->module)
        device->backend->release(device, library->module);
    for (size_t i = 0; i < library->programs.count; i++)
        program_free(&library->programs.items[i]);
    free(library->programs.items);
}

/* Takes the program over. */
static Status library_add(Library *library, Program *program, uint32_t *index)
{
    const uint64_t hash = program_hash(program, 0);
    for (*index = 0; *index < library->programs.count; ++*index) {
        if (program_hash(&library->programs.items[*index], 0) == hash) {
            program_free(program);
            return STATUS_OK;
        }
    }
    if (LIST_PUSH(library->programs, *program))
        return STATUS_OK;
    program_free(program);
    return FAIL_NO_MEMORY();
}

uint32_t sketch_operand(Sketch *sketch, OperandType type, Precision precision, Operand place)
{
    type.part_size = (uint8_t)precision_size(precision);
    type.parts = 1;
    type.type = precision == PRECISION_FP32 ? type.type : TYPE_I32;
    sketch->failed |= !LIST_PUSH(sketch->operands, place);
    return ir_operand(&sketch->builder, type);
}

static OperandType plain_operand(Role role, Type type)
{
    return (OperandType){.role = role, .type = type, .row_index = NO_OPERAND};
}

Value sketch_load(Sketch *sketch, Type type, const ArenaRows *tensor)
{
    Builder *b = &sketch->builder;
    const Value value =
        ir_load(b,
                sketch_operand(sketch, plain_operand(ROLE_INPUT, type), tensor->precision,
                               script_elements(sketch->script, tensor)),
                0);
    if (tensor->precision == PRECISION_FP32)
        return value;
    return (tensor->precision == PRECISION_FP16 ? real_from_float16 : real_from_bfloat16)(b, value);
}

void sketch_store(Sketch *sketch, const ArenaRows *tensor, Value value)
{
    Builder *b = &sketch->builder;
    if (tensor->precision != PRECISION_FP32)
        value =
            (tensor->precision == PRECISION_FP16 ? real_to_float16 : real_to_bfloat16)(b, value);
    const uint32_t operand =
        sketch_operand(sketch, plain_operand(ROLE_OUTPUT, ir_type(b, value)), tensor->precision,
                       script_elements(sketch->script, tensor));
    ir_store(b, operand, value, NO_VALUE);
}

Value sketch_broadcast(Sketch *sketch, Type type, Operand place)
{
    return ir_load(
        &sketch->builder,
        sketch_operand(sketch, plain_operand(ROLE_BROADCAST, type), PRECISION_FP32, place), 0);
}

uint32_t sketch_reduce(Sketch *sketch, Fold fold, Scope scope, Operand place, Value value)
{
    OperandType type = plain_operand(ROLE_REDUCTION, ir_type(&sketch->builder, value));
    type.fold = fold;
    type.scope = scope;
    sketch->reduces = true;
    const uint32_t operand = sketch_operand(sketch, type, PRECISION_FP32, place);
    ir_reduce(&sketch->builder, operand, value, NO_VALUE);
    return operand;
}

static Status add_program(Sketch *sketch, uint32_t *index)
{
    if (sketch->script->status != STATUS_OK || sketch->failed) {
        builder_discard(&sketch->builder);
        return sketch->failed ? FAIL_NO_MEMORY() : sketch->script->status;
    }
    Program program;
    TRY(builder_finish(&sketch->builder, &program));
    return library_add(sketch->library, &program, index);
}

Operand *sketch_finish(Sketch *sketch, Launch launch)
{
    sketch->script->status = add_program(sketch, &launch.program);
    Operand *operands = script_add_program(sketch->script, launch, sketch->operands.count);
    if (operands)
        memcpy(operands, sketch->operands.items, sketch->operands.count * sizeof *operands);
    if (operands && !sketch->reduces)
        script_spread_latest(sketch->script, sketch->operands.count);
    free(sketch->operands.items);
    *sketch = (Sketch){.script = sketch->script, .library = sketch->library};
    return operands;
}
