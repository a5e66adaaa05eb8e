/* No standard promises that a driver takes the tensor kernel's instructions, or runs them rightly.
 * So each such kernel multiplies known matrices on the device before it is given a user's. */
#include "backend/gpu/device.h"
#include "common/narrow.h"

#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_STAGES = 2 };

typedef enum { VERDICT_RIGHT, VERDICT_REFUSED, VERDICT_WRONG } Verdict;

/* A product of small whole numbers, whose sums are exact in any order. */
typedef struct {
    ProductModule module;
    Gemm gemm;
    uint64_t bytes;
    unsigned char *memory;
} Probe;

static int value_at(uint64_t line, uint64_t k, bool of_b)
{
    const uint32_t mixed = (uint32_t)(line << 17 | k << 1 | of_b) * 0x9e3779b1U;
    return (int)(((mixed ^ mixed >> 15) * 0x85ebca6bU >> 16) % 9) - 4;
}

static Matrix add_matrix(Probe *probe, uint64_t rows, uint64_t columns, Precision precision)
{
    const Matrix matrix = {probe->bytes,
                           round_up(columns * precision_size(precision), DEVICE_ALIGNMENT)};
    probe->bytes += rows * matrix.row_stride;
    return matrix;
}

static Matrix add_factor(Probe *probe, uint64_t lines, bool along_k)
{
    const GemmForm *form = &probe->module.form;
    return add_matrix(probe, along_k ? lines : form->k, along_k ? form->k : lines, form->precision);
}

static void fill_factor(Probe *probe, Matrix matrix, uint64_t lines, bool along_k, bool of_b)
{
    const GemmForm *form = &probe->module.form;
    for (uint64_t i = 0; i < lines * form->k; i++) {
        const uint64_t line = i / form->k, k = i % form->k;
        const float value = (float)value_at(line, k, of_b);
        const uint16_t bits = (uint16_t)(form->precision == PRECISION_FP16 ? narrow_to_fp16(value)
                                                                           : narrow_to_bf16(value));
        memcpy(probe->memory + matrix.address + (along_k ? line : k) * matrix.row_stride +
                   (along_k ? k : line) * sizeof bits,
               &bits, sizeof bits);
    }
}

/* It has a whole tile and a ragged one, and a k that goes round all the stages and ends within a
 * vector. Padding and C start as NaN. */
static Status set_up(Probe *probe, const ProductTuning *tuning, ShapeName name,
                     const ProductKernel *kernel, const GemmForm *like)
{
    const ProductShape *shape = &kernel->shape;
    const Sides tile = product_shape_tile(shape);
    const GemmForm form = {.m = tile.rows + 3,
                           .n = tile.columns,
                           .k = (shape->stages + 2) * shape->depth + 5,
                           .transpose_a = like->transpose_a,
                           .transpose_b = like->transpose_b,
                           .precision = like->precision};
    *probe = (Probe){.module = {.tuning = *tuning, .form = form, .route.method.shape = name},
                     .gemm = {.m = form.m, .n = form.n, .k = form.k, .alpha = 1}};
    probe->module.kernels[name] = kernel->handle;
    Gemm *gemm = &probe->gemm;
    gemm->a = add_factor(probe, form.m, !form.transpose_a);
    gemm->b = add_factor(probe, form.n, form.transpose_b);
    gemm->c = add_matrix(probe, form.m, form.n, PRECISION_FP32);
    probe->memory = malloc(probe->bytes);
    if (!probe->memory)
        return FAIL_NO_MEMORY();
    memset(probe->memory, 0xff, probe->bytes);
    fill_factor(probe, gemm->a, form.m, !form.transpose_a, false);
    fill_factor(probe, gemm->b, form.n, form.transpose_b, true);
    return STATUS_OK;
}

static Status enqueue(Device *device, int queue, Buffer *buffer, Probe *probe)
{
    const uint64_t c = probe->gemm.c.address;
    const Launch launch = {.module = &probe->module.base, .gemm = &probe->gemm};
    TRY(opencl_write_copy(device, queue, buffer, 0, probe->memory, probe->bytes));
    TRY(gpu_run_products(device, queue, buffer, &(StagedLaunch){.launch = &launch}, 1));
    return opencl_read(device, queue, buffer, c, probe->memory + c, probe->bytes - c);
}

static Status compare(const Probe *probe)
{
    const Gemm *gemm = &probe->gemm;
    for (uint64_t i = 0; i < gemm->m * gemm->n; i++) {
        const uint64_t row = i / gemm->n, column = i % gemm->n;
        int expected = 0;
        for (uint64_t k = 0; k < gemm->k; k++)
            expected += value_at(row, k, false) * value_at(column, k, true);
        float found;
        memcpy(&found,
               probe->memory + gemm->c.address + row * gemm->c.row_stride + column * sizeof found,
               sizeof found);
        if (found != (float)expected)
            return FAIL(STATUS_FAILED, "a trial product gave %g where %d is right", found,
                        expected);
    }
    return STATUS_OK;
}

