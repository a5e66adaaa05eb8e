#include "program/bytecode_passes.h"

#include <float.h>
#include <math.h>

static const Instruction *argument(const Program *program, const Instruction *step, int which)
{
    return &program->instructions[step->arguments[which]];
}

/* A bit cast only gives its argument another name. */
static void pass_on_first_argument(Instruction *step)
{
    step->op = OP_BITCAST;
    step->arguments[1] = step->arguments[2] = NO_VALUE;
}

static bool is_uniform_load(const Program *fused, const Instruction *step)
{
    return step->op == OP_LOAD && loads_uniform(fused, step);
}

/* How this instruction scales its argument `which`, if it does. */
static Scaling scaling_by(const Program *fused, const Instruction *step, int which)
{
    if (which != 0 || step->op != OP_MULTIPLY_ADD)
        return (Scaling){0};
    const Instruction *scale = argument(fused, step, 1), *offset = argument(fused, step, 2);
    return (Scaling){scale->op == OP_PARAMETER && offset->op == OP_PARAMETER,
                     (uint32_t)scale->immediate, (uint32_t)offset->immediate};
}

void scalings_remove(Program *fused, Scaling *scalings)
{
    Instruction *const end = fused->instructions + fused->instruction_count;
    bool seen[PROGRAM_MAX_OPERANDS] = {false};
    for (const Instruction *step = fused->instructions; step < end; step++) {
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++) {
            const Instruction *load = argument(fused, step, k);
            if (!is_uniform_load(fused, load))
                continue;
            const Scaling use = scaling_by(fused, step, k);
            Scaling *all = &scalings[load->immediate];
            if (!seen[load->immediate])
                *all = use;
            all->is_scaled &= use.is_scaled && use.scale == all->scale && use.offset == all->offset;
            seen[load->immediate] = true;
        }
    }
    for (Instruction *step = fused->instructions; step < end; step++) {
        const Instruction *load = step->op == OP_MULTIPLY_ADD ? argument(fused, step, 0) : NULL;
        if (load && is_uniform_load(fused, load) && scalings[load->immediate].is_scaled)
            pass_on_first_argument(step);
    }
}

static bool is_clamp(const Program *fused, const Scaling *scalings, const Instruction *step,
                     Clamp *clamp)
{
    if (step->op != OP_MIN || argument(fused, step, 0)->op != OP_BITCAST)
        return false;
    const Instruction *load = argument(fused, argument(fused, step, 0), 0);
    const Instruction *limit = argument(fused, step, 1);
    if (!is_uniform_load(fused, load) || load->type != step->type || limit->op != OP_PARAMETER)
        return false;
    const Scaling *scaling = &scalings[load->immediate];
    *clamp = (Clamp){step->type, scaling->scale, scaling->offset, (uint32_t)limit->immediate};
    return scaling->is_scaled;
}

Status clamps_remove(Program *fused, const Scaling *scalings, Clamps *clamps)
{
    for (uint32_t i = 0; i < fused->instruction_count; i++) {
        Instruction *step = &fused->instructions[i];
        Clamp clamp;
        if (!is_clamp(fused, scalings, step, &clamp))
            continue;
        if (!LIST_PUSH(*clamps, clamp))
            return FAIL_NO_MEMORY();
        pass_on_first_argument(step);
    }
    return STATUS_OK;
}

/* Rounding keeps the order of values, so the largest u decides. A value that equals the limit has
 * its bits, unless both count as zero. */
static bool changes_nothing(const Clamp *clamp, const uint64_t *parameters)
{
    const Type type = clamp->type;
    const double least_normal = type == TYPE_F32 ? FLT_MIN : DBL_MIN;
    const double largest_u = 1 - (type == TYPE_F32 ? 0x1p-24 : 0x1p-53);
    const uint64_t scale = parameters[clamp->scale], offset = parameters[clamp->offset];
    const double low = bits_to_double(type, offset);
    const double limit = bits_to_double(type, parameters[clamp->limit]);
    const double largest =
        bits_to_double(type, evaluate_op(OP_MULTIPLY_ADD, type, type,
                                         bits_from_double(type, largest_u), scale, offset));
    return bits_to_double(type, scale) >= 0 && (low == 0 || fabs(low) >= least_normal) &&
           isfinite(limit) && fabs(limit) >= least_normal && largest <= limit;
}

bool clamps_change_nothing(const Clamps *clamps, const uint64_t *parameters)
{
    for (size_t i = 0; i < clamps->count; i++) {
        if (!changes_nothing(&clamps->items[i], parameters))
            return false;
    }
    return true;
}
