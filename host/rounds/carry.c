#include "rounds/carry.h"

#include "rounds/state_store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define MOST_STATES ((uint64_t)1 << 22)
#define MOST_BYTES ((uint64_t)1 << 62)
enum { MOST_UNSETTLED_ROUNDS = 2 * FORMULA_MAX_INPUTS };

StateType carry_next_type(const TypedFormula *typed, size_t index)
{
    const WantedValue *wanted = &typed->values.items[typed->carried.items[index]];
    const NamedValue *value = wanted->value;
    return (StateType){value->dtype,
                       value->shape.rank == 0 && graph_value_is_weak(typed->graph, wanted->index),
                       value->shape};
}

uint64_t carry_matrices(const Inputs *inputs)
{
    const RoundsSettings *settings = inputs->settings;
    return settings->live ? 1 : inputs_matrices_in_round(inputs, settings->first_round);
}

bool carry_can_hold(const Tensor *array)
{
    int64_t steps[MAX_RANK];
    tensor_steps(array, steps);
    return !array->swapped && memcmp(steps, (int64_t[MAX_RANK]){0}, sizeof steps) == 0;
}

/* How an input would take another value after the first round, or NULL. */
static const char *how_it_varies(const RoundsSettings *settings, const JobInput *input)
{
    const bool is_file = input->source == SOURCE_FILE;
    if (input->source == SOURCE_LIVE)
        return "it is the live stream; give the stream another name";
    if (input->source == SOURCE_PER_ROUND)
        return "it has a value for each round; give it one value to start from";
    if (is_file && path_pattern_uses(input->pattern, "round"))
        return "it has a file for each round; take {round} out of its path";
    if (input->source == SOURCE_GENERATED && !input->has_own_shape && settings->growth > 1)
        return "growth changes its shape in each round; leave out growth, or give the input a "
               "shape of its own";
    if (settings->live &&
        (input->source == SOURCE_PER_MATRIX || (is_file && input_has_file_per_matrix(input))))
        return "it has a value for each frame; give it one value to start from";
    return NULL;
}

static Status refuse_unknown(const RoundsSettings *settings, const char *name)
{
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < settings->inputs.count; i++)
        suggestion_offer(&suggestion, settings->inputs.items[i].type.name);
    if (suggestion.best)
        return FAIL(STATUS_INVALID, "cannot carry `%s`, which is not an input; did you mean `%s`?",
                    name, suggestion.best);
    return FAIL(STATUS_INVALID,
                "cannot carry `%s`, which is not an input; give its value in the first round, as "
                "in inputs = { %s = 0.0; };",
                name, name);
}

static Status mark_carried(Inputs *inputs, const Formula *formula, const char *name)
{
    const RoundsSettings *settings = inputs->settings;
    size_t index = 0;
    while (index < settings->inputs.count &&
           strcmp(settings->inputs.items[index].type.name, name) != 0)
        index++;
    if (index == settings->inputs.count)
        return refuse_unknown(settings, name);
    Input *input = &inputs->list.items[index];
    const char *cause = how_it_varies(settings, &input->given);
    if (cause)
        return FAIL(STATUS_INVALID, "cannot carry `%s`, because %s", name, cause);
    if (input->is_carried)
        return FAIL(STATUS_INVALID, "`%s` is listed twice; remove one", name);
    if (!formula_reads(formula, name))
        return FAIL(STATUS_INVALID,
                    "the formula never reads the value that `%s` has at the start of a round; use "
                    "it, as in %s = %s + 1, or take it out of carry",
                    name, name, name);
    input->is_carried = true;
    return LIST_ADD(inputs->carried, index);
}

static Status check_matrices(const Inputs *inputs)
{
    const RoundsSettings *settings = inputs->settings;
    const uint64_t matrices = carry_matrices(inputs);
    if (matrices * inputs->carried.count > MOST_STATES)
        return FAIL(STATUS_INVALID,
                    "the matrices times the carried names are over the limit of %" PRIu64
                    "; put many small matrices in one array, along a first axis",
                    MOST_STATES);
    for (uint64_t i = 1; inputs->vary_by_round && i < settings->count; i++) {
        const uint64_t round = settings->first_round + i;
        if (inputs_matrices_in_round(inputs, round) != matrices)
            return FAIL(STATUS_INVALID,
                        "a * matches %" PRIu64 " files in round %" PRIu64 ", but %" PRIu64
                        " in the first; with carry, every round needs the same matrices",
                        inputs_matrices_in_round(inputs, round), round, matrices);
    }
    return STATUS_OK;
}

Status carry_find_inputs(Inputs *inputs, const Formula *formula)
{
    const ValueNames *carry = &inputs->settings->carry;
    for (size_t i = 0; i < carry->names.count; i++)
        TRY(status_at(mark_carried(inputs, formula, carry->names.items[i]), &carry->place));
    return carry->names.count ? status_at(check_matrices(inputs), &carry->place) : STATUS_OK;
}

void carry_note_forgotten(Inputs *inputs, const TypedFormula *typed)
{
    for (size_t i = 0; i < inputs->settings->inputs.count; i++) {
        Input *input = &inputs->list.items[i];
        const char *name = input->given.type.name;
        size_t index;
        if (input->read && !input->is_carried && !how_it_varies(inputs->settings, &input->given) &&
            graph_find_value(typed->graph, name, &index) == STATUS_OK)
            text_printf(
                &input->notice,
                "%s`%s` is assigned but not carried, so each round reads it from the inputs "
                "again; add it to carry, or give the new value another name",
                input->notice.length ? "; " : "", name);
    }
}

