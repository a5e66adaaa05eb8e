#include "unit/split_trial.h"

#include "backend/registry.h"
#include "core/file.h"
#include "language/formula.h"
#include "runtime/gather.h"
#include "runtime/run.h"
#include "unit/chunked_copy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_OUTPUTS 16
#define FILE_OFFSET 128

typedef struct {
    const Trial *trial;
    Graph *graph;
    size_t values[MOST_OUTPUTS], value_count;
    Tensor x, files[MOST_OUTPUTS];
    Mailboxes mail;
    bool stops;
    Outcome *outcome;
} Scene;

typedef struct {
    Scene *scene;
    int part;
    pthread_t thread;
    Pool *pool;
    Device *device;
    Executor *executor;
    Computation *computation;
    Tensor outputs[MOST_OUTPUTS];
} Player;

static void must(Status status)
{
    if (status != STATUS_OK) {
        fprintf(stderr, "%s\n", error_last()->message);
        abort();
    }
}

static Tensor new_array(DType dtype, const Shape *shape, bool in_file)
{
    Tensor array = tensor_in_memory(dtype, shape, NULL);
    array.data = malloc(tensor_bytes(&array) + 1);
    must(array.data ? STATUS_OK : FAIL_NO_MEMORY());
    memset(array.data, 0xa5, tensor_bytes(&array));
    if (in_file) {
        array.kind = STORAGE_FILE;
        array.offset = FILE_OFFSET;
        array.path = "a test's file";
        must(file_open_temporary(NULL, &array.fd));
    }
    return array;
}

static void free_array(const Tensor *array)
{
    free(array->data);
    if (array->kind == STORAGE_FILE)
        close(array->fd);
}

/* Magnitudes differ widely, so that even float64 sums show the order of their terms; and values
 * repeat, so that extremes tie. */
static Tensor make_x(const Trial *trial)
{
    const PhiloxStream stream = philox_stream(trial->seed, "x", 0, 0);
    if (trial->source == X_GENERATED)
        return (Tensor){STORAGE_RANDOM, DTYPE_FLOAT64, trial->shape, .stream = stream};
    Tensor x = new_array(DTYPE_FLOAT64, &trial->shape,
                         trial->source != X_MEMORY && trial->source != X_CHUNKED);
    tensor_set_dense(&x, trial->source == X_FORTRAN_FILE);
    double values[1024];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = i == 0 && trial->with_nans ? NAN : sin((double)i) * exp((double)(i % 16) - 8);
    uint64_t state = trial->seed;
    for (uint64_t i = 0; i < shape_size(&x.shape); i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        ((double *)x.data)[i] = values[state >> 54];
    }
    if (x.kind == STORAGE_FILE)
        must(tensor_write(&x, 0, x.data, tensor_bytes(&x)));
    return x;
}

static Status stop_if_told(void *context, double done)
{
    const Player *player = context;
    if (!(done >= 0 && done <= 1))
        return FAIL(STATUS_FAILED, "%g of the run is done", done);
    const bool stops = player->scene->stops && player->part == player->scene->trial->parts - 1;
    return stops ? FAIL(STATUS_STOPPED, "stopped") : STATUS_OK;
}

/* A `memory` of 0 is the default. */
static void player_open(Player *player, int threads, uint64_t memory, bool saves)
{
    const Scene *scene = player->scene;
    const Trial *trial = scene->trial;
    must(pool_create(threads, &player->pool));
    must(device_open(trial->device, &(DeviceOptions){.pool = player->pool}, &player->device));
    player->device->tile_limits =
        (TileLimits){.rows = TRIAL_TILE, .columns = TRIAL_TILE, .flat_columns = 4 * TRIAL_TILE};
    const ExecutorOptions options = {.memory = memory,
                                     .map_files = trial->source == X_MAPPED,
                                     .resident = trial->varied && player->part % 2,
                                     .poll = stop_if_told,
                                     .poll_context = player};
    must(executor_create(player->device, player->pool, &options, &player->executor));
    must(computation_create(player->executor, scene->graph, scene->values, scene->value_count,
                            &player->computation));
    must(computation_compile(player->computation));
    for (size_t i = 0; i < scene->value_count; i++) {
        const NamedValue *value = graph_value(scene->graph, scene->values[i]);
        player->outputs[i] =
            saves ? scene->files[i] : new_array(value->dtype, &value->shape, false);
    }
}

static void player_close(const Player *player)
{
    for (size_t i = 0; i < player->scene->value_count; i++) {
        if (player->outputs[i].kind == STORAGE_HOST)
            free_array(&player->outputs[i]);
    }
    computation_destroy(player->computation);
    executor_destroy(player->executor);
    device_close(player->device);
    pool_destroy(player->pool);
}

/* Of the calling thread, as the kernel counts them. */
static Traffic file_traffic(void)
{
    Text text = {0};
    must(file_read_all("/proc/thread-self/io", KIB, &text));
    const Traffic traffic = {.read = strtoull(strstr(text.data, "rchar:") + 6, NULL, 10),
                             .written = strtoull(strstr(text.data, "wchar:") + 6, NULL, 10)};
    text_free(&text);
    return traffic;
}

