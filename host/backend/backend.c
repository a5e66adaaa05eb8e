#include "backend/backend.h"

Status device_launch_and_read(Device *device, int queue, Buffer *buffer, const Launch *launches,
                              size_t count, Download download)
{
    const Backend *backend = device->backend;
    if (count && download.bytes && backend->launch_and_read)
        return backend->launch_and_read(device, queue, buffer, launches, count, download);
    if (count)
        TRY(backend->launch(device, queue, buffer, launches, count));
    if (!download.bytes)
        return STATUS_OK;
    return backend->read(device, queue, buffer, download.offset, download.to, download.bytes);
}

Status device_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    GemmForm tuned = *form;
    if (form->precision == PRECISION_FP64) {
        if (!device->has_float64 || device->info.kind[0] != 'c')
            return FAIL(STATUS_INVALID,
                        "%s has no float64 arithmetic, which this matrix product needs; convert "
                        "its operands to float32 or complex64, or use another device, such as cpu",
                        device->info.id);
        tuned.block = tuned.preferred_block = NULL;
        return device->backend->prepare_gemm(device, &tuned, plan, module);
    }
    if (device->forms_seen && !LIST_PUSH(*device->forms_seen, *form))
        return FAIL_NO_MEMORY();
    if (!tuned.preferred_block)
        tuned.preferred_block = block_choices_find(device->block_choices, form);
    return device->backend->prepare_gemm(device, &tuned, plan, module);
}
