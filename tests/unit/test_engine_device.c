/* The fpga back end: what it opens, its switches, and an engine that does not answer. */
#include "backend/fpga/fpga.h"
#include "backend/fpga/unit.h"
#include "backend/opencl/device.h"
#include "core/file.h"
#include "program/builder.h"
#include "suite.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

static char bus[] = "/tmp/offload-bus-XXXXXX";

static bool error_says(const char *text)
{
    return strstr(error_last()->message, text) != NULL;
}

static void plug_in(const char *function, const char *vendor)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", bus, function);
    CU_ASSERT_EQUAL(file_make_folders(path, 0700), STATUS_OK);
    snprintf(path, sizeof path, "%s/%s/vendor", bus, function);
    CU_ASSERT_EQUAL(file_replace(path, vendor, strlen(vendor), false), STATUS_OK);
}

static Status try_to_open(const char *selector, bool no_emulation)
{
    Device *device;
    TRY(fpga_backend.open(selector, &(DeviceOptions){.no_emulation = no_emulation}, &device));
    CU_ASSERT_STRING_EQUAL(device->info.id, "fpga:emu");
    CU_ASSERT(device->info.emulated && strstr(device->notice, "emulating"));
    CU_ASSERT(device->queue_count >= 2);
    fpga_backend.close(device);
    return STATUS_OK;
}

static void without_a_card_only_emulation_opens(void)
{
    plug_in("0000:00:02.0", "0x8086\n");
    CU_ASSERT_EQUAL(try_to_open(NULL, false), STATUS_OK);
    CU_ASSERT_EQUAL(try_to_open("emu", false), STATUS_OK);
    CU_ASSERT(try_to_open(NULL, true) == STATUS_INVALID && error_says("--no-emulation"));
    CU_ASSERT(try_to_open("emu", true) == STATUS_INVALID && error_says("--no-emulation"));
    CU_ASSERT(try_to_open("0", false) == STATUS_INVALID && error_says("no FPGA card"));
    CU_ASSERT(try_to_open("0000:00:02.0", false) == STATUS_INVALID && error_says("no FPGA card"));
    static const char *const nonsense[] = {"", "u250", "-1", "3b:", "1:2:3:4", "3b:00.9"};
    for (size_t i = 0; i < COUNT_OF(nonsense); i++)
        CU_ASSERT_EQUAL(try_to_open(nonsense[i], false), STATUS_INVALID);
}

static void a_card_is_never_replaced_by_emulation(void)
{
    plug_in("0000:d8:00.0", "0x10ee\n");
    plug_in("0000:3b:00.0", "0x10ee\n");
    plug_in("0000:3b:00.1", "0x10ee\n");
    CU_ASSERT_EQUAL(try_to_open(NULL, false), STATUS_FAILED);
    CU_ASSERT(error_says("XRT") && error_says("0000:3b:00") && error_says("fpga:emu"));
    static const char *const second[] = {"1", "0000:d8:00.1", "D8:00.0", "d8:00"};
    for (size_t i = 0; i < COUNT_OF(second); i++) {
        CU_ASSERT_EQUAL(try_to_open(second[i], false), STATUS_FAILED);
        CU_ASSERT(error_says("XRT") && error_says("0000:d8:00"));
    }
    CU_ASSERT(try_to_open("2", false) == STATUS_INVALID && error_says("no FPGA card"));
    CU_ASSERT_EQUAL(try_to_open("emu", false), STATUS_OK);

    DeviceList list = {0};
    CU_ASSERT_FATAL(fpga_backend.list(&list) == STATUS_OK && list.count == 4);
    CU_ASSERT(!list.items[1].available && strstr(list.items[1].reason, "XRT"));
    CU_ASSERT(list.items[2].available && list.items[2].emulated && !list.items[2].simulated);
    CU_ASSERT(list.items[3].simulated);
    free(list.items);
}

static Device *open_with(const char *variable, const char *value)
{
    Device *device = NULL;
    setenv(variable, value, 1);
    CU_ASSERT_EQUAL_FATAL(fpga_backend.open("emu", &(DeviceOptions){0}, &device), STATUS_OK);
    unsetenv(variable);
    return device;
}

/* Multiplies operand 0, in place, by parameter 0. */
static Status prepare_scaling(Device *device, Type type, Module **module)
{
    Builder builder = {0};
    OperandType operand = {
        .type = type, .part_size = (uint8_t)type_size(type), .parts = 1, .row_index = NO_OPERAND};
    const Value x = ir_load(&builder, ir_operand(&builder, operand), 0);
    operand.role = ROLE_OUTPUT;
    ir_store(&builder, ir_operand(&builder, operand),
             ir_multiply(&builder, x, ir_parameter(&builder, type, 0)), NO_VALUE);
    Program program;
    TRY(builder_finish(&builder, &program));
    const Status status = fpga_backend.prepare(device, &program, 1, module);
    program_free(&program);
    return status;
}

static Launch one_element(const Module *module, const uint64_t *factor)
{
    static const Operand at_zero[2] = {{0}};
    return (Launch){module, NULL, 0, 1, 1, 1, 1, 1, 1, FOLLOWS_NOTHING, at_zero, factor};
}

static Status scale(Device *device, Type type, uint64_t *bits, uint64_t factor)
{
    Module *module;
    Buffer *buffer;
    TRY(prepare_scaling(device, type, &module));
    TRY(fpga_backend.allocate(device, 0, BUFFER_DEVICE, 128, &buffer));
    const Launch launch = one_element(module, &factor);
    TRY(fpga_backend.write(device, 0, buffer, 0, bits, type_size(type)));
    TRY(fpga_backend.launch(device, 0, buffer, &launch, 1));
    TRY(fpga_backend.read(device, 0, buffer, 0, bits, type_size(type)));
    TRY(fpga_backend.wait(device, 0, &(DeviceTimes){0}));
    fpga_backend.free(device, buffer);
    fpga_backend.release(device, module);
    return STATUS_OK;
}

