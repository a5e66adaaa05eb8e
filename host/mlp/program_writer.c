#include "mlp/program_writer.h"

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

uint32_t writer_operand(ProgramWriter *writer, OperandType type, Precision precision, Operand place)
{
    type.part_size = (uint8_t)precision_size(precision);
    type.parts = 1;
    type.type = precision == PRECISION_FP32 ? type.type : TYPE_I32;
    writer->failed |= !LIST_PUSH(writer->operands, place);
    return ir_operand(&writer->builder, type);
}

static OperandType plain_operand(Role role, Type type)
{
    return (OperandType){.role = role, .type = type, .row_index = NO_OPERAND};
}

Value writer_load(ProgramWriter *writer, Type type, const ArenaRows *tensor)
{
    Builder *b = &writer->builder;
    const Value value =
        ir_load(b,
                writer_operand(writer, plain_operand(ROLE_INPUT, type), tensor->precision,
                               script_elements(writer->script, tensor)),
                0);
    if (tensor->precision == PRECISION_FP32)
        return value;
    return (tensor->precision == PRECISION_FP16 ? real_from_float16 : real_from_bfloat16)(b, value);
}

void writer_store(ProgramWriter *writer, const ArenaRows *tensor, Value value)
{
    Builder *b = &writer->builder;
    if (tensor->precision != PRECISION_FP32)
        value =
            (tensor->precision == PRECISION_FP16 ? real_to_float16 : real_to_bfloat16)(b, value);
    const uint32_t operand =
        writer_operand(writer, plain_operand(ROLE_OUTPUT, ir_type(b, value)), tensor->precision,
                       script_elements(writer->script, tensor));
    ir_store(b, operand, value, NO_VALUE);
}

Value writer_broadcast(ProgramWriter *writer, Type type, Operand place)
{
    return ir_load(
        &writer->builder,
        writer_operand(writer, plain_operand(ROLE_BROADCAST, type), PRECISION_FP32, place), 0);
}

uint32_t writer_reduce(ProgramWriter *writer, Fold fold, Scope scope, Operand place, Value value)
{
    OperandType type = plain_operand(ROLE_REDUCTION, ir_type(&writer->builder, value));
    type.fold = fold;
    type.scope = scope;
    writer->reduces = true;
    const uint32_t operand = writer_operand(writer, type, PRECISION_FP32, place);
    ir_reduce(&writer->builder, operand, value, NO_VALUE);
    return operand;
}

static Status add_program(ProgramWriter *writer, uint32_t *index)
{
    if (writer->script->status != STATUS_OK || writer->failed) {
        builder_discard(&writer->builder);
        return writer->failed ? FAIL_NO_MEMORY() : writer->script->status;
    }
    Program program;
    TRY(builder_finish(&writer->builder, &program));
    return library_add(writer->library, &program, index);
}

Operand *writer_finish(ProgramWriter *writer, Launch launch)
{
    writer->script->status = add_program(writer, &launch.program);
    Operand *operands = script_add_program(writer->script, launch, writer->operands.count);
    if (operands)
        memcpy(operands, writer->operands.items, writer->operands.count * sizeof *operands);
    if (operands && !writer->reduces)
        script_spread_latest(writer->script, writer->operands.count);
    free(writer->operands.items);
    *writer = (ProgramWriter){.script = writer->script, .library = writer->library};
    return operands;
}
