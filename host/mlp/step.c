#include "mlp/step.h"

#include <inttypes.h>
#include <stdlib.h>

/* Bounds on the steps between two waits. */
enum { MOST_QUEUED_STEPS = 256, MOST_QUEUED_SAMPLES = 1 << 15 };
/* Batches that are gathered ahead should still be in a GPU's cache when their step comes. */
#define SPAN_BYTES (16 * MIB)
/* A sum of less would be mostly latency, so smaller gradients travel with the next. */
#define BUCKET_BYTES (128 * KIB)
/* A large gradient is made and sent in pieces. Each reads the deltas again, so they are few, and
 * their rows fill whole blocks on every device. */
#define PIECE_BYTES (2 * MIB)
enum { MOST_PIECES = 8, PIECE_ROW_STEP = 384 };

/* Arrays */

/* Weights and biases in turn, below 2 * layer_count. */
static Trainable *trainable_at(const Steps *steps, size_t index)
{
    return index % 2 ? &steps->layers[index / 2].biases : &steps->layers[index / 2].weights;
}

static ArrayView add_like_master(Steps *steps, size_t index, TemporaryKind kind, const char *role)
{
    const ArrayView master = trainable_at(steps, index)->master;
    return schedule_add_matrix(&steps->builder, kind, DTYPE_FLOAT32, view_height(master),
                               view_width(master), "%s%zu.%s", index % 2 ? "biases" : "weights",
                               index / 2 + 1, role);
}

static void add_layer(Steps *steps, const Network *network, size_t index, uint64_t rows)
{
    TrainedLayer *layer = &steps->layers[index];
    layer->dense = layer_add(&steps->builder, &steps->placement, network, index, rows, true);
    layer->biases.master = layer->dense.biases;
    layer->weights.master = layer->dense.weights;
    if (steps->placement.precision != PRECISION_FP32) {
        layer->weights.narrow = layer->dense.weights;
        layer->weights.master = add_like_master(steps, 2 * index, TEMPORARY_STATE, "master");
    }
    for (size_t i = 2 * index; i < 2 * index + 2; i++) {
        for (int k = 0; k < optimizer_moments(&steps->settings.optimizer); k++)
            trainable_at(steps, i)->moments[k] =
                add_like_master(steps, i, TEMPORARY_STATE, k ? "square" : "moment");
    }
}

static void add_arrays(Steps *steps, const Network *network, uint64_t rows)
{
    ScheduleBuilder *builder = &steps->builder;
    const DType dtype = precision_dtype(steps->placement.precision);
    steps->batch =
        schedule_add_matrix(builder, TEMPORARY_STORED, dtype, rows, network->widths[0], "batch");
    steps->ones = schedule_add_matrix(builder, TEMPORARY_STATE, dtype, rows, 1, "ones");
    for (size_t i = 0; i < network->layer_count; i++)
        add_layer(steps, network, i, rows);
    loss_add_arrays(steps, network);

    uint64_t tiles = 0;
    for (size_t i = 2 * steps->layer_count; i--;) {
        trainable_at(steps, i)->gradient = add_like_master(steps, i, TEMPORARY_STORED, "gradient");
        tiles += view_tiles(trainable_at(steps, i)->gradient);
    }
    if (steps->placement.team)
        steps->totals =
            schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, 1, TOTAL_COUNT, "totals");
    if (steps->scales_loss)
        steps->findings =
            schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_INT32, 2 * tiles, 1, "findings");
    steps->report_tiles = view_tiles(steps->last->values);
    steps->report_rows = 2 * steps->report_tiles + 1;
    steps->most_queued = min_u64(divide_up(MOST_QUEUED_SAMPLES, rows), MOST_QUEUED_STEPS);
    steps->reports = schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32,
                                         steps->most_queued * steps->report_rows, 1, "reports");
    optimizer_add_arrays(steps);
}

static uint64_t end_of(const Steps *steps, ArrayView view)
{
    return recorded_offset(&steps->recorded, view_rows(view, view_height(view), 0));
}

static Status size_mirror(Steps *steps)
{
    Placement *placement = &steps->placement;
    if (!placement->team)
        return STATUS_OK;
    steps->summed_from =
        recorded_offset(&steps->recorded, steps->layers[steps->layer_count - 1].biases.gradient);
    if (placement_is_on_host(placement))
        return STATUS_OK;
    steps->mirror =
        (Block){BLOCK_PAGES, .bytes = end_of(steps, steps->totals) - steps->summed_from};
    if (steps->mirror.bytes > placement->memory)
        return FAIL(STATUS_INVALID,
                    "out of memory: the host's copy of the gradients takes %" PRIu64
                    " bytes, and %" PRIu64 " are left; use smaller layers, or raise --memory",
                    steps->mirror.bytes, placement->memory);
    placement->memory -= steps->mirror.bytes;
    return STATUS_OK;
}

