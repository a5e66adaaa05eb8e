#include "gemm/panels.h"

#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Costs are in bytes moved. These only need to rank cuts. */
#define STEP_COST (256.0 * KIB)
#define FILE_ROW_COST (2.0 * KIB) /* of a row that takes a read or a write of its own */
#define MULTIPLY_ADDS_PER_BYTE 16.0
#define MOST_STAGING (128 * MIB)
/* Cuts at multiples of the first keep 16-bit rows aligned; the second suits work-groups too. */
enum { FINE_GRAIN = 32, COARSE_GRAIN = 128 };
static const uint64_t finest_cut[2] = {FINE_GRAIN, GEMM_COLUMN_STEP};
_Static_assert(COARSE_GRAIN % GEMM_COLUMN_STEP == 0, "no cut of n may change a bit");

typedef struct {
    const Problem *problem;
    const Device *device;
    uint64_t whole[AXIS_COUNT], block[2];
    int most_lanes;
    uint64_t buffer_room, staging_room; /* for each lane */
    Panels trial, best;
    double best_cost;
} Search;

static uint64_t pitch_of(const Search *search, Part part, uint64_t columns)
{
    const uint64_t size = precision_size(search->problem->planes[part].precision);
    if (search->device->borrows_host_memory ||
        (part == PART_BIAS && search->problem->form.bias == BIAS_ACROSS_ROW))
        return columns * size;
    return round_up(round_up(columns, DEVICE_LANES) * size, DEVICE_ALIGNMENT);
}

static bool has_panel(const Search *search, Part part)
{
    return problem_has(search->problem, part) && !search->trial.in_place[part];
}

static Rectangle panel_of(const Search *search, Part part)
{
    Box box = {0};
    memcpy(box.size, search->trial.size, sizeof box.size);
    return problem_area(search->problem, part, &box);
}

/* Lays the trial's buffer out, with the least staging that it needs. Returns whether it fits. */
static bool lay_out(Search *search)
{
    Panels *trial = &search->trial;
    trial->buffer_bytes = trial->staging_bytes = 0;
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!has_panel(search, part))
            continue;
        const Rectangle area = panel_of(search, part);
        const uint64_t pitch = trial->pitch[part] = pitch_of(search, part, area.columns);
        trial->offset[part] = trial->buffer_bytes;
        trial->buffer_bytes += round_up(area.rows * pitch, DEVICE_ALIGNMENT);
        if (!search->device->borrows_host_memory)
            trial->staging_bytes = max_u64(trial->staging_bytes, pitch);
    }
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        trial->count[axis] = divide_up(search->whole[axis], trial->size[axis]);
    return trial->buffer_bytes <= search->buffer_room &&
           trial->staging_bytes <= search->staging_room;
}

/* Of moving all of a matrix once. */
static double cost_of_part(const Search *search, Part part)
{
    if (!has_panel(search, part))
        return 0;
    const Plane *plane = &search->problem->planes[part];
    const uint64_t pieces = divide_up(plane_columns(plane), panel_of(search, part).columns);
    const double row = (double)plane_columns(plane) * (double)precision_size(plane->precision);
    const bool scattered = pieces > 1 && plane->array.kind == STORAGE_FILE;
    return (double)plane_rows(plane) * (row + (scattered ? (double)pieces * FILE_ROW_COST : 0));
}

/* Also chooses the order of the tiles. With k whole, a lane keeps a panel from tile to tile. Lanes
 * that share a compute unit count as if each had its own, since one's copies then hide behind the
 * other's arithmetic, which is worth as much. */
