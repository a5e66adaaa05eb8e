#include "runtime/exchange.h"

#include "core/file.h"
#include "core/trace.h"

#include <unistd.h>

bool passes_read(const Schedule *schedule, size_t array)
{
    for (const Pass *pass = schedule->passes.items;
         pass < schedule->passes.items + schedule->passes.count; pass++) {
        for (size_t i = 0; i < pass->ports.count; i++) {
            if (!port_is_written(&pass->ports.items[i]) && pass->ports.items[i].array == array)
                return true;
        }
        for (size_t i = 0; i < pass->scalars.sources.count; i++) {
            if (pass->scalars.sources.items[i].array == array)
                return true;
        }
    }
    return false;
}

/* How many parts this one speaks for, itself included. */
static int parts_under(const Split *split, int part)
{
    const int rest = split->parts - part, lowest_bit = part & -part;
    return part && lowest_bit < rest ? lowest_bit : rest;
}

static int parent_of(int part)
{
    return part & (part - 1);
}

/* The layout is natural, or transposed with all of its rows in every tile. */
static Status carry_area(Relay *relay, const Tensor *array, const Layout *layout, Rectangle area)
{
    const uint64_t size = dtype_size(array->dtype);
    if (!row_axes_are_natural(layout->row_axes))
        return relay_carry(relay, array, area.column * layout->rows * size,
                           area.columns * area.rows * size);
    for (uint64_t row = area.row; row < area.row + area.rows; row++)
        TRY(relay_carry(relay, array, (row * layout->columns + area.column) * size,
                        area.columns * size));
    return STATUS_OK;
}

static Status carry_outputs(const Run *run, const Pass *pass, Stretch tiles, Relay *relay)
{
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (pass->ports.items[i].type.role != ROLE_OUTPUT)
            continue;
        const Tensor *array = run_array(run, 0, pass->ports.items[i].array);
        for (int k = 0; k < STRETCH_BLOCKS && array->kind == STORAGE_HOST; k++)
            TRY(carry_area(relay, array, &pass->layout,
                           stretch_block(&pass->layout, tiles, k).area));
    }
    return STATUS_OK;
}

static Status carry_overflow(const Run *run, Relay *relay)
{
    uint8_t overflowed = run->computation->overflowed != 0;
    TRY(relay_carry_memory(relay, &overflowed, sizeof overflowed));
    run->computation->overflowed |= overflowed != 0;
    return STATUS_OK;
}

/* From `child` to its parent, one of which is this part. */
static Status carry_up(const Run *run, const StreamedPass *streamed, int child, Relay *relay)
{
    const Split *split = relay->split;
    const Pass *pass = streamed->pass;
    const Stretch tiles =
        stretch_of_parts(&pass->layout, child, child + parts_under(split, child), split->parts);
    const bool sends = child == split->part;
    TRY(relay_open(relay, sends ? parent_of(child) : child, sends));
    for (size_t i = 0; i < pass->merges.count; i++)
        TRY(subtrees_carry(&streamed->portion->subtrees[i], tiles, relay));
    TRY(carry_outputs(run, pass, tiles, relay));
    TRY(carry_overflow(run, relay));
    return relay_close(relay);
}

/* Another host sees what was written only once it has left this one's cache. */
static Status flush_outputs(const Run *run)
{
    for (size_t i = 0; i < run->computation->schedule.output_count; i++) {
        const Tensor *array = &run->batch->outputs[i];
        const bool shared =
            array->kind == STORAGE_FILE &&
            !passes_read(&run->computation->schedule, run->computation->schedule.input_count + i);
        if (shared && array->shape.rank && !synced(fdatasync(array->fd)))
            return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", array->path);
    }
    return STATUS_OK;
}

static Status collect(const Run *run, const StreamedPass *streamed, Relay *relay)
{
    const Computation *computation = run->computation;
    const int part = relay->split->part;
    for (int gap = 1; gap < parts_under(relay->split, part); gap *= 2)
        TRY(carry_up(run, streamed, part + gap, relay));
    if (part == 0)
        return STATUS_OK;
    if (streamed == &computation->streamed_passes[computation->schedule.passes.count - 1])
        TRY(flush_outputs(run));
    return carry_up(run, streamed, part, relay);
}

/* A histogram of many bins is several merges into one array. */
static bool is_spread(const Schedule *schedule, const Merge *merge)
{
    return merge->first_bin == 0 && passes_read(schedule, merge->array);
}

static bool may_overflow(const Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    for (const Pass *pass = schedule->passes.items;
         pass < schedule->passes.items + schedule->passes.count; pass++) {
        for (size_t i = 0; i < pass->ports.count; i++) {
            if (pass->ports.items[i].watch == WATCH_OVERFLOW)
                return !computation->is_scaled;
        }
    }
    return false;
}

/* After the last pass, every part must learn whether the matrix is to be computed again. */
static bool spreads_overflow(const Run *run, const Pass *pass)
{
    const Schedule *schedule = &run->computation->schedule;
    return pass == &schedule->passes.items[schedule->passes.count - 1] &&
           may_overflow(run->computation);
}

static Status carry_down(const Run *run, const Pass *pass, int child, Relay *relay)
{
    const bool sends = child != relay->split->part;
    TRY(relay_open(relay, sends ? child : parent_of(child), sends));
    for (size_t i = 0; i < pass->merges.count; i++) {
        const Tensor *array = run_array(run, 0, pass->merges.items[i].array);
        if (is_spread(&run->computation->schedule, &pass->merges.items[i]))
            TRY(relay_carry(relay, array, 0, tensor_bytes(array)));
    }
    if (spreads_overflow(run, pass))
        TRY(carry_overflow(run, relay));
    return relay_close(relay);
}

/* The furthest child goes first, since it has the most to pass on to. */
static Status spread(const Run *run, const Pass *pass, Relay *relay)
{
    const int part = relay->split->part;
    if (part)
        TRY(carry_down(run, pass, part, relay));
    for (int gap = 1 << 30; gap; gap /= 2) {
        if (gap < parts_under(relay->split, part))
            TRY(carry_down(run, pass, part + gap, relay));
    }
    return STATUS_OK;
}

Status exchange_results(const Run *run, const StreamedPass *streamed, Relay *relay)
{
    TRACE("exchange");
    const Pass *pass = streamed->pass;
    TRY(collect(run, streamed, relay));
    bool spreads = spreads_overflow(run, pass);
    for (size_t i = 0; i < pass->merges.count; i++)
        spreads |= is_spread(&run->computation->schedule, &pass->merges.items[i]);
    return spreads ? spread(run, pass, relay) : STATUS_OK;
}
