/* Finds the cards, and what a selector means. */
#include "backend/engine/products.h"
#include "backend/fpga/fpga.h"
#include "backend/fpga/simulator.h"
#include "backend/kinds.h"
#include "backend/opencl/drivers.h"
#include "core/file.h"
#include "core/process.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define XILINX_VENDOR 0x10ee
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

typedef LIST(Card) CardList;

/* The board that is simulated, or modelled, if none is named. */
#define USUAL_PLATFORM "u250"

/* Reads "[domain:]bus:slot[.function]", and drops the function: a card has several. */
static bool parse_address(const char *text, Card *card)
{
    unsigned long fields[3];
    int count = 0;
    do {
        const size_t length = strspn(text, HEX_DIGITS);
        if (length == 0 || length > 8 || count == 3)
            return false;
        fields[count++] = strtoul(text, NULL, 16);
        text += length;
    } while (*text == ':' && text++);
    if (text[0] == '.' && text[1] >= '0' && text[1] <= '7')
        text += 2;
    if (*text || count < 2 || fields[count - 2] > 0xff || fields[count - 1] > 0x1f)
        return false;
    snprintf(card->address, sizeof card->address, "%04x:%02x:%02x",
             count == 3 ? (unsigned)fields[0] : 0, (unsigned)fields[count - 2] & 0xff,
             (unsigned)fields[count - 1] & 0x1f);
    return true;
}

/* 0 if it cannot be read. */
static unsigned long read_vendor(const char *folder, const char *function)
{
    char path[PATH_MAX], line[32];
    snprintf(path, sizeof path, "%s/%s/vendor", folder, function);
    return file_read_start(path, line, sizeof line) ? strtoul(line, NULL, 16) : 0;
}

static size_t find_address(const CardList *cards, const char *address)
{
    size_t index = 0;
    while (index < cards->count && strcmp(cards->items[index].address, address) != 0)
        index++;
    return index;
}

static int compare_addresses(const void *a, const void *b)
{
    return strcmp(((const Card *)a)->address, ((const Card *)b)->address);
}

