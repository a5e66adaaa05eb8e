/* A file streams through the emulated gpu while the test watches its reads and its launches. */
#include "backend/registry.h"
#include "core/file.h"
#include "language/formula.h"
#include "runtime/kept.h"
#include "suite.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { ROWS = 3072, COLUMNS = 1024, ELEMENTS = ROWS * COLUMNS, FAULTY_LAUNCH = 4 };
#define FILE_BYTES (ELEMENTS * sizeof(float))
/* Only a failing test waits this long. */
#define PATIENCE_SECONDS 30

typedef enum { FAULT_NONE, FAULT_DEVICE, FAULT_STOP, FAULT_SHORT_FILE } Mishap;

static struct {
    Pool *pool;
    Device *device;
    const Backend *real;
    Backend watched;
    Executor *executor;
    Formula *formula;
    Graph *graph;
    Computation *computation;
    Tensor x;
    float *values, *doubled;
    KeptArray *kept; /* or NULL: the same values, as a second input */

    Mishap fault;
    RunCounters counters;
    int launches, launches_behind_reading;
    int latest_queue, uploads_out_of_turn;
} scene;

static atomic_int watched_fd = -1, readers;
static atomic_uint_fast64_t bytes_asked;
static atomic_bool reads_are_slow;

/* Takes the C library's place. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread64(int fd, void *to, size_t bytes, off64_t offset)
{
    if (fd != watched_fd)
        return preadv(fd, &(struct iovec){to, bytes}, 1, offset);
    readers++;
    bytes_asked += bytes;
    if (reads_are_slow)
        usleep(5000);
    const ssize_t count = preadv(fd, &(struct iovec){to, bytes}, 1, offset);
    readers--;
    return count;
}

/* The thread that submits stands still here, so only another can read. */
static bool reading_gets_ahead(void)
{
    const double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (bytes_asked <= scene.counters.bytes_to_device && clock_seconds() < deadline)
        usleep(100);
    return bytes_asked > scene.counters.bytes_to_device;
}

static Status watch_launch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                           size_t count)
{
    if (scene.launches++ == scene.launches_behind_reading &&
        scene.counters.bytes_to_device < FILE_BYTES)
        scene.launches_behind_reading += reading_gets_ahead();
    if (scene.launches == FAULTY_LAUNCH && scene.fault == FAULT_DEVICE)
        return FAIL(STATUS_FAILED, "the device broke");
    if (scene.launches == FAULTY_LAUNCH && scene.fault == FAULT_SHORT_FILE)
        CU_ASSERT_EQUAL(ftruncate(scene.x.fd, FILE_BYTES - 1), 0);
    return scene.real->launch(device, queue, buffer, launches, count);
}

static Status watch_follow(Device *device, int queue, int earlier_queue)
{
    if (earlier_queue == scene.latest_queue)
        scene.latest_queue = queue;
    return scene.real->follow(device, queue, earlier_queue);
}

static Status watch_write(Device *device, int queue, Buffer *buffer, uint64_t offset,
                          const void *from, uint64_t bytes)
{
    if (buffer == executor_heap(scene.executor)->main)
        scene.uploads_out_of_turn += queue != scene.latest_queue;
    return scene.real->write(device, queue, buffer, offset, from, bytes);
}

static Status stop_if_told(void *context, double done)
{
    (void)context, (void)done;
    const bool stops = scene.fault == FAULT_STOP && scene.launches >= FAULTY_LAUNCH;
    return stops ? FAIL(STATUS_STOPPED, "stopped") : STATUS_OK;
}

static void must(Status status)
{
    if (status != STATUS_OK)
        puts(error_last()->message);
    CU_ASSERT_EQUAL_FATAL(status, STATUS_OK);
}

