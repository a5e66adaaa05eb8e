/* Formulas, products and networks share one open device, while the test watches its back end. */
#include "offload.h"
#include "session/device.h"
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 300, HIDDEN = 200, MOST_WIDTH = 80, MOST_CHAINS = 12 };
#define SMALL_BUDGET (2 * MIB)

static struct {
    offload_device *device;
    const Backend *real;
    Backend watched;
    uint64_t live, most_live, moved;
} scene;

/* x → tanh → a prepared product → `@` → a prediction, each with a kept result. */
typedef struct {
    offload_formula *squash, *multiply;
    offload_gemm *gemm;
    offload_mlp *mlp;
    offload_data *w, *values[5];
    float result[ROWS * MOST_WIDTH];
} Chain;

static Chain chains[MOST_CHAINS];

static Status watch_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes,
                             Buffer **buffer)
{
    scene.live += kind == BUFFER_DEVICE ? bytes : 0;
    scene.most_live = max_u64(scene.most_live, scene.live);
    return scene.real->allocate(device, queue, kind, bytes, buffer);
}

static void watch_free(Device *device, Buffer *buffer)
{
    scene.live -= buffer->host ? 0 : buffer->bytes;
    scene.real->free(device, buffer);
}

static Status watch_write(Device *device, int queue, Buffer *buffer, uint64_t offset,
                          const void *from, uint64_t bytes)
{
    scene.moved += bytes;
    return scene.real->write(device, queue, buffer, offset, from, bytes);
}

static Status watch_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                         uint64_t bytes)
{
    scene.moved += bytes;
    return scene.real->read(device, queue, buffer, offset, to, bytes);
}

static void must(offload_status status)
{
    if (status != OFFLOAD_OK)
        puts(offload_last_error()->message);
    CU_ASSERT_EQUAL_FATAL(status, OFFLOAD_OK);
}

static void open_scene(const char *name, uint64_t budget)
{
    memset(&scene, 0, sizeof scene);
    must(offload_device_open(name, &(offload_options){.device_memory = budget}, &scene.device));
    scene.real = scene.device->device->backend;
    scene.watched = *scene.real;
    scene.watched.allocate = watch_allocate;
    scene.watched.free = watch_free;
    scene.watched.write = watch_write;
    scene.watched.read = watch_read;
    scene.watched.launch_and_read = NULL;
    scene.device->device->backend = &scene.watched;
}

static void open_chain(Chain *chain, int64_t width, int seed)
{
    for (int i = 0; i < ROWS * width; i++)
        chain->result[i] = sinf((float)(i * (seed + 1))) / 4;
    const offload_array forms[] = {
        {.name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, width}},
        {.name = "w", .dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {width, width}}};
    const offload_gemm_form product = offload_gemm_form_of(ROWS, width, width);
    char layers[32];
    snprintf(layers, sizeof layers, "[%d, %d, %d]", (int)width, HIDDEN, (int)width);
    must(offload_formula_compile(scene.device, "tanh(x)", forms, 1, NULL, 0, &chain->squash));
    must(offload_formula_compile(scene.device, "abs((x + 1) @ w.T)", forms, 2, NULL, 0,
                                 &chain->multiply));
    must(offload_gemm_prepare(scene.device, &product, &chain->gemm));
    must(
        offload_mlp_create(scene.device, &(offload_mlp_setting){"layers", layers}, 1, &chain->mlp));
    must(offload_data_keep(scene.device, &forms[1], chain->result, &chain->w));
    for (size_t i = 0; i < COUNT_OF(chain->values); i++)
        must(offload_data_keep(scene.device, forms, i ? NULL : chain->result, &chain->values[i]));
}

static void run_step(const Chain *chain, size_t step)
{
    const offload_argument inputs[] = {{.data = chain->values[step]}, {.data = chain->w}};
    const offload_argument output = {.data = chain->values[step + 1]};
    must(step == 0   ? offload_formula_run_with(chain->squash, inputs, &output)
         : step == 1 ? offload_gemm_run_with(chain->gemm, inputs, inputs + 1, NULL, &output)
         : step == 2
             ? offload_formula_run_with(chain->multiply, inputs, &output)
             : offload_mlp_predict_with(chain->mlp, inputs, OFFLOAD_FLOAT32, ROWS, &output));
}

static void close_chain(Chain *chain)
{
    must(offload_data_read(chain->values[4], chain->result));
    offload_formula_free(chain->squash);
    offload_formula_free(chain->multiply);
    offload_gemm_free(chain->gemm);
    offload_mlp_free(chain->mlp);
    offload_data_free(chain->w);
    for (size_t i = 0; i < COUNT_OF(chain->values); i++)
        offload_data_free(chain->values[i]);
}

/* The chains advance together. Returns the bytes that crossed the bus meanwhile. */
static uint64_t run_chains(const char *name, uint64_t budget, int64_t width, int count)
{
    open_scene(name, budget);
    for (int i = 0; i < count; i++) {
        open_chain(&chains[i], width, i);
        run_step(&chains[i], 3); /* sends the weights */
    }
    scene.moved = 0;
    for (size_t step = 0; step < 4; step++) {
        for (int i = 0; i < count; i++)
            run_step(&chains[i], step);
    }
    const uint64_t moved = scene.moved;
    for (int i = 0; i < count; i++)
        close_chain(&chains[i]);
    offload_device_close(scene.device);
    CU_ASSERT(scene.most_live <= budget && !scene.live);
    return moved;
}

static void check_device(const char *name, int64_t width)
{
    static float roomy[MOST_CHAINS][ROWS * MOST_WIDTH], on_cpu[ROWS * MOST_WIDTH];
    const uint64_t array_bytes = ROWS * (uint64_t)width * sizeof(float);
    run_chains("cpu", 0, width, 1);
    memcpy(on_cpu, chains[0].result, array_bytes);

    /* A prediction fetches whether anything overflowed. */
    CU_ASSERT(run_chains(name, GIB, width, MOST_CHAINS) <= MOST_CHAINS * 2 * KIB);
    for (int i = 0; i < MOST_CHAINS; i++)
        memcpy(roomy[i], chains[i].result, array_bytes);
    int wrong = 0;
    for (int i = 0; i < ROWS * width; i++)
        wrong += !(fabsf(roomy[0][i] - on_cpu[i]) <= 1e-3F * (1 + fabsf(on_cpu[i])));
    CU_ASSERT_EQUAL(wrong, 0);

    CU_ASSERT(run_chains(name, SMALL_BUDGET, width, MOST_CHAINS) > MOST_CHAINS * array_bytes);
    for (int i = 0; i < MOST_CHAINS; i++)
        CU_ASSERT(memcmp(roomy[i], chains[i].result, array_bytes) == 0);
}

static void on_an_fpga_nothing_crosses_and_a_small_budget_changes_no_bit(void)
{
    check_device("fpga:emu", 64);
    check_device("fpga:emu", 77);
    check_device("fpga:emu", 37);
}

static void on_a_gpu_nothing_crosses_and_a_small_budget_changes_no_bit(void)
{
    check_device("gpu:emu", 77);
}

int main(void)
{
    return RUN_TESTS(TEST(on_an_fpga_nothing_crosses_and_a_small_budget_changes_no_bit),
                     TEST(on_a_gpu_nothing_crosses_and_a_small_budget_changes_no_bit));
}
