#include "rounds/carrier.h"

#include <stdlib.h>

static uint64_t state_count(const Carrier *carrier, size_t index)
{
    const Input *input = &carrier->rounds->inputs.list.items[index];
    return input->is_carried || input_has_file_per_matrix(&input->given) ? carrier->matrices : 1;
}

/* NULL for an input that is never held. */
static State *state_of_input(const Carrier *carrier, size_t index, uint64_t matrix)
{
    State *states = carrier->states[index];
    return states && state_count(carrier, index) > 1 ? &states[matrix] : states;
}

State *carrier_state(const Carrier *carrier, size_t index, uint64_t matrix)
{
    return state_of_input(carrier, carrier->rounds->inputs.carried.items[index], matrix);
}

Status carrier_create(Rounds *rounds, Carrier *carrier)
{
    const Inputs *inputs = &rounds->inputs;
    *carrier = (Carrier){rounds, .matrices = carry_matrices(inputs)};
    TRY(ALLOCATE(carrier->rounds_done, carrier->matrices));
    TRY(ALLOCATE(carrier->held, inputs->list.count));
    TRY(ALLOCATE(carrier->states, inputs->list.count));
    for (size_t i = 0; i < inputs->list.count; i++) {
        if (inputs->list.items[i].is_carried || input_is_steady_file(inputs, i))
            TRY(ALLOCATE(carrier->states[i], state_count(carrier, i)));
    }
    return STATUS_OK;
}

void carrier_free(Carrier *carrier)
{
    for (size_t i = 0; carrier->states && i < carrier->rounds->inputs.list.count; i++) {
        for (uint64_t k = 0; carrier->states[i] && k < state_count(carrier, i); k++) {
            state_buffer_free(&carrier->store, &carrier->states[i][k].now);
            state_buffer_free(&carrier->store, &carrier->states[i][k].next);
        }
        free(carrier->states[i]);
    }
    for (size_t i = 0; i < carrier->unsaved.count; i++)
        state_buffer_free(&carrier->store, &carrier->unsaved.items[i]);
    state_store_close(&carrier->store);
    free((void *)carrier->states);
    free(carrier->held);
    free(carrier->rounds_done);
    free(carrier->unsaved.items);
    free(carrier->outputs.items);
    *carrier = (Carrier){0};
}

/* A file is copied only if it will lie in some memory, the host's or the device's, beside the
 * carried values. */
Status carrier_open(Carrier *carrier)
{
    Rounds *rounds = carrier->rounds;
    Executor *executor = rounds->typed.executor;
    const Heap *heap = executor_heap(executor);
    const uint64_t memory = carry_memory(rounds);
    const uint64_t room = max_u64(memory, heap_is_on_host(heap) ? 0 : heap_share(heap, 2).device);
    carrier->room_for_files = room - min_u64(room, rounds->carry.buffer_bytes);
    rounds_forget_types(rounds);
    return state_store_open(&carrier->store, executor, memory);
}

Tensor carrier_array(const Carrier *carrier, const State *state)
{
    return state_buffer_array(&carrier->store, &state->now, state->type.dtype, &state->type.shape);
}

Status carrier_fill(Carrier *carrier, State *state, const Tensor *from, bool is_weak)
{
    TRY(state_buffer_reserve(&carrier->store, &state->now, from->dtype, &from->shape));
    state->type = (StateType){from->dtype, is_weak, from->shape};
    const Tensor to = carrier_array(carrier, state);
    TRY(copy_dense(from, &to, NULL));
    state->is_filled = true;
    return STATUS_OK;
}

/* Each matrix number opens every file in its first round, even one that is held already, so that
 * its own record says which file it read. */
void carrier_supply(Carrier *carrier, uint64_t matrix, MatrixInputs *inputs)
{
    for (size_t i = 0; i < carrier->rounds->inputs.list.count; i++) {
        const State *state = state_of_input(carrier, i, matrix);
        HeldInput *held = &carrier->held[i];
        held->is_held = state && state->is_filled && carrier->rounds_done[matrix];
        if (held->is_held)
            *held = (HeldInput){true, state->type.is_weak, carrier_array(carrier, state)};
    }
    inputs->held = carrier->held;
}

/* Each copy has the type and the order of its file, so the formula fits either. */
static Status hold_files(Carrier *carrier, uint64_t matrix, MatrixInputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        State *state = state_of_input(carrier, i, matrix);
        if (!state || !inputs->files[i] || !carry_can_hold(&inputs->arrays[i]))
            continue;
        const uint64_t room = state_buffer_room(tensor_bytes(&inputs->arrays[i]));
        if (!state->is_filled && room <= carrier->room_for_files) {
            carrier->room_for_files -= room;
            TRY(carrier_fill(carrier, state, &inputs->arrays[i], false));
        }
        if (state->is_filled)
            inputs->arrays[i] = carrier_array(carrier, state);
    }
    return STATUS_OK;
}

static Status bind_output(Carrier *carrier, StateBuffer *buffer, size_t index)
{
    const NamedValue *value = carrier->rounds->typed.values.items[index].value;
    TRY(state_buffer_reserve(&carrier->store, buffer, value->dtype, &value->shape));
    carrier->outputs.items[index] =
        state_buffer_array(&carrier->store, buffer, value->dtype, &value->shape);
    return STATUS_OK;
}

/* Every round computes the same values, whether or not it saves them. Another schedule could round
 * differently, and then the bits would depend on `count` and `save_every`. */
static Status bind_outputs(Carrier *carrier, uint64_t matrix, const MatrixOutputs *outputs)
{
    const TypedFormula *typed = &carrier->rounds->typed;
    carrier->outputs.count = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        TRY(LIST_ADD(carrier->outputs, outputs->arrays.items[i]));
        if (i == carrier->unsaved.count)
            TRY(LIST_ADD(carrier->unsaved, (StateBuffer){0}));
        if (!typed->values.items[i].is_carried && !matrix_outputs_has(outputs, i))
            TRY(bind_output(carrier, &carrier->unsaved.items[i], i));
    }
    for (size_t i = 0; i < typed->carried.count; i++)
        TRY(bind_output(carrier, &carrier_state(carrier, i, matrix)->next,
                        typed->carried.items[i]));
    return STATUS_OK;
}

Status carrier_compute(Carrier *carrier, uint64_t matrix, MatrixInputs *inputs,
                       MatrixOutputs *outputs, RunCounters *counters)
{
    const TypedFormula *typed = &carrier->rounds->typed;
    TRY(hold_files(carrier, matrix, inputs));
    TRY(bind_outputs(carrier, matrix, outputs));
    const Binding binding = {inputs->arrays, carrier->outputs.items};
    TRY(computation_run(typed->computation, &binding, 1, counters));
    for (size_t i = 0; i < carrier->unsaved.count; i++)
        state_buffer_discard(&carrier->unsaved.items[i]);
    for (size_t i = 0; i < typed->carried.count; i++) {
        const size_t index = typed->carried.items[i];
        if (matrix_outputs_has(outputs, index))
            TRY(copy_dense(&binding.outputs[index], &outputs->arrays.items[index], counters));
    }
    return STATUS_OK;
}

void carrier_advance(Carrier *carrier, uint64_t matrix)
{
    const TypedFormula *typed = &carrier->rounds->typed;
    for (size_t i = 0; i < typed->carried.count; i++) {
        State *state = carrier_state(carrier, i, matrix);
        *state = (State){true, carry_next_type(typed, i), state->next, state->now};
        state_buffer_discard(&state->next);
    }
    carrier->rounds_done[matrix]++;
}