static double cost_of_trial(Search *search)
{
    Panels *trial = &search->trial;
    const double down = (double)trial->count[AXIS_M], across = (double)trial->count[AXIS_N];
    const double deep = (double)trial->count[AXIS_K], lanes = fmin(trial->lanes, down * across);
    const double a = cost_of_part(search, PART_A), b = cost_of_part(search, PART_B);
    const double keeping_a = a * fmax(1, lanes / down) + b * down;
    const double keeping_b = b * fmax(1, lanes / across) + a * across;
    trial->down_first = keeping_b < keeping_a;
    const double operands = deep > 1 ? a * across + b * down : fmin(keeping_a, keeping_b);

    const double tile = (double)round_up(trial->size[AXIS_M], search->block[AXIS_M]) *
                        (double)round_up(trial->size[AXIS_N], search->block[AXIS_N]);
    /* Each piece of k takes a tile's sums through the cache once more. */
    const double arithmetic = (double)search->whole[AXIS_K] / MULTIPLY_ADDS_PER_BYTE + deep - 1;
    return operands + cost_of_part(search, PART_BIAS) + cost_of_part(search, PART_C) +
           down * across * deep * STEP_COST + ceil(down * across / lanes) * tile * arithmetic;
}

/* The size of one of `count` pieces of m or n, in whole register blocks where it is large enough,
 * so that a cut adds no padding. */
static uint64_t piece_of(const Search *search, int axis, uint64_t length, uint64_t count)
{
    const uint64_t size = divide_up(length, count);
    uint64_t grain = size >= 2 * (uint64_t)COARSE_GRAIN ? COARSE_GRAIN : finest_cut[axis];
    uint64_t blocks = grain;
    while (blocks % search->block[axis])
        blocks += grain;
    return min_u64(length, round_up(size, blocks <= size ? blocks : grain));
}

/* Every small count is tried, and each multiple of a few lanes. */
static uint64_t next_count(uint64_t count)
{
    return count + 1 + count / 8;
}

static void try_tiles(Search *search, uint64_t depth)
{
    Panels *trial = &search->trial;
    const uint64_t *whole = search->whole;
    trial->size[AXIS_K] = depth;
    for (uint64_t down = 1;; down = next_count(down)) {
        trial->size[AXIS_M] = piece_of(search, AXIS_M, whole[AXIS_M], down);
        for (uint64_t across = 1, fitting = 0; fitting < (uint64_t)trial->lanes;
             across = next_count(across)) {
            trial->size[AXIS_N] = piece_of(search, AXIS_N, whole[AXIS_N], across);
            const double cost = lay_out(search) ? cost_of_trial(search) : INFINITY;
            fitting += cost < INFINITY;
            if (cost < search->best_cost) {
                search->best_cost = cost;
                search->best = *trial;
            }
            if (trial->size[AXIS_N] <= finest_cut[AXIS_N])
                break;
        }
        if (trial->size[AXIS_M] <= finest_cut[AXIS_M])
            return;
    }
}

static void give_room(Search *search, const PanelLimits *limits, int lanes)
{
    const Device *device = search->device;
    const uint64_t host = limits->memory / (uint64_t)lanes / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
    search->trial.lanes = lanes;
    search->staging_room = min_u64(host, MOST_STAGING);
    search->buffer_room =
        device->borrows_host_memory
            ? host
            : min_u64(limits->device_memory / (uint64_t)lanes, device->max_buffer_bytes);
}

/* Tries k whole, and cut at multiples of `step`, on as many lanes as there is room for. */
static bool search_cuts(Search *search, const PanelLimits *limits, uint64_t step)
{
    for (int lanes = search->most_lanes; lanes; lanes--) {
        give_room(search, limits, lanes);
        uint64_t depth = search->whole[AXIS_K];
        try_tiles(search, depth);
        while (depth > step) {
            depth = round_up(divide_up(depth, 2), step);
            try_tiles(search, depth);
        }
        if (search->best_cost < INFINITY)
            return true;
    }
    return false;
}

/* Where queues share their arithmetic, a second lane would only add a second copy of an operand to
 * a product that fits. */
static bool take_whole(Search *search, const PanelLimits *limits)
{
    if (search->device->queues_compute_apart && search->most_lanes > 1)
        return false;
    give_room(search, limits, 1);
    memcpy(search->trial.size, search->whole, sizeof search->whole);
    if (!lay_out(search))
        return false;
    search->best = search->trial;
    return true;
}