static void open_scene(bool keeps)
{
    const Shape shape = {.rank = 2, .dims = {ROWS, COLUMNS}};
    scene.values = malloc(FILE_BYTES);
    scene.doubled = malloc(FILE_BYTES);
    CU_ASSERT_FATAL(scene.values && scene.doubled);
    for (int i = 0; i < ELEMENTS; i++)
        scene.values[i] = (float)i;
    scene.x = tensor_in_memory(DTYPE_FLOAT32, &shape, NULL);
    scene.x.kind = STORAGE_FILE;
    scene.x.path = "x";
    must(file_open_temporary(NULL, &scene.x.fd));
    watched_fd = scene.x.fd;

    must(pool_create(3, &scene.pool));
    must(device_open("gpu:emu", &(DeviceOptions){.pool = scene.pool}, &scene.device));
    const ExecutorOptions options = {
        .memory = 7 * MIB, .device_memory = 32 * MIB, .poll = stop_if_told};
    const InputType types[] = {{.name = "x", .dtype = DTYPE_FLOAT32, .shape = shape},
                               {.name = "kept", .dtype = DTYPE_FLOAT32, .shape = shape}};
    must(executor_create(scene.device, scene.pool, &options, &scene.executor));
    scene.kept = NULL;
    if (keeps) {
        const Tensor values = tensor_in_memory(DTYPE_FLOAT32, &shape, scene.values);
        must(kept_create(scene.executor, DTYPE_FLOAT32, &shape, &scene.kept));
        must(kept_write(scene.kept, &values));
    }
    must(formula_parse(keeps ? "y = x + kept" : "y = x + x", NULL, &scene.formula));
    must(graph_build(scene.formula, types, keeps ? 2 : 1, &scene.graph));
    must(computation_create(scene.executor, scene.graph, &(size_t){0}, 1, &scene.computation));
    scene.real = scene.device->backend;
    scene.watched = *scene.real;
    scene.watched.launch = watch_launch;
    scene.watched.follow = watch_follow;
    scene.watched.write = watch_write;
    scene.device->backend = &scene.watched;
}

static void close_scene(void)
{
    scene.device->backend = scene.real;
    computation_destroy(scene.computation);
    graph_free(scene.graph);
    formula_free(scene.formula);
    kept_free(scene.kept);
    executor_destroy(scene.executor);
    device_close(scene.device);
    pool_destroy(scene.pool);
    watched_fd = -1;
    close(scene.x.fd);
    free(scene.values);
    free(scene.doubled);
}

static Status run_with(Mishap fault)
{
    must(file_write_at(scene.x.fd, "x", scene.values, FILE_BYTES, 0));
    memset(scene.doubled, 0xff, FILE_BYTES);
    scene.fault = fault;
    scene.counters = (RunCounters){0};
    scene.launches = scene.launches_behind_reading = 0;
    scene.latest_queue = scene.uploads_out_of_turn = 0;
    bytes_asked = 0;
    reads_are_slow = fault != FAULT_NONE; /* so that the fault finds some under way */
    const Tensor y = tensor_in_memory(DTYPE_FLOAT32, &scene.x.shape, scene.doubled);
    if (!scene.kept)
        return computation_run(scene.computation, &(Binding){&scene.x, &y}, 1, &scene.counters);
    const Tensor inputs[] = {scene.x, *kept_array(scene.kept)};
    return computation_run(scene.computation, &(Binding){inputs, &y}, 1, &scene.counters);
}

static void check_a_whole_run(void)
{
    must(run_with(FAULT_NONE));
    int wrong = 0;
    for (int i = 0; i < ELEMENTS; i++)
        wrong += scene.doubled[i] != (float)(2 * i);
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_EQUAL(bytes_asked, FILE_BYTES);
    CU_ASSERT_EQUAL(scene.counters.bytes_to_device, FILE_BYTES);
    CU_ASSERT_EQUAL(scene.uploads_out_of_turn, 0);
}

static void check_reading_ahead(bool keeps)
{
    open_scene(keeps);
    check_a_whole_run();
    CU_ASSERT(scene.launches > FAULTY_LAUNCH + 1);
    CU_ASSERT_EQUAL(scene.launches_behind_reading, scene.launches - 1);
    close_scene();
}

static void the_next_chunk_is_read_while_one_is_submitted(void)
{
    check_reading_ahead(false);
}

static void reading_runs_ahead_beside_a_kept_array(void)
{
    check_reading_ahead(true);
}

static void check_early_ends(bool keeps)
{
    static const struct {
        Mishap fault;
        Status status;
        const char *message;
    } cases[] = {{FAULT_DEVICE, STATUS_FAILED, "the device broke"},
                 {FAULT_STOP, STATUS_STOPPED, "stopped"},
                 {FAULT_SHORT_FILE, STATUS_FAILED, "x was cut short"}};
    open_scene(keeps);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT_EQUAL(run_with(cases[i].fault), cases[i].status);
        CU_ASSERT_EQUAL(readers, 0);
        CU_ASSERT(strstr(error_last()->message, cases[i].message) != NULL);
        executor_rest(scene.executor); /* frees what they read into */
        check_a_whole_run();
    }
    close_scene();
}

static void a_run_that_ends_early_leaves_no_reader_behind(void)
{
    check_early_ends(false);
    check_early_ends(true);
}

int main(void)
{
    return RUN_TESTS(TEST(the_next_chunk_is_read_while_one_is_submitted),
                     TEST(reading_runs_ahead_beside_a_kept_array),
                     TEST(a_run_that_ends_early_leaves_no_reader_behind));
}
