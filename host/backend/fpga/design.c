#include "backend/fpga/platform.h"

#include "core/process.h"

#include <inttypes.h>
#include <xxhash.h>

static const char *const port_names[PORT_COUNT] = {"arena", "commands", "scratch"};

uint64_t design_append_source(Text *source, EngineSwitches switches, const GemmSizes *gemm,
                              const char *kernel)
{
    SCOPED_TEXT hashed = {0};
    text_printf(&hashed, "#define ENGINE_FLOAT64 %d\n#define ENGINE_FLUSH %d\n", switches.float64,
                switches.flush);
    if (gemm)
        text_printf(&hashed, "#define GEMM_ARRAY_ROWS %u\n", gemm->array_rows);
    if (kernel)
        text_append(&hashed, kernel);
    else
        device_source_append(&hashed, "hls/engine.c");
    const uint64_t design = XXH3_64bits(text_string(&hashed), hashed.length);
    text_printf(source, "#define ENGINE_DESIGN 0x%016" PRIx64 "UL\n", design);
    text_append(source, text_string(&hashed));
    source->failed |= hashed.failed;
    return design;
}

void design_append_link_configuration(Text *text, const Platform *platform)
{
    /* v++ numbers the instances from 1, as INSTANCE_NAME does. */
    text_printf(text, "[connectivity]\nnk=" KERNEL_NAME ":%u\n", platform->unit_count);
    for (uint32_t unit = 0; unit < platform->unit_count; unit++) {
        const UnitPlace *place = &platform->units[unit];
        text_printf(text, "slr=" INSTANCE_NAME ":SLR%u\n", unit + 1, place->region);
        for (int port = 0; port < PORT_COUNT; port++) {
            text_printf(text, "sp=" INSTANCE_NAME ".%s:%s[%u", unit + 1, port_names[port],
                        platform->memory_kind, place->first_bank);
            if (place->banks > 1)
                text_printf(text, ":%u", place->first_bank + place->banks - 1);
            text_append(text, "]\n");
        }
    }
}

/* A variable that is not set leaves the value alone. */
static Status read_switch(const char *name, bool *value)
{
    const char *text = environment_get(name);
    if (!text || !*text)
        return STATUS_OK;
    if (strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return FAIL(STATUS_INVALID, "%s is \"%.40s\"; set it to 0 or 1, or unset it", name, text);
    *value = *text == '1';
    return STATUS_OK;
}

Status emulation_read_switches(EngineSwitches *switches)
{
    TRY(read_switch("OFFLOAD_FPGA_FLOAT64", &switches->float64));
    return read_switch("OFFLOAD_FPGA_FLUSH", &switches->flush);
}