static void *play(void *argument)
{
    Player *player = argument;
    Scene *scene = player->scene;
    const Split split = mailboxes_split(&scene->mail, player->part);
    const Status status = computation_run_part(
        player->computation, &(Binding){&scene->x, player->outputs}, &split, &(RunCounters){0});
    if (status != STATUS_OK && mailboxes_close(&scene->mail))
        scene->outcome->error = *error_last();
    scene->outcome->parts[player->part] = file_traffic();
    return NULL;
}

static void play_all(Scene *scene, Player *players, bool disturbed)
{
    const Trial *trial = scene->trial;
    Outcome *outcome = scene->outcome;
    mailboxes_init(&scene->mail, trial->parts);
    scene->mail.mishap = disturbed ? trial->mishap : MISHAP_NONE;
    scene->mail.spoilt = trial->spoilt;
    scene->stops = disturbed && trial->stops;
    for (int i = 0; i < trial->parts; i++)
        must(thread_start(&players[i].thread, play, &players[i]) ? STATUS_OK : FAIL_NO_MEMORY());
    for (int i = 0; i < trial->parts; i++)
        pthread_join(players[i].thread, NULL);
    outcome->total = (Traffic){0};
    for (int i = 0; i < trial->parts; i++) {
        Traffic *part = &outcome->parts[i];
        part->received = scene->mail.boxes[i].bytes_received;
        part->messages = scene->mail.boxes[i].messages_received;
        outcome->total.sent += part->sent = scene->mail.boxes[i].bytes_sent;
        outcome->total.read += part->read;
        outcome->total.written += part->written;
    }
    outcome->messages = scene->mail.messages;
    outcome->longest = scene->mail.longest;
    outcome->same = !scene->mail.closed && !scene->mail.unread;
    mailboxes_free(&scene->mail);
}

static void compare(const Player *whole, const Player *leader, Outcome *outcome)
{
    for (size_t i = 0; i < whole->scene->value_count && outcome->same; i++) {
        const Tensor *output = &leader->outputs[i];
        if (output->kind == STORAGE_FILE)
            must(tensor_read(output, 0, output->data, tensor_bytes(output)));
        outcome->same = memcmp(output->data, whole->outputs[i].data, tensor_bytes(output)) == 0;
        outcome->output_bytes += tensor_bytes(output);
    }
}

static void run_parts(Scene *scene, const Player *whole)
{
    const Trial *trial = scene->trial;
    const uint64_t least = computation_least_memory(whole->computation) + 1;
    const uint64_t budgets[] = {least, 3 * least, 0, 9 * least};
    Player *players = calloc((size_t)trial->parts, sizeof *players);
    if (!players || trial->parts < 1)
        abort();
    for (int i = 0; i < trial->parts; i++) {
        const uint64_t turn = trial->seed + (uint64_t)i;
        players[i] = (Player){.scene = scene, .part = i};
        player_open(&players[i], 1 + (trial->varied && turn % 5 == 0),
                    trial->varied ? budgets[turn % COUNT_OF(budgets)] : 4 * least, trial->saves);
    }
    if (trial->mishap || trial->stops)
        play_all(scene, players, true);
    play_all(scene, players, false);
    compare(whole, players, scene->outcome);
    for (int i = 0; i < trial->parts; i++)
        player_close(&players[i]);
    free(players);
}

const Outcome *trial_run(const Trial *trial)
{
    static Outcome outcome;
    memset(&outcome, 0, sizeof outcome);
    const Tensor x = make_x(trial);
    Scene scene = {.trial = trial, .x = x, .outcome = &outcome};
    ChunkedCopy copy;
    if (trial->source == X_CHUNKED) {
        Shape chunk = x.shape;
        for (int axis = 0; axis < chunk.rank; axis++)
            chunk.dims[axis] = 1 + chunk.dims[axis] / (5 - trial->seed % 3);
        scene.x = chunked_copy_open(&copy, &x, &chunk, false);
    }
    const InputKind kind = trial->source == X_GENERATED ? INPUT_UNIFORM : INPUT_ARRAY;
    const InputType type = {"x",          kind,    DTYPE_FLOAT64,
                            trial->shape, {-1, 2}, .chunk = tensor_chunk(&scene.x)};
    Formula *formula;
    must(formula_parse(trial->formula, NULL, &formula));
    must(graph_build(formula, &type, 1, &scene.graph));
    for (size_t i = 0; i < graph_value_count(scene.graph); i++) {
        const NamedValue *value = graph_value(scene.graph, i);
        if (value->name[0] == '_')
            continue;
        if (trial->saves)
            scene.files[scene.value_count] = new_array(value->dtype, &value->shape, true);
        scene.values[scene.value_count++] = i;
    }

    Player whole = {.scene = &scene};
    player_open(&whole, 1, 0, false);
    must(computation_run(whole.computation, &(Binding){&scene.x, whole.outputs}, 1,
                         &(RunCounters){0}));
    outcome.useful_parts = computation_useful_parts(whole.computation);
    run_parts(&scene, &whole);
    if (!outcome.same)
        printf("\n%d parts differ on %s, for seed %llu, shape %s and\n%s\n%s\n", trial->parts,
               trial->device, (unsigned long long)trial->seed, shape_text(&trial->shape).text,
               trial->formula, outcome.error.message);

    player_close(&whole);
    for (size_t i = 0; i < scene.value_count; i++)
        free_array(&scene.files[i]);
    chunked_close(scene.x.chunked);
    free_array(&x);
    graph_free(scene.graph);
    formula_free(formula);
    return &outcome;
}
