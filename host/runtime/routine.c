/* An array is seen as slabs. Where lines run along its last axis, it is one slab with a line to a
 * row; otherwise each index of the earlier axes is a slab, with a line to a column. Lines are used
 * where they lie if they can be, and else copied through the thread's part of the workspace. */
#include "runtime/routine.h"

#include "core/trace.h"
#include "runtime/run.h"

#include <stdlib.h>

/* A copied panel, with its results. Files need long runs, and columns of them are short. */
#define ROW_PANEL_BYTES (512 * KIB)
#define COLUMN_PANEL_BYTES (4 * MIB)
#define BUDGET_SHARES 4
/* In elements: of a task, and of a thread between two polls. One that is copied may take a read of
 * its own. */
#define TASK_ELEMENTS (1U << 15)
#define POLL_ELEMENTS (1U << 24)
#define COPIED_POLL_ELEMENTS (1U << 19)
/* Columns in place: a task takes runs of at least this many, where that leaves work for all. */
#define LONG_RUN 256
#define TASKS_PER_THREAD 4
/* Of a panel that is swept. */
#define MOST_SWEPT_LINES 2048
#define SMALLEST_PART 4096

typedef struct {
    View view;
    uint64_t length; /* of a line */
    bool is_in_place;
} Side;

typedef struct {
    const StreamedRoutine *routine;
    const Schedule *schedule;
    Side from, to;
    bool in_rows;
    uint64_t lines, panel_lines, panels_per_slab; /* the first is of a slab */
    uint64_t panels, panels_per_task, first_task;
    uint64_t poll_elements;
    char *memory;
    /* The memory has too few parts for the pool, so only as many tasks run at once. */
    bool shares_by_task;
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

/* Where a thread stands in its share of the panels that are swept. It lies before its scratch. */
typedef struct {
    uint64_t panel, end, first;
    int repeats;
} Cursor;

static uint64_t scratch_bytes(const StreamedRoutine *routine)
{
    if (!routine->step->routine->sweep)
        return aligned_bytes(routine->scratch_bytes);
    return aligned_bytes(sizeof(Cursor)) +
           aligned_bytes(routine->panel_lines * routine->scratch_bytes);
}

static uint64_t thread_bytes(const StreamedRoutine *routine)
{
    const LineForm *form = &routine->step->form;
    const uint64_t results =
        form->result_length == form->length ? routine->part_length : form->result_length;
    return scratch_bytes(routine) +
           copy_bytes(routine->panel_lines, routine->part_length, form->from) +
           copy_bytes(routine->panel_lines, results, form->to);
}

static uint64_t routine_bytes(const StreamedRoutine *routine)
{
    return (uint64_t)routine->threads * thread_bytes(routine);
}

/* Rows go as many at a time as are whole in one part. Columns go many at a time, for long runs, in
 * equal shares. */
static uint64_t lines_to_sweep(const StreamedRoutine *routine, uint64_t slabs)
{
    bool in_rows;
    const uint64_t lines = lines_in_slab(routine->step, &in_rows);
    const uint64_t room =
        (in_rows ? ROW_PANEL_BYTES : COLUMN_PANEL_BYTES / 4) / routine->scratch_bytes;
    const uint64_t most = max_u64(min_u64(room, MOST_SWEPT_LINES), 1);
    if (in_rows)
        return min_u64(max_u64(TASK_ELEMENTS / routine->step->form.length, 1),
                       min_u64(most, lines));
    const uint64_t shares = divide_up((uint64_t)routine->threads, slabs);
    const uint64_t panels = round_up(divide_up(lines, most), shares);
    return min_u64(round_up(divide_up(lines, panels), ROUTINE_LANES), lines);
}

static void size_sweeps(StreamedRoutine *routine, uint64_t budget, int threads)
{
    const LineForm *form = &routine->step->form;
    bool in_rows;
    const uint64_t elements = shape_size(&routine->step->from.map.shape);
    const uint64_t lines = lines_in_slab(routine->step, &in_rows);
    const uint64_t slabs = elements / form->length / lines;
    routine->threads = (int)min_u64((uint64_t)threads, divide_up(elements, TASK_ELEMENTS));
    routine->panel_lines = lines_to_sweep(routine, slabs);
    routine->threads =
        (int)min_u64((uint64_t)routine->threads, slabs * divide_up(lines, routine->panel_lines));
    for (uint64_t part = TASK_ELEMENTS;;) {
        routine->part_length = min_u64(divide_up(part, routine->panel_lines), form->length);
        if (routine_bytes(routine) <= budget)
            return;
        if (part > SMALLEST_PART)
            part /= 2;
        else if (routine->panel_lines > ROUTINE_LANES ||
                 (routine->panel_lines > 1 && routine->threads == 1))
            routine->panel_lines /= 2;
        else if (routine->threads > 1)
            routine->threads--;
        else
            return;
    }
}

static void size_panels(StreamedRoutine *routine, uint64_t budget, int threads)
{
    const RoutineStep *step = routine->step;
    const LineForm *form = &step->form;
    bool in_rows;
    const uint64_t lines = lines_in_slab(step, &in_rows);
    const uint64_t line_bytes =
        form->length * dtype_size(form->from) + form->result_length * dtype_size(form->to);
    const uint64_t wanted = (in_rows ? ROW_PANEL_BYTES : COLUMN_PANEL_BYTES) / line_bytes;
    routine->panel_lines = min_u64(round_up(max_u64(wanted, 1), ROUTINE_LANES), lines);
    routine->threads =
        (int)min_u64((uint64_t)threads, divide_up(shape_size(&step->to.map.shape), TASK_ELEMENTS));
    while (routine_bytes(routine) > budget && (routine->panel_lines > 1 || routine->threads > 1)) {
        if (routine->panel_lines > ROUTINE_LANES || routine->threads == 1)
            routine->panel_lines /= 2;
        else
            routine->threads--;
    }
}

static bool have_one_plan(const RoutineStep *a, const RoutineStep *b)
{
    return a->routine == b->routine && a->form.from == b->form.from && a->form.to == b->form.to &&
           a->form.length == b->form.length && a->form.result_length == b->form.result_length &&
           a->form.variant == b->form.variant;
}

/* Plans lie outside the budget, so the steps of a loop that is written out share theirs. */
static Status find_plan(StreamedRoutine *routine, const StreamedRoutine *first)
{
    for (const StreamedRoutine *other = first; other < routine; other++) {
        if (have_one_plan(other->step, routine->step)) {
            routine->plan = other->plan;
            routine->scratch_bytes = other->scratch_bytes;
            return STATUS_OK;
        }
    }
    routine->owns_plan = true;
    return routine->step->routine->prepare(&routine->step->form, &routine->plan,
                                           &routine->scratch_bytes);
}

Status routines_prepare(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    const Heap *heap = &computation->executor->heap;
    const int threads = pool_threads(computation->executor->pool);
    const uint64_t spare = heap_host_spare(heap, computation_least_memory(computation));
    const uint64_t budget =
        min_u64(heap_share(heap, BUDGET_SHARES).host, computation->merge_bytes + spare);
    TRY(ALLOCATE(computation->streamed_routines, schedule->routines.count));
    for (size_t i = 0; i < schedule->routines.count; i++) {
        const RoutineStep *step = &schedule->routines.items[i];
        StreamedRoutine *routine = &computation->streamed_routines[i];
        *routine = (StreamedRoutine){.step = step, .part_length = step->form.length};
        TRY(find_plan(routine, computation->streamed_routines));
        (step->routine->sweep ? size_sweeps : size_panels)(routine, budget, threads);
        computation->merge_bytes = max_u64(computation->merge_bytes, routine_bytes(routine));
    }
    return STATUS_OK;
}

void routines_free(Computation *computation)
{
    StreamedRoutine *routines = computation->streamed_routines;
    for (size_t i = 0; routines && i < computation->schedule.routines.count; i++) {
        if (routines[i].owns_plan)
            free(routines[i].plan);
    }
    free(routines);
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

static Panel panel_of(const Job *job, const Side *side, uint64_t index, LinePart part, char *copy)
{
    const uint64_t slab = index / job->panels_per_slab;
    const uint64_t first = index % job->panels_per_slab * job->panel_lines;
    const uint64_t count = min_u64(job->panel_lines, job->lines - first);
    const size_t size = side->view.element_size;
    if (side->length != job->from.length)
        part = (LinePart){0, side->length};
    Panel panel = {.area = job->in_rows ? (Rectangle){first, part.first, count, part.length}
                                        : (Rectangle){slab * side->length + part.first, first,
                                                      part.length, count}};
    panel.data = side->is_in_place ? (char *)side->view.array->data +
                                         (int64_t)view_offset(&side->view, &panel.area)
                                   : copy;
    panel.pitch =
        side->is_in_place ? (size_t)extent_stride(&side->view.down) : panel.area.columns * size;
    panel.step = job->in_rows ? size : panel.pitch;
    panel.gap = job->in_rows ? panel.pitch : size;
    return panel;
}

/* `repeats` and `outcome` are as for a routine's `sweep`. */
static Status run_panel(const Job *job, uint64_t index, LinePart part, int repeats, char *memory,
                        SweepOutcome *outcome)
{
    const StreamedRoutine *routine = job->routine;
    const Routine *work = routine->step->routine;
    char *copy = memory + scratch_bytes(routine);
    char *results =
        copy + copy_bytes(routine->panel_lines, routine->part_length, routine->step->form.from);
    const Panel from = panel_of(job, &job->from, index, part, copy);
    const Panel to = panel_of(job, &job->to, index, part, results);
    const Lines lines = {from.data, to.data,  job->in_rows ? from.area.rows : from.area.columns,
                         from.step, from.gap, to.step,
                         to.gap};
    if (!job->from.is_in_place)
        TRY(view_read(&job->from.view, &from.area, from.data, from.pitch));
    *outcome = SWEEP_DONE;
    if (work->sweep)
        *outcome = work->sweep(routine->plan, &lines, part, repeats,
                               memory + aligned_bytes(sizeof(Cursor)));
    else
        work->run(routine->plan, &lines, memory);
    const bool has_results =
        *outcome == SWEEP_DONE &&
        (job->to.length == job->from.length || part.first + part.length == job->from.length);
    return has_results && !job->to.is_in_place
               ? scatter_rows(&job->to.view, &to.area, to.data, to.pitch)
               : STATUS_OK;
}

static Status run_task(void *context, uint64_t task, int thread)
{
    const Job *job = context;
    char *memory =
        job->memory + (job->shares_by_task ? task : (uint64_t)thread) * thread_bytes(job->routine);
    const uint64_t first = (job->first_task + task) * job->panels_per_task;
    SweepOutcome outcome;
    for (uint64_t i = first; i < min_u64(first + job->panels_per_task, job->panels); i++)
        TRY(run_panel(job, i, (LinePart){0, job->from.length}, 0, memory, &outcome));
    return STATUS_OK;
}

static Cursor *cursor_of(const Job *job, uint64_t share)
{
    return (Cursor *)(job->memory + share * thread_bytes(job->routine));
}

/* Goes on until it is time to poll. */
static Status sweep_share(void *context, uint64_t share, int thread)
{
    (void)thread;
    const Job *job = context;
    Cursor *at = cursor_of(job, share);
    for (uint64_t elements = 0; at->panel < at->end && elements < job->poll_elements;) {
        const LinePart part = {at->first,
                               min_u64(job->routine->part_length, job->from.length - at->first)};
        SweepOutcome outcome;
        TRY(run_panel(job, at->panel, part, at->repeats, (char *)at, &outcome));
        if (outcome == SWEEP_OVERFLOWED)
            return schedule_report_fault(job->schedule, job->routine->step->overflow_code);
        elements += part.length * job->panel_lines;
        at->first = (part.first + part.length) % job->from.length;
        if (!at->first) {
            at->repeats = outcome == SWEEP_AGAIN ? at->repeats + 1 : 0;
            at->panel += outcome == SWEEP_DONE;
        }
    }
    return STATUS_OK;
}

static Status sweep_panels(Run *run, Job *job)
{
    const RoutineStep *step = job->routine->step;
    const uint64_t shares = (uint64_t)job->routine->threads;
    job->panel_lines = job->routine->panel_lines;
    job->panels_per_slab = divide_up(job->lines, job->panel_lines);
    job->panels =
        shape_size(&step->to.map.shape) / job->to.length / job->lines * job->panels_per_slab;
    for (uint64_t i = 0; i < shares; i++)
        *cursor_of(job, i) =
            (Cursor){job->panels * i / shares, .end = job->panels * (i + 1) / shares};
    const double before = run->elements_done;
    for (double left = 1; left > 0;) {
        TRY(pool_run_if(shares > 1, run->computation->executor->pool, shares, sweep_share, job));
        left = 0;
        for (uint64_t i = 0; i < shares; i++) {
            const Cursor *at = cursor_of(job, i);
            const double begun = at->repeats ? 0 : (double)at->first / (double)job->from.length;
            left += (double)(at->end - at->panel) - begun;
        }
        const double done = before + routine_elements(step) * (1 - left / (double)job->panels);
        run->elements_done = done > run->elements_done ? done : run->elements_done;
        if (run->elements > 0)
            TRY(run_poll(run));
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
    Job job = {routine, &computation->schedule,
               .memory = block_memory(&executor->workspace) + computation->temporary_bytes};
    job.lines = lines_in_slab(step, &job.in_rows);
    TRY(bind_side(run, matrix, &job, &step->from, &job.from));
    TRY(bind_side(run, matrix, &job, &step->to, &job.to));
    job.poll_elements =
        job.from.is_in_place && job.to.is_in_place ? POLL_ELEMENTS : COPIED_POLL_ELEMENTS;
    if (step->routine->sweep)
        return sweep_panels(run, &job);
    cut_panels(&job, (uint64_t)routine->threads);
    const uint64_t tasks = divide_up(job.panels, job.panels_per_task);
    const double task_elements = routine_elements(step) / (double)tasks;
    job.shares_by_task = routine->threads < pool_threads(executor->pool);
    const uint64_t at_once = job.shares_by_task
                                 ? (uint64_t)routine->threads
                                 : (uint64_t)routine->threads *
                                       (uint64_t)(1 + (double)job.poll_elements / task_elements);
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
