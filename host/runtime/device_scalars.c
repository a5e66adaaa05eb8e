/* A task is the pass's scalar program with its sources filled in, and then two instructions for
 * each parameter, or for a histogram's edges. */
#include "runtime/device_merge.h"

size_t device_scalars_length(const Pass *pass)
{
    size_t length = pass->scalars.program.instruction_count;
    for (size_t i = 0; i < pass->stages.count; i++) {
        const Stage *stage = &pass->stages.items[i];
        length += 2 * (stage->parameters.count + (stage->edges.count != 0));
    }
    return length;
}

uint64_t device_scalars_address(const Run *run, const StreamedPass *streamed, size_t matrix)
{
    return shared_own_address(&run->computation->shared, run->count, matrix) +
           run_shared_pass(run, streamed)->parameters;
}

static Instruction constant(uint64_t bits)
{
    return (Instruction){bits, {NO_VALUE, NO_VALUE, NO_VALUE}, OP_CONSTANT, TYPE_I64, 0};
}

static Status fill_in_source(const Run *run, size_t matrix, const ScalarProgram *scalars,
                             Instruction *step)
{
    const SharedLayout *layout = &run->computation->shared;
    const ScalarSource *source = &scalars->sources.items[step->immediate / 2];
    const size_t part = step->immediate % 2;
    if (layout->places[source->array].merger) {
        step->op = OP_LOAD;
        step->part = source->type.part_size;
        step->immediate = shared_array_address(layout, run->count, matrix, source->array) +
                          part * source->type.part_size;
        return STATUS_OK;
    }
    uint64_t bits;
    TRY(run_read_source(run, matrix, source, part, &bits));
    step->op = OP_CONSTANT;
    step->immediate = bits_wrap(step->type, bits);
    return STATUS_OK;
}

/* `outputs` gives the value that each output of the scalar program is. */
static void store_parameters(const Pass *pass, const uint64_t *outputs, uint64_t address,
                             Instruction *task)
{
    Value next = (Value)pass->scalars.program.instruction_count;
    for (size_t i = 0; i < pass->stages.count; i++) {
        const Stage *stage = &pass->stages.items[i];
        for (size_t k = 0; k < stage->parameters.count; k++, next += 2) {
            const Parameter *parameter = &stage->parameters.items[k];
            const Value value = parameter->is_scalar ? (Value)outputs[parameter->value] : next;
            task[next] = constant(parameter->value);
            task[next + 1] = (Instruction){
                address + k * sizeof(uint64_t), {value, NO_VALUE, NO_VALUE}, OP_STORE, TYPE_I64, 0};
        }
        const BinEdges *edges = &stage->edges;
        if (edges->count) {
            task[next] = constant(edges->first | (uint64_t)edges->total << 32);
            task[next + 1] =
                (Instruction){address + stage->parameters.count * sizeof(uint64_t),
                              {(Value)outputs[edges->low], (Value)outputs[edges->high], next},
                              OP_STORE_EDGES,
                              (uint8_t)edges->type,
                              (uint16_t)edges->count};
            next += 2;
        }
        address += stage_parameter_count(stage) * sizeof(uint64_t);
    }
}

Status device_scalars_add(const Run *run, const StreamedPass *streamed, size_t matrix)
{
    Computation *computation = run->computation;
    const ScalarProgram *scalars = &streamed->pass->scalars;
    const size_t end = computation->scalar_tasks.count + device_scalars_length(streamed->pass);
    if (!list_reserve(&computation->scalar_tasks.items, &computation->scalar_tasks.capacity, end,
                      sizeof(Instruction)))
        return FAIL_NO_MEMORY();
    Instruction *task = computation->scalar_tasks.items + computation->scalar_tasks.count;
    computation->scalar_tasks.count = end;
    for (uint32_t i = 0; i < scalars->program.instruction_count; i++) {
        task[i] = scalars->program.instructions[i];
        if (task[i].op == OP_PARAMETER) {
            TRY(fill_in_source(run, matrix, scalars, &task[i]));
        } else if (task[i].op == OP_STORE) {
            computation->scalar_outputs[task[i].immediate] = (uint64_t)task[i].arguments[0];
            task[i] = constant(0);
        }
    }
    store_parameters(streamed->pass, computation->scalar_outputs,
                     device_scalars_address(run, streamed, matrix), task);
    return STATUS_OK;
}
