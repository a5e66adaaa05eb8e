/* Formulas on arrays that are stored in chunks: the results of the same array in memory, from one
 * read of each chunk that a pass needs, under any budget. */
#include "backend/registry.h"
#include "core/file.h"
#include "io/chunk_cache.h"
#include "language/formula.h"
#include "runtime/run.h"
#include "suite.h"
#include "unit/chunked_copy.h"

#include <stdlib.h>

enum { MOST_OUTPUTS = 4 };

typedef struct {
    const char *device, *formula;
    Shape shape, chunk;
    bool fortran_order, swapped;
    int threads;
    uint64_t spare;  /* of the budget, beyond the least */
    uint64_t broken; /* as in ChunkedCopy */
} Case;

typedef struct {
    Status status;
    bool same;
    int passes;
    unsigned most_reads;
    uint64_t chunks_read, chunks_needed, bytes_written;
} Seen;

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static void must(Status status)
{
    if (status != STATUS_OK)
        puts(error_last()->message);
    CU_ASSERT_EQUAL_FATAL(status, STATUS_OK);
}

static uint64_t bytes_written(void)
{
    char text[512];
    CU_ASSERT_FATAL(file_read_start("/proc/self/io", text, sizeof text));
    return strtoull(strstr(text, "wchar:") + 6, NULL, 10);
}

typedef struct {
    Pool *pool;
    Device *device;
    Formula *formula;
    Graph *graph;
    Executor *executor;
    Computation *computation;
    Tensor outputs[MOST_OUTPUTS];
    size_t output_count;
} Player;

static void plan(Player *player, uint64_t memory)
{
    static const size_t values[MOST_OUTPUTS] = {0, 1, 2, 3};
    must(executor_create(player->device, player->pool,
                         &(ExecutorOptions){.memory = memory, .device_memory = 256 * MIB},
                         &player->executor));
    must(computation_create(player->executor, player->graph, values, player->output_count,
                            &player->computation));
}

static void unplan(const Player *player)
{
    computation_destroy(player->computation);
    executor_destroy(player->executor);
}

static Player player_open(const Case *given, const Tensor *x)
{
    Player player = {0};
    must(pool_create(given->threads, &player.pool));
    must(device_open(given->device, &(DeviceOptions){.pool = player.pool}, &player.device));
    InputType type = {"x", INPUT_ARRAY, x->dtype, x->shape, .chunk = tensor_chunk(x)};
    tensor_steps(x, type.steps);
    must(formula_parse(given->formula, NULL, &player.formula));
    must(graph_build(player.formula, &type, 1, &player.graph));
    player.output_count = graph_value_count(player.graph);
    plan(&player, 0);
    if (type.chunk.shape.rank) {
        const uint64_t least = computation_least_memory(player.computation);
        unplan(&player);
        plan(&player, least + given->spare);
    }
    must(computation_compile(player.computation));
    for (size_t i = 0; i < player.output_count; i++) {
        const NamedValue *value = graph_value(player.graph, i);
        player.outputs[i] = tensor_in_memory(value->dtype, &value->shape, NULL);
        player.outputs[i].data = calloc(tensor_bytes(&player.outputs[i]) + 1, 1);
    }
    return player;
}

static Status play(const Player *player, const Tensor *x)
{
    return computation_run(player->computation, &(Binding){x, player->outputs}, 1,
                           &(RunCounters){0});
}

static void player_close(const Player *player)
{
    for (size_t i = 0; i < player->output_count; i++)
        free(player->outputs[i].data);
    unplan(player);
    graph_free(player->graph);
    formula_free(player->formula);
    device_close(player->device);
    pool_destroy(player->pool);
}