/* The last trial was the smallest. */
static Status refuse_budget(const Search *search)
{
    const Panels *trial = &search->trial;
    const bool on_device =
        !search->device->borrows_host_memory && trial->buffer_bytes > search->buffer_room;
    /* With room for the loader's scratch, which takes an eighth and at least 1 KiB. */
    const uint64_t host =
        search->device->borrows_host_memory ? trial->buffer_bytes : trial->staging_bytes;
    const uint64_t least = on_device ? trial->buffer_bytes : host + host / 7 + KIB;
    return FAIL(STATUS_INVALID,
                "the budget is too small for one panel of each matrix; raise %s to at least %uKiB",
                on_device ? "--device-memory" : "--memory", (unsigned)divide_up(least, KIB));
}

/* Long launches would hold up progress and signals, and reset a desktop's GPU. */
static void cut_launches(const Search *search, const PanelLimits *limits, Panels *panels)
{
    const Device *device = search->device;
    const double most = !device->borrows_host_memory ? (device->info.emulated ? 0x1p30 : 0x1p36)
                        : limits->interruptible      ? 0x1p35
                                                     : INFINITY;
    uint64_t size[2] = {panels->size[AXIS_M], panels->size[AXIS_N]}, pieces[2] = {1, 1};
    while ((double)size[0] * (double)size[1] * (double)panels->size[AXIS_K] > most) {
        const int axis = search->problem->form.constant_b || size[0] >= size[1] ? AXIS_M : AXIS_N;
        if (size[axis] <= COARSE_GRAIN)
            break;
        pieces[axis] = next_count(pieces[axis]);
        size[axis] = piece_of(search, axis, panels->size[axis], pieces[axis]);
    }
    panels->launch_rows = size[AXIS_M];
    panels->launch_columns = size[AXIS_N];
}

Status panels_cut(const Problem *problem, const GemmPlan *plan, const Device *device,
                  PanelLimits limits, Panels *panels)
{
    const GemmForm *form = &problem->form;
    const bool on_device = problem_lies_on_device(problem);
    /* The cpu's launches take every thread, and are done on return. */
    const bool one_lane = device->borrows_host_memory || on_device;
    Search search = {.problem = problem,
                     .most_lanes = one_lane ? 1 : device->queue_count,
                     .device = device,
                     .whole = {form->m, form->n, form->k},
                     .best_cost = INFINITY};
    char *rest;
    search.block[AXIS_M] = max_u64(strtoull(plan->block, &rest, 10), 1);
    search.block[AXIS_N] = max_u64(*rest ? strtoull(rest + 1, NULL, 10) : 1, 1);
    for (Part part = 0; part < PART_COUNT; part++) {
        const Plane *plane = &problem->planes[part];
        search.trial.in_place[part] = plane->array.kind == STORAGE_DEVICE ||
                                      (device->borrows_host_memory && plane_is_usable(plane) &&
                                       !(part == PART_C && problem->discards_c));
    }
    uint64_t step = max_u64(plan->depth_step, 1);
    while (on_device && step % FINE_GRAIN) /* a cut within a row must leave it aligned */
        step *= 2;

    const bool same_bits = take_whole(&search, &limits) || search_cuts(&search, &limits, step);
    if (!same_bits && !search_cuts(&search, &limits, FINE_GRAIN))
        return refuse_budget(&search);
    *panels = search.best;
    panels->same_bits = same_bits;
    panels->lanes = (int)min_u64((uint64_t)panels->lanes, panels_tiles(panels));
    give_room(&search, &limits, panels->lanes);
    if (!device->borrows_host_memory)
        panels->staging_bytes = min_u64(search.staging_room, panels->buffer_bytes);
    cut_launches(&search, &limits, panels);
    return STATUS_OK;
}

Box panels_step(const Panels *panels, const GemmForm *form, uint64_t step)
{
    const uint64_t whole[AXIS_COUNT] = {form->m, form->n, form->k};
    const int order[AXIS_COUNT] = {AXIS_K, panels->down_first ? AXIS_M : AXIS_N,
                                   panels->down_first ? AXIS_N : AXIS_M};
    Box box;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const int axis = order[i];
        box.start[axis] = step % panels->count[axis] * panels->size[axis];
        box.size[axis] = min_u64(panels->size[axis], whole[axis] - box.start[axis]);
        step /= panels->count[axis];
    }
    return box;
}
