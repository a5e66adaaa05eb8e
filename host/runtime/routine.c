/* An array is seen as slabs. Where lines run along its last axis, it is one slab with a line to a
 * row; otherwise each index of the earlier axes is a slab, with a line to a column. Lines are used
 * where they lie if they can be, and else copied through the thread's part of the workspace. */
#include "runtime/routine.h"

#include "core/trace.h"
#include "runtime/run.h"

/* A copied panel, with its results. Files need long runs, and columns of them are short. */
#define ROW_PANEL_BYTES (512 * KIB)
#define COLUMN_PANEL_BYTES (4 * MIB)
#define BUDGET_SHARES 4
/* In elements: of a task, and between two polls. */
#define TASK_ELEMENTS (1U << 15)
#define POLL_ELEMENTS (1U << 24)
/* Columns in place: a task takes runs of at least this many, where that leaves work for all. */
#define LONG_RUN 256
#define TASKS_PER_THREAD 4

typedef struct {
    View view;
    uint64_t length; /* of a line */
    bool is_in_place;
} Side;

typedef struct {
    const StreamedRoutine *routine;
    Side from, to;
    bool in_rows;
    uint64_t lines, panel_lines, panels_per_slab; /* the first is of a slab */
    uint64_t panels, panels_per_task, first_task;
    char *memory;
    bool shares_by_task; /* the memory has too few parts for the pool, so as many tasks run at once
                          */
} Job;

static uint64_t lines_in_slab(const RoutineStep *step, bool *in_rows)
{
    const Shape *shape = &step->from.map.shape;
    const uint64_t after = shape_extent(shape, shape_all_axes(shape) & ~((2U << step->axis) - 1));
    *in_rows = after == 1;
    return *in_rows ? shape_size(shape) / step->form.length : after;
}

static uint64_t copy_bytes(uint64_t lines, uint64_t length, DType dtype)
{
    return aligned_bytes(lines * length * dtype_size(dtype));
}

static uint64_t thread_bytes(const StreamedRoutine *routine)
{
    const LineForm *form = &routine->step->form;
    return routine->scratch_bytes + copy_bytes(routine->panel_lines, form->length, form->from) +
           copy_bytes(routine->panel_lines, form->result_length, form->to);
}

uint64_t routine_bytes(const StreamedRoutine *routine)
{
    return (uint64_t)routine->threads * thread_bytes(routine);
}

Status routine_prepare(StreamedRoutine *routine, const RoutineStep *step, const Heap *heap,
                       int threads)
{
    const LineForm *form = &step->form;
    *routine = (StreamedRoutine){.step = step};
    TRY(step->routine->prepare(form, &routine->plan, &routine->scratch_bytes));
    routine->scratch_bytes = aligned_bytes(routine->scratch_bytes);
    bool in_rows;
    const uint64_t lines = lines_in_slab(step, &in_rows);
    const uint64_t line_bytes =
        form->length * dtype_size(form->from) + form->result_length * dtype_size(form->to);
    const uint64_t wanted = (in_rows ? ROW_PANEL_BYTES : COLUMN_PANEL_BYTES) / line_bytes;
    routine->panel_lines = min_u64(round_up(max_u64(wanted, 1), ROUTINE_LANES), lines);
    routine->threads =
        (int)min_u64((uint64_t)threads, divide_up(shape_size(&step->to.map.shape), TASK_ELEMENTS));
    const uint64_t share = heap_share(heap, BUDGET_SHARES).host;
    while (routine_bytes(routine) > share && (routine->panel_lines > 1 || routine->threads > 1)) {
        if (routine->panel_lines > ROUTINE_LANES || routine->threads == 1)
            routine->panel_lines /= 2;
        else
            routine->threads--;
    }
    return STATUS_OK;
}

static Status bind_side(const Run *run, size_t matrix, const Job *job, const ArrayView *view,
                        Side *side)
{
    const int axis = job->routine->step->axis;
    const Tensor *array = run_array(run, matrix, view->array);
    const Layout layout = {view->map.shape, .row_axes = ((job->in_rows ? 1U : 2U) << axis) - 1};
    const size_t size = dtype_size(array->dtype);
    if (!view_init(&side->view, array, &view->map, size, &layout))
        return run_refuse_order(run, view->array);
    const View *bound = &side->view;
    const uint64_t places =
        (uintptr_t)array->data | (uint64_t)bound->offset | (uint64_t)extent_stride(&bound->down);
    side->length = view->map.shape.dims[axis];
    side->is_in_place = array->kind == STORAGE_HOST && !array->swapped && view_is_plain(bound) &&
                        (!bound->across.rank || extent_stride(&bound->across)) &&
                        places % dtype_part_size(array->dtype) == 0;
    return STATUS_OK;
}

/* One side of a panel. */
typedef struct {
    Rectangle area;
    char *data;
    size_t pitch, step, gap;
} Panel;

