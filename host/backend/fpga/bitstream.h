/* Finding an .xclbin, and checking it before XRT sees it. */
#ifndef OFFLOAD_BACKEND_FPGA_BITSTREAM_H
#define OFFLOAD_BACKEND_FPGA_BITSTREAM_H

#include "backend/fpga/platform.h"

/* Reads the container that v++ writes, as XRT's xclbin.h lays it out. XRT itself answers a damaged
 * one with an out-of-memory error. */

typedef struct {
    const unsigned char *data;
    uint64_t bytes; /* 0 for a section that is absent */
} XclbinSection;

/* An array of records of one size. */
typedef struct {
    const unsigned char *first;
    uint32_t count;
} XclbinTable;

/* Points into the file's content. */
typedef struct {
    XclbinSection whole;
    char shell[65];     /* the Vitis platform that it was linked for; may be empty */
    char uuid[33];      /* in hexadecimal; new at every link */
    bool emulation;     /* for hw_emu, not for a card */
    bool configures;    /* holds a configuration for an FPGA */
    uint32_t clock_mhz; /* at which XRT runs the kernels; 0 if it names none */
    XclbinTable units, banks, connections;
} Xclbin;

/* Checks that every section and table lies within the file. The error does not name the file. */
Status xclbin_parse(const void *data, uint64_t bytes, Xclbin *xclbin);

/* The first section of this kind, by XRT's numbers. */
XclbinSection xclbin_section(const Xclbin *xclbin, uint32_t kind);

/* `name` is "kernel:instance". False if there is no such compute unit. */
bool xclbin_find_unit(const Xclbin *xclbin, const char *name, uint32_t *unit);
/* One more than the last argument of the unit that leads to a bank. */
uint32_t xclbin_port_count(const Xclbin *xclbin, uint32_t unit);
bool xclbin_connects(const Xclbin *xclbin, uint32_t unit, uint32_t port, uint32_t bank);
uint64_t xclbin_bank_bytes(const Xclbin *xclbin, uint32_t bank);

/* What the host must know of an .xclbin and cannot read from it. It lies beside NAME.xclbin as
 * NAME.manifest: a few lines in a fixed order, then the board's description as it was built. */

#define MANIFEST_FORMAT 3
#define XCLBIN_SUFFIX ".xclbin"

typedef struct {
    long interface;    /* as read; the host's is always the one written */
    uint64_t design;   /* in its completion words */
    char uuid[33];     /* of the .xclbin */
    bool emulation;    /* for hw_emu */
    Platform platform; /* whose `float64` and array are those of this build */
} Manifest;

/* Both take the path of the .xclbin. Reading refuses a later interface version than the host's. Of
 * an earlier one it gives only that number, `emulation` and the description. */
Status manifest_read(const char *xclbin_path, Manifest *manifest);
/* `description` is the text that `manifest->platform` was read from. */
Status manifest_write(const char *xclbin_path, const Manifest *manifest, const char *description);

/* Empty when zeroed. */
typedef struct {
    Text path, content;
    Xclbin xclbin;
    Manifest manifest;
} Bitstream;

typedef struct {
    const char *shell; /* as the card names it; empty for any */
    bool emulation;    /* for hw_emu */
    bool real_card;    /* which needs more than metadata */
    enum { FLOAT64_IF_BUILT, FLOAT64_NO, FLOAT64_YES } float64;
} WantedDesign;

/* Reads the file and checks it against `bitstream->manifest`, but for the UUID. */
Status bitstream_read_content(const char *path, Bitstream *bitstream);
/* Reads the file and its manifest, and checks them. The file's clock overrules the description's.
 * `wanted` may be NULL. Free it either way. */
Status bitstream_load(const char *path, const WantedDesign *wanted, Bitstream *bitstream);
/* Loads the first that is as wanted from the folders of OFFLOAD_BITSTREAM_PATH or, without that,
 * from the installed folder, which in a build leads to where the bitstream targets write. The error
 * says why the nearest miss does not serve. */
Status bitstream_find(const WantedDesign *wanted, Bitstream *bitstream);
void bitstream_free(Bitstream *bitstream);

#endif
