/* Opens a card, the simulated card or emulation, and gives each queue its compute unit. */
#include "backend/fpga/fpga.h"

#include "backend/fpga/platform.h"
#include "backend/fpga/select.h"
#include "backend/fpga/unit.h"
#include "backend/opencl/device.h"
#include "core/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A queue runs in order, so a unit has two: one copies while the other computes. */
#define QUEUES_PER_UNIT 2
/* A simulation of the logic is many thousand times slower than the logic. */
#define SIMULATION_TIMEOUT_SECONDS 86400.0

static void fpga_close(Device *device)
{
    FpgaDevice *fpga = (FpgaDevice *)device;
    simulation_close(&fpga->simulation);
    for (int queue = 0; queue < device->queue_count; queue++)
        unit_close(&fpga->units[queue]);
    if (fpga->engine_only && !fpga->opencl.hung)
        clReleaseProgram(fpga->engine_only);
    if (fpga->whole && !fpga->opencl.hung)
        clReleaseProgram(fpga->whole);
    opencl_close(&fpga->opencl);
    free(device->timeline);
    commands_free(&fpga->foreseen);
    free(fpga);
}

/* The device's own limits still hold. */
static void take_limits(FpgaDevice *fpga, const Platform *platform)
{
    Device *device = &fpga->opencl.base;
    const uint64_t queues = (uint64_t)device->queue_count;
    uint64_t least = UINT64_MAX;
    for (uint64_t queue = 0; queue < queues; queue++) {
        ComputeUnit *unit = &fpga->units[queue];
        unit->room =
            platform_unit_bytes(platform, (uint32_t)unit->number) / (queues / platform->unit_count);
        least = min_u64(least, unit->room);
    }
    /* Callers share the memory evenly among the queues. */
    device->memory_bytes = min_u64(device->memory_bytes, least * queues);
    device->max_buffer_bytes =
        min_u64(device->max_buffer_bytes, min_u64(least, platform_buffer_bytes(platform)));
}

static void describe_card(FpgaDevice *fpga, const Card *card, const DeviceOptions *options)
{
    OpenclDevice *opencl = &fpga->opencl;
    if (card->kind != CARD_REAL)
        snprintf(opencl->base.notice, sizeof opencl->base.notice,
                 "emulating the FPGA (%s): its times say nothing about a board", card->name);
    if (card->kind == CARD_HW_EMU && options->timeout_seconds <= 0)
        opencl->timeout_seconds = SIMULATION_TIMEOUT_SECONDS;
    if (*card->address)
        snprintf(opencl->advice, sizeof opencl->advice,
                 "\n`xbutil examine --device %s.1 --report all` shows the card's state and users, "
                 "and `xbutil reset --device %s.1` resets it; newer XRT calls the tool xrt-smi",
                 card->address, card->address);
}

/* Shares the queues among so many units. `design` is that of the program. */
static Status open_units(FpgaDevice *fpga, int count, cl_program program, uint64_t design)
{
    Device *device = &fpga->opencl.base;
    for (int queue = 0; queue < device->queue_count; queue++) {
        ComputeUnit *unit = &fpga->units[queue];
        *unit = (ComputeUnit){device, queue, queue % count, .room = UINT64_MAX};
        unit->simulation = device->info.simulated ? &fpga->simulation : NULL;
        if (!device->dry)
            TRY(unit_start(unit, program, design));
    }
    return STATUS_OK;
}

static Status open_card_units(FpgaDevice *fpga, const Platform *platform, uint64_t design)
{
    Device *device = &fpga->opencl.base;
    fpga->design = platform_design(platform);
    /* XRT pins a shadow of every buffer in the host's memory. */
    device->memory_bytes = device->max_buffer_bytes = machine_memory() / 2;
    TRY(open_units(fpga, (int)platform->unit_count, fpga->whole, design));
    take_limits(fpga, platform);
    return STATUS_OK;
}

