#include "backend/fpga/select.h"
#include "backend/opencl/drivers.h"
#include "core/file.h"
#include "core/process.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XILINX_VENDOR 0x10ee
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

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

Status cards_find(CardList *cards)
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

bool cards_select(const CardList *cards, const char *selector, size_t *index)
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
