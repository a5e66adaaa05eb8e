#include "backend/kinds.h"

#include "core/machine.h"

#include <math.h>
#include <stdio.h>

#define USUAL_GHZ 3.0
/* A cycle in which this many multiply and add takes twice as long to simulate as another. */
#define SIMULATED_ARRAY_ELEMENTS 256

double host_cycle_rate(void)
{
    const double ghz = machine_ghz();
    return 1e9 * (ghz > 0 ? ghz : USUAL_GHZ);
}

static Rates usual_host(int threads)
{
    static const double lanes_of[] = {
        [SIMD_BASELINE] = 4, [SIMD_AVX2] = 8, [SIMD_AVX512] = 12, [SIMD_NEON] = 4};
    const double lane_cycles = lanes_of[machine_simd()] * host_cycle_rate() * threads;
    /* A few cores fill the memory's channels. */
    const double memory_rate = 14e9 * fmin(threads, 2 * sqrt(threads));
    return (Rates){.has_float64 = true,
                   .compile_seconds = 0.15,
                   .launch_seconds = 2e-6,
                   .queued_seconds = 1e-6,
                   .read_rate = 0.6 * memory_rate,
                   .save_rate = 1.5e9,
                   .upload_rate = memory_rate,
                   .download_rate = memory_rate,
                   .memory_rate = memory_rate,
                   .generate_rate = 0.23 * lane_cycles,
                   .float32_rate = 2 * lane_cycles,
                   .float64_rate = lane_cycles,
                   .gemm_rate = 1.7 * lane_cycles};
}

/* A modest desktop card on PCIe 3, so that the model errs towards the cpu. */
static const Rates usual_gpu = {.has_float64 = true,
                                .memory_bytes = 4e9,
                                .setup_seconds = 0.4,
                                .compile_seconds = 0.5,
                                .launch_seconds = 40e-6,
                                .queued_seconds = 8e-6,
                                .upload_rate = 10e9,
                                .download_rate = 10e9,
                                .memory_rate = 150e9,
                                .generate_rate = 100e9,
                                .float32_rate = 1e12,
                                .float64_rate = 5e10,
                                .gemm_rate = 1e12};

/* Three units of device/rtl at 300 MHz, each on a bank of DDR. In a cycle, one does about 80 narrow
 * primitives, since some instructions do the work of two, or 9 wide ones. */
static const Rates usual_fpga = {.has_float64 = true,
                                 .memory_bytes = 16e9,
                                 .setup_seconds = 4,
                                 .launch_seconds = 80e-6,
                                 .queued_seconds = 4e-6,
                                 .upload_rate = 7.5e9,
                                 .download_rate = 8e9,
                                 .memory_rate = 45e9,
                                 .generate_rate = 57e9,
                                 .float32_rate = 72e9,
                                 .float64_rate = 8e9,
                                 .gemm_rate = 2e11};

typedef struct {
    const char *name;
    const Rates *usual;
    double emulation_slowness; /* of its arithmetic, against the host's own */
    bool loads_bitstreams, batches_launches;
} DeviceKind;

/* All but the host. */
static const DeviceKind kinds[] = {
    {"gpu", &usual_gpu, .emulation_slowness = 3, .batches_launches = true},
    {"fpga", &usual_fpga, .emulation_slowness = 8, .loads_bitstreams = true},
};

static DeviceKind find_kind(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i];
    }
    return (DeviceKind){.emulation_slowness = 1};
}

bool is_host_device(const char *name)
{
    return strcmp(name, HOST_DEVICE) == 0;
}

bool is_simulator(const char *id)
{
    return strcmp(id, SIMULATOR_DEVICE) == 0;
}

bool kind_loads_bitstreams(const char *kind)
{
    return find_kind(kind).loads_bitstreams;
}

bool kind_batches_launches(const char *kind)
{
    return find_kind(kind).batches_launches;
}

Rates rates_usual(const char *kind, int threads)
{
    const Rates host = usual_host(threads);
    const Rates *usual = find_kind(kind).usual;
    Rates rates = usual ? *usual : host;
    rates.read_rate = host.read_rate;
    rates.save_rate = host.save_rate;
    rates.threads = threads;
    snprintf(rates.id, sizeof rates.id, "%s", kind);
    snprintf(rates.kind, sizeof rates.kind, "%s", kind);
    return rates;
}

Rates rates_usual_for(const Device *device, int threads)
{
    /* Emulation is the host's work, through a driver. */
    Rates rates = rates_usual(device->info.emulated ? HOST_DEVICE : device->info.kind, threads);
    if (device->info.emulated) {
        const double slowness = find_kind(device->info.kind).emulation_slowness;
        rates.setup_seconds = 0.1;
        rates.compile_seconds = 1.5;
        rates.launch_seconds = 100e-6;
        rates.queued_seconds = 30e-6;
        rates.upload_rate = rates.download_rate = rates.memory_rate / 3;
        rates.generate_rate /= slowness;
        rates.float32_rate /= slowness;
        rates.float64_rate /= slowness;
        rates.gemm_rate /= 3 * slowness;
    }
    rates.cycle_rate = device->cycle_rate;
    if (device->info.simulated) {
        rates.compile_seconds = 0;
        rates.simulated_multiply_add_seconds = 1 / (SIMULATED_ARRAY_ELEMENTS * device->cycle_rate);
    }
    snprintf(rates.id, sizeof rates.id, "%s", device->info.id);
    snprintf(rates.kind, sizeof rates.kind, "%s", device->info.kind);
    snprintf(rates.name, sizeof rates.name, "%s", device->info.name);
    snprintf(rates.driver, sizeof rates.driver, "%s", device->driver);
    rates.emulated = device->info.emulated;
    rates.has_float64 = device->has_float64;
    rates.memory_bytes = device->borrows_host_memory ? 0 : (double)device->memory_bytes;
    return rates;
}

double usual_least_setup_seconds(void)
{
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        least = fmin(least, kinds[i].usual->setup_seconds + kinds[i].usual->compile_seconds);
    return least;
}
