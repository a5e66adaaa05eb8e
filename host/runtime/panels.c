#include "runtime/panels.h"

#include "runtime/chunk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Costs are in bytes moved. These only need to rank cuts. */
#define VISIT_COST (256.0 * KIB)
#define FILE_ROW_COST (2.0 * KIB) /* of a row that takes a read or a write of its own */
#define MULTIPLY_ADDS_PER_BYTE 16.0
#define MOST_STAGING (128 * MIB)
#define GROUP_BYTES (8 * MIB)
/* Cuts at multiples of the first keep 16-bit rows aligned; the second suits work-groups too. */
enum { FINE_GRAIN = 32, COARSE_GRAIN = 128 };
static const uint64_t finest_cut[2] = {FINE_GRAIN, GEMM_COLUMN_STEP};
_Static_assert(COARSE_GRAIN % GEMM_COLUMN_STEP == 0, "no cut of n may change a bit");

typedef struct {
    const ProductStep *step;
    const Device *device;
    bool on_host; /* panels need neither padding nor staging */
    PanelDemand demand;
    uint64_t whole[AXIS_COUNT], block[2], depth_step;
    uint64_t buffer_room, staging_room; /* for each slot */
    Panels trial, best;
    double best_cost;
} Search;

Rectangle step_area(const ProductStep *step, Part part, const Box *box)
{
    const int down = part == PART_B ? AXIS_K : AXIS_M, across = part == PART_A ? AXIS_K : AXIS_N;
    Rectangle area = {box->start[down], box->start[across], box->size[down], box->size[across]};
    if ((part == PART_A && step->form.transpose_a) || (part == PART_B && step->form.transpose_b))
        return (Rectangle){area.column, area.row, area.columns, area.rows};
    if (part == PART_BIAS && bias_repeats_down(step))
        area = (Rectangle){0, area.column, 1, area.columns};
    if (part == PART_BIAS && step->form.bias == BIAS_ACROSS_ROW)
        area = (Rectangle){area.row, 0, area.rows, 1};
    return area;
}

static Search start_search(const ProductStep *step, const GemmPlan *plan, const Device *device)
{
    Search search = {.step = step,
                     .device = device,
                     .on_host = device->borrows_host_memory,
                     .whole = {step->form.m, step->form.n, step->form.k},
                     .depth_step = max_u64(plan->depth_step, 1),
                     .trial.group = 1,
                     .best.group = 1,
                     .best_cost = INFINITY};
    char *rest;
    search.block[AXIS_M] = max_u64(strtoull(plan->block, &rest, 10), 1);
    search.block[AXIS_N] = max_u64(*rest ? strtoull(rest + 1, NULL, 10) : 1, 1);
    /* A cut leaves complex numbers whole, and a row that lies on the device aligned. */
    while (search.depth_step % (search.on_host ? 2 : FINE_GRAIN))
        search.depth_step *= 2;
    return search;
}

static uint64_t pitch_of(const Search *search, Part part, uint64_t columns)
{
    const size_t size = precision_size(step_precision(search->step, part));
    const bool is_packed = part == PART_BIAS && search->step->form.bias == BIAS_ACROSS_ROW;
    return search->on_host || is_packed ? columns * size : padded_line_bytes(columns, size);
}

static bool has_panel(const Search *search, Part part)
{
    return step_has_part(search->step, part) && !parts_have(search->demand.in_place, part);
}

static Rectangle area_of(const Search *search, Part part, const uint64_t size[AXIS_COUNT])
{
    return step_area(search->step, part, &(Box){.size = {size[0], size[1], size[2]}});
}

/* Lays the trial's buffer out, with the least staging that it needs. Returns whether it fits. */
static bool lay_out(Search *search)
{
    Panels *trial = &search->trial;
    trial->buffer_bytes = trial->staging_bytes = 0;
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!has_panel(search, part))
            continue;
        const Rectangle area = area_of(search, part, trial->size);
        const uint64_t pitch = trial->pitch[part] = pitch_of(search, part, area.columns);
        const uint64_t matrices = parts_have(search->demand.common, part) ? 1 : trial->group;
        trial->offset[part] = trial->buffer_bytes;
        trial->buffer_bytes += round_up(matrices * area.rows * pitch, DEVICE_ALIGNMENT);
        if (!search->on_host)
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
    const Rectangle whole = area_of(search, part, search->whole);
    const uint64_t pieces =
        divide_up(whole.columns, area_of(search, part, search->trial.size).columns);
    const double row = (double)(whole.columns * precision_size(step_precision(search->step, part)));
    const bool scattered = pieces > 1 && parts_have(search->demand.in_files, part);
    return (double)whole.rows * (row + (scattered ? (double)pieces * FILE_ROW_COST : 0));
}

