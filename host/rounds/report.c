#include "rounds/report.h"

static void keep_larger(Shape *largest, const Shape *shape)
{
    if (shape->rank > 0 && (largest->rank == 0 || shape_size(shape) > shape_size(largest)))
        *largest = *shape;
}

Shape largest_input_shape(const MatrixInputs *inputs)
{
    Shape largest = {0};
    for (size_t i = 0; i < inputs->count; i++)
        keep_larger(&largest, &inputs->arrays[i].shape);
    return largest;
}

void round_report_note(RoundReport *report, const Shape *shape, int passes)
{
    keep_larger(&report->shape, shape);
    if (passes > report->passes)
        report->passes = passes;
}

Status find_matched_files(const Inputs *inputs, MatrixId id, MatchedFiles *files)
{
    files->count = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const offload_matched_file file = {inputs->list.items[i].given.type.name,
                                           inputs_matched_file(inputs, i, id)};
        if (file.name && !LIST_PUSH(*files, file))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}
