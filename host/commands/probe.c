#include "commands/probe.h"

#include "core/file.h"
#include "core/latency.h"
#include "language/formula.h"
#include "runtime/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RUNS = 1000, SMALL_FILES = 8, DISK_PIECES = 16 };
#define DISK_PIECE (2 * MIB)
#define LONGEST_DISK_SECONDS 0.1

Status probe_repeatedly(Repeated repeated, double seconds, Timing *timing)
{
    const double asked_at = clock_seconds();
    TRY(repeated.run(repeated.work));
    Latencies latencies = {0};
    const double start = clock_seconds();
    for (double now = start; latencies.count < MOST_RUNS && now - start < seconds;) {
        TRY(repeated.run(repeated.work));
        const double before = now;
        now = clock_seconds();
        latencies_add(&latencies, now - before);
    }
    *timing = (Timing){start - asked_at, latencies_percentile_us(&latencies, 50) / 1e6,
                       latencies_percentile_us(&latencies, 99) / 1e6};
    return STATUS_OK;
}

Status link_open(Executor *executor, int queue, uint64_t bytes, Link *link)
{
    Heap *heap = executor_heap(executor);
    const Budgets room = heap_scratch_room(heap, (Budgets){bytes, bytes});
    bytes = min_u64(bytes, min_u64(room.host, room.device));
    bytes = round_up(min_u64(bytes, heap->device->max_buffer_bytes / 2), DEVICE_ALIGNMENT);
    *link =
        (Link){heap, {BLOCK_BUFFER, queue, .bytes = bytes}, {BLOCK_STAGING, queue, .bytes = bytes}};
    TRY(heap_pin(heap, &link->there, &(RunCounters){0}));
    return heap_pin(heap, &link->here, &(RunCounters){0});
}

void link_close(Link *link)
{
    heap_free(link->heap, &link->there);
    heap_free(link->heap, &link->here);
}

static Status link_copy(const Link *link, bool writes)
{
    Device *device = link->heap->device;
    const Block *there = &link->there;
    char *here = block_memory(&link->here);
    TRY(writes ? device->backend->write(device, there->queue, there->buffer, 0, here, there->bytes)
               : device->backend->read(device, there->queue, there->buffer, 0, here, there->bytes));
    return device->backend->wait(device, there->queue, &(DeviceTimes){0});
}

Status link_write(const void *work)
{
    return link_copy(work, true);
}

Status link_read(const void *work)
{
    return link_copy(work, false);
}

Status probe_link(const Link *link, double seconds, double *upload_rate, double *download_rate)
{
    memset(block_memory(&link->here), 1, link->there.bytes);
    Timing up, down;
    TRY(probe_repeatedly((Repeated){link_write, link}, seconds, &up));
    TRY(probe_repeatedly((Repeated){link_read, link}, seconds, &down));
    *upload_rate = (double)link->there.bytes / up.p50;
    *download_rate = (double)link->there.bytes / down.p50;
    return STATUS_OK;
}

typedef struct {
    Formula *formula;
    Graph *graph;
    Computation *computation;
    Binding binding;
} Compiling;

static Status run_formula(const void *work)
{
    const Compiling *made = work;
    return computation_run(made->computation, &made->binding, 1, &(RunCounters){0});
}

static Status time_formula(Executor *executor, Compiling *made, double seconds, FormulaProbe *probe)
{
    const InputType input = {.name = "x",
                             .kind = probe->x.kind == STORAGE_RANDOM ? INPUT_UNIFORM : INPUT_ARRAY,
                             .dtype = probe->x.dtype,
                             .shape = probe->x.shape,
                             .distribution = {0, 1}};
    TRY(formula_parse(probe->text, NULL, &made->formula));
    TRY(graph_build(made->formula, &input, 1, &made->graph));
    TRY(computation_create(executor, made->graph, &(size_t){0}, 1, &made->computation));
    if (probe->compiles_afresh)
        computation_make_unique(made->computation);
    probe->work = work_of_computation(made->computation, 0);
    const Tensor result =
        tensor_in_memory(graph_value(made->graph, 0)->dtype, &(Shape){0}, &probe->result);
    made->binding = (Binding){&probe->x, &result};
    return probe_repeatedly((Repeated){run_formula, made}, seconds, &probe->timing);
}

Status probe_formula(Executor *executor, double seconds, FormulaProbe *probe)
{
    const bool was_resident = executor_budgets(executor)->resident;
    executor_set_resident(executor, probe->resident);
    Compiling made = {0};
    const Status status = time_formula(executor, &made, seconds, probe);
    computation_destroy(made.computation);
    graph_free(made.graph);
    formula_free(made.formula);
    executor_set_resident(executor, was_resident);
    return status;
}