/* Also chooses the order of the tiles. With k whole, a slot keeps a panel from tile to tile. Slots
 * that share a compute unit count as if each had its own, since one's copies then hide behind the
 * other's arithmetic, which is worth as much. */
static double cost_of_trial(Search *search)
{
    Panels *trial = &search->trial;
    const double down = (double)trial->count[AXIS_M], across = (double)trial->count[AXIS_N];
    const double deep = (double)trial->count[AXIS_K];
    const double slots = fmin(ceil(trial->slots / (double)search->demand.products), down * across);
    const double a = cost_of_part(search, PART_A), b = cost_of_part(search, PART_B);
    const double keeping_a = a * fmax(1, slots / down) + b * down;
    const double keeping_b = b * fmax(1, slots / across) + a * across;
    trial->down_first = keeping_b < keeping_a;
    const double operands = deep > 1 ? a * across + b * down : fmin(keeping_a, keeping_b);

    const double tile = (double)round_up(trial->size[AXIS_M], search->block[AXIS_M]) *
                        (double)round_up(trial->size[AXIS_N], search->block[AXIS_N]);
    /* Each piece of k takes a tile's sums through the cache once more. */
    const double arithmetic = (double)search->whole[AXIS_K] / MULTIPLY_ADDS_PER_BYTE + deep - 1;
    return operands + cost_of_part(search, PART_BIAS) + cost_of_part(search, PART_C) +
           down * across * deep * VISIT_COST + ceil(down * across / slots) * tile * arithmetic;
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

/* Every small count is tried, and each multiple of a few slots. */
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
        for (uint64_t across = 1, fitting = 0; fitting < (uint64_t)trial->slots;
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

static void give_room(Search *search, int slots)
{
    const Budgets room = search->demand.room;
    const uint64_t shares = max_u64((uint64_t)slots, 1);
    const uint64_t host = room.host / shares / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
    search->trial.slots = slots;
    search->staging_room = min_u64(host, MOST_STAGING);
    search->buffer_room =
        search->on_host ? host : min_u64(room.device / shares, search->device->max_buffer_bytes);
}

static void lay_out_smallest(Search *search)
{
    const uint64_t finest[AXIS_COUNT] = {finest_cut[AXIS_M], finest_cut[AXIS_N],
                                         search->depth_step};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        search->trial.size[axis] = min_u64(search->whole[axis], finest[axis]);
    lay_out(search);
}

Budgets panels_least_room(const ProductStep *step, const GemmPlan *plan, const Device *device)
{
    Search search = start_search(step, plan, device);
    lay_out_smallest(&search);
    return panels_slot_bytes(&search.trial);
}

/* Tries k whole and cut, on as many slots as there is room for. */
static void search_cuts(Search *search, int most_slots)
{
    for (int slots = most_slots; slots && search->best_cost == INFINITY; slots--) {
        give_room(search, slots);
        uint64_t depth = search->whole[AXIS_K];
        try_tiles(search, depth);
        while (depth > search->depth_step) {
            depth = round_up(divide_up(depth, 2), search->depth_step);
            try_tiles(search, depth);
        }
    }
    if (search->best_cost == INFINITY) {
        lay_out_smallest(search);
        search->best = search->trial;
    }
}

/* Long launches would hold up progress and signals, and reset a desktop's GPU. */
static double most_multiply_adds(const Search *search)
{
    if (!search->on_host)
        return search->device->info.emulated ? 0x1p30 : 0x1p36;
    return search->demand.interruptible ? 0x1p35 : INFINITY;
}

/* Where queues share their arithmetic, a second slot would only add a second copy of an operand to
 * a single product that fits. */
static bool take_whole(Search *search, int most_slots)
{
    const uint64_t products = search->demand.products, *whole = search->whole;
    const bool apart = search->device->queues_compute_apart;
    if (apart && products < (uint64_t)most_slots)
        return false;
    Panels *trial = &search->trial;
    give_room(search, (int)min_u64(products, (uint64_t)most_slots));
    memcpy(trial->size, whole, sizeof trial->size);
    if (!lay_out(search))
        return false;
    const double fewest_launches =
        most_multiply_adds(search) / (double)whole[0] / (double)whole[1] / (double)whole[2];
    const uint64_t room = min_u64(search->buffer_room, GROUP_BYTES);
    const uint64_t most = min_u64(room / max_u64(trial->buffer_bytes, 1),
                                  (uint64_t)fmin(fewest_launches, LARGEST_GROUP));
    const uint64_t groups = divide_up(products, max_u64(most, 1));
    trial->group = divide_up(products, round_up(groups, apart ? (uint64_t)trial->slots : 1));
    lay_out(search);
    search->best = *trial;
    return true;
}

static void cut_launches(const Search *search, Panels *panels)
{
    uint64_t size[2] = {panels->size[AXIS_M], panels->size[AXIS_N]}, pieces[2] = {1, 1};
    while ((double)size[0] * (double)size[1] * (double)panels->size[AXIS_K] >
           most_multiply_adds(search)) {
        const int axis = search->step->form.constant_b || size[0] >= size[1] ? AXIS_M : AXIS_N;
        if (size[axis] <= COARSE_GRAIN)
            break;
        pieces[axis] = next_count(pieces[axis]);
        size[axis] = piece_of(search, axis, panels->size[axis], pieces[axis]);
    }
    panels->launch_rows = size[AXIS_M];
    panels->launch_columns = size[AXIS_N];
}

Panels panels_choose(const ProductStep *step, const GemmPlan *plan, const Device *device,
                     const PanelDemand *demand)
{
    Search search = start_search(step, plan, device);
    search.demand = *demand;
    /* The cpu's launches take every thread, and what lies on a device is the first queue's. */
    const int most_slots = search.on_host || demand->in_main ? 1 : device->queue_count;
    if (!take_whole(&search, most_slots))
        search_cuts(&search, most_slots);
    Panels panels = search.best;
    panels.slots = (int)min_u64((uint64_t)panels.slots, panels_tiles(&panels, demand->products));
    give_room(&search, panels.slots);
    if (!search.on_host)
        panels.staging_bytes =
            max_u64(panels.staging_bytes, min_u64(search.staging_room, panels.buffer_bytes));
    cut_launches(&search, &panels);
    return panels;
}

Box panels_visit(const Panels *panels, const ProductStep *step, uint64_t products, uint64_t visit)
{
    const int order[AXIS_COUNT] = {AXIS_K, panels->down_first ? AXIS_M : AXIS_N,
                                   panels->down_first ? AXIS_N : AXIS_M};
    Box box = step_whole(step);
    for (int i = 0; i < AXIS_COUNT; i++) {
        const int axis = order[i];
        box.start[axis] = visit % panels->count[axis] * panels->size[axis];
        box.size[axis] = min_u64(panels->size[axis], box.size[axis] - box.start[axis]);
        visit /= panels->count[axis];
    }
    box.first = visit * panels->group;
    box.products = min_u64(panels->group, products - box.first);
    return box;
}

static uint64_t pieces_across(const Panels *panels, const Box *visit)
{
    return divide_up(visit->size[AXIS_N], panels->launch_columns);
}

uint64_t panels_pieces(const Panels *panels, const Box *visit)
{
    return divide_up(visit->size[AXIS_M], panels->launch_rows) * pieces_across(panels, visit);
}

Box panels_piece(const Panels *panels, const Box *visit, uint64_t piece)
{
    const uint64_t across = pieces_across(panels, visit);
    const uint64_t row = piece / across * panels->launch_rows;
    const uint64_t column = piece % across * panels->launch_columns;
    Box box = *visit;
    box.start[AXIS_M] += row;
    box.start[AXIS_N] += column;
    box.size[AXIS_M] = min_u64(panels->launch_rows, box.size[AXIS_M] - row);
    box.size[AXIS_N] = min_u64(panels->launch_columns, box.size[AXIS_N] - column);
    return box;
}