/* How many steps have their samples gathered, and are counted, at once. It takes only room that is
 * left over, since it changes nothing but the number of launches. */
static uint64_t make_room_for_span(Steps *steps, uint64_t samples)
{
    enum { COUNTING_BYTES = 3 * DEVICE_ALIGNMENT };
    const RecordedSchedule *recorded = &steps->recorded;
    const uint64_t rows = view_height(steps->batch);
    const uint64_t row_bytes = recorded_pitch(recorded, steps->batch.array) +
                               recorded_pitch(recorded, steps->targets.array) + COUNTING_BYTES;
    const uint64_t limit = placement_room(&steps->placement);
    const uint64_t room = min_u64(limit - min_u64(limit, recorded_bytes(recorded)), SPAN_BYTES);
    const uint64_t span = min_u64(min_u64(room / rows / row_bytes, samples / rows),
                                  min_u64(steps->most_queued, STEP_TILE_ROWS));
    if (span < 2 || steps->placement.team || !steps->placement.device->batches_launches)
        return 1;
    schedule_resize_matrix(&steps->builder, steps->batch, span * rows);
    schedule_resize_matrix(&steps->builder, steps->targets, span * rows);
    if (!steps->scales_loss)
        optimizer_count_ahead(steps, span);
    return span;
}

/* Steps */

/* Copies rows as 32-bit words. */
static void add_gather(Steps *steps, ArrayView from, ArrayView to, uint64_t rows, bool is_first)
{
    ScheduleBuilder *builder = &steps->builder;
    OperandType word = {ROLE_BROADCAST, TYPE_I32, sizeof(int32_t), 1, .row_index = NO_OPERAND};
    OperandType gathered = word;
    gathered.role = ROLE_INPUT;
    gathered.row_index = (int32_t)step_operand(builder, word, view_transposed(steps->feed.indices));
    const Value value = ir_load(&builder->ir, step_operand(builder, gathered, from), 0);
    word.role = ROLE_OUTPUT;
    ir_store(&builder->ir, step_operand(builder, word, to), value, NO_VALUE);
    const size_t size = is_first ? precision_size(steps->placement.precision) : sizeof(int32_t);
    to = view_columns(view_rows(to, 0, rows), 0, divide_up(view_width(to) * size, sizeof(int32_t)));
    schedule_add_program(
        builder, (StepLabel){"gather", 0, is_first ? FOLLOWS_ALL : FOLLOWS_NOTHING}, to, NULL);
}

static ArrayView input_of(const Steps *steps, const Step *step, size_t layer)
{
    return view_rows(layer ? steps->layers[layer - 1].dense.values : steps->batch, 0, step->rows);
}

/* The sums of the deltas' columns. No named block: it would pad this one row, and only blur the
 * comparison of blocks. */
static void add_bias_gradient(Steps *steps, const Step *step, size_t index, Follows follows)
{
    const TrainedLayer *layer = &steps->layers[index];
    const ProductStep sums = {.form.transpose_a = true,
                              .alpha = 1,
                              .parts = {[PART_A] = view_rows(steps->ones, 0, step->rows),
                                        [PART_B] = view_rows(layer->dense.deltas, 0, step->rows),
                                        [PART_C] = layer->biases.gradient}};
    schedule_add_product(&steps->builder, (StepLabel){"bias gradient", index + 1, follows}, sums);
}

static void add_deltas_before(Steps *steps, const Step *step, size_t index)
{
    const TrainedLayer *layer = &steps->layers[index];
    if (index && step->rows)
        layer_add_backward(&steps->builder, &layer->dense, &layer[-1].dense, step->rows);
}

/* Unless the step may yet be skipped, each gradient is used as it is made, while it is in cache. */
static void add_backward(Steps *steps, const Step *step, size_t index)
{
    const TrainedLayer *layer = &steps->layers[index];
    const bool updates = !steps->scales_loss;
    const StepLabel update = {"update", index + 1, FOLLOWS_TILE};
    add_deltas_before(steps, step, index);
    layer_add_gradient(&steps->builder, &layer->dense, input_of(steps, step, index),
                       layer->weights.gradient, FOLLOWS_ALL, updates);
    if (updates)
        optimizer_add_update(steps, &layer->weights, update);
    add_bias_gradient(steps, step, index, FOLLOWS_ALL);
    if (updates)
        optimizer_add_update(steps, &layer->biases, update);
}

