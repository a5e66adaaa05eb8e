/* What this process may use of the machine. */
#ifndef OFFLOAD_CORE_MACHINE_H
#define OFFLOAD_CORE_MACHINE_H

#include "core/base.h"

/* Cores, within the affinity mask and the cgroup's quota. */
int machine_cores(void);
/* The clock rate that the system gives for them; 0 if it gives none. */
double machine_ghz(void);
/* Bytes of memory, within the cgroup's limit. */
uint64_t machine_memory(void);
/* The most memory that this process has had resident. */
uint64_t machine_peak_memory(void);

/* Vector instruction sets, each a superset of the one before on its architecture. */
typedef enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512, SIMD_NEON } Simd;

/* The best that the processor has. OFFLOAD_SIMD=baseline or avx2 holds it to a lower one. */
Simd machine_simd(void);
/* Whether that set comes with its bf16 instructions. OFFLOAD_SIMD=avx512 or neon masks them. */
bool machine_multiplies_bf16(void);
const char *simd_name(Simd simd);
void machine_processor_name(char *name, size_t size);

#endif
