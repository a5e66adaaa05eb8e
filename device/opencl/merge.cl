/* Merges tiles' partial results. The host defines GROUP_SIZE, a power of two, and OWN_STEPS.
 *
 * A group takes some results of one task. Each has `sharers` work-items, which join OWN_STEPS steps
 * each and then one another's states, in pairs. That makes an aligned subtree of the host's tree,
 * which then goes onto the levels just as a single tile does there. */
#include "common/merge_task.h"

#define INLINE static inline __attribute__((always_inline))

/* A group reads its task from a copy in local memory, where a member is needed. Otherwise compilers
 * keep all of them in registers. */
#if GROUP_SIZE > 1
typedef local const MergeTask *Task;
#else
typedef global const MergeTask *Task;
#endif

INLINE ulong offset_by(TileOffset origin, TileOffset strides)
{
    return origin.down * strides.down + origin.across * strides.across;
}

INLINE global const MergeTask *find_task(global const MergeTask *tasks, uint count, uint group)
{
    while (count > 1) {
        const uint lower = count / 2;
        const bool is_upper = tasks[lower].first_group <= group;
        tasks += is_upper ? lower : 0;
        count = is_upper ? count - lower : lower;
    }
    return tasks;
}

/* How far down and across the chunk a step's tile is. */
INLINE uint2 find_tile(Task task, uint step)
{
    const uint line = step / task->line_steps, along = step % task->line_steps;
    return task->steps_go_down ? (uint2)(along, line) : (uint2)(line, along);
}

/* The bits as they are, so that the loads of several steps can be under way at once. */
INLINE MergeState fetch(Task task, const MergeForm *form, global const uchar *memory, uint2 tile,
                        uint result)
{
    MergeState bits;
    EACH_KIND (kind) {
        const PartialPlace place = task->partials[kind];
        global const uchar *run =
            memory + place.address + tile.x * place.down_stride + tile.y * place.across_stride;
        bits.fields[kind].integer = !form_has(form, kind) ? 0
                                    : type_size(form->types[kind]) == 4
                                        ? ((global const uint *)run)[result]
                                        : ((global const ulong *)run)[result];
    }
    return bits;
}

INLINE void watch(Task task, const MergeForm *form, MergeState bits, global MergeFlags *flags)
{
    const int code = (int)bits.fields[PARTIAL_VALUE].integer;
    if (task->action == MERGE_WATCH_FAULTS && code)
        atomic_max(&flags->fault, task->fault_base + code);
    bool is_large = false;
    EACH_KIND (kind) {
        const ulong word = bits.fields[kind].integer;
        const int top = (int)(form->types[kind] == TYPE_F32 ? word : word >> 32);
        is_large |= (task->watched >> kind & 1) && partial_is_large(form->types[kind], top);
    }
    if (is_large)
        atomic_or(&flags->overflowed, 1);
}

INLINE MergeStates as_run(MergeState *state)
{
    Cell *fields = state->fields;
    const MergeStates states = {{fields, fields + 1, fields + 2, fields + 3}};
    return states;
}

INLINE MergeState start(Task task, const MergeForm *form, MergeState state, TileOffset origin,
                        uint2 tile)
{
    Cell *fields = state.fields;
    EACH_KIND (kind) {
        const Type type = form->types[kind];
        if (type == TYPE_F32)
            fields[kind].real = as_float((uint)fields[kind].integer);
        else
            fields[kind].integer = bits_to_signed(type, fields[kind].integer);
    }
    const ulong row = (origin.down + tile.x) * task->tile_rows;
    const ulong column = (origin.across + tile.y) * task->tile_columns;
    const uint rows = min((ulong)task->tile_rows, task->rows - row);
    const uint columns = min((ulong)task->tile_columns, task->columns - column);
    const uint elements =
        (task->scope == SCOPE_ROW ? 1 : rows) * (task->scope == SCOPE_COLUMN ? 1 : columns);
    const TilePlace place = {row, column, task->columns, task->tile_columns, elements, task->scope};
    start_states(form, place, as_run(&state), 1);
    return state;
}

INLINE MergeState join(const MergeForm *form, MergeState earlier, MergeState later)
{
    join_states(form, as_run(&earlier), as_run(&later), 1);
    return later;
}

INLINE void store_bits(global uchar *run, ulong index, uint size, ulong bits)
{
    if (size == 8)
        ((global ulong *)run)[index] = bits;
    else if (size == 4)
        ((global uint *)run)[index] = (uint)bits;
    else if (size == 2)
        ((global ushort *)run)[index] = (ushort)bits;
    else
        run[index] = (uchar)bits;
}

INLINE void store_state(Task task, global ulong *cells, MergeState state)
{
    EACH_KIND (kind) {
        if (kind < task->fields)
            cells[kind * task->all_results] = state.fields[kind].integer;
    }
}

INLINE MergeState load_state(Task task, global const ulong *cells)
{
    MergeState state;
    EACH_KIND (kind) {
        state.fields[kind].integer = kind < task->fields ? cells[kind * task->all_results] : 0;
    }
    return state;
}

