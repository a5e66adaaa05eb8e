/* The fpga back end: the engine of device/hls, driven through OpenCL with a queue for each compute
 * unit. Its selectors are NULL, "emu", "sim", a card's number or its PCI address. */
#ifndef OFFLOAD_BACKEND_FPGA_FPGA_H
#define OFFLOAD_BACKEND_FPGA_FPGA_H

#include "backend/fpga/bitstream.h"
#include "backend/opencl/discover.h"

extern const Backend fpga_backend;

/* Which devices it has, and which one a selector means. */

typedef enum {
    CARD_REAL,
    CARD_HW_EMU,    /* Vitis simulates its logic */
    CARD_SIMULATED, /* sim/board, or a shim of XRT's */
} CardKind;

typedef struct {
    char address[24]; /* domain, bus and slot: "0000:3b:00"; empty where unknown */
    char name[160];
    CardKind kind;
    const OpenclTarget *target; /* NULL unless XRT drives it */
} Card;

/* Backend.list. */
Status fpga_list(DeviceList *devices);

typedef struct {
    const OpenclTarget *target; /* NULL for fpga:sim, whose card is made as it is opened */
    DeviceInfo info;
    Card card;           /* whose target is NULL for emulation on PoCL, and for fpga:sim */
    Bitstream bitstream; /* to load on the card */
    /* Always, on a card and on fpga:sim. Emulation without it keeps to no board's limits, and has
     * only the usual one's array and model. */
    bool has_platform;
    Platform platform;
} FpgaSelection;

static inline void selection_free(FpgaSelection *selection)
{
    bitstream_free(&selection->bitstream);
}

/* Fills a zeroed selection, which the caller frees either way. No card is
 * ever replaced by emulation unless the selector is "emu", and only "sim" gives the simulator. */
Status fpga_select(const char *selector, const DeviceOptions *options, FpgaSelection *selection);

#endif
