/* Short timings of copies, formulas, products and disks. Times are the host's, from the request to
 * its completion. */
#ifndef OFFLOAD_COMMANDS_PROBE_H
#define OFFLOAD_COMMANDS_PROBE_H

#include "mlp/network.h"
#include "runtime/work.h"

typedef struct {
    Status (*run)(const void *work);
    const void *work;
} Repeated;

/* In seconds. The first run, which may compile, is not in the percentiles. */
typedef struct {
    double first, p50, p99;
} Timing;

/* Repeats the work for about so long, or a thousand times. */
Status probe_repeatedly(Repeated repeated, double seconds, Timing *timing);

/* A buffer on a device that has its own memory, and its twin in pinned memory. */
typedef struct {
    Heap *heap;
    Block there, here;
} Link;

/* Takes fewer bytes if the budgets require. Call link_close whether or not it succeeds. */
Status link_open(Executor *executor, int queue, uint64_t bytes, Link *link);
void link_close(Link *link);
/* Copy a Link's whole buffer, and wait. */
Status link_write(const void *work);
Status link_read(const void *work);
/* In bytes a second. */
Status probe_link(const Link *link, double seconds, double *upload_rate, double *download_rate);

/* A formula that makes one number of a float32 vector `x`. */
typedef struct {
    const char *text;
    Tensor x;
    bool resident;
    bool compiles_afresh; /* see computation_make_unique */

    Timing timing;
    Work work;
    union {
        float narrow;
        double wide;
    } result; /* of the last run */
} FormulaProbe;

Status probe_formula(Executor *executor, double seconds, FormulaProbe *probe);

typedef struct RecordedSchedule RecordedSchedule;

/* Records `count` products of the same random operands, each with its preferred block unless
 * `blocks` is NULL. Call probe_free_products whether or not it succeeds. */
Status probe_record_products(const Placement *placement, const GemmForm *form,
                             const char *const *blocks, size_t count, RecordedSchedule **made);
const char *probe_block_of(const RecordedSchedule *recorded, size_t product);
void probe_free_products(RecordedSchedule **recorded);
/* Times those from `first` up to `end`, together. */
Status probe_products(RecordedSchedule *recorded, size_t first, size_t end, double seconds,
                      Timing *timing);

typedef struct {
    double write_rate; /* bytes a second into the system's cache, for a new file */
    double flush_rate; /* and from there onto the disk */
    double file_seconds,
        sync_seconds; /* to make a small file, and to wait for the disk to have it */
} DiskSpeed;

/* Uses files with no name, in the system's folder for them if `folder` is NULL. */
Status probe_disk(const char *folder, DiskSpeed *speed);

#endif