/* For the subtree of `span` steps from `first` on, or of as many as are left. */
INLINE void add_subtree(Task task, MergeState state, ulong first, uint span, ulong result,
                        global uchar *shared)
{
    const MergeForm form = task->form;
    const bool is_last = first + span >= task->all_steps;
    const ulong level_cells = task->fields * task->all_results;
    const uint level = 31 - clz(span);
    global ulong *cells = (global ulong *)(shared + task->tree_address) + result;
    cells += level * level_cells;
    for (ulong above = first >> level; is_last ? above : above & 1; above >>= 1) {
        if (above & 1)
            state = join(&form, load_state(task, cells), state);
        cells += level_cells;
    }
    global uchar *results = shared + task->results_address;
    if (!is_last || task->action == MERGE_TO_STATE) {
        store_state(task, is_last ? (global ulong *)results + result : cells, state);
        return;
    }
    const MergeResult finished = finish_state(&form, state);
    if (form.may_overflow && finished.exceeds_int64)
        atomic_max(&((global MergeFlags *)(shared + task->flags_address))->fault,
                   task->fault_base + task->overflow_fault);
    for (int part = 0; part < form.parts; part++)
        store_bits(results, result * form.parts + part, form.part_size,
                   result_bits(&form, finished, part));
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
merge_partials(global const uchar *memory, ulong first_down, ulong first_across,
               global uchar *shared, global const ulong *restrict table, ulong first_word,
               uint task_count)
{
    local ulong handed[PARTIAL_KINDS][GROUP_SIZE];
    global const MergeTask *found =
        find_task((global const MergeTask *)(table + first_word), task_count, get_group_id(0));
#if GROUP_SIZE > 1
    local ulong words[sizeof(MergeTask) / sizeof(ulong)];
    for (uint i = get_local_id(0); i < sizeof(MergeTask) / sizeof(ulong); i += GROUP_SIZE)
        words[i] = ((global const ulong *)found)[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    const Task task = (Task)words;
#else
    const Task task = found;
#endif
    const TileOffset origin = {first_down, first_across};
    const ulong first_step = offset_by(origin, task->step_strides);
    const uint item = get_local_id(0), width = GROUP_SIZE / task->sharers;
    const uint own = item / width * OWN_STEPS;
    const uint result = ((uint)get_group_id(0) - task->first_group) * width + item % width;
    const bool merges = task->action == MERGE_TO_RESULTS || task->action == MERGE_TO_STATE;
    const bool ends = first_step + task->steps == task->all_steps;

    for (uint done = 0; done < task->steps;) {
        const ulong first = first_step + done;
        uint span = task->sharers * OWN_STEPS;
        while ((first & (span - 1)) || (span > task->steps - done && !ends))
            span /= 2;
        const uint count = min(span, task->steps - done);
        const bool has_steps = result < task->results && own < count;

        MergeState states[OWN_STEPS] = {0};
        if (has_steps) {
            const MergeForm form = task->form;
            uint2 tiles[OWN_STEPS];
#pragma unroll
            for (uint k = 0; k < OWN_STEPS; k++) {
                tiles[k] = find_tile(task, done + min(own + k, count - 1));
                states[k] = fetch(task, &form, memory, tiles[k], result);
            }
            if (task->action == MERGE_COPY)
                store_bits(shared + task->results_address,
                           offset_by(origin, task->result_strides) + result, form.part_size,
                           states[0].fields[PARTIAL_VALUE].integer);
#pragma unroll
            for (uint k = 0; k < OWN_STEPS; k++) {
                watch(task, &form, states[k], (global MergeFlags *)(shared + task->flags_address));
                states[k] = start(task, &form, states[k], origin, tiles[k]);
            }
#pragma unroll
            for (uint reach = 1; reach < OWN_STEPS; reach *= 2) {
#pragma unroll
                for (uint k = 0; k < OWN_STEPS; k += 2 * reach) {
                    if (own + k + reach < count)
                        states[k] = join(&form, states[k], states[k + reach]);
                }
            }
        }

#if GROUP_SIZE > 1
        /* An item hands its state over once, so only the next span could overwrite one. */
        for (uint reach = OWN_STEPS; reach < (merges ? count : 0); reach *= 2) {
            const uint place = own & (2 * reach - 1);
            if (place == reach) {
                EACH_KIND (kind) {
                    handed[kind][item] = states[0].fields[kind].integer;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (has_steps && place == 0 && own + reach < count) {
                const MergeForm form = task->form;
                MergeState later;
                EACH_KIND (kind) {
                    later.fields[kind].integer = handed[kind][item + reach / OWN_STEPS * width];
                }
                states[0] = join(&form, states[0], later);
            }
        }
#endif
        if (merges && has_steps && own == 0)
            add_subtree(task, states[0], first, span,
                        offset_by(origin, task->result_strides) + result, shared);
#if GROUP_SIZE > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        done += count;
    }
}
