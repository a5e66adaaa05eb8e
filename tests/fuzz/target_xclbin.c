/* An .xclbin alone or with its manifest, or a board's description. */
#include "fuzz.h"

#include "backend/fpga/bitstream.h"
#include "backend/fpga/platform.h"

#include <stdlib.h>

static void use_platform(Platform *platform)
{
    for (uint32_t unit = 0; unit < platform->unit_count; unit++)
        REQUIRE(platform_unit_bytes(platform, unit) <=
                (uint64_t)platform->banks * platform->bank_mib * MIB);
    REQUIRE(platform_buffer_bytes(platform) > 0 &&
            platform_fullest(platform, resources_of_unit(platform->gemm.array_rows)).share > 0);
    Text configuration = {0};
    design_append_link_configuration(&configuration, platform);
    text_free(&configuration);
}

/* In place, where a sanitizer knows its end. */
static Status read_container(Bytes input)
{
    Xclbin xclbin;
    TRY(xclbin_parse(input.data, input.size, &xclbin));
    uint32_t unit;
    if (xclbin_find_unit(&xclbin, KERNEL_NAME ":" KERNEL_NAME "_1", &unit))
        xclbin_port_count(&xclbin, unit);
    for (uint32_t bank = 0; bank < xclbin.banks.count; bank++) {
        xclbin_connects(&xclbin, unit, PORT_ARENA, bank);
        xclbin_bank_bytes(&xclbin, bank);
    }
    return STATUS_OK;
}

/* The manifest comes first, and ends at a NUL. */
static Status read_bitstream(Bytes input)
{
    static const WantedDesign wanted = {.shell = "xilinx_u50_gen3x16_xdma_base_5"};
    scratch_write("x.manifest", take_until(&input, '\0'));
    Bitstream bitstream = {0};
    const Status status = bitstream_load(scratch_write("x.xclbin", input), &wanted, &bitstream);
    if (status == STATUS_OK)
        use_platform(&bitstream.manifest.platform);
    bitstream_free(&bitstream);
    return status;
}

static Status read_platform(Bytes input)
{
    char *text = bytes_to_string(input);
    Platform platform;
    const Status status = platform_parse(text, "board.cfg", &platform);
    free(text);
    if (status == STATUS_OK)
        use_platform(&platform);
    return status;
}

Status fuzz_xclbin(Bytes input)
{
    static FuzzTarget *const readers[] = {read_container, read_bitstream, read_platform};
    FuzzTarget *reader = TAKE_ONE_OF(&input, readers);
    return reader(input);
}