static Panel panel_of(const Job *job, const Side *side, uint64_t index, char *copy)
{
    const uint64_t slab = index / job->panels_per_slab;
    const uint64_t first = index % job->panels_per_slab * job->panel_lines;
    const uint64_t count = min_u64(job->panel_lines, job->lines - first);
    const size_t size = side->view.element_size;
    Panel panel = {.area = job->in_rows
                               ? (Rectangle){first, 0, count, side->length}
                               : (Rectangle){slab * side->length, first, side->length, count}};
    panel.data = side->is_in_place ? (char *)side->view.array->data +
                                         (int64_t)view_offset(&side->view, &panel.area)
                                   : copy;
    panel.pitch =
        side->is_in_place ? (size_t)extent_stride(&side->view.down) : panel.area.columns * size;
    panel.step = job->in_rows ? size : panel.pitch;
    panel.gap = job->in_rows ? panel.pitch : size;
    return panel;
}

static Status run_task(void *context, uint64_t task, int thread)
{
    const Job *job = context;
    const StreamedRoutine *routine = job->routine;
    const LineForm *form = &routine->step->form;
    char *scratch =
        job->memory + (job->shares_by_task ? task : (uint64_t)thread) * thread_bytes(routine);
    char *lines = scratch + routine->scratch_bytes;
    char *results = lines + copy_bytes(routine->panel_lines, form->length, form->from);
    const uint64_t first = (job->first_task + task) * job->panels_per_task;
    for (uint64_t i = first; i < min_u64(first + job->panels_per_task, job->panels); i++) {
        const Panel from = panel_of(job, &job->from, i, lines);
        const Panel to = panel_of(job, &job->to, i, results);
        if (!job->from.is_in_place)
            TRY(view_read(&job->from.view, &from.area, from.data, from.pitch));
        routine->step->routine->run(routine->plan,
                                    &(Lines){from.data, to.data,
                                             job->in_rows ? from.area.rows : from.area.columns,
                                             from.step, from.gap, to.step, to.gap},
                                    scratch);
        if (!job->to.is_in_place)
            TRY(scatter_rows(&job->to.view, &to.area, to.data, to.pitch));
    }
    return STATUS_OK;
}

static void cut_panels(Job *job, uint64_t threads)
{
    const uint64_t length = max_u64(job->from.length, job->to.length);
    const uint64_t all_lines = shape_size(&job->routine->step->to.map.shape) / job->to.length;
    const uint64_t fair = divide_up(all_lines, threads * TASKS_PER_THREAD);
    const uint64_t wanted =
        max_u64(divide_up(TASK_ELEMENTS, length), job->in_rows ? 1 : min_u64(LONG_RUN, fair));
    job->panel_lines = job->from.is_in_place && job->to.is_in_place
                           ? min_u64(round_up(wanted, ROUTINE_LANES), job->lines)
                           : job->routine->panel_lines;
    job->panels_per_slab = divide_up(job->lines, job->panel_lines);
    job->panels = all_lines / job->lines * job->panels_per_slab;
    job->panels_per_task = divide_up(TASK_ELEMENTS, job->panel_lines * length);
}

static Status run_matrix(Run *run, size_t matrix, const StreamedRoutine *routine)
{
    const Computation *computation = run->computation;
    const Executor *executor = computation->executor;
    const RoutineStep *step = routine->step;
    Job job = {routine,
               .memory = block_memory(&executor->workspace) + computation->temporary_bytes};
    job.lines = lines_in_slab(step, &job.in_rows);
    TRY(bind_side(run, matrix, &job, &step->from, &job.from));
    TRY(bind_side(run, matrix, &job, &step->to, &job.to));
    cut_panels(&job, (uint64_t)routine->threads);
    const uint64_t tasks = divide_up(job.panels, job.panels_per_task);
    const double task_elements = routine_elements(step) / (double)tasks;
    job.shares_by_task = routine->threads < pool_threads(executor->pool);
    const uint64_t at_once = job.shares_by_task ? (uint64_t)routine->threads
                                                : (uint64_t)routine->threads *
                                                      (uint64_t)(1 + POLL_ELEMENTS / task_elements);
    for (; job.first_task < tasks; job.first_task += at_once) {
        const uint64_t count = min_u64(at_once, tasks - job.first_task);
        TRY(pool_run_if(count > 1, executor->pool, count, run_task, &job));
        run->elements_done += (double)count * task_elements;
        if (run->elements > 0)
            TRY(run_poll(run));
    }
    return STATUS_OK;
}

Status run_routine(Run *run, const StreamedRoutine *routine)
{
    TRACE("compute");
    const double start = clock_seconds();
    for (size_t matrix = 0; matrix < run->count; matrix++)
        TRY(run_matrix(run, matrix, routine));
    run->counters->times.kernel_seconds += clock_seconds() - start;
    run->counters->times.launches += run->count;
    return STATUS_OK;
}
