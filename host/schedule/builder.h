/* Writes a schedule that comes from no graph, such as a network's: matrices, products of them, and
 * programs over them. All its arrays are temporaries. A failure is remembered in `status`, so that
 * the caller asks once, at the end. */
#ifndef OFFLOAD_SCHEDULE_BUILDER_H
#define OFFLOAD_SCHEDULE_BUILDER_H

#include "program/builder.h"
#include "schedule/schedule.h"

/* Set `schedule`, which is zeroed, and zero the rest. */
typedef struct {
    Schedule *schedule;
    Builder ir; /* with `operands`: the program that is being written */
    LIST(ArrayView) operands;
    bool is_variant; /* further steps run in place of those so far, and do not lengthen lifetimes */
    Status status;
} ScheduleBuilder;

/* All of a new matrix, which the format names. */
__attribute__((format(printf, 6, 7))) ArrayView schedule_add_matrix(ScheduleBuilder *builder,
                                                                    TemporaryKind kind, DType dtype,
                                                                    uint64_t rows, uint64_t columns,
                                                                    const char *format, ...);

/* Gives the view's matrix so many rows. The view stays as it is. */
static inline void schedule_resize_matrix(ScheduleBuilder *builder, ArrayView view, uint64_t rows)
{
    builder->schedule->temporaries.items[view.array].shape.dims[0] = rows;
}

/* A zeroed view has no rows. */
static inline uint64_t view_height(ArrayView view)
{
    return view.map.shape.dims[0];
}

static inline uint64_t view_width(ArrayView view)
{
    return view.map.shape.dims[1];
}

static inline uint64_t view_tiles(ArrayView view)
{
    return divide_up(view_height(view), STEP_TILE_ROWS) *
           divide_up(view_width(view), STEP_TILE_COLUMNS);
}

static inline ArrayView view_part(ArrayView view, int axis, uint64_t first, uint64_t count)
{
    view.map.offset += (int64_t)first * view.map.steps[axis];
    view.map.shape.dims[axis] = count;
    return view;
}

static inline ArrayView view_rows(ArrayView view, uint64_t first, uint64_t count)
{
    return view_part(view, 0, first, count);
}

static inline ArrayView view_columns(ArrayView view, uint64_t first, uint64_t count)
{
    return view_part(view, 1, first, count);
}

static inline ArrayView view_transposed(ArrayView view)
{
    return (ArrayView){view.array, index_map_reverse_axes(&view.map)};
}

/* Its first row, for every row of a step. */
static inline ArrayView view_repeated(ArrayView view)
{
    view.map.steps[0] = 0;
    return view;
}

/* These add an operand to the program that is being written; the first returns its index. 16-bit
 * floats are widened and narrowed on the way. A broadcast view has a value for each row. */
uint32_t step_operand(ScheduleBuilder *builder, OperandType type, ArrayView view);
Value step_load(ScheduleBuilder *builder, Type type, ArrayView view);
Value step_broadcast(ScheduleBuilder *builder, Type type, ArrayView view);
void step_store(ScheduleBuilder *builder, ArrayView view, Value value);
/* `results` has a row for each tile or, with SCOPE_ROW, for each tile across. */
void step_reduce(ScheduleBuilder *builder, Fold fold, Scope scope, ArrayView results, Value value);

/* Ends the program, which runs over the shape of `over`. Equal programs are kept once. */
void schedule_add_program(ScheduleBuilder *builder, StepLabel label, ArrayView over,
                          const uint64_t *parameters);
/* The form takes its precisions from the views, and its sizes too, but for an `m` that is set. */
void schedule_add_product(ScheduleBuilder *builder, StepLabel label, ProductStep product);

#endif