/* For a result that holds elements of x, each of which is its own index. */
static uint64_t count_chunks_of(const ChunkedCopy *copy, const Tensor *result)
{
    bool *is_needed = calloc(copy->chunks + 1, sizeof *is_needed);
    uint64_t count = 0;
    for (uint64_t i = 0; is_needed && i < shape_size(&result->shape); i++) {
        uint64_t index[MAX_RANK], rest = (uint64_t)((const int32_t *)result->data)[i];
        for (int axis = copy->chunk.rank - 1; axis >= 0; axis--) {
            index[axis] = rest % copy->source.shape.dims[axis];
            rest /= copy->source.shape.dims[axis];
        }
        bool *flag = &is_needed[chunked_copy_chunk_of(copy, index)];
        count += !*flag;
        *flag = true;
    }
    free(is_needed);
    return count;
}

static Seen run_case(const Case *given)
{
    Tensor plain = tensor_in_memory(DTYPE_INT32, &given->shape, NULL);
    uint32_t *values = plain.data = malloc(tensor_bytes(&plain));
    CU_ASSERT_FATAL(values != NULL);
    for (uint32_t i = 0, count = (uint32_t)shape_size(&plain.shape); values && i < count; i++)
        values[i] = given->swapped ? __builtin_bswap32(i) : i;
    plain.swapped = given->swapped;
    ChunkedCopy copy;
    const Tensor chunked = chunked_copy_open(&copy, &plain, &given->chunk, given->fortran_order);
    copy.broken = given->broken;

    Case on_cpu = *given;
    on_cpu.device = "cpu";
    const Player reference = player_open(&on_cpu, &plain), player = player_open(given, &chunked);
    must(play(&reference, &plain));
    Seen seen = {.same = true, .passes = computation_passes(player.computation)};
    const uint64_t before = bytes_written();
    seen.status = play(&player, &chunked);
    seen.bytes_written = bytes_written() - before;
    for (size_t i = 0; i < player.output_count; i++)
        seen.same &= memcmp(player.outputs[i].data, reference.outputs[i].data,
                            tensor_bytes(&player.outputs[i])) == 0;
    for (uint64_t i = 0; i < copy.chunks; i++) {
        seen.most_reads = (unsigned)max_u64(seen.most_reads, copy.reads[i]);
        seen.chunks_read += copy.reads[i] != 0;
    }
    if (strncmp(given->formula, "view", 4) == 0)
        seen.chunks_needed = count_chunks_of(&copy, &reference.outputs[0]);
    player_close(&reference);
    player_close(&player);
    chunked_close(chunked.chunked);
    free(values);
    return seen;
}

static Case random_case(const char *device, const char *formula)
{
    static const uint64_t spares[] = {0, 100 * KIB, 3 * MIB, 64 * MIB};
    Case made = {device, formula, .shape = {.rank = 3}, .chunk = {.rank = 3}};
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t length = 6 + random_below(random_below(3) ? 90 : 10);
        const uint64_t sizes[] = {1, length, length, 2 + random_below(length), 3 + length / 3};
        made.shape.dims[axis] = length;
        made.chunk.dims[axis] = sizes[random_below(COUNT_OF(sizes))];
    }
    made.fortran_order = random_below(4) == 0;
    made.swapped = random_below(4) == 0;
    made.threads = 1 + (int)random_below(4);
    made.spare = spares[random_below(COUNT_OF(spares))];
    return made;
}

static void check(const Case *given)
{
    const Seen seen = run_case(given);
    const bool is_right = seen.status == STATUS_OK && seen.same &&
                          seen.most_reads <= (unsigned)seen.passes &&
                          (!seen.chunks_needed || seen.chunks_read == seen.chunks_needed);
    if (!is_right)
        printf("\n%s on %s: shape %s, chunks %s, order %d, %d threads, %llu to spare: status %d, "
               "same %d, %u reads of a chunk in %d passes, %llu chunks for %llu\n",
               given->formula, given->device, shape_text(&given->shape).text,
               shape_text(&given->chunk).text, given->fortran_order, given->threads,
               (unsigned long long)given->spare, seen.status, seen.same, seen.most_reads,
               seen.passes, (unsigned long long)seen.chunks_read,
               (unsigned long long)seen.chunks_needed);
    CU_ASSERT(is_right);
}