static Status start_card(FpgaDevice *fpga, const FpgaSelection *selection)
{
    Device *device = &fpga->opencl.base;
    const Bitstream *bitstream = &selection->bitstream;
    const Platform *platform = &selection->platform;
    /* What XRT says of these is about the shell, and the bitstream decides. */
    device->has_float64 = platform->float64;
    if (!device->info.emulated) {
        device->cycle_rate = platform->clock_mhz * 1e6;
        device->units_at_once = platform->unit_count;
    }
    const size_t length = strlen(device->driver);
    snprintf(device->driver + length, sizeof device->driver - length,
             "; bitstream %s, design %016" PRIx64, text_string(&bitstream->path),
             bitstream->manifest.design);
    const XclbinSection *file = &bitstream->xclbin.whole;
    if (!device->dry &&
        opencl_load_binary(&fpga->opencl, file->data, file->bytes, "", &fpga->whole) != STATUS_OK)
        return FAIL(
            STATUS_FAILED,
            "XRT did not load %s: the card may be busy with another program, or run another "
            "release of the shell; `dmesg` has the driver's reason\n%s%s",
            text_string(&bitstream->path), error_last()->message, fpga->opencl.advice);
    return open_card_units(fpga, platform, bitstream->manifest.design);
}

static Status start_model(Device *device, const Platform *platform)
{
    const Design design = platform_design(platform);
    device->timeline = timeline_create(&design, device->queue_count);
    return device->timeline ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status start_simulation(FpgaDevice *fpga, const Platform *platform,
                               const DeviceOptions *options)
{
    Device *device = &fpga->opencl.base;
    device->has_float64 = true;
    if (options->timeout_seconds <= 0)
        fpga->opencl.timeout_seconds = SIMULATION_TIMEOUT_SECONDS;
    TRY(simulation_start(&fpga->simulation, &fpga->opencl, platform, &fpga->whole));
    TRY(open_card_units(fpga, platform, fpga->simulation.simulator->design));
    return start_model(device, platform);
}

/* Builds the engine's source as OpenCL C, in place of loading a bitstream. `gemm` is NULL to leave
 * the GEMM out. `design` is the hash that this engine puts in its completion words. */
static Status emulation_build(const OpenclDevice *device, EngineSwitches switches,
                              const GemmSizes *gemm, cl_program *program, uint64_t *design)
{
    SCOPED_TEXT source = {0};
    *design = design_append_source(&source, switches, gemm, NULL);
    return opencl_build(device, &source, "", program);
}

static Status start_emulation(FpgaDevice *fpga, const FpgaSelection *selection)
{
    Device *device = &fpga->opencl.base;
    const Platform *platform = &selection->platform;
    const bool is_named = selection->has_platform;
    EngineSwitches switches = {.float64 = !is_named || platform->float64};
    TRY(emulation_read_switches(&switches));
    switches.float64 = switches.float64 && device->has_float64;
    fpga->switches = switches;
    device->has_float64 = switches.float64;
    device->info.blocks = product_blocks(fpga->gemm.array_rows);
    const int units = is_named ? (int)platform->unit_count : device->queue_count;
    char sizes[128] = "";
    if (is_named) {
        snprintf(device->info.name, sizeof device->info.name, "HLS engine on PoCL, sized as the %s",
                 platform->board);
        snprintf(sizes, sizeof sizes, ", as %d compute unit%s of the %s", units,
                 units == 1 ? "" : "s", platform->board);
    }
    snprintf(
        device->notice, sizeof device->notice,
        "emulating the FPGA: its HLS source runs on the CPU%s%s%s; its times say nothing about "
        "a board",
        sizes, switches.float64 ? "" : ", without float64",
        switches.flush ? ", flushing subnormals" : "");
    uint64_t design = 0;
    if (!device->dry)
        TRY(emulation_build(&fpga->opencl, switches, NULL, &fpga->engine_only, &design));
    TRY(open_units(fpga, units, fpga->engine_only, design));
    if (is_named)
        take_limits(fpga, platform);
    return start_model(device, platform);
}

static Status start(FpgaDevice *fpga, const FpgaSelection *selection, const DeviceOptions *options)
{
    if (selection->info.simulated)
        return start_simulation(fpga, &selection->platform, options);
    if (selection->card.target) {
        describe_card(fpga, &selection->card, options);
        return start_card(fpga, selection);
    }
    return start_emulation(fpga, selection);
}

/* With no board named, emulation has the usual card's queues, or enough for every core: the same
 * number for each unit that is modelled. */
static size_t count_queues(const FpgaSelection *selection)
{
    const uint64_t units = selection->platform.unit_count;
    const uint64_t cores = selection->has_platform ? 0 : (uint64_t)machine_cores();
    return round_up(max_u64(QUEUES_PER_UNIT * units, cores), units);
}

static Status fpga_open(const char *selector, const DeviceOptions *options, Device **device)
{
    TRY(opencl_check_process());
    SCOPED(selection_free) FpgaSelection selected = {0};
    const FpgaSelection *selection = &selected;
    TRY(fpga_select(selector, options, &selected));
    const size_t queues = count_queues(selection);
    FpgaDevice *fpga = calloc(1, sizeof *fpga + queues * sizeof(ComputeUnit));
    if (!fpga)
        return FAIL_NO_MEMORY();
    Device *base = &fpga->opencl.base;
    *base = (Device){.backend = &fpga_backend, .info = selection->info, .dry = options->dry};
    fpga->gemm = selection->platform.gemm;
    base->tile_limits = ENGINE_TILE_LIMITS;
    base->queues_compute_apart = base->forms_sum_alike = true;
    Simulation *simulation = base->info.simulated ? &fpga->simulation : NULL;
    Status status = simulation ? simulation_open(simulation, &selection->platform) : STATUS_OK;
    if (status == STATUS_OK)
        status = opencl_open(&fpga->opencl, simulation ? &simulation->target : selection->target,
                             (int)queues, options);
    if (status == STATUS_OK)
        status = start(fpga, selection, options);
    if (status == STATUS_OK) {
        if (!selection->card.target && !simulation)
            device_check_cache(base, OPENCL_CACHE);
        *device = base;
    } else {
        fpga_close(base);
        error_add_context("%s", selection->info.id);
    }
    return status;
}

/* Gives the units the program with the GEMM, unless they have it. */
static Status fpga_load_gemm(FpgaDevice *fpga)
{
    if (fpga->whole || fpga->opencl.base.dry)
        return STATUS_OK;
    cl_program program;
    uint64_t design;
    TRY(emulation_build(&fpga->opencl, fpga->switches, &fpga->gemm, &program, &design));
    fpga->whole = program;
    for (int queue = 0; queue < fpga->opencl.base.queue_count; queue++)
        unit_use_program(&fpga->units[queue], program, design);
    return STATUS_OK;
}

static Status fpga_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan,
                                Module **module)
{
    FpgaDevice *fpga = (FpgaDevice *)device;
    Module *made;
    TRY(engine_prepare_gemm(&fpga->gemm, form, plan, &made));
    const Status status = form->precision == PRECISION_FP64 ? STATUS_OK : fpga_load_gemm(fpga);
    if (status == STATUS_OK)
        *module = made;
    else
        engine_release(device, made);
    return status;
}

static double fpga_foresee_cycles(Device *device, const Launch *launches, size_t count)
{
    FpgaDevice *fpga = (FpgaDevice *)device;
    if (!count || commands_encode(&fpga->foreseen, launches, count, 0) != STATUS_OK)
        return 0;
    return cycles_total(cycles_of_call(&fpga->design, &fpga->memo, fpga->foreseen.beats.items));
}

const Backend fpga_backend = {
    .list = fpga_list,
    .open = fpga_open,
    .close = fpga_close,
    .allocate = fpga_allocate,
    .free = fpga_free,
    .write = fpga_write,
    .read = fpga_read,
    .copy = fpga_copy,
    .can_copy = copy_can_be_lowered,
    .prepare = engine_prepare,
    .prepare_gemm = fpga_prepare_gemm,
    .release = engine_release,
    .launch = fpga_launch,
    .launch_and_read = fpga_launch_and_read,
    .wait = fpga_wait,
    .foresee_cycles = fpga_foresee_cycles,
};
