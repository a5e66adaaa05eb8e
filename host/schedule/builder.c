#include "schedule/builder.h"

#include "maths/maths.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool check_memory(ScheduleBuilder *builder, bool had_enough)
{
    if (!had_enough)
        builder->status = FAIL_NO_MEMORY();
    return had_enough;
}

ArrayView schedule_add_matrix(ScheduleBuilder *builder, TemporaryKind kind, DType dtype,
                              uint64_t rows, uint64_t columns, const char *format, ...)
{
    const size_t array = builder->schedule->temporaries.count;
    Temporary matrix = {kind, dtype, {2, {rows, columns}}, .first_step = SIZE_MAX, .room = array};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(matrix.name, sizeof matrix.name, format, arguments);
    va_end(arguments);
    check_memory(builder, LIST_PUSH(builder->schedule->temporaries, matrix));
    return (ArrayView){array, {matrix.shape, .steps = {(int64_t)columns, 1}}};
}

/* Notes that the next step uses the array, and gives its precision. Integers count as float32. */
static Precision use(ScheduleBuilder *builder, ArrayView view)
{
    if (builder->status != STATUS_OK || !view_height(view))
        return PRECISION_FP32;
    Temporary *matrix = &builder->schedule->temporaries.items[view.array];
    if (!builder->is_variant) {
        matrix->last_step = builder->schedule->steps.count;
        matrix->first_step = min_u64(matrix->first_step, matrix->last_step);
    }
    return dtype_precision(matrix->dtype);
}

uint32_t step_operand(ScheduleBuilder *builder, OperandType type, ArrayView view)
{
    use(builder, view);
    check_memory(builder, LIST_PUSH(builder->operands, view));
    return ir_operand(&builder->ir, type);
}

static OperandType plain_operand(Role role, Type type, size_t size)
{
    return (OperandType){role, size == 2 ? TYPE_I32 : type, (uint8_t)size, 1,
                         .row_index = NO_OPERAND};
}

Value step_load(ScheduleBuilder *builder, Type type, ArrayView view)
{
    const Precision precision = use(builder, view);
    const size_t size = precision_size(precision);
    const uint32_t operand = step_operand(builder, plain_operand(ROLE_INPUT, type, size), view);
    const Value value = ir_load(&builder->ir, operand, 0);
    if (size > 2)
        return value;
    return (precision == PRECISION_FP16 ? real_from_float16 : real_from_bfloat16)(&builder->ir,
                                                                                  value);
}

Value step_broadcast(ScheduleBuilder *builder, Type type, ArrayView view)
{
    const OperandType operand = plain_operand(ROLE_BROADCAST, type, type_size(type));
    return ir_load(&builder->ir, step_operand(builder, operand, view), 0);
}

void step_store(ScheduleBuilder *builder, ArrayView view, Value value)
{
    Builder *b = &builder->ir;
    const Precision precision = use(builder, view);
    const size_t size = precision_size(precision);
    if (size == 2)
        value = (precision == PRECISION_FP16 ? real_to_float16 : real_to_bfloat16)(b, value);
    ir_store(b, step_operand(builder, plain_operand(ROLE_OUTPUT, ir_type(b, value), size), view),
             value, NO_VALUE);
}

void step_reduce(ScheduleBuilder *builder, Fold fold, Scope scope, ArrayView results, Value value)
{
    const Type type = ir_type(&builder->ir, value);
    OperandType operand = plain_operand(ROLE_REDUCTION, type, type_size(type));
    operand.fold = fold;
    operand.scope = scope;
    ir_reduce(&builder->ir, step_operand(builder, operand, results), value, NO_VALUE);
}

static Status finish_program(ScheduleBuilder *builder, size_t *index)
{
    Schedule *schedule = builder->schedule;
    Program program;
    TRY(builder_finish(&builder->ir, &program));
    const uint64_t hash = program_hash(&program, 0);
    *index = 0;
    while (*index < schedule->programs.count &&
           program_hash(&schedule->programs.items[*index], 0) != hash)
        ++*index;
    if (*index < schedule->programs.count ||
        !check_memory(builder, LIST_PUSH(schedule->programs, program)))
        program_free(&program);
    return builder->status;
}

void schedule_add_program(ScheduleBuilder *builder, StepLabel label, ArrayView over,
                          const uint64_t *parameters)
{
    Schedule *schedule = builder->schedule;
    ProgramStep made = {0, view_height(over), view_width(over), builder->operands.items,
                        parameters};
    if (builder->status == STATUS_OK)
        builder->status = finish_program(builder, &made.program);
    else
        builder_discard(&builder->ir);
    *builder =
        (ScheduleBuilder){schedule, .is_variant = builder->is_variant, .status = builder->status};
    const ScheduleStep step = {STEP_PROGRAM, schedule->program_steps.count, label};
    if (check_memory(builder, LIST_PUSH(schedule->program_steps, made)))
        check_memory(builder, LIST_PUSH(schedule->steps, step));
    else
        free(made.operands);
}

void schedule_add_product(ScheduleBuilder *builder, StepLabel label, ProductStep product)
{
    Schedule *schedule = builder->schedule;
    GemmForm *form = &product.form;
    const ArrayView a = product.parts[PART_A], c = product.parts[PART_C];
    form->m = form->m ? form->m : view_height(c);
    form->n = view_width(c);
    form->k = form->transpose_a ? view_height(a) : view_width(a);
    form->precision = use(builder, a);
    form->output = use(builder, c);
    use(builder, product.parts[PART_B]);
    use(builder, product.parts[PART_BIAS]);
    use(builder, product.saved);
    const ScheduleStep step = {STEP_PRODUCT, schedule->products.count, label};
    check_memory(builder,
                 LIST_PUSH(schedule->products, product) && LIST_PUSH(schedule->steps, step));
}