static const char every_axis[] = "a = sum(x, axis=0)\nb = max(x, axis=1)\nc = sum(x, axis=(1, 2))";
static const char stencil[] = "y = x[1:, :, 1:] - x[:-1, :, :-1] * x[0, :, 1:]";

static void slices_read_only_their_chunks_once(void)
{
    static const char *const views[] = {
        "view = x[3]",
        "view = x[:, 5, 2]",
        "view = x[2:5, ::-3, 1::4]",
        "view = x[1:, 2:, 3:].T",
        "view = x[::-1, ::-1, ::-1]",
        "view = diagonal(x, 1, 0, 2)",
        "view = diagonal(x[:, ::-1], 0, 1, 2)",
        "view = roll(x[::5], 3, axis=1)",
    };
    for (size_t i = 0; i < 8 * COUNT_OF(views); i++) {
        const Case given = random_case("cpu", views[i % COUNT_OF(views)]);
        check(&given);
    }
    for (int i = 0; i < 16; i++) {
        Case given =
            random_case("cpu", i % 2 ? "view = x.ravel()[5::7]" : "view = x.ravel()[11:-30]");
        given.fortran_order = false; /* whose ravel is a copy of all */
        check(&given);
    }
}

static void every_kind_of_step_reads_a_chunk_once(void)
{
    static const char *const formulas[] = {
        "a = sum(x, axis=0)",
        "a = sum(x, axis=(0, 2))\nb = argmax(x)",
        stencil,
        "y = x - max(x, axis=0)",
        "y = cumsum(x, axis=0)",
        "y = x[2].ravel()[x[0] % 36]",
        "y = (x[1] % 8 * 1.0) @ (x[2] % 8 * 1.0).T",
        "y = x[:, :, :1] + x[:1, :, :]",
    };
    for (size_t i = 0; i < 8 * COUNT_OF(formulas); i++) {
        const Case given = random_case("cpu", formulas[i % COUNT_OF(formulas)]);
        check(&given);
    }
}

static void devices_with_their_own_memory(void)
{
    for (int i = 0; i < 8; i++) {
        const Case given = random_case(i % 2 ? "gpu:emu" : "fpga:emu", "a = max(x, axis=0)");
        check(&given);
    }
}

/* 96 MiB, a budget of under half of that, and no temporary file. */
static void passes_follow_the_chunks(void)
{
    const Shape shape = {3, {384, 256, 256}};
    const Shape chunks[] = {{3, {1, 256, 256}}, {3, {384, 8, 8}}, {3, {24, 32, 64}}};
    const char *const formulas[] = {"a = sum(x, axis=0)", "c = sum(x, axis=(1, 2))"};
    for (size_t i = 0; i < COUNT_OF(chunks) * COUNT_OF(formulas); i++) {
        const Case given = {"cpu",         formulas[i % 2], shape,
                            chunks[i / 2], .threads = 3,    .spare = 36 * MIB};
        const Seen seen = run_case(&given);
        CU_ASSERT(seen.status == STATUS_OK && seen.same);
        CU_ASSERT_EQUAL(seen.most_reads, 1);
        CU_ASSERT_EQUAL(seen.bytes_written, 0);
    }
}

static void frames_outgrow_the_least_budget(void)
{
    const Case given = {"cpu", every_axis, {3, {70, 256, 256}}, {3, {1, 256, 256}}, .threads = 2};
    const Seen seen = run_case(&given);
    CU_ASSERT(seen.status == STATUS_OK && seen.same);
    CU_ASSERT(seen.most_reads <= (unsigned)seen.passes);
    CU_ASSERT(seen.bytes_written > 0);
}

static void a_broken_chunk_ends_the_run(void)
{
    for (int i = 0; i < 12; i++) {
        Case given = random_case("cpu", every_axis);
        given.chunk.dims[0] = 2;
        given.broken = 1 + random_below(3);
        CU_ASSERT_EQUAL(run_case(&given).status, STATUS_INVALID);
        CU_ASSERT_STRING_EQUAL(error_last()->message, "a chunk is broken");
    }
}

