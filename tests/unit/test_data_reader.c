/* Arrays that the caller reads a box at a time. */
#include "public.h"
#include "suite.h"

#include <stdatomic.h>

enum { PLANES = 7, ROWS = 33, COLUMNS = 50, COUNT = PLANES * ROWS * COLUMNS };

static const offload_array form = {
    .name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 3, .shape = {PLANES, ROWS, COLUMNS}};
static const int64_t chunk[] = {2, 10, 16};
static float y[COUNT];

/* An array of up to three axes whose elements count from `start`. */
typedef struct {
    const offload_array *form;
    int start;
    bool fails;
    atomic_int elements_read;
} Counting;

static bool read_box(void *context, const int64_t *first, const int64_t *count, void *elements)
{
    Counting *array = context;
    int64_t size = 1;
    for (int axis = 0; axis < array->form->rank; axis++)
        size *= count[axis];
    for (int64_t i = 0; i < size; i++) {
        int64_t rest = i, place = 0, step = 1;
        for (int axis = array->form->rank - 1; axis >= 0; axis--) {
            place += (first[axis] + rest % count[axis]) * step;
            rest /= count[axis];
            step *= array->form->shape[axis];
        }
        ((float *)elements)[i] = (float)(array->start + place);
    }
    array->elements_read += (int)size;
    return !array->fails || first[0] == 0;
}

static offload_data *open_counting(Counting *array, const int64_t *sizes)
{
    offload_data *data;
    CU_ASSERT_EQUAL_FATAL(offload_data_from_reader(array->form, sizes, read_box, array, &data),
                          OFFLOAD_OK);
    return data;
}

static offload_status run(offload_formula *formula, offload_data *input)
{
    return offload_formula_run_with(formula, &(offload_argument){.data = input},
                                    &(offload_argument){.elements = y});
}

static bool y_counts_from(int start)
{
    for (int i = 0; i < COUNT; i++) {
        if (y[i] != (float)(start + i))
            return false;
    }
    return true;
}

static void each_run_reads_the_boxes_anew(void)
{
    const char *const devices[] = {"cpu", "gpu:emu", "fpga:emu"};
    for (int i = 0; i < 3; i++) {
        offload_device *device = open_device(devices[i], "memory", "8MiB");
        CU_ASSERT_EQUAL(offload_device_memory_budget(device), 8 << 20);
        offload_formula *next = compile_for(device, "x + 1", &form);
        Counting array = {.form = &form};
        offload_data *data = open_counting(&array, chunk);
        CU_ASSERT(run(next, data) == OFFLOAD_OK && y_counts_from(1));
        array.fails = true;
        CU_ASSERT(failed_with(run(next, data), OFFLOAD_FAILED, "the reader of x failed"));
        array = (Counting){.form = &form, .start = 5};
        CU_ASSERT(run(next, data) == OFFLOAD_OK && y_counts_from(6));
        CU_ASSERT_EQUAL(array.elements_read, COUNT);
        offload_data_free(data);
        offload_formula_free(next);
        offload_device_close(device);
    }
}

static void a_product_reads_its_operands(void)
{
    const offload_array matrix = {.dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, COLUMNS}};
    Counting array = {.form = &matrix};
    offload_data *data = open_counting(&array, (int64_t[]){1000, 7});
    CU_ASSERT(offload_data_chunk_size(data, 0) == ROWS && offload_data_chunk_size(data, 1) == 7);
    CU_ASSERT_EQUAL(offload_data_chunk_size(data, 2), 0);
    offload_device *device = open_device("cpu", NULL, NULL);
    const offload_gemm_form sizes = offload_gemm_form_of(ROWS, 1, COLUMNS);
    offload_gemm *gemm;
    CU_ASSERT_EQUAL_FATAL(offload_gemm_prepare(device, &sizes, &gemm), OFFLOAD_OK);
    const float picks[COLUMNS] = {[9] = 2};
    const offload_argument a = {.data = data}, b = {.elements = picks}, c = {.elements = y};
    CU_ASSERT_EQUAL(offload_gemm_run_with(gemm, &a, &b, NULL, &c), OFFLOAD_OK);
    for (int row = 0; row < ROWS; row++)
        CU_ASSERT(y[row] == (float)(2 * (row * COLUMNS + 9)));
    CU_ASSERT(refused(offload_gemm_run_with(gemm, &a, &a, NULL, &c), "b has the shape"));
    CU_ASSERT(refused(offload_gemm_run_with(gemm, &c, &b, NULL, &a), "c is a file"));
    offload_gemm_free(gemm);
    offload_device_close(device);
    offload_data_free(data);
}

static void wrong_forms_are_refused(void)
{
    offload_data *data;
    CU_ASSERT(refused(offload_data_from_reader(&form, NULL, read_box, NULL, &data), "chunk"));
    CU_ASSERT(refused(offload_data_from_reader(&form, chunk, NULL, NULL, &data), "read is NULL"));
    CU_ASSERT(refused(offload_data_from_reader(&form, (int64_t[]){1, 0, 1}, read_box, NULL, &data),
                      "the size 0 on axis 1"));
    offload_array other = form;
    other.strides = chunk;
    CU_ASSERT(refused(offload_data_from_reader(&other, chunk, read_box, NULL, &data), "strides"));
    other = (offload_array){.dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {(int64_t)1 << 40}};
    CU_ASSERT(
        refused(offload_data_from_reader(&other, other.shape, read_box, NULL, &data), "16 GiB"));
    CU_ASSERT_PTR_NULL(data);
}

int main(void)
{
    return RUN_TESTS(TEST(each_run_reads_the_boxes_anew), TEST(a_product_reads_its_operands),
                     TEST(wrong_forms_are_refused));
}