static Status find_on_bus(CardList *cards)
{
    const char *folder = environment_get("OFFLOAD_PCI_DEVICES");
    if (!folder || !*folder)
        folder = "/sys/bus/pci/devices";
    DIR *listing = opendir(folder);
    if (!listing)
        return STATUS_OK;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        Card card = {0};
        if (!parse_address(entry->d_name, &card) ||
            read_vendor(folder, entry->d_name) != XILINX_VENDOR ||
            find_address(cards, card.address) < cards->count)
            continue;
        snprintf(card.name, sizeof card.name, "Xilinx card at %s", card.address);
        ok = LIST_PUSH(*cards, card);
    }
    closedir(listing);
    return ok ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status add_driven(CardList *cards, const OpenclTarget *target, CardKind kind)
{
    static const char *const labels[] = {
        [CARD_REAL] = "", [CARD_HW_EMU] = " under hw_emu", [CARD_SIMULATED] = ", simulated"};
    Card card = {.target = target, .kind = kind};
    if (kind == CARD_REAL && target->is_software)
        card.kind = CARD_SIMULATED;
    const bool placed = parse_address(target->address, &card);
    snprintf(card.name, sizeof card.name, "%.100s%s%s%s",
             *target->name ? target->name : "Xilinx card", placed ? " at " : "", card.address,
             labels[card.kind]);
    const size_t index = placed ? find_address(cards, card.address) : cards->count;
    if (index < cards->count)
        cards->items[index] = card;
    else if (!LIST_PUSH(*cards, card))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

/* Adds the cards on the PCI bus and on XRT's OpenCL platform, in order of address. Under
 * XCL_EMULATION_MODE, XRT drives no real card, and so there are only those that it emulates.
 * OFFLOAD_PCI_DEVICES names a folder to read in place of /sys/bus/pci/devices. */
static Status cards_find(CardList *cards)
{
    const char *mode = xrt_emulation_mode();
    CardKind kind = CARD_REAL;
    if (mode)
        kind = strcmp(mode, "hw_emu") == 0 ? CARD_HW_EMU : CARD_SIMULATED;
    else
        TRY(find_on_bus(cards));
    const OpenclInventory *inventory = opencl_discover();
    for (size_t i = 0; i < inventory->card_count; i++)
        TRY(add_driven(cards, &inventory->cards[i], kind));
    if (kind == CARD_REAL && cards->count)
        qsort(cards->items, cards->count, sizeof(Card), compare_addresses);
    /* PoCL must not pass for the emulation that was asked for. */
    if (kind != CARD_REAL && !cards->count &&
        !LIST_PUSH(*cards, (Card){.name = "the card of XCL_EMULATION_MODE", .kind = kind}))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

/* Finds a card by its number or PCI address, in which the domain and function may be left out.
 * `index` is the count of cards if there is no such card. False if the selector is neither. */
static bool cards_select(const CardList *cards, const char *selector, size_t *index)
{
    Card wanted;
    if (*selector && strspn(selector, DIGITS) == strlen(selector))
        *index = min_u64(strtoull(selector, NULL, 10), cards->count);
    else if (parse_address(selector, &wanted))
        *index = find_address(cards, wanted.address);
    else
        return false;
    return true;
}

/* What is asked for, and the cards that there are. */
typedef struct {
    const DeviceOptions *options;
    const Platform *named; /* the board of --platform, or NULL */
    CardList cards;
} Request;

static Status want_design(const Card *card, const Platform *named, WantedDesign *wanted)
{
    *wanted = (WantedDesign){.shell = card->target->name,
                             .emulation = card->kind == CARD_HW_EMU,
                             .real_card = card->kind == CARD_REAL};
    if (named && !*wanted->shell)
        wanted->shell = named->shell;
    if (named && !shell_matches(wanted->shell, named->shell))
        return FAIL(STATUS_INVALID, "--platform describes another shell, %s; leave it out",
                    named->shell);
    /* A switch that is not set leaves both as they are. */
    EngineSwitches off = {0}, on = {.float64 = true};
    TRY(emulation_read_switches(&off));
    TRY(emulation_read_switches(&on));
    if (off.float64 == on.float64)
        wanted->float64 = on.float64 ? FLOAT64_YES : FLOAT64_NO;
    return STATUS_OK;
}

/* Everything short of loading the bitstream. */
static Status prepare_card(const Request *request, size_t index, FpgaSelection *selection)
{
    const Card *card = &request->cards.items[index];
    DeviceInfo *info = &selection->info;
    *info = (DeviceInfo){.kind = "fpga", .emulated = card->kind != CARD_REAL};
    snprintf(info->id, sizeof info->id, "fpga:%zu", index);
    snprintf(info->name, sizeof info->name, "%s", card->name);
    if (request->options->no_emulation && card->kind != CARD_REAL)
        return FAIL(STATUS_INVALID, "it is emulated, which --no-emulation rules out");
    if (!card->target)
        return FAIL(STATUS_FAILED, "%s", opencl_discover()->no_card_reason);
    WantedDesign wanted;
    TRY(want_design(card, request->named, &wanted));
    bitstream_free(&selection->bitstream);
    TRY(request->options->bitstream
            ? bitstream_load(request->options->bitstream, &wanted, &selection->bitstream)
            : bitstream_find(&wanted, &selection->bitstream));
    selection->card = *card;
    selection->target = card->target;
    selection->has_platform = true;
    selection->platform = selection->bitstream.manifest.platform;
    info->available = true;
    info->blocks = product_blocks(selection->platform.gemm.array_rows);
    return STATUS_OK;
}

static DeviceInfo examine_card(const Request *request, size_t index)
{
    SCOPED(selection_free) FpgaSelection selection = {0};
    DeviceInfo *info = &selection.info;
    if (prepare_card(request, index, &selection) != STATUS_OK)
        snprintf(info->reason, sizeof info->reason, "%.*s", (int)sizeof info->reason - 1,
                 error_last()->message);
    return *info;
}

static DeviceInfo describe_emulator(void)
{
    const OpenclInventory *inventory = opencl_discover();
    DeviceInfo info = {.id = "fpga:emu", .kind = "fpga", .name = "HLS engine", .emulated = true};
    info.blocks = product_blocks(DEFAULT_GEMM_SIZES.array_rows);
    info.available = inventory->emulator != NULL;
    if (info.available)
        snprintf(info.name, sizeof info.name, "HLS engine on PoCL (%s)", inventory->emulator->name);
    else
        snprintf(info.reason, sizeof info.reason, "%s", inventory->no_emulator_reason);
    return info;
}

static DeviceInfo describe_simulator(void)
{
    DeviceInfo info = {.id = SIMULATOR_DEVICE,
                       .kind = "fpga",
                       .name = "RTL engine in Verilator",
                       .emulated = true,
                       .simulated = true};
    info.blocks = product_blocks(DEFAULT_GEMM_SIZES.array_rows);
    info.available = opencl_check_process() == STATUS_OK && simulator_check() == STATUS_OK;
    if (!info.available)
        snprintf(info.reason, sizeof info.reason, "%.*s", (int)sizeof info.reason - 1,
                 error_last()->message);
    return info;
}

Status fpga_list(DeviceList *devices)
{
    static const DeviceInfo absent = {
        .id = "fpga:0",
        .kind = "fpga",
        .name = "FPGA card",
        .reason = "there is no Xilinx card on the PCI bus",
    };
    Request request = {.options = &(DeviceOptions){0}};
    bool ok = cards_find(&request.cards) == STATUS_OK &&
              (request.cards.count || LIST_PUSH(*devices, absent));
    for (size_t i = 0; ok && i < request.cards.count; i++)
        ok = LIST_PUSH(*devices, examine_card(&request, i));
    free(request.cards.items);
    ok = ok && LIST_PUSH(*devices, describe_emulator());
    return ok && LIST_PUSH(*devices, describe_simulator()) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status select_card(const Request *request, size_t index, FpgaSelection *selection)
{
    const Status status = prepare_card(request, index, selection);
    if (status != STATUS_OK)
        error_add_context("%s, %s", selection->info.id, selection->info.name);
    if (status != STATUS_FAILED)
        return status;
    return FAIL(status, "%s\n--device fpga:emu emulates the engine on the CPU",
                error_last()->message);
}

/* Where none serves, the error is about one that XRT drives: other Xilinx parts sit on buses too.
 */
static Status select_any_card(const Request *request, FpgaSelection *selection)
{
    size_t blamed = 0;
    for (size_t i = 0; i < request->cards.count; i++) {
        if (prepare_card(request, i, selection) == STATUS_OK)
            return STATUS_OK;
        if (request->cards.items[i].target && !request->cards.items[blamed].target)
            blamed = i;
    }
    return select_card(request, blamed, selection);
}

/* The simulator or the emulator, as the board of --bitstream or --platform, or the usual one. */
static Status select_stand_in(const Request *request, bool simulates, FpgaSelection *selection)
{
    const char *bitstream = request->options->bitstream;
    const Platform *named = request->named;
    selection->has_platform = named || bitstream || simulates;
    if (bitstream) {
        TRY(bitstream_load(bitstream, NULL, &selection->bitstream));
        selection->platform = selection->bitstream.manifest.platform;
        if (named && strcmp(named->shell, selection->platform.shell) != 0)
            return FAIL(STATUS_INVALID,
                        "bitstream %s was built for %s, and --platform describes %s; leave out one "
                        "of them",
                        bitstream, selection->platform.shell, named->shell);
    } else if (named) {
        selection->platform = *named;
    } else {
        TRY(platform_load(USUAL_PLATFORM, &selection->platform));
    }
    selection->info = simulates ? describe_simulator() : describe_emulator();
    if (!simulates && !(selection->target = opencl_discover()->emulator))
        return FAIL(STATUS_INVALID, "cannot emulate an FPGA: %s", selection->info.reason);
    return STATUS_OK;
}

static Status select_among(const Request *request, const char *selector, FpgaSelection *selection)
{
    if (!selector && request->cards.count)
        return select_any_card(request, selection);
    if (!selector && request->options->no_emulation)
        return FAIL(STATUS_INVALID, "there is no FPGA card, and --no-emulation rules out emulating "
                                    "one; leave it out, or use --device cpu");
    if (!selector)
        return select_stand_in(request, false, selection);
    size_t index;
    if (!cards_select(&request->cards, selector, &index))
        return FAIL(STATUS_INVALID,
                    "there is no device fpga:%.40s; use fpga, fpga:emu, fpga:sim, a card's number "
                    "such as fpga:0, or its PCI address such as fpga:0000:3b:00.1",
                    selector);
    if (index >= request->cards.count)
        return FAIL(STATUS_INVALID,
                    "there is no FPGA card fpga:%.40s; `offload devices` lists what is here, and "
                    "--device fpga:emu emulates the engine on the CPU",
                    selector);
    return select_card(request, index, selection);
}

Status fpga_select(const char *selector, const DeviceOptions *options, FpgaSelection *selection)
{
    Platform described;
    Request request = {options, .named = options->platform ? &described : NULL};
    if (options->platform)
        TRY(platform_load(options->platform, &described));
    const bool simulates = selector && strcmp(selector, "sim") == 0;
    if (simulates || (selector && strcmp(selector, "emu") == 0)) {
        if (options->no_emulation)
            return FAIL(STATUS_INVALID,
                        "fpga:%s is %s, which --no-emulation rules out; leave out one of them",
                        selector, simulates ? "a simulation" : "emulation");
        return select_stand_in(&request, simulates, selection);
    }
    Status status = cards_find(&request.cards);
    if (status == STATUS_OK)
        status = select_among(&request, selector, selection);
    free(request.cards.items);
    return status;
}