/* A driver may refuse a kernel only when its turn comes. This tells that from a device that is
 * lost, and leaves the error as it was. */
static bool still_works(Device *device, int queue, Buffer *buffer, Probe *probe)
{
    const Error kept = *error_last();
    const bool works =
        opencl_read(device, queue, buffer, 0, probe->memory, DEVICE_ALIGNMENT) == STATUS_OK &&
        opencl_wait(device, queue, NULL) == STATUS_OK;
    *error_last() = kept;
    return works;
}

/* Fails if the device does. What is only the kernel's fault goes to `verdict`, and leaves its
 * error. */
static Status judge(OpenclDevice *opencl, Probe *probe, Verdict *verdict)
{
    Device *device = &opencl->base;
    const int queue = device->queue_count - 1;
    Buffer *buffer;
    TRY(opencl_wait(device, queue, NULL));
    TRY(opencl_allocate(device, queue, BUFFER_DEVICE, probe->bytes, &buffer));
    bool taken = enqueue(device, queue, buffer, probe) == STATUS_OK;
    Status status = opencl_wait(device, queue, NULL);
    if (status != STATUS_OK && still_works(device, queue, buffer, probe)) {
        taken = false;
        status = STATUS_OK;
    }
    opencl_free(device, buffer);
    if (status != STATUS_OK)
        error_add_context(
            "trying the tensor cores, which `products = { tensor_cores = \"off\"; };` "
            "in a file named by OFFLOAD_GPU_TUNING turns off");
    else if (taken)
        *verdict = compare(probe) == STATUS_OK ? VERDICT_RIGHT : VERDICT_WRONG;
    return status;
}

static Status try_kernel(OpenclDevice *device, const ProductTuning *tuning, ShapeName name,
                         const GemmForm *form, ProductKernel *kernel, Verdict *verdict)
{
    *verdict = VERDICT_REFUSED;
    if (gpu_product_kernel_build(device, tuning, form, kernel) != STATUS_OK)
        return error_last()->no_memory ? STATUS_FAILED : STATUS_OK;
    /* NVIDIA's newer GPUs have more than their driver says, so it is left to refuse for itself. */
    if (!device->target->cuda_capability &&
        opencl_kernel_needs(device->target, kernel->handle).local_bytes >
            device->target->local_memory_bytes) {
        error_set(STATUS_FAILED, "the kernel needs more local memory than there is");
        return STATUS_OK;
    }
    Probe probe;
    TRY(set_up(&probe, tuning, name, kernel, form));
    const Status status = judge(device, &probe, verdict);
    /* A device that hangs may yet write there. */
    if (!device->hung)
        free(probe.memory);
    return status; /* NOLINT(clang-analyzer-unix.Malloc) */
}

Status gpu_product_require_tensor(OpenclDevice *device, ProductKernels *kernels, ShapeName name,
                                  const GemmForm *form)
{
    ProductKernel *kernel = gpu_product_kernel(kernels, name, form);
    if (kernel->handle)
        return STATUS_OK;
    const ProductShape *wanted = &kernels->tuning.shapes[name];
    Verdict verdict;
    /* Fewer stages take less local memory, and give the same bits. */
    for (kernel->shape = *wanted;; kernel->shape.stages--) {
        const Status status = try_kernel(device, &kernels->tuning, name, form, kernel, &verdict);
        if (status != STATUS_OK || verdict != VERDICT_RIGHT)
            opencl_release_kernel(&kernel->handle);
        TRY(status);
        if (verdict != VERDICT_REFUSED || kernel->shape.stages == FEWEST_STAGES)
            break;
    }
    char notice[400] = "";
    const char *reason = error_last()->message;
    if (verdict != VERDICT_RIGHT) {
        snprintf(notice, sizeof notice,
                 "the tensor cores are not used, so fp16 and bf16 are multiplied more slowly, in "
                 "fp32: %.*s",
                 (int)min_u64(strcspn(reason, "\n"), 250), reason);
        kernels->tuning.tensor_cores = TENSOR_CORES_OFF;
    } else if (kernel->shape.stages < wanted->stages) {
        snprintf(notice, sizeof notice,
                 "the driver refused a tensor kernel of %u stages, so it has %u", wanted->stages,
                 kernel->shape.stages);
    }
    device_add_notice(&device->base, notice);
    return STATUS_OK;
}
