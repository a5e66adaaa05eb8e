/* Opens a card, the simulated card or emulation, and gives each queue its compute unit. */
#include "backend/fpga/fpga.h"

#include "backend/fpga/unit.h"
#include "core/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A queue runs in order, so a unit has two: one copies while the other computes. */
#define QUEUES_PER_UNIT 2
/* A simulation of the logic is many thousand times slower than the logic. */
#define SIMULATION_TIMEOUT_SECONDS 86400.0

static void fpga_close(Device *device)
{
    FpgaDevice *fpga = (FpgaDevice *)device;
    simulation_close(fpga);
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

/* Shares the queues among the board's units. The device's own limits still hold. */
static Status open_units(FpgaDevice *fpga, const FpgaSelection *selection)
{
    Device *device = &fpga->opencl.base;
    const Platform *platform = &selection->platform;
    const int queues = device->queue_count;
    const int count = selection->has_platform ? (int)platform->unit_count : queues;
    for (int queue = 0; queue < queues && !device->dry; queue++) {
        fpga->units[queue] = (ComputeUnit){device, queue, queue % count, .room = UINT64_MAX};
        TRY(unit_need_kernel(&fpga->units[queue]));
    }
    for (int queue = 0; queue < queues && selection->has_platform; queue++) {
        const uint64_t room =
            platform_unit_bytes(platform, (uint32_t)(queue % count)) / (uint64_t)(queues / count);
        fpga->units[queue].room = room;
        /* Callers share the memory evenly among the queues. */
        device->memory_bytes = min_u64(device->memory_bytes, room * (uint64_t)queues);
        device->max_buffer_bytes =
            min_u64(device->max_buffer_bytes, min_u64(room, platform_buffer_bytes(platform)));
    }
    return STATUS_OK;
}

static void describe_card(OpenclDevice *opencl, const Card *card)
{
    if (card->kind != CARD_REAL)
        snprintf(opencl->base.notice, sizeof opencl->base.notice,
                 "emulating the FPGA (%s): its times say nothing about a board", card->name);
    if (*card->address)
        snprintf(opencl->advice, sizeof opencl->advice,
                 "\n`xbutil examine --device %s.1 --report all` shows the card's state and users, "
                 "and `xbutil reset --device %s.1` resets it; newer XRT calls the tool xrt-smi",
                 card->address, card->address);
}

static Status start_card(FpgaDevice *fpga, const FpgaSelection *selection)
{
    Device *device = &fpga->opencl.base;
    const Bitstream *bitstream = &selection->bitstream;
    const Platform *platform = &selection->platform;
    describe_card(&fpga->opencl, &selection->card);
    fpga->hash = bitstream->manifest.design;
    /* What XRT says of these is about the shell, and the bitstream decides. */
    device->has_float64 = platform->float64;
    if (!device->info.emulated) {
        device->cycle_rate = platform->clock_mhz * 1e6;
        device->units_at_once = platform->unit_count;
    }
    const size_t length = strlen(device->driver);
    snprintf(device->driver + length, sizeof device->driver - length,
             "; bitstream %s, design %016" PRIx64, text_string(&bitstream->path), fpga->hash);
    const XclbinSection *file = &bitstream->xclbin.whole;
    if (!device->dry &&
        opencl_load_binary(&fpga->opencl, file->data, file->bytes, "", &fpga->whole) != STATUS_OK)
        return FAIL(
            STATUS_FAILED,
            "XRT did not load %s: the card may be busy with another program, or run another "
            "release of the shell; `dmesg` has the driver's reason\n%s%s",
            text_string(&bitstream->path), error_last()->message, fpga->opencl.advice);
    return STATUS_OK;
}

/* Builds the engine's source as OpenCL C, in place of loading a bitstream. `gemm` is NULL to leave
 * the GEMM out. */
static Status emulation_build(FpgaDevice *fpga, const GemmSizes *gemm)
{
    SCOPED_TEXT source = {0};
    const uint64_t hash = design_append_source(&source, fpga->switches, gemm, NULL);
    TRY(opencl_build(&fpga->opencl, &source, "", gemm ? &fpga->whole : &fpga->engine_only));
    fpga->hash = hash;
    return STATUS_OK;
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
    char sizes[128] = "";
    if (is_named) {
        snprintf(device->info.name, sizeof device->info.name, "HLS engine on PoCL, sized as the %s",
                 platform->board);
        snprintf(sizes, sizeof sizes, ", as %u compute unit%s of the %s", platform->unit_count,
                 platform->unit_count == 1 ? "" : "s", platform->board);
    }
    snprintf(
        device->notice, sizeof device->notice,
        "emulating the FPGA: its HLS source runs on the CPU%s%s%s; its times say nothing about "
        "a board",
        sizes, switches.float64 ? "" : ", without float64",
        switches.flush ? ", flushing subnormals" : "");
    device_check_cache(device, OPENCL_CACHE);
    return device->dry ? STATUS_OK : emulation_build(fpga, NULL);
}

static Status start(FpgaDevice *fpga, const FpgaSelection *selection, int queues,
                    const DeviceOptions *options)
{
    Device *device = &fpga->opencl.base;
    const Platform *platform = &selection->platform;
    const bool simulates = device->info.simulated, is_card = selection->card.target;
    if (simulates)
        TRY(simulation_open(&fpga->simulation, platform));
    TRY(opencl_open(&fpga->opencl, simulates ? &fpga->simulation.target : selection->target, queues,
                    options));
    if ((simulates || selection->card.kind == CARD_HW_EMU) && options->timeout_seconds <= 0)
        fpga->opencl.timeout_seconds = SIMULATION_TIMEOUT_SECONDS;
    /* XRT pins a shadow of every buffer in the host's memory. */
    if (simulates || is_card)
        device->memory_bytes = device->max_buffer_bytes = machine_memory() / 2;
    TRY(simulates ? simulation_start(fpga, platform)
        : is_card ? start_card(fpga, selection)
                  : start_emulation(fpga, selection));
    TRY(open_units(fpga, selection));
    if (!is_card && !(device->timeline = timeline_create(&fpga->design, queues)))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

static Status fpga_open(const char *selector, const DeviceOptions *options, Device **device)
{
    TRY(opencl_check_process());
    SCOPED(selection_free) FpgaSelection selection = {0};
    TRY(fpga_select(selector, options, &selection));
    /* With no board named, emulation has the usual card's queues, or enough for every core: the
     * same number for each unit that is modelled. */
    const uint64_t units = selection.platform.unit_count;
    const uint64_t cores = selection.has_platform ? 0 : (uint64_t)machine_cores();
    const uint64_t queues = round_up(max_u64(QUEUES_PER_UNIT * units, cores), units);
    FpgaDevice *fpga = calloc(1, sizeof *fpga + queues * sizeof(ComputeUnit));
    if (!fpga)
        return FAIL_NO_MEMORY();
    fpga->gemm = selection.platform.gemm;
    fpga->design = platform_design(&selection.platform);
    Device *base = &fpga->opencl.base;
    *base = (Device){.backend = &fpga_backend, .info = selection.info, .dry = options->dry};
    base->info.blocks = product_blocks(fpga->gemm.array_rows);
    base->tile_limits = ENGINE_TILE_LIMITS;
    base->queues_compute_apart = base->forms_sum_alike = true;
    const Status status = start(fpga, &selection, (int)queues, options);
    if (status == STATUS_OK) {
        *device = base;
    } else {
        fpga_close(base);
        error_add_context("%s", selection.info.id);
    }
    return status;
}

/* Gives the units the program with the GEMM, unless they have it. */
static Status fpga_load_gemm(FpgaDevice *fpga)
{
    if (fpga->whole || fpga->opencl.base.dry)
        return STATUS_OK;
    TRY(emulation_build(fpga, &fpga->gemm));
    for (int queue = 0; queue < fpga->opencl.base.queue_count; queue++)
        unit_release_kernel(&fpga->units[queue]);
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
