#include "backend/backend.h"

Status device_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    if (device->forms_seen && !LIST_PUSH(*device->forms_seen, *form))
        return FAIL_NO_MEMORY();
    GemmForm tuned = *form;
    if (!tuned.preferred_block)
        tuned.preferred_block = block_choices_find(device->block_choices, form);
    return device->backend->prepare_gemm(device, &tuned, plan, module);
}