/* All the deltas come first, so that no gradient has to wait for another. */
static void add_batched_backward(Steps *steps, const Step *step)
{
    for (size_t i = steps->layer_count; i--;)
        add_deltas_before(steps, step, i);
    for (size_t i = 0; i < steps->layer_count; i++) {
        const TrainedLayer *layer = &steps->layers[i];
        layer_add_gradient(&steps->builder, &layer->dense, input_of(steps, step, i),
                           layer->weights.gradient, i ? FOLLOWS_NOTHING : FOLLOWS_ALL, false);
        add_bias_gradient(steps, step, i, FOLLOWS_NOTHING);
    }
}

static void end_bucket(Steps *steps, Step *step, uint64_t end)
{
    if (!LIST_PUSH(step->buckets, (Bucket){steps->recorded.schedule.steps.count, end}))
        steps->builder.status = FAIL_NO_MEMORY();
}

/* The gradients come first, so that they travel while the deltas of the layer before are made. */
static void add_shared_backward(Steps *steps, Step *step, size_t index)
{
    const TrainedLayer *layer = &steps->layers[index];
    const ArrayView gradient = layer->weights.gradient;
    const uint64_t rows = view_height(gradient);
    const uint64_t pitch = recorded_pitch(&steps->recorded, gradient.array);
    const uint64_t piece_rows = round_up(
        max_u64(divide_up(PIECE_BYTES, pitch), divide_up(rows, MOST_PIECES)), PIECE_ROW_STEP);
    if (step->rows)
        add_bias_gradient(steps, step, index, FOLLOWS_ALL);
    for (uint64_t first = 0; first < rows; first += piece_rows) {
        const ArrayView piece = view_rows(gradient, first, min_u64(piece_rows, rows - first));
        if (step->rows)
            layer_add_gradient(&steps->builder, &layer->dense, input_of(steps, step, index), piece,
                               FOLLOWS_ALL, false);
        const size_t count = step->buckets.count;
        const uint64_t start = count ? step->buckets.items[count - 1].end : steps->summed_from;
        const uint64_t end = end_of(steps, piece);
        if (end - start >= BUCKET_BYTES && (index || first + piece_rows < rows))
            end_bucket(steps, step, end);
    }
    add_deltas_before(steps, step, index);
    if (!index)
        end_bucket(steps, step, end_of(steps, steps->totals));
}

/* An overflow in any member's slice reaches the sums, so all skip the same steps. */
static ArrayView add_search_of_gradients(Steps *steps)
{
    uint64_t used = 0;
    for (size_t i = 0; i < 2 * steps->layer_count; i++) {
        const ArrayView gradient = trainable_at(steps, i)->gradient;
        add_overflow_search(&steps->builder, gradient,
                            view_rows(steps->findings, used, view_tiles(gradient)),
                            i ? FOLLOWS_NOTHING : FOLLOWS_ALL);
        used += view_tiles(gradient);
    }
    ArrayView level = view_rows(steps->findings, 0, used);
    while (view_height(level) > 1) {
        const ArrayView next = view_rows(level, view_height(level), view_tiles(level));
        add_overflow_search(&steps->builder, level, next, FOLLOWS_ALL);
        level = next;
    }
    return level;
}

static void add_step(Steps *steps, Step *step, uint64_t batch, uint64_t span)
{
    const Schedule *schedule = &steps->recorded.schedule;
    const Team *team = steps->placement.team;
    const bool batched = !team && steps->placement.device->batches_launches;
    *step = (Step){batch, slice_of(team, batch).count, schedule->steps.count, .span = span};
    if (step->rows) {
        add_gather(steps, steps->feed.x, steps->batch, span * step->rows, true);
        add_gather(steps, steps->feed.y, steps->targets, span * step->rows, false);
    }
    if (!steps->scales_loss)
        optimizer_add_count(steps, span);
    step->opened = schedule->steps.count;
    for (size_t i = 0; step->rows && i < steps->layer_count; i++)
        layer_add_forward(&steps->builder, &steps->layers[i].dense, input_of(steps, step, i), 0);
    if (step->rows)
        loss_add(steps, step);
    if (batched)
        add_batched_backward(steps, step);
    for (size_t i = steps->layer_count; !batched && i--;) {
        if (team)
            add_shared_backward(steps, step, i);
        else
            add_backward(steps, step, i);
    }
    if (steps->scales_loss)
        optimizer_add_scale_control(steps, add_search_of_gradients(steps));
    for (size_t i = 0; (steps->scales_loss || team || batched) && i < 2 * steps->layer_count; i++)
        optimizer_add_update(steps, trainable_at(steps, i),
                             (StepLabel){"update", i / 2 + 1, i ? FOLLOWS_NOTHING : FOLLOWS_ALL});
    step->end = schedule->steps.count;
}

