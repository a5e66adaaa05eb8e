/* The arithmetic on single numbers that the host does before a pass, and after the last. */
#include "runtime/run.h"

#include "program/program.h"

Status run_read_source(const Run *run, size_t matrix, const ScalarSource *source, size_t part,
                       uint64_t *bits)
{
    const Tensor *array = run_array(run, matrix, source->array);
    const size_t size = source->type.part_size;
    *bits = 0;
    TRY(tensor_read(array, (int64_t)(part * size), bits, size));
    if (array->swapped)
        swap_bytes(bits, size);
    return STATUS_OK;
}

Status run_scalars(const Run *run, size_t matrix, const ScalarProgram *scalars)
{
    const Computation *computation = run->computation;
    for (size_t i = 0; i < scalars->sources.count; i++) {
        const ScalarSource *source = &scalars->sources.items[i];
        for (size_t part = 0; part < source->type.parts; part++)
            TRY(run_read_source(run, matrix, source, part,
                                &computation->scalar_inputs[2 * i + part]));
    }
    evaluate_program(&scalars->program, computation->scalar_inputs, computation->scalar_values,
                     computation->scalar_outputs);
    const uint64_t fault =
        scalars->can_fault ? computation->scalar_outputs[scalars->program.operand_count - 1] : 0;
    return fault ? schedule_report_fault(&computation->schedule, (int64_t)fault) : STATUS_OK;
}

Status run_write_scalars(const Run *run, size_t matrix)
{
    const Computation *computation = run->computation;
    TRY(run_scalars(run, matrix, &computation->schedule.results));
    for (size_t i = 0; i < computation->schedule.scalar_outputs.count; i++) {
        const ScalarOutput *output = &computation->schedule.scalar_outputs.items[i];
        const Tensor *array = run_array(run, matrix, output->array);
        const size_t size = dtype_part_size(array->dtype);
        const uint64_t *parts = &computation->scalar_outputs[output->first];
        TRY(tensor_write(array, 0, parts, size));
        if (dtype_is_complex(array->dtype))
            TRY(tensor_write(array, size, parts + 1, size));
    }
    return STATUS_OK;
}
