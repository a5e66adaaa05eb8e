/* What a back end does: hold memory, copy, and prepare and run programs and matrix products.
 *
 * A device has a few queues. Work on one queue runs in order; different queues may overlap, and
 * never share a buffer. A device is used by one thread at a time. */
#ifndef OFFLOAD_BACKEND_BACKEND_H
#define OFFLOAD_BACKEND_BACKEND_H

#include "backend/gemm.h"
#include "common/merge_task.h"
#include "core/philox.h"
#include "core/pool.h"
#include "core/shape.h"
#include "model/timeline.h"
#include "program/program.h"

typedef struct Backend Backend;

typedef struct {
    char id[48];      /* what --device takes: "cpu", "gpu:0", "fpga:emu" */
    const char *kind; /* "cpu", "gpu" or "fpga" */
    char name[160];
    bool emulated, available; /* a simulated device is emulated too: it is no hardware */
    bool simulated;           /* cycle by cycle, which is so slow that it is used only by name */
    char reason[512];         /* why it is not available, and what to do */
    Blocks blocks;
} DeviceInfo;

typedef struct {
    DeviceInfo *items; /* as in a LIST */
    size_t count, capacity;
    bool partial; /* a driver ran out of resources, so a later search may find more */
} DeviceList;

typedef struct {
    Pool *pool; /* the host's threads; outlives the device */
    bool no_emulation;
    double timeout_seconds; /* the longest wait for a queue; 0 for the back end's default */
    const char *platform;   /* an FPGA board: its name, or the path of its description; or NULL */
    const char *bitstream;  /* the path of an .xclbin, or NULL to look for one */
    bool dry;               /* see stand_in.h; the cpu ignores it */
} DeviceOptions;

typedef enum {
    BUFFER_DEVICE,  /* what kernels address */
    BUFFER_STAGING, /* page-aligned, pinned host memory, which copies fastest */
} BufferKind;

/* The first member of each back end's own buffer. */
typedef struct {
    uint64_t bytes;
    void *host; /* of a staging buffer */
} Buffer;

/* The first member of each back end's own state. */
typedef struct Device {
    const Backend *backend;
    DeviceInfo info;
    /* What the user should be told, such as that this is emulation; or empty. Opening sets it, and
     * `prepare` may. Whoever shows it clears it. */
    char notice[768];
    char driver[768]; /* its versions, and what it has loaded, for reports; or empty */
    bool has_float64;
    bool gathers; /* its programs may have operands of ROLE_TABLE */
    /* Operands are host addresses, and there are no buffers to allocate, write or read. */
    bool borrows_host_memory;
    bool memory_is_hosts; /* it has buffers, but in host memory, as an emulated device has too */
    int queue_count;
    bool queues_compute_apart; /* each has arithmetic of its own, as an FPGA's compute units do */
    uint32_t parallel_units;   /* that share one launch, as a GPU's compute units do; or 0 */
    /* A kernel costs it more than small work does. So it runs independent launches as one kernel,
     * and is best given long lists. A program without reductions may have any `tile_rows`. */
    bool batches_launches;
    /* Its products sum in one order whatever their form, and a form for many rows runs one row as
     * quickly as any. */
    bool forms_sum_alike;
    TileLimits tile_limits;
    uint64_t memory_bytes;     /* that all buffers together may take */
    uint64_t max_buffer_bytes; /* that one may take */
    /* Of the board that it emulates, or NULL. It is told of all work; whoever wants a modelled time
     * starts and stops it. */
    Timeline *timeline;
    /* Where its time goes by a compute unit's cycles, as on a card or in a simulator: those of a
     * second, and how many units go at that rate together. Otherwise 0. */
    double cycle_rate;
    uint32_t units_at_once;
    /* Whoever waits may set this. A device that can give up its work calls it now and then, and if
     * it fails, gives up that of every queue. */
    Poll waiting;
    bool dry;
    /* A buffer that the launches of every queue may address, or NULL. It is the caller's, who may
     * set it only if the device `merges`, and keeps the queues' uses of it in order. */
    Buffer *shared;
    bool merges; /* it has the host's arithmetic, so it can join partial results to the same bits */
    /* Both are borrowed, and may be NULL: what has been measured of blocks, and where to note every
     * form that is prepared. */
    const BlockChoices *block_choices;
    GemmForms *forms_seen;
    struct Device *next_watched; /* see stand_in.h */
} Device;

/* Programs, or one form of product, made ready to run. The first member of each back end's own. */
typedef struct {
    bool is_product;
} Module;