/* Zeros would flatter a device that is limited by its power. */
static Status send_random(RecordedSchedule *recorded, ArrayView view)
{
    const uint64_t count = shape_size(&view.map.shape);
    float *values = malloc(count * sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY();
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(int32_t)((uint32_t)i * 0x9E3779B9U) * 0x1p-31F;
    const Tensor host = floats_for(view, values);
    const Status status = recorded_write(recorded, view, &host);
    free(values);
    return status;
}

static ArrayView add_matrix(ScheduleBuilder *builder, Precision precision, uint64_t down,
                            uint64_t across, bool transposed)
{
    return schedule_add_matrix(builder, TEMPORARY_STATE, precision_dtype(precision),
                               transposed ? across : down, transposed ? down : across, "matrix");
}

Status probe_record_products(const Placement *placement, const GemmForm *form,
                             const char *const *blocks, size_t count, RecordedSchedule **made)
{
    RecordedSchedule *recorded = *made = calloc(1, sizeof *recorded);
    if (!recorded)
        return FAIL_NO_MEMORY();
    recorded->executor = placement->executor;
    ScheduleBuilder builder = {.schedule = &recorded->schedule};
    ProductStep step = {{.transpose_a = form->transpose_a, .transpose_b = form->transpose_b},
                        .alpha = 1};
    step.parts[PART_A] = add_matrix(&builder, form->precision, form->m, form->k, form->transpose_a);
    step.parts[PART_B] = add_matrix(&builder, form->precision, form->k, form->n, form->transpose_b);
    step.parts[PART_C] = add_matrix(&builder, PRECISION_FP32, form->m, form->n, false);
    for (size_t i = 0; i < count; i++) {
        step.form.preferred_block = blocks ? blocks[i] : NULL;
        schedule_add_product(&builder, (StepLabel){.follows = FOLLOWS_ALL}, step);
    }
    TRY(builder.status);
    TRY(recorded_pin(recorded, placement_budget(placement), "the matrices to be timed"));
    TRY(send_random(recorded, step.parts[PART_A]));
    return send_random(recorded, step.parts[PART_B]);
}

const char *probe_block_of(const RecordedSchedule *recorded, size_t product)
{
    return recorded->plans[product].block;
}

void probe_free_products(RecordedSchedule **recorded)
{
    if (*recorded)
        recorded_free(*recorded);
    free(*recorded);
}

typedef struct {
    RecordedSchedule *recorded;
    size_t first, end;
} Products;

static Status run_products(const void *work)
{
    const Products *products = work;
    TRY(recorded_queue(products->recorded, products->first, products->end, 1, 1));
    return recorded_finish(products->recorded, (Download){0});
}

Status probe_products(RecordedSchedule *recorded, size_t first, size_t end, double seconds,
                      Timing *timing)
{
    return probe_repeatedly((Repeated){run_products, &(Products){recorded, first, end}}, seconds,
                            timing);
}

/* Writes a new file in pieces, for a short while at most. Adds to `seconds`: the writing, with the
 * opening, and the flush. */
static Status time_file(const char *folder, const void *piece, uint64_t piece_bytes, int pieces,
                        double seconds[2], double *bytes)
{
    const double start = clock_seconds();
    int fd;
    TRY(file_open_temporary(folder, &fd));
    Status status = STATUS_OK;
    for (int i = 0; i < pieces && status == STATUS_OK; i++) {
        status = file_write_at(fd, "a temporary file", piece, piece_bytes, i * piece_bytes);
        *bytes += (double)piece_bytes;
        if (clock_seconds() - start > LONGEST_DISK_SECONDS)
            break;
    }
    const double written_at = clock_seconds();
    fdatasync(fd);
    seconds[0] += written_at - start;
    seconds[1] += clock_seconds() - written_at;
    close(fd);
    return status;
}

Status probe_disk(const char *folder, DiskSpeed *speed)
{
    uint32_t *piece = pages_allocate(DISK_PIECE);
    if (!piece)
        return FAIL_NO_MEMORY();
    philox_fill(&(PhiloxStream){0}, 0, DISK_PIECE / sizeof *piece, piece);
    double small[2] = {0}, large[2] = {0}, files = 0, bytes = 0;
    Status status = STATUS_OK;
    while (status == STATUS_OK && files < SMALL_FILES && small[1] < LONGEST_DISK_SECONDS / 2)
        status = time_file(folder, piece, 1, 1, small, &files);
    if (status == STATUS_OK)
        status = time_file(folder, piece, DISK_PIECE, DISK_PIECES, large, &bytes);
    pages_free(piece, DISK_PIECE);
    TRY(status);
    *speed = (DiskSpeed){.write_rate = bytes / large[0],
                         .flush_rate = bytes / fmax(large[1] - small[1] / files, large[1] / 2),
                         .file_seconds = small[0] / files,
                         .sync_seconds = small[1] / files};
    return STATUS_OK;
}