static void bytes_are_read_outside_a_run(void)
{
    for (int i = 0; i < 40; i++) {
        const Case given = random_case(NULL, NULL);
        Tensor plain = tensor_in_memory(DTYPE_UINT16, &given.shape, NULL);
        tensor_set_dense(&plain, given.fortran_order);
        const uint64_t size = tensor_bytes(&plain);
        unsigned char *bytes = plain.data = malloc(2 * size), *read = bytes + size;
        CU_ASSERT_FATAL(bytes != NULL);
        for (uint64_t at = 0; bytes && at < size; at++)
            bytes[at] = (unsigned char)random_below(256);
        ChunkedCopy copy;
        const Tensor chunked = chunked_copy_open(&copy, &plain, &given.chunk, given.fortran_order);
        for (uint64_t at = 0, length; at < size; at += length) {
            length = min_u64(1 + random_below(size / 7 + 1), size - at);
            must(tensor_read(&chunked, (int64_t)at, read + at, length));
        }
        CU_ASSERT(bytes && memcmp(bytes, read, size) == 0);
        for (uint64_t k = 0; k < copy.chunks; k++)
            CU_ASSERT_EQUAL(copy.reads[k], 1);
        chunked_close(chunked.chunked);
        free(bytes);
    }
}

static Status stop_at_once(void *context)
{
    (void)context;
    return FAIL(STATUS_STOPPED, "stopped");
}

static void *read_first_element(void *array)
{
    int32_t element;
    CU_ASSERT_EQUAL(tensor_read(array, 0, &element, sizeof element), STATUS_STOPPED);
    CU_ASSERT_STRING_EQUAL(error_last()->message, "stopped");
    return NULL;
}

static void a_stop_reaches_the_other_threads(void)
{
    int32_t values[8] = {0};
    const Tensor plain = tensor_in_memory(DTYPE_INT32, &(Shape){1, {8}}, values);
    ChunkedCopy copy;
    Tensor chunked = chunked_copy_open(&copy, &plain, &(Shape){1, {2}}, false);
    ChunkCache *cache;
    must(chunk_cache_create(MIB, 2, (Poll){stop_at_once, NULL}, &cache));
    must(chunk_cache_adopt(cache, &chunked, false));
    read_first_element(&chunked);
    pthread_t other;
    CU_ASSERT_FATAL(thread_start(&other, read_first_element, &chunked));
    pthread_join(other, NULL);
    CU_ASSERT_EQUAL(copy.reads[0], 0);
    chunk_cache_destroy(cache);
    chunked_close(chunked.chunked);
}

/* Small enough for ThreadSanitizer. The least budget sends chunks to the temporary file. */
static void threads_share_a_cache(void)
{
    const Shape chunks[] = {{3, {1, 128, 128}}, {3, {40, 16, 16}}};
    const uint64_t spares[] = {0, 2 * MIB, 64 * MIB};
    for (size_t i = 0; i < COUNT_OF(chunks) * COUNT_OF(spares); i++)
        check(&(Case){"cpu",
                      every_axis,
                      {3, {40, 128, 128}},
                      chunks[i % 2],
                      .threads = 4,
                      .spare = spares[i / 2]});
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--threads-only") == 0)
        return RUN_TESTS(TEST(threads_share_a_cache), TEST(a_broken_chunk_ends_the_run),
                         TEST(a_stop_reaches_the_other_threads));
    return RUN_TESTS(TEST(slices_read_only_their_chunks_once),
                     TEST(every_kind_of_step_reads_a_chunk_once),
                     TEST(devices_with_their_own_memory), TEST(passes_follow_the_chunks),
                     TEST(frames_outgrow_the_least_budget), TEST(a_broken_chunk_ends_the_run),
                     TEST(bytes_are_read_outside_a_run), TEST(a_stop_reaches_the_other_threads),
                     TEST(threads_share_a_cache));
}