typedef struct FollowedState {
    StateType type;
    uint64_t room; /* the most that it has needed */
} FollowedState;

Status carry_check_begin(const Inputs *inputs, CarryNeeds *needs, CarryCheck *check)
{
    const uint64_t matrices = carry_matrices(inputs);
    *check = (CarryCheck){inputs, needs, .followed = inputs->vary_by_matrix ? matrices : 1};
    TRY(ALLOCATE(check->held, inputs->list.count));
    return ALLOCATE(check->states, check->followed * inputs->carried.count);
}

void carry_check_free(CarryCheck *check)
{
    free(check->states);
    free(check->held);
    free(check->seen.items);
}

static FollowedState *states_of(const CarryCheck *check, uint64_t matrix)
{
    const Inputs *inputs = check->inputs;
    return &check->states[(matrix - inputs->settings->first_matrix) * inputs->carried.count];
}

void carry_check_supply(CarryCheck *check, MatrixId id, MatrixInputs *matrix)
{
    const Inputs *inputs = check->inputs;
    if (id.round == inputs->settings->first_round)
        return;
    for (size_t i = 0; i < inputs->carried.count; i++) {
        const StateType *type = &states_of(check, id.matrix)[i].type;
        check->held[inputs->carried.items[i]] =
            (HeldInput){true, type->is_weak, tensor_in_memory(type->dtype, &type->shape, NULL)};
    }
    matrix->held = check->held;
}

static void add_bytes(uint64_t *sum, uint64_t bytes, uint64_t times)
{
    *sum = times && bytes > (MOST_BYTES - *sum) / times ? MOST_BYTES : *sum + bytes * times;
}

/* Of the matrices that this one stands for. */
static uint64_t count_own(const Inputs *inputs, const MatrixInputs *matrix)
{
    const MatrixRange own = inputs->settings->own_matrices;
    const uint64_t index = (uint64_t)matrix->matrix - inputs->settings->first_matrix;
    return inputs->vary_by_matrix ? index >= own.first && index < own.end
                                  : min_u64(own.end, carry_matrices(inputs)) - own.first;
}

static void count_files(const CarryCheck *check, const MatrixInputs *matrix)
{
    const Inputs *inputs = check->inputs;
    const bool is_first = (uint64_t)matrix->matrix == inputs->settings->first_matrix;
    for (size_t i = 0; i < matrix->count; i++) {
        const Input *input = &inputs->list.items[i];
        if (!input_is_steady_file(inputs, i) || !carry_can_hold(&matrix->arrays[i]))
            continue;
        const bool is_shared = !input->is_carried && !input_has_file_per_matrix(&input->given);
        if (is_first || !is_shared)
            add_bytes(&check->needs->file_bytes,
                      state_buffer_room(tensor_bytes(&matrix->arrays[i])),
                      is_shared ? 1 : count_own(inputs, matrix));
    }
}

static void count_unsaved(CarryCheck *check, const TypedFormula *typed)
{
    const RoundsSettings *settings = check->inputs->settings;
    const bool skips_rounds =
        settings->save_every > 1 || settings->save_from > settings->first_round;
    uint64_t bytes = 0;
    for (size_t i = 0; skips_rounds && i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        if (!wanted->is_carried && !wanted->reported)
            add_bytes(&bytes, state_buffer_room(value_bytes(wanted->value)), 1);
    }
    if (bytes > check->unsaved_bytes)
        add_bytes(&check->needs->buffer_bytes, check->unsaved_bytes = bytes, 1);
}

void carry_check_advance(CarryCheck *check, const MatrixInputs *matrix, const TypedFormula *typed)
{
    if ((uint64_t)matrix->round == check->inputs->settings->first_round)
        count_files(check, matrix);
    count_unsaved(check, typed);
    const uint64_t own = count_own(check->inputs, matrix);
    for (size_t i = 0; i < typed->carried.count; i++) {
        FollowedState *state = &states_of(check, (uint64_t)matrix->matrix)[i];
        state->type = carry_next_type(typed, i);
        const uint64_t room =
            state_buffer_room(value_bytes(typed->values.items[typed->carried.items[i]].value));
        if (room <= state->room)
            continue;
        add_bytes(&check->needs->buffer_bytes, room, 2 * own);
        add_bytes(&check->needs->state_bytes, room - state->room, own);
        state->room = room;
    }
}

static uint64_t hash_types(const CarryCheck *check)
{
    uint64_t hash = 0;
    for (uint64_t i = 0; i < check->followed * check->inputs->carried.count; i++) {
        const StateType *type = &check->states[i].type;
        const int facts[] = {(int)type->dtype, type->is_weak, type->shape.rank};
        hash = XXH64(type->shape.dims, (size_t)type->shape.rank * sizeof(uint64_t),
                     XXH64(facts, sizeof facts, hash));
    }
    return hash;
}

/* The types may go round in a cycle, as those of `a, b = b, a` do. */
Status carry_check_end_round(CarryCheck *check, bool *has_settled)
{
    const uint64_t hash = hash_types(check);
    for (size_t i = 0; i < check->seen.count; i++)
        *has_settled |= check->seen.items[i] == hash;
    if (check->seen.count < MOST_UNSETTLED_ROUNDS)
        return LIST_ADD(check->seen, hash);
    return status_at(FAIL(STATUS_INVALID,
                          "the types of the carried values still change after %d rounds; give each "
                          "its type with astype",
                          MOST_UNSETTLED_ROUNDS),
                     &check->inputs->settings->carry.place);
}