static Status build(Steps *steps, const Network *network, const Subset *samples)
{
    const uint64_t batch = steps->settings.batch;
    const uint64_t rows = max_u64(slice_of(steps->placement.team, batch).count, 1);
    add_arrays(steps, network, rows);
    feed_add_arrays(&steps->feed, &steps->builder, view_width(steps->batch),
                    view_width(steps->targets), steps->most_queued * rows);
    TRY(steps->builder.status);
    TRY(size_mirror(steps));
    feed_fit(&steps->feed, &steps->builder, rows);
    add_step(steps, &steps->whole, batch, make_room_for_span(steps, samples->count));
    steps->builder.is_variant = true;
    if (samples->count % batch)
        add_step(steps, &steps->rest, samples->count % batch, 1);
    return steps->builder.status;
}

Status steps_create(Steps *steps, const Placement *placement, const Network *network,
                    const TrainingSettings *settings, const Subset *samples)
{
    RecordedSchedule *recorded = &steps->recorded;
    *steps = (Steps){.recorded.executor = placement->executor,
                     .builder.schedule = &recorded->schedule,
                     .placement = *placement,
                     .settings = *settings,
                     .feed = {recorded, &steps->placement, samples},
                     .layer_count = network->layer_count,
                     .layers = calloc(network->layer_count, sizeof(TrainedLayer)),
                     .takes_classes = loss_takes_classes(settings->loss, network),
                     .has_accuracy = loss_has_accuracy(settings->loss, network),
                     .scales_loss = settings->dynamic_scale || settings->fixed_scale != 1 ||
                                    placement->precision == PRECISION_FP16};
    if (!steps->layers)
        return FAIL_NO_MEMORY();
    steps->last = &steps->layers[network->layer_count - 1].dense;
    if (steps->takes_classes && network_outputs(network) > SOFTMAX_MAX_CLASSES)
        return FAIL(STATUS_INVALID, "cross_entropy trains up to %" PRIu64 " classes, not %" PRIu64,
                    SOFTMAX_MAX_CLASSES, network_outputs(network));
    TRY(final_check(network->final, network_outputs(network)));
    if (settings->batch > INT32_MAX / 2)
        return FAIL(STATUS_INVALID, "a batch can have up to %d samples", INT32_MAX / 2);
    TRY(build(steps, network, samples));
    TRY(recorded_pin(recorded, placement_budget(&steps->placement),
                     "the weights, gradients, optimizer state and batches"));
    if (steps->mirror.bytes)
        TRY(heap_pin(executor_heap(placement->executor), &steps->mirror, &recorded->counters));
    TRY(feed_allocate(&steps->feed));
    Tensor ones = floats_for(steps->ones, &(float){1});
    ones.strides[0] = 0;
    TRY(recorded_write(recorded, steps->ones, &ones));
    return loss_write_constants(steps);
}

void steps_free(Steps *steps)
{
    recorded_free(&steps->recorded);
    feed_free(&steps->feed);
    heap_free(executor_heap(steps->placement.executor), &steps->mirror);
    free(steps->whole.buckets.items);
    free(steps->rest.buckets.items);
    free(steps->layers);
}

Status steps_queue(Steps *steps, const Step *step, uint64_t place, uint64_t left)
{
    RecordedSchedule *recorded = &steps->recorded;
    const uint64_t rows = view_height(steps->batch), slot = place % step->span;
    recorded_shift(recorded, view_columns(steps->feed.indices, place * rows, 1));
    recorded_shift(recorded, view_rows(steps->reports, place * steps->report_rows, 1));
    if (steps->whole.span > 1) {
        recorded_shift(recorded, view_rows(steps->batch, slot * rows, 1));
        recorded_shift(recorded, view_rows(steps->targets, slot * rows, 1));
    }
    if (view_height(steps->counts)) {
        recorded_shift(recorded, view_rows(steps->step_sizes, slot, 1));
        recorded_shift(recorded, view_rows(steps->corrections, slot, 1));
    }
    recorded_bind(recorded);
    if (step->span == 1)
        return recorded_queue(recorded, step->first, step->end, 1, 1);
    if (!slot)
        TRY(recorded_queue(recorded, step->first, step->opened, left, step->span));
    return recorded_queue(recorded, step->opened, step->end, 1, 1);
}

Status steps_read_reports(Steps *steps, uint64_t count, float *rows)
{
    const ArrayView reports = view_rows(steps->reports, 0, count * steps->report_rows);
    const Tensor host = floats_for(reports, rows);
    return recorded_read(&steps->recorded, reports, &host);
}

StepReport step_report(const Steps *steps, const Step *step, const float *rows)
{
    const uint64_t tiles = steps->report_tiles;
    StepReport report = {.skipped = steps->scales_loss && scalar_bits(rows[2 * tiles])};
    for (uint64_t i = 0; i < view_tiles(view_rows(steps->last->values, 0, step->rows)); i++) {
        report.loss += rows[i];
        report.correct += steps->has_accuracy ? scalar_bits(rows[tiles + i]) : 0;
    }
    return report;
}