/* In a device's buffer, every address and stride of an input, output or reduction is a multiple of
 * DEVICE_ALIGNMENT, and each row, or run of partial results, is followed by padding up to a
 * multiple of DEVICE_LANES elements and of DEVICE_ALIGNMENT bytes. A kernel may read and overwrite
 * padding, but what it holds never reaches a result. Broadcast operands are aligned to their
 * element's size, within memory that is padded in the same way; random ones too. In borrowed host
 * memory there is no padding, and parts are aligned to their size. */
#define DEVICE_ALIGNMENT 64
#define DEVICE_LANES 16

/* Set in the address of a program's input or output, it says that this lies in the device's shared
 * buffer, at the rest of the address. */
#define SHARED_ADDRESS ((uint64_t)1 << 62)

/* Where an operand lies. Row r of the tile that is i tiles down and j across starts at the byte
 *     address + i * down_stride + j * across_stride + r * row_stride.
 * A reduction's values start at row 0. Any stride of an input may be 0. */
typedef struct {
    uint64_t address; /* in the buffer, in host memory, or in the Philox stream */
    uint64_t row_stride, down_stride, across_stride;
    PhiloxStream stream; /* of a ROLE_RANDOM operand */
} Operand;

static inline char *operand_host_memory(uint64_t address)
{
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* What a launch reads of what the list has written so far. Launches that do not follow one
 * another may run in any order, so they write to different memory. */
typedef enum {
    FOLLOWS_NOTHING,
    /* The launches since the last FOLLOWS_NOTHING have this one's rectangle and tiles, and a
     * tile reads only what the same tile wrote in them. Where they start with a product, the
     * rectangle is its C, and this is a program whose operands are all arrays with evenly
     * spaced rows, or broadcast, and which may be run in tiles of any size. A product itself
     * never follows tile by tile. */
    FOLLOWS_TILE,
    FOLLOWS_ALL,
} Follows;

/* One program over a rectangle cut into tiles; those at the bottom and right edges may be smaller.
 * A tile's results depend only on its own size and values: not on the rest of the launch, nor on
 * timing. Sums are arranged so that no value passes through more than about 512 additions.
 *
 * Or a matrix product, of which only `module`, `gemm` and `follows` are set. */
typedef struct {
    const Module *module;
    const Gemm *gemm;       /* NULL for a program */
    uint32_t program;       /* its place in the list that was prepared */
    uint64_t rows, columns; /* not 0 */
    /* Within the device's limits; a multiple of 64 if there is more than one tile that way, but see
     * `batches_launches`. */
    uint32_t tile_rows, tile_columns;
    /* Only this many of each tile's first rows and columns are visited; neither is 0. A program
     * with an output visits them all. */
    uint32_t row_limit, column_limit;
    Follows follows;
    const Operand *operands;
    /* If this is NULL and the program has some, they lie in the device's shared buffer, at
     * `parameter_address`. */
    const uint64_t *parameters;
    uint64_t parameter_address;
} Launch;

/* A copy from a buffer to the host; of nothing when zeroed. */
typedef struct {
    uint64_t offset;
    void *to;
    uint64_t bytes;
} Download;

/* The axes that make up an array's rows, or its columns, with neighbours joined where their strides
 * allow and those of length 1 left out. Strides are in bytes; the last axis runs fastest. */
typedef struct {
    int rank;
    uint64_t dims[MAX_RANK];
    int64_t strides[MAX_RANK];
} Extent;

/* A copy within a buffer, which keeps every bit. Element (r, c) of the source lies at `from`, plus
 * the offset of index r in `down` and that of c in `across`. Strides may be negative or 0, and
 * elements are aligned to the size of their parts. The rectangle's elements go to
 *     to + (r - row) * pitch + (c - column) * element_size,
 * which overlaps none of the source. Those rows are aligned and padded as an operand's are, and the
 * padding may be overwritten. With one column, `pitch` may be `element_size` instead: the values
 * are then packed, and padded as one row.
 *
 * A copy that `scatters` goes the other way, from rows that are not packed to distinct elements of
 * an array that starts at `origin`. The array is aligned and padded too, and its other elements
 * keep their values. */
typedef struct {
    uint64_t from;
    Extent down, across;
    uint64_t row, column, rows, columns; /* the last two are not 0 */
    uint64_t to, pitch;
    uint32_t element_size; /* 1, 2, 4, 8 or 16 */
    bool scatters;
    uint64_t origin;
} DeviceCopy;

/* From the device's own clock, since the last wait on that queue. */
typedef struct {
    double kernel_seconds, transfer_seconds;
    uint64_t launches; /* of kernels, of which a Launch may take several, or share one */
} DeviceTimes;

struct Backend {
    /* Adds the devices that it drives, and an unavailable one to say why there are none. */
    Status (*list)(DeviceList *devices);
    /* `selector` is what follows the colon in the device's name, or NULL. */
    Status (*open)(const char *selector, const DeviceOptions *options, Device **device);
    /* After every buffer is freed and every module released. */
    void (*close)(Device *device);

    Status (*allocate)(Device *device, int queue, BufferKind kind, uint64_t bytes, Buffer **buffer);
    void (*free)(Device *device, Buffer *buffer);
    /* Queue a copy. The host memory is the device's until `wait` returns, and what a read fills is
     * given to no later copy before then. A write may not start until the queue's next work. */
    Status (*write)(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                    uint64_t bytes);
    Status (*read)(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                   uint64_t bytes);

    /* Queues a copy that `can_copy` accepts. It follows all that is on the queue, and is free again
     * on return. Without `copy` the device takes none, and without `can_copy`, all. */
    Status (*copy)(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy);
    bool (*can_copy)(const DeviceCopy *copy);
    /* Queues a copy of a buffer's first bytes to another. NULL if that would cross the bus. */
    Status (*copy_buffer)(Device *device, int queue, Buffer *to, Buffer *from, uint64_t bytes);

    /* Compiles programs together, or refuses with the reason. The module keeps no pointer to them.
     */
    Status (*prepare)(Device *device, const Program *programs, size_t count, Module **module);
    /* Refuses an unknown block. Preparing many forms that differ only in size is cheap. */
    Status (*prepare_gemm)(Device *device, const GemmForm *form, GemmPlan *plan, Module **module);
    /* Takes either kind of module. */
    void (*release)(Device *device, Module *module);

    /* Queues launches whose operands all lie in `buffer`. The list is free again on return. */
    Status (*launch)(Device *device, int queue, Buffer *buffer, const Launch *launches,
                     size_t count);
    /* Both at once, on a device where that is quicker; otherwise NULL. */
    Status (*launch_and_read)(Device *device, int queue, Buffer *buffer, const Launch *launches,
                              size_t count, Download download);
    /* Returns when the queue is idle, with the first error of its work; adds to `times`. */
    Status (*wait)(Device *device, int queue, DeviceTimes *times);
    /* For a device with a `cycle_rate`, even a dry one; see device_foresee_cycles. */
    double (*foresee_cycles)(Device *device, const Launch *launches, size_t count);

    /* The rest is only for a device that `merges`. This makes `merge` ready, and `evaluate` too if
     * asked. Doing so again is free. */
    Status (*prepare_merging)(Device *device, bool with_scalars);
    /* Queues tasks that are independent of one another, for chunks that start at `origin`. They are
     * free again on return. */
    Status (*merge)(Device *device, int queue, Buffer *buffer, TileOffset origin, MergeTask *tasks,
                    size_t count);
    /* The same for scalar tasks, of `length` instructions each. */
    Status (*evaluate)(Device *device, int queue, const Instruction *tasks, size_t length,
                       size_t count);
    /* What is queued from now on starts after all that is now on the earlier queue. */
    Status (*follow)(Device *device, int queue, int earlier_queue);
};

/* Queues launches, and then a copy of what they leave. Either may be empty. */
Status device_launch_and_read(Device *device, int queue, Buffer *buffer, const Launch *launches,
                              size_t count, Download download);
/* The back end's prepare_gemm, with the block that has been measured to suit the form. For
 * float64 it drops any block, and refuses a device that lacks the arithmetic. */
Status device_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module);

/* If not, the elements have to go by way of the host. */
static inline bool device_can_copy(const Device *device, const DeviceCopy *copy)
{
    const Backend *backend = device->backend;
    return backend->copy && (!backend->can_copy || backend->can_copy(copy));
}

/* The modelled cycles of one compute unit over these launches, which it does not run. 0 if the
 * device has no `cycle_rate`, or memory is short. */
static inline double device_foresee_cycles(Device *device, const Launch *launches, size_t count)
{
    return device->cycle_rate > 0 ? device->backend->foresee_cycles(device, launches, count) : 0;
}

/* What follows a device's name or figures: " (emulated)", " (simulated)" or nothing. */
const char *device_label(const DeviceInfo *info);
/* Adds a line to the device's notice, unless it is empty. */
void device_add_notice(Device *device, const char *notice);
/* Adds a notice if that kind of kernel cannot be cached because of other users. */
void device_check_cache(Device *device, const char *kind);

#endif
