/* What the engine has no command for, as launches of programs: float64 products, and copies. */
#ifndef OFFLOAD_BACKEND_ENGINE_LOWERING_H
#define OFFLOAD_BACKEND_ENGINE_LOWERING_H

#include "backend/backend.h"

/* Launches, and the operands of those that were made here. Empty when zeroed. */
typedef struct {
    LIST(Launch) launches;
    LIST(Operand) operands;
} Lowered;

void lowered_clear(Lowered *lowered);
/* Points the launches at their operands, once all have been added. */
const Launch *lowered_finish(Lowered *lowered);
void lowered_free(Lowered *lowered);

/* Each pair below writes programs into a zeroed array, and adds launches of the module that was
 * prepared from them. The caller frees the programs, even after a failure. */
enum { MOST_LOWERED_PROGRAMS = 32 };

Status float64_product_programs(const GemmForm *form, GemmPlan *plan, Program *programs,
                                size_t *count);
Status float64_product_lower(Lowered *lowered, const Module *module, const GemmForm *form,
                             const Gemm *gemm);

Status copy_programs(Program *programs, size_t *count);
Status copy_lower(Lowered *lowered, const Module *module, const DeviceCopy *copy);
/* Backend.can_copy. */
bool copy_can_be_lowered(const Device *device, const DeviceCopy *copy);

#endif
