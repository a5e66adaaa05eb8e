/* A list of launches that is recorded once and replayed often. What changes between replays, such
 * as where an array lies, comes from a binding table: a bound field is `table[slot] + offset`. */
#ifndef OFFLOAD_RUNTIME_COMMAND_LIST_H
#define OFFLOAD_RUNTIME_COMMAND_LIST_H

#include "runtime/heap.h"

typedef struct {
    size_t word, slot;
    uint64_t offset;
} BoundField;

/* Where a launch's Gemm, or its operands and then its parameters, lie among the words. */
typedef struct {
    size_t first_word;
    uint32_t operand_count, parameter_count;
} CommandArguments;

/* Set `device`, and zero the rest. It may be moved. All of its work goes to the first queue. */
typedef struct {
    Device *device;
    LIST(Launch) launches;
    LIST(CommandArguments) arguments; /* for each launch */
    LIST(uint64_t) words;
    LIST(BoundField) fields;
    LIST(Module *) modules; /* that it has prepared itself */
} CommandList;

/* Adds a copy of a launch and of what that points to: its Gemm, or so many operands and parameters,
 * which start as zeros if the launch has none. It borrows the module. */
Status command_list_add(CommandList *list, const Launch *launch, uint32_t operand_count,
                        uint32_t parameter_count);
/* The same for a product, whose module it prepares and owns. */
Status command_list_add_product(CommandList *list, const GemmForm *form, const Launch *launch,
                                GemmPlan *plan);
/* Adds another list's launches from `first` up to `end`, as they are bound now. */
Status command_list_append(CommandList *list, const CommandList *from, size_t first, size_t end);

/* The list's own copies, which may be changed between replays. Adding a launch moves them. */
static inline Gemm *command_list_gemm(const CommandList *list, size_t launch)
{
    return (Gemm *)list->launches.items[launch].gemm;
}

static inline Operand *command_list_operands(const CommandList *list, size_t launch)
{
    return (Operand *)list->launches.items[launch].operands;
}

static inline uint64_t *command_list_parameters(const CommandList *list, size_t launch)
{
    return (uint64_t *)list->launches.items[launch].parameters;
}

/* `field` is in one of those copies: an address, a stride, a size or a parameter. What it holds now
 * is its offset. */
Status command_list_bind_field(CommandList *list, const uint64_t *field, size_t slot);

static inline void command_list_bind(const CommandList *list, const uint64_t *table)
{
    for (size_t i = 0; i < list->fields.count; i++) {
        const BoundField *field = &list->fields.items[i];
        list->words.items[field->word] = table[field->slot] + field->offset;
    }
}

/* Queues the launches from `first` up to `end`, and then the download. Either may be empty.
 * `buffer` is NULL where the device borrows the host's memory, and nothing is downloaded there. */
Status command_list_queue(const CommandList *list, size_t first, size_t end, Buffer *buffer,
                          Download download, RunCounters *counters);
/* Returns when the queue is idle. A device that can give up its work does so if `waiting` fails. */
Status command_list_wait(const CommandList *list, Poll waiting, RunCounters *counters);

/* The modelled cycles of those launches; see device_foresee_cycles. */
static inline double command_list_cycles(const CommandList *list, size_t first, size_t end)
{
    return first < end
               ? device_foresee_cycles(list->device, list->launches.items + first, end - first)
               : 0;
}

/* Both leave it empty; the first keeps its memory for the next recording. */
void command_list_clear(CommandList *list);
void command_list_free(CommandList *list);

#endif