static void subnormals_are_flushed_only_on_request(void)
{
    /* A subnormal argument, a negative subnormal result, and the smallest normal result. */
    static const struct {
        Type type;
        uint64_t value, factor, kept, flushed;
    } products[] = {
        {TYPE_F32, 0x00400000, 0x40000000, 0x00800000, 0},
        {TYPE_F32, 0x80800000, 0x3f000000, 0x80400000, 0x80000000},
        {TYPE_F32, 0x01000000, 0x3f000000, 0x00800000, 0x00800000},
        {TYPE_F64, 0x0008ULL << 48, 0x4000ULL << 48, 0x0010ULL << 48, 0},
        {TYPE_F64, 0x8010ULL << 48, 0x3fe0ULL << 48, 0x8008ULL << 48, 0x8000ULL << 48},
        {TYPE_F64, 0x0020ULL << 48, 0x3fe0ULL << 48, 0x0010ULL << 48, 0x0010ULL << 48},
    };
    for (int flush = 0; flush < 2; flush++) {
        Device *device = open_with("OFFLOAD_FPGA_FLUSH", flush ? "1" : "0");
        for (size_t i = 0; i < COUNT_OF(products); i++) {
            uint64_t bits = products[i].value;
            CU_ASSERT_EQUAL(scale(device, products[i].type, &bits, products[i].factor), STATUS_OK);
            CU_ASSERT_EQUAL(bits, flush ? products[i].flushed : products[i].kept);
        }
        fpga_backend.close(device);
    }
}

static void float64_can_be_left_out(void)
{
    Device *device = open_with("OFFLOAD_FPGA_FLOAT64", "0");
    uint64_t bits = 0x100000001;
    CU_ASSERT_FALSE(device->has_float64);
    CU_ASSERT(scale(device, TYPE_F64, &bits, 3) == STATUS_INVALID && error_says("float32()"));
    CU_ASSERT(scale(device, TYPE_I64, &bits, 3) == STATUS_OK && bits == 0x300000003);
    fpga_backend.close(device);

    setenv("OFFLOAD_FPGA_FLOAT64", "off", 1);
    CU_ASSERT(try_to_open("emu", false) == STATUS_INVALID && error_says("OFFLOAD_FPGA_FLOAT64"));
    unsetenv("OFFLOAD_FPGA_FLOAT64");
}

/* This kernel ends well for OpenCL every time, but writes no completion word on its second call. */
static void every_call_must_leave_its_completion_word(void)
{
    enum { DESIGN = 99, RESULT = 77 };
    Text source = {0};
    text_printf(&source,
                "kernel void offload_engine(global uint *a, global uint *in, "
                "                           global uint *out) {"
                "    out[%d] = %d;"
                "    if (in[%d] == 2) return;"
                "    out[%d] = %d; out[%d] = in[%d]; out[%d] = %d; }",
                COPIES_OUT_AT * ENGINE_LANES, RESULT, HEADER_SEQUENCE, COMPLETION_VERSION,
                ENGINE_INTERFACE_VERSION, COMPLETION_SEQUENCE, HEADER_SEQUENCE, COMPLETION_DESIGN,
                DESIGN);
    Device *device = open_with("OFFLOAD_FPGA_FLUSH", "0");
    FpgaDevice *fpga = (FpgaDevice *)device;
    fpga->hash = DESIGN;
    unit_release_kernel(&fpga->units[1]);
    Module *module = NULL;
    Buffer *arena = NULL;
    CU_ASSERT_FATAL(opencl_build((OpenclDevice *)device, &source, "", &fpga->whole) == STATUS_OK &&
                    fpga_allocate(device, 1, BUFFER_DEVICE, 64, &arena) == STATUS_OK &&
                    prepare_scaling(device, TYPE_F32, &module) == STATUS_OK);
    const uint64_t factor = 0;
    const Launch launch = one_element(module, &factor);
    uint32_t results[4] = {0};
    for (int call = 0; call < 3; call++)
        CU_ASSERT_EQUAL(
            fpga_launch_and_read(device, 1, arena, &launch, 1, (Download){0, &results[call], 4}),
            STATUS_OK);
    CU_ASSERT_EQUAL(fpga_wait(device, 1, NULL), STATUS_FAILED);
    CU_ASSERT(error_says("compute unit 1") && error_says("launch 2 left no completion word"));
    CU_ASSERT_EQUAL(
        fpga_launch_and_read(device, 1, arena, &launch, 1, (Download){0, &results[3], 4}),
        STATUS_OK);
    CU_ASSERT_EQUAL(fpga_wait(device, 1, NULL), STATUS_OK);
    CU_ASSERT(!results[0] && !results[1] && !results[2] && results[3] == RESULT);

    fpga_backend.release(device, module);
    fpga_free(device, arena);
    fpga_backend.close(device);
    text_free(&source);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(bus))
        return EXIT_FAILURE;
    setenv("OFFLOAD_PCI_DEVICES", bus, 1);
    unsetenv("OFFLOAD_FPGA_FLOAT64");
    const int result = RUN_TESTS(
        TEST(without_a_card_only_emulation_opens), TEST(a_card_is_never_replaced_by_emulation),
        TEST(subnormals_are_flushed_only_on_request), TEST(float64_can_be_left_out),
        TEST(every_call_must_leave_its_completion_word));
    nftw(bus, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return result;
}
